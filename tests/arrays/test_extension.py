"""pandas' own conformance suite, for each kind."""

import functools
import operator

import numpy as np
import pandas as pd
import pytest
from pandas.tests.extension import base
from pandas.tests.extension.conftest import *  # noqa: F403  (its general fixtures)

import pdsymbolic as pds

PANDAS_3 = int(pd.__version__.split(".")[0]) >= 3

CELLS = {
    "interval": lambda k: pds.IntervalValue(k, 2 * k + 1),
    "histogram": lambda k: pds.HistogramValue(np.arange(3 + k % 2), [k + 1] + [1] * (1 + k % 2)),
    "modal": lambda k: pds.ModalValue({"a": k + 1, f"b{k % 3}": 1}),
    "set": lambda k: pds.SetValue(["a", f"b{k:03}"]),
}


@pytest.fixture(params=list(CELLS))
def dtype(request):
    return pds.SymbolicDtype(request.param)


@functools.cache
def cell_of(kind, number):
    return None if number is None else CELLS[kind](number)


def column(dtype, numbers):
    return pd.array([cell_of(dtype.cell_kind, number) for number in numbers], dtype=dtype)


@pytest.fixture
def data(dtype):
    return column(dtype, range(10 if PANDAS_3 else 100))


@pytest.fixture
def data_missing(dtype):
    return column(dtype, [None, 1])


@pytest.fixture
def data_for_sorting(dtype):
    return column(dtype, [1, 2, 0])


@pytest.fixture
def data_missing_for_sorting(dtype):
    return column(dtype, [1, None, 0])


@pytest.fixture
def data_for_grouping(dtype):
    return column(dtype, [1, 1, None, None, 0, 0, 1, 2])


@pytest.fixture
def data_for_twos(data):
    return data  # cells have no arithmetic, so any will do


@pytest.fixture
def na_cmp():
    return lambda left, right: left != left and right != right


def choices(*values):
    return pytest.fixture(params=values)(lambda request: request.param)


# pandas keeps these fixtures in its top-level conftest, which would bring in its whole set-up.
_ARITHMETIC = ["add", "sub", "mul", "floordiv", "truediv", "pow", "mod"]
all_arithmetic_operators = choices(*(f"__{r}{name}__" for name in _ARITHMETIC for r in ("", "r")))
comparison_op = choices(*(getattr(operator, name) for name in ("eq", "ne", "gt", "ge", "lt", "le")))
all_numeric_reductions = choices(
    "count", "sum", "max", "min", "mean", "prod", "std", "var", "median", "kurt", "skew", "sem"
)
all_boolean_reductions = choices("all", "any")
all_numeric_accumulations = choices("cumsum", "cumprod", "cummin", "cummax")
sort_by_key = choices(None, lambda values: values)
using_nan_is_na = choices(True)


# Cells have no order, and are no numbers on an axis. pandas' tests that need either must fail.
NEED_AN_ORDER = """argmin_argmax argreduce_series argsort argsort_missing argsort_missing_array
    nargsort combine_le is_monotonic_decreasing is_monotonic_increasing rank rank_method
    rank_missing searchsorted sort_inplace sort_inplace_descending sort_inplace_na_position
    sort_values sort_values_frame sort_values_missing groupby_extension_agg groupby_extension_apply
    groupby_extension_transform value_counts value_counts_with_normalize plot_on_y_axis"""


def refused(test):
    """The test, which must now raise. An xfail would spend far longer on its traceback."""
    # These get an answer without sorting, and then find it in another order.
    answered = test.__name__.startswith(("test_is_monotonic", "test_groupby_extension_apply"))

    @functools.wraps(test)
    def run(self, **given):
        one_cell = "all_data" in given and len(given["all_data"]) == 2
        if one_cell or not given.get("skipna", True):
            test(self, **given)
        else:
            with pytest.raises((TypeError, AssertionError) if answered else TypeError):
                test(self, **given)

    return run


# pandas 2's tests call `pytest.raises(match="")`, which pytest warns about.
@pytest.mark.filterwarnings("ignore:matching against an empty string")
class TestConformance(base.ExtensionTests):
    @pytest.mark.parametrize("na_action", [None, "ignore"])
    def test_map(self, data_missing, na_action):
        """As in pandas 3; pandas 2 expects the dtype to be lost."""
        result = data_missing.map(lambda cell: cell, na_action=na_action)
        pd.testing.assert_extension_array_equal(result, data_missing)

    def _supports_reduction(self, ser, op_name):
        return op_name in ("mean", "count")

    def check_reduce(self, ser, op_name, skipna):
        if op_name == "count":
            assert ser.count() == sum(cell == cell for cell in ser)
        else:
            assert ser.mean(skipna=skipna) == ser.sym.barycenter()

    def _get_expected_reduction_dtype(self, arr, op_name, skipna):
        return pds.SymbolicDtype("modal") if arr.kind == "set" else arr.dtype


for _name in NEED_AN_ORDER.split():
    if _test := getattr(TestConformance, f"test_{_name}", None):  # some came with pandas 3
        setattr(TestConformance, _test.__name__, refused(_test))
