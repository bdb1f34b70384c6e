"""A sum never counts a totals row, and no row goes missing unannounced."""

import numpy as np
import pytest

from tests.tables.samples import workbook

ROWS = "city,team,sales\nOslo,red,100\nRome,blue,250\nBern,red,40\n"


@pytest.mark.parametrize(
    "text",
    [
        ROWS + "Total,,390\n",
        ROWS + "\n,GRAND TOTAL:,390\n",
        ROWS + "Total,all,390\n",
        ROWS + "Total (3 cities),,390\n",
        ROWS + "Summe,,390\n",
        ROWS + "합계,,390\n",
        ROWS + ",,390\n",
        ROWS + "Total,,391\nMax,,250\n",
        "city,sales\nOslo,100.4\nRome,250.4\nBern,39.2\nAll cities,390.1\n",
        "city,sales\nOslo,100\nRome,200\nBern,40\nKyiv,50\nAll cities,390\n",
        ROWS + "Total,,350\n",
        ROWS + "Total,,390\nAverage,,130\n",
        ROWS + "Total,,390\n\nSource: the tills\n",
        "city,team,sales\nTotal,,390\nOslo,red,100\nRome,blue,250\nBern,red,40\n",
        "city,sales\nOslo,100\nBern,40\nNorth Total,140\nRome,250\nSouth Total,250\nGrand Total,390\n",
        "city,sales\nOslo,100\nBern,40\nSubtotal,140\nRome,250\nSubtotal,250\nTotal,390\n",
        "year,sex,sales\n2025,Total,140\n2025,F,100\n2025,M,40\n2026,Total,250\n2026,F,200\n2026,M,50\n",
        "day,sales\n2026-01-01,100\n2026-01-02,290\nTotal,390\n",
        "id,sales\n1,390\nTotal,390\n",
        "city,sales\nOslo,100\nRome,290\ncity,sales\nTotal,390\n",
        "city;sales\nOslo;100,5\nRome;289,5\nGesamt;390,0\n",
        "shop,sales\nTotal Wine,100\nAldi,290\nTotal,390\n",
        "ad,state,kind,unit,sales\nA,on,text,USD,100\nB,off,film,USD,290\nTotal: Account,--,,USD,512\n",
        "item,sales\nTotal food,100\nTotal rent,290\nTotal,390\n",
        "name,sales\nAnn,150\nBo,40\nTeam total: A,190\nMax,200\nTeam total: B,200\nCompany total,390\n",
        "name,sales\nAnn,150\nBo,90\nMax,150\nTotal,390\n",
        "who,,deal,sales\nAnn,,a,100\n,,b,250\nSubtotal,Sum,,350\n,Avg,,175\nBo,,c,40\nSubtotal,Sum,,40\n,Count,,1\n",
        "name,code,sales\nA,001,600\nB,002,-250\nC,003,40\nTotal,,35\n",
        "day,time,sales\nMon,0:10:00,100\nTue,0:12:00,290\nTotal,0:22:00,390\nAverage,0:11:00,195\n",
        "name,sales\nAnn,100\nBo,200\nAverage,150\nCy,60\nDi,30\nAverage,45\n",
        "name,sales\nAnn,60\nBo,80\nTotal,140\nMax,80\nDi,100\nEd,70\nTotal,250\n",
        "land,sales,time\nTotal,1020,0:01:10\nNO,300,0:01:15\nIT,90,0:00:27\n",
    ],
)
def test_totals_are_left_out_and_named(upload, text):
    file = upload(text)
    assert file.load()["sales"].sum() == pytest.approx(390)
    assert file.warnings
    assert all("Left out" in warning and "row" in warning for warning in file.warnings)
    assert (file.load(totals=False)["sales"].sum(), file.warnings) == (pytest.approx(390), [])
    assert len(file.load(totals=True)) == len(list(filter(None, text.splitlines()))) - 1
    assert not any("Left out" in warning for warning in file.warnings)


def test_the_label_of_a_total_does_not_turn_its_column_into_text(upload):
    assert upload("day,sales\n2026-01-01,1\n2026-01-02,2\nTotal,3\n").load()["day"].dtype.kind == "M"


