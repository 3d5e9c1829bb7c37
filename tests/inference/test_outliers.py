import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pdsymbolic as pds
from tests.external import census, needs_shared
from tests.inference.samples import LAWS, alike, summarised


@pytest.mark.simulation
@pytest.mark.parametrize(("sizes", "weighted"), [((3, 300), False), ((1, 30), True)])
def test_rows_of_one_population_are_not_flagged_whatever_their_size(sizes, weighted):
    rng = np.random.default_rng(0)
    sizes = np.exp(rng.uniform(*np.log(sizes), 800)).astype(int)
    table = alike(rng, sizes, weighted)
    table = table.assign(range=table["skewed"].sym.to_interval(), kinds=table["many"].sym.to_set())
    small = sizes <= np.median(sizes)
    for columns in [None, *table]:
        result = table.sym.outliers(columns=columns)
        assert result["is_outlier"].mean() <= 0.01, columns
        assert result["is_outlier"][small].mean() <= 0.01, columns


@pytest.mark.simulation
@pytest.mark.parametrize("alpha", [0.05, 0.002])
def test_about_alpha_of_ordinary_rows_are_flagged(alpha):
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(size=(20_000, 3)))
    assert numbers.sym.outliers(alpha=alpha)["is_outlier"].mean() == pytest.approx(alpha, rel=0.4)
    edges = np.linspace(-6, 6, 37)
    truths = np.diff(stats.norm.cdf(edges, rng.normal(0, 0.2, (20_000, 1))))
    cells = pd.Series(pds.histogram_array(edges, rng.multinomial(100, truths)))
    flagged = cells.sym.with_counts(100).to_frame().sym.outliers(alpha=alpha)["is_outlier"]
    assert alpha / 2 < flagged.mean() < 1.5 * alpha


@pytest.mark.parametrize("rows", [6, 15, 40])
def test_the_level_holds_among_few_peers(rows):
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=12_000)})
    result = table.sym.outliers(by=table.index // rows, alpha=0.05)
    assert 0.035 < result["is_outlier"].mean() < 0.06


@pytest.mark.parametrize(("scale", "between"), [(np.positive, 0.5), (np.exp, 2.0)])
def test_the_usual_spread_between_rows_is_not_flagged(scale, between):
    rng = np.random.default_rng(0)
    cells = summarised(scale(rng.normal(size=(600, 200)) + rng.normal(0, between, (600, 1))))
    assert cells.to_frame().sym.outliers()["is_outlier"].mean() <= 0.01


def test_planted_rows_are_found_with_their_reasons():
    rng = np.random.default_rng(0)
    values = rng.normal(50, 10, (100, 500)) + rng.normal(0, 1, (100, 1))
    values[0] -= 12
    values[1] = 50 + 2 * (values[1] - 50)
    values[2, :200] = np.nan
    values[3, :10] = 30_000
    counts = rng.multinomial(300, [0.6, 0.38, 0.02], 100)
    counts[4] = [120, 90, 90]
    fuel = pd.Series(pds.modal_array(pd.DataFrame(counts, columns=["gas", "oil", "wood"])))
    result = pd.DataFrame(
        {"x": summarised(values), "fuel": fuel.sym.with_counts(300)}
    ).sym.outliers()
    assert list(result) == ["score", "is_outlier", "column", "summary"]
    assert result.index[result["is_outlier"]].tolist() == [0, 1, 2, 3, 4]
    assert result["column"][:5].tolist() == ["x"] * 4 + ["fuel"]
    reasons = ["low values: median 3", "wide spread", "share missing: 40%", "30,000", "wood: 30%"]
    assert all(map(str.__contains__, result["summary"], reasons)), result["summary"][:5].tolist()
    assert result["summary"][5:].str.startswith("nothing unusual").all()


@pytest.mark.parametrize("kind", ["number", "interval", "histogram", "own bins"])
def test_a_far_value_counts_as_far(kind):
    centres = np.append(np.random.default_rng(0).normal(size=300), [8, 100, 10_000])
    cells = {
        "number": lambda: centres,
        "interval": lambda: pds.interval_array(centres, centres + 1),
        "histogram": lambda: summarised(centres[:, None] + np.linspace(0, 1, 50)),
        "own bins": lambda: pds.histogram_array(centres[:, None] + [0, 1, 2], [[1, 2]] * 303),
    }[kind]()
    result = pd.DataFrame({"x": cells}).sym.outliers()
    assert result["score"][:300].max() < 4
    assert result["score"][300] == pytest.approx(8, abs=1)
    assert (np.diff(result["score"][300:]) > 0.5).all()
    assert result["is_outlier"][301:].all()


def test_sets_labels_times_and_constants():
    rng = np.random.default_rng(0)
    members = [["a", *rng.choice(list("bcde"), 2)] for _ in range(2000)]
    members[0] = list("uvwxyz")
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 99, 2000), "D").to_series()
    days.iloc[1] = pd.Timestamp("1970-01-01")
    table = pd.DataFrame({"set": pds.set_array(members), "day": days.array, "flat": 1.0})
    table["label"] = ["usual", "usual", "odd", *["usual"] * 1997]
    table.loc[3] = None
    result = table.sym.outliers()
    assert set(result["score"].nlargest(3).index) == {0, 1, 2}
    assert result["column"][:3].tolist() == ["set", "day", "label"]
    assert result["summary"][1].startswith("1970-01-01 against a usual 2020-02")
    assert np.isnan(result["score"][3])
    assert not result["is_outlier"][3]


