"""Uncompressed samples: between bytes and floats."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from unhiss.base.samples import Array
from unhiss.errors import InputError


@dataclass(frozen=True)
class Encoding:
    """How one sample is stored: in `width` bytes, of which the top `bits` count."""

    kind: Literal["int", "uint", "float", "mu-law", "a-law"]
    width: int
    bits: int
    order: Literal["<", ">"] = "<"

    @property
    def exact_type(self) -> type[np.floating]:
        """The smallest float type that holds every sample without loss."""
        return np.float64 if self.bits > (32 if self.kind == "float" else 24) else np.float32

    @property
    def highest_unclipped(self) -> float:
        """The largest value that is not stored as the last code."""
        return 0.95 if self.kind in ("mu-law", "a-law") else 1 - 2.0 ** (2 - self.bits)

    def decode(self, data: bytes) -> Array:
        """Floats with full scale at 1."""
        if self.kind == "float":
            return np.frombuffer(data, f"{self.order}f{self.width}").astype(self.exact_type)
        if self.kind in ("mu-law", "a-law"):
            return _levels(self.kind).take(np.frombuffer(data, np.uint8))
        integers: Array
        if self.width == 3:
            # Overlapping 32-bit words, each with one byte of its neighbour to shift out.
            padded = b"\0" + data if self.order == "<" else data + b"\0"
            integers = np.ndarray(len(data) // 3, f"{self.order}i4", padded, strides=(3,)) >> 8
        else:
            integers = np.frombuffer(data, f"{self.order}{self.kind[0]}{self.width}")
        floats = np.multiply(integers, 2.0 ** (1 - 8 * self.width), dtype=self.exact_type)
        return floats - 1 if self.kind == "uint" else floats

    def encode(self, samples: Array) -> Array:
        """The inverse of `decode`, as a contiguous array of stored samples. Integers round and saturate."""
        if self.kind == "float":
            return np.ascontiguousarray(samples, f"{self.order}f{self.width}")
        if self.kind in ("mu-law", "a-law"):
            return _codes(self.kind).take(INT16.encode(samples).view("<u2"))
        scale = 2.0 ** (self.bits - 1)
        steps = np.multiply(samples, scale, dtype=self.exact_type, order="C")
        np.rint(steps, out=steps).clip(-scale, scale - 1, out=steps)
        if self.kind == "uint":
            steps += scale
        if unused := 8 * self.width - self.bits:
            steps *= 2.0**unused
        if self.width != 3:
            return steps.astype(f"{self.order}{self.kind[0]}{self.width}")
        words = steps.astype(f"{self.order}i4").reshape(-1, 1).view(np.uint8)
        first = self.order == ">"
        return np.stack([words[:, first + byte] for byte in range(3)], axis=1)


UINT8, INT16, INT24, INT32 = Encoding("uint", 1, 8), *(Encoding("int", n, 8 * n) for n in (2, 3, 4))
FLOAT32, FLOAT64 = Encoding("float", 4, 32), Encoding("float", 8, 64)
MU_LAW, A_LAW = Encoding("mu-law", 1, 8), Encoding("a-law", 1, 8)
# By FFmpeg's names, which are what people type at the other end of a pipe.
NAMED = {
    "u8": UINT8,
    "s16le": INT16,
    "s24le": INT24,
    "s32le": INT32,
    "f32le": FLOAT32,
    "f64le": FLOAT64,
    "mulaw": MU_LAW,
    "alaw": A_LAW,
}
BY_FFMPEG_FORMAT = {"u8": UINT8, "s16": INT16, "s32": INT32, "flt": FLOAT32, "dbl": FLOAT64}


def named(name: str) -> Encoding:
    if name not in NAMED:
        raise InputError(f"there is no sample format {name!r}: use one of {', '.join(NAMED)}")
    return NAMED[name]


@cache
def _levels(law: str) -> Array:
    """The value of each of the 256 codes of ITU-T G.711."""
    code = np.arange(256) ^ (0xFF if law == "mu-law" else 0xD5)
    segment, step = code >> 4 & 7, code & 15
    if law == "mu-law":
        size = ((8 * step + 132) << segment) - 132
    else:
        size = np.where(segment, (16 * step + 264) << segment >> 1, 16 * step + 8)
    return (np.where(code & 128, -size, size) / 2**15).astype(np.float32)


@cache
def _codes(law: str) -> Array:
    """The nearest code to each 16-bit sample, indexed by the sample's bits."""
    levels = _levels(law)
    rising = np.argsort(levels, kind="stable")
    edges = (levels[rising[1:]] + levels[rising[:-1]]) / 2
    values = np.arange(2**16).astype(np.uint16).view(np.int16) / 2**15
    return rising[np.searchsorted(edges, values, side="right")].astype(np.uint8)
