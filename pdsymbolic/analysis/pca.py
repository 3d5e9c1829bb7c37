"""Principal components of symbolic rows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pdsymbolic.analysis import eigen, inputs
from pdsymbolic.analysis.features import Boxes, Coordinates, Features, Quantiles, centre, rounding
from pdsymbolic.analysis.inputs import ratio
from pdsymbolic.arrays import IntervalArray
from pdsymbolic.dissimilarity import Dissimilarity
from pdsymbolic.runtime.errors import check_count, choose
from pdsymbolic.runtime.frames import require_frame
from pdsymbolic.runtime.panels import Panel
from pdsymbolic.table.columns import Column
from pdsymbolic.table.moments import or_equal

METHODS = ("wasserstein", "centers", "vertices", "quantiles")
_BOXED = ("centers", "vertices")
#: Up to this size, the products of all coordinates, or of all rows, are formed outright.
_LARGEST_SQUARE = 2048
_DECILES = 10


class PCA(Panel):
    """The axes along which rows differ most. See `DataFrame.sym.pca`.

    Attributes
    ----------
    method : str
        The method that made it.
    eigenvalues : Series
        The inertia (variance, with divisor n) along the axes `PC1`, `PC2` and so on.
    explained : Series
        Each axis's share of the total inertia.
    lost_inertia : float
        The share of the inertia that no axis can show, because histograms were approximated.

    Examples
    --------
    >>> table = pd.DataFrame({"x": pds.interval_array([0, 2, 4], [2, 4, 6]), "y": [5, 3, 1]})
    >>> fit = table.sym.pca(1)
    >>> fit
    PCA of 3 rows by wasserstein
         eigenvalue  explained
    PC1           2          1
    >>> fit.scores["PC1"].round(3).abs().tolist()
    [1.732, 0.0, 1.732]
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        n_components: int = 2,
        method: str = "wasserstein",
        *,
        columns: Any = None,
        weights: Any = None,
        normalize: bool = True,
        quantiles: int | None = None,
        pieces: int | None = None,
    ) -> None:
        self.method = choose("method", method, METHODS)
        if not isinstance(normalize, bool | np.bool_):
            raise ValueError(f"normalize must be True or False; got {normalize!r}")
        names, self._shares = inputs.select(frame, columns, weights)
        self._index = frame.index
        self._features = features = _features(frame, names, self.method, quantiles, pieces)
        boxed = self.method in _BOXED
        most = len(names) if boxed else min(features.rows, features.width)
        count = check_count("n_components", n_components, most, "the number of axes there are")
        narrow = boxed or features.width <= min(features.rows, _LARGEST_SQUARE)
        cloud = (_Covariance if narrow else _Rows)(features, self._shares)
        self._mean = cloud.mean

        gains, within, filled = self._geometry(cloud.variances)
        losses = features.losses(self._shares)
        inertia = ratio(features.by_column(cloud.variances * gains**2 + within), 1 - losses)
        if normalize:  # by the spread of the present cells
            coverage = features.coverage(self._shares)
            sizes = cloud.first_roots() if self.method == "quantiles" else inertia
            scales, self._unit = np.sqrt(ratio(coverage, sizes - (1 - coverage) * filled)), 1.0
        else:
            units = features.units * (inertia > 0)
            self._unit = units.max() or 1.0
            scales = units / self._unit
        self._gains = gains * scales[features.owners]
        within *= self._gains**2
        inertia *= scales**2

        roots, self._vectors = cloud.axes(self._gains, within, count)
        self._axes = pd.Index([f"PC{axis + 1}" for axis in range(count)])
        values = inputs.product(roots, self._unit, self._unit, features.columns)
        self.eigenvalues = pd.Series(values, self._axes, name="eigenvalue")
        self.explained = pd.Series(ratio(roots, inertia.sum()), self._axes, name="explained")
        self.lost_inertia = float(ratio(inertia @ losses, inertia.sum()))

    def _geometry(self, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What each coordinate is multiplied by, the variance that lies inside cells along it,
        and for each column the variance inside the cell that stands for a missing one."""
        features = self._features
        gains, within = np.ones(features.width), np.zeros(features.width)
        filled = np.zeros(len(features.columns))
        if isinstance(features, Boxes):
            gains[features.radii] = 0 if self.method in _BOXED else 3**-0.5
            if self.method == "vertices":  # corners lie a radius either side of the centre
                filled = self._mean[features.radii] ** 2
                within[features.centres] = variances[features.radii] + filled
        return gains, within, filled

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Each row's place on the axes: numbers, or intervals for "centers" and "vertices"."""
        return self._scores(self._features, self._index)

    def transform(self, new: pd.DataFrame) -> pd.DataFrame:
        """Place new rows on the axes, with the means and scales of the training rows.

        Parameters
        ----------
        new : DataFrame
            Rows with the analysed columns. A missing cell counts as the training average.

        Returns
        -------
        DataFrame
            As `scores`.

        Examples
        --------
        >>> fit = pd.DataFrame({"x": [0.0, 2.0]}).sym.pca(1, "centers")
        >>> fit.transform(pd.DataFrame({"x": [4.0]}))
              PC1
        0  [3, 3]
        """
        new = require_frame(new)
        return self._scores(self._features.on(new), new.index)

    def _scores(self, features: Features, index: pd.Index) -> pd.DataFrame:
        directions = self._vectors * (self._gains * self._unit)[:, None]
        if not (isinstance(features, Boxes) and self.method in _BOXED):
            places = features.project(directions, self._mean)
            return pd.DataFrame(places.T, index, self._axes, copy=False)
        reach = np.zeros(directions.shape)
        reach[features.radii] = abs(directions[features.radii - 1])
        origin = self._mean.copy()
        origin[features.radii] = 0
        both = np.hstack([directions - reach, directions + reach])
        lower, upper = np.split(features.project(both, origin), 2)
        np.maximum(lower, upper, out=upper)  # rounding must not cross the bounds
        cells = (
            IntervalArray.from_numbers(*pair, "float64") for pair in zip(lower, upper, strict=True)
        )
        return pd.DataFrame(dict(zip(self._axes, cells, strict=True)), index, copy=False)

    @cached_property
    def components(self) -> pd.DataFrame:
        """The axes as unit vectors, by column and coordinate."""
        features = self._features
        index = _by_column(features.columns, features.labels, "coordinate")
        table = pd.DataFrame(self._vectors, index, self._axes)
        return table.iloc[features.bounds[:-1]] if self.method in _BOXED else table

    @cached_property
    def contributions(self) -> pd.DataFrame:
        """Each column's share of each axis."""
        shares = np.column_stack([self._features.by_column(axis**2) for axis in self._vectors.T])
        return pd.DataFrame(shares, inputs.names_of(self._features.columns), self._axes)

    @cached_property
    def loadings(self) -> pd.DataFrame:
        """The correlation of each axis with the cells' means, spreads and shares of categories.

        By `column` and `trait`: "mean", "std" or a category. Interval scores count by midpoint.
        """
        features = self._features
        places = features.project(self._vectors * self._gains[:, None], self._mean).T
        weights = or_equal(self._shares, features.rows)
        places = ratio(places, np.sqrt(weights @ places**2))
        found = [_correlations(column, places, weights) for column in features.columns]
        labels, tables = zip(*found, strict=True)
        index = _by_column(features.columns, labels, "trait")
        return pd.DataFrame(np.vstack(tables).clip(-1, 1), index, self._axes)

    def plot(self, x: int = 1, y: int = 2, **options: Any) -> Any:
        """Draw the map of the rows on two axes, to one scale.

        Parameters
        ----------
        x, y : int
            The axes, counted from 1.
        **options
            `color`, `labels` and `ax`, as for `DataFrame.sym.plot.scatter`.

        Returns
        -------
        Axes

        Examples
        --------
        >>> pd.DataFrame({"x": [0, 2, 4], "y": [5, 3, 1]}).sym.pca().plot().get_xlabel()
        'PC1 (100%)'
        """
        from pdsymbolic.plot.plane import draw_map

        return draw_map(self.scores, self.explained, x, y, **options)

    def _panel(self) -> tuple[str, pd.DataFrame, str]:
        lost = f"Approximating the histograms loses {100 * self.lost_inertia:.2g}% of the inertia."
        return (
            f"PCA of {len(self._index):,} rows by {self.method}",
            pd.concat([self.eigenvalues, self.explained], axis=1),
            lost if self.lost_inertia else "",
        )


def _features(
    frame: pd.DataFrame, names: list[Any], method: str, quantiles: Any, pieces: Any
) -> Features:
    for option, value, owner in (
        ("quantiles", quantiles, "quantiles"),
        ("pieces", pieces, "wasserstein"),
    ):
        if value is not None:
            check_count(option, value)
            if method != owner:
                raise TypeError(f"{option}= does not apply to {method}; it goes with {owner!r}")
    inputs.require_rows(frame)
    if method == "wasserstein" and not all(_is_box(frame[name]) for name in names):
        # The range costs nothing to learn, and the dispersion comes with the covariance.
        model = Dissimilarity(frame, "wasserstein", columns=names, normalize="range")
        return Coordinates(model, pieces)
    columns = inputs.read_columns(frame, names)
    inputs.require_kinds(columns, inputs.NUMERIC if method == "quantiles" else ["interval"], method)
    if method == "quantiles":
        return Quantiles(columns, quantiles or _DECILES)
    return Boxes(columns, [method in _BOXED or not column.plain for column in columns])


def _is_box(values: Any) -> bool:
    dtype = getattr(values, "dtype", np.dtype(object))
    return dtype.kind in "iuf" or str(dtype).startswith("symbolic[interval")


class _Covariance:
    """The rows, known by the covariance of their coordinates."""

    def __init__(self, features: Features, shares: np.ndarray | None) -> None:
        self.mean, self._matrix = features.moments(shares)
        self.variances, self._bounds = self._matrix.diagonal(), features.bounds

    def first_roots(self) -> np.ndarray:
        """The largest eigenvalue of each column on its own."""
        parts = map(slice, self._bounds[:-1], self._bounds[1:])
        return np.array([eigen.leading(self._matrix[own, own], 1)[0][0] for own in parts])

    def axes(self, gains: np.ndarray, within: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
        scaled = self._matrix * gains * gains[:, None]
        scaled[np.diag_indices(len(gains))] += within
        return eigen.leading(scaled, count)


class _Rows:
    """The rows as a centred matrix, for when they have too many coordinates for a covariance."""

    def __init__(self, features: Features, shares: np.ndarray | None) -> None:
        features.learn_gaps(shares)
        self._matrix = features.matrix("leave that column out, or merge its rare categories")
        self.mean = features.filler = centre(self._matrix, or_equal(shares, features.rows))
        variances = np.einsum("ij,ij->j", self._matrix, self._matrix)
        varies = features.varies(variances)
        self._matrix[:, ~varies] = 0
        self.variances, self._bounds = variances * varies, features.bounds

    def first_roots(self) -> np.ndarray:
        parts = np.split(self._matrix, self._bounds[1:-1], axis=1)
        return np.array([np.linalg.norm(part, 2) ** 2 for part in parts])

    def axes(self, gains: np.ndarray, within: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
        rows = self._matrix
        rows *= gains
        if len(rows) > _LARGEST_SQUARE and eigen.worth_iterating(min(rows.shape), count):
            trace = self.variances @ gains**2
            return eigen.leading_by_products(lambda x: rows @ x @ rows, len(gains), count, trace)
        if len(rows) > len(gains):
            return eigen.leading(rows.T @ rows, count)
        roots, vectors = eigen.leading(rows @ rows.T, count)
        return roots, eigen.oriented(ratio(rows.T @ vectors, np.sqrt(roots)))


def _by_column(columns: Sequence[Column], labels: Sequence[Any], name: str) -> pd.MultiIndex:
    """Built from codes, because names and labels may be tuples, or of mixed types."""
    codes, own = pd.factorize(np.fromiter((label for part in labels for label in part), object))
    names = np.fromiter((column.name for column in columns), object)
    owners = np.repeat(np.arange(len(columns)), [len(part) for part in labels])
    levels = [pd.Index(level, dtype=object, tupleize_cols=False) for level in (names, own)]
    return pd.MultiIndex(levels, [owners, codes], names=["column", name])


def _correlations(column: Column, places: np.ndarray, weights: np.ndarray) -> tuple[Any, Any]:
    """A column's traits, and their correlations with standardised scores. Gaps are at the mean."""
    present = column.present
    column, places, weights = column.take(present), places[present], weights[present]
    mass, pulls = weights.sum(), places * weights[:, None]
    if column.is_numeric:
        labels: Any = ["mean", "std"][: 2 - column.plain]
        if not mass:
            return labels, np.zeros((len(labels), places.shape[1]))
        traits = column.histograms().cell_shapes()[: len(labels)].T
        centre(traits, weights)
        squares, products = (traits**2).sum(axis=0), traits.T @ (pulls / np.sqrt(weights)[:, None])
        squares *= squares > rounding(column) ** 2
    else:
        cells = column.cells.compact()
        labels, traits = cells.storage.categories, cells.sparse()
        means, raw = ratio(traits.T @ weights, mass), traits.power(2).T @ weights
        squares = raw - mass * means**2
        squares *= squares > 1e-12 * raw
        products = traits.T @ pulls - np.outer(means, pulls.sum(axis=0))
    return labels, ratio(products, np.sqrt(abs(squares))[:, None])
