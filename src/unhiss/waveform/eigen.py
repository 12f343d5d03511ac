"""Eigenvectors of many small pairs of symmetric matrices, where LAPACK's set-up costs more than its work.

The steps are the usual ones (Golub & Van Loan, Matrix Computations, 8.3 and 8.7), on whole rows.
"""

import math

import numpy as np

from unhiss.base.compiled import kernel, step
from unhiss.base.samples import Array

_NEGLIGIBLE, _MOST_SWEEPS = 1e-9, 60


def generalised(signal: Array, noise: Array) -> tuple[Array, Array]:
    """Values e, unsorted, and rows u with ``signal u = e noise u`` and ``u' noise u = 1``, for any stack."""
    shape, size = noise.shape, noise.shape[-1]
    rows, values = np.tile(np.eye(size), (noise.size // size**2, 1, 1)), np.empty(shape[:-1])
    _whiten(np.ascontiguousarray(noise).reshape(rows.shape), rows)
    whitened = rows @ signal.reshape(rows.shape) @ rows.swapaxes(1, 2)
    _diagonalise(whitened, rows, values.reshape(-1, size))
    return values, rows.reshape(shape)


@kernel
def _whiten(matrices: Array, rows: Array) -> None:
    """Turn each identity in `rows` into the inverse of its matrix's Cholesky factor."""
    size = matrices.shape[1]
    upper = np.empty((size, size))
    for m in range(len(matrices)):
        inverse = rows[m]
        for i in range(size):
            for k in range(size):
                upper[i, k] = matrices[m, i, k]
            for j in range(i):
                factor = upper[j, i]
                for k in range(size):
                    upper[i, k] -= factor * upper[j, k]
                    inverse[i, k] -= factor * inverse[j, k]
            scale = 1 / math.sqrt(upper[i, i])
            for k in range(size):
                upper[i, k] *= scale
                inverse[i, k] *= scale


@kernel
def _diagonalise(matrices: Array, rows: Array, values: Array) -> None:
    beside = np.zeros(matrices.shape[1])
    for m in range(len(matrices)):
        _reflect(matrices[m], rows[m], values[m], beside)
        _rotate(values[m], beside, rows[m])


@step
def _reflect(matrix: Array, rows: Array, diagonal: Array, beside: Array) -> None:
    """Householder's reduction to three diagonals. `rows` is reflected too."""
    size = len(matrix)
    normal, image, shadow = np.zeros(size), np.zeros(size), np.zeros(size)
    for i in range(size - 1):
        energy = 0.0
        for k in range(size):
            normal[k], image[k], shadow[k] = matrix[i, k] * (k > i), 0, 0
            energy += normal[k] * normal[k]
        diagonal[i], beside[i] = matrix[i, i], -math.copysign(math.sqrt(energy), normal[i + 1])
        if energy < 1e-200:
            continue
        weight = 1 / (energy - beside[i] * normal[i + 1])
        normal[i + 1] -= beside[i]
        for j in range(i + 1, size):
            factor = weight * normal[j]
            for k in range(size):
                image[k] += factor * matrix[j, k]
                shadow[k] += factor * rows[j, k]
        along = 0.0
        for k in range(size):
            along += image[k] * normal[k]
        for k in range(size):
            image[k] -= 0.5 * weight * along * normal[k]
        for j in range(i + 1, size):
            a, b = normal[j], image[j]
            for k in range(size):
                matrix[j, k] -= a * image[k] + b * normal[k]
            for k in range(size):
                rows[j, k] -= a * shadow[k]
    diagonal[-1] = matrix[-1, -1]


@step
def _rotate(diagonal: Array, beside: Array, rows: Array) -> None:
    """Implicit QR sweeps with Wilkinson's shift, until `beside` has vanished. `rows` is rotated too."""
    size = len(rows)
    for last in range(size - 1, 0, -1):
        for _ in range(_MOST_SWEEPS):
            first = last
            while first and abs(beside[first - 1]) > _NEGLIGIBLE * (
                1 + abs(diagonal[first - 1]) + abs(diagonal[first])
            ):
                first -= 1
            if first == last:
                break
            half, square = (diagonal[last - 1] - diagonal[last]) / 2, beside[last - 1] ** 2
            shift = diagonal[last] - square / (half + math.copysign(math.sqrt(half * half + square), half))
            x, bulge = diagonal[first] - shift, beside[first]
            for i in range(first, last):
                length = math.sqrt(x * x + bulge * bulge)
                cosine, sine = x / length, bulge / length
                if i > first:
                    beside[i - 1] = length
                spread = (diagonal[i + 1] - diagonal[i]) * sine + 2 * cosine * beside[i]
                diagonal[i] += sine * spread
                diagonal[i + 1] -= sine * spread
                x = beside[i] = cosine * spread - beside[i]
                if i + 1 < last:
                    bulge, beside[i + 1] = sine * beside[i + 1], cosine * beside[i + 1]
                for k in range(size):
                    a, b = rows[i, k], rows[i + 1, k]
                    rows[i, k], rows[i + 1, k] = cosine * a + sine * b, cosine * b - sine * a
