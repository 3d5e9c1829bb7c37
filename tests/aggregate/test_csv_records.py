"""CSV files of records, as people save them: read rightly, or refused with a way on."""

import gzip
import zipfile

import pandas as pd
import pytest

import pdsymbolic as pds
from pdsymbolic import to_symbolic
from pdsymbolic.io.csv import delimited
from tests.aggregate.records import assert_same, people

OPTIONS = {"weights": "weight", "size": "n"}
PLAIN = people(600).astype({"band": object})
TEXT = PLAIN.drop(columns="moved").assign(income=lambda f: f["income"] / 4)


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 5000)
    monkeypatch.setattr(delimited, "FIRST_BLOCK", 500)


@pytest.fixture
def summarise(tmp_path):
    def run(content, specs=None, **options):
        (tmp_path / "x.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return to_symbolic(tmp_path / "x.csv", specs, by="g", **options)

    return run


def column(*values, sep=",", repeat=1):
    """One group's values of x. The first of them is repeated."""
    fields = [f'"{value}"' if sep in value else value for value in values]
    return f"g{sep}x\n" + "".join(f"a{sep}{field}\n" for field in fields[:1] * repeat + fields[1:])


@pytest.mark.parametrize(
    "save",
    [
        lambda: TEXT.to_csv(),
        lambda: TEXT.to_csv(index=False).replace(",north", ", north "),
        lambda: TEXT.to_csv(sep=";", decimal=",", index=False),
        lambda: TEXT.to_csv(sep="\t", lineterminator="\r\n", index=False),
        lambda: "\ufeff" + TEXT.to_csv(index=False),
        lambda: "People, 2020\n\n" + TEXT.to_csv(index=False) + ",,,,,,\n \n\n",
    ],
)
@pytest.mark.parametrize("name", ["people.csv", "PEOPLE.CSV.gz"])
def test_csv_as_people_save_it(save, name, tmp_path):
    content = save().encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    assert_same(
        to_symbolic(tmp_path, by="town", **OPTIONS), to_symbolic(TEXT, by="town", **OPTIONS)
    )


def test_csv_whose_later_rows_are_not_whole(tmp_path):
    (tmp_path / "x.csv").write_text("g,x,y\n" + "a,1,\n" * 999 + "a,1.5,2\n")
    assert to_symbolic(tmp_path / "x.csv", "sum", by="g").loc["a"].tolist() == [1000.5, 2]


def test_csv_blocks_never_cut_a_field(tmp_path):
    frame = pd.DataFrame({"g": ['a "long"\nname,\nin lines', "b"] * 2000, "x": range(4000)})
    frame.to_csv(tmp_path / "x.csv", index=False)
    assert_same(to_symbolic(tmp_path / "x.csv", by="g"), to_symbolic(frame, by="g"))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("line", [5, 1500])
@pytest.mark.parametrize("later", ["ok", '"14 inch pipe', '"quoted"', '14"'])
def test_a_stray_quote_is_refused_with_its_line(summarise, later, line, end):
    lines = ["g,x,note", *["a,1,ok"] * 3000, ""]
    lines[line - 1], lines[line + 900] = 'a,1,"12 inch pipe', f"a,1,{later}"
    with pytest.raises(ValueError, match=f"'x.csv'.*12 inch pipe' on line {line:,} is left open"):
        summarise(end.join(lines), {"x": "sum"})


def test_quotes_inside_text_are_text(summarise):
    result = summarise('g,x\n12" pipe,1\n "a, b" ,2\n"c""",4\n12" pipe,8\n', "sum")
    assert result["x"].to_dict() == {'12" pipe': 9, "a, b": 2, 'c"': 4}


@pytest.mark.parametrize("repeat", [1, 2000])
@pytest.mark.parametrize(
    "labels",
    [
        ("1234", "01234"),
        ("250.1", "250.10"),
        ("26", "0x1A"),
        ("12345678901234567890", "12345678901234567891"),
        ("7", "K1A"),
        ("2", "2.00"),
        ("1", "+1"),
        ("1", "true"),
        ("1000", "1e3"),
        ("2020-01-01", "soon"),
        ("Na", "Nat"),
    ],
    ids=str,
)
def test_labels_stay_apart(summarise, labels, repeat):
    lines = [f"{label},{label}\n" for label in labels]
    result = summarise("g,x\n" + lines[0] * repeat + lines[1], {"x": "modal", "s": ("x", "set")})
    assert result["x"].to_dict() == {label: pds.ModalValue({label: 1}) for label in labels}
    assert result["s"].to_dict() == {label: pds.SetValue([label]) for label in labels}


@pytest.mark.parametrize(
    ("fields", "keys"),
    [
        (("10", " 9 ", "-1", "0", "NA"), [-1, 0, 9, 10]),
        (("10.0", "9.5", ""), [9.5, 10.0]),
        (("10", "9.5"), [9.5, 10.0]),
        (("TRUE", "false"), [False, True]),
        (("2020-01-02",), [pd.Timestamp("2020-01-02").date()]),
    ],
)
def test_labels_are_typed_where_that_loses_nothing(summarise, fields, keys):
    index = summarise("g,x\n" + "".join(f"{field},1\n" for field in fields)).index.tolist()
    assert (index, type(index[0])) == (keys, type(keys[0]))


def test_labels_stay_text_like_the_stored_table(summarise):
    stored = summarise("g,x\n1,2\nK1A,b\n", "modal")
    batch = summarise("g,x\n1,2\n", like=stored)
    assert batch["x"].to_dict() == {"1": pds.ModalValue({"2": 1})}


@pytest.mark.parametrize(
    ("content", "options", "total"),
    [
        ("g;x;rate\na;1.250;3,5\na;950;2,25\n", {}, 2200),
        ("g;x;rate\na;1,250;3,5\na;950;2,25\n", {}, 951.25),
        ('g,x,rate\na,"1,571",3.5\na,950,2\n', {}, 2521),
        (column("1,571", "950"), {"thousands": ","}, 2521),
        (column("1,571", "950"), {"decimal": ","}, 951.571),
        (column("1.250", "950", sep=";"), {"thousands": "."}, 2200),
        (column("1.250", "950", sep=";"), {"decimal": "."}, 951.25),
        (column("1.125", "950.000"), {}, 951.125),
        ("g,x,y\na,1.200,2.5\na,3,1\n", {}, 4.2),
        (column("1,571", "1,000,000", repeat=2000), {}, 4_142_000),
        (column("1", "1,234.5", repeat=2000), {}, 3234.5),
        (column("1", "2,5", sep=";", repeat=2000), {}, 2002.5),
        (column("1.234,5", "−2", sep=";"), {}, 1232.5),
        (column("1 234,5", "1\u202f000", "1'000", sep=";"), {}, 3234.5),
        (column("1,23,456"), {}, 123456),
        (column("$1.50", "-$1,000.00", "3"), {}, -995.5),
        (column("1,50 €", sep=";"), {}, 1.5),
        (column("20%", "5 %"), {}, 0.25),
        (column("1", " ", "Null", " NA", "2", repeat=2000), {}, 2002),
        (column("", "7", repeat=2000), {}, 7),
        (column("1", "..", " :", "2"), {"na_values": ["..", ":"]}, 3),
        (column("1", " -999", "-999.0", "2"), {"na_values": "-999"}, 3),
        (column("2", "3").encode("utf-16"), {"encoding": "utf-16"}, 5),
        ("g,x\nold,0\ng,x\na,1\n", {"skiprows": 2}, 1),
        ("g:x\na:1\n", {"sep": ":"}, 1),
        ("Made by,me\ng,x\na,1\n", {}, 1),
    ],
    ids=lambda value: str(value)[:40],
)
def test_numbers(summarise, content, options, total):
    assert summarise(content, {"x": "sum"}, **options).loc["a", "x"] == pytest.approx(total)
    assert summarise(content, **options)["x"].dtype == "symbolic[histogram]"


@pytest.mark.parametrize("mark", [".", "..", ":", "n.a.", "None", "-", "#DIV/0!"])
@pytest.mark.parametrize("repeat", [1, 2000])
def test_a_placeholder_never_makes_numbers_labels(summarise, mark, repeat):
    for content in column("1.5", mark, repeat=repeat), column(mark, "1.5", repeat=repeat):
        with pytest.raises(ValueError, match=r"column 'x'.*is not a number.*na_values=.*'modal'"):
            summarise(content)
        assert summarise(content, "mean", na_values=mark).loc["a", "x"] == 1.5
        assert set(summarise(content, "set").loc["a", "x"].items) == {mark, "1.5"}


@pytest.mark.parametrize(
    ("values", "options", "bounds"),
    [
        (("10/13/1998", "1/2/1998"), {}, ("1998-01-02", "1998-10-13")),
        (("1/2/1998", "13/10/1998"), {}, ("1998-02-01", "1998-10-13")),
        (("1/2/1998",), {"dayfirst": True}, ("1998-02-01",) * 2),
        (("1/2/98",), {"dayfirst": False}, ("1998-01-02",) * 2),
        (("31.12.2020 08:30",), {}, ("2020-12-31 08:30",) * 2),
        (("Oct 3, 1998", "NA"), {}, ("1998-10-03",) * 2),
        (("2020/01/02 1:30 PM",), {}, ("2020-01-02 13:30",) * 2),
        (("2020-01-02", "2020-01-03T04:05:06.5"), {}, ("2020-01-02", "2020-01-03 04:05:06.5")),
        (("2020-01-02 12:00+02:00",), {}, ("2020-01-02 10:00Z",) * 2),
    ],
)
def test_dates(summarise, values, options, bounds):
    cell = summarise(column(*values, repeat=700), **options).loc["a", "x"]
    assert (cell.lower, cell.upper) == tuple(map(pd.Timestamp, bounds))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (column("1,234", sep=";"), "column 'x'.*give decimal=',' or thousands=','"),
        (column("1,571", "950"), "column 'x'.*give decimal=',' or thousands=','"),
        (column("1.250", "950", sep=";"), "column 'x'.*give decimal='.' or thousands='.'"),
        (column("4.000", "12.000", "900"), "column 'x'.*thousands='.'"),
        (column("1.250", "950"), "column 'x'.*thousands='.'"),
        (column("1.251", "950"), "column 'x'.*thousands='.'"),
        (column("1.251", "2.125", sep=";"), "column 'x'.*thousands='.'"),
        (column("１２", "３.５"), "'１２' is not a number"),
        (column("1.5", "2", "about 3"), "'about 3' is not a number"),
        (column("1,5"), "column 'x'.*give decimal=','"),
        (column("1.5", "2,5", sep=";", repeat=2000), "'2,5' is not a number"),
        (column("$1", "€2"), "'€2' is not a number"),
        (column("20%", "30"), "'30' is not a number"),
        (column("1/2/1998"), "column 'x'.*dayfirst="),
        (column("13/10/98"), "no century"),
        (column("13/10/1998", "31/02/1998"), "'31/02/1998' is not a date"),
        (column("2020-01-02", "2020-01-02 03:00Z", repeat=700), "zone"),
        (b"g,x\n" + b"a,1\n" * 2000 + b"\xe9,1\n", "line 2,002 is not utf-8.*encoding="),
        ("g,x\n" + "a,1\n" * 2000 + "a,1,2\n", "line 2,002, 'a,1,2' has 3 fields, not 2"),
        ("G,x\na,1\n", "by= names 'g', but the columns are 'G', 'x'"),
        ("", "empty"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_what_is_unclear_is_refused(summarise, content, message):
    with pytest.raises((ValueError, KeyError), match=message):
        summarise(content)


def test_hexadecimal_is_no_number_however_late(summarise):
    for repeat in 3, 3000:
        with pytest.raises(ValueError, match="'0x10' is not a number"):
            summarise(column("1", "0x10", repeat=repeat), "mean")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (("Na", "Cl", "Null"), None),
        (("$1.50", "$2.00"), [1.5, 2]),
        (("20%", "5%"), [0.2, 0.05]),
        (("2020-01-02", "2020-03-04"), pd.to_datetime(["2020-01-02", "2020-03-04"]).tolist()),
        (("1/2/2020", "13/2/2020"), pd.to_datetime(["2020-02-01", "2020-02-13"]).tolist()),
        (("true", "FALSE"), [True, False]),
        (("true", "maybe"), None),
        ((*"1234", "5+"), None),
        ((*"12345", "6+"), None),
        (("1234", "01234"), None),
        (("113803", "373450", "A/5 21171"), None),
        (("0", "a", "b", "c"), None),
        (("192.168.100.200", "10.100.100.100"), None),
    ],
    ids=str,
)
@pytest.mark.parametrize("repeat", [1, 400])
def test_both_routes_read_a_column_alike(summarise, tmp_path, values, expected, repeat):
    ours = summarise(column(*values, repeat=repeat))
    frame = pds.read_csv(tmp_path / "x.csv")
    assert frame["x"].tolist()[repeat - 1 :] == (expected or list(values))
    assert_same(ours, to_symbolic(frame, by="g"))


