"""No count of a published table is lost in silence, and no cell depends on another row."""

import warnings
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pdsymbolic as pds

H = pds.HistogramValue
STRAYS = ["Bedsit", "Studio", "Negative income", "Under 18", "More", "Not stated", "05-Sep"]
STRAYS += ["90 og derover", "Large ones", "500 or more"]


def long_form(rows, **options):
    lines = pd.DataFrame(rows).rename_axis("row").reset_index().melt("row").dropna()
    cells = pds.from_long(lines, "row", "variable", "value", name="x", **options)
    return cells["x"].sort_index()


def both_forms(rows, **options):
    return [pds.from_wide(pd.DataFrame(rows), "x", **options)["x"], long_form(rows, **options)]


def buckets(lines, **options):
    lines = pd.DataFrame(lines, columns=["api", "le", "n"])
    return pds.from_long(lines, "api", "le", "n", cumulative=True, **options)["le"]


def random_table(rng):
    """Brackets with room below them, a stray column of counts, and perhaps the total of all."""
    words = rng.choice(["{}", "pop_{}", "{} rooms", "HI_{}_Tot"])
    edges = 1 + np.cumsum(rng.integers(2, 20, 4))
    labels = [words.format(f"{low}-{high - 1}") for low, high in pairwise(edges)]
    labels += [words.format(f"{edges[-1]}+")] * int(rng.integers(2))
    stray = str(rng.choice(STRAYS))
    counts = rng.integers(200, 900, len(labels) + 1)
    counts[-1] = rng.choice([1, 500])  # the first is within any total's tolerance
    table = pd.DataFrame([counts], columns=[*labels, stray])
    if rng.integers(2):
        table["Total"] = counts.sum()
    return table.sample(frac=1, axis=1, random_state=rng), stray, counts.sum()


@pytest.mark.parametrize("form", ["named", "listed", "long"])
def test_each_count_is_in_a_cell_or_is_named(form):
    rng = np.random.default_rng(0)
    gather = {
        "named": lambda table: pds.from_wide(table, "x", bottom=-5, top=999)["x"],
        "listed": lambda table: pds.from_wide(table, {"x": list(table)}, bottom=-5, top=999)["x"],
        "long": lambda table: long_form(table, bottom=-5, top=999),
    }[form]
    outcomes = set()
    for _ in range(50):
        table, stray, everyone = random_table(rng)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                tally = gather(table).array.tally
            except ValueError as error:
                said = str(error)
            else:
                said = " ".join(str(warning.message) for warning in caught)
        if said:
            assert repr(stray) in said or "do not add up to their total" in said, (table, said)
        else:
            assert tally.weight[0] + tally.missing[0] == everyone, table
        outcomes.add(bool(said))
    assert outcomes == {True, False}


@pytest.mark.parametrize("cumulative", [False, True])
def test_each_cell_is_what_its_row_gives_alone(cumulative):
    rng = np.random.default_rng(1)
    rows = []
    for _ in range(25):
        inner = np.sort(rng.choice(np.arange(10, 90, 10), rng.integers(2, 6), replace=False))
        counts = rng.integers(1, 500, len(inner) + 1)
        labels = [f"{low}-{high - 1}" for low, high in pairwise([0, *inner])] + [f"{inner[-1]}+"]
        if cumulative:
            labels = [rng.choice([f"{edge}", f"{edge}.0"]) for edge in inner] + ["+Inf"]
        published = dict(zip(labels, counts.cumsum() if cumulative else counts, strict=True))
        rows.append((published, H([0, *inner, 100], counts), counts.sum()))
    table, expected, weights = zip(*rows, strict=True)
    for cells in both_forms(list(table), top=100, cumulative=cumulative):
        assert cells.tolist() == list(expected)
        assert cells.array.tally.weight.tolist() == list(weights)


@pytest.mark.parametrize(
    ("labels", "counts", "edges", "missing"),
    [
        (  # Australia
            "Negative_Nil_income_Tot|HI_1_199_Tot|HI_200_more_Tot|Partial_income_stated_Tot"
            "|All_incomes_not_stated_Tot|Tot_Tot",
            [1, 2, 3, 4, 5, 15],
            [0, 1, 200, 900],
            9,
        ),
        (
            "P_Neg_Nil_income_Tot|P_1_149_Tot|P_150_more_Tot|P_PI_NS_Tot|P_Tot_Tot",
            [1, 2, 3, 4, 10],
            [0, 1, 150, 900],
            4,
        ),
        (  # Japan
            "0～4歳|5～14歳|15歳以上|（再掲）15歳未満|年齢「不詳」|総数",
            [1, 2, 3, 3, 4, 10],
            [0, 5, 15, 900],
            4,
        ),
        (  # United Kingdom
            "Aged under 1 year|Aged 1 to 15|Aged 16+|Aged 0 to 15|All ages",
            [1, 2, 3, 3, 6],
            [0, 1, 16, 900],
            0,
        ),
        ("Studio|1-2 bedrooms|3 or more bedrooms", [1, 2, 3], [0, 1, 3, 900], 0),
        ("pop_0_9|pop_10_17|pop_18_plus|2019-20", [1, 2, 3, None], [0, 10, 18, 900], 0),
    ],
)
def test_layouts_of_statistical_offices(labels, counts, edges, missing):
    row = dict(zip(labels.split("|"), counts, strict=True))
    for cells in both_forms([row], bottom=0, top=900, discrete=False):
        assert cells[0] == H(edges, [1, 2, 3])
        assert cells.array.tally.missing[0] == missing


