"""What modal and set columns share: each row lists codes into one table of categories."""

from __future__ import annotations

import graphlib
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from pdsymbolic.arrays.base import SymbolicArray
from pdsymbolic.arrays.dtypes import ARRAY_TYPES, SymbolicDtype
from pdsymbolic.arrays.elements import as_categories, as_words, cast_categories
from pdsymbolic.arrays.shares import SharesArray
from pdsymbolic.maths import ragged
from pdsymbolic.runtime.errors import reject_rows
from pdsymbolic.runtime.memory import require_memory


class CategoryEntries(NamedTuple):
    """Row `i` has the rising `codes[offsets[i]:offsets[i + 1]]`. Sets have no `probs`."""

    offsets: np.ndarray
    codes: np.ndarray
    probs: Any
    missing: np.ndarray
    categories: pd.Index
    element: str
    ordered: bool = False


def _out_of_order(offsets: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Which entries do not come after the entry before them in their row."""
    flags = np.zeros(len(codes) + 1, bool)
    flags[1:-1] = codes[1:] <= codes[:-1]
    flags[offsets] = False
    return flags[:-1]


def _sparse(offsets: np.ndarray, codes: np.ndarray, values: np.ndarray, width: int) -> Any:
    from scipy.sparse import csr_array

    return csr_array((values, codes, offsets), shape=(len(offsets) - 1, width))


def _display_order(offsets: np.ndarray, codes: np.ndarray, categories: pd.Index) -> np.ndarray:
    """An order of the categories that agrees with that in each row, if the rows agree.

    Rows are all that a file or a list of cells keeps of the order of their source.
    """
    given = np.arange(len(categories))
    if categories.dtype != object or pd.api.types.infer_dtype(categories) in ("string", "date"):
        ascending = categories.argsort()
        rising = not _out_of_order(offsets, np.argsort(ascending)[codes]).any()
        if rising and categories.dtype.kind in "iufmM":
            return ascending
    else:
        rising = False
    if not _out_of_order(offsets, codes).any():
        return given
    if rising:
        return ascending
    follows = np.flatnonzero(np.diff(ragged.row_of(offsets)) == 0)
    pairs = pd.unique(codes[follows].astype(np.int64) * len(given) + codes[follows + 1])
    if len(pairs) > 100_000:  # with so many categories, nobody reads an order
        return given
    sorter: Any = graphlib.TopologicalSorter(dict.fromkeys(given.tolist(), ()))
    for pair in pairs.tolist():
        sorter.add(pair % len(given), pair // len(given))
    try:
        return np.array(list(sorter.static_order()))
    except graphlib.CycleError:
        return given


class CategoryArray(SharesArray):
    """A column whose cells hold categories."""

    storage: CategoryEntries

    @classmethod
    def from_entries(
        cls,
        offsets: np.ndarray,
        codes: np.ndarray,
        categories: Any,
        masses: np.ndarray | None = None,
        missing: np.ndarray | None = None,
        *,
        ordered: bool = True,
    ) -> Self:
        """Check rows of codes into `categories`: with `masses` for modal, `missing` for sets.

        `masses` is taken over. Repeats in a row add up. Unless `ordered`, the order of the
        categories is read from the rows.
        """
        categories, element = as_categories(categories)
        if (codes < 0).any():
            bad = ragged.any_in_row(offsets, codes < 0)
            reject_rows(bad, "a missing category", "drop it, or name it, as 'unknown'")
        if not categories.is_unique:
            merged, categories = categories.factorize()
            codes = merged[codes]
        if not ordered:
            order = _display_order(offsets, codes, categories)
            codes, categories = np.argsort(order)[codes], categories[order]
        if masses is not None:
            missing = ~ragged.scale_to_one(offsets, masses)
            offsets, codes, masses = ragged.keep(offsets, masses > 0, codes, masses)
        elif missing is None:
            missing = np.zeros(len(offsets) - 1, bool)
        elif missing.any():
            offsets, codes = ragged.keep(offsets, ~np.repeat(missing, np.diff(offsets)), codes)
        codes = np.require(codes, np.int32, ["C", "W"])
        return cls(_sorted(CategoryEntries(offsets, codes, masses, missing, categories, element)))

    @classmethod
    def from_matrix(cls, matrix: Any, categories: Any, missing: np.ndarray | None = None) -> Self:
        """Rows from a dense or sparse matrix of masses, or for sets of anything but zero."""
        if isinstance(matrix, np.ndarray):
            offsets, codes, masses = ragged.nonzeros(matrix)
        else:
            matrix = matrix.tocsr()
            offsets, codes, masses = ragged.keep(
                matrix.indptr.astype(np.int64),
                matrix.data != 0,
                matrix.indices,
                ragged.owned(matrix.data),
            )
        if cls.kind == "set":
            return cls.from_entries(offsets, codes, categories, missing=missing)
        return cls.from_entries(offsets, codes, categories, masses)

    @classmethod
    def from_labels(cls, labels: Any) -> Self:
        """Cells of one category each."""
        codes, categories = factorize_labels(labels)
        present = codes >= 0
        masses = np.ones(np.count_nonzero(present)) if cls.kind == "modal" else None
        offsets = ragged.offsets_of(present)
        cells = cls.from_entries(offsets, codes[present], categories, masses, ~present)
        return cells.with_order(bool(getattr(getattr(labels, "dtype", None), "ordered", False)))

    @classmethod
    def _from_lists(cls, rows: Sequence[Any], masses: np.ndarray | None) -> Self:
        """Rows that are each a sequence of categories, or None."""
        offsets = ragged.offsets_of([0 if row is None else len(row) for row in rows])
        flat = np.fromiter(chain.from_iterable(filter(None, rows)), object, offsets[-1])
        codes, categories = pd.factorize(flat)
        missing = np.array([row is None for row in rows], bool)
        return cls.from_entries(offsets, codes, categories, masses, missing, ordered=False)

    @property
    def dtype(self) -> SymbolicDtype:
        return SymbolicDtype(self.kind, self.storage.element)

    @property
    def categories(self) -> pd.Index:
        """The table of categories, some of which no cell may have. See `compact`."""
        return self.storage.categories

    @property
    def codes(self) -> np.ndarray:
        """Each entry's place in `categories`."""
        return self.storage.codes

    @property
    def ordered(self) -> bool:
        """Whether the order of `categories` has a meaning, as in an ordered Categorical."""
        return self.storage.ordered

    def with_order(self, ordered: bool) -> Self:
        return type(self)(self.storage._replace(ordered=ordered), self.tally, self.recipe)

    def with_levels(self, levels: Sequence[Any]) -> Self:
        """The cells with these ordered categories; unchanged if they have any other."""
        categories, element = as_categories(levels)
        places = categories.get_indexer(self.categories).astype(np.int32)
        if element != self.storage.element or (places < 0).any():
            return self
        entries = self.storage._replace(codes=places[self.codes], categories=categories)
        return type(self)(_sorted(entries), self.tally, self.recipe).with_order(True)

    def _storage_bytes(self) -> int:
        entries = self.storage
        arrays = [entries.offsets, entries.missing, *_values(entries)]
        return sum(array.nbytes for array in arrays) + entries.categories.nbytes

    def __len__(self) -> int:
        return len(self.storage.missing)

    def isna(self) -> np.ndarray:
        return self.storage.missing.copy()

    def _is_untyped(self) -> bool:
        return not len(self.storage.codes)

    def with_element(self, element: str) -> Self:
        if element == self.storage.element:
            return self
        entries = self.compact().storage
        merged, categories = cast_categories(entries.categories, element).factorize()
        codes = merged.astype(np.int32)[entries.codes]
        entries = entries._replace(codes=codes, categories=categories, element=element)
        return type(self)(_sorted(entries), self.tally, self.recipe)

    def to_kind(self, kind: str) -> SymbolicArray:
        if kind == self.kind or kind not in ("modal", "set"):
            return super().to_kind(kind)
        if kind == "set":
            return ARRAY_TYPES[kind](self.storage._replace(probs=None), self.tally, self.recipe)
        empty = np.diff(self.storage.offsets) == 0
        entries = self.storage._replace(probs=self.shares(), missing=empty)
        return ARRAY_TYPES[kind](entries, self.tally, self.recipe)

    def compact(self) -> Self:
        """The same cells, without the categories that none of them has."""
        entries = self.storage
        used = np.zeros(len(entries.categories), bool)
        used[entries.codes] = True
        if used.all():
            return self
        codes = (np.cumsum(used, dtype=np.int32) - np.int32(1))[entries.codes]
        entries = entries._replace(codes=codes, categories=entries.categories[used])
        return type(self)(entries, self.tally, self.recipe)

    def masses(self) -> np.ndarray:
        """Each entry's share of a modal cell, or 1 for each member of a set."""
        return np.ones(len(self.codes)) if self.storage.probs is None else self.storage.probs

    def sparse(self, values: np.ndarray | None = None) -> Any:
        """A sparse matrix, cells by categories, of one value an entry (by default its share)."""
        entries = self.storage
        values = self.shares() if values is None else values
        return _sparse(entries.offsets, entries.codes, values, len(entries.categories))

    def dense(self, values: np.ndarray | None = None) -> np.ndarray:
        """`sparse` as a plain matrix."""
        entries = self.storage
        shape = len(self), len(entries.categories)
        what = f"a table of {shape[0]:,} cells by {shape[1]:,} categories"
        require_memory(8 * shape[0] * shape[1], what, "merge rare categories first")
        values = self.shares() if values is None else values
        if len(values) == shape[0] * shape[1]:
            return values.reshape(shape).copy()
        out = np.zeros(shape)
        out[ragged.row_of(entries.offsets), entries.codes] = values
        return out

    def proportions(self) -> tuple[np.ndarray, pd.Index]:
        cells = self.compact()
        table = cells.dense()
        table[cells.isna()] = np.nan
        return table, cells.categories

    def cell_mass(self, category: Any) -> np.ndarray:
        """Each cell's `masses` of one category: 0 without it, NaN for a missing cell."""
        code = self.categories.get_indexer(pd.Index([category], tupleize_cols=False))[0]
        found, out = np.flatnonzero(self.codes == code), np.where(self.isna(), np.nan, 0.0)
        out[np.searchsorted(self.offsets, found, side="right") - 1] = self.masses()[found]
        return out

    def cell_contains(self, x: Any) -> np.ndarray:
        return self.cell_mass(x) > 0

    @classmethod
    def _join(cls, arrays: Sequence[Self]) -> Self:
        parts = [array.storage for array in arrays]
        first, tables = parts[0], [part.categories for part in parts]
        categories, codes = first.categories, [part.codes for part in parts]
        recoded = not all(table is categories or table.equals(categories) for table in tables)
        ordered = any(part.ordered for part in parts)
        if recoded:
            categories, ordered = _joint_categories(parts)
            lookups = (categories.get_indexer(table).astype(np.int32) for table in tables)
            codes = [lookup[old] for lookup, old in zip(lookups, codes, strict=True)]
        joined = CategoryEntries(
            ragged.concat_offsets([part.offsets for part in parts]),
            np.concatenate(codes),
            None if first.probs is None else np.concatenate([part.probs for part in parts]),
            np.concatenate([part.missing for part in parts]),
            categories,
            first.element,
            ordered,
        )
        return cls(_sorted(joined) if recoded else joined)

    def _rows(self, rows: Any) -> Self:
        entries = self.storage
        offsets, codes, *probs = ragged.take(entries.offsets, rows, *_values(entries))
        missing = entries.missing[rows]
        if not isinstance(rows, slice):
            missing |= rows < 0
        return type(self)(
            entries._replace(
                offsets=offsets, codes=codes, probs=probs[0] if probs else None, missing=missing
            )
        )

    def _cell_parts(self) -> list[tuple[Any, ...]]:
        entries = self.storage
        names, offsets = tuple(entries.categories[entries.codes].tolist()), entries.offsets.tolist()
        rows = map(slice, offsets, offsets[1:])
        if entries.probs is None:
            return [(names[row],) for row in rows]
        probs = ragged.read_only(entries.probs)
        return [(names[row], probs[row]) for row in rows]

    def _digests(self) -> np.ndarray:
        entries = self.storage
        names = entries.categories
        if entries.element in ("object", "str", "date"):  # repr tells 1 from "1", and keeps NULs
            names = pd.Index([repr(name) for name in names.tolist()], dtype=object)
        elif entries.element == "float64":
            names = names + 0.0
        keys = pd.util.hash_array(as_words(names), categorize=False)[entries.codes]
        return ragged.digest(entries.offsets, self.shares(), keys)

    def _average(
        self, kind: str, groups: np.ndarray, count: int, weights: np.ndarray | None
    ) -> Any:
        cells, groups, shares = self._members(groups, count, weights)
        total = ragged.group_matrix(groups, count, shares).tocsr() @ cells.sparse()
        array_type: Any = ARRAY_TYPES[kind]
        missing = np.bincount(groups, minlength=count) == 0
        average = array_type.from_matrix(total, self.storage.categories, missing)
        return average.with_element(self.storage.element).with_order(self.ordered)

    def _mix(self, groups: np.ndarray, count: int, weights: np.ndarray | None) -> Self:
        return self._average(self.kind, groups, count, weights)

    def barycenter(self, groups: np.ndarray, count: int, weights: np.ndarray | None = None) -> Any:
        return self._average("modal", groups, count, weights)


def _values(entries: CategoryEntries) -> list[np.ndarray]:
    return [entries.codes] if entries.probs is None else [entries.codes, entries.probs]


def _joint_categories(parts: Sequence[CategoryEntries]) -> tuple[pd.Index, bool]:
    """All columns' categories, in their order where they agree, and whether it has a meaning."""
    tables = [part.categories for part in parts]
    categories = cast_categories(tables[0].append(tables[1:]).unique(), parts[0].element)
    for part in parts:
        if len(part.categories) == len(categories):
            return part.categories, part.ordered
    if parts[0].element != "object" and all(table.is_monotonic_increasing for table in tables):
        return categories.sort_values(), False
    return categories, False


def _sorted(entries: CategoryEntries) -> CategoryEntries:
    """Entries with rising codes in each row, and repeats added up."""
    if not _out_of_order(entries.offsets, entries.codes).any():
        return entries
    values = np.ones(len(entries.codes)) if entries.probs is None else entries.probs
    matrix = _sparse(entries.offsets, entries.codes, values, len(entries.categories)).copy()
    matrix.sum_duplicates()
    return entries._replace(
        offsets=matrix.indptr.astype(np.int64),
        codes=matrix.indices.astype(np.int32),
        probs=None if entries.probs is None else matrix.data,
    )


def factorize_labels(labels: Any) -> tuple[np.ndarray, pd.Index]:
    labels = pd.Series(labels, copy=False)
    if isinstance(labels.dtype, pd.CategoricalDtype):
        return labels.array.codes, labels.array.categories
    return labels.factorize(sort=labels.dtype.kind in "iufbmM")
