"""Today's data for kept code: links fetched again, the latest pins, and the uploads of the schedule's thread."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa

from agents.errors import CrewError
from bot.core.messages import Incoming
from bot.features.schedules import source
from bot.features.schedules.keeping import as_input
from bot.features.uploads import receipts, sources
from bot.features.uploads.arrivals import bring
from bot.markdown import escape
from bot.storage import files, pins, runs, turns
from bot.storage.files import Stored
from bot.storage.programs import Input, Program
from bot.turn import TurnContext


@dataclass(frozen=True)
class Data:
    scripts: list[tuple[str, bool]]  # The code as it reads today's files, and whether its result is shown.
    files: list[Stored]  # All that it can open, under the names that it uses.
    given: dict[str, Input]  # The same, as a mended program would keep them.
    aliases: dict[str, str]  # The code's name for a file, where today's could not be written into it.


def links(context: TurnContext, program: Program) -> list[Incoming]:
    """A message for each link. A run's thread keeps them, so that a schedule made there finds the links too."""
    typed = {each.address: each.typed for each in program.inputs if each.address}
    run = replace(context.turn.message, scheduled=True, attachments=(), chosen=False)
    return [
        replace(run, id=f"{run.id} link {n}", text=address, quoted_chars=0 if typed[address] else len(address))
        for n, address in enumerate(typed)
    ]


async def gather(context: TurnContext, program: Program, home: str) -> Data:
    """Bring the inputs into the turn's thread. Raises `CrewError` if one cannot be had: stale data never stands in."""
    await context.db.run(runs.clear, context.turn)
    wanted = [each for message in links(context, program) for each in sources.of_message(context, message, asking=True)]
    fetched: dict[str, Sequence[Stored]] = {}
    for arrival in await bring(context, wanted):
        if not arrival.stored:
            raise CrewError(f"Its link could not be read. {escape(' '.join(receipts.problems(arrival)))}")
        fetched[arrival.source.address] = arrival.stored
    pinned = [pins.as_file(pin) for pin in context.snapshot.channel.pins]

    def find(db: sa.Connection) -> tuple[list[Stored], list[Stored]]:
        turns.confirm(db, context.turn)
        found = [
            _member(each, fetched.get(each.address, ())) if each.address else _held(db, context, each, program, home)
            for each in program.inputs
        ]
        return found, files.listing(db, context.thread.key)

    found, own = await context.db.run(find)
    if len({file.name.casefold() for file in found}) < len(found):
        raise CrewError(
            "Two of its files now have the same name or content. Ask the question again, and schedule that."
        )
    context.snapshot = replace(context.snapshot, files=own)
    new_names, aliases, kept = dict[str, str](), dict[str, str](), dict[str, Input]()
    for each, file in zip(program.inputs, found, strict=True):
        if source.PLAIN_NAME.fullmatch(file.name) and any(source.names(s.code, each.name) for s in program.scripts):
            new_names[each.name] = file.name
        else:
            aliases[file.name] = each.name
        name = new_names.get(each.name, each.name)
        kept[name] = replace(as_input(file, pinned), name=name, address=each.address, typed=each.typed)
    visible = pins.with_pins(own, context.snapshot.channel.pins)
    visible = [replace(file, name=aliases.get(file.name, file.name)) for file in visible]
    given = {file.name: as_input(file, pinned) for file in visible} | kept
    scripts = [(source.renamed(script.code, new_names), script.shown) for script in program.scripts]
    return Data(scripts, visible, given, aliases)


def _member(wanted: Input, fetched: Sequence[Stored]) -> Stored:
    """The link's one file, or the right member of its archive."""
    named = [file for file in fetched if file.name == wanted.name]
    for fitting in (fetched, named, [file for file in fetched if _same_columns(wanted, file)]):
        if len(fitting) == 1:
            return fitting[0]
    raise CrewError(f"Its link no longer has **{escape(wanted.name)}**.")


def _held(db: sa.Connection, context: TurnContext, wanted: Input, program: Program, home: str) -> Stored:
    """The pin that the file is or has become, a pin that has since taken its place, or else the upload itself."""
    formers = (file.former.pin for file in files.listing(db, home) if file.former)  # They outlast a deleted upload.
    was_pin = wanted.pin or next((pin.id for pin in formers if pin.digest == wanted.digest), 0)
    pinned = context.snapshot.channel.pins
    if same := next((pin for pin in pinned if pin.id == was_pin or pin.digest == wanted.digest), None):
        return pins.as_file(same)
    taken = {each.pin for each in program.inputs}
    newer = [pins.as_file(pin) for pin in pinned if pin.uploaded_at > program.kept_at and pin.id not in taken]
    named = [file for file in newer if file.name.casefold() == wanted.name.casefold()]
    alike = [file for file in (newer if was_pin else named) if _same_columns(wanted, file)]
    if len(fitting := (was_pin and named) or alike) == 1:
        return fitting[0]
    if was_pin:
        name = "A file that it reads" if wanted.deleted else f"**{escape(wanted.name)}**"
        raise CrewError(f"{name} is no longer pinned. Pin a file in its place.")
    if not (upload := files.with_content(db, home, wanted.digest)):
        raise CrewError("A file that it reads has been deleted. Pin a file with its name and columns.")
    return runs.lend(db, upload, home, context.thread.key)


def _same_columns(wanted: Input, file: Stored) -> bool:
    return bool(file.layout) and file.layout == wanted.layout
