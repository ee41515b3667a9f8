"""The failures that clawrun reports."""

from clawrun._types import Conflict


class ClawrunError(Exception):
    """clawrun failed, or refused a request. `kind` is as --json prints it, and `message` names a remedy."""

    def __init__(
        self, message: str, kind: str = "failed", conflicts: tuple[Conflict, ...] = (), needs_terminal: bool = False
    ) -> None:
        super().__init__(message)
        self.message = message
        self.kind = kind
        self.conflicts = conflicts
        self.needs_terminal = needs_terminal


class UsageError(ClawrunError):
    """An argument is wrong."""


class UnknownIdError(ClawrunError):
    """No operation or run has that ID, or it has expired."""


class ConflictError(ClawrunError):
    """Later changes, which `conflicts` lists, are in the way of a rollback. Nothing was touched."""


class HeldError(ClawrunError):
    """An approval could not be applied, so the operation stays held."""


class DeniedError(ClawrunError):
    """A budget is spent, or an approval lacks its proof."""


class RollbackError(ClawrunError):
    """A run ended with an exception, which is `__cause__`, and its changes could not be rolled back."""


class RollbackWarning(UserWarning):
    """A run ended with an exception, and some of what it did remains."""
