"""Measures a recording in one pass."""

import dataclasses
import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from unhiss.audio import open_audio
from unhiss.audio.formats import FilePath
from unhiss.base.failures import blaming
from unhiss.base.limits import check_format
from unhiss.base.samples import Array, by_channel, check_values, to_float
from unhiss.base.times import Stretch
from unhiss.engine.driver import BLOCK_FRAMES
from unhiss.finishing.loudness import Meter
from unhiss.finishing.peaks import PeakMeter, decibels
from unhiss.survey import estimates, music
from unhiss.survey.faults import ClippingFinder, HumFinder
from unhiss.survey.listener import Listener


@dataclasses.dataclass(frozen=True)
class Facts:
    """What `inspect` found. None stands for a figure that doesn't apply. ``facts["snr_db"]`` works too."""

    seconds: float
    rate: int
    channels: int
    speech_share: float  # of the time
    snr_db: float | None  # the energy of the speech over that of the noise, in the whole recording
    loudness_lufs: float | None  # integrated, by ITU-R BS.1770
    true_peak_db: float | None
    clipped_share: float  # of the samples
    bandwidth_hz: float | None  # where a line, a codec or a lower rate has cut the sound off
    hum_hz: float | None  # the fundamental of mains hum
    t60_s: float | None  # the room's reverberation time; 0.1 stands for no room to be heard
    music: list[Stretch]  # the seconds of music that nobody talks over

    def __getitem__(self, name: str) -> object:
        return vars(self)[name]

    def keys(self) -> list[str]:
        return list(vars(self))


def inspect(audio: ArrayLike, rate: int, *, channel_axis: int = -1) -> Facts:
    """Find out what a recording holds, and what is wrong with it. It needs no clean reference.

    Parameters
    ----------
    audio, rate, channel_axis
        As for `enhance`.

    Examples
    --------
    >>> hiss = np.random.default_rng(0).normal(0, 0.01, 48000)
    >>> inspect(hiss, 16000).speech_share
    0.0
    """
    source = by_channel(np.asarray(audio), channel_axis)
    check_format(rate, len(source))
    blocks = (to_float(source[:, at : at + BLOCK_FRAMES]) for at in range(0, source.shape[1], BLOCK_FRAMES))
    return _measure(blocks, int(rate), len(source))


def inspect_file(path: FilePath) -> Facts:
    """As `inspect`, for an audio or video file, in constant memory."""
    with open_audio(path) as reader, blaming(path):
        return _measure((block.T for block in reader.blocks(4 * BLOCK_FRAMES)), reader.rate, reader.channels)


def _measure(blocks: Iterable[Array], rate: int, channels: int) -> Facts:
    listener, meter, peaks = Listener(rate), Meter(rate, channels), PeakMeter(channels)
    hum, clipping, frames = HumFinder(rate), ClippingFinder(rate, channels), 0
    for block in blocks:
        check_values(block, frames)
        frames += block.shape[1]
        block = np.ascontiguousarray(block, np.float32)
        for ear in listener, meter, peaks, hum, clipping:
            ear.hear(block)
    heard, peak_db = listener.finish(), decibels(peaks.finish())
    return Facts(
        frames / rate,
        rate,
        channels,
        estimates.speech_share(heard),
        estimates.snr_db(heard),
        meter.lufs,
        peak_db if math.isfinite(peak_db) else None,
        clipping.share,
        estimates.bandwidth_hz(heard, rate),
        hum.hertz,
        estimates.t60_s(heard),
        [(round(start, 2), round(min(stop, frames / rate), 2)) for start, stop in music.foreground(heard)],
    )
