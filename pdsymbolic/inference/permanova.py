"""Do groups of rows differ? PERMANOVA (Anderson, 2001), with a check of unequal spread."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdsymbolic.dissimilarity import Matrix, Model
from pdsymbolic.dissimilarity.matrix import by_measure
from pdsymbolic.inference import sizes
from pdsymbolic.inference.compare import adjust
from pdsymbolic.inference.grouping import Groups, read_groups
from pdsymbolic.inference.permutations import Permutations, outwards, p_values
from pdsymbolic.inference.squares import PairSquares, PointSquares
from pdsymbolic.maths.ragged import read_only
from pdsymbolic.runtime.frames import reject_blank_rows
from pdsymbolic.runtime.panels import Panel
from pdsymbolic.stats.noise import reliabilities
from pdsymbolic.stats.samples import content_order
from pdsymbolic.table import Weights
from pdsymbolic.table.moments import ratio
from pdsymbolic.table.roles import left_out_note
from pdsymbolic.table.table import column_names
from pdsymbolic.table.weights import read_weights

_LEVEL = 0.05
#: Bands of equal noise serve if they leave the labels this share of their freedom to move.
_LEAST_FREEDOM = 0.3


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
    left_out : dict
        The columns that were not compared, each with the reason.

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
    left_out: dict[Hashable, str]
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
        notes = [spread, *self._notes, left_out_note(self.left_out)]
        return "\n".join(lines), table, "\n".join(filter(None, notes))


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
        given = np.ones(len(codes)) if given is None else given
        known = (codes >= 0) & (blocks >= 0)
        rows = np.flatnonzero(known & (given > 0))
        labels, kept = pd.factorize(codes[rows], sort=True)
        if not 1 < len(kept) < len(rows):
            raise ValueError(
                f"the {len(rows):,} rows that count fall in {len(kept):,} group(s); a test takes "
                "two groups or more, and a group with several rows"
            )
        blocks = pd.factorize(blocks[rows], sort=True)[0]
        if len(pd.unique(blocks * len(kept) + labels)) == blocks.max() + 1:
            raise ValueError(
                "each stratum holds one group only, so no labels can be exchanged; drop strata=, "
                "or pool the rows of each stratum and test those"
            )
        unknown = len(known) - known.sum()
        note = f"Left out {unknown:,} row(s) of unknown group or stratum." * bool(unknown)
        return cls(rows, labels, groups[kept], blocks, given[rows] / given[rows].max(), used, note)

    def sorted(self, rows: np.ndarray) -> np.ndarray:
        """The rows by group, stratum and weight, and otherwise in the given order."""
        return rows[np.lexsort([self.weights[rows], self.strata[rows], self.labels[rows]])]

    def between(self, squares: PointSquares | PairSquares, orders: Permutations) -> np.ndarray:
        """The sums of squares between groups: as they are, and then under each permutation."""
        labels = self.labels.astype(np.int32)
        return orders.apply(lambda some: squares.between(labels[np.array(some)], len(self.groups)))

    def pseudo_f(self, r2: float, present: Any = slice(None)) -> float:
        """Infinite if nothing varies within groups, and NaN if there is nothing to compare."""
        size = len(self.labels[present])
        k = len(pd.unique(self.labels[present]))
        if not 1 < k < size:
            return np.nan
        return float(r2 / (1 - r2) * (size - k) / (k - 1)) if r2 < 1 - 1e-14 else np.inf


class _Found(NamedTuple):
    """For all columns together, and then for each; `distances` are those to the groups' centres."""

    r2: np.ndarray
    p_values: np.ndarray
    distances: np.ndarray
    orders: Permutations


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
    found = _permuted(matrix, design, permutations, np.random.default_rng(random_state))
    return _result(matrix, design, found, "")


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
    design = _Design.read(frame, by, strata, weights)
    names = column_names(frame, columns, weights, design.columns)
    if isinstance(measure, Mapping):
        measure = {**dict.fromkeys(names, "smooth_hellinger"), **measure}
    frame = frame if len(design.rows) == len(frame) else frame.take(design.rows)
    frame = frame if columns is not None else frame[names]
    model = Model.fit(frame, measure, columns=None if columns is None else names, **options)
    if not model.is_default:
        reject_blank_rows(model.table.present, model.index)
    rng = np.random.default_rng(random_state)
    fair, design, note = _matched(model, design, rng) if match_sizes else (model, design, "")
    found = _permuted(fair, design, permutations, rng)
    if fair is not model:
        found = found._replace(r2=_permuted(model, design, 1, rng).r2)
    return _result(model, design, found, note)


