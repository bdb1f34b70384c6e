"""Commands, picks, submissions and presses, each answered within Discord's three seconds.

Every replica sees every interaction and Discord takes the first response, so "already answered" is not an error.
"""

import asyncio
from collections.abc import Coroutine
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import discord
import structlog
from cachetools import LRUCache
from discord import InteractionResponseType as ResponseType
from discord import InteractionType
from discord.http import Route

from agents.retries import retry
from bot.core.dialogs import Command, Form, Response
from bot.core.messages import Button, Click, Thread
from bot.core.platform import Inbox, PlatformError, Throttled, Unavailable, failure_text
from bot.discord import dialogs, render, threads
from bot.discord.connection import Connection
from bot.discord.errors import Code, DiscordRefusal
from bot.discord.people import People
from bot.discord.rest import Upload

log = structlog.get_logger()
T = TypeVar("T")

DEFER_AFTER_SECONDS = 2.0  # Leaves a second for the response to travel.
OTHER_REPLICA_SECONDS = 1.0  # Lets the replica that holds a form respond before we say that it expired.
MAX_FORMS = 100

_FORM_EXPIRED = "That form is no longer open. Run the command again."


class Interactions:
    def __init__(self, connection: Connection, people: People, inbox: Inbox) -> None:
        self._connection = connection
        self._people = people
        self._inbox = inbox
        self._forms = LRUCache[str, Form](MAX_FORMS)  # By the id of the interaction that offered the button.

    async def declare(self) -> None:
        """Overwriting a command that exists does not count against the daily quota of new ones."""
        await self._connection.logged_in.wait()
        application, crew = str(self._connection.application_id), dialogs.declaration(self._inbox.subcommands)
        route = Route("PUT", "/applications/{application_id}/commands", application_id=application)
        await retry(partial(self._connection.http.call, route, [crew]), (Throttled, Unavailable))

    async def answer(self, interaction: discord.Interaction) -> None:
        self._people.remember_author(interaction.user)
        data: dict[str, Any] = dict(interaction.data or {})
        kind, _, rest = data.get("custom_id", "").partition(":")
        match interaction.type, f"{kind}:":
            case InteractionType.application_command, _:
                await self._run(interaction, dialogs.command_text(data, self._inbox.subcommands))
            case InteractionType.autocomplete, _:
                await self._suggest(interaction, data)
            case _, dialogs.PICKER:
                await self._run(interaction, data["values"][0])
            case _, dialogs.FORM:
                await self._run(interaction, rest, dialogs.submitted(data))
            case _, dialogs.FORM_BUTTON:
                await self._open_form(interaction, rest)
            case _, render.PROGRESS_BUTTON | render.REPLY_BUTTON:
                await self._click(interaction, rest)

    async def _run(self, interaction: discord.Interaction, text: str, values: dict[str, str] | None = None) -> None:
        private = {"flags": discord.MessageFlags(ephemeral=True).value}
        work = self._response(interaction, text, values)
        response, deferred = await self._run_or_defer(work, interaction, ResponseType.deferred_channel_message, private)
        # Discord opens a form only as the first response, and never in answer to another form.
        if response.form and deferred is None and values is None:
            await self._respond(interaction, ResponseType.modal, dialogs.modal(response.form))
            return
        rows = [self._offer_form(interaction, response.form, values)] if response.form else []
        first, *others = dialogs.messages(response, *rows)
        image = render.upload(response.image)
        if deferred:
            await self._send(interaction, "PATCH", "/messages/@original", first | {"flags": render.NO_EMBEDS}, image)
        elif deferred is False or not await self._respond(interaction, ResponseType.channel_message, first, image):
            return
        for payload in others:
            await self._send(interaction, "POST", "", payload, image)

    async def _run_or_defer(
        self, work: Coroutine[Any, Any, T], interaction: discord.Interaction, deferral: ResponseType, data: Any = None
    ) -> tuple[T, bool | None]:
        """The work's result and, if it was slow enough to be deferred, whether our deferral came first."""
        task = asyncio.create_task(work)
        try:
            await asyncio.wait([task], timeout=DEFER_AFTER_SECONDS)
            deferred = None if task.done() else await self._respond(interaction, deferral, data)
            return await task, deferred
        finally:
            task.cancel()

    async def _response(self, interaction: discord.Interaction, text: str, values: dict[str, str] | None) -> Response:
        try:
            return await self._inbox.command(await self._command(interaction, text, values))
        except Exception as error:
            return Response(failure_text(error))

    async def _command(
        self, interaction: discord.Interaction, text: str, values: dict[str, str] | None = None
    ) -> Command:
        thread = await self._thread(interaction)
        person = str(interaction.user.id)
        return Command(thread.workspace, thread.channel, person, text, values, str(interaction.id), thread.private)

    async def _thread(self, interaction: discord.Interaction) -> Thread:
        if isinstance(interaction.channel, discord.abc.GuildChannel | discord.Thread):
            return threads.of_message(interaction.channel, (interaction.message or interaction).id)
        return threads.direct(await self._people.workspace(str(interaction.user.id)), str(interaction.channel_id))

    async def _suggest(self, interaction: discord.Interaction, data: dict[str, Any]) -> None:
        command = await self._command(interaction, dialogs.command_text(data, self._inbox.subcommands))
        choices = dialogs.completions(data, await self._inbox.suggest(command))
        await self._respond(interaction, ResponseType.autocomplete_result, choices)

    def _offer_form(self, interaction: discord.Interaction, form: Form, typed: dict[str, str] | None) -> render.Payload:
        fields = tuple(replace(field, value=(typed or {}).get(field.name, field.value)) for field in form.fields)
        self._forms[str(interaction.id)] = replace(form, fields=fields)
        button = Button("Open the form" if typed is None else "Back to the form", str(interaction.id), "primary")
        return render.row(render.button(button, dialogs.FORM_BUTTON))

    async def _open_form(self, interaction: discord.Interaction, key: str) -> None:
        if form := self._forms.get(key):
            await self._respond(interaction, ResponseType.modal, dialogs.modal(form))
        else:
            await asyncio.sleep(OTHER_REPLICA_SECONDS)
            await self._respond(interaction, ResponseType.channel_message, render.plain(_FORM_EXPIRED, private=True))

    async def _click(self, interaction: discord.Interaction, action: str) -> None:
        text, ours = await self._run_or_defer(
            self._clicked(interaction, action), interaction, ResponseType.deferred_message_update
        )
        payloads = dialogs.messages(Response(text)) if text else []
        if ours is None and payloads:
            ours = await self._respond(interaction, ResponseType.channel_message, payloads.pop(0))
        elif ours is None:
            await self._respond(interaction, ResponseType.deferred_message_update)
        for payload in payloads if ours else ():
            await self._send(interaction, "POST", "", payload)

    async def _clicked(self, interaction: discord.Interaction, action: str) -> str | None:
        try:
            thread = await self._thread(interaction)
            return await self._inbox.click(Click(thread, str(interaction.id), str(interaction.user.id), action))
        except Exception as error:
            return failure_text(error)

    async def _respond(
        self, interaction: discord.Interaction, kind: ResponseType, data: Any = None, image: Upload | None = None
    ) -> bool:
        """Whether ours was the first response. A failure must not stop the work that was asked for."""
        path = "/interactions/{webhook_id}/{webhook_token}/callback"
        route = Route("POST", path, webhook_id=interaction.id, webhook_token=interaction.token)
        body = {"type": kind.value} | ({"data": data} if data else {})
        try:
            await self._connection.http.call(route, body, _if_attached(data, image))
        except PlatformError as error:
            if not (isinstance(error, DiscordRefusal) and error.code == Code.ALREADY_ANSWERED):
                log.warning("discord_response_failed", error=type(error).__name__, code=getattr(error, "code", None))
            return False
        return True

    async def _send(
        self, interaction: discord.Interaction, method: str, path: str, data: Any, image: Upload | None = None
    ) -> None:
        path = "/webhooks/{webhook_id}/{webhook_token}" + path
        route = Route(method, path, webhook_id=interaction.application_id, webhook_token=interaction.token)
        await retry(partial(self._connection.http.call, route, data, _if_attached(data, image)), Throttled)


def _if_attached(payload: render.Payload | None, image: Upload | None) -> Upload | None:
    return image if payload and "attachments" in payload else None
