"""The public matrix of all pairs, which offers the methods of several layers."""

from __future__ import annotations

import math
import os
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pdsymbolic.accessor.base import options_of
from pdsymbolic.analysis import MDS
from pdsymbolic.cluster import Clustering, Tree, cluster, hierarchy
from pdsymbolic.cluster.api import Seed
from pdsymbolic.cluster.connectivity import Connectivity
from pdsymbolic.dissimilarity import Matrix, matrix_file
from pdsymbolic.dissimilarity.condensed import condense
from pdsymbolic.dissimilarity.matrix import by_measure
from pdsymbolic.dissimilarity.properties import MatrixCheck, check_matrix
from pdsymbolic.inference.grouping import Groups
from pdsymbolic.inference.mantel import MantelTest, mantel
from pdsymbolic.inference.permanova import GroupTest, permanova_of_matrix
from pdsymbolic.runtime.errors import choose
from pdsymbolic.runtime.panels import Panel
from pdsymbolic.runtime.threads import run_tasks, spans, using_threads
from pdsymbolic.table import Weights

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHOWN = 10
_VALUES_PER_BAND = 1 << 15


class DissimilarityMatrix(Matrix, Panel):
    """The dissimilarities between all pairs of some labelled rows, stored once a pair.

    `np.asarray(D)` is the condensed form, which scipy's `linkage` expects.

    Parameters
    ----------
    values : array-like or DataFrame
        A square matrix with a zero diagonal, or the condensed form of one.
    index : array-like, optional
        The labels; by default those of a DataFrame, or 0, 1, 2 and so on.
    symmetrize : bool or {"mean", "min", "max"}
        How to reconcile the two halves of a square matrix if they differ; True takes their mean.

    Attributes
    ----------
    index : Index
        The labels.
    measures : dict
        The measure of each column that went into the matrix.
    is_euclidean : bool or None
        Whether its rows are points in space, by their measures; None for numbers from elsewhere.

    Examples
    --------
    >>> D = pds.DissimilarityMatrix([1.0, 4.0, 2.0], index=["a", "b", "c"])
    >>> D.loc["c", "a"]
    4.0
    >>> D.to_frame()
         a    b    c
    a  0.0  1.0  4.0
    b  1.0  0.0  2.0
    c  4.0  2.0  0.0
    """

    def __init__(
        self, values: ArrayLike, index: ArrayLike | None = None, *, symmetrize: bool | str = False
    ) -> None:
        if isinstance(frame := values, pd.DataFrame):
            if frame.index.is_unique and set(frame.index) == set(frame.columns):
                values = frame[frame.index]
            index = frame.index if index is None else index
        values = np.asarray(values)
        values = values.astype(
            values.dtype if values.dtype == np.float32 else np.float64, copy=False
        )
        if values.size and not (values.min() >= 0 and values.max() < np.inf):
            raise ValueError("dissimilarities must be finite and 0 or more; correct or fill them")
        pairs = values.copy() if values.ndim == 1 else condense(values, symmetrize)
        size = (1 + math.isqrt(1 + 8 * len(pairs))) // 2 if values.ndim == 1 else len(values)
        if size * (size - 1) // 2 != len(pairs):
            raise ValueError(f"{len(values)} values are not the pairs of any number of rows")
        labels = range(size) if index is None else index
        super().__init__(pairs, labels if isinstance(labels, pd.Index) else pd.Index(labels), {})
        if len(self) != size and (size, len(self)) != (1, 0):
            raise ValueError(f"the matrix has {size} rows but {len(self)} labels")

    @classmethod
    def _of(cls, matrix: Matrix) -> DissimilarityMatrix:
        public = object.__new__(cls)
        vars(public).update(vars(matrix))
        return public

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.condensed(), dtype=dtype, copy=copy)

    def condensed(self) -> np.ndarray:
        """The pairs (0, 1), (0, 2), …, (1, 2), …, as from scipy's `pdist`: a read-only view.

        Before scipy 1.14.1, whose `linkage` refuses such a view, it is a copy.
        """
        from scipy import __version__

        older = np.lib.NumpyVersion(__version__) < "1.14.1"
        return self._values.copy() if older else super().condensed()

    def to_frame(self) -> pd.DataFrame:
        """The full symmetric matrix, with labels on both axes."""
        return pd.DataFrame(self.square(), self.index, self.index, copy=False)

    @property
    def loc(self) -> _Locator:
        """Select by label, as in a square frame: `D.loc[a, b]`, `D.loc[a]`, `D.loc[rows, :]`."""
        return _Locator(self)

    def check(self, tolerance: float | None = None, *, n_jobs: int | None = None) -> MatrixCheck:
        """Tell whether the matrix is a metric, an ultrametric and Euclidean.

        The work is cubic, so it takes at most 5,000 rows.

        Parameters
        ----------
        tolerance : float, optional
            The violation to allow, as a share of the largest value: by default 1e-9, or 1e-5 for
            float32.
        n_jobs : int, optional
            Threads to use; by default, all cores.

        Returns
        -------
        MatrixCheck
            With `metric`, `ultrametric`, `euclidean`, and `counterexamples` for those that fail.

        Examples
        --------
        >>> report = pds.DissimilarityMatrix([1.0, 4.0, 2.0], index=["a", "b", "c"]).check()
        >>> report.metric, report.counterexamples["metric"]
        (False, ('a', 'b', 'c'))
        """
        with using_threads(n_jobs):
            return check_matrix(super().condensed(), self.index, tolerance)

    def kernel(
        self, method: str = "gaussian", bandwidth: float | None = None, *, n_jobs: int | None = None
    ) -> pd.DataFrame:
        """Turn the dissimilarities into similarities between 0 and 1.

        Parameters
        ----------
        method : {"gaussian", "laplacian", "linear"}
            `exp(-d² / 2h²)`, `exp(-d / h)` or `max(0, 1 - d / h)`. The first two are positive
            semi-definite if the matrix is Euclidean.
        bandwidth : float, optional
            `h`: by default the median positive dissimilarity, or for "linear" the largest.
        n_jobs : int, optional
            Threads to use; by default, all cores.

        Returns
        -------
        DataFrame

        Examples
        --------
        >>> pds.DissimilarityMatrix([1.0, 4.0, 2.0]).kernel("linear")
              0     1    2
        0  1.00  0.75  0.0
        1  0.75  1.00  0.5
        2  0.00  0.50  1.0
        """
        method = choose("method", method, ("gaussian", "laplacian", "linear"))
        if bandwidth is None:
            positive = self._values[self._values > 0]
            pick: Any = np.max if method == "linear" else partial(np.median, overwrite_input=True)
            bandwidth = float(pick(positive)) if len(positive) else 1.0
            del positive
        if not 0 < bandwidth < np.inf:
            raise ValueError(f"bandwidth must be a positive number; got {bandwidth!r}")

        def convert(span: tuple[int, int]) -> None:
            values = square[slice(*span)]
            values /= -bandwidth
            if method == "gaussian":
                values *= values / -2
            values[:] = np.maximum(1 + values, 0) if method == "linear" else np.exp(values)

        with using_threads(n_jobs):
            square = self.square()
            run_tasks(convert, spans(len(self), 1 + _VALUES_PER_BAND // max(1, len(self))))
        return pd.DataFrame(square, self.index, self.index, copy=False)

    def to_parquet(self, path: str | os.PathLike[str]) -> None:
        """Save the matrix and its labels. The file is written whole or not at all.

        Examples
        --------
        >>> pds.DissimilarityMatrix([3.0], index=["a", "b"]).to_parquet("matrix.parquet")
        >>> pds.DissimilarityMatrix.read_parquet("matrix.parquet").loc["a", "b"]
        3.0
        """
        matrix_file.write(path, self._store())

    @classmethod
    def read_parquet(cls, path: str | os.PathLike[str]) -> DissimilarityMatrix:
        """Open a file that `to_parquet` wrote."""
        return cls._of(matrix_file.read(path))

    def hierarchy(
        self,
        method: str = "average",
        *,
        weights: Weights = None,
        connectivity: Connectivity = None,
        beta: float | None = None,
        n_jobs: int | None = None,
    ) -> Tree:
        """Build a tree from the matrix. See `DataFrame.sym.hierarchy`.

        Examples
        --------
        >>> pds.DissimilarityMatrix([1.0, 4.0, 2.0]).hierarchy("single").cut(2).tolist()
        [0, 0, 1]
        """
        return hierarchy(self._store(), **options_of(locals()))

    def cluster(
        self,
        k: int | None = None,
        method: str = "auto",
        *,
        weights: Weights = None,
        random_state: Seed = 0,
        connectivity: Connectivity = None,
        beta: float | None = None,
        n_init: int | None = None,
        sample_size: int | None = None,
        n_jobs: int | None = None,
    ) -> Clustering:
        """Cluster the rows from the matrix, by default by k-medoids. See `sym.cluster`.

        Examples
        --------
        >>> pds.DissimilarityMatrix([1.0, 4.0, 3.0]).cluster(2, "kmedoids").labels.tolist()
        [0, 0, 1]
        """
        return cluster(self._store(), **options_of(locals()))

    def test(
        self,
        groups: Groups,
        *,
        strata: Groups | None = None,
        weights: Weights = None,
        permutations: int = 999,
        match_sizes: bool = True,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> GroupTest:
        """Test whether groups of rows differ (PERMANOVA). See `DataFrame.sym.test`.

        Parameters
        ----------
        groups : array-like, Series or label
            A group for each row, or a level of the index. A Series is matched by row label.
        strata, weights, permutations, match_sizes, random_state, n_jobs
            As for `DataFrame.sym.test`.

        Returns
        -------
        GroupTest

        Examples
        --------
        >>> D = pd.DataFrame({"x": [0, 1, 8, 9]}).sym.dissimilarity()
        >>> round(D.test(["a", "a", "b", "b"]).statistic)
        128
        """
        with using_threads(n_jobs):
            return permanova_of_matrix(self._store(), **options_of(locals(), "n_jobs"))

    def mantel(
        self,
        other: DissimilarityMatrix | pd.DataFrame | ArrayLike,
        method: str = "pearson",
        *,
        alternative: str = "greater",
        permutations: int = 999,
        match_sizes: bool = True,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> MantelTest:
        """Test whether another matrix agrees on which rows are far apart.

        Parameters
        ----------
        other : DissimilarityMatrix, DataFrame or array-like
            It is matched by label, on the rows that both have. An array, square or condensed, is
            taken to be in this matrix's order.
        method : {"pearson", "spearman"}
        alternative : {"greater", "less", "two-sided"}
            The sign of the correlation to look for.
        match_sizes : bool
            Rows of few records are far from all others in any matrix made from cells. Leave that
            out of the correlation and the p-value.
        permutations, random_state, n_jobs
            As for `DataFrame.sym.test`.

        Returns
        -------
        MantelTest
            With the correlation as its `statistic`, and a `p_value`.

        Examples
        --------
        >>> D = pds.DissimilarityMatrix([1.0, 4.0, 2.0], index=["a", "b", "c"])
        >>> reverse = pds.DissimilarityMatrix([20.0, 40.0, 10.0], index=["c", "b", "a"])
        >>> round(D.mantel(reverse).statistic, 6)
        1.0
        """
        if not isinstance(other, DissimilarityMatrix):
            labels = None if isinstance(other, pd.DataFrame) else self.index
            other = DissimilarityMatrix(other, labels)
        with using_threads(n_jobs):
            pair = self._store(), other._store()
            return mantel(*pair, method, alternative, permutations, match_sizes, random_state)

    def mds(self, n_components: int = 2, *, n_jobs: int | None = None) -> MDS:
        """Map the rows by classical multidimensional scaling.

        Parameters
        ----------
        n_components : int
            The number of axes.
        n_jobs : int, optional
            Threads to use; by default, all cores.

        Returns
        -------
        MDS

        Examples
        --------
        >>> pds.DissimilarityMatrix([3.0, 4.0, 5.0]).mds(2).explained.round(2).tolist()
        [0.78, 0.22]
        """
        return MDS(self._store(), n_components, n_jobs=n_jobs)

    def plot(
        self, k: int | None = None, method: str | None = None, *, ax: Axes | None = None
    ) -> Axes:
        """Draw a heat map, with the rows in the order of a tree.

        Parameters
        ----------
        k : int, optional
            Frame this many clusters.
        method : str, optional
            The method of the tree, as for `hierarchy`. By default "ward", or "flexible" where
            distances are not Euclidean: these frame blocks where "average" frames outliers.
        ax : matplotlib Axes, optional

        Returns
        -------
        Axes

        Examples
        --------
        >>> ax = pds.DissimilarityMatrix([4.0, 1.0, 3.0], index=["a", "b", "c"]).plot()
        >>> [label.get_text() for label in ax.get_yticklabels()]
        ['b', 'a', 'c']
        """
        from pdsymbolic.plot.trees import draw_matrix, layout

        order = np.arange(len(self))
        labels = None
        if len(self):
            usual = "ward" if self.has_euclidean_measures else "flexible"
            tree = self.hierarchy(method or usual)
            order = layout(tree.linkage_matrix).order
            labels = None if k is None else tree.cut(k).to_numpy()
        title = ", ".join(dict.fromkeys(self.measures.values())) or "dissimilarity"
        return draw_matrix(self.block, self.index, order, labels, title, ax)

    def _panel(self) -> tuple[str, pd.DataFrame, str]:
        shown = np.arange(min(len(self), _SHOWN))
        return (
            "\n".join([f"DissimilarityMatrix of {len(self):,} rows", *by_measure(self.measures)]),
            pd.DataFrame(self.block(shown, shown), self.index[shown], self.index[shown]),
            f"… and {len(self) - _SHOWN:,} more rows" if len(self) > _SHOWN else "",
        )


class _Locator:
    def __init__(self, matrix: DissimilarityMatrix) -> None:
        self._matrix = matrix

    def __getitem__(self, key: Any) -> Any:
        index = self._matrix.index
        is_label = index.nlevels > 1 and pd.api.types.is_hashable(key) and key in index
        is_pair = isinstance(key, tuple) and len(key) == 2 and not is_label
        positions = pd.Series(np.arange(len(index)), index)
        rows, columns = (positions.loc[part] for part in (key if is_pair else (key, slice(None))))
        values = self._matrix.block(np.atleast_1d(rows), np.atleast_1d(columns))
        if np.ndim(rows) and np.ndim(columns):
            return pd.DataFrame(values, rows.index, columns.index)
        if np.ndim(rows) or np.ndim(columns):
            many, one = (rows, columns) if np.ndim(rows) else (columns, rows)
            return pd.Series(values.ravel(), many.index, name=index[one])
        return float(values[0, 0])
