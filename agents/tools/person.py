"""Ways to end a turn without an answer, for the agent that takes the person's message: `ask_person`, `stay_silent`."""

from langchain_core.tools import BaseTool, ToolException, tool

from agents.state import Step
from agents.text import shorten
from agents.tools.calls import Output, Runtime, Text, Texts, finish
from agents.tools.context import Context

MAX_CHOICES = 5  # One row of buttons on Discord.
CHOICE_CHARS = 75  # A button's label on Slack.


@tool(response_format="content_and_artifact")
async def ask_person(question: Text, choices: Texts | None = None) -> Output:
    """Ask back, only if the readings differ materially and nothing here settles it. Else assume, and say so."""
    if not question:
        raise ToolException("The argument `question` is empty.")
    choices = list(dict.fromkeys(" ".join(choice.split()) for choice in choices or () if choice))
    if len(choices) > MAX_CHOICES or any(len(choice) > CHOICE_CHARS for choice in choices):
        numbered = [f"{number}. {choice}" for number, choice in enumerate(choices, 1)]
        question = "\n".join([question, "", *numbered])
        choices = [shorten(choice, CHOICE_CHARS) for choice in numbered[:MAX_CHOICES]]
    text, effects = finish(question)
    effects["finish"]["choices"] = choices
    return text, effects


@tool(response_format="content_and_artifact")
async def stay_silent(runtime: Runtime) -> Output:
    """Call this if the message only thanks, laughs or acknowledges, and wants nothing."""
    if runtime.state["before"]:
        raise ToolException("Work has begun, so reply.")
    text, effects = finish()
    effects["finish"]["silent"] = True
    return text, effects


def person_tools(context: Context, step: Step) -> list[BaseTool]:
    """The reply to a question back is neither questioned again nor passed over."""
    if step["task"] is not None or not context.question.may_ask_back or _is_reply(context):
        return []
    return [ask_person, stay_silent] if may_stay_silent(context, step) else [ask_person]


def may_stay_silent(context: Context, step: Step) -> bool:
    """Only before any work has been done."""
    return context.question.aside and step["task"] is None and not step["earlier"] and not _is_reply(context)


def _is_reply(context: Context) -> bool:
    return any("choices" in exchange for exchange in context.history.get("exchanges", [])[-1:])
