"""Slow, plain transcriptions of the formulas in docs/measures.md, one pair of cells at a time."""

import math
from fractions import Fraction
from itertools import combinations, pairwise

import numpy as np
from scipy.optimize import linprog
from scipy.spatial.distance import jensenshannon

import pdsymbolic as pds


def ratio(top, bottom):
    return top / bottom if top else 0.0


def bins_of(cell):
    if isinstance(cell, pds.IntervalValue):
        return [(cell.lower, cell.upper, 1.0)]
    return [(*ends, p) for ends, p in zip(pairwise(cell.edges), cell.probs, strict=True)]


def span(cells):
    edges = [edge for cell in cells for low, high, _ in bins_of(cell) for edge in (low, high)]
    return max(edges) - min(edges)


def merged(a, b):
    """The merged bins, with a point at every edge, and each cell's masses in them."""
    edges = sorted(
        {edge for cell in (a, b) for low, high, _ in bins_of(cell) for edge in (low, high)}
    )
    bins = [(edge, edge) for edge in edges] + list(pairwise(edges))

    def mass(cell, start, end):
        if start == end:
            return sum(p for low, high, p in bins_of(cell) if low == high == start)
        inside = [(low, high, p) for low, high, p in bins_of(cell) if low <= start and end <= high]
        return sum(p * (end - start) / (high - low) for low, high, p in inside)

    return np.array(bins), *(np.array([mass(cell, *ends) for ends in bins]) for cell in (a, b))


def mean_and_size(bins, masses):
    if not masses.any():
        return 0.0, 0.0
    centres, widths = bins.mean(axis=1), bins[:, 1] - bins[:, 0]
    anchor = centres[masses.argmax()]
    mean = masses @ (centres - anchor) / masses.sum()
    return anchor + mean, math.sqrt(masses @ ((centres - anchor - mean) ** 2 + widths**2 / 12))


def shares(a, b):
    cells = [
        cell.to_dict() if isinstance(cell, pds.ModalValue) else dict.fromkeys(cell.items, 1.0)
        for cell in (a, b)
    ]
    names = sorted({*cells[0], *cells[1]})
    return names, *(np.array([cell.get(name, 0.0) for name in names]) for cell in cells)


def masses(a, b):
    """Aligned probabilities; a set's members have equal ones."""
    if a.kind in ("interval", "histogram"):
        return merged(a, b)[1:]
    return [values / (values.sum() or 1) for values in shares(a, b)[1:]]


def sizes(a, b):
    """|A|, |B|, the meet and the join."""
    if a.kind == "interval":
        meet = max(0, min(a.upper, b.upper) - max(a.lower, b.lower))
        return (
            a.upper - a.lower,
            b.upper - b.lower,
            meet,
            max(a.upper, b.upper) - min(a.lower, b.lower),
        )
    if a.kind == "histogram":
        bins, p, q = merged(a, b)
        return [mean_and_size(bins, m)[1] for m in (p, q, np.minimum(p, q), np.maximum(p, q))]
    _, p, q = shares(a, b)
    return p.sum(), q.sum(), np.minimum(p, q).sum(), np.maximum(p, q).sum()


def same(a, b):
    if a.kind == "set":
        return a == b
    return np.allclose(*masses(a, b), rtol=0, atol=1e-14)


def gowda_diday(a, b, column):
    size_a, size_b, meet, join = sizes(a, b)
    if a.kind == "modal":
        apart = abs(np.subtract(*masses(a, b))).sum()
        return 1.5 * (apart / join + apart / 2)
    divisor = size_a + size_b if a.kind == "histogram" else join
    terms = ratio(abs(size_a - size_b), divisor) + ratio(size_a + size_b - 2 * meet, divisor)
    if a.kind == "set":
        return 1.5 * terms
    if a.kind == "interval":
        return terms + ratio(abs(a.lower - b.lower), span(column))
    bins, p, q = merged(a, b)
    return terms + ratio(abs(mean_and_size(bins, p)[0] - mean_and_size(bins, q)[0]), span(column))


def phi(size_a, size_b, meet, join, gamma):
    return join - meet + gamma * (2 * meet - size_a - size_b)


def ichino_yaguchi(a, b, column, gamma=0.5, normalize=True):
    value = phi(*sizes(a, b), gamma)
    if normalize == "join":
        return ratio(value, sizes(a, b)[3])
    if a.kind == "modal":
        return value
    if a.kind == "set":
        return ratio(value, len({item for cell in column for item in cell.items}))
    if a.kind == "interval":
        return ratio(value, span(column))
    widths = [high - low for cell in column for low, high, _ in bins_of(cell) if high > low]
    narrowest = min(widths, default=0)
    return ratio(value, math.sqrt((span(column) - narrowest) ** 2 / 2 + narrowest**2 / 6))


