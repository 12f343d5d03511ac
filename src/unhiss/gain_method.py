"""Methods that turn each bin of each frame down by a real gain."""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from unhiss.base.compiled import kernel
from unhiss.base.samples import Array
from unhiss.base.stereo import Link
from unhiss.framing import Delay, Framer, Grid, low_delay_grid, make_grid
from unhiss.method import Channels, Each, Method
from unhiss.settings import setting


@dataclasses.dataclass(slots=True)
class Estimate:
    """What is known of a block of frames: (frames, bins) arrays, float32 but for the spectrum.

    The stages of a chain fill it in turn. What a method doesn't estimate stays None.
    """

    spectrum: Any = None
    power: Any = None
    noise: Any = None  # noise power
    gamma: Any = None  # a posteriori SNR
    xi: Any = None  # a priori SNR
    extra: Any = None  # the place on a gain table's third axis
    presence: Any = None  # probability of speech
    gain: Any = None  # before the cap and floor; with twice the bins, real and imaginary parts have their own
    speech: Any = None  # the probability that each frame holds speech, of shape (frames,)


class Estimator:
    """One channel's state: a block of spectra in, an `Estimate` for as many frames out."""

    lookahead = 0  # the estimate is for the frames that came this many earlier
    stride = 1  # blocks hold a multiple of this many frames, but for the last

    def __call__(self, spectrum: Array) -> Estimate:
        raise NotImplementedError


class GainMethod(Method):
    """Base of the methods that estimate a gain. The gain is floored, and two channels can share it."""

    floors_its_gain: ClassVar[bool] = True

    max_attenuation_db: float = setting(20.0, "the most that any bin is turned down", 0)

    def grid(self, rate: int) -> Grid:
        return make_grid(rate)

    def estimator(self, grid: Grid) -> Estimator:
        raise NotImplementedError

    @property
    def floor(self) -> np.float32:
        return np.float32(10 ** (-self.max_attenuation_db / 20))

    def start(self, rate: int) -> GainProcessor:
        grid = self.grid(rate)
        return GainProcessor(grid, self.estimator(grid), self.floor)

    def together(self, processors: Sequence[Any], each: Each, may_link: bool) -> Channels:
        return GainChannels(processors, each, may_link, float(self.floor))


class LowDelayMethod(GainMethod):
    """A gain method that works on any hop, and so at a lower latency."""

    latency_ms: float = setting(32.0, "the longest delay; a shorter one costs time and quality", 8, 32)

    def grid(self, rate: int) -> Grid:
        return low_delay_grid(rate, self.latency_ms / 1000)


class GainProcessor:
    """Applies an estimator's gain to one channel."""

    def __init__(self, grid: Grid, estimator: Estimator, floor: np.float32) -> None:
        self.hop = grid.hop * estimator.stride
        self.delay = grid.delay + grid.hop * estimator.lookahead
        self.grid = grid
        self.estimate = Estimate()  # of the latest block
        self._estimator, self.floor = estimator, float(floor)
        self._framer, self._wait = Framer(grid), Delay(estimator.lookahead)

    def process(self, block: Array) -> Array:
        return self.apply(self.analyse(block), self.estimate.gain)

    def analyse(self, block: Array) -> Array:
        """Update `estimate`, and return the spectra that it is for."""
        spectrum = self._framer.analyse(block)
        self.estimate = self._estimator(spectrum)
        return self._wait(spectrum)

    def apply(self, spectrum: Array, gain: Array) -> Array:
        """Scale `spectrum` in place and synthesise it."""
        _scale(spectrum.view(np.float32), gain, self.floor)
        return self._framer.synthesise(spectrum)


class GainChannels(Channels):
    """Estimates for every channel, then applies. Two channels share gains as far as they share a source."""

    processors: Sequence[GainProcessor]

    def __init__(
        self, processors: Sequence[GainProcessor], each: Each, may_link: bool, own_floor: float
    ) -> None:
        super().__init__(processors, each)
        grid, self._own_floor = processors[0].grid, own_floor
        self.last_hop = grid.hop  # an estimator's last stride may be short
        self._link = Link(grid.bin_hz, grid.hop_s) if may_link and len(processors) == 2 else None

    def process(self, block: Array) -> Array:
        if len(block) == 1:
            out = self.processors[0].process(block[0])[None]
            self.speech = self.processors[0].estimate.speech
            return out
        spectra = list(self._each(GainProcessor.analyse, self.processors, block))
        gains: Any = [one.estimate.gain for one in self.processors]
        if self.processors[0].estimate.speech is not None:
            self.speech = np.max([one.estimate.speech for one in self.processors], axis=0)
        gains = self._link(*spectra, *gains) if self._link else gains
        return np.array(list(self._each(GainProcessor.apply, self.processors, spectra, gains)))

    def set_floor(self, floor: float | None) -> None:
        for one in self.processors:
            one.floor = self._own_floor if floor is None else floor


@kernel
def _scale(parts: Array, gain: Array, floor: float) -> None:
    low, high = np.float32(floor), np.float32(1)
    for t in range(len(parts)):
        row, factors = parts[t], gain[t]
        if len(factors) == len(row):
            for k in range(len(row)):
                row[k] *= min(max(factors[k], low), high)
        else:
            for k in range(len(factors)):
                factor = min(max(factors[k], low), high)
                row[2 * k] *= factor
                row[2 * k + 1] *= factor
