import pytest

from agents.figures import Evidence, Index

A, B = "https://a.org/report", "https://b.org/news"


def match(text, *evidence):
    [trace] = Index(evidence).trace(text)
    return trace.match


def page(text, ref=A):
    return Evidence("page", ref, text)


@pytest.mark.parametrize(
    ("figure", "source"),
    [
        *[("12.4%", source) for source in ("12.43 %", "12,4 Prozent", "0.124", "0.12437", "| 12.4 |", "١٢٫٤٪")],
        *[("12.4 million", source) for source in ("(in thousands) 12,400", "12,437,120", "1.24e+07", "1240万")],
        *[("$1.2bn", source) for source in ("1,234 million", "1,2 Mrd.", "1.234 Mio. €", "1,2 miljarder", "| 1,187 |")],
        *[(figure, "124,000,000") for figure in ("1億2400万", "12.4 crore", "124 miljoner", "1.24亿", "12.4 கோடி")],
        *[("1,234,567", source) for source in ("1 234 567", "1\u202f234\u202f567", "12,34,567", "1’234’567")],
        *[("456", source) for source in ("North,123,456", "[123 456]", "[123,456]", "2019,456", "| 455.6 |")],
        *[("fell 3.2%", "-3.2%"), ("-3.2%", "fell 3.2%"), ("-1,234", "(1,234)"), ("25 bps", "0.25%")],
        *[("10%", "9.96%"), ("over 12,000", "12,480"), ("12.400", "12,437"), ("0.124", "12.4%"), ("0.0%", "0.0%")],
        *[
            ("1.24億", "单位:万元 12,400"),
            ("1億500万", "105 million"),
            ("105 million", "1億500万"),
            ("1,200 m", "1.2 km"),
        ],
        *[("12,4 Mio. €", "12.400 T€"), ("0.3%", "0.3% m/m"), ("2 million t", "2,000,000"), ("1,2 tỷ", "1.2 billion")],
        *[
            ("1.2 lakh crore", "1.2 trillion"),
            ("12.4百万", "12.4 million"),
            ("12.4 crore", "12.4"),
            ("1,200", "kr1,200"),
        ],
        *[("1,2 mil millones", "1.2 billion"), ("15%", "12-15%"), ("12%", "12-15%"), ("123,456", "0 123,456")],
    ],
)
def test_a_figure_is_traced_however_it_is_written(figure, source):
    assert match(f"It is {figure}", page(f"We saw {source} then."))


@pytest.mark.parametrize(
    ("figure", "source"),
    [
        *[("12.4%", source) for source in ("14.2%", "12.46%", "12%", "1.24%", "112.4%", "$12.4", "12,400", "$12.4m")],
        *[("12.4 billion", "12.4 million"), ("12.43", "12.4"), ("+3.2%", "-3.2%"), ("100", "140"), ("1,240", "1.2437")],
        *[("234", "1,234"), ("456", "12.456"), ("456", "SKU-456"), ("2.0 million", "in 2019"), ("$2 billion", "2,400")],
        ("$12.4B", "$12.4M"),
        ("6.3%", "6.3% (unverified)"),
    ],
)
def test_another_number_is_no_evidence(figure, source):
    assert not match(f"It is {figure}", page(f"We saw {source} then."))


def test_a_percentage_is_rounded_from_what_code_printed():
    assert match("It fell 0.1%", Evidence("code", "1", "-0.1273492"))
    assert not match("It fell 0.1%", page("-0.1273492")) and not match("+0.7%", Evidence("code", "1", "-0.7089"))


def test_beside_a_link_the_figure_must_be_on_that_page():
    pages = page("It rose 12.4%."), page("It rose 14.2%.", B)
    assert not match(f"Up 14.2% ([a]({A}))", *pages)
    assert not match("Up 14.2% ([c](https://c.org))", *pages)
    assert match("Up 12.4% ([a](http://www.a.org/report/#top))", *pages).evidence == pages[0]


@pytest.mark.parametrize(("kind", "holds"), [("code", True), ("person", True), ("answer", False), ("search", False)])
def test_first_hand_evidence_holds_beside_any_link(kind, holds):
    assert bool(match(f"Up 14.2% ([a]({A}))", page("12.4%"), Evidence(kind, "1", "14.2%"))) == holds


def test_a_link_that_was_not_read_is_backed_by_whatever_gave_it():
    assert match(f"[The deal]({A}) is worth $4,500", Evidence("tool", "crm", f'{{"url": "{A}", "amount": 4500}}'))


def test_the_most_telling_evidence_is_chosen():
    rounded, bare, exact = page("12.43%"), page("12.4"), page("12.4%", B)
    assert match("12.4%", rounded, bare, exact).evidence == exact
    assert not match(f"12.4% {A}", Evidence("code", "1", "12.4%"), rounded).exact


def test_the_passage_is_short_and_cut_between_words():
    passage = match("12.4%", page("1,234,567 " * 50 + "rose\n12.4% to " + "7,654,321 " * 50)).passage
    assert set(passage.split()) == {"…", "1,234,567", "rose", "12.4%", "to", "7,654,321"}
    assert len(passage) < 200


def test_a_marked_figure_stays_untraced():
    assert not match("6.3% (unverified)", page("6.3%"))


CROWD = "Shares were 12.1%, 12.4% and 12.9%. Costs were 5.31 and 5.52."


@pytest.mark.parametrize(
    ("text", "loose"),
    [
        ("12.4%", True),
        (f"12.4% ([a]({A}))", False),
        (f"12.4%.\n\nSee [a]({A}).", False),
        (f"5.3 ([a]({A}))", False),
        (f"12.4%.\n\nSee [a]({A}) and [b]({B}).", True),
        ("47.5%", False),
    ],
)
def test_a_match_is_loose_if_the_figures_next_to_it_would_match_too(text, loose):
    assert match(text, page(CROWD), page("Up 47.5% and 12.6%", B)).loose == loose


@pytest.mark.parametrize("kind", ["code", "file", "tool", "page"])
@pytest.mark.parametrize("text", ["12.4%", "13%"])
def test_a_figure_from_first_hand_evidence_or_the_only_page_is_never_loose(kind, text):
    assert not match(text, Evidence(kind, A, " ".join(f"{n / 10}%" for n in range(1, 1000) if n != 130))).loose
