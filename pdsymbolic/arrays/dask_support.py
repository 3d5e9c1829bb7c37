"""Tell Dask how to make sample cells and how to hash columns, without importing it first."""

from __future__ import annotations

import functools
import sys
from typing import Any

from pdsymbolic.arrays.dtypes import ARRAY_TYPES, SymbolicDtype


def register_if_loaded() -> None:
    """Called for each new array: Dask always makes an empty one before it needs more."""
    if "dask.dataframe.backends" in sys.modules:
        _register()


@functools.cache
def _register() -> None:
    from dask.base import normalize_token
    from dask.dataframe.extensions import make_array_nonempty

    @make_array_nonempty.register(SymbolicDtype)
    def two_cells(dtype: SymbolicDtype) -> Any:
        return dtype.construct_array_type()._from_sequence([None, None], dtype=dtype)

    @normalize_token.register(tuple(ARRAY_TYPES.values()))
    def token(array: Any) -> Any:
        # Not the fingerprints: equal cells may differ in grids or in the order of categories.
        parts = *array.storage, *(array.tally or ()), array.recipe
        return array.dtype.name, *map(normalize_token, parts)
