"""Finding the table in a text file: separators, encodings, headers."""

import re
from pathlib import Path

import pytest

from agents.errors import FileError
from tests.tables.samples import workbook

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
        ("Třebíč a Děčín", "cp1250", "Windows-1250"),
        ("東京都の店舗", "cp932", "CP932"),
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
        (",,Sales report,\n\nname,,a,b\nAnn,x,1,5\nBo,y,2,9\n", ["name", "column 2", "a", "b"]),
        ("Budget\nitem,2025\nRent,1500\nPay,2400\n", ["item", "2025"]),
        ("Rates:,1.5,2.5\nname,a,b,c\nAnn,1,5,3\nBo,2,9,4\n", ["name", "a", "b", "c"]),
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


@pytest.mark.parametrize(
    ("text", "rows", "doubted"),
    [
        ("Ann,1950\nBob,1500\nCy,1700\n", 3, True),
        ("Ann,1950\nBob,900\nCy,850\n", 2, True),
        ("Income,Amount\nIncome,2000\nRent,800\nFood,300\n", 2, True),
        ("item,2025\nRent,1500\nPay,2400\n", 2, True),
        ("item,2025\nRent,15\nPay,24\n", 2, False),
        ("item,1950,1960\nRent,1500,1600\nPay,2400,2500\n", 2, False),
    ],
)
def test_a_year_that_could_be_an_amount_is_never_taken_for_a_name_in_silence(upload, text, rows, doubted):
    file = upload(text)
    assert (len(file.load()), len(file.warnings)) == (rows, doubted)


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


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("farm,cows,pigs\nAsh,(S),(S)\nElm,4,8\nOak,9,5\nYew,3,1\n", ["farm", "cows", "pigs"], 4),
        ("task,tag,tag,days\nPaint,a,b,TBD\nSand,c,d,3\nOil,e,f,5\nDry,g,h,2\n", ["task", "tag", "tag (2)", "days"], 4),
        ("item,n,cost,n\nPen,TBD,TBD,TBD\nInk,1,2,3\nNib,4,5,9\n", ["item", "n", "cost", "n (2)"], 3),
        ("well,,depth\nEast,dry,n/a\nWest,wet,2.5\nMid,wet,9.1\n", ["well", "column 2", "depth"], 3),
        (
            "town,Base,Forecast,\n,,2030,2040\nAsh,41,45,51\nElm,22,21,20\n",
            ["town", "Base", "Forecast 2030", "Forecast 2040"],
            2,
        ),
        ("town,Revenue,Cost\n,Actual,Budget\nAsh,5,7\nElm,6,8\n", ["town", "Revenue Actual", "Cost Budget"], 2),
        ("site,Heat,Flow\n,°C,m3/s\nAsh,5.1,7\nElm,6.2,8\n", ["site", "Heat", "Flow"], 2),
        ("Purpose,,low,high\nsex,age,,\nMale,old,5,7\nMale,young,6,8\n", ["sex", "age", "low", "high"], 2),
        (
            "code,land,,sales,,size\ncode,land,area,old,new,size\nA,Chad,hot,9,5,7\nB,Peru,high,4,6,8\n",
            ["code", "land", "area", "sales old", "sales new", "size"],
            2,
        ),
        ("town,Year\ntown,2024\nAsh,7271\nElm,6327\nOak,3543\n", ["town", "Year 2024"], 3),
        (",1,2,3\nAnn,7,1,9\nCy,2,2,8\n", ["column 1", "1", "2", "3"], 2),
        ("name,note,pay\n,vacant,TBD\nAnn,,100\nBo,,120\nCy,,130\nDi,,90\n", ["name", "note", "pay"], 5),
        ("Customer,Name,n\nCustomer,Ann,300\nVendor,Cy,710\nVendor,Di,200\n", ["Customer", "Name", "n"], 3),
        (
            "Details,,Values\nDate,Shop,Amount\n2026-01-05,Ash,5\n2026-01-06,Elm,8\n2026-01-07,Oak,9\n",
            ["Date", "Shop", "Values Amount"],
            3,
        ),
        (
            ",Mon,Tue,Wed,Thu,\nname,n,n,n,n,Total\nAnn,8,7,8,6,29\nBo,4,4,5,4,17\n",
            ["name", "Mon n", "Tue n", "Wed n", "Thu n", "Total"],
            2,
        ),
        (
            ",2025,,2026,,All sales\nRow Labels,Sales,Qty,Sales,Qty,\nEast,86.5,51,47.5,80,134\nWest,6.5,9,3.5,30,10\n",
            ["Row Labels", "2025 Sales", "2025 Qty", "2026 Sales", "2026 Qty", "All sales"],
            2,
        ),
        ("id,name,city,pay\n,Ann,Oslo,\n2,Bo,Rome,7\n3,Cy,Bern,9\n", ["id", "name", "city", "pay"], 3),
        (
            "id,name,team,day,pay\n,Ann,Ops,,\n2,Bo,Dev,2026-01-05,7\n3,Cy,Ops,2026-01-09,9\n",
            ["id", "name", "team", "day", "pay"],
            3,
        ),
        ("Team,Name,n\nTeam,Ann,absent\nB,Bo,7\nC,Cy,9\nD,Di,8\n", ["Team", "Name", "n"], 4),
        (
            "ID,Name,Dept,Score,\n,,,Old,New\n1,x,N,4,5\n2,y,S,1,7\n",
            ["ID", "Name", "Dept", "Score Old", "Score New"],
            2,
        ),
        ("decile,0,1,2,3\n1,39,41,44,45\n2,37,38,30,40\n", ["decile", "0", "1", "2", "3"], 2),
        ("Account,17\nPeriod,May\ncity,a,b\nOslo,1,7\nRome,4,5\n", ["city", "a", "b"], 2),
    ],
)
def test_the_header_takes_no_data_and_leaves_no_names(upload, text, names, rows):
    frame = upload(text).load()
    assert (list(frame), len(frame)) == (names, rows)


