"""Runs teams for the bot. A thread's conversation is checkpointed under its key, and each turn's run beside it."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import aclosing
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, empty_checkpoint
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Command, Interrupt, StateSnapshot

from agents import summary, triage
from agents.answer import conclude
from agents.conversation import (
    Conversation,
    Exchange,
    before,
    foldable,
    granted,
    needs_summary,
    opened,
    revise,
    summarised,
)
from agents.events import Event
from agents.graph import compile_team
from agents.meter import Meter
from agents.repetition import Repetition
from agents.spec import Team
from agents.state import Result, first_step
from agents.tools.confidential import reads_in
from agents.tools.context import Clients, Context
from agents.turn import Answer, Approval, Host, Question, Summary

CACHED_GRAPHS = 64
RUN_MARK = "#turn-"


def serializer() -> JsonPlusSerializer:
    """Builds no object that a checkpoint names, beyond LangGraph's own short list."""
    return JsonPlusSerializer(allowed_msgpack_modules=None)


def run_id(thread: str, turn: int) -> str:
    """The LangGraph thread of one turn. On a shared one, a later message would drop this turn's open interrupts."""
    return f"{thread}{RUN_MARK}{turn}"


class Crew:
    def __init__(self, clients: Clients, checkpointer: BaseCheckpointSaver[Any]) -> None:
        self._clients, self._saver = clients, checkpointer
        self._graph = lru_cache(CACHED_GRAPHS)(
            partial(compile_team, plugins=clients.plugins, checkpointer=checkpointer)
        )

    def warm(self, team: Team) -> None:
        """Compile the team's graph now, so that the first question does not wait for it."""
        self._graph(team)

    async def answer(
        self,
        team: Team,
        question: Question,
        host: Host,
        on_event: Callable[[Event], None],
        decisions: Mapping[str, bool] | None = None,
    ) -> Answer | tuple[Approval, ...]:
        """The answer, or the tool calls that wait for approval. Raises `ModelError` only if nothing was found.

        Given `decisions`, even none, a turn that has begun resumes from its last checkpoint.
        """
        conversation, version = await self._load(question.thread)
        exchange = opened(question)
        conversation = revise(conversation, summarised(question.summary))
        grant = await host.grant()
        history = granted(before(conversation, question), grant.names)
        context = Context(self._clients, question, history, host, Meter(team.limits, host), team, grant)
        try:
            state, approvals = await self._run(team, context, on_event, decisions)
            if approvals:
                return approvals
            answer, exchange = conclude(context, state)
            if grant.names and any(work.kind == "code" for work in answer.work):
                exchange["databases"] = list(grant.names)
        finally:  # A question that is stopped, fails or waits is part of the conversation too.
            context.drop_early_runs(*context.early_runs)
            conversation = revise(conversation, {"exchanges": [exchange]})
            await self._save(question.thread, conversation, version)
        due = needs_summary(conversation) or bool(context.overflows and foldable(conversation))
        return replace(answer, needs_summary=due)

    async def repetition(self, team: Team, question: Question, host: Host, *, recalling: bool = False) -> Repetition:
        """For kept code. It starts from no conversation, so that no earlier figure can pass for today's.

        `recalling` keeps the figures that the thread was given, such as a rate that is typed into the code.
        """
        earlier = (await self._load(question.thread))[0] if recalling else Conversation()
        figures = [
            *earlier.get("figures", ()),
            *(f for e in earlier.get("exchanges", ()) for f in e.get("figures", ())),
        ]
        history = Conversation(figures=[each for each in figures if each["kind"] in ("person", "page", "tool")])
        meter = Meter(team.limits, host)
        return Repetition(Context(self._clients, question, history, host, meter, team, await host.grant()))

    async def record(self, thread: str, exchange: Exchange) -> None:
        """Add an exchange that no graph ran for to the thread's conversation. Idempotent."""
        conversation, version = await self._load(thread)
        await self._save(thread, revise(conversation, {"exchanges": [exchange]}), version)

    async def summarise(
        self, thread: str, previous: Summary | None, host: Host, model: str | None = None
    ) -> Summary | None:
        """A summary to pass with the thread's next question. It only reads the checkpoint, so a turn may be running."""
        conversation, _ = await self._load(thread)
        conversation = granted(revise(conversation, summarised(previous)), ())  # A summary outlives a grant.
        return await summary.summarise(conversation, self._clients.models, host, model)

    async def rewrite(
        self, thread: str, latest: Summary | None, change: Callable[[Conversation], Conversation]
    ) -> None:
        """Change a conversation, with its `latest` summary taken in. No turn of the thread may be running."""
        conversation, version = await self._load(thread)
        if conversation:
            await self._save(thread, change(revise(conversation, summarised(latest))), version)

    async def wants_reply(self, text: str, host: Host, model: str | None = None) -> bool:
        """One small model call, for a message that the team cannot take yet."""
        return await triage.wants_reply(text, self._clients.models, host, model)

    async def _run(
        self, team: Team, context: Context, on_event: Callable[[Event], None], decisions: Mapping[str, bool] | None
    ) -> tuple[Any, tuple[Approval, ...]]:
        graph, question = self._graph(team), context.question
        config: RunnableConfig = {"configurable": {"thread_id": run_id(question.thread, question.turn)}}
        start: Any = {"step": first_step()}
        if decisions is not None and (saved := await graph.aget_state(config, subgraphs=True)).created_at:
            for event in context.progress(_results(saved)):
                on_event(event)
            context.confidential += (read for outcome in _outcomes(saved) for read in reads_in(outcome))
            decided = {each.id: decisions[each.id] for each in saved.interrupts if each.id in decisions}
            start = Command(resume=decided) if decided else None
        state: Any = {}
        stream: Any = graph.astream(
            start, config, context=context, stream_mode=["custom", "values"], subgraphs=True, durability="sync"
        )
        async with aclosing(stream):
            async for namespace, mode, chunk in stream:
                if mode == "custom" and isinstance(chunk, Event):  # The operator's graphs may write anything.
                    on_event(chunk)
                elif mode == "values" and not namespace:
                    state |= chunk
        if "__interrupt__" not in state:
            return state, ()
        saved = await graph.aget_state(config, subgraphs=True)
        results = {result["id"]: result for result in _results(saved)}
        if halt := next((key for key, result in results.items() if result["halt"]), None):
            return {"results": results, "outcome": halt}, ()  # The turn has to end, so nobody is asked to approve.
        approvals = (_approval(saved, request) for request in saved.interrupts)
        return state, tuple(sorted(approvals, key=lambda each: (each.tool, str(each.arguments))))

    async def _load(self, thread: str) -> tuple[Conversation, Any]:
        checkpoint = await self._saver.aget({"configurable": {"thread_id": thread}}) or empty_checkpoint()
        return checkpoint["channel_values"].get("conversation", {}), checkpoint["channel_versions"].get("conversation")

    async def _save(self, thread: str, conversation: Conversation, version: Any) -> None:
        checkpoint, versions = empty_checkpoint(), {"conversation": self._saver.get_next_version(version, None)}
        checkpoint["channel_values"], checkpoint["channel_versions"] = {"conversation": conversation}, versions
        config: RunnableConfig = {"configurable": {"thread_id": thread, "checkpoint_ns": ""}}
        await self._saver.aput(config, checkpoint, {"source": "update"}, versions)


