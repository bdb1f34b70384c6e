"""The operator's own graph as a member. It gets its briefing as `messages`, and its last message is its result."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import asdict, replace
from typing import Any

import structlog
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage, convert_to_messages
from langchain_core.outputs import LLMResult
from langchain_core.runnables import Runnable
from langchain_core.runnables.config import merge_configs
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.runtime import Runtime

from agents.errors import CrewError, LimitReached
from agents.meter import BYTES_PER_TOKEN, estimate
from agents.models import REPLY_TOKENS, Tokens
from agents.patterns.builder import Builder, TeamGraph
from agents.prompts import pictures
from agents.prompts.briefing import brief
from agents.prompts.notes import notes_prompt
from agents.results import Draft, caveats, halted
from agents.spec import Agent
from agents.state import Excerpt, TeamState, new_result
from agents.text import clip
from agents.tools.calls import Effects
from agents.tools.code import MAX_EVIDENCE_CHARS
from agents.tools.context import Context
from agents.tools.plugins import Plugins
from agents.turn import Usage, Work

log = structlog.get_logger()


def pattern(builder: Builder, agent: Agent, plugins: Plugins) -> TeamGraph:
    assert agent.graph
    try:
        theirs: Runnable[Any, Any] | None = plugins.graph(agent.graph)
    except CrewError as error:
        theirs, problem = None, str(error)

    async def run(state: TeamState, runtime: Runtime[Context]) -> dict[str, Any]:
        context, step, charges = runtime.context, state["step"], _Charges(runtime.context)
        try:
            if not theirs:
                raise _Failed(problem)
            await context.host.reserve(0)
            notes = f"{notes_prompt(context.question.notes or ())}\n{step['note']}".strip()  # It has no system prompt.
            images = await pictures.view(context, step)
            messages = brief(context, agent, step | {"escalates": False, "note": notes}, images)
            async with context.meter.deadline():
                try:
                    config = merge_configs(get_config(), {"callbacks": [charges]})
                    output = await theirs.ainvoke({"messages": messages}, config, context=_EmptyContext())
                    text = _reply(output)
                except (GraphBubbleUp, LimitReached, _Failed):
                    raise
                except Exception as error:  # Its message can hold a secret.
                    log.warning("a member's graph failed", graph=agent.graph, exc_info=error)
                    raise _Failed(f"{agent.graph} failed with {type(error).__name__}. The log has more.") from None
            draft = Draft(context, agent, step, [_tool_outputs(agent, output), images.effects], text)
            await draft.check()  # It cannot be sent back, so what has no evidence is marked at once.
            result = (await draft.accept())[step["id"]]
            result["caveats"] = caveats(result["text"])
        except _Failed as failure:
            result = new_result(step, str(failure), ok=False, notices=[str(failure)])
        except LimitReached as limit:
            result = new_result(step, ok=False, counts=False, halt=halted(limit))
        finally:
            await asyncio.shield(charges.settled())
        return {"results": {step["id"]: result}, "outcome": step["id"]}

    node = builder.node("graph")
    return builder.new_graph().add_node(node, run).add_edge(builder.start, node)


class _Failed(Exception):
    pass


class _EmptyContext(dict[str, Any]):
    """Given a context that is false, as a plain `{}` is, a subgraph would inherit ours."""

    def __bool__(self) -> bool:
        return True


def _reply(output: Any) -> str:
    last = convert_to_messages(output["messages"][-1:]) if isinstance(output, dict) and "messages" in output else []
    if not (last and last[0].type == "ai" and last[0].text.strip()):
        raise _Failed("Its graph must return `messages` that end with an AI message.")
    return last[0].text.strip()


def _tool_outputs(agent: Agent, output: Any) -> Effects:
    """The tool messages in the graph's output are its evidence."""
    outputs = [(m.name or "tool", m.text) for m in convert_to_messages(output["messages"]) if m.type == "tool"]
    work = [asdict(Work(agent.name, "tool", name, clip(text, MAX_EVIDENCE_CHARS))) for name, text in outputs]
    evidence = [Excerpt(kind="tool", ref=name, title="", text=text) for name, text in outputs]
    return {"work": work, "evidence": evidence} if outputs else {}


class _Charges(BaseCallbackHandler):
    """Counts a graph's LangChain model calls. Synchronous, since they can come from any thread or block the loop."""

    raise_error = run_inline = True

    def __init__(self, context: Context) -> None:
        self._context, self._loop = context, asyncio.get_running_loop()
        self._started: dict[object, tuple[str, int]] = {}
        self._charges: list[Future[None]] = []
        self._refusal: LimitReached | None = None

    def on_chat_model_start(self, serialized: Any, messages: Sequence[Sequence[BaseMessage]], **call: Any) -> None:
        if self._refusal:
            raise self._refusal
        self._context.meter.count_call()
        model = (call.get("metadata") or {}).get("ls_model_name") or "unknown"
        self._started[call["run_id"]] = model, estimate(messages[0]) - REPLY_TOKENS

    def on_llm_end(self, response: LLMResult, **call: Any) -> None:
        model, sent = self._started.pop(call["run_id"], ("unknown", 0))
        reply = response.generations[0][0]
        counted = getattr(getattr(reply, "message", None), "usage_metadata", None) or {}
        written = counted.get("output_tokens") or len(reply.text.encode(errors="replace")) // BYTES_PER_TOKEN
        tokens = Tokens.of(counted.get("input_tokens") or sent, written, counted.get("input_token_details", {}))
        usage = Usage(model, tokens.input, tokens.output, tokens.cache_read)
        self._context.meter.count_tokens(usage)
        self._charges.append(asyncio.run_coroutine_threadsafe(self._charge(usage, tokens), self._loop))

    async def settled(self) -> None:
        await asyncio.gather(*map(asyncio.wrap_future, self._charges))

    async def _charge(self, usage: Usage, tokens: Tokens) -> None:
        host = self._context.host
        await host.settle(0, replace(usage, cost=await self._context.clients.models.cost(usage.model, tokens)), None)
        try:
            await host.reserve(0)
        except LimitReached as refusal:
            self._refusal = refusal
