"""Whether a stream is hearing speech, worked out only when someone asks."""

from collections import deque
from typing import cast

import numpy as np

from unhiss.base.samples import Array
from unhiss.engine.driver import Driver, Stage
from unhiss.engine.plan import Plan, make_plan
from unhiss.gain_method import GainProcessor

# Their gains tell speech from noise. A gentle rule's or a hum filter's don't, and some methods have none.
_JUDGES = ("neural", "statistical")
_BAND_HZ = 100, 8000
_EVEN_ODDS_GAIN = 0.35
_MEMORY_S = 2.0


def own_judge(plan: Plan, driver: Driver) -> Stage | None:
    """The stage whose verdict can be read for nothing, if the plan has one."""
    names = plan.name.split(" + ") if plan.max_attenuation_db != 0 else []
    return next((driver.stages[names.index(name)] for name in _JUDGES if name in names), None)


class Listener:
    """For other plans: keeps the latest input, and has `statistical` catch up on it when asked."""

    def __init__(self, rate: int, channels: int) -> None:
        self._format, self._most = (rate, channels), round(_MEMORY_S * rate)
        self._unheard: deque[Array] = deque()
        self._frames = 0
        self._driver: Driver | None = None

    def keep(self, block: Array) -> None:
        if frames := min(block.shape[1], self._most):
            self._unheard.append(block[:, -frames:].copy())
            self._frames += frames
            while self._frames > 2 * self._most:
                self._frames -= self._unheard.popleft().shape[1]

    def judge(self) -> Stage:
        self._driver = self._driver or Driver(make_plan("statistical"), *self._format)
        if self._unheard:
            self._driver.push(np.concatenate(self._unheard, 1))
            self._unheard.clear()
            self._frames = 0
        return self._driver.stages[0]


def speech_probability(judge: Stage) -> float:
    """From how much of its newest frame the judge keeps, in the channel where that is most."""
    odds = (max(_kept(cast(GainProcessor, each)) for each in judge.processors) / _EVEN_ODDS_GAIN) ** 4
    return odds / (1 + odds)


def _kept(processor: GainProcessor) -> float:
    estimate = processor.estimate
    if estimate.gain is None:
        return 0.0
    band = slice(*(round(hertz / processor.grid.bin_hz) for hertz in _BAND_HZ))
    gain = np.minimum(estimate.gain[-1, band], 1)
    if estimate.power is None:  # the bins that a network keeps most are those where speech is strong
        return float(np.sort(gain)[-len(gain) // 10 :].mean())
    power = estimate.power[-1, band].astype(float)
    return float(np.sqrt(gain**2 @ power / total)) if (total := power.sum()) else 0.0
