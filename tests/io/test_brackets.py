"""Bracket labels as statistical offices and programs write them."""

import numpy as np
import pandas as pd
import pytest

import pdsymbolic as pds

H = pds.HistogramValue
B, T = -999, 9e9  # what closes the open ends

RUNS = {
    # United States
    "Less than $10,000|$10,000 to $14,999|$15,000 or more": [B, 10_000, 15_000, T],
    "Estimate!!Total!!$10 to $19|Estimate!!Total!!$20 to $29": [10, 20, 30],
    "Under 5 years|5 to 17 years|18 and 19 years|20 years|21 years and over": [B, 5, 18, 20, 21, T],
    "Total:!!1-person household|Total:!!2-person household|Total:!!3-or-more-person household": [
        1,
        2,
        3,
        T,
    ],
    "Built 1939 or earlier|Built 1940 to 1949|Built 1950 or later": [B, 1940, 1950, T],
    "Under .50|.50 to .99|1.00 to 1.24|1.25 and over": [B, 0.5, 1, 1.25, T],
    "Less than 20.0 percent|20.0 to 24.9 percent|25.0 percent or more": [B, 20, 25, T],
    "No bedroom|1 bedroom|2 or 3 bedrooms|4 or more bedrooms": [0, 1, 2, 4, T],
    "Estimate!!Workers 16 years and over!!Less than 10 minutes|"
    "Estimate!!Workers 16 years and over!!10 to 14 minutes|"
    "Estimate!!Workers 16 years and over!!15 or more minutes": [
        B,
        10,
        15,
        T,
    ],
    "$1 to $2,499 or loss|$2,500 to $4,999": [1, 2500, 5000],
    "$1 under $5,000|$5,000 under $10,000|$10,000 or more": [1, 5000, 10_000, T],
    "<$10k|$10-20k|$20-150k|>150k": [B, 10_000, 20_000, 150_000, T],
    "$500-1k|$1k-$999k|$1M-$2.5M|$2.5 million+": [500, 1000, 1e6, 2.5e6, T],
    "0-18|18-65|65 and up": [0, 18, 65, T],
    "0|1|2|3+": [0, 1, 2, 3, T],
    "None|One|Two|Three or more": [0, 1, 2, 3, T],
    "1-5|6-10|more than 10": [1, 6, 11, T],
    "less_than_10_000|10_000_to_14_999|15_000_or_more": [B, 10_000, 15_000, T],
    "0 children|1 child|2 or more children": [0, 1, 2, T],
    "18-24 years old|25-34 years old|35 years or older": [18, 25, 35, T],
    "0%|1-50%|51-100%": [0, 1, 51, 100],
    # Eurostat
    "Y_LT5|Y5-9|Y10-84|Y_GE85": [B, 5, 10, 85, T],
    "Y_LT1|Y1|Y2|Y_OPEN": [B, 1, 2, 3, T],
    "Less than 1 year|1 year|2 years|Open-ended age class": [B, 1, 2, 3, T],
    "Y16_24|Y25_74|Y75_MAX": [16, 25, 75, T],
    "Less than 5 years|From 5 to 9 years|10 years or over": [B, 5, 10, T],
    "From 0 to 9 persons employed|From 10 to 249 persons employed|250 persons employed or more": [
        0,
        10,
        250,
        T,
    ],
    "Zero ha|Over 0 ha to less than 2 ha|From 2 to 4.9 ha|5 ha or over": [0, 0, 2, 5, T],
    # United Kingdom
    "Age: Aged 4 years and under; measures: Value|"
    "Age: Aged 5 to 9 years; measures: Value|Age: Aged 10 years and over; measures: Value": [
        B,
        5,
        10,
        T,
    ],
    "Less than 2km|2km to less than 5km|5km and over": [B, 2, 5, T],
    "No cars or vans in household|1 car or van in household|2 or more cars or vans in household": [
        0,
        1,
        2,
        T,
    ],
    "Up to £5,199|£5,200 and up to £10,399|£10,400 or more": [B, 5200, 10_400, T],
    "Up to 6 months|Over 6 and up to 12 months|Over 1 year": [B, 0.5, 1, T],
    "Part-time: 15 hours or less worked|"
    "Part-time: 16 to 30 hours worked|Full-time: 31 or more hours worked": [
        B,
        16,
        31,
        T,
    ],
    "Pre-1900|1900-1964|Post 1964": [B, 1900, 1964, T],
    # Germany, France and their neighbours
    "unter 5 Jahre|5 bis unter 10 Jahre|10 Jahre und mehr": [B, 5, 10, T],
    "unter 1 Jahr|1-Jährige|2-Jährige|3 Jahre und älter": [B, 1, 2, 3, T],
    "unter 900 Euro|900 bis unter 1 300 Euro|1 300 Euro und mehr": [B, 900, 1300, T],
    "Alter 0-4|Alter 5-9": [0, 5, 10],
    "bis 500|500 - 1.000|über 1.000": [B, 500, 1000, T],
    "10.000-20.000 €|20.000-30.000 €": [10_000, 20_000, 30_000],
    "100.000-500.000|500.000-1.000.000": [1e5, 5e5, 1e6],
    "0,5 bis unter 1,5|1,5 bis unter 2,125|ab 2,125": [0.5, 1.5, 2.125, T],
    "Moins de 15 ans|De 15 à 29 ans|30 à moins de 75 ans|75 ans ou plus": [B, 15, 30, 75, T],
    "Moins de 30 m²|De 30 à moins de 40 m²|40 m² ou plus": [B, 30, 40, T],
    "Entre 1\u202f000 et 2\u202f000 €|Plus de 2\u202f000 €": [1000, 2000, T],
    "De 0 a 4 años|De 5 a 9 años|10 y más años": [0, 5, 10, T],
    "fino a 5 anni|6-10 anni|11 anni e più": [B, 6, 11, T],
    "Jonger dan 5 jaar|5 tot 10 jaar|10 jaar of ouder": [B, 5, 10, T],
    "-14|15-64|65-": [B, 15, 65, T],
    "0～4歳|5～9歳|10歳以上": [0, 5, 10, T],
    "CHF 0–4'999|CHF 5'000–9'999": [0, 5000, 10_000],
    # Canada, Australia, India
    "  Under $10,000 (including loss)|  $10,000 to $19,999|  $20,000 and over": [
        B,
        10_000,
        20_000,
        T,
    ],
    "Negative income|Nil income|$1-$149 ($1-$7,799)|$150 or more ($7,800 or more)": [
        B,
        0,
        1,
        150,
        T,
    ],
    "Age_0_4_yr_P|Age_5_84_yr_P|Age_85ov_P": [0, 5, 85, T],
    "HI_1_149_Tot|HI_150_3999_Tot|HI_4000_more_Tot": [1, 150, 4000, T],
    "Rs. 50,000-1,00,000|Rs. 1,00,000-5,00,000|Above Rs. 5 lakh": [5e4, 1e5, 5e5, T],
    # Programs and laboratories
    "(-0.001, 2.125]|(2.125, 1e+03]|(1e+03, Inf]": [-0.001, 2.125, 1000, T],
    "[0,100)|[100,200)": [0, 100, 200],
    "[1,000, 2,000)|[2,000, 5,000)": [1000, 2000, 5000],
    "]0,5 ; 1,5]|]1,5 ; 3]": [0.5, 1.5, 3],
    "[15-25[|[25-35[": [15, 25, 35],
    "x < 5|5 <= x < 10|x >= 10": [B, 5, 10, T],
    "≤5|>5–10|>10": [B, 5, 10, T],
    "below -10|-10 to -5|-5--1|-1 to +1|above +1": [B, -10, -5, -1, 1, T],
    "age_0_4_2021|age_5_9_2021|age_10_plus_2021": [0, 5, 10, T],
    "inc2019_lt_10|inc2019_10_20|inc2019_20_inf": [B, 10, 20, T],
    "a. 0-4|b. 5-9|c. 10+": [0, 5, 10, T],
    "01: under 5|02: 5-9|03: 10+": [B, 5, 10, T],
    "<63 µm|63-500 µm|500 µm - 2 mm|>2 mm": [B, 0.063, 0.5, 2, T],
    "250-125|500-250|1000-500": [125, 250, 500, 1000],
    "0-100ms|100ms-1s|1s+": [0, 0.1, 1, T],
}