def de_carvalho(x, y, column, comparison=1):
    size_x, size_y, a, _ = sizes(x, y)
    if not size_x or not size_y:
        return float(not same(x, y))
    b, c = size_x - a, size_y - a
    return (
        1
        - [
            a / (a + b + c),
            2 * a / (2 * a + b + c),
            a / (a + 2 * (b + c)),
            (a / (a + b) + a / (a + c)) / 2,
            a / math.sqrt((a + b) * (a + c)),
        ][comparison - 1]
    )


def hausdorff(a, b, column):
    if a.kind == "set":
        return float(a != b)
    return max(abs(a.lower - b.lower), abs(a.upper - b.upper)) / span(column)


def quantile_gaps(a, b):
    """Each piece of the merged masses, in exact arithmetic: its mass and both quantile lines."""

    def pieces(cell):
        level = Fraction(0)
        for low, high, p in bins_of(cell):
            mass = Fraction(p).limit_denominator(10**6)
            yield level, level + mass, Fraction(low), Fraction(high)
            level += mass

    for first in pieces(a):
        for second in pieces(b):
            start, end = max(first[0], second[0]), min(first[1], second[1])
            if start < end:
                yield (
                    float(end - start),
                    *(
                        [float(low + (high - low) * (u - lo) / (hi - lo)) for u in (start, end)]
                        for lo, hi, low, high in (first, second)
                    ),
                )


def wasserstein(a, b, column, p=2, normalize=False):
    if a.kind in ("modal", "set"):
        return float(np.linalg.norm(np.subtract(*masses(a, b))))
    gaps = [(mass, x[0] - y[0], x[1] - y[1]) for mass, x, y in quantile_gaps(a, b)]
    if p == math.inf:
        return max(max(abs(first), abs(last)) for _, first, last in gaps)

    def mean_power(first, last):
        if abs(first - last) < 1e-9:
            return abs(first) ** p
        return (last * abs(last) ** p - first * abs(first) ** p) / (p + 1) / (last - first)

    return sum(mass * mean_power(first, last) for mass, first, last in gaps) ** (1 / p)


def minkowski(a, b, column, p=2, normalize=False):
    if a.kind == "histogram":
        bins, x, y = merged(a, b)
        if p == 1:
            return abs(x - y).sum()
        weights = bins[:, 1] - bins[:, 0]
        gaps, weights = abs(x - y)[weights > 0] / weights[weights > 0], weights[weights > 0]
    else:
        pair = (
            ([a.lower, a.upper], [b.lower, b.upper]) if a.kind == "interval" else shares(a, b)[1:]
        )
        gaps = abs(np.subtract(*pair))
        weights = np.ones(len(gaps))
    if p in (0, math.inf):
        return gaps.max(initial=0) if p else weights @ (gaps > 1e-13)
    return (weights @ gaps**p) ** (1 / p)


def _probabilities(a, b):
    return [np.append(p, not p.any()) for p in masses(a, b)]


def hellinger(a, b, column):
    p, q = _probabilities(a, b)
    return math.sqrt(((np.sqrt(p) - np.sqrt(q)) ** 2).sum() / 2)


def jensen_shannon(a, b, column):
    return 0.0 if same(a, b) else jensenshannon(*_probabilities(a, b))


def cumulative(a, b, column):
    def below(cell, x):
        return sum(
            p if high == low else p * min(1, (x - low) / (high - low))
            for low, high, p in bins_of(cell)
            if low < x
        )

    grid = sorted({edge for cell in column for edge in cell.edges})
    area = sum(
        (right - left) * abs(below(a, right) - below(b, right)) for left, right in pairwise(grid)
    )
    return area / span(column)


def discrete(a, b, column):
    return float(a != b)


def transport(a, b, costs):
    names = shares(a, b)[0]
    size = len(names)
    margins = np.vstack([np.kron(np.eye(size), np.ones(size)), np.tile(np.eye(size), size)])
    return linprog(
        costs.loc[names, names].to_numpy().ravel(), A_eq=margins, b_eq=np.concatenate(masses(a, b))
    ).fun


def quantile_product(a, b):
    """∫ Q_a Q_b."""
    return sum(
        mass * (2 * x[0] * y[0] + x[0] * y[1] + x[1] * y[0] + 2 * x[1] * y[1]) / 6
        for mass, x, y in quantile_gaps(a, b)
    )


def condensed(name, cells, **params):
    cells = list(cells)
    return np.array([globals()[name](a, b, cells, **params) for a, b in combinations(cells, 2)])
