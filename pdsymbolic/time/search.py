"""Seeded binary segmentation (Kovács, Bühlmann, Li and Munk 2023), in all series at once.

Steps are proposed in stretches of every length, the shortest first. Each is then tested on all the
rows between its neighbours, which show what ordinary variation is, and the weak ones are dropped.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pdsymbolic.maths import ragged
from pdsymbolic.time.evidence import Tracks, log_factors, scan
from pdsymbolic.time.tracks import Segments

#: A step with a lower F ratio against white noise has no chance against any noise.
_LEAST_SCORE = 14.0
_SIGNALS_TRIED = 3
_SHORTEST_STRETCH = 24
#: Proposals need this much less evidence than changes, as a stretch may hold few of the rows.
_LENIENCE = 5.5
_FEWEST_DAYS = 8


class Changes(NamedTuple):
    """Steps at the rows `at`, between `starts` and `stops`, each clearest in one signal.

    `evidence` is the log of the mean Bayes factor over the places, signals and columns searched.
    Those that were not tried count as 0.
    """

    starts: np.ndarray
    at: np.ndarray
    stops: np.ndarray
    signals: np.ndarray
    evidence: np.ndarray

    def take(self, kept: np.ndarray) -> Changes:
        return Changes(*(field[kept] for field in self))


class SearchRules(NamedTuple):
    """Lengths are in steps. `needed` is the evidence for a change."""

    shortest: int
    needed: float
    columns: int
    periods: list[int]
    day: float


class StepSearch:
    """Cuts are rows that start a state. The first row of each series is one, as is the end."""

    def __init__(self, tracks: Tracks, series: Segments, rules: SearchRules) -> None:
        self._tracks = tracks
        self._series = series
        self._rules = rules
        signals = (series.sums(tracks.precisions) > 0).sum(axis=0)
        places = np.diff(series.offsets) - 2 * rules.shortest + 1
        self._searched = np.log(rules.columns * signals.clip(1) * places.clip(1))

    def changes(self) -> Changes:
        cuts = self._proposed()
        while True:
            inner = np.flatnonzero(~np.isin(cuts, self._series.offsets))
            signals = np.zeros(len(cuts), np.int64)
            evidence = np.full(len(cuts), np.inf)
            for parity in 0, 1:  # a cut moves while its neighbours stand still
                moving = inner[inner % 2 == parity]
                best = self._best_steps(cuts[moving - 1], cuts[moving + 1], cuts[moving])
                cuts[moving] = best.at
                signals[moving] = best.signals
                evidence[moving] = np.minimum(best.evidence, self._evidence_by_days(best))
            found = Changes(
                cuts[inner - 1], cuts[inner], cuts[inner + 1], signals[inner], evidence[inner]
            )
            # Dropping a cut changes the evidence for its neighbours, so they wait for a new test.
            weakest = (found.evidence <= evidence[inner - 1]) & (
                found.evidence < evidence[inner + 1]
            )
            weak = weakest & (found.evidence < self._rules.needed)
            if not weak.any():
                return found
            cuts = np.delete(cuts, inner[weak])

    def _proposed(self) -> np.ndarray:
        cuts = self._series.offsets
        lengths = np.diff(cuts)
        least = max(2 * self._rules.shortest + 1, _SHORTEST_STRETCH)
        for parts in 2 ** np.arange(np.log2(max(lengths.max() / least, 1)) // 1, 0, -1):
            long = lengths >= parts * least
            for first in 0, 0.5:
                shares = np.arange(first, parts + 0.1) / parts
                ends = self._series.starts[long, None] + (lengths[long, None] * shares).astype(int)
                cuts = self._with_proposals(cuts, ends[:, :-1].ravel(), ends[:, 1:].ravel())
        fresh = np.ones(len(cuts), bool)
        while fresh.any():  # a change can hide another until the series is cut there
            untried = fresh[:-1] | fresh[1:]
            more = self._with_proposals(cuts, cuts[:-1][untried], cuts[1:][untried])
            fresh = ~np.isin(more, cuts)
            cuts = more
        return cuts

    def _with_proposals(
        self, cuts: np.ndarray, starts: np.ndarray, stops: np.ndarray
    ) -> np.ndarray:
        uncut = cuts[np.searchsorted(cuts, starts, "right")] >= stops
        best = self._best_steps(starts[uncut], stops[uncut])
        return np.union1d(cuts, best.at[best.evidence > self._rules.needed - _LENIENCE])

    def _best_steps(
        self, starts: np.ndarray, stops: np.ndarray, present: np.ndarray | None = None
    ) -> Changes:
        """The best step in each stretch. A `present` one stays unless another is better."""
        found = scan(self._tracks, starts, stops, self._rules.shortest)
        stretches = np.arange(len(starts))
        signals = np.argsort(-found.scores, axis=1, kind="stable")[:, :_SIGNALS_TRIED]
        places, scores, widths = (field[stretches[:, None], signals] for field in found)
        tried = scores > _LEAST_SCORE
        if present is not None:
            # In autocorrelated noise, a shorter stretch may have placed the step better.
            is_new = (places[:, :1] != present[:, None]) & (scores[:, :1] > 0)
            signals = np.column_stack([signals, signals[:, 0]])
            places = np.column_stack([places, present])
            widths = np.column_stack([widths, np.ones(len(present))])
            tried = np.column_stack([tried, is_new])
        factors = np.full(tried.shape, -np.inf)
        which = np.nonzero(tried)[0]
        steps = np.column_stack([signals[tried], starts[which], places[tried], stops[which]])
        factors[tried] = log_factors(self._tracks, steps) + np.log(widths[tried])
        best = stretches, factors.argmax(axis=1)
        evidence = (
            np.logaddexp.reduce(factors, axis=1) - self._searched[self._series.owners[starts]]
        )
        at = places[best] if present is None else np.where(tried.any(axis=1), places[best], present)
        return Changes(starts, at, stops, signals[best], evidence)

    def _evidence_by_days(self, steps: Changes) -> np.ndarray:
        """The hours of a day share its luck, so a change must also show among whole days."""
        tracks = self._tracks
        series = self._series
        days = (
            tracks.slots[series.offsets[1:] - 1] - tracks.slots[series.starts]
        ) / self._rules.day
        days = days[series.owners[steps.at]]
        evidence = np.full(len(days), np.inf)
        tested = (days >= _FEWEST_DAYS) & (steps.evidence >= self._rules.needed)
        if not (self._rules.day >= 2 and tested.any()):
            return evidence
        steps = steps.take(tested)
        rows, stretches = rows_between(steps.starts, steps.stops)
        owners = stretches.owners
        day = (tracks.slots[rows] - tracks.slots[steps.at][owners]) // self._rules.day
        firsts = np.union1d(stretches.starts, np.flatnonzero(np.diff(day)) + 1)
        weights = tracks.precisions[steps.signals[owners], rows]
        totals = np.add.reduceat(weights, firsts)
        sums = np.add.reduceat(weights * tracks.values[steps.signals[owners], rows], firsts)
        means = sums / np.where(totals > 0, totals, 1)
        daily = Tracks(means[None], 1.0 * (totals > 0)[None], day[firsts].astype(int), 0 * means)
        ends = stretches.starts, stretches.starts + steps.at - steps.starts, stretches.offsets[1:]
        lines = np.column_stack([0 * steps.at, *(np.searchsorted(firsts, end) for end in ends)])
        evidence[tested] = log_factors(daily, lines) - np.log(days[tested])
        return evidence


def rows_between(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, Segments]:
    """The rows of some stretches, one stretch after another."""
    runs = Segments(ragged.offsets_of(stops - starts))
    return np.arange(len(runs.owners)) + (starts - runs.starts)[runs.owners], runs
