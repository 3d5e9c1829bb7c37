"""What a measure is, and the table of those that have names."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar

import numpy as np

from pdsymbolic.arrays.dtypes import KINDS
from pdsymbolic.dissimilarity.loops.tiles import Comparison, vectorised
from pdsymbolic.runtime.errors import choose
from pdsymbolic.table.bases import Basis
from pdsymbolic.table.columns import Column


class Learnt(NamedTuple):
    """What a measure keeps of the training rows: the divisor for "range", and anything else."""

    range: float = 1.0
    constants: Any = None


class Measure:
    """A dissimilarity between the cells of a column.

    To add one, subclass this, set `name` and `kinds`, and write `between`. Keyword arguments of the
    constructor become options of `dissimilarity`. The built-in measures override `compare` instead,
    to run a compiled formula.

    Attributes
    ----------
    name : str
        What `measure=` calls it once it is registered.
    kinds : tuple of str
        The columns that it takes. "interval" includes plain numbers and "set" plain labels;
        "number" and "label" stand for those alone.
    default_q : float
        The Minkowski order that combines columns.
    joint : bool
        Whether it compares all its columns at once.

    Examples
    --------
    >>> class MedianGap(pds.Measure):
    ...     name, kinds = "median_gap", ("interval", "histogram")
    ...
    ...     def between(self, a, b):
    ...         left, right = (pd.Series(cells).sym.median().to_numpy() for cells in (a, b))
    ...         return abs(left[:, None] - right)
    >>> table = pd.DataFrame({"x": pds.interval_array([0, 4], [2, 8])})
    >>> table.sym.dissimilarity(MedianGap()).condensed()
    array([5.])
    """

    name: ClassVar[str] = "custom"
    kinds: ClassVar[tuple[str, ...]] = KINDS
    default_q: ClassVar[float] = 2.0
    joint: ClassVar[bool] = False
    #: Whether `normalize="join"` is defined.
    has_join: ClassVar[bool] = False
    #: Whether plain numbers and ordered categoricals are read as labels.
    reads_labels: ClassVar[bool] = False
    #: A rough time a pair for `between`, in nanoseconds, from which work is cut into tasks.
    pair_time: ClassVar[float] = 100.0

    def between(self, a: Any, b: Any) -> Any:
        """The matrix of dissimilarities between two arrays of cells, none of them missing."""
        raise NotImplementedError(f"{type(self).__name__} must define between(a, b)")

    def usual_scale(self, column: Any) -> str | None:
        """What `normalize=True` stands for: "range", "dispersion" or None."""
        return None

    def is_euclidean(self, column: Any) -> bool:
        """Whether cells can be placed in space at these distances, as Ward's method assumes."""
        return False

    def learn(self, column: Any, scale: str | None) -> Learnt:
        """Freeze what the formula needs from the training rows."""
        return Learnt()

    def dispersion(self, column: Any) -> float | None:
        """The root of half the mean squared dissimilarity, if there is a quick way to it."""
        return None

    def basis(self, column: Any, constants: Any, pieces: int | None) -> Basis | None:
        """Coordinates whose Euclidean distance is this measure, if it has any.

        They open k-means, fuzzy clustering and PCA to it. `pieces` limits their detail.
        """
        return None

    def compare(self, column: Any, constants: Any) -> Comparison:
        """Prepare the cells of `column` for the engine."""
        return by_distinct(column, self._checked_between, self.pair_time)

    def _checked_between(self, a: Any, b: Any) -> np.ndarray:
        values = np.array(self.between(a, b), np.float64)
        if values.shape != (len(a), len(b)) or not ((values >= 0) & (values < np.inf)).all():
            raise ValueError(
                f"measure {self.name!r} must give a finite dissimilarity of 0 or more for each of "
                f"{len(a)} by {len(b)} pairs of cells; correct it"
            )
        return values

    def __repr__(self) -> str:
        options = vars(self).items()
        shown = [f"{key}={value:g}" for key, value in options if isinstance(value, int | float)]
        return f"{self.name}({', '.join(shown)})" if shown else self.name


