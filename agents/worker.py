"""The graph behind every agent: call the model, make its tool calls, and repeat until it is done."""

import asyncio
import operator
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any, NotRequired

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, ToolCall, ToolMessage
from langchain_core.tools import BaseTool, ToolException
from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Command, Send
from typing_extensions import TypedDict

from agents.errors import LimitReached, ModelError
from agents.events import DraftDropped, Drafted
from agents.evidence import Tracer
from agents.models import Completion, ContextOverflow
from agents.prompts import pictures
from agents.prompts.briefing import PIECE_CHARS, brief, omissions, shown_code
from agents.prompts.databases import database_prompt
from agents.prompts.notes import notes_prompt
from agents.prompts.system import describe_team, system_prompt
from agents.results import Draft, halted
from agents.spec import Agent, find
from agents.state import Graph, Halt, Results, Step, new_result
from agents.text import clip, digest
from agents.tools.calls import CallState, Effects, Finish
from agents.tools.citations import with_links
from agents.tools.confidential import reads_in
from agents.tools.context import Context
from agents.tools.notes import propose_note
from agents.tools.research import search
from agents.tools.run_ahead import run_ahead
from agents.tools.toolbox import Toolbox, equip
from agents.tools.transcript import calls_in, clipped, refusals, tool_output, with_written_call

SEARCH, MODEL, TOOL, COLLECT = "opening search", "call model", "call tool", "collect outputs"
# The shares of the usual room for context that are tried, one after another, on a model that cannot read it all.
ROOM = (1.0, 1 / 4, 1 / 16, 1 / 64)
MAX_SALVAGED_CHARS = 6_000
CODE_TOOLS = ["run_python", "edit_python"]
ANNOUNCE_CHARS = 40  # Showing a hand-off again for the rest of a program would be wasted work.
EMPTY = "Your reply was empty. Reply with text, or call a tool."


@dataclass(frozen=True)
class Role:
    """An agent, with what its pattern adds to it."""

    agent: Agent
    protocol: str = ""  # Added to the system prompt, with `{roster}` describing the colleagues.
    tools: Sequence[BaseTool] = ()
    colleagues: Sequence[Agent] = ()
    members: Mapping[str, Graph] = field(default_factory=dict)  # The graphs of the tools that are colleagues.
    prefix: str = ""  # Of their nodes' names.
    on_call: Callable[[Context, str, str], None] | None = None  # Given a tool's name, and its arguments so far.


class WorkerState(TypedDict):
    step: Step
    opening: NotRequired[ToolMessage]  # The results of the step's opening queries.
    transcript: Annotated[list[AnyMessage], operator.add]
    notices: NotRequired[list[str]]
    seen: NotRequired[Effects]  # Of the images in the last prompt.
    repairing: NotRequired[bool]  # The model's last reply had a mistake.
    sent_back: NotRequired[bool]  # It has been asked to mend figures or links, which happens once.
    results: Results
    outcome: str


def build_worker(role: Role) -> Graph:
    worker, graph = _Worker(role), StateGraph(WorkerState, Context)
    tool_nodes = {TOOL: None} | {role.prefix + name: member for name, member in role.members.items()}
    graph.add_node(MODEL, worker.call_model, destinations=(*tool_nodes, END))
    for name, member in tool_nodes.items():
        graph.add_node(name, worker.tool_node(member))
        graph.add_edge(name, COLLECT)
    graph.add_node(COLLECT, worker.collect, destinations=(MODEL, END))
    if "web_search" in role.agent.tools:
        graph.add_node(SEARCH, _opening_search)
        graph.add_conditional_edges(START, _first_node, [SEARCH, MODEL])
        graph.add_edge(SEARCH, MODEL)
    else:
        graph.add_edge(START, MODEL)
    return graph.compile(name=role.agent.name)


async def _first_node(state: WorkerState) -> str:
    return SEARCH if state["step"]["queries"] else MODEL


