"""Slash commands, presses, picks and modals, and the private answers to them."""

import itertools
import time
from dataclasses import dataclass

from aiohttp import web

from tests.fakes.chat import Private
from tests.fakes.slack import blocks
from tests.fakes.slack.blocks import require
from tests.fakes.slack.workspace import APP, TEAM, Invalid, SlackError

RESPONSE_URL_USES = 5


@dataclass
class Caller(Private):
    """A `Private` that knows whose it is."""

    user: str = ""
    channel: str = ""
    hook: str = ""  # Names its response_url.
    view: dict | None = None
    inputs: dict | None = None

    @property
    def shown(self):
        return self.text or self.images or self.choices or self.form is not None


class Interactions:
    def __init__(self, slack):
        self.slack = slack
        self._numbers = itertools.count(1)
        self._hooks = {}  # [caller, uses left]
        self._triggers = {}  # (caller, when it was made)
        self._views = {}
        self._latest = {}  # By person and channel.

    # What people do

    def _begin(self, user, channel):
        """A new caller, and the fields with which the app can answer it."""
        number = str(next(self._numbers))
        caller = self._latest[user, channel] = Caller(user=user, channel=channel, hook=number)
        self._hooks[number] = [caller, RESPONSE_URL_USES]
        self._triggers[f"trigger-{number}"] = (caller, time.monotonic())
        return caller, {"trigger_id": f"trigger-{number}", "response_url": f"{self.slack.url}/hooks/{number}"}

    async def _send(self, kind, payload):
        answer = await self.slack.events.send(kind, {"api_app_id": APP, **payload})
        assert answer is not None, f"The app did not acknowledge within {self.slack.ack_seconds} s"
        return answer

    def _person(self, user):
        return {"team": {"id": TEAM}, "user": {"id": user, "team_id": self.slack.workspace.users[user]["team_id"]}}

    async def _shown(self, caller):
        await self.slack.until(lambda: caller.shown)
        return caller

    async def command(self, text, user, channel):
        caller, fields = self._begin(user, channel)
        payload = {"command": "/crew", "text": text, "team_id": TEAM, "user_id": user, "channel_id": channel}
        if answer := await self._send("slash_commands", payload | fields):
            self._show(caller, blocks.read_message(answer, self.slack.workspace.files, surface="webhook"))
        return await self._shown(caller)

    async def _act(self, user, channel, action, ts, message=None):
        caller, fields = self._begin(user, channel)
        container = {"type": "message", "message_ts": ts, "channel_id": channel, "is_ephemeral": message is None}
        payload = {"type": "block_actions", "channel": {"id": channel}, "container": container}
        payload["actions"] = [action | {"action_ts": self.slack.workspace.new_ts()}]
        await self._send(
            "interactive", payload | self._person(user) | fields | ({"message": message} if message else {})
        )
        return caller

    async def pick(self, caller, label):
        ts = self.slack.workspace.new_ts()
        return await self._shown(await self._act(caller.user, caller.channel, caller.choices[label], ts))

    async def press(self, message, action, user):
        return await self._act(user, message.channel, action, message.ts, message.wire)

    async def submit(self, previous, values):
        assert values.keys() <= previous.form.keys(), f"The form has only {list(previous.form)}"
        caller, fields = self._begin(previous.user, previous.channel)
        caller.hook = previous.hook  # A submission has no response_url of its own; the form's may still be good.
        self._hooks[caller.hook][0] = self._views[previous.view["id"]] = caller
        typed, state = previous.form | values, {}
        for name, block in previous.inputs.items():
            assert typed[name] or block.get("optional"), f"Slack does not submit a form without {name}"
            state[name] = {block["element"]["action_id"]: {"type": "plain_text_input", "value": typed[name] or None}}
        view = previous.view | {"state": {"values": state}}
        payload = {"type": "view_submission", "view": view, "trigger_id": fields["trigger_id"]}
        answer = await self._send("interactive", payload | self._person(caller.user))
        match answer.get("response_action"):
            case "update":
                self.update_view(view["id"], answer["view"])
            case "errors":
                caller.view, caller.inputs, caller.form = previous.view, previous.inputs, typed
                caller.text = "\n".join(answer["errors"].values())
            case _:
                del self._views[view["id"]]
        return await self._shown(caller)

    # What the app does

    def _show(self, caller, seen):
        caller.text = "\n\n".join(filter(None, [caller.text, seen.text]))
        caller.images += seen.images
        caller.choices |= seen.choices | seen.buttons
        self.slack.notice(seen, unfurl=False)

    def whisper(self, user, channel, seen):
        if (user, channel) not in self._latest:
            raise SlackError("user_not_in_channel")
        self._show(self._latest[user, channel], seen)

    async def respond(self, request):
        hook, args = self._hooks[request.match_info["hook"]], await request.json()
        if not hook[1]:
            return web.Response(status=404, text="used_url")
        hook[1] -= 1
        try:
            require(args.get("response_type", "ephemeral") == "ephemeral", "the channel would see it", "not_private")
            self._show(hook[0], blocks.read_message(args, self.slack.workspace.files, surface="webhook"))
        except Invalid as error:
            self.slack.rejected.append(f"response_url: {error}")
            return web.Response(status=500)
        finally:
            self.slack.changed()
        return web.Response(text="ok")

    def open_view(self, trigger, view):
        if trigger not in self._triggers:
            raise SlackError("exchanged_trigger_id")
        caller, made = self._triggers.pop(trigger)
        if time.monotonic() - made > self.slack.trigger_seconds:
            raise SlackError("expired_trigger_id")
        view_id = f"V{next(self._numbers):08}"
        self._views[view_id] = caller
        return self.update_view(view_id, view)

    def update_view(self, view_id, view):
        if view_id not in self._views:
            raise SlackError("not_found")
        require(view.get("type") == "modal", "type", "invalid_arguments")
        require(len(view.get("private_metadata", "")) <= 3000, "private_metadata", "invalid_arguments")
        blocks.plain_text(view.get("title"), 24, "title")
        seen = blocks.read(view["blocks"], self.slack.workspace.files, surface="modal")
        if seen.inputs:
            blocks.plain_text(view.get("submit"), 24, "submit")
        caller = self._views[view_id]
        caller.view, caller.inputs, caller.text = view | {"id": view_id}, seen.inputs, seen.text
        caller.form = {name: block["element"].get("initial_value", "") for name, block in seen.inputs.items()} or None
        return caller.view
