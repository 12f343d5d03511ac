"""Bayesian estimators of the spectral amplitude A: one formula, with three parameters.

The prior is ``A**(2 shape - 1) exp(-shape A² / speech power)``, the noise is Gaussian, and the cost is
``A**weight (A**order - estimate**order)²``. Then ``estimate**order = E[A**(weight + order)] / E[A**weight]``.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import lambertw, loggamma

from unhiss.base.samples import Array
from unhiss.errors import InputError
from unhiss.framing import SPEECH_BAND_HZ, Grid
from unhiss.gain_method import Estimate
from unhiss.settings import setting
from unhiss.spectral.gains.rule import FrameSteered, GainRule, Stage

SHAPE = "the shape of the speech prior: 1 is Gaussian, less is peakier"
_WEIGHT = "the power of the amplitude that weights the error; a lower one removes more"
_ORDER = "the power of the amplitude that is estimated: 0 is the logarithm"
_SERIES_END = 50


def log_moment(a: complex, x: Array) -> Array:
    """``ln(Γ(a) M(a, 1, x)) - x``, with Kummer's function M, which itself overflows near x = 700."""
    result = np.empty(x.shape, type(a * 1.0))
    is_near = x <= _SERIES_END
    near, far = x[is_near], x[~is_near]
    i = np.arange(1, 41 + int(2.4 * near.max(initial=0)))
    result[is_near] = loggamma(a) - near + np.log(_series((a + i - 1) / i**2, near))
    i = np.arange(1, 21)
    result[~is_near] = (a - 1) * np.log(far) + np.log(_series((i - a) ** 2 / i, 1 / far))
    return result


def _series(ratios: Array, x: Array) -> Array:
    """The sum of the terms 1, r₁x, r₁r₂x², ..."""
    total = np.ones(x.shape, ratios.dtype)
    for ratio in ratios[::-1]:
        total *= x
        total *= ratio
        total += 1
    return total


class _Family(GainRule):
    @property
    def parameters(self) -> tuple[float, float, float]:
        """Shape, weight and order."""
        raise NotImplementedError

    def check(self) -> None:
        shape, weight, order = self.parameters
        if 2 * shape + weight + min(order, 0) < 0.02:
            raise InputError(
                f"{type(self).__name__} has no finite estimate with shape {shape:g}, weight {weight:g} and "
                f"order {order:g}: 2 * shape + weight must be above 0, and above -order, by at least 0.02"
            )

    @property
    def prior_shape(self) -> float:
        return self.parameters[0]

    @property
    def cost_order(self) -> float:
        return self.parameters[2]

    @property
    def steps_per_octave(self) -> tuple[int, int]:
        shape, weight, order = self.parameters
        # The smaller this is, the more the rule is a switch.
        softness = shape + weight / 2 + order / 4
        return (8, 8) if softness >= 0.3 else (16, 16) if softness >= 0.1 else (32, 32)

    def gain(self, xi: Array, gamma: Array) -> Array:
        share = xi / (self.prior_shape + xi)
        return share * self._over_share(share * gamma)

    def sample(self, xi: Array, gamma: Array) -> Array:
        share = (xi / (self.prior_shape + xi))[:, None]
        log_x = np.log(share) + np.log(gamma)
        nodes = np.linspace(log_x[0, 0], log_x[-1, -1], 6 * len(gamma))
        return share * np.interp(log_x, nodes, self._over_share(np.exp(nodes)))

    def _over_share(self, x: Array) -> Array:
        shape, weight, order = self.parameters
        m = shape + weight / 2
        if abs(order) < 1e-5:
            # The difference becomes a derivative, which a tiny imaginary step gives without cancellation.
            slope = log_moment(complex(m + order / 4, 1e-20), x).imag / 2e-20
        else:
            slope = (log_moment(m + order / 2, x) - log_moment(m, x)) / order
        return np.exp(slope) / np.sqrt(x)


class Bayesian(_Family):
    """The whole family: any prior shape, error weight and order."""

    citation = "Plourde & Champagne (2008); Breithaupt, Krawczyk & Martin (2008); Hendriks et al. (2009)"
    short_name = "bayes"

    shape: float = setting(0.5, SHAPE, 0.01, 8)
    weight: float = setting(0.0, _WEIGHT, -4, 4)
    order: float = setting(0.5, _ORDER, -4, 4)

    @property
    def parameters(self) -> tuple[float, float, float]:
        return self.shape, self.weight, self.order


class SpectralAmplitude(_Family):
    """MMSE estimate of the short-time spectral amplitude (STSA)."""

    citation = (
        "Ephraim & Malah (1984), Speech enhancement using a minimum mean-square error short-time "
        "spectral amplitude estimator"
    )
    short_name = "stsa"
    parameters = 1, 0, 1


class LogSpectralAmplitude(_Family):
    """MMSE estimate of the logarithm of the amplitude (LSA)."""

    citation = (
        "Ephraim & Malah (1985), Speech enhancement using a minimum mean-square error log-spectral "
        "amplitude estimator"
    )
    short_name = "lsa"
    parameters = 1, 0, 0