def test_a_total_that_is_wrong_is_called_so(upload):
    assert "not the sum" in upload(ROWS + "Total,,350\n").report.warnings[0]


@pytest.mark.parametrize(
    "text",
    [
        "name,n\na,1\nb,2\nc,3\n",
        "name,n\na,1\nb,2\nc,3\nd,6\n",
        "name,n\na,10\nb,20\nc,30\n",
        "shop,n\nAldi,5\nLidl,9\nTotal Wine,20\n",
        "item,n\nSoap,2\nTotal Care,2\nGel,1\nTotal Care,7\n",
        "name,n\nMax,30\nJo,20\nMin,10\n",
        "name,team,n\nAda,red,3\nBo,blue,9\nCy,red,1\nMax,,6\n",
        "part,maker,n\nPin,Acme,4\nCog,Acme,3\nRod,,7\n",
        "scope,land,n\nWorld,A,12\nWorld,B,7\nWorld,C,30\n",
        "ad,who,n\nOne,All,400\nTwo,Kids,100\nSix,All,800\nTen,Men,150\n",
        "task,owner\nDeploy,Ann\nTest,Bob\nReview,Cy\nWrite the release notes,\n",
        "film,studio,n\nHeat,Ash,300\nUp,Elm,420\nJaws,Oak,510\nTotal Recall,,261\n",
        "name,n\na,1\n,1\nb,5\n",
        "name,team,hours\nAnn,red,40\nBo,blue,32\nMax,red,40\n",
        "memo,ref,n\nRent,A,900\nTotal: diesel,,45\nFood,B,120\n",
        "order,who,sent,bill,n\n" + "".join(f"{n},Ann,yes,B{n},{100 + n**3}\n" for n in range(1, 7)) + "7,Ed,,,848\n",
        "to,cheque\n" + "".join(f"shop {n},{486_641 + n}\n" for n in (2, 3, 4, 5, 6)),
        "name,n,m\na,1,2\nb,3,4\nlast one,,\n",
        "region,n\nNA,9400\nEMEA,3100\nAPAC,2800\n",
        "item,by,n\nRent,Ann,1200\nPower,Bo,80\nWater,Cy,45\n,,12\n",
    ],
)
def test_ordinary_rows_are_not_taken_for_totals(upload, text):
    file = upload(text)
    assert (len(file.load()), file.warnings) == (text.count("\n") - 1, [])


@pytest.mark.parametrize(
    "text",
    [
        "country,sales\nWorld,100\nUS,30\nChina,20\n",
        "company,sales\nShell,380\nTotal,230\nBP,210\n",
        "city,sales\nOslo,100\nRome,250\nBern,40\nEurope,390\n",
        ROWS + "Everywhere,,390\n",
        "what,n\nSaldo,20.72\nPix,6798.09\nCard,-54.72\nRent,-6614.01\nSaldo,150.08\n",
        "ticket,price\nDay,10\nWeekend,20\nAll Access,30\n",
        "tour,price\nAlps,250\nCoast,400\nIsles,600\nWorld Tour,1250\n",
        "id,firm,sales\n1,Shell,380\n2,BP,210\n3,Eni,90\n5,Total,230\n",
        "firm,ticker,sales\nShell,SHEL,380\nTotal,n/a,230\nEni,ENI,90\n",
        "claim,loss,by,closed,n\nA,Part,Ann,May,900\nB,Part,Bo,May,700\nC,Total,,,14000\n",
        "ad,state,n\nBrand,on,120\nPlain,on,340\nFilm,off,55\nTotal: Account,,900\n",
        "item,n\nRent,1200\nFood,450\nCar,300\nFun,150\nExpenses,2100\n",
        "firm,land,sales\nAsh,UK,130\nElm,NO,85\nOak,IT,70\nTotal,FR,200\n",
        "job,n\nTotal (adults),900\nIndoors,500\nCooks,500\nOutdoors,400\nGuides,400\n",
        "item,kind,by,n\nPay,in,wire,500\nRent,out,wire,-450\nFood,out,card,-20\nTransactions Total,,,35\n",
        "item,n\nRent,1200\nFood,450\nCar,300\nTotal costs,2100\n",
        "page,views,visits\n/a,1164,1047\n/b,431,287\n/c,225,163\n,9348,8052\n",
        "day,item,n\n2026-01-02,Rent,-50\n2026-01-03,Food,-20\n,Totale movimenti,70\n",
    ],
)
def test_a_row_in_doubt_is_kept_and_named(upload, text):
    file, rows = upload(text), text.count("\n") - 1
    assert len(file.load()) == rows
    assert "Kept as data" in file.warnings[0]
    assert (len(file.load(totals=True)), file.warnings) == (rows, [])
    assert (len(file.load(totals=False)), file.warnings) == (rows - 1, [])


