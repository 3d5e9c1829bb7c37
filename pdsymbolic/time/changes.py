"""Change points of a frame: the search of each column's signals, and its findings in words."""

from __future__ import annotations

import math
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
from pdsymbolic.time.seams import proven_log_p
from pdsymbolic.time.search import Changes, SearchRules, StepSearch, rows_between
from pdsymbolic.time.signals import Signals, clearest, missing_signal, readings_of, signals_of
from pdsymbolic.time.tracks import Segments, tracks_of, without_seasons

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
    searches = sum(1 + (column.cells.known_tally().missing > 0).any() for column in table.columns)
    rules = SearchRules(
        shortest, -math.log(alpha), searches, clock.periods(season), clock.steps_a_day
    )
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
    whole: Column, clock: Clock, all_slots: np.ndarray, rules: SearchRules, batch: slice
) -> list[tuple[int, float, str]]:
    """The row, p-value and summary of each change in some series: of values, and of their lack."""
    span = clock.timeline.rows_of(batch)
    whole = whole.take(span)
    with_records = whole.cells.known_tally().missing_share() >= 0
    found: list[tuple[int, float, str]] = []
    for of_values, usable in (True, whole.present), (False, with_records):
        if not usable.any():
            continue
        column = whole if usable.all() else whole.take(usable)
        rows = span.start + np.flatnonzero(usable)
        slots = all_slots[rows]
        series = Segments(ragged.offsets_of(np.unique(clock.series[rows], return_counts=True)[1]))
        if of_values:
            signals: Signals | None = signals_of(column, series.owners, len(rows))
        else:
            signals = missing_signal(column, series.owners)
        if signals is None:
            continue
        tracks = tracks_of(signals, series, slots, rules.periods, rules.shortest)
        changes = StepSearch(tracks, series, rules).changes()
        if of_values and column.kind == "histogram":
            changes = _beyond_seams(changes, column, rules.needed)
        if len(changes.at):
            summaries = _in_words(changes, column, signals, series, slots, rules.periods)
            found += zip(rows[changes.at], np.exp(-changes.evidence), summaries, strict=True)
    return found


def _beyond_seams(changes: Changes, column: Column, needed: float) -> Changes:
    seams = ragged.offsets_of(np.diff(column.cells.bins.grid, prepend=0) != 0)
    for k in np.flatnonzero(seams[changes.stops] > seams[changes.starts + 1]):
        rows = np.arange(changes.starts[k], changes.stops[k])
        log_p = proven_log_p(column, rows[rows < changes.at[k]], rows[rows >= changes.at[k]])
        changes.evidence[k] = min(changes.evidence[k], -log_p - math.log(len(rows)))
    return changes.take(changes.evidence >= needed)


def _in_words(
    changes: Changes,
    column: Column,
    signals: Signals,
    series: Segments,
    slots: np.ndarray,
    periods: list[int],
) -> list[str]:
    rows, stretches = rows_between(changes.starts, changes.stops)
    readings = readings_of(column, signals, rows)
    values = without_seasons(readings.values, stretches, slots[rows], periods)
    splits = stretches.starts + changes.at - changes.starts
    times = slots[rows] - slots[changes.at][stretches.owners]
    old, new, moves = _two_sides(values, times, Segments(np.union1d(stretches.offsets, splits)))

    findings = np.arange(len(splits))
    named = abs(moves) > np.maximum(_CLEAR, _COMPARABLE * abs(moves).max(axis=0))
    first = clearest(moves, changes.signals)
    if signals.labels is None:
        # A change of level or spread moves the other traits too, which then go without saying.
        named[2:] = False
        named[:, first > 1] = False
        named[changes.signals, findings] |= abs(moves[changes.signals, findings]) > _CLEAR
        order = np.argsort(np.arange(len(moves))[:, None] != first, axis=0, kind="stable")
    else:
        old, new = old.clip(0, 1), new.clip(0, 1)
        order = np.lexsort((-old, -abs(new - old).round(9)), axis=0)
    named[first, findings] = True

    phrases = readings.names[:, series.owners[changes.at]]
    for k, trait in enumerate(readings.traits):
        before, after = old[k, named[k]], new[k, named[k]]
        verbs = np.where(after > before, " rose from ", " fell from ").astype(object)
        phrases[k, named[k]] += verbs + trait.against(before, after, " to ")
    lead, joint = "", "; "
    if signals.labels is not None and readings.names[0, 0] != "share missing":
        lead, joint = "members: " if column.content == "set" else "shares: ", ", "
    listed = (phrases[ranked[named[ranked, k]], k] for k, ranked in enumerate(order.T))
    return [lead + joint.join(each[:_MOST_NAMED]) for each in listed]


def _two_sides(values: np.ndarray, times: np.ndarray, sides: Segments) -> tuple[np.ndarray, ...]:
    """Traits by changes: the level just before, the one just after, and the gap in standard errors.

    `sides` alternate. A slope that they have in common is allowed for, if it is clear.
    """

    def both(terms: np.ndarray) -> np.ndarray:
        sums = sides.sums(terms)
        return (sums[..., ::2] + sums[..., 1::2]).repeat(2, axis=-1)

    lengths = np.diff(sides.offsets)
    rests = sides.centred(values)
    lags = sides.centred(times)
    slopes = both(rests * lags) / both(lags**2).clip(1)
    explained = slopes**2 * both(lags**2)
    slopes *= explained * both(np.ones(len(lags))) > _CLEAR**2 * (both(rests**2) - explained)
    levels = sides.means(values) - slopes * sides.means(times)
    noise = sides.means((rests - slopes[:, sides.owners] * lags) ** 2) / lengths
    old, new = levels[:, ::2], levels[:, 1::2]
    errors = np.sqrt(noise[:, ::2] + noise[:, 1::2]) + 1e-12 * abs(new) + 1e-300
    return old, new, (new - old) / errors
