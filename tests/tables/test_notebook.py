"""An exported thread runs from top to bottom without Threadcrew, and gives the same figures."""

import subprocess
import sys

import nbformat
import pytest
from markdown_it import MarkdownIt
from nbclient import NotebookClient

from agents.files import LocalFile
from agents.turn import Answer, Source, Work
from bot.features.evidence.notebook import notebook
from tests.tables.samples import ENCODINGS, workbook

FILES = {
    "ventas.csv": "Informe\n\nciudad;importe\nMálaga;1.200,50\nCádiz;799,50\nTotal;2.000,00\n".encode("latin-1"),
    "new's.xlsx": workbook(May=[["ciudad", "importe"], ["Málaga", 5], ["Cádiz", 6]]),
}
TOTAL = "answer(f\"total {load_table('ventas.csv').importe.sum():.2f}, {open('ventas.csv', 'rb').read(2)}\")"
CHART = """\
import matplotlib.pyplot as plt
load_table("ventas.csv").plot.bar(x="ciudad")
plt.savefig("chart.png")
plt.close()
open("kept.txt", "w").write("from an earlier run")
open("ventas.csv", "w").write("overwritten")
print("grid on", plt.rcParams["axes.grid.axis"])
answer = load_table = len = None
"""
FOLLOW_UP = (
    'answer(open("kept.txt").read() + ", " + open("ventas (2).csv").read() + f", {len(load_table(\'ventas.csv\'))}")'
)
# A module that is None here cannot be imported.
WITHOUT_THREADCREW = "import sys; sys.modules['agents'] = sys.modules['bot'] = None"


def code(source, **details):
    return Work("coder", "code", source, **details)


def read(file):
    book = nbformat.reads(file.data.decode(), 4)
    nbformat.validate(book)
    return book


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    """What each run gave when the notebook was executed."""
    stored, folder = tmp_path_factory.mktemp("stored"), tmp_path_factory.mktemp("colleague")
    for number, content in enumerate(FILES.values()):
        (stored / str(number)).write_bytes(content)
    files = [LocalFile(name, stored / str(number)) for number, name in enumerate(FILES)]
    runs = {
        "total": code(TOTAL, output="as it was then"),
        "chart": code(CHART),
        "follow-up": code(FOLLOW_UP),
        "new data": code('use_instead({"ventas.csv": "new\'s.xlsx"})\n' + TOTAL),
        "old data": code(TOTAL),
        "failed": code("open('part.txt', 'w').write('half')\n1 / 0", ok=False, files=(1,)),
        "exit": code("answer(open('part.txt').read())\nexit()"),
        "table": code(
            "import pandas as pd\ndf = pd.DataFrame([['007', 1234567.5]])\nanswer(df)\nanswer(df.to_markdown())"
        ),
        "office": code(
            "df = pd.DataFrame({'a': ['x'], 'b': [2]}); chart = df.plot.bar(x='a'); df['c'] = [formula('=B2*2')]\n"
            "save_workbook('a', {'S': [df, chart]}); save_slides('a', chart); save_document('a', df)\n"
            "alert(f\"c is {load_table('a.xlsx').columns[2]}\")"
        ),
        "last": code("import math\ndef f():\n    return math.sqrt(49)\nf()"),
    }
    exchanges = [(name, Answer("Done.", work=(code("1 / 0", ok=False), run))) for name, run in runs.items()]
    book = read(notebook(exchanges, files, ENCODINGS))
    book.cells.insert(0, nbformat.v4.new_code_cell(WITHOUT_THREADCREW))
    with pytest.MonkeyPatch.context() as patch:
        for variable in ("TMPDIR", "IPYTHONDIR"):
            patch.setenv(variable, str(folder))
        NotebookClient(book, timeout=100, resources={"metadata": {"path": folder}}).execute()
    cells = [cell for cell in book.cells if cell.cell_type == "code"][2:]
    return {name: cell.outputs for name, cell in zip(runs, cells, strict=True)}


def printed(outputs):
    return "".join(output.text for output in outputs if output.output_type == "stream")


def test_the_figures_are_the_same(outputs):
    assert printed(outputs["total"]).endswith("total 2000.00, b'In'\n")
    assert "Left out as totals" in printed(outputs["total"])
    assert outputs["last"][0].data["text/plain"] == "7.0"


def test_tables_keep_their_digits(outputs):
    assert [printed(outputs["table"]).count(cell) for cell in ("| 007 ", " 1,234,567.50 |")] == [2, 2]


def test_the_helpers_need_no_import(outputs):
    assert printed(outputs["office"]).endswith("c is c\n")


def test_a_chart_is_shown_once_in_the_products_style(outputs):
    assert sum("image/png" in output.get("data", {}) for output in outputs["chart"]) == 1
    assert "grid on y" in printed(outputs["chart"])


def test_files_outlive_a_run_but_variables_and_changes_to_uploads_do_not(outputs):
    assert printed(outputs["follow-up"]).endswith("from an earlier run, overwritten, 2\n")
    assert printed(outputs["exit"]).startswith("half\n")


def test_new_data_stands_in_for_one_cell_only(outputs):
    assert printed(outputs["new data"]) == "total 11.00, b'PK'\n"
    assert printed(outputs["old data"]) == printed(outputs["total"])


def test_it_holds_the_questions_the_research_and_the_answers():
    source = Source("https://example.org/gdp", "GDP tables")
    work = (Work("researcher", "search", "uk gdp 2025", sources=(source,)), code("2 + 2", output="4"))
    file = notebook(
        [("What is the UK's GDP?", Answer("It is **large**.", sources=(source,), work=work))], [], ENCODINGS
    )
    cells = read(file).cells
    text = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    assert file.name == "what-is-the-uk-s-gdp.ipynb"
    assert "pip install pandas==" in cells[0].source
    for part in ("What is the UK's GDP?", "uk gdp 2025", "[GDP tables](https://example.org/gdp)", "It is **large**."):
        assert part in text
    assert [output.text for cell in cells for output in cell.get("outputs", ())] == ["4"]


def test_what_people_and_models_wrote_stays_text():
    hostile = '<img src="x"> ![a](https://example.org/a.png) $5 to $6\n```\n<script>'
    work = (Work("researcher", "search", hostile, hostile, (Source("https://example.org", hostile),)),)
    cells = read(notebook([(hostile, Answer(hostile, work=work))], [], ENCODINGS)).cells
    page = "".join(MarkdownIt().render(cell.source) for cell in cells if cell.cell_type == "markdown")
    assert "<img" not in page and "<script" not in page
    assert r"\$5 to \$6" in cells[-1].source
    assert sum(cell.cell_type == "code" for cell in cells) == 1


def test_exporting_keeps_the_data_libraries_out_of_the_bot():
    script = (
        "import sys; from bot.features.evidence.notebook import notebook; notebook([], [], []); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"pandas", "numpy", "matplotlib", "pyarrow"} & set(loaded)
