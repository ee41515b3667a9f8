"""A shell tool for LangGraph, whose holds interrupt the graph for approval."""

# ruff: noqa: ANN401 - A ToolNode takes and returns any kind of state.

from __future__ import annotations

import contextlib
import copy
import hashlib
import json
import os
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

try:
    from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall, ToolMessage
    from langchain_core.runnables import RunnableConfig, ensure_config
    from langchain_core.tools import BaseTool, StructuredTool
    from langgraph.func import task
    from langgraph.prebuilt import ToolNode
    from langgraph.prebuilt.tool_node import ToolCallRequest
    from langgraph.types import Command, interrupt
except ImportError as error:
    raise ImportError("clawrun.langgraph needs LangGraph: pip install 'langgraph>=1.1.3'") from error

from clawrun import DeniedError, _shell
from clawrun._shell import Outcome, Request, calling_request

__all__ = ["ShellToolNode"]

_T = TypeVar("_T")
_Reply = ToolMessage | Command[Any]

# The texts of the shell calls that the running node has finished, by the call's ID.
_replies: ContextVar[Mapping[str | None, str]] = ContextVar("clawrun_replies")


def _is_unnamed(message: HumanMessage) -> bool:
    """Graphs name the messages that one agent writes for another, and mark their summaries."""
    return not message.name and "lc_source" not in message.additional_kwargs


class ShellToolNode(ToolNode):
    """A `ToolNode` with your tools and a shell that runs through clawrun.

    `timeout` is in seconds. `max_output` is the most characters that the model gets of each of
    stdout and stderr. `is_user` says which `HumanMessage` the user wrote.
    """

    def __init__(
        self,
        tools: Sequence[BaseTool | Callable[..., Any]] = (),
        *,
        workspace: str | os.PathLike[str] | None = None,
        profile: str | None = None,
        timeout: float | None = 600,
        max_output: int = 30_000,
        tool_name: str = "shell",
        messages_key: str = "messages",
        is_user: Callable[[HumanMessage], bool] = _is_unnamed,
    ) -> None:
        shell = StructuredTool(
            name=tool_name,
            description=_shell.DESCRIPTION,
            args_schema=copy.deepcopy(_shell.SCHEMA),
            func=_refuse,
        )
        super().__init__(
            [shell, *tools],
            messages_key=messages_key,
            wrap_tool_call=self._call,
            awrap_tool_call=self._acall,
        )
        if self.tools_by_name[tool_name] is not shell:
            raise ValueError(f"a tool is named {tool_name!r}; remove it, or pass tool_name=...")
        self._runner = _shell.Runner.create(workspace, profile, timeout, max_output)
        self._shell_name = tool_name
        self._state_key = messages_key
        self._is_user = is_user

    @property
    def tools(self) -> list[BaseTool]:
        """The shell and the other tools, for the model's `bind_tools`."""
        return list(self.tools_by_name.values())

    def run_id(self, state: object, config: RunnableConfig | None = None) -> str:
        """Return the ID of the run of a state's last request, as for `rollback(run=...)`."""
        return self._request(state, config)["run"]

    # A node starts again when it is resumed, and LangGraph matches its tasks and its interrupts to
    # the saved ones by their order. So the shell's calls are tasks, and are made one at a time.

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        """Run the shell's calls in order, and then the other tools."""
        state, calls = self._shell_calls(input)
        request = self._request(state, config)

        @task
        def clawrun_run(command: str | None) -> Outcome:
            return self._runner.run(request, command)

        @task
        def clawrun_answer(command: str, held: Outcome, approve: bool, reason: str | None) -> Outcome:
            return self._runner.answer(request, command, held, approve, reason)

        replies = {}
        for call in calls:
            outcome = clawrun_run(_shell.command_of(call["args"])).result()
            while outcome["holds"]:
                outcome = clawrun_answer(call["args"]["command"], outcome, *_ask(call, outcome)).result()
            replies[call["id"]] = outcome["text"]
        with _set(_replies, replies), _set(calling_request, request):
            return super().invoke(input, config, **kwargs)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        """Run the shell's calls in order, and then the other tools."""
        state, calls = self._shell_calls(input)
        request = self._request(state, config)

        @task
        async def clawrun_run(command: str | None) -> Outcome:
            return await self._runner.arun(request, command)

        @task
        async def clawrun_answer(command: str, held: Outcome, approve: bool, reason: str | None) -> Outcome:
            return await self._runner.aanswer(request, command, held, approve, reason)

        replies = {}
        for call in calls:
            outcome = await clawrun_run(_shell.command_of(call["args"]))
            while outcome["holds"]:
                outcome = await clawrun_answer(call["args"]["command"], outcome, *_ask(call, outcome))
            replies[call["id"]] = outcome["text"]
        with _set(_replies, replies), _set(calling_request, request):
            return await super().ainvoke(input, config, **kwargs)

    def _call(self, request: ToolCallRequest, execute: Callable[[ToolCallRequest], _Reply]) -> _Reply:
        call = request.tool_call
        if call["name"] == self._shell_name:
            return _message(call, _replies.get()[call["id"]])
        run = self._runner.sync(self._request(request.state, request.runtime.config))
        try:
            run.before_tool(call["name"], _input(call))
        except DeniedError as denial:
            return _denial(call, denial)
        reply = execute(request)
        run.after_tool(call["name"], self._output(reply))
        return reply

    async def _acall(self, request: ToolCallRequest, execute: Callable[[ToolCallRequest], Awaitable[_Reply]]) -> _Reply:
        call = request.tool_call
        if call["name"] == self._shell_name:
            return _message(call, _replies.get()[call["id"]])
        run = self._runner.aio(self._request(request.state, request.runtime.config))
        try:
            await run.before_tool(call["name"], _input(call))
        except DeniedError as denial:
            return _denial(call, denial)
        reply = await execute(request)
        await run.after_tool(call["name"], self._output(reply))
        return reply

    def _shell_calls(self, given: Any) -> tuple[object, list[ToolCall]]:
        """Return the graph's state and the shell's calls, from any input that a ToolNode takes."""
        state = given
        if isinstance(given, dict) and given.get("__type") == "tool_call_with_context":
            state, calls = given["state"], [given["tool_call"]]
        elif isinstance(given, list) and given and isinstance(given[-1], dict):
            calls = given
        else:
            replies = [m for m in self._messages(given) if isinstance(m, AIMessage)]
            calls = replies[-1].tool_calls if replies else []
        return state, [call for call in calls if call["name"] == self._shell_name]

    def _messages(self, state: object) -> list[BaseMessage]:
        if isinstance(state, Mapping):
            state = state.get(self._state_key)
        elif not isinstance(state, list):
            state = getattr(state, self._state_key, None)
        return [m for m in state if isinstance(m, BaseMessage)] if isinstance(state, list) else []

    def _output(self, reply: _Reply) -> str:
        messages = [reply] if isinstance(reply, ToolMessage) else self._messages(reply.update)
        return _shell.text_of([message.content for message in messages])

    def _request(self, state: object, config: RunnableConfig | None) -> Request:
        """Return the user's last request, with an ID that every process derives alike."""
        if calling := calling_request.get():
            return calling
        messages = self._messages(state)
        asked = [i for i, m in enumerate(messages) if isinstance(m, HumanMessage) and self._is_user(m)]
        start = asked[-1] if asked else 0
        text = str(messages[start].text) if asked else None
        # Without add_messages, the user's message has no ID, but the model's reply has one.
        mark = next((message.id for message in messages[start:] if message.id), start)
        thread = ensure_config(config).get("configurable", {}).get("thread_id")
        key = json.dumps([self._runner.cwd, str(thread), mark, text])
        return Request(run=hashlib.sha256(key.encode()).hexdigest()[:32], text=text)


