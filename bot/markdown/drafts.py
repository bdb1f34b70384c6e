"""What can be shown of an answer that is still being written."""

import re

from bot.markdown.urls import WIDE_PUNCTUATION

# A bracket or backtick that is still open after this many characters was only punctuation.
_MAX_LABEL = 300
_MAX_TARGET = 2000

# Thai, Lao, Tibetan, Myanmar, Khmer, Japanese and Chinese: text may be cut after any character.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uff9f\U00020000-\U0003ffff"

_LABEL = rf"\[(?:[^\[\]\n]|\[[^\[\]\n]{{0,{_MAX_LABEL}}}+(?:\]|\Z)){{0,{_MAX_LABEL}}}+(?:\]|\Z)"
_TARGET = rf"\((?:[^()\n]|\([^()\n]{{0,{_MAX_LABEL}}}+(?:\)|\Z)){{0,{_MAX_TARGET}}}+(?:\)|\Z)"
# What has to appear all at once: a word, with any link, mention, code span or address that it touches.
_WHOLE = re.compile(
    rf"""(?:
        {_LABEL}(?:{_TARGET})?
        | <[@\#!A-Za-z][^<>\n]{{0,{_MAX_TARGET}}}+(?:>|\Z)
        | `[^`\n]{{0,{_MAX_LABEL}}}+(?:`|\Z)
        | (?:://|(?i:www)\.|(?<=[a-z])/)[^\s\[<`{WIDE_PUNCTUATION}]*+
        | [^\s{_UNSPACED}]
    )++""",
    re.X,
)


def safe_prefix(draft: str) -> str:
    """The start of a growing text that holds no half-written address, link or mention. It only ever grows."""
    for whole in _WHOLE.finditer(draft):
        if whole.end() == len(draft):
            return draft[: whole.start()]
    return draft
