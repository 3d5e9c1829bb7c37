"""Transformers whose features keep a measure's distances."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin

from pdsymbolic.analysis.features import distinct
from pdsymbolic.dissimilarity import Model
from pdsymbolic.runtime.errors import check_count
from pdsymbolic.runtime.threads import using_threads
from pdsymbolic.sklearn.base import FrameEstimator, Rows
from pdsymbolic.stats.noise import SAMPLE
from pdsymbolic.stats.samples import row_sample
from pdsymbolic.table import Columns
from pdsymbolic.table.coordinates import Coordinates


class _MeasureFeatures(TransformerMixin, FrameEstimator):
    """The coordinates of a measure. A subclass names the `_measure`, and defines `__init__`.

    Its parameters are `n_jobs`, perhaps `pieces`, and any options of `Dissimilarity`.
    """

    _measure: ClassVar[str]
    _centred: ClassVar[bool] = False

    def fit(self, X: Rows, y: object = None) -> Self:
        """Learn the scales and the coordinates. `y` is ignored."""
        options = self.get_params(deep=False)
        pieces = check_count("pieces", options.pop("pieces")) if "pieces" in options else None
        with using_threads(options.pop("n_jobs")):
            model = Model.fit(self._training_frame(X), self._measure, purpose="use", **options)
            if (coordinates := model.coordinates(pieces)) is None:
                raise ValueError(f"{self._measure!r} has no coordinates for these columns")
            coordinates.learn_gaps()
            self.lost_inertia_ = pd.Series(coordinates.losses(), model.table.names)
            self._flags = _flag_heights(coordinates)
        self.left_out_ = model.left_out
        self._coordinates = coordinates.on(model.table.take([0]))  # enough to remember the types
        return self

    def _placed(self, X: Rows) -> Coordinates:
        frame = self._new_frame(X)
        return self._coordinates.on(self._coordinates.table.place(frame))

    def transform(self, X: Rows) -> np.ndarray:
        """The features of each row, which never depend on the other rows."""
        with using_threads(self.n_jobs):
            placed = self._placed(X)
            features = placed.matrix("merge rare categories, or transform the rows in batches")
        if self._centred:
            features -= placed.filler
        if not self._flags:
            return features
        missing = ~placed.table.present[:, list(self._flags)]
        return np.hstack([features, missing * list(self._flags.values())])

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Names such as `age_level0`, `rent_mean`, `tenure_owner` and `rent_missing`."""
        given = self._input_names(input_features)
        renamed = dict(zip(self._names, given, strict=True))
        columns = [renamed[column.name] for column in self._coordinates.table.columns]
        pairs = zip(columns, self._coordinates.bases, strict=True)
        names = [f"{column}_{label}" for column, basis in pairs for label in basis.labels]
        names += [f"{columns[place]}_missing" for place in self._flags]
        return np.array(distinct(names), object)


def _flag_heights(coordinates: Coordinates) -> dict[int, float]:
    """For each column that can have missing cells, how far its cells lie from their mean.

    A missing cell gets the mean coordinates, and a flag of this height to tell it from the mean.
    """
    heights = {}
    for place, column in enumerate(coordinates.table.columns):
        if place in coordinates.gaps or column.cells.tally is not None:
            sample = column.take(row_sample([column.cells], SAMPLE))
            unit = coordinates.units[place] or 1.0
            variance = coordinates.bases[place].variance(sample, np.ones(len(sample.cells)), unit)
            heights[place] = float(np.sqrt(variance)) or 1.0
    return heights


class WassersteinFeatures(_MeasureFeatures):
    """Numeric features whose Euclidean distance is the Wasserstein distance between rows.

    A missing cell gets the mean features of its column, and a flag. A category not seen in `fit`
    is ignored.

    Parameters
    ----------
    columns : list, optional
        The columns to use; by default, all.
    pieces : int
        The most linear pieces that stand for a histogram, each giving two features.
    normalize, column_weights, n_jobs
        As for `Dissimilarity`. The scales are learnt in `fit`.

    Attributes
    ----------
    lost_inertia_ : Series
        For each column, the share of the training rows' squared distances that the features miss.
        It is 0 unless histograms needed more than `pieces` pieces.

    Examples
    --------
    >>> from pdsymbolic.sklearn import WassersteinFeatures
    >>> table = pd.DataFrame({"x": pds.interval_array([0, 3], [0, 3]), "y": ["a", "b"]})
    >>> WassersteinFeatures(normalize=False).set_output(transform="pandas").fit_transform(table)
       x_mean  x_std  y_a  y_b
    0     0.0    0.0  1.0  0.0
    1     3.0    0.0  0.0  1.0
    """

    _measure = "wasserstein"

    def __init__(
        self,
        *,
        columns: Columns = None,
        pieces: int = 32,
        normalize: bool | str = True,
        column_weights: Mapping[Hashable, float] | Sequence[float] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.columns = columns
        self.pieces = pieces
        self.normalize = normalize
        self.column_weights = column_weights
        self.n_jobs = n_jobs

    def lost_inertia(self, X: Rows) -> pd.Series:
        """`lost_inertia_` for other rows, whose histograms may not fit the same pieces."""
        with using_threads(self.n_jobs):
            return pd.Series(self._placed(X).losses(trained=False), self.lost_inertia_.index)


class SmoothHellingerFeatures(_MeasureFeatures):
    """Numeric features whose Euclidean distance is the smooth Hellinger distance between rows.

    They are centred, and need no scaling. A missing cell gets zeros, the mean features of its
    column, and a flag. `left_out_` names the columns of ids or of the records' times.

    Parameters
    ----------
    columns : list, optional
        The columns to use; by default, all.
    column_weights, n_jobs
        As for `Dissimilarity`.

    Examples
    --------
    >>> from pdsymbolic.sklearn import SmoothHellingerFeatures
    >>> table = pd.DataFrame({"x": pds.interval_array([0, 1, 8], [2, 3, 9]), "y": list("aab")})
    >>> SmoothHellingerFeatures().fit_transform(table).shape
    (3, 73)
    """

    _measure = "smooth_hellinger"
    _centred = True  # kernel methods take their bandwidth from the variance of all entries together

    def __init__(
        self,
        *,
        columns: Columns = None,
        column_weights: Mapping[Hashable, float] | Sequence[float] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.columns = columns
        self.column_weights = column_weights
        self.n_jobs = n_jobs
