"""The band above 8 kHz, for methods that only make sense below it."""

import functools
from collections.abc import Callable

import numpy as np

from unhiss.base.samples import Array
from unhiss.framing import Delay, Grid
from unhiss.spectral.chain import Chain, Spectral
from unhiss.spectral.noise import NoiseTracker, SpeechPresence
from unhiss.spectral.snr.decision_directed import FollowingNoise

_DEFAULT_TRACKER = SpeechPresence()
_FLOOR = np.float32(0.1)


@functools.lru_cache(maxsize=8)
def _settings(noise: NoiseTracker) -> Spectral:
    return Spectral(noise=noise, snr=FollowingNoise(memory=0.95))


class TopBand:
    """Gives the bins above the speech band a gain from the statistical chain, `lookahead` frames late."""

    def __init__(self, grid: Grid, noise: NoiseTracker = _DEFAULT_TRACKER, lookahead: int = 0) -> None:
        self.edge = grid.speech_band().bins
        # The chain sees the whole spectrum, since only the low band tells a first word from noise.
        self._chain = Chain(_settings(noise), grid)
        self._wait = Delay(lookahead)

    def __call__(self, spectrum: Array) -> Array:
        """The gain for the bins from `edge` up, given whole spectra."""
        return self._wait(self._chain(spectrum).gain[:, self.edge :])


def keep_top_band(
    grid: Grid,
    transform: Callable[[Array], Array],
    noise: NoiseTracker | None,
    lookahead: int = 0,
    floor: np.float32 = _FLOOR,
) -> Callable[[Array], Array]:
    """Extend a transform of speech-band spectra to whole ones. With no tracker, the band above stays."""
    edge = grid.speech_band().bins
    if edge == grid.bins:
        return transform
    gain_of, wait = noise and TopBand(grid, noise, lookahead), Delay(lookahead)

    def whole(spectrum: Array) -> Array:
        above = wait(spectrum[:, edge:])
        if gain_of:
            above = above * np.maximum(gain_of(spectrum), floor)
        return np.concatenate([transform(np.ascontiguousarray(spectrum[:, :edge])), above], axis=1)

    return whole
