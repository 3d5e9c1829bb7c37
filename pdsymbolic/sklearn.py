"""scikit-learn estimators for frames with symbolic columns. They need the `sklearn` extra."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd

from pdsymbolic.analysis import inputs
from pdsymbolic.analysis.features import Coordinates
from pdsymbolic.cluster import cluster
from pdsymbolic.dissimilarity import Dissimilarity
from pdsymbolic.runtime.errors import check_count, import_extra

import_extra("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClusterMixin, TransformerMixin  # noqa: E402
from sklearn.utils.validation import check_is_fitted  # noqa: E402

__all__ = ["SymbolicClusterer", "WassersteinFeatures"]


class _FrameEstimator(BaseEstimator):
    """scikit-learn's own validation would turn the cells into an array, so it is not used."""

    def _training_frame(self, X: Any) -> pd.DataFrame:
        frame = _as_frame(X)
        inputs.require_rows(frame)
        self.n_features_in_, self._names = frame.shape[1], frame.columns
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in frame.columns):
            self.feature_names_in_ = np.asarray(frame.columns, object)
        return frame

    def _new_frame(self, X: Any) -> pd.DataFrame:
        """A frame's columns are found by name, and an array's by position."""
        check_is_fitted(self)
        frame = _as_frame(X)
        if frame is X:
            return frame
        if frame.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {frame.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        return frame.set_axis(self._names, axis=1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags


def _as_frame(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X
    if np.ndim(X) != 2 or hasattr(X, "tocsr"):
        raise TypeError(
            f"expected a DataFrame or a dense 2D array, got {type(X).__name__}; "
            "select columns with a list of names"
        )
    return pd.DataFrame(X)


class WassersteinFeatures(TransformerMixin, _FrameEstimator):
    """Numeric features whose Euclidean distance is the Wasserstein distance between rows.

    A missing cell gets the mean features of its column. A category not seen in `fit` is ignored.

    Parameters
    ----------
    columns : list, optional
        The columns to use; by default, all.
    pieces : int
        The most linear pieces that stand for a histogram, each giving two features.
    normalize, column_weights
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

    def __init__(
        self,
        *,
        columns: Any = None,
        pieces: int = 32,
        normalize: bool | str = True,
        column_weights: Any = None,
    ) -> None:
        self.columns = columns
        self.pieces = pieces
        self.normalize = normalize
        self.column_weights = column_weights

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the scales, the categories and the pieces. `y` is ignored."""
        model = Dissimilarity(
            self._training_frame(X),
            "wasserstein",
            columns=self.columns,
            normalize=self.normalize,
            column_weights=self.column_weights,
        )
        features = Coordinates(model, check_count("pieces", self.pieces))
        features.learn_gaps(None, always=True)
        self.lost_inertia_ = pd.Series(features.losses(None), inputs.names_of(model.columns))
        # One row is enough to remember each column's type.
        self._features = features.with_columns([column.take([0]) for column in model.columns])
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The features of each row, which never depend on the other rows."""
        frame = self._new_frame(X)
        remedy = "lower pieces=, merge rare categories, or transform the rows in batches"
        return self._features.on(frame).matrix(remedy)

    def lost_inertia(self, X: Any) -> pd.Series:
        """`lost_inertia_` for other rows, whose histograms may not fit the same pieces."""
        frame = self._new_frame(X)
        losses = self._features.on(frame).losses(None, trained=False)
        return pd.Series(losses, self.lost_inertia_.index)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Names such as `age_level0`, `rent_mean` and `tenure_owner`."""
        check_is_fitted(self)
        given = self._names if input_features is None else input_features
        renamed = dict(zip(self._names, given, strict=True))
        pairs = zip(self._features.columns, self._features.labels, strict=True)
        names = pd.Series([f"{renamed[c.name]}_{label}" for c, own in pairs for label in own])
        repeats = names.groupby(names).cumcount()  # "a" with "b_c", and "a_b" with "c"
        return np.array(
            [f"{a}.{n}" if n else a for a, n in zip(names, repeats, strict=True)], object
        )


class SymbolicClusterer(ClusterMixin, TransformerMixin, _FrameEstimator):
    """`DataFrame.sym.cluster` as an estimator.

    Parameters
    ----------
    n_clusters : int, optional
        By default, that from 2 to 10 with the best silhouette.
    method, measure, columns, column_weights, normalize, random_state, n_jobs
        As for `DataFrame.sym.cluster`.
    options : dict, optional
        Any other options of the method or the measure, such as `{"n_init": 3}`.

    Attributes
    ----------
    labels_ : ndarray
        Each training row's cluster.
    clustering_ : Clustering
        The full result, with its prototypes and description.

    Examples
    --------
    >>> from pdsymbolic.sklearn import SymbolicClusterer
    >>> table = pd.DataFrame({"x": pds.interval_array([0, 1, 20, 21], [2, 3, 22, 23])})
    >>> SymbolicClusterer(2, method="kmeans").fit_predict(table)
    array([0, 0, 1, 1])
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        method: str = "average",
        measure: Any = None,
        columns: Any = None,
        column_weights: Any = None,
        normalize: bool | str = True,
        random_state: Any = 0,
        n_jobs: int | None = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.method = method
        self.measure = measure
        self.columns = columns
        self.column_weights = column_weights
        self.normalize = normalize
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.options = options

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows, with positive `sample_weight` if given. `y` is ignored."""
        settings = self.get_params(deep=False)
        k, more = settings.pop("n_clusters"), settings.pop("options") or {}
        if sample_weight is not None:
            settings["weights"] = np.asarray(sample_weight)
        if isinstance(self.random_state, np.random.RandomState):
            settings["random_state"] = self.random_state.randint(2**31 - 1)
        self.clustering_ = cluster(self._training_frame(X), k, **settings, **more)
        self.labels_ = self.clustering_.labels.to_numpy(copy=True)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The cluster of each row, on the scales of the training rows."""
        frame = self._new_frame(X)
        return self.clustering_.predict(frame).to_numpy(copy=True)

    def transform(self, X: Any) -> np.ndarray:
        """A column for each cluster, with 1 for the rows that `predict` puts in it."""
        return np.equal.outer(self.predict(X), np.arange(self.clustering_.k)).astype(np.float64)

    def score(self, X: Any, y: Any = None) -> float:
        """The mean silhouette of the rows in their predicted clusters; 0 if all are in one."""
        frame = self._new_frame(X)
        inputs.require_rows(frame)
        return self.clustering_._score(frame)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names `cluster0`, `cluster1` and so on."""
        check_is_fitted(self)
        return np.array([f"cluster{label}" for label in range(self.clustering_.k)], object)