@pytest.mark.parametrize("repeat", [1, 400])
def test_the_key_na_is_a_group(summarise, repeat):
    records = "g,x\n" + "NA,1\n" * repeat
    assert summarise(records, "sum")["x"].to_dict() == {"NA": repeat}
    assert summarise(records + "ZA,2\n,4\n", "sum")["x"].to_dict() == {"NA": repeat, "ZA": 2}
    assert summarise(records + "ZA,2\n", "sum", na_values="NA")["x"].to_dict() == {"ZA": 2}
    assert summarise(records + "7,2\n", "sum")["x"].to_dict() == {7: 2}


@pytest.mark.parametrize("specs", [None, "set"])
def test_the_label_na_is_missing_only_with_a_warning(summarise, specs):
    def labels(**options):
        return set(
            summarise(column("NA", "EU", repeat=400), specs, **options)["x"].iloc[0].categories
        )

    with pytest.warns(UserWarning, match=r"'NA' in column 'x'.*na_values=\[\]"):
        assert labels() == labels(na_values="..") == {"EU"}
    assert labels(na_values="NA") == {"EU"}
    assert labels(na_values=[]) == labels(na_values=["", ".."]) == {"EU", "NA"}


def folder_of(tmp_path, texts):
    for number, text in enumerate(texts):
        (tmp_path / f"{number:03}.csv").write_text(text, "utf-8")
    return tmp_path


