"""What every method is: settings, whose `start` gives state with one `process` call."""

from typing import ClassVar, Protocol

from unhiss.base.samples import Array
from unhiss.settings import Settings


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


class Method(Settings):
    """Base of every method. The docstring's first line is its summary in the catalogue.

    A method that needs a noise estimate has a field ``noise: NoiseTracker``, and so also takes noise samples.
    """

    causal: ClassVar[bool] = True  # with default settings, is the latency at most 32 ms?

    def start(self, rate: int) -> Processor:
        raise NotImplementedError
