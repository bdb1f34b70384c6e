from importlib import import_module

import pytest

from benchmarks.__main__ import SECTIONS
from benchmarks.report import Row, at_most, better_by, rewrite, under, within


@pytest.mark.parametrize(
    ("target", "best_miss", "worst_pass"),
    [(better_by(2), 5.1, 5), (within(1.5), 15.1, 15), (at_most(13), 14, 13), (under(200), 200, 199)],
)
def test_a_target_is_met_up_to_its_edge(target, best_miss, worst_pass):
    assert Row("", "s", worst_pass, 10, target=target).met is True
    assert Row("", "s", best_miss, 10, target=target).met is False


def test_a_row_shows_both_figures_their_ratio_and_the_result():
    cells = Row("Greeting", "ms", 0.03, 0.01, "bare", within(2.5)).cells()
    assert cells == ["Greeting", "30.0 ms", "10.0 ms, bare", "3x", "≤ 2.5x", "**missed**"]


def test_writing_replaces_only_that_section_s_figures():
    page = "Prose.\n<!-- a -->\nold\n<!-- /a -->\nMore.\n<!-- b -->\nkept\n<!-- /b -->\n"
    assert rewrite(page, "a", r"new \1") == page.replace("old", "new \\1")
    with pytest.raises(ValueError, match="no <!-- c -->"):
        rewrite(page, "c", "")


def test_every_section_loads():
    assert all(callable(import_module(f"benchmarks.sections.{name}").measure) for name in SECTIONS)
