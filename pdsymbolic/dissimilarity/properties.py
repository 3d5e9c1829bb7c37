"""Whether a matrix is a metric, an ultrametric and Euclidean."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.dissimilarity.condensed import to_square
from pdsymbolic.runtime.errors import listed
from pdsymbolic.runtime.kernels import kernel
from pdsymbolic.runtime.lanes import LANES, load, maximum, minimum, padded, smallest, splat
from pdsymbolic.runtime.threads import run_tasks, spans

MOST_CHECKED = 5_000
_PROPERTIES = ("metric", "ultrametric", "euclidean")


@dataclass(frozen=True, repr=False)
class MatrixCheck:
    """The result of `DissimilarityMatrix.check`. Distinct rows may be at distance zero.

    Attributes
    ----------
    metric, ultrametric, euclidean : bool
        Whether each property holds.
    counterexamples : dict
        For "metric" and "ultrametric", labels `(a, b, c)` such that `d(a, c)` is too long for the
        way through `b`. For "euclidean", the labels of rows that fit in no space.
    """

    metric: bool
    ultrametric: bool
    euclidean: bool
    counterexamples: dict[str, tuple[Any, ...]]
    _reasons: dict[str, str] = field(default_factory=dict)

    def __repr__(self) -> str:
        verdicts = (f"no: {self._reasons[p]}" if p in self._reasons else "yes" for p in _PROPERTIES)
        return "\n".join(f"{p:12}{v}" for p, v in zip(_PROPERTIES, verdicts, strict=True))


def check_matrix(values: np.ndarray, index: pd.Index, tolerance: float | None) -> MatrixCheck:
    size = len(index)
    if size > MOST_CHECKED:
        raise ValueError(
            f"check() takes at most {MOST_CHECKED:,} rows, not {size:,}, as its time is cubic; "
            "check the matrix of a sample"
        )
    if tolerance is None:
        tolerance = 1e-5 if values.dtype == np.float32 else 1e-9
    unit = float(values.max(initial=0)) or 1.0
    wide = np.full((size, padded(size)), np.inf)
    square = wide[:, :size]
    np.divide(to_square(values, size), unit, out=square)
    examples, reasons = {}, {}
    for name, ultra in ("metric", False), ("ultrametric", True):
        if (triple := _worst_triangle(wide, ultra, tolerance)) is not None:
            examples[name] = a, b, c = tuple(index[triple].tolist())
            ab, bc, ac = (
                square[[triple[0], triple[1], triple[0]], [triple[1], triple[2], triple[2]]] * unit
            )
            bound = f"max({ab:.4g}, {bc:.4g})" if ultra else f"{ab:.4g} + {bc:.4g}"
            reasons[name] = f"d({a!r}, {c!r}) = {ac:.4g} exceeds {bound}, the way through {b!r}"
    misfits = examples.get("metric") or tuple(index[_misfits(square, tolerance)].tolist())
    if misfits:
        examples["euclidean"] = misfits
        reasons["euclidean"] = f"no points lie at the distances between {listed(misfits, 8)}"
    metric, ultrametric, euclidean = (name not in examples for name in _PROPERTIES)
    return MatrixCheck(metric, ultrametric, euclidean, examples, reasons)


def _worst_triangle(wide: np.ndarray, ultra: bool, tolerance: float) -> list[int] | None:
    """A triangle that breaks the inequality: the worst in the first few rows that have any."""
    size = len(wide)
    excess, partner = np.zeros(size), np.zeros(size, np.int64)
    for first, end in spans(size, 128):
        bands = [(first + start, first + stop) for start, stop in spans(end - first, 8)]
        run_tasks(lambda band: _find_shortcuts(*band, wide, ultra, excess, partner), bands)
        if excess.max() > tolerance:
            a = int(excess.argmax())
            c = int(partner[a])
            return [a, int((np.maximum if ultra else np.add)(wide[a], wide[c]).argmin()), c]
    return None


@kernel
def _find_shortcuts(
    start: int, stop: int, wide: np.ndarray, ultra: bool, excess: np.ndarray, partner: np.ndarray
) -> None:
    width = wide.shape[1]
    for c in range(start + 1, len(wide)):
        for a in range(start, min(stop, c)):
            shortest = splat(np.inf)
            for b in range(0, width, LANES):
                ab, bc = load(wide, a * width + b), load(wide, c * width + b)
                shortest = minimum(shortest, maximum(ab, bc) if ultra else ab + bc)
            saved = wide[a, c] - smallest(shortest)
            if saved > excess[a]:
                excess[a], partner[a] = saved, c


def gram(square: np.ndarray) -> np.ndarray:
    """The inner products about the centroid that these distances imply."""
    products = square**2
    products -= products.mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    products *= -0.5
    return products


def _misfits(square: np.ndarray, tolerance: float) -> np.ndarray:
    """Positions of few rows that are not Euclidean among themselves; none if all are."""
    from scipy.linalg import eigh

    def lowest(rows: np.ndarray) -> tuple[float, np.ndarray]:
        values, vectors = eigh(gram(square[np.ix_(rows, rows)]), subset_by_index=[0, 0])
        return values[0], vectors[:, 0]

    rows = np.arange(len(square))
    limit = -tolerance * np.sqrt(len(rows))
    if len(rows) < 4 or (found := lowest(rows))[0] >= limit:
        return rows[:0]
    ranked, count = np.argsort(-abs(found[1])), 4
    while count < len(rows) and lowest(ranked[:count])[0] >= limit:
        count += max(1, count // 2)
    return np.sort(ranked[:count])
