"""Wide tables, long tables and pairs of bounds."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import pdsymbolic as pds
from pdsymbolic.io.binned import wide
from tests import tables
from tests.arrays.columns import MAKERS, cells_of, column
from tests.benchmarks.harness import peak_bytes
from tests.external import census, county_incomes, needs_shared

H = pds.HistogramValue


@needs_shared
def test_county_brackets_convert_in_one_call():
    raw, expected = census("acs2010_county_income"), county_incomes()["income"]
    counties = pds.from_wide(raw, "income", top=500_000)
    assert counties.columns[:5].tolist() == [*raw.columns[:3], "income", "mean_published"]
    assert counties["income"].equals(expected)
    lines = raw.melt("fips", raw.columns[3:19]).sample(frac=1, random_state=0)
    long = pds.from_long(lines, "fips", "variable", "value", name="income", top=500_000)
    assert long["income"][raw["fips"]].array.equals(expected.array)


@pytest.mark.parametrize(
    "labels",
    [
        ["<120", "[120, 2200]", ">2200"],
        ["-10_120", "120_2200", "2200_inf"],
        ["[-10 : 120]", "[120 : 2.2e3]", "[2200 : 3000]"],
        ["Less than $120", "$120 to $2,200", "$2,200 or more"],
        ["-10-120", "120–2200", "2200+"],
        list(pd.IntervalIndex.from_breaks([-np.inf, 120, 2200, np.inf])),
    ],
)
def test_bin_labels_in_any_order(labels):
    frame = pd.DataFrame([[3, 1, 4]], columns=labels).iloc[:, [2, 0, 1]]
    expected = H([-10, 120, 2200, 3000], [3, 1, 4])
    assert pds.from_wide(frame, "x", bottom=-10, top=3000)["x"][0] == expected
    named = frame.rename(columns=lambda label: f"Flight Time({label})")
    assert pds.from_wide(named, bottom=-10, top=3000)["Flight Time"][0] == expected


def test_kinds_blanks_and_plain_columns():
    frame = pd.DataFrame(
        {
            "Sex(male)": [1, None, None],
            "log(pay)": [2.5, 1, 0],
            "Sex(female (f))": [3, 2, None],
            "Weight (kg)": 70,
            "Fuel(gas)": [True, False, False],
            7: "text",
        },
        index=["a", "a", "b"],
    )
    result = pds.from_wide(frame)
    assert result.columns.tolist() == ["Sex", "log(pay)", "Weight (kg)", "Fuel", 7]
    assert result.index.equals(frame.index)
    assert cells_of(result["Sex"])[1:] == [pds.ModalValue({"female (f)": 1}), None]
    assert result["Fuel"].tolist()[:2] == [pds.SetValue(["gas"]), pds.SetValue([])]
    assert pds.from_wide(frame, ["Sex"], kind={"Sex": "set"})["Sex"].dtype == "symbolic[set]"


def test_given_edges_and_gaps():
    frame = pd.DataFrame({"5-9": [1], "0-4": [3], "young": [1], "old": [1]})
    variables = {"a": ["5-9", "0-4"], "b": ["young", "old"]}
    result = pds.from_wide(frame, variables, edges={"a": [0, 5, 10], "b": [0, 50, np.inf]}, top=90)
    assert result.iloc[0].tolist() == [H([0, 5, 10], [3, 1]), H([0, 50, 90], [1, 1])]
    gapped = pd.DataFrame({"[0, 1)": [1], "[2, 3]": [1]})
    assert pds.from_wide(gapped, "x")["x"][0] == H([0, 1, 2, 3], [1, 0, 1])


@pytest.mark.parametrize(
    ("counts", "options", "message"),
    [
        ({"x(0-5)": 1, "x(5+)": 1}, {}, "column 'x': the top bin is open.*top="),
        ({"x(0-5)": 1, "x(5+)": 1}, {"top": 3}, "from 5 down to 3"),
        ({"x(0-4)": 1, "x(6-9)": 1}, {}, "do not meet.*edges="),
        ({"x(0-4)": 1, "x(0-9)": 1}, {}, "overlap"),
        ({"x(0-4)": 1, "x(4-9)": 1, "x(other)": 2}, {}, "but not 'other'"),
        ({"x(a)": 1, "x(b)": 1}, {"edges": [0, 1]}, "2 bins need 3 edges"),
        ({"x(a)": 1, "x(b)": -1}, {}, "negative or infinite count in row 0"),
        ({"x(a)": 1, "x(b)": "many"}, {}, "not numbers"),
        ({"x(a)": 1, "x(b)": 1, "x": 1}, {}, "two columns named 'x'"),
        ({"x(a)": 1, "x(b)": 1}, {"top": {"y": 1}}, "top names 'y'"),
        ({"0_5": 1}, {}, "name it"),
        ({"x": 1}, {}, "list them"),
    ],
)
def test_wide_errors(counts, options, message):
    with pytest.raises((ValueError, TypeError, KeyError), match=message):
        pds.from_wide(pd.DataFrame([counts]), **options)


@pytest.mark.parametrize(
    ("lower", "upper", "name"),
    [
        ("vitamin_min", "vitamin_max", "vitamin"),
        ("Cap.Width_Min", "Cap.Width_Max", "Cap.Width"),
        ("x_l", "x_u", "x"),
        ("Minimum_temp", "Maximum_temp", "temp"),
        ("LB_x", "UB_x", "x"),
        ("low", "high", "range"),
    ],
)
def test_bound_names(lower, upper, name):
    frame = pd.DataFrame({upper: [2, None], "vitamin_a": 1, lower: [1, None], "y_min": 0})
    result = pds.from_bounds(frame)
    assert result.columns.tolist() == [name, "vitamin_a", "y_min"]
    assert cells_of(result[name]) == [pds.IntervalValue(1, 2), None]


def test_given_pairs():
    frame = pd.DataFrame([[1, 2]])
    assert pds.from_bounds(frame, {"x": (0, 1)})["x"][0] == pds.IntervalValue(1, 2)
    with pytest.raises(ValueError, match="column 'x': lower > upper in row 0"):
        pds.from_bounds(frame, {"x": (1, 0)})
    with pytest.raises(ValueError, match="no columns pair up"):
        pds.from_bounds(frame)


@pytest.mark.parametrize("levels", [1, 2])
def test_wide_round_trip(levels):
    frame = tables.mixed(missing=0.2).assign(t=column("zoned", 30), n=1).set_axis([0, 1] * 15)
    nested = frame if levels == 1 else pd.concat({"top": frame}, axis=1)
    spread = nested.sym.to_wide()
    assert not any(isinstance(dtype, pds.SymbolicDtype) for dtype in spread.dtypes)
    back = spread.pipe(pds.from_wide).pipe(pds.from_bounds)
    assert back.columns.equals(nested.columns)
    back.columns = frame.columns
    assert_frame_equal(back.drop(columns="h"), frame.drop(columns="h"))
    points = np.arange(-5, 10, 0.5)
    assert_allclose(back["h"].sym.cdf(points), frame["h"].sym.cdf(points), atol=1e-12)


@pytest.mark.parametrize("names", [list(MAKERS), *([name] for name in MAKERS)], ids=str)
def test_long_round_trip(names):
    frame = pd.DataFrame({"n": range(12)} | {name: column(name) for name in names})
    frame.index = pd.MultiIndex.from_product([list("cab"), range(4)], names=["k", "j"])
    back = pds.from_long(frame.sym.to_long(), ["k", "j"])
    assert back.index.equals(frame.index)
    for name in frame:
        assert cells_of(back[name]) == cells_of(frame[name])


def test_the_long_form_keeps_ranges_and_shared_bins():
    cells = pds.histogram_array([0, 10, 20], [[1, 1], [0, 1], None])
    frame = pd.DataFrame({"x": cells.with_ranges([2, 11, np.nan], [15, 12, np.nan]), "y": cells})
    back = pds.from_long(frame.sym.to_long(), "row")
    assert_frame_equal(back, frame.rename_axis("row"))
    assert back["x"].sym.edges.tolist() == [0, 10, 20]


@pytest.mark.parametrize("rows", [[], [-1]])
def test_empty_and_missing_tables(rows):
    frame = tables.mixed(3).reindex(rows).set_axis([0, 1, (2, 3), "s"], axis=1)
    assert len(frame.sym.to_long()) == 4 * len(rows)
    assert frame.sym.to_long()["share"].isna().all()
    assert frame.sym.to_wide().index.equals(frame.index)


def test_long_lines_with_their_own_bins():
    lines = pd.DataFrame(
        [("b", 5, None, 1), ("a", 0, 1, 1), ("b", 0, 2, 1), (None, 0, 1, 0), ("b", 0, 2, 2)],
        columns=["area", "from", "to", "n"],
    )
    result = pds.from_long(lines, "area", ("from", "to"), "n", top=9)["histogram"]
    assert cells_of(result) == [H([0, 2, 5, 9], [3, 0, 1]), H([0, 1], [1]), None]
    assert pds.from_long(lines[:0], "area", ("from", "to"), "n").empty
    with pytest.raises(ValueError, match="overlaps another in row 'b'"):
        pds.from_long(lines.assign(to=7), "area", ("from", "to"), "n")
    with pytest.raises(ValueError, match="negative or infinite count in row 'b'"):
        pds.from_long(lines.assign(n=[1, 1, -1, 1, 2]), "area", ("from", "to"), "n", top=9)


def test_long_labels_match_a_crosstab():
    rng = np.random.default_rng(0)
    lines = pd.DataFrame({"k": rng.integers(0, 5, 99), "v": rng.integers(0, 4, 99)})
    lines["k"] = pd.Categorical(lines["k"], range(7))
    expected = pd.crosstab(lines["k"].astype(int), lines["v"], normalize="index")
    lines["cut"] = pd.cut(lines["v"], range(5), right=False)
    for value, options in [("v", {}), ("v", {"edges": range(5)}), ("cut", {})]:
        result = pds.from_long(lines.set_index("k"), "k", value, **options)
        assert_allclose(result[value].sort_index().sym.proportions(), expected)
    assert pds.from_long(lines, "k", "v", kind="set")["v"].iloc[0].items <= {0, 1, 2, 3}


def test_long_errors():
    lines = pd.DataFrame({"k": 1, "v": ["old", "young", None], "n": 1})
    with pytest.raises(ValueError, match="no bin or category in row 1"):
        pds.from_long(lines, "k", "v", "n")
    with pytest.raises(ValueError, match=r"order of the bins.*Categorical"):
        pds.from_long(lines, "k", "v", edges=[0, 1, 2])
    with pytest.raises(KeyError, match="by names 'key'"):
        pds.from_long(lines, "key", "v")
    with pytest.raises(TypeError, match="give value="):
        pds.from_long(lines, "k")
    with pytest.raises(ValueError, match="'kind'; rename"):
        tables.mixed(2).assign(kind=1).sym.to_long()


@pytest.mark.parametrize("kind", ["histogram", "modal", "set"])
def test_the_wide_form_stays_within_its_memory_guard(kind, monkeypatch):
    rows = np.arange(1200)
    cells = pds.histogram_array(np.c_[rows, rows + 1], np.ones((len(rows), 1)))
    cells = cells if kind == "histogram" else pd.Series(rows).astype(f"symbolic[{kind}]")
    frame, checked = pd.DataFrame({"a": cells, "n": 1, "b": cells}), []
    frame[:2].sym.to_wide()  # compiles
    monkeypatch.setattr(wide, "require_memory", lambda size, *_: checked.append(size))
    assert peak_bytes(frame.sym.to_wide) < 1.1 * checked[0]
