"""`propose_schedule`. It stores nothing: whoever runs the team shows what would run to the person, who decides."""

from langchain_core.tools import ToolException, tool

from agents.tools.calls import Output, Text

PROPOSED = (
    "They are shown the times, with a button to confirm, so never say that it is scheduled. It repeats the last "
    "analysis. If they want another, or an alert that no code checks yet, have it run now. Else reply briefly."
)


@tool(response_format="content_and_artifact")
async def propose_schedule(cron: Text) -> Output:
    """Offer to repeat an analysis or a "tell me if" check, at most hourly, in local time. If new, run it too."""
    if len(cron.split()) != 5:
        raise ToolException("`cron` has five fields: minute, hour, day of month, month and weekday.")
    return PROPOSED, {"proposal": {"text": "", "cron": " ".join(cron.split())}}
