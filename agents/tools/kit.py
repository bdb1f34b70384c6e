"""The tools that a step gets."""

from dataclasses import dataclass

from agents.tools.arithmetic import ADD, DIVIDE, MULTIPLY
from agents.tools.code import RUN_PYTHON
from agents.tools.reading import READ_FILE
from agents.tools.remote import remote_tools
from agents.tools.research import READ_PAGE, SEARCH_OFF, WEB_SEARCH
from agents.tools.tool import TEXT, Arguments, Finish, Output, Tool, as_text, given, shape
from agents.turn import FileCard
from agents.work.ledger import Place
from agents.work.step import Step

BUILT_IN = {tool.name: tool for tool in (WEB_SEARCH, READ_PAGE, READ_FILE, RUN_PYTHON, ADD, MULTIPLY, DIVIDE)}


@dataclass(frozen=True)
class Kit:
    tools: list[Tool]
    # Granted, but of no use in this thread so far. They are not worth their tokens, yet must work if called: whether
    # they are of use can change between a turn and its replay.
    spare: list[Tool]
    problems: list[str]  # Which tools do not work now, and how to fix them.


async def _report_missing(step: Step, place: Place, arguments: Arguments) -> Output:
    lacking, found = as_text(given(arguments, "what")), as_text(arguments.get("found"))
    return Output(finish=Finish(f"{found}\n\nMissing: {lacking}".strip(), ok=False))


REPORT_MISSING = Tool(
    "report_missing",
    "Give the task back, saying what you lack and anything you found.",
    shape({"what": TEXT}, found=TEXT),
    _report_missing,
)


def switched_off(step: Step) -> dict[str, str]:
    """Why tools cannot work, by tool. They stay on offer, since a call to one shows that the question needs it."""
    services = step.run.services
    off: dict[str, str] = {}
    if not services.web.enabled:
        off |= {WEB_SEARCH.name: SEARCH_OFF, READ_PAGE.name: SEARCH_OFF}
    if problem := services.sandbox.known_problem:
        off[RUN_PYTHON.name] = problem
    return off


def _is_document(card: FileCard) -> bool:
    return card.report.kind == "document" if card.report else card.name.endswith((".txt", ".md", ".json"))


async def equip(step: Step) -> Kit:
    remote, problems = await remote_tools(step)
    readable = remote or step.run.ledger.previews or any(map(_is_document, step.run.question.files))
    names = [name for name in step.agent.tools if name in BUILT_IN and (readable or name != READ_FILE.name)]
    off = switched_off(step)
    reasons = list(dict.fromkeys(off[name] for name in names if name in off))
    if step.task and names and not remote and all(name in off for name in names):
        step.run.ledger.notices[step.place] = " ".join(reasons)
    tools = [*(BUILT_IN[name] for name in names), *remote, *([REPORT_MISSING] if step.escalates else [])]
    return Kit(tools, [READ_FILE] if READ_FILE.name in step.agent.tools and not readable else [], [*reasons, *problems])
