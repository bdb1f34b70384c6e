"""How notes and pins are shown to people."""

from datetime import date, datetime

from bot.markdown import escape
from bot.settings import Settings
from bot.storage.records import Note, Pin


def day(at: float, settings: Settings) -> date:
    return datetime.fromtimestamp(at, settings.threadcrew_timezone).date()


def note_line(note: Note, settings: Settings) -> str:
    about = f"{escape(note.author_name)}, {day(note.at, settings)}{', for the workspace' * note.everywhere}"
    return f"- **{note.id}** {escape(note.text)} ({about})"


def pin_label(pin: Pin, settings: Settings) -> str:
    name = f"**{escape(pin.name)}**" if pin.name else "a file"
    return f"{name} (uploaded {day(pin.uploaded_at, settings)})"
