"""Inputs that make a careless parser quadratic. At this size that would run into the suite's time-out."""

import pytest

from bot import markdown

SIZE = 400_000


@pytest.mark.parametrize(
    ("start", "repeated", "end"),
    [("", "x", ""), ("```\n", "x", ""), ("| a | b |\n|---|---|\n| 1 | ", "x", " |"), ("http://a.org/", "(x", "")],
    ids=["line", "code", "cell", "address"],
)
def test_an_endless_line_is_cut_up_whole(start, repeated, end):
    text = start + repeated * (SIZE // len(repeated)) + end
    parts = markdown.split(text, 12_000)
    assert max(map(len, parts)) <= 12_000
    assert "".join(parts).count("x") == text.count("x")


@pytest.mark.parametrize("repeated", ["[", "[a](", '[a](b "', "<ab:", "a.", "<1", "-"])
def test_a_link_is_found_after_any_amount_of_open_markup(repeated):
    text = repeated * (SIZE // 10 // len(repeated)) + " https://a.org"
    assert markdown.links(text) == ["https://a.org"]
    assert markdown.escape(text).endswith(" https://a.org")
    assert text.startswith(markdown.safe_prefix(text))