def test_a_total_needs_no_space_before_it_in_a_script_that_has_none(upload):
    assert upload("品名,金额\n甲,10\n乙,25\n人民币合计,35\n").columns()["金额"] == [10, 25]


@pytest.mark.parametrize("place", ["above", "below", "at the end"])
@pytest.mark.parametrize("seed", range(5))
def test_subtotals_without_a_label_are_named_by_their_figures(upload, seed, place):
    random = np.random.default_rng(seed)
    groups = [random.integers(100, 90_000, (random.integers(4, 9), 2)) for _ in range(4)]
    sums, whole = [[group.sum(axis=0)] for group in groups], np.vstack(groups).sum(axis=0)
    pairs = zip(sums, groups, strict=True) if place == "above" else zip(groups, sums, strict=True)
    blocks = [*groups, *sums] if place == "at the end" else [block for pair in pairs for block in pair]
    rows = [f"area {n},{men},{women},{men / women:.2f}" for n, (men, women) in enumerate(np.vstack([*blocks, whole]))]
    file = upload("\n".join(["area,men,women,ratio", *rows]))
    assert len(file.load()) == len(rows) and "mixes levels" in file.warnings[0]
    assert file.load(totals=False)["men"].sum() == whole[0]


@pytest.mark.parametrize("seed", range(20))
def test_rounded_subtotals_are_named_too(upload, seed):
    random = np.random.default_rng(seed)
    groups = [random.lognormal(7, 1, (random.integers(3, 9), 1 + seed % 4)) for _ in range(4)]
    rows = [np.vstack(groups).sum(axis=0), *(row for group in groups for row in (group.sum(axis=0), *group))]
    lines = [",".join([f"area {n}", *(f"{value:.0f}" for value in row)]) for n, row in enumerate(rows)]
    file = upload("\n".join([",".join(["area", *"nmpq"[: 1 + seed % 4]]), *lines]))
    assert file.columns(totals=False)["n"] == np.vstack(groups)[:, 0].round().tolist()


@pytest.mark.parametrize("years", [1, 8])
@pytest.mark.parametrize("seed", range(10))
def test_a_total_is_named_wherever_it_stands_and_however_often(upload, seed, years):
    random = np.random.default_rng(seed)
    sizes, place, lines = random.lognormal(9, 1, 12), random.integers(13), ["year,land,n"]
    for year in range(2018, 2018 + years):
        figures = sizes * random.uniform(0.9, 1.1, 12)
        rows = [f"{year},land {n},{figure:.0f}" for n, figure in enumerate(figures)]
        lines += [*rows[:place], f"{year},Union,{figures.sum():.0f}", *rows[place:]]
    file = upload("\n".join(lines))
    assert "Union" in file.report.warnings[0]
    assert file.columns(totals=False)["land"] == [f"land {n}" for n in range(12)] * years


def test_a_nation_is_named_though_its_series_begins_earlier(upload):
    towns = np.random.default_rng(0).integers(100, 9_000, (6, 8))
    rows = [f"{2014 + n},Utopia,{figure}" for n, figure in enumerate([30_412, 31_077, 29_850, *towns.sum(axis=0)])]
    rows += [f"{2017 + n},town {town},{figure}" for (town, n), figure in np.ndenumerate(towns)]
    assert upload("\n".join(["year,area,n", *rows])).load(totals=False)["n"].sum() == towns.sum()


