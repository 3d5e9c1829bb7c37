"""Which columns shape a result, which describe it, and which play no part."""

import numpy as np
import pandas as pd
import pytest

import pdsymbolic as pds
from pdsymbolic.table import Table
from pdsymbolic.table.roles import assign_roles

ROWS = 120


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    group = np.arange(ROWS).repeat(rng.integers(3, 30, ROWS))
    count = len(group)
    records = pd.DataFrame(
        {
            "amount": rng.lognormal(group % 3),
            "shop": rng.choice(list("abcd"), count),
            "refund": rng.random(count) < 0.002,
            "plan_id": rng.integers(3, size=count),
            "Pipe ID": rng.normal(size=count),
            "age": rng.integers(18, 80, ROWS)[group],
            "sex": rng.choice(["F", "M"], ROWS)[group],
            "when": pd.Timestamp("2024") + pd.to_timedelta(rng.uniform(0, 300, count), "D"),
            "ticket": rng.permutation(count).astype(str),
            "serial": 5_000 + rng.permutation(count),
            "product_id": rng.integers(900, size=count),
            "store_no": rng.integers(900, size=count),
            "zipCode": rng.integers(10_000, 99_999, count),
        }
    )
    return pds.to_symbolic(records.groupby(group)).assign(
        income=rng.lognormal(size=ROWS),
        year=np.arange(1900, 1900 + ROWS),
        name=[f"town {row}" for row in range(ROWS)],
        line=rng.permutation(ROWS),
    )


SHAPING = ["amount", "shop", "refund", "plan_id", "Pipe ID"]
ATTRIBUTES = ["age", "sex", "income", "year"]
IDS = ["ticket", "serial", "product_id", "store_no", "zipCode", "name", "line"]


@pytest.mark.parametrize(
    ("purpose", "taken"),
    [
        ("shape", SHAPING),
        ("use", SHAPING + ATTRIBUTES),
        ("inspect", [*SHAPING, *ATTRIBUTES, "when"]),
    ],
)
def test_roles_whatever_the_order_of_the_rows(frame, purpose, taken):
    for rows in frame, frame.sort_values("line"), frame.sort_values("income"):
        table, describing, left_out = assign_roles(Table.read(rows), purpose)
        assert set(table.names) == set(taken)
        assert set(left_out) == set(frame) - set(taken)
        assert set(describing) == set(left_out) - set(IDS)


def test_named_columns_are_taken(frame):
    assert not frame.sym.cluster(3, columns=["amount", "age", "serial"]).left_out
    assert "age" not in frame.sym.cluster(3, column_weights={"age": 2}).left_out


def test_plain_columns_shape_a_table_that_has_no_cells(frame):
    plain = frame[["income", "year", "name"]]
    assert set(plain.sym.cluster(2).left_out) == {"name"}
    empty = plain.join(frame[["amount", "shop"]].iloc[:0])
    assert empty.sym.cluster(2).labels.equals(plain.sym.cluster(2).labels)
    with pytest.raises(ValueError, match="every cell of 'amount' is missing"):
        empty[["amount"]].sym.cluster(2)


def test_every_result_has_and_prints_the_same_left_out(frame):
    fit = frame.sym.cluster(3)
    objects = [fit, frame.sym.hierarchy(), pds.Dissimilarity(frame, None)]
    tables = [frame.sym.nearest(), frame.sym.nearest(query=0), frame.sym.choose_k([2, 3])]
    assert all(result.left_out == fit.left_out for result in objects)
    assert all(table.attrs["left_out"] == fit.left_out for table in tables)
    for result in objects + tables:
        assert "Left out 'when'" in repr(result)
        assert "pass columns=" in repr(result)


def test_columns_that_describe_change_no_cluster_or_neighbour(frame):
    fit = frame.sym.cluster(3)
    assert fit.labels.equals(frame[SHAPING].sym.cluster(3).labels)
    assert frame.sym.nearest(3)["neighbor"].equals(frame[SHAPING].sym.nearest(3)["neighbor"])
    assert set(fit.profile()) == {*SHAPING, *ATTRIBUTES, "when"}
