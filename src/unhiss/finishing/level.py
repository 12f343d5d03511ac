"""Evens out talkers and passages: one gain for each, moved only in the gaps between them."""

import itertools

import numpy as np
from scipy.ndimage import binary_closing, binary_dilation, find_objects, label, uniform_filter1d

from unhiss.base.samples import Array

# Lengths are in the loudness meter's steps of 100 ms.
_PIECE, _LONGEST_PASSAGE, _PAUSE = 7, 80, 4
_CHANGE_COST = 250.0  # in dB² times steps: a word that is merely stressed or dropped doesn't earn it
_MOST_DB = 20.0


def gains_db(powers: Array, is_speech: Array, is_music: Array) -> Array:
    """A gain for each step, which brings all passages to the level of the middle one.

    Pauses are never lifted, and music is left as it is.
    """
    is_speech = is_speech & ~is_music & (powers > 0)
    pieces = [piece for (run,) in find_objects(label(is_speech)[0]) for piece in _cut(run, powers)]
    gains = np.zeros(len(powers))
    if not pieces:
        return gains
    lengths = np.array([piece.stop - piece.start for piece in pieces])
    means = np.array([powers[piece].mean() for piece in pieces])
    wanted = np.empty(len(pieces))
    for passage in _passages(10 * np.log10(means), lengths):
        wanted[passage] = -10 * np.log10(np.average(means[passage], weights=lengths[passage]))
    wanted = np.clip(wanted - np.median(np.repeat(wanted, lengths)), -_MOST_DB, _MOST_DB)

    # Each step takes the gain of the nearest piece.
    middles = [(left.stop + right.start) / 2 for left, right in itertools.pairwise(pieces)]
    gains = wanted[np.searchsorted(middles, np.arange(len(powers)) + 0.5)]
    padded = np.pad(is_speech, _PAUSE)
    is_talk = binary_dilation(binary_closing(padded, np.ones(_PAUSE)))[_PAUSE:-_PAUSE]
    gains = np.where(is_talk, gains, np.minimum(gains, 0))
    return gains * (1 - uniform_filter1d(binary_dilation(is_music).astype(float), 3))


def _cut(run: slice, powers: Array) -> list[slice]:
    """A run of speech in pieces of about a word, parted where it is quietest."""
    edges = [run.start]
    while run.stop - edges[-1] > 2 * _PIECE:
        first = edges[-1] + _PIECE // 2
        edges.append(first + int(powers[first : first + _PIECE + 1].argmin()))
    return [slice(*pair) for pair in zip(edges, [*edges[1:], run.stop], strict=True)]


def _passages(levels: Array, lengths: Array) -> list[slice]:
    """The partition of the pieces with the least squared error plus a cost for each change."""
    weight, total, squares = (np.r_[0, np.cumsum(lengths * levels**power)] for power in range(3))
    costs, starts = np.zeros(len(levels) + 1), np.zeros(len(levels) + 1, int)
    for end in range(1, len(levels) + 1):
        tried = slice(max(end - _LONGEST_PASSAGE, 0), end)
        errors = (
            squares[end] - squares[tried] - (total[end] - total[tried]) ** 2 / (weight[end] - weight[tried])
        )
        best = int((costs[tried] + errors).argmin())
        costs[end], starts[end] = costs[tried][best] + errors[best] + _CHANGE_COST, tried.start + best
    passages, end = [], len(levels)
    while end:
        passages.append(slice(starts[end], end))
        end = starts[end]
    return passages