def test_regions_that_sum_up_the_states_below_them_are_named_with_their_nation(upload):
    states = "Ash,3010\nElm,1100\nFir,1023\nOak,1900\nYew,1004\n"
    file = upload(f"area,n\nUtopia,8037\nEast,5133\nWest,2904\n{states}Isle,60\n")
    assert file.columns(totals=False)["area"] == ["Ash", "Elm", "Fir", "Oak", "Yew", "Isle"]


def test_a_nation_and_its_regions_are_named_in_round_figures_too(upload):
    file = upload("area,n\nUtopia,8000\nEast,5100\nWest,2900\nAsh,3000\nElm,2100\nOak,2900\n")
    assert len(file.load()) == 6 and "Kept as data" in file.warnings[0]
    assert (len(file.load(totals=True)), file.warnings) == (6, [])
    assert (file.columns(totals=False)["area"], file.warnings) == (["Ash", "Elm", "Oak"], [])


@pytest.mark.parametrize("seed", range(20))
def test_small_figures_that_add_up_by_chance_make_no_total_of_a_phrase(upload, seed):
    random = np.random.default_rng(seed)
    phrases = random.choice(["Good", "All good", "Bad", "Total waste", "Nice", "Okay", "World class"], 60)
    file = upload(
        "review,stars\n" + "".join(f"{text} no. {n},{random.integers(1, 6)}\n" for n, text in enumerate(phrases))
    )
    assert (len(file.load()), file.warnings) == (60, [])


def test_a_sparse_record_whose_answer_is_total_stays(upload):
    rows = "Ann,Part,a,,,3\nBo,Total,,,,4\nCy,Part,,b,,9\nDi,None,,,c,2\n"
    assert len(upload(f"name,cover,x,y,z,n\n{rows}").load()) == 4


TOWNS = "".join(f"Town {n},{100 + n}\n" for n in range(40))


@pytest.mark.parametrize("years", [1, 3])
def test_the_world_is_named_among_many_though_nothing_adds_up_to_it(upload, years):
    rows = f"{TOWNS}Rich,2870\nWorld,4811\nYew,3\n".replace(",", ",Population (total),")
    file = upload("area,series,n\n" + rows * years)
    [warning] = file.report.warnings
    assert "World" in warning and "may have more" in warning


def test_the_model_sees_the_largest_rows_of_a_table_wherever_they_stand(upload):
    profile = upload(f"area,n\n{TOWNS}Mainland,3000\n{TOWNS.replace('Town', 'Isle')}").report.profile
    assert "Largest in 'n', by label:\nMainland | 3000" in profile and "Town 20" not in profile
    assert "Largest" not in upload(f"area,n\n{TOWNS}").report.profile


def test_the_model_sees_the_labels_of_a_table_that_is_laid_out_for_reading(upload):
    assert all(f"'Town {n}'," in upload(f"Census\n\narea,n\n{TOWNS}").report.profile for n in (0, 20, 38))
    long = "".join(f"Town {n},{100 + n}\n" for n in range(3_000))
    profile = upload(f"Census\n\narea,n\n{long}").report.profile
    assert "more …, " in profile and "'Town 2998', 'Town 2999'" in profile and len(profile) <= 6_000


@pytest.mark.parametrize("others", ["a,1\n", TOWNS], ids=["few", "many"])
def test_a_label_is_shown_as_code_will_find_it(upload, others):
    file = upload(f'Census\n\narea,n\n{others}"65 and  over\nsenior",7\n')
    assert repr(file.columns()["area"][-1]) in file.report.profile


def test_empty_columns_are_no_labels(upload):
    rows = "".join(f",,,,,,{row}\n" for row in f"{TOWNS}Mainland,3000".splitlines())
    assert "by label:\nMainland | 3000" in upload(f"a,b,c,d,e,f,area,n\n{rows}").report.profile


def test_addresses_are_no_labels(upload):
    rows = "none,4\n" + "".join(f"p{n}@example.com,{9_000 if n == 15 else 10 + n}\n" for n in range(30))
    assert "p15@" not in upload(f"Members\n\nemail,n\n{rows}").report.profile


@pytest.mark.parametrize("rows", [30, 300, 3_000])
def test_prices_that_add_up_by_chance_raise_no_doubt(upload, rows):
    random = np.random.default_rng(rows)
    amounts = random.choice([4.99, 9.99, 14.98, 19.99, 25], rows) * random.integers(1, 5, rows)
    assert not upload("item,net,tax\n" + "".join(f"cup,{net:.2f},{net / 5:.2f}\n" for net in amounts)).report.warnings


