"""A run: all that an agent does for one request of its user."""

import os
import secrets
import threading
import warnings
from types import TracebackType

from clawrun import _commands, _history, _process
from clawrun._errors import ClawrunError, RollbackError, RollbackWarning, UnknownIdError, UsageError
from clawrun._types import Answer, Command, Env, Operation, Result, Rollback, StrPath


class Run:
    """Groups commands under one request, with one budget. As a context manager, it rolls them back on an exception.

    `request` must be the user's own words, since policy lets pass what they asked for. Another process joins the run
    by its `id`. The other arguments are the defaults of its commands.
    """

    def __init__(
        self,
        request: str | None = None,
        *,
        id: str | None = None,
        cwd: StrPath | None = None,
        env: Env | None = None,
        workspace: StrPath | None = None,
        profile: StrPath | None = None,
    ) -> None:
        for name, value in {"id": id, "workspace": workspace, "profile": profile}.items():
            if value == "":
                raise UsageError(f"{name} cannot be empty; leave it out for the default", "usage")
        self.id = id or f"python-{secrets.token_hex(6)}"
        self._untold = request
        self._beginning = threading.Lock()
        self._cwd = _commands.absolute(cwd)
        # A session of an agent that started this process would bring that agent's request.
        self._own: dict[str, str | None] = {
            "CLAWRUN_RUN": self.id,
            "CLAWRUN_SESSION": None,
            "CLAUDE_CODE_SESSION_ID": None,
        }
        if workspace is not None:
            self._own["CLAWRUN_WORKSPACE"] = _commands.absolute(workspace)
        if profile is not None:
            self._own["CLAWRUN_PROFILE"] = _commands.profile_reference(profile)
        self._env = {**(env or {}), **self._own}

    def __enter__(self) -> "Run":
        self.begin()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if error is None or (isinstance(error, SystemExit) and error.code in (0, None)):
            return
        try:
            left = self.rollback().not_undone
        except ClawrunError as refusal:
            message = f"the run {self.id} ended with {error!r}, and was not rolled back: {refusal}"
            if isinstance(error, Exception):
                raise RollbackError(message, refusal.kind, refusal.conflicts) from error
            # An interrupt or a cancellation must stay what it is, or the program would not stop.
            warnings.warn(message, RollbackWarning, stacklevel=2)
            return
        if left:
            message = f"the run {self.id} was rolled back, which does not undo: {'; '.join(left)}"
            warnings.warn(message, RollbackWarning, stacklevel=2)

    def begin(self) -> None:
        """Tell clawrun the request. The first command does so too, and doing it again renews no budget."""
        with self._beginning:
            if self._untold is not None:
                self._tell(["request"], self._untold)
                self._untold = None

    def run(
        self,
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
        """Run a command as `clawrun.run` does. Its output is reported as a tool's."""
        self.begin()
        result = _commands.run(
            command,
            cwd=self._cwd if cwd is None else cwd,
            env={**self._env, **(env or {}), **self._own},
            input=input,
            timeout=timeout,
            dry_run=dry_run,
            intent=intent,
            workspace=workspace,
            profile=profile,
        )
        for output in (result.stdout, result.stderr):
            self.after_tool("shell", output)
        return result

    def before_tool(self, name: str, input: str = "") -> None:
        """Count a call of another tool against the budget. Raises DeniedError if the call must not run."""
        self.begin()
        self._tell(["call", name], input)

    def after_tool(self, name: str, output: str) -> None:
        """Report another tool's output, so that policy can tell a command that came from there."""
        self.begin()
        if output.strip():
            self._tell(["output", name], output)

    def history(self, *, held: bool = False, all: bool = False, limit: int | None = None) -> list[Operation]:
        """List the run's operations, newest first."""
        if not self._has_operations():
            return []
        return _history.history(run=self.id, held=held, all=all, limit=limit, env=self._env)

    def rollback(self, *, dry_run: bool = False, merge: bool = False, force: bool = False) -> Rollback:
        """Take back the whole run, or none of it."""
        if not self._has_operations():
            return Rollback(result="nothing_to_do")
        return _history.rollback(run=self.id, dry_run=dry_run, merge=merge, force=force, env=self._env)

    def show(self, id: str) -> Operation:
        """Call `clawrun.show` with the run's variables."""
        return _history.show(id, env=self._env)

    def approve(self, id: str, *, merge: bool = False) -> Operation:
        """Call `clawrun.approve` with the run's variables."""
        return _history.approve(id, merge=merge, env=self._env)

    def reject(self, id: str, *, reason: str | None = None) -> Operation:
        """Call `clawrun.reject` with the run's variables."""
        return _history.reject(id, reason=reason, env=self._env)

    def wait(self, id: str, *, timeout: float | None = None) -> Answer:
        """Call `clawrun.wait` with the run's variables."""
        return _history.wait(id, timeout=timeout, env=self._env)

    def _tell(self, words: list[str], text: str) -> None:
        cwd = self._cwd if self._cwd and os.path.isdir(self._cwd) else None  # A command may have removed it.
        _process.ask("tell", [], words, cwd=cwd, env=self._env, input=text)

    def _has_operations(self) -> bool:
        # Until a run has an operation, clawrun reads its ID as a prefix, which may be another run's.
        try:
            latest = _history.history(run=self.id, all=True, limit=1, env=self._env)
        except UnknownIdError:
            return False
        return any(operation.run == self.id for operation in latest)
