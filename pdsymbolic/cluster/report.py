"""A clustering as a page for a reader who has no Python."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pandas as pd

from pdsymbolic.arrays import wording
from pdsymbolic.plot import page
from pdsymbolic.plot.findings import stability_verdicts
from pdsymbolic.plot.html import PictureTable
from pdsymbolic.plot.style import counted, words
from pdsymbolic.runtime.panels import html_panel

_TRAITS = 4
_TYPICAL_ROWS = 3
#: Enough to tell a stable cluster from a doubtful one, at a fifth of `stability`'s usual cost.
_RESAMPLES = 20


def report(fit: Any, title: str | None) -> str:
    """See `Clustering.to_html`."""
    names = fit._texts or [f"cluster {number}" for number in range(fit.k)]
    heading = f"{counted(fit.k, 'cluster')} of {counted(fit.sizes.sum())}"
    lead = f"{heading}. " if title else ""
    lead += "Each figure is that of the cluster, against that of all rows."
    blocks = [page.remark(lead), page.cards(_cards(fit, names))]
    if fit.k > 1:
        blocks += _comparisons(fit, names)
    profiles = PictureTable(fit.profile().set_axis(names), None).to_html()
    blocks.append(page.section("Profiles", profiles, "Each cluster's records, put together."))
    return page.page(title or heading, blocks)


def _cards(fit: Any, names: list[str]) -> Iterator[str]:
    traits = fit.describe(_TRAITS)["summary"]
    typical = fit.typical(_TYPICAL_ROWS)["cluster"]
    sizes = fit.sizes
    for number, (cluster, size) in enumerate(sizes.items()):
        share = f"{counted(size)}, {wording.percent(size / sizes.sum())} of all"
        points = traits[traits.index.get_level_values("cluster") == cluster].tolist()
        examples = "; ".join(map(words, typical.index[typical == cluster]))
        yield page.card(number, names[number], share, points, f"Typical: {examples}")


def _comparisons(fit: Any, names: list[str]) -> Iterator[str]:
    yield page.section(
        "What sets each cluster apart",
        page.picture(fit.plot, "Traits by clusters, against all rows", shrinks=False),
    )
    yield page.section(
        "Map",
        page.picture(fit.plot_map, "The rows on two axes, coloured by cluster", shrinks=True),
        "Rows that are alike lie close. Clusters that overlap here may differ on further axes.",
    )
    importance = fit.importance.sort_values(ascending=False)
    shares = importance.map(wording.percent).rename_axis(None).to_frame("share")
    yield page.section(
        "Which columns mattered",
        html_panel("", shares),
        "Each column's share of what separates the clusters.",
    )
    yield page.section(
        "How far to trust it",
        html_panel("", _trust(fit).set_axis(names)) + page.remark(_notes(fit)),
        "A separated cluster has a gap between it and its nearest neighbour. A slice of a "
        "continuum has none: it can be useful, but its border is a convention. Stability is how "
        f"well a cluster came out again in {_RESAMPLES} resamples of the rows, from 0 to 1.",
    )


def _notes(fit: Any) -> str:
    """Those of the printed fit, less its advice to programmers."""
    lines = "\n".join(fit._notes()).splitlines()
    return "\n".join(line for line in lines if line and "columns=" not in line)


def _trust(fit: Any) -> pd.DataFrame:
    jaccard = fit.stability(_RESAMPLES)["jaccard"].to_numpy()
    verdicts = stability_verdicts(jaccard)
    stability = [
        f"{verdict} ({value:.2f})" for verdict, value in zip(verdicts, jaccard, strict=True)
    ]
    border = wording.either(fit.separated.to_numpy(), "separated", "slice of a continuum")
    return pd.DataFrame({"border": border, "stability": stability})
