"""Other people's data, which lies in `shared` beside the checkout and is never copied into it."""

import json
from pathlib import Path

import pandas as pd
import pytest

import pdsymbolic as pds

SHARED = Path(__file__).resolve().parents[2] / "shared"

needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="the reference data folder ../shared is absent"
)

_BUILDERS = {
    "interval": lambda cells: pds.interval_array(*zip(*cells, strict=True)),
    "histogram": lambda cells: pds.histogram_array(
        [cell["edges"] for cell in cells], [cell["probs"] for cell in cells]
    ),
    "modal": pds.modal_array,
    "set": pds.set_array,
}


def reference(name):
    """The input table and the cases of a reference file."""
    content = json.loads((SHARED / "reference" / f"{name}.json").read_text())
    columns = content["input"]["columns"]
    cells = {key: _BUILDERS[column["type"]](column["values"]) for key, column in columns.items()}
    return pd.DataFrame(cells, index=content["input"]["index"]), content["cases"]


def census(name):
    return pd.read_parquet(SHARED / "data" / f"{name}.parquet")


def county_incomes():
    """The 3,221 counties, with their income brackets as one histogram column."""
    counties = census("acs2010_county_income")
    brackets = [name for name in counties if name[0].isdigit()]
    edges = [*(int(name.split("_")[0]) for name in brackets), 500_000]
    return counties.drop(columns=brackets).assign(
        households=counties[brackets].sum(axis=1),
        income=pds.histogram_array(edges, counties[brackets]),
    )
