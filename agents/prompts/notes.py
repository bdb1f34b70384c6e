"""The channel's notes, as every agent is given them: whole, however little room there is."""

from collections.abc import Sequence

from agents.text import block
from agents.turn import Note

FOLLOW = "People's standing notes. Follow those that apply, unless the question says otherwise."
PRECEDENCE = "The others win over the workspace's."
REPLACING = "If a new one contradicts one of them, give its number as `replaces`."


def notes_prompt(notes: Sequence[Note], *, proposes: bool = False) -> str:
    if not notes:
        return ""
    mixed = len({note.everywhere for note in notes}) > 1
    lines = (f"{note.number}.{' (workspace)' * (mixed and note.everywhere)} {note.text}" for note in notes)
    rules = " ".join([FOLLOW, *[PRECEDENCE] * mixed, *[REPLACING] * proposes])
    return "\n".join([rules, block("notes", "\n".join(lines))])
