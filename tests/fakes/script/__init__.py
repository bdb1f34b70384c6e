"""An ideal model and its search engine, for every built-in team. It proves plumbing, never quality.

The model keeps no state and knows no figures: all that it says comes from the request in front of it.
"""

from tests.fakes.script.brain import ideal
from tests.fakes.script.questions import (
    ARTICLE,
    AVERAGE,
    BAR_CHART,
    CAPITAL,
    DIVIDE_BY_ZERO,
    EXPRESSION,
    HELLO,
    KOREA_CHART,
    SIGNUPS,
    SIX_QUESTIONS,
    SQUARE_ROOT,
    THREE_LOOKUPS,
    UK_CHART,
    echo,
    total_of,
)
from tests.fakes.script.reading import role
from tests.fakes.script.search import KOREA_GDP, UK_GDP, results

__all__ = [
    "ARTICLE",
    "AVERAGE",
    "BAR_CHART",
    "CAPITAL",
    "DIVIDE_BY_ZERO",
    "EXPRESSION",
    "HELLO",
    "KOREA_CHART",
    "KOREA_GDP",
    "SIGNUPS",
    "SIX_QUESTIONS",
    "SQUARE_ROOT",
    "THREE_LOOKUPS",
    "UK_CHART",
    "UK_GDP",
    "echo",
    "ideal",
    "results",
    "role",
    "total_of",
]
