"""The one loop behind every agent: ask the model, use the tools that it calls, until it is done."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.messages.tool import invalid_tool_call, tool_call
from langchain_core.runnables import RunnableLambda

from agents.errors import LimitReached, ModelError
from agents.spec import SUPERVISOR, find, suggest
from agents.text import clip, figures
from agents.tools.kit import equip
from agents.tools.research import search
from agents.tools.tool import Arguments, Finish, Mistake, Output, Tool, as_json, as_text
from agents.turn import Source
from agents.work import prompts
from agents.work.briefing import PIECE_CHARS, brief
from agents.work.ledger import Place, Result, label
from agents.work.run import together
from agents.work.step import Step

MAX_CALLS_PER_REPLY = 12
MAX_SAME_CALLS = 3  # A call may be repeated to poll or to confirm. Beyond this the model is going in circles.
MAX_UNCITED_SOURCES = 5
MAX_SALVAGED_CHARS = 6_000
EMPTY = "Your reply was empty. Reply with text, or call a tool."
WRITTEN_CALL = re.compile(r"(?:<tool_call>|```(?:json)?)?[\s\[]*+(\{.*\})[\s\]]*+(?:</tool_call>|```)?", re.DOTALL)
CALL_OPENING = re.compile(r'\{\s*"name"\s*:\s*"([\w-]+)"\s*,\s*"(?:arguments|parameters)"')


async def work(step: Step, protocol: str = "", extra: Sequence[Tool] = ()) -> Result:
    """Do the step. `protocol` and `extra` are what the pattern adds to the agent's prompt and tools."""
    if step.task and step.agent.name != SUPERVISOR:
        step.start()
    try:
        result = _result(step, await _Worker(step, protocol, extra).finish())
    except (LimitReached, ModelError):
        if step.final:
            step.run.drop_draft()
        if step.output or step.files:
            step.run.ledger.results.setdefault(step.place, _result(step, [Finish(step.output)]))
        step.end(ok=False)
        raise
    step.end(result.ok)
    return result


async def traced(step: Step, doing: Callable[[Step], Awaitable[Result]]) -> Result:
    """Give an agent that is not a node of the graph a run under its own name in traces."""

    async def run(_: str | None) -> Result:
        return await doing(step)

    return await RunnableLambda[str | None, Result](run, name=step.agent.name).ainvoke(step.task)


