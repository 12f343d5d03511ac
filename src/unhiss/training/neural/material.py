"""What scenes are made of: folders of talkers, noises and rooms, held in memory at their own bandwidth."""

import dataclasses
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.ndimage
import scipy.signal
import soxr

from unhiss.audio import SUFFIXES
from unhiss.base.finding import find_audio
from unhiss.base.samples import Array
from unhiss.errors import InputError
from unhiss.neural.features import FULL_RATE, RATE
from unhiss.training.corpus import MOST_HOURS, lot, read_mono

WIDE_HZ = 9000
"""A recording that reaches this high teaches the band above 8 kHz."""

_MARGIN_S = 0.1


@dataclass(frozen=True)
class Clip:
    """A stretch of sound as int16, which `scale` brings to an RMS of 1."""

    samples: Array
    rate: int
    scale: float
    bandwidth_hz: float

    @classmethod
    def of(cls, samples: Array, rate: int, bandwidth_hz: float | None = None) -> Clip:
        whole = samples * (32767 / np.abs(samples).max())
        scale = 1 / np.sqrt(np.mean(np.square(whole, dtype=np.float64)))
        return cls(whole.round().astype(np.int16), rate, float(scale), bandwidth_hz or rate / 2)

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    def play(self, rate: int, speed: float = 1, start_s: float = 0, seconds: float = 1e6) -> Array:
        """At most `seconds` of float32 at `rate`. A `speed` above 1 raises pitch and formants."""
        start = int(start_s * self.rate)
        part = self.samples[start : start + int(seconds * speed * self.rate) + 8] * np.float32(self.scale)
        return part if self.rate * speed == rate else soxr.resample(part, self.rate * speed, rate, "MQ")


@dataclass(frozen=True)
class Source:
    """A talker, a noise or a room."""

    name: str
    clips: list[Clip]

    @property
    def seconds(self) -> float:
        return sum(clip.seconds for clip in self.clips)


@dataclass(frozen=True)
class Material:
    speech: list[Source]
    noise: list[Source]
    rooms: list[Source] = dataclasses.field(default_factory=list)
    expressive: list[Source] = dataclasses.field(default_factory=list)

    def parts(self) -> list[list[Source]]:
        return [self.speech, self.noise, self.rooms, self.expressive]

    def split(self) -> tuple[Material, Material]:
        """Training and validation."""
        training, held_out = zip(*map(hold_out, self.parts()), strict=True)
        return Material(*training), Material(*held_out)


def _bandwidth(samples: Array, rate: int) -> float:
    """Where a codec or a lower rate has cut the spectrum off."""
    hertz, power = scipy.signal.welch(samples[: 20 * rate], rate, nperseg=min(256, len(samples)), noverlap=0)
    return float(
        hertz[power >= 3e-4 * np.median(power[(hertz <= 7000) & (hertz >= min(hertz[-1], 4000) - 2000)])][-1]
    )


def _sounding(samples: Array, rate: int, range_db: float) -> list[slice]:
    """The stretches, with a margin, that come within `range_db` of the peak."""
    size = max(1, min(rate // 100, len(samples)))
    level = np.abs(samples[: len(samples) // size * size]).reshape(-1, size).max(1)
    loud = scipy.ndimage.maximum_filter1d(level, int(200 * _MARGIN_S)) >= level.max() * 10 ** (-range_db / 20)
    found = scipy.ndimage.find_objects(scipy.ndimage.label(loud)[0])
    return [slice(part.start * size, part.stop * size) for (part,) in found]


def trimmed(samples: Array, rate: int) -> list[Array]:
    """Speech, without the silence before and after it."""
    parts = _sounding(samples, rate, 36)
    return [samples[parts[0].start : parts[-1].stop]]


def separated(samples: Array, rate: int) -> list[Array]:
    """Noise, cut at its silences, so that a file of short sounds becomes those sounds."""
    return [samples[part] for part in _sounding(samples, rate, 60)]


def from_the_direct_sound(samples: Array, rate: int) -> list[Array]:
    """Up to 2 s of a room's impulse response, from 1 ms before the first arrival."""
    start = max(0, int(np.argmax(np.abs(samples) > 0.5 * np.abs(samples).max())) - rate // 1000)
    return [samples[start : start + 2 * rate]]


def load(folders: Sequence[str | os.PathLike[str]], cut: Callable[[Array, int], list[Array]]) -> list[Source]:
    """The sources in `folders`: each file directly in one, and each folder of files under it.

    Silent files are left out. Of more than `MOST_HOURS`, a fixed pseudo-random choice of files is read.
    """
    sources: dict[str, list[Clip]] = defaultdict(list)
    for number, folder in enumerate(folders):
        paths, left_s = find_audio(folder, SUFFIXES), 3600 * MOST_HOURS
        for path in sorted(paths, key=lambda each: lot(each.relative_to(folder).as_posix())):
            clips = _read(path, left_s, cut)
            if clips:
                place = path.relative_to(folder)
                sources[f"{number}/{place.parent if place.parent.name else place}"] += clips
            if (left_s := left_s - sum(clip.seconds for clip in clips)) <= 0:
                break
        if left_s == 3600 * MOST_HOURS:
            raise InputError(f"{folder}: holds no audio files" + (" that are not silent" if paths else ""))
    return [Source(name, clips) for name, clips in sorted(sources.items())]


def _read(path: Path, most_s: float, cut: Callable[[Array, int], list[Array]]) -> list[Clip]:
    samples, rate = read_mono(path, most_s, lambda own: min(own, FULL_RATE))
    if len(samples) < rate // 100 or not samples.any():
        return []
    bandwidth = _bandwidth(samples, rate) if rate > RATE else rate / 2
    if bandwidth < WIDE_HZ and rate > RATE:
        samples, rate, bandwidth = soxr.resample(samples, rate, RATE), RATE, RATE / 2
    return [Clip.of(part, rate, bandwidth) for part in cut(samples, rate) if part.any()]


def hold_out(sources: list[Source], share: float = 0.05) -> tuple[list[Source], list[Source]]:
    """Split into training and validation: whole sources, or where they are few, the last tenth of each clip.

    A source with more than `share` of all the sound is too much to give up.
    """
    most_s = share * sum(source.seconds for source in sources)
    small = sorted((each for each in sources if each.seconds <= most_s), key=lambda each: lot(each.name))
    if names := {each.name for each in small[: round(share * len(sources))]}:
        return [each for each in sources if each.name not in names], [
            each for each in small if each.name in names
        ]

    def part(source: Source, side: int) -> Source:
        halves = [np.split(clip.samples, [len(clip.samples) * 9 // 10]) for clip in source.clips]
        clips = zip(source.clips, halves, strict=True)
        return Source(source.name, [dataclasses.replace(clip, samples=pair[side]) for clip, pair in clips])

    return [part(each, 0) for each in sources], [part(each, 1) for each in sources]
