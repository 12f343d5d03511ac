"""Minima-controlled recursive averaging, and its improved form."""

import functools

import numpy as np

from unhiss.base.compiled import kernel, step
from unhiss.base.samples import Array
from unhiss.framing import Grid
from unhiss.settings import setting
from unhiss.spectral.formulas import (
    decision_directed,
    exponential,
    lsa_power,
    ratio,
    smooth_row,
    toward,
    wiener,
)
from unhiss.spectral.noise.opening import Opening
from unhiss.spectral.noise.recursion import as_track, close_subwindow
from unhiss.spectral.noise.tracker import NoiseTracker, Track

f32 = np.float32
_NEGLIGIBLE = f32(1e-6)  # a smaller probability becomes zero, before it can decay to a denormal

# IMCRA's constants, with the paper's symbols.
_SUBWINDOWS = 8  # U
_MINIMUM_BIAS = f32(1.66)  # B_min
_ROUGH_LIMIT, _FINE_LIMIT, _SMOOTHED_LIMIT = f32(4.6), f32(3), f32(1.67)  # γ0, γ1, ζ0
_AVERAGE_BIAS = f32(1.47)  # β
_SNR_MEMORY, _SNR_FLOOR = f32(0.92), f32(10**-2.5)


class MCRA(NoiseTracker):
    """Minima-controlled recursive averaging: averages a bin while it is near its recent minimum.

    The time constants are the paper's factors of 0.95, 0.8 and 0.2 at its hop of 8 ms.
    """

    citation = (
        "Cohen & Berdugo (2002), Noise estimation by minima controlled recursive averaging for robust "
        "speech enhancement"
    )

    window_s: float = setting(1.0, "minima are taken over one to two times this", 0.1, 30)
    threshold_db: float = setting(6.99, "how far above its minimum a bin counts as speech", 1, 30)
    smoothing_s: float = setting(0.156, "time constant of the noise estimate", 0.001, 10)
    power_smoothing_s: float = setting(0.036, "time constant of the power whose minimum is taken", 0.001, 10)
    presence_smoothing_s: float = setting(0.005, "time constant of the probability of speech", 0.001, 10)

    def follow(self, grid: Grid, initial: Array) -> Track:
        clock = np.zeros(1, int)
        return _timed(self._recursion(grid, initial, clock), clock)

    def begin(self, grid: Grid) -> Track:
        # As in the paper, windows count from the first frame, however long the opening takes.
        clock = np.zeros(1, int)
        return _timed(Opening(grid, functools.partial(self._recursion, clock=clock)), clock)

    def _recursion(self, grid: Grid, initial: Array, clock: Array) -> Track:
        times = self.smoothing_s, self.power_smoothing_s, self.presence_smoothing_s
        constants = np.array(
            [10 ** (self.threshold_db / 10), *(1 - grid.memory(time) for time in times)], f32
        )
        state = np.stack([initial, initial, initial, initial, np.ones_like(initial)])
        window = np.array([max(int(self.window_s / grid.hop_s + 1e-6), 1)])
        return as_track(_mcra, state, clock, window, constants)


class IMCRA(NoiseTracker):
    """Improved MCRA: a second search for minima leaves out speech, and a soft decision steers the average.

    The time constants are the paper's factors of 0.85 and 0.9 at its hop of 8 ms. Its thresholds and
    bias factors hold for these defaults.
    """

    citation = (
        "Cohen (2003), Noise spectrum estimation in adverse environments: improved minima controlled "
        "recursive averaging"
    )

    window_s: float = setting(0.96, "the time over which each of the two minima is taken", 0.1, 30)
    smoothing_s: float = setting(0.049, "time constant of the noise estimate", 0.001, 10)
    power_smoothing_s: float = setting(0.076, "time constant of the power whose minimum is taken", 0.001, 10)

    def follow(self, grid: Grid, initial: Array) -> Track:
        constants = 1 - np.array([grid.memory(self.smoothing_s), grid.memory(self.power_smoothing_s)], f32)
        # For each search: the smoothed power; its minimum overall, in this sub-window and in earlier ones.
        searches = np.tile(initial, (2, 3 + _SUBWINDOWS, 1))
        counts = np.array([0, max(grid.frames(self.window_s), _SUBWINDOWS)])
        return as_track(_imcra, np.stack([initial, 0 * initial]), searches, counts, constants)


