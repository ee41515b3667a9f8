"""Starts the program clawrun, and ends it if its caller is interrupted."""

import json
import math
import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import IO, Any, NamedTuple

from clawrun import _decode
from clawrun._errors import ClawrunError, UsageError
from clawrun._types import Env, StrPath


class Cancelled(BaseException):
    """Unwinds a call whose coroutine was cancelled."""


class Cancellation:
    """Lets another thread end the process that a call is waiting for."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._cancelled = False
        self._process: subprocess.Popen[bytes] | None = None

    def cancel(self) -> None:
        with self._lock:
            self._cancelled = True
            if self._process:
                self._process.kill()

    @contextmanager
    def watching(self, process: subprocess.Popen[bytes]) -> Iterator[None]:
        with self._lock:
            self._process = process
            if self._cancelled:
                process.kill()
        yield
        if self._cancelled and process.returncode < 0:
            raise Cancelled


cancellation: ContextVar[Cancellation] = ContextVar("clawrun.cancellation")


class Ended(NamedTuple):
    status: int
    stdout: bytes
    stderr: bytes

    def parse(self, answer: bytes) -> Any:  # noqa: ANN401
        """Decode the program's answer. Without one, its stderr says what went wrong."""
        try:
            return json.loads(answer)
        except ValueError:
            said = self.stderr.decode(errors="replace").strip()[-2000:]
            raise ClawrunError(f"clawrun ended with status {self.status}, and gave no result: {said}") from None


def call(
    args: Sequence[str], *, cwd: StrPath | None, env: Env | None, input: str | bytes | None, cancellable: bool
) -> Ended:
    """Run clawrun. Its streams are files, since a background job would keep a pipe open."""
    with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        stdin.write(input.encode(errors="replace") if isinstance(input, str) else input or b"")
        stdin.seek(0)
        variables = {name: value for name, value in {**os.environ, **(env or {})}.items() if value is not None}
        try:
            process = subprocess.Popen(
                [_program(), *args], cwd=cwd, env=variables, stdin=stdin, stdout=stdout, stderr=stderr
            )
        except ValueError as error:
            raise UsageError(f"cannot pass that to a program: {error}", "usage") from error
        except OSError as error:
            if cwd is not None and not os.path.isdir(cwd):
                raise UsageError(f"cwd is no directory: {cwd}", "usage") from error
            raise ClawrunError(f"cannot start clawrun: {error}") from error
        try:
            with (cancellation.get(Cancellation()) if cancellable else Cancellation()).watching(process):
                process.wait()
        except BaseException:
            process.kill()
            process.wait()
            raise
        return Ended(process.returncode, contents(stdout), contents(stderr))


def ask(
    verb: str,
    flags: Sequence[str],
    words: Sequence[str] = (),
    *,
    env: Env | None,
    cwd: StrPath | None = None,
    input: str | None = None,
    cancellable: bool = False,
) -> Any:  # noqa: ANN401
    """Return what a verb prints with --json, or raise its failure."""
    ended = call([verb, "--json", *flags, "--", *words], cwd=cwd, env=env, input=input, cancellable=cancellable)
    answer = ended.parse(ended.stdout)
    if isinstance(answer, dict) and "error" in answer:
        raise _decode.error(answer["error"])
    return answer


def flags(**values: str | int | bool | None) -> list[str]:
    """Write each value in one word with its flag, so that it cannot be read as another flag."""
    return [
        "--" + name.replace("_", "-") + ("" if value is True else f"={value}")
        for name, value in values.items()
        if value is not None and value is not False
    ]


def duration(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    if not 0 <= seconds < 1e9:
        raise UsageError(f"timeout cannot be {seconds}; give a number of seconds, or None for no limit", "usage")
    return f"{math.ceil(seconds * 1000)}ms"


def contents(file: IO[bytes]) -> bytes:
    """Read a file without moving its offset, which a background job may share."""
    data, size = bytearray(), os.fstat(file.fileno()).st_size
    while part := os.pread(file.fileno(), size - len(data), len(data)):
        data += part
    return bytes(data)


def _program() -> str:
    # The caller's own PATH decides, so that a command's env cannot choose what confines it.
    if found := shutil.which("clawrun"):
        return os.path.abspath(found)
    raise ClawrunError("the program clawrun is not on PATH; install it, since this package is only its client")
