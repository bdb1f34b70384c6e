"""Telling a queued follow-up from a "thanks!", so that only the first gets a notice. A model decides."""

import sqlalchemy as sa

from agents.erasure import masked
from agents.errors import CrewError
from bot.core.access import NotAllowed, require_access
from bot.features.host import TurnHost
from bot.services import Services
from bot.storage import turns
from bot.storage.records import Turn
from bot.turn import TurnContext, TurnSnapshot


async def needs_notice(services: Services, turn: Turn) -> bool:
    """True if the model cannot be asked. False if the turn has begun meanwhile.

    A queued message may yet be deleted, so the model is shown nothing of it that could be a secret.
    """
    if not (snapshot := await services.db.run(_while_queued, turn)):
        return False
    context = TurnContext(services, turn, snapshot)
    try:
        require_access(await context.platform.member(context.thread.workspace, turn.message.author), context.options)
        host = TurnHost(context, context.options["team"], capped=False)
        if not await services.crew.wants_reply(masked(turn.message.text), host, context.model):
            return False
    except NotAllowed:
        return False
    except CrewError:
        pass
    return bool(await services.db.run(_while_queued, turn))


def _while_queued(db: sa.Connection, turn: Turn) -> TurnSnapshot | None:
    stored = turns.get(db, turn.message.thread.key, turn.id)
    return TurnSnapshot.read(db, turn) if stored and not (stored.attempt or stored.stop_reason) else None
