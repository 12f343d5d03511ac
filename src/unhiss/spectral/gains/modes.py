"""Maximum likelihood and maximum a posteriori (MAP) amplitudes: each is the root of one quadratic."""

import numpy as np

from unhiss.base.samples import Array
from unhiss.settings import setting
from unhiss.spectral.gains.bayesian import SHAPE
from unhiss.spectral.gains.likelihood import ABSENCE, known_amplitude_evidence, posterior
from unhiss.spectral.gains.rule import GainRule

_WOLFE = (
    "Wolfe & Godsill (2003), Efficient alternatives to the Ephraim and Malah suppression rule for audio "
    "signal enhancement"
)
_LOTTER = (
    "Lotter & Vary (2005), Speech enhancement by MAP spectral amplitude estimation using a super-Gaussian "
    "speech model"
)


def _mode(gamma: Array, power: float, linear: Array | float = 0, square: Array | float = 0) -> Array:
    """The A / R that maximises ``-(R - A)² + power ln A - linear A - square A²``, where R² is `gamma`."""
    middle = (1 - linear / (2 * np.sqrt(gamma))) / (2 * (1 + square))
    product = power / (2 * gamma * (1 + square))
    larger = np.abs(middle) + np.sqrt(np.maximum(middle**2 + product, 0))
    return np.divide(product, larger, out=larger, where=middle < 0)


class JointMap(GainRule):
    """The amplitude and phase that are most probable together. A shape below 1 gives the chi prior's rule."""

    citation = f"{_WOLFE}; Andrianakis & White (2009)"
    short_name = "jmap"

    shape: float = setting(1.0, SHAPE, 0.5, 8)

    @property
    def prior_shape(self) -> float:
        return self.shape

    def gain(self, xi: Array, gamma: Array) -> Array:
        return _mode(gamma, 2 * self.shape - 1, square=self.shape / xi)


class Map(GainRule):
    """The most probable amplitude, with the published approximation of the Bessel function."""

    citation = _WOLFE

    def gain(self, xi: Array, gamma: Array) -> Array:
        return _mode(gamma, 0.5, square=1 / xi)


class LotterJointMap(GainRule):
    """Joint MAP under the super-Gaussian prior ``A**power exp(-decay A / speech deviation)``."""

    citation = _LOTTER
    short_name = "lotter-jmap"

    power: float = setting(0.126, "the prior's power of the amplitude, ν", 0, 8)
    decay: float = setting(1.74, "how fast the prior falls", 0.1, 10)

    steps_per_octave = 32, 32

    def gain(self, xi: Array, gamma: Array) -> Array:
        return _mode(gamma, self.power, self.decay / np.sqrt(xi))


class LotterMap(GainRule):
    """The most probable amplitude under the prior of `LotterJointMap`."""

    citation = _LOTTER

    power: float = setting(1.0, "the prior's power of the amplitude, ν", 0.5, 8)
    decay: float = setting(2.5, "how fast the prior falls", 0.1, 10)

    steps_per_octave = 32, 32

    def gain(self, xi: Array, gamma: Array) -> Array:
        return _mode(gamma, self.power - 0.5, self.decay / np.sqrt(xi))


class MaximumLikelihood(GainRule):
    """The most likely amplitude. It never removes more than 6 dB."""

    citation = "McAulay & Malpass (1980), Speech enhancement using a soft-decision noise suppression filter"
    short_name = "ml"

    steps_per_octave = 0, 256

    def gain(self, xi: Array, gamma: Array) -> Array:
        return _mode(gamma, -0.5)


class SoftMaximumLikelihood(GainRule):
    """The most likely amplitude times the probability that speech is present."""

    citation = MaximumLikelihood.citation
    short_name = "ml-soft"
    weighs_presence = True

    absence: float = setting(0.5, ABSENCE, 0, 1)
    suppression: float | None = setting(
        None, "the linear SNR that speech is taken to have: about 5 in the paper; none uses xi", 0.1, 100
    )

    @property
    def steps_per_octave(self) -> tuple[int, int]:
        return (32, 32) if self.suppression is None else (0, 256)

    def gain(self, xi: Array, gamma: Array) -> Array:
        evidence = known_amplitude_evidence(self.suppression or xi, gamma)
        return _mode(gamma, -0.5) * posterior(evidence, self.absence)
