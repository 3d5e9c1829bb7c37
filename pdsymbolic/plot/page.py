"""One HTML page that needs no script and no other file. Every text that enters is escaped."""

from __future__ import annotations

import base64
import io
from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import Any

import numpy as np

from pdsymbolic.plot.canvas import plt
from pdsymbolic.plot.style import colors_of

#: Pictures are drawn at twice the size at which they are shown, for sharp screens.
_SHOWN_DPI = 100
_STYLE = """
body {font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff; max-width: 1000px;
 margin: 0 auto; padding: 8px 16px 32px; overflow-wrap: anywhere}
h1 {font-size: 24px} h2 {font-size: 18px; margin: 32px 0 8px} h3 {font-size: 16px; margin: 0}
.wide {overflow-x: auto; overflow-wrap: normal}
.cards {display: grid; grid-template-columns: repeat(auto-fill, minmax(290px, 1fr)); gap: 12px}
.card {border: 1px solid #ddd; border-top: 5px solid; border-radius: 4px; padding: 10px 12px}
.card ul {margin: 8px 0; padding-left: 18px} .card p {margin: 0}
.remark {color: #666; font-size: 13px; white-space: pre-line}
.sym-panel table {border-collapse: collapse; font-size: 14px}
.sym-panel tr {border-bottom: 1px solid #ddd} .sym-panel p {margin: 0}
"""


def page(title: str, blocks: Iterable[str]) -> str:
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8"/>'
        '<meta name="viewport" content="width=device-width, initial-scale=1"/>'
        f"<title>{escape(title)}</title><style>{_STYLE}</style></head>\n"
        f"<body><h1>{escape(title)}</h1>\n" + "\n".join(blocks) + "\n</body></html>\n"
    )


def section(heading: str, markup: str, explanation: str = "") -> str:
    """What is wider than the screen scrolls by itself."""
    return f'<h2>{escape(heading)}</h2>{remark(explanation)}<div class="wide">{markup}</div>'


def remark(text: str) -> str:
    return f'<p class="remark">{escape(text)}</p>' if text else ""


def card(cluster: int, heading: str, above: str, points: Sequence[str], below: str) -> str:
    """In the colour that the cluster has in every plot."""
    items = "".join(f"<li>{escape(point)}</li>" for point in points)
    return (
        f'<div class="card" style="border-top-color: {colors_of([cluster])[0]}">'
        f"<h3>{escape(heading)}</h3>{remark(above)}<ul>{items}</ul>{remark(below)}</div>"
    )


def cards(markups: Iterable[str]) -> str:
    return f'<div class="cards">{"".join(markups)}</div>'


def picture(draw: Callable[[], Any], description: str, shrinks: bool) -> str:
    """The figure of a plot method. One that is mostly text must not shrink with the screen."""
    with plt.ioff():
        figure = np.ravel(draw())[0].figure
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=2 * _SHOWN_DPI, bbox_inches="tight")
    width = round(figure.get_tightbbox().width * _SHOWN_DPI)
    plt.close(figure)
    limit = "100%" if shrinks else f"max(100%, {0.75 * width:.0f}px)"
    source = "data:image/png;base64," + base64.b64encode(image.getvalue()).decode("ascii")
    style = f"width: {width}px; max-width: {limit}"
    return f'<img alt="{escape(description)}" style="{style}" src="{source}"/>'
