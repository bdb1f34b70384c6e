import csv
import io
import random
import re

import pytest

from agents.spreadsheets import MAX_ROWS
from bot.markdown import align_tables, links, shorten_tables
from bot.markdown.tables import MAX_ALIGNED_WIDTH
from tests.markdown.samples import document, jumbles, table, tokens


def read_csv(data):
    assert data.startswith(b"\xef\xbb\xbf")
    return list(csv.reader(io.StringIO(data.decode("utf-8-sig"))))


def test_columns_line_up_with_wide_characters_and_numbers_to_the_right():
    text = "Before\n\n| City | GDP |\n|---|---|\n| 東京 | 1,234.5 |\n| **Málaga** | -7 |\nSource: none\n"
    assert align_tables(text).splitlines() == [
        *["Before", "", "```"],
        "City        GDP",
        "------  -------",
        "東京    1,234.5",
        "Málaga       -7",
        *["```", "Source: none"],
    ]


def test_a_table_too_wide_for_a_phone_is_listed_row_by_row():
    long = "x" * MAX_ALIGNED_WIDTH
    lines = align_tables(table(["Id", "Remark"], [[1, long], [2, "ok"]])).splitlines()
    assert lines == ["```", "Id      1", f"Remark  {long}", "", "Id      2", "Remark  ok", "```"]


def test_a_tables_links_stay_clickable():
    aligned = align_tables("| a | b |\n|---|---|\n| [Bank](https://a.org) | https://b.org/_x_/y |")
    assert links(aligned) == ["https://a.org", "https://b.org/_x_/y"]
    assert "Bank  https://b.org/_x_/y\n" in aligned


def test_cells_past_the_header_are_kept():
    assert "1  2  3" in align_tables("| a | b |\n|---|---|\n| 1 | 2 | 3 |")


@pytest.mark.parametrize("text", ["a | b - c", "```\n| a |\n|---|\n" + "| 1 |\n" * 30 + "```"])
def test_what_is_no_table_is_left_alone(text):
    assert align_tables(text) == text
    assert shorten_tables(text) == (text, [])


def test_aligning_any_answer_leaves_no_table_and_every_word():
    rng = random.Random(5)
    for text in [document(rng) for _ in range(25)] + jumbles(200):
        aligned = align_tables(text)
        assert not tokens(aligned, "table_open"), text
        assert align_tables(aligned) == aligned
        assert re.findall(r"w\d+", aligned) == re.findall(r"w\d+", text)


def test_a_long_table_becomes_a_preview_and_a_file():
    rows = [[f"ร้าน {n}", str(n)] for n in range(1200)]
    small = table(["a"], [[n] for n in range(MAX_ROWS)])

    text, files = shorten_tables(f"{small}\n\n{table(['Shop', 'Sales'], rows)}\n\nEnd.")

    note = "_The first 10 of 1,200 rows. The whole table is attached as CSV._"
    assert text == f"{small}\n\n{table(['Shop', 'Sales'], rows[:10])}\n\n{note}\n\nEnd."
    assert [read_csv(file) for file in files] == [[["Shop", "Sales"], *rows]]


def test_a_wide_table_keeps_its_first_columns():
    header = list("abcdefghijkl")
    text, (file,) = shorten_tables(table(header, [range(12)]))
    assert text.startswith(table(header[:6], [range(6)]) + "\n\n_The first 6 of 12 columns.")
    assert read_csv(file)[0] == header


@pytest.mark.parametrize(
    ("cell", "saved"),
    [
        *((formula, f"'{formula}") for formula in ["=1+1", "+A1", "-2+3", "@SUM(A1)", "-- none", "＝1"]),
        *((same, same) for same in ["-5", "-1.2e3", "+4.5%", "-1,234.50", "-$3", "2*3*4", "a_b_c", 'a, "b"', "-"]),
        ("**=1+1**", "'=1+1"),
        ("&#9;=1", "'=1"),
        ("`=A1`", "'=A1"),
        ("**−5**", "-5"),
        (r"*a* ~~b~~ c\|d &amp;<br>e", "a b c|d & e"),
        ("[Bank](https://a.org)", "Bank (https://a.org)"),
    ],
)
def test_in_a_spreadsheet_text_stays_text_and_numbers_stay_numbers(cell, saved):
    _, (file,) = shorten_tables(f"| {cell} |\n|---|\n" + f"| {cell} |\n" * 21)
    assert read_csv(file) == [[saved]] * 22


def test_any_plain_cell_comes_back_from_the_file():
    cells = [" ".join(f"x{text}".split()) for text in jumbles(300, [*'ab1 |\\*_`[]()<>&#;~\n,"', "&amp;", "<br>"])]
    _, (file,) = shorten_tables(table(["text", "n"], [[cell, 1] for cell in cells]))
    assert read_csv(file)[1:] == [[cell, "1"] for cell in cells]


def test_long_names_wrap_so_that_a_table_of_figures_stays_a_table():
    table = "| Region | Revenue last year | Revenue this year | Growth in percent |\n|-|-|-|-|\n"
    table += "| North | 1,200 | 1,500 | 25 |"
    assert align_tables(table).splitlines()[-2].split() == ["North", "1,200", "1,500", "25"]
