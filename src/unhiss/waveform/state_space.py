"""The Kalman and H-infinity recursion for an all-pole signal in all-pole or white noise.

Within a frame the model is fixed and the state starts at zero, so the covariance grows by a matrix of
rank two at each sample. Only that matrix's two columns are carried (Morf & Kailath 1975). The gains are
those of the Riccati recursion, for work that is linear in the order, and nothing can lose its symmetry.
"""

import dataclasses
import math

import numpy as np

from unhiss.base.compiled import kernel, step
from unhiss.base.samples import Array

_SETTLED = 1e-7  # once the covariance grows by less than this share, the gain is held


@dataclasses.dataclass(frozen=True)
class AllPole:
    """A model for each frame: coefficients (frames, order), and the variance (frames,) that drives them."""

    coefficients: Array
    variance: Array


def smooth(
    frames: Array, speech: AllPole, noise: AllPole, lag: int, robustness: float = 0, learn: bool = False
) -> tuple[Array, Array]:
    """Each sample of the speech, given the frame up to `lag` samples later.

    Noise of order 0 is white, with variance r, and `robustness` is then the H-infinity filter's θr.
    With `learn`, the second result is the sum of xx' + C over each frame, for the state x of the
    last order + 1 speech samples, newest first.
    """
    order, is_white = speech.coefficients.shape[1], not noise.coefficients.shape[1]
    zeros = np.zeros(len(frames))
    driving, white = (zeros, noise.variance) if is_white else (noise.variance, zeros)
    variances = np.stack([speech.variance, driving, white, white / (1 - robustness)], axis=1)
    speech_taps = _oldest_first(speech.coefficients, max(order, lag) + 1)
    noise_taps = _oldest_first(noise.coefficients, max(noise.coefficients.shape[1], 1))
    out, kept = np.empty(frames.shape), order + 1 if learn else 0
    rows, moments = np.empty((3 * frames.shape[1], kept)), np.empty((len(frames), kept, kept))
    for at, frame in enumerate(np.ascontiguousarray(frames, float)):
        used = rows[: _filter(frame, speech_taps[at], noise_taps[at], variances[at], lag, out[at], rows)]
        np.matmul(used.T, used, out=moments[at])
    return out, moments[:, ::-1, ::-1]


def refit(moments: Array, samples: int) -> AllPole:
    """The M step: the most likely models, given the moments of frames with this many samples."""
    past, ahead = moments[:, 1:, 1:], moments[:, 1:, :1]
    loading = 1e-10 * moments[:, :1, :1]
    coefficients = np.linalg.solve(past + loading * np.eye(past.shape[1]), ahead)
    unexplained = moments[:, :1, :1] - (coefficients * ahead).sum(1, keepdims=True)
    return AllPole(coefficients[..., 0], np.maximum(unexplained, loading).ravel() / samples)


def _oldest_first(coefficients: Array, length: int) -> Array:
    taps = np.zeros((len(coefficients), length))
    taps[:, length - coefficients.shape[1] :] = coefficients[:, ::-1]
    return taps


@kernel
def _filter(
    frame: Array, speech_taps: Array, noise_taps: Array, variances: Array, lag: int, out: Array, rows: Array
) -> int:
    """Filter a frame into `out`. Return how many `rows` were filled: their outer products sum to xx' + C."""
    size, n, m, kept = len(frame), len(speech_taps), len(noise_taps), rows.shape[1]
    # Rows 0 and 1 are the two columns, and row 2 is the state. Each is a window that slides along its row.
    speech, noise = np.zeros((3, size + n)), np.zeros((3, size + m))
    speech[0, n], noise[1, m] = math.sqrt(variances[0]), math.sqrt(variances[1])
    # With the predicted covariance P: root² = o'Po + r/(1 - θr), and the gains hold Po/root.
    speech_gain, noise_gain, root = np.zeros(n), np.zeros(m), math.sqrt(variances[3])
    trace, is_settled, used = 0.0, False, 0
    for t in range(size):
        if not is_settled:
            growth = 0.0
            for c in range(2):
                head = _predict(speech[c], t, speech_taps) + _predict(noise[c], t, noise_taps)
                before, root = root, math.sqrt(root * root + head * head)
                growth += _rotate(speech_gain, speech[c, t + 1 :], before / root, head / root)
                growth += _rotate(noise_gain, noise[c, t + 1 :], before / root, head / root)
                # This growth is part of C from here to the end of the frame.
                _scale_into(rows[used], speech[c, t + 1 + n - kept :], math.sqrt(size - t))
                used += 1
            trace += growth
            is_settled = growth < _SETTLED * trace
        surprise = frame[t] - _predict(speech[2], t, speech_taps) - _predict(noise[2], t, noise_taps)
        surprise *= root / (root * root - variances[3] + variances[2])
        _add_to(speech[2, t + 1 :], speech_gain, surprise)
        _add_to(noise[2, t + 1 :], noise_gain, surprise)
        _scale_into(rows[used], speech[2, t + 1 + n - kept :], 1.0)
        used += 1
        out[max(t - lag, 0)] = speech[2, n + t - lag]
    for t in range(max(size - lag, 0), size):
        out[t] = speech[2, n + t]
    return used


@step
def _predict(row: Array, t: int, taps: Array) -> float:
    past, total = row[t:], 0.0
    for i in range(len(taps)):
        total += taps[i] * past[i]
    past[len(taps)] += total
    return past[len(taps)]


@step
def _rotate(gain: Array, column: Array, cosine: float, sine: float) -> float:
    energy = 0.0
    for i in range(len(gain)):
        gain[i], column[i] = cosine * gain[i] + sine * column[i], cosine * column[i] - sine * gain[i]
        energy += column[i] * column[i]
    return energy


@step
def _add_to(state: Array, gain: Array, factor: float) -> None:
    for i in range(len(gain)):
        state[i] += factor * gain[i]


@step
def _scale_into(out: Array, source: Array, factor: float) -> None:
    for i in range(len(out)):
        out[i] = factor * source[i]
