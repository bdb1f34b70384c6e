"""`/crew`, its pickers and forms, and the buttons on replies.

Slack wants each acknowledged within three seconds, so the work goes on in the background if it takes longer.
"""

import asyncio
import json
import re
from collections.abc import Coroutine, Mapping
from typing import Any, TypeVar

from agents.tasks import Background
from bot.core.dialogs import Command, Form, Response
from bot.core.messages import Click
from bot.core.platform import Inbox, PlatformError, failure_text
from bot.slack import blocks, private
from bot.slack.api import Api, Identity, Json
from bot.slack.content import as_typed
from bot.slack.incoming import thread_at
from bot.slack.private import PICK, Caller

T = TypeVar("T")

FORM = "form"  # The callback id of our modals.
ACK_SECONDS = 1.5  # Half of Slack's three, leaving the rest to the network and a busy machine.
UPDATE_DELAY_SECONDS = 0.5  # An update must not arrive before the acknowledgement that shows "Working on it…".
TITLE_CHARACTERS, VALUE_CHARACTERS = 24, 2000  # Slack's limits.
MENTION = re.compile(r"<@(\w+)(?:\|[^<>]*)?>")


def _modal(title: str, text: str) -> Json:
    content = blocks.rich_text(next(iter(private.parts(text)), ""))
    return {"type": "modal", "title": blocks.plain_text(title, TITLE_CHARACTERS), "blocks": content}


def _form(form: Form, text: str, caller: Caller, typed: Mapping[str, str]) -> Json:
    view = _modal(form.title, text)
    for field in form.fields:
        element: Json = {"type": "plain_text_input", "action_id": "value", "multiline": field.multiline}
        if value := typed.get(field.name, field.value):
            element["initial_value"] = value
        label = blocks.plain_text(field.label)
        view["blocks"].append(
            {"type": "input", "block_id": field.name, "label": label, "element": element, "optional": True}
        )
    state = json.dumps([form.command, caller.channel, caller.response_url])
    return view | {"callback_id": FORM, "private_metadata": state, "submit": blocks.plain_text("Save")}


class Dialogs:
    def __init__(self, api: Api, me: Identity, inbox: Inbox, tasks: Background) -> None:
        self._api, self._me, self._inbox, self._tasks = api, me, inbox, tasks

    async def command(self, body: Json) -> None:
        caller = Caller(body["user_id"], body["channel_id"], body.get("response_url"))
        text = body.get("text", "").strip()
        # A setting names people by id. Elsewhere, as in a note, they read as names.
        if text.lower().startswith("set "):
            text = MENTION.sub(r" \1 ", text)
        await self._start_and_wait(self._run(caller, as_typed(text).strip(), body.get("trigger_id", "")))

    async def pick(self, body: Json) -> None:
        action = body["actions"][0]
        caller = Caller(body["user"]["id"], body["channel"]["id"], body.get("response_url"))
        await self._start_and_wait(
            self._run(caller, action.get("selected_option", action)["value"], body["trigger_id"])
        )

    async def press(self, body: Json) -> None:
        action, message, person = body["actions"][0], body["message"], body["user"]["id"]
        thread = thread_at(self._me.workspace, body["channel"]["id"], message.get("thread_ts") or message["ts"])
        await self._start_and_wait(
            self._click(Click(thread, f"{person}:{action['action_ts']}", person, action["value"]))
        )

    async def submit(self, body: Json) -> Json:
        """Returns the acknowledgement, which closes the modal if it is empty."""
        view = body["view"]
        text, channel, response_url = json.loads(view["private_metadata"])
        caller = Caller(body["user"]["id"], channel, response_url)
        typed = {name: block["value"].get("value") or "" for name, block in view["state"]["values"].items()}
        task = await self._start_and_wait(self._respond(caller, text, typed))
        if not task.done():
            self._tasks.start(self._finish_late(task, caller, view, typed))
            return {"response_action": "update", "view": _modal(view["title"]["text"], "Working on it…")}
        response = task.result()
        if response.form:
            return {"response_action": "update", "view": _form(response.form, response.text, caller, typed)}
        self._tasks.start(private.show(self._api, caller, response))
        return {}

    async def _start_and_wait(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Start `work`, and wait for it until the acknowledgement is due. Slack shows a spinner meanwhile."""
        task = self._tasks.start(work)
        await asyncio.wait([task], timeout=ACK_SECONDS)
        return task

    async def _respond(self, caller: Caller, text: str, typed: Mapping[str, str] | None = None) -> Response:
        try:
            return await self._inbox.command(Command(self._me.workspace, caller.channel, caller.person, text, typed))
        except Exception as error:
            return Response(failure_text(error))

    async def _run(self, caller: Caller, text: str, trigger: str) -> None:
        response = await self._respond(caller, text)
        if not response.form:
            await private.show(self._api, caller, response)
            return
        try:
            await self._api.views_open(trigger_id=trigger, view=_form(response.form, response.text, caller, {}))
        except PlatformError:  # Usually the trigger id has expired. A button press gives a new one.
            words = "Slack did not open the form."
            again = {
                "type": "actions",
                "elements": [blocks.button("Open the form", PICK, text[:VALUE_CHARACTERS] or " ")],
            }
            await private.post_ephemeral(self._api, caller, words, [*blocks.rich_text(words), again])

    async def _click(self, click: Click) -> None:
        try:
            text = await self._inbox.click(click)
        except Exception as error:
            text = failure_text(error)
        if text:
            await private.show(
                self._api, Caller(click.person, click.thread.channel, thread=click.thread.id), Response(text)
            )

    async def _finish_late(
        self, task: asyncio.Task[Response], caller: Caller, view: Json, typed: Mapping[str, str]
    ) -> None:
        await asyncio.sleep(UPDATE_DELAY_SECONDS)
        response = await task
        if response.form:
            content = _form(response.form, response.text, caller, typed)
        else:
            content = _modal(view["title"]["text"], response.text or "Done.")
        try:
            await self._api.views_update(view_id=view["id"], view=content)
        except PlatformError:  # They have closed it.
            await private.show(self._api, caller, response)