@pytest.mark.parametrize("second", ["g,x\n1.0,1\n2.0,1\n,1\n", "x;g\n1;1.0\n1;2.0\n"])
def test_a_key_is_one_number_in_every_file(tmp_path, second):
    folder = folder_of(tmp_path, ["g,x\n1,1\n2,1", second])
    assert to_symbolic(folder, "sum", by="g")["x"].to_dict() == {1: 2, 2: 2}


@pytest.mark.parametrize("values", [("20%", "20"), ("20", "20%"), ("$20", "€20")], ids=str)
@pytest.mark.parametrize("sep", ",;")
def test_files_cannot_mix_units(tmp_path, values, sep):
    folder = folder_of(tmp_path, [column(values[0]), column(values[1], sep=sep)])
    with pytest.raises(ValueError, match=r"00[01]\.csv.*column 'x'.*is not a number"):
        to_symbolic(folder, "mean", by="g")


def test_many_small_files_are_their_concatenation(tmp_path):
    parts = [TEXT[start : start + 10] for start in range(0, len(TEXT), 10)]
    texts = [f"Day {k // 20}\n{part.to_csv(index=False)}".rstrip() for k, part in enumerate(parts)]
    ours = to_symbolic(folder_of(tmp_path, texts), by="town", **OPTIONS)
    assert_same(ours, to_symbolic(TEXT, by="town", **OPTIONS))
    (tmp_path / "041.csv").write_text(texts[41] + "\n1,2\n")
    with pytest.raises(ValueError, match=r"'041\.csv': on line 13, '1,2' has 2 fields"):
        to_symbolic(tmp_path, by="town")


