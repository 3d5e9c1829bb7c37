"""How the cells of a column differ from their partners, in numbers and in words."""

from __future__ import annotations

from typing import Any

import numpy as np

from pdsymbolic.arrays import wording
from pdsymbolic.inference import p_values
from pdsymbolic.inference.missing import group_counts, overdispersion, record_weights
from pdsymbolic.inference.two_samples import (
    EMPTY_SHARE,
    Gaps,
    ShareBounds,
    compare_categories,
    compare_cuts,
    wasserstein,
)
from pdsymbolic.runtime.threads import run_tasks, spans
from pdsymbolic.stats.scores import cohens_h, continuity_correction
from pdsymbolic.table import Column

_ROWS_PER_TASK = 8192
_CUTS_PER_TASK = 1 << 17
_LEVELS = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
#: The stability index is taken over the deciles, as is the custom, unless bins are as few as this.
_FEW_BINS = 20
_DECILES = np.arange(1, 10) / 10
#: Cells cut at their own deciles prove about half of a gap that raises the index to 0.25.
_MOST_OVER_PROVEN = 2
#: The part of the level that goes to the share of missing values, if there are any.
_MISSING_PART = 0.1
#: A part of a difference is named if it has a p-value below this, or the lower one of the two.
_WORTH_NAMING = 0.005
#: The median, or both tails, describe a change if they show this part of its clearest gap.
_CENTRE_PART = 0.45
_SPREAD_PART = 0.25
_NO_COUNTS = "; not tested without counts: attach them with sym.with_counts()"


def difference_of(column: Column, other: Column, partners: np.ndarray, test: str) -> Difference:
    """Row `i` of `column` against row `partners[i]` of `other`."""
    # Contents differ only among numbers, intervals and histograms, which all have a range.
    content = column.content if column.content == other.content else "interval"
    return _BY_CONTENT[content](column, other, partners, test)


class Difference:
    """`distance`, `shift`, `psi` and `p_value` of each pair. A subclass measures and describes."""

    #: Why cells of this kind cannot be tested, if they cannot.
    untested = ""

    def __init__(self, column: Column, other: Column, partners: np.ndarray, test: str) -> None:
        self._column = column
        self._other = other
        self._partners = partners
        self._element = column.cells.dtype.element
        self._tallies = column.cells.known_tally(), other.cells.known_tally().select(partners)
        self._present = column.present, other.present[partners]
        both = self._present[0] & self._present[1]
        n, m = (tally.effective_count() for tally in self._tallies)
        counted = both & (n > 0) & (m > 0)
        n = np.where(counted, n, 1.0)
        m = np.where(counted, m, 1.0)
        self.shift, self.psi, self._of_values, self._of_missing = np.full((4, len(both)), np.nan)
        self._gaps = Gaps(*np.zeros((len(Gaps._fields), len(both))))
        self._measure(n, m)
        self.distance = np.where(both, self._gaps.distance, np.nan)
        self.distance[self.distance < 1e-13 * (column.span if column.is_numeric else 1)] = 0
        if not self.untested:
            self.psi[both] = self._gaps.psi[both]
            self._test_values(test, counted, n[counted], m[counted])
        self._test_missing(counted & (test == "auto" and not self.untested))
        either = np.fmin(self._of_values, self._of_missing)
        together = np.minimum(
            self._of_values / (1 - _MISSING_PART), self._of_missing / _MISSING_PART
        )
        self.p_value = np.where(np.isnan(together), either, together).clip(max=1)

    def _measure(self, n: np.ndarray, m: np.ndarray) -> None:
        """Fill `_gaps` and `shift`, for cells of these effective counts."""
        raise NotImplementedError

    def _describe(self, rows: np.ndarray) -> np.ndarray:
        """What differs between the values of these pairs."""
        raise NotImplementedError

    def _slack(self, rows: np.ndarray, counts: np.ndarray) -> np.ndarray:
        records = sum(tally.count[rows] for tally in self._tallies)
        return continuity_correction(np.fmax(records / counts, 1), counts)

    def _test_values(self, test: str, rows: np.ndarray, n: np.ndarray, m: np.ndarray) -> None:
        gaps = self._gaps.take(rows)
        if test == "auto":
            self._of_values[rows] = p_values.by_default(gaps, n, m, self._slack(rows, n + m))
        elif test == "ks" and self._column.is_numeric:
            self._of_values[rows] = p_values.kolmogorov_smirnov(gaps, n, m)
        else:
            self._of_values[rows] = p_values.pearson(gaps)

    def _test_missing(self, wanted: np.ndarray) -> None:
        """Test the missing share of the `wanted` pairs, and of all with a side of no value."""
        tally, other = self._tallies
        here = tally.missing_share()
        there = other.missing_share()
        n = group_counts(tally, record_weights(other))
        m = group_counts(other, record_weights(tally))
        rows = wanted | (tally.weight == 0) | (other.weight == 0)
        rows &= (n > 0) & (m > 0)
        if any((each.count > 1.001 * each.effective_count()).any() for each in self._tallies):
            # The design effect is that of the values, but a whole unit may have none.
            factor = overdispersion(here[rows], there[rows], n[rows], m[rows])
            n /= factor
            m /= factor
        rows &= abs(here + there - 1) < 1 - 1e-9
        valued = n * (1 - here) + m * (1 - there)
        slack = self._slack(rows, valued[rows])
        self._of_missing[rows] = p_values.of_shares(
            here[rows], there[rows], n[rows], m[rows], slack
        )

    def summaries(self, real: np.ndarray) -> np.ndarray:
        """A sentence for each pair, given which tested differences are real."""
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

        bar = np.maximum(np.fmin(self._of_values, self._of_missing), _WORTH_NAMING)
        moved = real & (self._of_values <= bar)
        lost = real & (self._of_missing <= bar)
        if moved.any():
            out[moved] = self._describe(np.flatnonzero(moved))
        shares = (tally.missing_share()[lost] for tally in self._tallies)
        lead = np.where(moved[lost], out[lost] + "; ", "")
        out[lost] = lead + "share missing: " + wording.shares_against(*shares)
        return out


