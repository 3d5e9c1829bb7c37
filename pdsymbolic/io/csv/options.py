"""What a caller can say about a CSV file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc


@dataclass(frozen=True)
class CsvOptions:
    """The options of `read_csv`, checked. What is None, the file must settle."""

    sep: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str = "utf-8"
    skiprows: int = 0
    na_values: str | Sequence[str] | None = None
    dayfirst: bool | None = None

    def __post_init__(self) -> None:
        sep = self.sep
        if sep is not None and (len(sep) != 1 or not sep.isascii() or sep in '"\r\n'):
            raise ValueError(f"sep must be one character, such as ',' or ';'; got {sep!r}")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ','; got {self.decimal!r}")
        if self.thousands not in (None, ".", ",", " ", "'"):
            raise ValueError(f"thousands must be '.', ',', ' ' or \"'\"; got {self.thousands!r}")
        if self.thousands is not None and self.thousands == self.decimal:
            raise ValueError(f"decimal and thousands are both {self.decimal!r}; change one")
        if not isinstance(self.skiprows, int) or self.skiprows < 0:
            raise ValueError(f"skiprows must be a number of lines; got {self.skiprows!r}")
        if isinstance(self.na_values, dict):
            raise TypeError("na_values takes a text or a list of texts, for all columns")

    @property
    def decimal_mark(self) -> str | None:
        """The decimal mark, if `decimal` or `thousands` gives it."""
        return self.decimal or {",": ".", ".": ","}.get(self.thousands or "")

    @property
    def missing(self) -> list[str]:
        """The caller's own spellings of a missing value."""
        given = [] if self.na_values is None else self.na_values
        texts = [given] if isinstance(given, str | int | float) else given
        return [str(text).strip() for text in texts]

    @property
    def keeps_na(self) -> bool:
        """Whether the text `NA` is a label, as `na_values` is empty or itself lists the blank."""
        return self.na_values is not None and (not self.missing or "" in self.missing)

    def blanked(self, texts: pa.Array) -> pa.Array:
        """Any texts, with a blank for each of the caller's `na_values`."""
        if not (missing := self.missing):
            return texts
        listed = pa.array([*missing, *(f"{text}{mark}0" for text in missing for mark in ".,")])
        return pc.if_else(pc.is_in(pc.utf8_trim_whitespace(texts), listed), "", texts)
