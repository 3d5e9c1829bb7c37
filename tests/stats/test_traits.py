"""Traits against the records' own statistics."""

import numpy as np
import pandas as pd
import pytest

import pdsymbolic as pds
from pdsymbolic.arrays import wording
from pdsymbolic.stats.traits import Trait, trait_matrix, traits_of
from pdsymbolic.table import Table

GROUPS, RECORDS = 400, 300


@pytest.fixture(scope="module")
def columns():
    rng = np.random.default_rng(0)
    size = GROUPS * RECORDS
    records = pd.DataFrame({"g": np.arange(size) // RECORDS, "x": rng.gamma(4, size=size)})
    records["c"] = rng.choice(["a", "b", None], size, p=[0.6, 0.3, 0.1])
    return {column.name: column for column in Table.read(pds.to_symbolic(records, by="g")).columns}


@pytest.mark.parametrize(
    ("name", "statistic", "at", "truth"),
    [
        ("x", "mean", None, 4),
        ("x", "std", None, 2),
        ("x", "quantile", 0.9, 6.681),
        ("c", "share", "b", 1 / 3),
        ("c", "missing", None, 0.1),
    ],
)
def test_values_are_those_of_the_law(columns, name, statistic, at, truth):
    column = columns[name]
    assert Trait.of(column, statistic, at).values(column).mean() == pytest.approx(truth, rel=0.03)


@pytest.mark.parametrize("name", ["x", "c"])
def test_the_matrix_holds_each_traits_values(columns, name):
    column = columns[name]
    traits = [*traits_of(column), Trait.of(column, "count")]
    expected = np.column_stack([trait.values(column) for trait in traits])
    np.testing.assert_allclose(trait_matrix(traits, column), expected)


def test_only_none_is_zero_and_only_all_is_a_hundred():
    shares = np.array([0, 1e-5, 0.0123, 0.456, 0.9999, 1])
    assert wording.percents(shares).tolist() == ["0%", "<0.1%", "1.2%", "46%", ">99.9%", "100%"]
    assert [wording.percent(share) for share in (0.001, 0.999)] == ["<1%", ">99%"]


def test_two_values_get_the_digits_that_tell_them_apart():
    shown = Trait("x", "mean").against(np.array([326.4, 2013.2]), np.array([129.2, 2013.7]))
    assert shown.tolist() == ["326 against 129", "2,013.2 against 2,013.7"]
