"""`/crew` and its private replies, pickers and forms, as Discord payloads."""

from collections.abc import Mapping, Sequence
from typing import Any

import discord
from discord import AppCommandOptionType, ComponentType

from bot.core.dialogs import Choice, Form, Response, Subcommand
from bot.discord import render
from bot.discord.render import Payload

MAX_TEXT = 100  # Of a description, a suggestion or an option.
MAX_OPTIONS = 25
PICKER, FORM, FORM_BUTTON = "pick:", "form:", "open:"  # What a component's id starts with.
_IN_SERVERS_AND_DMS = [0, 1]


def declaration(subcommands: Sequence[Subcommand]) -> Payload:
    def option(kind: AppCommandOptionType, name: str, description: str, **more: Any) -> Payload:
        return {"type": kind.value, "name": name, "description": description[:MAX_TEXT], **more}

    return {
        "type": discord.AppCommandType.chat_input.value,
        "name": "crew",
        "description": "See and change how the team works here",
        "contexts": _IN_SERVERS_AND_DMS,
        "options": [
            option(
                AppCommandOptionType.subcommand,
                subcommand.name,
                subcommand.description,
                options=[
                    option(AppCommandOptionType.string, name, description, required=False, autocomplete=True)
                    for name, description in subcommand.arguments.items()
                ],
            )
            for subcommand in subcommands
        ],
    }


def command_text(data: Mapping[str, Any], subcommands: Sequence[Subcommand]) -> str:
    """As it would be typed, up to the option being completed if there is one. People fill options in any order."""
    chosen = data["options"][0]
    given = {option["name"]: option for option in chosen.get("options", ())}
    declared = next((each.arguments for each in subcommands if each.name == chosen["name"]), given)
    words = [chosen["name"]]
    for option in (given[name] for name in declared if name in given):
        words.append(option["value"])
        if option.get("focused"):
            break
    return " ".join(words)


def completions(data: Mapping[str, Any], suggestions: Sequence[str]) -> Payload:
    """A suggestion completes a word, and Discord replaces the whole option."""
    typed = next(option["value"] for option in data["options"][0]["options"] if option.get("focused"))
    start = typed[: typed.rfind(" ") + 1]
    values = [start + word for word in suggestions if 0 < len(start + word) <= MAX_TEXT]
    return {"choices": [{"name": value, "value": value} for value in values[:MAX_OPTIONS]]}


def messages(response: Response, *rows: Payload) -> list[Payload]:
    """The text in parts, with the image and the controls under the last."""
    rows = (render.row(_picker(response.choices)), *rows) if response.choices else rows
    parts = render.split(response.text) or ["" if rows or response.image else "Done."]
    payloads = [render.plain(part, private=True) for part in parts]
    payloads[-1] |= {"components": list(rows)} | render.attached(response.image)
    return payloads


def _picker(choices: Sequence[Choice]) -> Payload:
    labels = {choice.command: choice.label for choice in choices}  # Discord refuses a value twice.
    options = [{"label": label, "value": command} for command, label in labels.items()]
    return {"type": ComponentType.string_select.value, "custom_id": PICKER, "options": options}


def modal(form: Form) -> Payload:
    components = [
        {
            "type": ComponentType.label.value,
            "label": field.label,
            "component": {
                "type": ComponentType.text_input.value,
                "custom_id": field.name,
                "style": (discord.TextStyle.paragraph if field.multiline else discord.TextStyle.short).value,
                "required": False,
            }
            | ({"value": field.value} if field.value else {}),
        }
        for field in form.fields
    ]
    return {"custom_id": FORM + form.command, "title": form.title, "components": components}


def submitted(data: Mapping[str, Any]) -> dict[str, str]:
    inputs = (label["component"] for label in data["components"])
    return {field["custom_id"]: field.get("value") or "" for field in inputs}