class SpectralPower(_Family):
    """MMSE estimate of the power, which also minimises the Itakura-Saito distance."""

    citation = "Wolfe & Godsill (2003); Loizou (2005)"
    short_name = "itakura-saito"
    parameters = 1, 0, 2


class BetaOrder(_Family):
    """MMSE estimate of any power of the amplitude."""

    citation = "You, Koh & Rahardja (2005), β-order MMSE spectral amplitude estimation for speech enhancement"

    order: float = setting(0.5, _ORDER, -1.98, 4)

    @property
    def parameters(self) -> tuple[float, float, float]:
        return 1, 0, self.order


class WeightedEuclidean(_Family):
    """Weights the squared error by a power of the amplitude, since noise is heard between the peaks."""

    citation = (
        "Loizou (2005), Speech enhancement based on perceptually motivated Bayesian estimators of the "
        "magnitude spectrum"
    )

    weight: float = setting(-1.0, _WEIGHT, -1.98, 4)

    @property
    def parameters(self) -> tuple[float, float, float]:
        return 1, self.weight, 1


class WeightedCosh(_Family):
    """Minimises the cosh distance, weighted by a power of the amplitude. A weight of 0 is plain cosh."""

    citation = WeightedEuclidean.citation
    short_name = "cosh"

    weight: float = setting(-0.5, _WEIGHT, -0.98, 4)

    @property
    def parameters(self) -> tuple[float, float, float]:
        return 1, self.weight - 1, 2


class GeneralizedGamma(_Family):
    """MMSE amplitude under a generalized gamma prior with exponent 2. `GammaAmplitude` has exponent 1."""

    citation = "Andrianakis & White (2006); Erkelens, Hendriks, Heusdens & Jensen (2007)"
    short_name = "gengamma"

    shape: float = setting(0.3, SHAPE, 0.01, 8)

    @property
    def parameters(self) -> tuple[float, float, float]:
        return self.shape, 0, 1


class WeightedLikelihoodRatio(GainRule):
    """Minimises ``(A - estimate) ln(A / estimate)``, and lies between STSA and LSA."""

    citation = WeightedEuclidean.citation
    short_name = "wlr"

    def gain(self, xi: Array, gamma: Array) -> Array:
        return self._between(SpectralAmplitude().gain(xi, gamma), LogSpectralAmplitude().gain(xi, gamma))

    def sample(self, xi: Array, gamma: Array) -> Array:
        return self._between(SpectralAmplitude().sample(xi, gamma), LogSpectralAmplitude().sample(xi, gamma))

    def _between(self, stsa: Array, lsa: Array) -> Array:
        return stsa / lambertw(np.e * stsa / lsa).real


class AdaptiveOrder(FrameSteered):
    """The β-order rule with an order from 0.001 to 4 that rises with the frame's SNR."""

    citation = BetaOrder.citation
    snr_nodes_db = np.linspace(-7, 9, 9)

    def at(self, snr_db: float) -> BetaOrder:
        return BetaOrder(order=min(max(0.25 * snr_db + 1.75, 0.001), 4))

    def frame_snr(self, noisy: Array, noise: Array) -> Array:
        return np.maximum(noisy / noise - 1, 1e-3)


class Auditory(GainRule):
    """The weighted β-order rule, set by frequency as the ear compresses and masks.

    Called on arrays, it is ``at(1000)``.
    """

    citation = (
        "Plourde & Champagne (2008), Auditory-based spectral amplitude estimators for speech enhancement"
    )

    def at(self, hertz: float, top_hz: float = SPEECH_BAND_HZ) -> Bayesian:
        """The plain rule for one frequency. In a chain `top_hz` is half the rate, up to 8 kHz."""
        hertz = min(hertz, top_hz)
        order = 1 - 0.8 * np.log1p(hertz / 165.4) / np.log1p(top_hz / 165.4)
        return Bayesian(shape=1, weight=np.interp(hertz, [2000, top_hz], [-1, -1.8]), order=order)

    def gain(self, xi: Array, gamma: Array) -> Array:
        return self.at(1000).gain(xi, gamma)

    def layers(self, grid: Grid) -> Sequence[GainRule]:
        nodes = self._nodes_hz(grid)
        return [self.at(hertz, nodes[-1]) for hertz in nodes]

    def steer(self, grid: Grid) -> Stage:
        nodes = self._nodes_hz(grid)
        layer = np.interp(np.log1p(grid.frequencies / 165.4), np.log1p(nodes / 165.4), np.arange(len(nodes)))
        layer = layer.astype(np.float32)

        def stage(estimate: Estimate) -> None:
            estimate.extra = np.tile(layer, (len(estimate.gamma), 1))

        return stage

    def _nodes_hz(self, grid: Grid) -> Array:
        top = min(grid.rate / 2, SPEECH_BAND_HZ)
        # They crowd towards the top, where the gain falls fastest.
        return np.concatenate([[0, 220, 750], top - (top - 2000) * np.linspace(1, 0, 13) ** 1.4])
