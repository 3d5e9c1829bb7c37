"""`df.sym`: dissimilarities, neighbours and clusters."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import pandas as pd

from pdsymbolic.accessor.base import FrameMethods
from pdsymbolic.cluster import Clustering, Tree, choose_k, cluster, hierarchy
from pdsymbolic.dissimilarity import Dissimilarity, DissimilarityMatrix
from pdsymbolic.dissimilarity.matrix import require_matrix, result_dtype


class ComparingMethods(FrameMethods):
    """Compare and cluster rows."""

    def dissimilarity(
        self,
        measure: Any = "gowda_diday",
        *,
        columns: Any = None,
        column_weights: Any = None,
        q: float | None = None,
        normalize: bool | str = True,
        domain: Any = None,
        missing: str = "rescale",
        dtype: Any = "float64",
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
        return Dissimilarity(
            self._frame,
            measure,
            columns=columns,
            column_weights=column_weights,
            q=q,
            normalize=normalize,
            domain=domain,
            missing=missing,
            dtype=dtype,
            n_jobs=n_jobs,
            progress=progress,
            **params,
        ).pairwise()

    def nearest(self, k: int = 1, measure: Any = "gowda_diday", **options: Any) -> pd.DataFrame:
        """Find each row's `k` nearest other rows, without holding the matrix.

        Parameters
        ----------
        k : int
            Neighbours a row. Ties go to the earlier row.
        measure, **options
            As for `dissimilarity`.

        Returns
        -------
        DataFrame
            `k` rows for each row, under its label, with `rank`, `neighbor` and `distance`.

        Examples
        --------
        >>> pd.DataFrame({"x": [0, 4, 10]}, index=["a", "b", "c"]).sym.nearest(1)
           rank neighbor  distance
        a     1        b       0.4
        b     1        a       0.4
        c     1        b       0.6
        """
        return Dissimilarity(self._frame, measure, **options).nearest(k=k)

    def hierarchy(
        self, method: str = "average", measure: Any = None, *, weights: Any = None, **options: Any
    ) -> Tree:
        """Build a tree of the rows.

        Parameters
        ----------
        method : str
            Agglomerative: "single", "complete", "average", "weighted", "centroid", "median", "ward"
            or "flexible" (with `beta=-0.25`). Divisive: "monothetic" or "polythetic".
        measure : optional
            By default Gowda-Diday; for "ward", "centroid", "median" and "monothetic", Wasserstein.
        weights : label or array-like, optional
            Positive row weights. A column that holds them is not compared.
        **options
            As for `dissimilarity`.

        Returns
        -------
        Tree

        Examples
        --------
        >>> pd.DataFrame({"x": [0, 1, 8, 9]}).sym.hierarchy("ward").cut(2).tolist()
        [0, 0, 1, 1]
        """
        return hierarchy(self._frame, method, measure=measure, weights=weights, **options)

    def cluster(
        self,
        k: int | None = None,
        method: str = "average",
        measure: Any = None,
        *,
        weights: Any = None,
        random_state: Any = 0,
        **options: Any,
    ) -> Clustering:
        """Divide the rows into clusters.

        Parameters
        ----------
        k : int, optional
            The number of clusters. By default, that from 2 to 10 with the best silhouette.
        method : str
            Any of `hierarchy`, or "kmedoids", "kmeans" or "fuzzy".
        measure, weights
            As for `hierarchy`. "kmeans" and "fuzzy" default to Wasserstein.
        random_state : int, Generator or None
            Seeds the starts and samples of "kmedoids", "kmeans" and "fuzzy".
        **options
            Those of `dissimilarity`, and of the method: `n_init` and `sample_size` for "kmedoids";
            `n_init`, `init` (a frame of k rows), `max_iter`, `tol` and `adaptive` ("overall" or
            "cluster") for "kmeans"; those and `fuzziness` for "fuzzy".

        Returns
        -------
        Clustering

        Examples
        --------
        >>> pd.DataFrame({"x": [0, 1, 8, 9]}, index=list("abcd")).sym.cluster()
        2 clusters of 4 rows by average; k chosen by silhouette from 2 to 3
        gowda_diday: 'x'
                 size  rows
        cluster
        0           2  a, b
        1           2  c, d
        """
        options.update(measure=measure, weights=weights, random_state=random_state)
        return cluster(self._frame, k, method, **options)

    def choose_k(
        self,
        ks: Iterable[int] | None = None,
        method: str = "average",
        measure: Any = None,
        **options: Any,
    ) -> pd.DataFrame:
        """Judge several numbers of clusters. The tree, matrix or coordinates are computed once.

        Beyond 20,000 rows, the indexes come from a fixed sample of 10,000.

        Parameters
        ----------
        ks : iterable of int, optional
            The numbers to try; by default 2 to 10.
        method, measure, **options
            As for `cluster`.

        Returns
        -------
        DataFrame
            By k: `silhouette`, `calinski_harabasz`, `explained_inertia` and `dunn`, for which
            higher is better, and `davies_bouldin`, for which lower is.

        Examples
        --------
        >>> table = pd.DataFrame({"x": [0, 1, 10, 11, 20, 21]})
        >>> int(table.sym.choose_k(range(2, 5))["silhouette"].idxmax())
        3
        """
        return choose_k(self._frame, ks, method, measure=measure, **options)
