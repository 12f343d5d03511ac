"""Gains from a model of format 1, which hears nothing above 8 kHz: a rule sets the band above."""

import numpy as np

from unhiss.base.compiled import kernel
from unhiss.base.samples import Array
from unhiss.neural.features import BINS, GUIDE_LINES, LINES

GUIDE_BIN = 200  # 6.3 kHz
_GROUP_LINES = 8


@kernel
def extend(lines: Array, floor: float, top: Array, gain: Array) -> None:
    """Fill `gain` above 8 kHz.

    `top` is a statistical gain from 6.3 kHz up, which removes steady noise and takes all else for speech.
    The network's gain just below 8 kHz caps it, so that clatter goes from the whole spectrum at once. What
    stands well out of the noise escapes the cap while someone speaks, unless the network is overruling the
    statistical gain where both apply.
    """
    f = np.float32
    low, span = f(floor), f(1 - floor)
    for t in range(len(gain)):
        row, above = lines[t], gain[t, BINS:]
        guide, statistical = top[t, : BINS - GUIDE_BIN], top[t, BINS - GUIDE_BIN :]
        ours, theirs, speaking = f(0), f(0), f(0)
        for k in range(LINES - GUIDE_LINES, LINES):
            ours += row[k] * row[k] * f(1 / GUIDE_LINES)
        for k in range(len(guide)):
            theirs += guide[k] * guide[k] * f(1 / (BINS - GUIDE_BIN))
        for first in range(0, LINES, _GROUP_LINES):
            group = f(0)
            for k in range(_GROUP_LINES):
                group += row[first + k] * f(1 / _GROUP_LINES)
            speaking = max(speaking, group)
        cap = low + span * np.sqrt(ours)
        agreement = min(f(1) - np.sqrt(theirs) + np.sqrt(ours), f(1))
        trust = min(f(2) * (speaking * agreement) ** 2, f(1))
        for k in range(len(above)):
            # High gains are raised, or a sibilant would lose to the caution of both.
            raised = min(statistical[k] * (f(1) + statistical[k]), f(1))
            above[k] = max(min(cap, raised), trust * raised * raised)
