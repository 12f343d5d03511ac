"""Esch & Vary's modified Kalman filter: each bin is predicted from its past, and the rest estimated."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy.special import hyp1f1

from unhiss.base.compiled import kernel, step
from unhiss.base.samples import Array
from unhiss.errors import InputError
from unhiss.framing import Framer, Grid, SpectrumProcessor, make_grid
from unhiss.method import Method
from unhiss.settings import setting
from unhiss.spectral import fitted
from unhiss.spectral.bin_prediction import energy, fit, predict
from unhiss.spectral.formulas import decision_directed, ratio
from unhiss.spectral.gains import GainRule, Wiener
from unhiss.spectral.gains.table import open_table, read_row, tabulate
from unhiss.spectral.noise import NoiseTracker, Sample, SpeechPresence
from unhiss.spectral.power import TINY, measure

f32 = np.float32
SNR_CLASSES_DB = range(-20, 36, 5)
_LOWEST_CLASS_DB, _CLASS_WIDTH_DB = SNR_CLASSES_DB.start, SNR_CLASSES_DB.step
_FRAME_S, _HOPS_PER_FRAME, _FFT_S = 0.02, 4, 0.032
_SNR_SMOOTHING_S = 1.0
_BLOCK_HOPS = 200
_NEGLIGIBLE = f32(1e-18)  # a product of two smaller values would be denormal
_SPEECH, _NOISE = 0, 1


class ModifiedKalman(Method):
    """Predicts speech and noise in each bin from the last frames, and estimates only what is new.

    The authors' talk gives the structure but no equations, so these are our reconstruction. The ``literal``
    form follows the talk, and does no better than a Wiener filter. The ``repaired`` form is ours: it predicts
    the noise from the frames' overlap alone, and takes both variances from the whole signal.
    """

    citation = "Esch & Vary (2011), Model-based speech enhancement using SNR dependent MMSE estimation"

    form: Literal["repaired", "literal"] = setting(
        "repaired", "where the noise predictor and the variances come from"
    )
    estimator: Literal["snr-dependent", "snr-independent", "wiener"] = setting(
        "snr-dependent", "the rule for the prediction error: MMSE with a fitted prior, or the Kalman gain"
    )
    noise: NoiseTracker = setting(SpeechPresence(), "the noise tracker")
    speech_order: int = setting(3, "how many frames predict the speech", 0, 8)
    noise_order: int = setting(2, "how many frames predict the noise", 0, 8)
    history_s: float = setting(
        0.03, "the time to which the predictors are fitted; a frame is 0.005", 0.01, 0.2
    )
    memory: float = setting(0.92, "the weight of the last frame in the decision-directed SNR", 0, 1)
    floor_db: float = setting(-25.0, "the lowest a priori SNR", -50, 0)

    def check(self) -> None:
        fitted_order = max(self.speech_order, self.noise_order if self.form == "literal" else 0)
        if self.history_frames <= fitted_order:
            needed_s = (fitted_order + 1) * _FRAME_S / _HOPS_PER_FRAME
            raise InputError(
                f"history_s must be at least {needed_s:g} to fit a predictor of order {fitted_order}"
            )
        if self.form == "literal" and isinstance(self.noise, Sample):
            raise InputError(
                "the literal form cannot use a noise sample: it tracks the error of predicting the noise"
            )

    @property
    def history_frames(self) -> int:
        return round(self.history_s * _HOPS_PER_FRAME / _FRAME_S)

    def grid(self, rate: int) -> Grid:
        return make_grid(rate, _FRAME_S, _HOPS_PER_FRAME, _FFT_S)

    def start(self, rate: int) -> SpectrumProcessor:
        grid = self.grid(rate)
        state = Trajectories(self, grid)
        return SpectrumProcessor(grid, lambda spectrum: state(spectrum[None])[0])

    def filter_components(self, speech: Array, noise: Array, rate: int) -> tuple[Array, Array]:
        """What becomes of float (frames,) speech and noise when their sum is enhanced.

        Each goes through the whole recursion with the sum's predictors and gain. Users call
        `unhiss.metrics.filter_components`, which checks the arrays.
        """
        grid, length = self.grid(rate), len(speech)
        signals = np.zeros((3, (length + grid.size) // grid.hop * grid.hop), f32)
        signals[1:, :length] = speech, noise
        signals[0] = signals[1] + signals[2]
        state, framers = Trajectories(self, grid, 3), [Framer(grid) for _ in signals]
        for at in range(0, signals.shape[1], _BLOCK_HOPS * grid.hop):
            block = signals[:, at : at + _BLOCK_HOPS * grid.hop]
            spectra = state(
                np.array([framer.analyse(row) for framer, row in zip(framers, block, strict=True)])
            )
            block[:] = [framer.synthesise(rows) for framer, rows in zip(framers, spectra, strict=True)]
        return signals[1, grid.delay :][:length], signals[2, grid.delay :][:length]


class Trajectories:
    """One channel's state: complex64 (signals, frames, bins) spectra in, and the estimates of the speech out.

    The first signal sets the predictors and the gain, and the others are filtered alike. If they are its
    speech and its noise, their results show what happens to each.
    """

    def __init__(self, settings: ModifiedKalman, grid: Grid, signals: int = 1) -> None:
        self._is_literal = settings.form == "literal"
        self._track, self._table = settings.noise.start(grid), _table(settings.estimator)
        orders = settings.speech_order, settings.noise_order
        history = np.zeros((signals, 2, max(settings.history_frames, *orders), 2, grid.bins), f32)
        predictors = np.zeros((2, max(orders), 2, grid.bins), f32)
        unpredicted = 1.0
        if not self._is_literal:
            weights, unpredicted = overlap_predictor(grid, settings.noise_order)
            predictors[_NOISE, : len(weights)] = np.stack([weights.real, weights.imag], 1)
        counts = np.array([0, *orders, settings.history_frames, self._is_literal, grid.speech_band().bins])
        constants = np.array(
            [settings.memory, 10 ** (settings.floor_db / 10), 1 / unpredicted, grid.memory(_SNR_SMOOTHING_S)],
            f32,
        )
        self._state = history, predictors, np.full(grid.bins, -1, f32), np.zeros(2), counts, constants
        self._errors, self._error_count = np.empty((_HOPS_PER_FRAME, grid.bins), f32), 0
        self._error_noise = np.full_like(self._errors, TINY)

    def __call__(self, spectra: Array, predicted: bool = False) -> Array:
        """With `predicted`, the result is the speech as predicted, before the update."""
        power, heard = measure(spectra[0])
        if heard is None:
            return self._run(spectra, power, predicted)
        # After digital silence, everything carries on where it left off.
        out = np.zeros_like(spectra)
        if heard.any():
            out[:, heard] = self._run(np.ascontiguousarray(spectra[:, heard]), power[heard], predicted)
        return out

    def _run(self, spectra: Array, power: Array, predicted: bool) -> Array:
        out = np.empty_like(spectra)
        fixed = spectra.view(f32), out.view(f32), predicted, self._table, *self._state
        if not self._is_literal:
            _filter(0, power, self._track(power), *fixed)
            return out
        # The tracker is inside the loop. It gets four errors at a time, as a call costs more than a frame.
        at = 0
        while at < len(power):
            rows = power[at : at + len(self._errors) - self._error_count]
            _filter(at, rows, self._error_noise, *fixed)
            self._errors[self._error_count : self._error_count + len(rows)] = rows
            at, self._error_count = at + len(rows), (self._error_count + len(rows)) % len(self._errors)
            if not self._error_count:
                self._error_noise[:] = self._track(self._errors)[-1]
        return out


def overlap_predictor(grid: Grid, order: int) -> tuple[Array, float]:
    """The best predictor of white noise from earlier frames, (order, bins), and the share that it leaves."""
    window = np.pad(grid.analysis.astype(float), (0, order * grid.hop))
    lags = np.arange(order + 1)
    correlation = np.array([window @ np.roll(window, lag * grid.hop) for lag in lags]) / (window @ window)
    weights = np.linalg.solve(correlation[np.abs(lags[1:, None] - lags[1:])], correlation[1:])
    advance = np.exp(2j * np.pi * grid.hop_s * lags[1:, None] * grid.frequencies)
    return weights[:, None] * advance, float(1 - weights @ correlation[1:])


class ComplexMmse(GainRule):
    """The mean of the complex coefficient whose power has a gamma prior of this `shape`.

    The error is added to a prediction, so its phase counts, and an amplitude estimator would be too large.
    """

    citation = "Erkelens, Hendriks & Heusdens (2008), On the estimation of complex speech DFT coefficients"

    shape: float = setting(1.0, "1 is a Gaussian prior, and so the Wiener gain", 0.01, 10)

    def gain(self, xi: Array, gamma: Array) -> Array:
        share, nodes = xi / (self.shape + xi), np.geomspace(1e-4, 1e5, 1000)
        # M(ν + 1, 2, v) / M(ν, 1, v), after Kummer's transformation, which keeps both finite.
        ratios = (
            hyp1f1(1 - self.shape, 2, -nodes) / hyp1f1(1 - self.shape, 1, -nodes)
            if self.shape != 1
            else nodes**0
        )
        return self.shape * share * np.interp(np.log(share * gamma), np.log(nodes), ratios)

    @property
    def steps_per_octave(self) -> tuple[int, int]:
        return 4, 4  # twelve layers at the usual spacing would not stay in cache


def _table(estimator: str) -> Array:
    if estimator == "wiener":
        return tabulate(Wiener())
    shapes = fitted.load("kalman_shapes")
    chosen: Sequence[float] = shapes["by_snr"] if estimator == "snr-dependent" else [shapes["overall"]]
    return tabulate(*(ComplexMmse(shape=shape) for shape in chosen))


@kernel
def _filter(
    first: int,
    power: Array,
    noise: Array,
    spectra: Array,
    out: Array,
    predicted: bool,
    table: Array,
    history: Array,
    predictors: Array,
    speech: Array,
    energies: Array,
    counts: Array,
    constants: Array,
) -> None:
    """Filter `len(power)` frames from number `first`. The literal form replaces `power` by the error's."""
    orders, span, is_literal, top = counts[1:3], counts[3], counts[4] > 0, counts[5]
    bins, depth, share = len(speech), history.shape[2], f32(0 if predicted else 1)
    work = np.empty((2 * predictors.shape[1] + 4, 2, bins), f32)
    reader, scratch, gain = open_table(table, bins), np.empty((3, bins), f32), np.empty(bins, f32)
    speech_re, speech_im, noise_re, noise_im = work[0, 0], work[0, 1], work[1, 0], work[1, 1]
    error_re, error_im = work[2, 0], work[2, 1]
    for t in range(len(power)):
        now, observed = counts[0], power[t]
        counts[0] = (now + 1) % depth
        for source in range(2 if is_literal else 1):
            fit(history[0, source], now, span, work, predictors[source, : orders[source]])
        for signal in range(len(spectra)):
            past, given, result = history[signal], spectra[signal, first + t], out[signal, first + t]
            for source in range(2):
                predict(past[source], now, predictors[source, : orders[source]], work[source])
            for k in range(bins):
                error_re[k] = given[2 * k] - speech_re[k] - noise_re[k]
                error_im[k] = given[2 * k + 1] - speech_im[k] - noise_im[k]
            if signal == 0:
                _find_snrs(work[2], observed, noise[t], speech, is_literal, energies, constants, scratch)
                read_row(reader, scratch[0], scratch[1], scratch[2], gain)
            for part in range(2):
                new_speech, new_noise = past[_SPEECH, now, part], past[_NOISE, now, part]
                _update(work[0, part], work[1, part], work[2, part], gain, new_speech, new_noise)
            for k in range(bins):
                result[2 * k] = speech_re[k] + share * gain[k] * error_re[k]
                result[2 * k + 1] = speech_im[k] + share * gain[k] * error_im[k]
        new_re, new_im = history[0, _SPEECH, now, 0], history[0, _SPEECH, now, 1]
        for k in range(bins):
            whole, added = new_re[k] * new_re[k] + new_im[k] * new_im[k], gain[k] * gain[k] * observed[k]
            speech[k] = ratio(added if is_literal else whole, noise[t, k])
        for source in range(2):
            energies[source] = constants[3] * energies[source] + energy(history[0, source, now], top)


