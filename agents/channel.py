"""A channel's past messages as the team is given them, and choosing those that bear on a query."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

MAX_WORDS = 20  # Of a query.
FOLLOWING = 2  # People also answer below a message, outside its thread, without repeating its words.


@dataclass(frozen=True)
class ChannelMessage:
    thread: str  # The same for a root and its replies.
    reply: bool
    author: str
    time: str  # In the asker's time zone.
    url: str
    text: str
    evidence: str | None = None  # What of the text figures may rest on, if not all of it.


@dataclass(frozen=True)
class ChannelHistory:
    messages: Sequence[ChannelMessage]  # Oldest first.
    reached: str  # The time back to which the channel was read.
    complete: bool  # That is as far as was asked.
    unread_threads: int  # Those with replies that were not all read.
    erased_threads: int = 0  # Those whose messages were left out, after `forget` or retention.
    unlisted_before: str = ""  # Threads that began before this time may have replies in the period.


def query_words(query: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"[^\s,;|\"'?!()]+", query.casefold())))[:MAX_WORDS]


def relevance(texts: Sequence[str], words: Sequence[str]) -> list[float]:
    """A score for each text. The fewer texts hold a word, the more it counts, so common words need no list."""
    scores, folded = [0.0] * len(texts), [text.casefold() for text in texts]
    for word in words:
        holders = [index for index, text in enumerate(folded) if word in text]
        for index in holders:
            scores[index] += 1 / len(holders)
    return scores


def select(messages: Sequence[ChannelMessage], query: str) -> list[list[ChannelMessage]]:
    """Whole threads: those that hold a word of the query, the best first, or without one, all, the latest first."""
    grouped: dict[str, list[ChannelMessage]] = {}
    for message in messages:
        grouped.setdefault(message.thread, []).append(message)
    threads, last = list(grouped.values()), {message.thread: index for index, message in enumerate(messages)}
    if not (words := query_words(query)):
        return sorted(threads, key=lambda thread: -last[thread[0].thread])
    own = relevance(["\n".join(f"{each.author} {each.text}" for each in thread) for thread in threads], words)
    scores = [max(own[max(index - FOLLOWING, 0) : index + 1]) for index in range(len(own))]
    return [threads[i] for i in sorted(range(len(threads)), key=lambda i: (-scores[i], -i)) if scores[i]]