@pytest.mark.parametrize("gap", ["", "\n"])
def test_small_files_keep_the_columns_of_their_folders(tmp_path, gap):
    for day in range(4):
        (tmp_path / f"day={day}").mkdir()
        folder_of(tmp_path / f"day={day}", ["g,x\n" + f"a,1\n{gap}" * (day + 1)])
    expected = {0: 1, 1: 2, 2: 3, 3: 4}
    assert to_symbolic(tmp_path, {"x": "sum"}, by="day")["x"].to_dict() == expected
    assert to_symbolic(tmp_path, {"n": ("day", "count")}, by="day")["n"].to_dict() == expected


@pytest.mark.parametrize("values", [("1.2.3",), ("-", "none")])
def test_what_only_resembles_numbers_or_dates_is_labels(summarise, values):
    assert set(summarise(column(*values)).loc["a", "x"].categories) == set(values)


def test_a_header_without_records(summarise):
    assert summarise("g,x\n").shape == summarise("g,x").shape == (0, 1)


def test_a_folder_as_it_is_left(tmp_path):
    for name, content in {
        "0.csv": "",
        "a.csv": "g,x\n1,1.5\n",
        "a.csv.bak": "g,x\n1,1.5\n",
        "b.csv": "x;other;g\n2,25;;01\n",
        "c.csv": "g,x\n",
        "notes.txt": "hello",
    }.items():
        (tmp_path / name).write_text(content)
    for data in tmp_path, tmp_path / "*":
        assert to_symbolic(data, {"x": "sum"}, by="g")["x"].to_dict() == {"01": 2.25, "1": 1.5}
    with zipfile.ZipFile(tmp_path / "d.csv.zip", "w") as archive:
        archive.writestr("d.csv", "g,x\n1,1\n")
    with pytest.raises(ValueError, match=r"'d\.csv\.zip'.*archive.*unpack"):
        to_symbolic(tmp_path, by="g")
    (tmp_path / "d.csv.zip").unlink()
    with pytest.raises(ValueError, match=r"'a\.csv' lacks 'other'"):
        to_symbolic(tmp_path, by="g")


