"""A blind, causal estimate of the reverberation time."""

import numpy as np

from unhiss.base.samples import Array
from unhiss.framing import Delay, Grid
from unhiss.spectral.smoothing import RunningMean

_EDGES_HZ = 250, 500, 1000, 1500, 2000, 3000, 4000
_SPAN_S = 0.096  # over which a fall is measured
_MEMORY_S = 10.0
_CLEAR = 100.0  # a fall counts if it starts about this far above the noise, which would cut it short
_PRIOR_S = 0.05  # the estimate starts with this much evidence of a dry room
_DRY_DB_S = 170.0  # the RMS rate at which dry speech falls
_SCALE_DB = 120.0
_LONGEST_S = 1.5


class DecayTime:
    """Estimates T60 from how fast the power in a few bands falls, which the room limits.

    The statistic is the mean square of the falls, after Wen, Habets & Naylor (2008). The map from it to T60
    is ours, fitted on synthetic rooms. Near the microphone it gives less than the room's T60,
    which is what suppression needs.
    """

    def __init__(self, grid: Grid) -> None:
        self._edges = np.rint(np.array(_EDGES_HZ) / grid.bin_hz).astype(int)
        span = grid.frames(_SPAN_S)
        self._span_s = span * grid.hop_s
        self._earlier_level, self._earlier_weight = Delay(span), Delay(span)
        self._mean = RunningMean(grid.memory(_MEMORY_S), np.zeros(2))

    def __call__(self, power: Array, noise: Array) -> Array:
        """T60 in seconds after each frame, from (frames, bins) powers."""
        rate = self.fall_rate(power, noise)
        return np.clip(_SCALE_DB * (1 / rate - 1 / _DRY_DB_S), 0, _LONGEST_S)

    def fall_rate(self, power: Array, noise: Array) -> Array:
        """The RMS rate of the falls so far, in dB a second."""
        total, floor = (np.add.reduceat(rows, self._edges, 1, float)[:, :-1] for rows in (power, noise))
        level = 10 * np.log10(np.maximum(total - floor, 0.3 * floor))
        rate = (self._earlier_level(level) - level) / self._span_s
        # Soft weights, so that no rounding error can tip the estimate.
        weight = self._earlier_weight(1 / (1 + (_CLEAR * floor / total) ** 2)) * np.clip(rate / 10, 0, 1)
        squares, weights = self._mean(np.stack([(weight * rate**2).mean(1), weight.mean(1)], 1)).T
        prior = _PRIOR_S / _MEMORY_S
        return np.sqrt((squares + prior * _DRY_DB_S**2) / (weights + prior))
