"""Commands, presses, picks and forms: sent over the gateway, answered over REST within three seconds."""

import secrets
import time
from dataclasses import dataclass, field

from tests.fakes.chat import Private
from tests.fakes.discord import rules
from tests.fakes.discord.rules import Refusal

ANSWER_SECONDS = 3
COMMAND, COMPONENT, AUTOCOMPLETE, SUBMISSION = 2, 3, 4, 5
MESSAGE, THINKING, ACKNOWLEDGED, SUGGESTIONS, MODAL = 4, 5, 6, 8, 9
ANSWERS = {
    COMMAND: (MESSAGE, THINKING, MODAL),
    COMPONENT: (MESSAGE, THINKING, ACKNOWLEDGED, MODAL),
    AUTOCOMPLETE: (SUGGESTIONS,),
    SUBMISSION: (MESSAGE, THINKING),
}


@dataclass
class Exchange(Private):
    """A `Private`, with what is needed to go on from it."""

    type: int = COMMAND
    user: dict | None = field(default=None, repr=False)
    channel: object = field(default=None, repr=False)
    began: float = field(default_factory=time.monotonic)
    answer: int | None = None  # The type of the first response.
    messages: list = field(default_factory=list, repr=False)
    modal_id: str = ""
    suggestions: list = field(default_factory=list)


class Interactions:
    def __init__(self, fake):
        self._fake, self._world = fake, fake.world
        self._exchanges = {}  # By token.
        self.commands = {}  # By name.
        self.creations = 0  # Discord allows 200 a day.
        self.seconds = ANSWER_SECONDS
        self.endpoint_url = None

    def register(self, application, body):
        for command in body:
            rules.check_command(command)
        self.creations += sum(command["name"] not in self.commands for command in body)
        self.commands = {c["name"]: c | {"id": self._world.snowflake(), "application_id": application} for c in body}
        return list(self.commands.values())

    def typed(self, text, *, focused=False):
        """`/crew TEXT` as Discord's client sends it: a word for each option, and the rest in the last."""
        crew = self.commands["crew"]
        name, _, rest = (text.lstrip() or "help").partition(" ")
        declared = next((sub for sub in crew["options"] if sub["name"] == name.lower()), None)
        if declared is None or (rest.strip() and not declared.get("options")):
            raise ValueError(f"Discord's client would not let anyone send /crew {text}")
        names = [option["name"] for option in declared.get("options", [])]
        words = rest.split(" " if focused else None, len(names) - 1)
        options = [{"type": 3, "name": name, "value": word} for name, word in zip(names, words, strict=False)]
        if focused:
            options[-1]["focused"] = True
        subcommand = {"type": 1, "name": declared["name"], "options": options}
        return {"id": crew["id"], "type": 1, "name": "crew", "options": [subcommand]}

    def begin(self, type, user, channel, data, message=None):
        token = secrets.token_hex(16)
        exchange = self._exchanges[token] = Exchange(type=type, user=user, channel=channel)
        event = {
            "id": self._world.snowflake(),
            "application_id": self._world.bot["id"],
            "type": type,
            "token": token,
            "version": 1,
            "data": data,
            "channel_id": channel.id,
            "channel": self._world.channel_payload(channel),
            "attachment_size_limit": rules.MAX_FILE_BYTES,
        }
        if channel.server:
            event |= {"guild_id": channel.server.id, "member": self._world.member_payload(channel.server, user["id"])}
        else:
            event["user"] = user
        if message:
            event["message"] = self._world.signed(message)
        self._world.dispatch("INTERACTION_CREATE", event)
        return exchange

    def callback(self, interaction, token, body, files=()):
        exchange = self._exchanges[token]
        if exchange.answer:
            raise Refusal(400, 40060, "Interaction has already been acknowledged.")
        if time.monotonic() - exchange.began > self.seconds:
            raise Refusal(404, 10062, "Unknown interaction", invalid=True)
        kind, data = body["type"], body.get("data") or {}
        rules.require(kind in ANSWERS[exchange.type], f"response {kind} to interaction {exchange.type}")
        if kind == MESSAGE:
            self._show(exchange, data, files)
        elif kind == THINKING:
            rules.require(data.get("flags") == rules.EPHEMERAL, "a deferred reply must be private")
        elif kind == MODAL:
            rules.check_modal(data)
            inputs = [label["component"] for label in data["components"]]
            exchange.form = {field["custom_id"]: field.get("value", "") for field in inputs}
            exchange.modal_id = data["custom_id"]
        elif kind == SUGGESTIONS:
            rules.require(len(data["choices"]) <= 25, "at most 25 choices")
            for choice in data["choices"]:
                rules.sized(choice["name"], 1, 100, "choice name")
                rules.sized(choice["value"], 1, 100, "choice value")
            exchange.suggestions = [choice["value"] for choice in data["choices"]]
        exchange.answer = kind

    def follow_up(self, application, token, body, files=()):
        exchange = self._exchanges[token]
        if not exchange.answer:
            raise Refusal(404, 10015, "Unknown Webhook", invalid=True)
        if exchange.answer == THINKING and not exchange.messages:
            body = body | {"flags": body.get("flags", 0) | rules.EPHEMERAL}
        return self._world.signed(self._show(exchange, body, files))

    def _show(self, exchange, body, files):
        rules.check_message(body, files)
        rules.require(body.get("flags", 0) & rules.EPHEMERAL, "everyone in the channel would see this")
        message = self._world.new_message(exchange.channel, self._world.bot, body.get("content") or "", files)
        message |= {"flags": body["flags"], "components": body.get("components") or []}
        self._fake.pings += rules.pings(body)
        self._fake.unfurls += rules.unfurls(message["content"], message["flags"])
        exchange.messages.append(message)
        exchange.text = "\n".join(filter(None, [exchange.text, message["content"]]))
        exchange.images += files
        for component in rules.components(message):
            exchange.choices |= {option["label"]: option["value"] for option in component.get("options", [])}
        return message
