"""Shared wording and checks for errors."""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Collection, Hashable, Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np

_SHOWN = 5
#: The extras whose library is installed under another name than it is imported.
_LIBRARIES = {"sklearn": "scikit-learn", "emd": "POT"}


def listed(items: Iterable[Any], limit: int = _SHOWN) -> str:
    """The first few items, as they would be typed."""
    first = [i.item() if isinstance(i, np.generic) else i for i in islice(items, limit + 1)]
    return ", ".join(map(repr, first[:limit])) + (", …" if len(first) > limit else "")


def reject_rows(bad: np.ndarray, cause: str, remedy: str) -> None:
    """Raise ValueError naming the first rows where the mask `bad` holds."""
    if bad.any():
        rows = np.flatnonzero(bad)
        noun = "row" if len(rows) == 1 else "rows"
        raise ValueError(f"{cause} in {noun} {listed(rows)}; {remedy}")


def choose(option: str, value: Any, choices: Collection[str]) -> str:
    """The choice that `value` names, ignoring case and `-` for `_`."""
    name = value.lower().replace("-", "_") if isinstance(value, str) else None
    if name is None or name not in choices:
        raise ValueError(f"unknown {option} {value!r}; choose from {listed(choices, 30)}")
    return name


def require_columns(wanted: Iterable[Hashable], columns: Collection[Hashable], role: str) -> None:
    """Raise KeyError if an option names columns that are not there."""
    absent = [name for name in wanted if name not in columns]
    if absent:
        raise KeyError(f"{role} names {listed(absent)}, but the columns are {listed(columns, 20)}")


@contextlib.contextmanager
def about_column(name: Hashable) -> Iterator[None]:
    """Put the column's name in front of errors from code that sees only its values."""
    try:
        yield
    except (ValueError, TypeError, MemoryError) as error:
        if name is not None and type(error) in (ValueError, TypeError, MemoryError):
            error.args = (f"column {name!r}: {error}",)
        raise


def import_extra(module: str, extra: str) -> Any:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        library = _LIBRARIES.get(extra, module.partition(".")[0])
        raise ImportError(f"this needs {library}: pip install {library}") from error


def check_weights(weights: np.ndarray) -> None:
    """Raise ValueError unless all weights are finite and not negative."""
    if len(weights) and not (weights.min() >= 0 and weights.max() < np.inf):
        count = np.count_nonzero(~((weights >= 0) & (weights < np.inf)))
        raise ValueError(
            f"{count:,} of the weights are negative, missing or infinite; "
            "correct them, or set them to 0 to leave those rows out"
        )


def check_count(option: str, value: Any, most: float = np.inf, meaning: str = "") -> int:
    """A whole number from 1 to `most`, where `meaning` says what `most` counts."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < 1:
        raise ValueError(f"{option} must be a whole number, 1 or more; got {value!r}")
    if value > most:
        raise ValueError(f"{option}={value} is more than {meaning}, {max(most, 0):,}; lower it")
    return int(value)
