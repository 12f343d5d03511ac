"""Wiener filtering with an all-pole model of the speech, refitted to its own output."""

from typing import Literal

import numpy as np

from unhiss.base import linear_prediction as lp
from unhiss.base.samples import Array
from unhiss.errors import InputError
from unhiss.framing import Grid
from unhiss.gain_method import Estimate, Estimator, GainMethod
from unhiss.settings import setting
from unhiss.spectral.noise import NoiseTracker, SpeechPresence
from unhiss.spectral.power import measure
from unhiss.spectral.top_band import TopBand
from unhiss.waveform.band_method import rate_of

_LEAST_SPEECH = 0.01  # of a frame's power
_RESTRAINT = 0.25  # the constrained form's weight on the last iteration's lags and the last frame's lines


class IterativeWiener(GainMethod):
    """Fits an all-pole model to the speech, Wiener-filters with it, and fits again.

    Lim and Oppenheim's form narrows the formants with every round, and so sounds tinny after more than
    three. The EM form (Musicus & Lim 1979, here on circulant matrices) also counts the estimate's error,
    and converges. The constrained form is our causal reconstruction of Hansen & Clements (1991).
    All leave noise between the harmonics, and fail on noise that changes faster than the tracker.
    """

    citation = "Lim & Oppenheim (1978), All-pole modeling of degraded speech"

    noise: NoiseTracker = setting(SpeechPresence(), "the noise tracker")
    form: Literal["lim-oppenheim", "em", "constrained"] = setting(
        "lim-oppenheim", "how the model is refitted"
    )
    order: int | None = setting(None, "the model's poles; none: 10 at 8 kHz, 16 from 16 kHz up", 1, 64)
    iterations: int | None = setting(None, "how many models are fitted; none: 3, or 5 for em", 1, 100)
    learns_noise: bool = setting(
        False, "em also estimates each frame's noise variance; the tracker gives its colour"
    )

    def check(self) -> None:
        if self.learns_noise and self.form != "em":
            raise InputError("learns_noise belongs to the EM form: set form=em")

    def estimator(self, grid: Grid) -> Estimator:
        return _Iteration(self, grid)


def em_step(speech: Array, power: Array, noise: Array, order: int) -> Array:
    """The next all-pole spectrum of the speech, under which the frames are at least as likely."""
    wiener = speech / (speech + noise)
    return lp.envelope(*lp.fit(wiener * (wiener * power + noise), order), power.shape[1])


def noise_em_step(speech: Array, power: Array, noise: Array) -> Array:
    """The noise at the next variance, with its colour held: the mean of E|N|² over that colour."""
    wiener = speech / (speech + noise)
    return noise * lp.autocorrelation((1 - wiener) ** 2 * power / noise + wiener, 0)


class _Iteration(Estimator):
    def __init__(self, settings: IterativeWiener, grid: Grid) -> None:
        band = grid.speech_band()
        self._bins, self._form, self._learns_noise = band.bins, settings.form, settings.learns_noise
        self._order = settings.order or lp.usual_order(rate_of(band))
        self._iterations = settings.iterations or (5 if settings.form == "em" else 3)
        self._track = settings.noise.start(band)
        self._top_band = TopBand(grid, settings.noise) if band.bins < grid.bins else None
        self._last_lines: dict[int, Array] = {}

    def __call__(self, spectrum: Array) -> Estimate:
        power, heard = measure(np.ascontiguousarray(spectrum[:, : self._bins]))
        noise = self._track(power, heard)
        speech, noise = self._fit(power.astype(float), noise.astype(float))
        gain = (speech / (speech + noise)).astype(np.float32)
        if heard is not None:
            gain[~heard] = 0
        return Estimate(
            spectrum, gain=np.hstack([gain, self._top_band(spectrum)]) if self._top_band else gain
        )

    def _fit(self, power: Array, noise: Array) -> tuple[Array, Array]:
        level = np.maximum((power - noise).mean(1), _LEAST_SPEECH * power.mean(1))
        lags = lp.autocorrelation(power, self._order)
        speech = self._model(lags, level, 0)
        for iteration in range(1, self._iterations):
            if self._form == "em":
                learnt = noise_em_step(speech, power, noise) if self._learns_noise else noise
                speech, noise = em_step(speech, power, noise, self._order), learnt
                continue
            newest = lp.autocorrelation((speech / (speech + noise)) ** 2 * power, self._order)
            if self._form == "constrained":
                newest = (1 - _RESTRAINT) * newest / newest[:, :1] + _RESTRAINT * lags / lags[:, :1]
            lags = newest
            speech = self._model(lags, level, iteration)
        return speech, noise

    def _model(self, lags: Array, level: Array, iteration: int) -> Array:
        coefficients, _ = lp.levinson(lags)
        if self._form == "constrained":
            lines = lp.to_line_spectrum(coefficients)
            before = np.concatenate([self._last_lines.get(iteration, lines[:1]), lines[:-1]])
            self._last_lines[iteration] = lines[-1:]
            coefficients = lp.from_line_spectrum((1 - _RESTRAINT) * lines + _RESTRAINT * before)
        shape = lp.envelope(coefficients, 1, self._bins)
        return shape * (level / shape.mean(1))[:, None]