def test_totals_are_checked_with_the_decimal_mark_that_other_columns_settle(upload):
    file = upload("area\tcases\trate\nAsh\t2.343\t3,5\nElm\t927\t1,2\nOak\t1.797\t2,3\nUtopia\t5.067\t2,1\n")
    assert "Utopia" in file.report.warnings[0]
    assert file.columns(totals=False)["cases"] == [2343, 927, 1797]


def test_the_headings_of_an_outline_are_named_if_they_are_sums(upload):
    outline = "area,,,n,m\nUtopia,,,{0},{0}\n,East,,{1},{1}\n,,Ash,30,30\n,,Elm,21,21\n,West,,29,29\n"
    file = upload(outline.format(80, 51))
    assert len(file.load()) == 5 and "rows 2 and 3" in file.warnings[0]
    assert file.load(totals=False)["n"].sum() == 80
    assert not upload(outline.format(27, 25)).report.warnings
    assert not upload("area,town,n\nEast,Ash,30\n,Elm,10\n,Oak,20\nWest,Yew,7\n").report.warnings


def test_two_columns_that_take_turns_are_no_outline(upload):
    lines = (f"{40 + 7 * n},Ash,\n{40 if n == 0 else 13 + n},,Elm\n" for n in range(6))
    assert not upload("amount,paid to,paid by\n" + "".join(lines)).report.warnings


def test_records_with_gaps_in_their_words_are_no_outline(upload):
    rows = "Call,Web,31\nMail,Fair,12\nCall,,541\n,Web,541\nVisit,Web,77\n"
    assert not upload(f"next step,source,days\n{rows}").report.warnings


MONTHS = "Jan,2245,192\nFeb,1736,153\nMar,2267,242\nApr,2811,260\nMay,3017,391\n"
PAYMENTS = "".join(f"Shop,{amount},R{amount}\n" for amount in (15, 9, 73, 14, 52))


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (f"month,visits,us\n{MONTHS}\nLatest three months,8100,890\n% change,5,4\n", "rows 8 and 9"),
        (f"what,n,ref\nBrought forward,1000,\n{PAYMENTS}Turnover,163,\nCarried forward,837,\n", "rows 2, 8 and 9"),
        ("a,n\nFees,4800\nHire,263\nTotal in,5063\nRent,1210\nPay,2031\nTotal out,3241\nProfit,1822\n", "row 8"),
    ],
)
def test_results_among_the_rows_are_named(upload, text, rows):
    file = upload(text)
    kept = len(file.load())
    assert f"count twice: {rows}" in file.warnings[-1]
    assert (len(file.load(totals=False)) < kept, file.warnings) == (True, [])
    assert (len(file.load(totals=True)), file.warnings) == (len(text.split("\n")) - text.count("\n\n") - 2, [])
    assert text.splitlines()[-1].partition(",")[0] in file.report.profile.partition("Last rows:")[2]


STATEMENT = (
    "account,n\nIncome,\nSales,9100.10\nHire,4200.25\nTotal income,13300.35\nGoods,2100.40\nFreight,310.15\n"
    "Total cost,2410.55\nGross profit,10889.80\nRent,1500\nWages,3200.75\nTotal expenses,4700.75\nInterest,190.56\n"
    "Total other,190.56\nNet income,5998.49\n"
)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        (STATEMENT, [None, 9100.10, 4200.25, 2100.40, 310.15, 1500, 3200.75, 190.56]),
        ("a,n\nSales,120540\nCost,-48310\nGross,72230\nStaff,-51055\nNet,21175\n", [120540, -48310, -51055]),
        (
            "a,n\nEast,3754.39\nCup,1117.47\nJug,2636.92\nSouth,978.5\nCup,978.5\nWest,2497.21\nCup,1021.01\n"
            "Jug,1476.2\nGrand Total,7230.1\n",
            [1117.47, 2636.92, 978.5, 1021.01, 1476.2],
        ),
        (
            "a,firm,ref,n\n,1000,1900000001,5769.63\n,1000,1900000003,-4716.13\n,1000,1900000005,8556.63\n"
            "*,1000,,9610.13\n,2000,1900000002,6687.39\n,2000,1900000006,-2186.4\n*,2000,,4500.99\n**,,,14111.12\n",
            [5769.63, -4716.13, 8556.63, 6687.39, -2186.4],
        ),
    ],
    ids=["statement", "signed", "pivot", "ledger"],
)
def test_a_report_comes_down_to_its_parts(upload, text, parts):
    file = upload(text)
    assert "possibly totals" in file.report.warnings[-1]
    assert file.columns(totals=False)["n"] == parts


