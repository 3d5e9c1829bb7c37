"""Classifying groups of records, beside a forest on their pandas features."""

import time
from functools import partial

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import pdsymbolic as pds
from tests.benchmarks.bench_default import quantile_features, uneven_records
from tests.benchmarks.harness import seconds, versus

_TREES = 200


def classify(records, classes):
    return pds.to_symbolic(records, by="group").sym.classify(classes)


def forest(records, classes):
    return RandomForestClassifier(_TREES, n_jobs=-1).fit(quantile_features(records), classes)


def once(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def bench_classify():
    # The small case compiles the kernels, so the forest's long fit need run only once.
    for groups, timer in (1_000, seconds), (100_000, once):
        inputs = uneven_records(groups, most=100), np.arange(groups) % 6
        yield versus(
            f"{len(inputs[0]):,} records to a classifier of {groups:,} groups",
            partial(classify, *inputs),
            {f"pandas and a forest of {_TREES} trees": partial(forest, *inputs)},
            2,
            timer,
        )
