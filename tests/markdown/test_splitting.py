import random
import re

import pytest

from bot.markdown import align_tables, links, split
from tests.markdown.samples import document, jumbles, tokens


def test_a_short_text_is_one_part_and_a_blank_one_is_none():
    assert split("Hello, **you**.\n", 100) == ["Hello, **you**.\n"]
    assert split(" \n", 100) == []


@pytest.mark.parametrize(("limit", "render"), [(12_000, str), (2_000, align_tables)])
def test_a_long_answer_with_code_and_a_table_arrives_whole(limit, render):
    code = [f"    total_{n} = compute({n})" for n in range(500)]
    rows = [f"| region {n} | {n * 7} |" for n in range(600)]
    text = "\n".join(
        ["Intro.", "", "```python", *code, "```", "", "| Region | Sales |", "|---|---|", *rows, "", "End."]
    )

    parts = split(text, limit, render=render)

    assert all(len(render(part)) <= limit and part.count("```") % 2 == 0 for part in parts)
    assert "".join(token.content for part in parts for token in tokens(part, "fence")).splitlines() == code
    assert {token.info for part in parts for token in tokens(part, "fence")} == {"python"}
    assert [line for part in parts for line in part.splitlines() if "region" in line] == rows
    assert all("| Region | Sales |\n|---|---|\n| region" in part for part in parts if "region" in part)
    assert parts[0].startswith("Intro.")
    assert parts[-1].endswith("End.")
    assert len(parts) <= len(render(text)) // limit + 3


@pytest.mark.parametrize(
    ("text", "limit", "parts"),
    [
        ("One two three.\n\nFour.\nFive six seven.", 30, ["One two three.", "Four.\nFive six seven."]),
        ("One two three\nFour. Five six seven.", 30, ["One two three", "Four. Five six seven."]),
        ("One two three. Four five six seven.", 30, ["One two three.", "Four five six seven."]),
        ("One two three four", 15, ["One two three", "four"]),
        ("今天天气很好。我们去公园散步吧。", 12, ["今天天气很好。", "我们去公园散步吧。"]),
        ("See [one two three](https://a.org) now", 31, ["See", "[one two three](https://a.org)", "now"]),
        ("Do run `one two three` now", 18, ["Do run", "`one two three`", "now"]),
        ("Some words.\n\n## Title\n\nMore words here.", 30, ["Some words.", "## Title\n\nMore words here."]),
        ("Hi.\n```\none\ntwo\nthree\n```", 22, ["Hi.", "```\none\ntwo\nthree\n```"]),
    ],
)
def test_cuts_fall_at_the_best_place(text, limit, parts):
    assert split(text, limit) == parts


@pytest.mark.parametrize("grapheme", ["👨‍👩‍👧‍👦", "🇩🇪", "e\u0301", "น้ำ"])
def test_a_grapheme_is_never_cut(grapheme):
    parts = split(grapheme * 40, 25)
    assert "".join(parts) == grapheme * 40
    assert all(not part.replace(grapheme, "") for part in parts)


@pytest.mark.parametrize(("opening", "closing"), [("| a | b |\n|---|---|\n", ""), ("```python\n", "\n```")])
def test_a_row_or_line_of_code_that_fits_is_never_cut(opening, closing):
    rows = ["| one two | three four |"] * 3
    for limit in range(45, 100):
        parts = split(opening + "\n".join(rows) + closing + "\n\nEnd.", limit)
        assert [line for part in parts for line in part.splitlines() if "one" in line or "four" in line] == rows


def test_code_that_was_left_open_is_closed():
    assert split("Here:\n```py\nx = 1", 100) == ["Here:\n```py\nx = 1\n```"]


def test_an_address_in_an_endless_code_span_stays_code():
    parts = split("`" + "https://a.org " * 30 + "`", 100)
    assert "".join(parts).count("https://a.org") == 30
    assert not any(links(part) for part in parts)


def test_an_endless_cell_goes_on_in_its_own_column():
    parts = split("| a | b |\n|---|---|\n| x | " + "word " * 100 + "|", 120)
    rows = [[token.content for token in tokens(part, "inline")] for part in parts]
    assert all(row[:2] == ["a", "b"] and "word" not in row[2] for row in rows)
    assert sum(row[3].count("word") for row in rows) == 100


def test_a_header_too_long_to_repeat_loses_nothing():
    parts = split("| " + "name " * 100 + "| b |\n|---|---|\n" + "| row | 2 |\n" * 50, 200)
    assert ("".join(parts).count("name"), "".join(parts).count("row")) == (100, 50)
    assert len(parts) < 10


def test_one_table_a_part():
    table = "| a |\n|---|\n| 1 |"
    assert split(f"{table}\n\nand\n\n{table}\n\nend", 1000, one_table=True) == [f"{table}\n\nand", f"{table}\n\nend"]


def test_a_limit_that_nothing_fits_is_an_error():
    with pytest.raises(ValueError, match="no room"):
        split("text", 5, render=lambda part: part + "footer")


def test_any_answer_is_cut_into_parts_that_fit_and_keep_its_structure():
    def numbered(text, *types):
        return re.findall(r"w\d+", " ".join(token.content for token in tokens(text, *types)))

    rng = random.Random(2)
    for _ in range(60):
        text, limit, one_table = document(rng), rng.randint(120, 700), rng.random() < 0.5
        render = rng.choice([str, align_tables, lambda part: part.replace("w", "ww")])
        parts = split(text, limit, render=render, one_table=one_table)

        assert all(len(render(part)) <= limit for part in parts)
        assert re.findall(r"w\d+", " ".join(parts)) == re.findall(r"w\d+", text)
        assert [word for part in parts for word in numbered(part, "fence")] == numbered(text, "fence")
        assert "\n".join(parts).count("[see this](https://a.org/page)") == text.count("[see this]")
        for part in parts:
            assert (part.count("```") + part.count("~~~")) == 2 * len(tokens(part, "fence"))
            assert len(tokens(part, "tr_open")) == len(re.findall(r"^(?:> )?\| ", part, re.M))
            assert not one_table or len(tokens(part, "table_open")) <= 1


def test_malformed_text_still_fits_and_loses_no_letter():
    rng = random.Random(3)
    for text in jumbles(300, longest=60):
        limit = rng.randint(20, 120)
        parts = split(text, limit, render=align_tables)
        assert all(part.strip() and len(align_tables(part)) <= limit for part in parts)
        letters = iter("".join(parts))
        assert all(letter in letters for letter in text if letter.isalpha())
