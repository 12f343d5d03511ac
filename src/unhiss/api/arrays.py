"""Whole recordings in memory."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unhiss.base.limits import check_format
from unhiss.base.samples import Array, by_channel, from_float, to_float
from unhiss.engine.driver import BLOCK_FRAMES
from unhiss.engine.options import MethodChoice, Music, NoiseChoice, Options, Preset, Voices
from unhiss.engine.plan import Plan, make_plan
from unhiss.engine.recording import Recording


def enhance(
    audio: ArrayLike,
    rate: int,
    method: MethodChoice = None,
    *,
    channel_axis: int = -1,
    max_attenuation_db: float | None = None,
    noise: NoiseChoice = None,
    latency_ms: float | None = None,
    independent_channels: bool = False,
    voices: Voices = "all",
    music: Music | None = None,
    level: bool | None = None,
    loudness: float | None = None,
    preset: Preset | None = None,
    **settings: Any,
) -> Array:
    """Take the noise out of a recording.

    Parameters
    ----------
    audio : array, (frames,) or (frames, channels)
        float32, float64, int16, int32 or uint8, at any level. It is not written to.
    rate : int
        Samples per second, 8000 to 192000.
    method : str, method settings, or a list of them to run in turn
        A name from `methods`. The default is ``"neural-offline"``, or ``"statistical"``
        with `noise` or a `latency_ms` under 32.
    channel_axis : int
        0 for (channels, frames), as librosa and torchaudio give it.
    max_attenuation_db : float, optional
        How far noise is turned down. 0 returns the input; None is the method's own floor.
    noise : array, path, noise tracker or a tracker's name, optional
        The noise alone: an array at the rate and in the layout of `audio`, or a file at any rate.
    latency_ms : float, optional
        The longest delay, from 8 to 32.
    independent_channels : bool
        Never share gains between two channels. By default they do as far as they hold the same source.
    voices : "all" or "nearest"
        "nearest" also removes talkers behind the one at the microphone.
    music : "auto", "keep" or "remove"
        "auto", the networks' default, passes music that nobody talks over. "keep" also keeps it under
        speech. "remove", the other methods' default, gives all of the recording to the method.
    level : bool
        Bring talkers and passages to one level.
    loudness : float, optional
        The integrated loudness of the result in LUFS, such as -16. True peaks are limited to -1 dB.
    preset : "podcast", optional
        Repairs clipping and hum where they are found, and sets ``music="auto"``, ``level=True`` and
        ``loudness=-16`` unless they are given.
    **settings
        The method's own. ``unhiss methods NAME`` lists them.

    Returns
    -------
    array
        The shape and type of `audio`, with no shift.

    Raises
    ------
    InputError
        For audio or options that cannot be used.

    Examples
    --------
    >>> hiss = np.random.default_rng(0).normal(0, 0.01, 48000)
    >>> bool(enhance(hiss, 16000, "statistical").std() < hiss.std() / 3)
    True
    """
    options, audio = Options.among(locals()), np.asarray(audio)
    check_format(rate, len(by_channel(audio, channel_axis)))
    return run_plan(make_plan(options, rate=rate, channel_axis=channel_axis), audio, int(rate), channel_axis)


def run_plan(plan: Plan, audio: Array, rate: int, channel_axis: int = -1) -> Array:
    source = by_channel(audio, channel_axis)
    starts = range(0, source.shape[1] or 1, BLOCK_FRAMES)

    def blocks() -> Iterator[Array]:
        return (to_float(source[:, at : at + BLOCK_FRAMES]) for at in starts)

    recording = Recording(plan, rate, len(source), blocks, seconds=source.shape[1] / rate)
    enhanced = recording.enhance(
        (block, at == starts[-1]) for at, block in zip(starts, blocks(), strict=True)
    )
    if plan.level or plan.loudness is not None:
        enhanced = recording.master(enhanced, rate, len(source), io.BytesIO())[0].blocks()
    result = np.empty(audio.shape, audio.dtype)
    target, done = by_channel(result, channel_axis), 0
    for ready in enhanced:
        target[:, done : done + ready.shape[1]] = from_float(ready, audio.dtype)
        done += ready.shape[1]
    return result
