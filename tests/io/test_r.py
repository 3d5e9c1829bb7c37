import functools
import sys

import numpy as np
import pandas as pd
import pytest
import rdata

import pdsymbolic as pds
from pdsymbolic.io.formats import r
from tests.external import SHARED, needs_shared
from tests.io.cells import assert_same

Interval = pds.IntervalValue


def read(name, **options):
    return pds.read_r(SHARED / "formats" / f"{name}.rda", **options)


def kinds(frame):
    """A letter a column, with - for a plain one."""
    return "".join(getattr(dtype, "cell_kind", "-")[0] for dtype in frame.dtypes)


def saved(folder, **columns):
    texts = {k: pd.Series(v, dtype=object) for k, v in columns.items() if isinstance(v[0], str)}
    rdata.write_rds(folder / "t.rds", pd.DataFrame(columns | texts))
    return folder / "t.rds"


@needs_shared
@pytest.mark.parametrize(
    ("name", "rows", "letters", "label", "column", "cell"),
    [
        ("oils", 8, "iiii", "L", "FRE", Interval(-27, -18)),
        ("example3", 7, "-im-sii", "Case1", "F2", Interval(1, 2)),
        ("census.mix", 10, "hhmsmi", "Region_1", "fuel", pds.SetValue(["gas", "electricity"])),
        ("polish_cars.mix", 30, "isiiiisiiisi", "New Fabia", "body", pds.SetValue([])),
        ("abalone.iGAP", 24, "iiiiiii", "F-10-12", "Height", Interval(-0.0175, 0.3125)),
    ],
)
def test_published_tables(name, rows, letters, label, column, cell):
    frame = read(name)
    assert (len(frame), kinds(frame), frame.index[0]) == (rows, letters, label)
    assert frame[column].iloc[0] == cell
    assert frame.notna().all(axis=None)


@needs_shared
def test_lists_and_arrays_agree_with_plain_rdata():
    def plain(name):
        path = SHARED / "formats" / f"{name}.rda"
        return rdata.read_rda(path, constructor_dict={}, default_encoding="utf-8")[name]

    bounds = [[(c.lower, c.upper) for c in row] for row in read("data_symbolic").to_numpy()]
    np.testing.assert_array_equal(bounds, plain("data_symbolic"))
    with pytest.warns(UserWarning, match="constructor"):
        columns = plain("example3")
    frame = read("example3")
    for cell, parts in zip(frame["F3"], columns["F3"], strict=True):
        assert cell == pds.ModalValue(dict(zip(parts["var"].tolist(), parts["prop"], strict=True)))
    assert frame["F5"].iloc[0] == pds.SetValue(["e", "g", "k", "i"])


@needs_shared
def test_histograms_as_text():
    frame = read("cover_types.hist")
    assert (frame.shape, kinds(frame)) == ((7, 4), "hhhh")
    cell = frame.loc["CoverType_1", "hillshade"]
    assert cell.edges.tolist() == [0, 100, 150, 180, 210, 240, 260]
    assert cell.probs == pytest.approx([0.0015, 0.0229, 0.0808, 0.2966, 0.5099, 0.0883])


@needs_shared
@pytest.mark.parametrize(
    ("name", "letters", "fault"),
    [
        ("hardwoodBrito", "hhhh", r"'ANNT'.*22.7, 14.4.*row 'FRAXINUS': falling edges"),
        ("mushroom.int.mm", "-iii-", r"'Pileus.Cap.Width'.*\[7.0, 6.0\].*row 3: lower > upper"),
    ],
)
def test_a_published_misprint_is_reported(name, letters, fault):
    with pytest.warns(UserWarning, match=fault):
        frame = read(name)
    assert (kinds(frame), frame.isna().sum().sum()) == (letters, 1)
    with pytest.raises(ValueError, match=fault):
        read(name, invalid="raise")


