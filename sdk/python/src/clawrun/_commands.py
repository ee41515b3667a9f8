"""Runs one command."""

import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from clawrun import _decode, _process
from clawrun._errors import ClawrunError, UsageError
from clawrun._history import show
from clawrun._types import Command, Env, Hold, Result, StrPath


def run(
    command: Command,
    *,
    cwd: StrPath | None = None,
    env: Env | None = None,
    input: str | bytes | None = None,
    timeout: float | None = None,
    dry_run: bool = False,
    intent: str | None = None,
    workspace: StrPath | None = None,
    profile: StrPath | None = None,
) -> Result:
    """Run a line for bash, or a program with its arguments.

    `env` is laid over this process's variables, and None removes one. A hold or a denial is a result, and only
    clawrun's own failure raises.
    """
    if timeout == 0:
        raise UsageError("timeout cannot be 0; give a number of seconds, or None for no limit", "usage")
    words = ["-c", "--", command] if isinstance(command, str) else ["--", *(os.fspath(word) for word in command)]
    with tempfile.TemporaryDirectory(prefix="clawrun-") as scratch, Path(scratch, "result").open("w+b") as result:
        id_file = Path(scratch, "id")
        flags = _process.flags(
            result_file=str(result.name),
            op_id_file=str(id_file),
            timeout=_process.duration(timeout),
            dry_run=bool(dry_run),
            intent=intent,
            workspace=absolute(workspace),
            profile=profile_reference(profile),
        )
        try:
            ended = _process.call([*flags, *words], cwd=cwd, env=env, input=input, cancellable=True)
        except BaseException:
            _await_end(id_file, env)
            raise
        data = ended.parse(_process.contents(result))
    if data["status"] == "failed":
        raise _decode.error(data["error"])
    return Result(
        status=data["status"],
        exit_code=data["exit_code"],
        stdout_bytes=ended.stdout,
        stderr_bytes=ended.stderr,
        operation=_decode.operation(data["operation"]) if "operation" in data else None,
        holds=tuple(Hold(id=each["id"], reason=each["reason"], rerun=each["rerun"]) for each in data["holds"]),
        message=data["error"]["message"] if "error" in data else "",
    )


def absolute(path: StrPath | None) -> str | None:
    """Resolve a path from this process's directory. An empty one stays empty, for clawrun to refuse."""
    return None if path is None else os.fspath(path) and os.path.abspath(path)


def profile_reference(profile: StrPath | None) -> str | None:
    is_name = isinstance(profile, str) and "/" not in profile and not profile.endswith(".toml")
    return str(profile) if is_name else absolute(profile)


def _await_end(id_file: Path, env: Env | None) -> None:
    """The daemon kills a command whose client has gone. Wait until it is recorded, so that a rollback finds it."""
    pause = 0.01
    with suppress(FileNotFoundError, ClawrunError):  # The command never started, or the daemon is gone too.
        while show(id_file.read_text().strip(), env=env).state == "running":
            time.sleep(pause)
            pause = min(2 * pause, 0.5)
