"""`/crew history` and `undo`."""

from datetime import datetime

from bot.core.dialogs import Response
from bot.core.options import EDITED_TEAM
from bot.features.commands.call import Call, channel_label
from bot.markdown import escape
from bot.storage import options

SHOWN = 20


async def history(call: Call) -> Response:
    zone = call.services.settings.threadcrew_timezone
    lines = [
        f"- {datetime.fromtimestamp(change.at, zone):%Y-%m-%d %H:%M %Z}, {escape(change.author)}"
        f"{' (undo)' * (change.command is not None)}: {await _describe(call, change)}"
        for change in await call.services.db.run(options.history, call.command.workspace, SHOWN)
    ]
    return Response("\n".join(lines) or "Nothing has been changed yet.")


async def undo(call: Call) -> Response:
    command = call.command
    change = await call.services.db.run_durably(
        lambda db: options.undo(db, command.workspace, call.member.name, command.id)
    )
    await call.log_permissions({(change.channel, change.name): change.new} if change else {})
    return Response(f"Undone: {await _describe(call, change)}." if change else "There is nothing to undo.")


async def _describe(call: Call, change: options.Change) -> str:
    if change.name.startswith(EDITED_TEAM):
        verb = "removed" if change.new is None else "saved"
        return f"{verb} an edit of team **{escape(change.name.removeprefix(EDITED_TEAM))}**"
    old, new = [await call.display_value(change.name, value or "default") for value in (change.old, change.new)]
    return f"{change.name} for {channel_label(change.channel, call.command.channel)}: {old} → **{new}**"
