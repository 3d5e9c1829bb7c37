"""The public face of a regression: reading the frame, choosing the method, and the results."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from pdsymbolic.analysis.checks import require_rows
from pdsymbolic.analysis.regression.base import LinearModel
from pdsymbolic.analysis.regression.bootstrap import percentile_bounds
from pdsymbolic.analysis.regression.frechet import Frechet
from pdsymbolic.analysis.regression.functional import Functional
from pdsymbolic.analysis.regression.intervals import Center, CenterRange
from pdsymbolic.analysis.regression.least_squares import explained
from pdsymbolic.analysis.regression.two_component import TwoComponent
from pdsymbolic.arrays import interval_array
from pdsymbolic.arrays.elements import is_temporal
from pdsymbolic.runtime.errors import choose, listed, require_columns
from pdsymbolic.runtime.panels import Panel
from pdsymbolic.runtime.threads import using_threads
from pdsymbolic.table import Column, Columns, Table, Weights
from pdsymbolic.table.table import column_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Method = Literal["functional", "frechet", "center", "center_range", "two_component"]
METHODS: dict[str, type[LinearModel]] = {
    "functional": Functional,
    "frechet": Frechet,
    "center": Center,
    "center_range": CenterRange,
    "two_component": TwoComponent,
}
_RESAMPLES = 1000


class Regression(Panel):
    """A linear model of one column on others. See `DataFrame.sym.regress`.

    Attributes
    ----------
    method : str
        The method that made it.
    target : label
        The column that it predicts.
    coefficients : DataFrame
        A row for each numeric predictor, and one named `column=category` for each category but the
        baseline. A column for each part of the target: `center`, `radius`, `mean`, `shape`, or a
        quantile such as `q0.9`.
    intercept : Series
        The constant of each part.
    n_rows : int
        The rows that it was fitted on: those with a weight and no missing cell.
    r2_center : float
        The usual R² of the cells' means.
    penalty, r2_cv : float or None
        For "functional", the penalty, and the R² of rows left out one at a time.

    Examples
    --------
    >>> x, y = pds.interval_array([0, 2, 3], [2, 6, 9]), pds.interval_array([1, 5, 7], [5, 13, 19])
    >>> fit = pd.DataFrame({"x": x, "y": y}).sym.regress("y")
    >>> fit.coefficients.round(6)
       center  radius
    x     2.0     2.0
    >>> fit.predict(pd.DataFrame({"x": pds.interval_array([10], [11])}))
    0    [21, 23]
    Name: y, dtype: symbolic[interval]
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        target: Hashable,
        predictors: Columns = None,
        method: Method | None = None,
        *,
        weights: Weights = None,
        penalty: float | None = None,
        denoise: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        with using_threads(n_jobs):
            table, categoricals = _read(frame, target, predictors, weights)
            self.target = target
            self.method = _method(table.columns, method)
            model = METHODS[self.method](_complete(table.counted), categoricals)
            if isinstance(model, Functional):
                model.penalty = _checked_penalty(penalty)
            elif penalty is not None:
                raise TypeError(
                    f"penalty= does not apply to {self.method}; it goes with 'functional'"
                )
            model.learn(model.coordinates)
        self._given = Table(table.index, table.columns[:-1])
        self._n_jobs = n_jobs
        self.n_rows = len(model.table)
        self.r2_center = explained(*model.centre_errors)
        self._model = model
        self.penalty: float | None = getattr(model, "penalty", None)
        self._denoise = denoise

    @cached_property
    def _effects(self) -> LinearModel:
        """The fit behind the coefficients, which predictions do not need."""
        with using_threads(self._n_jobs):
            return self._model.denoised() if self._denoise else self._model

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        model = self._effects
        return pd.DataFrame(model.coefficients[1:], model.terms(), model.parts, copy=True)

    @cached_property
    def intercept(self) -> pd.Series:
        model = self._effects
        return pd.Series(model.coefficients[0], model.parts, name="intercept", copy=True)

    @cached_property
    def _errors(self) -> tuple[float, float]:
        with using_threads(self._n_jobs):
            return self._model.errors()

    @property
    def rmse(self) -> float:
        """The root mean squared Wasserstein distance from the fitted to the observed cells."""
        return math.sqrt(self._errors[0]) * self._model.target.unit

    @property
    def r2(self) -> float:
        """One less `rmse` squared over the target's pooled variance. A perfect fit has 1.

        For "frechet" it is over the mean squared distance to the barycentre, as is usual there.
        """
        return explained(*self._errors)

    @cached_property
    def r2_cv(self) -> float | None:
        if not isinstance(self._model, Functional):
            return None
        with using_threads(self._n_jobs):
            return self._model.r2_cv()

    @cached_property
    def coefficient_functions(self) -> pd.DataFrame:
        """Coefficients by quantile `level`.

        For "functional", the weight that each predictor's quantiles get. For "frechet", each term's
        effect on the target's quantiles. The other methods have none.
        """
        model = self._effects
        levels = pd.Index(model.levels, name="level")
        terms = model.terms()[model.curve_terms]
        return pd.DataFrame(model.curves, levels, terms, copy=True)

    @cached_property
    def fitted(self) -> pd.Series:
        """The prediction for every row of the training frame."""
        with using_threads(self._n_jobs):
            return self._predict(self._given)

    def predict(self, new: pd.DataFrame | pd.Series) -> pd.Series:
        """Predict the target.

        Parameters
        ----------
        new : DataFrame
            Rows with the predictors. A missing cell, or a category that the fitted rows lack,
            counts as the training average.

        Returns
        -------
        Series
            Numbers for "functional", histograms for "two_component", cells of the target's kind
            for "frechet", and otherwise intervals.

        Examples
        --------
        >>> fit = pd.DataFrame({"x": [0, 1, 2], "y": [5, 3, 1]}).sym.regress("y", method="center")
        >>> fit.predict(pd.DataFrame({"x": pds.interval_array([3], [4])}))
        0    [-3, -1]
        Name: y, dtype: symbolic[interval]
        """
        with using_threads(self._n_jobs):
            return self._predict(self._given.place(new))

    def _predict(self, table: Table) -> pd.Series:
        return pd.Series(self._model.predict(table), table.index, name=self.target, copy=False)

    def confidence_intervals(
        self,
        level: float = 0.95,
        *,
        n_resamples: int = _RESAMPLES,
        random_state: int | np.random.Generator | None = 0,
    ) -> pd.DataFrame:
        """Bootstrap the intercept and the coefficients, taking the rows as independent.

        Parameters
        ----------
        level : float
            The share of the refits that each interval holds.
        n_resamples : int
            The number of refits, each under random row weights and with the same penalty.
        random_state : int or Generator, optional
            The seed of those weights.

        Returns
        -------
        DataFrame
            Interval columns, laid out as `coefficients` under a first row `(intercept)`.

        Examples
        --------
        >>> table = pd.DataFrame({"kind": ["a", "b"] * 20, "y": [0, 10, 2, 12] * 10})
        >>> cell = table.sym.regress("y").confidence_intervals().loc["kind=b", "mean"]
        >>> round(cell.lower), round(cell.upper)
        (9, 11)
        """
        with using_threads(self._n_jobs):
            bounds = percentile_bounds(
                self._effects, "coefficients", level, n_resamples, random_state
            )
        cells = {part: interval_array(*bounds[..., k]) for k, part in enumerate(self._model.parts)}
        return pd.DataFrame(cells, self._rows())

    def plot(
        self,
        predictors: Columns = None,
        *,
        level: float | None = None,
        n_resamples: int = _RESAMPLES,
        random_state: int | np.random.Generator | None = 0,
        ax: Axes | Sequence[Axes] | None = None,
    ) -> np.ndarray:
        """Draw the `coefficient_functions`, or where there are none, the `coefficients`.

        Parameters
        ----------
        predictors : list, optional
            The columns whose coefficients to draw; by default, all.
        level : float, optional
            Adds bootstrap intervals, such as 0.95 ones. A band holds at each level on its own.
        n_resamples, random_state
            As for `confidence_intervals`.
        ax : Axes or list of Axes, optional
            One to divide, or one for each panel.

        Returns
        -------
        ndarray of Axes

        Examples
        --------
        >>> waits = pds.histogram_array([0, 5, 30], [[9, 1], [7, 3], [4, 6]])
        >>> fit = pd.DataFrame({"wait": waits, "load": [1, 2, 3]}).sym.regress("wait")
        >>> fit.plot()[0].get_title()
        'load'
        """
        from pdsymbolic.plot.coefficients import draw_functions, draw_terms
        from pdsymbolic.plot.style import words

        model = self._effects
        names = self._given.names
        wanted = _predictor_names(pd.DataFrame(columns=names), predictors, None, [])
        owners = [names[j] for j in model.owners]
        terms = np.array([owner in wanted for owner in owners], bool)
        if not terms.any():
            raise ValueError(
                "these predictors have one category each, and so no coefficient to draw"
            )
        curves = terms[model.curve_terms]
        bounds = None
        notes = []
        if level is not None:
            field = "curves" if curves.any() else "coefficients"
            with using_threads(self._n_jobs):
                bounds = percentile_bounds(model, field, level, n_resamples, random_state)
            bounds = bounds[..., curves] if curves.any() else bounds[:, 1:][:, terms]
        effect = f"effect on {words(self.target)}"
        if baselines := model.baselines():
            notes.append(f"categories are measured from {listed(baselines)}")
        if not curves.any():
            return draw_terms(self.coefficients[terms], bounds, effect, notes, ax)
        across = f"percentile of {words(self.target)}" if self.method == "frechet" else "percentile"
        drawn = [owners[term] for term in model.curve_terms[curves]]
        functions = self.coefficient_functions.loc[:, curves]
        return draw_functions(functions, drawn, bounds, (across, effect), notes, ax)

    def _rows(self) -> pd.Index:
        return pd.Index(["(intercept)", *self.coefficients.index], tupleize_cols=False)

    def _panel(self) -> tuple[str, pd.DataFrame, str]:
        heading = f"Regression of {self.target!r} by {self.method} on {self.n_rows:,} rows"
        if dropped := len(self._given) - self.n_rows:
            heading += f"; {dropped:,} more have missing cells or no weight"
        table = pd.DataFrame(self._effects.coefficients, self._rows(), self.intercept.index)
        second = "r2_center" if self.r2_cv is None else "r2_cv"
        footer = f"r2 {self.r2:.4g}, {second} {getattr(self, second):.4g}, rmse {self.rmse:.4g}"
        if baselines := self._model.baselines():
            footer += f"\nCategories are measured from {listed(baselines)}."
        if self.method == "functional" and len(self._model.curve_terms):
            footer += "\nA distribution's figure is the effect of a shift; plot() shows the rest."
        if self._effects is not self._model:
            footer += "\nCoefficients allow for the cells' sampling noise, unless denoise=False."
        return heading, table, footer


