"""Presence from a prior that is fixed, or that counts how often a bin seemed empty."""

import numpy as np

from unhiss.base.samples import Array
from unhiss.framing import Grid
from unhiss.gain_method import Estimate
from unhiss.settings import setting
from unhiss.spectral.gains.likelihood import ABSENCE, chain_evidence, posterior
from unhiss.spectral.gains.rule import Stage, tested_bins
from unhiss.spectral.presence.model import PresenceModel, Prior
from unhiss.spectral.smoothing import RunningMean

_MEMORY = "the time constant of the count"


def _counter(grid: Grid, memory_s: float) -> RunningMean:
    return RunningMean(grid.memory(memory_s), np.full(grid.bins, 0.5, np.float32))


class Fixed(PresenceModel):
    """The same prior for every bin: 0.2 in Ephraim & Malah, 0.5 in McAulay & Malpass."""

    citation = "Ephraim & Malah (1984); McAulay & Malpass (1980)"

    absence: float = setting(0.2, ABSENCE, 0, 1)

    def prior(self, grid: Grid) -> Prior:
        return lambda estimate: float(self.absence)


class Malah(PresenceModel):
    """Each bin's prior is how often it has lately been below the noise, in frames with speech."""

    citation = (
        "Malah, Cox & Accardi (1999), Tracking speech-presence uncertainty to improve speech enhancement in "
        "non-stationary noise environments"
    )

    memory_s: float = setting(0.3, _MEMORY, 0, 60)
    threshold_db: float = setting(-0.97, "a bin below this a posteriori SNR counts as empty", -20, 20)
    speech_db: float | None = setting(
        3.8, "only frames whose mean a posteriori SNR is above this count; none counts all", -20, 40
    )

    def prior(self, grid: Grid) -> Prior:
        count, band = _counter(grid, self.memory_s), tested_bins(grid)
        threshold, speech = (
            10 ** (self.threshold_db / 10),
            0 if self.speech_db is None else 10 ** (self.speech_db / 10),
        )

        def absence(estimate: Estimate) -> Array:
            is_empty = estimate.gamma < threshold
            return count(is_empty, estimate.gamma[:, band].mean(1) >= speech).clip(0.05, 0.95)

        return absence


class Soon(PresenceModel):
    """Each bin's prior is how often noise alone has lately been the likelier explanation."""

    citation = (
        "Soon, Koh & Yeo (1999), Improved noise suppression filter using self-adaptive estimator of "
        "probability of speech absence"
    )

    memory_s: float = setting(0.152, _MEMORY, 0, 60)

    def prior(self, grid: Grid) -> Prior:
        count, evidence = _counter(grid, self.memory_s), chain_evidence(None)
        return lambda estimate: count(evidence(estimate) < 0)


class GlobalSoftDecision(PresenceModel):
    """One probability for the whole frame, from the evidence of all its bins up to 8 kHz.

    The paper updates the noise by such a probability too: that is ``noise.VadGated(soft=True)``.
    """

    citation = "Kim & Chang (2000), Spectral enhancement based on global soft decision"
    short_name = "global"

    absence: float = setting(0.94, ABSENCE, 0, 1)
    # xi holds a little of its own frame, which over hundreds of bins makes noise look like speech.
    bands: int | None = setting(
        16, "how many independent bands a frame counts as; none sums every bin", 1, 1000
    )

    def start(self, grid: Grid, shape: float = 1) -> Stage:
        evidence, tested = chain_evidence(shape), tested_bins(grid)
        weight = self.bands / (tested.stop - tested.start) if self.bands else 1

        def stage(estimate: Estimate) -> None:
            estimate.presence = evidence(estimate)
            total = estimate.presence[:, tested].sum(1, keepdims=True) * weight
            estimate.presence[:] = posterior(total, float(self.absence))

        return stage
