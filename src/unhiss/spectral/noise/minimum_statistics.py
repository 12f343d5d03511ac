"""Noise from the minima of the smoothed power."""

import dataclasses

import numpy as np

from unhiss.base.compiled import kernel, step
from unhiss.base.samples import Array
from unhiss.framing import Grid
from unhiss.settings import setting
from unhiss.spectral.formulas import ratio, toward
from unhiss.spectral.noise.recursion import as_track, close_subwindow
from unhiss.spectral.noise.tracker import NoiseTracker, Track

f32 = np.float32
_NONE_YET = f32(3e38)
_FEWEST_FRAMES = 4  # a sub-window needs inner frames to find a local minimum in
# The paper's factors of 0.7, 0.96, 0.3 and 0.8 at its hop of 16 ms, and the time for the power to fall.
_CORRECTION_S, _LONGEST_S, _SHORTEST_S, _VARIANCE_S, _FALL_S = 0.0449, 0.392, 0.0133, 0.0717, 0.064
# M(D) of Martin (2006), for the mean of the minimum of D frames.
_M = {1: 0, 2: 0.26, 5: 0.48, 8: 0.58, 10: 0.61, 15: 0.668, 20: 0.705, 30: 0.762, 40: 0.8, 60: 0.841}
_M |= {80: 0.865, 120: 0.89, 140: 0.9, 160: 0.91, 180: 0.92, 220: 0.93, 260: 0.935, 300: 0.94}
# The steadier the smoothed power, the faster the noise may rise.
_VARIANCE_CLASSES, _RISE_DB_PER_S = (0.03, 0.05, 0.06), (47, 31.4, 15.7, 4.1)


class MinimumStatistics(NoiseTracker):
    """The minimum of the optimally smoothed power, corrected for its bias. It needs no speech detector.

    The correction holds for frames that overlap by half, so with a shorter hop only those frames are used.
    """

    citation = (
        "Martin (2001), Noise power spectral density estimation based on optimal smoothing and minimum "
        "statistics"
    )
    short_name = "ms"

    window_s: float = setting(1.536, "the time over which the minimum is taken", 0.2, 5)
    subwindows: int = setting(8, "the window moves on in this many steps", 1, 32)

    def follow(self, grid: Grid, initial: Array) -> Track:
        stride = max(round(grid.size / 2 / grid.hop), 1)
        grid = dataclasses.replace(grid, hop=grid.hop * stride)
        length = max(grid.frames(self.window_s / self.subwindows), _FEWEST_FRAMES)
        ring = np.tile(initial, (max(round(self.window_s / grid.hop_s / length), 1), 1))
        spans = np.array([len(ring) * length, length])
        m = np.interp(spans, list(_M), list(_M.values()))
        memories = [*map(grid.memory, (_CORRECTION_S, _LONGEST_S, _SHORTEST_S, _VARIANCE_S))]
        rises = 10 ** (np.array(_RISE_DB_PER_S) * length * grid.hop_s / 10)
        # Rows: memories; the terms of (17); the highest rises; the exponent of (12) and the state of (10).
        constants = np.array(
            [memories, [*(2 * (spans - 1) * (1 - m)), *(2 * m)], rises, [-grid.hop_s / _FALL_S, 1, 0, 0]], f32
        )
        state = np.stack(
            [initial] * 3
            + [np.full_like(initial, value) for value in (0, _NONE_YET, _NONE_YET, 0)]
            + [initial]
        )
        return as_track(_track, state, ring, np.array([0, stride, length]), constants)


