"""Several tables on one sheet."""

import re

import pytest

from tests.tables.samples import workbook

PRICES, STOCK = {"item": ["Cup", "Jug"], "price": [2, 5]}, {"item": ["Cup", "Jug"], "stock": [90, 40]}


@pytest.mark.parametrize(
    "text",
    [
        "item,price\nCup,2\nJug,5\n\nitem,stock\nCup,90\nJug,40\n",
        "item,price\nCup,2\nJug,5\nSource: the till\n\n\nIn store\n\nitem,stock\nCup,90\nJug,40\n",
        "item,price,,item,stock\nCup,2,,Cup,90\nJug,5,,Jug,40\n",
        "Shop\n\nitem,price,,,\nCup,2,,item,stock\nJug,5,,Cup,90\n,,,Jug,40\n",
    ],
)
def test_tables_that_are_set_apart_load_like_sheets(upload, text):
    file = upload(text)
    first, second = file.report.columns
    assert file.report.receipt.startswith("2 tables")
    assert file.columns() == PRICES
    assert second in file.warnings[0]
    assert (file.columns(first), file.columns(second), file.columns(1), file.warnings) == (PRICES, STOCK, STOCK, [])


def test_tables_are_listed_by_title(upload):
    file = upload("# Prices\nitem,price\nCup,2\nJug,5\n\n# From: May\n# Stock\nitem,stock\nCup,90\nJug,40\n")
    assert list(file.report.columns) == ["Prices", "Stock"]
    assert file.columns(header_row=8) == STOCK


def test_one_header_under_different_titles_makes_tables_that_stack(upload):
    file = upload(
        "".join(f"{name},(kg)\n\nitem,a,b,c,d,e,f,g,h,i\nCup{',2' * 9}\nJug{',5' * 9}\n\n" for name in ("May", "June"))
    )
    assert file.columns(["May (kg)", "June (kg)"])["sheet"] == ["May (kg)"] * 2 + ["June (kg)"] * 2


def test_a_sheet_keeps_its_name_and_position(upload):
    rows = [["item", "price"], ["Cup", 2], ["Jug", 5], [], ["Stock"], ["item", "stock"], ["Cup", 90], ["Jug", 40]]
    file = upload(workbook(May=rows, June=rows[:3]), "shop.xlsx")
    assert list(file.report.columns) == ["May", "June", "May: Stock"]
    assert (file.columns("May"), file.columns(1), file.columns("Stock")) == (PRICES, PRICES, STOCK)


@pytest.mark.parametrize(
    "text",
    [
        "item,a,b\nCup,2,7\nJug,5,1\n\nPot,3,3\nPan,9,4\n",
        "item,a,b\nCup,2,7\nJug,5,1\n\nPot,(S),(S)\nPan,9,4\n",
        "item,a,b\nCup,2,7\nJug,5,1\n\nitem,a,b\nPot,3,3\nPan,9,4\n",
        "item,a,,b,c\nCup,2,,7,1\nJug,5,,1,1\nPot,3,,3,8\nPan,9,,4,2\n",
        "item,a,b\n\nCup,2,7\n\nJug,5,1\n\nPot,3,3\n\nPan,9,4\n",
        "item,a,b\nCup,2,7\nJug,5,1\nPot,3,3\n\nPan,9,4\nNote: rounded\nSource: the till\nBy: the shop\n",
        "item,shelf\nCup,top\n\nJug,low\nPot,top\nPan,low\n",
    ],
)
def test_a_gap_alone_makes_no_second_table(upload, text):
    file = upload(text)
    assert (list(file.report.columns), file.columns()["item"]) == ([""], ["Cup", "Jug", "Pot", "Pan"])


@pytest.mark.parametrize("above", ["Ann,Rome,5\nBob,Oslo,6\n", ""])
@pytest.mark.parametrize(("mark", "doubted"), [("TBD", True), ("n/a", False)])
def test_a_word_among_the_figures_after_a_gap_heads_no_table(upload, above, mark, doubted):
    file = upload(f"name,city,amount\n{above}\nCy,Bern,{mark}\nDee,Kyiv,8\nEd,Lima,9\n")
    assert file.columns()["name"][-3:] == ["Cy", "Dee", "Ed"]
    assert any("header of another table" in warning for warning in file.warnings) == doubted
    file.load(header_row=1, text=[])
    assert file.warnings == []


def test_tables_that_were_joined_can_be_loaded_apart(upload):
    file = upload("item,price\nCup,2\nJug,5\n\nteam,staff\nOps,9\nDev,4\n")
    cells = re.search(r"cells='(.*?)'", file.report.warnings[0])[1]
    assert (file.columns(cells=cells), file.warnings) == ({"team": ["Ops", "Dev"], "staff": [9, 4]}, [])


def test_a_column_without_values_does_not_part_figures_from_their_labels(upload):
    file = upload(
        "kind,crop,,1983,1984,1985\ngrain,wheat,,..,19,23\ngrain,oats,,..,11,13\nroot,beet,,..,7,5\nAll,,,..,37,41\n"
    )
    assert file.columns(totals=True)["1984"] == [19, 11, 7, 37]