@needs_shared
def test_a_workspace_of_histogram_matrices(monkeypatch):
    monkeypatch.setattr(r, "load", functools.cache(r.load))  # it takes seconds to parse
    path = SHARED / "formats" / "HData.RData"
    with pytest.raises(ValueError, match=r"'BLOOD'.*name="):
        pds.read_r(path)
    blood, as_text = pds.read_r(path, "BLOOD"), read("blood.hist")
    assert (blood.index.equals(as_text.index), list(blood)) == (True, list(as_text))
    for cell, other in zip(blood.iloc[0], as_text.iloc[0], strict=True):
        assert cell.edges.tolist() == other.edges.tolist()
        assert cell.probs == pytest.approx(other.probs)
    # The package stores each cell's mean beside its bins.
    for name in ("Agronomique", "OzoneH"):
        stored = [
            cell.part("m").values() for cell in r.load(path, "utf-8")[name].part("M").members()
        ]
        means = pds.read_r(path, name).apply(lambda column: column.sym.mean()).to_numpy().T.ravel()
        assert means[~np.isnan(means)] == pytest.approx(np.concatenate(stored))
    assert pds.read_r(path, "RetHTS").shape == (108, 1)
    assert set(kinds(pds.read_r(path, "stations_coordinates"))) == {"-"}


def test_cells_as_text_pairs_and_bounds(tmp_path):
    path = saved(
        tmp_path,
        h=["{[0, 1), .5; [1, 2]; .5}", "NA"],
        m=["{0, 0.5; 1+, 0.5}", "{0, 1}"],
        g=["-1.5,2", "1, 3"],
        x_min=[1, 2],
        x_max=[3, 4],
        code=["1,5", "2,5"],
    )
    expected = {
        "h": pds.histogram_array([0, 1, 2], [[1, 1], None]),
        "m": pds.modal_array([{"0": 1, "1+": 1}, {"0": 1}]),
        "g": pds.interval_array([-1.5, 1], [2, 3]),
        "x": pds.interval_array([1, 2], [3, 4]),
        "code": ["1,5", "2,5"],
    }
    assert_same(pds.read_r(path).reset_index(drop=True), pd.DataFrame(expected))
    assert (
        kinds(pds.read_r(path, bounds=False, kinds={"code": "interval", "m": "text"})) == "h-i--i"
    )


def test_many_impossible_cells_are_an_error(tmp_path):
    with pytest.raises(ValueError, match=r"column 'x'.*lower > upper"):
        pds.read_r(saved(tmp_path, x_min=[5.0, 6.0], x_max=[3.0, 4.0]))


def test_what_is_no_table_is_refused(tmp_path, monkeypatch):
    rdata.write_rds(tmp_path / "v.rds", np.arange(3.0))
    with pytest.raises(ValueError, match="not a data frame"):
        pds.read_r(tmp_path / "v.rds")
    (tmp_path / "v.rds").write_text("a,b\n1,2\n")
    with pytest.raises(ValueError, match="no R data file"):
        pds.read_r(tmp_path / "v.rds")
    monkeypatch.setitem(sys.modules, "rdata.parser", None)
    with pytest.raises(ImportError, match="pip install rdata"):
        pds.read_r(tmp_path / "v.rds")


@pytest.mark.parametrize("factor", [False, True])
def test_bounds_as_text_and_under_other_names(tmp_path, factor):
    lower = pd.Categorical(["1.5", "NA", "-3"]) if factor else ["1.5", "NA", "-3"]
    frame = pd.DataFrame({"x_min": pd.Series(lower, dtype="category" if factor else object)})
    frame = frame.assign(x_max=[2, np.nan, 4], LB_y=[1.0, 2, 3], UB_y=[4.0, 5, 6])
    rdata.write_rds(tmp_path / "t.rds", frame)
    result = pds.read_r(tmp_path / "t.rds")
    assert result["x"].array.equals(pds.interval_array([1.5, None, -3], [2, None, 4]))
    assert result["y"].array.equals(pds.interval_array([1, 2, 3], [4, 5, 6]))