class _Histograms(Difference):
    def _measure(self, n: np.ndarray, m: np.ndarray) -> None:
        cells = self._column.cells.as_histograms().with_tally(None)
        others = self._other.cells.as_histograms().with_tally(None)
        self._means = np.array([cells.cell_mean(), others.cell_mean()[self._partners]])
        self.shift = self._means[0] - self._means[1]
        if len(others) < len(cells) and cells.only_grid() is None:
            others = others.bounded()  # a pool of such cells has as many bins as all of them
        self._others = others

        def compare(span: tuple[int, int]) -> None:
            rows = slice(*span)
            first = cells[rows]
            second = others[self._partners[rows]]
            gaps = self._gaps.take(rows)
            wasserstein(first.bins, second.bins, gaps.distance)
            if not self.untested:
                cuts = _cuts_of(first, second)
                bounds = (ShareBounds(*part.cdf_bounds(cuts)) for part in (first, second))
                compare_cuts(cuts, *bounds, n[rows], m[rows], np.empty((5, cuts.shape[1])), gaps)
                gaps.psi[:] = _stability_index(first, second, cuts, gaps.kolmogorov)

        edges = sum(np.diff(part.offsets).max() + 1 for part in (cells, others))
        run_tasks(compare, spans(len(cells), _CUTS_PER_TASK // edges + 1))

    def _describe(self, rows: np.ndarray) -> np.ndarray:
        cells = self._column.cells[rows], self._others[self._partners[rows]]
        here, there = (part.quantiles_at(_LEVELS) for part in cells)
        # Positive where less of this cell lies below a quantile, so that it lies higher.
        sizes = -cohens_h(*(part.cdf_at((here + there) / 2) for part in cells))
        gaps = self._gaps.take(rows)
        clearest = abs(cohens_h(gaps.here, gaps.there))
        low = sizes[:, :2].mean(axis=1)
        middle = sizes[:, 2]
        high = sizes[:, 3:].mean(axis=1)
        spread = (low * high < 0) & (np.minimum(abs(low), abs(high)) > _SPREAD_PART * clearest)
        spread &= abs(middle) < abs(high - low)
        centre = ~spread & (abs(middle) > _CENTRE_PART * clearest) & (here[:, 2] != there[:, 2])
        rest = ~spread & ~centre

        out = np.empty(len(rows), object)
        medians = here[centre, 2], there[centre, 2]
        words = wording.either(np.greater(*medians), "higher centre: ", "lower centre: ")
        words += "median " + wording.against(*medians, self._element)
        means = self._means[:, rows[centre]]
        out[centre] = words + ", mean " + wording.against(means[0], means[1], self._element)
        a, b = (wording.ranges(q[spread, 0], q[spread, -1], self._element) for q in (here, there))
        words = wording.either(high[spread] > 0, "wider", "narrower")
        out[spread] = words + " spread: middle 80% from " + a + " against " + b
        out[rest] = self._describe_cuts(gaps.take(rest))
        return out

    def _describe_cuts(self, gaps: Gaps) -> np.ndarray:
        level = (gaps.here + gaps.there) / 2
        upper = level > 0.5
        here, there = (np.where(upper, 1 - v, v).clip(0, 1) for v in (gaps.here, gaps.there))
        lead = wording.either(here > there, "heavier ", "lighter ")
        lead += wording.either(upper, "upper tail, ", "lower tail, ")
        lead[abs(level - 0.5) < 0.25] = ""
        # A cut that lies just past a value takes that value in.
        value = np.nextafter(gaps.place, -np.inf)
        edges = [column.cells.grids()[1] for column in (self._column, self._other)]
        closed = np.isin(value, np.concatenate(edges))
        sides = np.array(["below ", "at or below ", "at or above ", "above "], object)
        value = np.where(closed, value, gaps.place)
        place = wording.numbers(value, self._element, self._column.origin)
        lead += "share " + sides[2 * upper + closed] + place
        return lead + ": " + wording.shares_against(here, there)


def _cuts_of(first: Any, second: Any) -> np.ndarray:
    """The cuts of both cells of each pair; one row for all, if each side has one grid."""
    if first.only_grid() is None or second.only_grid() is None:
        return np.sort(np.hstack([first.cell_cuts(), second.cell_cuts()]))
    return np.union1d(first.shared_cuts(), second.shared_cuts())[None]


def _stability_index(first: Any, second: Any, cuts: np.ndarray, proven: np.ndarray) -> np.ndarray:
    """Bins that differ make gaps of their own, so gaps far beyond the proven one are shrunk."""
    if len(cuts) == 1 and cuts.size <= _FEW_BINS + 1:
        cuts = np.nextafter(cuts[0], -np.inf)
    else:
        cuts = np.nan_to_num(second.quantiles_at(_DECILES))
        heaped = cuts[:, 0] == cuts[:, -1]  # then the classes are below, on and above the heap
        cuts[heaped, 0] = np.nextafter(cuts[heaped, 0], -np.inf)
    below = [part.cdf_at(cuts) for part in (first, second)]
    here, there = np.diff(below, prepend=0, append=1)
    largest = abs(below[0] - below[1]).max(axis=1, initial=1e-12)
    here = there + (here - there) * np.minimum(_MOST_OVER_PROVEN * proven / largest, 1)[:, None]
    return np.sum((here - there) * np.log(here.clip(EMPTY_SHARE) / there.clip(EMPTY_SHARE)), axis=1)


class _Intervals(_Histograms):
    untested = "; intervals are not tested: summarise the records as histograms"

    def _describe(self, rows: np.ndarray) -> np.ndarray:
        cells = self._column.cells[rows], self._other.cells[self._partners[rows]]
        bounds = (part.as_histograms().cell_bounds() for part in cells)
        here, there = (wording.ranges(lower, upper, self._element) for lower, upper in bounds)
        return here + " against " + there


class _Numbers(Difference):
    untested = "; single values are not tested"

    def _measure(self, n: np.ndarray, m: np.ndarray) -> None:
        self._values = self._column.cells.numbers()[0]
        self._others = self._other.cells.numbers()[0][self._partners]
        self.shift = self._values - self._others
        self._gaps.distance[:] = abs(self.shift)

    def _describe(self, rows: np.ndarray) -> np.ndarray:
        return wording.against(self._values[rows], self._others[rows], self._element)


class _Modal(Difference):
    def _measure(self, n: np.ndarray, m: np.ndarray) -> None:
        joined = self._column.followed_by(self._other)
        self._cells = cells = joined.labels() if joined.plain else joined.cells
        self._gaps.mood[:] = np.nan

        def compare(span: tuple[int, int]) -> None:
            rows = slice(*span)
            pairs = rows.start, self._partners[rows] + len(n), n[rows], m[rows]
            compare_categories(*entries, *pairs, self._gaps.take(rows))

        entries = cells.offsets, cells.codes, cells.shares()
        run_tasks(compare, spans(len(n), _ROWS_PER_TASK))

    def _names(self, codes: np.ndarray) -> np.ndarray:
        return wording.texts(codes.astype(int), lambda code: str(self._cells.categories[code]))

    def _describe(self, rows: np.ndarray) -> np.ndarray:
        gaps = self._gaps.take(rows)
        shares = wording.shares_against(gaps.here, gaps.there)
        return "share of " + self._names(gaps.place) + ": " + shares


class _Sets(_Modal):
    untested = "; sets are not tested: summarise the records as modal cells"

    def _describe(self, rows: np.ndarray) -> np.ndarray:
        members = self._cells.sparse(self._cells.masses())
        changes = members[rows] - members[self._partners[rows] + len(self._partners)]
        parts = []
        for verb, found in ("has ", changes > 0), ("lacks ", changes < 0):
            sizes = np.diff(found.indptr)
            part = np.full(len(rows), "", object)
            some = sizes > 0
            more = wording.texts(sizes[some] - 1, lambda k: f" and {k:,} more" if k else "")
            part[some] = verb + self._names(found.indices[found.indptr[:-1][some]]) + more
            parts.append(part)
        return parts[0] + wording.either((parts[0] != "") & (parts[1] != ""), ", ", "") + parts[1]


class _Labels(_Modal):
    untested = _Numbers.untested

    def _describe(self, rows: np.ndarray) -> np.ndarray:
        firsts = self._cells.offsets[[rows, self._partners[rows] + len(self._partners)]]
        here, there = map(self._names, self._cells.codes[firsts])
        return here + " against " + there


_BY_CONTENT: dict[str, type[Difference]] = {
    "histogram": _Histograms,
    "interval": _Intervals,
    "number": _Numbers,
    "modal": _Modal,
    "set": _Sets,
    "label": _Labels,
}