def _predictor_names(
    frame: pd.DataFrame, predictors: Columns, weights: Weights, exclude: list[Hashable]
) -> list[Hashable]:
    try:
        return column_names(frame, predictors, weights, exclude)
    except (KeyError, ValueError) as error:
        error.args = (error.args[0].replace("columns=", "predictors="),)
        raise


def _read(
    frame: pd.DataFrame, target: Hashable, predictors: Columns, weights: Weights
) -> tuple[Table, set[Hashable]]:
    """The predictors and then the target; and the predictors that list their own categories."""
    if not pd.api.types.is_hashable(target):
        raise TypeError(f"the target is the name of one column; got a {type(target).__name__}")
    require_columns([target], frame.columns, "target")
    names = _predictor_names(frame, predictors, weights, [target])
    if target in names:
        raise ValueError(f"column {target!r} is the target; leave it out of predictors=")
    require_rows(frame)
    categoricals = {
        name
        for name, dtype in frame.dtypes.items()
        if name != target and (dtype.name == "category" or dtype.name.startswith("dictionary"))
    }
    return Table.read(frame, [*names, target], weights, as_labels=categoricals), categoricals


def _method(columns: Sequence[Column], method: str | None) -> str:
    *given, target = columns
    if not target.is_numeric:
        raise ValueError(
            f"the target {target.name!r} is a {target.content} column; to predict categories, "
            "use sym.classify"
        )
    contents = {column.content if column.is_numeric else "categories" for column in given}
    method = choose(
        "method", _usual_method(target.content, contents) if method is None else method, METHODS
    )
    for column in columns:
        allowed = METHODS[method].targets if column is target else METHODS[method].predictors
        if column.is_numeric and column.content not in allowed:
            to = "to_interval" if "interval" in allowed else "mean"
            remedy = f"convert it with .sym.{to}(), or " * (not column.plain)
            raise ValueError(
                f"{method!r} is not defined for {column.content} column {column.name!r}"
                f"{' as the target' * (column is target)}; {remedy}leave method= out"
            )
    if method == "two_component" and is_temporal(target.cells.dtype.element):
        raise TypeError(
            f"column {target.name!r} holds times, and histograms hold numbers; convert it to "
            "numbers, or convert the histograms with .sym.to_interval()"
        )
    return method


def _usual_method(target: str, predictors: set[str]) -> str:
    if target == "number" and predictors & {"histogram", "categories"}:
        return "functional"
    if target == "histogram" and predictors <= {"number", "categories"}:
        return "frechet"
    return "two_component" if "histogram" in {target, *predictors} else "center_range"


def _checked_penalty(penalty: float | None) -> float | None:
    if penalty is None or (
        isinstance(penalty, int | float | np.number) and 0 <= penalty < math.inf
    ):
        return penalty
    raise ValueError(f"penalty must be a finite number, 0 or more, or None; got {penalty!r}")


def _complete(table: Table) -> Table:
    complete = np.logical_and.reduce([column.present for column in table.columns])
    if not complete.any():
        emptiest = min(table.columns, key=lambda column: column.present.sum())
        raise ValueError(
            f"every row has a missing cell, most often in column {emptiest.name!r}; "
            "fill it, or leave it out"
        )
    return table if complete.all() else table.take(complete)
