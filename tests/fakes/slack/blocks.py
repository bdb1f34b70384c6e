"""Block Kit: what Slack accepts, what a person then sees, and whom it notifies.

Where Slack's behaviour is undocumented, this takes the reading that is harder on a bot.
"""

import html
import re
from dataclasses import dataclass, field

from markdown_it import MarkdownIt

from tests.fakes.chat import Upload
from tests.fakes.slack.workspace import Invalid

MARKDOWN_CHARACTERS = 12_000
RICH_TEXT_CHARACTERS = 13_000

_TOKEN = re.compile(r"<(?:@[UW]\w+|!(?:here|channel|everyone|subteam\^\w+))(?:\|[^>]*)?>")
_BARE = re.compile(r"(?<![\w/])@(?:here|channel|everyone)\b")
_CODE = re.compile(r"((`+).+?(?:\2|\Z))", re.DOTALL)
_ADDRESS = re.compile(r"https?://[^\s<>|)\]]+")
_STRUCTURE = re.compile(r"\||^(#|---|\*\*\*|___)", re.MULTILINE)
_parser = MarkdownIt("commonmark").enable("table").disable("inline")


@dataclass
class Seen:
    texts: list = field(default_factory=list)
    footer: str = ""
    buttons: dict = field(default_factory=dict)
    choices: dict = field(default_factory=dict)
    images: list = field(default_factory=list)
    inputs: dict = field(default_factory=dict)  # The input blocks by block id.
    pings: list = field(default_factory=list)
    links: list = field(default_factory=list)  # Fetched unless unfurling is off.
    fetched: list = field(default_factory=list)  # Fetched whatever the flags say.

    @property
    def text(self):
        return "\n\n".join(self.texts).replace("\u200b", "")


def require(condition, detail, code="invalid_blocks"):
    if not condition:
        raise Invalid(code, detail)


def _sized(text, limit, what):
    require(isinstance(text, str) and 0 < len(text) <= limit, f"{what} must be 1 to {limit} characters")
    return text


def plain_text(element, limit, what):
    require(isinstance(element, dict) and element.get("type") == "plain_text", f"{what} must be plain_text")
    return _sized(element.get("text"), limit, what).replace("\u200b", "")


