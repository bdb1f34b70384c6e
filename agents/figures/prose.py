"""The figures of a Markdown text: where they stand, which links they stand beside, and their marks."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate

from markdown_it import MarkdownIt

from agents.figures.numbers import LATIN, Number, numbers, unwritten_powers

MARK = " (unverified)"
SMALL_COUNT = 100  # A writer counts up to here unaided, and such numbers are on every page.
ID_DIGITS = 10  # Nobody writes an amount this long without separators.
LOOK_BACK = 40  # Characters: enough for the two words before a number.

_BLOCKS = MarkdownIt("commonmark", {"html": False}).enable("table").disable("inline")
_ADDRESS = re.compile(r"https?://(?:[^\s()<>\[\]|\"`。，、）]|\([^\s()]*+\))++")
_NO_FIGURES = re.compile(
    rf"""(?<!`)(`++)(?s:.+?)(?<!`)\1(?!`)                       # inline code
    | {_ADDRESS.pattern} | (?<=\]\()[^\s()]++ | (?<![\w.+-])[\w.+-]++@[\w.-]++ | www\.\S++
    | \[\^?\d++\] | &\#\d++; | 401\(?k                          # citations, entities
    | ^[ >]*+(?:\d++[.)]|\#++[ *]++\d++(?:\.\d++)*+\.?(?=[ ](?-i:[A-Z])))[ ]   # list and heading numbers
    | (?<![\d.,])(?:
        \d++(?:[-/]\d++){{2,}} | \d++(?::\d\d)++(?:\.\d++)? | (?:19|20)\d\d[-/–]\d\d(?![\d.,%])   # dates, times
      | \d\d?\.\d\d(?:\.(?=[ ](?-i:[a-z]))|[ ]?(?:Uhr|[ap]m)\b) | (?:(?:1\d\d|2[0-5]\d|[1-9]?\d)\.){{3}}\d++
      # phone numbers
      | (?<!\d\s)(?:\+\d|0\d|\(\d{{2,4}}\)[ ]\d{{3}}-)(?:[ ()/-]{{0,2}}\d){{4,}}+
        (?<=[\d ()/-]{{9}})(?![.,]\d|[ ]?[$€£%])
      | \d++(?:st|nd|rd|th)\b
      | 9[059][ ]?%[ -](?:CI\b|[ck]onfiden)                     # the levels of a statistical test
    ) | \b(?:p[ ]?<|(?:α|alpha)[ ]?=)[ ]?0?[.,]0*[15](?!\d)""",
    re.VERBOSE | re.MULTILINE | re.IGNORECASE,
)
_GLUED = re.compile(rf"(?:[{LATIN}][-/]?|[#№§]|[{LATIN}\d]_|[{LATIN}]\d+[-.])\Z")
_CONTINUED = re.compile(rf"[{LATIN}]+\d|_[^\W_]|\.[a-z]{{2,4}}\b|-[A-Z]+\d")
_LABEL = re.compile(
    r"\b(?:version|release|section|chapter|article|page|order|invoice|ticket|id|no|nr|port|zip)\.?:? \Z", re.IGNORECASE
)
_NAME = re.compile(r"\b[a-z]+ (?:[A-Z]|i[A-Z])[A-Za-z]+ \Z")
_ACRONYM = re.compile(r"\b[A-Z][A-Z&]+ \Z")
# A link after the full stop still belongs to the sentence, unless the next one starts with it.
_SENTENCE_END = re.compile(
    r"(?:[.!?][*_\"”)]*+(?=\s)|[。！？])(?:\s*+\(?(?:\[[^\[\]]*+\]\(|<?http)[!-~]++(?! [a-z]))*+\s*+(?![a-z])"
)
_TAIL = re.compile(r"(?:[A-Za-z×°²³]{1,4}\b|\+)?(?:[-/_][a-z][a-z\d]*|_\d+)*")
_EMPHASIS = re.compile(r"\*+|_+|~+")


@dataclass(frozen=True, slots=True)
class Figure:
    """A number that claims something, and so needs evidence."""

    text: str
    number: Number
    unwritten: frozenset[int]  # The scales that it may have if it states none.
    mark_at: int  # Both ends of a range share one mark.
    marked: bool = False
    links: tuple[str, ...] = ()  # The addresses in its sentence, list item or table row.

    @property
    def start(self) -> int:
        return self.number.start

    @property
    def end(self) -> int:
        return self.number.end


def find_figures(markdown: str) -> list[Figure]:
    """The figures in reading order, marked or not."""
    figures = []
    unwritten = unwritten_powers(markdown)
    for start, end, whole, source in _blocks(markdown):
        block = markdown[start:end]
        cuts = [0, *(() if whole else (cut.end() for cut in _SENTENCE_END.finditer(block))), len(block)]
        links: dict[int, list[str]] = {}
        for at, address in _addresses(block):
            links.setdefault(bisect_right(cuts, at), []).append(address)
        for figure in plain_figures(block, unwritten):
            number = replace(figure.number, start=start + figure.start, end=start + figure.end)
            beside = tuple(links.get(bisect_right(cuts, figure.start), source))
            figures.append(replace(figure, number=number, mark_at=start + figure.mark_at, links=beside))
    return figures


def plain_figures(text: str, unwritten: frozenset[int]) -> list[Figure]:
    """The figures of a text that has no blocks to tell apart. It is read without its marks, so they change nothing."""
    pieces = text.split(MARK)
    bare, marks = "".join(pieces), list(accumulate(map(len, pieces[:-1])))
    figures = []
    for number, mark_at in _claims(bare):
        earlier = bisect_right(marks, number.start)
        start = number.start + earlier * len(MARK)
        end, at = (each + bisect_left(marks, each) * len(MARK) for each in (number.end, mark_at))
        marked = bisect_right(marks, mark_at) > earlier
        figures.append(Figure(text[start:end], replace(number, start=start, end=end), unwritten, at, marked))
    return figures


def _claims(text: str) -> list[tuple[Number, int]]:
    """The numbers that are figures, each with the place for its mark."""
    visible = _NO_FIGURES.sub(lambda hidden: "\0" * len(hidden[0]), text)
    found: list[tuple[Number, int]] = []
    for number in reversed(numbers(visible)):  # The start of a range takes its unit and its mark from the end.
        if found and found[-1][0].start == number.end + 1 and text[number.end] in "-–~〜" and not number.year:
            upper, mark_at = found[-1]
            shares_unit = not number.powers and number.values < upper.values
            found.append((replace(number, powers=upper.powers) if shares_unit else number, mark_at))
        elif _is_figure(text, number):
            found.append((number, _mark_position(text, number)))
    return found[::-1]


def mark(markdown: str, figures: Iterable[Figure]) -> str:
    """The text with a mark after each of these figures of it that has none yet."""
    cuts = sorted({figure.mark_at for figure in figures if not figure.marked})
    return MARK.join(markdown[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True))


def without_marked(text: str) -> str:
    """The text with an ellipsis in place of each marked figure."""
    if MARK not in text:
        return text
    return blank(text, [figure for figure in plain_figures(text, frozenset()) if figure.marked])


def blank(text: str, figures: list[Figure]) -> str:
    starts, ends = [figure.start for figure in figures], [figure.end for figure in figures]
    return "…".join(text[start:end] for start, end in zip([0, *ends], [*starts, None], strict=True))


def is_identifier(text: str, number: Number) -> bool:
    """Whether it is joined to a name, as in GPT-4, #1234 and 3f9a1."""
    if number.money or number.percent:
        return False
    return bool(_GLUED.search(text, max(0, number.start - 8), number.start) or _CONTINUED.match(text, number.end))


