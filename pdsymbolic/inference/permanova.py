"""Do groups of rows differ? PERMANOVA (Anderson, 2001), with a check of unequal spread."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from pdsymbolic.dissimilarity import Matrix, Model
from pdsymbolic.dissimilarity.matrix import by_measure, noise_levels
from pdsymbolic.inference import sizes
from pdsymbolic.inference.compare import adjust
from pdsymbolic.inference.grouping import Groups, read_groups
from pdsymbolic.inference.permutations import Permutations, outwards, p_values
from pdsymbolic.inference.squares import PairSquares, PointSquares, Squares
from pdsymbolic.maths.ragged import read_only
from pdsymbolic.runtime.frames import reject_blank_rows
from pdsymbolic.runtime.panels import Panel
from pdsymbolic.stats.samples import content_order
from pdsymbolic.table import Weights
from pdsymbolic.table.moments import ratio
from pdsymbolic.table.roles import left_out_note
from pdsymbolic.table.table import column_names
from pdsymbolic.table.weights import read_weights

Rows: TypeAlias = Model | Matrix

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
        Of the groups having one centre, whatever their spreads.
    by_column : DataFrame
        `statistic`, `r2`, `p_value` and `p_adjusted` (Benjamini-Hochberg) of each column on its
        own. It has no rows if the test was of a matrix.
    by_group : DataFrame
        Each group's `size`, and its `spread`: the mean distance of its rows to its centre.
    spread_statistic, spread_p_value : float
        The test of equal spread (PERMDISP).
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
                f"in {spreads.idxmin()} to {spreads.max():.3g} in {spreads.idxmax()}."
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
    #: Shuffles mix the groups' spreads, which misleads if their sizes differ.
    needs_welch: bool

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
                "a test takes two groups or more, and a group with several rows; got "
                f"{len(kept):,} group(s) of {len(rows):,} row(s) in all"
            )
        blocks = pd.factorize(blocks[rows], sort=True)[0]
        if len(pd.unique(blocks * len(kept) + labels)) == blocks.max() + 1:
            raise ValueError(
                "each stratum holds one group only, so no labels can be exchanged; drop strata=, "
                "or pool the rows of each stratum and test those"
            )
        unknown = len(known) - known.sum()
        note = f"Left out {unknown:,} row(s) of unknown group or stratum." * bool(unknown)
        given = given[rows] / given[rows].max()
        needs_welch = strata is None and bool(np.ptp(np.bincount(labels)))
        return cls(rows, labels, groups[kept], blocks, given, used, note, needs_welch)

    def sorted(self, rows: np.ndarray) -> np.ndarray:
        """The rows by group, stratum and weight, and otherwise in the given order."""
        return rows[np.lexsort([self.weights[rows], self.strata[rows], self.labels[rows]])]

    def test(self, squares: Squares, orders: Permutations) -> tuple[np.ndarray, np.ndarray]:
        """The shares of the sums of squares that lie between groups, and their p-values."""
        labels = self.labels.astype(np.int32)
        found = orders.apply(lambda some: squares.between(labels[np.array(some)], len(self.groups)))
        between = found[:, 0]
        statistics = ratio(between, abs(between) + found[:, 1])  # rises with F2, and is bounded
        return np.minimum(ratio(between[0], squares.totals), 1), p_values(statistics)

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
    match_sizes: bool,
    random_state: Any,
) -> GroupTest:
    """See `DissimilarityMatrix.test`."""
    design = _Design.read(matrix, groups, strata, weights)
    matrix = matrix if len(design.rows) == len(matrix) else matrix._take(design.rows)
    return _tested(matrix, design, permutations, match_sizes, random_state)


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
    return _tested(model, design, permutations, match_sizes, random_state)


def _matched(source: Rows, design: _Design, rng: np.random.Generator) -> tuple[Rows, _Design, str]:
    """The rows and the strata that make the test fair to rows of few records, and a note."""
    model = source if isinstance(source, Model) else source._model
    noise = noise_levels(source.table) if isinstance(source, Model) else source._noise_levels()
    if not (bands := sizes.noise_bands(noise)).any():
        return source, design, ""
    banded = replace(design, strata=pd.factorize(design.strata * len(bands) + bands)[0])
    note = "Labels were exchanged only between rows whose counts make them about as noisy."
    freedom = sizes.freedom(design.labels, design.strata)
    if sizes.freedom(design.labels, banded.strata) >= _LEAST_FREEDOM * freedom:
        return source, banded, note
    if model is not None:
        rows = design.sorted(_content_order(model))
        if table := sizes.thinned(model.table.take(rows), design.labels[rows], rng):
            note = "P-values and spreads are of cells resampled to the smallest group's counts."
            return model.on(table.take(rows.argsort())), design, note
    remedy = "test a frame of histograms and shares, or pass match_sizes=False"
    return source, banded, f"{note} Few are, so the test has little power: {remedy}."


def _content_order(source: Rows) -> np.ndarray:
    if isinstance(source, Matrix):
        return source._label_order()
    return content_order([column.cells for column in source.columns])


def _squares(source: Rows, weights: np.ndarray) -> Iterator[PointSquares | PairSquares]:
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


def _permuted(source: Rows, design: _Design, count: int, rng: np.random.Generator) -> _Found:
    tests: list[tuple[np.ndarray, np.ndarray]] = []
    for squares in _squares(source, design.weights):
        if not tests:
            distances = squares.to_centres(design.labels, len(design.groups))
            rows = outwards(distances, design.sorted(_content_order(source)))
            orders = Permutations(count, rows, design.strata, rng)
        r2, found = design.test(squares, orders)
        if design.needs_welch:
            found = np.maximum(found, squares.welch_p_values(design.labels, rows))
        tests.append((r2, found))
    r2, found = np.hstack(tests)
    return _Found(r2, found, distances, orders)


def _spread_test(found: _Found, design: _Design) -> tuple[float, float]:
    """PERMDISP: the F and the p-value of the distances to the centres, within strata."""
    labels = design.labels
    weights = design.weights
    present = np.bincount(labels)[labels] > 2  # two rows are always equally far from their centre
    if len(pd.unique(labels[present])) < 2:
        return 0.0, 1.0
    # A row draws its centre towards itself, and more so in a small group (Stier et al., 2013).
    shares = weights / np.bincount(labels, weights)[labels]
    kept = 1 - 2 * shares + np.bincount(labels, shares**2)[labels]
    distances = np.sqrt(ratio(found.distances**2, kept.clip(0)))
    masses = weights * present
    usual = ratio(
        np.bincount(design.strata, masses * distances), np.bincount(design.strata, masses)
    )
    residuals = (distances - usual[design.strata])[:, None]
    squares = PointSquares(residuals, np.arange(2), present[:, None], weights)
    if squares.totals[0] <= 1e-14 * (masses @ distances**2):
        return 0.0, 1.0
    r2, p_value = design.test(squares, found.orders)
    return design.pseudo_f(r2[0], present), float(p_value[0])


def _tested(
    source: Rows, design: _Design, count: int, match_sizes: bool, random_state: Any
) -> GroupTest:
    rng = np.random.default_rng(random_state)
    fair, design, note = _matched(source, design, rng) if match_sizes else (source, design, "")
    found = _permuted(fair, design, count, rng)
    if fair is not source:
        found = found._replace(r2=_permuted(source, design, 1, rng).r2)
    columns = [term.column for term in getattr(source, "terms", [])]
    places = np.arange(len(found.r2) - len(columns), len(found.r2))
    names = pd.Index([column.name for column in columns], name="column", tupleize_cols=False)
    by_column = pd.DataFrame({"r2": found.r2[places], "p_value": found.p_values[places]}, names)
    statistics = map(design.pseudo_f, found.r2[places], (column.present for column in columns))
    by_column.insert(0, "statistic", np.fromiter(statistics, float))
    by_column["p_adjusted"] = adjust(found.p_values[places])
    masses = np.bincount(design.labels, design.weights)
    spreads = np.bincount(design.labels, design.weights * found.distances) / masses
    return GroupTest(
        design.pseudo_f(found.r2[0]),
        float(found.r2[0]),
        float(found.p_values[0]),
        by_column,
        pd.DataFrame({"size": np.bincount(design.labels), "spread": spreads}, design.groups),
        *_spread_test(found, design),
        found.orders.count,
        dict(getattr(source, "left_out", {})),
        by_measure(source.measures),
        [note, design.note],
    )
