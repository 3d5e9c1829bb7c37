"""How results print: a heading over a table, as text or as HTML."""

from __future__ import annotations

import html

import pandas as pd

_STYLE = "<style>.sym-panel td, .sym-panel th {padding: 2px 8px; text-align: right}</style>"


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"


def text_panel(heading: str, table: pd.DataFrame, footer: str = "") -> str:
    return f"{heading}\n{table.to_string(float_format=_number, max_rows=30)}\n{footer}".rstrip()


def html_panel(heading: str, table: pd.DataFrame, footer: str = "") -> str:
    """The classes stop notebooks from reading `$5 to $10` as mathematics."""
    top, bottom = (html.escape(text).replace("\n", "<br>") for text in (heading, footer))
    body = table.to_html(float_format=_number, max_rows=30, border=0)
    classes = "sym-panel tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}">{_STYLE}<p>{top}</p>{body}<p>{bottom}</p></div>'


class Panel:
    """A result that prints as the heading, table and footer that `_panel` gives."""

    def _panel(self) -> tuple[str, pd.DataFrame, str]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return text_panel(*self._panel())

    def _repr_html_(self) -> str:
        return html_panel(*self._panel())
