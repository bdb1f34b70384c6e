"""`/crew teams`, `show`, `use` and `edit`."""

import re
from collections.abc import Sequence

from agents.diagram import draw
from agents.errors import CrewError, TeamError
from bot.core.dialogs import Choice, Field, Form, Response
from bot.core.options import EDITED_TEAM
from bot.features.commands import settings
from bot.features.commands.call import Call, channel_label
from bot.markdown import escape

FIELD_CHARS = 3000  # Slack's limit for one input.
FIELDS = 4  # Discord's forms hold five, and one is the name.
MAX_EDITED_TEAMS = 50
NAME = re.compile(r"[a-z][a-z0-9_-]{0,31}")


def completions(call: Call) -> Sequence[str]:
    return ("channel", "workspace") if call.words else _names(call)


async def listing(call: Call) -> Response:
    def line(name: str) -> str:
        try:
            about = escape(call.services.catalog.load(name, call.options.edited_teams).description)
        except TeamError as error:
            about = f"⚠️ cannot be used. {error}"
        return f"- **{escape(name)}**{' (in use here)' * (name == call.options['team'])}: {about}"

    return Response("\n".join([*map(line, _names(call)), "", "An admin switches with `/crew use TEAM`."]))


async def show(call: Call) -> Response:
    catalog, edited = call.services.catalog, call.options.edited_teams
    if call.words:
        team = catalog.load(" ".join(call.words), edited)
        text = f"Team: **{escape(team.name)}**\n{escape(team.description)}"
    else:
        heading = f"Team: **{escape(call.options['team'])}** ({call.options.origin('team')})"
        try:
            team = catalog.load(call.options["team"], edited)
        except TeamError as error:
            return Response(f"{heading}\n\n⚠️ Its file is missing or invalid. {error}")
        text = f"{heading}\n{escape(team.description)}\n\n{await settings.summary(call)}"
    return Response(text, await draw(team, call.services.sandbox))


async def use(call: Call) -> Response:
    words, channel = call.scoped()
    where = channel_label(channel, call.command.channel)
    if not words:
        picks = (Choice(name, f"use {name}{'' if channel else ' workspace'}") for name in _names(call))
        hint = " For every channel, say `/crew use TEAM workspace`." if channel else ""
        return Response(f"Pick a team for {where}.{hint}", choices=tuple(picks)[:25])
    if [word.lower() for word in words] == ["default"] and "default" not in _names(call):
        await call.change({(channel, "team"): None})
        return Response(f"The team for {where} is back to the default.")
    name = call.services.catalog.resolve(" ".join(words), call.options.edited_teams)
    call.services.catalog.load(name, call.options.edited_teams)
    await call.change({(channel, "team"): name})
    return Response(f"The team for {where} is now **{escape(name)}**.{settings.overridden(call, channel, 'team')}")


async def edit(call: Call) -> Response:
    if not call.words:
        picks = tuple(Choice(name, f"edit {name}") for name in _names(call))
        return Response("Pick a team to copy or change.", choices=picks[:25])
    catalog, edited = call.services.catalog, call.options.edited_teams
    original = catalog.resolve(" ".join(call.words), edited)
    if call.command.values is None:
        return Response(form=_form(original, original, _split_for_form(catalog.source(original, edited))))
    name = (call.command.values.get("name") or original).strip().lower()
    pieces = [value for field, value in sorted(call.command.values.items()) if field.startswith("toml")]
    try:
        await _save(call, name, "\n".join(pieces))
    except TeamError as error:
        return Response(f"Nothing was changed. {error}", form=_form(original, name, pieces))
    return Response(f"Saved **{escape(name)}** for this workspace. `/crew use {name}` switches a channel to it.")


async def _save(call: Call, name: str, toml: str) -> None:
    if not NAME.fullmatch(name):
        raise TeamError("A team's name is up to 32 letters, digits, `-` or `_`, and starts with a letter.")
    edited = call.options.edited_teams | {name: toml}
    if len(edited) > MAX_EDITED_TEAMS:
        raise TeamError(f"A workspace keeps at most {MAX_EDITED_TEAMS} edited teams. Save over one of them.")
    catalog = call.services.catalog
    catalog.load(name, edited)
    for other in _names(call):  # A team that nests this one must not be broken by the change.
        try:
            catalog.load(other, call.options.edited_teams)
        except TeamError:
            continue
        catalog.load(other, edited)
    await call.change({("", EDITED_TEAM + name): toml})


def _form(original: str, name: str, pieces: Sequence[str]) -> Form:
    fields = [Field("name", "Name (a new one makes a copy)", name)] + [
        Field(f"toml{n + 1}" if n else "toml", "Team file, continued" if n else "Team file (TOML)", piece, True)
        for n, piece in enumerate(pieces)
    ]
    return Form("Edit team", f"edit {original}", tuple(fields))


def _split_for_form(toml: str) -> list[str]:
    """The file in pieces that fit a form's fields, cut between its tables, plus an empty one if it is long."""
    pieces = [""]
    for table in re.split(r"(?m)^(?=\[)", toml):
        if len(pieces[-1] + table) > FIELD_CHARS:
            pieces.append("")
        pieces[-1] += table
    if len(pieces) > FIELDS or max(map(len, pieces)) > FIELD_CHARS:
        raise CrewError("That team is too long for a form. The operator can edit its file instead.")
    return pieces + [""] * (len(pieces) < FIELDS and len(pieces[-1]) > FIELD_CHARS / 2)


def _names(call: Call) -> list[str]:
    return call.services.catalog.names(call.options.edited_teams)
