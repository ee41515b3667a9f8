"""A shell tool for the OpenAI Agents SDK, whose holds pause the run for approval."""

from __future__ import annotations

import copy
import dataclasses
import inspect
import json
import os
import uuid
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

try:
    from agents import (
        Agent,
        AgentHookContext,
        AgentHooks,
        FunctionTool,
        ModelResponse,
        RunConfig,
        RunContextWrapper,
        Tool,
        ToolApprovalItem,
        ToolGuardrailFunctionOutput,
        ToolInputGuardrail,
        ToolInputGuardrailData,
        TResponseInputItem,
    )
    from agents.run_config import ToolErrorFormatterArgs
    from agents.tool_context import ToolContext
except ImportError as error:
    raise ImportError(
        "clawrun.openai_agents needs the OpenAI Agents SDK: pip install 'openai-agents>=0.10.5'"
    ) from error

from clawrun import DeniedError, Hold, _shell
from clawrun._calls import Call, Calls
from clawrun._shell import Request, calling_request

__all__ = ["Shell"]

_T = TypeVar("_T")
_Context = RunContextWrapper[Any]

_LOST = (
    "clawrun has no record of this call, so it ran nothing now and approved nothing. "
    "If the command was held, the user can answer in `clawrun inbox`."
)

# All contexts of one Runner.run share its Usage, which has no hash, so the key is that object's ID.
_requests: dict[int, Request] = {}


class Shell:
    """Gives agents a shell that runs through clawrun.

    `timeout` is in seconds. `max_output` is the most characters that the model gets of each of
    stdout and stderr.
    """

    def __init__(
        self,
        *,
        workspace: str | os.PathLike[str] | None = None,
        profile: str | None = None,
        timeout: float | None = 600,
        max_output: int = 30_000,
        name: str = "shell",
    ) -> None:
        self._runner = _shell.Runner.create(workspace, profile, timeout, max_output)
        self._calls = Calls(self._runner.cwd)
        self._tool = FunctionTool(
            name=name,
            description=_shell.DESCRIPTION,
            params_json_schema=copy.deepcopy(_shell.SCHEMA),
            on_invoke_tool=self._finish,
            needs_approval=self._start,
        )
        self._budget: ToolInputGuardrail[Any] = ToolInputGuardrail(self._check, name="clawrun")

    def attach(self, agent: Agent[_T]) -> Agent[_T]:
        """Add the shell tool to an agent, have its other tools reported, and return the agent."""
        if isinstance(agent.hooks, _Hooks):
            raise ValueError(f"the agent {agent.name!r} has a clawrun shell already")
        if any(tool.name == self._tool.name for tool in agent.tools):
            raise ValueError(
                f"the agent {agent.name!r} has a tool named {self._tool.name!r}; remove it, or use Shell(name=...)"
            )
        agent.tools = [*map(self._with_budget, agent.tools), self._tool]
        agent.hooks = _Hooks(self, agent.hooks or AgentHooks())
        return agent

    def run_config(self, base: RunConfig | None = None) -> RunConfig:
        """Return a copy of `base` with which the model learns exactly what came of a rejection."""
        base = base or RunConfig()
        other = base.tool_error_formatter

        async def describe(args: ToolErrorFormatterArgs[Any]) -> str | None:
            if args.tool_name == self._tool.name:
                return await self._answer(args.run_context, args.call_id)
            message = other(args) if other else None
            return await message if inspect.isawaitable(message) else message

        return dataclasses.replace(base, tool_error_formatter=describe)

    def holds(self, item: ToolApprovalItem) -> list[Hold]:
        """Return the holds behind one of `result.interruptions`; another tool's has none."""
        if item.tool_name != self._tool.name or item.call_id is None:
            return []
        command = _command(item.arguments)
        return [
            Hold(**hold)
            for call in self._calls.find(item.call_id)
            if call["command"] == command and call["outcome"]
            for hold in call["outcome"]["holds"]
        ]

    def run_id(self, context: _Context) -> str | None:
        """Return the ID of the run of `result.context_wrapper`, as for `rollback(run=...)`."""
        request = _requests.get(id(context.usage))
        return request["run"] if request else None

    async def _start(self, context: _Context, arguments: dict[str, Any], call_id: str) -> bool:
        """Run the command, since only then is it known whether it needs approval."""
        call = self._load(context, call_id)
        if call is None or call["command"] != _shell.command_of(arguments):
            return False
        if call["outcome"] is None:
            outcome = call["outcome"] = await self._runner.arun(call["request"], call["command"])
            call["paused"] = bool(outcome["holds"]) and call["answerable"]
            self._calls.save(call_id, _prompt(context), call)
        return call["paused"]

    async def _finish(self, context: ToolContext[Any], arguments: str) -> str:
        call = self._load(context, context.tool_call_id)
        if call is None or call["command"] != _command(arguments):
            return _LOST
        return await self._answer(context, context.tool_call_id)

    async def _answer(self, context: _Context, call_id: str) -> str:
        """Pass on the user's answer to a call, once, and return the text for the model."""
        call = self._load(context, call_id)
        if call is None or call["outcome"] is None:
            return _LOST
        outcome = call["outcome"]
        approved = context.is_tool_approved(self._tool.name, call_id)
        if outcome["holds"] and call["answerable"] and call["command"] and approved is not None:
            outcome = call["outcome"] = await self._runner.aanswer(
                call["request"], call["command"], outcome, approved, None
            )
            # The user has not seen a hold that the command ran into only now.
            call["answerable"] = False
            self._calls.save(call_id, _prompt(context), call)
        return _shell.reply(outcome)

    def _load(self, context: _Context, call_id: str) -> Call | None:
        """Return a call. A run that was resumed in a new process learns its request from it."""
        call = self._calls.load(call_id, _prompt(context))
        if call:
            _remember(context, call["request"])
        return call

    async def _before_model(self, context: _Context, items: Sequence[object]) -> None:
        for call_id in _answered_calls(items):
            call = self._load(context, call_id)
            if call and not call["paused"]:
                self._calls.forget(call_id, _prompt(context))
            elif call and context.is_tool_approved(self._tool.name, call_id) is False:
                # The SDK does not call a rejected tool, and run_config may not be in use.
                await self._answer(context, call_id)

    def _after_model(self, context: _Context, response: ModelResponse) -> None:
        standing = context.is_tool_approved(self._tool.name, uuid.uuid4().hex)
        for item in response.output:
            if item.type == "function_call":
                call = Call(
                    request=_request(context),
                    command=_command(item.arguments) if item.name == self._tool.name else None,
                    outcome=None,
                    answerable=context.is_tool_approved(self._tool.name, item.call_id) is standing,
                    paused=False,
                )
                self._calls.save(item.call_id, _prompt(context), call)

    def _with_budget(self, tool: Tool) -> Tool:
        if not isinstance(tool, FunctionTool):
            return tool
        tool = copy.copy(tool)
        tool.tool_input_guardrails = [*(tool.tool_input_guardrails or []), self._budget]
        return tool

    async def _check(self, data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        try:
            await self._count(data.context, data.context.tool_name)
        except DeniedError as denial:
            return ToolGuardrailFunctionOutput.reject_content(denial.message)
        # The SDK gives each call a task of its own, so this reaches only the tool that is called.
        calling_request.set(_request(data.context))
        return ToolGuardrailFunctionOutput.allow()

    async def _count(self, context: _Context, name: str) -> None:
        arguments = ""
        if isinstance(context, ToolContext):
            self._load(context, context.tool_call_id)
            arguments = context.tool_arguments
        await self._runner.aio(_request(context)).before_tool(name, arguments)

    async def _before_tool(self, context: _Context, tool: Tool) -> None:
        """Count a tool that has no guardrail, such as an MCP server's. A denial ends the run."""
        guardrails = tool.tool_input_guardrails if isinstance(tool, FunctionTool) else None
        if tool.name != self._tool.name and self._budget not in (guardrails or []):
            await self._count(context, tool.name)

    async def _after_tool(self, context: _Context, tool: Tool, output: object) -> None:
        if tool.name != self._tool.name:
            await self._runner.aio(_request(context)).after_tool(tool.name, _shell.text_of(output))


class _Hooks(AgentHooks[Any]):
    """Tells the shell what an agent does, and then calls the agent's own hooks."""

    def __init__(self, shell: Shell, own: AgentHooks[Any]) -> None:
        self._shell = shell
        self._own = own

    async def on_start(self, context: AgentHookContext[Any], agent: Agent[Any]) -> None:
        await self._own.on_start(context, agent)

    async def on_end(self, context: AgentHookContext[Any], agent: Agent[Any], output: object) -> None:
        await self._own.on_end(context, agent, output)

    async def on_handoff(self, context: _Context, agent: Agent[Any], source: Agent[Any]) -> None:
        await self._own.on_handoff(context, agent, source)

    async def on_tool_start(self, context: _Context, agent: Agent[Any], tool: Tool) -> None:
        await self._shell._before_tool(context, tool)
        await self._own.on_tool_start(context, agent, tool)

    async def on_tool_end(self, context: _Context, agent: Agent[Any], tool: Tool, result: str) -> None:
        await self._shell._after_tool(context, tool, result)
        await self._own.on_tool_end(context, agent, tool, result)

    async def on_llm_start(
        self,
        context: _Context,
        agent: Agent[Any],
        system_prompt: str | None,
        input_items: list[TResponseInputItem],
    ) -> None:
        await self._shell._before_model(context, input_items)
        await self._own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: _Context, agent: Agent[Any], response: ModelResponse) -> None:
        self._shell._after_model(context, response)
        await self._own.on_llm_end(context, agent, response)


