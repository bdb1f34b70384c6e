"""Workbooks, JSON, Parquet, documents and images."""

import json
from datetime import date
from decimal import Decimal
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import pytest
from pandas import Timestamp
from PIL import Image

from agents.errors import FileError
from tests.tables.samples import open_document, pdf, picture, word, workbook, written

MONTHS = {"Jan": [["city", "sales"], ["Oslo", 1], ["Rome", 2]], "Feb": [["city", "sales"], ["Oslo", 4]]}


def test_every_sheet_is_seen_and_named(upload):
    file = upload(workbook(**MONTHS), "book.xlsx")
    assert file.report.receipt == "2 sheets: Jan (2 rows, 2 columns) and Feb (1 row, 2 columns) (Excel)"
    assert file.report.columns == {"Jan": ("city", "sales"), "Feb": ("city", "sales")}
    assert "'Jan'" in file.report.profile and "'Feb'" in file.report.profile
    assert file.columns()["sales"] == [1, 2]
    assert "not “Feb”" in file.warnings[0]


def test_sheets_are_picked_by_name_or_place_or_stacked(upload):
    file = upload(workbook(**MONTHS), "book.xlsx")
    assert file.columns(" feb")["sales"] == file.columns(sheet=1)["sales"] == [4]
    assert file.columns(["Jan", "Feb"]) == {
        "sheet": ["Jan", "Jan", "Feb"],
        "city": ["Oslo", "Rome", "Oslo"],
        "sales": [1, 2, 4],
    }
    assert file.warnings == []
    with pytest.raises(FileError, match="'Jan' and 'Feb'"):
        file.load("Mar")


def test_notes_and_hidden_sheets_are_not_the_default(upload):
    def hide(book):
        book["Jan"].sheet_state = "hidden"

    file = upload(workbook(hide, Notes=[["Read me"], ["Draft"]], **MONTHS, Blank=[]), "book.xlsx")
    assert file.columns()["sales"] == [4]
    assert "hidden" in file.report.receipt


def test_cells_are_read_as_the_sheet_shows_them(upload):
    def dress(book):
        sheet = book["Sales"]
        sheet.merge_cells("B4:B5")
        sheet["C4"].number_format = sheet["C5"].number_format = "00000"

    rows = [[], [None, "Report"], [None, "region", "zip", "day", "share"]]
    rows += [[None, "North", 2901, date(2026, 3, 4), 1.234], [None, None, 10005, date(2026, 3, 5), 2.345]]
    file = upload(workbook(dress, Sales=rows), "book.xlsx")
    assert file.columns() == {
        "region": ["North", "North"],
        "zip": ["02901", "10005"],
        "day": [Timestamp("2026-03-04"), Timestamp("2026-03-05")],
        "share": [1.234, 2.345],
    }
    assert file.warnings == []


def test_warnings_give_the_sheets_own_row_numbers(upload):
    rows = [[], [], ["city", "sales"], ["Oslo", 1], ["Rome", 2], ["Total", 3]]
    assert "row 6" in upload(workbook(Sales=rows), "book.xlsx").report.warnings[0]


def test_formulas_without_results_are_named(upload):
    file = upload(workbook(Sales=[["a", "b"], [1, "=A2*2"]]), "book.xlsx")
    assert "no saved result" in file.report.warnings[0]


