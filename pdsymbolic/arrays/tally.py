"""What cells remember of their records, and the rule by which they are pooled."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pdsymbolic.runtime.errors import reject_rows


class Tally(NamedTuple):
    """Four float64 vectors with an entry for each cell, NaN where unknown. Never write to them.

    Unweighted records may give one vector as `count`, `weight` and `squares`; it stays shared.
    """

    count: np.ndarray  # type: ignore[assignment]  # records with a value
    weight: np.ndarray  # their total weight
    squares: np.ndarray  # the sum of their squared weights, times any further design effect
    missing: np.ndarray  # the weight of the group's records with no value

    @classmethod
    def unknown(cls, rows: int) -> Tally:
        return cls(*[np.full(rows, np.nan)] * 4)

    @classmethod
    def of_no_records(cls, rows: int) -> Tally:
        return cls(*[np.zeros(rows)] * 4)

    @classmethod
    def given(cls, count: np.ndarray | None, weight: np.ndarray | None) -> Tally:
        """For cells made elsewhere. Records weigh alike, and 1 each unless `weight` is given."""
        if count is None:
            assert weight is not None
            return cls.unknown(len(weight))._replace(weight=weight)
        if weight is None:
            return cls(count, count, count, np.full(len(count), np.nan))
        squares = weight * (weight / np.where(count == 0, np.inf, count))
        return cls(count, weight, squares, np.full(len(count), np.nan))

    @classmethod
    def concat(cls, tallies: Sequence[Tally | None], lengths: Sequence[int]) -> Tally | None:
        if all(tally is None for tally in tallies):
            return None
        parts = [t or cls.unknown(rows) for t, rows in zip(tallies, lengths, strict=True)]
        return combined(lambda *vectors: np.concatenate(vectors), *parts)

    def revised(self, count: np.ndarray | None, weight: np.ndarray | None) -> Tally:
        """With another count, weight or both. The other one, and the missing share, stay."""
        if weight is None:
            assert count is not None
            unweighted = np.isnan(self.weight) | (self.weight == self.count)
            weight = np.where(unweighted, count, self.weight)
        given = Tally.given(self.count if count is None else count, weight)
        scale = np.divide(weight, self.weight, out=np.ones(len(weight)), where=self.weight > 0)
        squares = self.squares * scale**2 if count is None else given.squares
        return given._replace(squares=squares, missing=self.missing * scale)

    def checked(self) -> Tally:
        """A tally from outside, refused unless it is possible. Equal vectors become shared."""
        for vector in self:
            bad = (vector < 0) | (vector == np.inf)
            reject_rows(bad, "a negative or infinite count or weight", "use NaN for unknown")
        count = self.count
        return Tally(*(count if np.array_equal(v, count, equal_nan=True) else v for v in self))

    @property
    def nbytes(self) -> int:
        return sum({id(vector): vector.nbytes for vector in self}.values())

    def effective_count(self) -> np.ndarray:
        """How many independent records would be as precise; Kish's (Σw)² / Σw² by default."""
        return self.weight * (self.weight / np.where(self.squares == 0, np.inf, self.squares))

    def missing_share(self) -> np.ndarray:
        """The share of each group's weight that has no value; NaN for a group of no weight."""
        total = self.weight + self.missing
        return self.missing / np.where(total > 0, total, np.nan)

    def select(self, rows: np.ndarray | slice) -> Tally:
        """The rows of a slice, or at positions with -1 for unknown."""
        if isinstance(rows, slice) or rows.min(initial=0) >= 0:
            return combined(lambda vector: vector[rows], self)
        return combined(lambda vector: np.where(rows < 0, np.nan, vector[rows]), self)

    def where(self, kept: np.ndarray, other: Tally) -> Tally:
        return combined(lambda *sides: np.asarray(np.where(kept, *sides)), self, other)

    def thinned(self, kept: np.ndarray) -> Tally:
        """The tally if only a share of each cell's records is kept, and the rest become missing."""
        scaled = combined(lambda vector: vector * kept, self)
        return scaled._replace(missing=self.missing + (self.weight - scaled.weight))

    def pool(
        self, absent: np.ndarray, groups: np.ndarray, count: int, weights: np.ndarray | None
    ) -> tuple[np.ndarray, Tally]:
        """What each cell weighs in its group's pool, and the tally of each of `count` groups.

        `absent` flags the missing cells. Group -1 is left out.
        """
        tally, counted = self, groups >= 0
        if absent.any():
            counted &= ~(absent & np.isnan(self.weight))  # such as a gap that a merge left
            tally = self._emptied(absent)
        if weights is not None:
            counted &= weights > 0
            tally = tally._reweighted(weights)
        members = slice(None) if counted.all() else np.flatnonzero(counted)
        owners = groups[members]
        totals = combined(lambda vector: np.bincount(owners, vector[members], count) + 0.0, tally)
        if not np.isnan(totals.weight).any():
            return tally.weight, totals
        unknown = np.isnan(tally.weight)
        weighed = np.bincount(groups[counted & ~absent & ~unknown], minlength=count) > 0
        reject_rows(
            counted & unknown & weighed[groups],
            "cells with counts are pooled with cells that have none,",
            "give those their counts with sym.with_counts(), or pass weights=",
        )
        return np.where(unknown, 1.0, tally.weight), totals

    def _emptied(self, absent: np.ndarray) -> Tally:
        """A cell that was made missing, as by `min_count`, adds only to the missing weight."""
        if not (self.weight[absent] > 0).any() and (self.count[absent] == 0).all():
            return self
        none = np.zeros(len(absent))
        return Tally(none, none, none, self.missing + self.weight).where(absent, self)

    def _reweighted(self, weights: np.ndarray) -> Tally:
        """As if each row's records, with a value or not, weighed `weights` in all."""
        total = self.weight + np.nan_to_num(self.missing)
        scale = weights / np.where(total > 0, total, np.nan)
        weight = np.where(total > 0, self.weight * scale, weights)
        scaled = Tally(self.count, weight, self.squares * scale * scale, self.missing * scale)
        no_records = (total == 0) & (self.count == 0)
        return self.where(no_records, scaled) if no_records.any() else scaled


def combined(combine: Callable[..., np.ndarray], *tallies: Tally) -> Tally:
    """`combine` applied field by field, and only once to fields that share their vectors."""
    fields = {tuple(map(id, vectors)): vectors for vectors in zip(*tallies, strict=True)}
    results = {key: combine(*vectors) for key, vectors in fields.items()}
    return Tally(*(results[tuple(map(id, vectors))] for vectors in zip(*tallies, strict=True)))
