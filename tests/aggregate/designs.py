"""Effective counts under a sampling design, transcribed plainly from their definition."""

import numpy as np
import pandas as pd


def _indicators(classes, weights, ordered):
    """For each record: whether it is in each class, or below each of eight cuts."""
    occupied = np.unique(classes)
    if not ordered:
        return classes[:, None] == occupied
    below = classes[:, None] <= occupied[: max(len(occupied) - 1, 1)]
    shares = weights @ below / weights.sum()
    levels = (np.arange(8) + 0.5) / 8
    return below[:, np.abs(shares - levels[:, None]).round(10).argmin(axis=1)]


def _figures(records, ordered):
    shares = records["weight"].to_numpy(float) / records["weight"].sum()
    indicators = _indicators(records["class"].to_numpy(), shares, ordered)
    residuals = indicators - shares @ indicators
    members = records["unit"].to_numpy() == records["unit"].unique()[:, None]
    kish = np.sum((members @ shares) ** 2)
    spread = np.sum(shares @ residuals**2)
    shown = 1 + kish - 2 * np.sum((members @ shares) ** 3) / kish
    figures = {"independent": 1 / len(records), "kish": kish}
    if min(spread, shown) < 1e-9:
        return figures | {"variance": 0, "of_record": 1, "freedom": 0}
    variance = np.sum(((members * shares) @ residuals) ** 2) / shown
    return figures | {"variance": variance, "of_record": spread + variance, "freedom": 1 / kish - 1}


def effective_counts(groups, classes, weights, units, ordered):
    """By group, for those that have a record with a class and a weight."""
    records = pd.DataFrame({"class": classes, "weight": weights, "unit": units})
    used = records[classes.notna() & (weights > 0)]
    by_group = {name: _figures(part, ordered) for name, part in used.groupby(groups)}
    independent, kish, variance, of_record, freedom = map(
        pd.DataFrame(by_group).T.get, ["independent", "kish", "variance", "of_record", "freedom"]
    )
    precision = freedom / kish
    found = precision @ (variance - of_record * independent)
    predicted = precision @ (of_record * (kish - independent))
    if found > predicted:
        typical = kish + independent * (found - predicted) / (precision @ (of_record * independent))
    else:
        typical = independent + (kish - independent) * max(found, 0) / predicted
    expected = (freedom.sum() * typical + 20 * kish) / (freedom.sum() + 20)
    estimate = (freedom * variance / of_record + 20 * expected) / (freedom + 20)
    return 1 / estimate.clip(independent, 1)


def bins_of(values, edges):
    """Numbers that rise with each value's bin. A repeated edge is a bin of its own."""
    points = edges[1:][np.diff(edges) == 0]
    places = np.searchsorted(edges[:-1], values, side="right") - 0.5 * values.isin(points)
    return places.where(values.notna())
