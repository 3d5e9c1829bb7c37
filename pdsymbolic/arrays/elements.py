"""Element types: what an interval's bounds, or a modal or set cell's categories, are made of.

An element type is a name: `float64`, `int64`, `bool`, `str`, `date`, `object` (a mixture), or a
pandas datetime or timedelta dtype.
"""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, pandas_dtype

#: A place on the axis of an interval or histogram.
Point: TypeAlias = float | datetime | timedelta | np.datetime64 | np.timedelta64

_BY_CONTENT = {
    "string": "str",
    "empty": "str",
    "integer": "int64",
    "floating": "float64",
    "mixed-integer-float": "float64",
    "boolean": "bool",
    "date": "date",
}
_PLAIN = {*_BY_CONTENT.values(), "object"}


def is_temporal(element: str) -> bool:
    return element.startswith(("datetime64", "timedelta64"))


def element_name(text: str) -> str:
    """The standard spelling of an element type."""
    if text in _PLAIN:
        return text
    name = str(pandas_dtype(text))
    if name in _PLAIN or (is_temporal(name) and "[" in name):
        return name
    raise TypeError(
        f"{text!r} is not an element type; use {', '.join(sorted(_PLAIN))}, "
        "or a datetime64 or timedelta64 type with its unit"
    )


def as_index(values: Any) -> pd.Index:
    """A flat index of numpy-backed values, or of text, whatever held them."""
    if getattr(values, "dtype", None) == np.dtype(object):
        values = np.asarray(values)  # pandas 2 warns when it infers times from its own containers
    index = pd.Index(values, tupleize_cols=False)
    if isinstance(index, pd.CategoricalIndex):
        index = pd.Index(np.asarray(index), tupleize_cols=False)
    if isinstance(index.dtype, pd.ArrowDtype) and index.dtype.kind in "mM":
        return pd.Index(index.array.__arrow_array__().to_pandas())
    if index.dtype == object and infer_dtype(index) in ("datetime", "timedelta"):
        return pd.Index(index.tolist())
    return index


def as_categories(values: Any) -> tuple[pd.Index, str]:
    """Categories in their standard container, and their element type."""
    index = as_index(values)
    if index.hasnans:
        raise ValueError("a category is missing; drop it, or give it a name such as 'unknown'")
    if index.dtype.kind in "mM":
        return index.rename(None), str(index.dtype)
    content = infer_dtype(index)
    if content in ("interval", "period"):  # such as the result of pd.cut: labels, in effect
        return cast_categories(index, "str"), "str"
    element = _BY_CONTENT.get(content, "object")
    if element == "int64" and len(index) and not -(2**63) <= index.min() <= index.max() < 2**63:
        element = "object"
    return cast_categories(index, element), element


def cast_categories(categories: pd.Index, element: str) -> pd.Index:
    categories = categories.rename(None)
    if element == "str":
        return categories.astype(str)
    if element == "date":
        return pd.Index(pd.DatetimeIndex(categories).date, dtype=object)
    return categories.astype(element)


def common_element(elements: Iterable[str]) -> str:
    """The narrowest element type that holds all of these."""
    distinct = sorted(set(elements))
    if len(distinct) == 1:
        return distinct[0]
    if distinct == ["float64", "int64"]:
        return "float64"
    if all(map(is_temporal, distinct)):
        return str(pd.concat([pd.Series([None], dtype=name) for name in distinct]).dtype)
    return "object"


def as_bounds(values: Any) -> pd.Index:
    """Interval bounds as floats, datetimes or timedeltas."""
    if str(getattr(values, "dtype", "")).startswith(("date32", "date64")):  # Arrow's dates
        values = values.astype("timestamp[s][pyarrow]")
    index = as_index(values).rename(None)
    if infer_dtype(index, skipna=True) == "date":
        index = pd.DatetimeIndex(index)
    if index.dtype.kind in "mM":
        return type(index)(index.array.copy(), freq=None)
    unusable = index.dtype.kind == "c" or infer_dtype(index, skipna=True) in ("string", "bytes")
    if unusable and index.notna().any():
        raise TypeError("bounds must be numbers, datetimes or timedeltas; convert them first")
    return pd.Index(index.to_numpy(np.float64, na_value=np.nan) + 0.0, copy=False)


def as_words(values: pd.Index) -> np.ndarray:
    """Numbers as they are, and times as integers."""
    return values.asi8 if values.dtype.kind in "mM" else values.to_numpy()


def as_numbers(bounds: pd.Index) -> np.ndarray:
    """Bounds as floats. Times count seconds, from 1970 for datetimes."""
    if bounds.dtype.kind == "f":
        return bounds.to_numpy()
    per_second = np.timedelta64(1, "s") / np.timedelta64(1, bounds.unit)
    return np.where(bounds.isna(), np.nan, bounds.asi8 / per_second)


def from_numbers(numbers: np.ndarray, element: str) -> pd.Index:
    """The inverse of `as_numbers`."""
    if not is_temporal(element):
        return pd.Index(numbers)
    unit = pd.Index([], dtype=element).unit
    ticks = np.round(numbers * (np.timedelta64(1, "s") / np.timedelta64(1, unit)))
    return from_ticks(np.where(np.isnan(ticks), -(2.0**63), ticks).astype(np.int64), element)


def from_ticks(ticks: np.ndarray, element: str) -> pd.Index:
    """Times from their integer form, in which the lowest integer is NaT."""
    if element.startswith("timedelta"):  # pandas 2 would read the integers as nanoseconds
        return pd.Index(np.asarray(ticks, np.int64).view(element))
    return pd.Index(pd.array([], dtype=element)._from_sequence(ticks, dtype=pandas_dtype(element)))
