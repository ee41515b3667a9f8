"""What the calls take and return. The fields have the names of the keys that --json prints."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, TypeAlias

StrPath: TypeAlias = str | os.PathLike[str]
Command: TypeAlias = str | Sequence[StrPath]
Env: TypeAlias = Mapping[str, str | None]


@dataclass(frozen=True, kw_only=True)
class Summary:
    """The number of changes of each kind."""

    added: int = 0
    modified: int = 0
    deleted: int = 0
    renamed: int = 0
    metadata: int = 0


@dataclass(frozen=True, kw_only=True)
class Change:
    """What happened to one path, or to one object of a database."""

    path: str
    change: Literal["added", "modified", "deleted", "renamed", "metadata"]
    type: str
    renamed_from: str | None
    database: str | None


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What policy made of an operation that had some risk."""

    decision: str
    risk: str
    reason: str
    asked_by: str | None


@dataclass(frozen=True, kw_only=True)
class Operation:
    """One entry in history. `changes` is None where they were not listed; `show` lists them."""

    id: str
    kind: str
    state: Literal["running", "committed", "held", "discarded", "denied"]
    mode: str | None
    workspace: str
    dir: str | None
    command: str
    run: str | None
    request: str | None
    intent: str | None
    exit_code: int | None
    started: datetime
    duration_ms: int
    reason: str | None
    verdict: Verdict | None
    reverts: tuple[str, ...]
    rolled_back_by: str | None
    split_from: str | None
    not_undone: tuple[str, ...]
    summary: Summary
    changes: tuple[Change, ...] | None
    sudo_output: str | None


@dataclass(frozen=True, kw_only=True)
class Hold:
    """An operation that waits for the user.

    If `rerun` is set, approving it applies nothing, and lets the command pass when it is run again.
    """

    id: str
    reason: str
    rerun: bool


@dataclass(frozen=True, kw_only=True)
class Result:
    """What became of a command.

    `exit_code` is the command's own, and None if it never started. `message` says why it was held or denied.
    The first of `holds` is the cause of the status "held". A command that ran may have holds too, for a part of it.
    """

    status: Literal["ran", "timed_out", "held", "denied"]
    exit_code: int | None
    stdout_bytes: bytes
    stderr_bytes: bytes
    operation: Operation | None = field(repr=False)
    holds: tuple[Hold, ...]
    message: str

    @property
    def ok(self) -> bool:
        """Whether the command ran, and exited 0."""
        return self.status == "ran" and self.exit_code == 0

    @property
    def stdout(self) -> str:
        """The output as UTF-8, with U+FFFD for any other bytes."""
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        """The command's errors and clawrun's own lines, decoded as `stdout` is."""
        return self.stderr_bytes.decode(errors="replace")


@dataclass(frozen=True, kw_only=True)
class Answer:
    """The user's answer to a hold, with the reason that they gave for a rejection."""

    result: Literal["approved", "rejected", "held"]
    operation: Operation
    reason: str | None


@dataclass(frozen=True, kw_only=True)
class Rollback:
    """What a rollback did. `id` is its own operation, and `not_undone` is what no rollback takes back."""

    result: Literal["rolled_back", "already_rolled_back", "nothing_to_do", "dry_run"]
    id: str | None = None
    reverts: tuple[str, ...] = ()
    summary: Summary = Summary()
    changes: tuple[Change, ...] = ()
    merged: tuple[str, ...] = ()
    overwritten: tuple[str, ...] = ()
    not_undone: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Conflict:
    """A path that is in the way, and the operation that last changed it, if one did."""

    path: str
    reason: str
    operation: str | None
