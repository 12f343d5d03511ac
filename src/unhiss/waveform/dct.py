"""Enhancement of cosine transform coefficients."""

import dataclasses

import numpy as np
import scipy.fft
from scipy.special import expit, ndtr

from unhiss.base.samples import Array
from unhiss.framing import Framer, Grid, make_grid
from unhiss.gain_method import Estimate
from unhiss.settings import setting
from unhiss.spectral.gains import Wiener
from unhiss.spectral.gains.components import ComponentRule
from unhiss.spectral.gains.table import tabulate
from unhiss.spectral.power import measure, snr
from unhiss.spectral.snr import DecisionDirected
from unhiss.waveform.band_method import FlooredMethod


class Dct(FlooredMethod):
    """The MMSE estimate of each DCT coefficient, with a decision-directed SNR.

    A real coefficient swings with the phase of a steady harmonic, so its SNR is less certain than a DFT
    bin's. With the usual `memory` of 0.98 it dulls the speech, and with ours it leaves more musical noise.
    It fails on noise that changes faster than the tracker.
    """

    citation = "Soon, Koh & Yeo (1998), Noisy speech enhancement using discrete cosine transform"

    max_attenuation_db: float = setting(20.0, "the most that any coefficient is turned down", 0)
    gain: Wiener | ComponentRule = setting(Wiener(), "the rule: wiener, or one for real coefficients")
    memory: float = setting(0.94, "the weight of the last frame in the a priori SNR", 0, 1)
    absence: float = setting(0.0, "the prior probability that a coefficient holds no speech", 0, 0.99)
    dual_gain: bool = setting(
        False, "one gain where noise adds to a coefficient, and one where it takes away"
    )

    def start(self, rate: int) -> _CosineFilter:
        return _CosineFilter(self, make_grid(rate))


def coefficient_noise(noise: Array) -> Array:
    """The variance of orthonormal DCT coefficients, from the noise's power in the DFT of the same frames."""
    size = 2 * (noise.shape[1] - 1)
    variance = np.empty((len(noise), size), np.float32)
    variance[:, ::2] = noise[:, :-1] / size
    variance[:, 1::2] = (noise[:, :-1] + noise[:, 1:]) / (2 * size)
    return variance


def dual_gains(xi: Array) -> tuple[Array, Array]:
    """The least-squares gains where noise has the speech's sign, and where it hasn't (Soon & Koh 2000)."""
    product = 2 / np.pi * np.sqrt(xi)  # the mean of |S N|, over the noise's variance
    return (xi + product) / (xi + 1 + 2 * product), (xi - product) / (xi + 1 - 2 * product)


def _dual_gain(xi: Array, gamma: Array) -> Array:
    """The two gains, weighed by the posterior probability that the signs agree. That weighing is ours."""
    wiener, (adding, opposing) = xi / (1 + xi), dual_gains(xi)
    spread = np.sqrt(gamma / wiener)
    agree = ndtr((1 - wiener) * spread) - ndtr(-wiener * spread)
    return (opposing + agree * (adding - opposing)).astype(np.float32)


class _CosineFilter:
    def __init__(self, settings: Dct, grid: Grid) -> None:
        self.hop, self.delay = grid.hop, grid.delay
        self._absence, self._floor, self._is_dual = settings.absence, settings.floor, settings.dual_gain
        self._framer, self._track = Framer(grid), settings.noise.start(grid)
        cosines = dataclasses.replace(grid, fft_size=2 * grid.size, bins=grid.size)
        self._estimate_snr = DecisionDirected(memory=settings.memory).start(cosines, tabulate(settings.gain))

    def process(self, block: Array) -> Array:
        frames = self._framer.cut(block)
        power, heard = measure(scipy.fft.rfft(frames))
        noise = coefficient_noise(self._track(power, heard))
        if heard is None or heard.any():
            rows = slice(None) if heard is None else heard
            coefficients = scipy.fft.dct(frames[rows], norm="ortho")
            coefficients *= np.maximum(self._gain(coefficients**2, noise[rows]), self._floor)
            frames[rows] = scipy.fft.idct(coefficients, norm="ortho")
        return self._framer.join(frames)

    def _gain(self, power: Array, noise: Array) -> Array:
        estimate = Estimate(power=power, noise=noise, gamma=snr(power, noise))
        self._estimate_snr(estimate)
        if self._is_dual:
            estimate.gain = _dual_gain(estimate.xi, estimate.gamma)
        if not self._absence:
            return estimate.gain
        # A real Gaussian coefficient's log-likelihood ratio is half that of a complex one.
        evidence = (estimate.xi / (1 + estimate.xi) * estimate.gamma - np.log1p(estimate.xi)) / 2
        return estimate.gain * expit(evidence + np.log(1 / self._absence - 1))