def _matched(model: Model, design: _Design, rng: np.random.Generator) -> tuple[Model, _Design, str]:
    """The rows and the strata that make the test fair to rows of few records, and a note."""
    bands = sizes.noise_bands(-np.log(reliabilities(model.table)))
    if not bands.any():
        return model, design, ""
    strata = pd.factorize(design.strata * (bands.max() + 1) + bands)[0]
    banded = replace(design, strata=strata)
    note = "Labels were exchanged only between rows whose counts make them about as noisy."
    freedom = sizes.freedom(design.labels, design.strata)
    if sizes.freedom(design.labels, strata) >= _LEAST_FREEDOM * freedom:
        return model, banded, note
    rows = design.sorted(_content_order(model))
    table = sizes.thinned(model.table.take(rows), design.labels[rows], rng)
    if table is None:
        remedy = "test a frame of histograms and shares, or pass match_sizes=False"
        return model, banded, f"{note} Few are, so the test has little power: {remedy}."
    note = "The p-values and spreads are those of cells resampled to the smallest group's counts."
    return model.on(table.take(rows.argsort())), design, note


def _content_order(source: Model | Matrix) -> np.ndarray:
    if isinstance(source, Matrix):
        return source._label_order()
    return content_order([column.cells for column in source.columns])


def _squares(source: Model | Matrix, weights: np.ndarray) -> Iterator[PointSquares | PairSquares]:
    """Those of all columns together, and then of each; one matrix at a time."""
    if isinstance(source, Model) and (coordinates := source.coordinates()) is not None:
        points = coordinates.matrix("leave that column out, or test a sample of the rows")
        yield PointSquares(points, coordinates.offsets, source.table.present, weights)
        return
    yield PairSquares(read_only(source.condensed()), np.ones(len(source), bool), weights)
    if isinstance(source, Model) and len(source.terms) > 1:
        for term in source.terms:
            present = term.column.present
            values = replace(source, terms=[term]).take(present).condensed()
            yield PairSquares(read_only(values), present, weights)


def _permuted(
    source: Model | Matrix, design: _Design, count: int, rng: np.random.Generator
) -> _Found:
    r2 = []
    found = []
    for squares in _squares(source, design.weights):
        if not found:
            distances = squares.to_centres(design.labels, len(design.groups))
            rows = outwards(distances, design.sorted(_content_order(source)))
            orders = Permutations(count, rows, design.strata, rng)
        between = design.between(squares, orders)
        r2.append(np.minimum(ratio(between[0], squares.totals), 1))
        found.append(p_values(between, squares.totals))
    return _Found(np.hstack(r2), np.hstack(found), distances, orders)


def _spread(found: _Found, design: _Design) -> tuple[np.ndarray, float, float]:
    """Each group's mean distance, the F of their ANOVA, and its p-value by permuting residuals."""
    labels, weights, distances = design.labels, design.weights, found.distances
    masses = np.bincount(labels, weights)
    means = np.bincount(labels, weights * distances) / masses
    between = masses @ (means - masses @ means / masses.sum()) ** 2
    residuals = (distances - means[labels])[:, None]
    squares = PointSquares(residuals, np.arange(2), np.ones(residuals.shape, bool), weights)
    within, rounding = squares.totals[0], 1e-14 * (weights @ distances**2)
    if between <= rounding or np.bincount(labels).max() < 3:  # two rows are always equally far
        return means, 0.0, 1.0
    shares = ratio(design.between(squares, found.orders)[:, 0], within * (within > rounding))
    shares[0] = between / (between + within)
    return means, design.pseudo_f(shares[0]), float(p_values(shares, 1.0))


def _result(source: Model | Matrix, design: _Design, found: _Found, note: str) -> GroupTest:
    columns = [term.column for term in getattr(source, "terms", [])]
    places = np.arange(len(found.r2) - len(columns), len(found.r2))
    names = pd.Index([column.name for column in columns], name="column", tupleize_cols=False)
    by_column = pd.DataFrame({"r2": found.r2[places], "p_value": found.p_values[places]}, names)
    statistics = map(design.pseudo_f, found.r2[places], (column.present for column in columns))
    by_column.insert(0, "statistic", np.fromiter(statistics, float))
    by_column["p_adjusted"] = adjust(found.p_values[places])
    spreads, *spread_test = _spread(found, design)
    return GroupTest(
        design.pseudo_f(found.r2[0]),
        float(found.r2[0]),
        float(found.p_values[0]),
        by_column,
        pd.DataFrame({"size": np.bincount(design.labels), "spread": spreads}, design.groups),
        *spread_test,
        found.orders.count,
        dict(getattr(source, "left_out", {})),
        by_measure(source.measures),
        [note, design.note],
    )
