"""An audio filter for Pipecat: ``TransportParams(audio_in_filter=UnhissFilter())``."""

import asyncio
from typing import Any

import numpy as np

from unhiss.api.stream import Stream
from unhiss.engine.plan import MethodChoice
from unhiss.errors import import_extra

import_extra("pipecat", "pipecat")

from pipecat.audio.filters.base_audio_filter import BaseAudioFilter  # noqa: E402
from pipecat.frames.frames import FilterControlFrame, FilterEnableFrame  # noqa: E402


class UnhissFilter(BaseAudioFilter):
    """Takes `Stream`'s options. Give `channels` if the transport has several: Pipecat doesn't say."""

    def __init__(self, method: MethodChoice = None, *, channels: int = 1, **options: Any) -> None:
        self._options = {"method": method, "channels": channels, **options}
        self._enabled = True
        self.stream: Stream | None = None

    @property
    def speech_probability(self) -> float:
        return self.stream.speech_probability if self.stream else 0.0

    async def start(self, sample_rate: int) -> None:
        stream = Stream(sample_rate, **self._options)
        await asyncio.to_thread(stream.warm_up)  # other calls may share this event loop
        stream.enabled = self._enabled
        self.stream = stream

    async def stop(self) -> None:
        self.stream = None

    async def process_frame(self, frame: FilterControlFrame) -> None:
        if isinstance(frame, FilterEnableFrame):
            self._enabled = frame.enable
            if self.stream:
                self.stream.enabled = frame.enable

    async def filter(self, audio: bytes) -> bytes:
        if not self.stream:
            return audio
        return self.stream.process(np.frombuffer(audio, np.int16).reshape(-1, self.stream.channels)).tobytes()
