"""The maximum likelihood a priori SNR."""

import numpy as np

from unhiss.base.samples import Array
from unhiss.framing import Grid
from unhiss.gain_method import Estimate
from unhiss.settings import setting
from unhiss.spectral.smoothing import RunningMean
from unhiss.spectral.snr.decision_directed import DecisionDirected
from unhiss.spectral.snr.estimator import SnrEstimator, Stage


class MaximumLikelihood(SnrEstimator):
    """The excess of the smoothed power over the noise. It has no feedback, and leaves musical noise.

    The time constant is a factor of 0.725 at a hop of 8 ms.
    """

    citation = DecisionDirected.citation
    short_name = "ml"

    smoothing_s: float = setting(0.025, "time constant of the a posteriori SNR", 0, 10)
    over_subtraction: float = setting(2.0, "the noise is taken to be this many times its estimate", 1, 100)

    def start(self, grid: Grid, table: Array) -> Stage:
        mean = RunningMean(grid.memory(self.smoothing_s), np.ones(grid.bins, np.float32))
        share, floor = np.float32(1 / self.over_subtraction), np.float32(self.floor)

        def stage(estimate: Estimate) -> None:
            estimate.xi = np.maximum(share * mean(estimate.gamma) - 1, floor)

        return stage
