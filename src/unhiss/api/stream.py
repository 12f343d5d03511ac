"""Audio that arrives in blocks."""

import dataclasses
import math
from numbers import Real
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from unhiss.audio import pcm
from unhiss.base.limits import LONGEST_CAUSAL_LATENCY_S, check_format
from unhiss.base.samples import Array, by_channel, from_float, to_float
from unhiss.engine.activity import Gate
from unhiss.engine.driver import Driver
from unhiss.engine.options import MethodChoice, Music, NoiseChoice, Options, Preset, Voices
from unhiss.engine.plan import make_plan
from unhiss.errors import InputError

Bytes = bytes | bytearray | memoryview


class Stream:
    """Takes the noise out of live audio: n samples in, n out, `latency` samples late.

    Parameters
    ----------
    rate : int
        Samples per second, 8000 to 192000.
    channels : int
        1 to 64.
    method : str, method settings, or a list of them
        Any causal method. The default is ``"neural"``, or ``"statistical"`` with `noise` or a `latency_ms`
        under 32.
    encoding : str, optional
        Makes the stream take and return bytes: u8, s16le, s24le, s32le, f32le, f64le, mulaw or alaw.
    hold_ms : float
        How long `is_speaking` stays true after the last speech.
    channel_axis, max_attenuation_db, noise, latency_ms, independent_channels, voices, **settings
        As for `enhance`.
    music, level, loudness, preset
        They need a whole recording. A stream removes music, and refuses the others.

    Examples
    --------
    >>> stream = Stream(16000, method="statistical")
    >>> stream.process(np.zeros(320, np.int16)).shape
    (320,)
    >>> len(stream.flush()) == stream.latency
    True
    """

    # So that a misspelt attribute is an error, and not a setting that is silently ignored.
    __slots__ = (
        *("__weakref__", "_channel_axis", "_channels", "_driver", "_dtype", "_enabled", "_encoding", "_gate"),
        *("_hold_ms", "_is_changed", "_is_flat", "_plan", "_rate", "_ready", "_scrap"),
    )

    _hold_ms: float

    def __init__(
        self,
        rate: int,
        channels: int = 1,
        method: MethodChoice = None,
        *,
        encoding: str | None = None,
        hold_ms: float = 200,
        channel_axis: int = -1,
        max_attenuation_db: float | None = None,
        noise: NoiseChoice = None,
        latency_ms: float | None = None,
        independent_channels: bool = False,
        voices: Voices = "all",
        music: Music | None = None,
        level: bool | None = None,
        loudness: float | None = None,
        preset: Preset | None = None,
        **settings: Any,
    ) -> None:
        options = Options.among(locals())
        check_format(rate, channels)
        self._rate, self._channels, self._channel_axis = int(rate), int(channels), channel_axis
        self._encoding = None if encoding is None else pcm.named(encoding)
        self._plan = make_plan(options, live=True, one_pass=True, rate=rate, channel_axis=channel_axis)
        self._enabled, self.hold_ms = True, hold_ms
        self.reset()
        if self.latency > LONGEST_CAUSAL_LATENCY_S * rate:
            raise InputError(
                f"{self._plan.name} is not causal: it needs {1000 * self.latency / rate:.0f} ms, and a "
                f"Stream allows {1000 * LONGEST_CAUSAL_LATENCY_S:.0f}; use enhance() or enhance_file() for it"
            )

    @property
    def rate(self) -> int:
        return self._rate

    @property
    def channels(self) -> int:
        return self._channels

    @property
    def latency(self) -> int:
        """How many samples the output lags the input."""
        return self._driver.latency

    # The next block acts on a change, so that any thread may make one.

    @property
    def enabled(self) -> bool:
        """Set it to False to get the input back untouched, at the same latency, after a fade of 20 ms.

        The method keeps listening meanwhile, so it is up to date when switched on again.
        """
        return self._enabled

    @enabled.setter
    def enabled(self, enabled: bool) -> None:
        self._enabled, self._is_changed = bool(enabled), True

    @property
    def max_attenuation_db(self) -> float | None:
        """The strength, as for `enhance`. A new value takes effect with the next block, with no click."""
        return self._plan.max_attenuation_db

    @max_attenuation_db.setter
    def max_attenuation_db(self, decibels: float | None) -> None:
        self._plan, self._is_changed = dataclasses.replace(self._plan, max_attenuation_db=decibels), True

    @property
    def hold_ms(self) -> float:
        """How long `is_speaking` stays true after the last speech."""
        return self._hold_ms

    @hold_ms.setter
    def hold_ms(self, milliseconds: float) -> None:
        if not (isinstance(milliseconds, Real) and 0 <= milliseconds < math.inf):
            raise InputError(f"hold_ms must be a number from 0 up, not {milliseconds!r}")
        self._hold_ms, self._is_changed = milliseconds, True

    @property
    def is_speaking(self) -> bool:
        """Whether the output just returned holds speech, or follows it by less than `hold_ms`."""
        return self._gate.is_open

    @property
    def speech_probability(self) -> float:
        """From 0 to 1: how likely speech is in the newest frame, just ahead of the output. Not smoothed."""
        return self._gate.probability

    def warm_up(self) -> None:
        """Load or compile now all that blocks will need, so that none is late. The stream is then as new."""
        hiss = np.random.default_rng(0).standard_normal((self._channels, self._rate // 50 * 20), np.float32)
        for block in np.split(hiss, 20, axis=1):
            self._advance(block)
        self._driver.set_strength(6)
        self._advance(hiss)
        _ = self.speech_probability
        self.reset()

    def reset(self) -> None:
        """Forget everything heard so far."""
        # At a strength of 0 the methods still run, so that it can be raised.
        running = (
            self._plan
            if self.max_attenuation_db != 0
            else dataclasses.replace(self._plan, max_attenuation_db=None)
        )
        self._driver = Driver(running, self._rate, self._channels)
        self._gate = Gate(running, self._driver, self._rate, self._channels, self._hold_ms / 1000)
        self._ready = np.zeros((self._channels, self.latency), np.float32)
        self._dtype, self._is_flat, self._scrap = np.dtype(np.float32), self._channels == 1, b""
        self._is_changed = True

    @overload
    def process(self, block: Bytes) -> bytes: ...  # type: ignore[overload-overlap]
    @overload
    def process(self, block: ArrayLike) -> Array: ...
    def process(self, block: Any) -> Any:
        """Return as many samples as came, in their shape and type. An `InputError` changes nothing.

        Bytes that end in the middle of a frame wait for the rest of it.
        """
        if self._encoding:
            return self._process_bytes(block, self._encoding)
        if isinstance(block, bytes | bytearray):
            raise InputError(
                f'for bytes, say what they hold, as in Stream({self._rate}, encoding="s16le") or "mulaw"'
            )
        block = np.asarray(block)
        samples = by_channel(block, self._channel_axis)
        if len(samples) != self._channels:
            raise InputError(
                f"this stream has {self._channels} channel(s), but a block of shape {block.shape} "
                f"has {len(samples)}; blocks are (frames, channels) unless the stream has channel_axis=0"
            )
        out = self._advance(to_float(samples))
        self._dtype, self._is_flat = block.dtype, block.ndim == 1
        return self._like_input(out)

    def flush(self) -> Any:
        """Return the last `latency` samples, in the form of the latest block. The stream is then as new."""
        tail = self._like_input(np.concatenate((self._ready, self._driver.finish()), 1))
        self.reset()
        return tail

    def _process_bytes(self, block: Any, encoding: pcm.Encoding) -> bytes:
        if not isinstance(block, Bytes):
            raise InputError(f"a stream with an encoding takes bytes, not {type(block).__name__}")
        data = self._scrap + bytes(block)
        whole = len(data) - len(data) % (encoding.width * self._channels)
        out = self._advance(encoding.decode(data[:whole]).reshape(-1, self._channels).T)
        self._scrap = data[whole:]
        return self._like_input(out)

    def _advance(self, samples: Array) -> Array:
        if self._is_changed:
            self._is_changed, strength_db = False, self.max_attenuation_db
            self._gate.hold_s = self._hold_ms / 1000
            self._driver.set_bypassed(not self._enabled or strength_db == 0)
            if strength_db != 0:
                self._driver.set_strength(strength_db)
        ready = np.concatenate((self._ready, self._driver.push(samples)), 1)
        self._gate.note(samples)
        self._ready = ready[:, samples.shape[1] :]
        return ready[:, : samples.shape[1]]

    def _like_input(self, samples: Array) -> Any:
        if self._encoding:
            return self._encoding.encode(samples.T).tobytes()
        if self._is_flat:
            return from_float(samples[0], self._dtype)
        return np.ascontiguousarray(from_float(samples.T if self._channel_axis % 2 else samples, self._dtype))
