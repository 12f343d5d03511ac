"""Reads a whole recording into memory, for the commands that cannot work in blocks."""

from pathlib import Path

import numpy as np

from unhiss import audio
from unhiss.base.failures import blaming
from unhiss.base.samples import Array
from unhiss.errors import InputError

MOST_SAMPLES = 3 * 3600 * 48_000 * 2  # of all channels together: 3 hours of 48 kHz stereo


def load(path: Path, most_samples: int = MOST_SAMPLES) -> tuple[Array, audio.Sound]:
    """float32 (frames, channels) samples, and their form. A file over the limit is refused."""
    with audio.open_audio(path) as reader, blaming(path):
        _check_length(round(0.99 * (reader.seconds or 0) * reader.rate), reader.sound, most_samples)
        held = bytearray()  # it grows in place, where joining the blocks would take twice the memory
        for block in reader.blocks():
            held += block.astype(np.float32, copy=False).tobytes()
            _check_length(len(held) // (4 * reader.channels), reader.sound, most_samples)
        return np.frombuffer(held, np.float32).reshape(-1, reader.channels), reader.sound


def _check_length(frames: int, sound: audio.Sound, most_samples: int) -> None:
    if frames * sound.channels > most_samples:
        minutes = most_samples / (sound.rate * sound.channels * 60)
        raise InputError(
            f"is too long to hold in memory: at its rate and channels, the limit is {minutes:.0f} minutes"
        )