def test_a_subtotal_that_follows_a_result_is_left_out(upload):
    assert not any(label.startswith("Total") for label in upload(STATEMENT).columns()["account"])


def test_the_ties_at_the_end_of_a_ranking_raise_no_doubt(upload):
    counts = [(2267, 1339), (402, 229), (12, 9), (7, 3), (5, 1), (5, 2), (4, 3), (3, 3), (3, 1), (2, 2), *[(1, 1)] * 11]
    rows = "".join(f"event {n},{count},{users},{count / users}\n" for n, (count, users) in enumerate(counts))
    assert not upload(f"event,count,users,each\n{rows}").report.warnings


def test_a_product_that_costs_what_the_one_above_does_is_no_subtotal(upload):
    rows = "Soap,1.40\nBrush,1.75\nHome total,3.15\nCrest,4.99\nAim,3.49\nPaste Total,3.49\nFloss,2.20\n"
    assert "Paste Total" in upload(f"item,price\n{rows}").columns()["item"]


def test_the_last_row_is_checked_in_a_table_of_any_length(upload):
    rows = "".join(f"x,{n}\n" for n in range(1, 200_002))
    assert "Balance" in upload(f"item,n\n{rows}Balance,{200_001 * 100_001}\n").report.warnings[0]


def test_columns_in_proportion_are_evidence_only_once(upload):
    rows = "".join(f"job {n},{hours},{hours * 87.5},{hours * 17.5}\n" for n, hours in enumerate([8, 1, 21, 4, 25]))
    assert not upload(f"job,hours,cost,tax\n{rows}").report.warnings


def test_a_doubt_that_many_sheets_share_is_in_the_receipt_once(upload):
    sheet = [["city", "n"], ["Oslo", 1], ["Rome", 2], ["Total", 3]]
    [warning] = upload(workbook(**{f"S{n}": sheet for n in range(12)}), "years.xlsx").report.warnings
    assert "Likewise in 11 more" in warning


@pytest.mark.parametrize("seed", range(60))
def test_any_mix_of_summaries_is_read_and_keeps_its_rows_on_request(upload, seed):
    random = np.random.default_rng(seed)
    kinds = [
        ["Total", "Total: x", "All x", "Max", "Count", "Average", "Ann", ""],
        ["1:00:00", ""],
        ["0", "7", "-7", ""],
    ]
    columns = [kinds[kind] for kind in random.integers(3, size=2)]
    rows = [",".join([*map(random.choice, columns), str(n)]) for n in random.integers(9, size=random.integers(1, 9))]
    file = upload("\n".join(["a,b,n", *rows, ",Total,30"]))
    assert len(file.load(totals=True, header_row=1)) == len(rows) + 1


def test_one_sum_among_many_rows_is_named_if_very_many_digits_agree(upload):
    rows = np.random.default_rng(0).integers(10**7, 10**8, (30, 4))
    rows[9] = rows[7] + rows[8]
    file = upload("item,a,b,c,d\n" + "".join(f"item {n},{','.join(map(str, row))}\n" for n, row in enumerate(rows)))
    assert "count twice: row 11 " in file.report.warnings[0]


def test_fixed_costs_that_add_up_by_chance_are_evidence_only_once(upload):
    rows = [[100] * 12, [150] * 12, [250] * 12, *np.random.default_rng(0).integers(100, 900, (9, 12))]
    lines = [",".join(map(str, [f"item {n}", *row])) for n, row in enumerate(rows)]
    assert not upload("\n".join([",".join("xabcdefghijkl"), *lines])).report.warnings