@step
def _find_snrs(
    error: Array,
    power: Array,
    noise: Array,
    speech: Array,
    is_literal: bool,
    energies: Array,
    constants: Array,
    out: Array,
) -> None:
    """Set three rows of `out`: the error's a priori and a posteriori SNR, and the layer of its prior."""
    memory, floor, prediction_gain = constants[0], constants[1], constants[2]
    real, imaginary, xi, gamma, layer = error[0], error[1], out[0], out[1], out[2]
    snr_db = 10 * math.log10((energies[_SPEECH] + 1e-300) / (energies[_NOISE] + 1e-300))
    place = f32((snr_db - _LOWEST_CLASS_DB) / _CLASS_WIDTH_DB)
    for k in range(len(power)):
        least = max(f32(1e-10) * power[k], TINY)
        error_power = max(real[k] * real[k] + imaginary[k] * imaginary[k], least)
        power[k] = error_power if is_literal else power[k]
        gamma[k], layer[k] = prediction_gain * ratio(error_power, noise[k]), place
    for k in range(len(power)):
        last = speech[k] if speech[k] >= 0 else f32(1)
        xi[k] = prediction_gain * decision_directed(last, ratio(power[k], noise[k]), memory, floor)


@step
def _update(
    speech: Array, noise: Array, error: Array, gain: Array, new_speech: Array, new_noise: Array
) -> None:
    for k in range(len(gain)):
        to_speech = gain[k] * error[k]
        voice, rest = speech[k] + to_speech, noise[k] + error[k] - to_speech
        new_speech[k] = voice if abs(voice) > _NEGLIGIBLE else f32(0)
        new_noise[k] = rest if abs(rest) > _NEGLIGIBLE else f32(0)
