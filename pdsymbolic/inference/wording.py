"""Numbers as text, for many rows at once. Texts are object arrays, which `+` joins."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.arrays.display import short_number
from pdsymbolic.arrays.elements import from_numbers, is_temporal


def texts(values: Any, show: Callable[[Any], str] = str) -> np.ndarray:
    """Each distinct value is written once."""
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    return np.array([show(value) for value in distinct.tolist()], object)[codes]


def either(mask: np.ndarray, yes: str, no: str) -> np.ndarray:
    return np.array([no, yes], object)[mask.astype(np.intp)]


def _rounded(values: np.ndarray, apart_from: Any) -> np.ndarray:
    """Three digits, or as many more as tell a value from another."""
    sizes, gaps = abs(values) / 100, abs(values - apart_from)
    sizes = np.where(gaps > 1e-10 * sizes, np.minimum(sizes, gaps), sizes)
    steps = 10.0 ** np.floor(np.log10(np.maximum(sizes, 1e-300)))
    steps[(steps == 10) & (abs(values) < 3000)] = 1  # years stay whole
    return np.round(values / steps) * steps + 0.0


def numbers(values: np.ndarray, element: str = "float64", apart_from: Any = np.nan) -> np.ndarray:
    """Values on a column's axis, where times count seconds."""
    if is_temporal(element):
        return texts(from_numbers(np.round(values, 3), element), short_number)
    return texts(_rounded(values, apart_from), "{:,.12g}".format)


def against(own: np.ndarray, other: Any, element: str, word: str = " against ") -> np.ndarray:
    other = np.broadcast_to(other, own.shape)
    return numbers(own, element, other) + word + numbers(other, element, own)


def percents(shares: np.ndarray, apart_from: Any = np.nan) -> np.ndarray:
    fine = (np.minimum(shares, 1 - shares) < 0.1) | (abs(shares - apart_from) < 0.02)
    rounded = np.where(fine, np.round(100 * shares, 1), np.round(100 * shares)) + 0.0
    written = texts(rounded, "{:g}%".format)
    written[(rounded == 0) & (shares > 1e-9)] = "<0.1%"
    written[(rounded == 100) & (shares < 1 - 1e-9)] = ">99.9%"
    return written


def shares_against(own: np.ndarray, other: Any, word: str = " against ") -> np.ndarray:
    other = np.broadcast_to(other, own.shape)
    return percents(own, other) + word + percents(other, own)


def ranges(lower: np.ndarray, upper: np.ndarray, element: str) -> np.ndarray:
    """A range of no width is its one value."""
    start = numbers(lower, element, upper)
    return np.where(lower == upper, start, start + " to " + numbers(upper, element, lower))
