"""Reading a step's text for what must be kept, and for what would be noise under an answer.

Form decides wherever it can, in any language. The few lists of words only add to that.
"""

import re
from collections.abc import Iterator

from agents.work.ledger import Result

FENCE = re.compile(r"^ {0,3}(```|~~~).*?(^ {0,3}\1\w*[ \t]*$|\Z)", re.DOTALL | re.MULTILINE)
DATA_LINE = re.compile(r"\s*(\||[-*+•] |\d+[.)] )")
LINK = re.compile(r"\[[^\[\]]*\]\((?:[^()\s]|\([^()\s]*\))*+\)|https?://\S++")
DRAWING = re.compile(r"[\u2500-\u259f■]|([#*=])\1{3}")
SENTENCE_END = re.compile(r"(?<=[.!?])(?<![A-Z]\.) +(?![a-z])|(?<=。)")
CAVEAT = re.compile(
    r"^\W*(?:notes?|caveats?|warning|nb|nota|remarque|hinweis|lưu ý|หมายเหตุ|참고|주의|注意?|备注)[*_ ]*[:：]|^note that"
    r"|\b(?:is|are|was|were) (?:\w+ ){0,2}"
    r"(?:estimates?|projections?|missing|unavailable|not (?:available|comparable))\b"
    r"|\((?:an? )?(?:estimated?|projected|forecast)\)|\b(?:provisional|preliminary|no data)\b"
    r"|estimación|estimativa|une estimation|schätzung|ước tính|ประมาณการ|ไม่มีข้อมูล|추정치|잠정치|자료 없음|估计值|推計値",
    re.IGNORECASE,
)
SMALL_TALK = re.compile(
    r"^\D*[!?！？]\W*$|\b(?:let me know|feel free|hope (?:this|that) helps|would you like"
    r"|if you(?:'d| would)? (?:like|want)|(?:cannot|can't|unable to) (?:draw|plot))",
    re.IGNORECASE,
)
SOURCES = re.compile(
    r"^[>*_#( -]*+(?:sources?|references?|fuentes?|fontes?|quellen?|nguồn|(?:แหล่ง)?ที่มา|출처|来源|來源|出典)[*_:： ]*+"
    rf"(?:(?:[\s,;·&*<-]|and\b|\d\. )*+(?:{LINK.pattern}))+[.*_) ]*$",
    re.IGNORECASE | re.MULTILINE,
)


def caveats(result: Result) -> Iterator[str]:
    """Quoted lines, prose that follows the data unless it is small talk, and any sentence worded as a caveat."""
    lines = [line.strip() for line in FENCE.sub("", _without_drawings(result.text)).splitlines()]
    data_end = max((index for index, line in enumerate(lines) if DATA_LINE.match(line)), default=len(lines))
    for index, line in enumerate(lines):
        if line.startswith("|") or not _is_a_statement(line):
            continue
        bullet = DATA_LINE.match(line)
        sentences = SENTENCE_END.split(line[bullet.end() if bullet else 0 :].lstrip("> "))
        trailing = index > data_end
        kept = (s for s in sentences if line[0] == ">" or CAVEAT.search(s) or (trailing and not SMALL_TALK.search(s)))
        if caveat := " ".join(kept).strip():
            yield caveat


def trimmed(result: Result) -> str:
    """The text without drawings, and without lines that only name sources which are listed under the answer anyway."""

    def unless_listed(lines: re.Match[str]) -> str:
        listed = all(any(source.url in link for source in result.sources) for link in LINK.findall(lines[0]))
        return "" if listed else lines[0]

    return _without_drawings(SOURCES.sub(unless_listed, result.text))


def _is_a_statement(line: str) -> bool:
    """Not a heading, a rule or a line of sources."""
    words = LINK.sub("", line).strip(" >*_,;.")
    return bool(re.search(r"\w", words)) and not words.startswith("#") and not words.endswith((":", "："))


def _without_drawings(text: str) -> str:
    """A chart drawn in characters has no place beside the real one."""
    text = FENCE.sub(lambda fence: "" if DRAWING.search(fence[0]) else fence[0], text)
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"(?m)^.*[\u2500-\u259f]{2}.*$", "", text)).strip()
