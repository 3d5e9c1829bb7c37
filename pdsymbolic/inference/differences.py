"""How the cells of a column differ from their partners, in numbers and in words."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from pdsymbolic.arrays import wording
from pdsymbolic.arrays.tally import Tally
from pdsymbolic.inference.missing import group_counts, record_weights
from pdsymbolic.inference.two_samples import Gaps, compare_bins, compare_categories, compare_shares
from pdsymbolic.runtime.threads import run_tasks, spans
from pdsymbolic.table import Column

_ROWS_PER_TASK = 8192
_LEVELS = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
#: The weight of the missing share in a test, beside that of the strongest pattern in the values.
_MISSING_WEIGHT = 0.6
#: A part of a difference is named if it has a p-value below this, or the lower one of the two.
_WORTH_NAMING = 0.005
_WEIGHT_LIFT = 3.0  # from simulations with lognormal weights
_NO_COUNTS = "; not tested without counts: attach them with sym.with_counts()"


def difference_of(own: Column, other: Column, partners: np.ndarray) -> Difference:
    """Row `i` of `own` against row `partners[i]` of `other`."""
    # Contents differ only among numbers, intervals and histograms, which all have a range.
    content = own.content if own.content == other.content else "interval"
    return _BY_CONTENT[content](own, other, partners)


class Difference:
    """`distance`, `shift` and `p_value` of each pair. A subclass measures and describes."""

    #: Why cells of this kind cannot be tested, if they cannot.
    untested = ""

    def __init__(self, own: Column, other: Column, partners: np.ndarray) -> None:
        self._own, self._other, self._partners = own, other, partners
        self._element = own.cells.dtype.element
        self._present = own.present, other.present[partners]
        both = self._present[0] & self._present[1]
        tallies = own.cells.known_tally(), other.cells.known_tally().select(partners)
        n, m = (tally.effective_count() for tally in tallies)
        counted = both & (n > 0) & (m > 0)
        self.shift, self._gaps = np.full(len(both), np.nan), Gaps.zeros(len(both))
        n, m = np.where(counted, n, 1.0), np.where(counted, m, 1.0)
        # The squared coefficient of variation of the weights of each pair's records.
        records = tallies[0].count + tallies[1].count
        self._unevenness = np.where(counted & (records > 0), records / (n + m) - 1, 0).clip(0, 2)
        self._measure(n, m)
        self._gaps.peak[:] /= 1 + self._unevenness / 2  # one heavy record can make a gap
        self.distance = np.where(both, self._gaps.distance, np.nan)
        self.distance[self.distance < 1e-13 * (own.span if own.is_numeric else 1)] = 0
        self.p_value = np.full(len(both), np.nan)
        self._missing, self._missing_squares = np.zeros((2, len(both))), np.zeros(len(both))
        if not self.untested:
            self._test(counted, both, *tallies)

    def _measure(self, n: np.ndarray, m: np.ndarray) -> None:
        """Fill `_gaps` and `shift`, for cells of these effective counts."""
        raise NotImplementedError

    def _describe(self, rows: np.ndarray) -> np.ndarray:
        """What differs between the values of these pairs."""
        raise NotImplementedError

    def _run(self, work: Callable[[int, int], None]) -> None:
        run_tasks(lambda span: work(*span), spans(len(self._partners), _ROWS_PER_TASK))

    def _test(self, counted: np.ndarray, both: np.ndarray, own: Tally, other: Tally) -> None:
        """Test the values and the missing share together. With a missing cell, only the latter."""
        self._missing[:] = own.missing_share(), other.missing_share()
        n = group_counts(own, record_weights(other))
        m = group_counts(other, record_weights(own))
        total = self._missing.sum(axis=0)
        varies = (total > 1e-9) & (total < 2 - 1e-9) & (n > 0) & (m > 0)
        varies &= counted | (own.weight == 0) | (other.weight == 0)
        gaps = self._gaps
        if varies.any():
            squares = np.empty(np.count_nonzero(varies))
            compare_shares(*(v[varies] for v in (*self._missing, n, m)), squares)
            self._missing_squares[varies] = squares
            strongest = np.divide(gaps.third, gaps.second, np.ones(len(n)), where=gaps.second > 0)
            gaps = gaps.joined(self._missing_squares, _MISSING_WEIGHT * strongest * varies)
        tested = counted | varies
        self.p_value[tested] = gaps.take(tested).p_values()

    def summaries(self, real: np.ndarray) -> np.ndarray:
        """A sentence for each pair, given which tested differences are real."""
        from scipy.special import erfc

        out = np.full(len(real), "no difference beyond sampling noise", object)
        here, there = self._present
        untested = np.isnan(self.p_value)
        out[untested] = "no difference"
        out[untested & ~here] = "no value here"
        out[untested & ~there] = "no value in the other table"
        out[~here & ~there] = "no value in either table"
        if len(rows := np.flatnonzero(untested & (self.distance > 0))):
            out[rows] = self._describe(rows) + (self.untested or _NO_COUNTS)
        if not self.untested:
            out[untested & (self.distance == 0)] = "no difference" + _NO_COUNTS

        rows = np.flatnonzero(real)
        of_missing = erfc(np.sqrt(self._missing_squares[rows] / 2))
        of_values = np.zeros(len(rows))
        if (varies := of_missing < 1).any():
            of_values[varies] = self._gaps.take(rows[varies]).p_values()
        bar = np.maximum(np.minimum(of_values, of_missing), _WORTH_NAMING)
        moved, lost = of_values <= bar, of_missing <= bar
        if moved.any():
            out[rows[moved]] = self._describe(rows[moved])
        own, other = self._missing[:, rows[lost]]
        lead = np.where(moved[lost], out[rows[lost]] + "; ", "")
        out[rows[lost]] = lead + "share missing: " + wording.shares_against(own, other)
        return out


class _Histograms(Difference):
    def _measure(self, n: np.ndarray, m: np.ndarray) -> None:
        own, other = self._own.cells.as_histograms(), self._other.cells.as_histograms()
        edges = sum(np.diff(cells.offsets).max() + 1 for cells in (own, other))
        given = own.bins, other.bins, self._partners, n, m
        self._run(lambda *span: compare_bins(*span, *given, np.empty((3, edges)), self._gaps))
        # A heavy record moves the pooled shares with its own, which lightens the statistic's tail.
        self._gaps.statistic[:] *= 1 + _WEIGHT_LIFT * self._unevenness / (n + m + 10)
        self._means = np.array([own.cell_mean(), other.cell_mean()[self._partners]])
        self.shift = self._means[0] - self._means[1]

    def _describe(self, rows: np.ndarray) -> np.ndarray:
        cells = self._own.cells[rows], self._other.cells[self._partners[rows]]
        own, other = (part.quantiles_at(_LEVELS) for part in cells)
        below = [part.cdf_at((own + other) / 2) for part in cells]
        sizes, gaps = _effects(*below), self._gaps.take(rows)
        clearest, level = abs(_effects(gaps.own, gaps.other)), (gaps.own + gaps.other) / 2
        low, high = sizes[:, :2].mean(axis=1), sizes[:, 3:].mean(axis=1)
        spread = (low * high < 0) & (np.minimum(abs(low), abs(high)) > 0.25 * clearest)
        spread &= abs(sizes[:, 2]) < abs(high - low)
        centre = ~spread & (abs(sizes[:, 2]) > 0.45 * clearest) & (own[:, 2] != other[:, 2])
        rest = ~spread & ~centre

        out = np.empty(len(rows), object)
        a, b = own[centre, 2], other[centre, 2]
        lead = wording.either(a > b, "higher centre: median ", "lower centre: median ")
        own_mean, other_mean = self._means[:, rows[centre]]
        means = wording.against(own_mean, other_mean, self._element)
        out[centre] = lead + wording.against(a, b, self._element) + ", mean " + means
        a, b = (wording.ranges(q[spread, 0], q[spread, -1], self._element) for q in (own, other))
        lead = wording.either(high[spread] > 0, "wider", "narrower") + " spread: middle 80% from "
        out[spread] = lead + a + " against " + b
        out[rest] = self._describe_cuts(gaps.take(rest), level[rest])
        return out

    def _describe_cuts(self, gaps: Gaps, level: np.ndarray) -> np.ndarray:
        upper = level > 0.5
        own, other = (np.where(upper, 1 - v, v).clip(0, 1) for v in (gaps.own, gaps.other))
        lead = wording.either(own > other, "heavier ", "lighter ")
        lead += wording.either(upper, "upper tail, ", "lower tail, ")
        lead[abs(level - 0.5) < 0.25] = ""
        sides = np.array(["below ", "at or below ", "at or above ", "above "], object)
        side = sides[2 * upper + gaps.closed.astype(int)]
        place = wording.numbers(gaps.place, self._element, self._own.origin)
        return lead + "share " + side + place + ": " + wording.shares_against(own, other)


def _effects(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Cohen's h between shares below a value; positive where `own` lies higher."""
    return 2 * (np.arcsin(np.sqrt(other.clip(0, 1))) - np.arcsin(np.sqrt(own.clip(0, 1))))


