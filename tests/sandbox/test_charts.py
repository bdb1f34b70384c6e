"""Every figure comes back once, described and readable."""

import io
import json

import pytest
from PIL import Image

PYPLOT = "import matplotlib.pyplot as plt, pandas as pd, numpy as np\n"


def points(chart):
    return json.loads(Image.open(io.BytesIO(chart.data)).text["Data"])


async def draw(box, code):
    outcome = await box.run(PYPLOT + code)
    assert outcome.error is None
    return outcome


@pytest.mark.parametrize(
    "code",
    [
        "pd.Series([1, 2]).plot()",
        "plt.plot([1, 2]); plt.savefig('a.png'); plt.show()",
        "plt.plot([1, 2]); plt.tight_layout(); plt.savefig('a', dpi=60); plt.show(); plt.close()",
        "plt.plot([1, 2]); plt.show(); plt.savefig('a.png')",
        "plt.plot([1, 2]); plt.savefig('a.png'); import os; os.rename('a.png', 'b.png')",
        "import io; plt.plot([1, 2]); plt.savefig(io.BytesIO()); plt.close()",
        "plt.figure(); answer('Here it is.'); pd.DataFrame({'a': [1, 2]}).plot(); exit()",
        "from matplotlib.figure import Figure; Figure().subplots().plot([1, 2])",
    ],
)
async def test_a_figure_is_one_image_with_no_trace_of_earlier_ones(box, code):
    outcome = await draw(box, code)
    (chart,) = outcome.files
    assert [series["y"] for series in points(chart)] == [[1, 2]]
    assert chart.name.endswith(".png") and chart.alt.startswith("Line chart") and not outcome.doubts


@pytest.mark.parametrize("between", ["plt.show()", "plt.savefig('first.png'); plt.clf()"])
async def test_two_charts_stay_apart(box, between):
    first, second = (await draw(box, f"plt.plot([1, 2]); {between}; plt.plot([3, 4])")).files
    assert [[series["y"] for series in points(chart)] for chart in (first, second)] == [[[1, 2]], [[3, 4]]]
    assert first.name != second.name


async def test_a_chart_is_named_and_described_from_what_it_shows(box):
    outcome = await draw(
        box,
        """
plt.plot(range(2018, 2023), [1725.16, 1651.42, 1644.31, 1818.43, 1673.92], label="GDP")
plt.axhline(1700)
plt.gca().set(title="South Korea's GDP", xlabel="Year", ylabel="Billion US$")
""",
    )
    (chart,) = outcome.files
    values = [1725.16, 1651.42, 1644.31, 1818.43, 1673.92]
    assert points(chart) == [{"kind": "line", "label": "GDP", "x": [2018, 2019, 2020, 2021, 2022], "y": values}]
    assert chart.name == "south-koreas-gdp.png"
    assert chart.alt.startswith(
        "Line chart: South Korea's GDP. Horizontal axis: Year. Vertical axis: Billion US$. GDP – 2018: 1725.16; 2019"
    )


@pytest.mark.parametrize(
    ("code", "kind", "x", "y"),
    [
        ("plt.barh(['a', 'b'], [3, 1])", "bar", ["a", "b"], [3, 1]),
        ("pd.DataFrame({'p': [3, 1], 'q': [5, 6]}, index=['a', 'b']).plot.bar()", "bar", ["a", "b"], [3, 1]),
        ("pd.Series([3, 1, 2], index=list('abc')).plot()", "line", ["a", "b", "c"], [3, 1, 2]),
        ("plt.plot(pd.date_range('2026-01-01', periods=2), [3, 1])", "line", ["2026-01-01", "2026-01-02"], [3, 1]),
        (
            "pd.Series([3, 1], pd.period_range('2026-01', periods=2, freq='M')).plot()",
            "line",
            ["2026-01", "2026-02"],
            [3, 1],
        ),
        ("plt.scatter([0.5, 2], [3, 1])", "scatter", [0.5, 2], [3, 1]),
        ("plt.pie([3, 1], labels=['a', 'b'])", "pie", ["a", "b"], [75, 25]),
    ],
)
async def test_points_are_stored_as_a_reader_sees_them(box, code, kind, x, y):
    series = points((await draw(box, code)).files[0])[0]
    assert (series["kind"], series["x"], series["y"]) == (kind, x, y)


