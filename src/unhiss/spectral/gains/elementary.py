"""Wiener filters, spectral subtraction, and other rules of one line."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import hyp2f1

from unhiss.base.samples import Array
from unhiss.errors import InputError
from unhiss.settings import setting
from unhiss.spectral.gains.bayesian import SpectralAmplitude
from unhiss.spectral.gains.rule import FrameSteered, GainRule

_SPECTRAL_FLOOR = "the least that is left, as a share of the noise"


class Wiener(GainRule):
    """``(xi / (xi + over_subtraction)) ** power``: the Wiener filter and its parametric form."""

    citation = "Lim & Oppenheim (1979), Enhancement and bandwidth compression of noisy speech"

    over_subtraction: float = setting(1.0, "how many times the noise is counted", 0, 100)
    power: float = setting(1.0, "the exponent; 0.5 gives the square-root filter", 0, 8)

    steps_per_octave = 32, 0

    def gain(self, xi: Array, gamma: Array) -> Array:
        return (xi / (xi + self.over_subtraction)) ** self.power


def subtract(
    gamma: Array, exponent: float, over_subtraction: Array | float, spectral_floor: Array | float
) -> Array:
    noise = gamma ** (-exponent / 2)
    return np.maximum(1 - noise * over_subtraction, noise * spectral_floor) ** (1 / exponent)


class SpectralSubtraction(GainRule):
    """Subtracts the noise from a power of the amplitude. The defaults are Boll's rule."""

    citation = "Boll (1979), Suppression of acoustic noise in speech using spectral subtraction"
    short_name = "subtraction"

    exponent: float = setting(1.0, "1 subtracts amplitudes, 2 powers", 0.1, 4)
    over_subtraction: float = setting(1.0, "how many times the noise is subtracted", 0, 100)
    spectral_floor: float = setting(0.0, _SPECTRAL_FLOOR, 0, 1)

    steps_per_octave = 0, 128

    def gain(self, xi: Array, gamma: Array) -> Array:
        return subtract(gamma, self.exponent, self.over_subtraction, self.spectral_floor)


class Berouti(FrameSteered):
    """Power subtraction that subtracts more in frames with a low SNR, and leaves a floor of noise."""

    citation = "Berouti, Schwartz & Makhoul (1979), Enhancement of speech corrupted by acoustic noise"
    # Closest where the factor is small, since the corner of the rule moves with its logarithm.
    snr_nodes_db = (4 - np.geomspace(4.75, 1, 65)) / 0.15

    over_subtraction: float = setting(4.0, "the factor at 0 dB SNR; it falls to 1 at 20 dB", 1, 10)
    spectral_floor: float = setting(0.01, _SPECTRAL_FLOOR, 0, 1)

    def at(self, snr_db: float) -> SpectralSubtraction:
        factor = 1 + (self.over_subtraction - 1) * (1 - min(max(snr_db, -5), 20) / 20)
        return SpectralSubtraction(exponent=2, over_subtraction=factor, spectral_floor=self.spectral_floor)


class LinearAmplitude(GainRule):
    """The MMSE amplitude among estimates that are linear in the noisy amplitude."""

    citation = "Hendriks & Heusdens (2010)"

    steps_per_octave = 32, 0

    def gain(self, xi: Array, gamma: Array) -> Array:
        wiener = xi / (1 + xi)
        return np.pi / 4 * np.sqrt(wiener) * hyp2f1(-0.5, -0.5, 1, wiener)


class MagnitudeSquared(GainRule):
    """The MMSE power, if the powers of speech and noise are exponential and simply add."""

    citation = "Lu & Loizou (2011)"

    steps_per_octave = 128, 8  # with a high gamma it becomes a step at xi = 1

    def gain(self, xi: Array, gamma: Array) -> Array:
        z = gamma * (1 - xi) / xi
        is_small = np.abs(z) < 1e-4
        safe = np.where(is_small, 1, z)
        return np.sqrt(np.where(is_small, 0.5 - z / 12, 1 / safe - 1 / np.expm1(np.minimum(safe, 700))))


class NoiseAmplitude(GainRule):
    """Where both SNRs are below 0 dB, estimates the noise's amplitude with `rule` and subtracts it.

    The noise estimate is the published one. The subtraction is our reconstruction.
    """

    citation = "Lu & Loizou (2010)"

    rule: GainRule = setting(SpectralAmplitude(), "the rule for the noise, and elsewhere for the speech")

    steps_per_octave = 16, 16

    def check(self) -> None:
        if self.rule.weighs_presence:
            raise InputError(
                "noise is never absent, so its amplitude needs a rule that doesn't weigh presence"
            )
        if type(self.rule).layers is not GainRule.layers:
            raise InputError("the noise's amplitude needs a rule that depends on a bin's xi and gamma alone")

    def noise_gain(self, xi: ArrayLike, gamma: ArrayLike) -> Array:
        """The noise's amplitude over the noisy one: `rule` with the roles of speech and noise swapped."""
        return self.rule(np.divide(1, xi), np.divide(gamma, xi))

    def gain(self, xi: Array, gamma: Array) -> Array:
        rest = np.maximum(1 - self.noise_gain(xi, gamma), 0)
        return np.where((xi < 1) & (gamma < 1), rest, self.rule.gain(xi, gamma))
