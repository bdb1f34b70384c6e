"""Lists and removes the links of a text, so that an answer shows only addresses that were checked."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping

from bot.markdown.inline import Link, edit, map_prose, scan
from bot.markdown.urls import canonical, is_remote
from bot.markdown.writing import fence, link, link_target

# Taking a link out can join its neighbours into a new one. Only crafted text does so repeatedly.
_MAX_ROUNDS = 4

_MAY_LINK = re.compile(r"[/<]|\][(:]|www\\?\.", re.I)
_PATH = re.compile(r"[/\\#:]|\.[A-Za-z]|^$")
_IMAGE_MARK = re.compile(r"\\.|!(?=\[)", re.S)
_LINE_LEAD = re.compile(r"^[ \t>*_+-]*+(?=!?\[)", re.M)
_LINE_TAIL = re.compile(r"[ \t\r*_.]*+(?:\n|\Z)(?P<blank>\n*)")

Change = tuple[int, int, str]


def links(text: str) -> list[str]:
    """Every address in the prose that Slack or Discord would make clickable, once each and in order."""
    if not _MAY_LINK.search(text):
        return []
    return list(dict.fromkeys(found.url for found in _clickable(scan(text).links)))


def drop_links(text: str, unwanted: Collection[str], mark: str = "") -> str:
    """Removes these addresses, as `links` gave them, and any that their removal would form.

    Labels stay, and `mark` stands in for an address that had none.
    """
    if not unwanted:
        return text
    wanted = set(links(text)).difference(unwanted)
    for _ in range(_MAX_ROUNDS):
        found = _clickable(scan(text).links)
        if all(each.url in wanted for each in found):
            return text
        text = edit(text, _removals(text, found, lambda each: each.url in wanted, mark))
    return fence(text)


def replace_links(text: str, replacements: Mapping[str, str]) -> str:
    """Replaces these addresses, as `links` gave them, however they were spelled or escaped."""
    if not replacements:
        return text
    found = [each for each in scan(text).links if each.url in replacements and each.form != "reference"]
    return edit(text, ((*each.target, link_target(replacements[each.url])) for each in found))


def defuse_images(text: str) -> str:
    """Images become ordinary links, so nothing is fetched. A link to a local file, useless in chat, becomes its label.

    A line that held nothing else is removed, unless the text would then be empty.
    """
    if "![" not in text and "](" not in text and "]:" not in text and "<" not in text:
        return text
    found = scan(text).links
    if (lines := list(_local_link_lines(text, found))) and (rest := edit(text, lines).rstrip()):
        text, found = rest, scan(rest).links
    changes = list(_removals(text, found, lambda each: not _is_local(each)))
    for image in found:
        if text[image.start] == "!" and not _is_local(image):
            unnamed = image.form == "inline" and image.label[0] == image.label[1]
            changes.append((image.start, image.start + 2, "[image" if unnamed else "["))
    text = edit(text, changes)
    if "![" not in text:
        return text
    return map_prose(text, lambda prose: _IMAGE_MARK.sub(lambda mark: r"\!" if mark[0] == "!" else mark[0], prose))


def _is_local(found: Link) -> bool:
    return found.form != "bare" and not is_remote(found.url) and _PATH.search(found.url) is not None


def _local_link_lines(text: str, found: list[Link]) -> Iterator[Change]:
    starts = {lead.end(): lead.start() for lead in _LINE_LEAD.finditer(text)}
    for each in found:
        if each.form == "inline" and each.start in starts and _is_local(each):
            start = starts[each.start]
            is_paragraph = not text[max(start - 2, 0) : start].strip()
            if tail := _LINE_TAIL.match(text, each.end):
                yield start, tail.end() if is_paragraph else tail.start("blank"), ""


def _clickable(found: list[Link]) -> list[Link]:
    kept: list[Link] = []
    for each in found:
        if each.form == "bare" and kept and kept[-1].label == (each.start, each.end):
            # [www.example.org](https://www.example.org/page) names the site of its link, and no second address.
            if canonical(each.url) == canonical(kept[-1].url).partition("/")[0]:
                continue
        elif each.form != "bare" and not is_remote(each.url):
            continue
        kept.append(each)
    return kept


def _removals(text: str, found: list[Link], stays: Callable[[Link], bool], mark: str = "") -> Iterator[Change]:
    leaving = {(each.start, each.end) for each in found if not stays(each)}
    for each in found:
        if stays(each):
            if each.label in leaving:  # It would be left with nothing to click on.
                yield each.start, each.end, link("", each.url)
        elif each.label[0] < each.label[1]:
            yield each.start, each.label[0], ""
            yield each.label[1], each.end, ""
        else:
            yield _replaced(text, each.start, each.end, "" if each.form == "definition" else mark)


def _replaced(text: str, start: int, end: int, mark: str) -> Change:
    """Replaces a range, with the brackets, the emphasis and the space that would be left hanging without it."""
    while start and text[start - 1] + text[end : end + 1] in ("()", "[]", "<>", "（）", "**", "__"):
        start, end = start - 1, end + 1
    if not mark and start and text[start - 1] == " " and text[end : end + 1] in " \n.,;:!?)":
        start -= 1
    return start, end, mark