def table(labels, counts=None):
    return pd.DataFrame([counts or range(1, len(labels) + 1)], columns=labels)


def gathered(labels, counts=None, **options):
    return pds.from_wide(table(labels, counts), {"x": labels}, **options)["x"].iloc[0]


@pytest.mark.parametrize("run", RUNS)
def test_labels_give_their_edges_in_any_order(run):
    labels = run.split("|")
    frame = table(labels).iloc[:, np.random.default_rng(0).permutation(len(labels))]
    expected = H(RUNS[run], range(1, len(labels) + 1))
    ends = {"bottom": B, "top": T, "discrete": False}
    assert pds.from_wide(frame, {"x": frame.columns}, **ends)["x"][0] == expected
    lines = frame.melt().assign(row=0)
    assert pds.from_long(lines, "row", "variable", "value", **ends).iloc[0, 0] == expected


@pytest.mark.parametrize("run", RUNS)
def test_brackets_are_all_found_among_other_columns_or_refused(run):
    labels = run.split("|")
    others = {"Unnamed: 0": 0, "name": "Ayr", "pop_2010": 7, "q1": 1, "No answer": 0, "1.7.2021": 3}
    frame = table(labels).assign(**others)
    if run.startswith(("a. ", "01: ", "Part-time")):  # their other words differ
        with pytest.raises(ValueError, match=r"list the|list them"):
            pds.from_wide(frame, "x", bottom=B, top=T)
        return
    result = pds.from_wide(frame, "x", bottom=B, top=T, discrete=False)
    assert result.columns.tolist() == ["x", *others]
    assert result["x"][0] == H(RUNS[run], range(1, len(labels) + 1))


