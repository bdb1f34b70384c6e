"""A channel's past messages, as a platform gives them to `read_channel`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bot.core.messages import Incoming, Thread


@dataclass(frozen=True)
class Posted:
    message: Incoming  # With its `author_name`.
    url: str  # Opens the message in the chat service.
    ours: bool = False  # Its text may be missing, since we hold that ourselves.


@dataclass(frozen=True)
class Page:
    """Messages of a channel or of one thread, in any order. Only a thread's root may be older than was asked for."""

    messages: Sequence[Posted] = ()
    threads: Mapping[Thread, float] = field(default_factory=dict)  # With the time of each one's latest reply.
    cursor: str = ""  # For the next page. Empty after the last.
    reached: float = 0  # With a cursor: the time back to which the channel has been listed.
