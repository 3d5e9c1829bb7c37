"""Histograms from a table of counts by bracket, as statistical offices and monitors publish it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pdsymbolic.arrays import HistogramArray
from pdsymbolic.arrays.edges import check_edges
from pdsymbolic.io.binned.brackets import (
    Bracket,
    are_counted,
    bounds_of,
    read_brackets,
    require_read,
    rising,
    whole_bounds_of,
)
from pdsymbolic.io.binned.counts import last_digit, sum_rows
from pdsymbolic.io.binned.ends import close_grid
from pdsymbolic.io.binned.labels import roles_of
from pdsymbolic.io.binned.layouts import difference, layouts, rows_alike
from pdsymbolic.io.binned.options import TableOptions, reject
from pdsymbolic.io.binned.totals import RowSums, weigh
from pdsymbolic.io.binned.vocabulary import AGE
from pdsymbolic.io.notices import warn_caller
from pdsymbolic.maths import ragged
from pdsymbolic.runtime.errors import listed

#: Some rows, their edges, and a new matrix of their counts with NaN for a blank.
_Block = tuple[np.ndarray | slice, np.ndarray, np.ndarray]


def histograms_of_table(
    labels: Sequence[Hashable], table: np.ndarray, withheld: np.ndarray, asked: TableOptions
) -> HistogramArray:
    """A row of `table` has a count for each label, NaN for a blank. It is not changed."""
    roles = roles_of(labels)
    if len(roles.totals) > 1:
        raise ValueError(f"{listed(labels[k] for k in roles.totals)} are all totals; keep one")
    if not roles.bins:
        raise ValueError(f"there is no bin among the labels [{listed(labels)}]; add the bins")
    counts = table if len(roles.bins) == len(labels) else table[:, roles.bins]
    valued = np.zeros(len(table))
    blank = np.ones(len(table), bool)
    groups = []
    arrays = []
    for rows, grid, masses in _blocks([labels[k] for k in roles.bins], counts, withheld, asked):
        valued[rows], blank[rows] = sum_rows(masses)
        ends = asked.ends_of(rows)
        if asked.cumulative and grid[1] >= 0:  # Prometheus does not write down the 0
            ends = ends._replace(bottom=np.where(np.isnan(ends.bottom), 0.0, ends.bottom))
        arrays.append(close_grid(grid, masses, ends))
        groups.append(rows)
    if arrays and len(arrays[0]) == len(table):
        cells = arrays[0]
    else:  # back into the order of the rows, of which some may have no bins
        order = pd.Index(np.concatenate([[], *groups])).get_indexer(np.arange(len(table)))
        cells = HistogramArray._concat_same_type([HistogramArray.from_cells([]), *arrays])
        cells = cells.take(order, allow_fill=True)
    if asked.cumulative:  # a row may lack a bucket, but a withheld one may be its last
        blank |= withheld
    unvalued = np.nansum(table[:, roles.unvalued], axis=1, dtype=float) if roles.unvalued else 0.0
    sums = RowSums(valued, unvalued, blank, withheld & blank, len(roles.bins), last_digit(counts))
    printed = table[:, roles.totals[0]].astype(np.float64) if roles.totals else None
    return weigh(cells, sums, printed, asked)


def _blocks(
    labels: Sequence[Hashable], counts: np.ndarray, withheld: np.ndarray, asked: TableOptions
) -> Iterator[_Block]:
    brackets = read_brackets(labels, asked.decimal)
    if asked.cumulative:
        yield from _cumulative_blocks(labels, brackets, counts, asked)
    elif any(b and b.low.is_infinite() and b.high == np.inf for b in brackets):
        raise ValueError(
            "a label such as '+Inf' belongs to buckets that each count everything below; "
            "pass cumulative=True"
        )
    elif asked.edges is not None:
        order, grid = _given_grid(brackets, asked.edges)
        yield slice(None), grid, _in_order(counts, order)
    else:
        read = require_read(labels, brackets)
        for rows, order, bins in layouts(read, counts, withheld, asked.index):
            grid, places = _joined_grid(bins, asked)
            masses = _in_order(counts[rows], order)
            if len(places) < len(grid) - 1:
                spaced = np.zeros((len(masses), len(grid) - 1))
                spaced[:, places] = masses
                masses = spaced
            yield rows, grid, masses


def _in_order(counts: np.ndarray, order: list[int]) -> np.ndarray:
    is_sorted = order == list(range(counts.shape[1]))
    return np.array(counts if is_sorted else counts[:, order], np.float64, order="C")


def _cumulative_blocks(
    labels: Sequence[Hashable],
    brackets: Sequence[Bracket | None],
    counts: np.ndarray,
    asked: TableOptions,
) -> Iterator[_Block]:
    """Each row has the buckets that it has counts for."""
    if asked.edges is not None:
        order, grid = _given_grid(brackets, asked.edges)
    elif nested := _nested_grid(read := require_read(labels, brackets)):
        order, grid = nested
        for place in np.flatnonzero(grid[2:] == grid[1:-1]):
            twins = order[place : place + 2]
            cause = f"the buckets {listed(labels[k] for k in twins)} have the same bound"
            reject(~np.isnan(counts[:, twins]).any(axis=1), asked.index, cause, "add them up")
    else:
        order = rising(read)
        grid, places = _joined_grid([read[k] for k in order], asked)
        order = np.repeat(order, np.diff(places, append=len(grid) - 1)).tolist()  # gaps are empty
    running = _in_order(counts, order)
    needs_top = asked.mean is None and np.isnan(asked.top).all()
    for rows, used in rows_alike(~np.isnan(running)):
        block = running[rows][:, used]
        if all(b and b.phrase.form == "above" for b in brackets):
            edges = np.append(grid[used], grid[-1])
            masses = difference(block[:, ::-1], asked.index[rows])[:, ::-1]
        else:
            edges = np.append(grid[0], grid[used + 1])
            masses = difference(block, asked.index[rows])
        if needs_top and edges[-1] == np.inf and len(edges) > 2:
            remedy = "close it at a plausible finite value with top="
            reject(masses[:, -1] > 0, asked.index[rows], "the top bin is open", remedy)
            edges = edges[:-1]
            masses = masses[:, :-1]
        yield rows, edges, np.ascontiguousarray(masses)


def _joined_grid(brackets: Sequence[Bracket], asked: TableOptions) -> tuple[np.ndarray, np.ndarray]:
    """The edges of rising brackets, with an empty bin in each gap, and the bin of each."""
    are_consecutive = len(brackets) > 1 and all(b.low - a.low == 1 for a, b in pairwise(brackets))
    are_codes = brackets[0].phrase.stem or not are_consecutive
    if are_codes and all(b.is_single for b in brackets) and not asked.discrete:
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
    grid[places] = lower
    grid[places + 1] = upper
    return grid, places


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
    bounds = (float(bracket.low), float(bracket.high))
    slack = 1.000001 * float(bracket.step)
    if bracket.is_single:
        return bool(
            np.isinf(bounds[0]) or low - 1e-9 * abs(low) <= bounds[0] <= high + 1e-9 * abs(high)
        )
    return all(
        np.isinf(bound) or np.isinf(edge) or abs(bound - edge) <= slack
        for bound, edge in zip(bounds, (low, high), strict=True)
    )