@pytest.mark.parametrize(
    ("run", "message"),
    [
        ("0-18|18-65|65 og derover", "65 og derover"),
        ("0-18|18-65|70 og derover", "70 og derover"),
        ("18 og derunder|18-65|65+", "18 og derunder"),
        ("0-4|10-14|15+", "do not meet"),
        ("0-1|1-2|3-4", "do not meet"),
        ("0-10|5-15|15+", "overlap"),
        ("<5|<10|<20", "cumulative=True"),
        ("10.000-20.000|20.000-30.000", "decimal="),
        ("0-5|5+|Total", "do not add up"),
    ],
)
def test_what_is_unclear_is_refused(run, message):
    labels = run.split("|")
    frame = table(labels, [10, 20, 300][: len(labels)])
    for variables in ["x", {"x": labels}]:
        with pytest.raises(ValueError, match=message):
            pds.from_wide(frame, variables, bottom=0, top=1e6)


@pytest.mark.parametrize(
    "run",
    [
        "0-17|18-64|65 years and older 1",
        "0-17|18-64|65-79 (women) only|80+ (women) only",
        "0-999|1000-1999|2000-2999 net|3000+ net",
        "Loss of any size below 0|0-10|10-20",
        "$0-10k|$10-20k|20 og derover",
    ],
)
def test_a_bracket_that_is_named_unlike_the_rest_is_not_left_behind(run):
    with pytest.raises(ValueError, match="may be a bin beside"):
        pds.from_wide(table(run.split("|")), "x", bottom=-10, top=1e6)


def test_the_decimal_mark_can_be_given():
    labels = ["10.000-20.000", "20.000-30.000"]
    assert gathered(labels, decimal=",").edges.tolist() == [10_000, 20_000, 30_000]
    assert gathered(labels, decimal=".").edges.tolist() == [10, 20, 30]


