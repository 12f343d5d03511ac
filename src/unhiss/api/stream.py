"""Audio that arrives in blocks."""

from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from unhiss.base.limits import LONGEST_CAUSAL_LATENCY_S, check_format
from unhiss.base.samples import Array, by_channel, from_float, to_float
from unhiss.engine import activity
from unhiss.engine.driver import Driver
from unhiss.engine.fader import Fader
from unhiss.engine.plan import MethodChoice, make_plan
from unhiss.errors import InputError


class Stream:
    """Takes the noise out of live audio: n samples in, n out, `latency` samples late.

    Parameters
    ----------
    rate : int
        Samples per second, 8000 to 192000.
    channels : int
        1 to 64.
    method : str, method settings, or a list of them
        Any causal method. The default is ``"neural"``, or ``"statistical"`` with `noise` or `latency_ms`.
    **options
        As for `enhance`.

    Examples
    --------
    >>> stream = Stream(16000, method="statistical")
    >>> stream.process(np.zeros(320, np.int16)).shape
    (320,)
    >>> len(stream.flush()) == stream.latency
    True
    """

    def __init__(
        self,
        rate: int,
        channels: int = 1,
        method: MethodChoice = None,
        *,
        channel_axis: int = -1,
        **options: Any,
    ) -> None:
        check_format(rate, channels)
        self.rate, self.channels = int(rate), int(channels)
        self._channel_axis = channel_axis
        self._plan = make_plan(method, live=True, rate=rate, channel_axis=channel_axis, **options)
        self._enabled = True
        self.reset()
        if self.latency > LONGEST_CAUSAL_LATENCY_S * rate:
            raise InputError(
                f"{self._plan.name} is not causal: it needs {1000 * self.latency / rate:.0f} ms, and a "
                f"Stream allows {1000 * LONGEST_CAUSAL_LATENCY_S:.0f}; use enhance() or enhance_file() for it"
            )

    @property
    def latency(self) -> int:
        """How many samples the output lags the input."""
        return self._driver.latency

    @property
    def enabled(self) -> bool:
        """Set it to False to get the input back untouched, at the same latency, after a fade of 20 ms.

        The method keeps listening meanwhile, so it is up to date when switched on again.
        """
        return self._enabled

    @enabled.setter
    def enabled(self, enabled: bool) -> None:
        # The next block acts on it, so that any thread may set it.
        self._enabled, self._is_switched = bool(enabled), True

    @property
    def speech_probability(self) -> float:
        """From 0 to 1: how likely speech is in the newest frame, just ahead of the output. Gate at 0.5.

        It is not smoothed over time, and is worked out only when read.
        """
        return activity.speech_probability(self._judge or cast(activity.Listener, self._listener).judge())

    def warm_up(self) -> None:
        """Load or compile now all that blocks will need, so that none is late. The stream is then as new."""
        hiss = np.random.default_rng(0).standard_normal((self.channels, self.rate // 50 * 20), np.float32)
        for block in np.split(hiss, 20, axis=1):
            self.process(block.T if self._channel_axis % 2 else block)
        _ = self.speech_probability
        self.reset()

    def reset(self) -> None:
        """Forget everything heard so far."""
        self._driver = Driver(self._plan, self.rate, self.channels)
        self._ready = self._lead_in = np.zeros((self.channels, self.latency), np.float32)
        self._dtype, self._is_flat = np.dtype(np.float32), self.channels == 1
        self._judge = activity.own_judge(self._plan, self._driver)
        self._listener = None if self._judge else activity.Listener(self.rate, self.channels)
        self._fader: Fader | None = None
        self._is_switched = not self._enabled

    def process(self, block: ArrayLike) -> Array:
        """Return as many samples as came, in their shape and type. An `InputError` changes nothing."""
        block = np.asarray(block)
        samples = by_channel(block, self._channel_axis)
        if len(samples) != self.channels:
            raise InputError(
                f"this stream has {self.channels} channel(s), but a block of shape {block.shape} "
                f"has {len(samples)}; blocks are (frames, channels) unless the stream has channel_axis=0"
            )
        if self._is_switched:
            self._switch()
        samples = to_float(samples)
        wet = self._driver.push(samples)
        if self._listener:
            self._listener.keep(samples)
        ready = np.concatenate((self._ready, self._fader(samples, wet) if self._fader else wet), 1)
        self._ready = ready[:, samples.shape[1] :]
        self._dtype, self._is_flat = block.dtype, block.ndim == 1
        return self._like_input(ready[:, : samples.shape[1]])

    def flush(self) -> Array:
        """Return the last `latency` samples, in the form of the latest block. The stream is then as new."""
        wet = self._driver.finish()
        rest = self._fader(wet[:, :0], wet) if self._fader else wet
        tail = self._like_input(np.concatenate((self._ready, rest), 1))
        self.reset()
        return tail

    def _switch(self) -> None:
        self._is_switched = False
        if not (self._fader or self._enabled):
            self._fader = Fader(self.rate, self.channels, in_flight=self.latency - self._ready.shape[1])
        if self._fader:
            self._fader.switch(bypassed=not self._enabled, at_once=self._ready is self._lead_in)

    def _like_input(self, samples: Array) -> Array:
        if self._is_flat:
            return from_float(samples[0], self._dtype)
        return np.ascontiguousarray(from_float(samples.T if self._channel_axis % 2 else samples, self._dtype))