async def test_stored_points_are_bounded(box):
    (chart,) = (await draw(box, "plt.plot(np.arange(100_000))")).files
    (series,) = points(chart)
    assert (len(series["y"]), series["total"]) == (2000, 100_000)
    assert "100,000 values from 0 to 99999" in chart.alt


async def test_years_are_whole_and_large_numbers_need_no_offset(box):
    outcome = await draw(
        box,
        """
plt.plot([2018, 2019, 2020], [2.5e12, 2.9e12, 3.1e12]); plt.savefig("a.png")
for axis in plt.gca().xaxis, plt.gca().yaxis:
    print(*[label.get_text() for label in axis.get_ticklabels()], axis.get_offset_text().get_text())
""",
    )
    years, amounts = [line.split() for line in outcome.output.splitlines()]
    assert "2019" in years and all(year.isdigit() for year in years)
    assert "2.8T" in amounts and all(amount.endswith("T") for amount in amounts)


@pytest.mark.parametrize("style", ["", "plt.style.use('default'); plt.rcParams['font.family'] = 'SimHei'"])
async def test_asian_scripts_have_glyphs(box, style):
    outcome = await draw(
        box,
        f"{style}\nplt.bar(['ไทย', '대한', '中国', 'にほん', 'भारत', 'مصر'], 1); plt.title('Việt Nam 한국')",
    )
    assert (outcome.doubts, outcome.files[0].name) == ((), "việt-nam-한국.png")


async def test_missing_glyphs_and_values_are_doubts(box):
    outcome = await draw(box, "plt.plot([1, np.nan, 3], label='GDP'); plt.title('বাংলা')")
    assert "boxes" in outcome.files[0].caveat
    assert "ব" in outcome.doubts[0] and "1 of the 3 values of GDP" in outcome.doubts[1]
    assert points(outcome.files[0])[0]["y"] == [1, None, 3]


async def test_amounts_in_dollars_are_not_taken_for_mathematics(box):
    outcome = await draw(
        box,
        r"""
title = plt.title("From $1.8T to $3.2T, 50% up"); formula = plt.xlabel(r"$x^2$"); plt.semilogy([1, 1000])
plt.savefig("a.png")
print(title.get_parse_math(), formula.get_parse_math())
""",
    )
    assert outcome.output == "False True\n"


async def test_a_failed_run_returns_no_half_drawn_chart(box):
    outcome = await box.run(PYPLOT + "plt.plot([1, 2]); plt.savefig('a.png'); 1 / 0")
    assert "ZeroDivisionError" in outcome.error and not outcome.files


async def test_horizontal_bars_are_ready_for_a_slide(box):
    outcome = await draw(
        box,
        """
axes = pd.Series([1_300_607, 982_114], ["North", "South"]).plot.barh(); plt.savefig("a.png")
print([text.get_text() for text in axes.texts], [a.get_gridlines()[0].get_visible() for a in (axes.xaxis, axes.yaxis)])
""",
    )
    (chart,) = outcome.files
    assert outcome.output == "['1.30M', '0.98M'] [True, False]\n"
    assert Image.open(io.BytesIO(chart.data)).width > 1300


@pytest.mark.parametrize(
    ("index", "thinned"),
    [("days", True), ("days.strftime('%d/%m/%Y')", True), ("days.day.map('Shop {}'.format)", False)],
)
async def test_crowded_dates_stand_level_and_no_name_is_dropped(box, index, thinned):
    outcome = await draw(
        box,
        f"""
days = pd.date_range("2026-12-01", periods=31)
axes = pd.Series(range(31), {index}).plot.bar(); plt.savefig("a.png")
print(len(axes.get_xticklabels()) < 10, axes.get_xticklabels()[0].get_rotation() == 0)
""",
    )
    assert (outcome.output, len(outcome.files)) == (f"{thinned} {thinned}\n", 1)


async def test_a_legend_hides_no_bar(box):
    code = "axes = pd.DataFrame({'a': [5, 5], 'b': [5, 5]}).plot.bar(stacked=True, width=1); plt.savefig('a.png')"
    outcome = await draw(box, f"{code}\naxes.get_legend().get_window_extent().x0 >= axes.bbox.x1")
    assert outcome.output == "True\n"
