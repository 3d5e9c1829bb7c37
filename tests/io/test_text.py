import csv
import datetime
import io
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pdsymbolic as pds
from pdsymbolic.arrays.tally import Tally
from tests import tables
from tests.io import cells
from tests.io.cells import assert_same

ROWS = [
    ["", "size", "income", "age", "sex", "fuel"],
    [
        "north",
        "1.5",
        "[23.7, 44.8]",
        "{[0, 4), .25; [4, 9.5], .75}",
        "{m, .5; f, .5}",
        "{gas, oil}",
    ],
    ["sør", "2.125", "[-1, 2]", "", "{f, 1}", "{}"],
]
TABLE = pd.DataFrame(
    {
        "size": [1.5, 2.125],
        "income": pds.interval_array([23.7, -1], [44.8, 2]),
        "age": pds.histogram_array([0, 4, 9.5], [[1, 3], None]),
        "sex": pds.modal_array([{"m": 1, "f": 1}, {"f": 1}]),
        "fuel": pds.set_array([["gas", "oil"], []]),
    },
    index=["north", "sør"],
)


def saved(rows=ROWS, sep=",", end="\n", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=sep, lineterminator=end, **options).writerows(rows)
    return text.getvalue()


def read(text, **options):
    return pds.read_csv(io.BytesIO(text.encode()), **options)


@pytest.mark.parametrize("sep", ",;\t|")
@pytest.mark.parametrize(
    "save",
    [
        lambda sep: saved(sep=sep),
        lambda sep: "\ufeff" + saved(sep=sep, end="\r\n"),
        lambda sep: saved(sep=sep, end="\r"),
        lambda sep: saved(sep=sep, quoting=csv.QUOTE_ALL).rstrip(),
        lambda sep: saved([[], ROWS[0], [""] * 6, ROWS[1], [" "], ROWS[2], [""] * 6], sep),
        lambda sep: "Areas, by region; 2020\n\n" + saved(sep=sep),
        lambda sep: saved([["Areas"] + [""] * 5, *ROWS], sep),
        lambda sep: f"sep={sep}\n" + saved(sep=sep),
        lambda sep: saved([["", *row, ""] for row in ROWS], sep),
        lambda sep: saved([ROWS[0][1:], *ROWS[1:]], sep),
        lambda sep: saved([[f" {field} " for field in row] for row in ROWS], sep),
    ],
)
def test_however_it_was_saved(save, sep):
    assert_same(read(save(sep)), TABLE)


def test_decimal_commas():
    rows = [[field.replace(".", ",") for field in row] for row in ROWS]
    assert_same(read(saved(rows, ";")), TABLE)
    assert_same(read(saved(rows), decimal=","), TABLE)
    with pytest.raises(ValueError, match=r"'size'.*decimal=','"):
        read(saved(rows))
    assert read("a;b\n1,250;2", decimal=",")["a"][0] == 1.25


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;b\n1,250;2\n", "decimals or thousands"),
        ("a\n4.000\n12.000\n900\n", "column 'a'.*'4.000' may mark decimals or thousands"),
        ("a,b\n4.000,1\n900,2\n", "give decimal='.' or thousands='.'"),
        ("a;b\n1.5;1\n2,5;2\n", "'2,5' is not a number"),
        ("a;b\n(5);2\n3;4\n", r"column 'a'.*'\(5\)' is not a number"),
        ("a\n1,5\n2,5\n", "decimals or set off row labels"),
        ("a,b\n[1, 2],[3, 4]\n", "not in quotes"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "'4,5' has 2 fields"),
        ("a,b\n1,2,3,4\n5,6,7,8\n", "has 4 fields"),
        ('a,b\n1,"x\n2,y\n', "quote"),
        ("[1, 2];[3, 4]\n[1, 2];[3, 4]\n", "column names"),
        (";a\nx;[1, 2]\ny;[3; 2\n", "quote|fields"),
        (";a\nx;[1, 2]\ny;[3, 2]\n", r"column 'a': cannot read '\[3, 2\]' in row 'y': lower >"),
        ("a <int64>\n1.5\n", "not int64"),
        ("\n \n", "empty"),
    ],
)
def test_a_doubtful_file_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_a_title_over_one_or_two_columns():
    assert list(read("Pulse\nname;rate\nx;[1, 2]\ny;[3, 4]\n")) == ["name", "rate"]
    assert read("Pulse\nrate\n[1, 2]\n", skiprows=1)["rate"][0] == pds.IntervalValue(1, 2)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_are_asked_for(encoding):
    with pytest.raises(ValueError, match="encoding="):
        pds.read_csv(io.BytesIO(saved().encode(encoding)))
    assert_same(pds.read_csv(io.BytesIO(saved().encode(encoding)), encoding=encoding), TABLE)


