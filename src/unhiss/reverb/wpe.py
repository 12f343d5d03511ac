"""Weighted prediction error: the late reverberation in each bin, predicted from earlier frames."""

import math

import numpy as np
from numpy.typing import ArrayLike

from unhiss.base.compiled import kernel
from unhiss.base.samples import Array
from unhiss.errors import InputError
from unhiss.framing import SpectrumProcessor, make_grid
from unhiss.method import Method, Processor
from unhiss.settings import setting
from unhiss.spectral.power import measure
from unhiss.spectral.top_band import keep_top_band

_HOPS_PER_FRAME = 4
_FRAMES_PER_TAP = 16  # with fewer, the filter would learn the words themselves


class Wpe(Method):
    """Subtracts the reverberation that a long linear filter predicts of each bin from earlier frames.

    With one microphone the gain is modest. It needs several seconds of a talker who keeps still, and little
    noise. It turns down steady tones and held notes, which are predictable too. Above 8 kHz it does nothing.
    """

    causal = False
    citation = (
        "Nakatani, Yoshioka, Kinoshita, Miyoshi & Juang (2010), "
        "Speech dereverberation based on variance-normalized delayed linear prediction"
    )

    filter_s: float = setting(0.25, "the length of the prediction filter", 0.008, 1)
    delay_s: float = setting(0.024, "the gap before it; a shorter one whitens the speech", 0.008, 0.2)
    iterations: int = setting(3, "rounds of estimating the speech power, then the filter", 1, 20)
    floor_db: float = setting(-50.0, "the least speech power, relative to the bin's peak", -120, 0)
    block_s: float = setting(6.0, "the filter is renewed this often, which is also the look-ahead", 1, 60)
    memory_s: float = setting(15.0, "time constant with which earlier blocks are forgotten", 0, 3600)

    def start(self, rate: int) -> Processor:
        grid = make_grid(rate, hops_per_frame=_HOPS_PER_FRAME)
        stride = grid.frames(self.block_s)
        predictor = Predictor(
            grid.speech_band().bins,
            taps=grid.frames(self.filter_s),
            delay=grid.frames(self.delay_s),
            iterations=self.iterations,
            floor=10 ** (self.floor_db / 10),
            memory=float(grid.memory(self.memory_s)) ** stride,
        )

        def transform(spectrum: Array) -> Array:
            for at in range(0, len(spectrum), stride):
                _clean_in_place(spectrum[at : at + stride], predictor)
            return spectrum

        return SpectrumProcessor(grid, keep_top_band(grid, transform, None), stride=stride)


def dereverberate(
    spectra: ArrayLike, *, taps: int = 31, delay: int = 3, iterations: int = 3, floor_db: float = -100.0
) -> Array:
    """WPE on spectra that you already have, with one filter per bin for the whole.

    Parameters
    ----------
    spectra : complex array, (frames, bins)
    taps, delay : int
        Frame l is predicted from the frames ``l - delay`` back to ``l - delay - taps + 1``.
    iterations : int
    floor_db : float
        The least speech power, relative to the bin's peak.

    Returns
    -------
    complex128 array, (frames, bins)
    """
    values = np.asarray(spectra)
    if values.ndim != 2 or values.dtype.kind not in "cf" or not np.isfinite(values).all():
        raise InputError(
            f"spectra must be finite, with the shape (frames, bins), not {values.dtype} {values.shape}"
        )
    for name, count in (("taps", taps), ("delay", delay), ("iterations", iterations)):
        if not isinstance(count, int | np.integer) or not 1 <= count <= 256:
            raise InputError(f"{name} must be a whole number from 1 to 256, not {count!r}")
    if not -200 <= floor_db <= 0:
        raise InputError(f"floor_db must be from -200 to 0, not {floor_db!r}")
    if not values.any():
        return values.astype(complex)
    predictor = Predictor(values.shape[1], taps, delay, iterations, 10 ** (floor_db / 10), memory=0)
    return predictor(values, np.count_nonzero(values, 1) > 0, taps)


class Predictor:
    """Fits a filter to each block of frames, helped by the statistics of the blocks before."""

    def __init__(
        self, bins: int, taps: int, delay: int, iterations: int, floor: float, memory: float
    ) -> None:
        self.taps, self.memory = taps, memory
        self.frames_seen = 0.0
        self._delay, self._iterations, self._floor = delay, iterations, floor
        # Real and imaginary parts apart, with time last: the layout in which the kernels vectorise.
        self._history = np.zeros((bins, 2, delay + taps - 1))
        # For each bin the matrix Σ x xᴴ / λ, and in one more column Σ x Y* / λ.
        self._statistics = np.zeros((bins, taps, taps + 1), complex)

    def __call__(self, spectrum: Array, counted: Array, taps: int) -> Array:
        """Fit the first `taps` taps to the frames that `counted` marks, and return what they leave of all."""
        held = self._history.shape[2]
        out = np.empty(spectrum.shape, complex)
        # A few bins at a time stay in the cache.
        for low in range(0, spectrum.shape[1], 16):
            some = slice(low, low + 16)
            observed = np.stack([spectrum[:, some].real.T, spectrum[:, some].imag.T], 1)
            parts = np.ascontiguousarray(np.concatenate([self._history[some], observed], 2))
            self._history[some] = parts[..., -held:]
            left = self._fit(parts, counted, taps, self._statistics[some])
            out.real[:, some], out.imag[:, some] = left[:, 0].T, left[:, 1].T
        return out

    def forget_frames(self) -> None:
        """Silence follows: the next block has nothing before it."""
        self._history[:] = 0

    def _fit(self, parts: Array, counted: Array, taps: int, statistics: Array) -> Array:
        left = parts[..., -len(counted) :].copy()
        before = self.memory * statistics
        for _ in range(self._iterations):
            power = left[:, 0] ** 2 + left[:, 1] ** 2
            least = self._floor * power.max(1, keepdims=True) + 1e-200
            statistics[:] = before
            _accumulate(parts, counted / np.maximum(power, least), self._delay, statistics)
            matrix = statistics[:, :taps, :taps].copy()
            diagonal = np.einsum("kii->ki", matrix)
            # Loaded just enough for a pure tone, whose matrix is singular.
            diagonal += 1e-4 * self._floor * diagonal + 1e-9
            filters = np.linalg.solve(matrix, statistics[:, :taps, -1:])
            _subtract(parts, np.ascontiguousarray(filters[..., 0]), self._delay, left)
        return left