def test_our_own_files_are_read_as_by_read_csv(tmp_path):
    table = to_symbolic(people(600), by=["town", "owner"], **OPTIONS).assign(x=1)
    table.astype({"x": "int32"}).sym.to_csv(tmp_path / "t.csv")
    for specs in None, {"x": "sum"}, {"moved": "interval", "band": "set"}:
        ours = to_symbolic(tmp_path / "t.csv", specs, by="town")
        assert_same(ours, to_symbolic(table, specs, by="town"))
    assert ours["band"].array.tally.count.sum() == table["band"].array.tally.count.sum()


@pytest.mark.parametrize(("name", "value"), [("x", "1.5"), ("x", "u"), ("2020", "1")])
def test_files_that_were_joined(summarise, name, value):
    part = f"\ufeffg,{name}\r\na,{value}\r\nb,{value}\r\n"
    assert summarise(part * 400, size="n")["n"].to_dict() == {"a": 400, "b": 400}


@pytest.mark.parametrize("rows", [2, 4000])
def test_a_closing_row_of_sums_is_refused(summarise, rows):
    records = "g,x\n" + "a,1.5\n" * rows
    with pytest.raises(ValueError, match="'Grand Total', may add up the others"):
        summarise(f"{records}Grand Total,{1.5 * rows}")
    assert summarise(f"{records}Total,1\na,2\n").index.tolist() == ["Total", "a"]


def test_two_stray_quotes_swallow_no_record(summarise):
    for notes in ['"5 in\nb,2,7"', '"\nb,2,"']:
        with pytest.raises(ValueError, match="on line 2 is left open"):
            summarise(f"g,x,note\na,1,{notes}\nc,3,y\n")
    address = '"12 High St\nSpringfield, IL, 62704"'
    assert summarise(f"g,x,note\na,1,{address}\nc,3,y\n").index.tolist() == ["a", "c"]
