"""Numbers, times and shares in words. Many texts at once are an object array, which `+` joins."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.arrays.elements import from_numbers, is_temporal


def short_number(value: Any, digits: int = 4) -> str:
    """A number in a few significant digits, or a time without needless zeros."""
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, bool) or not isinstance(value, float | int | np.number):
        return str(value)
    if 1e4 <= abs(float(value)) < 1e12 and digits <= 5:
        return f"{value:.0f}"
    return f"{value:.{digits}g}"


def percent(share: float, decimals: int = 0) -> str:
    """A share as a percentage, in which only none is 0% and only all is 100%."""
    rounded = round(100 * share, decimals) + 0.0
    step = 10.0**-decimals
    if rounded == 0 and share > 1e-9:
        return f"<{step:g}%"
    if rounded == 100 and share < 1 - 1e-9:
        return f">{100 - step:g}%"
    return f"{rounded:g}%"


def texts(values: Any, show: Callable[[Any], str] = str) -> np.ndarray:
    """Each distinct value is written once."""
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    return np.array([show(value) for value in distinct.tolist()], object)[codes]


def either(mask: np.ndarray, yes: str, no: str) -> np.ndarray:
    return np.array([no, yes], object)[mask.astype(np.intp)]


def _rounded(values: np.ndarray, apart_from: Any) -> np.ndarray:
    """Three digits, or as many more as tell a value from another."""
    sizes = abs(values) / 100
    gaps = abs(values - apart_from)
    sizes = np.where(gaps > 1e-10 * sizes, np.minimum(sizes, gaps), sizes)
    steps = 10.0 ** np.floor(np.log10(np.maximum(sizes, 1e-300)))
    steps[(steps == 10) & (abs(values) < 3000)] = 1  # years stay whole
    return np.round(values / steps) * steps + 0.0


def numbers(values: np.ndarray, element: str = "float64", apart_from: Any = np.nan) -> np.ndarray:
    """Values on a column's axis, where times count seconds."""
    if is_temporal(element):
        apart_by_seconds = ~(abs(values - apart_from) < 1)
        seconds = np.where(apart_by_seconds, np.round(values), np.round(values, 3))
        return texts(from_numbers(seconds, element), short_number)
    return texts(_rounded(values, apart_from), "{:,.12g}".format)


def against(values: np.ndarray, others: Any, element: str, word: str = " against ") -> np.ndarray:
    others = np.broadcast_to(others, values.shape)
    return numbers(values, element, others) + word + numbers(others, element, values)


def percents(shares: np.ndarray, apart_from: Any = np.nan) -> np.ndarray:
    """Whole percents, with a decimal near 0, near 100, and near the share to tell them from."""
    fine = (np.minimum(shares, 1 - shares) < 0.1) | (abs(shares - apart_from) < 0.02)
    rounded = np.where(fine, np.round(shares, 3), np.round(shares, 2))
    # Rounding first leaves few distinct texts to write, but must not reach none or all.
    partial = (shares > 1e-9) & (shares < 1 - 1e-9)
    rounded = np.where(partial, rounded.clip(1e-6, 1 - 1e-6), rounded)
    return texts(rounded, lambda share: percent(share, 1))


def shares_against(shares: np.ndarray, others: Any, word: str = " against ") -> np.ndarray:
    others = np.broadcast_to(others, shares.shape)
    return percents(shares, others) + word + percents(others, shares)


def ranges(lower: np.ndarray, upper: np.ndarray, element: str) -> np.ndarray:
    """A range of no width is its one value."""
    start = numbers(lower, element, upper)
    return np.where(lower == upper, start, start + " to " + numbers(upper, element, lower))
