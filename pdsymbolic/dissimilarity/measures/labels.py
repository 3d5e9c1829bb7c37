"""Equality of any cells, and edit distances between texts."""

from __future__ import annotations

from typing import Any

import numpy as np

from pdsymbolic.dissimilarity.loops.tiles import Comparison, vectorised
from pdsymbolic.dissimilarity.loops.vectors import unequal
from pdsymbolic.dissimilarity.measures.base import Learnt, Measure, register_measure
from pdsymbolic.runtime.errors import import_extra
from pdsymbolic.table.columns import Column

_MOST_TABULATED = 1000


@register_measure
class Discrete(Measure):
    """0 between equal cells and 1 between others.

    Examples
    --------
    >>> pd.DataFrame({"x": [5, 5, 7]}).sym.dissimilarity(pds.measures.Discrete()).condensed()
    array([0., 1., 1.])
    """

    name = "discrete"
    reads_labels = True

    def is_euclidean(self, column: Column) -> bool:
        return True

    def compare(self, column: Column, constants: Any) -> Comparison:
        return unequal(column.cells.factorize()[0])


def label_codes(column: Column) -> np.ndarray:
    """The category code of each row of a plain column; 0 where it is missing."""
    codes = np.zeros(len(column.cells), np.intp)
    codes[column.present] = column.cells.codes
    return codes


def looked_up(codes: np.ndarray, table: np.ndarray) -> Comparison:
    """Compare labels by a table of the distances between their categories."""
    return vectorised(lambda a, b: table.take(codes[a], axis=0).take(codes[b], axis=1), 3.0)


class EditDistance(Measure):
    """A distance of rapidfuzz, named as the class is. "range" divides by the longest text."""

    kinds = ("label",)
    reads_labels = True

    def learn(self, column: Column, scale: str | None) -> Learnt:
        return Learnt(max(map(len, self._texts(column)), default=0))

    def _texts(self, column: Column) -> np.ndarray:
        if column.cells.dtype.element != "str":
            raise TypeError(f"{self.name!r} compares text; use astype(str), or 'discrete'")
        return column.cells.categories.to_numpy(object)

    def compare(self, column: Column, constants: Any) -> Comparison:
        scorer = getattr(import_extra("rapidfuzz.distance", "text"), type(self).__name__).distance
        cdist = import_extra("rapidfuzz.process", "text").cdist
        texts, codes = self._texts(column), label_codes(column)
        if len(texts) <= _MOST_TABULATED:
            return looked_up(codes, cdist(texts, texts, scorer=scorer, dtype=np.float64))
        return vectorised(lambda a, b: cdist(texts[codes[a]], texts[codes[b]], scorer=scorer), 20.0)


@register_measure
class Hamming(EditDistance):
    """The number of places at which two texts differ; the longer one's extra places count.

    Examples
    --------
    >>> pd.DataFrame({"x": ["flaw", "lawn"]}).sym.dissimilarity("hamming").condensed()
    array([4.])
    """

    name = "hamming"


@register_measure
class Levenshtein(EditDistance):
    """The fewest insertions, deletions and substitutions that turn one text into another.

    Examples
    --------
    >>> pd.DataFrame({"x": ["flaw", "lawn"]}).sym.dissimilarity("levenshtein").condensed()
    array([2.])
    """

    name = "levenshtein"