@pytest.mark.parametrize("size", [1, 20])
def test_a_minority_beside_a_heap_is_not_flagged(size):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(400), size)
    minority = groups < 60
    amounts = rng.lognormal(size=len(groups))
    records = {
        "attribute": 1.0 * minority,
        "label": pd.Categorical(minority),
        "amount": amounts * minority,
        "rare": amounts * (rng.random(len(groups)) < 0.005),
        "unknown": np.where(minority, np.nan, amounts),
    }
    table = pds.to_symbolic(pd.DataFrame(records).groupby(groups))
    assert table.assign(plain=np.arange(400) < 60).sym.outliers()["is_outlier"].mean() <= 0.01


def test_a_few_rows_with_gaps_or_a_new_category_stand_out_beside_a_heap():
    groups = np.repeat(np.arange(100), 50)
    often = np.random.default_rng(0).random(len(groups)) < 0.4
    records = pd.DataFrame({"x": 1.0, "status": np.where(often & (groups < 3), "error", "ok")})
    records.loc[often & (groups >= 97), "x"] = np.nan
    flags = pds.to_symbolic(records.groupby(groups)).sym.outliers()["is_outlier"]
    assert flags.index[flags].tolist() == [0, 1, 2, 97, 98, 99]


def test_equal_rows_are_all_ordinary():
    table = alike(np.random.default_rng(0), [30]).iloc[[0] * 9]
    result = table.assign(set=table["few"].sym.to_set(), x=2.0, y="a").sym.outliers()
    assert (result["score"] < 0.5).all()


def test_names_and_ids_play_no_part():
    table = alike(np.random.default_rng(0), [20] * 40)
    named = table.assign(name=[f"shop {i}" for i in range(40)], shop_id=[*range(39), 10**9])
    result = named.sym.outliers()
    assert set(result.attrs["left_out"]) == {"name", "shop_id"}
    assert "Left out 'name'" in repr(result)
    pd.testing.assert_frame_equal(result.copy(), table.sym.outliers())


@pytest.mark.parametrize("columns", [None, ["dep_delay", "arr_delay"]])
def test_the_snow_days_lead_the_flights(columns):
    days = pds.to_symbolic(pds.datasets.load_flights(), by="date")
    result = days.sym.outliers(columns=columns)
    ranks = result["score"].rank(ascending=False)
    assert (ranks[["2013-02-08", "2013-02-09", "2013-03-08"]] <= 10).all()
    assert result["is_outlier"][["2013-02-08", "2013-02-09", "2013-03-08"]].all()
    assert result["summary"]["2013-03-08"].startswith("high values")
    assert result["summary"]["2013-02-08"].startswith("share missing: 51%")


@needs_shared
def test_the_most_unusual_census_groups_are_not_the_smallest():
    persons = census("acs2019_persons").drop(columns=["puma_name", "density"])
    groups = pds.to_symbolic(persons, by=["puma", "sex", "race"], weights="weight")
    top = groups.sym.outliers()["score"].nlargest(10).index
    assert groups["age"].sym.count()[top].min() > 2


@needs_shared
def test_areas_in_cents_do_not_mask_each_other():
    persons = census("acs2019_persons")[["puma", "income"]].dropna()
    in_cents = persons["puma"].isin(persons["puma"].unique()[:4])
    persons["income"] *= np.where(in_cents, 100, 1)
    result = pds.to_symbolic(persons, by="puma").sym.outliers()
    assert set(result.index[result["is_outlier"]]) == set(persons["puma"][in_cents])


