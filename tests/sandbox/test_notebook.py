"""Code behaves as it would in a notebook cell."""

import pytest

from agents.sandbox import limits


async def test_the_value_of_a_final_expression_is_shown(box):
    outcome = await box.run("import math\ndef f():\n    return math.sqrt(42)\nprint('root')\nf()")
    assert (outcome.output, outcome.error, outcome.answer) == ("root\n6.48074069840786\n", None, None)


async def test_variables_do_not_outlive_a_run(box):
    await box.run("import builtins; x = builtins.x = 1")
    assert "NameError" in (await box.run("x")).error


async def test_answers_add_up_and_the_code_goes_on(box):
    outcome = await box.run("answer(f'{(1.8 + 3.23) / 2:.3f}'); answer('Málaga'); print('after')")
    assert (outcome.answer, outcome.output, outcome.doubts) == ("2.515\n\nMálaga", "after\n", ())


async def test_a_traceback_has_only_the_codes_own_lines(box):
    outcome = await box.run("import json\nprint('so far')\ndef f():\n    return json.loads('{')\nf()")
    assert outcome.output == "so far\n"
    assert outcome.error.startswith("Line 5: f()\nLine 4: return json.loads('{')\njson.decoder.JSONDecodeError")


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("exit()\nanswer('never')", None),
        ("import sys; sys.exit(0)", None),
        ("import sys; sys.stdout.close()", None),
        ("", None),
        ("exit('no data')", "exited with: no data"),
        ("x = (", "SyntaxError"),
        ("input()", "EOFError"),
        ("def f(): f()\nf()", "RecursionError"),
        ("raise KeyboardInterrupt", "KeyboardInterrupt"),
        ("raise ValueError('x' * 10**6)", "ValueError"),
        ("answer('x' * 10**6)", "Write long results to a file"),
        ("import os; os._exit(3)", "status 3"),
        ("import os; os.abort()", "crashed"),
    ],
)
async def test_every_ending_is_an_outcome(box, code, error):
    outcome = await box.run(code)
    assert outcome.answer is None
    assert outcome.error is None if error is None else error in outcome.error


async def test_long_output_keeps_its_start_and_end(box):
    output = (await box.run("print('first'); print('é' * 10**5); print('last')")).output
    assert output.startswith("first") and output.endswith("last\n") and "left out" in output
    assert len(output) < limits.OUTPUT_BYTES


async def test_text_that_cannot_be_stored_is_cleaned(box):
    outcome = await box.run(r"print('a\0\ud800'); answer('b\0\ud800')")
    assert (outcome.output, outcome.answer) == ("a\\ud800\n", "b?")


async def test_random_numbers_differ_between_runs(box):
    code = "import random, numpy; print(random.random(), numpy.random.rand())"
    first, second = [(await box.run(code)).output.split() for _ in range(2)]
    assert len({*first, *second}) == 4


async def test_ordinary_libraries_work(box):
    outcome = await box.run("""
import asyncio, dataclasses, os, pickle, sqlite3, tempfile, zoneinfo
from concurrent.futures import ThreadPoolExecutor
import pandas as pd, scipy.linalg

@dataclasses.dataclass
class Point:
    x: int

os.chdir(tempfile.mkdtemp())
table = pd.DataFrame({"a": [1, 2]})
table.to_parquet("t.parquet")
table.to_excel("t.xlsx")
table.to_sql("t", sqlite3.connect("t.db"))
print(
    pickle.loads(pickle.dumps(Point(1))),
    sum(ThreadPoolExecutor(4).map(abs, [-1, -2])),
    asyncio.run(asyncio.to_thread(abs, -4)),
    pd.read_parquet("t.parquet").a.sum() + pd.read_excel("t.xlsx").a.sum(),
    scipy.linalg.det([[2, 0], [0, 4]]),
    pd.Timestamp("2026-01-01", tz="UTC").tz_convert(zoneinfo.ZoneInfo("Asia/Seoul")).hour,
    table.to_markdown().count("|"),
)
""")
    assert (outcome.error, outcome.doubts, outcome.files) == (None, (), ())
    assert outcome.output == "Point(x=1) 3 4 6 8.0 9 12\n"


@pytest.mark.parametrize(
    ("code", "doubt"),
    [
        ("answer(f'The mean is ${float(\"nan\"):.1f}B')", "'nan'"),
        ("answer(f'Growth: {-float(\"inf\")}%')", "'inf'"),
        ("import numpy; numpy.array([1.0]) / 0", "divide by zero"),
        ("import pandas; pandas.to_datetime(['13/04/2026'])", "dayfirst"),
    ],
)
async def test_signs_of_a_wrong_result_are_doubts(box, code, doubt):
    assert doubt in " ".join((await box.run(code)).doubts)


async def test_noise_is_no_doubt(box):
    outcome = await box.run("""
import warnings
warnings.warn("old", DeprecationWarning)
warnings.warn("changing", FutureWarning)
answer("Inflation in Nan province: finance, nanometres, info")
""")
    assert (outcome.doubts, outcome.output) == ((), "")


@pytest.mark.parametrize(
    ("table", "rows"),
    [
        ("df", ["code|id|sum", "007|9007199254740993|1,234,567.50", "1e5|2|0.30"]),
        ("df.to_markdown()", ["|code|id|sum", "0|007|9007199254740993|1,234,567.50", "1|1e5|2|0.30"]),
        (
            "df[['id', 'sum']].to_markdown(index=False, floatfmt=',.2f')",
            ["id|sum", "9007199254740993|1,234,567.50", "2|0.30"],
        ),
        ("df.set_index('code')['sum']", ["code|sum", "007|1,234,567.50", "1e5|0.30"]),
        ("df.set_index('code')['sum'].to_markdown()", ["code|sum", "007|1,234,567.50", "1e5|0.30"]),
        ("pd.Series(['a|b\\nc'], pd.to_datetime(['2026-01-31']))", ["|", "2026-01-31|a\\|b c"]),
        ("df[:0]", ["code|id|sum"]),
    ],
)
async def test_a_table_in_an_answer_keeps_its_digits(box, table, rows):
    frame = "pd.DataFrame({'code': ['007', '1e5'], 'id': [2**53 + 1, 2], 'sum': [1234567.5, 0.1 + 0.2]})"
    outcome = await box.run(f"import pandas as pd\ndf = {frame}\nanswer({table})")
    assert outcome.error is None
    header, rule, *body = outcome.answer.splitlines()
    assert set(rule) <= set("|:-")
    assert ["|".join(cell.strip() for cell in line[1:-1].split(" | ")) for line in (header, *body)] == rows


@pytest.mark.parametrize("call", ["plt.gca()", "plt.plot([1, 2])", "plt.hist([1, 2])", "plt.subplots(2)[1]"])
async def test_what_a_plotting_call_returns_is_not_shown(box, call):
    outcome = await box.run(f"import matplotlib.pyplot as plt\n{call}")
    assert (outcome.output, outcome.error) == ("", None)
