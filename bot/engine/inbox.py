"""Receives the messages, commands and button presses of every platform.

What each of them stores is flushed before it returns, since the platform is then told that we have it.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

import structlog
from cachetools import FIFOCache

from agents.errors import CrewError
from bot.core.access import NotAllowed
from bot.core.dialogs import Command, Response, Subcommand
from bot.core.messages import Button, Click, Deletion, Incoming, Outgoing
from bot.delivery.outbox import Outbox, bucket_of
from bot.engine.addressing import admit
from bot.engine.catch_up import LATE_EVENT_SECONDS, CatchUp
from bot.engine.failures import explain
from bot.engine.runner import Runner
from bot.features import approvals, choices, forget, manners
from bot.features.authorization import authorize
from bot.features.commands import router
from bot.features.memory.unpinning import unpin_deleted
from bot.features.words import word
from bot.services import Services
from bot.storage import deletions, erasure_log, marks, posts, redelivery, threads, turns
from bot.storage.database import StorageError
from bot.storage.records import Kind, Turn

DEDUPLICATED_MESSAGES = 2000  # Slack sends each mention twice; the second need not reach the database.
REACTION_DELAY_SECONDS = 0.02  # Lets the first model call start before the reaction is sent. Too short to notice.
QUEUED_ACTIONS: dict[str, Kind] = {
    "retry": "retry",
    "work": "show work",
    "export": "export",
    "erase": "erase",
    "rerun": "rerun",
    "schedule": "confirm schedule",
    "remember": "remember",
    "pin": "pin",
    "repin": "replace pin",
}

log = structlog.get_logger()


class ChatInbox:
    def __init__(
        self,
        services: Services,
        runner: Runner,
        wake: Callable[[str], Awaitable[None]],
        catch_ups: Mapping[str, CatchUp],
    ) -> None:
        self._services = services
        self._runner = runner
        self._wake = wake
        self._catch_ups = catch_ups
        self._stored = FIFOCache[tuple[str, str, int], None](DEDUPLICATED_MESSAGES)
        self._notified = FIFOCache[tuple[str, str], None](DEDUPLICATED_MESSAGES)  # Of a failure to store them.

    @property
    def subcommands(self) -> Sequence[Subcommand]:
        return router.SUBCOMMANDS

    async def receive(self, message: Incoming) -> None:
        if (message.thread.key, message.id, len(message.attachments)) in self._stored:
            return
        message = _storable(message)
        kind = word(message)
        if kind == "stop" and not await self._may_stop(message):
            return
        try:
            await self._enqueue(message, kind)
            await self._services.db.flush()  # Its turn has begun meanwhile.
        except StorageError as error:
            if (message.mentions_bot or message.direct) and (message.thread.key, message.id) not in self._notified:
                self._notified[message.thread.key, message.id] = None
                self._services.background.start(self._refuse(Turn(0, "question", message), str(error)))
            raise

    async def deleted(self, deletion: Deletion) -> None:
        pending = await self._services.db.run(deletions.record, deletion)
        for turn in pending.stopped:
            self._runner.stop(turn, turns.DELETED)
        for thread in pending.threads | await unpin_deleted(self._services, deletion):
            await self._wake(thread)
        if deletion.message and pending.threads:
            await asyncio.to_thread(erasure_log.record, self._services.settings.threadcrew_data_dir, deletion)
        await self._services.db.flush()

    async def edited(self, message: Incoming, link: str = "") -> None:
        if link and (replaced := Deletion.by_edit(message, link)):
            await self.deleted(replaced)
        message, thread = _storable(message), message.thread
        pending, message = await self._services.db.run(deletions.record_edit, message, word(message) or "question")
        for turn in pending.stopped:
            self._runner.stop(turn, turns.DELETED)
        kept = [file.name for file in message.attachments]
        citing = await unpin_deleted(self._services, Deletion(thread.platform, message.id, thread.channel), kept)
        for key in pending.threads | citing:
            await self._wake(key)
        await self._services.db.flush()

    async def member_changed(self, platform: str, person: str) -> None:
        self._services.platforms[platform].drop_member(person)
        if self._services.db.shared:
            await self._services.db.run(marks.announce, marks.CHANGED_MEMBERS, f"{platform}:{person}")

    async def click(self, click: Click) -> str | None:
        try:
            told = await self._act(click)
            await self._services.db.flush()
            return told
        except Exception as error:
            return explain(error, self._services)

    async def command(self, command: Command) -> Response:
        try:
            response = await router.respond(self._services, self, command)
            await self._services.db.flush()
            return response
        except Exception as error:
            return Response(explain(error, self._services))

    async def suggest(self, command: Command) -> Sequence[str]:
        try:
            return await router.suggest(self._services, self, command)
        except CrewError:
            return ()

    async def connected(self, platform: str) -> None:
        log.info("connected", platform=platform)
        self._catch_ups[platform].note_gap()

    async def homes(self, platform: str, present: Collection[str]) -> Collection[str]:
        return await self._services.db.run(marks.first, f"homes:{platform}", present)

    async def _enqueue(self, message: Incoming, kind: Kind | None, *, again: bool = False) -> None:
        services, key = self._services, message.thread.key
        catch_up = self._catch_ups.get(message.thread.platform)
        too_old = catch_up.too_old(message) if catch_up else None
        limited = message.sent_at >= services.restore.at  # Most of what is read again after a restore needs no answer.
        admitted = await services.db.run(admit, services.settings, message, kind, too_old, limited)
        if not admitted:
            if catch_up and catch_up.unordered and not (again or message.starts_thread or message.mentions_bot):
                services.background.start(self._reconsider(message, kind))
            return
        self._stored[key, message.id, len(message.attachments)] = None
        if admitted.refusal:
            services.background.start(self._refuse(admitted.turn, admitted.refusal))
            return
        if admitted.stopped:
            self._runner.stop(admitted.stopped)
        await self._wake(key)
        if admitted.turn.kind == "question" and not too_old:
            if admitted.behind:
                services.background.start(self._show_queued(admitted.turn, admitted.behind))
            if not message.chosen:  # A press leaves no message to react to.
                services.background.start(self._acknowledge(message))

    async def _reconsider(self, message: Incoming, kind: Kind | None) -> None:
        """It may follow up on a mention that another replica has yet to store."""
        await asyncio.sleep(LATE_EVENT_SECONDS)
        await self._enqueue(message, kind, again=True)

    async def _acknowledge(self, message: Incoming) -> None:
        await asyncio.sleep(REACTION_DELAY_SECONDS)
        react = partial(self._services.platform(message.thread.key).acknowledge, message)
        await self._services.rate_limiter.call_optional(bucket_of(message.thread, "reaction"), react)

    async def _show_queued(self, turn: Turn, behind: int) -> None:
        if turn.message.aside and not await manners.needs_notice(self._services, turn):
            return
        outbox = Outbox(self._services, turn)
        notice = f"⏳ Queued behind {behind} earlier message{'s' * (behind > 1)}."
        stop = Button("Stop", f"stop:{turn.id}")
        intended = posts.Post(turn.id, "queued", posts.INTENDED, provisional=True)
        await self._services.db.run(posts.put, intended)
        if not await outbox.try_send(Outgoing("queued", notice, buttons=(stop,), kind="progress")):
            await outbox.delete_provisional()  # It may have arrived all the same.
            await self._services.db.run(posts.remove, intended)

    async def _refuse(self, turn: Turn, reason: str) -> None:
        self._services.metrics.turns.labels(turn.message.thread.platform, "refused").inc()
        await Outbox(self._services, turn).send(Outgoing("answer 0", reason))
        if turn.id:
            await self._services.db.run(redelivery.cancel, turn.id)

    async def _may_stop(self, message: Incoming) -> bool:
        """Anyone may stop their own run; stopping another's takes access to the bot."""
        running = await self._services.db.run(turns.current, message.thread.key, message.sent_at)
        try:
            if running and running.message.author != message.author:
                await authorize(
                    self._services, message.thread.workspace, message.thread.channel, message.author, fresh=False
                )
        except NotAllowed:
            return False
        return True

    async def _act(self, click: Click) -> str | None:
        services, key = self._services, click.thread.key
        action, _, argument = click.action.partition(":")
        fresh = action in ("approve", "deny", "erase")
        member, _ = await authorize(services, click.thread.workspace, click.thread.channel, click.person, fresh=fresh)
        known = await services.db.run(threads.find, key)
        if not known:
            return "I hold nothing of this thread any more. Mention me to start afresh."
        if action == "stop":
            if not await services.db.run(turns.request_stop, key, int(argument)):
                return "That run is already over."
            self._runner.stop(int(argument))
        elif action in ("approve", "deny"):
            await approvals.decide(services, click.thread, member, argument, approved=action == "approve")
        elif action == choices.ACTION:
            choice = await choices.pressed(services, click, member, argument)
            await self._enqueue(choice, None)
            services.background.start(choices.show_choice(services, choice, member))
        else:
            if action == "erase":
                forget.require_right(member, known, services.settings)
            press = Incoming(click.thread, click.id, click.person, argument, time.time(), mentions_bot=True)
            await self._enqueue(press, QUEUED_ACTIONS[action])
            return None
        await self._wake(key)
        return None


def _storable(message: Incoming) -> Incoming:
    return replace(message, text=message.text.encode(errors="replace").decode())  # No lone surrogates.
