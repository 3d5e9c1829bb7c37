"""Totals, weights and open ends of published tables."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pdsymbolic as pds
from tests.external import SHARED, census, needs_shared

H = pds.HistogramValue
BINNED = SHARED / "formats" / "binned"


def both_ways(frame, **options):
    """The cells from a table of one variable, and from its long form."""
    lines = frame.rename_axis("row").reset_index().melt("row", var_name="variable")
    return [
        lambda: pds.from_wide(frame, {"x": frame.columns}, **options)["x"],
        lambda: pds.from_long(lines, "row", "variable", "value", name="x", **options)["x"],
    ]


def weights(column):
    return column.array.tally.weight


@needs_shared
def test_census_percentages_beside_their_total():
    raw = pd.read_csv(BINNED / "ACSST5Y2020.S1901-Data.csv", header=1, index_col=1)
    columns = raw.filter(like="Estimate!!Households!!Total").columns
    with_margins = raw.filter(like="!!Households!!")
    for frame, variables in [(raw, {"income": columns}), (with_margins, "income")]:
        income = pds.from_wide(frame, variables, bottom=0, top=500_000)["income"]
        assert income.sym.median()["Alabama"] == pytest.approx(52_400, abs=50)
        assert_array_equal(weights(income).round(), raw["Estimate!!Households!!Total"])
        assert np.isnan(income.array.tally.count).all()
    with pytest.raises(ValueError, match="several runs of bins"):
        pds.from_wide(raw, "income", bottom=0, top=500_000)


@needs_shared
@pytest.mark.parametrize("thousands", [None, ","])
def test_canadian_ages(thousands):
    path = BINNED / "1710000501-eng.csv"
    raw = pd.read_csv(path, skiprows=[*range(10), 11], nrows=22, index_col=0, thousands=thousands)
    for gather in both_ways(raw.T, top=110):
        ages = gather()
        assert ages.sym.median()["2021"] == pytest.approx(41.09, abs=0.005)
        assert weights(ages)[0] == 38_239_864


@needs_shared
def test_pew_incomes_count_those_who_did_not_say_as_missing():
    raw = pd.read_csv(BINNED / "relig_income.csv", index_col=0)
    found = pds.from_wide(raw, "income", bottom=0, top=300_000)
    assert found.columns.tolist() == ["income", "Don't know/refused"]
    edges = 1000 * np.array([0, 10, 20, 30, 40, 50, 75, 100, 150, 300])
    for income in [found["income"], *(f() for f in both_ways(raw, bottom=0, top=300_000))]:
        assert income["Agnostic"] == H(edges, raw.iloc[0, :9])
        assert_array_equal(weights(income), raw.iloc[:, :9].sum(axis=1))
        assert_array_equal(income.array.tally.missing, raw["Don't know/refused"])


@needs_shared
def test_counties_roll_up_to_their_state():
    counties = pds.from_wide(census("acs2010_county_income"), "income", top=500_000)
    virginia = counties.loc[counties["state"] == "Virginia", "income"]
    assert pd.Series([virginia.sym.pool()]).sym.median()[0] == pytest.approx(61_600, abs=100)


def gini(cell):
    shares, widths = cell.probs, np.diff(cell.edges)
    centres = cell.edges[:-1] + widths / 2
    terms = centres * (2 * shares.cumsum() - shares - 1) + shares * widths / 6
    return shares @ terms / (shares @ centres)


@needs_shared
def test_counties_meet_their_published_means():
    raw = census("acs2010_county_income").set_index("fips")
    income = pds.from_wide(raw, "income", mean="mean_published")["income"]
    assert_allclose(income.sym.mean(), raw["mean_published"], rtol=1e-12)
    errors = np.array([gini(cell) for cell in income]) / raw["gini_published"] - 1
    assert np.sqrt(np.mean(errors**2)) <= 0.012
    assert income["17031"].edges[-1] == pytest.approx(487_716.04, abs=0.01)
    assert gini(income["17031"]) == pytest.approx(0.482316, abs=1e-6)


@pytest.mark.parametrize("label", ["Total", "TOTAL", "Insgesamt", "Both sexes", "All persons", "T"])
def test_a_total_is_no_category(label):
    for gather in both_ways(pd.DataFrame({"male": [480, 1], label: [1000, 4], "female": [520, 3]})):
        assert gather()[0] == pds.ModalValue({"male": 48, "female": 52})
        assert weights(gather()).tolist() == [1000, 4]


def test_a_category_named_total_survives_the_wide_form():
    frame = pd.DataFrame({"damage": pds.modal_array([{"Partial": 3, "Total": 1}])})
    assert pds.from_wide(frame.sym.to_wide()).equals(frame)


@pytest.mark.parametrize("labels", [["0-4", "5-9", "10-14"], ["a", "b", "c"]])
class TestTotals:
    @pytest.mark.parametrize("blank", [None, "x", "..", "(D)", ": c", "-"])
    def test_a_blank_that_hides_mass_leaves_the_cell_missing(self, labels, blank):
        rows = [[500, blank, 497, 1000], [500, blank, 500, 1000], [1, 2, 3, 6]]
        for gather in both_ways(pd.DataFrame(rows, columns=[*labels, "Total"])):
            with pytest.warns(UserWarning, match="row 0 .* left missing") as caught:
                cells = gather()
            assert caught[0].filename == __file__
            assert cells.isna().tolist() == [True, False, False]
            assert weights(cells).tolist() == [0, 1000, 6]
            assert cells.array.tally.missing.tolist() == [1000, 0, 0]

    def test_counts_that_come_to_100_are_no_percentages(self, labels):
        frame = pd.DataFrame([[20, 30, 50, 100], [40, None, 60, 150]], columns=[*labels, "Total"])
        for gather in both_ways(frame):
            with pytest.warns(UserWarning, match="left missing"):
                assert gather().isna().tolist() == [False, True]

    def test_without_a_total_only_a_withheld_count_is_not_zero(self, labels):
        for gather in both_ways(pd.DataFrame([[5, "x", 4], [5, None, "1,004"]], columns=labels)):
            with pytest.warns(UserWarning, match="left missing"):
                assert weights(gather()).tolist() == [0, 1009]

    def test_percentages_show_their_own_lack(self, labels):
        for gather in both_ways(pd.DataFrame([[20.5, 29.5, 50], [20, None, 50]], columns=labels)):
            with pytest.warns(UserWarning, match="left missing"):
                assert gather().isna().tolist() == [False, True]

    @pytest.mark.parametrize("whole", [1, 100])
    def test_shares_weigh_their_total_or_else_alike(self, labels, whole):
        shares = pd.DataFrame([[0.205, 0.295, 0.501], [0.1, 0.1, 0.8]], columns=labels) * whole
        for frame in [shares, shares.assign(Total=whole)]:
            for gather in both_ways(frame):
                assert_allclose(weights(gather()), whole, rtol=0.002)
        for gather in both_ways(shares.assign(Total=[57, 8000])) + both_ways(
            shares, total=[57, 8000]
        ):
            assert_allclose(weights(gather()), [57, 8000])
        sampled = pds.from_wide(shares.assign(n=[30, 40]), {"x": labels}, count="n", total="n")["x"]
        assert_allclose(sampled.array.tally[:3], [[30, 40]] * 3)

    @pytest.mark.parametrize("other", [[10, 10, 80], [10.5, 9.5, 80], [1, 2, 3], [0.2, 0.3, 0.5]])
    def test_no_weight_depends_on_another_row(self, labels, other):
        for gather in both_ways(pd.DataFrame([[20, 30, 50], other], columns=labels)):
            assert_allclose(weights(gather()), [100, sum(other)])

    def test_rounded_counts_pass_and_a_lacking_bin_does_not(self, labels):
        frame = pd.DataFrame([[5, 5, 10, 15], [500, 300, 200, 1005]], columns=[*labels, "Total"])
        for gather in both_ways(frame):
            assert weights(gather()).tolist() == [20, 1000]
        for gather in both_ways(frame.drop(columns=labels[2])):
            with pytest.raises(ValueError, match="do not add up to their total in row 1"):
                gather()


def test_rounded_shares_need_no_line_for_an_absent_category():
    lines = pd.DataFrame({"k": [0, 0, 0, 0, 1, 1, 1], "x": list("abcdabc")})
    lines["share"] = [0.25] * 4 + [0.33] * 3
    cells = pds.from_long(lines, "k", "x", "share")["x"]
    assert cells.notna().all()
    assert_allclose(weights(cells), [1, 0.99])


@pytest.mark.parametrize("dtype", ["uint8", "float32", "Int64", "int64[pyarrow]", "str", object])
def test_counts_of_any_type_are_read_and_left_unchanged(dtype):
    frame = pd.DataFrame([[50, 100, 60, 210]], columns=["0-4", "5-9", "Not stated", "Total"])
    frame = frame.astype(dtype)
    before = frame.copy()
    result = pds.from_wide(frame, "x")
    assert result["x"][0] == H([0, 5, 10], [1, 2])
    assert_array_equal(result["x"].array.tally[1::2], [[150], [60]])
    result.loc[0, "Total"] = frame.loc[0, "0-4"]
    assert frame.equals(before)


def test_a_sample_size_is_named():
    frame = pd.DataFrame({"0-4": [600], "5-9": [400], "n": [25]})
    lines = frame.melt("n").assign(k=0)
    for cells in [
        pds.from_wide(frame, "x", count="n")["x"],
        pds.from_long(lines, "k", "variable", "value", sample_size="n")["variable"],
    ]:
        tally = cells.array.tally
        assert_allclose([tally.count, tally.weight, tally.effective_count()], [[25], [1000], [25]])


def test_a_total_among_other_columns_is_used_only_if_it_is_theirs():
    frame = pd.DataFrame(
        {"total_area": 9.5, "total_pop": [7, 9, 20], "0-4": [3, 4, 5], "5-9": [4, 5, None]}
    )
    with pytest.warns(UserWarning, match="row 2 "):
        assert pds.from_wide(frame, "x").columns.tolist() == ["total_area", "total_pop", "x"]
    assert pds.from_wide(frame.drop(columns="total_pop"), "x")["x"].notna().all()


@pytest.mark.parametrize("labels", [["0-4", "5-9", None, "0-4"], ["a", "b", None, "a"]])
def test_lines_without_counts_are_records(labels):
    cells = pds.from_long(pd.DataFrame({"k": [0, 0, 0, 1], "x": labels}), "k", "x")["x"]
    assert_array_equal(cells.array.tally, [[2, 1], [2, 1], [2, 1], [1, 0]])


def test_counts_survive_the_long_form():
    records = pd.DataFrame({"k": list("aabbc"), "x": [1, 2, 3, None, None], "w": [1, 2, 3, 4, 5]})
    frame = pd.DataFrame({"weight": [1, 2, 3]}, index=pd.Index(list("abc"), name="k"))
    tally = pds.from_long(records, "k", "x")["x"].array.tally._replace(weight=np.array([3.0, 3, 0]))
    for name, cells in {
        "i": pds.interval_array([1, 3, None], [2, 3, None]),
        "h": pds.histogram_array([0, 2, 4], [[1, 2], [0, 1], None]),
        "m": pds.modal_array([{"a": 1, "b": 2}, {"a": 1}, None]),
        "s": pds.set_array([["a", "b"], [], None]),
    }.items():
        frame[name] = cells.with_tally(tally)
    frame["uncounted"] = pds.interval_array([1, 2, 3], [4, 5, 6])
    back = pds.from_long(frame.sym.to_long().sample(frac=1, random_state=0), "k").loc[frame.index]
    assert set(back) == set(frame)
    assert back["uncounted"].array.tally is None
    for name in "ihms":
        assert_array_equal(back[name].array.tally, tally)


class TestEnds:
    frame = pd.DataFrame(
        {"<20": [1, 1, 1, 0], "20-30": [1, 1, 1, 0], "30+": [2, 2, 0, 0], "m": [35, 20, 23, None]},
        index=pd.Index(list("abcd"), name="k"),
    )

    def ways(self, frame, **options):
        lines = frame.reset_index().melt(["k", "m"])
        bounds = {"<20": (None, 20), "20-30": (20, 30), "30+": (30, np.inf)}
        lines[["lo", "hi"]] = np.array([bounds[label] for label in lines["variable"]], float)
        return [
            lambda: pds.from_wide(frame, "x", **options)["x"],
            lambda: pds.from_long(lines, "k", "variable", "value", name="x", **options)["x"],
            lambda: pds.from_long(lines, "k", ("lo", "hi"), "value", name="x", **options)["x"],
        ]

    def test_each_row_meets_its_mean(self):
        for gather in self.ways(self.frame, bottom=10, mean="m"):
            cells = gather()
            assert_allclose(cells.sym.mean(), self.frame["m"])
            assert_allclose(cells["a"].edges, [10, 20, 30, 70])
            assert_allclose(cells["b"].edges, 10 + np.array([0, 10, 20, 20]) * 10 / 15)
            assert_allclose(cells["c"].edges, [10, 23, 36, 36])

    def test_top_serves_rows_without_a_mean(self):
        frame = self.frame.assign(m=[35, None, 23, None])
        for gather in self.ways(frame, bottom=10, mean="m", top=99):
            assert gather().sym.upper.tolist()[:2] == [70, 99]
        for gather in self.ways(frame, bottom=10, mean="m"):
            with pytest.raises(ValueError, match="top bin is open in row 'b'"):
                gather()

    def test_ends_may_differ_by_row(self):
        top = pd.Series({"c": 60, "b": 50, "a": 40})
        for gather in self.ways(self.frame, bottom=[1, 2, 3, 4], top=top):
            edges = [cell.edges.tolist() for cell in gather().dropna()]
            assert edges == [[1, 20, 30, 40], [2, 20, 30, 50], [3, 20, 30, 60]]

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({"mean": [0.035, 0.02, 0.023, 1]}, "a mean far from"),
            ({"top": "m"}, "from 30 down to 20"),
            ({"top": [40, 50]}, "4 rows but top= has 2"),
            ({"top": pd.Series([40, 50, 60, 70])}, "none of 'a', 'b'"),
            ({"mean": "typo"}, "mean= names 'typo'"),
        ],
    )
    def test_faulty_ends(self, options, message):
        for gather in self.ways(self.frame, bottom=10, **options):
            with pytest.raises((ValueError, KeyError), match=message):
                gather()

    def test_a_mean_beyond_a_point_mass_is_refused(self):
        with pytest.raises(ValueError, match="a mean far from"):
            pds.from_wide(pd.DataFrame({"0": [5], "1+": 0}), "x", mean=0.5)

    def test_a_mean_needs_an_open_bin(self):
        with pytest.raises(ValueError, match="there is none"):
            pds.from_wide(self.frame.drop(columns="30+"), "x", bottom=0, mean="m")
