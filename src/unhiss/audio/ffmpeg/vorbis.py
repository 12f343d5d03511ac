"""Encodes Vorbis through libsndfile, since PyAV comes without libvorbis."""

import bisect
import io
import os
from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path

import av
import soundfile

from unhiss.audio.ffmpeg.layouts.ogg import nominal_bit_rate
from unhiss.audio.reader import BLOCK_FRAMES, Sound
from unhiss.base.samples import Array
from unhiss.errors import InputError

# Vorbis's order of channels (section 4.3.9 of its specification), as positions in WAV's.
_ORDERS = {
    3: [0, 2, 1],
    5: [0, 2, 1, 3, 4],
    6: [0, 2, 1, 4, 5, 3],
    7: [0, 2, 1, 5, 6, 4, 3],
    8: [0, 2, 1, 6, 7, 4, 5, 3],
}
_QUALITIES = [step / 40 for step in range(41)]


def encode(path: Path, blocks: Iterable[Array], bit_rate: int, sound: Sound) -> int:
    """Write a plain Ogg Vorbis file, and return its length in frames."""
    name = str(path) if os.name == "nt" else os.fsencode(path)
    frames = 0
    try:
        quality = _quality_for(bit_rate, sound.rate, sound.channels)
        with _open(name, sound.rate, sound.channels, quality) as output:
            for block in blocks:
                ordered = block[:, _ORDERS.get(sound.channels, slice(None))]
                for at in range(0, len(block), BLOCK_FRAMES):  # one long write overflows libvorbis's stack
                    output.write(ordered[at : at + BLOCK_FRAMES])
                frames += len(block)
    except soundfile.LibsndfileError as error:
        # libsndfile gives no cause. If the disk is full, one more write says so.
        with path.open("ab") as file:
            file.write(bytes(2**16))
        raise InputError(f"cannot write Vorbis: {error.error_string}") from error
    return frames


def retime(packets: Iterable[av.Packet], frames: int) -> Iterator[av.Packet]:
    """Time the packets so that they end at `frames`. FFmpeg misplaces those of a short file."""
    position = None
    for packet in packets:
        duration = packet.duration or 0
        position = -duration if position is None else position  # the first only primes the decoder
        packet.pts = packet.dts = position
        packet.duration = max(min(duration, frames - position), 0)
        position += duration
        yield packet
    if position is None or position < frames:  # libsndfile reports no failure on closing
        raise InputError("cannot write the end of the audio: the disk may be full")


def _open(file: str | bytes | io.BytesIO, rate: int, channels: int, quality: float) -> soundfile.SoundFile:
    return soundfile.SoundFile(
        file, "w", rate, channels, "VORBIS", format="OGG", compression_level=1 - quality
    )


def _quality_for(bit_rate: int, rate: int, channels: int) -> float:
    """libsndfile takes only a quality, so ask it which bit rate each stands for."""
    nominal = partial(_bit_rate_at, rate, channels)
    if not nominal(0):  # it has no figures above 50 kHz
        return 0.6
    return _QUALITIES[bisect.bisect_left(_QUALITIES, bit_rate * 0.99, hi=len(_QUALITIES) - 1, key=nominal)]


@cache
def _bit_rate_at(rate: int, channels: int, quality: float) -> int:
    _open(header := io.BytesIO(), rate, channels, quality).close()
    return nominal_bit_rate(header.getvalue())
