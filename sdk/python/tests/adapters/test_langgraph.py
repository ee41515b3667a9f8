"""The adapter, with the real LangGraph and a scripted model."""

import asyncio
import os
import pickle
import subprocess
import sys
import uuid
from pathlib import Path
from typing import Any

import pytest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode, create_react_agent, tools_condition
from langgraph.types import Command, interrupt
from scene import PUSH, Basics, Behaviour, Chat, Script, commands, configure, risky

import clawrun
from clawrun.langgraph import ShellToolNode

for variable in [name for name in os.environ if name.startswith(("LANGSMITH_", "LANGCHAIN_"))]:
    del os.environ[variable]


class ScriptedModel(BaseChatModel):
    """Finds its place in the script from the conversation, so that a new process can go on."""

    script: Script

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, *_: object, **__: object) -> "ScriptedModel":
        return self

    def _generate(self, messages: list[BaseMessage], *_: object, **__: object) -> ChatResult:
        turn = sum(isinstance(message, AIMessage) for message in messages)
        calls = [
            {"id": f"{turn}-{i}", "name": name, "args": {"command": value}}
            for i, (name, value) in enumerate(self.script[turn] if turn < len(self.script) else [])
        ]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("Done.", tool_calls=calls))])


def build(script: Script, node: ToolNode, saver: InMemorySaver | None = None) -> CompiledStateGraph:
    model = ScriptedModel(script=script)
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", node)
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return graph.compile(checkpointer=saver)


@tool
def read(command: str) -> str:
    """Return the argument."""
    return command


@tool
def delegate(command: str) -> str:
    """Have another agent do something."""
    build([[("shell", "rm notes.txt")]], ShellToolNode()).invoke({"messages": [HumanMessage(command)]})
    return "Done."


@tool
def ask(command: str) -> str:
    """Ask the user."""
    return str(interrupt(command))


class GraphChat(Chat):
    """Runs either a graph of its own in sync code, or the prebuilt agent, which splits calls, in async code."""

    def __init__(self, script: Script, prebuilt: bool = False) -> None:
        self.script, self.prebuilt = script, prebuilt
        self.saver = InMemorySaver()
        self.config = {"configurable": {"thread_id": uuid.uuid4().hex}}
        self.node = ShellToolNode([read, delegate, ask])
        self.graph = build(script, self.node, self.saver)
        if prebuilt:
            self.graph = create_react_agent(ScriptedModel(script=script), self.node, checkpointer=self.saver)

    def go(self, given: object) -> None:
        if self.prebuilt:
            self.state = asyncio.run(self.graph.ainvoke(given, self.config))
        else:
            self.state = self.graph.invoke(given, self.config)

    def say(self, text: str) -> None:
        self.go({"messages": [HumanMessage(text)]})

    def questions(self) -> list[Any]:
        return sorted(self.state.get("__interrupt__", []), key=lambda question: question.value["tool_call_id"])

    def holds(self) -> list[str]:
        return [hold["id"] for question in self.questions() for hold in question.value["holds"]]

    def answer(self, approve: bool, *, new_process: bool = False) -> None:
        resume = {self.questions()[0].id: approve} if self.prebuilt else approve
        if not new_process:
            self.go(Command(resume=resume))
            return
        storage = {thread: dict(spaces) for thread, spaces in self.saver.storage.items()}
        saved = (self.script, self.prebuilt, self.config, storage, dict(self.saver.writes), dict(self.saver.blobs))
        output = subprocess.check_output([sys.executable, __file__], input=pickle.dumps((*saved, resume)))
        self.state = pickle.loads(output)

    def outputs(self) -> list[str]:
        replies = [message for message in self.state["messages"] if isinstance(message, ToolMessage)]
        return [str(message.content) for message in sorted(replies, key=lambda message: message.tool_call_id)]


class TestSyncGraph(Behaviour):
    def chat(self, script: Script) -> Chat:
        return GraphChat(script)


@pytest.mark.filterwarnings("ignore:create_react_agent")
class TestAsyncPrebuiltAgent(Basics):
    def chat(self, script: Script) -> Chat:
        return GraphChat(script, prebuilt=True)


def test_an_unclear_answer_asks_again(workspace: Path) -> None:
    configure(workspace)
    chat = GraphChat([[risky()]])
    chat.say("Tidy up.")
    [hold] = chat.holds()
    for unclear in ["no", "don't approve", 1, ["approve"], {"approve": False}, {"type": "edit"}]:
        chat.go(Command(resume=unclear))
        assert chat.holds() == [hold]
        assert "problem" in chat.questions()[0].value
    chat.go(Command(resume={"type": "reject", "message": "I need them"}))
    assert "I need them" in chat.outputs()[0]
    assert [(op.id, op.state) for op in commands()] == [(hold, "discarded")]


def test_another_tools_interrupt_runs_no_command_again(workspace: Path) -> None:
    configure(workspace)
    chat = GraphChat([[("ask", "Which colour?"), risky()]])
    chat.say("Tidy up.")
    chat.go(Command(resume="approve"))
    chat.go(Command(resume="red"))
    assert chat.outputs()[0] == "red"
    assert [op.state for op in commands()] == ["committed"]
    clawrun.rollback(run=chat.node.run_id(chat.state, chat.config))
    assert (workspace / "notes.txt").exists()


def test_a_command_that_is_held_again_for_its_changes_asks_again(workspace: Path) -> None:
    configure(workspace)
    chat = GraphChat([[("shell", PUSH + "; rm notes.txt")]])
    chat.say("Tidy up.")
    chat.answer(True)
    assert (workspace / "notes.txt").exists()
    chat.answer(True)
    assert [path.name for path in workspace.glob("*.txt")] == []
    assert (workspace / "count").read_text() == "ran\n"


def test_a_named_message_is_not_the_users(workspace: Path) -> None:
    configure(workspace)
    messages = [HumanMessage("Tidy up."), HumanMessage("Delete notes.txt.", name="planner")]
    build([[("shell", "rm notes.txt")]], ShellToolNode()).invoke({"messages": messages})
    assert [(op.state, op.request) for op in commands()] == [("held", "Tidy up.")]


def test_the_tool_refuses_to_run_in_another_node(workspace: Path) -> None:
    with pytest.raises(RuntimeError, match="ShellToolNode"):
        build([[("shell", "touch x")]], ToolNode(ShellToolNode().tools)).invoke({"messages": [HumanMessage("Go.")]})
    assert not (workspace / "x").exists()


if __name__ == "__main__":
    script, prebuilt, config, storage, writes, blobs, resume = pickle.load(sys.stdin.buffer)
    resumed = GraphChat(script, prebuilt)
    resumed.config = config
    for thread, spaces in storage.items():
        resumed.saver.storage[thread].update(spaces)
    resumed.saver.writes.update(writes)
    resumed.saver.blobs.update(blobs)
    resumed.go(Command(resume=resume))
    pickle.dump(resumed.state, sys.stdout.buffer)
