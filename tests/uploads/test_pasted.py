import csv
import io
import random

import pytest

from bot.markdown.pasted import as_csv, pasted_tables, with_tables_as

SALES = [["region", "sales"], ["north", "1200"], ["south", "3550"]]
NOT_TABLES = [
    "Hi, can you help?\nWell, it is late, and I am tired.\nThanks, Sam",
    "In 2020, sales rose 5%\nIn 2021, they fell 3%\nIn 2022, they rose 8%",
    "hi,can you help\nyes,what is it\nok,thanks",
    "Rent 1,200\nFood 3,400\nTravel 12,000",
    "1,200,000\n3,400,000\n950,000",
    "Miete 12,50\nEssen 3,40\nReise 1,5",
    "- apples,3\n- pears,4\n- plums,5",
    "1.\tOpen the file\n2.\tAdd it up\n3.\tSend it",
    "•\tNorth\n•\tSouth",
    "def f(x):\n\tif x:\n\t\treturn 1\n\treturn 2",
    "type User struct {\n\tName\tstring\n\tAge\tint\n}",
    "x = 1\t# one\ny = 2\t# two",
    "plot(1,2,3)\nplot(4,5,6)\nplot(7,8,9)",
    "[1,2,3],\n[4,5,6],\n[7,8,9]",
    '{"a":1,"b":2,"c":3}\n{"a":4,"b":5,"c":6}\n{"a":7,"b":8,"c":9}',
    "SELECT\n  id,\n  name,\n  total\nFROM t",
    "int a;\nint b;\nint c;",
    "a=1;b=2;c=3\nd=4;e=5;f=6",
    "cat a | sort\ncat b | uniq\ncat c | wc -l",
    "```python\na,b\n1,2\n3,4\n```",
    "```\nrun this\na,b\n1,2\n3,4\n```",
    "Traceback\n\tat a.b(C.java:1)\n\tat d.e(F.java:2)",
    "a,b,c",
    "Hi team, add these\nAnn, 31\nBob, 40\nCy, 5",
    "\n".join(f"import os,module{n}" for n in range(9)),
    "Title\n---\nText | more",
]


def lifted(text):
    tables = pasted_tables(text)
    return with_tables_as(text, ((table, "@") for table in tables)), [table.rows for table in tables]


@pytest.mark.parametrize("text", NOT_TABLES)
def test_prose_lists_and_code_are_not_tables(text):
    assert pasted_tables(text) == pasted_tables(f"Please, look at this:\n{text}\nThanks, Sam") == []


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("Hi, sum this\nregion,sales\nnorth,1200\nsouth,3550\nThanks, Sam", "Hi, sum this\n@\nThanks, Sam"),
        ("Hi, sum this\nregion, sales\nnorth, 1200\nsouth, 3550\nThanks, Sam!", "Hi, sum this\n@\nThanks, Sam!"),
        ("region,sales\nnorth,1200\nsouth, 3550", "@"),
        ("region\tsales\nnorth\t1200\nsouth\t3550\nthanks", "@\nthanks"),
        ("```\n region | sales\n---+---\n north | 1200\n south | 3550\n(2 rows)\n```", "```\n@\n(2 rows)\n```"),
        ("Add these up: region\tsales\r\nnorth\t1200\r\nsouth\t3550", "Add these up: @"),
        ("Sum ```region,sales\nnorth,1200\nsouth,3550``` please", "Sum @ please"),
        ("```csv\nregion;sales\nnorth;1200\nsouth;3550", "@"),
        ("region | sales\n:--|--:\nnorth | 1200\n**south** | **3550**\nWhy?", "@\nWhy?"),
        ("|region|sales|\n|north|1200|\n|south|3550|", "@"),
        (" region | sales\n--------+------\n north  |  1200\n south  |  3550\n(2 rows)", "@\n(2 rows)"),
        ("```\n+--+--+\n| region | sales |\n+--+--+\n| north | 1200 |\n| south | 3550 |\n+--+--+\n```", "@"),
    ],
)
def test_a_table_is_found_as_people_paste_it(text, left):
    assert lifted(text) == (left, [SALES])


@pytest.mark.parametrize("between", ["\n\n", "\nAnd for March:\n"])
def test_a_new_header_starts_a_new_table(between):
    assert lifted(between.join(["region\tsales\nnorth\t1200\nsouth\t3550"] * 2)) == (f"@{between}@", [SALES] * 2)