def test_a_comment_above_names_begins_a_table_however_short(upload):
    file = upload("# Time\nday,n\nMon,5\nTue,7\n\n# Sales\n# To: 2026\nday,sum\n\n# Pages\npage,views\nHome,15\n")
    assert [len(file.load(sheet=name)) for name in ("Time", "Sales", "Pages")] == [2, 0, 1]


@pytest.mark.parametrize("rows", ["a,10\nb,30\n\n# db\nc,55\nd,70", "Ann,Oslo\nBo,Rome\n\n# more\nCy,Bern\nDi,Kyiv"])
def test_a_comment_above_more_rows_begins_no_table(upload, rows):
    assert len(upload(f"name,value\n{rows}\n").report.columns) == 1


def test_tables_whose_headers_differ_in_the_first_cell_are_named_by_it(upload):
    file = upload("North,Jan,Feb\nCup,2,7\nJug,5,1\n\nSouth,Jan,Feb\nCup,3,3\nJug,9,4\n")
    assert (list(file.report.columns), file.columns("South")["Jan"]) == (["North", "South"], [3, 9])


def test_a_header_that_no_gap_sets_apart_is_named(upload):
    rows = "".join(f"Cup,{n},{n + 5},{2 * n}\n" for n in range(20, 40))
    file = upload(f"item,a,b,c\n{rows}Orders\norder,price,tax,fee\nJug,5,1,8\nPot,3,3,7\n")
    cells = re.search(r"another table: row 23.*cells='(.*?)'", " ".join(file.report.warnings), re.DOTALL)[1]
    assert (file.columns(cells=cells)["price"], file.warnings) == ([5, 3], [])


def test_sheets_that_are_described_together_keep_their_titles(upload):
    sheets = {f"T{n}": [["Census"], [title], ["area", "n"], ["Ash", 1], ["Elm", 5]] for n, title in enumerate("MW")}
    assert "'T0': M\n'T1': W" in upload(workbook(**sheets), "a.xlsx").report.profile


@pytest.mark.parametrize("short", ["Opening balance,,,,0,0", "", "4001,Fee,,Ann,1,2\n4002,Fee,,Bo,2,1"])
def test_each_section_under_one_header_is_a_whole_table_however_short(upload, short):
    long = "\n".join(f"{4_000 + n},Invoice,,Ann,{n * 7 % 40}.5,{n}" for n in range(30))
    sections = {"Bank": long, "Cash": short, "Rent": long, "Tax": short}
    file = upload("".join(f"{title}\nref,what,,user,debit,credit\n{rows}\n\n" for title, rows in sections.items()))
    assert {name: file.load(name).shape for name in file.report.columns} == {
        title: (len(rows.splitlines()), 5) for title, rows in sections.items()
    }


@pytest.mark.parametrize("first", ["Opening balance,-,-", "Travel,TBD,TBD"])
def test_a_row_that_opens_each_section_is_no_header(upload, first):
    frame = upload(f"item,in,out\nFee,3,1\n\n{first}\nRent,0,12\nPay,34,0\n\n{first}\nInk,0,7\nTips,5,0\n").load()
    assert (list(frame), len(frame)) == (["item", "in", "out"], 7)


def test_tables_side_by_side_stay_apart_in_each_month(upload):
    rows = "".join(f"Client {n},{300 + n * n},,Vendor {n},{51 + n**3}\n" for n in range(5))
    month = f"Income,Amount,,Expense,Cost\n{rows}Total,1530,,Vendor Y,77\n\n"
    file = upload("".join(f"{title}\n{month}" for title in ("Jan", "Feb", "Mar")))
    assert sorted(len(file.load(name)) for name in file.report.columns) == [5, 5, 5, 6, 6, 6]


def test_a_warning_tells_apart_titles_that_differ_late(upload):
    title = "Purchases on the company card of the sales team ending in"
    file = upload("".join(f"{title} {n}\nitem,n\nCup,2\nJug,5\nTotal,7\n\n" for n in (586, 691)))
    assert [warning.partition("”")[0][-3:] for warning in file.report.warnings] == ["586", "691"]


def test_more_sections_than_the_profile_can_name_are_stacked_as_it_says(upload):
    file = upload("".join(f"Account number {n} of the ledger\nitem,n\nCup,2\nJug,5\n\n" for n in range(60)))
    assert "sheet=range(60)" in file.report.profile
    assert file.load(sheet=range(60))["n"].sum() == 60 * 7


def test_names_that_count_up_may_also_be_among_the_figures(upload):
    file = upload("Ages\nwho,1,2,3\nMen,3,1,9\nWomen,2,8,3\n\nFloors\nwhat,1,2,3\nFlats,2,1,1\nShops,3,2,7\n")
    assert [len(file.load(name)) for name in ("Ages", "Floors")] == [2, 2]


def test_a_blank_column_does_not_part_long_rows_from_their_amounts(upload):
    rows = "".join(f"{4_000 + n},Invoice,,Ann,{n * 7 % 40}.5\n" for n in range(30))
    file = upload(f"ref,what,,user,debit\n{rows}")
    assert (list(file.load()), file.warnings) == (["ref", "what", "user", "debit"], [])
