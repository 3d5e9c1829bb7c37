"""What pandas asks of an ExtensionArray, written once for the four kinds.

An array's `storage`, `tally` and `recipe` are immutable. Copies share them, and setting a cell
swaps them.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray
from pandas.api.indexers import check_array_indexer
from pandas.api.types import is_integer, is_list_like, is_scalar, pandas_dtype

from pdsymbolic.arrays import hooks
from pdsymbolic.arrays.cell_methods import NO_ORDER, Cell, MissingCell
from pdsymbolic.arrays.dask_support import register_if_loaded
from pdsymbolic.arrays.dtypes import ARRAY_TYPES, SymbolicDtype
from pdsymbolic.arrays.elements import is_temporal
from pdsymbolic.arrays.recipes import CellRecipe, joint_recipe
from pdsymbolic.arrays.tally import Tally
from pdsymbolic.runtime.threads import spans

_CELLS_PER_BATCH = 2_000


def is_missing(value: Any) -> bool:
    return value is None or (is_scalar(value) and pd.isna(value))


class SymbolicArray(ExtensionArray):
    """A column of symbolic cells. Build one with `interval_array` and its siblings."""

    kind: ClassVar[str]
    cell_type: ClassVar[type[Cell]]
    is_numeric: ClassVar[bool] = False
    _readonly = False

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            ARRAY_TYPES[cls.kind] = cls

    def __init__(
        self, storage: Any, tally: Tally | None = None, recipe: CellRecipe | None = None
    ) -> None:
        if not hasattr(storage, "_fields"):  # cells, as a user would give them
            storage, tally, recipe = self._from_sequence(storage)._shared
        # Views hold the same list, and so see cells that are set.
        self._shared: list[Any] = [storage, tally, recipe]
        register_if_loaded()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(self._shared)

    @property
    def storage(self) -> Any:
        return self._shared[0]

    @property
    def tally(self) -> Tally | None:
        """What the cells remember of their records, if anything."""
        return self._shared[1]

    @property
    def recipe(self) -> CellRecipe | None:
        """How the column was made from records, if it was."""
        return self._shared[2]

    def with_recipe(self, recipe: CellRecipe | None) -> Self:
        return type(self)(self.storage, self.tally, recipe)

    def with_records_of(self, other: SymbolicArray) -> Self:
        """These cells as another form of `other`: with its tally and its recipe."""
        return type(self)(self.storage, other.tally, other.recipe)

    def with_tally(self, tally: Tally | None) -> Self:
        """The same cells with other counts, or with none."""
        return type(self)(self.storage, tally, self.recipe)

    def known_tally(self) -> Tally:
        """The tally, all NaN if there is none."""
        return self.tally or Tally.unknown(len(self))

    def with_counts(self, count: np.ndarray | None, weight: np.ndarray | None) -> Self:
        """The cells with this number of records, or this weight of them, or both, or neither."""
        if count is None and weight is None:
            return self.with_tally(None)
        with np.errstate(invalid="ignore"):
            return self.with_tally(self.known_tally().revised(count, weight).checked())

    # What each kind provides. The private methods leave the tally to their callers here.

    @classmethod
    def _gather(cls, cells: Sequence[Any]) -> Self:
        """Check and gather cells, their plain Python forms, and None for missing."""
        raise NotImplementedError

    @classmethod
    def _join(cls, arrays: Sequence[Self]) -> Self:
        """Concatenate arrays of one dtype."""
        raise NotImplementedError

    def _rows(self, rows: Any) -> Self:
        """The rows of a plain slice, or at valid positions with -1 for a missing cell."""
        raise NotImplementedError

    def _storage_bytes(self) -> int:
        raise NotImplementedError

    def _cell_parts(self) -> list[tuple[Any, ...]]:
        """What each cell is made of."""
        raise NotImplementedError

    def _digests(self) -> np.ndarray:
        """Two 64-bit hashes a row, equal for equal cells in any array of this dtype."""
        raise NotImplementedError

    def with_element(self, element: str) -> Self:
        """The same cells with bounds or categories of another type."""
        return self

    def to_kind(self, kind: str) -> SymbolicArray:
        """The column as another kind."""
        if kind != self.kind:
            raise TypeError(
                f"{self.kind} cells cannot become {kind} cells; intervals and histograms convert "
                "to each other, and so do modal and set cells"
            )
        return self.copy()

    def to_categories(self, kind: str) -> SymbolicArray:
        """As modal or set cells. A histogram's bins become categories here, unlike in `to_kind`."""
        return self.to_kind(kind)

    def cell_contains(self, x: Any) -> np.ndarray:
        """Whether each cell covers the value or has the category. A missing cell does not."""
        raise NotImplementedError

    def _mix(self, groups: np.ndarray, count: int, weights: np.ndarray | None) -> Self:
        """`pool` under these very weights."""
        raise NotImplementedError

    def pool(self, groups: np.ndarray, count: int, weights: np.ndarray | None = None) -> Self:
        """The mixture, hull or union of each of `count` groups. Group -1 is left out.

        A cell weighs what its records weigh, or 1 if it has no tally. With `weights`, it weighs
        that times its share that is not missing. Tallies add up.
        """
        tally = None
        if self.tally is not None:
            weights, tally = self.tally.pool(self.isna(), groups, count, weights)
        return type(self)(self._mix(groups, count, weights).storage, tally, self.recipe)

    def barycenter(self, groups: np.ndarray, count: int, weights: np.ndarray | None = None) -> Any:
        """The average shape of each of `count` groups. Group -1 is left out."""
        raise NotImplementedError

    def _members(
        self, groups: np.ndarray, count: int, weights: np.ndarray | None
    ) -> tuple[Any, ...]:
        """The cells that count towards a group, their groups, and their shares in them."""
        weights = np.ones(len(self)) if weights is None else weights
        counted = (groups >= 0) & (weights > 0) & ~self.isna()
        cells, groups = self.with_tally(None), groups.astype(np.int64, copy=False)
        if not counted.all():
            cells, groups, weights = cells[counted], groups[counted], weights[counted]
        return cells, groups, weights / np.bincount(groups, weights, count)[groups]

    # Construction.

    @classmethod
    def from_cells(cls, cells: Sequence[Any]) -> Self:
        """Check and gather cells with their counts, their plain forms, and None for missing."""
        entries = [cell._counts if isinstance(cell, Cell) else None for cell in cells]
        if not any(entries):
            return cls._gather(cells)
        table = np.array([entry or (np.nan,) * 4 for entry in entries])
        origins = (cell._batch.column for cell in cells if isinstance(cell, Cell))
        recipe = joint_recipe(getattr(column, "recipe", None) for column in origins)
        return cls(cls._gather(cells).storage, Tally(*table.T.copy()), recipe)

    @classmethod
    def _from_sequence(cls, scalars: Any, *, dtype: Any = None, copy: bool = False) -> Any:
        if dtype is not None:
            return hooks.to_array(scalars, pandas_dtype(dtype))
        # Strict, or the numbers that `agg`, `map` and `combine` return would turn into cells.
        for value in () if isinstance(scalars, cls) else scalars:
            if not (isinstance(value, cls.cell_type) or is_missing(value)):
                raise TypeError(
                    f"{cls.kind} columns hold {cls.cell_type.__name__} cells, not {value!r}; "
                    f"make one with pds.{cls.cell_type.__name__}, or use None for missing"
                )
        return hooks.to_array(scalars, SymbolicDtype(cls.kind))

    @classmethod
    def _from_sequence_of_strings(cls, strings: Any, *, dtype: Any, copy: bool = False) -> Any:
        return cls._from_sequence(strings, dtype=dtype)

    @classmethod
    def _from_scalars(cls, scalars: Any, *, dtype: Any) -> Any:
        return cls._from_sequence(scalars)._like(dtype)

    def _like(self, dtype: SymbolicDtype) -> Any:
        """Cells from a function, in its input's dtype if they differ at most in time unit."""
        if self.kind == dtype.cell_kind and (self._is_untyped() or is_temporal(dtype.element)):
            with contextlib.suppress(TypeError):
                return self._from_sequence([], dtype=dtype)._fitted(self)
        return self

    def _is_untyped(self) -> bool:
        """Whether the cells hold no bound or category, and so fit any element type."""
        return bool(self.isna().all())

    def _cast_pointwise_result(self, values: Any) -> Any:
        return hooks.infer_array(values, self.dtype)

    @classmethod
    def _concat_same_type(cls, to_concat: Sequence[Self]) -> Self:
        typed = [array for array in to_concat if not array._is_untyped()] or [to_concat[0]]
        dtype = typed[0].dtype._get_common_dtype([array.dtype for array in typed])
        if dtype is None:
            names = sorted({array.dtype.name for array in typed})
            raise TypeError(f"cannot mix {' and '.join(names)} cells; convert one with astype")
        tally = Tally.concat([array.tally for array in to_concat], list(map(len, to_concat)))
        cells = cls._join([array.with_element(dtype.element) for array in to_concat])
        return cls(cells.storage, tally, joint_recipe(array.recipe for array in to_concat))

    def copy(self) -> Self:
        return self.with_tally(self.tally)

    def view(self, dtype: Any = None) -> Self:
        if dtype is not None:
            raise NotImplementedError(dtype)
        view = self.copy()
        view._shared = self._shared
        view._readonly = self._readonly
        return view

    @property
    def nbytes(self) -> int:
        return self._storage_bytes() + (self.tally.nbytes if self.tally else 0)

    # Reading and setting.

    def _select(self, rows: Any) -> Self:
        tally = self.tally and self.tally.select(rows)
        return type(self)(self._rows(rows).storage, tally, self.recipe)

    def __getitem__(self, key: Any) -> Any:
        key = self._checked_key(key)
        if is_integer(key):
            row = self._positions(key)[0]
            return self.cell_type._all_of(self._select(slice(row, row + 1)))[0]
        if not isinstance(key, slice):
            return self._select(self._positions(key))
        start, stop, step = key.indices(len(self))
        if (start, stop, step) == (0, len(self), 1):
            return self.view()
        part = self._select(slice(start, max(start, stop)) if step == 1 else self._positions(key))
        part._readonly = self._readonly
        return part

    def _checked_key(self, key: Any) -> Any:
        if isinstance(key, tuple):
            parts = [part for part in key if part is not Ellipsis] or [Ellipsis]
            if len(parts) > 1 or len(key) > 2:
                raise IndexError("too many indices for array")
            key = parts[0]
        if key is Ellipsis:
            return slice(None)
        if is_integer(key) or isinstance(key, slice):
            return key
        if not is_list_like(key):
            raise IndexError(
                "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) and "
                "integer or boolean arrays are valid indices"
            )
        return check_array_indexer(self, key)

    def _positions(self, key: Any) -> np.ndarray:
        if isinstance(key, slice):
            return np.arange(*key.indices(len(self)))
        key = np.atleast_1d(key)
        if key.dtype == bool:
            return np.flatnonzero(key)
        key = key.astype(np.int64, copy=False)
        return np.where(key < 0, key + len(self), key) if self._lowest(key) < 0 else key

    def _lowest(self, positions: np.ndarray) -> int:
        """The lowest position, having checked that all lie in the array."""
        if not len(positions):
            return 0
        lowest, highest = positions.min(), positions.max()
        if highest >= len(self) or lowest < -len(self):
            outside = highest if highest >= len(self) else lowest
            raise IndexError(f"index {outside} is out of bounds for axis 0 with size {len(self)}")
        return lowest

    def take(self, indices: Any, *, allow_fill: bool = False, fill_value: Any = None) -> Self:
        rows = np.asarray(indices, np.int64)
        if not len(self) and len(rows) and (not allow_fill or rows.max() >= 0):
            raise IndexError("cannot do a non-empty take from an empty axes; it is out of bounds")
        if not allow_fill:
            return self._select(self._positions(rows))
        if len(rows) and rows.min() < -1:
            raise ValueError("with allow_fill=True, no index may be below -1")
        if len(self):
            self._lowest(rows)
        if len(self) and is_missing(fill_value):
            return self._select(rows)
        filler = self._coerce(fill_value)
        if self.tally is not None:
            filler = filler.with_tally(Tally.of_no_records(1))
        extended = self._concat_same_type([self, filler])
        return extended._select(np.where(rows < 0, len(self), rows)).with_recipe(self.recipe)

    def _coerce(self, value: Any) -> Self:
        """One cell or several, as an array of this kind. Anything else is a TypeError."""
        if isinstance(value, pd.Series | pd.Index):
            value = value.array
        if isinstance(value, type(self)):
            return value
        return self._from_sequence(value if is_list_like(value) else [value])

    def _fitted(self, value: Any) -> Self:
        """`_coerce` to this very dtype, which pandas caches, if that loses nothing."""
        cells, element = self._coerce(value), self.dtype.element
        if cells.dtype == self.dtype or cells._is_untyped() or element == "object":
            return cells.with_element(element)
        common = self.dtype._get_common_dtype([self.dtype, cells.dtype])
        if common is not None and common.element != "object":
            fitted = cells.with_element(element)
            if (fitted == cells)[~cells.isna()].all():
                return fitted
        raise TypeError(
            f"cannot set {cells.dtype} cells in a {self.dtype} column; convert one with astype"
        )

    def __setitem__(self, key: Any, value: Any) -> None:
        if self._readonly:
            raise ValueError("Cannot modify read-only array")
        key = self._checked_key(key)
        rows, cells = self._positions(key), self._fitted(value)
        if is_integer(key) and is_list_like(value) and len(cells) != 1:
            raise ValueError("setting an array element with a sequence")
        if len(cells) not in (1, len(rows)):
            raise ValueError(f"cannot set {len(rows)} cells from {len(cells)} values")
        if len(rows):
            source = np.arange(len(self))
            source[rows] = len(self) + np.arange(len(cells))
            self._shared[:2] = self._concat_same_type([self, cells])._select(source)._shared[:2]

    def fillna(self, value: Any = None, *args: Any, **options: Any) -> Self:
        before = self.copy()  # pandas may fill in place
        return super().fillna(value, *args, **options)._as_filling_of(before)

    def _pad_or_backfill(self, *, limit_area: Any = None, **options: Any) -> Self:
        before = self.copy()
        return super()._pad_or_backfill(limit_area=limit_area, **options)._as_filling_of(before)

    def _as_filling_of(self, before: Self) -> Self:
        """A filled cell is no record, so it keeps the counts of its gap, or else counts 0."""
        tally = before.tally
        if tally is not None:
            uncounted = before.isna() & ~self.isna() & np.isnan(tally.weight)
            tally = Tally.of_no_records(len(self)).where(uncounted, tally)
        self._shared[1] = tally
        return self

    def __iter__(self) -> Iterator[Any]:
        for start, stop in spans(len(self), _CELLS_PER_BATCH):
            yield from self.cell_type._all_of(self._select(slice(start, stop)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("Unable to avoid copy while creating an array as requested.")
        cells = np.fromiter(self, object, len(self))
        if self.tally is not None:
            for row in np.flatnonzero(self.isna() & (self.tally.missing > 0)):
                cells[row] = MissingCell("nan")
                cells[row].counts = tuple(vector[row] for vector in self.tally)
        return cells if dtype is None else cells.astype(dtype, copy=False)

    def to_numpy(self, *args: Any, **options: Any) -> np.ndarray:
        # The cells are always made afresh, so they need not inherit being read-only.
        return ExtensionArray.to_numpy(self.copy(), *args, **options)

    def map(self, mapper: Any, na_action: Any = None) -> Any:
        results = super().map(mapper, na_action=na_action)
        if isinstance(results, np.ndarray) and results.dtype == object:
            cells = hooks.infer_cells(pd.Series(results, dtype=object))
            return cells._like(self.dtype) if isinstance(cells, SymbolicArray) else results
        return results

    def _values_for_json(self) -> np.ndarray:
        return np.array([None if is_missing(cell) else str(cell) for cell in self], object)

    def __arrow_array__(self, type: Any = None) -> Any:
        return hooks.to_arrow(self, type)

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        dtype = pandas_dtype(dtype)
        if dtype == self.dtype:
            return self.copy() if copy else self
        return super().astype(dtype, copy=copy)

    def _formatter(self, boxed: bool = False) -> Callable[[Any], str]:
        return hooks.column_formatter(self)

    # Equality.

    def fingerprints(self) -> np.ndarray:
        """One complex number a cell that holds 104 bits of its hash; NaN for missing."""
        prints = (self._digests() >> np.uint64(12)).astype(np.float64).view(np.complex128).ravel()
        prints[self.isna()] = np.nan
        return prints

    def __eq__(self, other: Any) -> Any:
        if isinstance(other, pd.Series | pd.Index | pd.DataFrame):
            return NotImplemented
        if is_list_like(other) and len(other) != len(self):
            raise ValueError("Lengths must match to compare")
        try:
            prints = self._joint_fingerprints(self._coerce(other))
        except TypeError:
            others = other if is_list_like(other) else [None] * len(self)
            pairs = zip(self, others, strict=True) if is_list_like(other) else ()
            equal = [isinstance(b, Cell) and a == b for a, b in pairs]
            return np.array(equal, bool) if equal else np.zeros(len(self), bool)
        return prints[0] == prints[1]

    def __ne__(self, other: Any) -> Any:
        equal = self.__eq__(other)
        return equal if equal is NotImplemented else ~equal

    def _joint_fingerprints(self, other: Self) -> tuple[np.ndarray, np.ndarray]:
        if other.dtype == self.dtype:
            return self.fingerprints(), other.fingerprints()
        prints = self._concat_same_type([self, other]).fingerprints()
        return prints[: len(self)], prints[len(self) :]

    def _values_for_factorize(self) -> tuple[np.ndarray, Any]:
        return self.fingerprints(), np.nan

    def factorize(self, use_na_sentinel: bool = True) -> tuple[np.ndarray, Self]:
        codes, distinct = pd.factorize(self.fingerprints(), use_na_sentinel=use_na_sentinel)
        # Codes rise by one at each first appearance.
        firsts = np.searchsorted(np.maximum.accumulate(codes), np.arange(len(distinct)))
        return codes, self._select(firsts)

    def unique(self) -> Self:
        return self.factorize(use_na_sentinel=False)[1]

    def duplicated(self, keep: Any = "first") -> np.ndarray:
        return pd.Index(self.fingerprints()).duplicated(keep)

    def value_counts(self, dropna: bool = True) -> pd.Series:
        codes, distinct = self.factorize(use_na_sentinel=dropna)
        counts = np.bincount(codes[codes >= 0], minlength=len(distinct))
        return pd.Series(counts, index=pd.Index(distinct), name="count")

    def _mode(self, dropna: bool = True) -> Self:
        counts = self.value_counts(dropna)
        return counts.index.array[(counts == counts.max()).to_numpy()]

    def _values_for_argsort(self) -> np.ndarray:
        if np.count_nonzero(~self.isna()) > 1:
            raise TypeError(NO_ORDER)
        return np.zeros(len(self))

    def isin(self, values: Any) -> np.ndarray:
        if not isinstance(values, type(self)):
            values = [v for v in values if isinstance(v, self.cell_type) or is_missing(v)]
        prints, wanted = self._joint_fingerprints(self._coerce(values))
        return pd.Index(prints).isin(wanted)

    # Reductions.

    def _reduce(self, name: str, *, skipna: bool = True, keepdims: bool = False, **_: Any) -> Any:
        if name == "count":
            count = np.count_nonzero(~self.isna())
            return np.array([count]) if keepdims else count
        if name != "mean":
            raise self._unsupported(f"operation '{name}'")
        mean = self._grouped_mean(np.zeros(len(self), np.int64), 1, skipna)
        return mean if keepdims else mean[0]

    def _groupby_op(
        self, *, how: str, min_count: int, ngroups: int, ids: np.ndarray, **options: Any
    ) -> Any:
        skipna = options.get("skipna", True)
        if how == "mean":
            return self._grouped_mean(ids, ngroups, skipna)
        if how not in ("first", "last"):
            raise self._unsupported(f"{how} operations")
        rows = np.flatnonzero((ids >= 0) & ~(self.isna() & skipna))
        chosen = np.full(ngroups, -1)
        # A group with no cell gets one of its missing ones, which has counts too.
        for candidates in np.flatnonzero(ids >= 0), rows:
            candidates = candidates[::-1] if how == "first" else candidates
            chosen[ids[candidates]] = candidates
        chosen[np.bincount(ids[rows], minlength=ngroups) < min_count] = -1
        return self.take(chosen, allow_fill=True)

    def _grouped_mean(self, groups: np.ndarray, count: int, skipna: bool) -> Any:
        if not skipna:
            groups = np.where(np.isin(groups, groups[self.isna()]), -1, groups)
        return self.barycenter(groups, count)

    def _unsupported(self, what: str) -> TypeError:
        return TypeError(
            f"dtype '{self.dtype}' does not support {what}; use mean() or sym.pool() "
            "for the column, or take numbers from the cells first, as with sym.mean()"
        )
