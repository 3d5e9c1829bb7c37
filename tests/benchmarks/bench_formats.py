"""Readers and writers, each beside a library that handles the same file as plain text."""

import tempfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import rdata

import pdsymbolic as pds
from tests.benchmarks.harness import limit, seconds, show, versus

ROWS = 100_000


def table(rows):
    """A column of each kind, with full-precision masses, and a plain one."""
    rng = np.random.default_rng(0)
    lower = rng.normal(50, 10, rows).round(2)
    flags = pd.DataFrame(rng.random((rows, 5)) < 0.4, columns=["gas", "oil", "coal", "wood", "sun"])
    counts = pd.DataFrame(rng.integers(1, 99, (rows, 3)), columns=["owner", "renter", "vacant"])
    return pd.DataFrame(
        {
            "income": pds.interval_array(lower, (lower + rng.random(rows) * 20).round(2)),
            "age": pds.histogram_array([0, 5, 18, 35, 50, 65, 120], rng.integers(1, 99, (rows, 6))),
            "tenure": pds.modal_array(counts),
            "fuel": pds.set_array(flags),
            "rent": rng.normal(900, 100, rows).round(2),
        }
    )


def slowdown(name, ours, baseline, work, target=None):
    """Our time as a multiple of that of a baseline, which does less."""
    own, other = seconds(ours), seconds(work)
    return limit(name, own / other, "x time", target, f"{show(own)}; {baseline} {show(other)}")


def bench_csv():
    frame = table(ROWS)
    with tempfile.TemporaryDirectory() as folder:
        path, small, out = (Path(folder, name) for name in ("a.csv", "b.csv", "c.csv"))
        frame.sym.to_csv(path)
        frame[: ROWS // 10].sym.to_csv(small)
        texts, dtypes = pd.read_csv(path, dtype=str), frame.dtypes.to_dict()
        as_text = "pd.read_csv as strings", lambda: pd.read_csv(path, dtype=str)
        yield slowdown(f"read_csv, {ROWS:,} mixed rows", lambda: pds.read_csv(path), *as_text, 10)
        yield slowdown(
            "read_csv, ten times the rows",
            lambda: pds.read_csv(path),
            f"{ROWS // 10:,} rows",
            lambda: pds.read_csv(small),
            13,
        )
        yield slowdown("pd.read_csv(dtype=)", lambda: pd.read_csv(path, dtype=dtypes), *as_text, 10)
        peers = {"df.to_csv of the cells as strings": lambda: texts.to_csv(out, index=False)}
        yield versus(f"sym.to_csv, {ROWS:,} rows", lambda: frame.sym.to_csv(out), peers, None)


def bench_rsda():
    frame = table(ROWS)
    with tempfile.TemporaryDirectory() as folder:
        path, out = Path(folder, "a.csv"), Path(folder, "b.csv")
        frame.sym.to_rsda(path)
        fields = pd.read_csv(path, sep=";")
        peers = {"pd.read_csv": lambda: pd.read_csv(path, sep=";")}
        yield versus(f"read_rsda, {ROWS:,} rows", lambda: pds.read_rsda(path), peers, None)
        peers = {"df.to_csv of the same fields": lambda: fields.to_csv(out, sep=";", index=False)}
        yield versus(f"sym.to_rsda, {ROWS:,} rows", lambda: frame.sym.to_rsda(out), peers, None)


def bench_igap():
    texts = pd.DataFrame({"x": [f"{c.lower},{c.upper}" for c in table(ROWS)["income"]]})
    peers = {"str.split and astype": lambda: texts["x"].str.split(",", expand=True).astype(float)}
    yield versus(f"from_igap, {ROWS:,} cells", lambda: pds.from_igap(texts), peers, None)


def bench_sodas():
    cells, width = table(ROWS // 10)["income"], 5
    labels = "".join(f"<stindiv><label>r{k}</label></stindiv>" for k in range(len(cells)))
    variables = "".join(
        f"<stvar><ident><label>v{k}</label></ident><inter-cont/></stvar>" for k in range(width)
    )
    value = "<valmat><val_interv><pmin>{0.lower}</pmin><pmax>{0.upper}</pmax></val_interv></valmat>"
    rows = "".join(f"<ligmat>{value.format(cell) * width}</ligmat>" for cell in cells)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "a.xml")
        path.write_text(
            f"<assofile><individus>{labels}</individus><variables>{variables}</variables>"
            f"<indiv_mat>{rows}</indiv_mat></assofile>"
        )
        name = f"read_sodas, {len(cells) * width:,} cells"
        parse = "ElementTree.parse alone", lambda: ElementTree.parse(path)
        yield slowdown(name, lambda: pds.read_sodas(path), *parse)


def bench_r():
    texts = table(ROWS // 10).map(str).astype(object)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "a.rds")
        rdata.write_rds(path, texts)
        plain = "rdata.read_rds as strings", lambda: rdata.read_rds(path)
        yield slowdown(f"read_r, {len(texts):,} mixed rows", lambda: pds.read_r(path), *plain)
