"""The column behind `Series.sym`: the array computes, and the index is put back here."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd
from pandas.api.types import is_list_like

from pdsymbolic.arrays import NumericArray
from pdsymbolic.arrays.convert import infer_cells
from pdsymbolic.arrays.dtypes import ARRAY_TYPES, KINDS
from pdsymbolic.runtime.errors import about_column


class SeriesMethods:
    """One topic's methods of `s.sym`. pandas 2 caches accessors, so they keep no other state."""

    def __init__(self, series: pd.Series) -> None:
        self._series = series

    @contextlib.contextmanager
    def _cells(self, method: str, types: type | tuple[type, ...]) -> Iterator[Any]:
        """The column's array, if it is one of `types`. Errors in the block name the column."""
        with about_column(self._series.name):
            if not isinstance(cells := infer_cells(self._series), types):
                kinds = [kind for kind in KINDS if issubclass(ARRAY_TYPES[kind], types)]
                raise TypeError(
                    f"sym.{method} is for {' and '.join(kinds)} columns, and this one holds "
                    f"{getattr(cells, 'kind', self._series.dtype)} values; select such a column, "
                    f"or make one, as with sym.to_{kinds[0]}()"
                )
            yield cells

    def _wrap(self, values: Any) -> pd.Series:
        shared = isinstance(values, pd.Index)  # it may be the column's own bounds
        return pd.Series(values, index=self._series.index, name=self._series.name, copy=shared)

    def _ask(self, method: str, types: Any, answer: Callable[[Any], Any]) -> pd.Series:
        with self._cells(method, types) as cells:
            return self._wrap(answer(cells))

    def _ask_at(self, method: str, at: Any, answer: Callable[[Any, Any], list[Any]]) -> Any:
        with self._cells(method, NumericArray) as cells:
            if not is_list_like(at):
                return self._wrap(answer(cells, [at])[0])
            labels = list(at)
            table = pd.DataFrame(dict(enumerate(answer(cells, labels))), index=range(len(cells)))
            return table.set_axis(self._series.index).set_axis(labels, axis=1)
