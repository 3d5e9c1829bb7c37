"""The table of each row's neighbours, and how they are alike in the measure that found them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from pdsymbolic.arrays import wording
from pdsymbolic.dissimilarity.contributions import paired_distances
from pdsymbolic.dissimilarity.loops.tiles import presence
from pdsymbolic.dissimilarity.model import Model
from pdsymbolic.dissimilarity.neighbours import nearest
from pdsymbolic.dissimilarity.terms import Term
from pdsymbolic.runtime.errors import check_count
from pdsymbolic.stats.samples import row_sample
from pdsymbolic.stats.traits import Trait, trait_matrix, traits_of
from pdsymbolic.table import Column
from pdsymbolic.table.roles import with_left_out

#: So many rows tell how far a row usually lies from others.
_USUAL_SAMPLE = 200


def neighbour_table(
    left: Model, right: Model, k: int, explain: bool = False, selves: np.ndarray | None = None
) -> pd.DataFrame:
    """`k` lines for each row of `left`, which is not its own neighbour if it is `right` or lies at
    `selves` in it. In the default space, a row without any cell neither has nor is a neighbour."""
    asked, asking = _without_blank_rows(left)
    searched, candidates = (asked, asking) if left is right else _without_blank_rows(right)
    most = len(searched) - (left is right or selves is not None)
    k = check_count("k", k, most, "the rows there are to choose from")
    positions, distances = nearest(asked, searched, k + (selves is not None))
    positions = candidates[positions]
    if selves is not None:
        others = np.argsort(positions == selves[asking, None], axis=1, kind="stable")[:, :k]
        positions = np.take_along_axis(positions, others, 1)
        distances = np.take_along_axis(distances, others, 1)
    neighbours = right.index.to_flat_index().take(positions.ravel())
    lines = (k * asking[:, None] + np.arange(k)).ravel()
    table = pd.DataFrame({"neighbor": neighbours.array}, lines)
    table["distance"] = distances.ravel().astype(left.dtype, copy=False)
    if explain:
        pairs = left.take(asking.repeat(k)), right.take(positions.ravel())
        table["summary"] = _likenesses(*pairs, searched)
    if len(asking) < len(left):
        table["neighbor"] = table["neighbor"].convert_dtypes()
        table = table.reindex(range(k * len(left)))
    table.insert(0, "rank", np.tile(np.arange(1, k + 1), len(left)))
    table.index = left.index.repeat(k)
    return with_left_out(table, right.left_out)


def _without_blank_rows(model: Model) -> tuple[Model, np.ndarray]:
    rows = np.flatnonzero(model.table.present.any(axis=1) | (not model.is_default))
    return model if len(rows) == len(model) else model.take(rows), rows


def _likenesses(rows: Model, neighbours: Model, searched: Model) -> np.ndarray:
    """For each pair: the column that brings it nearer than usual by most, and by least."""
    pairs = len(rows)
    sample = searched.take(row_sample([column.cells for column in searched.columns], _USUAL_SAMPLE))
    together = rows.on(sample.table.followed_by(rows.table).followed_by(neighbours.table))
    gains = np.empty((pairs, len(together.terms)))
    alike, unlike = np.empty((2, *gains.shape), object)
    for place, term in enumerate(together.terms):
        gains[:, place] = _gains(term, len(sample), pairs)
        shared, apart = ("", "") if term.measure.joint else _in_words(term.column, len(sample))
        alike[:, place] = f"most alike in {term.column.name}" + shared
        unlike[:, place] = f"; least in {term.column.name}" + apart
    compared = np.count_nonzero(~np.isnan(gains), axis=1)
    ranking = np.argsort(-gains, axis=1, kind="stable")
    lines = np.arange(pairs)
    most = np.where(compared > 0, alike[lines, ranking[:, 0]], "no column in common")
    return most + np.where(compared > 1, unlike[lines, ranking[lines, compared - 1]], "")


def _gains(term: Term, usual: int, pairs: int) -> np.ndarray:
    """How much nearer each row is to its neighbour than to the first, `usual` rows; or NaN."""
    prepared = term.prepare()
    comparison = prepared.comparison
    present = presence(prepared.present)
    gaps = comparison.values(present, usual + np.arange(pairs), 0, usual)
    gaps = (np.sqrt(gaps) if comparison.squared else gaps) * comparison.unit
    known = prepared.present[:usual]
    means = gaps[:, known].sum(axis=1) / max(known.sum(), 1)
    paired = paired_distances(
        replace(term, column=term.column.take(slice(usual, None))).prepare(), pairs
    )
    return (means - paired) * term.inverse_scale * np.sqrt(term.weight)


def _in_words(column: Column, usual: int) -> tuple[np.ndarray, np.ndarray]:
    """For each pair, the trait in which both are most unusual, and that in which they differ most.

    The column has some `usual` rows, then the rows, and then their neighbours.
    """
    if column.content == "label" or column.levels is not None:
        labels = wording.texts(pd.Index(column.labels().cell_mode()))[usual:]
        of_rows, of_neighbours = np.split(labels, 2)
        words = " (" + of_neighbours + " against " + of_rows + ")"
        return words, words
    traits = traits_of(column) or [Trait.of(column, "count")]
    values = pd.DataFrame(trait_matrix(traits, column))
    middle = values[:usual].median().fillna(0).to_numpy()
    of_rows, of_neighbours = np.split(values[usual:].fillna(0).to_numpy(), 2)

    def worded(scores: np.ndarray, with_usual: bool) -> np.ndarray:
        chosen = scores.argmax(axis=1)
        words = np.empty(len(chosen), object)
        for place in np.unique(chosen):
            trait = traits[place]
            at = chosen == place
            shown = trait.against(of_neighbours[at, place], of_rows[at, place])
            ending = f", usually {trait.show(middle[[place]])[0]})" if with_usual else ")"
            words[at] = f" ({trait.name} " + shown + ending
        return words

    apart = abs(of_rows - of_neighbours)
    return worded(abs((of_rows + of_neighbours) / 2 - middle) - apart, True), worded(apart, False)
