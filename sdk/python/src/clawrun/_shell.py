"""What the adapters share: running a model's command, settling its holds, and the text it gets."""

from __future__ import annotations

import asyncio
import os
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypedDict

import clawrun
from clawrun import aio

DESCRIPTION = (
    "Run a bash command in the workspace, and get its output and exit status. "
    "Each call has a new shell. A risky command waits for the user's approval."
)
SCHEMA = {
    "type": "object",
    "properties": {"command": {"type": "string", "description": "The line for bash."}},
    "required": ["command"],
    "additionalProperties": False,
}
BAD_ARGUMENTS = 'Nothing ran. The arguments must be {"command": "a line for bash"}, without NUL.'


class Request(TypedDict):
    """A run's ID, and the user's message that began it."""

    run: str
    text: str | None


class SavedHold(TypedDict):
    """A `Hold` as plain data, which a paused run can keep."""

    id: str
    reason: str
    rerun: bool


class Outcome(TypedDict):
    """What came of a call so far. While `holds` wait, `text` says nothing about them."""

    text: str
    holds: list[SavedHold]
    ran: bool


# An agent that a tool starts gets its prompt from a model, so it joins the run of that tool's call.
calling_request: ContextVar[Request | None] = ContextVar("clawrun_request", default=None)


def command_of(arguments: object) -> str | None:
    """Return the command in a call's arguments, or None if there is no usable one."""
    command = arguments.get("command") if isinstance(arguments, dict) else None
    return command if isinstance(command, str) and command.strip() and "\0" not in command else None


def text_of(output: object) -> str:
    """Return a tool's output with its strings as they are, since quoting would hide an echo."""
    if isinstance(output, dict):
        return text_of(list(output.values()))
    if isinstance(output, (list, tuple)):
        return "\n".join(map(text_of, output))
    text = getattr(output, "text", None)
    return text if isinstance(text, str) else str(output)


def final(text: str) -> Outcome:
    """Return an outcome that waits for nothing."""
    return Outcome(text=text, holds=[], ran=False)


def reply(outcome: Outcome) -> str:
    """Return the text for the model, which names the holds that nobody was asked about."""
    return _join(outcome["text"], *(_still_held(h["id"], h["reason"]) for h in outcome["holds"]))


@dataclass(frozen=True)
class Runner:
    """Runs the commands of one shell tool."""

    cwd: str
    workspace: str | os.PathLike[str] | None
    profile: str | None
    timeout: float | None
    max_output: int

    @classmethod
    def create(
        cls,
        workspace: str | os.PathLike[str] | None,
        profile: str | None,
        timeout: float | None,
        max_output: int,
    ) -> Runner:
        """Return a runner that stays in its directory, whatever the process does later."""
        if max_output < 2:
            raise ValueError(f"max_output must be at least 2 characters, not {max_output}")
        cwd = os.path.abspath(workspace or ".")
        return cls(cwd, cwd if workspace else None, profile, timeout, max_output)

    def sync(self, request: Request) -> clawrun.Run:
        """Return the run of a request."""
        return clawrun.Run(
            request["text"],
            id=request["run"],
            cwd=self.cwd,
            workspace=self.workspace,
            profile=self.profile,
        )

    def aio(self, request: Request) -> aio.Run:
        """Return the run of a request, for async code."""
        return aio.Run(
            request["text"],
            id=request["run"],
            cwd=self.cwd,
            workspace=self.workspace,
            profile=self.profile,
        )

    def run(self, request: Request, command: str | None) -> Outcome:
        """Run a call's command."""
        if command is None:
            return final(BAD_ARGUMENTS)
        return self._outcome(self.sync(request).run(command, timeout=self.timeout))

    async def arun(self, request: Request, command: str | None) -> Outcome:
        """Run a call's command."""
        if command is None:
            return final(BAD_ARGUMENTS)
        return self._outcome(await self.aio(request).run(command, timeout=self.timeout))

    def answer(self, request: Request, command: str, held: Outcome, approve: bool, reason: str | None) -> Outcome:
        """Settle a call's holds. A command that has not run yet then runs, and may be held anew."""
        settled = self._settle(request, held, approve, reason)
        return settled or self.run(request, command)

    async def aanswer(
        self, request: Request, command: str, held: Outcome, approve: bool, reason: str | None
    ) -> Outcome:
        """Do what `answer` does, without blocking the event loop."""
        settled = await asyncio.to_thread(self._settle, request, held, approve, reason)
        return settled or await self.arun(request, command)

    def _settle(self, request: Request, held: Outcome, approve: bool, reason: str | None) -> Outcome | None:
        """Return None if the command is now to run for the first time."""
        run = self.sync(request)
        notes = []
        for hold in held["holds"]:
            approved, note = _settle_one(run, hold, approve, reason)
            if approved and approve and hold["rerun"] and not held["ran"]:
                return None
            notes.append(note)
        return final(_join(held["text"], *notes))

    def _outcome(self, result: clawrun.Result) -> Outcome:
        holds = [SavedHold(id=h.id, reason=h.reason, rerun=h.rerun) for h in result.holds]
        stderr = result.stderr
        if holds:
            # These lines tell the model to ask the user, which the pause does for it.
            ids = [hold["id"] for hold in holds]
            stderr = "".join(
                line
                for line in stderr.splitlines(keepends=True)
                if not (line.startswith("clawrun: ") and any(i in line for i in ids))
            )
        status = "" if result.exit_code is None else f"[exit status {result.exit_code}]"
        if result.status == "timed_out":
            status = "[timed out]"
        text = _join(self._clip(result.stdout), self._clip(stderr), status)
        return Outcome(text=text, holds=holds, ran=result.exit_code is not None)

    def _clip(self, text: str) -> str:
        if len(text) <= self.max_output:
            return text
        half = self.max_output // 2
        return f"{text[:half]}\n[{len(text) - 2 * half} characters left out]\n{text[-half:]}"


def _settle_one(run: clawrun.Run, hold: SavedHold, approve: bool, reason: str | None) -> tuple[bool, str]:
    """Answer one hold, and return whether it is approved, with a line that tells the model so."""
    name, refusal = hold["id"], hold["reason"]
    try:
        if approve:
            run.approve(name)
        else:
            run.reject(name, reason=reason)
    except clawrun.ClawrunError as error:
        refusal = error.message
    # The user may have answered elsewhere first, so only the record says what became of it.
    try:
        answer = run.wait(name, timeout=0)
    except clawrun.UnknownIdError as error:
        return False, f"[clawrun no longer knows {name}: {error.message}]"
    if answer.result == "held":
        return False, _still_held(name, refusal)
    if answer.result == "rejected":
        why = f" Reason: {answer.reason}" if answer.reason else ""
        return False, f"[{name} was rejected and not applied. Do not try it another way.{why}]"
    if answer.operation.sudo_output is not None:
        return True, f"[The user ran {name} outside the sandbox.]\n{answer.operation.sudo_output}"
    if hold["rerun"]:
        return True, f"[The user approved {name}. What it stopped works if you run it again.]"
    return True, f"[The user approved {name}, and it has been applied.]"


def _still_held(name: str, why: str) -> str:
    return f"[{name} is held and not applied; the user can answer in `clawrun inbox`: {why}]"


def _join(*parts: str) -> str:
    return "\n".join(part.rstrip("\n") for part in parts if part)
