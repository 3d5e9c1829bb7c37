"""A frame as an HTML table, with a small SVG picture in each symbolic cell."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.arrays import CategoryArray, HistogramArray, IntervalArray, SymbolicArray
from pdsymbolic.arrays.convert import infer_cells
from pdsymbolic.arrays.display import counts_to_show, short_form
from pdsymbolic.arrays.display.scales import Scale
from pdsymbolic.arrays.elements import from_numbers
from pdsymbolic.arrays.wording import percent, short_number
from pdsymbolic.plot import shapes
from pdsymbolic.plot.style import (
    MAIN,
    POINT,
    TAIL,
    Log,
    counted,
    number,
    scale_remark,
    words,
)
from pdsymbolic.runtime.errors import check_count

_WIDTH, _HEIGHT = 130, 22
_MOST_COLUMNS, _MOST_MEMBERS, _LETTERS = 40, 8, 60
_MISSING = '<span class="sym-note">missing</span>'
# Colours are inherited or translucent, so that dark themes work too.
_STYLE = """<style>
.sym-table table {border-collapse: collapse; font: 12px sans-serif; table-layout: auto}
.sym-table table th, .sym-table table td {padding: 3px 10px; text-align: left; white-space: nowrap;
 vertical-align: middle; border-bottom: 1px solid #8883}
.sym-table table .sym-number {text-align: right; font-variant-numeric: tabular-nums}
.sym-table table tfoot td {vertical-align: top; white-space: normal; border: 0}
.sym-table svg {vertical-align: middle; overflow: visible; max-width: none}
.sym-table .sym-note {font: 11px sans-serif; opacity: 0.7}
.sym-table .sym-key {font-size: 11px; white-space: nowrap}
.sym-table .sym-ends {display: flex; justify-content: space-between; gap: 8px; width: 130px;
 white-space: nowrap}
.sym-table .sym-member {background: #0072b226; border-radius: 7px; padding: 1px 5px}
</style>"""


def _text(label: Any) -> str:
    return escape(words(label, _LETTERS))


def _svg(body: str, hint: str) -> str:
    size = f'width="{_WIDTH}" height="{_HEIGHT}"'
    return f'<svg {size} role="img"><title>{escape(hint)}</title>{body}</svg>'


def _rect(left: float, right: float, top: float, bottom: float, color: str) -> str:
    """Sides are shares of the picture. Nothing is thinner than a pixel."""
    width, height = max(1, _WIDTH * (right - left)), max(1, _HEIGHT * (bottom - top))
    place = f'x="{_WIDTH * left:.1f}" y="{_HEIGHT * bottom - height:.1f}"'
    return f'<rect {place} width="{width:.1f}" height="{height:.1f}" fill="{color}"/>'


def _note(text: str) -> str:
    return f'<div class="sym-note" style="width: {_WIDTH + 20}px">{escape(text)}</div>'


def _ends(ends: Iterable[Any], scale: Scale) -> str:
    spans = "".join(f"<span>{escape(number(end))}</span>" for end in ends)
    return f'<div class="sym-note sym-ends">{spans}</div>' + _note(scale_remark(scale)) * scale.log


def _intervals(cells: IntervalArray, log: bool | None) -> tuple[list[str], str]:
    scale = shapes.scale_of(cells, log)
    low, high = shapes.widened(*scale.forward(cells.span()))
    lower, upper = (scale.forward(cells.numbers()) - low) / (high - low)
    track = _rect(0, 1, 0.48, 0.52, "#8886")
    pictures = [
        f"{_svg(track + _rect(left, right, 0.3, 0.7, MAIN), text)} &nbsp;{escape(text)}"
        for left, right, text in zip(lower, upper, map(short_form, cells), strict=True)
    ]
    return pictures, _ends(from_numbers(scale.inverse([low, high]), cells.dtype.element), scale)


def _histograms(cells: HistogramArray, log: bool | None) -> tuple[list[str], str]:
    shape, pictures = shapes.densities(cells, view=shapes.window(cells, log)), []
    (low, high), peaks = shape.limits, np.where(shape.peaks > 0, shape.peaks, 1)[:, None]
    xs = _WIDTH * (shape.edges - low) / (high - low)
    ys = _HEIGHT * (1 - np.minimum(shape.heights / peaks, 1))
    gutter, tails = shape.gutter / (high - low), shape.tails / shape.gutter / peaks
    places = (shape.point_places - low) / (high - low)
    for row, (first, median, last) in enumerate(shapes.ranges_of(cells, (0, 1)).T):
        steps = "".join(map("V{:.1f}H{:.1f}".format, ys[row], xs[row, 1:]))
        body = f'<path d="M{xs[row, 0]:.1f} {_HEIGHT}{steps}V{_HEIGHT}Z" fill="{MAIN}"/>'
        for left, tail in zip((0, 1 - gutter), tails[row], strict=True):
            body += _rect(left, left + gutter, 1 - tail, 1, TAIL) if tail else ""
        in_row = shape.point_rows == row
        for x, mass in zip(places[in_row], shape.point_masses[in_row], strict=True):
            body += _rect(x - 0.008, x + 0.008, 1 - max(mass / shape.pin_top, 0.1), 1, POINT)
        hint = f"median {number(median)}, from {number(first)} to {number(last)}"
        pictures.append(f"{_svg(body, hint)} &nbsp;median {number(median)}")
    ends = shape.scale.inverse([shape.low, shape.high])
    notes = shape.notes + ["red: point masses"] * bool(len(places))
    return pictures, _ends(ends, shape.scale) + "".join(map(_note, notes))


def _modals(cells: CategoryArray, _: bool | None) -> tuple[list[str], str]:
    shape, pictures = shapes.shares(cells), []
    colors = shape.colors
    for row in shape.table:
        ends, held = np.cumsum(row), np.flatnonzero(row)
        body = "".join(_rect(ends[k] - row[k], ends[k], 0.2, 0.8, colors[k]) for k in held)
        pictures.append(_svg(body, ", ".join(f"{shape.names[k]}: {percent(row[k])}" for k in held)))
    key = " ".join(
        f'<span class="sym-key"><span style="color: {color}">■</span> {escape(name)}</span>'
        for name, color in zip(shape.names, colors, strict=True)
    )
    return pictures, f'<div style="min-width: {_WIDTH}px; max-width: {_WIDTH + 60}px">{key}</div>'


def _members(cell: Any) -> str:
    members = getattr(cell, "categories", ())
    chips = [f'<span class="sym-member">{_text(name)}</span>' for name in members[:_MOST_MEMBERS]]
    if (more := len(members) - _MOST_MEMBERS) > 0:
        chips.append(f'<span class="sym-note">+{more:,}</span>')
    return " ".join(chips) or "{}"


def _sets(cells: CategoryArray, _: bool | None) -> tuple[list[str], str]:
    return list(map(_members, cells)), ""


_PAINTERS: dict[str, Any] = {
    "interval": _intervals,
    "histogram": _histograms,
    "modal": _modals,
    "set": _sets,
}


def _plain(value: Any) -> str:
    return short_number(value, 5) if isinstance(value, float) else _text(value)


def _column(name: Any, column: pd.Series, log: bool | None) -> tuple[str, list[str], str]:
    """The heading, the cells and the key of one column."""
    cells, missing = infer_cells(column), column.isna().to_numpy()
    if isinstance(cells, SymbolicArray) and not missing.all():
        contents, key = _PAINTERS[cells.kind](shapes.cells_of(column), log)
        for row, count in enumerate(counts_to_show(cells)):
            contents[row] += f' <span class="sym-note">{count}</span>'
    else:
        contents, key = list(map(_plain, column)), ""
    kind = ' class="sym-number"' * (column.dtype.kind in "iuf")
    pairs = zip(contents, missing, strict=True)
    body = [f"<td{kind}>{_MISSING if absent else content}</td>" for content, absent in pairs]
    return f"<th{kind}>{_text(name)}</th>", body, f"<td>{key}</td>"


def _row(cells: Iterable[str]) -> str:
    return f"<tr>{''.join(cells)}</tr>"


class PictureTable:
    """What `DataFrame.sym.show` returns. Notebooks display it; `to_html()` gives the markup."""

    def __init__(self, frame: pd.DataFrame, max_rows: int | None, log: Log = None) -> None:
        self._logs = shapes.log_choices(frame.columns, log)
        self._shape = count, _ = frame.shape
        shown = count if max_rows is None else min(count, check_count("max_rows", max_rows))
        self._head = shown if shown == count else (shown + 1) // 2
        rows = np.r_[: self._head, count - shown + self._head : count]
        # Rows first: taking columns may copy them whole.
        self._frame = frame.take(rows).iloc[:, :_MOST_COLUMNS]

    def _footer(self) -> str:
        (rows, columns), (shown, kept) = self._shape, self._frame.shape
        text = f"{counted(rows)} × {counted(columns, 'column')}"
        text += f"; the first {kept} columns are shown" * (kept < columns)
        return text + f"; scales are those of the {shown:,} rows shown" * (shown < rows)

    def to_html(self) -> str:
        """The table as HTML that needs no script and no other file."""
        index = self._frame.index
        pairs = zip(self._frame.items(), self._logs, strict=False)
        columns = [_column(name, column, log) for (name, column), log in pairs]
        corner = [f"<th>{'' if name is None else _text(name)}</th>" for name in index.names]
        levels = [index.get_level_values(level) for level in range(index.nlevels)]
        labels = [[f"<th>{_text(label)}</th>" for label in level] for level in levels]
        body = list(map(_row, zip(*labels, *(cells for _, cells, _ in columns), strict=True)))
        if len(index) < self._shape[0]:
            body.insert(self._head, _row(["<td>⋮</td>"] * (len(corner) + len(columns))))
        head = _row([*corner, *(heading for heading, _, _ in columns)])
        foot = _row([*["<td></td>"] * len(corner), *(key for _, _, key in columns)])
        # The two other classes stop notebooks from reading `$5 to $10` as mathematics.
        return (
            f'<div class="sym-table tex2jax_ignore mathjax_ignore">{_STYLE}<table>'
            f"<thead>{head}</thead><tbody>{''.join(body)}</tbody><tfoot>{foot}</tfoot></table>"
            f'<p class="sym-note">{self._footer()}</p></div>'
        )

    def _repr_html_(self) -> str:
        return self.to_html()

    def __repr__(self) -> str:
        return f"{self._frame.to_string()}\n{self._footer()}"
