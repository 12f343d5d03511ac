"""Amplitude estimators that have no closed form in stable functions."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from unhiss.base.samples import Array
from unhiss.errors import InputError
from unhiss.framing import Grid
from unhiss.settings import setting
from unhiss.spectral.gains.bayesian import SHAPE
from unhiss.spectral.gains.integrals import LogIntegral, interpolated_log_integral, log_integral
from unhiss.spectral.gains.rule import GainRule, evaluate


class ByQuadrature(GainRule):
    """Base of the rules that are ratios of `log_integral`, which their tables interpolate."""

    def formula(self, xi: Array, gamma: Array, integral: LogIntegral) -> Array:
        raise NotImplementedError

    def gain(self, xi: Array, gamma: Array) -> Array:
        return self.formula(xi, gamma, log_integral)

    def sample(self, xi: Array, gamma: Array) -> Array:
        return self.formula(xi[:, None], gamma, interpolated_log_integral)


class GammaAmplitude(ByQuadrature):
    """MMSE amplitude under a generalized gamma prior with exponent 1: ``A**(shape-1) exp(-cA)``."""

    citation = "Erkelens, Hendriks, Heusdens & Jensen (2007)"

    shape: float = setting(1.0, "the shape of the prior: 1 is exponential, less is peakier", 0.1, 8)

    steps_per_octave = 16, 16

    def formula(self, xi: Array, gamma: Array, integral: LogIntegral) -> Array:
        shape, noisy = self.shape, np.sqrt(2 * gamma)
        z = np.sqrt(shape * (shape + 1) / (2 * xi)) - noisy
        return np.exp(integral(shape + 1, z, noisy) - integral(shape, z, noisy)) / noisy


class ModifiedItakuraSaito(ByQuadrature):
    """``ln E[exp(A)]``, which penalises too low an amplitude more than too high a one.

    As published it depends on the level of the signal. Here the noise sets the unit of A.
    """

    citation = "Loizou (2005)"
    short_name = "mis"

    noise_amplitude: float = setting(
        1.0, "the noise's amplitude in the unit of A; near 0 the rule is STSA", 0.01, 10
    )

    def formula(self, xi: Array, gamma: Array, integral: LogIntegral) -> Array:
        noisy, unit = np.sqrt(gamma), np.sqrt(xi / (2 * (1 + xi)))
        b, tilt = 2 * noisy * unit, self.noise_amplitude * unit
        log_mean = tilt * (b + tilt / 2) + integral(2, -b - tilt, b) - integral(2, -b, b)
        return log_mean / (self.noise_amplitude * noisy)


class PhaseAware(GainRule):
    """The amplitude, given how far the clean phase lies from the noisy one. For arrays only."""

    citation = "Gerkmann & Krawczyk (2013), MMSE-optimal spectral amplitude estimation given the STFT-phase"

    shape: float = setting(0.5, SHAPE, 0.05, 8)
    order: float = setting(0.5, "the power of the amplitude that is estimated", 0.01, 4)

    def __call__(self, xi: ArrayLike, gamma: ArrayLike, phase_difference: ArrayLike = 0) -> Array:
        """The gain; `phase_difference` is in radians."""
        return evaluate(self.gain, xi, gamma, phase_difference)

    def gain(self, xi: Array, gamma: Array, phase_difference: Array | float = 0) -> Array:
        share = xi / (self.shape + xi)
        z = -np.sqrt(2 * share * gamma) * np.cos(phase_difference)
        log_ratio = log_integral(2 * self.shape + self.order, z) - log_integral(2 * self.shape, z)
        return np.sqrt(share / (2 * gamma)) * np.exp(log_ratio / self.order)

    def layers(self, grid: Grid) -> Sequence[GainRule]:
        raise InputError(
            "the phase-aware rule needs the clean phase, which no part of a chain estimates: "
            "call it on arrays, or use gain=bayesian"
        )
