"""Dask, on a real cluster of worker processes on loopback."""

import os

import dask
import dask.dataframe as dd
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import pdsymbolic as pds
from pdsymbolic import to_symbolic
from tests.aggregate.records import assert_same, people
from tests.aggregate.test_specs import EVERY_SPEC
from tests.tables import mixed

FRAME = people().assign(weight=lambda f: f["weight"] / 3)
OPTIONS = {"weights": "weight", "size": "n"}


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, scheduler_kwargs=scheduler, **options
        ) as cluster,
        Client(cluster) as connected,
    ):
        yield connected


@pytest.mark.parametrize(
    ("by", "partitions", "specs"), [("town", 9, None), (["band", "region"], 3, EVERY_SPEC)]
)
def test_equals_pandas(client, by, partitions, specs):
    ours = to_symbolic(dd.from_pandas(FRAME, partitions), specs, by=by, **OPTIONS)
    assert_same(ours, to_symbolic(FRAME, specs, by=by, **OPTIONS))


def test_categories_that_differ_between_partitions(client):
    frame = FRAME[["town", "region"]].sort_values("region", ignore_index=True)
    parts = dd.from_pandas(frame, 7).astype({"region": "category"})
    assert_same(to_symbolic(parts, by="town"), to_symbolic(frame, by="town"))


def test_a_worker_is_killed_midway(client, tmp_path):
    def die_once(part, partition_info=None):
        if partition_info["number"] == 9 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return part

    parts = dd.from_pandas(FRAME, 12)
    ours = to_symbolic(parts.map_partitions(die_once, meta=parts._meta), by="town", **OPTIONS)
    assert (tmp_path / "died").exists()
    assert_same(ours, to_symbolic(FRAME, by="town", **OPTIONS))


def test_symbolic_columns_survive_shuffle_merge_and_parquet(client, tmp_path):
    frame = mixed(90, missing=0.2).assign(key=range(90), n=pds.modal_array([{1: 1, 2: 3}] * 90))
    parts = dd.from_pandas(frame, 4)
    parts.to_parquet(tmp_path)
    keys = dd.from_pandas(frame[["key"]], 3)
    for lazy in parts.shuffle("key"), keys.merge(parts, on="key"), dd.read_parquet(tmp_path):
        back = lazy.compute().sort_values("key", ignore_index=True)
        pd.testing.assert_frame_equal(back[frame.columns], frame)
    rolled = to_symbolic(parts.assign(key=parts["key"] % 3)[["key", "i", "m", "s"]], by="key")
    assert rolled[["i", "s"]].equals(
        to_symbolic(frame.assign(key=frame["key"] % 3), by="key")[["i", "s"]]
    )


def test_quantiles_by_a_categorical_that_dask_does_not_know(client):
    frame = FRAME[["region", "age"]].sort_values("region", ascending=False, ignore_index=True)
    spec = pds.as_histogram(quantiles=4)
    ours = to_symbolic(dd.from_pandas(frame, 5).astype({"region": "category"}), spec, by="region")
    expected = to_symbolic(frame.astype({"region": "category"}), spec, by="region")
    assert_same(ours, expected)
    assert list(ours.index.categories) == list(expected.index.categories)


@pytest.mark.parametrize("emptied", ["rows", "values"])
def test_object_dates_after_an_empty_partition(client, emptied):
    frame = FRAME[["town"]].assign(day=FRAME["moved"].dt.date)
    frame.loc[:1999, "day"] = None
    with dask.config.set({"dataframe.convert-string": False}):
        parts = dd.from_pandas(frame, 3)
        if emptied == "rows":
            parts, frame = parts.dropna(), frame.dropna()
        assert_same(to_symbolic(parts, by="town"), to_symbolic(frame, by="town"))
