"""Principal components of symbolic rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from pdsymbolic.analysis.checks import NUMERIC, finite_product, require_kinds, require_rows
from pdsymbolic.analysis.maps import Map
from pdsymbolic.arrays import IntervalArray
from pdsymbolic.dissimilarity.axes import row_weights
from pdsymbolic.dissimilarity.measures import Wasserstein
from pdsymbolic.runtime.errors import check_count, choose
from pdsymbolic.runtime.threads import using_threads
from pdsymbolic.table import Column, Columns, Table, Weights
from pdsymbolic.table.bases import IntervalBasis, LevelBasis, centre
from pdsymbolic.table.coordinates import Coordinates
from pdsymbolic.table.moments import or_equal, ratio
from pdsymbolic.table.roles import assign_roles, left_out_note
from pdsymbolic.table.scatter import CovarianceCloud, cloud_of, rounding

Method = Literal["wasserstein", "centers", "vertices", "quantiles"]
METHODS = get_args(Method)
_BOXED = ("centers", "vertices")
#: Where a column's centre and radius lie among the coordinates of the `_BOXED` methods.
_CENTRES, _RADII = slice(0, None, 2), slice(1, None, 2)
_DECILES = 10


class PCA(Map):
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
    left_out : dict
        The columns that did not shape the axes, each with the reason.

    Examples
    --------
    >>> table = pd.DataFrame({"x": pds.interval_array([0, 2, 4], [2, 4, 6]), "y": [5, 3, 1]})
    >>> fit = table.sym.pca(1, "wasserstein")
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
        method: Method | None = None,
        *,
        columns: Columns = None,
        weights: Weights = None,
        normalize: bool = True,
        quantiles: int | None = None,
        pieces: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.method = choose("method", "wasserstein" if method is None else method, METHODS)
        if not isinstance(normalize, bool | np.bool_):
            raise ValueError(f"normalize must be True or False; got {normalize!r}")
        for option, value, owner in (
            ("quantiles", quantiles, "quantiles"),
            ("pieces", pieces, "wasserstein"),
        ):
            if value is not None and check_count(option, value) and self.method != owner:
                raise TypeError(
                    f"{option}= does not apply to {self.method}; it goes with {owner!r}"
                )
        self._n_jobs = n_jobs
        with using_threads(n_jobs):
            table = Table.read(frame, columns, weights)
            require_rows(table)
            named = () if method is None and columns is None else table.names
            table, _, self.left_out = assign_roles(table, "shape", named)
            self._table = _by_reliability(table) if method is None else table
            self._coordinates = _coordinates(self._table.counted, self.method, quantiles or pieces)
            self._fit(self._coordinates, n_components, normalize)

    def _fit(self, coordinates: Coordinates, n_components: int, normalize: bool) -> None:
        columns = coordinates.table.columns
        boxed = self.method in _BOXED
        most = len(columns) if boxed else min(len(coordinates), coordinates.width)
        count = check_count("n_components", n_components, most, "the number of axes there are")
        cloud: Any = CovarianceCloud(coordinates) if boxed else cloud_of(coordinates)
        gains = np.ones(coordinates.width)
        variances = cloud.variances
        filled = 0.0
        if boxed:
            gains[_RADII] = 0
        if self.method == "vertices":  # corners lie a radius either side of the centre
            filled = cloud.mean[_RADII] ** 2  # the variance inside the stand-in for a missing cell
            variances[_CENTRES] += variances[_RADII] + filled
            np.fill_diagonal(cloud.covariance, variances)
        losses = coordinates.losses()
        inertia = ratio(coordinates.by_column(variances * gains), 1 - losses)
        if normalize:  # by the spread of the present cells
            coverage = coordinates.coverage()
            sizes = cloud.first_roots() if self.method == "quantiles" else inertia
            scales = np.sqrt(ratio(coverage, sizes - (1 - coverage) * filled))
            self._unit = 1.0
        else:
            units = coordinates.units * (inertia > 0)
            self._unit = units.max() or 1.0
            scales = units / self._unit
        self._mean = cloud.mean
        self._gains = gains * scales[coordinates.owners]
        inertia *= scales**2

        roots, self._vectors = cloud.axes(self._gains, count)
        self._axes = pd.Index([f"PC{axis + 1}" for axis in range(count)])
        values = finite_product(roots, self._unit, self._unit, columns)
        self.eigenvalues = pd.Series(values, self._axes, name="eigenvalue")
        self.explained = pd.Series(ratio(roots, inertia.sum()), self._axes, name="explained")
        self.lost_inertia = float(ratio(inertia @ losses, inertia.sum()))

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Each row's place on the axes: numbers, or intervals for "centers" and "vertices"."""
        with using_threads(self._n_jobs):
            return self._scores(self._table)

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
        with using_threads(self._n_jobs):
            return self._scores(self._table.place(new))

    def _scores(self, table: Table) -> pd.DataFrame:
        coordinates = self._coordinates.on(table)
        index = table.index
        directions = self._vectors * (self._gains * self._unit)[:, None]
        if self.method not in _BOXED:
            places = coordinates.project(directions, self._mean)
            return pd.DataFrame(places.T, index, self._axes, copy=False)
        reach = np.zeros(directions.shape)
        origin = self._mean.copy()
        reach[_RADII] = abs(directions[_CENTRES])
        origin[_RADII] = 0
        both = np.hstack([directions - reach, directions + reach])
        lower, upper = np.split(coordinates.project(both, origin), 2)
        np.maximum(lower, upper, out=upper)  # rounding must not cross the bounds
        cells = (
            IntervalArray.from_numbers(*pair, "float64") for pair in zip(lower, upper, strict=True)
        )
        return pd.DataFrame(dict(zip(self._axes, cells, strict=True)), index, copy=False)

    @cached_property
    def components(self) -> pd.DataFrame:
        """The axes as unit vectors, by column and coordinate."""
        labels = [basis.labels for basis in self._coordinates.bases]
        index = _by_column(self._table.columns, labels, "coordinate")
        table = pd.DataFrame(self._vectors, index, self._axes)
        return table.iloc[_CENTRES] if self.method in _BOXED else table

    @cached_property
    def contributions(self) -> pd.DataFrame:
        """Each column's share of each axis."""
        shares = np.column_stack([self._coordinates.by_column(axis**2) for axis in self._vectors.T])
        return pd.DataFrame(shares, self._table.names, self._axes)

    @cached_property
    def loadings(self) -> pd.DataFrame:
        """The correlation of each axis with the cells' means, spreads and shares of categories.

        By `column` and `trait`: "mean", "std" or a category. Interval scores count by midpoint.
        """
        table = self._coordinates.table
        directions = self._vectors * self._gains[:, None]
        with using_threads(self._n_jobs):
            places = self._coordinates.project(directions, self._mean).T
            weights = or_equal(table.shares, len(table))
            places = ratio(places, np.sqrt(weights @ places**2))
            found = [_correlations(column, places, weights) for column in table.columns]
        labels, tables = zip(*found, strict=True)
        index = _by_column(table.columns, labels, "trait")
        return pd.DataFrame(np.vstack(tables).clip(-1, 1), index, self._axes)

    def _panel(self) -> tuple[str, pd.DataFrame, str]:
        lost = f"Approximating the histograms loses {100 * self.lost_inertia:.2g}% of the inertia."
        return (
            f"PCA of {len(self._table):,} rows by {self.method}",
            pd.concat([self.eigenvalues, self.explained], axis=1),
            "\n".join(
                filter(None, [lost if self.lost_inertia else "", left_out_note(self.left_out)])
            ),
        )


