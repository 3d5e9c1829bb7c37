"""The colours and wording that plots and HTML share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from pdsymbolic.arrays.display.scales import Scale
from pdsymbolic.arrays.wording import short_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: What `ax=` takes for a plot of several panels: one Axes for each, or a single one to divide.
Panels: TypeAlias = "Axes | Sequence[Axes] | np.ndarray | None"
#: What `log=` takes: one choice for all columns, or some columns' own.
Log: TypeAlias = bool | Mapping[Any, bool | None] | None

#: Okabe and Ito's colour-blind safe set, then three of Paul Tol's.
PALETTE = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442"),
    *("#332288", "#882255", "#999933"),
)
#: Enough more for the fifteen clusters that may be chosen.
LABEL_COLORS = (*PALETTE, "#44aa99", "#ee3377", "#663300", "#aa88ff", "#000000")
MAIN, TAIL, POINT = PALETTE[0], "#555555", PALETTE[5]
INK, MUTED, OTHER, FAINT = "#222222", "#666666", "#bbbbbb", "#e8e8e8"
#: From light to dark, so that the order survives grey print and colour blindness.
_RAMP = ("#f3e55b", "#7ad151", "#22a884", "#2a788e", "#414487", "#440154")


def ordered_colors(count: int) -> np.ndarray:
    """A colour for each of some ranked categories, from the lowest up."""
    anchors = np.array([list(bytes.fromhex(color[1:])) for color in _RAMP])
    places = np.linspace(0, len(_RAMP) - 1, count)
    parts = [np.interp(places, range(len(_RAMP)), part).round() for part in anchors.T]
    return np.array([f"#{bytes(map(int, color)).hex()}" for color in zip(*parts, strict=True)])


def colors_of(codes: Any) -> np.ndarray:
    """A colour for each code: grey for -1, and repeating once the palette runs out."""
    codes = np.asarray(codes, np.int64)
    return np.array([*LABEL_COLORS, OTHER])[np.where(codes < 0, -1, codes % len(LABEL_COLORS))]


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


def scale_remark(scale: Scale) -> str:
    return "log scale" * scale.log + f" beyond ±{number(scale.knee)}" * bool(scale.knee)


def counted(count: int, noun: str = "row") -> str:
    return f"{count:,} {noun}{'s' * int(count != 1)}"
