"""All-pole models, s[t] = a_1 s[t-1] + ... + a_K s[t-K] + e[t], for any stack of frames, in float64.

A spectrum here is one-sided: its last axis runs evenly from 0 Hz to half the rate, both included.
"""

import functools

import numpy as np

from unhiss.base.compiled import kernel
from unhiss.base.samples import Array

_LOADING = 1e-9  # white noise this far down keeps the model of a pure tone stable


def usual_order(rate: float) -> int:
    """10 at 8 kHz and 16 at 16 kHz."""
    return round(4 + 0.75 * rate / 1000)


def autocorrelation(power: Array, order: int) -> Array:
    """Lags 0 to `order` of the inverse DFT of (..., bins) power. Lag 0 is the mean power."""
    return power @ _inverse_dft(power.shape[-1], order)


def levinson(correlation: Array) -> tuple[Array, Array]:
    """Coefficients (..., K) and variance of e (...), from lags 0 to K (Levinson 1947; Durbin 1960).

    >>> coefficients, variance = levinson(np.array([1, 0.5, 0.25]))
    >>> np.allclose(coefficients, [0.5, 0]), round(float(variance), 6)
    (True, 0.75)
    """
    *stack, lags = correlation.shape
    rows = np.ascontiguousarray(correlation, float).reshape(-1, lags)
    coefficients, variance = np.zeros((len(rows), lags - 1)), np.empty(len(rows))
    _levinson(rows, coefficients, variance)
    return coefficients.reshape(*stack, lags - 1), variance.reshape(stack)


def envelope(coefficients: Array, variance: Array | float, bins: int) -> Array:
    """The model's power spectrum, (..., bins)."""
    cosines, sines = _waves(bins, coefficients.shape[-1])
    real, imaginary = 1 - coefficients @ cosines[1:], coefficients @ sines[1:]
    return np.asarray(variance)[..., None] / (real * real + imaginary * imaginary)


def fit(power: Array, order: int) -> tuple[Array, Array]:
    """The coefficients and variance of the model nearest to (..., bins) power, in Itakura-Saito distance."""
    return levinson(autocorrelation(power, order))


def to_line_spectrum(coefficients: Array) -> Array:
    """The K line spectral frequencies of stable models, rising, in radians (Itakura 1975)."""
    order = coefficients.shape[-1]
    # The first rows of the companion matrices of A(z) ± z^-(K+1) A(1/z).
    padded = np.concatenate([coefficients, np.zeros((*coefficients.shape[:-1], 1))], axis=-1)
    mirrored = np.concatenate([coefficients[..., ::-1], -np.ones((*coefficients.shape[:-1], 1))], axis=-1)
    companions = np.zeros((*coefficients.shape[:-1], 2, order + 1, order + 1)) + np.eye(order + 1, k=-1)
    companions[..., 0, :] = np.stack([padded + mirrored, padded - mirrored], axis=-2)
    angles = np.abs(np.angle(np.linalg.eigvals(companions))).reshape(*coefficients.shape[:-1], 2 * order + 2)
    # The roots come in conjugate pairs, but for one at 0 and one at π.
    return np.sort(angles)[..., 1:-1:2]


def from_line_spectrum(frequencies: Array) -> Array:
    """The inverse of `to_line_spectrum`. Any rising frequencies between 0 and π give a stable model."""
    order = frequencies.shape[-1]
    delay = np.exp(-1j * np.linspace(0, np.pi, order + 2))
    factors = 1 - 2 * np.cos(frequencies)[..., None] * delay + delay**2
    even, odd = (1, 1 - delay**2) if order % 2 else (1 + delay, 1 - delay)
    response = (even * factors[..., ::2, :].prod(-2) + odd * factors[..., 1::2, :].prod(-2)) / 2
    return -np.fft.irfft(response)[..., 1 : order + 1]


@functools.lru_cache(maxsize=32)
def _waves(bins: int, order: int) -> tuple[Array, Array]:
    angles = np.outer(np.arange(order + 1), np.linspace(0, np.pi, bins))
    return np.cos(angles), np.sin(angles)


@functools.lru_cache(maxsize=32)
def _inverse_dft(bins: int, order: int) -> Array:
    weights = np.r_[0.5, np.ones(bins - 2), 0.5] / (bins - 1)
    return np.ascontiguousarray((_waves(bins, order)[0] * weights).T)


@kernel
def _levinson(correlation: Array, coefficients: Array, variance: Array) -> None:
    for t in range(len(correlation)):
        lags, model = correlation[t], coefficients[t]
        error = lags[0] * (1 + _LOADING)
        for order in range(len(model)):
            unexplained = lags[order + 1]
            for i in range(order):
                unexplained -= model[i] * lags[order - i]
            if abs(unexplained) >= error:  # silence, or lags that no signal has
                break
            reflection = unexplained / error
            for i in range((order + 1) // 2):
                near, far = model[i], model[order - 1 - i]
                model[i], model[order - 1 - i] = near - reflection * far, far - reflection * near
            model[order] = reflection
            error *= 1 - reflection * reflection
        variance[t] = error