@pytest.mark.parametrize(
    "run",
    [
        "7-Eleven|24-7 shop|Spar",
        "2019-20|2020-21",
        "2020-01-05|2020-01-06",
        "1|2|3+",
        "Small (1-49)|Medium (50-249)|Large (250+)",
        "None|Some|All",
        "Total loss|Partial loss|No loss",
        "White|Black|Two or more races",
        "yes|no|unknown",
    ],
)
def test_categories_stay_categories_unless_bins_are_asked_for(run):
    labels = run.split("|")
    counts = [5, 7, 30][: len(labels)]
    assert gathered(labels, counts) == pds.ModalValue(dict(zip(labels, counts, strict=True)))


@pytest.mark.parametrize(
    "run", ["Boeing 737-800|Boeing 747-400", "Age 0-4|Age 10-14", "1-9 rods|1-2 furlongs"]
)
def test_brackets_that_cannot_be_joined_are_categories_only_with_a_warning(run):
    with pytest.warns(UserWarning, match="read as categories"):
        cell = gathered(run.split("|"))
    assert cell == gathered(run.split("|"), kind="modal")


@pytest.mark.parametrize(
    "run", ["0-4|05-Sep|Oct-14|15-19", "0-4|9/5/2021|10/14/2021", "lo|1-4|5-9|hi"]
)
def test_brackets_beside_labels_that_cannot_be_read_are_refused(run):
    with pytest.raises(ValueError, match="many labels are bins, but not"):
        gathered(run.split("|"))


@pytest.mark.parametrize("option", [{"top": 9}, {"bottom": 0}, {"mean": 3}, {"cumulative": True}])
def test_asking_for_bins_never_gives_categories(option):
    with pytest.raises(ValueError, match="cannot read bins from the labels 'young', 'old'"):
        gathered(["young", "old"], **option)


def test_an_option_for_all_variables_passes_over_categories():
    frame = table(["Sex(male)", "Sex(female)", "Age(<18)", "Age(18+)"])
    result = pds.from_wide(frame, bottom=0, top=100)
    assert [dtype.cell_kind for dtype in result.dtypes] == ["modal", "histogram"]


def test_a_name_chooses_among_runs_of_brackets():
    frame = table(["age 0-4", "age 5-9", "pay 0-10", "pay 10-20", "MOE age 0-4", "MOE age 5-9"])
    assert pds.from_wide(frame, "age")["age"][0] == H([0, 5, 10], [1, 2])
    with pytest.raises(ValueError, match="several runs of bins"):
        pds.from_wide(frame, "x")


@pytest.mark.parametrize(
    "labels", [[1000, 250, 0], ["1000", "250", "0"], ["1 mm", "250 µm", "Pan"]]
)
def test_sieves_take_their_places_on_given_edges(labels):
    frame, edges = table(labels, [5, 15, 80]), [0, 250, 1000, 2000]
    long = pds.from_long(frame.melt().assign(k=0), "k", "variable", "value", name="x", edges=edges)
    for result in [pds.from_wide(frame, v, edges=edges) for v in ("x", {"x": labels})] + [long]:
        assert result["x"].sym.median().iloc[0] == 156.25
    with pytest.raises(ValueError, match="disagree with the edges"):
        pds.from_wide(frame, "x", edges=[0, 10, 20, 30])
    with pytest.raises(ValueError, match="give edges="):
        pds.from_wide(frame, {"x": labels}, top=2000)


def test_edges_must_agree_with_labels_that_are_no_mere_codes():
    with pytest.raises(ValueError, match="'5-9' disagree"):
        gathered(["0-4", "5-9"], edges=[0, 5, 20])
    assert gathered(["0-4", "5-9"], edges=[-0.5, 4.5, 9.5]) == H([-0.5, 4.5, 9.5], [1, 2])
    assert gathered(["$0-10k", "$10-20k"], edges=[0, 10, 20]) == H([0, 10, 20], [1, 2])
    for codes in [[1, 2], ["B19001_002E", "B19001_003E"]]:
        assert gathered(codes, edges=[10, 50, 90]) == H([10, 50, 90], [1, 2])