def read_mrkdwn(text, seen, *, parse_names=False):
    seen.pings += _TOKEN.findall(text) + (_BARE.findall(text) if parse_names else [])
    seen.links += _ADDRESS.findall(text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def read_markdown(text, seen):
    """Entities are decoded in prose and not in code. A mention token notifies in both."""
    seen.pings += _TOKEN.findall(text)
    pieces = _CODE.split(text)
    del pieces[2::3]
    for prose in pieces[::2]:
        seen.pings += _BARE.findall(prose)
        seen.links += _ADDRESS.findall(prose)
        seen.fetched += re.findall(r"(?<!\\)!\[[^\]]*\]\((https?://[^\s)]+)", prose)
    pieces[::2] = (re.sub(r"&(?:lt|gt|amp);", lambda m: html.unescape(m[0]), prose) for prose in pieces[::2])
    return "".join(pieces)


def _expansion(markdown):
    """How many blocks Slack makes of a markdown block, and how many of them are tables."""
    if not _STRUCTURE.search(markdown):
        return 1, 0
    count, tables, in_text, rows, cells = 0, 0, False, 0, 0
    for token in _parser.parse(markdown):
        if token.type == "table_open":
            tables, rows = tables + 1, 0
        elif token.type == "tr_open":
            rows, cells = rows + 1, 0
        cells += token.type == "th_open"
        require(rows <= 100 and cells <= 20, "a table has at most 100 rows and 20 columns")
        if token.level == 0 and token.nesting >= 0:
            alone = token.type in ("heading_open", "hr", "table_open")
            count += alone or not in_text
            in_text = not alone
    return count, tables


def _read_text_object(element, limit, seen):
    if element.get("type") == "mrkdwn":
        return read_mrkdwn(_sized(element.get("text"), limit, "text"), seen, parse_names=not element.get("verbatim"))
    return plain_text(element, limit, "text")


def _read_span(span, seen):
    if span["type"] == "channel":
        return f"<#{span['channel_id']}>"
    if span["type"] in ("user", "usergroup", "broadcast"):
        seen.pings.append(span)
        return ""
    if span["type"] == "link":
        require(":" in span.get("url", ""), "invalid url")
        seen.links.append(_sized(span.get("url"), 3000, "url"))
        return span["url"] if span.get("text") in (None, span["url"]) else f"[{span['text']}]({span['url']})"
    text = _sized(span.get("text"), RICH_TEXT_CHARACTERS, "text")
    for style, mark in (("code", "`"), ("italic", "_"), ("bold", "**"), ("strike", "~~")):
        text = f"{mark}{text}{mark}" if span.get("style", {}).get(style) else text
    return text


def _read_rich_text(block, seen):
    parts, size = [], 0
    require(block.get("elements"), "rich_text needs elements")
    for part in block["elements"]:
        require(part["type"] in ("rich_text_section", "rich_text_preformatted", "rich_text_quote"), part["type"])
        require(part.get("elements"), f"{part['type']} needs elements")
        size += sum(len(span.get("text", "")) for span in part["elements"])
        text = "".join(_read_span(span, seen) for span in part["elements"])
        parts.append(f"```\n{text}\n```" if part["type"] == "rich_text_preformatted" else text)
    require(size <= RICH_TEXT_CHARACTERS, "rich text", "msg_blocks_too_long")
    return "\n".join(parts)


def _read_actions(block, seen):
    elements = block.get("elements", [])
    require(0 < len(elements) <= 25, "actions hold 1 to 25 elements")
    ids = [_sized(element.get("action_id"), 255, "action_id") for element in elements]
    require(len(set(ids)) == len(ids), "action_id already exists")
    for element in elements:
        action = {"type": element["type"], "action_id": element["action_id"], "block_id": block.get("block_id", "b")}
        if element["type"] == "button":
            require(element.get("style", "primary") in ("primary", "danger"), "style")
            value = _sized(element.get("value"), 2000, "value")
            seen.buttons[plain_text(element.get("text"), 75, "label")] = action | {"value": value}
            continue
        require(element["type"] == "static_select", element["type"])
        require(0 < len(element.get("options", [])) <= 100, "a select holds 1 to 100 options")
        values = [_sized(option.get("value"), 150, "value") for option in element["options"]]
        require(len(set(values)) == len(values), "option values must differ")
        for option in element["options"]:
            seen.choices[plain_text(option.get("text"), 75, "label")] = action | {"selected_option": option}


def _read_image(block, files, seen):
    alt = _sized(block.get("alt_text"), 2000, "alt_text")
    if "image_url" in block:
        seen.fetched.append(block["image_url"])
        return
    file = files.get(block.get("slack_file", {}).get("id"))
    require(file and file.completed and file.wire["mimetype"].startswith("image/"), "invalid slack file")
    seen.images.append(Upload(file.name, file.data, alt))


def read(blocks, files, *, surface="message"):
    """`surface` is "message", "webhook" (a response_url) or "modal"."""
    require(isinstance(blocks, list), "blocks must be a list", "invalid_blocks_format")
    seen, count, tables, characters = Seen(), 0, 0, 0
    ids = [_sized(block["block_id"], 255, "block_id") for block in blocks if "block_id" in block]
    require(len(set(ids)) == len(ids), "block_id already exists")
    for block in blocks:
        count += 1
        match block.get("type"):
            case "markdown" if surface == "message":
                require(block.get("text"), "a markdown block needs text")
                characters += len(block["text"])
                require(characters <= MARKDOWN_CHARACTERS, "markdown blocks", "msg_blocks_too_long")
                expanded, more_tables = _expansion(block["text"])
                count, tables = count + expanded - 1, tables + more_tables
                seen.texts.append(read_markdown(block["text"], seen))
            case "rich_text":
                seen.texts.append(_read_rich_text(block, seen))
            case "section":
                seen.texts.append(_read_text_object(block.get("text", {}), 3000, seen))
            case "context":
                require(0 < len(block.get("elements", [])) <= 10, "a context holds 1 to 10 elements")
                seen.footer = " ".join(_read_text_object(element, 3000, seen) for element in block["elements"])
            case "actions":
                _read_actions(block, seen)
            case "image":
                _read_image(block, files, seen)
            case "input" if surface == "modal":
                plain_text(block.get("label"), 2000, "label")
                if "initial_value" in block["element"]:
                    _sized(block["element"]["initial_value"], 3000, "initial_value")
                seen.inputs[block["block_id"]] = block
            case "divider":
                pass
            case other:
                raise Invalid("invalid_blocks", f"unsupported type {other} on a {surface}")
    require(count <= (100 if surface == "modal" else 50), "too many blocks")
    require(tables <= 1, "only_one_table_allowed")
    return seen


def read_message(args, files, *, surface="message", text_limit=40_000):
    """The content arguments that posts, updates, ephemeral posts and responses share."""
    text, blocks = args.get("text") or "", args.get("blocks")
    if "markdown_text" in args:
        require(not text and not blocks, "markdown_text stands alone", "markdown_text_conflict")
        blocks = [{"type": "markdown", "text": args["markdown_text"]}]
    require(text or blocks, "nothing to show", "no_text")
    require(len(text) <= text_limit, "text", "msg_too_long")
    seen = read(blocks or [], files, surface=surface)
    fallback = read_mrkdwn(text, seen, parse_names=bool(args.get("link_names")) or args.get("parse") == "full")
    if not blocks:
        seen.texts.append(fallback)
    return seen