class _Worker:
    def __init__(self, step: Step, protocol: str, extra: Sequence[Tool]) -> None:
        self._step, self._protocol = step, protocol
        self._tools = {tool.name: tool for tool in extra}
        self._system = self._found = ""
        self._transcript: list[BaseMessage] = []
        self._made: Counter[str] = Counter()
        self._mistake = ""  # The last in the latest reply.

    async def finish(self) -> list[Finish]:
        step, run, agent = self._step, self._step.run, self._step.agent
        kit = await equip(step)
        self._tools |= {tool.name: tool for tool in kit.tools}
        self._system = prompts.system(
            agent, self._tools, self._protocol, kit.problems, run.question.today, direct=step.task is None
        )
        if step.queries and "web_search" in self._tools:
            self._found = await search(step, (*step.place, 0), step.queries)
        schemas = [tool.schema for tool in self._tools.values()]
        self._tools |= {tool.name: tool for tool in kit.spare}
        for turn in itertools.count(1):
            place, repairing, self._mistake = (*step.place, turn), bool(self._mistake), ""
            reply, overran = await run.ask(
                f"{label(place)}:{agent.name}", agent.model, self._prompt, schemas, drafts=step.final and step.drafts
            )
            if overran:
                raise self._cut_short(reply)
            reply = self._with_written_call(reply, turn)
            if reply.text.strip() and not (reply.tool_calls or reply.invalid_tool_calls):
                return [Finish(reply.text.strip())]
            if step.final:
                run.drop_draft()
            if finishes := await self._act(reply, place):
                return finishes
            if self._mistake and repairing:
                break
        return [Finish(f"The {agent.name}'s model failed twice in a row. {self._mistake}", ok=False)]

    async def _prompt(self, room: float) -> list[BaseMessage]:
        limit = int(PIECE_CHARS * room)
        transcript = [
            ToolMessage(clip(message.text, limit), tool_call_id=message.tool_call_id)
            if isinstance(message, ToolMessage) and len(message.text) > limit
            else message
            for message in self._transcript
        ]
        return [SystemMessage(self._system), *await brief(self._step, self._found, room), *transcript]

    async def _act(self, reply: AIMessage, place: Place) -> list[Finish]:
        """Make the reply's calls. Returns how they finish the step, if they do."""
        calls: list[tuple[str | None, str, Arguments | None]] = [
            *((call["id"], call["name"], call["args"]) for call in reply.tool_calls),
            *((call["id"], call["name"] or "", None) for call in reply.invalid_tool_calls),
        ]
        if not calls:
            self._mistake = "It gave an empty reply."
            self._transcript += [AIMessage("(nothing)"), HumanMessage(EMPTY)]
            return []
        outputs = await together([self._use((*place, i), name, args) for i, (_, name, args) in enumerate(calls)])
        self._transcript.append(reply)
        self._transcript += [ToolMessage(o.text, tool_call_id=call[0]) for call, o in zip(calls, outputs, strict=True)]
        finishes = [output.finish for output in outputs if output.finish]
        if len(finishes) < len(calls):
            return []
        return [finish if finish.text else replace(finish, text=reply.text.strip()) for finish in finishes]

    async def _use(self, place: Place, name: str, arguments: Arguments | None) -> Output:
        try:
            if not (known := find(name, list(self._tools))):
                raise Mistake(f"There is no tool {name}. {suggest(name, list(self._tools))}")
            if arguments is None:
                raise Mistake(f"The arguments for {known} were not a valid JSON object.")
            if place[-1] >= MAX_CALLS_PER_REPLY:
                return Output(f"Not done: at most {MAX_CALLS_PER_REPLY} calls are made at once.")
            self._made[call := known + json.dumps(arguments, sort_keys=True)] += 1
            if self._made[call] > MAX_SAME_CALLS:
                raise Mistake(f"The same call to {known} has been made {MAX_SAME_CALLS} times, and will not help.")
            return await self._tools[known].use(self._step, place, arguments)
        except Mistake as mistake:
            self._mistake = str(mistake)
            return Output(f"Error: {mistake}")

    def _with_written_call(self, reply: AIMessage, turn: int) -> AIMessage:
        """Small models write a call as their text. It is made, rather than shown to the person as an answer.

        One that is broken, or stands among other text and so may be quoted from a page, is sent back instead.
        """
        if reply.tool_calls or reply.invalid_tool_calls:
            return reply
        written = WRITTEN_CALL.fullmatch(reply.text.strip())
        call = as_json(written[1]) if written else None
        if not call or not (name := find(as_text(call.get("name")), list(self._tools))):
            begun = CALL_OPENING.search(reply.text)
            if not (begun and (name := find(begun[1], list(self._tools)))):
                return reply
            return AIMessage("", invalid_tool_calls=[invalid_tool_call(name=name, args="{}", id=f"text{turn:05}")])
        arguments = as_json(as_text(call.get("arguments", call.get("parameters"))))
        arguments = arguments if isinstance(arguments, dict) else {}
        return AIMessage("", tool_calls=[tool_call(name=name, args=arguments, id=f"text{turn:05}")])

    def _cut_short(self, reply: AIMessage) -> LimitReached:
        step = self._step
        sentences = re.findall(r".+?(?:[.!?。] |\n|$)\s*", reply.text)[:-1]
        once = {sentence.strip(): sentence for sentence in sentences}
        if salvaged := clip("".join(once.values()).strip(), MAX_SALVAGED_CHARS):
            step.run.ledger.results[step.place] = _result(step, [Finish(salvaged)])
        return LimitReached(
            f"The {step.agent.name}'s output was too long, or kept repeating, and was cut off at the limit. "
            "Ask for something shorter, or for one part at a time."
        )


def _result(step: Step, finishes: Sequence[Finish]) -> Result:
    text = "\n\n".join(dict.fromkeys(finish.text for finish in finishes if finish.text))
    return Result(
        step.agent.name,
        text,
        ok=all(finish.ok for finish in finishes),
        code=step.code,
        warnings=step.warnings,
        first_hand=any(place[: len(step.place)] == step.place for place in step.run.ledger.work),
        inputs=step.inputs,
        sources=_sources(step, f"{text}\n{step.code}"),
        files=step.files,
        decisions=tuple(finish.decision for finish in finishes if finish.decision is not None),
    )


def _sources(step: Step, text: str) -> tuple[Source, ...]:
    retrieved = list(step.sources.values())
    cited = [s for s in retrieved if s.url in text and re.search(re.escape(s.url) + r"(?![\w%?=&-]|/\w)", text)]
    used = figures(text)
    bearing = [source for source in retrieved if not used.isdisjoint(step.figures.get(source.url, ()))]
    return tuple(cited or (bearing or retrieved)[:MAX_UNCITED_SOURCES])