def test_a_group_spans_no_further_than_the_group_above_it(upload):
    file = upload(",North,South,,Abroad\n,,Coast,Hills,\nmonth,n,n,n,n\nJan,1,5,9,2\nFeb,4,2,7,3\n")
    assert list(file.load()) == ["month", "North n", "South Coast n", "South Hills n", "Abroad n"]
    assert "Rows 1, 2 and 3 were taken as the header" in file.warnings[0]
    assert "2: | | Coast | Hills" in file.report.profile and "header_row=" in file.report.profile
    assert (list(file.load(header_row=[2, 3]))[3], file.warnings) == ("Hills n", [])


@pytest.mark.parametrize(
    "top",
    [
        "When,Score\nDay of the visit,How was it?\nid:1,id:2\n",
        "Title,Prices\nCode,AB1\nUnit,Index\nReleased,14-05-2026\nRemarks,\n",
    ],
)
def test_rows_that_describe_the_columns_are_left_out_and_named(upload, top):
    file = upload(top + "".join(f"{year},{year - 1900}.5\n" for year in range(2010, 2022)))
    assert len(file.load()) == 12
    assert "more of the header: rows 2" in file.warnings[0]
    confirming = re.search(r"cells='(\S+)' confirms", file.warnings[0])[1]
    assert (len(file.load(cells=confirming)), file.warnings) == (12, [])


@pytest.mark.parametrize("period", ["20{:02}-03", "20{:02} Q1", "20{:02}M12"])
def test_periods_show_where_the_descriptions_end(upload, period):
    rows = "".join(f"{period.format(year)};{year + 90}.5\n" for year in range(10, 22))
    file = upload(f"Series;Output\nid;010767639\nUpdated;last week\nBasis;index\n{rows}")
    assert file.load()["Output"].tolist() == [year + 90.5 for year in range(10, 22)]


def test_a_row_that_numbers_the_columns_is_left_out_and_named(upload):
    file = upload("town,area,people\n1,2,3\nAsh,56,8950\nElm,118,24754\nOak,214,21719\n")
    assert (len(file.load()), "more of the header: row 2" in file.warnings[0]) == (3, True)


def test_a_question_with_many_choices_leaves_room_for_the_names_after_it(upload):
    names = [f"Which of the following tools does your team use at work? Tool {n}" for n in range(150)]
    profile = upload(",".join([*names, "Rating"]) + "\n" + "yes," * 150 + "7\n").report.profile
    assert "'… 149', 'Rating'" in profile


