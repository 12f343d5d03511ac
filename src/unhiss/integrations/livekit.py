"""A frame processor for LiveKit: ``rtc.AudioStream(track, noise_cancellation=UnhissProcessor())``."""

import sys
from typing import Any

import numpy as np

from unhiss.api.stream import Stream
from unhiss.engine.plan import MethodChoice
from unhiss.errors import import_extra

import_extra("livekit.rtc", "livekit")

from livekit import rtc  # noqa: E402

_USUAL_RATE = 48000


class UnhissProcessor(rtc.FrameProcessor[rtc.AudioFrame]):
    """Takes `Stream`'s options; the rate and channels follow the frames. Make one for each track."""

    def __init__(self, method: MethodChoice = None, **options: Any) -> None:
        self._options = {"method": method, **options}
        # Here, because LiveKit only logs what `_process` raises, and runs it in the event loop.
        self.stream = Stream(_USUAL_RATE, **self._options)
        self.stream.warm_up()

    @property
    def speech_probability(self) -> float:
        return self.stream.speech_probability

    @property
    def enabled(self) -> bool:
        # LiveKit routes frames around a processor that says False. That would drop the audio in flight, with
        # a click and a jump in time. So LiveKit is always told True, and the stream fades to its input.
        return self.stream.enabled or sys._getframe(1).f_globals.get("__name__", "").startswith("livekit.")

    @enabled.setter
    def enabled(self, value: bool) -> None:
        self.stream.enabled = value

    def _process(self, frame: rtc.AudioFrame) -> rtc.AudioFrame:
        rate, channels, length = frame.sample_rate, frame.num_channels, frame.samples_per_channel
        if (rate, channels) != (self.stream.rate, self.stream.channels):
            enabled, self.stream = self.stream.enabled, Stream(rate, channels, **self._options)
            self.stream.enabled = enabled
        if not length:
            return frame
        block = np.frombuffer(frame.data, np.int16, length * channels).reshape(length, channels)
        enhanced = rtc.AudioFrame(bytearray(self.stream.process(block).data), rate, channels, length)
        enhanced.userdata.update(frame.userdata)
        return enhanced

    def _close(self) -> None:
        self.stream.reset()
