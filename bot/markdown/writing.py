"""Puts plain text into Markdown so that it stays text."""

import re
from collections.abc import Iterable
from urllib.parse import quote

_ZERO_WIDTH_SPACE = "\u200b"

_INLINE = r"""
    (?P<address>https?://[\w/.:?=%#+~-]*[^\W_])             # A backslash here would become part of the link.
    | [`\[\]]
    | \\(?![^\W_]|[ ].)
    | (?<![^\n][ ])\* | \*(?![ ])                           # Between spaces a star is only a star,
    | (?<![^\W_])_ | _(?![^\W_])                            # and so is an underscore inside a word.
    | <(?=[^\s\d=]|[^\s<@]*+@)
    | &(?=\#?\w+;)
    | ~(?=[^~]*~) | (?<=~)~
    | \|(?=\|) | (?<=\|)\|
"""
_INLINE_MARK = re.compile(_INLINE, re.X)
_LINE_MARK = re.compile(
    r"^[ ]*(?:(?=>|#{1,6}(?:\s|$)|-#|[-+*](?:\s|$)|[:| \t]*+[-=][-=:| \t]*+$)(?![ ])|\d{1,9}(?=[.)](?:\s|$)))", re.M
)
_INDENT = re.compile(r"^(?: {4}| {0,3}\t)[ \t]*", re.M)
_UNSAFE_IN_TARGET = re.compile(r"[\s<>()\[\]\\`|\"]|&(?=#?\w+;)")


def escape(text: str) -> str:
    """Plain text as Markdown that shows just that text, escaping no more than needed."""
    # Indentation would make a code block, where the backslashes show.
    text = _INDENT.sub(lambda indent: "\N{NO-BREAK SPACE}" * len(indent[0].expandtabs(4)), _escape_inline(text))
    return _LINE_MARK.sub(r"\g<0>\\", text)


def fence(text: str, language: str = "") -> str:
    """A code block that nothing inside can close.

    A longer marker would do for CommonMark, but Discord ends a block at any three backticks, so those are broken up.
    """
    language = language if re.fullmatch(r"[\w+#.-]{1,30}", language) else ""
    body = re.sub("``(?=`)", "``" + _ZERO_WIDTH_SPACE, text.removesuffix("\n"))
    return f"```{language}\n{body}\n```"


def link(label: str, url: str) -> str:
    """A link from a plain-text label, or without one the address itself."""
    target = link_target(url)
    if label := _one_line(label):
        return f"[{label}]({target})"
    return f"<{target}>" if "://" in target else target


def link_target(url: str) -> str:
    """An address that nothing in it can end early."""
    return _UNSAFE_IN_TARGET.sub(lambda unsafe: "&amp;" if unsafe[0] == "&" else quote(unsafe[0]), url)


def table_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _one_line(text: str) -> str:
    return _escape_inline(" ".join(text.split()))


def _escape_inline(text: str) -> str:
    return _INLINE_MARK.sub(lambda mark: mark["address"] or "\\" + mark[0], text)
