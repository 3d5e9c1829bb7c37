"""The result of `df.sym.classify`."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.analysis.prediction.calibration import Calibration
from pdsymbolic.analysis.prediction.predictor import Predictor
from pdsymbolic.arrays.wording import percent
from pdsymbolic.runtime.errors import check_count, listed
from pdsymbolic.runtime.threads import using_threads
from pdsymbolic.stats.contrasts import Contrasts
from pdsymbolic.table import Table

#: More classes than this, most of them of one row, are measurements or names.
_FEW_CLASSES = 20
_FOLDS = 5


class Classifier(Predictor):
    """A model of each row's class. See `DataFrame.sym.classify`.

    Attributes
    ----------
    target : label
        The column that it predicts.
    classes : Index
        The values of the target, in order.
    n_rows : int
        The rows that it was fitted on: those with a class and a weight.
    left_out : dict
        The columns that play no part, and why.

    Examples
    --------
    >>> low = np.arange(20) % 2 * 10 + np.arange(20) / 10
    >>> table = pd.DataFrame({"x": pds.interval_array(low, low + 3), "kind": ["a", "b"] * 10})
    >>> model = table.sym.classify("kind")
    >>> model.accuracy_cv, model.importance.to_dict()
    (1.0, {'x': 1.0})
    """

    def _encode(self, values: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        codes, classes = pd.factorize(values, sort=True)
        if len(classes) < 2:
            raise ValueError(
                f"target {self.target!r} has the one class {listed(classes)}; add rows of another"
            )
        if len(classes) > max(_FEW_CLASSES, len(values) / 2):
            raise ValueError(
                f"target {self.target!r} has {len(classes):,} values in {len(values):,} rows, too "
                "many for classes; group them, or for a number use regress(method='kernel')"
            )
        self.classes = pd.Index(classes, name="class")
        return codes, codes

    @cached_property
    def _shares(self) -> np.ndarray:
        return np.bincount(self._strata, self._weights) / self.n_rows

    def _indicators(self, codes: np.ndarray) -> np.ndarray:
        return np.equal.outer(codes, np.arange(len(self.classes))).astype(np.float64)

    def _outputs(self, numbers: np.ndarray) -> np.ndarray:
        return self._indicators(numbers) - self._shares

    def _fit(self) -> None:
        super()._fit()
        self._judged_sizes = _sizes(self._table)[self._judged]
        self._calibration = self._calibrated(slice(None))

    def _calibrated(self, rows: Any) -> Calibration:
        """Learnt on some of the judged rows."""
        inputs = self._stack.held_out[rows], self._judged_sizes[rows]
        indicators = self._indicators(self._strata[self._judged][rows])
        return Calibration(*inputs, indicators, self._judged_weights[rows])

    @cached_property
    def _right(self) -> np.ndarray:
        """Whether each judged row gets its class, from a fit and a calibration that lack it."""
        folds = np.arange(len(self._judged)) % _FOLDS
        guesses = np.empty(len(folds), np.int64)
        for fold in np.unique(folds):
            unseen = folds == fold
            inputs = self._stack.held_out[unseen], self._judged_sizes[unseen]
            guesses[unseen] = self._calibrated(~unseen).probabilities(*inputs).argmax(axis=1)
        return guesses == self._strata[self._judged]

    @property
    def accuracy_cv(self) -> float:
        """The weighted share of rows that get their class when each is left out of the fit."""
        return float(np.average(self._right, weights=self._judged_weights))

    def predict_proba(self, new: pd.DataFrame | pd.Series) -> pd.DataFrame:
        """Give the probability of each class.

        Parameters
        ----------
        new : DataFrame
            Rows with the fitted columns. Cells may be missing, or have other bins or categories.

        Returns
        -------
        DataFrame
            A column for each class. Each row sums to 1.

        Examples
        --------
        >>> table = pd.DataFrame({"x": [0, 9, 1, 8] * 5, "kind": ["a", "b"] * 10})
        >>> table.sym.classify("kind").predict_proba(table[:2]).round(1)
        class    a    b
        0      1.0  0.0
        1      0.0  1.0
        """
        table, scores = self._scores(new)
        probabilities = self._calibration.probabilities(scores, _sizes(table))
        return pd.DataFrame(probabilities, table.index, self.classes)

    def predict(self, new: pd.DataFrame | pd.Series) -> pd.Series:
        """Give each row its most probable class.

        Parameters
        ----------
        new : DataFrame
            As for `predict_proba`.

        Returns
        -------
        Series

        Examples
        --------
        >>> table = pd.DataFrame({"x": [0, 9, 1, 8] * 5, "kind": ["a", "b"] * 10})
        >>> table.sym.classify("kind").predict(pd.DataFrame({"x": [2, 7]})).tolist()
        ['a', 'b']
        """
        probabilities = self.predict_proba(new)
        classes = self.classes[probabilities.to_numpy().argmax(axis=1)]
        return pd.Series(classes, probabilities.index, name=self.target)

    def describe(self, top: int | None = 5) -> pd.DataFrame:
        """Rank what sets each class apart from all rows.

        Parameters
        ----------
        top : int or None
            How many traits to keep for each class, at most two from a column. None keeps all.

        Returns
        -------
        DataFrame
            By class and rank, with the columns of `Clustering.describe`.

        Examples
        --------
        >>> table = pd.DataFrame({"shop": list("xyxyxx"), "kind": ["a", "b"] * 3})
        >>> table.sym.classify("kind").describe(1)["summary"].tolist()
        ['shop is x: 100% against 67%', 'shop is y: 67% against 33%']
        """
        top = None if top is None else check_count("top", top)
        with using_threads(self._n_jobs):
            contrasts = Contrasts.of(self._table, self._strata, self._table.weights)
        return contrasts.describe(top, self.classes)

    def _panel(self) -> tuple[str, pd.DataFrame, str]:
        heading = (
            f"Classifier of {self.target!r} on {self.n_rows:,} rows: cross-validated accuracy "
            f"{percent(self.accuracy_cv, 1)}, against {percent(self._shares.max(), 1)} for "
            "the commonest class"
        )
        codes = self._strata[self._judged]
        weights = self._judged_weights
        recalls = np.bincount(codes, weights * self._right) / np.bincount(codes, weights)
        leading = self.describe(1)["summary"].droplevel("rank").reindex(self.classes, fill_value="")
        columns = {
            "rows": np.bincount(self._strata),
            "recall": list(map(percent, recalls)),
            "stands out by": leading.to_numpy(),
        }
        return heading, pd.DataFrame(columns, self.classes), self._note()


def _sizes(table: Table) -> np.ndarray:
    """The log count of each row's fullest cell; 0 where none is known."""
    counts = [column.cells.known_tally().count for column in table.columns]
    return np.log1p(np.fmax.reduce(counts, initial=0))
