"""Reads a whole recording into memory, for the commands that cannot work in blocks."""

from pathlib import Path

import numpy as np

from unhiss import audio
from unhiss.base.failures import blaming
from unhiss.base.samples import Array
from unhiss.errors import InputError

MOST_SAMPLES = 3 * 3600 * 48_000 * 2  # of all channels together: 3 hours of 48 kHz stereo


def load(path: Path) -> tuple[Array, audio.Sound]:
    """float32 (frames, channels) samples, and their form. A file over the limit is refused."""
    with audio.open_audio(path) as reader, blaming(path):
        _check_length(reader.sound.frames or 0, reader.sound)
        held = bytearray()  # it grows in place, where joining the blocks would take twice the memory
        for block in reader.blocks():
            held += block.astype(np.float32, copy=False).tobytes()
            _check_length(len(held) // (4 * reader.channels), reader.sound)
        return np.frombuffer(held, np.float32).reshape(-1, reader.channels), reader.sound


def _check_length(frames: int, sound: audio.Sound) -> None:
    if frames * sound.channels > MOST_SAMPLES:
        minutes = MOST_SAMPLES / (sound.rate * sound.channels * 60)
        raise InputError(
            f"is too long to hold in memory: at its rate and channels, the limit is {minutes:.0f} minutes"
        )
