"""The thread's files going in, and new ones coming out."""

import io
import json
import stat
from dataclasses import replace

import pytest

from agents.errors import FileError
from agents.sandbox import limits, results
from agents.sandbox.channel import ForkStopped

SALES = b"a;b\nx;1,5\ny;2,5\n"


async def test_inputs_appear_by_name_and_only_new_files_come_back(box, stored):
    code = "import os; os.mkdir('out'); f = open('out/copy.txt', 'w'); f.write(open('my notes.txt').read().upper());"
    outcome = await box.run(code, [stored("my notes.txt", b"kept")])
    assert [(file.name, file.data, file.alt) for file in outcome.files] == [("copy.txt", b"KEPT", None)]
    assert (await box.run("import os; os.listdir()")).output == "[]\n"


async def test_an_input_is_not_copied(box, stored):
    file = stored("big.csv", SALES)
    assert (await box.run("import os; os.stat('big.csv').st_ino", [file])).output == f"{file.path.stat().st_ino}\n"


@pytest.mark.parametrize(
    ("code", "result"),
    [
        ("open('a.txt', 'w').write('new')", b"new"),
        ("open('a.txt', 'a').write('er')", b"older"),
        ("import os; open('b', 'w').write('new'); os.replace('b', 'a.txt')", b"new"),
        ("import pandas; pandas.DataFrame({'a': [1]}).to_csv('a.txt', index=False)", b"a\n1\n"),
    ],
)
async def test_code_may_overwrite_a_file_and_the_original_stays(box, stored, code, result):
    file = stored("a.txt", b"old")
    outcome = await box.run(code, [file])
    assert [(made.name, made.data) for made in outcome.files] == [("a.txt", result)]
    assert file.path.read_bytes() == b"old"


async def test_parquet_is_overwritten_and_a_file_that_was_only_opened_stays_out(box, stored):
    code = "import pandas; pandas.DataFrame({'a': [1]}).to_parquet('t.parquet'); open('a.txt', 'r+').read()"
    outcome = await box.run(code, [stored("t.parquet", b"old"), stored("a.txt", b"old")])
    assert [(made.name, made.data[:4]) for made in outcome.files] == [("t.parquet", b"PAR1")]


async def test_a_table_is_inspected_once_and_loaded_under_any_name(box, stored):
    file = stored("sales.csv", SALES)
    report = await box.inspect(file)
    assert (report.kind, report.columns) == ("table", {"": ("a", "b")})
    assert stat.S_IMODE(file.parsed.stat().st_mode) == 0o600
    # With the parser out of the way, only the cached reading can give the sum.
    code = "import sys; sys.modules['agents.tables.loader'].read = None; load_table('old.csv').b.sum()"
    assert (await box.run(code, [replace(file, name="old.csv")])).output == "4.0\n"


async def test_pandas_itself_reads_a_large_csv(box, stored):
    file = stored("large.csv", b"a,b\n" + b"1,234567\n" * 700_000)
    assert (await box.run("import pandas; len(pandas.read_csv('large.csv'))", [file])).output == "700000\n"


async def test_a_rewritten_table_is_read_afresh(box, stored):
    file = stored("sales.csv", SALES)
    await box.inspect(file)
    code = "open('sales.csv', 'w').write('a,b\\nx,7\\ny,2\\n'); load_table('sales.csv').b.sum()"
    assert (await box.run(code, [file])).output == "9\n"


async def test_a_tables_warnings_come_back(box, stored):
    file = stored("t.csv", b"item,cost\na,1\nb,2\nc,4\nTotal,7\n")
    assert "total" in " ".join((await box.run("load_table('t.csv')", [file])).warnings).lower()


async def test_a_document_gives_its_whole_text(box, stored):
    text = "Málaga is by the sea.\n" * 5000
    assert (await box.text(stored("notes.txt", text.encode()))).strip() == text.strip()


async def test_an_unreadable_or_lost_file_gets_a_reason(box, stored):
    file = stored("broken.xlsx", b"PK\x03\x04 not a workbook")
    with pytest.raises(FileError, match="damaged"):
        await box.inspect(file)
    assert list(file.path.parent.glob(f"{file.path.name}*")) == [file.path]
    file.path.unlink()
    assert "broken.xlsx is no longer stored" in (await box.run("1", [file])).error


async def test_a_name_cannot_leave_the_folder(box, stored):
    assert "cannot be used as a file name" in (await box.run("1", [stored("../x", b"")])).error


async def test_too_many_results_are_refused(box):
    outcome = await box.run("for n in range(30): open(f'{n}.txt', 'w').close()")
    assert "made 30 files" in outcome.error and not outcome.files


def result(header, body=b""):
    return results.read(io.BytesIO(json.dumps(header).encode() + b"\n" + body), results.RunResult)


@pytest.mark.parametrize(
    "header",
    [
        [],
        {"answer": 1},
        {"answer": "x" * (limits.ANSWER_CHARS + 1)},
        {"doubts": ["x"] * 1000},
        {"sizes": [-1]},
        {"sizes": [5]},
        {"sizes": [10**15]},
        {"sizes": [0] * 1000},
    ],
)
def test_a_malformed_reply_is_refused(header):
    with pytest.raises(ForkStopped):
        result(header)


def test_returned_names_are_safe_and_distinct():
    names = ["../../.env", "..", "a\n\u202eb.csv", "AB.csv", "한" * 300 + ".png"]
    files = results.new_files(*result({"files": [{"name": name} for name in names], "sizes": [0] * len(names)}))
    assert [file.name for file in files] == ["_.._.env", "file", "ab.csv", "AB-2.csv", "한" * 50 + ".png"]
