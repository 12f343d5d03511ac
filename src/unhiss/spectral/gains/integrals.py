"""The one integral behind the rules whose priors have exponential tails."""

from collections.abc import Callable

import numpy as np
from scipy.special import i0e

from unhiss.base.samples import Array

LogIntegral = Callable[[float, Array, Array | float], Array]

_NODES = np.arange(-7.5, 3, 1 / 16)
_CHUNK = 256


def log_integral(a: float, z: Array, b: Array | float = 0) -> Array:
    """``ln ∫ t**(a-1) exp(-t²/2 - zt) i0e(bt) dt`` over t > 0, less z²/2 where z is negative.

    With b = 0 the integral is ``Γ(a) exp(z²/4) D(-a, z)``, whose parabolic cylinder function overflows.
    """
    return _log_peak(a, z) + _log_width(a, z, b)


def interpolated_log_integral(a: float, z: Array, b: Array | float = 0) -> Array:
    """The same to about 1e-4, and far quicker for as many points as a table has."""
    from scipy.ndimage import map_coordinates

    axes, places = [], []
    for values, spacing in [(np.arcsinh(z), 0.1)] + ([(np.log(b), 0.5)] if np.any(b) else []):
        first = values.min() - 8 * spacing  # a spline is poor near its ends
        axes.append(np.arange(first, values.max() + 8 * spacing, spacing))
        places.append(np.broadcast_to((values - first) / spacing, z.shape))
    nodes = np.meshgrid(*axes, indexing="ij")
    coarse = _log_width(a, np.sinh(nodes[0]), np.exp(nodes[1]) if np.any(b) else 0)
    return _log_peak(a, z) + map_coordinates(coarse, places, mode="mirror")


def _peak(a: float, z: Array) -> Array:
    """The t where ``t**a exp(-t²/2 - zt)`` is highest."""
    larger = (np.abs(z) + np.sqrt(z * z + 4 * a)) / 2
    return np.where(z < 0, larger, a / larger)


def _log_peak(a: float, z: Array) -> Array:
    t = _peak(a, z)
    return a * np.log(t) + np.where(z < 0, -((a / t) ** 2) / 2, t * t / 2 - a)


def _log_width(a: float, z: Array, b: Array | float) -> Array:
    """The integral over its peak value: trapezoids in ln t, which widen away from the peak."""
    peaks, bessel = _peak(a, z).reshape(-1, 1), np.broadcast_to(b, z.shape).reshape(-1, 1)
    widths = np.empty(z.size)
    for start in range(0, z.size, _CHUNK):
        rows = slice(start, start + _CHUNK)
        peak = peaks[rows]
        scale = 1 / np.sqrt(np.maximum(peak * peak + a, 1))
        shift = scale * np.sinh(_NODES)
        growth = np.expm1(shift)
        heights = np.exp(np.maximum(a * (shift - growth) - (peak * growth) ** 2 / 2, -600))
        if bessel[rows].any():
            heights *= i0e(bessel[rows] * peak * np.exp(np.maximum(shift, -600)))
        widths[rows] = scale[:, 0] * (heights @ np.cosh(_NODES)) * (_NODES[1] - _NODES[0])
    return np.log(widths).reshape(z.shape)
