import random
import re

import pytest

from bot.markdown import (
    addresses,
    canonical,
    defuse_images,
    drop_links,
    links,
    map_prose,
    replace_links,
    simplify,
    split,
)
from tests.markdown.samples import jumbles, tokens

URL = "https://b.org/page"


@pytest.mark.parametrize(
    ("text", "found", "left"),
    [
        (f"See [the *page*]({URL}).", URL, "See the *page*."),
        (f'[a [1] b](<{URL}> "Title")', URL, "a [1] b"),
        (f"[`code`](\n{URL}\n)", URL, "`code`"),
        (f"![chart]({URL})", URL, "chart"),
        (f"See [the page][Ref].\n\n[ref]: {URL} 'Title'\n", URL, "See the page.\n\n\n"),
        (f"- [World Bank]: {URL}\n- Next", URL, "- [World Bank]\n- Next"),
        (f"See <{URL}> now", URL, "See now"),
        (f"See <{URL}|the page>", URL, "See the page"),
        (f"It grew ({URL}).", URL, "It grew."),
        (f"Is it **{URL}**?", URL, "Is it?"),
        (f"See {URL}, or not", URL, "See, or not"),
        (f"见{URL}。然后", URL, "见。然后"),
        (f"来源（{URL}），好", URL, "来源，好"),
        (f"[{URL}]({URL})", URL, ""),
        (f"|a|b|\n|-|-|\n|{URL}|`x`|", URL, "|a|b|\n|-|-|\n||`x`|"),
        (f"|a|b|\n|-|-|\n|`x|{URL} `|", URL, "|a|b|\n|-|-|\n|`x| `|"),
        (f"    {URL}", URL, "   "),
        (f"\\`{URL} \\`", URL, "\\` \\`"),
        (f"`a\n\n{URL} `", URL, "`a\n\n `"),
        (f'<a href="{URL}">', URL, '<a href="">'),
        ("(see https://b.org/Mercury_(planet))", "https://b.org/Mercury_(planet)", "(see)"),
        ("[a](https://b.org/x_(y)?q=1&amp;copy=2)", "https://b.org/x_(y)?q=1&copy=2", "a"),
        ("HTTPS://B.ORG/Page!", "HTTPS://B.ORG/Page", "!"),
        ("at www.b.org.", "www.b.org", "at."),
        ("at b.org/leak?x=1", "b.org/leak?x=1", "at"),
        (r"https\://b.org", "https://b.org", ""),
        ("[a](h&#116;tps://b.org)", "https://b.org", "a"),
        ("[a](//b.org)", "//b.org", "a"),
        ("[a](mailto:x@b.org)", "mailto:x@b.org", "a"),
        ("https://a.org)@b.org/x", "https://a.org)@b.org/x", ""),
        ("https://a.org。b.org/x", "https://a.org。b.org/x", ""),
    ],
)
def test_every_clickable_form_is_found_and_removed(text, found, left):
    assert links(text) == [found]
    assert drop_links(text, [found]) == left


@pytest.mark.parametrize(
    "text",
    [
        "Open report.csv, main.py or data/2024.xlsx, e.g. with Node.js/Deno, at 5 kg/sq.km/year.",
        "Amazon.com grew. Addresses start with https:// or www.",
        f"`{URL}` and ``a ` {URL}``",
        f"```\n[a]({URL})\n```",
        f"1. Run:\n   ```sh\n   curl {URL}\n\n   ```",
        "[chart](sandbox:/mnt/data/chart.png), a[i](x), [Note]: fine",
    ],
)
def test_names_and_code_are_no_links(text):
    assert links(text) == []
    assert drop_links(text, [URL]) == text


@pytest.mark.parametrize("address", [URL, f"<{URL}>", f"({URL})", f"[{URL}]({URL})"])
def test_a_mark_stands_in_for_an_address_without_a_label(address):
    assert drop_links(f"See also {address} and [IMF]({URL}).", [URL], "(gone)") == "See also (gone) and IMF."


