"""Histograms from a table of counts by bracket, as statistical offices and monitors publish it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import is_hashable, is_list_like, is_number

from pdsymbolic.arrays import HistogramArray
from pdsymbolic.arrays.edges import check_edges
from pdsymbolic.io.binned.brackets import (
    Bracket,
    are_counted,
    bounds_of,
    overlap,
    read_brackets,
    require_read,
    rising,
    whole_bounds_of,
)
from pdsymbolic.io.binned.counts import last_digit, read_counts, sum_rows
from pdsymbolic.io.binned.cumulative import difference
from pdsymbolic.io.binned.ends import OpenEnds, close_grid
from pdsymbolic.io.binned.labels import are_bins, roles_of
from pdsymbolic.io.binned.totals import RowSums, agree, weigh
from pdsymbolic.io.binned.vocabulary import AGE
from pdsymbolic.io.notices import warn_caller
from pdsymbolic.maths import ragged
from pdsymbolic.runtime.errors import choose, listed, reject_rows, require_columns
from pdsymbolic.runtime.frames import one_column
from pdsymbolic.table.align import one_per_row

#: One number for all rows, a column's name, a Series matched by row label, or a number a row.
PerRow: TypeAlias = "float | Hashable | pd.Series | ArrayLike"


class TableOptions(NamedTuple):
    """What the caller says about one variable."""

    name: Hashable
    kind: str | None = None
    edges: ArrayLike | None = None
    ends: OpenEnds = OpenEnds()
    cumulative: bool = False
    discrete: bool | None = None
    total: np.ndarray | None = None
    sample_size: np.ndarray | None = None
    decimal: str | None = None

    @property
    def asks_for_bins(self) -> bool:
        bottom, top, mean = self.ends
        closes = not (np.isnan(bottom).all() and np.isnan(top).all() and mean is None)
        return closes or self.edges is not None or self.cumulative or bool(self.discrete)

    def kind_of(self, labels: Sequence[Hashable]) -> str:
        if self.kind is not None:
            return choose("kind", self.kind, ("histogram", "modal", "set"))
        return "histogram" if self.asks_for_bins or are_bins(labels, self.decimal) else "modal"


def _per_row(option: str, value: Any, rows: pd.DataFrame, decimal: str | None) -> np.ndarray:
    """A number for each row, NaN where it has none; or just one, as an array of no dimension."""
    if value is None or is_number(value):
        return np.array(np.nan if value is None else value, np.float64)
    if not is_list_like(value) or (is_hashable(value) and value in rows.columns):
        require_columns([value], rows.columns, f"{option}=")
        value = one_column(rows, value)
    return read_counts(one_per_row(value, rows.index, f"{option}="), decimal)[0]


def options_for(name: Hashable, options: Mapping[str, Any]) -> dict[str, Any]:
    """One variable's options, of which each may be a dict by variable."""
    return {role: o.get(name) if isinstance(o, Mapping) else o for role, o in options.items()}


def table_options(
    name: Hashable, rows: pd.DataFrame, options: Mapping[str, Any], decimal: str | None
) -> TableOptions:
    """From the options of `from_wide` or `from_long`, with a number for each of the `rows`."""

    def each(option: str) -> np.ndarray | None:
        given = options.get(option)
        return None if given is None else np.full(len(rows), _per_row(option, given, rows, decimal))

    bottom, top = (_per_row(end, options[end], rows, decimal) for end in ("bottom", "top"))
    if options["discrete"] and (options["edges"] is not None or options["cumulative"]):
        raise ValueError("discrete=True goes with neither edges= nor cumulative=; leave one out")
    return TableOptions(
        name=name,
        discrete=options["discrete"],
        kind=options["kind"],
        edges=options["edges"],
        ends=OpenEnds(bottom, top, each("mean")),
        cumulative=bool(options["cumulative"]),
        total=each("total"),
        sample_size=each("count" if "count" in options else "sample_size"),
        decimal=decimal,
    )


