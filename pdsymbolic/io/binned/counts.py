"""Counts as offices print them: numbers, text such as `1,902,883`, blanks and withheld values."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from pdsymbolic.io.binned.brackets import decimal_mark, read_numeral
from pdsymbolic.io.binned.phrases import plain_text

#: A number as text, perhaps with a currency or percent sign, or one of Eurostat's flags.
_COUNT = re.compile(r"[$€£]? ?(-?(?:\d[\d.,' ’]*?|\.\d+)(?:e[-+]?\d+)?) ?[%€]?(?: [bdepsu]{1,3})?")
_NIL = re.compile(r"-*|nan")
#: What statistical offices print for a count that they suppress or do not have.
_WITHHELD = re.compile(r"[(\[]?(?:[.:/*#]+(?: [a-z]+)?|[cdfnsuxz]|n[./]?a\.?|[<≤] ?\d+)[)\]]?")


def read_counts(column: pd.Series, decimal: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Floats with NaN for a blank, and which of the blanks were marks for a withheld count."""
    if is_numeric_dtype(column):
        return column.to_numpy(np.float64, na_value=np.nan), np.zeros(len(column), bool)
    codes, distinct = pd.factorize(column)
    written = (_COUNT.fullmatch(plain_text(value)) for value in distinct if isinstance(value, str))
    numerals = [match[1] for match in written if match]
    mark = decimal or decimal_mark(numerals)
    if mark is None and (pointed := [numeral for numeral in numerals if "." in numeral]):
        raise ValueError(
            f"the point in the count {pointed[0]!r} may mark decimals or thousands; "
            "give decimal='.' or ','"
        )
    values = np.full(len(distinct) + 1, np.nan)  # the last is for the code -1
    withheld = np.zeros(len(distinct) + 1, bool)
    for code, value in enumerate(distinct):
        if isinstance(value, int | float | np.number | np.bool_):
            values[code] = value
        elif match := _COUNT.fullmatch(text := plain_text(value)):
            values[code] = read_numeral(match[1], mark or ".")
        elif _WITHHELD.fullmatch(text):
            withheld[code] = True
        elif not _NIL.fullmatch(text):
            raise TypeError(
                f"some values are not numbers, as {value!r}; put '..' for a withheld one"
            )
    return values[codes], withheld[codes]


def read_matrix(columns: pd.DataFrame, decimal: str | None) -> tuple[np.ndarray, np.ndarray]:
    """A matrix that must not be changed, and which rows have a withheld count."""
    if all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in columns.dtypes):
        return columns.to_numpy(), np.zeros(len(columns), bool)  # a view, where that can be
    if all(map(is_numeric_dtype, columns.dtypes)):
        return columns.to_numpy(np.float64, na_value=np.nan), np.zeros(len(columns), bool)
    # Together, since one column may not show whether the point in 1.250 marks thousands.
    counts, withheld = read_counts(pd.Series(columns.to_numpy(object).ravel()), decimal)
    return counts.reshape(columns.shape), np.asarray(withheld.reshape(columns.shape).any(axis=1))


def sum_rows(masses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's sum, and whether it had a blank. Blanks are set to 0."""
    sums = np.einsum("ij->i", masses)
    blank = np.isnan(sums)
    if blank.any():
        np.copyto(masses, 0.0, where=np.isnan(masses))
        sums = np.einsum("ij->i", masses)
    return sums, blank


def last_digit(counts: np.ndarray) -> float:
    """What some 5,000 rows of the counts are rounded to, from 1 down to 0.0001, or else 0."""
    sample = counts[:: max(len(counts) // 5000, 1)].astype(np.float64)
    for decimals in range(5):
        digits = sample * 10**decimals
        if not (np.abs(digits - digits.round()) > 1e-3).any():
            return 0.1**decimals
    return 0.0
