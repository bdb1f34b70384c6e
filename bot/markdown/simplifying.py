"""Rewrites Markdown for Discord, which parses code and addresses more simply than CommonMark."""

import re

from bot.markdown.blocks import Fence, blocks, replaced
from bot.markdown.inline import edit, map_prose, scan
from bot.markdown.writing import fence

_STRAY_TICK = re.compile(r"\\.|`", re.S)
_CLEAN_END = re.compile(r"""[.,:;"')\]]*+(?:\s|\Z)""")


def simplify(text: str) -> str:
    """The same text, written so that Discord finds exactly the code and the addresses that `links` did.

    Discord knows no `~~~` and no longer fence, pairs backticks across paragraphs, and runs an address on to the next
    space. Each of these could make an unchecked address clickable.
    """
    if "`" in text or "~~~" in text:
        text = "".join(_plain_fence(block) if isinstance(block, Fence) else block.source for block in blocks(text))
        text = map_prose(text, lambda prose: _STRAY_TICK.sub(lambda m: r"\`" if m[0] == "`" else m[0], prose))
    if "://" not in text:
        return text
    changes, labelled_until = [], 0
    for link in scan(text).links:
        if link.form == "bare" and link.start >= labelled_until and not _CLEAN_END.match(text, link.end):
            address = text[link.start : link.end]
            if "://" in address:
                changes.append((link.start, link.end, f"<{address}>"))
        labelled_until = max(labelled_until, link.label[1])
    return edit(text, changes)


def _plain_fence(block: Fence) -> str:
    if block.closed and block.marker == "```" and block.source.count("```") == 2 and "````" not in block.source:
        return block.source
    return replaced(block, fence(block.content, block.info.partition(" ")[0]))
