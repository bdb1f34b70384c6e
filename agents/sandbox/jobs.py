"""What the bot asks of a fork, and of the fork server. Both travel as JSON.

A fork writes its result to a file: one line of JSON, then raw attachments of the lengths that its `sizes` lists.
Then it sends `DONE` on its channel. Before that it may send a `QUERY`, which is answered with `ROWS` or `FAILED`.
Given only the start of a program, it sends `REST` once that has run, and is answered with the rest.
"""

import struct
from dataclasses import dataclass, field
from typing import Literal

# The entries of sys.path that hold installed packages. The others may be the checkout or the working folder.
LIBRARY_FOLDERS = ("site-packages", "dist-packages")

DONE, QUERY, ROWS, FAILED, REST = b"d", b"q", b"r", b"f", b"c"
HEADER = struct.Struct("!cQ")  # Of a query or its answer: the kind, and the length of what follows.


@dataclass(frozen=True)
class Setup:
    """All that the fork server is ever told."""

    control: int  # The socket on which it is asked for forks.
    root: str  # The folder of scratch folders, which it removes when the bot is gone.
    private: list[str]  # Never readable, even beneath a folder of libraries.


@dataclass(frozen=True)
class Job:
    kind: Literal["run", "inspect", "text", "probe"]
    subject: str  # The code to run, the name of the file to read, or the canaries to probe.
    seconds: float
    memory_mb: int
    encodings: tuple[str, ...] = ()
    files: dict[str, str] = field(default_factory=dict)  # Stored originals, by the name that code knows.
    parsed: dict[str, str] = field(default_factory=dict)  # Their cached parses, where there are any.
    zone: str = ""  # The time zone of the code's clock, by name. Empty for the machine's.
    cache: str = ""  # An empty file for an inspection's parse. The fork opens it before it confines itself.
    # For files that the team made, the pages that their data is from, as titles by address. Deliverables cite these.
    sources: dict[str, dict[str, str]] = field(default_factory=dict)
    databases: tuple[str, ...] = ()  # The names of those that `sql()` may ask, for the same purpose.
    unfinished: bool = False  # The code is the start of a program that is still being written.