def test_an_invented_source_goes_and_the_retrieved_one_stays():
    text = f"[A](https://a.org/page) says 1, [B]({URL}) says 2, as does {URL}2: `{URL}`"
    assert drop_links(text, [URL]) == f"[A](https://a.org/page) says 1, B says 2, as does {URL}2: `{URL}`"


def test_an_address_used_as_a_label_is_checked_too():
    text = f"[{URL}](https://a.org)"
    assert links(text) == ["https://a.org", URL]
    assert drop_links(text, [URL]) == "<https://a.org>"
    assert drop_links(text, ["https://a.org"]) == URL


def test_an_address_is_replaced_however_it_was_escaped():
    text = rf"[a]({URL}?utm\_x=1) {URL}?utm_x=1. <{URL}?utm_x=1|b> `{URL}?utm_x=1`"
    (found,) = links(text)
    assert replace_links(text, {found: URL}) == f"[a]({URL}) {URL}. <{URL}|b> `{found}`"


def test_a_label_that_names_its_own_site_is_no_second_address():
    text = f"[www.b.org]({URL})"
    assert links(text) == [URL]
    assert drop_links(text, [URL]) == ""


@pytest.mark.parametrize(
    "text", [f"ht[tps]({URL})://c.org", f"[a]<{URL}>(//c.org)", f"<{URL}>```\n```\nhttps://c.org\n```"]
)
def test_removal_assembles_no_new_link(text):
    assert links(text) == [URL]
    assert links(drop_links(text, [URL])) == []


def test_a_text_built_to_keep_assembling_links_ends_as_code():
    text = "<ab" * 10 + "<ab:c>" + ":c>" * 10
    assert links(drop_links(text, links(text))) == []