def _timed(track: Track, clock: Array) -> Track:
    """Keeps `clock` at the number of frames up to the end of the block that `track` is given."""

    def timed(power: Array) -> Array:
        clock[0] += len(power)
        return track(power)

    return timed


@kernel
def _mcra(power: Array, noise: Array, state: Array, clock: Array, window: Array, constants: Array) -> None:
    current, smoothed, lowest, latest, absence = state[0], state[1], state[2], state[3], state[4]
    threshold, pace, power_pace, absence_pace = constants[0], constants[1], constants[2], constants[3]
    for t in range(len(power)):
        row, out = power[t], noise[t]
        smooth_row(row, out)
        is_restart = (clock[0] - len(power) + t + 1) % window[0] == 0
        for k in range(len(row)):
            smoothed[k] = level = toward(smoothed[k], out[k], power_pace)
            least = min(latest[k], level)
            lowest[k] = least if is_restart else min(lowest[k], level)
            latest[k] = level if is_restart else least
        for k in range(len(row)):
            absent = toward(absence[k], f32(smoothed[k] <= threshold * lowest[k]), absence_pace)
            absence[k] = absent = absent if absent > _NEGLIGIBLE else f32(0)
            out[k] = current[k]
            current[k] = toward(current[k], row[k], pace * absent)


@kernel
def _imcra(
    power: Array, noise: Array, state: Array, searches: Array, counts: Array, constants: Array
) -> None:
    current, speech = state[0], state[1]
    rough, rough_lowest, fine, fine_lowest = searches[0, 0], searches[0, 1], searches[1, 0], searches[1, 1]
    pace, power_pace = constants[0], constants[1]
    work = np.empty((4, len(current)), f32)
    quiet, kept, share, mean = work[0], work[1], work[2], work[3]
    for t in range(len(power)):
        row, out = power[t], noise[t]
        smooth_row(row, mean)
        _search(mean, searches[0], power_pace)
        for k in range(len(row)):
            floor = _MINIMUM_BIAS * rough_lowest[k]
            is_quiet = (row[k] < _ROUGH_LIMIT * floor) & (rough[k] < _SMOOTHED_LIMIT * floor)
            quiet[k], kept[k] = f32(is_quiet), row[k] * f32(is_quiet)
        smooth_row(quiet, share)
        smooth_row(kept, mean)
        for k in range(len(row)):
            held, found = fine[k], mean[k] / max(share[k], f32(0.25))
            mean[k] = found if share[k] > 0 else held
        _search(mean, searches[1], power_pace)
        for k in range(len(row)):
            floor = _MINIMUM_BIAS * fine_lowest[k]
            prior = (_FINE_LIMIT - row[k] / floor) / (_FINE_LIMIT - f32(1))
            share[k] = min(max(prior, f32(0)), f32(1)) if rough[k] < _SMOOTHED_LIMIT * floor else f32(0)
        for k in range(len(row)):
            out[k] = level = current[k]
            gamma = ratio(row[k], level)
            xi = decision_directed(speech[k], gamma, _SNR_MEMORY, _SNR_FLOOR)
            speech[k] = lsa_power(xi, gamma)
            against = share[k] * (f32(1) + xi)
            absent = against / (against + (f32(1) - share[k]) * exponential(wiener(xi) * gamma))
            current[k] = toward(level, _AVERAGE_BIAS * row[k], pace * absent)
        counts[0] += 1
        # Sub-windows differ by a frame in length, so that the window has its length at any hop.
        closed, into_next = divmod(counts[0] * _SUBWINDOWS, counts[1])
        if into_next < _SUBWINDOWS:
            for i in range(2):
                smoothed, lowest, latest = searches[i, 0], searches[i, 1], searches[i, 2]
                close_subwindow(searches[i, 3:], closed, latest, lowest)
                for k in range(len(row)):
                    latest[k] = smoothed[k]


@step
def _search(power: Array, search: Array, pace: f32) -> None:
    smoothed, lowest, latest = search[0], search[1], search[2]
    for k in range(len(power)):
        smoothed[k] = level = toward(smoothed[k], power[k], pace)
        lowest[k], latest[k] = min(lowest[k], level), min(latest[k], level)
