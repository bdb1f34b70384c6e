"""A program that starts before it is whole gives what it would have given otherwise, or nothing."""

import asyncio

import pytest

from agents.sandbox import early_run
from agents.sandbox.early_run import EarlyRun, before_answer
from tests.sandbox.processes import until
from tests.sandbox.test_queries import Endless, echo

CHART = "figure, axes = plt.subplots(figsize=(2, 1))\naxes.bar(['a'], [3])\n"
DOUBTED = b"name,amount\na,1\nb,2\nc,3\nd,4\ne,n/a\nf,TBD\n"


def begin(box, code, files=(), sql=echo):
    return EarlyRun(before_answer(code), lambda start, rest: box.run(start, files, sql=sql, rest=rest))


@pytest.mark.parametrize(
    "code",
    [
        CHART + "n = sql('é').query[0]\nanswer(f'{n} 😀')\nplt.show()",
        "x = 1\nanswer(x)\nopen('a.txt', 'w').write('a')",
        "x = 1\nx\nanswer(x)\n\nanswer(1 / 0)",
        "x = 1 / 0\nanswer(x)",
        "exit()\nanswer('never')",
        "t = load_table('t.csv')\nanswer(t.name.count())",
    ],
)
async def test_the_outcome_is_that_of_the_whole_program(box, stored, code):
    files = [stored("t.csv", DOUBTED)]
    assert await begin(box, code, files).finish(code) == await box.run(code, files, sql=echo)


@pytest.mark.parametrize(
    "code",
    [
        CHART + "answer(axes.set_title('Late'))",
        CHART + "answer('x')\nplt.rcParams['savefig.facecolor'] = 'red'",
        CHART + "axes.set_title(r'$\\nosuch$')\nanswer('x')",
        "t = load_table('t.csv')\nanswer(t.amount.sum())",
        "x = 1\nanswer(x)\nimport scipy",
    ],
)
async def test_it_is_dropped_if_the_rest_bears_on_what_was_done(box, stored, code):
    assert await begin(box, code, [stored("t.csv", DOUBTED)]).finish(code) is None


async def test_another_program_or_one_with_a_syntax_error_is_not_continued(box):
    for other in ("x = 2\nanswer(x)", "x = 1\n", "x = 1\nx += 1\nanswer(x)", "x = 1\nanswer(x"):
        assert await begin(box, "x = 1\nanswer(").finish(other) is None


async def test_a_run_that_nobody_finishes_ends_with_its_query(box, monkeypatch):
    endless, code = Endless(), "sql('slow')\nanswer(1)"
    early = begin(box, code, sql=endless)
    await endless.began.wait()
    early.cancel()
    await until(lambda: box.idle)
    assert endless.cancelled and await early.finish(code) is None

    monkeypatch.setattr(early_run, "WAIT_SECONDS", 0)
    early = EarlyRun("", lambda _, rest: asyncio.wait_for(rest, None))
    await until(early._task.done)
    assert await early.finish(code) is None


def test_only_whole_statements_are_started():
    assert before_answer("x = 1\nif x:\n    answer(2)\nanswer(3)\nanswer(4)") == "x = 1\nif x:\n    answer(2)\n"
    for code in ("x = 1\n", "x = [\nanswer(", 'x = """\nanswer(', "x = \\\nanswer(", "if x:\nanswer(", "\0\nanswer("):
        assert before_answer(code) == ""