def by_distinct(column: Column, between: Callable[[Any, Any], Any], cost: float) -> Comparison:
    """Call `between` on each tile's distinct cells. Equal cells are at exactly 0."""
    codes, cells = column.cells.factorize()

    def values(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        (a, rows), (b, columns) = (np.unique(codes[s], return_inverse=True) for s in (left, right))
        distinct = between(cells[a], cells[b])
        distinct[np.intersect1d(a, b, assume_unique=True, return_indices=True)[1:]] = 0
        return distinct.take(rows, axis=0).take(columns, axis=1)

    return vectorised(values, 5 + cost * min(1.0, len(cells) / 500) ** 2)


class CellFunction(Measure):
    """A plain function of two cells. Plain columns pass it their own values."""

    reads_labels = True
    pair_time = 20_000.0

    def __init__(self, function: Callable[[Any, Any], float], plain: bool = False) -> None:
        self._function, self._plain = function, plain

    def compare(self, column: Column, constants: Any) -> Comparison:
        bound = CellFunction(self._function, column.plain)
        return by_distinct(column, bound._checked_between, self.pair_time)

    def between(self, a: Any, b: Any) -> Any:
        left, right = (labels_of(cells) if self._plain else list(cells) for cells in (a, b))
        return [[self._function(x, y) for y in right] for x in left]

    def __repr__(self) -> str:
        return getattr(self._function, "__name__", self.name)


def labels_of(cells: Any) -> list[Any]:
    """The values of a plain column of labels, none missing."""
    return cells.categories[cells.codes].tolist()


#: What `measure=` takes for one column, and for a frame.
OneMeasure: TypeAlias = str | Measure | type[Measure] | Callable[[Any, Any], float]
Measures: TypeAlias = OneMeasure | Mapping[Any, OneMeasure]

MEASURES: dict[str, type[Measure]] = {}

MeasureType = TypeVar("MeasureType", bound=type[Measure])


def register_measure(measure: MeasureType) -> MeasureType:
    """Class decorator that lets `measure=` take a measure by its name.

    Parameters
    ----------
    measure : subclass of Measure
        A class with its own `name`. It replaces any measure of that name.

    Returns
    -------
    type
        The class.

    Examples
    --------
    >>> @pds.register_measure
    ... class WidthGap(pds.Measure):
    ...     name, kinds = "width_gap", ("interval",)
    ...
    ...     def between(self, a, b):
    ...         left, right = (pd.Series(cells).sym.width.to_numpy() for cells in (a, b))
    ...         return abs(left[:, None] - right)
    >>> table = pd.DataFrame({"x": pds.interval_array([0, 4], [2, 9])})
    >>> table.sym.dissimilarity("width_gap").condensed()
    array([3.])
    """
    if "name" not in vars(measure):
        raise TypeError(f"{measure.__name__} needs a name of its own to be registered")
    MEASURES[measure.name.lower().replace("-", "_")] = measure
    return measure


def make_measure(given: Any, params: Mapping[str, Any]) -> tuple[Measure, set[str]]:
    """The measure that `given` stands for, and the names of the `params` that it took."""
    if isinstance(given, Measure):
        return given, set()
    if callable(given) and not (isinstance(given, type) and issubclass(given, Measure)):
        return CellFunction(given), set()
    measure = given if isinstance(given, type) else MEASURES[choose("measure", given, MEASURES)]
    taken = set(inspect.signature(measure).parameters) & set(params)
    return measure(**{name: params[name] for name in taken}), taken


def check_range(option: str, value: Any, low: float, high: float) -> float:
    if not isinstance(value, int | float | np.number) or not low <= value <= high:
        raise ValueError(f"{option} must be a number from {low:g} to {high:g}; got {value!r}")
    return float(value)
