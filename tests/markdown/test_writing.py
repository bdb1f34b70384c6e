import pytest

from bot.markdown import escape, fence, link, links
from tests.markdown.samples import COMMONMARK, jumbles, shown


@pytest.mark.parametrize(
    "text",
    [
        "sales_2024.csv (3.5 MB) - done!",
        "2 * 3 < 7 & ~5 > -1",
        "-5 is #1",
        r"C:\data",
        "https://a.org/_x_/~y~z",
        "a | b",
    ],
)
def test_harmless_text_is_not_escaped(text):
    assert escape(text) == text


def test_markup_of_either_platform_is_escaped():
    assert escape("a__b ||c|| <@U1>\n-# d\n1. e") == "a\\_\\_b \\|\\|c\\|\\| \\<@U1>\n\\-# d\n1\\. e"


def test_any_escaped_text_shows_as_itself():
    for text in jumbles(700):
        types = {token.type for token in COMMONMARK.parse(escape(text))}
        assert types <= {"paragraph_open", "inline", "paragraph_close"}, text
        assert shown(escape(text)) == "".join(text.split()), text


def test_nothing_closes_a_fence_from_inside():
    for text in jumbles(200, ["`", "```", "\n", "~~~", "a", " "]):
        block = fence(text, "py")
        (token,) = COMMONMARK.parse(block)
        assert (token.info, token.content.replace("\u200b", "")) == ("py", text.removesuffix("\n") + "\n")
        assert block.count("```") == 2


def test_a_language_cannot_carry_markup():
    assert fence("x", "py\n```\n@everyone") == "```\nx\n```"


def test_a_link_holds_any_title_and_address():
    written = link("A [draft]\n*title*", "https://a.org/a b)")
    assert shown(written) == "A[draft]*title*"
    assert links(written) == ["https://a.org/a%20b%29"]
    assert link("", "https://a.org") == "<https://a.org>"
