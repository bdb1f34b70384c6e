"""Tool calls that wait for a person's yes."""

import contextlib
import json
import time
from collections.abc import Sequence
from dataclasses import replace

from agents.errors import CrewError
from agents.turn import Approval
from bot.core.access import NotAllowed, is_admin
from bot.core.messages import Button, Member, Outgoing, Thread
from bot.core.platform import PlatformError
from bot.delivery.outbox import Outbox
from bot.delivery.replies import send_text
from bot.markdown import escape, fence
from bot.services import Services
from bot.storage import posts, turns
from bot.storage.database import digest
from bot.storage.records import Turn
from bot.turn import TurnContext

EXPIRED = "The approval expired, so the tool was not run."


async def request(context: TurnContext, approvals: Sequence[Approval]) -> None:
    """Ask in the thread, and leave the turn waiting. It holds no worker, and later messages go ahead of it."""
    await context.db.run(turns.update, context.turn, approvals=tuple(approvals))
    for approval in approvals:
        ticket = f"{context.turn.id}:{_ticket(approval)}"
        buttons = Button("Approve", f"approve:{ticket}", "primary"), Button("Deny", f"deny:{ticket}", "danger")
        footer = "The asker or an admin can decide."
        await send_text(context.outbox, f"approval {_ticket(approval)}", _describe(approval), footer, buttons)
    await context.db.run(
        turns.park, context.turn, time.time() + context.services.settings.threadcrew_approval_hours * 3600
    )


async def decide(services: Services, thread: Thread, member: Member, ticket: str, *, approved: bool) -> None:
    turn_id, _, wanted = ticket.partition(":")
    turn = await services.db.run(turns.get, thread.key, int(turn_id))
    if turn and member.id != turn.message.author and not is_admin(member, services.settings):
        raise NotAllowed("Only the person who asked, or an admin, can decide this.")
    approval = next((a for a in turn.approvals or () if _ticket(a) == wanted), None) if turn else None
    decided = await services.db.run(turns.decide, turn, approval.key, approved) if turn and approval else False
    if not (turn and approval and decided):
        raise CrewError("That call has already been decided, or has expired.")
    verdict = f"{'Approved' if approved else 'Denied'} by {member.name}."
    services.background.start(_stamp(await outbox_of(services, turn), approval, verdict))


async def lapse(outbox: Outbox, turn: Turn) -> None:
    """Take the buttons off the requests that a turn leaves undecided as it ends."""
    for approval in turn.approvals or ():
        if approval.key not in turn.decisions:
            await _stamp(outbox, approval, "Not decided, and not run.")


async def lapse_all(services: Services, thread: Thread) -> None:
    """For a thread that is about to be forgotten, with the turns that wait in it."""
    for turn in await services.db.run(turns.waiting, thread.key):
        with contextlib.suppress(PlatformError):
            await lapse(await outbox_of(services, turn), turn)


async def outbox_of(services: Services, turn: Turn) -> Outbox:
    """For a turn that is not ours, so without a lease to check."""
    return Outbox(services, replace(turn, attempt=0), await services.db.run(posts.of_turn, turn.id))


async def _stamp(outbox: Outbox, approval: Approval, verdict: str) -> None:
    parts = outbox.platform.split(_describe(approval))
    last = Outgoing(f"approval {_ticket(approval)} {len(parts) - 1}", parts[-1], verdict)
    if outbox.id_of(last.key):
        await outbox.try_send(last, permanent=True)


def _describe(approval: Approval) -> str:
    arguments = fence(json.dumps(approval.arguments, indent=2, ensure_ascii=False), "json")
    return f"🔐 **{escape(approval.agent)}** wants to call **{escape(approval.tool)}** with:\n{arguments}"


def _ticket(approval: Approval) -> str:
    return digest(approval.key)[:12]
