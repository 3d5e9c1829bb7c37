"""The frame behind `df.sym`, and the column behind `s.sym`."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd
from pandas.api.types import is_list_like

from pdsymbolic.arrays import NumericArray
from pdsymbolic.arrays.convert import infer_cells
from pdsymbolic.arrays.dtypes import ARRAY_TYPES, KINDS
from pdsymbolic.arrays.elements import as_bounds
from pdsymbolic.runtime.errors import about_column
from pdsymbolic.table.align import aligned


class FrameMethods:
    """One topic's methods of `df.sym`. pandas 2 caches accessors, so they keep no other state."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame


def options_of(arguments: dict[str, Any], *left_out: str) -> dict[str, Any]:
    """A method's `locals()`, taken before it has others, as keywords to pass on."""
    options = {**arguments, **arguments.get("params", {})}
    return {name: options[name] for name in options if name not in ("self", "params", *left_out)}


#: The array's methods for one place a row, and for a list of places.
_AT_PLACES = {
    "quantile": ("cell_quantile", "cell_quantiles"),
    "cdf": ("cell_cdf", "cell_cdfs"),
    "lorenz": ("cell_lorenz", "cell_lorenzes"),
    "top_share": ("cell_top_share", "cell_top_shares"),
}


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

    def _ask_at(self, method: str, at: Any) -> Any:
        """Ask at one place, at each row's own in a Series, or at each place in a list."""
        with self._cells(f"{method}()", NumericArray) as cells:
            at_one, at_several = (getattr(cells, name) for name in _AT_PLACES[method])
            if isinstance(at, pd.Series):
                by_row = aligned(at, self._series.index, "a Series of places")
                return self._wrap(at_one(as_bounds(by_row)))
            if not is_list_like(at):
                return self._wrap(at_one(at))
            labels = list(at)
            table = pd.DataFrame(dict(enumerate(at_several(labels))), index=range(len(cells)))
            return table.set_axis(self._series.index).set_axis(labels, axis=1)
