"""Whole recordings in memory."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unhiss.base.limits import check_format
from unhiss.base.samples import Array, by_channel, from_float, to_float
from unhiss.engine.driver import Driver
from unhiss.engine.plan import MethodChoice, make_plan


def enhance(
    audio: ArrayLike, rate: int, method: MethodChoice = None, *, channel_axis: int = -1, **options: Any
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
        with `noise` or `latency_ms`.
    channel_axis : int
        0 for (channels, frames), as librosa and torchaudio give it.
    max_attenuation_db : float, optional
        The most that anything is turned down. 0 returns the input; None is the method's own floor.
    noise : array or noise tracker, optional
        A stretch of the noise alone, at the rate and in the layout of `audio`.
    independent_channels : bool
        Treat two channels alone, as for a talker on each side.
    **settings
        The method's own, such as ``latency_ms=8``. ``unhiss methods NAME`` lists them.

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
    audio = np.asarray(audio)
    source = by_channel(audio, channel_axis)
    check_format(rate, len(source))
    driver = Driver(make_plan(method, rate=rate, channel_axis=channel_axis, **options), rate, len(source))
    result = np.empty(audio.shape, audio.dtype)
    target = by_channel(result, channel_axis)
    done = 0
    for at in range(0, source.shape[1], driver.block_frames):
        end = at + driver.block_frames
        ready = driver.push(to_float(source[:, at:end]), is_last=end >= source.shape[1])
        target[:, done : done + ready.shape[1]] = from_float(ready, audio.dtype)
        done += ready.shape[1]
    return result