def test_subtotals_are_checked_and_passed_over():
    labels = ["Y_LT75", "Y75-79", "Y_GE75", "Y_GE80", "Y80-84", "Y_GE85"]
    cell = gathered(labels, [900, 50, 100, 50, 30, 20], bottom=0, top=100)
    assert cell == H([0, 75, 80, 85, 100], [900, 50, 30, 20])
    cell = gathered(labels, [900, 50, 100, 50, None, None], bottom=0, top=100)
    assert cell == H([0, 75, 80, 100], [900, 50, 50])
    with pytest.raises(ValueError, match="'Y_GE80' overlaps others, and is not their sum"):
        gathered(labels, [900, 50, 100, 90, 30, 20], bottom=0, top=100)


@pytest.mark.parametrize(
    "labels",
    [
        [0.1, 0.5, 1, np.inf],
        ["0.1", "0.5", "1.0", "+Inf"],
        [f'http_bucket{{code="200",le="{le}"}}' for le in ("0.1", "0.5", "1", "+Inf")],
        ["le_0.1", "le_0.5", "le_1", "le_inf"],
    ],
)
def test_cumulative_buckets(labels):
    frame = table(labels, [90, 98, 100, 100]).iloc[:, ::-1]
    lines = frame.melt().assign(k=0)
    for result in [
        pds.from_wide(frame, "x", cumulative=True),
        pds.from_long(lines, "k", "variable", "value", name="x", cumulative=True),
    ]:
        assert result["x"].iloc[0] == H([0, 0.1, 0.5, 1], [90, 8, 2])
        assert result["x"].sym.median().iloc[0] == pytest.approx(0.0556, abs=1e-4)
        assert result["x"].array.tally.weight.tolist() == [100]
    for options in [{}, {"edges": [0, 0.1, 0.5, 1, 2]}]:
        with pytest.raises(ValueError, match="cumulative=True"):
            pds.from_long(lines, "k", "variable", "value", **options)
    with pytest.raises(ValueError, match="top bin is open"):
        gathered(labels, [90, 98, 99, 100], cumulative=True)
    with pytest.raises(ValueError, match="cumulative counts fall in row 0"):
        gathered(labels, [90, 8, 2, 0], cumulative=True)


def test_other_cumulative_tables():
    expected = H([0, 5, 10, 20], [2, 3, 5])
    for run, counts in {
        "under 5|under 10|under 20": [2, 5, 10],
        "0-5|0-10|0-20": [2, 5, 10],
        "0-4|5-9|10+": [2, 5, 10],
        "0 or more|5 or more|10 or more": [10, 8, 5],
    }.items():
        assert gathered(run.split("|"), counts, cumulative=True, top=20) == expected


def test_series_may_have_different_buckets():
    lines = pd.DataFrame({"k": list("aaabb"), "le": [1, 2, 4, 1, 4], "n": [1, 2, 4, 1, 4]})
    cells = pds.from_long(lines, "k", "le", "n", cumulative=True)["le"]
    assert cells.tolist() == [H([0, 1, 2, 4], [1, 1, 2]), H([0, 1, 4], [1, 3])]


def test_a_file_of_cells_may_have_the_same_labels(tmp_path):
    path = tmp_path / "cells.csv"
    path.write_text('x\n"{0-4, 0.25; 5-9, 0.75}"\n"{5-9, 1}"\n')
    cells = pds.read_csv(path, kinds={"x": "histogram"})["x"]
    assert cells.tolist() == [H([0, 5, 10], [1, 3]), H([5, 10], [1])]
    path.write_text('x\n"{0-4, 0.25; 5+, 0.75}"\n')
    with pytest.raises(ValueError, match="a bin is open"):
        pds.read_csv(path, kinds={"x": "histogram"})


