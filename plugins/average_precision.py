"""Average precision of many neurons at once, for every language, with scikit-learn's ties."""

import numpy as np
from numpy.typing import NDArray

from harness_ext import UserError

_NEURONS_PER_PASS = 32  # Few enough that the working arrays stay in the processor's cache.


def average_precision(means: NDArray[np.float32], labels: NDArray[np.intp]) -> NDArray[np.float64]:
    """Return AP by language and neuron, from means by text and neuron and the texts' labels.

    A language's AP is the mean, over its texts, of its share of the texts that score at least as
    high. One sort counts those texts for all languages, and a second counts the language's own.
    """
    texts, sizes = len(labels), np.bincount(labels)
    if texts * len(sizes) >= 2**31:
        raise UserError("Texts times languages must be under 2 billion. Use fewer texts.")
    ends = np.cumsum(sizes)
    end_of_language = np.repeat(ends, sizes).astype(np.int32)
    language_offsets = (labels * texts).astype(np.int32)
    sorted_offsets = np.sort(language_offsets)
    scores = np.empty((len(sizes), means.shape[1]))
    for start in range(0, means.shape[1], _NEURONS_PER_PASS):
        columns = slice(start, start + _NEURONS_PER_PASS)
        # Sorting plain integers with the language in their low bits is far faster than argsort.
        ranked = _sortable(means[:, columns].T).astype(np.int64) << 32 | language_offsets
        ranked.sort()
        below = _first_of_equals(ranked >> 32)
        by_language = (ranked & 0xFFFFFFFF).astype(np.int32) + below
        by_language.sort()
        own_at_least = end_of_language - _first_of_equals(by_language)
        all_at_least = sorted_offsets + texts - by_language
        precision = own_at_least / all_at_least
        scores[:, columns] = (np.add.reduceat(precision, ends - sizes, axis=1) / sizes).T
    return scores


def _sortable(values: NDArray[np.float32]) -> NDArray[np.int32]:
    """Return integers in the same order as the floats."""
    bits = np.add(values, np.float32(0), order="C").view(np.int32)  # Adding 0 turns -0 into 0.
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


def _first_of_equals(rows: NDArray[np.signedinteger]) -> NDArray[np.int32]:
    """Return, for each value in sorted rows, the position of its first equal in that row."""
    first = np.tile(np.arange(rows.shape[1], dtype=np.int32), (len(rows), 1))
    repeats = rows[:, 1:] == rows[:, :-1]
    tied = np.flatnonzero(repeats.any(axis=1))
    first[tied, 1:] = np.maximum.accumulate(np.where(repeats[tied], 0, first[0, 1:]), axis=1)
    return first
