"""Tools that propose a schedule, or a change to one. They store nothing: the person is shown it, and decides."""

from langchain_core.tools import ToolException, tool

from agents.conversation import has_looked_up
from agents.tools.calls import Effects, Output, Runtime, Text

SHOWN = "They are shown the times, with a button to confirm, so never say that it is scheduled."
PROPOSED = (
    f"{SHOWN} It repeats the last analysis. If they want another, or an alert that no code checks yet, have it run "
    "now. Else reply briefly."
)


@tool(response_format="content_and_artifact")
async def propose_schedule(cron: Text, runtime: Runtime) -> Output:
    """Offer to repeat an analysis or a "tell me if" check, at most hourly, in local time. If new, run it too."""
    effects: Effects = {"proposal": {"text": "", "cron": _checked(cron)}}
    if not (has_looked_up(runtime.context.history) or runtime.state["before"] or runtime.state["step"]["earlier"]):
        effects["unfinished"] = True
    return PROPOSED, effects


@tool(response_format="content_and_artifact")
async def propose_schedule_change(number: int, cron: Text, new_analysis: bool = False) -> Output:
    """Offer to change an existing schedule's times. With `new_analysis`, it also takes on the thread's latest code."""
    proposal = {"text": "", "cron": _checked(cron), "replaces": number, "times_only": not new_analysis}
    return PROPOSED if new_analysis else SHOWN, {"proposal": proposal}


def _checked(cron: str) -> str:
    if len(fields := cron.split()) != 5:
        raise ToolException("`cron` has five fields: minute, hour, day of month, month and weekday.")
    return " ".join(fields)