def _by_reliability(table: Table) -> Table:
    """So that a row of a few extreme records does not become an axis."""
    factors = row_weights(table.counted)
    if not np.ptp(factors):
        return table
    weights = np.ones(len(table)) if table.weights is None else table.weights.copy()
    weights[weights > 0] *= factors
    return replace(table, weights=weights)


def _coordinates(table: Table, method: str, steps: int | None) -> Coordinates:
    if method != "wasserstein":
        require_kinds(table.columns, NUMERIC if method == "quantiles" else ["interval"], method)

    def basis(column: Column) -> Any:
        if method != "wasserstein":
            return IntervalBasis(0.5) if method in _BOXED else LevelBasis(steps or _DECILES)
        return Wasserstein().basis(column, None, steps)

    units = [column.unit if column.is_numeric else 1.0 for column in table.columns]
    return Coordinates(table, list(map(basis, table.columns)), units)


def _by_column(columns: Sequence[Column], labels: Sequence[Any], name: str) -> pd.MultiIndex:
    """Built from codes, because names and labels may be tuples, or of mixed types."""
    codes, distinct = pd.factorize(
        np.fromiter((label for part in labels for label in part), object)
    )
    names = np.fromiter((column.name for column in columns), object)
    owners = np.repeat(np.arange(len(columns)), [len(part) for part in labels])
    levels = [pd.Index(level, dtype=object, tupleize_cols=False) for level in (names, distinct)]
    return pd.MultiIndex(levels, [owners, codes], names=["column", name])


def _correlations(column: Column, places: np.ndarray, weights: np.ndarray) -> tuple[Any, Any]:
    """A column's traits, and their correlations with standardised scores. Gaps are at the mean."""
    present = column.present
    column = column.take(present)
    places = places[present]
    weights = weights[present]
    mass = weights.sum()
    pulls = places * weights[:, None]
    if column.is_numeric:
        labels: Any = ["mean", "std"][: 2 - column.plain]
        if not mass:
            return labels, np.zeros((len(labels), places.shape[1]))
        traits = column.histograms().cell_shapes()[: len(labels)].T
        centre(traits, weights)
        squares = (traits**2).sum(axis=0)
        products = traits.T @ (pulls / np.sqrt(weights)[:, None])
        squares *= squares > rounding(column) ** 2
    else:
        cells = column.cells.compact()
        labels = cells.categories
        traits = cells.sparse()
        means = ratio(traits.T @ weights, mass)
        raw = traits.power(2).T @ weights
        squares = raw - mass * means**2
        squares *= squares > 1e-12 * raw
        products = traits.T @ pulls - np.outer(means, pulls.sum(axis=0))
    return labels, ratio(products, np.sqrt(abs(squares))[:, None])