@pytest.mark.parametrize("separator", "\t,;")
@pytest.mark.parametrize("above", ["", "Hi\n"])
def test_a_question_that_runs_into_the_first_cell_stays_a_question(separator, above):
    assert lifted(f"{above}what is the total of {written(SALES, separator)}") == (
        f"{above}what is the total of @",
        [SALES],
    )


def test_a_question_may_stand_before_the_first_bar():
    assert lifted(f"sum this {written(SALES, '|')}") == ("sum this@", [SALES])


@pytest.mark.parametrize("first", ["sum by region", "summarise region", "sum this ", "Total? region", "Totals?"])
@pytest.mark.parametrize("separator", "\t,")
def test_a_few_words_that_may_be_a_heading_are_also_left_in_the_message(first, separator):
    rows = [[first, "sales"], ["New York City", "90"], *SALES[1:]]
    assert lifted(written(rows, separator)) == (f"{first}@", [rows])


def test_a_question_may_have_a_cell_to_itself():
    question = "Total sales?"
    assert lifted(f"{question}\t" + written(SALES, "\t")) == (f"{question}@", [SALES])


def test_long_first_cells_are_no_question_if_others_are_as_long():
    rows = [["How did you hear of us", "Would you come to us again"], ["radio", "1"], ["friend", "0"]]
    assert lifted(written(rows, "\t")) == ("@", [rows])


def test_blank_short_and_ragged_rows_stay_in_their_table():
    rows = [["", "Q1", "Q2"], ["a", "1", "2"], [""], ["b", "3", "4"], ["Others"], ["c", "5"], ['5" nail', '"x"', "6"]]
    assert lifted("\n".join(map("\t".join, rows))) == ("@", [rows])


def test_a_last_row_whose_empty_cells_were_trimmed_stays_in_its_table():
    assert lifted("name\tscore\nAnn\t1\nBob\t")[1] == [[["name", "score"], ["Ann", "1"], ["Bob", ""]]]


@pytest.mark.parametrize("question", ["Which is over 1,000?", "Which are over $1,500", "Hi, is 1,000 much"])
@pytest.mark.parametrize("form", ["{0}\n{1}", "{1}\n{0}", "{1}\n\n{0}", "{0}\n{1}\n{0}"])
@pytest.mark.parametrize("comma", [",", ", "])
def test_an_amount_in_a_question_makes_no_row(question, form, comma):
    assert lifted(form.format(question, "\n".join(map(comma.join, SALES)))) == (form.format(question, "@"), [SALES])


@pytest.mark.parametrize(
    ("text", "separator", "left"),
    [
        ("name, age\nAnn, unknown\nBob, 45\nCid, 28", ", ", "name, age\n@"),
        ("name, age\nBob, 45\nCid, 28\nDan, unknown", ", ", "@\nDan, unknown"),
        ("name\tq1\tq2\nAnn\t1\nCid\t3\t4\nDan", "\t", "@\nDan"),
        ("name\tq1\nAnn\t1\nCid\t3 which is more?", "\t", "@\nCid\t3 which is more?"),
        ("item,cost\nRent,900\nFood,30\nFlat no 2,300", ",", "@\nFlat no 2,300"),
    ],
)
def test_a_row_that_may_be_prose_is_also_left_in_the_message(text, separator, left):
    rows = [line.split(separator) for line in text.split("\n")]
    assert lifted(text) == (left, [rows])
    assert lifted(f"```\n{text}\n```") == ("@", [rows])


def test_a_header_may_be_spaced_unlike_its_rows():
    assert lifted("region, sales\nnorth,1200\nsouth,3550\neast,9") == ("region, sales\n@", [[*SALES, ["east", "9"]]])


def test_a_table_with_two_possible_headers_stays_in_the_message():
    assert pasted_tables("first name, age\nAnn, unknown\nBob, 45\nCid, 28") == []


def test_a_row_of_words_after_a_blank_line_heads_no_new_file():
    rows = [["item", "cost"], ["Rent", "TBD"], ["Food", "300"], [""], ["Travel", "TBD"], ["Books", "40"]]
    assert lifted(written(rows, "\t")) == ("@", [rows])


