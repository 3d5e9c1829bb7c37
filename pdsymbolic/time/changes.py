"""Change points of a frame.

1. Each cell becomes a few signals, such as its level and spread (`signals`).
2. Those lose their seasons and wild steps, and each step gets a weight (`tracks`).
3. Binary segmentation proposes steps (`search`), and a Bayes factor tests them (`evidence`).
4. The traits that moved at each step are put in words, here.
"""

from __future__ import annotations

from collections.abc import Hashable
from functools import partial

import numpy as np
import pandas as pd

from pdsymbolic.maths import ragged
from pdsymbolic.runtime.errors import about_column, check_count
from pdsymbolic.runtime.threads import run_tasks
from pdsymbolic.table import Column, Columns
from pdsymbolic.table.roles import assign_roles, with_left_out
from pdsymbolic.time.clock import Clock, Season
from pdsymbolic.time.evidence import Steps
from pdsymbolic.time.seams import proven_log_p
from pdsymbolic.time.search import SearchRules, StepSearch
from pdsymbolic.time.signals import Signals, clearest, missing_signal, readings_of, signals_of
from pdsymbolic.time.tracks import Segments, rows_between, tracks_of, without_seasons

_ROWS_PER_TASK = 16_384
#: Further traits are named if they moved by this many standard errors, and this part of the most.
_CLEAR = 3.5
_COMPARABLE = 0.35
_MOST_NAMED = 3


def change_points(
    frame: pd.DataFrame,
    columns: Columns,
    alpha: float,
    min_size: int,
    season: Season,
    on: Hashable | None,
) -> pd.DataFrame:
    if not isinstance(alpha, int | float | np.number) or not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1; got {alpha!r}")
    shortest = check_count("min_size", min_size)
    clock = Clock.read(frame, on)
    table = clock.table(frame, columns)
    table, _, left_out = assign_roles(table, "use", () if columns is None else list(table.names))
    # A column with missing values is searched twice: for its values, and for their lack.
    searches = sum(1 + (column.cells.known_tally().missing > 0).any() for column in table.columns)
    rules = SearchRules(alpha, searches, shortest, clock.periods(season), clock.steps_a_day)
    slots = clock.slots(clock.labels)
    found = []
    for place, column in enumerate(table.columns):
        with about_column(column.name):
            search = partial(_changes_in, column, clock, slots, rules)
            batches = run_tasks(search, clock.timeline.batches(_ROWS_PER_TASK))
        found += [(row, place, *rest) for batch in batches for row, *rest in batch]
    lines = pd.DataFrame(sorted(found), columns=["row", "place", "p_value", "summary"])
    rows, places = (lines.pop(name).to_numpy(np.int64) for name in ("row", "place"))
    lines = lines.astype({"p_value": float, "summary": str})
    where = pd.DataFrame({"at": clock.labels[rows], "column": table.names.to_flat_index()[places]})
    result = pd.concat([clock.keys(clock.series[rows]), where, lines], axis=1)
    return with_left_out(result, left_out)


def _changes_in(
    whole: Column, clock: Clock, slots: np.ndarray, rules: SearchRules, batch: slice
) -> list[tuple[int, float, str]]:
    """The row, p-value and summary of each change in some series: of values, and of their lack."""
    span = clock.timeline.rows_of(batch)
    whole = whole.take(span)
    has_records = whole.cells.known_tally().missing_share() >= 0
    found: list[tuple[int, float, str]] = []
    for read_signals, usable in (signals_of, whole.present), (missing_signal, has_records):
        if not usable.any():
            continue
        column = whole if usable.all() else whole.take(usable)
        rows = span.start + np.flatnonzero(usable)
        series = Segments(ragged.offsets_of(np.unique(clock.series[rows], return_counts=True)[1]))
        if (signals := read_signals(column, series.owners)) is None:
            continue
        tracks = tracks_of(signals, series, slots[rows], rules.periods, rules.shortest)
        steps, evidence = StepSearch(tracks, series, rules).changes()
        # By Markov's inequality, one over a Bayes factor is a valid p-value.
        p_values = np.exp(-evidence)
        if read_signals is signals_of and column.kind == "histogram":
            p_values = np.maximum(p_values, _p_values_at_seams(steps, column))
        if (kept := p_values <= rules.alpha).any():
            steps = steps.take(kept)
            summaries = _in_words(steps, column, signals, series, slots[rows], rules.periods)
            found += zip(rows[steps.at], p_values[kept], summaries, strict=True)
    return found


