"""A doubt comes back from a run only if it bears on what the code used."""

import pytest

from agents.sandbox.inside.source import Source

LOAD = "df = load_table('t.csv')\n"


@pytest.mark.parametrize(
    "code",
    [
        "answer(df['sales'].sum())",
        "answer(f'Sales, whatever the rain: {df.sales.mean()} in {len(df)} rows')",
        "top = df[df.sales > 1].sort_values('sales').head(3)\nanswer(top[['city', 'sales']])",
        "answer(df.groupby('city').agg(total=('sales', 'sum')))",
        "df['twice'] = df.sales * 2\nanswer(df.loc[df.twice > 2, 'city'])",
        "df.dropna(subset=['sales']).plot.bar(x='city', y='sales')",
        "print(df.head())\nanswer(df.sales.max())",
    ],
)
def test_a_column_that_is_left_alone_is_not_used(code):
    assert Source(LOAD + code).uses("sales")
    assert not Source(LOAD + code).uses("rain")


@pytest.mark.parametrize(
    "code",
    [
        "answer(df.rain.sum())",
        "answer(len(df.query('rain > 2')))",
        "answer(df.groupby('city').sum())",
        "answer(df.groupby('city').agg('sum'))",
        "answer(df.iloc[:, 2].sum())",
        "answer(len(df.dropna()))",
        "for name in df.columns: answer(df[name].max())",
        "other = df.copy()\nother.to_excel('out.xlsx')",
        "def show(table): answer(table)\nshow(df)",
        "df.columns = ['a', 'b', 'c']\nanswer(df['c'].sum())",
        "print(df.describe())",
        "df.head()",
    ],
)
def test_a_column_is_used_by_name_or_with_its_whole_table(code):
    assert Source(LOAD + code).uses("rain")


async def test_only_warnings_about_what_was_used_come_back(box, stored):
    file = stored("t.csv", b"city,sales,rain\nOslo,1,4\nRome,2,M\nBern,7,5\n")
    assert (await box.run(LOAD + "answer(df.sales.sum())", [file])).hinted_warnings == ()
    (warning,) = (await box.run(LOAD + "answer(df.rain.sum())", [file])).hinted_warnings
    assert warning == f"t.csv: {(await box.inspect(file)).warnings[0]}"


async def test_nan_in_the_codes_own_prose_is_no_doubt(box):
    prose = "answer(f'Rows with NaN were dropped. The mean is {%s}.')"
    assert (await box.run(prose % "2.5")).doubts == ()
    assert "'nan'" in (await box.run(prose % 'float("nan")')).doubts[0]
