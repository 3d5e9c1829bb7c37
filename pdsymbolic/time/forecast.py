"""Forecasts by the method that did best on each series' own past, one step ahead.

Every method is a level, smoothed at some rate, plus a share of the last error, plus a season. At
each step of the back-test, the rate, the share and the season are learnt from earlier steps only.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdsymbolic.maths import ragged
from pdsymbolic.runtime.errors import about_column, check_count, choose
from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.runtime.memory import require_memory
from pdsymbolic.table import Column, Columns
from pdsymbolic.time.clock import Clock, Season
from pdsymbolic.time.sums import Bounds, Decay
from pdsymbolic.time.vectors import Members, Vectors, vectors_of

METHODS = ("last", "barycenter", "smoothing", "autoregression", "seasonal")

#: A rate of 0 gives the barycentre of all earlier steps, and one of 1 the last step.
_RATES = np.array([0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 1])
#: A season seen `k` times counts `k / (k + doubt)`: a weak one is mostly noise at first.
_DOUBTS = (0, 8)
_SEASON_MEMORY = 0.98
#: The share of the history that is only learnt from, before the back-test starts.
_WARM_UP = 0.2
_MOST_CARRIED = 0.98


class _Fit(NamedTuple):
    """One way to forecast: its error at each step, and its vectors for the later times."""

    errors: np.ndarray
    later: np.ndarray


class Forecaster:
    """The series of a frame, ready to be back-tested and forecast."""

    def __init__(
        self, frame: pd.DataFrame, columns: Columns, season: Season, on: Hashable | None
    ) -> None:
        if not len(frame):
            raise ValueError("there are no rows to forecast from")
        self._clock = clock = Clock.read(frame, on)
        self._table, self._periods = clock.table(frame, columns), clock.periods(season)
        self._slots = clock.slots(clock.labels)

    def backtest(self) -> pd.DataFrame:
        lines = []
        for place, column in enumerate(self._table.columns):
            nowhere = np.empty((len(self._clock.timeline), 0), np.int64)
            for series, (fits, _) in enumerate(self._fits(column, _vectors(column), nowhere)):
                errors, best = _mean_errors(fits), _best(fits)
                for name, fit in fits.items():
                    own = errors[name], _ratio(errors[name], errors["last"]), len(fit.errors)
                    lines.append((series, place, name, *own, name == best))
        names = ["series", "place", "method", "error", "relative", "steps", "chosen"]
        found = pd.DataFrame(lines, columns=names).sort_values("series", kind="stable")
        series, places = (found.pop(name).to_numpy(np.int64) for name in names[:2])
        levels = [values for _, values in self._clock.keys(series).items()]
        levels += [self._table.names.to_flat_index()[places].rename("column"), found.pop("method")]
        return found.set_axis(pd.MultiIndex.from_arrays(levels))

    def forecast(self, steps: int, method: str) -> tuple[dict[Any, Any], pd.Index, dict[str, str]]:
        """The columns, their index, and a line on the back-test of each."""
        method = choose("method", method, ("auto", *METHODS))
        index = self._clock.following(check_count("steps", steps))
        slots = self._clock.slots(index.get_level_values(self._clock.level)).reshape(-1, steps)
        columns, reports = {}, {}
        for column in self._table.columns:
            with about_column(column.name):
                columns[column.name], reports[str(column.name)] = self._later(column, slots, method)
        return columns, index, reports

    def _later(self, column: Column, slots: np.ndarray, method: str) -> tuple[Any, str]:
        vectors, names, errors = _vectors(column), [], []
        later, known = np.zeros((*slots.shape, len(vectors.metric))), np.zeros(slots.shape, bool)
        for series, (fits, history) in enumerate(self._fits(column, vectors, slots)):
            if not fits:
                continue
            if (name := _best(fits) if method == "auto" else method) not in fits:
                raise ValueError(
                    "a seasonal forecast needs more than two whole seasons; give their length "
                    "with season=, or a longer history"
                )
            later[series], known[series] = vectors.repaired(fits[name].later, history), True
            names.append(name)
            errors.append([fits[name].errors, fits["last"].errors])
        cells = vectors.decode(later.reshape(slots.size, len(vectors.metric)), known.ravel())
        return vectors.finished(cells), _report(names, errors)

    def _fits(
        self, column: Column, vectors: Vectors, later: np.ndarray
    ) -> Iterator[tuple[dict[str, _Fit], np.ndarray]]:
        """For each series, its fits by method and its history. It has none if it has no cell."""
        present, unit = (
            column.present,
            column.unit if column.levels is None and column.is_numeric else 1,
        )
        for rows, own in zip(self._clock.timeline.slices, later, strict=True):
            what = f"a history of {rows.stop - rows.start:,} steps"
            size = 64 * (rows.stop - rows.start) * len(vectors.metric)
            require_memory(size, what, "forecast from the latest rows, or merge rare categories")
            history, slots = vectors.encode(rows)[present[rows]], self._slots[rows][present[rows]]
            series = _Series(history, slots, own, vectors.metric, unit)
            yield series.fits(self._periods) if len(history) else {}, history


def _vectors(column: Column) -> Vectors:
    return Members(column) if column.content == "set" else vectors_of(column)


def _mean_errors(fits: dict[str, _Fit]) -> dict[str, float]:
    return {name: fit.errors.mean() if len(fit.errors) else np.nan for name, fit in fits.items()}


def _best(fits: dict[str, _Fit]) -> str:
    """The method of least error; of those that tie, the simplest."""
    errors = _mean_errors(fits)
    return min(errors, key=errors.__getitem__, default="last")


def _ratio(error: float, last: float) -> float:
    return error / last if last else np.inf if error else 1.0


def _report(names: list[str], errors: list[list[np.ndarray]]) -> str:
    own, last = np.hstack([np.empty((2, 0)), *errors])
    if not len(own):
        return "too few cells for a back-test"
    counts = pd.Series(names).value_counts()
    chosen = (
        names[0]
        if len(counts) == 1
        else ", ".join(f"{n} in {c:,} series" for n, c in counts.items())
    )
    return (
        f"{chosen}: mean error {own.mean():.3g} over {len(own):,} steps, "
        f"against {last.mean():.3g} for same as last time"
    )


class _Series(NamedTuple):
    """The vectors of one series at their `slots`, to be forecast at the slots `later`."""

    history: np.ndarray
    slots: np.ndarray
    later: np.ndarray
    metric: np.ndarray
    unit: float

    def fits(self, periods: list[int]) -> dict[str, _Fit]:
        steps, slots = len(self.history), self.slots
        periods = [p for p in periods if p > 1 and slots[-1] - slots[0] >= 2 * p and steps > 4]
        # A season's first cycle is known only at its end, so it takes no part in any choice.
        known = max(1, int(np.searchsorted(slots, slots[0] + max(periods, default=0))))
        smoothed, corrected = self._smoothed(self.history, 0.0)
        seasonal = []
        for period in periods:
            past, later, seen, seen_later = self._season(period)
            for doubt in _DOUBTS:
                trust, trust_later = (k / np.maximum(k + doubt, 1) for k in (seen, seen_later))
                for each in self._smoothed(self.history - past * trust, later * trust_later):
                    seasonal += each
        families = smoothed[-1:], smoothed[:1], smoothed[1:], corrected, seasonal
        first = max(known, int(_WARM_UP * steps))
        return {
            name: _chosen_in_turn(family, known, first)
            for name, family in zip(METHODS, families, strict=True)
            if family
        }

    def _smoothed(self, history: np.ndarray, season: Any) -> tuple[list[_Fit], list[_Fit]]:
        """A fit for each rate: of the level alone, and with a share of the last error."""
        levels, last = np.zeros((2, len(_RATES), history.shape[1]))
        squares, products = np.zeros((2, len(_RATES), len(history)))
        _smooth(history / self.unit, self.metric.copy(), _RATES, levels, last, squares, products)
        waits = np.maximum(np.diff(self.slots, prepend=self.slots[0]), 1)
        before = np.pad(squares[:, :-1], [(0, 0), (1, 0)])
        # Least squares; two steps' worth of doubt keeps the first estimates near 0.
        sums, totals = ((part * (waits == 1)).cumsum(axis=1) for part in (products, before))
        totals += 2 * squares.cumsum(axis=1) / np.arange(1, len(history) + 1) + 1e-300
        shares = (sums / totals).clip(-_MOST_CARRIED, _MOST_CARRIED)
        carried = np.pad(shares[:, :-1], [(0, 0), (1, 0)]) ** waits
        corrected = (squares - 2 * carried * products + carried**2 * before).clip(0)
        # Each later step's expected error is carried on, and moves the level as a real one would.
        share, ahead = shares[:, -1:], np.maximum(self.later - self.slots[-1], 1)
        reach = share**ahead + _RATES[:, None] * (share - share**ahead) / (1 - share)
        flat = levels[:, None] * np.ones((len(ahead), 1))
        pairs = (squares, flat), (corrected, flat + reach[:, :, None] * last[:, None])
        plain, with_errors = (
            list(map(_Fit, np.sqrt(errors) * self.unit, later * self.unit + season))
            for errors, later in pairs
        )
        return plain, with_errors

    def _season(self, period: int) -> tuple[np.ndarray, ...]:
        """The season as known before each step, and at the later ones; and how often it was seen.

        It is the mean at a phase of how far steps lay from the mean of the cycle that they ended.
        """
        slots, steps = np.maximum.accumulate(self.slots), len(self.slots)
        ends = np.maximum(slots, slots[0] + period - 1)
        cycles = Bounds(*(np.searchsorted(slots, ends - side, "right") for side in (period, 0)))
        rests = self.history - cycles.sums(self.history) / (cycles.stops - cycles.starts)[:, None]
        phases = self.slots % period
        order, sizes = np.argsort(phases, kind="stable"), np.bincount(phases, minlength=period)
        offsets = ragged.offsets_of(sizes)
        means = Decay(np.full(steps, _SEASON_MEMORY)).means(offsets, rests[order], np.ones(steps))
        places = np.argsort(order)
        seen = places - offsets[phases]
        in_first_cycle = slots < slots[0] + period
        past = means[places - (seen > 0)]
        later = self.later % period
        return (
            past,
            means[offsets[later + 1] - 1],
            (seen + in_first_cycle)[:, None],
            sizes[later, None],
        )


def _chosen_in_turn(family: list[_Fit], known: int, first: int) -> _Fit:
    """From step `first` on, the errors of whichever member had done best since step `known`."""
    errors = np.array([fit.errors[known:] for fit in family])
    leaders = np.pad(errors.cumsum(axis=1), [(0, 0), (1, 0)]).argmin(axis=0)
    own = errors[leaders[:-1], np.arange(errors.shape[1])]
    return _Fit(own[first - known :], family[leaders[-1]].later)


@kernel
def _smooth(
    history: np.ndarray,
    metric: np.ndarray,
    rates: np.ndarray,
    levels: np.ndarray,
    last: np.ndarray,
    squares: np.ndarray,
    products: np.ndarray,
) -> None:
    """For each rate: the final level and error; each error's square, and product with the last."""
    for r in range(len(rates)):
        level, error = levels[r], last[r]
        for k in range(len(level)):
            level[k] = history[0, k]
        for t in range(1, len(history)):
            rate, square, product = max(rates[r], 1 / (t + 1)), 0.0, 0.0
            for k in range(len(level)):
                new = history[t, k] - level[k]
                square, product = (
                    square + metric[k] * new * new,
                    product + metric[k] * new * error[k],
                )
                level[k], error[k] = level[k] + rate * new, new
            squares[r, t], products[r, t] = square, product