def test_kinds_and_index_col():
    text = "zip;x;Length <m>\n01001;{1, 3};[1, 2]\n"
    assert read(text).iloc[0].tolist()[:2] == ["01001", pds.SetValue([1, 3])]
    frame = read(text, kinds={"x": "modal", "Length <m>": "text"}, index_col="zip")
    assert frame.loc["01001"].tolist() == [pds.ModalValue({1: 1}), "[1, 2]"]
    assert read(saved(), index_col=False).columns[0] == "Unnamed: 0"
    with pytest.raises(KeyError, match="kinds names 'y'"):
        read(text, kinds={"y": "set"})


@settings(max_examples=60)
@given(cells.frames(lambda n: cells.symbolic(n) | cells.plain(n)), st.sampled_from(",;\t|"))
def test_write_then_read_is_the_identity(tmp_path, frame, sep):
    frame.sym.to_csv(tmp_path / "t.csv", sep=sep)
    assert_same(pds.read_csv(tmp_path / "t.csv"), frame)


def test_levels_objects_repeats_and_compression(tmp_path):
    frame = TABLE.assign(day=[datetime.date(2020, 1, 1), "1"], small=pd.array([1, 2], "float32"))
    frame.index = pd.MultiIndex.from_arrays([["a", "b"], [1, 2]], names=["state", None])
    frame = frame.rename(columns={"age": "sex"})
    frame.sym.to_csv(tmp_path / "t.csv.gz")
    assert (tmp_path / "t.csv.gz").read_bytes()[:2] == b"\x1f\x8b"
    assert_same(pds.read_csv(tmp_path / "t.csv.gz"), frame)


def test_cells_held_as_objects_and_empty_tables(tmp_path):
    TABLE.astype({"age": object}).sym.to_csv(tmp_path / "t.csv")
    assert_same(pds.read_csv(tmp_path / "t.csv"), TABLE)
    for frame in (TABLE.set_index("size").rename_axis(None).iloc[:0], TABLE.iloc[:0]):
        frame.sym.to_csv(tmp_path / "t.csv")
        assert_same(pds.read_csv(tmp_path / "t.csv"), frame)


@pytest.mark.parametrize("sep", ",;")
@pytest.mark.parametrize("names", ["x", "xy"])
def test_three_decimals_read_back(tmp_path, sep, names):
    frame = pd.DataFrame(dict.fromkeys(names, (1.125, 2.375)))
    frame.sym.to_csv(tmp_path / "t.csv", sep=sep)
    assert_same(pds.read_csv(tmp_path / "t.csv"), frame)


def test_a_huge_cell(tmp_path):
    frame = pd.DataFrame({"h": pds.histogram_array(range(50_001), [[1] * 50_000]), "n": [1]})
    frame.sym.to_csv(tmp_path / "t.csv")
    assert_same(pds.read_csv(tmp_path / "t.csv"), frame)


def test_an_ordinary_table_has_plain_headings_that_pandas_reads(tmp_path):
    frame = tables.mixed(missing=0.2).assign(n=1, x=2.0, name="a")
    frame.sym.to_csv(tmp_path / "t.csv")
    assert_same(pd.read_csv(tmp_path / "t.csv", dtype=frame.dtypes[:4].to_dict()), frame)


