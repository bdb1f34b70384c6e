"""Finding the figures in a text or a program, tracing them to evidence, and marking those that have none."""

from agents.figures.code import Typed, computed, has_unforeseen_minus, own_words, typed_figures
from agents.figures.prose import Figure, find_figures, mark, without_marked
from agents.figures.tracing import Evidence, Index, Match, Trace

__all__ = [
    "Evidence",
    "Figure",
    "Index",
    "Match",
    "Trace",
    "Typed",
    "computed",
    "find_figures",
    "has_unforeseen_minus",
    "mark",
    "own_words",
    "typed_figures",
    "without_marked",
]
