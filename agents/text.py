"""Shortening text, quoting it in a prompt as data, and finding its addresses."""

import hashlib
import html
import json
import re
from typing import Any

ADDRESS = re.compile(r"""https?://(?:[^\s()<>\[\]|"'`\\]|\([^\s()]*\))+""")


def addresses(text: str) -> list[str]:
    return [url.rstrip(".,;:!?*") for url in ADDRESS.findall(text)]


def clip(text: str, limit: int) -> str:
    """At most about `limit` characters. The middle is cut, since conclusions and errors come last."""
    if len(text) <= limit:
        return text
    tail = limit // 3
    return f"{text[: limit - tail]}\n[… {len(text) - limit:,} characters left out …]\n{text[len(text) - tail :]}"


def is_clipped(text: str) -> bool:
    return bool(re.search(r"\n\[… [\d,]+ characters left out …]\n", text))


def shorten(text: str, limit: int) -> str:
    """At most `limit` characters. The end is cut."""
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]


def letters(text: str, length: int) -> str:
    """A short digest in the letters a to p, since a digit would be taken for a figure."""
    return digest(text)[:length].translate(str.maketrans("0123456789", "ghijklmnop"))


def encodable(data: dict[str, Any]) -> dict[str, Any]:
    """A copy with `?` for each lone surrogate (half an emoji), which can be neither sent nor stored."""
    return dict(json.loads(json.dumps(data, ensure_ascii=False).encode(errors="replace")))


def model_json(text: str) -> Any:
    """JSON as models write it, with raw line breaks in strings. An integer too long for a checkpoint stays text."""
    return json.loads(text, strict=False, parse_int=lambda digits: int(digits) if abs(int(digits)) < 2**63 else digits)


def block(tag: str, text: str, **labels: str) -> str:
    """The text in a tag that nothing inside it can close."""
    opening = tag + "".join(f' {key}="{_label(value)}"' for key, value in labels.items() if value)
    body = re.sub(rf"<(?=\s*/\s*{tag})", "&lt;", text, flags=re.IGNORECASE)
    return f"<{opening}>\n{body}\n</{tag}>"


def _label(value: str) -> str:
    # Ampersands stay, because models copy addresses and file names from labels.
    return re.sub(r'["<>]', lambda mark: html.escape(mark[0]), " ".join(value.splitlines()))
