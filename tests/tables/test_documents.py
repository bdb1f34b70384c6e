"""Tables and form fields in a PDF, and what stands around a Word file's body."""

import pytest

from tests.tables.samples import aligned, pdf, word

ROWS = [["Entry", "Paid out", "Paid in"], ["Corner shop", "1,240.00", ""], ["Wages", "", "900.50"]]


@pytest.mark.parametrize("ruled", [False, True])
def test_a_table_keeps_its_rows_and_its_blank_cells(upload, ruled):
    file = upload(pdf(aligned([["Statement for May"]], top=760) + aligned(ROWS, ruled=ruled)), "a.pdf")
    assert file.columns() == {"Entry": ["Corner shop", "Wages"], "Paid out": [1240, None], "Paid in": [None, 900.5]}
    assert "Statement for May" in file.text() and "Wages |  | 900.50" in file.text()
    assert "1 table" in file.report.receipt and "'Paid in'" in file.report.profile


@pytest.mark.parametrize("again", [ROWS[:1], []])
def test_a_table_goes_on_over_pages(upload, again):
    file = upload(pdf(aligned(ROWS), aligned([*again, ["Rent", "7.00", "1.00"], ["Gas", "3.00", ""]])), "a.pdf")
    assert (file.columns()["Paid out"], file.warnings) == ([1240, None, 7, 3], [])


def test_tables_on_one_page_are_separate(upload):
    file = upload(pdf(aligned(ROWS) + aligned([["Site", "Staff"], ["Ash", "4"], ["Elm", "9"]], top=500)), "a.pdf")
    assert file.columns("Table 2") == {"Site": ["Ash", "Elm"], "Staff": [4, 9]}


def test_rules_around_several_rows_do_not_merge_them(upload):
    rules = b"36 696 130 16 re 166 696 130 16 re 36 664 130 32 re 166 664 130 32 re S "
    file = upload(pdf(rules + aligned([["Site", "Cost"], ["Ash", "4,100"], ["Elm", "2,950"]])), "a.pdf")
    assert file.columns() == {"Site": ["Ash", "Elm"], "Cost": [4100, 2950]}


def test_text_in_columns_is_no_table(upload):
    assert upload(pdf(aligned([["so it is as we say", "and it is as they do"]] * 5)), "a.pdf").report.columns == {}


def test_a_forms_filled_fields_are_read(upload):
    file = upload(pdf("Claim", fields=[("amount", "418.20"), ("remark", "")]), "a.pdf")
    assert "amount: 418.20" in file.report.profile and "remark" not in file.text()


def test_a_word_files_header_is_read(upload):
    assert upload(word("The plan.", header="DRAFT"), "a.docx").text() == "[Header]\nDRAFT\n\nThe plan."