def _is_figure(text: str, number: Number) -> bool:
    if is_identifier(text, number) or number.digits == "000":  # "$000" heads a column of thousands.
        return False
    if number.money or (number.powers and 0 not in number.powers):
        return True
    before = max(0, number.start - LOOK_BACK), number.start
    if number.digits.isdecimal() and number.values[0] == int(number.digits):
        least = 10 if number.powers else SMALL_COUNT  # 4K and 3M are names.
        if number.values[0] < least or number.year or number.digits[0] == "0":
            return False
        if number.plain and (len(number.digits) >= ID_DIGITS or _ACRONYM.search(text, *before)):
            return False
    if not re.fullmatch(r"\d+(\.\d\d?)?", text[number.start : number.end]):
        return True
    # "on Python 3.11" is a name. "die Firma 450 Stellen" is not, and shows it by the noun that follows.
    named = _NAME.search(text, *before) and not text[number.end + 1 : number.end + 2].isupper()
    return not (named or _LABEL.search(text, *before))


def _mark_position(text: str, number: Number) -> int:
    """After the unit and an accountant's bracket, and after emphasis, which a bracket may keep from closing."""
    at = tail.end() if (tail := _TAIL.match(text, number.end)) else number.end
    if text[number.start - 1 : number.start] == "(" and text.startswith(")", at):
        at += 1
    while (run := _EMPHASIS.match(text, at)) and text.count(run[0], text.rfind("\n", 0, at) + 1, at) % 2:
        at = run.end()
    return at


def addresses(text: str) -> list[str]:
    return [address for _, address in _addresses(text)]


def _addresses(text: str) -> Iterator[tuple[int, str]]:
    return ((address.start(), address[0].rstrip(".,;:!?*")) for address in _ADDRESS.finditer(text))


def _blocks(markdown: str) -> list[tuple[int, int, bool, list[str]]]:
    """The span of each paragraph, heading and table row, whether its links hold for the whole of it, and its source.

    A table's source is the links of the paragraph under it, if that has no figures of its own.
    """
    lines = [0, *(end.end() for end in re.finditer(r"\r\n?|\n", markdown)), len(markdown)]
    blocks: list[tuple[int, int, bool, list[str]]] = []
    items, source, previous = 0, list[str](), ""
    for token in _BLOCKS.parse(markdown):
        items += token.nesting if token.tag == "li" else 0
        source = [] if token.type == "table_open" else source  # Its rows share this list.
        if token.map and token.type in ("paragraph_open", "heading_open", "tr_open"):
            start, end, row = lines[token.map[0]], lines[token.map[1]], token.tag == "tr"
            if previous == "table_close" and token.tag == "p" and not _claims(markdown[start:end]):
                source += [address for _, address in _addresses(markdown[start:end])]
            blocks.append((start, end, row or items > 0, source if row else []))
        previous = token.type
    return blocks
