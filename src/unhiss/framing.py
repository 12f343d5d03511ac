"""Samples to frames to spectra and back, for any hop and pair of windows."""

import dataclasses
import functools
import math
from collections.abc import Callable

import numpy as np
import scipy.fft

from unhiss.base.compiled import kernel, step
from unhiss.base.samples import Array

FRAME_S = 0.032
SPEECH_BAND_HZ = 8000


@dataclasses.dataclass(frozen=True, eq=False)
class Grid:
    """How time and frequency are cut up."""

    rate: int
    hop: int
    analysis: Array
    synthesis: Array  # covers the newest samples of the frame; shorter than `analysis` for low delay
    fft_size: int
    bins: int  # fewer than the FFT gives in a grid for the speech band alone

    @property
    def size(self) -> int:
        """Samples in a frame."""
        return len(self.analysis)

    @property
    def delay(self) -> int:
        return len(self.synthesis) - self.hop

    @property
    def hop_s(self) -> float:
        return self.hop / self.rate

    @property
    def bin_hz(self) -> float:
        return self.rate / self.fft_size

    @property
    def frequencies(self) -> Array:
        return np.arange(self.bins) * self.bin_hz

    @property
    def window_energy(self) -> float:
        """White noise of variance 1 has this power in every bin."""
        return float(self.analysis @ self.analysis)

    def memory(self, seconds: float) -> np.float32:
        """The factor ``a`` in ``x = a x + (1 - a) u`` for a time constant."""
        return np.float32(math.exp(-self.hop_s / seconds) if seconds else 0)

    def frames(self, seconds: float) -> int:
        """A duration in hops, at least one."""
        return max(1, round(seconds / self.hop_s))

    def speech_band(self) -> Grid:
        """The same frames, with only the bins up to about 8 kHz: 257 at most for 32 ms frames."""
        return _speech_band(self)


@functools.lru_cache(maxsize=64)
def _speech_band(grid: Grid) -> Grid:
    top = round(SPEECH_BAND_HZ / grid.bin_hz / 8) * 8
    return dataclasses.replace(grid, bins=top + 1) if top + 1 < grid.bins else grid


@functools.lru_cache(maxsize=64)
def make_grid(rate: int, frame_s: float = FRAME_S, hops_per_frame: int = 2, fft_s: float = 0) -> Grid:
    """Root-Hann frames of the longest length within `frame_s` that has a fast FFT, zero-padded to `fft_s`."""
    hop = _fast_length(rate * frame_s / hops_per_frame)
    size = hop * hops_per_frame
    analysis = _root_hann(size)
    fft_size = max(size, 2 * _fast_length(rate * fft_s / 2))
    return _grid(rate, hop, analysis, analysis * 2 / hops_per_frame, fft_size)


@functools.lru_cache(maxsize=64)
def low_delay_grid(rate: int, latency_s: float) -> Grid:
    """32 ms analysis frames whose newest `latency_s` alone are synthesised (Mauler & Martin 2007)."""
    size = make_grid(rate).size
    hop = min(int(rate * latency_s / 2 + 1e-6), size // 2)
    short = _root_hann(2 * hop)
    analysis = np.concatenate([_root_hann(2 * (size - hop))[: size - hop], short[hop:]])
    # The two windows multiply to a short Hann window, which overlaps to one.
    synthesis = short**2 / np.maximum(analysis[-2 * hop :], 1e-12)
    return _grid(rate, hop, analysis, synthesis, size)


def _fast_length(most: float) -> int:
    return int(scipy.fft.prev_fast_len(max(1, int(most + 1e-6))))


def _root_hann(size: int) -> Array:
    return np.sin(np.pi * np.arange(size) / size)


def _grid(rate: int, hop: int, analysis: Array, synthesis: Array, fft_size: int) -> Grid:
    return Grid(
        rate, hop, analysis.astype(np.float32), synthesis.astype(np.float32), fft_size, fft_size // 2 + 1
    )


class Framer:
    """One channel's analysis and synthesis, in whole hops. The round trip delays by `grid.delay`."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self._size = grid.size
        self._history = np.zeros(grid.size - grid.hop, np.float32)
        self._overlap = np.zeros(grid.delay, np.float32)

    def cut(self, block: Array) -> Array:
        """Windowed frames, one per hop: (frames, fft_size)."""
        grid = self.grid
        frames = np.empty((len(block) // grid.hop, grid.fft_size), np.float32)
        _cut(self._history, block, grid.analysis, frames)
        return frames

    def join(self, frames: Array) -> Array:
        """Window float32 frames and add them up: one hop of samples per frame."""
        block = np.empty(len(frames) * self.grid.hop, np.float32)
        _join(self._overlap, frames, self._size, self.grid.synthesis, block)
        return block

    def analyse(self, block: Array) -> Array:
        """Spectra, one per hop: complex64 (frames, bins), with the phase taken at the frame's start."""
        return scipy.fft.rfft(self.cut(block))

    def synthesise(self, spectrum: Array) -> Array:
        return self.join(scipy.fft.irfft(spectrum))


class SpectrumProcessor:
    """The processor of a method that maps a block of spectra to as many, `lookahead` frames late."""

    def __init__(
        self, grid: Grid, transform: Callable[[Array], Array], lookahead: int = 0, stride: int = 1
    ) -> None:
        self.hop = grid.hop * stride
        self.delay = grid.delay + grid.hop * lookahead
        self._framer, self._transform = Framer(grid), transform

    def process(self, block: Array) -> Array:
        return self._framer.synthesise(self._transform(self._framer.analyse(block)))


class Delay:
    """Delays arrays along their first axis, starting from `fill`."""

    def __init__(self, length: int, fill: float = 0) -> None:
        self._length, self._fill = length, fill
        self._held: Array | None = None

    def __call__(self, rows: Array) -> Array:
        if not self._length:
            return rows
        if self._held is None:
            self._held = np.full((self._length, *rows.shape[1:]), self._fill, rows.dtype)
        joined = np.concatenate([self._held, rows])
        self._held = joined[len(rows) :].copy()
        return joined[: len(rows)]


@kernel
def _cut(history: Array, block: Array, window: Array, frames: Array) -> None:
    held, size = len(history), len(window)
    for t in range(len(frames)):
        frame, start = frames[t], t * (size - held)
        old = max(held - start, 0)
        _multiply(history[start:], window, frame[:old])
        _multiply(block[start + old - held :], window[old:], frame[old:size])
        for i in range(size, len(frame)):
            frame[i] = 0
    kept = max(held - len(block), 0)
    _copy(history[held - kept :], history[:kept])
    _copy(block[len(block) - held + kept :], history[kept:])


@kernel
def _join(overlap: Array, frames: Array, size: int, window: Array, block: Array) -> None:
    held = len(overlap)
    hop = len(window) - held
    total = np.zeros(len(window), np.float32)
    kept, spare = total[:held], total[held:]
    _copy(overlap, kept)
    for t in range(len(frames)):
        frame = frames[t, size - len(window) :]
        for i in range(len(window)):
            total[i] += frame[i] * window[i]
        _copy(total, block[t * hop : (t + 1) * hop])
        _copy(total[hop:], overlap)
        _copy(overlap, kept)
        for i in range(hop):
            spare[i] = 0


# Loops over slices, whose indices cannot be negative, are the form that vectorises.
@step
def _multiply(left: Array, right: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = left[i] * right[i]


@step
def _copy(source: Array, out: Array) -> None:
    for i in range(len(out)):
        out[i] = source[i]
