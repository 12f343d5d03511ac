"""Linear prediction of each bin from its own past, as steps for a kernel.

A complex row is (2, bins): real parts, then imaginary parts, so that loops vectorise. A `history` is a ring
of such rows, in which number `now` is written next. A `predictor` is a row for each earlier frame.
"""

import numpy as np

from unhiss.base.compiled import step
from unhiss.base.samples import Array
from unhiss.spectral.power import TINY

f32 = np.float32
_LOADING = f32(1 + 1e-6)


@step
def fit(history: Array, now: int, span: int, work: Array, predictor: Array) -> None:
    """Levinson-Durbin in every bin, on the biased autocorrelation of the `span` frames before `now`.

    `work` is space for twice the order in rows, and two more.
    """
    order = len(predictor)
    lags, previous, reflection = work[: order + 1], work[order + 1 : 2 * order + 1], work[-1]
    for lag in range(order + 1 if order else 0):
        _clear(lags[lag])
        for age in range(1, span - lag + 1):
            _add_product(lags[lag], history[now - age], history[now - age - lag], f32(1), f32(-1))
    error, real, imaginary = lags[0, 0], reflection[0], reflection[1]
    for k in range(len(error)):
        error[k] = _LOADING * error[k] + TINY
    for m in range(order):
        _copy(lags[m + 1], reflection)
        for i in range(m):
            _add_product(reflection, predictor[i], lags[m - i], f32(-1), f32(1))
            _copy(predictor[i], previous[i])
        for k in range(len(error)):
            real[k] /= error[k]
            imaginary[k] /= error[k]
            error[k] *= max(f32(1) - real[k] * real[k] - imaginary[k] * imaginary[k], f32(1e-6))
        for i in range(m):
            _add_product(predictor[i], reflection, previous[m - 1 - i], f32(-1), f32(-1))
        _copy(reflection, predictor[m])


@step
def predict(history: Array, now: int, predictor: Array, out: Array) -> None:
    _clear(out)
    for i in range(len(predictor)):
        _add_product(out, predictor[i], history[now - 1 - i], f32(1), f32(1))


@step
def _add_product(total: Array, left: Array, right: Array, sign: f32, right_sign: f32) -> None:
    """Add or subtract the product of complex (2, bins) rows. A `right_sign` of -1 conjugates `right`."""
    for k in range(total.shape[1]):
        a, b, c, d = left[0, k], left[1, k], right[0, k], right_sign * right[1, k]
        total[0, k] += sign * (a * c - b * d)
        total[1, k] += sign * (a * d + b * c)


@step
def _clear(rows: Array) -> None:
    for k in range(rows.shape[1]):
        rows[0, k] = rows[1, k] = 0


@step
def _copy(source: Array, rows: Array) -> None:
    for k in range(rows.shape[1]):
        rows[0, k], rows[1, k] = source[0, k], source[1, k]


@step
def energy(rows: Array, bins: int) -> f32:
    total = f32(0)
    for k in range(bins):
        total += rows[0, k] * rows[0, k] + rows[1, k] * rows[1, k]
    return total
