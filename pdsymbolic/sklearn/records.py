"""From keys and cut-offs to features of the records before them."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Mapping, Sequence
from datetime import timedelta
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import is_list_like
from sklearn.base import TransformerMixin

from pdsymbolic.aggregate.api import to_symbolic
from pdsymbolic.aggregate.plan import Specs
from pdsymbolic.analysis.features import TOP_CATEGORIES, FeatureList, read_features
from pdsymbolic.runtime.errors import about_column
from pdsymbolic.runtime.threads import using_threads
from pdsymbolic.sklearn.base import FrameEstimator, Rows
from pdsymbolic.table import Table
from pdsymbolic.table.roles import assign_roles

_SIZE = "n_records"


class RecordFeatures(TransformerMixin, FrameEstimator):
    """For each key and cut-off, the `sym.summary` of the records before it.

    `X` has the `by` and `on` columns. Its other columns are passed on as numbers, and times as days
    before the cut-off. Columns, bins and categories are learnt in `fit`, from its rows' records.

    Parameters
    ----------
    records : DataFrame, Dask frame or path
        Anything that `to_symbolic` can read more than once. `set_params` can give newer records.
    by : label or list of labels
        The key, in both the records and `X`.
    on : label
        The time of each record, and in `X` the cut-off.
    windows : list, optional
        Spans to look back, such as `["30D", "365D", None]`. None, the default, is all the history.
    specs : dict, optional
        As for `to_symbolic`. By default: every column but ids and times, the sum of each number,
        and the recency, tenure and gaps of `on`.
    top, n_jobs
        As for `DataFrame.sym.summary`.

    Attributes
    ----------
    left_out_ : dict
        The columns of the records and of `X` that give no features, and why.

    Examples
    --------
    >>> from pdsymbolic.sklearn import RecordFeatures
    >>> days = pd.date_range("2024-01-01", periods=4, freq="10D")
    >>> sales = pd.DataFrame({"who": list("aaab"), "day": days, "amount": [5, 7, 9, 4]})
    >>> X = pd.DataFrame({"who": ["a", "b"], "day": days[2]})
    >>> features = RecordFeatures(sales, "who", "day", ["15D", None]).fit_transform(X)
    >>> features[["n_records", "amount_sum", "amount_sum_15D", "day_recency"]]
       n_records  amount_sum  amount_sum_15D  day_recency
    0        2.0        12.0             7.0         10.0
    1        0.0         0.0             0.0          NaN
    """

    _specs: Specs

    def __init__(
        self,
        records: Any,
        by: Hashable | list[Hashable],
        on: Hashable,
        windows: Sequence[Any] | str | None = None,
        *,
        specs: Specs | None = None,
        top: int | None = TOP_CATEGORIES,
        n_jobs: int | None = None,
    ) -> None:
        self.records = records
        self.by = by
        self.on = on
        self.windows = windows
        self.specs = specs
        self.top = top
        self.n_jobs = n_jobs

    def fit(self, X: Rows, y: object = None) -> Self:
        """Learn the columns, bins and categories. `y` is ignored."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Rows, y: object = None) -> pd.DataFrame:
        """`fit` and `transform`, with one pass over the records for both."""
        frame = self._training_frame(X)
        with using_threads(self.n_jobs):
            self._specs, left_out = (self.specs, {}) if self.specs else self._default_specs(frame)
            self._stored = [self._cells(frame, self._specs, window) for window in self._windows()]
            table = Table.read(self._joined(frame, self._stored))
            made = [name for name in table.names if name not in frame.columns]
            table, _, of_keys = assign_roles(table, "use", made)
            self.left_out_ = left_out | of_keys
            self._features = FeatureList(table, self.top)
            self._table = table.take([0])  # enough to remember the types
            return self._features.of(table).set_axis(frame.index)

    def transform(self, X: Rows) -> pd.DataFrame:
        """The features of each key as of its cut-off. A key with no records counts 0."""
        frame = self._new_frame(X)
        with using_threads(self.n_jobs):
            pairs = zip(self._windows(), self._stored, strict=True)
            tables = [self._cells(frame, self._specs, window, like) for window, like in pairs]
            table = self._table.place(self._joined(frame, tables))
            return self._features.of(table).set_axis(frame.index)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Names such as `amount_q90`, `amount_30D_mean` and `shop=fuel`."""
        self._input_names(input_features)
        return np.array(self._features.names, object)

    def _windows(self) -> list[Any]:
        return list(self.windows or [None]) if is_list_like(self.windows) else [self.windows]

    def _cells(
        self, frame: pd.DataFrame, specs: Any, window: Any, like: Any = None
    ) -> pd.DataFrame:
        options = {"by": self.by, "on": self.on, "at": frame, "window": window, "like": like}
        return to_symbolic(self.records, specs, size=_SIZE, **options)

    def _default_specs(
        self, frame: pd.DataFrame
    ) -> tuple[dict[Hashable, Any], dict[Hashable, str]]:
        table, left_out = read_features(self._cells(frame, None, None), None)
        specs: dict[Hashable, Any] = {
            f"{self.on}_{spec}": (self.on, spec) for spec in ("recency", "tenure", "gaps")
        }
        for column in table.columns:
            if not column.plain:
                specs[column.name] = column.name, column.kind
            if column.kind == "histogram":
                specs[f"{column.name}_sum"] = column.name, "sum"
        return specs, left_out

    def _joined(self, frame: pd.DataFrame, tables: list[pd.DataFrame]) -> pd.DataFrame:
        """The other columns of `X`, and each window's under names that end in its span."""
        specs = self._specs
        named = specs if isinstance(specs, Mapping) else dict.fromkeys(tables[0], specs)
        kinds = {name: spec[1] if isinstance(spec, tuple) else spec for name, spec in named.items()}
        sums = [name for name, kind in kinds.items() if kind == "sum"]
        keys = self.by if isinstance(self.by, list) else [self.by]
        parts = [frame.drop(columns=[*keys, self.on], errors="ignore").reset_index(drop=True)]
        for window, table in zip(self._windows(), tables, strict=True):
            filled = table.reset_index(drop=True).fillna(dict.fromkeys(sums, 0))
            parts.append(filled if window is None else filled.add_suffix(f"_{_span(window)}"))
        joined = pd.concat(parts, axis=1)
        cutoffs = pd.Series(pd.to_datetime(tables[0].index.get_level_values(-1)))
        for name in joined.select_dtypes(["datetime", "datetimetz"]):
            with about_column(name):
                joined[name] = cutoffs - joined[name]
        return joined

    def __sklearn_clone__(self) -> Self:
        """Clones share the records, which may be large."""
        bare = copy.copy(self).set_params(records=None)
        return super(RecordFeatures, bare).__sklearn_clone__().set_params(records=self.records)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False  # it needs keys and times
        return tags


def _span(window: Any) -> str:
    if isinstance(window, timedelta):
        return f"{window / timedelta(days=1):g}D"
    if isinstance(window, pd.DateOffset) and window.kwds:
        return "".join(f"{window.n * count}{unit}" for unit, count in window.kwds.items())
    return str(getattr(window, "freqstr", window))
