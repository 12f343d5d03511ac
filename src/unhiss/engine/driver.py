"""Checks, buffering and alignment for every method. Arrays, streams and files all go through here."""

import numpy as np

from unhiss.base.limits import check_format
from unhiss.base.samples import Array, check_values
from unhiss.engine.catalogue import configure
from unhiss.engine.plan import Plan, for_channel
from unhiss.gain_method import GainMethod, GainProcessor, LinkedPair
from unhiss.method import Method, Processor

# A block and its spectra should stay in the processor's cache.
_BLOCK_FRAMES = 32768


class Driver:
    """Runs a plan on float (channels, frames) blocks of any length. The output has no shift."""

    def __init__(self, plan: Plan, rate: int, channels: int) -> None:
        check_format(rate, channels)
        methods, limit_db = plan.methods, plan.max_attenuation_db
        self._bypass = limit_db == 0
        self._dry_share = 0.0
        if limit_db is not None and len(methods) == 1 and hasattr(methods[0], "max_attenuation_db"):
            methods = (configure(methods[0], {"max_attenuation_db": limit_db}),)
        elif limit_db is not None:
            self._dry_share = 10 ** (-limit_db / 20)
        self.stages = [
            Stage(method, int(rate), int(channels), plan.independent_channels) for method in methods
        ]
        self.latency = sum(stage.latency for stage in self.stages)
        self.block_frames = _BLOCK_FRAMES
        self._dry = self._nothing = np.zeros((int(channels), 0), np.float32)
        self._position = 0

    def push(self, block: Array, is_last: bool = False) -> Array:
        """Take a block, and return the output that is ready: all but `latency` frames at most.

        The last block brings out the rest too, and the driver is spent afterwards.
        """
        check_values(block, self._position)
        self._position += block.shape[1]
        if self._bypass:
            return block
        wet = block
        for stage in self.stages:
            wet = stage.finish(wet) if is_last else stage.push(wet)
        return self._mix(block, wet) if self._dry_share else wet

    def finish(self) -> Array:
        """The rest of the output, where the last block was not known to be the last."""
        return self.push(self._nothing, is_last=True)

    def _mix(self, block: Array, wet: Array) -> Array:
        dry = np.concatenate([self._dry, block], axis=1, dtype=np.float32)
        self._dry = dry[:, wet.shape[1] :]
        return wet + self._dry_share * (dry[:, : wet.shape[1]] - wet)


class Stage:
    """One method on all channels: feeds it whole hops, and drops its delay."""

    def __init__(self, method: Method, rate: int, channels: int, independent: bool) -> None:
        self.processors = [for_channel(method, channel, channels).start(rate) for channel in range(channels)]
        self._pair: Processor | None = None
        if channels == 2 and isinstance(method, GainMethod) and not independent:
            self._pair = LinkedPair(*self.processors)  # type: ignore[arg-type]
        self._hop = self.processors[0].hop
        self._to_drop = self.processors[0].delay
        self.latency = self._to_drop + self._hop - 1
        self._most = max(_BLOCK_FRAMES // self._hop, 1) * self._hop
        self._waiting = np.zeros((channels, 0), np.float32)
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
        if isinstance(self.processors[0], GainProcessor):
            self._hop = self.processors[0].grid.hop  # an estimator's last stride may be short
        owed = self._owed + block.shape[1]
        length = -(-(owed + self._to_drop) // self._hop) * self._hop - self._waiting.shape[1] if owed else 0
        padded = np.zeros((len(block), length), np.float32)
        padded[:, : block.shape[1]] = block
        return self.push(padded)[:, :owed]

    def _process(self, block: Array) -> Array:
        if len(block) == 1:
            return self.processors[0].process(block[0])[None]
        if self._pair:
            return self._pair.process(block)
        return np.array([each.process(samples) for each, samples in zip(self.processors, block, strict=True)])
