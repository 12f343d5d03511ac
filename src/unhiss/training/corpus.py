"""Folders of training audio, held in memory as mono at 16 kHz."""

import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from unhiss.audio import SUFFIXES
from unhiss.audio.formats import open_audio, span
from unhiss.audio.resampling import resample
from unhiss.base.failures import blaming
from unhiss.base.finding import find_audio
from unhiss.base.samples import Array, check_values
from unhiss.errors import InputError

RATE = 16000
MOST_HOURS = 24.0  # 5.5 GB, and more than any of these small models can use


@dataclass(frozen=True)
class Recording:
    name: str
    samples: Array


def lot(name: str) -> int:
    """A place in an order that looks random, and stays the same when other files come and go."""
    return zlib.crc32(os.fsencode(name))


def read_mono(
    path: Path, most_s: float, rate_for: Callable[[int], int] = lambda own: RATE
) -> tuple[Array, int]:
    """The samples of a file, and their rate."""
    with open_audio(path) as reader:
        rate = rate_for(reader.rate)
        blocks = list(resample(span(reader, 0, most_s), reader.rate, rate))
    if not blocks:
        return np.zeros(0, np.float32), rate
    channels = np.concatenate(blocks, dtype=np.float32).T
    with blaming(path):
        check_values(channels)
    # The loudest channel: a mix of them would comb-filter spaced microphones.
    return channels[np.vecdot(channels, channels).argmax()], rate


def load_folder(folder: str | os.PathLike[str], most_hours: float = MOST_HOURS) -> list[Recording]:
    """The recordings in and under `folder`, by name, as float32 at `RATE` with an RMS of 1.

    Silent files are left out. Of more than `most_hours`, a fixed pseudo-random choice of files is read.
    """
    paths = [
        (path.relative_to(folder).with_suffix("").as_posix(), path) for path in find_audio(folder, SUFFIXES)
    ]
    recordings, left_s = [], most_hours * 3600
    for name, path in sorted(paths, key=lambda pair: lot(pair[0])):
        samples, _ = read_mono(path, left_s)
        if samples.any():
            level = np.sqrt(np.mean(np.square(samples, dtype=np.float64)))
            recordings.append(Recording(name, samples / np.float32(level)))
            if (left_s := left_s - len(samples) / RATE) <= 0:
                break
    if not recordings:
        raise InputError(f"{folder}: holds no audio files" + (" that are not silent" if paths else ""))
    return sorted(recordings, key=lambda each: each.name)
