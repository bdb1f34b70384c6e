"""Slash commands as the core sees them. Pickers and forms hold no state: using one is just another command."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from agents.files import NewFile


@dataclass(frozen=True)
class Subcommand:
    """For platforms that declare commands. Every argument is optional text; they are joined with spaces."""

    name: str
    description: str
    arguments: Mapping[str, str] = field(default_factory=dict)  # Descriptions by name, in order.


@dataclass(frozen=True)
class Command:
    workspace: str
    channel: str  # For a command given inside a thread, the channel that holds it.
    person: str
    text: str  # What follows `/crew`.
    values: Mapping[str, str] | None = None  # A submitted form's fields, by name.
    id: str = ""  # Unique to this use, on platforms that deliver it to every replica.
    in_private_thread: bool = False


@dataclass(frozen=True)
class Choice:
    label: str  # At most 75 characters.
    command: str  # Run when chosen; at most 100 characters.


@dataclass(frozen=True)
class Field:
    name: str
    label: str  # At most 45 characters.
    value: str = ""  # At most 3,000 characters. Any field may be left empty.
    multiline: bool = False


@dataclass(frozen=True)
class Form:
    title: str  # At most 24 characters.
    command: str  # Run with the values on submission; at most 90 characters.
    fields: tuple[Field, ...]  # At most five.


@dataclass(frozen=True)
class Response:
    """Shown only to the caller.

    A form opens at once where the platform allows. In answer to a submission it means that the values were
    refused: `text` says why, and the person gets the form back with what they typed.
    """

    text: str = ""  # Markdown of any length.
    image: NewFile | None = None
    choices: tuple[Choice, ...] = ()  # At most 25.
    form: Form | None = None
