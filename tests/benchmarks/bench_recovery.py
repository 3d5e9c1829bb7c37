"""How well the defaults recover known classes, beside pandas and scikit-learn.

`labelled_groups.py` has the 25 cases, and says how to install their data.
"""

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

import pdsymbolic as pds
from tests.benchmarks import labelled_groups
from tests.benchmarks.harness import Row

FAMILIES = "natural", "thinned", "dealt", "plain"
TARGETS = {"k given": 0.57, "k chosen": 0.55, "neighbours": 0.79}
NEIGHBOURS = 5


def features(records):
    """Standardised means and shares; and those with deviations and five quantiles."""
    groups = records["group"]
    values = records.drop(columns="group")
    numeric = [name for name in values if pd.api.types.is_numeric_dtype(values[name])]
    means = pd.get_dummies(values).astype(float).groupby(groups).mean()
    parts = [means]
    if not groups.is_unique:
        numbers = values[numeric].astype(float).groupby(groups)
        parts += [numbers.std(), *map(numbers.quantile, [0.1, 0.25, 0.5, 0.75, 0.9])]
    quantiles = pd.concat(parts, axis=1, ignore_index=True)
    filled = (table.fillna(table.mean()).to_numpy() for table in (means, quantiles))
    return [StandardScaler().fit_transform(values) for values in filled]


def k_means(points, k):
    return KMeans(k, n_init=10, random_state=0).fit_predict(points)


def scores(records, classes):
    """Adjusted Rand indexes, and the share of neighbours that have their row's class."""
    k = len(set(classes))
    means, quantiles = features(records)
    table = pds.to_symbolic(records, by="group")
    tried = [k_means(quantiles, count) for count in range(2, 11)]
    partitions = {
        ("k given", "ours"): table.sym.cluster(k).labels,
        ("k given", "quantiles"): k_means(quantiles, k),
        ("k given", "means"): k_means(means, k),
        ("k chosen", "ours"): table.sym.cluster().labels,
        ("k chosen", "quantiles"): max(tried, key=lambda found: silhouette_score(quantiles, found)),
    }
    found = {key: adjusted_rand_score(classes, labels) for key, labels in partitions.items()}
    neighbours = {
        "ours": table.sym.nearest(NEIGHBOURS)["neighbor"].to_numpy(int),
        "quantiles": NearestNeighbors().fit(quantiles).kneighbors(None, NEIGHBOURS, False).ravel(),
    }
    for rival, rows in neighbours.items():
        found["neighbours", rival] = np.mean(classes[rows] == classes.repeat(NEIGHBOURS))
    return pd.Series(found)


def _row(name, means, target=None):
    rivals = ", ".join(f"{rival} {score:.3f}" for rival, score in means.drop("ours").items())
    return Row(name, means["ours"], "", target, rivals)


def bench_known_classes():
    tables = []
    for family in FAMILIES:
        table = pd.DataFrame([scores(*case) for case in getattr(labelled_groups, family)()])
        yield _row(f"{len(table)} {family} cases, k given", table["k given"].mean())
        tables.append(table)
    table = pd.concat(tables)
    for job, target in TARGETS.items():
        yield _row(f"all {len(table)} cases, {job}", table[job].mean(), target)