@pytest.mark.parametrize("writer", ["csv", "rsda"])
def test_no_label_is_a_formula(tmp_path, writer):
    labels = ["=1+1", "+a", "-a", "@a", "\t=a"]
    frame = pd.DataFrame({"=b": pds.set_array([[label] for label in labels])}, index=labels)
    getattr(frame.sym, f"to_{writer}")(tmp_path / "t.csv", sep=";")
    rows = csv.reader((tmp_path / "t.csv").read_text().splitlines(), delimiter=";")
    assert not [field for row in rows for field in row if field.startswith(tuple("=+-@\t"))]
    assert_same(getattr(pds, f"read_{writer}")(tmp_path / "t.csv"), frame)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "t.csv").write_text("old")
    with pytest.raises(ValueError, match="NUL"):
        pd.DataFrame({"a": ["x\0"]}).sym.to_csv(tmp_path / "t.csv")
    with pytest.raises(TypeError, match=r"column 'a'.*no notation"):
        pd.DataFrame({"a": pds.set_array([[(1, 2)]])}).sym.to_csv(tmp_path / "t.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("writer", ["csv", "rsda"])
@pytest.mark.filterwarnings("ignore:column .* is left as text")
def test_damaged_files_raise_only_value_errors(tmp_path, writer):
    getattr(TABLE.assign(n=1).sym, f"to_{writer}")(tmp_path / "t.csv")
    rng, outcomes = random.Random(0), set()
    junk = [*'{}[];,"\t|.-9 \n\r$', "", "", "NA", "$I", "$H", " <int8>", " <index>", "9" * 30]
    for _ in range(40):
        letters = list((tmp_path / "t.csv").read_text("utf-8"))
        for _ in range(rng.randint(1, 3)):
            letters[rng.randrange(len(letters))] = rng.choice(junk)
        try:
            outcomes.add(type(getattr(pds, f"read_{writer}")(io.StringIO("".join(letters)))))
        except ValueError as error:
            outcomes.add(type(error))
    assert outcomes == {pd.DataFrame, ValueError}


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("town,kind,,\n", ["town", "kind", "Unnamed: 2", "Unnamed: 3"]),
        ("town,kind,use,\n", ["town", "kind", "use", "Unnamed: 3"]),
        ("Towns,,,\ntown,kind,,\n", ["town", "kind", "Unnamed: 2", "Unnamed: 3"]),
        ("Towns, 2020\nw,x,y,z\n", ["w", "x", "y", "z"]),
        ("Source,us,,\n\nw,x,y,z\n", ["w", "x", "y", "z"]),
    ],
)
def test_a_record_of_text_is_never_the_header(text, names):
    frame = read(text + "a,b,c,d\ne,f,g,h\ni,j,k,l\n")
    assert (list(frame), frame.iloc[:, 0].tolist()) == (names, ["a", "e", "i"])


def test_display_formats_and_the_options_for_them():
    assert read("a;b\n1.250;2,5\n950;1 000\n").to_numpy().tolist() == [[1250, 2.5], [950, 1000]]
    text = 'a,b,c,d\n"$1,250.00",..,1/2/2024,{u}\n$3.50,4,,{v}\n'
    with pytest.warns(UserWarning, match="left as text") as caught:
        assert read(text).iloc[0, :3].tolist() == ["$1,250.00", "..", "1/2/2024"]
    assert [str(warning.message)[:10] for warning in caught] == ["column 'a'", "column 'b'"]
    frame = read(text, thousands=",", na_values="..", dayfirst=True)
    assert frame.ffill().bfill().iloc[0, :3].tolist() == [1250, 4, pd.Timestamp("2024-02-01")]
    with pytest.raises(ValueError, match=r"column 'b'.*'\.\.' in row 0.*na_values=.*'text'"):
        read("a,b\nu,..\nv,4\n")
    assert read("a,b\nu,..\nv,4\n", kinds={"b": "text"})["b"].tolist() == ["..", "4"]


def test_na_among_labels():
    text = "country,next\nNA,ZA\nZA,NA\n"
    assert read(text, na_values=[]).to_numpy().tolist() == [["NA", "ZA"], ["ZA", "NA"]]
    with pytest.warns(UserWarning, match="'NA' in column 'next' is taken as missing"):
        frame = read(text, index_col="country")
    assert frame["next"].isna().to_dict() == {"NA": False, "ZA": True}
    assert read(text.replace("country", "country <index>")).index.hasnans


@pytest.mark.parametrize("kind", ["modal", "set"])
def test_bare_labels_as_cells_follow_the_rule_for_labels(kind):
    def labels(**options):
        cells = read("k,x\na,NA\nb,Na\nc,\nd,1\n", kinds={"x": kind}, **options)["x"]
        assert cells.dtype == f"symbolic[{kind}]"
        return [cell.categories[0] for cell in cells.dropna()]

    assert labels(na_values=[]) == ["NA", "Na", "1"]
    with pytest.warns(UserWarning, match="'NA' in column 'x' is taken as missing"):
        assert labels() == ["Na", "1"]


def test_a_file_of_the_second_release():
    frame = pds.read_csv(Path(__file__).parent / "data/version_2.csv")
    assert_same(frame, second_release_table())
    assert frame["income"].array.tally.count.tolist() == [3, 5]


def test_row_labels_are_numbers_only_if_that_is_exact():
    assert read(",x\n250.1,1\n250.10,2\n").index.tolist() == ["250.1", "250.10"]
    assert read(";x\n250,1;1,5\n3;2\n").index.tolist() == [250.1, 3]


