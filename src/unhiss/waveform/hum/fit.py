"""Follows the hum's phase, its level and the strength of each harmonic through a few seconds of spectra."""

import dataclasses

import numpy as np

from unhiss.base.compiled import kernel, step
from unhiss.base.samples import Array
from unhiss.framing import Grid
from unhiss.waveform.hum.whittaker import likeliest, smooth

LOW_HARMONICS = 20  # these stay coherent under a rough frequency
_OVERLAP = 2.0  # this many frames hold one independent value
# Times the evidence that a fit to noise alone has: to follow a harmonic, and once others are followed, to
# subtract it.
_TO_FOLLOW, _TO_SUBTRACT = 7.0, 3.0
# The hum chooses its own pace from these: the deviation of the frequency's slope after a second, in Hz a
# second, and likewise of the level's.
_BENDS, _SWELLS = np.geomspace(0.005, 5, 7), np.geomspace(0.002, 2, 7)
_SHAPE_DRIFT = 0.01  # of a harmonic's amplitude against the others', in a second
# A voice can hold a pitch for a syllable, so a brief or wandering hum needs more evidence.
_LEAST_EVIDENCE, _EVIDENCE_PER_WANDER = 60.0, 100.0  # the second for each Hz, and each neper of level
_LOWEST_NOTE = 4  # hum may have only its second or third harmonic
_ROUGH_S = 0.3
_ROUNDS_S = 0.25, 0.6, 1.5, 4, 12  # how long the shapes are averaged in each round


@dataclasses.dataclass(frozen=True)
class Harmonics:
    """Sinusoids in each frame, (harmonics, frames): where they are in bins, and their values there."""

    places: Array
    values: Array
    evidence: float  # the log-likelihood ratio, summed over frames