def test_no_unwanted_link_survives_in_any_text():
    rng = random.Random(4)
    for text in jumbles(700):
        found = links(text)
        assert not _remote(drop_links(text, found)), text
        unwanted = rng.sample(found, len(found) // 2)
        assert set(links(drop_links(text, unwanted))) <= set(found) - set(unwanted), text


def _remote(text):
    """What a CommonMark reader could click: targets of links, and addresses outside code."""
    targets = [str(token.attrs.get("href") or token.attrs.get("src")) for token in tokens(text, "link_open", "image")]
    prose = [token.content for token in tokens(text, "text")]
    return [each for each in targets if each.lower().startswith(("http:", "https:", "mailto:", "www.", "//"))] + [
        each for each in prose if ".org" in each.lower().partition("://")[2][:5] and "http" in each.lower()
    ]


@pytest.mark.parametrize(
    ("text", "defused"),
    [
        (f"![A chart]({URL})", f"[A chart]({URL})"),
        (f"![]({URL})", f"[image]({URL})"),
        (f"!![a]({URL})", f"\\![a]({URL})"),
        (f"![a][1]\n\n[1]: {URL}", f"[a][1]\n\n[1]: {URL}"),
        ("Get [the chart](sandbox:/mnt/data/chart.png).", "Get the chart."),
        ("Here:\n\n![GDP](sandbox:/gdp.png)\n\nMore.\n\n**[Download it](sandbox:/gdp.png)**", "Here:\n\nMore."),
        ("Files:\n- [a](a.csv)\n\nMore.", "Files:\n\nMore."),
        ("![GDP](sandbox:/gdp.png)", "GDP"),
        ("![Sales](chart.png) [a](/tmp/a.csv) [b](file:///b) [c](C:\\c.txt)", "Sales a b c"),
        ("![Sales](<my chart.png>) ![](data:image/png;base64,AAAA)", "Sales"),
        (f"`![a]({URL})` a[i](x) <b>", f"`![a]({URL})` a[i](x) <b>"),
    ],
)
def test_images_become_links_and_local_links_become_labels(text, defused):
    assert defuse_images(text) == defused


def test_no_image_survives_in_any_text():
    for text in jumbles(500, ["!", "![a]", "![", "[", "]", f"({URL})", "(a.png)", "`", "\\", "\n\n", f"[a]: {URL}\n"]):
        assert not tokens(defuse_images(text), "image"), text


def test_only_prose_is_changed():
    text = "a `b` c\n\n```\nd\n```\n> e ``f`g`` \\`h`"
    assert map_prose(text, str.upper) == "A `b` C\n\n```\nd\n```\n> E ``f`g`` \\`H`"


def test_all_that_commonmark_shows_as_prose_is_changed():
    for text in jumbles(500):
        assert map_prose(text, str) == text
        changed = map_prose(text, lambda prose: prose.replace("word", "WORD"))
        assert not any("word" in token.content for token in tokens(changed, "text")), text


@pytest.mark.parametrize(
    ("text", "simple"),
    [
        (f"~~~sh\ncurl {URL}\n~~~\n", f"```sh\ncurl {URL}\n```\n"),
        (f"````\n```\n{URL}\n````", f"```\n``\u200b`\n{URL}\n```"),
        (f"it`s\n\n`{URL}`", f"it\\`s\n\n`{URL}`"),
        (f"见{URL}。然后", f"见<{URL}>。然后"),
        (f"{URL}`code`", f"<{URL}>`code`"),
        (f"({URL}). [{URL}]({URL})\n- a\n  ```\n  b\n  ```", None),
    ],
)
def test_code_and_addresses_are_respelled_for_discord(text, simple):
    assert simplify(text) == (simple or text)


def test_discord_finds_no_address_in_what_was_passed_as_code():
    # Discord reads from left to right with no notion of blocks: an escape, a fence, a code span or an address.
    discord = re.compile(r"\\[^\w\s]|```.+?```|(`+).*?[^`]\1(?!`)|(https?://[^\s<]+)", re.S)
    scraps = [f" {URL} ", "`", "``", "```", "\n```\n", "\n````\n", "\n~~~\n", "\n", "\n\n", "\n> ", "\n- ", "\\", "a"]
    for text in jumbles(500, scraps, longest=12):
        shown = simplify(drop_links(text, links(text)))
        assert not any(match[2] for match in discord.finditer(shown)), text


def test_cutting_exposes_no_address_that_was_code():
    text = f"Intro words. `{URL} and {URL}` more.\n\n- item\n  - inner\n    ```\n" + f"    {URL}\n" * 5 + "    ```"
    for limit in range(30, 150, 3):
        assert not any(links(part) for part in split(text, limit))


def test_a_persons_addresses_are_found_anywhere():
    text = f"Read `{URL}`, <https://c.org/x_(y)|this>, www.d.org and e.com. Not me@f.com, report.csv or Node.js. {URL}"
    assert addresses(text) == [URL, "https://c.org/x_(y)", "www.d.org", "e.com"]


@pytest.mark.parametrize(
    "spelling",
    [
        "http://B.ORG/café_(x)?q=a+b",
        "www.b.org/café_(x)/?q=a%20b#part",
        "HTTPS://www.b.org:443/caf%c3%a9_%28x%29?utm_source=chat&q=a+b&utm_medium=x",
    ],
)
def test_spellings_of_one_address_are_equal(spelling):
    assert canonical(spelling) == canonical("https://b.org/café_(x)?q=a+b")


def test_different_addresses_stay_different():
    different = [
        *(f"https://b.org/a{end}" for end in ["", "/b", "%2Fb", "%252Fb", "/B", "?q=1", "?q=2", "%3Fq=1", "?q=1&r"]),
        *["https://b.org/a?q=1%26r", "https://b.org:8080/a", "https://c.b.org/a", "https://b.org@c.org/a"],
        *["https://c.org\\@b.org/a", "ftp://b.org/a", "https://b.org/%ff", "https://b.org/%fe", "http://[bad", ""],
        *["https://b.org/a#)https://c.org", "https://b.org/a?utm_x= c.org/d"],
    ]
    assert len({canonical(url) for url in different}) == len(different)
