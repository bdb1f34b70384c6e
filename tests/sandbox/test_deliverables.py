"""Workbooks, slides and documents, and the libraries behind them."""

import io

import docx
import openpyxl
import pandas as pd
import pptx
import pytest

from agents.deliverables import as_markdown
from agents.deliverables.columns import Column, like_prose
from agents.figures import typed_figures
from agents.sandbox import libraries
from agents.turn import Source
from bot.delivery import citations

PRELUDE = "import openpyxl, xlsxwriter\n"
DATA = ["=SUM(A1:A2)", "{=A1}", "mailto:a@example.org", "#N/A", "<r><t>x</t></r>", "+49 151", "007"]
CHART = "figure, axes = plt.subplots(); axes.plot([1, 2]); axes.set_title('Trend')\n"


async def made(box, code, files=(), **options):
    outcome = await box.run(PRELUDE + code, files, **options)
    assert outcome.error is None
    (file,) = outcome.files
    return outcome, io.BytesIO(file.data)


@pytest.mark.parametrize(
    "write",
    [
        "book = openpyxl.Workbook(); [book.active.append([c]) for c in ['n', *cells]]; book.save(name)",
        "with xlsxwriter.Workbook(name) as book: book.add_worksheet().write_column('A1', ['n', *cells])",
        "pd.DataFrame({'n': cells}).to_excel(name, index=False, engine='openpyxl')",
        "pd.DataFrame({'n': cells}).to_excel(name, index=False, engine='xlsxwriter')",
        "save_workbook(name, pd.DataFrame({'n': cells}))",
    ],
)
async def test_only_formula_is_live_whoever_writes_the_workbook(box, write):
    outcome, data = await made(box, f"name, cells = 'a.xlsx', [42, formula('=SUM(A1:A2)'), *{DATA}]\n{write}")
    _, _, live, *texts = openpyxl.load_workbook(data).active["A"]

    assert (live.value, live.data_type) == ("=SUM(A1:A2)", "f")
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in texts] == [(text, "s", None) for text in DATA]
    assert openpyxl.load_workbook(data, data_only=True).active["A3"].value == 42
    assert "formula(text)" in outcome.hints[0] and not outcome.doubts


async def test_an_edited_workbook_keeps_its_formulas_and_gets_their_new_values(box, stored):
    book, old = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["B1"] = 1, "=A1*2"
    book.save(old)
    code = "b = openpyxl.load_workbook('a.xlsx'); b.active['A1'] = 4; b.active['C1'] = formula('ifs(B1>1,\"ifs(\")')"
    outcome, data = await made(box, f"{code}; b.save('a.xlsx')", [stored("a.xlsx", old.getvalue())])

    assert list(openpyxl.load_workbook(data).active.values) == [(4, "=A1*2", '=_xlfn.IFS(B1>1,"ifs(")')]
    assert list(openpyxl.load_workbook(data, data_only=True).active.values) == [(4, 8, "ifs(")]
    assert not outcome.hints


@pytest.mark.parametrize(("text", "problem"), [("=1/0", "#DIV/0! in Sheet1!A2"), ("=A2", "CIRC"), ("=SUMM(1)", "SUMM")])
async def test_a_broken_formula_is_told_to_the_model_and_the_person(box, text, problem):
    outcome, _ = await made(box, f"save_workbook('a', pd.DataFrame({{'n': [formula({text!r})]}}))")
    assert problem in outcome.doubts[0] and problem in outcome.files[0].caveat


