"""Runs teams. A turn writes one checkpoint, at its end; what makes it safe from crashes is the host's journal."""

from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from agents.memory import summary
from agents.memory.conversation import Conversation, foldable, needs_summary, opened, revise, summarised
from agents.models import Models
from agents.patterns.graph import compile_team
from agents.patterns.job import Job
from agents.sandbox import Sandbox
from agents.spec import Team
from agents.tools.mcp import Servers
from agents.tools.web import Web
from agents.turn import Answer, Approval, Host, Question, Summary
from agents.work.ledger import in_order
from agents.work.run import Run, Services

CACHED_GRAPHS = 64
MAX_SUPERSTEPS = 100  # A backstop. The ceiling on a team's steps ends every run before it.


def serializer() -> JsonPlusSerializer:
    """Builds no object that a checkpoint names, beyond LangGraph's own short list."""
    return JsonPlusSerializer(allowed_msgpack_modules=None)


class Crew:
    def __init__(
        self, *, models: Models, web: Web, sandbox: Sandbox, servers: Servers, checkpointer: BaseCheckpointSaver[Any]
    ) -> None:
        self._services = Services(models, web, sandbox, servers)
        self._checkpointer = checkpointer
        self._graph = lru_cache(CACHED_GRAPHS)(partial(compile_team, checkpointer=checkpointer))
        self._nested_graph = lru_cache(CACHED_GRAPHS)(partial(compile_team, checkpointer=False))

    def warm(self, team: Team) -> None:
        """Compile the team's graph now, so that the first question does not wait for it."""
        self._graph(team)

    async def answer(self, team: Team, question: Question, host: Host) -> Answer | tuple[Approval, ...]:
        """The answer, or the tool calls that wait for approval. Raises `ModelError` only if nothing was found.

        To resume a turn, call this again with the same journal: the turn is replayed from its start, without
        repeating any call that finished, and replaces its own exchange in the conversation.
        """
        run = Run(self._services, team.limits, question, host)
        job = Job(run, team, self._enter)
        config: RunnableConfig = {
            "configurable": {"thread_id": question.thread},
            "recursion_limit": MAX_SUPERSTEPS,
            "metadata": {"turn": question.turn},
        }
        opening = summarised(question.summary) | {"exchanges": [opened(question)]}
        state = await self._graph(team).ainvoke({"conversation": opening}, config, context=job, durability="exit")
        if not job.answer:
            return tuple(in_order(run.ledger.approvals))
        conversation = state["conversation"]
        due = needs_summary(conversation) or (run.overflowed and bool(foldable(conversation)))
        return replace(job.answer, needs_summary=due)

    async def summarise(
        self, thread: str, previous: Summary | None, host: Host, model: str | None = None
    ) -> Summary | None:
        """A summary to pass with the thread's next question. It only reads the checkpoint, so a turn may be running."""
        checkpoint = await self._checkpointer.aget({"configurable": {"thread_id": thread}})
        conversation: Conversation = checkpoint["channel_values"].get("conversation", {}) if checkpoint else {}
        return await summary.summarise(revise(conversation, summarised(previous)), self._services.models, host, model)

    async def _enter(self, job: Job) -> None:
        await self._nested_graph(job.team).ainvoke({"conversation": {}}, context=job)