def histograms_of_table(
    labels: Sequence[Hashable], table: np.ndarray, withheld: np.ndarray, asked: TableOptions
) -> HistogramArray:
    """A row of `table` has a count for each label, NaN for a blank. It is not changed."""
    roles = roles_of(labels)
    if len(roles.totals) > 1:
        raise ValueError(f"{listed(labels[k] for k in roles.totals)} are all totals; keep one")
    if not roles.bins:
        raise ValueError(f"there is no bin among the labels [{listed(labels)}]; add the bins")
    total = asked.total
    if total is None and roles.totals:
        total = table[:, roles.totals[0]].astype(np.float64)
    counts = table if len(roles.bins) == len(labels) else table[:, roles.bins]
    masses, grid, places = _lay_out([labels[k] for k in roles.bins], counts, asked)
    valued, blank = sum_rows(masses)
    unvalued = np.nansum(table[:, roles.unvalued], axis=1, dtype=float) if roles.unvalued else 0.0
    sums = RowSums(valued, unvalued, blank, withheld & blank, len(places), last_digit(counts))
    if len(grid) - 1 > len(places):
        masses, filled = np.zeros((len(table), len(grid) - 1)), masses
        masses[:, places] = filled
    ends = asked.ends
    if asked.cumulative:  # as in Prometheus, where neither end is written down
        if grid[1] >= 0:
            ends = ends._replace(bottom=np.where(np.isnan(ends.bottom), 0.0, ends.bottom))
        is_open = grid[-1] == np.inf and ends.mean is None and np.isnan(ends.top).all()
        if is_open and len(grid) > 2 and not masses[:, -1].any():
            grid, masses = grid[:-1], masses[:, :-1].copy()
    return weigh(close_grid(grid, masses, ends), sums, total, asked.sample_size)


