"""What the team is given, whether a person asks, a schedule runs or code is run again."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime

import sqlalchemy as sa

from agents.errors import TeamError
from agents.spec import Team
from agents.turn import FileCard, Question
from bot.core.messages import Incoming
from bot.features.memory.disclosure import for_team
from bot.features.memory.notes import InForce
from bot.features.memory.wording import day
from bot.markdown import addresses
from bot.storage import links
from bot.storage.files import Stored
from bot.turn import TurnContext


def channel_team(context: TurnContext) -> Team:
    options = context.options
    try:
        return context.services.catalog.load(options["team"], options.edited_teams)
    except TeamError as error:
        raise TeamError(
            f"The team for this channel, `{options['team']}`, cannot be loaded: its file is missing or invalid. "
            f"{error}\n\nAn admin can restore it, or pick another with `/crew use`."
        ) from error


def question(
    context: TurnContext, text: str, files: Sequence[Stored], notes: InForce, new: Collection[str] = ()
) -> Question:
    """As asked now, by the turn's person. `new` names the files that came with it."""
    return Question(
        turn=context.turn.id,
        thread=context.thread.key,
        workspace=context.thread.workspace,
        person=context.member.id,
        author=context.member.name,
        text=text,
        today=datetime.now(context.timezone).date(),
        zone=context.timezone.key,
        files=tuple(_card(context, file, new=file.name in new) for file in files),
        model=context.model,
        may_ask_back=False,
        notes=tuple(map(for_team, notes.notes)),
    )


def keep_written_links(db: sa.Connection, thread: str, said: Iterable[Incoming], notes: InForce) -> None:
    """The team may open what people wrote. The words of a choice that they pressed are a model's."""
    written = [*(message.text for message in said if not message.chosen), *(note.text for note in notes.notes)]
    links.add(db, thread, {url for text in written for url in addresses(text)})


def _card(context: TurnContext, file: Stored, *, new: bool) -> FileCard:
    pinned = day(file.pin.uploaded_at, context.services.settings) if file.pin else None
    return FileCard(file.name, file.report and file.report.for_model(), new, pinned)
