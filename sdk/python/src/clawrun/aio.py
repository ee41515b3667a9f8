"""The calls of `clawrun` for asyncio.

Cancelling `run` kills the command and all that it started, and returns once what it wrote is in history. Cancelling
`wait` stops waiting. Any other call is finished first.
"""

import asyncio
import contextvars
import functools
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from types import TracebackType
from typing import Concatenate, ParamSpec, TypeVar

import clawrun
from clawrun import _process
from clawrun._types import Env, StrPath

__all__ = ["Run", "approve", "history", "reject", "rollback", "run", "show", "wait"]

_P = ParamSpec("_P")
_T = TypeVar("_T")


async def _in_thread(call: Callable[[], _T]) -> _T:
    cancellation, context = _process.Cancellation(), contextvars.copy_context()
    context.run(_process.cancellation.set, cancellation)
    # The loop's own pool is small, and long commands would fill it.
    pool = ThreadPoolExecutor(1, "clawrun")
    outcome = asyncio.get_running_loop().run_in_executor(pool, context.run, call)
    pool.shutdown(wait=False)
    cancelled = None
    while not outcome.done():
        try:
            await asyncio.wait([outcome])
        except asyncio.CancelledError as error:
            cancelled = error
            cancellation.cancel()
    if cancelled:
        failure = outcome.exception()
        raise cancelled from (None if isinstance(failure, _process.Cancelled) else failure)
    return outcome.result()


def _function(blocking: Callable[_P, _T]) -> Callable[_P, Coroutine[object, object, _T]]:
    @functools.wraps(blocking, assigned=("__name__", "__qualname__", "__doc__"))
    async def call(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        return await _in_thread(lambda: blocking(*args, **kwargs))

    return call


def _method(
    blocking: Callable[Concatenate[clawrun.Run, _P], _T],
) -> Callable[Concatenate["Run", _P], Coroutine[object, object, _T]]:
    @functools.wraps(blocking, assigned=("__name__", "__qualname__", "__doc__"))
    async def call(self: "Run", /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        return await _in_thread(lambda: blocking(self._blocking, *args, **kwargs))

    return call


run = _function(clawrun.run)
history = _function(clawrun.history)
show = _function(clawrun.show)
rollback = _function(clawrun.rollback)
approve = _function(clawrun.approve)
reject = _function(clawrun.reject)
wait = _function(clawrun.wait)


class Run:
    """`clawrun.Run` for `async with`. A cancellation rolls the run back, as any exception does."""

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
        self._blocking = clawrun.Run(request, id=id, cwd=cwd, env=env, workspace=workspace, profile=profile)
        self.id = self._blocking.id

    async def __aenter__(self) -> "Run":
        await self.begin()
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        await _in_thread(lambda: self._blocking.__exit__(kind, error, traceback))

    begin = _method(clawrun.Run.begin)
    run = _method(clawrun.Run.run)
    before_tool = _method(clawrun.Run.before_tool)
    after_tool = _method(clawrun.Run.after_tool)
    history = _method(clawrun.Run.history)
    rollback = _method(clawrun.Run.rollback)
    show = _method(clawrun.Run.show)
    approve = _method(clawrun.Run.approve)
    reject = _method(clawrun.Run.reject)
    wait = _method(clawrun.Run.wait)
