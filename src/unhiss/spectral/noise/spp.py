"""The default noise tracker."""

import numpy as np

from unhiss.base.compiled import kernel, step
from unhiss.base.samples import Array
from unhiss.framing import Grid
from unhiss.settings import setting
from unhiss.spectral.formulas import exponential, toward, wiener
from unhiss.spectral.noise.recursion import as_track
from unhiss.spectral.noise.relearning import Relearning
from unhiss.spectral.noise.tracker import NoiseTracker, Track, Tracking

f32 = np.float32
_STUCK = f32(0.99)
_TELEPHONE_BAND_HZ = (300, 3400)
_LOOK_S, _LOOKS = 0.064, 5


class SpeechPresence(NoiseTracker):
    """MMSE noise power under speech presence probability: follows a rise of 10 dB in about 0.5 s."""

    citation = (
        "Gerkmann & Hendriks (2012), Unbiased MMSE-based noise power estimation "
        "with low complexity and low tracking delay"
    )
    short_name = "spp"

    speech_snr_db: float = setting(15.0, "the a priori SNR assumed where speech is present", 0, 30)
    smoothing_s: float = setting(0.072, "time constant of the noise estimate", 0.001, 10)
    stagnation_s: float = setting(0.152, "time constant of the check for a stuck estimate", 0.001, 10)
    relearn: bool = setting(False, "not in the paper: start afresh when the noise has grown during a mute")

    def start(self, grid: Grid) -> Tracking:
        return Relearning(self.begin, grid) if self.relearn else super().start(grid)

    def follow(self, grid: Grid, initial: Array) -> Track:
        state = np.stack([initial, np.full_like(initial, 0.5), initial])
        paces = 1 - grid.memory(self.smoothing_s), 1 - grid.memory(self.stagnation_s)
        constants = np.array([10 ** (self.speech_snr_db / 10), *paces], f32)
        band = [round(hertz / grid.bin_hz) * self.relearn for hertz in _TELEPHONE_BAND_HZ]
        # The band, the frames between looks at it, and counters: frames, looks passed, looks to relearn.
        watch = np.array([*band, grid.frames(_LOOK_S), 0, 0, 0], np.int64)
        return as_track(_track, state, constants, watch)


@kernel
def _track(power: Array, noise: Array, state: Array, constants: Array, watch: Array) -> None:
    current, lasting = state[0], state[1]
    speech_snr, pace, lasting_pace = constants[0], constants[1], constants[2]
    for t in range(len(power)):
        row, out = power[t], noise[t]
        least_absent = f32(_is_relearning(row, lasting, state[2], watch))
        for k in range(len(row)):
            odds = exponential(row[k] / current[k] * wiener(speech_snr))
            # Exactly zero when the odds saturate, or a loud frame would leak into a faint noise.
            absent = (f32(1) + speech_snr) / (odds + f32(1) + speech_snr) if odds < f32(1e12) else f32(0)
            lasting[k] += lasting_pace * (f32(1) - absent - lasting[k])
            absent = max(absent, f32(1) - _STUCK if lasting[k] > _STUCK else f32(0), least_absent)
            out[k] = current[k] = toward(current[k], row[k], pace * absent)


@step
def _is_relearning(power: Array, lasting: Array, earlier: Array, watch: Array) -> bool:
    """After a dithered mute, noise looks like endless speech, but is steady overall and random per bin."""
    low, high = watch[0], watch[1]
    watch[3] += 1
    if high and watch[3] >= watch[2]:
        stuck, likeness, now, before = 0, f32(0), f32(0), f32(0)
        for k in range(low, high):
            stuck += lasting[k] > f32(0.97)
            likeness += min(power[k], earlier[k]) / max(power[k], earlier[k])
            now, before, earlier[k] = now + power[k], before + earlier[k], power[k]
        # Two draws of noise have a likeness of 2 ln 2 - 1 = 0.39; held tones more, changing sounds less.
        is_noise = 0.31 < likeness / (high - low) < 0.48 and 0.4 * before < now < 2.5 * before
        watch[4] = watch[4] + 1 if is_noise and stuck > 0.9 * (high - low) else 0
        watch[5] = _LOOKS if watch[4] >= _LOOKS else max(watch[5] - 1, 0)
        watch[3] = 0
    return watch[5] > 0
