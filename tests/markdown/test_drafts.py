import pytest

from bot.markdown import links, safe_prefix
from tests.markdown.samples import jumbles


@pytest.mark.parametrize(
    ("draft", "safe"),
    [
        ("It grew by 3", "It grew by "),
        ("See https://a.org/pa", "See "),
        ("See [the World", "See "),
        ("See [the World Bank]", "See "),
        ("See ![the [1] chart](https://a.org/x_(y) 'A ti", "See "),
        ("See [the page](https://a.org) an", "See [the page](https://a.org) "),
        ("Hi <@U1|some na", "Hi "),
        ("Hi @every", "Hi "),
        ("Run `curl https://a.org ", "Run "),
        ("If x < 5 or y <3 then ", "If x < 5 or y <3 then "),
        ("In [0, 1) it holds\nand ", "In [0, 1) it holds\nand "),
        ("今天天气很好", "今天天气很好"),
        ("ผลิตภัณฑ์มวลรวม", "ผลิตภัณฑ์มวลรวม"),
        ("请见htt", "请见"),
        ("请见https://a.org/中文", "请见"),
        ("请见https://a.org/中文。然后", "请见https://a.org/中文。然后"),
    ],
)
def test_what_is_half_written_is_held_back(draft, safe):
    assert safe_prefix(draft) == safe


def test_a_bracket_that_never_closes_does_not_stall_the_draft():
    draft = "In [0, 1) " + "it holds " * 50
    assert safe_prefix(draft) == draft


def test_the_safe_prefix_of_any_text_only_grows():
    for text in jumbles(300):
        shown = ""
        for end in range(len(text) + 1):
            now = safe_prefix(text[:end])
            assert now.startswith(shown) and text[:end].startswith(now), text[:end]
            shown = now


def test_no_address_is_ever_shown_in_part():
    scraps = [
        "[a b](https://a.org/x_(y))",
        "<https://b.org/p|a b>",
        " https://c.org/页面 ",
        "见www.d.org/页。",
        "中",
        " ",
    ]
    for text in jumbles(30, scraps, longest=6):
        whole = set(links(text))
        assert all(set(links(safe_prefix(text[:end]))) <= whole for end in range(len(text))), text
