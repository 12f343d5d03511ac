"""Late reverberation as one more noise."""

import dataclasses

import numpy as np

from unhiss.base.samples import Array
from unhiss.framing import Delay, Grid
from unhiss.gain_method import Estimator
from unhiss.reverb.decay import DecayTime
from unhiss.settings import setting
from unhiss.spectral.chain import Chain, Spectral
from unhiss.spectral.gains import GainRule, Wiener
from unhiss.spectral.gains.rule import GainFunction
from unhiss.spectral.noise import IMCRA
from unhiss.spectral.noise.tracker import NoiseTracker, Track
from unhiss.spectral.smoothing import RunningMean
from unhiss.spectral.snr import DecisionDirected, SnrEstimator

_SMOOTHING_S = 0.02


class LateReverb(Spectral):
    """Predicts the late reverberation from the sound just before, and suppresses it along with the noise.

    It leaves early reflections, and so the room's colour. A `t60_s` that is too long, or right for the room
    but with a close microphone, eats the ends of words. The estimate needs a few seconds of speech well above
    the noise, and takes slow, sustained sound such as singing for a long room.
    """

    citation = (
        "Lebart, Boucher & Denbigh (2001), "
        "A new method based on spectral subtraction for speech dereverberation"
    )

    max_attenuation_db: float = 12.0
    noise: NoiseTracker = IMCRA()  # a faster tracker would follow the tails, and count them twice
    # A longer memory would smear the words again, and with this one a lower floor lets the tails ripple.
    snr: SnrEstimator = DecisionDirected(memory=0.5, floor_db=-6.0)
    gain: GainRule | GainFunction = Wiener(power=0.5)
    t60_s: float | None = setting(None, "the reverberation time; none estimates it", 0, 10)
    early_s: float = setting(0.05, "reflections that come later than this are suppressed", 0.01, 0.5)

    def estimator(self, grid: Grid) -> Estimator:
        noise = _NoiseAndTail(noise=self.noise, t60_s=self.t60_s, early_s=self.early_s)
        return Chain(dataclasses.replace(self, noise=noise), grid)


class _NoiseAndTail(NoiseTracker):
    noise: NoiseTracker
    t60_s: float | None
    early_s: float

    def begin(self, grid: Grid) -> Track:
        track, estimate_t60 = self.noise.begin(grid), DecayTime(grid)
        early = grid.frames(self.early_s)
        smooth, earlier = RunningMean(grid.memory(_SMOOTHING_S), np.zeros(grid.bins)), Delay(early)

        def both(power: Array) -> Array:
            noise = track(power)
            t60 = estimate_t60(power, noise)[:, None] if self.t60_s is None else self.t60_s
            decay = 10 ** (-6 * early * grid.hop_s / np.maximum(t60, 1e-9))
            return (noise + decay * earlier(smooth(np.maximum(power - noise, 0)))).astype(np.float32)

        return both
