"""scikit-learn estimators for frames with symbolic columns. They need the `sklearn` extra."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pdsymbolic.analysis.checks import require_rows
from pdsymbolic.cluster import cluster
from pdsymbolic.dissimilarity import Model
from pdsymbolic.runtime.errors import check_count, import_extra
from pdsymbolic.runtime.threads import using_threads
from pdsymbolic.table import Columns
from pdsymbolic.table.coordinates import Coordinates

import_extra("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClusterMixin, TransformerMixin  # noqa: E402
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d  # noqa: E402

__all__ = ["SmoothHellingerFeatures", "SymbolicClusterer", "WassersteinFeatures"]

Rows: TypeAlias = "pd.DataFrame | ArrayLike"


class _FrameEstimator(BaseEstimator):
    """scikit-learn's own validation would turn the cells into an array, so it is not used."""

    def _training_frame(self, X: Rows) -> pd.DataFrame:
        frame = _as_frame(X)
        require_rows(frame)
        self.n_features_in_, self._names = frame.shape[1], frame.columns
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in frame.columns):
            self.feature_names_in_ = np.asarray(frame.columns, object)
        return frame

    def _new_frame(self, X: Rows) -> pd.DataFrame:
        """A frame's columns are found by name, and an array's by position."""
        check_is_fitted(self)
        frame = _as_frame(X)
        if _has_names(X):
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


def _has_names(X: Any) -> bool:
    """Whether it is a frame: of pandas, or one that converts to it, as those of Polars do."""
    return isinstance(X, pd.DataFrame) or (hasattr(X, "columns") and hasattr(X, "to_pandas"))


def _as_frame(X: Any) -> pd.DataFrame:
    if _has_names(X):
        return X if isinstance(X, pd.DataFrame) else X.to_pandas()
    if isinstance(X, pd.Series):
        raise TypeError("expected a DataFrame, got Series; select columns with a list of names")
    array = check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=0)
    return pd.DataFrame(X if isinstance(X, list) else array)  # a list may mix text and numbers


class _MeasureFeatures(TransformerMixin, _FrameEstimator):
    """The coordinates of a measure. A subclass names the `_measure`, and defines `__init__`.

    Its parameters are `n_jobs`, perhaps `pieces`, and any options of `Dissimilarity`.
    """

    _measure: ClassVar[str]

    def fit(self, X: Rows, y: object = None) -> Self:
        """Learn the scales and the coordinates. `y` is ignored."""
        options = self.get_params(deep=False)
        pieces = check_count("pieces", options.pop("pieces")) if "pieces" in options else None
        with using_threads(options.pop("n_jobs")):
            model = Model.fit(self._training_frame(X), self._measure, **options)
            if (coordinates := model.coordinates(pieces)) is None:
                raise ValueError(f"{self._measure!r} has no coordinates for these columns")
            coordinates.learn_gaps()
            self.lost_inertia_ = pd.Series(coordinates.losses(), model.table.names)
        self._coordinates = coordinates.on(model.table.take([0]))  # enough to remember the types
        return self

    def _placed(self, X: Rows) -> Coordinates:
        frame = self._new_frame(X)
        return self._coordinates.on(self._coordinates.table.place(frame))

    def transform(self, X: Rows) -> np.ndarray:
        """The features of each row, which never depend on the other rows."""
        with using_threads(self.n_jobs):
            return self._placed(X).matrix("merge rare categories, or transform the rows in batches")

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        """Names such as `age_level0`, `rent_mean` and `tenure_owner`."""
        check_is_fitted(self)
        given = self._names if input_features is None else input_features
        renamed = dict(zip(self._names, given, strict=True))
        pairs = zip(self._coordinates.table.columns, self._coordinates.bases, strict=True)
        names = pd.Series([f"{renamed[c.name]}_{label}" for c, b in pairs for label in b.labels])
        repeats = names.groupby(names).cumcount()  # "a" with "b_c", and "a_b" with "c"
        return np.array(
            [f"{a}.{n}" if n else a for a, n in zip(names, repeats, strict=True)], object
        )


class WassersteinFeatures(_MeasureFeatures):
    """Numeric features whose Euclidean distance is the Wasserstein distance between rows.

    A missing cell gets the mean features of its column. A category not seen in `fit` is ignored.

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
    column. Columns of names or ids are left out.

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

    def transform(self, X: Rows) -> np.ndarray:
        """The features of each row, less their training mean."""
        # Kernel methods take their bandwidth from the variance of all entries together.
        features = super().transform(X)
        features -= self._coordinates.filler
        return features


class SymbolicClusterer(ClusterMixin, TransformerMixin, _FrameEstimator):
    """`DataFrame.sym.cluster` as an estimator.

    Parameters
    ----------
    n_clusters : int, optional
        By default it is chosen, from 2 to 10.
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
    >>> SymbolicClusterer(2).fit_predict(table)
    array([0, 0, 1, 1])
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        method: str = "auto",
        measure: Any = None,
        columns: Columns = None,
        column_weights: Mapping[Hashable, float] | Sequence[float] | None = None,
        normalize: bool | str = True,
        random_state: int | np.random.Generator | np.random.RandomState | None = 0,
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

    def fit(self, X: Rows, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the rows, with `sample_weight` if given. `y` is ignored."""
        settings = self.get_params(deep=False)
        k, more = settings.pop("n_clusters"), settings.pop("options") or {}
        if sample_weight is not None:
            settings["weights"] = column_or_1d(np.asarray(sample_weight))
            if not settings["weights"].any():
                raise ValueError("every sample_weight is zero; give some rows a positive weight")
        if isinstance(self.random_state, np.random.RandomState):
            settings["random_state"] = self.random_state.randint(2**31 - 1)
        self.clustering_ = cluster(self._training_frame(X), k, **settings, **more)
        self.labels_ = self.clustering_.labels.fillna(-1).to_numpy(np.int64, copy=True)
        return self

    def predict(self, X: Rows) -> np.ndarray:
        """The cluster of each row, on the scales of the training rows; -1 if it has no cell."""
        frame = self._new_frame(X)
        return self.clustering_.predict(frame).fillna(-1).to_numpy(np.int64, copy=True)

    def transform(self, X: Rows) -> np.ndarray:
        """A column for each cluster, with 1 for the rows that `predict` puts in it."""
        return np.equal.outer(self.predict(X), np.arange(self.clustering_.k)).astype(np.float64)

    def score(self, X: Rows, y: object = None) -> float:
        """The mean silhouette of the rows in their predicted clusters; 0 if all are in one."""
        frame = self._new_frame(X)
        require_rows(frame)
        return self.clustering_._score(frame)

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        """The names `cluster0`, `cluster1` and so on."""
        check_is_fitted(self)
        return np.array([f"cluster{label}" for label in range(self.clustering_.k)], object)
