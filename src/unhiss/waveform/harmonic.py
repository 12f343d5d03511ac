"""Enhancement with a harmonic model of voiced speech."""

import math

import numpy as np
import scipy.fft

from unhiss.base.compiled import kernel
from unhiss.base.samples import Array
from unhiss.framing import Grid
from unhiss.gain_method import Estimate
from unhiss.settings import setting
from unhiss.spectral.gains import Wiener
from unhiss.spectral.gains.table import tabulate
from unhiss.spectral.power import snr
from unhiss.spectral.snr import DecisionDirected
from unhiss.waveform.band_method import BandMethod, FrameFilter, rate_of

_PADDING = 4
_PITCH_STEP = 0.004  # moves a harmonic at 4 kHz by a quarter of the window's main lobe
_SWEEPS = 3


class Harmonic(BandMethod):
    """Fits sinusoids at multiples of the pitch to each frame, and Wiener-filters what they leave.

    The pitch and the number of harmonics are those with the shortest description (Nielsen et al. 2013).
    Each bin then weighs three hypotheses: sinusoids plus a random part, a random part alone, and no speech.
    That is our reconstruction of Hendriks, Heusdens & Jensen (2007).
    It keeps pitched noise, such as a second voice or an engine, and fits poorly where the pitch moves fast.
    """

    citation = (
        "Quatieri & McAulay (1990), Noise reduction using a soft-decision sine-wave vector quantizer; "
        "Hendriks, Heusdens & Jensen (2007); Nielsen, Christensen & Jensen (2013)"
    )

    lowest_hz: float = setting(60.0, "the lowest pitch", 50, 200)
    highest_hz: float = setting(400.0, "the highest pitch", 250, 1000)
    band_hz: float = setting(4000.0, "the highest harmonic", 1000, 8000)
    memory: float = setting(0.94, "the weight of the last frame in the random part's SNR", 0, 1)

    def frame_filter(self, band: Grid) -> FrameFilter:
        model = HarmonicModel(band, self.lowest_hz, self.highest_hz, self.band_hz)
        stages = [DecisionDirected(memory=self.memory).start(band, tabulate(Wiener())) for _ in range(2)]

        def clean(spectrum: Array, power: Array, noise: Array) -> Array:
            sines = model.fit(spectrum, *model.choose(spectrum, noise))
            rest = spectrum - sines
            random = Estimate(noise=noise, gamma=snr(power, noise))
            mixed = Estimate(noise=noise, gamma=snr(np.abs(rest) ** 2, noise))
            costs = [random.gamma]  # minus the log-likelihood, first of no speech
            for stage, estimate in zip(stages, (random, mixed), strict=True):
                stage(estimate)
                costs.append(estimate.gamma / (1 + estimate.xi) + np.log1p(estimate.xi))
            _, is_random, is_mixed = odds = np.exp(np.maximum(np.min(costs, axis=0) - costs, -30))
            return (is_random * random.gain * spectrum + is_mixed * (sines + mixed.gain * rest)) / odds.sum(0)

        return clean


class HarmonicModel:
    """Least squares, weighted by the window, with sinusoids at multiples of a pitch."""

    def __init__(self, band: Grid, lowest_hz: float, highest_hz: float, band_hz: float) -> None:
        self._size, self._rate = 2 * (band.bins - 1), rate_of(band)
        self._window = np.sin(np.pi * np.arange(self._size) / self._size).astype(np.float32)
        self._top = min(round(band_hz / band.bin_hz), band.bins - 3)
        self._pitches = np.exp(np.arange(math.log(lowest_hz), math.log(highest_hz), _PITCH_STEP))
        self._bin_hz = band.bin_hz

    def choose(self, spectrum: Array, noise: Array) -> tuple[Array, Array]:
        """Each frame's pitch in Hz, and its number of harmonics: 0 if it isn't voiced.

        The harmonics are nearly orthogonal, so what they explain is a sum over the whitened spectrum.
        """
        whitened = spectrum[:, : self._top + 3] / np.sqrt(noise[:, : self._top + 3])
        frames = scipy.fft.irfft(whitened, self._size)
        fine = scipy.fft.rfft(frames * self._window, _PADDING * self._size)[:, : _PADDING * self._top + 1]
        shares = np.abs(fine) ** 2 / (np.square(frames).sum(1, keepdims=True) * self._size / 4 + 1e-30)
        # Minimise L ln(what is left) + (2n + 3) ln L, with L the independent values in the band.
        length = 2 * self._top / 1.5
        counts = np.arange(self._top + 1)
        penalties = np.exp((2 * counts + 3) * math.log(length) / length)
        choices = np.zeros((len(spectrum), 2), np.int64)
        _search(shares, self._pitches * _PADDING / self._bin_hz, penalties, choices)
        return self._pitches[choices[:, 0]], choices[:, 1].copy()

    def fit(self, spectrum: Array, pitch_hz: Array, counts: Array) -> Array:
        """The spectra of the sinusoids that fit best."""
        angles = np.outer(2 * np.pi * pitch_hz / self._rate, np.arange(self._size) - self._size / 2)
        angles = angles.astype(np.float32)
        rest = scipy.fft.irfft(spectrum)
        _remove(rest, self._window, np.cos(angles), np.sin(angles), counts)
        return spectrum - scipy.fft.rfft(rest)


@kernel
def _search(shares: Array, spacings: Array, penalties: Array, choices: Array) -> None:
    for t in range(len(shares)):
        row, best = shares[t], 1.0
        for candidate in range(len(spacings)):
            left, spacing = 1.0, spacings[candidate]
            for count in range(1, int((len(row) - 1) / spacing) + 1):
                left -= row[np.uint32(count * spacing + 0.5)]
                cost = max(left, 0.003) * penalties[count]  # the sum is no more exact than that
                if cost < best:
                    best, choices[t, 0], choices[t, 1] = cost, candidate, count


@kernel
def _remove(frames: Array, window: Array, cosines: Array, sines: Array, counts: Array) -> None:
    """Project out one harmonic after another (Gauss-Seidel), which converges to the joint fit."""
    even, odd = np.empty_like(window), np.empty_like(window)
    scale = np.float32(4 / len(window))
    for t in range(len(frames)):
        rest, cosine, sine = frames[t], cosines[t], sines[t]
        for _ in range(_SWEEPS):
            for i in range(len(rest)):
                even[i], odd[i] = window[i], 0
            for _ in range(counts[t]):
                along_even = along_odd = np.float32(0)
                for i in range(len(rest)):
                    even[i], odd[i] = (
                        even[i] * cosine[i] - odd[i] * sine[i],
                        odd[i] * cosine[i] + even[i] * sine[i],
                    )
                    along_even += rest[i] * even[i]
                    along_odd += rest[i] * odd[i]
                for i in range(len(rest)):
                    rest[i] -= scale * (along_even * even[i] + along_odd * odd[i])
