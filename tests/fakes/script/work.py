"""The scripted model as a researcher and as a coder."""

import re

from tests.fakes.model import Say
from tests.fakes.script.reading import blocks

FIGURE = re.compile(r"^- (.+?)(?:, (\d{4}))?: (\d+(?:\.\d+)?) (.+)$", re.MULTILINE)
SIGNUPS = '''weeks = sql("""
    SELECT date(signed_up, '-6 days', 'weekday 1') AS week, count(*) AS signups
    FROM customers WHERE signed_up >= '2026-03-01' GROUP BY week ORDER BY week""")
weeks.plot.bar(x="week", y="signups", title="Signups by week", xlabel="Week of", ylabel="Signups", legend=False)
answer(f"There were {weeks.signups.sum()} signups since March, and {weeks.signups.max()} in the best week.")'''


def research(prompt, wish):
    """A further search, or the findings as text."""
    task = prompt.last("task") or ""
    queries = [query for query in wish.queries if query in task] or wish.queries
    if not prompt.searches:
        return Say(calls=[("web_search", {"queries": queries})])
    facts, notes, links = [], [], []
    for entry in (entry for _, text in prompt.searches for entry in text.split("\n\n")):
        link, *lines = entry.splitlines()
        if stated := [line for line in lines if ": " in line]:
            facts += [line for line in stated if not line.startswith("Note: ")]
            notes += [line.removeprefix("Note: ") for line in stated if line.startswith("Note: ")]
            links.append(link.partition(" [^")[0])
    if not facts:
        return Say(f"I found nothing on that. {prompt.searches[0][1].splitlines()[0]}")
    if span := re.search(r"(.+) for (\d{4})[–-](\d{4})", queries[0]):
        missing = [year for year in range(int(span[2]), int(span[3]) + 1) if f", {year}:" not in "".join(facts)]
        searched = [labels["query"] for labels, _ in prompt.searches]
        if again := [f"{span[1]} {year}" for year in missing if f"{span[1]} {year}" not in searched]:
            return Say(calls=[("web_search", {"queries": again})])
        facts.sort()
        notes += [f"{year} is missing." for year in missing]
    listing = "\n".join(f"- {fact}" for fact in facts)
    return Say("\n\n".join([listing, f"Source: {', '.join(links)}", *(f"> {note}" for note in notes)]))


def compute(prompt, wish, findings):
    """Code for the wish, or what to say once it has run without ending the step."""
    if outputs := [output for name, _, output in prompt.calls if name == "run_python"]:
        if "send_answer" in prompt.tools:
            return Say(calls=[("send_answer", {})])
        if "ZeroDivisionError" in outputs[-1]:
            return Say("Cannot divide by zero: the result is undefined.")
        errors = blocks("error", outputs[-1])
        return Say(f"The code failed: {errors[0][1].splitlines()[-1]}" if errors else outputs[-1])
    if code := _code(prompt, wish, FIGURE.findall(findings)):
        if prompt.searches:  # Its own research is shown to nobody unless the answer holds it.
            notes = findings[findings.index("\n\nSource: ") :]
            code = f"{code.removesuffix(')')} + {notes!r})"
        return Say(calls=[("run_python", {"code": code})])
    if "report_missing" in prompt.tools:
        return Say(calls=[("report_missing", {"what": "the figures to work on"})])
    return Say("I have no figures to work on.")


def _code(prompt, wish, figures):
    match wish.code, wish.subject:
        case "root", (number,):
            return f'import math\nanswer(f"The square root of {number} is {{math.sqrt({number}):.4f}}.")'
        case "expression", (expression,):
            return f'answer(f"`{expression}` = {{{expression}}}")'
        case "total", (column, file, chart):
            plot = "table.groupby(table.columns[0])[column].sum().plot.bar(title=f'Total {column}', ylabel=column)\n"
            return (
                f"column = {column!r}\ntable = load_table({file!r})\n{plot if chart else ''}"
                'answer(f"The total of {column} is {round(table[column].sum(), 6)}.")'
            )
        case "signups", _ if "signed_up" in prompt.system:
            return SIGNUPS
        case "average", _ if figures:
            return (
                f"values = [{', '.join(value for _, _, value, _ in figures)}]\n"
                f'answer(f"The average is {{sum(values) / len(values):.3f}} {figures[0][3]}.")'
            )
        case "chart", (kind,) if figures:
            title, _, _, unit = figures[0]
            code = (
                "import matplotlib.pyplot as plt\n"
                f"years = [{', '.join(year for _, year, _, _ in figures)}]\n"
                f"values = [{', '.join(value for _, _, value, _ in figures)}]\n"
                "plt.plot(years, values, marker='o')\n"
                f"plt.xticks(years)\nplt.title({title!r})\nplt.xlabel('Year')\nplt.ylabel({unit!r})\n"
                f'answer(f"{title} went from {{values[0]}} to {{values[-1]}} {unit}, as the line chart shows.")'
            )
            return _as(kind, code)
        case "redraw", (kind,) if prompt.last("last_code"):
            return _as(kind, prompt.last("last_code"))
    return None


def _as(kind, code):
    forms = [("plt.plot(years, values, marker='o')", "plt.bar(years, values)"), ("line chart", "bar chart")]
    for line, bar in forms:
        code = code.replace(line, bar) if kind == "bar" else code.replace(bar, line)
    return code