@pytest.mark.parametrize(
    ("run", "name", "discrete", "centres"),
    [
        ("0|1|2|3+", "children", None, [0, 1, 2, 6]),
        ("No car|1 car|2 or 3 cars|over 3 cars", "garage", None, [0, 1, 2.5, 6.5]),
        ("Never|Once|2-4|5+", "visits", None, [0, 1, 3, 7]),
        ("0|1|2|3+", "visits per year", None, [0, 1, 2, 6]),
        ("0 years|1 year|2+ years", "x", None, [0.5, 1.5, 5.5]),
        ("Aged 0|Aged 1-4|Aged 5+", "x", None, [0.5, 3, 7]),
        ("0|1|2|3+", "x", False, [0.5, 1.5, 2.5, 6]),
        ("1-2|3 to under 7|7+", "staff", True, [1.5, 4.5, 8]),
        ("1|2|5", "x", True, [1, 2, 5]),
    ],
)
def test_things_that_are_counted_keep_their_mean(run, name, discrete, centres):
    frame = table(run.split("|"))
    wide = pds.from_wide(frame, name, top=9, discrete=discrete)
    lines = frame.melt(var_name=name).assign(row=0)
    long = pds.from_long(lines, "row", name, "value", top=9, discrete=discrete)
    for result in wide, long, pds.from_wide(wide.sym.to_wide()):
        assert result[name][0].mean() == pytest.approx(np.average(centres, weights=frame.iloc[0]))


@pytest.mark.parametrize("name", ["age", "childAge"])
def test_a_name_that_speaks_of_age_warns_and_changes_no_number(name):
    frame = table(["0", "1", "2", "3+"])
    with pytest.warns(UserWarning, match="discrete=False"):
        assert pds.from_wide(frame, name, top=5)[name][0] == gathered(list(frame), top=5)


def test_counted_things_meet_a_mean_and_must_not_overlap():
    cell = gathered(["0", "1", "2+"], [50, 30, 20], mean=0.9)
    assert cell.edges == pytest.approx([0, 0, 1, 1, 2, 4])
    with pytest.raises(ValueError, match="'2-4' names no whole numbers of its own"):
        gathered(["0-2", "2-4"], discrete=True)


@pytest.mark.parametrize(
    ("run", "edges"),
    [
        ("0-6 mo|6-12 mo|1-2 yr", [0, 0.5, 1, 2]),
        ("0-8 oz|8 oz-2 lb|2-3 lb", [0, 0.5, 2, 3]),
        ("500MB-1GB|1GB-2GB", [0.5, 1, 2]),
        ("$0-$1M|$1M-$1B|$1-2B", [0, 1e6, 1e9, 2e9]),
        ("0-50 cents|50-100 cents|$1-$2|$2-$3", None),
        ("0-10|10-90|1-2 gross|2-3 gross", None),
    ],
)
def test_no_bin_in_another_unit_is_left_behind(run, edges):
    if edges:
        assert pds.from_wide(table(run.split("|")), "x")["x"][0].edges.tolist() == edges
    else:
        with pytest.raises(ValueError, match="may be a bin beside"):
            pds.from_wide(table(run.split("|")), "x")


@pytest.mark.parametrize(
    "labels",
    [
        ["0-10", "10-20", "More"],
        ["Infants", "1-4", "5-9"],
        [pd.Timestamp("2014-10-01"), "15-19", "20-24"],
    ],
)
def test_an_outer_bin_with_no_bound_is_refused(labels):
    with pytest.raises(ValueError, match="may be a bin beside"):
        pds.from_wide(table(labels), "x")


def test_years_that_are_cut_short():
    assert gathered(["2000-2009", "2010-19"]).edges.tolist() == [2000, 2010, 2020]
    assert gathered(["1990-94", "1995-04", "2005-09"]).edges.tolist() == [1990, 1995, 2005, 2010]


@pytest.mark.parametrize("total", ["_T", "Persons", "Ambos sexos", "総数"])
def test_other_names_of_a_total(total):
    assert gathered(["m", "f", total], [48, 52, 100]) == pds.ModalValue({"m": 48, "f": 52})
