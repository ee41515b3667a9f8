"""Run an agent's commands confined, and roll them back. `clawrun.aio` has the same calls for asyncio."""

from clawrun._commands import run
from clawrun._errors import (
    ClawrunError,
    ConflictError,
    DeniedError,
    HeldError,
    RollbackError,
    RollbackWarning,
    UnknownIdError,
    UsageError,
)
from clawrun._history import approve, history, reject, rollback, show, wait
from clawrun._run import Run
from clawrun._types import Answer, Change, Conflict, Hold, Operation, Result, Rollback, Summary, Verdict

__all__ = [
    "Answer",
    "Change",
    "ClawrunError",
    "Conflict",
    "ConflictError",
    "DeniedError",
    "HeldError",
    "Hold",
    "Operation",
    "Result",
    "Rollback",
    "RollbackError",
    "RollbackWarning",
    "Run",
    "Summary",
    "UnknownIdError",
    "UsageError",
    "Verdict",
    "approve",
    "history",
    "reject",
    "rollback",
    "run",
    "show",
    "wait",
]
