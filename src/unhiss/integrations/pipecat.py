"""An audio filter for Pipecat: ``TransportParams(audio_in_filter=UnhissFilter())``."""

import asyncio
from collections.abc import Mapping
from typing import Any

from unhiss.api.stream import Stream
from unhiss.engine.options import MethodChoice
from unhiss.errors import InputError, import_extra
from unhiss.integrations import LIVE_SETTINGS, STRENGTH_DB

import_extra("pipecat", "pipecat")

from pipecat.audio.filters.base_audio_filter import BaseAudioFilter  # noqa: E402
from pipecat.frames.frames import FilterControlFrame, FilterEnableFrame, FilterUpdateSettingsFrame  # noqa: E402


class UnhissFilter(BaseAudioFilter):
    """Takes `Stream`'s options. Give `channels` if the transport has several: Pipecat doesn't say."""

    def __init__(self, method: MethodChoice = None, *, channels: int = 1, **options: Any) -> None:
        self._options = {"method": method, "channels": channels, "max_attenuation_db": STRENGTH_DB, **options}
        self._changes: dict[str, Any] = {}
        self.stream: Stream | None = None

    @property
    def speech_probability(self) -> float:
        return self.stream.speech_probability if self.stream else 0.0

    @property
    def is_speaking(self) -> bool:
        return bool(self.stream and self.stream.is_speaking)

    async def start(self, sample_rate: int) -> None:
        stream = Stream(sample_rate, encoding="s16le", **self._options)
        await asyncio.to_thread(stream.warm_up)  # other calls may share this event loop
        self.stream = stream
        self._change(self._changes)

    async def stop(self) -> None:
        self.stream = None

    async def process_frame(self, frame: FilterControlFrame) -> None:
        if isinstance(frame, FilterEnableFrame):
            self._change({"enabled": frame.enable})
        elif isinstance(frame, FilterUpdateSettingsFrame):
            self._change(frame.settings)

    def _change(self, changes: Mapping[str, Any]) -> None:
        for name in changes.keys() - LIVE_SETTINGS:
            raise InputError(f"{name} cannot change during a call; these can: {', '.join(LIVE_SETTINGS)}")
        for name, value in changes.items() if self.stream else ():
            setattr(self.stream, name, value)
        self._changes = {**self._changes, **changes}

    async def filter(self, audio: bytes) -> bytes:
        return self.stream.process(audio) if self.stream else audio
