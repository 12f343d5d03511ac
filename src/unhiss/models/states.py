"""How well each pair of a speech state and a noise state explains a frame, and at what levels.

Noise state 0 is the tracked noise, at its own level; any others are trained. Speech in state i and noise
in state j give a bin the variance V = g λ_i + h λ_j, and the log-likelihood is -Σ (ln V + R²/V).
"""

from typing import NamedTuple

import numpy as np

from unhiss.base.compiled import kernel, step
from unhiss.base.samples import Array
from unhiss.errors import InputError
from unhiss.framing import Grid, make_grid
from unhiss.models.file import Model
from unhiss.models.trained import TrainedMethod
from unhiss.settings import dashed_name, setting
from unhiss.spectral.gains import GainRule, Wiener
from unhiss.spectral.gains.table import look_up, tabulate
from unhiss.spectral.power import TINY, snr

f32 = np.float32

TRACKED_SHARE = 0.5  # the prior probability of the tracked noise, beside trained states
_BAND_SHARE = 0.06  # a band is this share of its frequency wide, and at least a bin
_TELEPHONE_HZ = 300, 3400
# A band this far below the telephone band's mean may have been filtered out, and is no evidence.
_EMPTY, _EMPTY_BASS = 3e-3, 0.3
_LEAST_POWER = f32(3e-5)  # on the same scale
_LEAST_LEVEL = f32(1e-12)
_NEGLIGIBLE = f32(1e-5)  # a state's probability


class StateMethod(TrainedMethod):
    """Base of the methods that weigh states by their likelihood."""

    adaptation_steps: int = setting(3, "updates of each state's level, in each frame", 0, 50)
    evidence: float = setting(
        0.15, "the weight of the log-likelihood: below 1, since bins are not independent", 0.001, 1
    )


class MixtureMethod(StateMethod):
    """Base of those that give each state a gain of its own."""

    gain: GainRule = setting(Wiener(), "the gain rule of each state")

    def check(self) -> None:
        super().check()
        grid = make_grid(16000)
        if self.gain.steer(grid) or self.gain.finish(grid) or self.gain.gains_per_bin > 1:
            raise InputError(
                f"{self.kind} needs a rule of the two SNRs alone; {dashed_name(type(self.gain))} uses more"
            )


class Scores(NamedTuple):
    """Each is float32 (frames, noise states, speech states)."""

    log_likelihood: Array  # but for a constant per frame
    speech_level: Array
    noise_level: Array


class States:
    """A model's states on one grid."""

    def __init__(self, model: Model, band: Grid, method: StateMethod) -> None:
        self.speech = model.speech.spectra_on(band)
        self.noise = model.noise.spectra_on(band) if model.noise else np.empty((0, band.bins), f32)
        self.noise_prior = np.ones(1)
        if model.noise:
            self.noise_prior = np.append(TRACKED_SHARE, (1 - TRACKED_SHARE) * model.noise.prior)
        self.prior = np.outer(self.noise_prior, model.speech.prior)
        self._steps, self._evidence = method.adaptation_steps, f32(method.evidence)
        self._edges = _band_edges(band.bins)
        self._widths = np.diff(self._edges).astype(f32)
        self._telephone = slice(*(round(hertz / band.bin_hz) for hertz in _TELEPHONE_HZ))
        self._empty = np.where(band.frequencies < _TELEPHONE_HZ[0], _EMPTY_BASS, _EMPTY).astype(f32)
        self._speech_bands = np.ascontiguousarray(self._pool(self.speech).T)
        self._noise_bands = self._pool(self.noise)

    def score(self, power: Array, tracked: Array) -> Scores:
        """Fit the levels of every pair to every frame, on bands: a quarter of the work on bins."""
        scale = self._scale(power + tracked)
        observed, known = self._pool(power) / scale, self._pool(tracked) / scale
        counts = self._evidence * self._widths * _usable(observed + known, self._empty[self._edges[:-1]])
        scores = np.empty((3, len(power), *self.prior.shape), f32)
        _score(
            observed + _LEAST_POWER,
            known + _LEAST_POWER,
            counts,
            self._speech_bands,
            self._noise_bands,
            self._steps,
            scores,
        )
        scores[1] *= scale[:, None]
        scores[2, :, 1:] *= scale[:, None]
        return Scores(*scores)

    def bin_weights(self, power: Array, tracked: Array) -> Array:
        """How much each bin counts in a log-likelihood."""
        total = power + tracked
        weights = self._evidence * _usable(total / self._scale(total), self._empty)
        weights[:, [0, -1]] = 0
        return weights

    def mean_speech(self, weights: Array, scores: Scores) -> Array:
        """The speech power, averaged over the pairs: (frames, bins)."""
        return (weights * scores.speech_level).sum(1) @ self.speech

    def mean_noise(self, weights: Array, scores: Scores, tracked: Array) -> Array:
        levels = (weights * scores.noise_level).sum(2)
        return levels[:, :1] * tracked + levels[:, 1:] @ self.noise

    def mean_gain(
        self, weights: Array, scores: Scores, power: Array, tracked: Array, rule: GainRule
    ) -> Array:
        """Each pair's own gain, averaged over the pairs."""
        gain = np.zeros_like(power)
        if rule == Wiener():
            _mix_wiener(weights, *scores[1:], self.speech, self.noise, tracked, gain)
            return gain
        table = tabulate(rule)
        for t in range(len(power)):
            j, i = np.nonzero(weights[t] > _NEGLIGIBLE)
            speech = scores.speech_level[t, j, i, None] * self.speech[i]
            noise = scores.noise_level[t, j, i, None] * np.vstack([tracked[t], self.noise])[j] + TINY
            gain[t] = weights[t, j, i] @ look_up(
                table, snr(speech, noise), snr(np.tile(power[t], (len(i), 1)), noise)
            )
        return gain

    def _scale(self, total: Array) -> Array:
        return total[:, self._telephone].mean(1, keepdims=True) + f32(1e-4) * total.mean(1, keepdims=True)

    def _pool(self, spectra: Array) -> Array:
        return np.add.reduceat(spectra[:, :-1], self._edges[:-1], axis=1) / self._widths


