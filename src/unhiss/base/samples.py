"""Users' arrays: their types, scales and layouts."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from unhiss.base.limits import LARGEST_SAMPLE, MOST_CHANNELS
from unhiss.errors import InputError

Array = NDArray[Any]

# By kind and size, so that either byte order passes: (silence, full scale, a float type that holds it).
_INTEGERS = {"u1": (128, 2**7, np.float32), "i2": (0, 2**15, np.float32), "i4": (0, 2**31, np.float64)}
_TYPES = {np.dtype(order + code) for order in "<>" for code in ("f4", "f8", *_INTEGERS)}


def to_float(samples: Array) -> Array:
    """Scale integers to [-1, 1) without loss. Floats come back as they are."""
    if samples.dtype.kind == "f":
        return samples
    silence, scale, exact = _INTEGERS[samples.dtype.str[1:]]
    floats = samples.astype(exact)
    if silence:
        floats -= silence
    floats *= 1 / scale
    return floats


def from_float(samples: Array, dtype: DTypeLike) -> Array:
    """The inverse of `to_float`. Integers round and saturate."""
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return samples.astype(dtype, copy=False)
    silence, scale, exact = _INTEGERS[dtype.str[1:]]
    scaled = np.multiply(samples, scale, dtype=exact)
    np.rint(scaled, out=scaled)
    np.minimum(scaled, scale - 1, out=scaled)
    np.maximum(scaled, -scale, out=scaled)
    if silence:
        scaled += silence
    return scaled.astype(dtype)


def by_channel(audio: Array, channel_axis: int | None = None) -> Array:
    """Check an array's type and rank, and view it as (channels, frames).

    A `channel_axis` of None is the last, for a caller that offers no choice.
    """
    if audio.dtype not in _TYPES:
        if audio.dtype.kind in "UO" and not audio.ndim:
            raise InputError("audio must be an array of samples; for a file, use enhance_file")
        raise InputError(
            f"samples of type {audio.dtype} are not supported: use float32, float64, int16, int32 or uint8"
        )
    if channel_axis not in (-2, -1, 0, 1, None):
        raise InputError(f"channel_axis must be 0 or 1, not {channel_axis!r}")
    if audio.ndim == 1:
        return audio[None]
    if audio.ndim != 2:
        raise InputError(f"audio must have the shape (frames,) or (frames, channels), not {audio.shape}")
    is_last = channel_axis is None or channel_axis % 2
    view = audio.T if is_last else audio
    if len(view) > MOST_CHANNELS:
        other = (
            "(channels, frames), pass channel_axis=0"
            if is_last
            else "(frames, channels), pass channel_axis=1"
        )
        advice = "" if channel_axis is None else f": for {other}"
        raise InputError(
            f"the shape {audio.shape} would mean {len(view)} channels, "
            f"and the limit is {MOST_CHANNELS}{advice}"
        )
    return view


def check_values(block: Array, first_frame: int = 0) -> None:
    """Refuse NaN, infinity and absurd values in a float (channels, frames) block, by position."""
    # One dot product clears nearly every block, in a tenth of the time of a search.
    if np.vdot(block, block) <= LARGEST_SAMPLE**2:
        return
    bad = np.argwhere(~(np.abs(block.T) <= LARGEST_SAMPLE))
    if len(bad):
        frame, channel = bad[0]
        where = f"sample {first_frame + frame}" + (f" of channel {channel}" if len(block) > 1 else "")
        raise InputError(
            f"{where} is {block[channel, frame]:g}: "
            f"samples must be finite, not NaN, and within ±{LARGEST_SAMPLE:g}"
        )
