"""What a gain rule is."""

import math
from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from unhiss.base.samples import Array
from unhiss.errors import InputError
from unhiss.framing import Grid
from unhiss.gain_method import Estimate
from unhiss.settings import Settings

GainFunction = Callable[[Array, Array], Array]
Stage = Callable[[Estimate], None]

_LEAST_SNR = 1e-30  # stands in for 0, where many rules only have a limit


class GainRule(Settings):
    """Base of the gain rules. A subclass writes `gain` once, in NumPy; chains read it from a table."""

    weighs_presence: ClassVar[bool] = False  # does the gain already allow for speech being absent?

    def __call__(self, xi: ArrayLike, gamma: ArrayLike) -> Array:
        """The gain, neither capped nor floored, for linear SNRs that broadcast against each other."""
        return evaluate(self.gain, xi, gamma)

    def gain(self, xi: Array, gamma: Array) -> Array:
        """The formula, for positive float64 arrays of one shape."""
        raise NotImplementedError

    @property
    def steps_per_octave(self) -> tuple[int, int]:
        """Of its table, along xi and gamma: powers of two, or 0 for an SNR that the rule ignores."""
        return 8, 8

    def sample(self, xi: Array, gamma: Array) -> Array:
        """The gain at every pair of a table's nodes. A costly rule may approximate it here."""
        return self(xi[:, None], gamma)

    @property
    def prior_shape(self) -> float:
        """The shape of the speech prior that presence is tested with: 1 is Gaussian."""
        return 1

    @property
    def cost_order(self) -> float:
        """The power of the amplitude that the rule estimates: 0 is the logarithm."""
        return 1

    @property
    def gains_per_bin(self) -> int:
        """2 if the real and the imaginary part have their own."""
        return 1

    def layers(self, grid: Grid) -> Sequence[GainRule]:
        """What a chain's SNR estimator feeds back. Several rules make a table with a third axis."""
        return [self]

    def steer(self, grid: Grid) -> Stage | None:
        """For several layers: a stage that sets `extra`, the fractional layer, before `xi` is known."""
        return None

    def finish(self, grid: Grid) -> Stage | None:
        """A stage that replaces `gain`, for a rule whose output is not what it feeds back."""
        return None


class FrameSteered(GainRule):
    """A rule with a parameter that follows the frame's SNR. Called on arrays, it is ``at(0)``."""

    snr_nodes_db: ClassVar[Array]

    def at(self, snr_db: float) -> GainRule:
        """The plain rule for a frame with this SNR."""
        raise NotImplementedError

    def frame_snr(self, noisy: Array, noise: Array) -> Array:
        return noisy / noise

    def gain(self, xi: Array, gamma: Array) -> Array:
        return self.at(0).gain(xi, gamma)

    @property
    def steps_per_octave(self) -> tuple[int, int]:
        return self.at(0).steps_per_octave

    def layers(self, grid: Grid) -> Sequence[GainRule]:
        return [self.at(snr_db) for snr_db in self.snr_nodes_db.tolist()]

    def steer(self, grid: Grid) -> Stage:
        band, layers = tested_bins(grid), np.arange(len(self.snr_nodes_db))

        def stage(estimate: Estimate) -> None:
            snr = self.frame_snr(estimate.power[:, band].sum(1).astype(float), estimate.noise[:, band].sum(1))
            estimate.extra = np.empty_like(estimate.gamma)
            estimate.extra[:] = np.interp(10 * np.log10(snr), self.snr_nodes_db, layers)[:, None]

        return stage


def evaluate(formula: Callable[..., Array], xi: ArrayLike, gamma: ArrayLike, *more: ArrayLike) -> Array:
    """Call a formula on what a user passes: numbers, lists or arrays of any shapes that broadcast."""
    snrs = [np.asarray(snr, float) for snr in (xi, gamma)]
    if any((snr < 0).any() for snr in snrs):
        raise InputError("xi and gamma are ratios of powers, not dB, and cannot be negative")
    arrays = np.broadcast_arrays(*(np.maximum(snr, _LEAST_SNR) for snr in snrs), *map(np.asarray, more))
    shape = arrays[0].shape
    return np.reshape(formula(*np.atleast_1d(*arrays)), shape)[()]


def tested_bins(grid: Grid) -> slice:
    """The bins that a verdict on a whole frame rests on: the speech band, without the two real ones."""
    return slice(1, grid.speech_band().bins - 1)


def linear_gain(decibels: float) -> float:
    return math.pow(10, decibels / 20)
