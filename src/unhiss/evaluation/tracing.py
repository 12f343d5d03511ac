"""Runs a method on one channel with its estimates in view."""

from collections.abc import Iterator

import numpy as np

from unhiss.api.arrays import run_plan
from unhiss.base.samples import Array
from unhiss.engine.plan import Plan
from unhiss.framing import Framer, Grid, make_grid
from unhiss.gain_method import Estimate, Estimator, GainMethod, GainProcessor
from unhiss.spectral.noise import NoiseTracker
from unhiss.spectral.power import measure

_BLOCK_SAMPLES = 32768


class Trace:
    """An estimator on one channel, with the grid and floor that `enhance` would give it."""

    def __init__(self, grid: Grid, estimator: Estimator, floor: np.float32) -> None:
        self.grid, self.floor, self.lookahead = grid, floor, estimator.lookahead
        self._processor = GainProcessor(grid, estimator, floor)

    def estimates(self, samples: Array) -> Iterator[tuple[Array, Estimate]]:
        """Spectra and their estimates by the block, `lookahead` frames late, and on past the end."""
        for block in self._blocks(samples):
            yield self._processor.analyse(block), self._processor.estimate

    def filter(self, samples: Array, others: list[Array]) -> list[Array]:
        """Signals as long as `samples`, under the gain that `samples` get, with no shift."""
        shadows = [GainProcessor(self.grid, _Follower(self.lookahead), self.floor) for _ in others]
        filtered = [
            [
                shadow.apply(shadow.analyse(block), estimate.gain)
                for shadow, block in zip(shadows, blocks, strict=True)
            ]
            for (_, estimate), *blocks in zip(
                self.estimates(samples), *map(self._blocks, others), strict=True
            )
        ]
        return list(np.concatenate(filtered, axis=1)[:, self._processor.delay :][:, : len(samples)])

    def _blocks(self, samples: Array) -> Iterator[Array]:
        hop, total = self._processor.hop, len(samples) + self._processor.delay
        step = max(_BLOCK_SAMPLES // hop, 1) * hop
        for start in range(0, total, step):
            yield _padded(samples[start:], min(step, -(-(total - start) // hop) * hop))


def trace_gain(plan: Plan, rate: int) -> Trace | None:
    """The trace of a plan that is one gain method, or None for any other."""
    chosen, *more = plan.methods
    if more or not isinstance(chosen, GainMethod):
        return None
    if plan.max_attenuation_db is not None:
        chosen = chosen.limited_to(plan.max_attenuation_db)
    grid = chosen.grid(rate)
    return Trace(grid, chosen.estimator(grid), chosen.floor)


def trace_outcome(plan: Plan, rate: int, samples: Array) -> Trace:
    """For any plan: the gain that its output amounts to, and the noise estimate of its first method."""
    grid = make_grid(rate)
    enhanced = run_plan(plan, samples, rate)
    return Trace(grid, _Outcome(grid, enhanced, getattr(plan.methods[0], "noise", None)), np.float32(0))


class _Outcome(Estimator):
    def __init__(self, grid: Grid, enhanced: Array, noise: NoiseTracker | None) -> None:
        self._framer, self._rest = Framer(grid), enhanced
        self._track = noise and noise.start(grid)

    def __call__(self, spectrum: Array) -> Estimate:
        length = len(spectrum) * self._framer.grid.hop
        after = self._framer.analyse(_padded(self._rest, length))
        self._rest = self._rest[length:]
        power, heard = measure(spectrum)
        noise = self._track(power, heard) if self._track else None
        return Estimate(noise=noise, gain=np.abs(after) / np.sqrt(power))


def _padded(samples: Array, length: int) -> Array:
    """The first `length` samples as float32, with zeros for those that are missing."""
    block = np.zeros(length, np.float32)
    block[: len(samples)] = samples[:length]
    return block


class _Follower(Estimator):
    """Estimates nothing, but keeps step with an estimator that looks ahead."""

    def __init__(self, lookahead: int) -> None:
        self.lookahead = lookahead

    def __call__(self, spectrum: Array) -> Estimate:
        return Estimate()
