"""Rules for one real coefficient: a real or an imaginary part, or a coefficient of a DCT.

For them `gamma` is the coefficient's square over its own noise variance. In a chain the two parts of a bin
get their own gains, so the phase changes.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import erfcx, exprel

from unhiss.base.compiled import kernel
from unhiss.base.samples import Array
from unhiss.framing import Grid
from unhiss.gain_method import Estimate
from unhiss.settings import setting
from unhiss.spectral.gains.integrals import LogIntegral
from unhiss.spectral.gains.numerical import ByQuadrature
from unhiss.spectral.gains.rule import GainRule, Stage
from unhiss.spectral.gains.table import look_up, tabulate
from unhiss.spectral.power import TINY

f32 = np.float32
_MARTIN = (
    "Martin (2005), Speech enhancement based on minimum mean-square error estimation and supergaussian priors"
)
_PHASE_STEPS = 6
_FLAT = 100


class ComponentRule(GainRule):
    """Base of the rules for real coefficients."""

    steps_per_octave = 16, 16
    gains_per_bin = 2

    def layers(self, grid: Grid) -> Sequence[GainRule]:
        return [_WholeBin(rule=self, share=step / (2 * _PHASE_STEPS)) for step in range(_PHASE_STEPS + 1)]

    def steer(self, grid: Grid) -> Stage:
        def stage(estimate: Estimate) -> None:
            estimate.extra = np.empty_like(estimate.gamma)
            _phase_layer(estimate.spectrum.view(f32), estimate.extra)

        return stage

    def finish(self, grid: Grid) -> Stage:
        table = tabulate(self)

        def stage(estimate: Estimate) -> None:
            parts = estimate.spectrum.view(f32)
            xi, gamma = np.empty_like(parts), np.empty_like(parts)
            _split(parts, estimate.xi, estimate.gamma, xi, gamma)
            estimate.gain = look_up(table, xi, gamma)

        return stage


class _WholeBin(GainRule):
    """What the two gains do to a bin's amplitude, when the weaker part has `share` of its power."""

    rule: ComponentRule
    share: float

    def gain(self, xi: Array, gamma: Array) -> Array:
        table, prior = tabulate(self.rule), xi.astype(f32, order="C")
        shares = self.share, 1 - self.share
        return np.sqrt(
            sum(s * look_up(table, prior, (2 * s * gamma).astype(f32, order="C")) ** 2 for s in shares)
        )


class Laplacian(ComponentRule):
    """MMSE estimate of Laplacian speech in Gaussian noise."""

    citation = _MARTIN

    def gain(self, xi: Array, gamma: Array) -> Array:
        decay = np.sqrt(2 / xi)
        u = _off_zero(gamma, decay)
        gain = 1 - decay / u * np.tanh((_log_erfcx(decay - u) - _log_erfcx(decay + u)) / 2)
        # Far below the threshold that difference cancels, but the likelihood is flat over the whole prior.
        margin = np.maximum(decay - u, _FLAT)
        return np.where(margin > _FLAT, _flat_laplacian(margin, decay + u), gain)


def _flat_laplacian(low: Array, high: Array) -> Array:
    """Two terms of the expansion in 1 / low and 1 / high."""
    p, q = 1 / low, 1 / high
    return 2 * p * q * (1 - 3 * (p * p + q * q)) / (1 - p * p + p * q - q * q)


class Gamma(ComponentRule, ByQuadrature):
    """MMSE estimate of speech with the density ``|x|**(shape-1) exp(-c|x|)`` in Gaussian noise."""

    citation = _MARTIN
    short_name = "real-gamma"

    shape: float = setting(0.5, "the shape of the prior: 1 is Laplacian, less is peakier", 0.1, 4)

    def formula(self, xi: Array, gamma: Array, integral: LogIntegral) -> Array:
        shape = self.shape
        decay = np.sqrt(shape * (shape + 1) / xi)
        u = _off_zero(gamma, decay)
        sides = np.stack([decay - u, decay + u])
        mass, moment = integral(shape, sides, 0), integral(shape + 1, sides, 0)
        scaling = np.minimum(sides[0], 0) ** 2 / 2
        against = np.exp(mass[1] - mass[0] - scaling)
        return np.exp(moment[0] - mass[0]) * -np.expm1(moment[1] - moment[0] - scaling) / (u * (1 + against))


class LaplacianInLaplacian(ComponentRule):
    """MMSE estimate of Laplacian speech in Laplacian noise."""

    citation = _MARTIN
    short_name = "laplace-laplace"

    steps_per_octave = 64, 8  # with a high gamma it becomes a step at xi = 1

    def gain(self, xi: Array, gamma: Array) -> Array:
        # The published form, with the factor that makes it 0/0 at xi = 1 cancelled.
        speech, noise, u = np.sqrt(2 / xi), np.sqrt(2), np.sqrt(gamma)
        gap = (noise - speech) * u
        is_small = np.abs(gap) < 1e-4
        first = exprel(np.minimum(-gap, 500))
        second = np.where(is_small, 0.5 - gap / 6, (1 - first) / np.where(is_small, 1, gap))
        return noise * (1 + 2 * speech * u * second) / ((noise + speech) * (1 + speech * u * first))


def _off_zero(gamma: Array, decay: Array) -> Array:
    """The coefficient in noise deviations. The gains are 0/0 at zero, and flat around it."""
    return np.maximum(np.sqrt(gamma), 1e-4 * np.maximum(decay, 1))


def _log_erfcx(z: Array) -> Array:
    return np.where(z < -20, z * z / 2 + np.log(2), np.log(erfcx(np.maximum(z, -20) / np.sqrt(2))))


@kernel
def _phase_layer(parts: Array, layer: Array) -> None:
    for t in range(len(layer)):
        row, out = parts[t], layer[t]
        for k in range(len(out)):
            real, imaginary = row[2 * k] * row[2 * k], row[2 * k + 1] * row[2 * k + 1]
            out[k] = f32(2 * _PHASE_STEPS) * min(real, imaginary) / max(real + imaginary, TINY)


@kernel
def _split(parts: Array, xi: Array, gamma: Array, parts_xi: Array, parts_gamma: Array) -> None:
    for t in range(len(xi)):
        row, prior, posterior, out_xi, out_gamma = parts[t], xi[t], gamma[t], parts_xi[t], parts_gamma[t]
        for k in range(len(prior)):
            real, imaginary = row[2 * k] * row[2 * k], row[2 * k + 1] * row[2 * k + 1]
            scale = f32(2) * posterior[k] / max(real + imaginary, f32(1e-27))
            out_xi[2 * k], out_xi[2 * k + 1] = prior[k], prior[k]
            out_gamma[2 * k], out_gamma[2 * k + 1] = real * scale, imaginary * scale