async def test_a_workbook_is_formatted_and_names_its_source(box, stored):
    code = f"""{CHART}
df = load_table('costs.csv')
df['Share'] = [formula(f'=C{{row}}/C5') for row in (2, 3, 4)]
df.loc[3] = ['Total', None, formula('=SUM(C2:C4)'), formula('=SUM(D2:D4)')]
save_workbook('a.xlsx', {{'Costs': [df, figure]}}, formats={{'Share': '0.0%'}})"""
    rows = b"Team,Year,Cost\nA team with a rather long name,2026,1250000.5\nB,2026,20\nC,2026,31\n"
    _, data = await made(box, code, [stored("costs.csv", rows)])
    sheet = openpyxl.load_workbook(data)["Costs"]

    assert [cell.number_format for cell in sheet[2]][1:4] == ["0", "#,##0.00", "0.0%"]
    assert sheet.column_dimensions["A"].width > 30 and sheet.column_dimensions["C"].width > len("1,250,051.50")
    assert [cell.font.b for cell in sheet["C"][:5]] == [True, False, False, False, True]
    assert (sheet.freeze_panes, sheet["A7"].value) == ("A2", "Source: costs.csv")
    assert sheet._images[0].anchor._from.row > 6 and sheet.sheet_properties.pageSetUpPr.fitToPage


@pytest.mark.parametrize(
    ("plot", "kind"),
    [
        ("df.plot.bar(x='Team')", "col"),
        ("df.plot.barh(x='Team', stacked=True)", "bar"),
        ("plt.plot(df.Team, df.Plan, df.Team, df.Cost)[0]", "line"),
        ("df[::-1].plot.bar(x='Team')", None),
        ("plt.bar(df.Team, df.Cost, bottom=df.Plan)[0]", None),
        ("df.plot.bar(x='Team').axhline(2)", None),
    ],
)
async def test_a_chart_of_a_sheets_columns_follows_its_cells(box, plot, kind):
    code = f"""df = pd.DataFrame({{'Team': ['a', 'b'], 'Plan': [1, 2], 'Cost': [3, 5]}}); chart = {plot}
df.loc[2] = ['Total', formula('=B2+B3'), formula('=C2+C3')]; save_workbook('a', {{'S': [df, chart]}})"""
    sheet = openpyxl.load_workbook((await made(box, code))[1]).active

    assert [getattr(chart, "barDir", "line") for chart in sheet._charts] == [kind] * (not sheet._images)
    assert [each.val.numRef.f for chart in sheet._charts for each in chart.series] == (
        ["S!$B$2:$B$3", "S!$C$2:$C$3"] if kind else []
    )


@pytest.mark.parametrize("rows", [2, 40])
async def test_a_sheet_reads_back_without_its_notes(box, stored, rows):
    table = f"pd.DataFrame({{'name': [f'n{{n}}' for n in range({rows})], 'm': 2.5}})"
    _, data = await made(box, f"{CHART}save_workbook('a', {{'S': [{table}, *['> An estimate'] * 3, figure]}})")
    outcome = await box.run("load_table('a.xlsx').shape", [stored("a.xlsx", data.getvalue())])
    assert outcome.output == f"({rows}, 2)\n"


async def test_a_cell_links_only_to_a_page_that_the_data_is_from(box, stored):
    page, other = "https://example.org/a", "[Report](https://example.org/b)"
    files = [
        stored("t.csv", f"Land,Source\nNetherlands,{page}\nb,[Report]({page})\nc,{other * 3}\nd,{other}\n".encode())
    ]
    code = "df = load_table('t.csv'); save_document('a', df); save_workbook('a', df)"
    outcome = await box.run(code, files, sources={"t.csv": {page: "Title"}})
    word, excel = (io.BytesIO(file.data) for file in outcome.files)
    (table,) = docx.Document(word).tables
    cells = openpyxl.load_workbook(excel).active["B"][1:5]

    assert [cell.text for cell in table.columns[1].cells][1:] == ["Title", "Report", other * 3, other]
    assert table.columns[0].width.inches > 1.1
    assert [cell.value for cell in cells] == [page, "Report", other * 3, other]
    assert [cell.hyperlink and cell.hyperlink.target for cell in cells] == [page, page, None, None]


async def test_a_long_answer_is_attached_with_every_digit(box):
    outcome, data = await made(box, "answer(pd.DataFrame({'zip': '007', 'n': np.arange(30) / 7 + 1000}))")

    assert "1,000.14" in outcome.answer and "The first 10 of 30 rows" in outcome.answer
    assert data.read().decode("utf-8-sig").splitlines()[2] == f"007,{1000 + 1 / 7}"


