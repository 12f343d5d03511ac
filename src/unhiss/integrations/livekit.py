"""A frame processor for LiveKit: ``rtc.AudioStream(track, noise_cancellation=UnhissProcessor())``."""

import inspect
from typing import Any

import numpy as np

from unhiss.api.stream import Stream
from unhiss.engine.options import MethodChoice
from unhiss.errors import import_extra
from unhiss.integrations import LIVE_SETTINGS, STRENGTH_DB

import_extra("livekit.rtc", "livekit")

from livekit import rtc  # noqa: E402

_USUAL_RATE = 48000


class UnhissProcessor(rtc.FrameProcessor[rtc.AudioFrame]):
    """Takes `Stream`'s options; the rate and channels follow the frames. Make one for each track."""

    def __init__(self, method: MethodChoice = None, **options: Any) -> None:
        self._options = {"method": method, "max_attenuation_db": STRENGTH_DB, **options}
        # Here, because LiveKit only logs what `_process` raises, and runs it in the event loop.
        self.stream = Stream(_USUAL_RATE, **self._options)
        self.stream.warm_up()

    @property
    def speech_probability(self) -> float:
        return self.stream.speech_probability

    @property
    def is_speaking(self) -> bool:
        return self.stream.is_speaking

    @property
    def max_attenuation_db(self) -> float | None:
        return self.stream.max_attenuation_db

    @max_attenuation_db.setter
    def max_attenuation_db(self, decibels: float | None) -> None:
        self.stream.max_attenuation_db = decibels

    @property
    def enabled(self) -> bool:
        # LiveKit routes frames around a processor that says False. That would drop the audio in flight, with
        # a click and a jump in time. So LiveKit is always told True, and the stream fades to its input.
        caller = (frame := inspect.currentframe()) and frame.f_back
        return self.stream.enabled or bool(
            caller and caller.f_globals.get("__name__", "").startswith("livekit.")
        )

    @enabled.setter
    def enabled(self, value: bool) -> None:
        self.stream.enabled = value

    def _process(self, frame: rtc.AudioFrame) -> rtc.AudioFrame:
        rate, channels, length = frame.sample_rate, frame.num_channels, frame.samples_per_channel
        if (rate, channels) != (self.stream.rate, self.stream.channels):
            before, self.stream = self.stream, Stream(rate, channels, **self._options)
            for name in LIVE_SETTINGS:
                setattr(self.stream, name, getattr(before, name))
        if not length:
            return frame
        block = np.frombuffer(frame.data, np.int16, length * channels).reshape(length, channels)
        enhanced = rtc.AudioFrame(bytearray(self.stream.process(block).data), rate, channels, length)
        enhanced.userdata.update(frame.userdata)
        return enhanced

    def _close(self) -> None:
        self.stream.reset()
