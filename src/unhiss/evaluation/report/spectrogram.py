"""Spectrograms as pictures, with no plotting library."""

import struct
import zlib

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from unhiss.base.samples import Array
from unhiss.framing import make_grid

RANGE_DB = 80
# From silence to the peak, rising evenly in lightness.
COLOURS = ("#07070f", "#1b1340", "#4a1a72", "#8a2680", "#cb3f6c", "#f4744f", "#fdb863", "#fff6c8")

_ROWS, _COLUMNS = 256, 1200
_KNEE_HZ = 2000  # the frequency axis is linear below this, and logarithmic above
_STEPS = 64


def height_of(hertz: float, rate: int) -> float:
    """Where a frequency lies in the picture, from 0 at the bottom to 1 at the top."""
    return float(np.log1p(hertz / _KNEE_HZ) / np.log1p(rate / 2 / _KNEE_HZ))


def shrink(rows: Array, most: int) -> Array:
    """Average neighbouring rows until there are at most `most`."""
    starts = np.linspace(0, len(rows), min(most, len(rows)) + 1).astype(int)
    return np.add.reduceat(rows, starts[:-1]) / np.diff(starts)[:, None]


def levels_db(samples: Array, rate: int) -> Array:
    """The picture of (frames, channels) samples as (rows, columns) in dB, highest frequency first."""
    grid = make_grid(rate)
    per_column = -(-len(samples) // (_COLUMNS * grid.hop))  # frames enough to leave no sample out
    centres = ((np.arange(_COLUMNS * per_column) + 0.5) * len(samples) / (_COLUMNS * per_column)).astype(int)
    power = np.zeros((_COLUMNS, grid.bins), np.float32)
    for channel in samples.T:
        frames = sliding_window_view(np.pad(channel, grid.size // 2), grid.size)
        for offset in range(per_column):
            power += np.abs(scipy.fft.rfft(frames[centres[offset::per_column]] * grid.analysis**2)) ** 2
    power /= samples.shape[1] * per_column
    return 10 * np.log10(_row_weights(grid.frequencies) @ power.T + 1e-30)


def _row_weights(frequencies: Array) -> Array:
    """Triangles that interpolate where bins are sparse, and average where they are dense."""
    centres = _KNEE_HZ * np.expm1(
        (np.arange(_ROWS)[::-1] + 0.5) / _ROWS * np.log1p(frequencies[-1] / _KNEE_HZ)
    )
    widths = np.maximum(-np.gradient(centres), frequencies[1])
    weights = np.maximum(1 - np.abs(frequencies - centres[:, None]) / widths[:, None], 0)
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def png(levels: Array, top_db: float) -> bytes:
    """A palette PNG of `levels_db`, covering `RANGE_DB` below `top_db`."""
    steps = np.clip(np.rint((1 + (levels - top_db) / RANGE_DB) * (_STEPS - 1)), 0, _STEPS - 1).astype(
        np.uint8
    )
    stops = np.array([list(bytes.fromhex(colour[1:])) for colour in COLOURS])
    places = np.linspace(0, len(stops) - 1, _STEPS)
    palette = np.stack([np.interp(places, range(len(stops)), part) for part in stops.T], 1).round()
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", steps.shape[1], len(steps), 8, 3, 0, 0, 0),
        b"PLTE": palette.astype(np.uint8).tobytes(),
        b"IDAT": zlib.compress(
            np.pad(steps, ((0, 0), (1, 0))).tobytes(), 4
        ),  # each row opens with "no filter"
        b"IEND": b"",
    }
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        for kind, data in chunks.items()
    )
