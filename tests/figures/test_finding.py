import pytest

from agents.figures import find_figures, mark, without_marked


def found(text):
    return [figure.text for figure in find_figures(text)]


def marked(text):
    return mark(text, find_figures(text))


@pytest.mark.parametrize(
    "figure",
    [
        *("6.3%", "5%", "1,140", "450", "0.05", ".25", "$5", "US$1.2bn", "-$52,527", "$-52,527", "−3.2%", "+4.1%"),
        *("12.4 million", "€3m", "12k", "25 bps", "1.24e+07", "USD 412", "Rs. 500", "$2019", "2,019", "1300607"),
        *(
            "1.234,56 €",
            "12,4 Mio. €",
            "1\u202f234\u202f567,8",
            "2 071 464 005",
            "12,34,567",
            "1’234’567.50",
            "3 crore",
        ),
        *("1.2億", "1億2400万", "3만 5000", "１２．４％", "١٢٫٤٪", "१२,४००"),
    ],
)
def test_a_figure_is_found_whole(figure):
    text = f"It was {figure} in all."
    [only] = find_figures(text)
    assert only.text == text[only.start : only.end] == figure


@pytest.mark.parametrize(
    "text",
    [
        *("In 2024, and from 2019–2023, 2019-20 or 2019/20", "the 1990s", "2024年3月15日", "its 100th day"),
        *("on 2024-03-15, 3/15/2024, 15.03.2024 or March 15, 2024", "at 14:30:05.123 or 14.30 Uhr"),
        *("100. First\n101. Second", "## 2.1 Results", "the top 10 of 42 stores", "10-15 people", "as shown [123]"),
        *("Q3, FY2024, GPT-4, GPT-4.5, H100, A-1234, 4K, 3f9a412, a 401(k)", "order #10432, order 104522, 00123"),
        *("v2.4, 1.2.3, version 3.11, on Python 3.11", "ISO 27001 and the S&P 500", "4006381333931", "sales_123.csv"),
        *("call +49 151 2345 6789, (415) 555-0123, 415-555-0123 or 030 1234567", "at 192.168.100.200"),
        *("https://example.com/a/12.5?b=123", "[a](https://example.com/456)", "ann.123@example.com"),
        *("`x = 12.4`", "```\n12.4%\n```", "- a\n\n  ~~~\n  12.4%\n  ~~~", "    12.4%", "p < 0.05, with a 95% CI"),
    ],
)
def test_these_are_not_figures(text):
    assert found(text) == []


@pytest.mark.parametrize(
    ("text", "figures"),
    [
        ("| Year | Sales |\n|---|---|\n| 2024 | 412 |\n| 7 | (1,234) |", ["412", "1,234"]),
        ("Q1 100,200 and on May 31 145,300", ["100,200", "145,300"]),
        ("by 12-15%, or $1.2–1.5 million", ["12", "15%", "$1.2", "1.5 million"]),
        ("from 100-150 and 1,200-1,500", ["100", "150", "1,200", "1,500"]),
        ("Dort hat die Firma 450 Stellen.", ["450"]),
        ("売上は450億円で、12.4%増えた。", ["450億", "12.4%"]),
        ("It was 12.4%.\r\n\r\nThen 6.3%.", ["12.4%", "6.3%"]),
        ("+1 234 567 € and 0.000123456", ["+1 234 567 €", "0.000123456"]),
        ("_12.4%_ and __1,250__", ["12.4%", "1,250"]),
    ],
)
def test_figures_in_context(text, figures):
    assert found(text) == figures


@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("Up 1.5% ([a](https://a.org)). Down 2.5%.", [("https://a.org",), ()]),
        ("Up 1.5%. [a](https://a.org) Down 2.5%.", [("https://a.org",), ()]),
        ("Up 1.5%. [A](https://a.org) says 2.5%.", [(), ("https://a.org",)]),
        ("- Up 1.5%. See https://a.org/x_(y).\n- Down 2.5%", [("https://a.org/x_(y)",), ()]),
        ("|a|b|\n|-|-|\n|1.5%|<https://a.org>|\n|2.5%||", [("https://a.org",), ()]),
    ],
)
def test_a_link_holds_for_its_sentence_item_or_row(text, links):
    assert [figure.links for figure in find_figures(text)] == links


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Up 6.3%.", "Up 6.3% (unverified)."),
        ("**450**人", "**450** (unverified)人"),
        ("[6.3%](https://a.org)", "[6.3% (unverified)](https://a.org)"),
        ("a loss of (1,234)", "a loss of (1,234) (unverified)"),
        ("by 12–15%", "by 12–15% (unverified)"),
        ("12.5kg at $4.20/kg", "12.5kg (unverified) at $4.20/kg (unverified)"),
        ("**Up 6.3% (unverified)**", "**Up 6.3% (unverified)**"),
    ],
)
def test_a_mark_follows_the_figure(text, expected):
    assert marked(text) == expected


def test_only_marked_figures_are_taken_out():
    assert without_marked("Up 6.3% (unverified) to 12.4%.") == "Up … (unverified) to 12.4%."
