"""Scripted search results. The figures are test data, not statistics."""

import re

UK_GDP = {2021: 3143.32, 2022: 3114.04, 2023: 3380.85, 2024: 3643.83, 2025: 3839.18}
KOREA_GDP = {2018: 1725.16, 2019: 1651.42, 2020: 1644.31, 2021: 1818.43, 2022: 1673.92}


def _series(country, figures):
    return "\n".join(f"{country} GDP, {year}: {value} billion US dollars" for year, value in figures.items())


# The first pattern that a query matches gives its page.
PAGES = [
    (r"new york", "new-york-gdp", "New York's economy", "New York GDP, 2023: 1.8 trillion US dollars"),
    (r"california", "california-gdp", "California's economy", "California GDP, 2023: 3.23 trillion US dollars"),
    (r"korea.* 2018$", "korea-gdp-2018", "South Korea in 2018", _series("South Korea", {2018: KOREA_GDP[2018]})),
    (
        r"korea",
        "korea-gdp",
        "South Korea's GDP",
        _series("South Korea", {year: value for year, value in KOREA_GDP.items() if year > 2018}),
    ),
    (r"\buk\b|united kingdom", "uk-gdp", "UK GDP by year", _series("UK", UK_GDP) + "\nNote: 2025 is an estimate."),
    (r"capital of france", "france", "France in brief", "Capital of France: Paris"),
    (r"japan", "japan", "Japan in brief", "Population of Japan, 2024: 123.8 million people"),
    (r"canada", "canada", "Canada in brief", "Area of Canada: 9.98 million square kilometres"),
    (r"everest", "everest", "Mount Everest", "Height of Mount Everest, 2020 survey: 8848.86 metres"),
]
# Real results come with padding, and sites copy it from each other.
PADDING = (
    "This page collects reference figures from official publications and is revised when they are. "
    "Definitions and methods differ between publishers, so read the notes before comparing one series with another."
)


def results(query):
    for pattern, slug, title, facts in PAGES:
        if re.search(pattern, query, re.IGNORECASE):
            about = f"An overview of the subject for general readers, with its history and further reading. {PADDING}"
            return [
                {"url": f"https://example.org/{slug}", "title": title, "content": f"{facts}\n{PADDING}"},
                {"url": f"https://example.org/guides/{slug}", "title": f"A guide: {title}", "content": about},
                {"url": "https://example.org/methods", "title": "How figures are compiled", "content": PADDING},
            ]
    return []
