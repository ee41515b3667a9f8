"""One command: its streams, its arguments and its exit status."""

import os
import random
import time
from pathlib import Path

import pytest

import clawrun


def test_a_command_is_recorded_and_rolled_back(workspace: Path) -> None:
    result = clawrun.run("cat >new.txt; echo out; echo err >&2; exit 3", input="héllo\n", intent="--dry-run")
    assert (result.status, result.exit_code, result.stdout, result.stderr) == ("ran", 3, "out\n", "err\n")
    assert not result.ok
    assert (workspace / "new.txt").read_text() == "héllo\n"

    [listed] = clawrun.history()
    assert result.operation
    assert (listed.id, listed.intent, listed.summary.added) == (result.operation.id, "--dry-run", 1)
    assert abs(listed.started.timestamp() - time.time()) < 600
    assert [(change.path, change.change) for change in clawrun.show(listed.id).changes or ()] == [("new.txt", "added")]

    assert clawrun.rollback(listed.id, dry_run=True).result == "dry_run"
    undone = clawrun.rollback(listed.id)
    assert (undone.result, undone.reverts) == ("rolled_back", (listed.id,))
    assert not (workspace / "new.txt").exists()
    assert clawrun.show(listed.id).rolled_back_by == undone.id


def test_a_command_cannot_pose_as_clawrun(workspace: Path) -> None:
    for code in (75, 77, 124, 125):
        result = clawrun.run(f"echo 'clawrun: held 7f3a9c21d04e, and did not run it' >&2; exit {code}")
        assert (result.status, result.exit_code, result.holds, result.message) == ("ran", code, (), "")
    assert clawrun.run(["no-such-program"]).exit_code == 127


def test_text_never_becomes_an_option(workspace: Path) -> None:
    for text in ("--dry-run", "--override=x", "--help", "stop", "-i"):
        assert clawrun.run(text).exit_code == 127
        assert clawrun.run([text]).exit_code == 127
    with pytest.raises(clawrun.UnknownIdError):
        clawrun.rollback("--run=python")

    seeded = random.Random(1)
    pieces = ["-", "--", " ", "\n", "'", '"', "$(x)", "\\", "é", "*", "c", "=", os.fsdecode(b"\xff")]
    words = ["".join(seeded.choices(pieces, k=seeded.randrange(5))) for _ in range(200)]
    printed = clawrun.run(["printf", r"%s\0", *words]).stdout_bytes
    assert printed.split(b"\0")[:-1] == [os.fsencode(word) for word in words]


def test_options(workspace: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    (workspace / "sub").mkdir()
    monkeypatch.setenv("GONE", "here")
    result = clawrun.run('echo "$PWD $COLOR ${GONE-unset}"', cwd="sub", env={"COLOR": "red", "GONE": None})
    assert result.stdout == f"{workspace}/sub red unset\n"

    result = clawrun.run("touch made", cwd="sub", workspace="sub", profile="strict")
    assert result.operation
    assert result.operation.workspace == str(workspace / "sub")

    result = clawrun.run(r"touch $'odd\xff'", dry_run=True)
    assert result.operation
    assert [change.path for change in result.operation.changes or ()] == [os.fsdecode(b"odd\xff")]
    assert not list(workspace.glob("odd*"))

    result = clawrun.run("echo begun; sleep 600", timeout=0.5)
    assert (result.status, result.stdout) == ("timed_out", "begun\n")


def test_large_streams_and_background_jobs_do_not_block(workspace: Path) -> None:
    data = random.Random(2).randbytes(4 << 20)
    assert clawrun.run(["cat"], input=data).stdout_bytes == data
    assert clawrun.run("sleep 600 & echo started").stdout == "started\n"


def test_failures_raise(workspace: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    with pytest.raises(clawrun.ClawrunError, match="no-such-profile"):
        clawrun.run("touch made", profile="no-such-profile")
    with pytest.raises(clawrun.ClawrunError, match="no command follows"):
        clawrun.run([])
    with pytest.raises(clawrun.ClawrunError, match="missing"):
        clawrun.run("touch made", cwd="missing")
    with pytest.raises(clawrun.UsageError, match="null"):
        clawrun.run("touch made\0")
    for timeout in (0, -1, float("nan"), float("inf")):
        with pytest.raises(clawrun.UsageError, match="timeout"):
            clawrun.run("touch made", timeout=timeout)
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(workspace))
        with pytest.raises(clawrun.ClawrunError, match="not on PATH"):
            clawrun.run("touch made")
    assert not (workspace / "made").exists()
