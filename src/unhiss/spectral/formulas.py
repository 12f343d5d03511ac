"""Formulas that kernels share, in forms that let a loop vectorise: a call to exp or log would not."""

import numpy as np

from unhiss.base.compiled import step
from unhiss.base.samples import Array

f32 = np.float32
HIGHEST_SNR = f32(1e10)


@step
def exponential(x: f32) -> f32:
    """exp(x) for x ≥ 0, within 0.2 % up to 5. Beyond, it falls short, and from 32 on it stays at 3.3e13."""
    y = min(x, f32(32)) * f32(1 / 16)
    result = f32(1) + y * (f32(1) + y * (f32(1 / 2) + y * (f32(1 / 6) + y * f32(1 / 24))))
    for _ in range(4):
        result *= result
    return result


@step
def logarithm(x: f32) -> f32:
    """ln(x) for a positive, normal x, within 2e-4."""
    bits = f32(x).view(np.int32)
    mantissa = np.int32(bits & 0x7FFFFF | 0x3F800000).view(f32)
    s = (mantissa - f32(1)) / (mantissa + f32(1))
    octaves = f32(np.int32((bits >> 23) - 127))
    return octaves * f32(0.69314718) + s * (f32(2) + s * s * (f32(2 / 3) + s * s * f32(2 / 5)))


@step
def ratio(power: f32, noise: f32) -> f32:
    """An SNR that is safe to square."""
    return min(power / noise, HIGHEST_SNR)


@step
def toward(mean: f32, value: f32, pace: f32) -> f32:
    """A step of a recursive mean of powers. It stays positive even if `pace` rounds to 1."""
    return max(mean + pace * (value - mean), min(mean, value))


@step
def wiener(xi: f32) -> f32:
    return xi / (f32(1) + xi)


@step
def decision_directed(last: f32, gamma: f32, memory: f32, floor: f32) -> f32:
    """The a priori SNR, from the last frame's estimate of the speech power over the noise power."""
    return max(memory * last + (f32(1) - memory) * max(gamma - f32(1), f32(0)), floor)


@step
def expected_power(xi: f32, gamma: f32) -> f32:
    """The mean of the speech power given the noisy bin, over the noise power."""
    gain = wiener(xi)
    return gain * (f32(1) + gain * gamma)


@step
def lsa_power(xi: f32, gamma: f32) -> f32:
    """The square of the log-spectral amplitude estimate, over the noise power, within 0.05 %."""
    gain = wiener(xi)
    v = gain * gamma
    # A fit to v exp(E1(v)) - v, which falls from exp(-Euler's constant) to zero.
    u = min(v, f32(100))
    return gain * (
        v + f32(0.561459) / (f32(1) + u * (f32(0.773019) + u * (f32(0.422525) + u * u * f32(0.088352))))
    )


@step
def smooth_row(row: Array, out: Array) -> None:
    """Weights ¼ ½ ¼ over one frame's bins, mirrored at the edges."""
    middle, above, inner = row[1:], row[2:], out[1:]
    for k in range(len(above)):
        inner[k] = f32(0.5) * middle[k] + f32(0.25) * (row[k] + above[k])
    out[0], out[-1] = f32(0.5) * (row[0] + row[1]), f32(0.5) * (row[-2] + row[-1])
