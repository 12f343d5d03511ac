"""Short stretches of training speech, for the scripts that fit small tables."""

import numpy as np

from unhiss.base.samples import Array
from unhiss.training.corpus import RATE, Recording


def draw_excerpts(recordings: list[Recording], count: int, seconds: float, seed: int = 0) -> list[Array]:
    """Up to `count` stretches that hold sound, taken from each recording in turn."""
    random, length = np.random.default_rng(seed), round(seconds * RATE)
    excerpts = []
    for index in np.resize(random.permutation(len(recordings)), count):
        samples = recordings[index].samples
        start = random.integers(max(len(samples) - length, 0) + 1)
        excerpts.append(samples[start : start + length])
    return [each for each in excerpts if each.any()]
