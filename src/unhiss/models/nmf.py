"""Magnitude spectra as sums of non-negative atoms."""

import numpy as np

from unhiss.base.compiled import kernel
from unhiss.base.samples import Array
from unhiss.framing import Grid
from unhiss.models.file import Model
from unhiss.models.trained import Explain, TrainedMethod
from unhiss.settings import setting

f32 = np.float32

_MEAN_MAGNITUDE = f32(0.886)  # of complex Gaussian noise with a power of 1
_FRESH = f32(0.1)  # the share of a frame that all atoms start with, since updates cannot revive a zero
_LEAST = f32(1e-9)


class Nmf(TrainedMethod):
    """Explains each frame as a sum of speech atoms and noise atoms, with a prior from the frames before.

    This is the MAP simplification of the paper's variational estimate. Without trained noise atoms it knows
    only the noise that the tracker does. With them, it fails on noise that resembles speech: each takes
    the other's share.
    """

    kind = "nmf"
    citation = (
        "Mohammadiha, Smaragdis & Leijon (2013), "
        "Supervised and unsupervised speech enhancement using nonnegative matrix factorization"
    )

    iterations: int = setting(15, "updates of the activations in each frame", 1, 1000)
    memory_s: float = setting(0.03, "time constant of the activations' running mean", 0, 10)
    speech_continuity: float = setting(0.3, "the weight of the prior on speech atoms; 0 is none", 0, 100)
    noise_continuity: float = setting(0.07, "the weight of the prior on trained noise atoms", 0, 100)
    tracked_atoms: int = setting(15, "the tracked noise is cut into this many bands, each an atom", 1, 64)
    tracked_weight: float = setting(
        3.0, "the weight of the prior that holds those at the tracked level", 0, 100
    )

    def explainer(self, model: Model, band: Grid) -> Explain:
        speech = model.speech.spectra_on(band)
        noise = model.noise.spectra_on(band) if model.noise else speech[:0]
        factorise = Factoriser(
            [(speech, self.speech_continuity), (noise, self.noise_continuity)],
            (_bands(self.tracked_atoms, band.bins), self.tracked_weight),
            band.memory(self.memory_s),
            self.iterations,
        )

        def explain(power: Array, tracked: Array) -> Array:
            wanted, *others = factorise(np.sqrt(power), _MEAN_MAGNITUDE * np.sqrt(tracked))
            return np.square(wanted / np.hypot(wanted, sum(others)))

        return explain


class Factoriser:
    """Fits the activations c of fixed atoms B to each frame X, minimising KL(X ‖ Bc) + Σ w KL(θ ‖ c).

    The second term is a gamma prior with its mode at θ: the running mean of past activations, or for a
    band of the tracked noise, its tracked level. Each dictionary is (atoms, bins) and comes with its w.
    """

    def __init__(
        self,
        dictionaries: list[tuple[Array, float]],
        bands: tuple[Array, float],
        memory: f32,
        iterations: int,
    ) -> None:
        groups = [*dictionaries, bands]
        sizes = [len(atoms) for atoms, _ in groups]
        self._atoms = np.concatenate([atoms / atoms.sum(1, keepdims=True) for atoms, _ in groups], dtype=f32)
        self._weights = np.repeat([weight for _, weight in groups], sizes).astype(f32)
        self._ends = np.cumsum(sizes)
        self._bands, self._memory, self._iterations = bands[0], float(memory), iterations
        self._mean = np.zeros(len(self._atoms), f32)

    def __call__(self, magnitude: Array, tracked: Array) -> list[Array]:
        """What each dictionary, and last the tracked noise, adds to float32 (frames, bins) magnitudes."""
        activations = np.empty((len(magnitude), len(self._atoms)), f32)
        state = self._atoms, self._bands, self._weights, self._mean
        _activate(magnitude, tracked, *state, self._memory, self._iterations, activations)
        *trained, factors = np.split(activations, self._ends[:-1], axis=1)
        dictionaries = np.split(self._atoms, self._ends[:-1])
        parts = [levels @ atoms for levels, atoms in zip(trained, dictionaries, strict=False)]
        return [*parts, (factors @ self._bands) * tracked]


def _bands(count: int, bins: int) -> Array:
    """Overlapping triangles, wider at high frequencies, that add up to one in every bin."""
    place = np.sqrt(np.linspace(0, 1, bins)) * (count - 1)
    return np.maximum(1 - np.abs(place - np.arange(count)[:, None]), 1e-6).astype(f32)


@kernel
def _activate(
    magnitude: Array,
    tracked: Array,
    atoms: Array,
    bands: Array,
    weights: Array,
    mean: Array,
    memory: float,
    iterations: int,
    activations: Array,
) -> None:
    """The last atoms are rewritten in each frame; their activations are relative to the tracked level."""
    count, bins = atoms.shape
    trained = count - len(bands)
    ratio = np.empty(bins, f32)
    for t in range(len(magnitude)):
        observed, noise, level = magnitude[t], tracked[t], activations[t]
        total = f32(0)
        for k in range(bins):
            total += observed[k]
        for a in range(trained, count):
            atom, band, expected = atoms[a], bands[a - trained], f32(0)
            for k in range(bins):
                expected += band[k] * noise[k]
            for k in range(bins):
                atom[k] = max(band[k] * noise[k] / expected, _LEAST * _LEAST)
            mean[a] = expected
        for a in range(count):
            level[a] = mean[a] + _FRESH * total / f32(count)
        for _ in range(iterations):
            for k in range(bins):
                ratio[k] = _LEAST * _LEAST * total
            for a in range(count):
                atom, amount = atoms[a], level[a]
                for k in range(bins):
                    ratio[k] += amount * atom[k]
            for k in range(bins):
                ratio[k] = observed[k] / ratio[k]
            for a in range(count):
                atom, match = atoms[a], f32(0)
                for k in range(bins):
                    match += atom[k] * ratio[k]
                level[a] = max(
                    (level[a] * match + weights[a] * mean[a]) / (f32(1) + weights[a]), _LEAST * total
                )
        for a in range(count):
            if a < trained:
                mean[a] += f32(1 - memory) * (level[a] - mean[a])
            else:
                level[a] /= mean[a]
