"""Finding the table in a text file: separators, encodings, headers."""

import pytest

SALES = {"city": ["Oslo", "Rome"], "sales": [1, 2]}


def test_semicolons_with_decimal_commas(upload):
    file = upload("a;b\nx;1,5\ny;2,5\n")
    assert file.load()["b"].sum() == 4.0
    assert file.warnings == []


@pytest.mark.parametrize(
    "text",
    [
        "city,sales\r\nOslo,1\r\nRome,2",
        "city,sales\rOslo,1\rRome,2\r",
        "\ufeffcity\tsales\nOslo\t1\nRome\t2\n",
        "sep=|\ncity|sales\nOslo|1\nRome|2\n",
        '"city"; "sales"\n"Oslo"; "1"\n"Rome"; "2"\n',
        "city ,sales,\n\n Oslo ,1,\n   \nRome,2,\n,,\n",
        "Sales by city\n\ncity,sales\nOslo,1\nRome,2\n",
        "Sales, 2026\ncity;sales\nOslo;1\nRome;2\n",
        "Sales by city,\nIn units,\ncity,sales\nOslo,1\nRome,2\n",
        "Report:,Sales\nExported:,2026-01-05\ncity,sales\nOslo,1\nRome,2\n",
        "# Exported: 2026-01-05\n# Source: till\ncity,sales\nOslo,1\nRome,2\n",
        "city,sales\n,(units)\nOslo,1\nRome,2\n",
        "city,sales\n----,-----\nOslo,1\nRome,2\n",
        "```csv\ncity,sales\nOslo,1\nRome,2\n```\n",
        "| city | sales |\n|---|---:|\n| Oslo | 1 |\n| Rome | 2 |\n",
    ],
)
def test_one_table_however_it_is_saved(upload, text):
    file = upload(text)
    assert file.columns() == SALES
    assert file.warnings == []


@pytest.mark.parametrize(
    ("word", "encoding", "named"),
    [
        ("Москва", "cp1251", "Windows-1251"),
        ("España", "cp1252", "Windows-1252"),
        ("Málaga", "utf-16", "UTF-16"),
        ("5−3", "utf-8", "UTF-8"),
        ("서울특별시 강남구", "cp949", "CP949"),
        ("北京 上海 广州 深圳 电脑 手机 服装 食品", "gb18030", "GB18030"),
        ("กรุงเทพมหานคร", "cp874", "Windows-874"),
    ],
)
def test_the_encoding_is_found_and_named(upload, word, encoding, named):
    file = upload(f"city,sales\n{word},1\n".encode(encoding))
    assert file.columns()["city"] == [word]
    assert named in file.report.receipt


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("name\nAnna\nJohann\n", {"name": ["Anna", "Johann"]}),
        ("name\nLind, Anna\nBerg, Jo\n", {"name": ["Lind, Anna", "Berg, Jo"]}),
        ("price\n1,5\n2,25\n3\n", {"price": [1.5, 2.25, 3]}),
        ("price\n$1,200.50\n$2,000.00\n", {"price": [1200.5, 2000]}),
        ("Prices\n\nprice\n1\n2\n", {"price": [1, 2]}),
        ("# Source: till\nprice\n1\n2\n", {"price": [1, 2]}),
    ],
)
def test_one_column_stays_one_column(upload, text, expected):
    assert upload(text).columns() == expected


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("country,2024,2025\nNO,1950,2100\nIT,3,4\n", ["country", "2024", "2025"]),
        ("country,2026-01-31,2026-02-28\nNO,1,2\nIT,3,4\n", ["country", "2026-01-31", "2026-02-28"]),
        (",sales\nOslo,1\nRome,2\n", ["column 1", "sales"]),
        ("a,a,,b\n1,2,3,4\n5,6,7,8\n", ["a", "a (2)", "column 3", "b"]),
        ('"net\nsales",b\n1,2\n3,4\n', ["net sales", "b"]),
        (
            "city,2025,,2026,\n,Q1,Q2,Q1,Q2\nOslo,1,2,3,4\nRome,5,6,7,8\n",
            ["city", "2025 Q1", "2025 Q2", "2026 Q1", "2026 Q2"],
        ),
        (
            ",Plan,,Actual,\ncity,Q1,Q2,Q1,Q2\nOslo,1,2,3,4\nRome,5,6,7,8\n",
            ["city", "Plan Q1", "Plan Q2", "Actual Q1", "Actual Q2"],
        ),
        ("Account,123\nPeriod,May\n\ncity,a,b,c\nOslo,1,2,3\nRome,4,5,6\n", ["city", "a", "b", "c"]),
        ("id,note,remark,extra,more\n1,,,,\n2,late,,,\n", ["id", "note", "remark", "extra", "more"]),
        ("name,team\nAnna,\nJo,Red\n", ["name", "team"]),
    ],
)
def test_column_names(upload, text, names):
    file = upload(text)
    frame = file.load()
    assert (list(frame), len(frame), file.warnings) == (names, 2, [])


def test_titles_are_reported_not_lost(upload):
    report = upload("Sales in thousands\n\ncity,sales\nOslo,1\n").report
    assert "below 1 title row" in report.receipt
    assert "Sales in thousands" in report.profile


def test_a_table_without_a_header_keeps_its_first_row(upload):
    file = upload("Oslo,1.5\nRome,2.5\n")
    assert file.columns() == {"column 1": ["Oslo", "Rome"], "column 2": [1.5, 2.5]}
    assert "header_row=1" in file.warnings[0]
    assert (len(file.load(header_row=0)), file.warnings) == (2, [])
    assert file.columns(header_row=1) == {"Oslo": ["Rome"], "1.5": [2.5]}


def test_details_as_wide_as_the_table_are_named_when_left_out(upload):
    file = upload("Report,Sales\nExported,2026-01-05\n\ncity,sales\nOslo,1\nRome,2\n")
    assert file.columns() == SALES
    assert "Row 4 was taken as the header" in file.warnings[0]
    assert (file.columns(header_row=4), file.warnings) == (SALES, [])


def test_an_empty_row_does_not_start_a_new_table(upload):
    assert len(upload("name,team\nAnna,Red\n\nJo,Blue\nKim,Red\n").load()) == 3


def test_a_row_with_too_many_cells_is_kept_and_named(upload):
    file = upload("city,sales\nOslo,1\nRome,2,500\nBern,3\n")
    assert len(file.load()) == 3
    assert "row 3" in file.warnings[0]


def test_a_stray_quotation_mark_swallows_no_rows(upload):
    file = upload('item,n\n"pipe,1\nnut,2\n"two\nlines",3\n5" bolt,4\n"Big" washer,5\n')
    assert file.columns() == {"item": ['"pipe', "nut", "two\nlines", '5" bolt', "Big washer"], "n": [1, 2, 3, 4, 5]}
    assert "row 2" in file.warnings[0]


def test_a_first_row_of_counting_numbers_is_data_unless_it_stands_beside_labels(upload):
    assert len(upload("1,2,3\n4,5,6\n7,8,9\n").load()) == 3
    assert list(upload("week,1,2,3\nOslo,4,5,6\nRome,7,8,9\n").load()) == ["week", "1", "2", "3"]


def test_a_second_table_below_the_first_is_pointed_out(upload):
    (warning,) = upload("city,sales\nOslo,1\nRome,2\n\nproduct,units\nNut,3\nBolt,4\n").report.warnings
    assert "row 5" in warning and "second table" in warning