def test_counts_are_plain_columns_after_their_cells(tmp_path):
    records = pd.DataFrame({"g": [*"aaab"], "x": [1, 2, None, None], "y": 1, "w": [1, 2, 4, 8.5]})
    headers = {
        None: "g <index>,x,x <count>,x <missing>,y,y <count>",
        "w": "g <index>,x,x <count>,x <weight>,x <squares>,x <missing>,y,y <count>,y <weight>,"
        "y <squares>",
    }
    for weights, header in headers.items():
        table = pds.to_symbolic(records, dict.fromkeys("xy", "interval"), by="g", weights=weights)
        table.sym.to_csv(tmp_path / "t.csv")
        assert (tmp_path / "t.csv").read_text().splitlines()[0] == header
        back = pds.read_csv(tmp_path / "t.csv")
        assert_same(back, table)
        for name in table:
            np.testing.assert_array_equal(back[name].array.tally, table[name].array.tally)
    assert pd.read_csv(tmp_path / "t.csv")["x <missing>"].tolist() == [4, 8.5]
    table.sym.to_csv(tmp_path / "t.csv", counts=False)
    assert pds.read_csv(tmp_path / "t.csv")["x"].array.tally is None


@pytest.mark.parametrize("name", ["x", "NA", " a", "=b", "x <str>", "x <count>", ""])
def test_counts_under_any_name_and_partly_unknown(tmp_path, name):
    parts = np.array([[np.nan, 2, 0], [3.5, 2, 0], [np.nan, 2, 0], [np.nan, 0, 1]])
    cells = pds.modal_array([{"a": 1}, {"b": 1}, None]).with_tally(Tally(*parts))
    frame = pd.DataFrame({name: cells, f"{name} <weight>": [7, 8, 9]})
    frame.sym.to_csv(tmp_path / "t.csv")
    assert_same(back := pds.read_csv(tmp_path / "t.csv"), frame)
    np.testing.assert_array_equal(back[name].array.tally, parts)


def first_release_table():
    """What `data/version_1.csv` holds. Some of its text would pass for numbers or dates."""
    return TABLE.rename_axis("area").assign(
        **{"income <count>": [1, 2]},
        rate=[1.125, 2.375],
        comma=["3,5", "2,25"],
        price=["$1.50", "$2"],
        grouped=["1.234,5", "2.345,6"],
        gaps=["1", ".."],
        day=["10/13/1998", "2020-01-01"],
        note=["=A1", 'two\n"lines"'],
        small=pd.array([1, None], "Int8"),
        band=pd.Categorical(["low", "high"], ["low", "mid", "high"], ordered=True),
        stay=pds.interval_array(*[pd.to_datetime(["2020-01-01", "2020-02-03"]).as_unit("s")] * 2),
    )


def test_a_file_of_the_first_release():
    assert_same(pds.read_csv(Path(__file__).parent / "data/version_1.csv"), first_release_table())


def second_release_table():
    """What `data/version_2.csv` holds."""
    table = first_release_table().drop(columns="income <count>")
    counted = table["income"].array.with_tally(Tally.given(*[np.array([3.0, 5.0])] * 2))
    texts = {"iso": ["2020-01-01", "2020-01-02"], "country": ["NA", np.nan], "zip": ["01", "2"]}
    return table.assign(income=counted, **texts)


def test_text_that_looks_like_numbers_is_noted(tmp_path):
    frame = pd.DataFrame({"price": ["$1.50", "$2"], "n": ["..", "4"], "x <INDEX>": 1})
    frame.sym.to_csv(tmp_path / "t.csv")
    pd.testing.assert_frame_equal(pds.read_csv(tmp_path / "t.csv"), frame)


def test_a_repeated_header_and_notes_in_capitals():
    header = "G <INDEX>,X,X <COUNT>\n"
    frame = read(f'{header}a,"[1, 2]",3\n{header}b,"[1, 4]",5\n')
    assert frame.index.tolist() == ["a", "b"]
    assert frame["X"].array.tally.count.tolist() == [3, 5]
    assert read("a,b\nu,v\na,b\n")["a"].tolist() == ["u", "a"]


def test_a_spreadsheets_row_of_sums():
    text = 'g,x,n\na,"[1, 2]",3\nb,"[1, 4]",5\n'
    pd.testing.assert_frame_equal(read(text + "Total,,8\n"), read(text))
    assert len(read(text + "Total,NA,8\n")) == len(read(text + 'Total,"[1, 4]",8\n')) == 3
    with pytest.warns(UserWarning, match="'Total', may add up the others"):
        assert len(read("g,n\na,3\nb,5\nTotal,8\n")) == 3


def test_counts_find_their_cells_in_any_order():
    assert read('x <count>,x\n3,"[1, 2]"\n')["x"].array.tally.count.tolist() == [3]