def _clean_in_place(spectrum: Array, predictor: Predictor) -> None:
    """Digital silence stays, and neither it nor the frames that it cuts short say anything about the room."""
    _, heard = measure(spectrum)
    heard = np.ones(len(spectrum), bool) if heard is None else heard
    sound = np.flatnonzero(heard)
    if not len(sound):
        predictor.forget_frames()
        return
    end = sound[-1] + 1
    counted = heard.copy()
    for ahead in range(1, _HOPS_PER_FRAME + 1):
        counted[:-ahead] &= heard[ahead:]
    predictor.frames_seen = predictor.memory * predictor.frames_seen + counted.sum()
    taps = min(predictor.taps, math.floor(predictor.frames_seen / _FRAMES_PER_TAP))
    spectrum[sound] = predictor(spectrum[:end], counted[:end], taps)[sound]
    if end < len(spectrum):
        predictor.forget_frames()


@kernel
def _accumulate(parts: Array, weights: Array, delay: int, statistics: Array) -> None:
    """The entries on one diagonal are the same products Y(l - lag) Y(l)* under shifted weights.

    That is a quarter of the work of a complex matrix product. Four entries at a time share their loads.
    """
    frames, length, taps = weights.shape[1], parts.shape[2], statistics.shape[1]
    held = length - frames
    products, padded = np.zeros((2, length)), np.zeros(frames + 2 * taps + 2)
    re, im, weight = products[0], products[1], padded[taps - 1 :]
    for k in range(len(parts)):
        for t in range(frames):
            weight[t] = weights[k, t]
        for lag in range(held + 1):
            old_re, old_im, new_re, new_im = parts[k, 0], parts[k, 1], parts[k, 0, lag:], parts[k, 1, lag:]
            out_re, out_im = re[lag:], im[lag:]
            for t in range(length - lag):
                out_re[t] = old_re[t] * new_re[t] + old_im[t] * new_im[t]
                out_im[t] = old_im[t] * new_re[t] - old_re[t] * new_im[t]
            if lag >= delay:
                now_re, now_im, re0, im0 = re[held:], im[held:], 0.0, 0.0
                for t in range(frames):
                    re0, im0 = re0 + weight[t] * now_re[t], im0 + weight[t] * now_im[t]
                statistics[k, lag - delay, taps] += complex(re0, im0)
            for first in range(0, taps - lag, 4):
                w0, w1, w2, w3 = padded[first:], padded[first + 1 :], padded[first + 2 :], padded[first + 3 :]
                re0 = re1 = re2 = re3 = im0 = im1 = im2 = im3 = 0.0
                for t in range(length - delay):
                    re0, im0 = re0 + w0[t] * re[t], im0 + w0[t] * im[t]
                    re1, im1 = re1 + w1[t] * re[t], im1 + w1[t] * im[t]
                    re2, im2 = re2 + w2[t] * re[t], im2 + w2[t] * im[t]
                    re3, im3 = re3 + w3[t] * re[t], im3 + w3[t] * im[t]
                sums = complex(re0, im0), complex(re1, im1), complex(re2, im2), complex(re3, im3)
                for column in range(first, min(first + 4, taps - lag)):
                    statistics[k, column + lag, column] += sums[column - first]
                    if lag:
                        statistics[k, column, column + lag] += sums[column - first].conjugate()


@kernel
def _subtract(parts: Array, filters: Array, delay: int, left: Array) -> None:
    frames = left.shape[2]
    held = parts.shape[2] - frames
    for k in range(len(parts)):
        out_re, out_im, re, im = left[k, 0], left[k, 1], parts[k, 0, held:], parts[k, 1, held:]
        for t in range(frames):
            out_re[t], out_im[t] = re[t], im[t]
        for tap in range(filters.shape[1]):
            re, im = parts[k, 0, held - delay - tap :], parts[k, 1, held - delay - tap :]
            a, b = filters[k, tap].real, filters[k, tap].imag
            for t in range(frames):
                out_re[t] -= a * re[t] + b * im[t]
                out_im[t] -= a * im[t] - b * re[t]
