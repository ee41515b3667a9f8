"""The adapter, with the real OpenAI Agents SDK and a scripted model."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import agents
import pytest
from agents import Agent, AgentHooks, Model, ModelResponse, Runner, RunState, Usage, function_tool
from openai.types.responses import (
    Response,
    ResponseCompletedEvent,
    ResponseFunctionToolCall,
    ResponseOutputMessage,
    ResponseOutputText,
)
from scene import PUSH, Behaviour, Chat, Script, commands, configure, risky

import clawrun
from clawrun.openai_agents import Shell

agents.set_tracing_disabled(True)


class ScriptedModel(Model):
    """Finds its place in the script from the conversation, so that a new process can go on."""

    def __init__(self, script: Script) -> None:
        self.script = script

    def reply(self, items: list[Any]) -> list[Any]:
        called = {item["call_id"].split("-")[0] for item in items if item.get("type") == "function_call"}
        turn = len(called) + sum(item.get("role") == "assistant" for item in items)
        calls = self.script[turn] if turn < len(self.script) else []
        text = ResponseOutputText(type="output_text", text="Done.", annotations=[])
        return [
            ResponseFunctionToolCall(
                type="function_call", call_id=f"{turn}-{i}", name=name, arguments=json.dumps({"command": value})
            )
            for i, (name, value) in enumerate(calls)
        ] or [
            ResponseOutputMessage(id=f"m{turn}", type="message", role="assistant", status="completed", content=[text])
        ]

    async def get_response(
        self, system_instructions: object, input: list[Any], *_: object, **__: object
    ) -> ModelResponse:
        return ModelResponse(output=self.reply(input), usage=Usage(), response_id=None)

    async def stream_response(
        self, instructions: object, input: list[Any], *_: object, **__: object
    ) -> AsyncIterator[Any]:
        response = Response.model_construct(id="r", output=self.reply(input), usage=None)
        yield ResponseCompletedEvent(type="response.completed", response=response, sequence_number=0)


def helper(shell: Shell) -> Agent[Any]:
    return shell.attach(Agent(name="helper", model=ScriptedModel([[("shell", "rm notes.txt")]])))


class AgentChat(Chat):
    def __init__(self, script: Script) -> None:
        @function_tool
        def read(command: str) -> str:
            return command

        @function_tool
        async def delegate(command: str) -> str:
            return str((await Runner.run(helper(self.shell), command)).final_output)

        self.script = script
        self.shell = Shell()
        self.agent = self.shell.attach(Agent(name="main", model=ScriptedModel(script), tools=[read, delegate]))
        self.config = self.shell.run_config()
        self.items: list[Any] = []

    def go(self, given: list[Any] | RunState[Any]) -> None:
        self.result = asyncio.run(Runner.run(self.agent, given, run_config=self.config))
        self.items = self.result.to_input_list()
        self.waiting = self.result.interruptions

    def say(self, text: str) -> None:
        self.go([*self.items, {"role": "user", "content": [{"type": "input_text", "text": text}]}])

    def holds(self) -> list[str]:
        return [hold.id for item in self.waiting for hold in self.shell.holds(item)]

    def answer(self, approve: bool, *, new_process: bool = False) -> None:
        state = self.result.to_state()
        (state.approve if approve else state.reject)(self.waiting[0])
        if not new_process:
            self.go(state)
            return
        saved = json.dumps([self.script, state.to_string()])
        self.items = json.loads(subprocess.check_output([sys.executable, __file__], input=saved, text=True))

    def outputs(self) -> list[str]:
        found = [(item["call_id"], item["output"]) for item in self.items if item.get("type") == "function_call_output"]
        return [output for _, output in sorted(found)]


class TestAgents(Behaviour):
    def chat(self, script: Script) -> Chat:
        return AgentChat(script)


def paused(workspace: Path, script: Script) -> AgentChat:
    configure(workspace)
    chat = AgentChat(script)
    chat.say("Tidy up.")
    return chat


def test_a_state_that_is_resumed_twice_runs_its_command_once(workspace: Path) -> None:
    chat = paused(workspace, [[("shell", PUSH)]])
    state = chat.result.to_state()
    state.approve(chat.waiting[0])
    saved = state.to_string()
    for _ in range(2):
        chat.go(asyncio.run(RunState.from_string(chat.agent, saved)))
        assert chat.outputs()[0].endswith("[exit status 0]")
    assert (workspace / "count").read_text() == "ran\n"


def test_no_answer_pauses_again_and_a_plain_config_rejects(workspace: Path) -> None:
    chat = paused(workspace, [[risky()]])
    [hold] = chat.holds()
    chat.config = agents.RunConfig()
    chat.go(chat.result.to_state())
    assert chat.holds() == [hold]
    chat.answer(False)
    assert [(op.id, op.state) for op in commands()] == [(hold, "discarded")]
    assert "not approved" in chat.outputs()[0]


def test_a_lost_record_runs_and_approves_nothing(workspace: Path) -> None:
    chat = paused(workspace, [[risky()]])
    shutil.rmtree(Path(os.environ["CLAWRUN_HOME"], "python-calls"))
    chat.answer(True)
    assert "no record of this call" in chat.outputs()[0]
    assert [op.state for op in commands()] == ["held"]


def test_an_agent_as_a_tool_pauses_its_caller(workspace: Path) -> None:
    class Delegating(ScriptedModel):
        def reply(self, items: list[Any]) -> list[Any]:
            [item] = super().reply(items)
            if item.type == "function_call":
                item.call_id, item.arguments = "outer", json.dumps({"input": "Delete notes.txt."})
            return [item]

    configure(workspace)
    shell = Shell()
    agent = Agent(name="main", model=Delegating([[("helper", "")]]), tools=[helper(shell).as_tool("helper", "Helps.")])
    result = asyncio.run(Runner.run(agent, "Tidy up."))
    assert [(op.state, op.request) for op in commands()] == [("held", None)]
    state = result.to_state()
    state.approve(result.interruptions[0])
    asyncio.run(Runner.run(agent, state))
    assert [op.state for op in commands()] == ["committed"]


def test_streamed_then_sync_with_own_hooks_and_a_standing_approval(workspace: Path) -> None:
    seen = []

    class Hooks(AgentHooks[Any]):
        async def on_tool_end(self, context: object, agent: object, tool: object, result: str) -> None:
            seen.append(result)

    async def stream() -> agents.RunResultStreaming:
        result = Runner.run_streamed(agent, "Tidy up.")
        async for _ in result.stream_events():
            pass
        return result

    configure(workspace)
    shell = Shell(workspace=workspace)
    agent = shell.attach(Agent(name="main", model=ScriptedModel([[risky()], [("shell", PUSH)]]), hooks=Hooks()))
    first = asyncio.run(stream())
    state = first.to_state()
    state.approve(first.interruptions[0], always_approve=True)
    result = Runner.run_sync(agent, state)
    assert (result.final_output, len(seen)) == ("Done.", 2)
    assert (workspace / "count").read_text() == "ran\n"
    assert not (workspace / "notes.txt").exists()
    assert len(clawrun.history(run=shell.run_id(result.context_wrapper))) == len(clawrun.history())
    with pytest.raises(ValueError, match="already"):
        shell.attach(agent)


def test_a_handoff_keeps_the_run_and_a_tool_without_a_guardrail_is_counted(workspace: Path) -> None:
    @function_tool
    def late(command: str) -> str:
        pytest.fail("It ran over the budget.")

    configure(workspace, "[budget]\nenabled = true\ncalls = 2\n")
    script = [[("shell", "echo a")], [("transfer_to_next", "")], [("shell", "echo b")], [("late", "c")]]
    shell = Shell()
    second = shell.attach(Agent(name="next", model=ScriptedModel(script)))
    second.tools.append(late)
    with pytest.raises(agents.UserError, match="budget"):
        asyncio.run(Runner.run(shell.attach(Agent(name="main", model=second.model, handoffs=[second])), "Go on."))
    assert [op.request for op in commands() if op.state == "committed"] == ["Go on.", "Go on."]


if __name__ == "__main__":
    script, saved = json.load(sys.stdin)
    resumed = AgentChat(script)
    resumed.go(asyncio.run(RunState.from_string(resumed.agent, saved)))
    json.dump(resumed.items, sys.stdout)