def test_a_gap_among_the_descriptions_makes_no_second_table(upload):
    words = "Title,Cash,Bills,Bonds,Swaps\nKind,Rate,Yield,Yield,Rate\nUnits,Points,Points,Share,Share\n"
    rows = "".join(f"2026-01-{day},1.5,2.5,3.{day},4.5\n" for day in range(10, 22))
    file = upload(f"{words}\nSource,Bank,Bank,Bank,Bank\nSeries,A1x,B2x,C3x,D4x\n{rows}")
    assert (list(file.load()), len(file.load())) == (["Title", "Cash", "Bills", "Bonds", "Swaps"], 12)


@pytest.mark.parametrize(
    ("questions", "choices", "last"),
    [("Tools,", "Saw,Drill", "Tools Drill"), ("Team,Mood", "Answer,Answer", "Mood Answer")],
)
def test_a_row_without_the_id_and_date_of_every_record_holds_more_names(upload, questions, choices, last):
    rows = "101,7,2026-01-05,Saw,\n102,7,2026-01-06,,Drill\n107,7,2026-01-06,Saw,\n"
    file = upload(f"id,form,day,{questions}\n,,,{choices}\n{rows}")
    assert (len(frame := file.load()), list(frame)[-1], bool(file.warnings)) == (3, last, "Answer" in last)


def test_a_surveys_descriptions_may_outnumber_its_answers(upload):
    assert upload("a,b,c\nAge,Size,Score\nid:a,id:b,id:c\n41,7,9\n").columns() == {"a": [41], "b": [7], "c": [9]}


def test_the_model_can_name_a_range_or_get_the_cells(upload):
    file = upload(
        workbook(S=[[], [None, "city", "sales", "x"], [None, "Oslo", 1, 7], [None, "Rome", 2, 8], ["z"]]), "a.xlsx"
    )
    assert file.columns(cells="B2:C4") == SALES
    raw = file.load(raw=True)
    assert (raw.loc[3, "B"], raw.loc[4, "C"], raw.loc[5, "A"]) == ("Oslo", "2", "z")
    with pytest.raises(FileError, match="reach to D5"):
        file.load(cells="F1:G9")


def test_a_plain_table_is_described_without_arguments(upload):
    assert "=" not in upload("city,sales\nOslo,1\nRome,2\n").report.profile


def test_a_footnote_is_shown_whole(upload):
    note = "Percentages are based on the households that answered both questions, and leave out second homes."
    file = upload(f'city,sales\nOslo,1\nRome,2\n"{note}"\n')
    assert (file.columns(), file.warnings) == (SALES, [])
    assert note in file.report.profile and "1 note" in file.report.receipt
    assert len(file.load(totals=True)) == 3


def test_a_wrong_encoding_can_be_put_right(upload):
    file = upload("city,sales\nØ,1\n".encode("cp865"))
    assert "encoding=" in file.report.profile
    assert file.columns(encoding="cp865")["city"] == ["Ø"]


@pytest.mark.parametrize("rows", [1, 3_000])
@pytest.mark.parametrize("text", ["£5 a day", "µg or µm", "µg/L", "about ½", "at 21 °C", "m²", "España"])
def test_a_sign_or_two_are_read_as_western(upload, text, rows):
    file = upload((f"item,{text}\n" + "".join(f"s{n},{n}\n" for n in range(rows))).encode("cp1252"))
    assert list(file.load()) == ["item", text]


@pytest.mark.parametrize(
    ("word", "encoding"), [("Tromsø", "cp1252"), ("naïve", "cp1252"), ("Łódź", "cp1250"), ("İstanbul", "cp1254")]
)
def test_a_word_that_several_encodings_fit_is_right_or_named(upload, word, encoding):
    file = upload(f"item,price\nTea,{word}\nJam,tin\n".encode(encoding))
    (taken, _), doubts = file.columns()["price"], " ".join(file.report.warnings)
    assert taken == word or f"The encoding is a guess: “{taken}”" in doubts
    assert file.columns(encoding=encoding)["price"][0] == word


