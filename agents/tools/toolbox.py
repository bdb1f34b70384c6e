"""The tools that a step gets, and making a call to one of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cachetools import LRUCache, cached
from langchain_core.tools import BaseTool, ToolException, tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.prebuilt.tool_node import ToolInvocationError

from agents.spec import Agent, find, suggest
from agents.state import LEFT_TO_DO, Step
from agents.tools import external
from agents.tools.arithmetic import add, divide, multiply
from agents.tools.calls import CallState, Output, Text, finish
from agents.tools.channel import read_channel
from agents.tools.code import edit_python, run_python, send_answer
from agents.tools.context import Clients, Context
from agents.tools.mcp import RemoteTool
from agents.tools.notes import propose_note
from agents.tools.person import person_tools
from agents.tools.plugins import invoke
from agents.tools.reading import read_file
from agents.tools.research import SEARCH_OFF, read_page, web_search
from agents.tools.schedules import propose_schedule, propose_schedule_change
from agents.tools.sql import find_tables, schema_for
from agents.turn import FileCard

BUILT_IN = {
    each.name: each for each in (web_search, read_page, read_file, read_channel, run_python, add, multiply, divide)
}
CACHED_SCHEMAS = 512  # Deriving one takes milliseconds, and each team has a few tools of its own.


@tool(response_format="content_and_artifact")
async def report_missing(what: Text, found: Text = "", no_fact_missing: bool = False) -> Output:
    """Give the task back, saying what you lack and anything you found."""
    return finish(
        f"{found}\n\n{LEFT_TO_DO if no_fact_missing else 'Missing:'} {' '.join(what.split())}".strip(), ok=False
    )


@dataclass(frozen=True)
class Toolbox:
    tools: dict[str, BaseTool | RemoteTool]
    offered: list[str]  # The others are of no use in this thread so far, and not worth their tokens.
    problems: list[str]  # Which tools do not work now, and how to fix them.
    notices: list[str]  # Those that the person must hear of.

    @property
    def schemas(self) -> list[dict[str, Any]]:
        return [_schema(name, self.tools[name]) for name in self.offered]

    async def call(self, context: Context, state: CallState, key: str) -> Output:
        """`key` is the same if the call is made again after a crash. Raises `ToolException` for a model's mistake."""
        wanted, arguments = state["call"]["name"], state["call"]["args"]
        if not (name := find(wanted, list(self.tools))):
            raise ToolException(f"There is no tool {wanted}. {suggest(wanted, self.offered)}")
        if isinstance(chosen := self.tools[name], RemoteTool):
            return await external.call(context, state, chosen, key)
        try:
            message = await invoke(chosen, _under_their_names(arguments, chosen), state, key)
        except ToolInvocationError as error:
            faults = (f"`{'.'.join(map(str, e['loc']))}`: {e['msg']}" for e in error.filtered_errors or ())
            raise ToolException(f"The arguments for {name} are wrong. {'; '.join(faults)[:500]}.") from None
        return message.text, message.artifact


async def equip(context: Context, agent: Agent, step: Step, extra: Sequence[BaseTool], held: bool) -> Toolbox:
    """`extra` are the tools that the agent's pattern adds. `held` says that an `answer()` waits to be read."""
    outside, problems = await external.granted(context.clients, agent)
    tools: dict[str, BaseTool | RemoteTool] = {each.name: each for each in extra}
    tools |= {name: BUILT_IN[name] for name in agent.tools if name in BUILT_IN} | outside
    tools |= {each.name: each for each in person_tools(context, step)}
    if run_python.name in tools:
        tools[edit_python.name] = edit_python
    if held:
        tools[send_answer.name] = send_answer
    if step["task"] is None and not step["checks"] and context.question.notes is not None:
        tools[propose_note.name] = propose_note
    if step["task"] is None and not step["checks"] and context.question.may_schedule:
        tools[propose_schedule.name] = propose_schedule
        if context.question.has_schedule:
            tools[propose_schedule_change.name] = propose_schedule_change
    if step["escalates"]:
        tools[report_missing.name] = report_missing
    made = any(result["previews"] for result in step["earlier"].values())
    readable = outside or made or any(_is_readable(card, agent) for card in context.question.files)
    useful = {read_file.name: readable, read_channel.name: context.question.in_channel}
    offered = [name for name in tools if useful.get(name, True)]
    down: Sequence[str] = ()
    if schema := await schema_for(context, agent, step):
        tools[find_tables.name], down = find_tables, schema.problems
        offered += [find_tables.name] if context.overflows or not schema.whole else []
    off, own = switched_off(context.clients), [name for name in offered if name in BUILT_IN]
    reasons = list(dict.fromkeys(off[name] for name in own if name in off))
    helpless = (
        (step["task"] is not None or step["escalates"]) and own and not outside and all(name in off for name in own)
    )
    return Toolbox(tools, offered, [*reasons, *problems], [*(reasons if helpless else ()), *problems, *down])


def switched_off(clients: Clients) -> dict[str, str]:
    """Why tools cannot work, by tool. They stay on offer, since a call to one shows that the question needs it."""
    off = {} if clients.web.enabled else dict.fromkeys((web_search.name, read_page.name), SEARCH_OFF)
    return off | ({run_python.name: problem} if (problem := clients.sandbox.known_problem) else {})


def _is_readable(card: FileCard, agent: Agent) -> bool:
    """Whoever runs code loads a table instead."""
    if not card.report:
        return card.name.endswith((".txt", ".md", ".json"))
    return card.report.kind == "document" or (card.report.kind == "table" and run_python.name not in agent.tools)


def _schema(name: str, chosen: BaseTool | RemoteTool) -> dict[str, Any]:
    if isinstance(chosen, BaseTool):
        return _derived(chosen)[1]
    function = {"name": name, "description": chosen.description, "parameters": chosen.schema}
    return {"type": "function", "function": function}


@cached(LRUCache(CACHED_SCHEMAS), key=id)
def _derived(chosen: BaseTool) -> tuple[BaseTool, dict[str, Any]]:
    """The tool is kept with its schema, so that its id stays its own."""
    return chosen, convert_to_openai_tool(chosen)


def _under_their_names(arguments: dict[str, Any], chosen: BaseTool) -> dict[str, Any]:
    """Weak models misname arguments, or leave out the one that should hold the others."""
    parameters = _derived(chosen)[1]["function"]["parameters"]
    known = {name: value for name, value in arguments.items() if name in parameters["properties"]}
    unknown = {name: value for name, value in arguments.items() if name not in known}
    missing = [name for name in parameters.get("required", ()) if name not in known]
    if len(missing) == len(unknown):
        return known | dict(zip(missing, unknown.values(), strict=True))
    return known | {missing[0]: unknown} if len(missing) == 1 and unknown else known
