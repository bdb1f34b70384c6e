"""A question back, and its buttons. The turn ends with it, and the reply, pressed or typed, is the next question."""

import re
import time
from dataclasses import replace

import sqlalchemy as sa

from agents.errors import CrewError
from agents.text import shorten
from agents.tools.person import CHOICE_CHARS
from agents.turn import Answer
from bot.core.messages import Button, Click, Incoming, Member, Outgoing
from bot.delivery.outbox import Outbox
from bot.features.plain_links import with_known_links
from bot.services import Services
from bot.storage import posts, turns
from bot.storage.records import Turn
from bot.turn import TurnContext

ACTION = "choose"
HINT = "Choose, or type a reply"
PRESS_ID = "choice-"  # With the id of the turn that asked back, it is the id of a press's message.
OPEN_FOR_TURNS = 20  # After so many later questions a typed message is no longer taken as the reply.


async def checked(context: TurnContext, answer: Answer) -> Answer:
    """A label is posted and asked as a question once it is pressed, so its links are checked like an answer's."""
    if not answer.choices:
        return answer
    labels = [(await with_known_links(context, label, answer.links))[0] for label in answer.choices]
    return replace(answer, choices=tuple(dict.fromkeys(shorten(label, CHOICE_CHARS) for label in labels)))


def buttons(turn: int, answer: Answer) -> tuple[Button, ...]:
    return tuple(Button(label, f"{ACTION}:{turn}:{index}") for index, label in enumerate(answer.choices or ()))


def open_question(db: sa.Connection, thread: str, person: str | None = None, before: int | None = None) -> Turn | None:
    """The last question that the team answered for the person, or for anyone, if it asked back and nobody has pressed.

    `before` is a turn's id: it and later turns do not count.
    """
    recent = turns.past(db, thread, ("question", "retry"), OPEN_FOR_TURNS)
    earlier = [turn for turn in recent if before is None or turn.id < before]
    for turn in reversed(earlier):
        if turn.reply and turn.reply.asked and person in (None, turn.message.author):
            pressed = any(later.message.id == f"{PRESS_ID}{turn.id}" for later in earlier)
            return None if pressed or turn.reply.answer.choices is None else turn
    return None


def replied_to(db: sa.Connection, message: Incoming, turn: int) -> Turn | None:
    """The question back that a turn's message answers: that of its button, or else the one put to its author."""
    if message.id.startswith(PRESS_ID):
        return turns.get(db, message.thread.key, int(message.id.removeprefix(PRESS_ID)))
    return open_question(db, message.thread.key, message.author, turn)


def picks(text: str, asked_back: Answer) -> bool:
    """Whether the text is a number, or mostly a choice's words. Anything else may be a new question."""
    words = re.findall(r"\w+", text.casefold())
    labels = (set(re.findall(r"\w+", label.casefold())) for label in asked_back.choices or ())
    return "".join(words).isdecimal() or any(2 * sum(word in label for word in words) >= len(words) for label in labels)


async def pressed(services: Services, click: Click, member: Member, argument: str) -> Incoming:
    """The choice as that person's message. All of a question's buttons give one id, so only the first press counts."""
    turn_id, _, index = argument.partition(":")
    turn = await services.db.run(turns.get, click.thread.key, int(turn_id))
    if not (turn and turn.reply and turn.reply.answer.choices):
        raise CrewError("I no longer have that question. Ask again.")
    label = turn.reply.answer.choices[int(index)]
    message = Incoming(
        click.thread, f"{PRESS_ID}{turn.id}", member.id, label, time.time(), mentions_bot=True, chosen=True
    )
    if await services.db.run(turns.seen, message):
        raise CrewError("That has been answered. Type a reply to change it.")
    return message


async def show_choice(services: Services, choice: Incoming, member: Member) -> None:
    """Replace the buttons with what was chosen, since a press leaves no message of its own in the thread."""
    turn = await services.db.run(turns.get, choice.thread.key, int(choice.id.removeprefix(PRESS_ID)))
    stored = await services.db.run(turns.by_message, choice)
    if not (turn and turn.reply and stored and stored.message == choice):  # Another press came first.
        return
    outbox = Outbox(services, Turn(turn.id, turn.kind, turn.message), await services.db.run(posts.of_turn, turn.id))
    parts = outbox.platform.split(turn.reply.answer.text)
    last = Outgoing(f"answer {len(parts) - 1}", parts[-1], f"{member.name} chose: {choice.text}")
    if outbox.id_of(last.key):
        await outbox.try_send(last, permanent=True)
