"""The colours and wording that plots and HTML share."""

from __future__ import annotations

from typing import Any

import numpy as np

from pdsymbolic.arrays.display import short_number

#: Okabe and Ito's colour-blind safe set, then three of Paul Tol's.
PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442"),
    *("#332288", "#882255", "#999933"),
)
MAIN, TAIL, POINT = PALETTE[0], "#555555", PALETTE[5]
INK, MUTED, OTHER, FAINT = "#222222", "#666666", "#bbbbbb", "#e8e8e8"


def colors_of(codes: Any) -> np.ndarray:
    """A colour for each code: grey for -1, and repeating once the palette runs out."""
    codes = np.asarray(codes, np.int64)
    return np.array([*PALETTE, OTHER])[np.where(codes < 0, -1, codes % len(PALETTE))]


def words(label: Any, limit: int = 32) -> str:
    """A name, category or row label on one line."""
    parts = label if isinstance(label, tuple) else (label,)
    text = ", ".join(
        f"{part:.12g}" if isinstance(part, float) else str(part).removesuffix(" 00:00:00")
        for part in parts
    ).replace("\n", " ")
    return text if len(text) <= limit else text[: limit - 1] + "…"


def name_of(name: Any) -> str:
    return "" if name is None else words(name, 60)


def number(value: Any) -> str:
    """A number or a time, in few digits."""
    plain = isinstance(value, float | int | np.number)
    return f"{value:,.0f}" if plain and 1e3 <= abs(float(value)) < 1e12 else short_number(value, 3)


def percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def counted(count: int, noun: str = "row") -> str:
    return f"{count:,} {noun}{'s' * int(count != 1)}"
