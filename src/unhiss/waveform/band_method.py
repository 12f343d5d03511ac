"""What the methods that rebuild each frame of the speech band have in common."""

from collections.abc import Callable

import numpy as np

from unhiss.base.samples import Array
from unhiss.framing import Grid, SpectrumProcessor, make_grid
from unhiss.method import Method
from unhiss.settings import setting
from unhiss.spectral.noise import NoiseTracker, SpeechPresence
from unhiss.spectral.power import measure
from unhiss.spectral.top_band import keep_top_band

# From the spectra, their power and the noise's power to the speech's spectra: all (frames, bins).
FrameFilter = Callable[[Array, Array, Array], Array]


class TrackedMethod(Method):
    """Base of the methods that take their noise estimate from a tracker."""

    noise: NoiseTracker = setting(SpeechPresence(), "the noise tracker")


class FlooredMethod(TrackedMethod):
    """Base of those that would otherwise leave holes, which sound worse than a little noise."""

    max_attenuation_db: float = setting(20.0, "the input is mixed back in this far down", 0)

    @property
    def floor(self) -> np.float32:
        return np.float32(10 ** (-self.max_attenuation_db / 20))

    def floored(self, speech: Array, noisy: Array) -> Array:
        return speech + self.floor * (noisy - speech)


class BandMethod(FlooredMethod):
    """Base of the methods that see only the band up to 8 kHz, and so cost the same at any rate.

    The inverse DFT of that band is the windowed frame at about 16 kHz, so nothing else is resampled.
    """

    def frame_filter(self, band: Grid) -> FrameFilter:
        """One channel's state. It never sees a silent frame."""
        raise NotImplementedError

    def start(self, rate: int) -> SpectrumProcessor:
        grid = make_grid(rate)
        band = grid.speech_band()
        track, clean = self.noise.start(band), self.frame_filter(band)

        def transform(spectrum: Array) -> Array:
            power, heard = measure(spectrum)
            noise, speech = track(power, heard), np.zeros_like(spectrum)
            if heard is None or heard.any():
                rows = slice(None) if heard is None else heard
                speech[rows] = clean(spectrum[rows], power[rows], noise[rows])
            return self.floored(speech, spectrum)

        return SpectrumProcessor(grid, keep_top_band(grid, transform, self.noise, floor=self.floor))


def rate_of(band: Grid) -> float:
    """The sample rate of the frames that a band's inverse DFT gives."""
    return 2 * (band.bins - 1) * band.bin_hz
