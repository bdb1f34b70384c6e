"""The Bolt app. Its listeners finish before Slack is acknowledged, and one that fails is not acknowledged."""

import asyncio
import re
from dataclasses import replace
from weakref import WeakValueDictionary

import structlog
from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_bolt.authorization import AuthorizeResult

from bot.core.platform import Inbox
from bot.slack.api import Api, Identity, Json, silent_logger
from bot.slack.blocks import PRESS
from bot.slack.channels import is_unshared
from bot.slack.deletions import deletions_in, edit_in
from bot.slack.dialogs import FORM, Dialogs
from bot.slack.incoming import by_person, is_chat_message, translate
from bot.slack.links import link_to
from bot.slack.mentions import Mentions
from bot.slack.names import Names
from bot.slack.private import PICK

log = structlog.get_logger()


def build_app(api: Api, me: Identity, names: Names, inbox: Inbox, dialogs: Dialogs, signing_secret: str) -> AsyncApp:
    async def authorize() -> AuthorizeResult:
        """Bolt would otherwise hold up the first events for an `auth.test` of its own."""
        return AuthorizeResult(enterprise_id=None, team_id=me.team, bot_id=me.bot, bot_user_id=me.user)

    app = AsyncApp(
        name="threadcrew",
        client=api,
        authorize=authorize,
        signing_secret=signing_secret,
        process_before_response=True,
        ignoring_self_events_enabled=False,  # Bolt would drop the deletion of an answer too.
        attaching_conversation_kwargs_enabled=False,
        logger=silent_logger(),
    )
    thread_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
    mentions = Mentions(api)

    def in_order(channel: str, message: Json) -> asyncio.Lock:
        """Ask for it before anything is awaited, so that it is given in the order of arrival."""
        return thread_locks.setdefault(f"{channel}:{message.get('thread_ts') or message['ts']}", asyncio.Lock())

    @app.event(re.compile(""))
    async def on_event(event: Json, body: Json) -> None:
        if event["type"] == "user_change":
            await inbox.member_changed("slack", event["user"]["id"])
        elif deletions := deletions_in(event, me):
            for deletion in deletions:
                await inbox.deleted(deletion)
        elif edited := edit_in(event, me):
            async with in_order(event["channel"], edited):
                message = await translate(edited, event["channel"], me, names, as_context=True)
                await inbox.edited(message, link_to(me, event["channel"], edited))
        # Editing a message fires its `app_mention` again.
        if event["type"] not in ("message", "app_mention") or "edited" in event or not by_person(event):
            return
        if is_chat_message(event, me):
            mentions.notice(event)
            async with in_order(event["channel"], event):
                message = await translate(await mentions.whole(event), event["channel"], me, names)
                await inbox.receive(replace(message, unshared=is_unshared(body)))

    @app.command(re.compile(""))  # Whatever the operator has named it.
    async def on_command(ack: AsyncAck, body: Json) -> None:
        await dialogs.command(body)
        await ack()

    @app.action(PICK)
    async def on_pick(ack: AsyncAck, body: Json) -> None:
        await dialogs.pick(body)
        await ack()

    @app.action(re.compile(f"^{PRESS}"))
    async def on_press(ack: AsyncAck, body: Json) -> None:
        await dialogs.press(body)
        await ack()

    @app.view(FORM)
    async def on_submission(ack: AsyncAck, body: Json) -> None:
        await ack(**await dialogs.submit(body))

    @app.error
    async def on_error(error: Exception) -> None:
        log.warning("slack.not_acknowledged", error=type(error).__name__)

    return app
