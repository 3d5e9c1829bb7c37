"""Do groups of rows differ? PERMANOVA (Anderson, 2001), with a check of unequal spread."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.dissimilarity import Matrix, Model
from pdsymbolic.dissimilarity.matrix import by_measure, left_out_note
from pdsymbolic.dissimilarity.terms import Term
from pdsymbolic.inference import sizes
from pdsymbolic.inference.compare import adjust
from pdsymbolic.inference.grouping import Groups, read_groups
from pdsymbolic.inference.permutations import Permutations, p_values
from pdsymbolic.inference.squares import PairSquares, PointSquares
from pdsymbolic.maths.ragged import read_only
from pdsymbolic.runtime.frames import reject_blank_rows
from pdsymbolic.runtime.panels import Panel
from pdsymbolic.table import Weights
from pdsymbolic.table.moments import ratio
from pdsymbolic.table.table import column_names
from pdsymbolic.table.weights import read_weights

_LEVEL = 0.05
_UNEVEN = "The groups' rows differ in their numbers of records"


@dataclass(frozen=True, eq=False, repr=False)
class GroupTest(Panel):
    """Whether groups of rows differ by more than a shuffle of their labels would make them.

    Attributes
    ----------
    statistic : float
        The pseudo-F: the variance between groups over that within them.
    r2 : float
        The share of the sum of squares that lies between groups.
    p_value : float
        The share of the permutations, and of the data themselves, that reach the statistic.
    by_column : DataFrame
        `statistic`, `r2`, `p_value` and `p_adjusted` (Benjamini-Hochberg) of each column on its
        own. It has no rows if the test was of a matrix.
    by_group : DataFrame
        Each group's `size`, and its `spread`: the mean distance of its rows to its centre.
    spread_statistic, spread_p_value : float
        The test of equal spread (PERMDISP). Unequal spread can by itself make `p_value` small.
    permutations : int

    Examples
    --------
    >>> table = pd.DataFrame({"x": [*range(10), *range(20, 30)], "side": [*"a" * 10, *"b" * 10]})
    >>> result = table.sym.test("side", "wasserstein")
    >>> round(result.r2, 2), result.p_value
    (0.92, 0.001)
    """

    statistic: float
    r2: float
    p_value: float
    by_column: pd.DataFrame
    by_group: pd.DataFrame
    spread_statistic: float
    spread_p_value: float
    permutations: int
    _measures: list[str]
    _notes: list[str]

    def _panel(self) -> tuple[str, pd.DataFrame, str]:
        verdict = "differ" if self.p_value <= _LEVEL else "show no clear difference"
        lines = [
            f"{len(self.by_group):,} groups of {self.by_group['size'].sum():,} rows {verdict}: "
            f"F = {self.statistic:.4g}, R² = {self.r2:.3g}, p = {self.p_value:.3g} "
            f"({self.permutations:,} permutations)",
            *self._measures,
        ]
        spread = f"No clear difference in spread (p = {self.spread_p_value:.3g})."
        if self.spread_p_value <= _LEVEL:
            spreads = self.by_group["spread"][self.by_group["size"] > 1]
            spread = (
                f"Their spreads differ (p = {self.spread_p_value:.3g}), from {spreads.min():.3g} "
                f"in {spreads.idxmin()} to {spreads.max():.3g} in {spreads.idxmax()}"
                + ", which may be part of the difference" * (self.p_value <= _LEVEL)
                + "."
            )
        table = self.by_column if len(self.by_column) else self.by_group
        return "\n".join(lines), table, "\n".join(filter(None, [spread, *self._notes]))


@dataclass(frozen=True)
class _Design:
    """The rows that count: those of positive weight whose group and stratum are known."""

    rows: np.ndarray
    labels: np.ndarray
    groups: pd.Index
    strata: np.ndarray
    weights: np.ndarray
    columns: list[Any]
    note: str

    @classmethod
    def read(cls, data: Any, by: Groups, strata: Groups | None, weights: Weights) -> _Design:
        frame = None if isinstance(data, Matrix) else data
        codes, groups, used = read_groups(
            by, data.index, frame, "by=" if frame is data else "groups"
        )
        blocks = np.zeros(len(codes), np.int64)
        if strata is not None:
            blocks, _, more = read_groups(strata, data.index, frame, "strata=")
            used = [*used, *more]
        given = read_weights(weights, data.index, frame)
        given, known = np.ones(len(codes)) if given is None else given, (codes >= 0) & (blocks >= 0)
        rows = np.flatnonzero(known & (given > 0))
        labels, kept = pd.factorize(codes[rows], sort=True)
        if not 1 < len(kept) < len(rows):
            raise ValueError(
                f"the {len(rows):,} rows that count fall in {len(kept):,} group(s); a test takes "
                "two groups or more, and a group with several rows"
            )
        blocks = pd.factorize(blocks[rows])[0]
        if len(pd.unique(blocks * len(kept) + labels)) == blocks.max() + 1:
            raise ValueError(
                "each stratum holds one group only, so no labels can be exchanged; drop strata=, "
                "or pool the rows of each stratum and test those"
            )
        unknown = len(known) - known.sum()
        note = f"Left out {unknown:,} row(s) of unknown group or stratum." * bool(unknown)
        return cls(rows, labels, groups[kept], blocks, given[rows] / given[rows].max(), used, note)

    def between(self, squares: PointSquares | PairSquares, orders: Permutations) -> np.ndarray:
        """The sums of squares between groups: as they are, and then under each permutation."""
        labels, k = self.labels.astype(np.int32), len(self.groups)
        return orders.apply(lambda some: squares.between(np.array([labels[o] for o in some]), k))

    def pseudo_f(self, r2: Any, present: Any = slice(None)) -> float:
        """Infinite if nothing varies within groups, and NaN if there is nothing to compare."""
        size, k = len(self.labels[present]), len(pd.unique(self.labels[present]))
        if not 1 < k < size:
            return np.nan
        return float(r2 / (1 - r2) * (size - k) / (k - 1)) if r2 < 1 - 1e-14 else np.inf


@dataclass(frozen=True)
class _Found:
    """For all columns together, and then for each; `distances` are those to the groups' centres."""

    r2: np.ndarray
    p_values: np.ndarray
    distances: np.ndarray


