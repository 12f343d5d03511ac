"""What the trained methods share: a model file, a noise tracker and the band above the model's."""

from collections.abc import Callable
from pathlib import Path
from typing import ClassVar

import numpy as np

from unhiss.base.samples import Array
from unhiss.framing import Delay, Grid
from unhiss.gain_method import Estimate, Estimator, GainMethod
from unhiss.models.file import Model, read_model
from unhiss.settings import setting
from unhiss.spectral.noise import NoiseTracker, SpeechPresence
from unhiss.spectral.power import measure, snr
from unhiss.spectral.top_band import TopBand

# From the float32 (frames, bins) power of the speech band, and that of the tracked noise, to the gain.
Explain = Callable[[Array, Array], Array]


class TrainedMethod(GainMethod):
    """Base of the methods with a trained model. A subclass writes `explainer`."""

    kind: ClassVar[str]

    model: str | Path | None = setting(None, "a file from `unhiss train`; none is the shipped model")
    noise: NoiseTracker = setting(SpeechPresence(), "the noise tracker")

    def check(self) -> None:
        if self.model is not None:
            read_model(self.model, self.kind)

    def explainer(self, model: Model, band: Grid) -> Explain:
        """One channel's state. Its gains are `lookahead` frames late."""
        raise NotImplementedError

    def lookahead(self, grid: Grid) -> int:
        return 0

    def estimator(self, grid: Grid) -> Estimator:
        return _TrainedEstimator(self, grid)


class _TrainedEstimator(Estimator):
    def __init__(self, method: TrainedMethod, grid: Grid) -> None:
        band = grid.speech_band()
        self.lookahead = method.lookahead(grid)
        self._edge = band.bins
        self._track = method.noise.start(grid)
        self._explain = method.explainer(read_model(method.model, method.kind), band)
        self._top_band = TopBand(grid, method.noise, self.lookahead) if band.bins < grid.bins else None
        self._wait_power, self._wait_noise = Delay(self.lookahead), Delay(self.lookahead, 1)

    def __call__(self, spectrum: Array) -> Estimate:
        power, heard = measure(spectrum)
        noise = self._track(power, heard)
        gain = np.zeros_like(power)
        # The model skips digital silence, unless that would move its look-ahead.
        rows = slice(None) if heard is None or self.lookahead else heard
        low = rows, slice(self._edge)
        if len(power[low]):
            gain[low] = self._explain(np.ascontiguousarray(power[low]), np.ascontiguousarray(noise[low]))
        if self._top_band:
            gain[:, self._edge :] = self._top_band(spectrum)
        power, noise = self._wait_power(power), self._wait_noise(noise)
        return Estimate(power=power, noise=noise, gamma=snr(power, noise), gain=gain)
