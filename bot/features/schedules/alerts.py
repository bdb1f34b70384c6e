"""Telling whoever changes the notes which alerts will not follow the change."""

from bot.features.schedules import source, wording
from bot.storage import schedules
from bot.storage.database import Database
from bot.storage.records import Scope


async def unaware_of_notes(db: Database, scope: Scope) -> str:
    """A paragraph to add to the reply, or nothing. An alert that is quiet by old rules would never say so itself."""
    found = await db.run(schedules.of_workspace, scope.workspace)
    alerts = [
        each.id for each in found if scope.channel in ("", each.channel.channel) and source.is_alert(each.program)
    ]
    return f"\n\n{wording.unaware(alerts)}" if alerts else ""
