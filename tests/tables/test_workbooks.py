"""What a workbook shows beyond its stored values."""

import pytest

from tests.tables.samples import edited, workbook

ROWS = [["item", "value"], ["Cup", 0.075], ["Jug", 0.5], ["Pot", 2]]


def formatted(*codes):
    def change(book):
        for row, code in enumerate(codes, 2):
            book["S"].cell(row, 2).number_format = code

    return workbook(change, S=ROWS)


@pytest.mark.parametrize("code", ["0%", "0.0%"])
def test_a_percentage_keeps_its_value_and_shows_its_sign(upload, code):
    file = upload(formatted(code, code, code), "a.xlsx")
    assert (file.columns()["value"], file.warnings) == ([0.075, 0.5, 2], [])
    assert "percentage" in file.report.profile and "Cup,7.5%" in file.text()


def test_currencies_in_formats_are_named_and_never_added_up(upload):
    accounting = '_("$"* #,##0.00_)'
    assert "float in $" in upload(formatted(accounting, "[$$-409]0", "General"), "a.xlsx").report.profile
    file = upload(formatted(accounting, "#,##0\\ [$€-407]", "£0"), "a.xlsx")
    assert file.columns()["value"] == ["0.075 $", "0.5 €", "2 £"]
    assert "mixes units" in file.warnings[0]


def test_hidden_rows_and_columns_are_read_and_named(upload):
    def hide(book):
        book["S"].row_dimensions[3].hidden = book["S"].column_dimensions["B"].hidden = True

    file = upload(workbook(hide, S=ROWS), "a.xlsx")
    assert len(file.load()) == 3
    assert "row 3" in file.warnings[0] and "“value”" in file.warnings[1]
    assert file.columns(hidden=False)["item"] == ["Cup", "Pot"]


def test_a_zero_that_stands_in_for_a_formulas_result_is_no_result(upload):
    book = workbook(S=[["a", "b"], [1, "=A2*2"], [4, "=A3*2"]])
    file = upload(edited(book, rb"<v ?/>|<v></v>", b"<v>0</v>"), "a.xlsx")
    assert file.columns()["b"] == [None, None]
    assert "formulas" in file.warnings[0]
    computed = edited(edited(book, rb"A3\*2</f>(<v ?/>|<v></v>)", b"A3*2</f><v>8</v>"), rb"<v ?/>|<v></v>", b"<v>0</v>")
    assert upload(computed, "b.xlsx").columns()["b"] == [0, 8]


def test_workbooks_that_strict_parsers_refuse_are_read(upload):
    book = bytearray(formatted("0", "0", "00000"))
    assert upload(edited(book, rb"<fill>.*?</fill>", b"<fill/>"), "a.xlsx").columns()["value"][2] == "00002"
    book[book.index(b"_rels/.rels") - 20] ^= 1  # The time in the member's own header.
    assert len(upload(bytes(book), "b.xlsx").load()) == 3