def _ask(call: ToolCall, held: Outcome) -> tuple[bool, str | None]:
    """Interrupt the graph until the answer is clear, and return it with a rejection's reason."""
    question = {
        "type": "clawrun_hold",
        "tool_call_id": call["id"],
        "command": call["args"]["command"],
        "output": held["text"],
        "holds": held["holds"],
    }
    while True:
        answer = interrupt(question)
        decision = answer.get("type") if isinstance(answer, dict) else answer
        if decision is True or decision == "approve":
            return True, None
        if decision is False or decision == "reject":
            reason = answer.get("message") if isinstance(answer, dict) else None
            return False, str(reason) if reason else None
        question = {**question, "problem": 'The answer must be "approve" or "reject".'}


def _refuse(**_: object) -> str:
    raise RuntimeError("clawrun's shell runs only in its ShellToolNode; add that node to the graph")


def _message(call: ToolCall, text: str) -> ToolMessage:
    return ToolMessage(text, name=call["name"], tool_call_id=call["id"])


def _denial(call: ToolCall, denial: DeniedError) -> ToolMessage:
    return ToolMessage(denial.message, name=call["name"], tool_call_id=call["id"], status="error")


def _input(call: ToolCall) -> str:
    return json.dumps(call["args"], sort_keys=True, default=str)


@contextlib.contextmanager
def _set(variable: ContextVar[_T], value: _T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
