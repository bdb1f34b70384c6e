"""The profile, the cache and the loader's own errors."""

import subprocess
import sys
from pathlib import Path

import pytest

from agents import tables
from agents.errors import FileError
from agents.files import LocalFile, Report, plainly
from agents.tables.report import PROFILE_CHARACTERS
from bot.features.uploads.receipts import file_receipt
from tests.tables.samples import ENCODINGS, archive, workbook


def test_the_profile_answers_the_usual_questions(upload):
    rows = "".join(f"2026-01-{day:02},{'NS'[day % 2]},order {day},${day}.50\n" for day in range(1, 31))
    report = upload(f"day,region,what,price\n{rows}", "orders.csv").report
    assert report.receipt == "30 rows, 4 columns (comma-separated, UTF-8)"
    assert report.columns == {"": ("day", "region", "what", "price")}
    for fact in (
        "2026-01-01 to 2026-01-30",
        "one of 'S', 'N'",
        "30 distinct",
        "float in $, 1.5 to 30.5",
        "| order 1 |",
    ):
        assert fact in report.profile
    assert "order 30" not in report.profile
    assert "orders" not in repr(report)


def test_the_profile_lists_names_but_not_everyones_contact_details(upload):
    rows = "".join(f"Person {n},+49 151 555 01{n},p{n}@example.org\n" for n in range(10, 24))
    profile = upload(f"name,phone,mail\n{rows}", "contacts.csv").report.profile
    assert "Person 23" in profile and "0123" not in profile and "p23@" not in profile


def test_the_profile_is_small_however_wide_the_table(upload):
    report = upload(
        "\n".join(",".join(f"{row} of column {n}" for n in range(500)) for row in ("name", "x" * 99))
    ).report
    assert len(report.profile) <= PROFILE_CHARACTERS
    assert "500 columns" in report.profile and "more columns" in report.profile


def test_the_report_is_small_however_many_the_sheets(upload):
    sheets = {f"Branch {n}": [[f"item {n}", "sales"], ["a", 1], ["b", 2], ["Total", 3]] for n in range(50)}
    report = upload(workbook(**sheets), "book.xlsx").report
    assert len(report.profile) <= PROFILE_CHARACTERS and len(report.receipt) < 300 and len(report.warnings) < 10
    assert "'Branch 49'" in report.profile


def test_a_follow_up_needs_only_the_cache(upload):
    file = upload(workbook(S=[["a", "b"], ["x", "1,234"]]), "a.xlsx")
    file.path.unlink()
    assert file.columns()["b"] == [1234]
    assert file.columns(decimal=",")["b"] == [1.234]


def test_a_cache_that_cannot_be_used_is_passed_over(upload):
    file = upload("a\n1\n")
    file.parsed.write_bytes(b"something else")
    assert file.columns() == {"a": [1]}


def test_each_load_gives_a_table_of_its_own_to_change(upload):
    file = upload("a,b\n1,2.5\n")
    frame = file.load()
    frame.loc[0, "a"] = frame.loc[0, "b"] = 9
    assert file.columns() == {"a": [1], "b": [2.5]}


def test_mistakes_are_answered_with_what_there_is(upload):
    file = upload("a\n1\n")
    with pytest.raises(FileNotFoundError, match=r"Files here: data\.csv"):
        tables.table_loader({}, ENCODINGS, print)("date.csv")
    with pytest.raises(FileError, match="The columns are a"):
        file.load(text="b")
    with pytest.raises(ValueError, match="decimal"):
        file.load(decimal="comma")


def test_after_preloading_no_reader_is_left_to_import():
    script = "import sys; from agents import tables; tables.preload(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    modules = {path.stem for path in Path(tables.__file__).parent.glob("[a-z]*.py")} - {"exported", "replay", "frames"}
    assert {f"{tables.__name__}.{module}" for module in modules} <= set(loaded)
    assert not {"pypdf", "pdfplumber", "docx", "openpyxl", "python_calamine"} & set(loaded)