def _request(context: _Context) -> Request:
    """Return the request that a context works on. A new message of the user begins a new run."""
    known = calling_request.get() or _requests.get(id(context.usage))
    # An agent that is used as a tool has its caller's context, and a prompt that a model wrote.
    nested = calling_request.get() is not None or isinstance(context, ToolContext)
    text = None if nested else _prompt(context)
    if known is None or text not in (None, known["text"]):
        known = Request(run=uuid.uuid4().hex, text=text)
    _remember(context, known)
    return known


def _remember(context: _Context, request: Request) -> None:
    key = id(context.usage)
    if key not in _requests:
        weakref.finalize(context.usage, _requests.pop, key, None)
    _requests[key] = request


def _prompt(context: _Context) -> str | None:
    """Return the text of the input's last message with the user's role."""
    for item in map(_fields, reversed(context.turn_input)):
        if item.get("role") == "user":
            content = item.get("content")
            if isinstance(content, list):
                parts = (part for part in map(_fields, content) if part.get("type") == "input_text")
                return "\n".join(str(part.get("text", "")) for part in parts)
            return content if isinstance(content, str) else None
    return None


def _answered_calls(items: Sequence[object]) -> list[str]:
    """Return the IDs of the calls that have had an output since the user's last message."""
    found: list[str] = []
    for item in map(_fields, items):
        if item.get("role") == "user":
            found.clear()
        elif item.get("type") == "function_call_output":
            found.append(str(item.get("call_id")))
    return found


def _fields(item: object) -> Mapping[str, object]:
    return item if isinstance(item, Mapping) else {}


def _command(arguments: str | None) -> str | None:
    try:
        return _shell.command_of(json.loads(arguments or ""))
    except ValueError:
        return None
