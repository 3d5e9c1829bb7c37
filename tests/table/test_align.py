"""One rule matches a Series to the rows, in every call that takes one."""

import numpy as np
import pandas as pd
import pytest

import pdsymbolic as pds

ROWS = pd.MultiIndex.from_product([["EWR", "JFK"], list("abc")], names=["origin", "carrier"])
TABLE = pd.DataFrame({"x": pds.interval_array([0, 1, 2, 7, 8, 9], [3, 3, 4, 9, 9, 12])}, ROWS)
CALLS = {
    "weights": lambda s: TABLE.sym.cluster(2, weights=s).prototypes["x"].tolist(),
    "test": lambda s: TABLE.sym.test(s, permutations=9).statistic,
    "profile": lambda s: TABLE.sym.cluster(2).profile(s.rename("s"))["s"].sym.mean().tolist(),
    "cdf": lambda s: TABLE["x"].sym.cdf(s).tolist(),
    "with_counts": lambda s: TABLE["x"].sym.with_counts(s).sym.count().tolist(),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_series_is_matched_by_label_or_by_level(call):
    in_order = pd.Series(np.repeat([2.0, 8.0], 3), ROWS)
    by_level = pd.Series({"JFK": 8.0, "EWR": 2.0}).rename_axis("origin")
    assert call(by_level) == call(in_order[::-1]) == call(in_order.swaplevel()) == call(in_order)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_series_that_cannot_be_matched_gives_one_error(call):
    with pytest.raises(ValueError, match=r"matched by row label, and has none of \('EWR', 'a'\)"):
        call(pd.Series(np.ones(6)))
    with pytest.raises(ValueError, match=r"repeat \('JFK'\)"):
        call(pd.Series([1.0, 2.0], pd.Index(["JFK", "JFK"], name="origin")))
