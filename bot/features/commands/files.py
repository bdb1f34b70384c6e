"""`/crew files`."""

from collections.abc import Sequence

from agents.errors import CrewError
from agents.text import shorten
from bot.core.access import NotAllowed
from bot.core.dialogs import Choice, Response
from bot.features.commands.call import Call, one_of
from bot.features.memory.unpinning import unpin
from bot.features.memory.wording import pin_label
from bot.markdown import escape
from bot.storage.records import Pin

ACTIONS = ("remove",)
EMPTY = "No file is pinned here. Upload one in a thread, and say `pin`."


def completions(call: Call) -> Sequence[str]:
    return () if call.words else ACTIONS


async def manage(call: Call) -> Response:
    pinned = (await call.stored()).pins
    if not (call.words and one_of(call.words[0], ACTIONS, "action") and call.words[1:]):
        return _listing(call, pinned)
    wanted = " ".join(call.words[1:]).strip('`"“”')
    pin = next((pin for pin in pinned if wanted.casefold() in (" ".join(pin.name.casefold().split()), _key(pin))), None)
    if not pin:
        raise CrewError(f"No file called “{escape(wanted[:200])}” is pinned here now. `/crew files` lists them.")
    if not _may_remove(call, pin):
        raise NotAllowed(f"Only {escape(pin.author_name)}, who pinned it, or an admin can remove it.")
    await unpin(call.services, [(call.scope, pin)])
    return Response(f"**{escape(pin.name)}** is no longer pinned.")


def _listing(call: Call, pinned: Sequence[Pin]) -> Response:
    lines = (
        f"- {pin_label(pin, call.services.settings)}, pinned by {escape(pin.author_name)}"
        + (f": {escape(pin.report.receipt)}" if pin.report else "")
        for pin in pinned
    )
    picks = [
        Choice(shorten(f"Remove {pin.name}", 75), f"files remove {_key(pin)}")
        for pin in pinned
        if _may_remove(call, pin)
    ]
    return Response("\n".join(lines) or EMPTY, choices=tuple(picks[:25]))


def _key(pin: Pin) -> str:
    """For a picker: a name can be longer than its command may be, and can pass to a newer file."""
    return f"#{pin.digest}"


def _may_remove(call: Call, pin: Pin) -> bool:
    return call.admin or pin.author == call.member.id
