"""Keywords such as `stop` and `retry`, and the help text. A keyword must be the whole message."""

from agents.errors import CrewError
from bot.core.messages import Incoming
from bot.features.schedules.requests import read_request
from bot.storage.records import Kind

WORDS: dict[str, Kind] = {word: word for word in ("stop", "retry", "show work", "export", "forget", "pin", "help")}
FINAL_PUNCTUATION = " .!?…。！？,;:"
FORMATTING = "`*_"  # A word may be copied from the help, with its formatting.

HELP = """\
Mention me with a question and my team researches, computes and charts in a thread. Attach a spreadsheet or a \
document to have it analysed. Follow-ups in the thread need no mention.

In a thread, say:
- `stop` to end the current run, `retry` to run the last question again
- `show work` for the queries, sources and code behind an answer, `export` for a Jupyter notebook
- “send me this every Monday at 9”, “tell me if…” or `schedule "0 9 * * 1"` for a report or an alert
- `pin` to keep the thread's uploads for later threads in this channel
- `forget` to remove all that I hold of the thread

`/crew help` lists the slash commands. On Slack they work in the channel, but not inside a thread."""

TERMINAL_HELP = """\
Ask a question, and my team researches, computes and charts. Or say:
- `/file PATH` to attach a file to the next question (with `ask`, use `--file`)
- `retry` to run the last question again; Ctrl-C stops a run
- `show work` for the queries, sources and code behind an answer, `export` for a Jupyter notebook
- `pin` to keep the thread's files for later threads
- `forget` to remove all that I hold of the thread

`/crew help` lists the commands for notes, teams and settings. Ctrl-D leaves."""


def help_for(key: str) -> str:
    """`key` is a workspace or a thread's key."""
    return TERMINAL_HELP if key.startswith("terminal") else HELP


def word(message: Incoming) -> Kind | None:
    if message.attachments:
        return None
    if not message.text.strip():
        return "help" if message.mentions_bot else None
    typed = " ".join(message.text.lower().split())
    if known := WORDS.get(typed.rstrip(FINAL_PUNCTUATION + FORMATTING).lstrip(FORMATTING)):
        return known
    if typed.split()[0] in ("/crew", "/help"):  # Slack sends these as messages inside a thread.
        return "help"
    try:
        return "schedule" if read_request(message.text) else None
    except CrewError:
        return "schedule"  # Its reply will say what is wrong.