def test_a_day_that_lost_its_records_is_flagged():
    rng = np.random.default_rng(0)
    days = np.repeat(np.arange(50), [*rng.poisson(300, 49), 9])
    records = pd.DataFrame({"day": days, "x": rng.normal(size=len(days))})
    result = pds.to_symbolic(records, by="day", size="n").sym.outliers()
    assert result["column"][result["is_outlier"]].to_dict() == {49: "n"}


@pytest.fixture(scope="module")
def regions():
    """Regions of 60, 25 and 3 rows at far different levels. Row 0 lies at the next one's."""
    rng = np.random.default_rng(0)
    region = np.repeat([0, 1, 2], [60, 25, 3])
    table = alike(rng, [60] * len(region))[["few", "gappy"]]
    values = rng.normal(5.0 * np.append(1, region[1:]), size=(60, len(region)))
    table["normal"] = summarised(values.T)
    table["range"] = table["normal"].sym.to_interval()
    table["kinds"] = alike(rng, [4] * len(region))["many"].sym.to_set()
    return table.assign(label=rng.choice(["a", "b"], len(region)), region=region)


def test_rows_are_judged_among_their_peers_as_they_would_be_alone(regions):
    result = regions.sym.outliers(by="region")
    assert result.index[result["is_outlier"]].tolist() == [0]
    assert not regions.sym.outliers()["is_outlier"][0]
    for _, peers in regions[:85].groupby("region"):
        alone = peers.drop(columns="region").sym.outliers()
        np.testing.assert_allclose(result["score"][peers.index], alone["score"], rtol=1e-4)
    assert result["score"][85:].isna().all()
    assert set(result["summary"][85:]) == {"too few peers to judge"}


def test_the_order_of_the_rows_has_no_say(regions):
    large = alike(np.random.default_rng(0), [6] * 4500)[["skewed", "many"]]
    for table in regions, large:
        shuffled = table.sample(frac=1, random_state=0).sym.outliers().sort_index()
        pd.testing.assert_frame_equal(shuffled, table.sym.outliers())


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="4 rows cannot show what is usual; give 5"):
        pd.DataFrame({"x": [1, 2, 3, 1000]}).sym.outliers()
    with pytest.raises(ValueError, match="choose by= so that a group has 5"):
        pd.DataFrame({"x": range(8)}).sym.outliers(by=[0, 1] * 4)
    with pytest.raises(ValueError, match="alpha must lie between 0 and 1"):
        pd.DataFrame({"x": [1, 2, 4, 5, 7]}).sym.outliers(alpha=5)


@pytest.mark.parametrize("values", [[1, 2, 3, 2.5, 1000], [0] * 99 + [-1000]])
def test_a_lone_value_stands_out_among_few_or_equal_ones(values):
    flags = pd.DataFrame({"x": values}).sym.outliers()["is_outlier"]
    assert flags.tolist() == [False] * (len(values) - 1) + [True]


@pytest.mark.parametrize("unit", [2.0**-600, 2.0**500])
def test_the_unit_has_no_say(unit):
    cells = alike(np.random.default_rng(0), [50] * 30)["skewed"]
    scores = [each.to_frame().sym.outliers()["score"] for each in (cells, cells * unit)]
    np.testing.assert_allclose(*scores)


@pytest.mark.simulation
@pytest.mark.parametrize("case", ["rare categories", "missing values"])
def test_heavy_records_do_not_make_outliers(case):
    rng = np.random.default_rng(5)
    sizes = np.full(600, 1000) if case == "rare categories" else rng.geometric(0.03, 3000)
    groups = np.repeat(np.arange(len(sizes)), sizes)
    if case == "rare categories":
        values = LAWS["many"](rng, len(groups))
    else:
        values = np.where(rng.random(len(groups)) < 0.5, np.nan, rng.normal(size=len(groups)))
    records = pd.DataFrame({"g": groups, "x": values, "w": rng.lognormal(0, 1.5, len(groups))})
    assert pds.to_symbolic(records, by="g", weights="w").sym.outliers()["is_outlier"].mean() <= 0.01


def test_one_wild_record_in_a_widish_row_is_called_a_tail():
    values = np.random.default_rng(0).normal(10, 3, (200, 24))
    values[0] = [*np.linspace(2, 18, 23), 1000]
    assert summarised(values).to_frame().sym.outliers()["summary"][0].startswith("long tail")
