"""What every reader gives, and every writer is told."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from unhiss.audio.pcm import Encoding
from unhiss.base.failures import blaming
from unhiss.base.limits import check_format
from unhiss.base.samples import Array
from unhiss.errors import InputError

BLOCK_FRAMES = 32768


@dataclass(frozen=True)
class Sound:
    """The form of a recording. Writers keep as much of it as their format can hold."""

    rate: int
    channels: int
    encoding: Encoding | None = None  # None for lossy codecs, which have no sample format
    frames: int | None = None  # None unless the header gives it exactly
    speakers: int = 0  # WAV's channel mask; 0 if the channels have no places

    def __post_init__(self) -> None:
        check_format(self.rate, self.channels)


@dataclass(frozen=True)
class Delivery:
    """The form of an output, and what the user has chosen of it."""

    sound: Sound
    bit_rate: int = 0
    has_fixed_bits: bool = False
    has_fixed_rate: bool = False
    start_s: float = 0  # the part of the source that it holds
    stop_s: float | None = None

    @property
    def is_cut(self) -> bool:
        return bool(self.start_s or self.stop_s)

    def keeps_positions_of(self, source: Reader) -> bool:
        """Whether a marker that counts the source's samples is still right."""
        return self.sound.rate == source.rate and not self.is_cut


class Reader(ABC):
    """An open recording, to be read once from start to end."""

    name: str  # for messages
    path: Path | None = None  # None for a pipe, and for raw PCM
    sound: Sound
    may_have_tags = True
    has_picture = False
    ends_abruptly = False  # as a recorder that was stopped leaves a file, and so may a broken download
    track_number = track_count = 1  # among the audio tracks

    @property
    def rate(self) -> int:
        return self.sound.rate

    @property
    def channels(self) -> int:
        return self.sound.channels

    @property
    def seconds(self) -> float | None:
        """The length that the header gives or suggests, if any."""
        return None if self.sound.frames is None else self.sound.frames / self.rate

    def blocks(self, frames: int = BLOCK_FRAMES, *, start: int = 0) -> Iterator[Array]:
        """Float (frames, channels) blocks of about `frames`, from frame `start` on.

        They are float32, or float64 where that would lose bits. A pipe gives whatever has arrived.
        """
        with blaming(self.name):
            start -= self._skip(start) if start else 0
            for block in self._blocks(frames):
                if start < len(block):
                    yield block[start:]
                start = max(start - len(block), 0)

    @abstractmethod
    def _blocks(self, frames: int) -> Iterator[Array]: ...

    def _skip(self, frames: int) -> int:
        """Pass over as many of `frames` as can be passed without decoding, and say how many."""
        return 0


class PcmReader(Reader):
    """Reads `sound.frames` uncompressed frames from where `file` stands, or all if that is None."""

    def __init__(self, file: BinaryIO, sound: Sound) -> None:
        assert sound.encoding
        self.sound = sound
        self._file, self._encoding = file, sound.encoding
        self._frame_bytes = sound.channels * sound.encoding.width
        self._position = 0

    def _skip(self, frames: int) -> int:
        if self.sound.frames is not None and self._file.seekable():
            self._position = min(frames, self.sound.frames)
            self._file.seek(self._position * self._frame_bytes, 1)
        return self._position

    def _blocks(self, frames: int) -> Iterator[Array]:
        yield from self._read(frames, total := self.sound.frames)
        if total is not None and self._position < total:
            raise cut_off(self._position / self.rate, total / self.rate)

    def _read(self, frames: int, last: int | None, taken: bytes = b"") -> Iterator[Array]:
        """Blocks up to frame `last` or the end of the file. `taken` has been read from it already."""
        read = self._file.read if self._file.seekable() else getattr(self._file, "read1", self._file.read)
        while wanted := frames if last is None else min(frames, last - self._position):
            more = read(max(wanted * self._frame_bytes - len(taken), 1))
            data = taken + more
            whole = len(data) // self._frame_bytes
            taken = data[whole * self._frame_bytes :]
            self._position += whole
            yield self._encoding.decode(data[: whole * self._frame_bytes]).reshape(whole, self.channels)
            if not more:
                return


def cut_off(found_s: float, promised_s: float) -> InputError:
    return InputError(
        f"is cut off or damaged: it holds {found_s:.3f} s of the {promised_s:.3f} s that its header gives"
    )
