"""What a presence model is."""

from collections.abc import Callable

from unhiss.base.samples import Array
from unhiss.framing import Grid
from unhiss.gain_method import Estimate
from unhiss.settings import Settings
from unhiss.spectral.gains.likelihood import chain_evidence, posterior
from unhiss.spectral.gains.rule import Stage

Prior = Callable[[Estimate], Array | float]


class PresenceModel(Settings):
    """Base of the presence models. A subclass writes `prior`, or `start` if it has a test of its own."""

    def prior(self, grid: Grid) -> Prior:
        """A function that gives the prior probability of absence, for one block of frames after another."""
        raise NotImplementedError

    def start(self, grid: Grid, shape: float = 1) -> Stage:
        """A stage that sets `presence` from `xi` and `gamma`. `shape` is that of the rule's speech prior."""
        absence, evidence = self.prior(grid), chain_evidence(shape)

        def stage(estimate: Estimate) -> None:
            estimate.presence = posterior(evidence(estimate), absence(estimate))

        return stage