def fit(spectra: Array, whole: Array, grid: Grid, hertz: Array, highest_hz: float) -> Harmonics | None:
    """The hum near the fundamentals `hertz`, if there is any. Only the frames marked `whole` count."""
    most = int(highest_hz / (hertz.max() + 0.5))
    model, harmonics = _Model(spectra, whole, grid, hertz), min(LOW_HARMONICS, most)
    if model.average(_ROUGH_S, harmonics):
        model.straighten()
    for seconds in _ROUNDS_S:
        if not model.average(seconds, harmonics):
            return None
        model.lock()
    # Most hum has a few harmonics, and a dimmer's buzz hundreds: go on while the upper ones stand out.
    while harmonics < most:
        harmonics = min(3 * harmonics, most)
        model.average(_ROUNDS_S[-1], harmonics)
        model.lock()
        if not model.trust[harmonics * 2 // 3 :].any():
            break
    found, wander = model.harmonics(), np.ptp(model.hertz) + np.ptp(np.log(model.level))
    return found if model.evidence_beside_a_note() > _LEAST_EVIDENCE + _EVIDENCE_PER_WANDER * wander else None


class _Model:
    """Harmonic k is ``level * shapes[k] * exp(j k phase)``. Each step refits one part, given the others."""

    trust: Array  # (harmonics, 1), like the evidence
    _evidence: Array
    _shapes: Array  # (harmonics, frames), like the weights
    _weights: Array

    def __init__(self, spectra: Array, whole: Array, grid: Grid, hertz: Array) -> None:
        self._spectra, self._whole, self._grid, self.hertz = spectra, whole, grid, hertz
        self._turn = 2 * np.pi * grid.hop_s  # radians in a hop, at 1 Hz
        self._phase, self.level = phase_of(hertz, grid), np.ones(len(hertz))

    def average(self, seconds: float, harmonics: int) -> bool:
        """Fit the shapes, and tell whether any harmonic stands out."""
        self._numbers, span = np.arange(1, harmonics + 1)[:, None], seconds / self._grid.hop_s
        self._read()
        self._weights = self._unfitted = inverse_power(self._seen, self._whole)
        for _ in range(2):
            self._fit_shapes(span**2 * self._weights.mean(1))
        self.trust = self._trust_in(1 + self._whole.sum() / (4 * span), _TO_FOLLOW)
        return bool(self.trust.any())

    def straighten(self) -> None:
        """Move the turning that the shapes share into the phase. Unlike `lock`, it may be far off."""
        shapes, numbers = self.trust * self._shapes, self._numbers
        turning = numbers * self._weights.mean(1, keepdims=True) * shapes[:, 1:] * shapes[:, :-1].conj()
        self._phase[1:] += np.cumsum(turning.imag.sum(0) / ((numbers * np.abs(turning)).sum(0) + 1e-30))

    def lock(self) -> None:
        """A Gauss-Newton step on the phase and the level."""
        numbers, hop_s, hertz = self._numbers[:, 0], self._grid.hop_s, self.hertz
        weights = self.trust * self._weights / _OVERLAP
        match, energy = weights * self._seen * self._shapes.conj(), weights * np.abs(self._shapes) ** 2
        certainty = self.level**2 * (numbers**2 @ energy) + 1e-9
        line = self._turn * hertz.mean() * np.arange(len(hertz))
        wanted = self._phase - line + self.level * (numbers @ match.imag) / certainty
        self._phase = line + likeliest(wanted, certainty, 1 / ((self._turn * _BENDS) ** 2 * hop_s**3), 3)
        self.hertz = np.clip(np.gradient(self._phase) / self._turn, hertz.min() - 0.5, hertz.max() + 0.5)
        total = energy.sum(0) + 1e-9
        # The swell that the shapes share belongs in the level. Alternating would move it there slowly.
        growth = (energy[:, 1:] * np.diff(np.log(np.abs(self._shapes) + 1e-30))).sum(0) / total[1:]
        swell = np.exp(np.clip(np.r_[0, np.cumsum(growth)], -2, 2))
        wanted, certainty = swell * match.real.sum(0) / total, total / swell**2
        level = likeliest(wanted, certainty, 1 / (_SWELLS**2 * hop_s**3), 2)
        # A level that grew would loosen the shapes, until they fit anything.
        scale = np.abs(level).max() + 1e-30
        self.level, self._shapes = np.maximum(level / scale, 0.01), self._shapes * scale

    def harmonics(self) -> Harmonics:
        self._read()
        for _ in range(2):
            change = _SHAPE_DRIFT**2 * self._grid.hop_s * (np.abs(self._shapes) ** 2).mean(1)
            self._fit_shapes(_OVERLAP / np.maximum(change, 1e-9 / self._weights.mean(1)))
        self.trust = self._trust_in(2, _TO_SUBTRACT)
        found = self.trust[:, 0] > 0
        values = self.trust * self.level * self._shapes * self._turns
        return Harmonics(self._places[found], values[found], float(self._evidence[found].sum()))

    def evidence_beside_a_note(self) -> float:
        """A beep or a held note lies on every n-th harmonic alone, so the best such series doesn't count."""
        evidence = (self._evidence * self._trust_in(2, _TO_FOLLOW))[:, 0]
        notes = (evidence[n - 1 :: n].sum() for n in range(_LOWEST_NOTE, len(evidence) + 1))
        return float(evidence.sum() - max(notes, default=0))

    def _read(self) -> None:
        """Each harmonic's value in the spectra, with its turning taken out."""
        self._places = self._numbers * self.hertz / self._grid.bin_hz
        self._turns = turns_of(self._phase, len(self._numbers))
        self._seen = read(self._spectra, self._places) * self._turns.conj()

    def _fit_shapes(self, stiffness: Array) -> None:
        self._shapes = smooth(self._seen * (1 / self.level), self._weights * self.level**2, stiffness)
        self._weights = inverse_power(self._seen - self._shapes * self.level, self._whole)

    def _trust_in(self, freedom: float, significant: float) -> Array:
        """From 0, for a harmonic that a fit with this many free values could find in noise, to 1."""
        gains = (self._weights + 1e-30) / (self._unfitted + 1e-30)
        self._evidence = np.log(gains, dtype=np.float32).sum(1, keepdims=True, dtype=float)
        return 1 - (significant / np.maximum(self._evidence / (_OVERLAP * freedom), significant)) ** 4


def phase_of(hertz: Array, grid: Grid) -> Array:
    return 2 * np.pi * grid.hop_s * (np.cumsum(hertz) - hertz / 2)


@kernel
def turns_of(phase: Array, harmonics: int) -> Array:
    """exp(j k phase), for k from 1."""
    turns = np.empty((harmonics, len(phase)), np.complex128)
    for t in range(len(phase)):
        turns[0, t] = complex(np.cos(phase[t]), np.sin(phase[t]))
    for k in range(1, harmonics):
        for t in range(len(phase)):
            turns[k, t] = turns[k - 1, t] * turns[0, t]
    return turns


@kernel
def read(spectra: Array, places: Array) -> Array:
    """The values of sinusoids at these fractional bins."""
    values = np.empty(places.shape, np.complex64)
    for k in range(len(places)):
        for t in range(places.shape[1]):
            nearest = min(int(places[k, t] + 0.5), len(spectra) - 1)
            square = min((nearest - places[k, t]) ** 2, 0.25)
            sinc = 1 - square * (1.644934 - square * (0.811742 - square * (0.190752 - square * 0.025555)))
            values[k, t] = spectra[nearest, t] * ((1 - square) / sinc)
    return values


@kernel
def inverse_power(rest: Array, whole: Array) -> Array:
    """The weight of each frame, from the power around it. The spectra have a mean power of 1."""
    weights, padded = np.empty(rest.shape), np.zeros(len(whole) + 4)
    inner, counts = padded[2:], np.empty(len(whole))
    for t in range(len(whole)):
        inner[t] = whole[t]
    for t in range(len(whole)):
        counts[t] = whole[t] * _around(padded, t)
    for k in range(len(rest)):
        for t in range(len(whole)):
            inner[t] = (rest[k, t].real ** 2 + rest[k, t].imag ** 2) * whole[t]
        for t in range(len(whole)):
            weights[k, t] = counts[t] / (_around(padded, t) + 1e-8)
    return weights


@step
def _around(padded: Array, t: int) -> float:
    """Five values under a Hann window."""
    return 0.25 * (padded[t] + padded[t + 4]) + 0.75 * (padded[t + 1] + padded[t + 3]) + padded[t + 2]