def _states(saved: StateSnapshot) -> Iterator[dict[str, Any]]:
    """Those of an interrupted run, at any depth."""
    yield saved.values
    for task in saved.tasks:
        if isinstance(task.state, StateSnapshot) and "step" in task.state.values:
            yield from _states(task.state)


def _results(saved: StateSnapshot) -> Iterator[Result]:
    return (result for state in _states(saved) for result in state.get("results", {}).values())


def _outcomes(saved: StateSnapshot) -> Iterator[Mapping[str, Any]]:
    """The steps that had finished, and the effects of the calls that the others had made."""
    yield from _results(saved)
    yield from (m.artifact for state in _states(saved) for m in state.get("transcript", ()) if m.type == "tool")


def _approval(saved: StateSnapshot, request: Interrupt) -> Approval:
    value = json.loads(json.dumps(request.value, default=str))
    if isinstance(value, dict) and value.keys() == {"agent", "tool", "arguments"}:
        return Approval(request.id, **value)
    return Approval(request.id, _asker(saved, request), "its own graph", {"request": value})


def _asker(saved: StateSnapshot, request: Interrupt) -> str:
    """The innermost member within which the interrupt was raised."""
    task = next(task for task in saved.tasks if request in task.interrupts)
    if isinstance(task.state, StateSnapshot) and "step" in task.state.values:
        return _asker(task.state, request)
    return str(saved.values["step"]["agent"] or task.name)
