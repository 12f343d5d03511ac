"""Microphones and loudspeakers, through PortAudio."""

import atexit
import collections
import contextlib
import dataclasses
import math
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from unhiss.base.samples import Array
from unhiss.errors import InputError, import_extra

Device = int | str | None  # a number, part of a name, or the system's default

_BLOCK_S = 0.01
_PATIENCE_S, _NAP_S = 10.0, 0.02
_STOPPED = "the audio device has stopped: it may have been unplugged"


def _sounddevice() -> Any:
    try:
        return import_extra("sounddevice", "live")
    except OSError as error:
        raise InputError(f"{error}: install it (on Debian and Ubuntu, the package libportaudio2)") from error


@contextlib.contextmanager
def _reporting(doing: str) -> Iterator[Any]:
    sounddevice = _sounddevice()
    try:
        yield sounddevice
    except (sounddevice.PortAudioError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"cannot {doing}: {cause}; `unhiss live --list` shows the devices") from error


def describe_devices() -> list[str]:
    """A line for each device. > marks the default input, < the default output, and * one that is both."""
    return str(_sounddevice().query_devices()).splitlines()


def find_device(device: Device, kind: str) -> dict[str, Any]:
    """An "input" or "output" device as PortAudio describes it: its name, index and default_samplerate."""
    with _reporting(f"find the {'default ' * (device is None)}{kind} device") as sounddevice:
        if isinstance(device, str) and not device.isdecimal():
            # Windows lists each device once for every host API, so the default API's is meant.
            usual = sounddevice.query_hostapis(sounddevice.default.hostapi)["name"]
            with contextlib.suppress(ValueError):
                return sounddevice.query_devices(f"{device} {usual}", kind)
        return sounddevice.query_devices(int(device) if str(device).isdecimal() and device else device, kind)


@dataclasses.dataclass
class Levels:
    """The peaks since they were last taken, with full scale at 1."""

    heard: float = 0
    played: float = 0


class Relay:
    """Hands blocks from one thread to another, about `usual` blocks later and never more than `most`.

    A stall, a slow start or two clocks that differ thus cost a dropout, and no lasting delay.
    """

    def __init__(self, usual: int, most: int) -> None:
        self.dropouts = 0
        self._usual, self._most = usual, most
        self._blocks: collections.deque[Array] = collections.deque(maxlen=most + 1)
        self._is_flowing = self._has_gap = False

    def put(self, block: Array, after_gap: bool) -> None:
        self._blocks.append(block)
        if after_gap:
            self._has_gap = True

    def take(self, after_gap: bool) -> Array | None:
        """None while it fills."""
        waiting = len(self._blocks)
        is_broken = after_gap or self._has_gap or not 0 < waiting <= self._most
        self._has_gap = False
        self.dropouts += is_broken and self._is_flowing
        if waiting > self._most:
            for _ in range(waiting - self._usual):
                self._blocks.popleft()
        self._is_flowing = waiting >= (1 if self._is_flowing else self._usual)
        return self._blocks.popleft() if self._is_flowing else None


class Loop:
    """Plays what `process` makes of each (frames, channels) block from a microphone.

    Each device has a stream of its own. Through PulseAudio, PortAudio's duplex stream keeps every stall as
    delay, leaves some unflagged, can die of one, and starts by playing uninitialised memory.
    """

    def __init__(self, process: Callable[[Array], Array], rate: int, buffer_s: float) -> None:
        self.frames = 0
        self.latency_s = 0.0  # of the devices, as PortAudio estimates it, and of the relay
        self._process, self._rate, self._buffer_s = process, rate, buffer_s
        self._block = round(rate * min(_BLOCK_S, buffer_s / 2))
        self._usual = math.ceil(rate * buffer_s / 2 / self._block) + 1
        self._relay, self._levels = Relay(self._usual, 4 * self._usual), Levels()
        self._error: Exception | None = None
        self._streams: dict[str, Any] = {}
        self._called: set[str] = set()  # the streams that have called back since the last look

    @property
    def dropouts(self) -> int:
        return self._relay.dropouts

    @contextlib.contextmanager
    def running(self, microphone: int, output: int, channels: int) -> Iterator[None]:
        try:
            with _reporting(f"open the devices at {self._rate} Hz with {channels} channel(s)") as sounddevice:
                for side, kind, device, callback in (
                    ("input", sounddevice.InputStream, microphone, self._on_heard),
                    ("output", sounddevice.OutputStream, output, self._on_wanted),
                ):
                    settings = self._rate, self._block, device, channels, "float32", self._buffer_s
                    self._streams[side] = kind(*settings, callback=callback)
                for stream in self._streams.values():
                    stream.start()
            self.latency_s = (
                sum(each.latency for each in self._streams.values()) + self._usual * self._block / self._rate
            )
            yield
        finally:
            self._wait_for_blocks()
            for stream in self._streams.values():
                stream.close()

    def take_levels(self) -> Levels:
        """Also raises whatever has ended the loop."""
        if self._error:
            raise self._error
        self._wait_for_blocks()
        if not all(stream.active for stream in self._streams.values()):
            raise InputError(_STOPPED)
        levels, self._levels = self._levels, Levels()
        return levels

    def _wait_for_blocks(self) -> None:
        """When a sound server dies, PortAudio's threads can deadlock. So would closing them, even at exit."""
        for _ in range(round(_PATIENCE_S / _NAP_S)):  # a deadline would also pass while we are suspended
            if all(side in self._called or not each.active for side, each in self._streams.items()):
                self._called.clear()
                return
            time.sleep(_NAP_S)
        self._streams.clear()
        atexit.register(os._exit, 1)
        raise InputError(_STOPPED)

    def _on_heard(self, heard: Array, frames: int, stamps: Any, status: Any) -> None:
        self._called.add("input")
        try:
            played = np.clip(self._process(heard), -1, 1)
        except Exception as error:  # PortAudio's thread has nobody to tell
            self._error = error
            return
        self._relay.put(played, bool(status))
        self.frames += frames
        self._levels.heard = max(self._levels.heard, float(np.abs(heard).max()))
        self._levels.played = max(self._levels.played, float(np.abs(played).max()))

    def _on_wanted(self, played: Array, frames: int, stamps: Any, status: Any) -> None:
        self._called.add("output")
        block = self._relay.take(bool(status))
        played[:] = 0 if block is None else block