def _p_values_at_seams(steps: Steps, column: Column) -> np.ndarray:
    """Where the bins differ within a step's stretch, what they prove; elsewhere 0."""
    seams = ragged.offsets_of(np.diff(column.cells.bins.grid, prepend=0) != 0)
    p_values = np.zeros(len(steps.at))
    for k in np.flatnonzero(seams[steps.stops] > seams[steps.starts + 1]):
        before = np.arange(steps.starts[k], steps.at[k])
        after = np.arange(steps.at[k], steps.stops[k])
        p_values[k] = np.exp(proven_log_p(column, before, after)) * (len(before) + len(after))
    return p_values


def _in_words(
    steps: Steps,
    column: Column,
    signals: Signals,
    series: Segments,
    slots: np.ndarray,
    periods: list[int],
) -> list[str]:
    """For each step, the traits that moved, with their typical values on its two sides."""
    rows, stretches = rows_between(steps.starts, steps.stops)
    readings = readings_of(column, signals, rows)
    values = without_seasons(readings.values, stretches, slots[rows], periods)
    times = slots[rows] - slots[steps.at][stretches.owners]
    is_after = rows >= steps.at[stretches.owners]
    old, new, moves = _two_sides(values, times, is_after, stretches)

    # These matrices are traits by steps.
    each = np.arange(len(steps.at))
    first = clearest(moves, steps.signals)
    named = abs(moves) > np.maximum(_CLEAR, _COMPARABLE * abs(moves).max(axis=0))
    if signals.labels is None:
        # A change of level or spread moves the other traits too, which then go without saying.
        named[2:] = False
        named[:, first > 1] = False
        named[steps.signals, each] |= abs(moves[steps.signals, each]) > _CLEAR
        order = np.argsort(np.arange(len(moves))[:, None] != first, axis=0, kind="stable")
    else:
        old, new = np.clip([old, new], 0, 1)
        order = np.lexsort((-old, -abs(new - old).round(9)), axis=0)
    named[first, each] = True

    phrases = readings.names[:, series.owners[steps.at]]
    for k, trait in enumerate(readings.traits):
        before = old[k, named[k]]
        after = new[k, named[k]]
        verbs = np.where(after > before, " rose from ", " fell from ").astype(object)
        phrases[k, named[k]] += verbs + trait.against(before, after, " to ")
    listed = [
        phrases[ranked[named[ranked, k]], k][:_MOST_NAMED] for k, ranked in enumerate(order.T)
    ]
    if signals.labels is None or readings.names[0, 0] == "share missing":
        return ["; ".join(parts) for parts in listed]
    heading = "members: " if column.content == "set" else "shares: "
    return [heading + ", ".join(parts) for parts in listed]


def _two_sides(
    values: np.ndarray, times: np.ndarray, is_after: np.ndarray, stretches: Segments
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The level just before each step, the one just after, and their gap in standard errors.

    It is an analysis of covariance: a slope that the sides share is allowed for, if it is clear.
    """
    sides = Segments(ragged.offsets_of(np.bincount(2 * stretches.owners + is_after)))
    residuals = sides.centred(values)
    lags = sides.centred(times)
    lag_squares = stretches.sums(lags**2).clip(1)
    slopes = stretches.sums(residuals * lags) / lag_squares
    explained = slopes**2 * lag_squares
    noise = (stretches.sums(residuals**2) - explained) / np.diff(stretches.offsets)
    slopes *= explained > _CLEAR**2 * noise
    adjusted = values - slopes[:, stretches.owners] * times
    levels = sides.means(adjusted)
    variances = sides.means(sides.centred(adjusted) ** 2) / np.diff(sides.offsets)
    old = levels[:, ::2]
    new = levels[:, 1::2]
    errors = np.sqrt(variances[:, ::2] + variances[:, 1::2]) + 1e-12 * abs(new) + 1e-300
    return old, new, (new - old) / errors
