"""The libraries that the fork server imports when code first names them.

Together they take seconds and over 100 MB, which a bot that never uses them should not pay. The server is told only a
place in this list, so it still sees no one's code.
"""

import re

SKLEARN = "cluster decomposition ensemble feature_extraction.text linear_model metrics pipeline preprocessing"

# What the code would say, and the modules to import for it.
ON_DEMAND = (
    (r"\bscipy\b", ("scipy.stats", "scipy.optimize", "scipy.signal")),
    (r"\bstatsmodels\b", ("statsmodels.api", "statsmodels.formula.api", "statsmodels.tsa.api")),
    (r"\bsklearn\b", tuple(f"sklearn.{name}" for name in SKLEARN.split())),
    (r"\bseaborn\b", ("seaborn",)),
    (r"\bpptx\b|\bsave_slides\b", ("pptx",)),
    (r"\bdocx\b|\bsave_document\b", ("docx",)),
    (r"\bformula\(", ("formualizer",)),
    (r"\.style\b(?!\.use)", ("pandas.io.formats.style",)),
)


def named_in(code: str) -> set[int]:
    return {place for place, (words, _) in enumerate(ON_DEMAND) if re.search(words, code)}
