"""What principal components and multidimensional scaling share: rows on a few axes."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

import pandas as pd
from numpy.typing import ArrayLike

from pdsymbolic.runtime.panels import Panel

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Map(Panel):
    scores: pd.DataFrame
    explained: pd.Series

    def plot(
        self,
        x: int = 1,
        y: int = 2,
        *,
        color: Hashable | ArrayLike = None,
        labels: bool = True,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw the map of the rows on two axes, to one scale.

        Parameters
        ----------
        x, y : int
            The axes, counted from 1.
        color, labels, ax
            As for `DataFrame.sym.plot.scatter`.

        Returns
        -------
        Axes

        Examples
        --------
        >>> pd.DataFrame({"x": [0, 2, 4], "y": [5, 3, 1]}).sym.pca().plot().get_xlabel()
        'PC1 (100%)'
        """
        from pdsymbolic.plot.plane import draw_map

        return draw_map(self.scores, self.explained, x, y, color=color, labels=labels, ax=ax)