def _lay_out(
    labels: Sequence[Hashable], counts: np.ndarray, asked: TableOptions
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A new matrix of each bracket's count in rising order, the edges, and each bracket's bin."""
    brackets = read_brackets(labels, asked.decimal)
    endless = any(b and b.low.is_infinite() and b.high == np.inf for b in brackets)
    if endless and not asked.cumulative:
        raise ValueError(
            "a label such as '+Inf' belongs to buckets that each count everything below; "
            "pass cumulative=True"
        )
    places = np.arange(len(labels))
    if asked.edges is not None:
        order, grid = _given_grid(brackets, asked.edges)
    else:
        read = require_read(labels, brackets)
        if asked.cumulative and (nested := _nested_grid(read)):
            order, grid = nested
        else:
            order = _without_subtotals(read, counts)
            grid, places = _joined_grid([read[k] for k in order], asked)
    is_sorted = order == list(range(len(labels)))
    masses = np.array(counts if is_sorted else counts[:, order], np.float64, order="C")
    if (last := brackets[order[-1]]) and last.is_rest and len(order) > 1:
        reject_rows(
            np.isnan(masses[:, -2]) & (masses[:, -1] > 0),
            f"{last.label!r} starts earlier than in other rows, since the bin below it is blank,",
            "read those rows apart, without their blank bins",
        )
    if asked.cumulative and all(b and b.phrase.form == "above" for b in brackets):
        difference(masses[:, ::-1], -grid[-2::-1])
    elif asked.cumulative:
        difference(masses, grid[1:])
    return masses, grid, places


def _joined_grid(brackets: Sequence[Bracket], asked: TableOptions) -> tuple[np.ndarray, np.ndarray]:
    """The edges of rising brackets, with an empty bin in each gap, and the bin of each."""
    if (
        not asked.discrete
        and all(b.is_single for b in brackets)
        and (
            len(brackets) < 2
            or brackets[0].phrase.stem
            or any(b.low - a.low != 1 for a, b in pairwise(brackets))
        )
    ):
        raise ValueError(
            f"the labels {listed(b.label for b in brackets)} do not say where their bins start "
            "and end; give edges=, or for counts up to each, cumulative=True; or if they are the "
            "values themselves, discrete=True"
        )
    discrete = asked.discrete
    if discrete is None:
        discrete = not asked.cumulative and are_counted(brackets)
        if discrete and AGE.search(str(asked.name)):
            warn_caller(
                f"the labels {listed(b.label for b in brackets)} are read as exact whole numbers; "
                "pass discrete=False if 1 means from 1 up to 2, as for ages, or else discrete=True"
            )
    lower, upper = (whole_bounds_of if discrete else bounds_of)(brackets)
    places = np.arange(len(brackets)) + ragged.offsets_of(lower[1:] > upper[:-1])
    grid = np.empty(places[-1] + 2)
    grid[places], grid[places + 1] = lower, upper
    return grid, places


def _without_subtotals(brackets: Sequence[Bracket], counts: np.ndarray) -> list[int]:
    """The rising positions of all but those brackets that others make up, counts included."""
    order = rising(brackets)
    if not any(overlap(brackets[a], brackets[b]) for a, b in pairwise(order)):
        return order
    low, high = np.array([(b.low, b.high) for b in brackets], float).T

    def within(k: int, among: np.ndarray) -> np.ndarray:
        starts_inside = (low[among] < high[k]) | ((low[among] == high[k]) & brackets[k].holds_high)
        return among[
            (low[among] >= low[k]) & (high[among] <= high[k]) & starts_inside & (among != k)
        ]

    finest = np.array([k for k in order if len(within(k, np.array(order))) < 2], int)
    for k in set(order) - set(finest.tolist()):
        parts = within(k, finest)
        if (
            len(parts) < 2
            or low[parts[0]] != low[k]
            or high[parts[-1]] + float(brackets[k].step) < high[k]
        ):
            return order
        sums = np.nansum(counts[:, parts], axis=1, dtype=float)
        reject_rows(
            ~agree(sums, counts[:, k], len(parts)),
            f"the bin {brackets[k].label!r} overlaps others, and is not their sum,",
            "leave out either it or them",
        )
    return finest.tolist()


def _nested_grid(brackets: Sequence[Bracket]) -> tuple[list[int], np.ndarray] | None:
    """The order and edges of labels that all reach down, or all up, as `le` buckets do."""
    if all(b.phrase.form == "above" for b in brackets):
        order = rising(brackets)
        grid = [*(brackets[k].low for k in order), np.inf]
    else:
        lows = {b.low for b in brackets if not b.is_single}
        if len(lows) > 1:
            return None
        order = sorted(range(len(brackets)), key=lambda k: brackets[k].high)
        grid = [min(lows, default=-np.inf), *(brackets[k].high for k in order)]
    return order, np.array(grid, float)


def _given_grid(
    brackets: Sequence[Bracket | None], edges: ArrayLike
) -> tuple[list[int], np.ndarray]:
    """The order of the labels on given edges, which must agree with what they say."""
    grid = check_edges(edges, open_ends=True)
    if len(grid) != len(brackets) + 1:
        raise ValueError(f"{len(brackets)} bins need {len(brackets) + 1} edges; got {len(grid)}")
    given = list(range(len(brackets)))
    read = [bracket for bracket in brackets if bracket]
    order = rising(read) if len(read) == len(brackets) else given

    def misfits(unit: float) -> list[Bracket]:
        bins = zip(order, grid[:-1] * unit, grid[1:] * unit, strict=True)
        return [b for k, low, high in bins if (b := brackets[k]) and not _fits(b, low, high)]

    # The edges may be in thousands where the labels are not, or the other way round.
    if not all(misfits(unit) for unit in (1, 1e3, 1e-3, 1e6, 1e-6)):
        return order, grid
    if all(b.is_single for b in read):  # mere codes, such as 1, 2, 3 or B19001_002E
        if read[0].phrase.stem or len(read) < len(brackets):
            return given, grid
        if all(read[b].low - read[a].low == 1 for a, b in pairwise(order)):
            return order, grid
    raise ValueError(
        f"the labels {listed(b.label for b in misfits(1))} disagree with the edges "
        f"{listed(grid, 20)}; correct the edges, or rename the labels"
    )


def _fits(bracket: Bracket, low: float, high: float) -> bool:
    bounds, slack = (float(bracket.low), float(bracket.high)), 1.000001 * float(bracket.step)
    if bracket.is_single:
        return bool(
            np.isinf(bounds[0]) or low - 1e-9 * abs(low) <= bounds[0] <= high + 1e-9 * abs(high)
        )
    return all(
        np.isinf(bound) or np.isinf(edge) or abs(bound - edge) <= slack
        for bound, edge in zip(bounds, (low, high), strict=True)
    )


def histograms_of_bins(
    rows: np.ndarray,
    count: int,
    lower: np.ndarray,
    upper: np.ndarray,
    masses: np.ndarray,
    merge_points: bool,
) -> HistogramArray:
    """`count` histograms from their bins in any order.

    Gaps become empty bins. Repeated bins add up; repeated point masses only with `merge_points`.
    """
    order = np.lexsort((upper, lower, rows))
    rows, lower, upper, masses = rows[order], lower[order], upper[order], masses[order]
    first = np.diff(rows, prepend=-1) > 0
    new = first | (lower != np.roll(lower, 1)) | (upper != np.roll(upper, 1))
    new |= (lower == upper) & (not merge_points)
    masses = np.bincount(np.cumsum(new) - 1, masses)
    rows, lower, upper, first = rows[new], lower[new], upper[new], first[new]
    overlapping = np.zeros(len(order), bool)
    overlapping[order[new]] = ~first & (lower < np.roll(upper, 1))
    reject_rows(overlapping, "a bin that overlaps another", "leave out totals and subtotals")
    gaps = ~first & (lower > np.roll(upper, 1))
    offsets = ragged.offsets_of(np.bincount(rows, 1 + gaps, count).astype(np.int64))
    places = np.arange(len(rows)) + np.cumsum(gaps)
    probs, edges = np.zeros(offsets[-1]), np.empty(offsets[-1] + np.count_nonzero(first))
    probs[places] = masses
    places += np.cumsum(first) - 1
    edges[places], edges[places + 1] = lower, upper
    edge_offsets = offsets + ragged.offsets_of(offsets[1:] > offsets[:-1])
    return HistogramArray.from_checked_rows(edge_offsets, edges, offsets, probs)
