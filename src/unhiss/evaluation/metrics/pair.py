"""A reference and what is measured against it, and the form that every metric has."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, DTypeLike

from unhiss.base.limits import check_format
from unhiss.base.samples import Array, by_channel, check_values, to_float
from unhiss.errors import InputError

# The reference code adds this to every sample, which decides how digital silence scores.
EPS = float(np.finfo(np.float64).eps)
_FAINT = 0.003  # a peak of -50 dB
_FRAME_MS = 30
_BLOCK_SAMPLES = 1 << 15  # of frames at a time: they stay in the cache, and memory stays flat
_STRETCH_FRAMES = 2048  # copied at a time; even, so that every other frame stays every other


class Pair:
    """One channel of a reference and of the signal under test, with the work that metrics share."""

    def __init__(self, clean: Array, enhanced: Array, rate: int) -> None:
        self.clean, self.enhanced, self.rate = clean, enhanced, rate
        self.frame_size = round(_FRAME_MS * rate / 1000)
        self._known: dict[Callable[..., Any], Any] = {}

    def get[Result](self, compute: Callable[[Pair], Result]) -> Result:
        """``compute(self)``, worked out once."""
        if compute not in self._known:
            self._known[compute] = compute(self)
        return self._known[compute]

    def frames(self, dtype: DTypeLike = np.float32, *, every: int = 1, padded_to: int = 0) -> Iterator[Array]:
        """Hu & Loizou's frames (30 ms, 75 % overlap, Hann), in blocks of (2 signals, frames, samples).

        Each block overwrites the one before: fresh memory would cost more than the arithmetic.
        """
        size, window = self.frame_size, self.window.astype(dtype)
        for stretch in self._unwindowed_frames():
            both = stretch[:, ::every]
            step = min(max(_BLOCK_SAMPLES // max(size, padded_to), 1), both.shape[1])
            block = np.zeros((2, step, max(size, padded_to)), dtype)
            for first in range(0, both.shape[1], step):
                part = both[:, first : first + step]
                np.multiply(part, window, out=block[:, : part.shape[1], :size], dtype=dtype)
                yield block[:, : part.shape[1]]

    def _unwindowed_frames(self) -> Iterator[Array]:
        size, hop = self.frame_size, self.frame_size // 4
        count = (len(self.clean) - size) // hop  # their code leaves out the last frame
        if count < 1:
            raise InputError(f"too short: it needs {(size + hop) / self.rate:.3f} s")
        for first in range(0, count, _STRETCH_FRAMES):
            samples = slice(first * hop, (min(first + _STRETCH_FRAMES, count) - 1) * hop + size)
            both = np.array([self.clean[samples], self.enhanced[samples]])
            both += EPS
            yield sliding_window_view(both, size, axis=1)[:, ::hop]

    @property
    def window(self) -> Array:
        return _hann(self.frame_size)

    def need_sound(self) -> None:
        """For metrics that compare shapes, which silence doesn't have."""
        if not self.enhanced.any():
            raise InputError("the enhanced signal is silent")


@functools.lru_cache(maxsize=16)
def _hann(size: int) -> Array:
    return np.hanning(size + 2)[1:-1]


def float_channels(audio: ArrayLike, label: str) -> Array:
    """A caller's (frames,) or (frames, channels) array, checked, as float (channels, frames)."""
    try:
        channels = to_float(by_channel(np.asarray(audio)))
        check_values(channels)
    except InputError as error:
        raise InputError(f"{label}: {error}") from error
    return channels


def channel_pairs(clean: ArrayLike, enhanced: ArrayLike, rate: int) -> list[Pair]:
    """Check two signals, and pair up the channels in which the reference has sound."""
    references, signals = (
        float_channels(clean, "the reference"),
        float_channels(enhanced, "the enhanced signal"),
    )
    check_format(rate, len(references))
    if references.shape != signals.shape:
        raise InputError(
            f"the reference has the shape {np.shape(clean)}, and the enhanced signal {np.shape(enhanced)}"
        )
    pairs = [Pair(*_audible(a, b), int(rate)) for a, b in zip(references, signals, strict=True) if a.any()]
    if not pairs:
        raise InputError("the reference is silent" if references.size else "too short: there are no samples")
    return pairs


def _audible(clean: Array, enhanced: Array) -> tuple[Array, Array]:
    """The reference code has absolute floors, under which a faint recording would score as perfect."""
    top = peak(clean)
    return (clean, enhanced) if top > _FAINT else (clean / (2 * top), enhanced / (2 * top))


class Metric:
    """A function of ``(clean, enhanced, rate)``, with how to show its value."""

    def __init__(
        self, compute: Callable[[Pair], float], label: str, unit: str, better: int, digits: int
    ) -> None:
        self.compute, self.label, self.unit, self.digits = compute, label, unit, digits
        self.better = better  # +1 if a higher value is better, -1 if a lower one
        self.__name__, self.__module__, self.__doc__ = compute.__name__, compute.__module__, compute.__doc__

    def __call__(self, clean: ArrayLike, enhanced: ArrayLike, rate: int) -> float:
        return self.mean_over(channel_pairs(clean, enhanced, rate))

    def mean_over(self, pairs: list[Pair]) -> float:
        return float(np.mean([pair.get(self.compute) for pair in pairs]))

    def __reduce__(self) -> str:
        return self.__name__  # pickled by name, like a function

    def __repr__(self) -> str:
        return f"<metric {self.__name__}(clean, enhanced, rate)>"


def metric(
    label: str, unit: str = "", *, better: int = 1, digits: int = 2
) -> Callable[[Callable[[Pair], float]], Metric]:
    """Make a `Metric` of a function of one channel's `Pair`."""
    return lambda compute: Metric(compute, label, unit, better, digits)


def peak(samples: Array) -> float:
    """The largest magnitude, found without a copy."""
    return float(max(samples.max(initial=0), -samples.min(initial=0)))


def trimmed_mean(distances: Array) -> float:
    """The mean of the lowest 95 %. A tie in the count rounds to even, as in the reference's Python ports."""
    return float(np.sort(distances)[: round(len(distances) * 0.95)].mean())


def decibels(power: Any, reference: Any, limit_db: float = 150.0) -> Any:
    """A ratio of powers in dB, kept finite: 150 dB is beyond what float32 samples can tell apart."""
    floor = np.maximum(power, reference) * 10 ** (-limit_db / 10) + np.finfo(np.float64).tiny
    return 10 * np.log10(np.maximum(power, floor) / np.maximum(reference, floor))
