"""Reads history, rolls it back, and answers holds. In each call, `env` is as for a command."""

from clawrun import _decode
from clawrun._process import ask, duration, flags
from clawrun._types import Answer, Env, Operation, Rollback


def history(
    *, run: str | None = None, held: bool = False, all: bool = False, limit: int | None = None, env: Env | None = None
) -> list[Operation]:
    """List operations, newest first. `all` includes the commands that changed nothing."""
    return [_decode.operation(each) for each in ask("log", flags(run=run, held=held, all=all, number=limit), env=env)]


def show(id: str, *, env: Env | None = None) -> Operation:
    """Return an operation with its changes."""
    return _decode.operation(ask("show", [], [id], env=env))


def rollback(
    *ids: str,
    run: str | None = None,
    to: str | None = None,
    dry_run: bool = False,
    merge: bool = False,
    force: bool = False,
    env: Env | None = None,
) -> Rollback:
    """Take back some operations, a run, or all that followed the operation `to`, wholly or not at all."""
    options = flags(run=run, to=to, dry_run=dry_run, merge=merge, force=force)
    return _decode.rollback(ask("rollback", options, ids, env=env))


def approve(id: str, *, merge: bool = False, env: Env | None = None) -> Operation:
    """Approve a hold in the user's name. Its changes are applied, and its command is not run again."""
    return _decode.operation(ask("approve", flags(merge=merge), [id], env=env))


def reject(id: str, *, reason: str | None = None, env: Env | None = None) -> Operation:
    """Discard a held operation."""
    return _decode.operation(ask("reject", flags(reason=reason), [id], env=env))


def wait(id: str, *, timeout: float | None = None, env: Env | None = None) -> Answer:
    """Wait for the user's answer to a hold. A timeout of 0 only looks."""
    data = ask("wait", flags(timeout=duration(timeout)), [id], env=env, cancellable=True)
    return Answer(result=data["result"], operation=_decode.operation(data), reason=data.get("answer", {}).get("reason"))
