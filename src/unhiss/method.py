"""What every method is: settings, whose `start` gives state with one `process` call."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from unhiss.base.samples import Array
from unhiss.settings import Settings, fields_of

Each = Callable[..., Iterable[Any]]
"""`map`, or a pool's."""


class Processor(Protocol):
    """A method's state for one channel. The driver does all buffering, alignment and conversion."""

    @property
    def hop(self) -> int:
        """`process` is only given whole, non-zero multiples of this many samples."""

    @property
    def delay(self) -> int:
        """The output lags the input by this many samples. The latency is ``delay + hop - 1``."""

    def process(self, block: Array) -> Array:
        """As many float32 samples out as came in. `block` is contiguous, and not to be kept or written to."""


class Channels:
    """A method's state for all channels, and all that the driver knows of it. Here each is treated alone."""

    def __init__(self, processors: Sequence[Processor], each: Each) -> None:
        self.processors, self._each = processors, each
        self.hop, self.delay = processors[0].hop, processors[0].delay
        self.last_hop = self.hop  # the last block is a multiple of this
        self.speech: Array | None = None  # for each frame of the latest block, if the method can tell

    def process(self, block: Array) -> Array:
        """(channels, frames) in and out."""
        if len(block) == 1:
            return self.processors[0].process(block[0])[None]
        return np.array(list(self._each(lambda one, samples: one.process(samples), self.processors, block)))

    def set_floor(self, floor: float | None) -> None:
        """From now on, turn no bin down further; None is the method's own floor. Only a gain has one."""


class Method(Settings):
    """Base of every method. The docstring's first line is its summary in the catalogue.

    A method that needs a noise estimate has a field ``noise: NoiseTracker``, and so also takes noise samples.
    """

    causal: ClassVar[bool] = True  # with default settings, is the latency at most 32 ms?
    floors_its_gain: ClassVar[bool] = False  # does its `max_attenuation_db` hold exactly?
    repairs: ClassVar[bool] = False  # does it restore the input, so that no strength should undo it?
    keeps_only_speech: ClassVar[bool] = False
    treats_channels_alike: ClassVar[bool] = True  # so that two equal channels need one run

    def start(self, rate: int) -> Processor:
        raise NotImplementedError

    @property
    def tells_speech(self) -> bool:
        """Whether its `Channels` give `speech`."""
        return False

    def together(self, processors: Sequence[Any], each: Each, may_link: bool) -> Channels:
        """Join what `start` gave for each channel."""
        return Channels(processors, each)

    def limited_to(self, max_attenuation_db: float) -> Self:
        """A copy with this floor, if the method has one."""
        has_floor = "max_attenuation_db" in fields_of(type(self))
        return dataclasses.replace(self, max_attenuation_db=max_attenuation_db) if has_floor else self  # type: ignore[call-arg]
