"""`df.sym`: dissimilarities, neighbours and clusters."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import pandas as pd
from numpy.typing import DTypeLike

from pdsymbolic.accessor.base import FrameMethods, options_of
from pdsymbolic.accessor.dissimilarity import Dissimilarity
from pdsymbolic.accessor.matrix import DissimilarityMatrix
from pdsymbolic.cluster import Clustering, Tree, choose_k, cluster, hierarchy
from pdsymbolic.cluster.api import Seed
from pdsymbolic.cluster.connectivity import Connectivity
from pdsymbolic.dissimilarity.matrix import require_matrix, result_dtype
from pdsymbolic.dissimilarity.measures.base import Measures
from pdsymbolic.dissimilarity.terms import ColumnWeights
from pdsymbolic.table import Columns, Domain, Weights


class ComparingMethods(FrameMethods):
    """Compare and cluster rows."""

    def dissimilarity(
        self,
        measure: Measures = "gowda_diday",
        *,
        columns: Columns = None,
        column_weights: ColumnWeights = None,
        q: float | None = None,
        normalize: bool | str = True,
        domain: Domain = None,
        missing: str = "rescale",
        dtype: DTypeLike = "float64",
        n_jobs: int | None = None,
        progress: bool | None = None,
        **params: Any,
    ) -> DissimilarityMatrix:
        """Compare all pairs of rows, over any mix of symbolic and plain columns.

        Parameters
        ----------
        measure : str, Measure, callable or dict
            A name such as "gowda_diday" or "wasserstein", a `Measure`, a function of two cells, or
            `{column: measure}`.
        columns, column_weights, q, normalize, domain, missing, dtype, n_jobs, progress
            As for `Dissimilarity`.
        **params
            Options of the measure, such as `gamma` or `p`.

        Returns
        -------
        DissimilarityMatrix

        Examples
        --------
        >>> table = pd.DataFrame({"x": pds.interval_array([0, 9], [1, 10])}, index=["a", "b"])
        >>> table.sym.dissimilarity()
        DissimilarityMatrix of 2 rows
        gowda_diday: 'x'
            a   b
        a   0 1.1
        b 1.1   0
        """
        require_matrix(len(self._frame), result_dtype(dtype))
        return Dissimilarity(self._frame, **options_of(locals())).pairwise()

    def nearest(
        self,
        k: int = 1,
        measure: Measures | None = None,
        *,
        query: Columns | pd.DataFrame = None,
        columns: Columns = None,
        column_weights: ColumnWeights = None,
        q: float | None = None,
        normalize: bool | str = True,
        domain: Domain = None,
        missing: str = "rescale",
        dtype: DTypeLike = "float64",
        n_jobs: int | None = None,
        progress: bool | None = None,
        **params: Any,
    ) -> pd.DataFrame:
        """Find each row's `k` nearest other rows, without holding the matrix.

        Parameters
        ----------
        k : int
            Neighbours a row. Ties go to the earlier row.
        measure : optional
            By default smooth Hellinger, on the columns that shape `cluster`. For more than 20,000
            rows, that searches their 16 leading axes. A named measure is always exact.
        query : label, list of labels or DataFrame, optional
            Find the neighbours of these rows only, or of new rows, and say how they are alike.
        columns, column_weights, q, normalize, domain, missing, dtype, n_jobs, progress
            As for `dissimilarity`.
        **params
            Options of the measure.

        Returns
        -------
        DataFrame
            `k` rows for each row, under its label, with `rank`, `neighbor` and `distance`; with
            `query`, also a `summary`, which sets the neighbour's values against the row's.

        Examples
        --------
        >>> pd.DataFrame({"x": [0, 1, 10]}, index=["a", "b", "c"]).sym.nearest(1).round(1)
           rank neighbor  distance
        a     1        b       0.6
        b     1        a       0.6
        c     1        b       0.7
        """
        model = Dissimilarity(self._frame, **options_of(locals(), "k", "query"))
        return model.nearest(k=k) if query is None else model._query(query, k)

    def hierarchy(
        self,
        method: str = "auto",
        measure: Measures | None = None,
        *,
        weights: Weights = None,
        connectivity: Connectivity = None,
        beta: float | None = None,
        columns: Columns = None,
        column_weights: ColumnWeights = None,
        q: float | None = None,
        normalize: bool | str = True,
        domain: Domain = None,
        missing: str = "rescale",
        dtype: DTypeLike = "float64",
        n_jobs: int | None = None,
        progress: bool | None = None,
        **params: Any,
    ) -> Tree:
        """Build a tree of the rows.

        Parameters
        ----------
        method : str
            "auto" is Ward's method, in which rows of few records weigh less; under a measure that
            is not Euclidean, it is "average". Agglomerative: "single", "complete", "average",
            "weighted", "centroid", "median", "ward" or "flexible". Divisive: "monothetic" or
            "polythetic".
        measure : optional
            For "auto", "smooth_hellinger". Otherwise Gowda-Diday by default, but
            for "ward", "centroid", "median" and "monothetic", Wasserstein.
        weights : label, array-like or Series, optional
            Row weights. A column that holds them is not compared. A row of weight 0 has no
            influence, and is placed as `predict` would place it.
        connectivity : pairs of labels, dict or matrix, optional
            Merge only neighbours, so that an agglomerative tree's clusters are contiguous: pairs of
            row labels, `{label: neighbours}`, or a square matrix, sparse or dense, that is positive
            for neighbours. An island is linked to the most similar row of the largest part.
        beta : float, optional
            For "flexible": from -1 to below 1, by default -0.25.
        columns, column_weights, q, normalize, domain, missing, dtype, n_jobs, progress, **params
            As for `dissimilarity`.

        Returns
        -------
        Tree

        Examples
        --------
        >>> pd.DataFrame({"x": [0, 1, 8, 9]}).sym.hierarchy("ward").cut(2).tolist()
        [0, 0, 1, 1]
        """
        return hierarchy(self._frame, **options_of(locals()))

    def cluster(
        self,
        k: int | None = None,
        method: str = "auto",
        measure: Measures | None = None,
        *,
        weights: Weights = None,
        random_state: Seed = 0,
        connectivity: Connectivity = None,
        beta: float | None = None,
        n_init: int | None = None,
        sample_size: int | None = None,
        init: pd.DataFrame | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        adaptive: bool | str | None = None,
        fuzziness: float | None = None,
        columns: Columns = None,
        column_weights: ColumnWeights = None,
        q: float | None = None,
        normalize: bool | str = True,
        domain: Domain = None,
        missing: str = "rescale",
        dtype: DTypeLike = "float64",
        n_jobs: int | None = None,
        progress: bool | None = None,
        **params: Any,
    ) -> Clustering:
        """Divide the rows into clusters.

        Parameters
        ----------
        k : int, optional
            The number of clusters. By default it is chosen: up to 15 by "auto", else up to 10.
        method : str
            "auto" is k-means with a learnt metric, in which rows of few records weigh less. Under
            another measure it is "kmeans" if that has coordinates, and else "kmedoids". Or any
            method of `hierarchy`, or "kmedoids", "kmeans" or "fuzzy".
        measure, weights, connectivity, beta
            As for `hierarchy`, whose "auto" applies if `connectivity` is given. "kmeans" and
            "fuzzy" default to Wasserstein.
        random_state : int, Generator or None
            Seeds the starts and samples of "auto", "kmedoids", "kmeans" and "fuzzy".
        n_init : int, optional
            The number of their starts.
        sample_size : int, optional
            For "kmedoids": search samples of this many rows.
        init, max_iter, tol, adaptive : optional
            For "kmeans" and "fuzzy": a frame of k rows to start from; the most iterations (300);
            the relative gain at which to stop (1e-6); and "overall" or "cluster" to learn weights
            for the columns.
        fuzziness : float, optional
            For "fuzzy": above 1, by default 1.5.
        columns, column_weights, q, normalize, domain, missing, dtype, n_jobs, progress, **params
            As for `dissimilarity`.

        Returns
        -------
        Clustering

        Examples
        --------
        >>> pd.DataFrame({"x": [0, 1, 8, 9]}, index=list("abcd")).sym.cluster()
        2 clusters of 4 rows by auto; k chosen by silhouette from 2 to 3
        smooth_hellinger: 'x'
                 size  separated  rows
        cluster
        0           2      False  a, b
        1           2      False  c, d
        Not separated: a slice of a continuum, or too few rows to tell.
        """
        return cluster(self._frame, **options_of(locals()))

    def choose_k(
        self,
        ks: Iterable[int] | None = None,
        method: str = "auto",
        measure: Measures | None = None,
        *,
        weights: Weights = None,
        random_state: Seed = 0,
        connectivity: Connectivity = None,
        beta: float | None = None,
        n_init: int | None = None,
        sample_size: int | None = None,
        init: pd.DataFrame | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        adaptive: bool | str | None = None,
        fuzziness: float | None = None,
        columns: Columns = None,
        column_weights: ColumnWeights = None,
        q: float | None = None,
        normalize: bool | str = True,
        domain: Domain = None,
        missing: str = "rescale",
        dtype: DTypeLike = "float64",
        n_jobs: int | None = None,
        progress: bool | None = None,
        **params: Any,
    ) -> pd.DataFrame:
        """Judge several numbers of clusters. The tree, matrix or coordinates are computed once.

        Beyond 20,000 rows, the indexes come from a fixed sample of 10,000.

        Parameters
        ----------
        ks : iterable of int, optional
            The numbers to try; by default those that `cluster` tries.
        method, measure
            As for `cluster`, like all other options.

        Returns
        -------
        DataFrame
            By k: `silhouette`, `calinski_harabasz`, `explained_inertia` and `dunn`, for which
            higher is better, and `davies_bouldin`, for which lower is. "auto" adds its criteria,
            the `separation`, the `likelihood` and how many clusters are `separated`. `chosen` marks
            the k that `cluster` takes.

        Examples
        --------
        >>> table = pd.DataFrame({"x": [0, 1, 10, 11, 20, 21]})
        >>> int(table.sym.choose_k()["chosen"].idxmax())
        3
        """
        return choose_k(self._frame, **options_of(locals()))