@pytest.mark.parametrize(
    "text",
    [
        "a,b\nx,1\ny,2\nTotal,3\n",
        "day\n03/04/2026\n",
        "1,2\n3,4\n",
        "a;b\nx;1.234\n",
        "a,b\nx,1\ny,2\nz,3\nw,about 4\n",
    ],
)
def test_a_warning_names_arguments_only_to_the_model(upload, text):
    file = upload(text)
    (warning,) = file.report.warnings
    assert "=" in warning and "=" not in plainly(warning)
    assert file_receipt("t.csv", file.report).endswith(f"⚠️ {plainly(warning)}")


def test_what_the_released_reader_left_is_not_taken_as_current(upload):
    file = upload("a\n1\n")
    file.parsed.write_bytes(archive({"index": '{"version": 2, "sheets": []}', "text": "old"}))
    assert (file.columns(), file.text()) == ({"a": [1]}, "a\n1\n")
    assert LocalFile("a.csv", Path("a.csv")).parsed.name != "a.csv.parsed"
    old = Report("table", "1 row", "- 'a': integer", ("Left out as totals: row 3.",)).for_model()
    assert "old" in old.profile and "'a': integer" in old.profile and not old.warnings
    assert file.report.for_model() == file.report


@pytest.fixture
def stacked(upload):
    def load(texts, which="m*.csv", **options):
        files = [upload(text, f"m{number}.csv") for number, text in enumerate(texts, 1)]
        parsed, warnings = {file.path.name: file.parsed for file in files}, []
        return tables.table_loader(parsed, ENCODINGS, warnings.append)(which, **options), warnings

    return load


@pytest.mark.parametrize("which", ["m*.csv", "M?.CSV", ["m1.csv", "m2.csv"]])
def test_files_of_one_layout_load_as_one_table(stacked, which):
    frame, warnings = stacked(["a,n\nx,1\n", "n,a\n2.5,y\n"], which)
    assert (frame.to_dict("list"), warnings) == ({"file": ["m1.csv", "m2.csv"], "a": ["x", "y"], "n": [1, 2.5]}, [])


def test_files_of_another_layout_are_named(stacked):
    with pytest.raises(FileError, match=r"m2\.csv and m1\.csv have different columns.*“cost”"):
        stacked(["a,n\nx,1\n", "a,cost\ny,2\n"])


def test_stacked_files_are_typed_together(stacked):
    frame, warnings = stacked(["day,zip,n\n03/04/2026,10005,\n", "day,zip,n\n25/04/2026,02901,7\n"])
    assert (frame["day"].dt.month.tolist(), frame["zip"].tolist(), warnings) == ([4, 4], ["10005", "02901"], [])
    assert frame["n"].dtype == "float64"


@pytest.mark.parametrize("amounts", [["$1", "€3", "30%"], ["5 kg", "7"], ["$1.5", "€3"]])
def test_stacked_files_do_not_mix_units(stacked, amounts):
    frame, (warning,) = stacked([f"a,n\nx,{amount}\n" for amount in amounts])
    assert frame["n"].tolist() == amounts and "mixes units" in warning


def test_stacked_files_of_one_currency_are_numbers(stacked):
    frame, warnings = stacked(["a,n\nx,$1\n", "a,n\nx,2\n", "a,n\nx,\n"])
    assert (frame["n"].sum(), warnings) == (3, [])


def test_files_whose_headers_name_different_units_are_not_stacked(stacked):
    with pytest.raises(FileError, match="“mass” in kg and lb"):
        stacked([f"a,mass\n,{unit}\nx,1\ny,2\n" for unit in ("kg", "lb")])


def test_one_mark_in_five_columns_of_eight_files_is_one_line(stacked, upload):
    text = "day,a,b,c,d,e\nMon,1,3,5,7,9\nTue,M,M,M,M,M\nWed,2,4,6,8,1\n"
    frame, (warning,) = stacked([text] * 8)
    assert frame["e"].sum() == 80
    assert warning.startswith("m*.csv: ") and "“M”" in warning and "7 more" in warning
    report = upload(text).report
    assert len(report.warnings) == 1 and "empty for 'M' (1)" in report.profile