class _Intervals(_Histograms):
    untested = "; intervals are not tested: summarise the records as histograms"

    def _describe(self, rows: np.ndarray) -> np.ndarray:
        cells = self._own.cells[rows], self._other.cells[self._partners[rows]]
        bounds = (part.as_histograms().cell_bounds() for part in cells)
        own, other = (wording.ranges(lower, upper, self._element) for lower, upper in bounds)
        return own + " against " + other


class _Numbers(Difference):
    untested = "; single values are not tested"

    def _measure(self, n: np.ndarray, m: np.ndarray) -> None:
        self._values = self._own.cells.numbers()[0], self._other.cells.numbers()[0][self._partners]
        self.shift = self._values[0] - self._values[1]
        self._gaps.distance[:] = abs(self.shift)

    def _describe(self, rows: np.ndarray) -> np.ndarray:
        return wording.against(self._values[0][rows], self._values[1][rows], self._element)


class _Modal(Difference):
    def _measure(self, n: np.ndarray, m: np.ndarray) -> None:
        joined = self._own.followed_by(self._other)
        self._cells = cells = joined.labels() if joined.plain else joined.cells
        entries = cells.offsets, cells.codes, cells.shares()
        given = *entries, self._partners + len(n), n, m, self._unevenness
        self._run(lambda *span: compare_categories(*span, *given, self._gaps))

    def _names(self, codes: np.ndarray) -> np.ndarray:
        return wording.texts(codes.astype(int), lambda code: str(self._cells.categories[code]))

    def _describe(self, rows: np.ndarray) -> np.ndarray:
        gaps = self._gaps.take(rows)
        shares = wording.shares_against(gaps.own, gaps.other)
        return "share of " + self._names(gaps.place) + ": " + shares


