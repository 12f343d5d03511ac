"""Presence from the a posteriori SNR, smoothed in the cepstrum."""

import math

import numpy as np
from scipy.special import digamma

from unhiss.framing import Grid
from unhiss.gain_method import Estimate
from unhiss.settings import setting
from unhiss.spectral.gains.likelihood import posterior
from unhiss.spectral.gains.rule import Stage
from unhiss.spectral.presence.model import PresenceModel
from unhiss.spectral.snr.cepstral import CepstralSmoothing, Smoother

# Bins and frames are correlated, so smoothing leaves this much more variance than its factors say.
_CORRELATION = 2.0


class CepstralPresence(PresenceModel):
    """Tests the cepstrally smoothed a posteriori SNR against a fixed SNR of speech.

    Unlike an average over neighbours, the smoothing spares onsets and harmonics. The test is the paper's;
    the memories and the degrees of freedom are our reconstruction.
    """

    citation = (
        "Gerkmann, Breithaupt & Martin (2008), Improved a posteriori speech presence probability estimation "
        "based on a likelihood ratio with fixed priors; Gerkmann, Krawczyk & Martin (2010)"
    )
    short_name = "cepstral"

    detail_memory: float = setting(0.85, "memory per 16 ms of the quefrencies above 1.25 ms", 0, 0.99)
    speech_snr_db: float = setting(8.0, "the SNR of speech", -10, 30)

    def start(self, grid: Grid, shape: float = 1) -> Stage:
        memories = {"envelope_memory": 0.2, "formant_memory": 0.4, "detail_memory": self.detail_memory}
        smoother = Smoother(CepstralSmoothing(**memories, bias_db=0), grid)
        # In noise the result is about gamma distributed, with the shape whose logarithm has this variance.
        half = 1 / min(_CORRELATION * smoother.variance_share, 1) / (np.pi**2 / 6) + 0.4
        bias, xi = math.exp(np.euler_gamma + digamma(half)) / half, 10 ** (self.speech_snr_db / 10)
        slope, offset = np.float32(half * bias * xi / (1 + xi)), np.float32(half * math.log1p(xi))

        def stage(estimate: Estimate) -> None:
            smoothed = smoother.smooth(np.log(np.maximum(estimate.gamma, np.float32(1e-6))))
            estimate.presence = posterior(slope * np.minimum(smoothed, np.float32(1e6)) - offset, 0.5)

        return stage