@kernel
def _track(power: Array, noise: Array, state: Array, ring: Array, counts: Array, constants: Array) -> None:
    """Equation numbers are those of Martin (2001)."""
    current, smoothed, latest, local, flagged = state[0], state[1], state[4], state[5], state[6]
    lowest = state[7]  # P_min_u, which becomes the estimate only inside a sub-window
    stride, length = counts[1], counts[2]
    window_slope, local_slope = constants[1, 0], constants[1, 1]
    window_offset, local_offset = constants[1, 2], constants[1, 3]
    variance = np.empty(len(current), f32)
    for t in range(len(power)):
        counts[0] += 1
        if counts[0] % stride == 0:
            frames = counts[0] // stride
            mean_variance = _smooth(power[t], state, constants, f32(1 / (14 * frames)), variance)
            margin = f32(1 + 2.12 * np.sqrt(mean_variance))
            # A minimum in the first or last frame of a sub-window may be part of a slope.
            is_inner, is_last = f32(frames % length > 1), frames % length == 0
            for k in range(len(current)):
                z, level = variance[k], margin * smoothed[k]
                unbiased = level * (f32(1) + window_slope * z / (f32(1) - window_offset * z))  # (17)
                locally = level * (f32(1) + local_slope * z / (f32(1) - local_offset * z))
                is_new = f32(unbiased < latest[k])
                latest[k] = min(latest[k], unbiased)
                # With conditions in place of these products, the tracker takes seven times as long.
                local[k] = max(is_new * locally, (f32(1) - is_new) * local[k])
                flagged[k] += is_new * (is_inner - flagged[k])
            if is_inner:
                for k in range(len(current)):
                    current[k] = lowest[k] = min(lowest[k], local[k])
            if is_last:
                close_subwindow(ring, frames // length, latest, lowest)
                variance_class = 0
                for limit in _VARIANCE_CLASSES:
                    variance_class += mean_variance >= limit
                _accept_local_minima(state, ring, constants[2, variance_class])
        out = noise[t]
        for k in range(len(out)):
            out[k] = current[k]


@step
def _smooth(power: Array, state: Array, constants: Array, least_variance: f32, variance: Array) -> float:
    """Update the smoothed power. Set `variance` to 1/Q_eq, and return its mean."""
    current, smoothed, mean, spread = state[0], state[1], state[2], state[3]
    correction_memory, longest = constants[0, 0], constants[0, 1]
    shortest, variance_memory = constants[0, 2], constants[0, 3]
    total_power = total_smoothed = total_noise = total_variance = f32(0)
    for k in range(len(power)):
        total_power += power[k]
        total_smoothed += smoothed[k]
        total_noise += current[k]
    fit = 1 / (1 + (np.float64(total_smoothed) / total_power - 1) ** 2)  # (9)
    constants[3, 1] += (1 - correction_memory) * (max(fit, 0.7) - constants[3, 1])  # (10)
    longest *= constants[3, 1]
    shortest = min(shortest, f32((np.float64(total_smoothed) / total_noise) ** constants[3, 0]))  # (12)
    for k in range(len(power)):
        excess = ratio(smoothed[k], current[k]) - f32(1)
        memory = max(longest / (f32(1) + excess * excess), shortest)  # (11)
        smoothed[k] = level = toward(smoothed[k], power[k], f32(1) - memory)  # (4)
        # (20) to (22), with the variance over the squared mean as the state: a power's square may overflow.
        memory = min(memory * memory, variance_memory)
        before = mean[k]
        mean[k] = after = toward(before, level, f32(1) - memory)
        shrink, deviation = min(before / after, f32(1e6)), max((level - before) / after, f32(-1e6))
        relative = memory * (spread[k] * shrink * shrink + (f32(1) - memory) * deviation * deviation)
        spread[k] = relative = min(max(relative, f32(1e-12)), f32(1e12))
        above = ratio(after, current[k])
        variance[k] = z = min(max(relative * above * above * f32(0.5), least_variance), f32(0.5))  # (23)
        total_variance += z
    return float(total_variance) / len(power)


@step
def _accept_local_minima(state: Array, ring: Array, highest_rise: f32) -> None:
    """Follow rising noise at once where the last sub-window had a true minimum not far above the estimate."""
    current, latest, local, flagged = state[7], state[4], state[5], state[6]
    for k in range(len(current)):
        flagged[k] *= f32((current[k] < local[k]) & (local[k] < highest_rise * current[k]))
        current[k] = local[k] if flagged[k] else current[k]
        latest[k] = _NONE_YET
    for i in range(len(ring)):
        row = ring[i]
        for k in range(len(row)):
            row[k] = max(row[k] * (f32(1) - flagged[k]), current[k] * flagged[k])
