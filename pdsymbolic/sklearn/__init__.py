"""scikit-learn estimators for frames with symbolic columns. They need the `sklearn` extra."""

from pdsymbolic.runtime.errors import import_extra

import_extra("sklearn", "sklearn")

from pdsymbolic.sklearn.measures import SmoothHellingerFeatures, WassersteinFeatures  # noqa: E402
from pdsymbolic.sklearn.models import (  # noqa: E402
    SymbolicClassifier,
    SymbolicClusterer,
    SymbolicRegressor,
)
from pdsymbolic.sklearn.records import RecordFeatures  # noqa: E402

__all__ = [
    "RecordFeatures",
    "SmoothHellingerFeatures",
    "SymbolicClassifier",
    "SymbolicClusterer",
    "SymbolicRegressor",
    "WassersteinFeatures",
]