async def _opening_search(state: WorkerState, runtime: Runtime[Context]) -> dict[str, Any]:
    step = state["step"]
    try:
        async with runtime.context.meter.deadline():
            text, effects = await search(runtime.context, step, step["queries"], recent=step.get("news_of_last", "any"))
    except LimitReached:
        return {}  # The model call that follows reports it.
    return {"opening": tool_output("opening", text, effects)}


class _Worker:
    def __init__(self, role: Role) -> None:
        self._role, self._agent = role, role.agent

    async def call_model(self, state: WorkerState, runtime: Runtime[Context]) -> Command[str]:
        context, step = runtime.context, state["step"]
        toolbox = await equip(context, self._agent, step, self._role.tools, bool(_held(state)))
        streams, update = step["final"] and step["streams"], dict[str, Any](notices=toolbox.notices)
        context.drop_early_runs(step["id"])  # Of a call that was refused.
        try:
            completion, update["seen"] = await self._complete(state, runtime, toolbox, streams)
        except asyncio.CancelledError:
            context.drop_early_runs(step["id"])
            raise
        except (LimitReached, ModelError) as error:
            command = await self._end(context, state, update, halt=halted(error))
        else:
            reply = with_written_call(completion.message, toolbox, len(state["transcript"]))
            if completion.overran:
                command = await self._cut_off(context, state, update, reply.text)
            elif reply.tool_calls or reply.invalid_tool_calls:
                command = await self._advance(
                    context, state, update | {"transcript": [reply, *refusals(state["transcript"], reply)]}
                )
            elif text := reply.text.strip():
                command = await self._end(context, state, update | {"transcript": [reply]}, [_said(text)])
                streams = streams and command.goto != END
            else:
                update["transcript"] = [AIMessage("(nothing)"), HumanMessage(EMPTY)]
                command = await self._ask_again(context, state, update, "It gave an empty reply.")
        if streams:
            runtime.stream_writer(DraftDropped())
        return command

    def tool_node(self, member: Graph | None) -> Callable[..., Awaitable[dict[str, Any]]]:
        async def call_tool(state: CallState, runtime: Runtime[Context]) -> dict[str, Any]:
            context, key = runtime.context, digest(f"{state['step']['id']} {len(state['before'])}")
            toolbox = await equip(context, self._agent, state["step"], self._role.tools, bool(state["held"]))
            effects: Effects
            try:
                # A colleague times its own calls, and must be left to report what it had done.
                async with nullcontext() if member else context.meter.deadline():
                    text, effects = await toolbox.call(context, state | {"member": member}, key)
            except (ToolException, LimitReached) as error:
                text = f"Error: {error}"
                effects = {"halt": halted(error)} if isinstance(error, LimitReached) else {"mistake": str(error)}
                effects["notices"] = [marker] if (marker := context.host.markers.get(key)) else []
            context.confidential += reads_in(effects)
            return {"transcript": [tool_output(state["call"]["id"], text, effects)]}

        return call_tool

    async def collect(self, state: WorkerState, runtime: Runtime[Context]) -> Command[str]:
        return await self._advance(runtime.context, state, {})

    async def _complete(
        self, state: WorkerState, runtime: Runtime[Context], toolbox: Toolbox, streams: bool
    ) -> tuple[Completion, Effects]:
        """The model's reply, and the images that it saw. A prompt that is too long is shortened and sent again."""
        context, step, write = runtime.context, state["step"], runtime.stream_writer
        protocol, off = await describe_team(context.clients, self._role.protocol, self._role.colleagues)
        problems, today = [*toolbox.problems, *off], context.question.today
        found = state["opening"].text if "opening" in state else ""
        while True:
            room = ROOM[overflows := context.overflows]
            databases = await database_prompt(context, self._agent, self._role.colleagues, step, room)
            system = system_prompt(
                self._agent,
                toolbox.offered,
                protocol,
                problems,
                today,
                direct=step["task"] is None,
                databases=databases,
                notes=notes_prompt(context.question.notes or (), proposes=propose_note.name in toolbox.offered),
            )
            transcript = [clipped(message, int(PIECE_CHARS * room)) for message in state["transcript"]]
            images = await pictures.view(context, step, room)
            try:
                completion = await context.meter.complete(
                    context.clients.models,
                    self._agent.model or context.question.model,
                    [SystemMessage(system), *brief(context, self._agent, step, images, found, room), *transcript],
                    toolbox.schemas,
                    key=f"{step['id']} {len(transcript)}",
                    effort=self._agent.effort,
                    person=context.question.person,
                    on_text=(lambda text: write(Drafted(text))) if streams else None,
                    on_call=partial(self._on_call, context, state),
                    on_restart=(lambda: write(DraftDropped())) if streams else None,
                    max_chars=context.meter.limits.output_chars,
                )
            except ContextOverflow:
                if overflows + 1 == len(ROOM):
                    raise
                context.overflows = max(context.overflows, overflows + 1)
                # A shorter schema needs `find_tables`.
                toolbox = await equip(context, self._agent, step, self._role.tools, bool(_held(state)))
            else:
                return completion, images.effects

    def _on_call(self, context: Context, state: WorkerState, name: str, arguments: str) -> None:
        """Given a call that is still being written."""
        if name in CODE_TOOLS and "run_python" in self._agent.tools:
            if len(arguments) < ANNOUNCE_CHARS:
                context.announce(state["step"], "writing code")
            run_ahead(context, state["step"], name, arguments, partial(_program, context, self._agent, state))
        elif self._role.on_call:
            self._role.on_call(context, name, arguments)

    async def _advance(self, context: Context, state: WorkerState, update: dict[str, Any]) -> Command[str]:
        """Send the last reply's open calls, each as a task of its own. When none is open, end or ask again."""
        transcript = [*state["transcript"], *update.get("transcript", ())]
        start, reply = [(at, m) for at, m in enumerate(transcript) if isinstance(m, AIMessage)][-1]
        outputs = {m.tool_call_id: m.artifact for m in transcript[start:] if isinstance(m, ToolMessage)}
        if halt := next((effects["halt"] for effects in outputs.values() if "halt" in effects), None):
            return await self._end(context, state, update, halt=halt)
        if waiting := [call for call in reply.tool_calls if call["id"] not in outputs]:
            # Code runs in order, since it may read the files that earlier code wrote.
            later = [call for call in waiting if find(call["name"], CODE_TOOLS)][1:]
            return Command(
                update=update, goto=[self._send(context, state, transcript, c) for c in waiting if c not in later]
            )
        finishes = [effects["finish"] for effects in outputs.values() if "finish" in effects]
        if finishes and all("finish" in effects or "proposal" in effects for effects in outputs.values()):
            return await self._end(
                context, state, update, [finish | {"text": finish["text"] or reply.text.strip()} for finish in finishes]
            )
        if reply.text.strip() and all("proposal" in each and "unfinished" not in each for each in outputs.values()):
            return await self._end(context, state, update, [_said(reply.text.strip())])
        mistakes = [effects["mistake"] for effects in outputs.values() if "mistake" in effects]
        return await self._ask_again(context, state, update, mistakes[-1] if mistakes else "")

    def _send(self, context: Context, state: WorkerState, transcript: list[AnyMessage], call: ToolCall) -> Send:
        shown = [key for effects in _effects(state) for key in effects.get("shown", ())]
        calls = calls_in(transcript)
        before = [earlier["name"] for earlier in calls[: calls.index(call)]]
        node = self._role.prefix + member if (member := find(call["name"], list(self._role.members))) else TOOL
        program = _program(context, self._agent, state) if find(call["name"], ["edit_python"]) else ""
        step, held = state["step"], _held(state)
        if member:
            step, call = self._handed_on(context, step, call, _effects(state))
        return Send(node, CallState(step=step, call=call, shown=shown, before=before, held=held, program=program))

    def _handed_on(self, context: Context, step: Step, call: ToolCall, calls: list[Effects]) -> tuple[Step, ToolCall]:
        """A colleague that is called as a tool gets links for marks, and the evidence behind its task's figures."""
        earlier = {key: r | {"counts": False} for each in calls for key, r in each.get("results", {}).items()}
        own = Tracer(context, self._agent, step, calls).excerpts
        earlier[step["id"]] = new_result(step, counts=False, evidence=own)
        linked = {name: with_links(v, _pages(calls)) if isinstance(v, str) else v for name, v in call["args"].items()}
        return step | {"earlier": step["earlier"] | earlier}, call | {"args": linked}

    async def _ask_again(
        self, context: Context, state: WorkerState, update: dict[str, Any], mistake: str
    ) -> Command[str]:
        if mistake and state.get("repairing"):
            text = f"The {self._agent.name}'s model failed twice in a row. {mistake}"
            return await self._end(context, state, update, [_said(text, ok=False)])
        return Command(update=update | {"repairing": bool(mistake)}, goto=MODEL)

    async def _cut_off(self, context: Context, state: WorkerState, update: dict[str, Any], text: str) -> Command[str]:
        salvaged = clip("\n".join(dict.fromkeys(text.splitlines()[:-1])).strip(), MAX_SALVAGED_CHARS)
        reason = (
            f"The {self._agent.name}'s output was too long, or kept repeating, and was cut off at the limit. "
            "Ask for something shorter, or for one part at a time."
        )
        return await self._end(context, state, update, [_said(salvaged, ok=False)], Halt(reason=reason, error=False))

    async def _end(
        self,
        context: Context,
        state: WorkerState,
        update: dict[str, Any],
        finishes: Sequence[Finish] = (),
        halt: Halt | None = None,
    ) -> Command[str]:
        """Finish the step, unless its figures or links lack evidence and it has not yet been sent back."""
        step, calls = state["step"], _effects(state)
        context.drop_early_runs(step["id"])
        text = "\n\n".join(dict.fromkeys(finish["text"] for finish in finishes if finish["text"]))
        if (pages := _pages(calls)) or "web_search" in self._agent.tools:
            text, finishes = with_links(text, pages), [_with_linked_task(finish, pages) for finish in finishes]
        if halt and not text:
            text = next((call["found"] for call in reversed(calls) if "found" in call), "")
        notices = [*update.get("notices", state.get("notices", [])), *omissions(context, ROOM[context.overflows])]
        seen = update.get("seen", state.get("seen", {}))
        draft = Draft(context, self._agent, step, [*calls, seen, {"notices": notices}], text)
        # A reviewer quotes figures in order to dispute them.
        if (objection := await draft.check()) and not (halt or state.get("sent_back") or step["checks"]):
            transcript = [*update.get("transcript", ()), HumanMessage(objection)]
            return Command(update=update | {"transcript": transcript, "sent_back": True}, goto=MODEL)
        return Command(update=update | {"results": await draft.accept(finishes, halt), "outcome": step["id"]}, goto=END)


def _said(text: str, *, ok: bool = True) -> Finish:
    return Finish(text=text, ok=ok, decision=None)


def _with_linked_task(finish: Finish, pages: Sequence[str]) -> Finish:
    """The colleague who is handed a task could not turn its marks into links."""
    match finish["decision"]:
        case {"task": str(task), **rest}:
            return finish | {"decision": {**rest, "task": with_links(task, pages)}}
    return finish


def _pages(calls: Sequence[Effects]) -> list[str]:
    return [each["ref"] for call in calls for each in call.get("evidence", ()) if each["kind"] == "page"]


def _held(state: WorkerState) -> str:
    return next((effects["held"] for effects in reversed(_effects(state)) if "held" in effects), "")


def _program(context: Context, agent: Agent, state: WorkerState) -> str:
    """The step's last, even if it failed. Before that, the one that the step was shown."""
    ran = [work["request"] for effects in _effects(state) for work in effects.get("work", ()) if work["kind"] == "code"]
    return ran[-1] if ran else shown_code(context, agent, state["step"], ROOM[context.overflows])


def _effects(state: WorkerState) -> list[Effects]:
    return [m.artifact for m in (state.get("opening"), *state["transcript"]) if isinstance(m, ToolMessage)]