class _Sets(_Modal):
    untested = "; sets are not tested: summarise the records as modal cells"

    def _describe(self, rows: np.ndarray) -> np.ndarray:
        members = self._cells.sparse(self._cells.masses())
        changes = members[rows] - members[self._partners[rows] + len(self._partners)]
        parts = []
        for verb, found in ("has ", changes > 0), ("lacks ", changes < 0):
            sizes, part = np.diff(found.indptr), np.full(len(rows), "", object)
            some = sizes > 0
            more = wording.texts(sizes[some] - 1, lambda k: f" and {k:,} more" if k else "")
            part[some] = verb + self._names(found.indices[found.indptr[:-1][some]]) + more
            parts.append(part)
        return parts[0] + wording.either((parts[0] != "") & (parts[1] != ""), ", ", "") + parts[1]


class _Labels(_Modal):
    untested = _Numbers.untested

    def _describe(self, rows: np.ndarray) -> np.ndarray:
        firsts = self._cells.offsets[[rows, self._partners[rows] + len(self._partners)]]
        own, other = map(self._names, self._cells.codes[firsts])
        return own + " against " + other


_BY_CONTENT: dict[str, type[Difference]] = {
    "histogram": _Histograms,
    "interval": _Intervals,
    "number": _Numbers,
    "modal": _Modal,
    "set": _Sets,
    "label": _Labels,
}