@pytest.mark.parametrize(
    ("prose", "shown"),
    [
        ("Summe: 25.100,50 € am 17.06.2026.", "25.100,50"),
        ("Total : 25 100,50 €", "25\u00a0100,50"),
        ("Plus 4,5 %", "25.100,50"),
        ("25,100 in weeks 1,2,3", "25,100.50"),
        ("4.5% and 25,100.50 in rooms 1,2", "25,100.50"),
    ],
)
def test_a_table_writes_numbers_as_the_words_beside_it_do(prose, shown):
    assert like_prose([Column("n", [25100.5])], prose)[0].texts() == [shown]


async def test_slides_keep_everything_on_the_page_and_lose_nothing(box):
    code = f"""{CHART}
table = pd.DataFrame({{'Name': [f'*row* {{n}}' for n in range(30)], 'Amount': 1234.5}})
points = '\\n'.join(f'- Point {{n}}' for n in range(25))
save_slides('a', '# Review\\nQ1', '## Trend\\n- Up\\n- Again', figure, '> Estimated',
    '## Rows', table, '## All\\n' + points)"""
    deck = pptx.Presentation((await made(box, code))[1])
    shapes = [shape for slide in deck.slides for shape in slide.shapes]
    cells = [row.cells[0].text for shape in shapes if shape.has_table for row in shape.table.rows]
    lines = [line for shape in shapes if shape.has_text_frame for line in shape.text.splitlines()]

    assert list(dict.fromkeys(slide.shapes.title.text for slide in deck.slides)) == ["Review", "Trend", "Rows", "All"]
    assert all(s.left + s.width <= deck.slide_width and s.top + s.height <= deck.slide_height for s in shapes)
    assert [cell for cell in cells if cell != "Name"] == [f"*row* {n}" for n in range(30)]
    assert {"Estimated", *(f"Point {n}" for n in range(25))} <= set(lines)
    (picture,) = (shape for shape in shapes if hasattr(shape, "image"))
    assert picture.image.size[0] / picture.width.inches > 150


async def test_a_document_uses_words_own_styles(box):
    code = (
        f"{CHART}save_document('a', '# Brief\\n## Why\\nText\\n- One\\n\\n> Note', pd.DataFrame({{'n': [1e4]}}), axes)"
    )
    document = docx.Document((await made(box, code))[1])
    page = document.sections[0]

    assert [each.style.name for each in document.paragraphs][:5] == [
        "Title",
        "Heading 1",
        "Normal",
        "List Bullet",
        "Caption",
    ]
    assert document.tables[0].cell(1, 0).text == "10,000"
    assert document.inline_shapes[0].width <= page.page_width - page.left_margin - page.right_margin


@pytest.mark.parametrize(
    "call", ["save_document('a', {})", "save_slides('a', {})", "save_workbook('a', {{'S': [pd.Series([1]), {}]}})"]
)
async def test_links_and_figures_typed_into_a_deliverable_are_found(box, call):
    code = call.format("'Sales were 48,213, says [a page](https://example.org/a?b=1&c=2).'")
    outcome, _ = await made(box, code)

    assert outcome.links == ("https://example.org/a?b=1&c=2",)
    assert [typed.figure.text for typed in typed_figures(code)] == ["48,213"]


async def test_columns_of_any_type_and_indented_markdown_are_laid_out(box):
    code = """
import numpy
days = pd.date_range('2026-01-01', periods=2, tz='UTC')
df = pd.DataFrame({'a': days, 'b': days - days[0], 'c': [numpy.ones(2), None], 'd': [2**60, 1], 'e': ['\\x01', 1e999]})
save_workbook('a', df); save_slides('a', df, pd.DataFrame())
save_document('a', '\\n    # Title\\n    See a.png', df)"""
    book, _, document = (io.BytesIO(file.data) for file in (await box.run(PRELUDE + code)).files)

    assert openpyxl.load_workbook(book).active["D2"].value == str(2**60)
    assert [each.text for each in docx.Document(document).paragraphs] == ["Title", "See a.png"]


