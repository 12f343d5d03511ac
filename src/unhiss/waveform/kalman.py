"""Kalman and H-infinity filtering of the waveform."""

import numpy as np
import scipy.fft

from unhiss.base import linear_prediction as lp
from unhiss.base.samples import Array
from unhiss.framing import Grid
from unhiss.settings import setting
from unhiss.waveform.band_method import BandMethod, FrameFilter, rate_of
from unhiss.waveform.state_space import AllPole, refit, smooth


class _StateSpaceMethod(BandMethod):
    order: int | None = setting(None, "poles of the speech; none: 10 at 8 kHz, 16 from 16 kHz up", 1, 64)
    noise_order: int = setting(8, "poles of the noise; 0 takes it as white", 0, 32)
    iterations: int = setting(3, "passes over each frame, with an EM step after all but the last", 1, 100)
    lag_s: float | None = setting(None, "the smoother's look-ahead; none: one sample a pole", 0, 0.016)

    def _enhance(
        self, band: Grid, spectrum: Array, noise: Array, noise_order: int, robustness: float
    ) -> Array:
        order = self.order or lp.usual_order(rate_of(band))
        lag = order if self.lag_s is None else round(self.lag_s * rate_of(band))
        frames = scipy.fft.irfft(spectrum.astype(complex))
        size = frames.shape[1]
        # Divided by the frame's length, a bin's power is in the unit of a sample's variance.
        power, noise = np.abs(spectrum, dtype=float) ** 2 / size, noise.astype(float) / size
        # EM leaves a poor start only slowly, so it starts from spectral subtraction.
        speech_model = AllPole(*lp.fit(np.maximum(power - 3 * noise, 0.03 * noise), order))
        noise_model = AllPole(*lp.fit(noise, noise_order))
        for _ in range(self.iterations - 1):
            _, moments = smooth(frames, speech_model, noise_model, 0, robustness, learn=True)
            speech_model = refit(moments, size)
        return scipy.fft.rfft(smooth(frames, speech_model, noise_model, lag, robustness)[0])


class Kalman(_StateSpaceMethod):
    """A fixed-lag Kalman smoother on all-pole models of speech and noise, with the speech's learnt by EM.

    Each windowed frame is filtered from a zero state and overlap-added, where the papers run on through
    abutting frames. The noise's model is fitted to the tracker's estimate.
    It leaves noise between the harmonics, and fails on noise that changes faster than the tracker, or has
    more peaks than its poles can follow, as hum does.
    """

    citation = (
        "Paliwal & Basu (1987), A speech enhancement method based on Kalman filtering; "
        "Gibson, Koo & Gray (1991); Gannot, Burshtein & Weinstein (1998)"
    )

    def frame_filter(self, band: Grid) -> FrameFilter:
        return lambda spectrum, power, noise: self._enhance(band, spectrum, noise, self.noise_order, 0)


class HInfinity(_StateSpaceMethod):
    """The Kalman filter's minimax sibling: it bounds the error for the worst noise of a given energy.

    This is the a posteriori filter, whose estimate of a sample has seen that sample. Its state is for white
    noise, so frames are first whitened by the noise's all-pole model, and coloured again afterwards.
    It trusts the input more than `Kalman` does, and so leaves more noise; otherwise it fails where that does.
    """

    citation = (
        "Shen & Deng (1999), A dynamic system approach to speech enhancement using the H∞ filtering algorithm"
    )

    robustness: float = setting(0.3, "θ times the noise's variance; 0 is the Kalman filter", 0, 0.99)

    def frame_filter(self, band: Grid) -> FrameFilter:
        def clean(spectrum: Array, power: Array, noise: Array) -> Array:
            colour = lp.envelope(lp.fit(noise, self.noise_order)[0], 1, band.bins)
            root = np.sqrt(colour)
            return root * self._enhance(band, spectrum / root, noise / colour, 0, self.robustness)

        return clean
