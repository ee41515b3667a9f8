"""The calls for asyncio, and their cancellation."""

import asyncio
import json
import subprocess
from pathlib import Path

import pytest

import clawrun
from clawrun import aio


def jobs() -> list[object]:
    return json.loads(subprocess.run(["clawrun", "ps", "--json"], capture_output=True, check=True).stdout)


def test_commands_run_side_by_side(workspace: Path) -> None:
    async def main() -> None:
        async with aio.Run("Meet") as run:
            # Each waits for the other, in the /var/tmp that they share.
            line = "cd /var/tmp; touch {}; until [ -e {} ]; do sleep 0.05; done"
            results = await asyncio.gather(*(run.run(line.format(*pair), timeout=60) for pair in ("ab", "ba")))
            assert [result.ok for result in results] == [True, True]
            assert len(await run.history(all=True)) == 2
        with pytest.raises(clawrun.UnknownIdError):
            await aio.show("ffffffffffff")

    asyncio.run(main())


def test_cancellation_ends_the_command_and_rolls_back(workspace: Path) -> None:
    run = aio.Run("Work")

    async def work() -> None:
        async with run:
            await run.run("trap '' TERM INT; touch made; cd /var/tmp; touch begun; sleep 600; true")

    async def main() -> None:
        task = asyncio.create_task(work())
        assert (await aio.run("cd /var/tmp; until [ -e begun ]; do sleep 0.05; done", timeout=60)).ok
        task.cancel()
        await asyncio.sleep(0)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        [command] = [operation for operation in await run.history() if operation.kind == "command"]
        assert command.summary.added == 1
        assert command.rolled_back_by

    asyncio.run(main())
    assert jobs() == []
    assert not (workspace / "made").exists()


def test_an_early_cancellation_leaves_nothing(workspace: Path) -> None:
    async def work() -> None:
        async with aio.Run() as run:
            await run.run("touch made; sleep 600; true")

    for delay in (0, 0.005, 0.01, 0.02, 0.04, 0.08):
        with pytest.raises(asyncio.TimeoutError):
            asyncio.run(asyncio.wait_for(work(), delay))
    assert clawrun.run("true").ok
    assert jobs() == []
    assert not (workspace / "made").exists()


@pytest.mark.usefixtures("enforcing")
def test_wait_can_be_cancelled_or_answered(workspace: Path) -> None:
    async def main() -> None:
        [hold] = (await aio.run("git clean -fdq")).holds
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(aio.wait(hold.id), 0.1)
        answer, _ = await asyncio.gather(aio.wait(hold.id), aio.approve(hold.id))
        assert answer.result == "approved"

    asyncio.run(main())
    assert not (workspace / "notes.txt").exists()
