"""Noise from the frames in which a detector hears no speech."""

import numpy as np

from unhiss.base.compiled import kernel, step
from unhiss.base.samples import Array
from unhiss.framing import Grid
from unhiss.settings import setting
from unhiss.spectral.formulas import decision_directed, logarithm, lsa_power, ratio, toward, wiener
from unhiss.spectral.noise.recursion import as_track
from unhiss.spectral.noise.tracker import NoiseTracker, Track

f32 = np.float32
_SNR_MEMORY, _SNR_FLOOR = f32(0.98), f32(10**-2.5)
_RECENT_S = 0.1
_BANDS = 16
_MINIMUM_BIAS = f32(2)  # of the power smoothed over `_RECENT_S`


class VadGated(NoiseTracker):
    """Averages the frames in which a likelihood ratio test finds no speech.

    The paper's hidden Markov hangover is a fixed time here. The timeout is ours: to the test, a rise of the
    noise is speech for ever. When it runs out, the estimate restarts from the quietest level of each bin.

    With `soft`, every frame counts by the probability that it holds no speech, as in the global soft decision
    of Kim & Chang (2000). The frame is weighed as 16 independent bands.
    """

    citation = "Sohn, Kim & Sung (1999), A statistical model-based voice activity detection"
    short_name = "vad"

    threshold: float = setting(0.15, "the mean log likelihood ratio above which a frame is speech", 0.01, 10)
    hangover_s: float = setting(0.1, "how long after speech the estimate stays frozen", 0, 2)
    smoothing_s: float = setting(0.5, "time constant of the noise estimate", 0.001, 10)
    timeout_s: float = setting(3.0, "the longest time without an update", 0.5, 3600)
    soft: bool = setting(False, "weigh frames by the probability of no speech, with no hangover")

    def follow(self, grid: Grid, initial: Array) -> Track:
        hangover = round(self.hangover_s / grid.hop_s)
        # The frames since speech and since an update; then the limits of each, and the bins that are tested.
        counts = np.array([hangover, 0, hangover, grid.frames(self.timeout_s), grid.speech_band().bins - 1])
        constants = np.array(
            [self.threshold, 1 - grid.memory(self.smoothing_s), 1 - grid.memory(_RECENT_S), self.soft], f32
        )
        return as_track(_track, np.stack([initial, 0 * initial, initial, initial]), counts, constants)


@kernel
def _track(power: Array, noise: Array, state: Array, counts: Array, constants: Array) -> None:
    current, speech, recent, lowest = state[0], state[1], state[2], state[3]
    hangover, timeout, top = counts[2], counts[3], counts[4]
    threshold, pace, recent_pace = constants[0], constants[1], constants[2]
    for t in range(len(power)):
        row, out = power[t], noise[t]
        # Bin 0 and the top bin are real, so the test's model doesn't fit them.
        evidence = _log_likelihood_ratio(row[1:top], current[1:top], speech[1:top]) - threshold
        counts[0] = 0 if evidence > 0 else counts[0] + 1
        counts[1] = 0 if counts[0] > hangover else counts[1] + 1
        weight = f32(0) if counts[1] else pace
        if constants[3]:
            weight = f32(pace / (1 + np.exp(_BANDS * evidence))) if evidence < 1 else f32(0)
        is_settled = 3 * counts[1] > timeout  # by now, `recent` has forgotten the level before a rise
        for k in range(len(row)):
            out[k] = current[k]
            current[k] = toward(current[k], row[k], weight)
            recent[k] = toward(recent[k], row[k], recent_pace)
            lowest[k] = min(lowest[k], recent[k]) if is_settled else recent[k]
        if counts[1] >= timeout:
            counts[1] = 0
            for k in range(len(row)):
                current[k] = _MINIMUM_BIAS * lowest[k]


@step
def _log_likelihood_ratio(power: Array, noise: Array, speech: Array) -> float:
    total = f32(0)
    for k in range(len(power)):
        gamma = ratio(power[k], noise[k])
        xi = decision_directed(ratio(speech[k], noise[k]), gamma, _SNR_MEMORY, _SNR_FLOOR)
        speech[k] = lsa_power(xi, gamma) * noise[k]
        total += wiener(xi) * gamma - logarithm(f32(1) + xi)
    return float(total) / len(power)