def test_names_from_several_western_languages_stay_western(upload):
    places = ["Lozère", "Bruntál", "Pénama", "Preußisch", "Šoštanj"]
    file = upload(("city,sales\n" + "".join(f"{place},1\n" for place in places)).encode("cp1252"))
    assert file.columns()["city"] == places


def test_pounds_are_amounts(upload):
    file = upload("item,price\nTea,£5\nJam,£7\n".encode("cp1252"))
    assert (file.columns()["price"], file.report.warnings) == ([5, 7], ())


def test_the_exams_european_file_is_read_without_a_doubt_about_its_encoding(upload):
    file = upload((Path(__file__).parents[2] / "docs/exam/expenses.csv").read_bytes())
    assert {"Málaga", "Köln"} <= set(file.load().iloc[:, 1])
    assert "encoding" not in file.report.topics


def test_a_letter_beyond_ascii_may_come_late(upload):
    text = "city,sales\n" + "Oslo,1\n" * 40_000 + "Нижний Новгород и область,2\n"
    assert upload(text.encode("cp1251")).load()["city"].iloc[-1] == "Нижний Новгород и область"


def test_bytes_that_are_not_valid_are_named(upload):
    file = upload(b"city,sales\n" + "Málaga,1\n".encode() * 30_000 + b"C\xe1diz,2\n")
    assert "not valid UTF-8" in file.report.warnings[0]


def test_a_first_row_of_data_stays_where_one_word_stands_for_most_figures(upload):
    rows = [f"query {n},{figure}" for n, figure in enumerate([100, 20, 18, 9, 8, 5, 4, *["Breakout"] * 9])]
    assert len(upload("\n".join(rows)).load()) == len(rows)


def test_tabs_that_pad_quoted_cells_are_no_separators(upload):
    file = upload("day,shop,n\n" + "".join(f'2026-05-0{n}\t,"A\t","{n}.50\t",\n' for n in (1, 2, 3)))
    assert file.columns()["n"] == [1.5, 2.5, 3.5]


@pytest.mark.parametrize(
    "note",
    [
        "以上数据仅供参考，具体内容请以柜台为准",
        "__________",
        "\nPipeline\nConfidential\nMade by: Ann",
        '\nNotes:\n1,"See "Prices", which is online."\n2,Rounded down',
    ],
)
def test_a_note_is_no_row_in_any_script_or_with_a_stray_quotation_mark(upload, note):
    rows = [",".join([f"2026-01-0{day}", *["7"] * 15]) for day in (1, 2, 3, 4, 5, 6)]
    file = upload("\n".join(["day," + ",".join("abcdefghijklmno"), *rows, note]))
    assert len(file.load()) == len(rows) and "note" in file.report.receipt


@pytest.mark.parametrize("note", ["数据来源：统计局", "1)\u3000沖縄県を除く。"])
def test_a_short_note_under_a_column_of_words_is_no_row(upload, note):
    file = upload(f"area,men,women\nAsh,12,14\nElm,31,35\nOak,41,44\n{note},,\n")
    assert len(file.load()) == 3 and note.split()[-1] in file.report.profile


def test_groups_stand_above_a_blank_row_and_a_unit_in_the_corner_is_none(upload):
    file = upload(",,,,million\n,In,,Out,\n,,,,\n,raw,net,raw,net\nJan,1118,1490,1904,2470\nFeb,950,1450,1853,2610\n")
    assert list(file.load())[1:] == ["In raw", "In net", "Out raw", "Out net"]


@pytest.mark.parametrize("names", ["30 days,7 days", "01.01.,02.01."])
def test_numbers_with_a_suffix_above_bare_numbers_are_names(upload, names):
    assert list(upload(f"shop,{names}\nAsh,5,2\nElm,6,3\n").load()) == ["shop", *names.split(",")]


def test_the_call_that_confirms_a_table_without_a_header_gives_that_table(upload):
    file = upload("Top queries\n\nflu,100\ncold,20\ncough,18\n")
    assert "cells='A3:B5' with header_row=0 confirms" in file.report.warnings[0]
    assert file.columns() == file.columns(cells="A3:B5", header_row=0) and not file.warnings
