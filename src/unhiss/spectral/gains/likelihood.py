"""The evidence for speech in a bin: the logarithm of its likelihood with speech over that without."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, i0e, logit

from unhiss.base.compiled import kernel
from unhiss.base.samples import Array
from unhiss.gain_method import Estimate
from unhiss.spectral.formulas import exponential, logarithm, wiener
from unhiss.spectral.gains.bayesian import log_moment
from unhiss.spectral.gains.rule import GainRule
from unhiss.spectral.gains.table import look_up, tabulate

f32 = np.float32
Evidence = Callable[[Estimate], Array]

ABSENCE = "the prior probability that speech is absent"
_CERTAIN = 64.0  # in a chain, a bin's evidence counts up to this


def evidence(xi: Array, gamma: Array, shape: float = 1) -> Array:
    """For the prior of the Bayesian family (Fodor & Fingscheidt 2012). Shape 1 is Gaussian."""
    x = xi / (shape + xi) * gamma
    gaussian = x - shape * np.log1p(xi / shape)
    return gaussian if shape == 1 else gaussian + log_moment(shape, x) - log_moment(shape, np.zeros(1))


def known_amplitude_evidence(xi: Array | float, gamma: Array) -> Array:
    """For speech whose power is exactly `xi` times the noise's (McAulay & Malpass 1980)."""
    z = 2 * np.sqrt(xi * gamma)
    return z - xi + np.log(i0e(z))


def posterior(evidence: Array, absence: Array | float) -> Array:
    """The probability that speech is present. A chain's float32 (frames, bins) `evidence` is overwritten."""
    if evidence.dtype == np.float64:
        return expit(evidence - logit(absence))
    priors = absence if isinstance(absence, np.ndarray) else np.full((1, evidence.shape[1]), absence, f32)
    _posterior(evidence, priors)
    return evidence


def chain_evidence(shape: float | None) -> Evidence:
    """`evidence` for a chain, or with no shape `known_amplitude_evidence`."""
    table = None if shape == 1 else tabulate(_Squeezed(shape=shape))

    def read(estimate: Estimate) -> Array:
        if table is None:
            values = np.empty_like(estimate.xi)
            _gaussian_evidence(estimate.xi, estimate.gamma, values)
        else:
            values = look_up(table, estimate.xi, estimate.gamma)
            values -= 0.5
            values *= 2 * _CERTAIN
        return values

    return read


class _Squeezed(GainRule):
    """The evidence, mapped to the range of a gain so that a table holds it."""

    shape: float | None

    def gain(self, xi: Array, gamma: Array) -> Array:
        values = (
            known_amplitude_evidence(xi, gamma) if self.shape is None else evidence(xi, gamma, self.shape)
        )
        return 0.5 + values / (2 * _CERTAIN)


@kernel
def _gaussian_evidence(xi: Array, gamma: Array, values: Array) -> None:
    for t in range(len(values)):
        prior, observed, out = xi[t], gamma[t], values[t]
        for k in range(len(out)):
            out[k] = min(wiener(prior[k]) * observed[k] - logarithm(f32(1) + prior[k]), f32(_CERTAIN))


@kernel
def _posterior(evidence: Array, absence: Array) -> None:
    """`absence` has a row for each frame, or one for all."""
    for t in range(len(evidence)):
        row, prior = evidence[t], absence[min(t, len(absence) - 1)]
        for k in range(len(row)):
            odds, is_for = exponential(abs(row[k])), row[k] > 0
            present = (f32(1) - prior[k]) * (odds if is_for else f32(1))
            row[k] = present / (present + prior[k] * (f32(1) if is_for else odds))
