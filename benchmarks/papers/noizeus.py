"""The 30 NOIZEUS sentences in the noises that the reproduced papers use."""

import functools

import numpy as np

from benchmarks.common import sets
from unhiss import metrics

NOISES = ("white", "babble", "car")


@functools.cache
def pairs(noise, snr_db):
    """Babble and car are the set's own mixtures. White noise is ours, also at an SNR over active speech."""
    if noise != "white":
        return list(sets.pairs("noizeus-paper", f"{noise}_{snr_db}"))
    mixed = []
    for seed, pair in enumerate(pairs("car", snr_db)):
        mixture = metrics.mix(pair.clean, "white", pair.rate, snr_db, seed=seed)
        mixed.append(pair._replace(clean=mixture.clean, noisy=mixture.noisy))
    return mixed


def difference(ours, theirs):
    """The mean of paired differences, with its 95 % interval over the last axis, the sentences."""
    by_sentence = np.subtract(ours, theirs).reshape(-1, np.shape(ours)[-1]).mean(0)
    margin = 2.05 * by_sentence.std(ddof=1) / np.sqrt(len(by_sentence))
    return f"{by_sentence.mean():+.2f} ± {margin:.2f}"
