"""One file for each published family of measures. Importing one registers it."""

from pdsymbolic.dissimilarity.measures.base import MEASURES, Learnt, Measure, register_measure
from pdsymbolic.dissimilarity.measures.cumulative import Cumulative
from pdsymbolic.dissimilarity.measures.de_carvalho import DeCarvalho, DeCarvalhoPotential
from pdsymbolic.dissimilarity.measures.divergences import Hellinger, JensenShannon
from pdsymbolic.dissimilarity.measures.earth_mover import EarthMover
from pdsymbolic.dissimilarity.measures.gowda_diday import GowdaDiday
from pdsymbolic.dissimilarity.measures.hausdorff import Hausdorff
from pdsymbolic.dissimilarity.measures.ichino_yaguchi import IchinoYaguchi
from pdsymbolic.dissimilarity.measures.labels import Discrete, Hamming, Levenshtein
from pdsymbolic.dissimilarity.measures.minkowski import Minkowski
from pdsymbolic.dissimilarity.measures.multivariate import Correlation, Mahalanobis
from pdsymbolic.dissimilarity.measures.smooth_hellinger import SmoothHellinger
from pdsymbolic.dissimilarity.measures.wasserstein import Wasserstein

__all__ = [
    "MEASURES",
    "Correlation",
    "Cumulative",
    "DeCarvalho",
    "DeCarvalhoPotential",
    "Discrete",
    "EarthMover",
    "GowdaDiday",
    "Hamming",
    "Hausdorff",
    "Hellinger",
    "IchinoYaguchi",
    "JensenShannon",
    "Learnt",
    "Levenshtein",
    "Mahalanobis",
    "Measure",
    "Minkowski",
    "SmoothHellinger",
    "Wasserstein",
    "register_measure",
]
