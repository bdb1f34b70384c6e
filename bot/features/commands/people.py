"""The people that a command names: by mention, by id, or as `@name`, which is how some Slack apps get a mention."""

import re

from agents.errors import CrewError
from bot.features.commands.call import Call
from bot.markdown import escape

ID = r"[UW][A-Z0-9]{2,20}|\d{5,20}"
# A name may have spaces, so it runs to the next person.
PERSON = re.compile(rf"<@!?({ID})(?:\|[^>]*)?>|\b({ID})\b|@([^@<,]+?)(?=\s*(?:[@<,]|$)|\s+and\s+[@<])")


async def ids(call: Call, text: str) -> list[str]:
    """Empty unless the text is a list of people. Raises `CrewError` for a name that is not exactly one person's."""
    if PERSON.sub("", text).replace(",", " ").replace(" and ", " ").strip():
        return []
    found = [mention or bare or await _named(call, name) for mention, bare, name in PERSON.findall(text)]
    return list(dict.fromkeys(found))


async def _named(call: Call, name: str) -> str:
    workspace = call.command.workspace
    members = await call.services.platform(workspace).members_named(workspace, name)
    if len(members) == 1:
        return members[0].id
    if members:
        listed = ", ".join(f"`{member.id}`" for member in members[:10])
        raise CrewError(f"Several people are called @{escape(name)}: {listed}. Give the member id from their profile.")
    if re.fullmatch(ID, name) and re.search(r"\d", name):
        return name
    raise CrewError(
        f"I found nobody called @{escape(name[:60])}. Pick them from the list as you type, or give their id."
    )