def test_a_cells_value_is_a_figure_and_its_layout_is_not():
    code = """
deck.slide_width = Inches(13.333); box = add_textbox(Inches(12.25), Pt(10.5)); sheet.column_dimensions['A'].width = 14.5
sheet.set_column(0, 3, 18.5); fill = PatternFill('solid', fgColor='404040'); cell.number_format = '#,##0.000'
total = formula('=SUM(B2:B400)*C$120'); sheet.write(1, 2, 48213); sheet.cell(1, 2, value=777); formula('=B2+9150')"""
    assert {typed.figure.text for typed in typed_figures(code)} == {"48,213", "777", "9150"}


@pytest.mark.parametrize(
    ("name", "values", "shown"),
    [
        ("mean", [4.5757071547421, 12.0, None], ["4.58", "12.00", ""]),
        ("p", [3.41888560012975e-05, 0.51234567, 2e-12], ["0.0000342", "0.5123", "2e-12"]),
        ("revenue", [1300607, 950], ["1,300,607", "950"]),
        ("price", [1.2345, 2.5], ["1.2345", "2.5000"]),
        ("customer_id", [1300607, None], ["1300607", ""]),
        ("año", [2025, 2026], ["2025", "2026"]),
        ("when", pd.to_datetime(["2026-01-31", None]), ["2026-01-31", ""]),
    ],
)
def test_a_table_in_an_answer_is_readable(name, values, shown):
    rows = as_markdown(pd.DataFrame({name: values})).splitlines()[2:]
    assert [row.strip("| ") for row in rows] == shown


def test_row_numbers_are_left_out_and_labels_are_not():
    table = pd.DataFrame({"shop": ["a", "b", "c"], "n": [1, 3, 2]}).nlargest(2, "n")
    assert as_markdown(table).splitlines()[2].count("|") == 3
    assert "2025" in as_markdown(pd.Series([1], [2025]))


async def test_the_analysts_libraries_and_everyday_calls_work(box, stored):
    code = """
import sys; warm = {'statsmodels.api', 'sklearn.cluster', 'seaborn'} <= set(sys.modules)
import shutil, pandas as pd, seaborn, statsmodels.formula.api as smf
from multiprocessing.pool import ThreadPool
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestRegressor
df = pd.DataFrame({'x': [1, 2, 11, 12], 'y': [2, 4, 22, 24]})
shutil.copy('a.txt', 'b.txt'); shutil.copy2('b.txt', 'c.txt'); open('b.txt', 'a').write('er')
RandomForestRegressor(2, n_jobs=-1).fit(df[['x']], df.y)
seaborn.barplot(df, x='x', y='y')
slope, groups = smf.ols('y ~ x', df).fit().params.x, KMeans(2).fit_predict(df)
print(warm, round(slope), groups[0] == groups[1] != groups[2], ThreadPool(2).map(abs, [-1]))
answer(df.head(1).style.format({'y': '${:.2f}'}))"""
    outcome = await box.run(code, [stored("a.txt", b"old")])

    assert (outcome.error, outcome.doubts, outcome.output) == (None, (), "True 2 True [1]\n")
    assert outcome.answer.splitlines()[2].replace(" ", "") == "|1|$2.00|"
    assert {file.name: file.data for file in outcome.files if not file.alt} == {"b.txt": b"older", "c.txt": b"old"}


def test_ordinary_code_makes_the_server_import_nothing():
    assert not libraries.named_in("import pandas, matplotlib.pyplot as plt; plt.style.use('default')")


def test_a_source_is_given_once():
    first, second = Source("https://example.org/a", "A"), Source("https://example.org/b", "B")
    text = "It rose, says [A](https://example.org/a).\n\nThat is all."

    assert citations.listing([first], text) == ""
    assert citations.listing([first, second], text) == "More sources: [B](https://example.org/b)"


async def test_a_decimal_too_long_for_a_float_keeps_its_digits_in_a_table(box):
    amounts = "[Decimal('12345678901234567.89'), Decimal(1) / 3]"
    outcome = await box.run(f"from decimal import Decimal\nanswer(pd.DataFrame({{'amount': {amounts}}}))")
    assert "12345678901234567.89" in outcome.answer and "0.333 " in outcome.answer
