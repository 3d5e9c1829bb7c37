"""The classifier, the kernel regression and the clustering as estimators."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, ClusterMixin, RegressorMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from pdsymbolic.analysis.checks import require_rows
from pdsymbolic.analysis.prediction import Classifier, KernelRegression
from pdsymbolic.cluster import cluster
from pdsymbolic.sklearn.base import FrameEstimator, Rows, row_weights
from pdsymbolic.table import Columns


def _target(y: ArrayLike, dtype: str | None) -> np.ndarray:
    y = column_or_1d(y, warn=True)
    return check_array(y, dtype=dtype, ensure_2d=False, ensure_min_samples=0, input_name="y")


class _SupervisedEstimator(FrameEstimator):
    def __init__(self, *, columns: Columns = None, n_jobs: int | None = None) -> None:
        self.columns = columns
        self.n_jobs = n_jobs

    def _fitted(self, model: Any, X: Rows, y: np.ndarray, sample_weight: Any) -> Any:
        frame = self._training_frame(X)
        if len(frame) == 1:
            raise ValueError("there is only 1 sample; give at least two")
        return model(frame, y, self.columns, row_weights(sample_weight), self.n_jobs)


class SymbolicClassifier(ClassifierMixin, _SupervisedEstimator):
    """`DataFrame.sym.classify` as an estimator, with its `columns` and `n_jobs`.

    Attributes
    ----------
    classes_ : ndarray
    model_ : Classifier
        The full result, with its accuracy, importance and description.

    Examples
    --------
    >>> from pdsymbolic.sklearn import SymbolicClassifier
    >>> table = pd.DataFrame({"x": pds.interval_array([0, 5] * 10, np.arange(20) + 5)})
    >>> SymbolicClassifier().fit(table, [0, 1] * 10).predict(table[:2])
    array([0, 1])
    """

    def fit(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the classes `y`, which are matched to the rows by position."""
        y = _target(y, None)
        check_classification_targets(y)
        self.model_: Classifier = self._fitted(Classifier, X, y, sample_weight)
        self.classes_ = self.model_.classes.to_numpy(y.dtype)
        return self

    def predict_proba(self, X: Rows) -> np.ndarray:
        """Rows by `classes_`."""
        frame = self._new_frame(X)
        return self.model_.predict_proba(frame).to_numpy(copy=True)

    def predict(self, X: Rows) -> np.ndarray:
        """The most probable class of each row."""
        places = self.predict_proba(X).argmax(axis=1)
        return self.classes_[places]


class SymbolicRegressor(RegressorMixin, _SupervisedEstimator):
    """`DataFrame.sym.regress(method="kernel")` as an estimator, with `columns` and `n_jobs`.

    Attributes
    ----------
    model_ : KernelRegression
        The full result, with its cross-validated error and importance.

    Examples
    --------
    >>> from pdsymbolic.sklearn import SymbolicRegressor
    >>> table = pd.DataFrame({"x": pds.interval_array(np.zeros(40), np.arange(40))})
    >>> SymbolicRegressor().fit(table, np.arange(40)).predict(table[20:21]).round()
    array([20.])
    """

    def fit(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the numbers `y`, which are matched to the rows by position."""
        y = _target(y, "numeric")
        self.model_: KernelRegression = self._fitted(KernelRegression, X, y, sample_weight)
        return self

    def predict(self, X: Rows) -> np.ndarray:
        """The expected number of each row."""
        frame = self._new_frame(X)
        return self.model_.predict(frame).to_numpy(copy=True)


class SymbolicClusterer(ClusterMixin, TransformerMixin, FrameEstimator):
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
        k = settings.pop("n_clusters")
        more = settings.pop("options") or {}
        settings["weights"] = row_weights(sample_weight)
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

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """The names `cluster0`, `cluster1` and so on."""
        self._input_names(input_features)
        return np.array([f"cluster{label}" for label in range(self.clustering_.k)], object)
