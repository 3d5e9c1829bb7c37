"""Rolling up and updating a symbolic table."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.accessor.base import FrameMethods
from pdsymbolic.aggregate.plain_columns import Rule
from pdsymbolic.aggregate.tables import pool_rows, pool_tables
from pdsymbolic.runtime.threads import using_threads
from pdsymbolic.table.weights import Weights


class PoolingMethods(FrameMethods):
    def pool(
        self,
        by: Hashable | Sequence[Any] | np.ndarray | pd.Series | None = None,
        weights: Weights = None,
        *,
        plain: Mapping[Any, Rule] | None = None,
        n_jobs: int | None = None,
    ) -> pd.DataFrame:
        """Pool the rows, as if their records had been summarised together.

        Histograms and modal cells mix, intervals give their hull and sets their union. The sizes,
        counts, sums and means that `to_symbolic` made are pooled too; other plain columns are left
        out unless `plain` names them, with a warning if they hold numbers.

        Parameters
        ----------
        by : label, list, Series or Grouper, optional
            The groups, as in `groupby`: columns, index levels, or a label for each row. By default
            the result is one row, labelled "all".
        weights : label, array-like or Series, optional
            What each row's records weigh in all, those with a missing value included. By default
            a cell weighs what its records weigh, or 1 if it has no counts.
        plain : dict, optional
            For plain columns, "sum", "mean", "min", "max", "first" or "last".
        n_jobs : int, optional
            Threads to use; by default, all cores.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> people = pd.DataFrame({"state": "x", "town": list("aaab"), "owns": [1, 1, 1, 0]})
        >>> towns = pds.to_symbolic(people, "modal", by=["state", "town"], size="n")
        >>> towns.sym.pool("state").loc["x"].tolist()
        [ModalValue({0: 0.25, 1: 0.75}), np.int64(4)]
        """
        with using_threads(n_jobs):
            return pool_rows(self._frame, by, weights, plain)

    def pool_with(
        self,
        batch: pd.DataFrame,
        *,
        plain: Mapping[Any, Rule] | None = None,
        n_jobs: int | None = None,
    ) -> pd.DataFrame:
        """Add a batch's records to those of this table, matching rows by label.

        Rows and columns of either table are kept. Make the batch with `to_symbolic(..., like=)`,
        so that both have the same bins.

        Parameters
        ----------
        batch : DataFrame
            A symbolic table with the same keys.
        plain : dict, optional
            For plain columns, "sum", "mean", "min", "max", "first" or "last". It is not needed for
            those that `to_symbolic` made, or for labels on which both tables agree.
        n_jobs : int, optional
            Threads to use; by default, all cores.

        Returns
        -------
        DataFrame
            A new table; neither of the two is changed.

        Examples
        --------
        >>> monday = pd.DataFrame({"service": "api", "ms": [10, 20, 30]})
        >>> tuesday = pd.DataFrame({"service": ["api", "db"], "ms": [30_000, 5]})
        >>> stored = pds.to_symbolic(monday, by="service")
        >>> batch = pds.to_symbolic(tuesday, by="service", like=stored)
        >>> stored.sym.pool_with(batch)["ms"].sym.mean().to_dict()
        {'api': 7515.0, 'db': 5.0}
        """
        with using_threads(n_jobs):
            return pool_tables(self._frame, batch, plain)