def permanova_of_matrix(
    matrix: Matrix,
    groups: Groups,
    strata: Groups | None,
    weights: Weights,
    permutations: int,
    random_state: Any,
) -> GroupTest:
    """See `DissimilarityMatrix.test`."""
    design = _Design.read(matrix, groups, strata, weights)
    matrix = matrix if len(design.rows) == len(matrix) else matrix._take(design.rows)
    orders = Permutations(permutations, design.strata, random_state)
    found = _from_pairs(matrix.condensed(), design, orders)
    return _result(found, design, orders, {}, by_measure(matrix.measures), [])


def permanova(
    frame: pd.DataFrame,
    by: Groups,
    measure: Any,
    strata: Groups | None,
    weights: Weights,
    permutations: int,
    match_sizes: bool,
    random_state: Any,
    columns: Any,
    **options: Any,
) -> GroupTest:
    """See `DataFrame.sym.test`."""
    design, rng = _Design.read(frame, by, strata, weights), np.random.default_rng(random_state)
    names = column_names(frame, columns, weights, design.columns)
    if isinstance(measure, Mapping):
        measure = {**dict.fromkeys(names, "smooth_hellinger"), **measure}
    frame = frame if len(design.rows) == len(frame) else frame.take(design.rows)
    # Named columns are all compared; of the rest, those of ids are left out.
    frame = frame if columns is not None else frame[names]
    model = Model.fit(frame, measure, columns=None if columns is None else names, **options)
    reject_blank_rows(model.table.present, model.index)
    blocks, thin, note = _matched(model, design, rng) if match_sizes else (design.strata, None, "")
    orders = Permutations(permutations, blocks, rng)
    if thin is None:
        found = _from_model(model, design, orders)
    else:
        found = _from_model(model, design, Permutations(1, blocks, 0))
        found = replace(found, p_values=_from_model(thin, design, orders).p_values)
    present = {term.column.name: term.column.present for term in model.terms}
    notes = [note, left_out_note(model.left_out)]
    return _result(found, design, orders, present, by_measure(model.measures), notes)


