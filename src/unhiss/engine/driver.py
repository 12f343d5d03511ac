"""Checks, buffering and alignment for every method. Arrays, streams and files all go through here."""

from collections.abc import Callable

import numpy as np

from unhiss.base.limits import check_format
from unhiss.base.samples import Array, check_values
from unhiss.engine.blending import Queue, Strength, Switch, blend
from unhiss.engine.plan import Plan
from unhiss.method import Channels, Each

# A block and its spectra should stay in the processor's cache.
BLOCK_FRAMES = 32768
# In a sequence, each method's own floor lies this far under the whole's, so that it never decides.
_FLOOR_MARGIN_DB, _DEEP_DB = 12.0, 50.0


class Driver:
    """Runs a plan's methods on float (channels, frames) blocks of any length. The output has no shift.

    Given `dry_share`, a function of a first frame and a count, that share of the input passes untouched.
    """

    def __init__(
        self,
        plan: Plan,
        rate: int,
        channels: int,
        *,
        each: Each = map,
        dry_share: Callable[[int, int], Array | None] | None = None,
    ) -> None:
        check_format(rate, channels)
        self._rate, self._nothing = int(rate), np.zeros((int(channels), 0), np.float32)
        removers = [method for method in plan.methods if not method.repairs]
        self._has_own_floor = len(removers) == 1 and removers[0].floors_its_gain
        self._repairs: list[Stage] = []
        self.stages: list[Stage] = []
        sides = [plan.for_channel(channel, channels).methods for channel in range(channels)]
        for method, *per_channel in zip(plan.methods, *sides, strict=True):
            if plan.max_attenuation_db:
                depth_db = plan.max_attenuation_db + (0 if self._has_own_floor else _FLOOR_MARGIN_DB)
                # A floor that cannot be moved later is set deep, in case a stream's strength is raised.
                depth_db = depth_db if method.floors_its_gain else max(depth_db, _DEEP_DB)
                per_channel = [one.limited_to(depth_db) for one in per_channel]
            processors = [one.start(self._rate) for one in per_channel]
            stage = Stage(method.together(processors, each, may_link=not plan.independent_channels))
            (self._repairs if method.repairs else self.stages).append(stage)
        self.latency = sum(stage.latency for stage in self._repairs + self.stages)
        self._is_idle = plan.max_attenuation_db == 0
        self._dry_share, self._dry = dry_share, Queue(self._nothing) if dry_share else None
        self._strength: Strength | None = None
        self._switch: Switch | None = None
        self._taken = self._repaired = self._given = 0
        if plan.max_attenuation_db:
            self.set_strength(plan.max_attenuation_db)

    def set_strength(self, max_attenuation_db: float | None) -> None:
        """None is each method's own floor."""
        floor = None if max_attenuation_db is None else 10 ** (-max_attenuation_db / 20)
        for stage in self.stages:
            is_whole = self._has_own_floor or floor is None
            stage.channels.set_floor(floor if is_whole else floor * 10 ** (-_FLOOR_MARGIN_DB / 20))  # type: ignore[operator]
        if self._strength:
            self._strength.set_floor(floor or 1e-15)
        elif floor and self.stages and not self._has_own_floor:
            self._tap()
            self._strength = Strength(self._rate, len(self._nothing), floor)

    def set_bypassed(self, bypassed: bool) -> None:
        """Fade to the input or back. The methods keep running."""
        if bypassed and not self._switch:
            self._tap()
            self._switch = Switch(self._rate, self._taken - self._given)
        if self._switch:
            self._switch.set(bypassed=bypassed, at_once=not self._taken)

    def _tap(self) -> None:
        """Keep the input from now on. What is in flight went in unseen."""
        if self._dry is None:
            self._dry = Queue(np.zeros((len(self._nothing), self._repaired - self._given), np.float32))

    def push(self, block: Array, is_last: bool = False) -> Array:
        """Take a block, and return the output that is ready: all but `latency` frames at most.

        The last block brings out the rest too, and the driver is spent afterwards.
        """
        check_values(block, self._taken)
        self._taken += (entering := block.shape[1])
        if self._is_idle:
            return block
        for stage in self._repairs:
            block = stage.finish(block) if is_last else stage.push(block)
        self._repaired += block.shape[1]
        wet = block
        for stage in self.stages:
            wet = stage.finish(wet) if is_last else stage.push(wet)
        if self._dry is not None:
            wet = self._mix(wet, self._dry(block, wet.shape[1]), entering)
        self._given += wet.shape[1]
        return wet

    def finish(self) -> Array:
        """The rest of the output, where the last block was not known to be the last."""
        return self.push(self._nothing, is_last=True)

    def _mix(self, wet: Array, dry: Array, entering: int) -> Array:
        if self._strength:
            wet = wet + self._strength(wet, dry) * (dry.astype(np.float32, copy=False) - wet)
        if self._dry_share and (share := self._dry_share(self._given, wet.shape[1])) is not None:
            wet = blend(wet, dry, share)
        return blend(wet, dry, self._switch(entering, wet.shape[1])) if self._switch else wet


class Stage:
    """One method on all channels: feeds it whole hops, and drops its delay."""

    def __init__(self, channels: Channels) -> None:
        self.channels = channels
        self.on_speech: Callable[[Array], None] | None = None
        self._hop, self._to_drop = channels.hop, channels.delay
        self.latency = self._to_drop + self._hop - 1
        self._most = (BLOCK_FRAMES // self._hop + 1) * self._hop  # a block, with what the last one left
        self._waiting = np.zeros((len(channels.processors), 0), np.float32)
        self._owed = 0

    def push(self, block: Array) -> Array:
        self._owed += block.shape[1]
        joined = np.empty((len(block), self._waiting.shape[1] + block.shape[1]), np.float32)
        np.concatenate((self._waiting, block), 1, joined)
        whole = joined.shape[1] // self._hop * self._hop
        self._waiting = joined[:, whole:]
        if whole > self._most:
            pieces = [joined[:, at : min(at + self._most, whole)] for at in range(0, whole, self._most)]
            out = np.concatenate([self._process(piece) for piece in pieces], axis=1)
        else:
            out = self._process(joined[:, :whole]) if whole else joined[:, :0]
        if self._to_drop:
            dropped = min(self._to_drop, whole)
            self._to_drop -= dropped
            out = out[:, dropped:]
        self._owed -= out.shape[1]
        return out

    def finish(self, block: Array) -> Array:
        """Push `block` and enough silence to bring all of it out."""
        self._hop = self.channels.last_hop
        owed = self._owed + block.shape[1]
        length = -(-(owed + self._to_drop) // self._hop) * self._hop - self._waiting.shape[1] if owed else 0
        padded = np.zeros((len(block), length), np.float32)
        padded[:, : block.shape[1]] = block
        return self.push(padded)[:, :owed]

    def _process(self, block: Array) -> Array:
        out = self.channels.process(block)
        if self.on_speech and self.channels.speech is not None:
            self.on_speech(self.channels.speech)
        return out
