"""Whether a stream is hearing speech."""

import math
from collections import deque

import numpy as np

from unhiss.base.samples import Array
from unhiss.engine.driver import Driver
from unhiss.engine.options import Options
from unhiss.engine.plan import Plan, make_plan
from unhiss.framing import make_grid

# A closed gate opens at the first probability, and an open one stays so above the second.
_OPENS, _STAYS = 0.7, 0.4
_MEMORY_S = 2.0


class Gate:
    """Follows a network's verdict on each frame.

    A plan without such a network gets one beside it, which catches up on the latest input only when asked.
    """

    def __init__(self, plan: Plan, driver: Driver, rate: int, channels: int, hold_s: float) -> None:
        self.hold_s, self._hop_s = hold_s, make_grid(rate).hop_s
        self._probability, self._quiet_s, self._block_s = 0.0, math.inf, 0.0
        self._format, self._most = (rate, channels), round(_MEMORY_S * rate)
        self._unheard: deque[Array] | None = deque()
        self._frames = 0
        self._listener: Driver | None = None
        removers = [method for method in plan.methods if not method.repairs]
        for method, stage in zip(removers, driver.stages, strict=True):
            if method.tells_speech and self._unheard is not None:
                stage.on_speech, self._unheard = self._judge, None

    def note(self, block: Array) -> None:
        """`block` has just gone into the stream."""
        self._block_s = block.shape[1] / self._format[0]
        if self._unheard is not None and (frames := min(block.shape[1], self._most)):
            self._unheard.append(block[:, -frames:].copy())
            self._frames += frames
            while self._frames > 2 * self._most:
                self._frames -= self._unheard.popleft().shape[1]

    @property
    def probability(self) -> float:
        self._catch_up()
        return self._probability

    @property
    def is_open(self) -> bool:
        """Whether it was at any time in the latest block."""
        self._catch_up()
        return self._quiet_s <= self.hold_s + self._block_s

    def _judge(self, probabilities: Array) -> None:
        for self._probability in probabilities.tolist():
            is_speech = self._probability > (_STAYS if self._quiet_s <= self.hold_s else _OPENS)
            self._quiet_s = 0.0 if is_speech else self._quiet_s + self._hop_s

    def _catch_up(self) -> None:
        if not self._unheard:
            return
        if not self._listener:
            self._listener = Driver(make_plan(Options(), live=True), *self._format)
            self._listener.stages[0].on_speech = self._judge
        self._listener.push(np.concatenate(self._unheard, 1))
        self._unheard.clear()
        self._frames = 0