def _matched(
    model: Model, design: _Design, rng: np.random.Generator
) -> tuple[np.ndarray, Model | None, str]:
    """The strata and, if need be, the thinned rows that make the test fair; and a note on them."""
    if (bands := sizes.size_bands(model.table, design.labels)) is None:
        return design.strata, None, ""
    finer = pd.factorize(design.strata * (bands.max() + 1) + bands)[0]
    note = f"{_UNEVEN}, so labels were exchanged only between rows that are about as noisy."
    if sizes.leaves_room(design.labels, design.strata, finer):
        return finer, None, note
    if (table := sizes.thinned(model.table, design.labels, rng)) is None:
        note += (
            " Few are, and intervals and sets grow with their records: use histograms and shares, "
            "or match_sizes=False."
        )
        return finer, None, note
    note = f"{_UNEVEN}, so the p-values are those of cells resampled to the smaller numbers."
    return design.strata, model.on(table), note


def _judged(between: np.ndarray, totals: np.ndarray, distances: np.ndarray) -> _Found:
    return _Found(np.minimum(ratio(between[0], totals), 1), p_values(between, totals), distances)


def _from_pairs(values: np.ndarray, design: _Design, orders: Permutations) -> _Found:
    squares = PairSquares(read_only(values), np.ones(len(design.rows), bool), design.weights)
    distances = squares.to_centres(design.labels, len(design.groups))
    return _judged(design.between(squares, orders), squares.totals, distances)


def _from_model(model: Model, design: _Design, orders: Permutations) -> _Found:
    if (coordinates := model.coordinates()) is not None:
        points = coordinates.matrix("leave that column out, or test a sample of the rows")
        squares = PointSquares(points, coordinates.offsets, model.table.present, design.weights)
        del points
        between, totals = design.between(squares, orders), squares.totals
        return _judged(
            np.column_stack([between.sum(axis=1), between]),
            np.append(totals.sum(), totals),
            squares.to_centres(design.labels, len(design.groups)),
        )
    whole = _from_pairs(model.condensed(), design, orders)

    def alone(term: Term) -> _Found:
        present = term.column.present
        values = replace(model, terms=[term]).take(present).condensed()
        squares = PairSquares(read_only(values), present, design.weights)
        return _judged(design.between(squares, orders), squares.totals, whole.distances)

    parts = [whole, *(map(alone, model.terms) if len(model.terms) > 1 else [whole])]
    r2, p = np.hstack([(part.r2, part.p_values) for part in parts])
    return _Found(r2, p, whole.distances)


def _spread(
    distances: np.ndarray, design: _Design, orders: Permutations
) -> tuple[np.ndarray, float, float]:
    """Each group's mean distance, the F of their ANOVA, and its p-value by permuting residuals."""
    labels, weights = design.labels, design.weights
    masses = np.bincount(labels, weights)
    means = np.bincount(labels, weights * distances) / masses
    between = masses @ (means - masses @ means / masses.sum()) ** 2
    residuals = (distances - means[labels])[:, None]
    squares = PointSquares(residuals, np.arange(2), np.ones(residuals.shape, bool), weights)
    (within,), rounding = squares.totals, 1e-14 * (weights @ distances**2)
    if between <= rounding or np.bincount(labels).max() < 3:  # two rows are always equally far
        return means, 0.0, 1.0
    shares = ratio(design.between(squares, orders)[:, 0], within * (within > rounding))
    shares[0] = between / (between + within)
    return means, design.pseudo_f(shares[0]), float(p_values(shares, 1.0))


def _result(
    found: _Found,
    design: _Design,
    orders: Permutations,
    present: dict[Any, np.ndarray],
    measures: list[str],
    notes: list[str],
) -> GroupTest:
    r2, p = found.r2[1:], found.p_values[1:]
    statistics = np.array(list(map(design.pseudo_f, r2, present.values())))
    by_column = pd.DataFrame(
        {"statistic": statistics, "r2": r2, "p_value": p, "p_adjusted": adjust(p)},
        pd.Index(list(present), name="column", tupleize_cols=False),
    )
    spreads, f, p_spread = _spread(found.distances, design, orders)
    by_group = pd.DataFrame({"size": np.bincount(design.labels), "spread": spreads}, design.groups)
    overall = design.pseudo_f(found.r2[0]), float(found.r2[0]), float(found.p_values[0])
    notes = [*notes, design.note]
    return GroupTest(*overall, by_column, by_group, f, p_spread, orders.count, measures, notes)
