"""Whittaker's (1923) smoother: the x with the least Σ weights |x - values|² + stiffness Σ |differences|²."""

import functools

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded

from unhiss.base.compiled import kernel
from unhiss.base.samples import Array


@kernel
def smooth(values: Array, weights: Array, stiffness: Array) -> Array:
    """Each complex row, with first differences and a stiffness of its own."""
    rows, length = values.shape
    out, shares = np.empty((rows, length), np.complex128), np.empty((rows, length))
    weight, total = np.zeros(rows), np.zeros(rows, np.complex128)
    # Going forward, what is known so far loosens by the stiffness. The rows take turns, so none waits.
    for t in range(length):
        for row in range(rows):
            known, summed = weight[row] + weights[row, t], total[row] + weights[row, t] * values[row, t]
            tie = stiffness[row] * (1.0 if t + 1 < length else 1e-14)
            inverse = 1 / (known + tie)
            out[row, t], shares[row, t] = summed * inverse, tie * inverse
            weight[row], total[row] = known * shares[row, t], summed * shares[row, t]
    for row in range(rows):
        for t in range(length - 2, -1, -1):
            out[row, t] += shares[row, t] * out[row, t + 1]
    return out


def likeliest(values: Array, precisions: Array, stiffnesses: Array, order: int) -> Array:
    """One real row, with the stiffness that has the highest marginal likelihood.

    The weights are the values' inverse variances, and a stiffness is that of the differences.
    """
    root = cholesky_banded(_system(precisions, stiffnesses, order), lower=True, check_finite=False)
    targets = np.tile(precisions * values, len(stiffnesses))
    fits = cho_solve_banded((root, True), targets, check_finite=False).reshape(-1, len(values))
    misfit = (values - fits) ** 2 @ precisions + stiffnesses * (np.diff(fits, order) ** 2).sum(1)
    freedom = 2 * np.log(root[0]).reshape(fits.shape).sum(1) - (len(values) - order) * np.log(stiffnesses)
    return fits[np.argmin(misfit + freedom)]


def _system(weights: Array, stiffnesses: Array, order: int) -> Array:
    """The normal equations for each stiffness, one after the other in one banded matrix."""
    bands = _penalty(weights.shape[-1], order)[:, None] * stiffnesses[:, None]
    bands[0] = bands[0] * (1 + 1e-14) + weights  # loaded, for long stretches without weight
    return bands.reshape(order + 1, -1)


@functools.lru_cache(maxsize=16)
def _penalty(length: int, order: int) -> Array:
    """The diagonals of D'D, from the main one down, for differences D of this order."""
    taps = np.diff(np.eye(order + 1), order)[:, 0]
    diagonals = (
        np.convolve(np.ones(length - order), taps[d:] * taps[: len(taps) - d]) for d in range(order + 1)
    )
    return np.array([np.r_[diagonal, np.zeros(length - len(diagonal))] for diagonal in diagonals])