@pytest.mark.parametrize(
    ("good", "bad", "letter"),
    [
        ("{[0, 1), .5; [1, 2], .5}", "{[0, 1), .5; [1, 2], .5.}", "h"),
        ("{[0, 1), .5; [1, 2], .5}", "{[0, 1), .5; [1, 2, .5}", "h"),
        ("{[0, 1), .5; [1, 2], .5}", "{[0, 3), .5; [1, 2], .5}", "h"),
        ("{a, .5; b, .5}", "{a, .5; b}", "m"),
        ("[1, 2]", "[1, 2", "i"),
        ("1.5,2.5", "1.5.2.5", "i"),
        ("1.5", "1..5", "i"),
    ],
)
def test_a_misprinted_text_is_missing(tmp_path, good, bad, letter):
    texts = [good] * 7 + [bad] + [good] * 12
    path = saved(
        tmp_path, **({"x_min": texts, "x_max": ["9"] * 20} if good == "1.5" else {"x": texts})
    )
    with pytest.warns(UserWarning, match="column 'x': cannot read"):
        frame = pds.read_r(path)
    assert (kinds(frame), np.flatnonzero(frame["x"].isna()).tolist()) == (letter, [7])
    with pytest.raises(ValueError, match="column 'x': cannot read"):
        pds.read_r(path, invalid="raise")


def save_object(path, content, attributes):
    """An R list with attributes, which is how the slots of an S4 object are stored too."""
    from rdata.conversion import convert_python_to_r_data, convert_python_to_r_object
    from rdata.conversion.to_r import build_r_list
    from rdata.unparser import unparse_file

    data = convert_python_to_r_data(content)
    tags = [
        (
            convert_python_to_r_data({name: 0}, file_type="rda").object.tag,
            convert_python_to_r_object(value),
        )
        for name, value in ({"names": np.array(list(content))} | attributes).items()
    ]
    data.object.attributes = build_r_list(tags)
    unparse_file(path, data)
    return path


def texts(**columns):
    return pd.DataFrame(
        {name: pd.Series(list(values), dtype=object) for name, values in columns.items()}
    )


def test_midpoints_and_log_ranges(tmp_path):
    slots = {
        "class": np.array(["IData"]),
        "MidP": pd.DataFrame({"t.MidP": [5.0, 1.0]}),
        "LogR": pd.DataFrame({"t.LogR": [np.log(4), -np.inf]}),
        "ObsNames": np.array(["a", "b"]),
        "VarNames": np.array(["t"]),
    }
    frame = pds.read_r(save_object(tmp_path / "t.rds", {"unused": 0}, slots))
    assert_same(frame, pd.DataFrame({"t": pds.interval_array([3, 1], [7, 1])}, index=["a", "b"]))


def test_a_symbolic_object(tmp_path):
    bounds, values = np.zeros((2, 4, 2)), np.zeros((2, 4, 1))
    bounds[:, 1], values[:, 3, 0] = [[1, 2], [3, 4]], [7, 8]
    content = {
        "individuals": texts(num="12", name=["AA00", "AA01"], label=["Fiat", "Audi"]),
        "variables": texts(
            num="1234",
            name="ABCD",
            label=["fuel", "price", "colour", "doors"],
            type=["MN", "IC", "NM", "C"],
            details="1111",
        ),
        "detailsListNom": texts(details_no="11", num="12", name="xy", label=["petrol", "diesel"]),
        "detailsListNomModif": texts(details_no="11", num="12", name="xy", label=["red", "blue"]),
        "indivIC": bounds,
        "indivC": values,
        "indivN": texts(indiv="112", variable="111", value="122"),
        "indivNM": texts(indiv="11", variable="33", value="12", frequency=["0.25", "0.75"]),
    }
    frame = pds.read_r(save_object(tmp_path / "t.rds", content, {"class": np.array(["symbolic"])}))
    expected = {
        "fuel": pds.set_array([["petrol", "diesel"], ["diesel"]]),
        "price": pds.interval_array([1, 3], [2, 4]),
        "colour": pds.modal_array([{"red": 1, "blue": 3}, None]),
        "doors": [7.0, 8.0],
    }
    assert_same(frame, pd.DataFrame(expected, index=["Fiat", "Audi"]))
