"""A result names the operation that waits, whatever held it."""

import shutil
from pathlib import Path

import pytest

import clawrun

pytestmark = pytest.mark.usefixtures("enforcing")


def waiting() -> list[str]:
    return [operation.id for operation in clawrun.history(held=True)]


def test_approval_applies_a_hold_without_running_it_again(workspace: Path) -> None:
    first = clawrun.run("git clean -fdq; echo cleaned; exit 4")
    [hold] = first.holds
    assert (first.status, first.exit_code, first.stdout, hold.rerun) == ("held", 4, "cleaned\n", False)
    assert "notes.txt" in hold.reason
    assert hold.id in first.message

    for _ in range(5):
        again = clawrun.run("git clean -fdq; echo cleaned; exit 4")
        assert again.operation
        assert (again.status, again.holds, again.operation.state) == ("held", (hold,), "discarded")
    assert waiting() == [hold.id]
    assert clawrun.wait(hold.id, timeout=0).result == "held"
    assert (workspace / "notes.txt").exists()

    assert clawrun.approve(hold.id).state == "committed"
    assert clawrun.wait(hold.id).result == "approved"
    assert not (workspace / "notes.txt").exists()


def test_a_hold_before_the_start_must_be_run_again(workspace: Path) -> None:
    line = "git init -q --bare remote.git && git push -q --force ./remote.git HEAD:main"
    first = clawrun.run(line)
    [hold] = first.holds
    assert (first.status, first.exit_code, hold.rerun) == ("held", None, True)
    assert clawrun.run(line).holds == (hold,)

    clawrun.approve(hold.id)
    assert not (workspace / "remote.git").exists()
    assert clawrun.run(line).ok
    assert (workspace / "remote.git/refs/heads/main").exists()


def test_a_live_command_is_held_under_another_id(workspace: Path) -> None:
    result = clawrun.run("clawrun --live -- sh -c ': >notes.txt'")
    [hold] = result.holds
    assert result.operation
    assert (result.status, result.operation.mode, hold.rerun) == ("held", "live", False)
    assert waiting() == [hold.id] != [result.operation.id]
    clawrun.approve(hold.id)
    assert (workspace / "notes.txt").read_text() == ""


@pytest.mark.parametrize("path", [".git/hooks/pre-commit", "../.bashrc"])
def test_a_part_is_split_off(workspace: Path, path: str) -> None:
    line = f"echo 'echo hello' >{path}; chmod +x {path}; touch kept"
    result = clawrun.run(line)
    [hold] = result.holds
    assert result.ok
    assert result.operation
    assert clawrun.show(hold.id).split_from == result.operation.id
    assert (workspace / "kept").exists()
    assert {each.id for each in clawrun.run(line).holds} <= {hold.id} == set(waiting())

    clawrun.reject(hold.id, reason="--not now")
    answer = clawrun.wait(hold.id)
    assert (answer.result, answer.reason) == ("rejected", "--not now")
    assert not (workspace / path).exists()


def test_a_refused_approval_raises(workspace: Path) -> None:
    [hold] = clawrun.run("git clean -fdq").holds
    shutil.copy(workspace / "README.md", workspace / "notes.txt")
    with pytest.raises(clawrun.HeldError, match="stays held"):
        clawrun.approve(hold.id)
    assert waiting() == [hold.id]
