"""Bins as published tables give them: labels such as `[0, 10)`, `10-20` or `65+`, or bounds."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdsymbolic.arrays import HistogramArray
from pdsymbolic.arrays.histogram import check_edges
from pdsymbolic.maths import ragged
from pdsymbolic.runtime.errors import listed, reject_rows

_NUMBER = r"[-+]?(?:inf|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)"
_LOW, _HIGH = f"(?P<low>{_NUMBER})", f"(?P<high>{_NUMBER})"
_BRACKETED = rf"[\[(] *{_LOW} *[,;:] *{_HIGH} *[\])]"
_WORDED = (
    rf"{_LOW} *(?:_|-|–|to|_to_) *{_HIGH}",
    rf"(?:<=?|≤|under|below|less than|up to) *{_HIGH}",
    rf"{_HIGH} (?:or|and) (?:less|under|below)",
    rf"(?:>=?|≥|over|above|more than) *{_LOW}",
    rf"{_LOW} *(?:\+|_?plus|(?:or|and) (?:more|over|above|older))",
)
_DECORATION = r"[$€£]|(?<=\d),(?=\d{3}(?!\d))| years?"


class Bracket(NamedTuple):
    """An `exact` bracket means its bounds; `5-9` may well reach up to 10."""

    low: float
    high: float
    exact: bool


class Ends(NamedTuple):
    """What the user says about the bins: all the edges, or where the open ones close."""

    edges: Any
    bottom: float | None
    top: float | None


def parse_bracket(label: Any) -> Bracket | None:
    """The bin that a label names, if it names one."""
    if isinstance(label, pd.Interval) and pd.api.types.is_number(label.left):
        return Bracket(float(label.left), float(label.right), True)
    if not isinstance(label, str):
        return None
    text = label.strip().lower()
    if match := re.fullmatch(_BRACKETED, text):
        return Bracket(float(match["low"]), float(match["high"]), True)
    text = re.sub(_DECORATION, "", text)
    for pattern in _WORDED:
        if match := re.fullmatch(pattern, text):
            bounds = {"low": "-inf", "high": "inf", **match.groupdict()}
            low, high = float(bounds["low"]), float(bounds["high"])
            return Bracket(low, high, False) if low <= high else None
    return None


def are_bins(labels: Sequence[Any]) -> bool:
    """Whether labels name bins rather than categories."""
    others = [label for label in labels if parse_bracket(label) is None]
    if others and len(labels) - len(others) > len(others):
        raise ValueError(
            f"most labels are bins, but not {listed(others)}; leave those out, give edges=, "
            'or pass kind="modal" to read all as categories'
        )
    return len(labels) > 0 and not others


def close_ends(lower: np.ndarray, upper: np.ndarray, ends: Ends) -> tuple[np.ndarray, np.ndarray]:
    """Bounds with `bottom` and `top` in place of infinite or missing ones."""
    closed = []
    for option, edge, bounds in [("bottom", ends.bottom, lower), ("top", ends.top, upper)]:
        unbounded = ~np.isfinite(bounds)
        if unbounded.any() and (edge is None or not np.isfinite(edge)):
            raise ValueError(
                f"the {option} bin is open; close it at a plausible finite value with {option}=, "
                'or pass kind="modal" to keep the bins as categories'
            )
        closed.append(np.where(unbounded, edge or 0.0, bounds))
    if (falling := closed[0] > closed[1]).any():
        low, high = closed[0][falling][0], closed[1][falling][0]
        raise ValueError(f"a bin runs from {low:g} down to {high:g}; correct it, top= or bottom=")
    return closed[0], closed[1]


def grid_of(labels: Sequence[Any], ends: Ends) -> tuple[np.ndarray, np.ndarray]:
    """The edges for these labels, and the bin of each. Labels that name no bin keep their order."""
    brackets: list[Any] = [parse_bracket(label) for label in labels]
    order = list(range(len(labels)))
    if all(brackets):
        order.sort(key=brackets.__getitem__)
    if ends.edges is not None:
        grid = check_edges(ends.edges, open_ends=True)
        if len(grid) != len(labels) + 1:
            raise ValueError(f"{len(labels)} bins need {len(labels) + 1} edges; got {len(grid)}")
        lower, upper = close_ends(grid[:-1], grid[1:], ends)
        return np.append(lower, upper[-1]), np.argsort(order)
    if not brackets or not all(brackets):
        unread = [label for label, bracket in zip(labels, brackets, strict=True) if not bracket]
        raise ValueError(f"cannot read bins from the labels [{listed(unread)}]; give edges=")
    lower, upper, exact = np.array(brackets)[order].T
    lower, upper = close_ends(lower, upper, ends)
    gaps = lower[1:] > upper[:-1]
    for flags, fault in [
        (lower[1:] < upper[:-1], "overlap; leave out totals and subtotals"),
        (gaps & (exact[1:] * exact[:-1] == 0), "do not meet; say where they do with edges="),
    ]:
        if flags.any():
            pair = order[flags.argmax() :][:2]
            raise ValueError(f"the bins {labels[pair[0]]!r} and {labels[pair[1]]!r} {fault}")
    places = np.arange(len(labels)) + ragged.offsets_of(gaps)
    grid = np.empty(places[-1] + 2)
    grid[places], grid[places + 1] = lower, upper
    return grid + 0.0, places[np.argsort(order)]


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