def posterior(log_weights: Array) -> Array:
    """Probabilities that add up to one in each frame: float32 (frames, noise states, speech states)."""
    # The limit keeps the result out of float32's denormals.
    weights = np.exp(np.maximum(log_weights - log_weights.max((1, 2), keepdims=True), -25), dtype=f32)
    return weights / weights.sum((1, 2), keepdims=True)


def _band_edges(bins: int) -> Array:
    """The first and last bins are left out: they can be real, and then follow another law."""
    edges = [1]
    while edges[-1] < bins - 1:
        edges.append(min(edges[-1] + max(1, round(edges[-1] * _BAND_SHARE)), bins - 1))
    return np.array(edges)


def _usable(relative_power: Array, empty: Array) -> Array:
    return (relative_power / (relative_power + empty)) ** 2


@step
def _log(value: f32) -> f32:
    """ln to 2e-6, from the float's exponent and a series, because a call to log would not vectorise."""
    bits = f32(value).view(np.int32)
    exponent = np.int32(np.int32(bits - np.int32(0x3F3504F3)) >> np.int32(23))
    mantissa = np.int32(bits - np.int32(exponent << np.int32(23))).view(f32)  # from √½ to √2
    z = (mantissa - f32(1)) / (mantissa + f32(1))
    return f32(exponent) * f32(0.69314718) + z * (f32(2) + z * z * (f32(2 / 3) + z * z * f32(2 / 5)))


@kernel
def _score(
    power: Array, tracked: Array, counts: Array, speech: Array, noises: Array, steps: int, scores: Array
) -> None:
    """`speech` is (bands, states), so that the inner loops run over states."""
    bands, states = speech.shape
    sums = np.empty((4, states), f32)
    above, below, noise_above, noise_below = sums[0], sums[1], sums[2], sums[3]
    for t in range(len(power)):
        observed, count = power[t], counts[t]
        for j in range(len(noises) + 1):
            noise = noises[j - 1] if j else tracked[t]
            log_likelihood, g, h = scores[0, t, j], scores[1, t, j], scores[2, t, j]
            # Start from least squares on the relative error: first the noise, then speech on what is left.
            first = second = _LEAST_LEVEL
            for b in range(bands):
                ratio = noise[b] / observed[b]
                first += count[b] * ratio
                second += count[b] * ratio * ratio
            start = first / second if j else f32(1)
            for i in range(states):
                above[i] = below[i] = _LEAST_LEVEL * _LEAST_LEVEL
                h[i], log_likelihood[i] = start, 0
            for b in range(bands):
                shape, floor = speech[b], start * noise[b]
                excess = max(observed[b] - floor, f32(0.05) * floor)
                weight = count[b] / ((floor + excess) * (floor + excess))
                for i in range(states):
                    above[i] += weight * excess * shape[i]
                    below[i] += weight * shape[i] * shape[i]
            for i in range(states):
                g[i] = above[i] / below[i]
            for _ in range(steps):
                for i in range(states):
                    above[i] = below[i] = noise_above[i] = noise_below[i] = _LEAST_LEVEL * _LEAST_LEVEL
                for b in range(bands):
                    shape, other, seen, weight = speech[b], noise[b], observed[b], count[b]
                    for i in range(states):
                        inverse = f32(1) / (g[i] * shape[i] + h[i] * other)
                        own, rest, ratio = (
                            weight * inverse * shape[i],
                            weight * inverse * other,
                            seen * inverse,
                        )
                        above[i] += own * ratio
                        below[i] += own
                        noise_above[i] += rest * ratio
                        noise_below[i] += rest
                for i in range(states):
                    g[i] = max(g[i] * above[i] / below[i], _LEAST_LEVEL)
                    h[i] = max(h[i] * noise_above[i] / noise_below[i], _LEAST_LEVEL) if j else f32(1)
            for b in range(bands):
                shape, other, seen, weight = speech[b], noise[b], observed[b], count[b]
                for i in range(states):
                    ratio = seen / (g[i] * shape[i] + h[i] * other)
                    log_likelihood[i] += weight * (_log(ratio) - ratio + f32(1))


@kernel
def _mix_wiener(
    weights: Array,
    speech_level: Array,
    noise_level: Array,
    speech: Array,
    noises: Array,
    tracked: Array,
    gain: Array,
) -> None:
    for t in range(len(gain)):
        out = gain[t]
        for j in range(weights.shape[1]):
            noise = noises[j - 1] if j else tracked[t]
            for i in range(weights.shape[2]):
                weight = weights[t, j, i]
                if weight > _NEGLIGIBLE:
                    shape, g, h = speech[i], speech_level[t, j, i], noise_level[t, j, i]
                    for k in range(len(out)):
                        out[k] += weight * (g * shape[k] / (g * shape[k] + h * noise[k] + TINY))
