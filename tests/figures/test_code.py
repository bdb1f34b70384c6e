import pytest

from agents.figures import Evidence, Index, computed, own_words, typed_figures


def typed(code):
    return [each.figure.text for each in typed_figures(code)]


@pytest.mark.parametrize(
    ("code", "figures"),
    [
        ("v = [65.28, -79700, 12, 5000]", ["65.28", "79,700"]),
        ("df = pd.DataFrame(data={'year': [2023, 2024], 'v': [365, 1.96]})", ["365", "1.96"]),
        ("revenue_by_state = {'CA': 65.28}", ["65.28"]),
        ("a = np.float64(1143.7); b = max(1143, 1120); plt.bar('a', 65.28)", ["1143.7", "1143", "1120", "65.28"]),
        ("usd = eur * 1.0837", ["1.0837"]),
        ("rows.append(412); d = dict(north=56.28)", ["412", "56.28"]),
        ("def npv(x): ...\nnpv(12500)", ["12,500"]),
        ("s = '''year,a,b\n2019,124,56.28\n2020,\"1,250\",3'''", ["124", "56.28", "1,250"]),
        ("s = '{\"a\": 56.28}'", ["56.28"]),
        ("ax.set_title('Sales rose 14.2%')", ["14.2%"]),
        ("s = 'Growth with costs from the north, where it was 14.2%'", ["14.2%"]),
    ],
)
def test_typed_data_is_found(code, figures):
    assert typed(code) == figures


@pytest.mark.parametrize(
    "code",
    [
        "plt.subplots(figsize=(12.5, 6.25), dpi=144); ax.set_ylim(-125, 125); ax.set_xticks([125, 375])",
        "SEED = 12345; np.random.seed(12345); df.sample(250, random_state=123); pd.cut(x, bins=[0, 125])",
        "a = x[123]; b = x[:250]; c = df[df.id == 10432]; years = [2019, 2024]; range(125)",
        "s = f'{x:12.3f} {y:>125}' + '%10.4f' % z + '{:10.3f}'.format(z); c = '#123456'; d = '2024-03-15'",
        "y = x * 100 / 1000 / 3600 / 86400 / 365.25 / 1024 * 1.96 * 2.54 * 1.609 * 2.205 * 3.14159 * 1e-9; z = 2.576",
        "'''Takes 12.5 s.'''\nq = 'SELECT * FROM t WHERE amount > 1250'",
        "print('12.45%')",
        "answer(f'Top 5 in 2024: {x:.1%}, {y + 0.5}')",
        "alpha = 0.01\nanswer('It holds at 1%' if p < alpha else 'No')",
        "answer(f'Over $1,000: {v.gt(1000).sum()}, 75%: {v.quantile(0.75)}, of 100%')",
        "q = t.ppf(0.975, 9); answer(f'95% interval: {q * s}; outliers past 1.5 IQR: {(v > 1.5 * iqr).sum()}')",
        "y = x * 1.08**3; header = 'Cost ($000)'; answer(f'In $000: {y}')",
        "x = [65.28",
        "x = 1e999; y = 1" + "0" * 400,
    ],
)
def test_settings_and_constants_are_not_data(code):
    assert typed(code) == []


@pytest.mark.parametrize(
    "code",
    [
        "answer(f'Up 6% to {x}')",
        "text = f'{x}'\ntext += ', up 6%'\nanswer(markdown=text)",
        "lines = []\nlines.append('Up 6%')\nanswer('\\n'.join(lines))",
        "def say(x):\n    return 'Up 6% to {}'.format(x)\nanswer(say(1) if x else 'No')",
    ],
)
def test_any_figure_typed_into_an_answer_counts(code):
    assert [(each.figure.text, each.in_answer) for each in typed_figures(code)] == [("6%", True)]


def test_typed_figures_can_be_traced():
    index = Index([Evidence("page", "", "It was 56.28, or 12.4%, of 97,700.")])
    found = typed_figures("a = [56.28, 0.124, 97700]\nb = 65.28")
    assert [(each.figure.text, each.line) for each in found if not index.find(each.figure)] == [("65.28", 2)]


def test_what_the_code_only_repeated_is_not_computed():
    code = "v = [65.28, 11.11]\nnote = 'up 6%'\nprint(note, 7.5, f'{v[0]:.1f}', sum(v))"
    assert computed(code, "up 6% 7.5 65.3 76.39") == "up … … … 76.39"


def test_round_figures_typed_as_a_table_are_not_computed():
    assert computed("t = DataFrame({'a': [4500000, 120000]})", "4500000 120000 4620000") == "… … 4620000"


def test_typed_figures_are_found_in_any_kind_of_output():
    assert computed("v = [65.28]", "    65.28\n2019,65.28\nmean Total 65.28") == "    …\n2019,…\nmean Total …"


@pytest.mark.parametrize(
    ("code", "answer", "words"),
    [
        ("answer(f'Revenue was {x} in {name}.')", "Revenue was 12 in the far north.", 3),
        ("answer('It rose a lot' if up else 'It fell')", "It fell", 2),
        ("answer(f\"It {'rose' if up else 'fell'} by {x}\")", "It rose by 5", 3),
        ("answer('\\n'.join(f'- {r} sold {n}' for r, n in rows))", "- A sold 1\n- B sold 2", 1),
        ("answer(f'売上は{x}に増えました')", "売上は12に増えました", 5),
        ("answer(df.to_markdown(floatfmt='total'))", "| total |", 0),
    ],
)
def test_own_words(code, answer, words):
    assert own_words(code, answer) == words


@pytest.mark.parametrize(
    ("code", "figures"),
    [
        ("sql('SELECT sum(total) * 1.0873, 48213.55 AS made_up FROM orders')", ["1.0873", "48,213.55"]),
        ("q = 'WITH r(rate) AS (VALUES (1.0873)) SELECT * FROM r'\nsql(q)", ["1.0873"]),
        ("sql(f'-- 12.5\\nFROM t123 WHERE a = {a} AND b > 1250 AND c BETWEEN 125 AND 375.5 LIMIT 125')", []),
        ("sql(\"(SELECT s / 86400.0, 100.0 * n FROM t WHERE id IN (123, 456) AND code = 'A 12.75')\")", []),
        ("n = sql('SELECT 1 FROM t WHERE total > 125.5')\nanswer(f'{len(n)} are over 125.5')", []),
    ],
)
def test_data_that_is_typed_into_sql_is_found_and_its_conditions_are_not(code, figures):
    assert typed(code) == figures