def test_an_open_class_starts_where_the_ages_of_its_row_end():
    rows = [{"Y_LT1": 1, "Y1": 2, "Y2": 3, "Y_OPEN": 4}, {"Y_LT1": 1, "Y1": 2, "Y_OPEN": 7}]
    for cells in both_forms(rows, bottom=0, top=[9, 8]):
        assert cells.tolist() == [H([0, 1, 2, 3, 9], [1, 2, 3, 4]), H([0, 1, 2, 8], [1, 2, 7])]


def test_a_column_in_words_is_named_unless_it_is_explained():
    table = pd.DataFrame({"Year": [2020], "Bedsit": 3, "1-2": 20, "3+": 30})
    with pytest.warns(UserWarning, match="^'Bedsit' may be bins"):
        pds.from_wide(table, "x", top=9)
    pds.from_wide(table.assign(Total=50), "x", top=9)
    pds.from_wide(table, "x", top=9, count="Bedsit")


def test_records_with_no_value_may_be_named_after_the_variable():
    table = pd.DataFrame({"0-14": [1], "15+": 2, "Age not stated": 7, "Total": 10})
    assert pds.from_wide(table, "age", top=99)["age"].sym.missing_share()[0] == 0.7


def test_a_run_that_the_name_passes_over_is_named_if_it_may_belong():
    table = pd.DataFrame({"Negative income": [1], "Nil income": 2, "pay 1-9": 3, "pay 10+": 4})
    with pytest.warns(UserWarning, match="'Negative income', 'Nil income' may be bins"):
        pds.from_wide(table, "pay", top=99)


def test_single_years_are_bins_if_an_end_is_given():
    table = pd.DataFrame([{"All ages": 400} | {str(age): 20 for age in range(20)}])
    assert pds.from_wide(table, "age", top=30)["age"][0].median() == pytest.approx(10)


def test_buckets_match_by_value_and_add_up_only_if_they_are_the_same():
    first = [("a", "0.5", 2), ("a", "1", 30), ("a", "+Inf", 30)]
    second = [("a", "5e-1", 4), ("a", "1.0", 40), ("a", "inf", 40)]
    assert buckets(first + second)["a"] == H([0, 0.5, 1], [6, 64])
    with pytest.raises(ValueError, match="different buckets are mixed in row 'a'"):
        buckets(first + second[1:])
    with pytest.raises(ValueError, match="have the same bound in row 0"):
        pds.from_wide(pd.DataFrame({"1": [2], "1.0": 3, "2": 5}), "x", cumulative=True)


def test_rounding_dust_is_no_count_but_one_record_is():
    assert buckets([("a", "0.5", 0.3), ("a", "+Inf", 0.1 + 0.2)])["a"].upper == 0.5
    with pytest.raises(ValueError, match="top bin is open in row 'a'"):
        buckets([("a", "0.5", 1e12), ("a", "+Inf", 1e12 + 1)])


def test_errors_name_the_group():
    lines = pd.DataFrame({"town": ["Zell"] * 3 + ["Aue"] * 3, "age": ["Total", "0-9", "10-19"] * 2})
    lines["n"] = [30, 10, 20, 900, 10, 20]
    for options in [{}, {"total": pd.Series({"Zell": 30, "Aue": 30})}]:
        with pytest.raises(ValueError, match="their total in row 'Aue'"):
            pds.from_long(lines, "town", "age", "n", **options)


class TestQuantiles:
    levels = {"x": {0.9: "p90", 0.1: "p10", 0.5: "p50"}}  # noqa: RUF012
    table = pd.DataFrame(
        {"job": list("ab"), "p10": [10, 5], "p50": [20, 5], "p90": [40, 9], "n": [300, 100]},
        index=["u", "v"],
    )

    def test_cells_have_the_quantiles(self):
        result = pds.from_quantiles(self.table, self.levels, bottom=0, top=[99, 50], count="n")
        assert result.columns.tolist() == ["job", "x", "n"]
        for level, column in self.levels["x"].items():
            assert_allclose(result["x"].sym.quantile(level), self.table[column])
        assert result["x"].sym.upper.tolist() == [99, 50]
        assert result["x"].sym.pool().cdf(5) == pytest.approx(0.75 * 0.05 + 0.25 * 0.5)

    def test_the_levels_0_and_1_are_the_ends(self):
        result = pds.from_quantiles(self.table, {"x": {0: "p10", 0.25: "p50", 1: "p90"}})
        assert result["x"]["u"] == H([10, 20, 40], [1, 3])

    def test_a_withheld_quantile_widens_a_bin(self):
        table = self.table.assign(p10=["$1,000", None], p50=["x", None], p90=["4,000", None])
        with pytest.warns(UserWarning, match="withheld in row 'u'"):
            cells = pds.from_quantiles(table, self.levels, bottom=0, top=9000)["x"]
        assert_allclose(cells["u"].edges, [0, 1000, 4000, 9000])
        assert_allclose(cells["u"].probs, [0.1, 0.8, 0.1])
        assert cells.isna().tolist() == [False, True]

    @pytest.mark.parametrize(
        ("variables", "options", "message"),
        [
            (levels, {"bottom": 0}, "top is open in rows 'u', 'v'"),
            (levels, {"bottom": 0, "top": 30}, "outside bottom= and top=, in row 'u'"),
            ({"x": {0: "p90", 1: "p10"}}, {}, "quantiles fall"),
            ({"x": {10: "p10"}}, {}, "from 0 to 1"),
            ({"x": {0.1: "q10"}}, {}, "names 'q10'"),
            ({"x": ["p10"]}, {}, "must look like"),
        ],
    )
    def test_errors(self, variables, options, message):
        with pytest.raises((ValueError, TypeError, KeyError), match=message):
            pds.from_quantiles(self.table, variables, **options)