def test_old_excel_and_open_document(upload):
    old = upload((Path(__file__).parent / "months.xls").read_bytes(), "old.xls")
    assert old.columns("Jan") == {"day": [Timestamp("2026-01-05")], "amount": [1.234]}
    assert upload(open_document(MONTHS["Jan"]), "book.ods").columns() == {"city": ["Oslo", "Rome"], "sales": [1, 2]}


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ('[{"a": "x", "b": 1}, {"b": 2, "a": "y"}]', "t.json"),
        ('// rows\n[{"a": "x", "b": "1"}, {"a": "y", "b": 2},]', "t.json"),
        ('{"a": "x", "b": 1}\n\n{"a": "y", "b": 2}\n', "t.jsonl"),
        ('{"ok": true, "result": {"items": [{"a": "x", "b": 1}, {"a": "y", "b": 2}]}}', "t.json"),
        ('[{"page": 1}, [{"a": "x", "b": 1}, {"a": "y", "b": 2}]]', "t.json"),
        ('{"a": ["x", "y"], "b": [1, 2]}', "t.json"),
        ('{"a": {"0": "x", "1": "y"}, "b": {"0": 1, "1": 2}}', "t.json"),
        ('{"columns": ["a", "b"], "index": [0, 1], "data": [["x", 1], ["y", 2]]}', "t.json"),
        ('[["a", "b"], ["x", 1], ["y", 2]]', "t.json"),
        ('[{"a": "x", "b": 1}, {"a": "y", "b": 2}]', "misnamed.csv"),
        (workbook(Sheet=[["a", "b"], ["x", 1], ["y", 2]]), "misnamed.CSV"),
        ("a\tb\nx\t1\ny\t2\n", "misnamed.xls"),
        ("<html><table><tr><th>a<th>b<tr><td>x<td>1<tr><td>y<td>2</table>", "page.xls"),
        ("a\tb\r\nx\t1\r\ny\t2\r\n".encode("utf-16"), "unicode.txt"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_one_table_in_many_shapes(upload, content, name):
    file = upload(content, name)
    assert (file.columns(), file.warnings, file.report.kind) == ({"a": ["x", "y"], "b": [1, 2]}, [], "table")


def test_json_is_flattened_and_loses_no_digits(upload):
    records = [
        {"id": 9007199254740993, "to": {"city": "Oslo"}, "tags": ["a"], "x": 1.234},
        {"id": None, "cut": "\ud83d"},
    ]
    assert upload(json.dumps(records), "t.json").columns() == {
        "id": ["9007199254740993", None],
        "to.city": ["Oslo", None],
        "tags": ['["a"]', None],
        "x": [1.234, None],
        "cut": [None, "\ufffd"],
    }


def test_parquet_keeps_its_types_and_its_digits(upload):
    table = pa.table(
        {
            "code": ["1", "2", "Total"],
            "id": [9007199254740993, None, None],
            "day": [date(2026, 1, 5), None, None],
            "price": [Decimal("1.50"), Decimal("2.25"), Decimal("3.75")],
        }
    )
    file = upload(written(partial(pyarrow.parquet.write_table, table)), "t.parquet")
    assert file.columns() == {
        "code": ["1", "2"],
        "id": ["9007199254740993", None],
        "day": [Timestamp("2026-01-05"), None],
        "price": [1.5, 2.25],
    }
    assert "Total" in file.warnings[0]


def test_a_pdf_is_read_page_by_page(upload):
    file = upload(pdf("First page", "", "Third page", password=""), "report.pdf")
    assert (file.report.kind, file.text()) == ("document", "[Page 1]\nFirst page\n\n[Page 3]\nThird page")
    assert "3 pages" in file.report.receipt
    assert "page 2" in file.report.warnings[0]
    with pytest.raises(FileError, match="no table"):
        file.load()


def test_word_gives_its_text_and_its_tables(upload):
    file = upload(word("Before", [["city", "sales"], ["Oslo", "1,200.50"]], "After"), "memo.docx")
    assert file.text() == "Before\n\n[Table 1]\ncity | sales\nOslo | 1,200.50\n\nAfter"
    assert file.columns() == {"city": ["Oslo"], "sales": [1200.5]}


@pytest.mark.parametrize("name", ["notes.txt", "notes.md", "NOTES"])
def test_prose_is_a_document(upload, name):
    text = "[Draft] Dear all, sales rose.\nCosts fell, a little.\n"
    file = upload(text, name)
    assert (file.report.kind, file.text()) == ("document", text)


def test_a_table_can_be_read_as_text(upload):
    assert (
        upload(workbook(**MONTHS), "b.xlsx").text()
        == "[Sheet Jan]\ncity,sales\nOslo,1\nRome,2\n\n[Sheet Feb]\ncity,sales\nOslo,4\n"
    )


def test_a_photograph_is_turned_upright_scaled_down_and_stripped(upload):
    exif = Image.Exif()
    exif[0x0112] = 6  # Taken with the camera on its side.
    file = upload(picture("JPEG", (3200, 800), exif=exif), "photo.jpg")
    [image] = file.pictures()
    assert (file.report.kind, image.format, image.size, dict(image.getexif())) == ("image", "JPEG", (392, 1568), {})


def shades(kind, count):
    later = [Image.new("RGB", (9, 9), (5 * frame,) * 3) for frame in range(1, count)]
    return picture(kind, (9, 9), color="black", save_all=True, append_images=later, lossless=True)


def test_every_page_of_a_scan_is_seen_up_to_the_limit(upload):
    file = upload(shades("TIFF", 3), "fax.tiff")
    assert [page.getpixel((0, 0))[0] for page in file.pictures()] == [0, 5, 10]
    assert file.report.receipt.endswith("3 pages")
    long = upload(shades("TIFF", 12), "long.tiff")
    assert len(long.pictures()) == 10 and long.report.receipt.endswith("12 pages, of which only the first 10 are seen")


@pytest.mark.parametrize("kind", ["GIF", "WEBP", "PNG"])
def test_an_animation_is_seen_from_its_first_frame_to_its_last(upload, kind):
    file = upload(shades(kind, 28), "recording")
    assert [still.getpixel((0, 0))[0] // 5 for still in file.pictures()] == list(range(0, 28, 3))
    assert "28 frames, of which 10 are seen" in file.report.receipt


@pytest.mark.parametrize("kind", ["PNG", "WEBP"])
def test_a_transparent_image_gets_a_white_ground(upload, kind):
    [image] = upload(picture(kind, mode="RGBA", color=(0, 0, 0, 0)), "shot.png").pictures()
    assert (image.format, image.getpixel((0, 0))) == ("PNG", (255, 255, 255))