def test_the_separator_is_kept_where_it_decides_how_numbers_are_read():
    assert as_csv([["a", "1,200"]]) == 'a,"1,200"\r\n'
    assert as_csv([["a", "1.200"]]) == "a\t1.200\r\n"
    assert as_csv([["a", "1,5"]], ";") == "a;1,5\r\n"


def written(rows, style):
    if style == "|":
        lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in rows]
        return "\n".join([lines[0], "|" + "---|" * len(rows[0]), *lines[1:]])
    if style in ("-|-", "-+-"):  # Without outer bars, as Markdown allows and as psql prints.
        lines = [" " + " | ".join(cell.replace("|", "\\|") for cell in row) for row in rows]
        return "\n".join([lines[0], style.join(["--"] * len(rows[0])), *lines[1:]])
    if style == "\t":  # As a spreadsheet copies cells.
        quoted = [['"' + c.replace('"', '""') + '"' if "\n" in c else c for c in row] for row in rows]
        return "\n".join(map("\t".join, quoted))
    out = io.StringIO()
    csv.writer(out, delimiter=style, lineterminator="\n").writerows(rows)
    return out.getvalue().removesuffix("\n")


def test_no_cell_is_lost_or_changed():
    words = ["north", "Smith, Jo", "a;b", 'say "hi"', "", "007", "1,200", "=A1", "東京", "a|b", "(n/a)", "two\nlines"]
    for seed in range(600):
        rng = random.Random(seed)
        style, width = rng.choice([*"\t,;|", "-|-", "-+-"]), rng.randint(1, 5)
        cells = words if style in "\t,;" else words[:-1]
        rows = [["id", *(f"col {n}" for n in range(width)), "amount"]]
        rows += [[f"r{n}", *rng.choices(cells, k=width), str(rng.randint(-9, 999))] for n in range(rng.randint(2, 9))]
        for row in rng.sample(rows, rng.randint(0, 2)):
            row[0] = "" if any(row[1:-1]) else row[0]  # Lines with one cell each would be no table.
        if rng.random() < 0.3 and len(rows) > 3:
            rng.choice(rows[1:])[-1] = "TBD"
        table = rng.choice(["{}", "```\n{}\n```", "```{}```"]).format(written(rows, style))
        before, after = rng.choice(["", "Hi, what is this?\n", "Total\n\n"]), rng.choice(["", "\nThanks, Sam", "\n\nx"])
        assert lifted(before + table + after) == (f"{before}@{after}", [rows]), seed
        [found] = pasted_tables(table)
        stored = csv.reader(io.StringIO(as_csv(found.rows, found.separator)), delimiter=";" if style == ";" else ",")
        assert list(stored) == rows, seed


def test_any_text_keeps_its_words_in_the_question_or_in_a_table():
    marks = ["\t", ",", ";", "|", "\n", "\n", "\r\n", '"', "```", " ", "---", ": ", ", ", "\r", "-+-"]
    for seed in range(3000):
        rng = random.Random(seed)
        used = [*rng.sample(marks, 3), "\n"]
        words = [rng.choice(["w{}x", "9{}9"]).format(f"{n:02}") for n in range(rng.randint(0, 24))]
        text = "".join(word + "".join(rng.choices(used, k=rng.choice([1, 1, 2]))) for word in words)
        left, tables = lifted(text)
        kept = left + " ".join(cell for rows in tables for row in rows for cell in row)
        edges = " ".join(
            cell for rows in tables for row in (*rows[:2], *rows[-3:]) for cell in row
        )  # May be prose too.
        assert all(1 <= kept.count(word) <= 1 + (word in edges) for word in words), seed


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("region,sales\nN,1\nS,2\nas of March 3, 2026", "region", "S"),
        ("region,sales\nN,1\nS,2\n\nThe budget is 5,000.\nOur target is 7,000.", "region", "S"),
        ("Hi, sum this\nregion,2024\nN,1\nS,2", "region", "S"),
        ("Hi, Threadcrew\nname, age\nAnn, 31\nBob, 40\nCy, 5", "name", "Cy"),
        ("item,price\nWidget,200\nGadget,300\nBig Blue Phone 15,999", "item", "Big Blue Phone 15"),
    ],
)
def test_a_table_ends_where_its_rows_do(text, first, last):
    [table] = pasted_tables(text)
    assert (table.rows[0][0], table.rows[-1][0]) == (first, last)
