"""`df.sym`: tests of groups of rows."""

from __future__ import annotations

from typing import Any

from numpy.typing import DTypeLike

from pdsymbolic.accessor.base import FrameMethods, options_of
from pdsymbolic.cluster.api import Seed
from pdsymbolic.dissimilarity.measures.base import Measures
from pdsymbolic.dissimilarity.terms import ColumnWeights
from pdsymbolic.inference.grouping import Groups
from pdsymbolic.inference.permanova import GroupTest, permanova
from pdsymbolic.runtime.threads import using_threads
from pdsymbolic.table import Columns, Domain, Weights


class GroupMethods(FrameMethods):
    """Test whether groups of rows differ."""

    def test(
        self,
        by: Groups,
        measure: Measures = "smooth_hellinger",
        *,
        strata: Groups | None = None,
        weights: Weights = None,
        permutations: int = 999,
        match_sizes: bool = True,
        random_state: Seed = 0,
        columns: Columns = None,
        column_weights: ColumnWeights = None,
        q: float | None = None,
        normalize: bool | str = True,
        domain: Domain = None,
        missing: str = "rescale",
        dtype: DTypeLike = "float64",
        n_jobs: int | None = None,
        **params: Any,
    ) -> GroupTest:
        """Test whether groups of rows differ, by permuting their labels (PERMANOVA).

        The groups must be known beforehand: clusters found in the same columns always differ.

        Parameters
        ----------
        by : label, list of labels, array-like or Series
            Plain columns or levels of the index, or a group for each row. A Series is matched by
            row label. Rows of no group are left out.
        measure : optional
            As for `dissimilarity`. One with coordinates, such as the default, needs no matrix.
        strata : optional
            Like `by`: exchange labels only between rows of one stratum, such as a month.
        weights : label, array-like or Series, optional
            How much each row counts in the sums of squares. Rows of weight 0 are left out.
        permutations : int
            The least possible p-value is `1 / (permutations + 1)`.
        match_sizes : bool
            Cells of few records are noisy, which alone sets groups of small rows apart. If the
            groups differ in their counts, allow for that in the p-values.
        random_state : int, Generator or None
        columns, column_weights, q, normalize, domain, missing, dtype, n_jobs, **params
            As for `dissimilarity`. The columns of `by`, `strata` and `weights` are not compared.

        Returns
        -------
        GroupTest
            With `statistic`, `r2`, `p_value`, the table `by_column`, and a test of equal spread.

        Examples
        --------
        >>> table = pd.DataFrame({"x": range(20), "y": [0, 1] * 10})
        >>> table.sym.test(table["x"] < 10).by_column["p_value"].to_dict()
        {'x': 0.001, 'y': 1.0}
        """
        with using_threads(n_jobs):
            return permanova(self._frame, **options_of(locals(), "n_jobs"))
