"""Which reader and writer each format has. A file's content picks the first, its suffix the second."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from unhiss.audio import pcm
from unhiss.audio.native import aiff, wav
from unhiss.audio.reader import BLOCK_FRAMES, Reader, Sound
from unhiss.audio.suffixes import MUXERS, WAV_SUFFIXES, WRITABLE_SUFFIXES
from unhiss.base.failures import blaming
from unhiss.base.samples import Array, by_channel, check_values, to_float
from unhiss.base.staging import reopen, staged
from unhiss.errors import InputError

FilePath = str | os.PathLike[str]

_BY_TYPE = {"u1": pcm.UINT8, "i2": pcm.INT16, "i4": pcm.INT32, "f4": pcm.FLOAT32, "f8": pcm.FLOAT64}


@contextmanager
def open_audio(path: FilePath) -> Iterator[Reader]:
    """Open an audio or video file for reading in blocks.

    The reader has `rate`, `channels`, `seconds` (None if unknown) and `blocks(frames)`, which yields
    float (frames, channels) arrays. Every failure is an `InputError` that names the file.
    """
    with ExitStack() as stack:
        with blaming(path):
            reader = choose_reader(stack.enter_context(Path(path).open("rb")), Path(path), stack)
        reader.name = str(path)
        yield reader


def choose_reader(file: BinaryIO, path: Path | None, stack: ExitStack) -> Reader:
    """The reader for what `file` holds. Without a path that can be opened again, that must be WAV."""
    path = path if file.seekable() else None
    signature = file.read(12)
    if not signature:
        raise InputError("is empty")
    reader: Reader | None = None
    frames = None
    try:
        if signature[:4] in wav.SIGNATURES and signature[8:] == b"WAVE":
            reader = wav.WavReader(file, signature)
        elif path and signature[:4] == b"FORM" and signature[8:] in (b"AIFF", b"AIFC"):
            reader = aiff.AiffReader(file, signature)
    except wav.Compressed as compressed:
        if not path:
            raise
        frames = compressed.frames
    if reader:
        reader.path = path
        return reader
    if not path:
        raise InputError("is not WAV: a pipe takes WAV (ffmpeg -f wav), or raw PCM with --raw RATE")
    from unhiss.audio.ffmpeg import containers, decoding

    with containers.reporting(decoding.NOT_AUDIO):
        return decoding.Decoder(path, stack.enter_context(containers.open_container(path)), frames)


def read(path: FilePath, start: float = 0, stop: float | None = None) -> tuple[Array, int]:
    """Read a file, or the part from `start` to `stop` seconds, as float32 (frames, channels) and its rate."""
    with open_audio(path) as reader:
        blocks = [block.astype(np.float32, copy=False) for block in span(reader, start, stop)]
        return np.concatenate([np.zeros((0, reader.channels), np.float32), *blocks]), reader.rate


def span(reader: Reader, start: float = 0, stop: float | None = None) -> Iterator[Array]:
    """The blocks from `start` to `stop` seconds. Nothing later is decoded."""
    stop = None if stop == np.inf else stop
    if not (0 <= start < np.inf and (stop is None or start <= stop)):
        raise InputError(
            f"{start} s to {stop} s is no stretch of time: it must run forwards, from 0 or later"
        )
    first = round(start * reader.rate)
    left = None if stop is None else round(stop * reader.rate) - first
    for block in reader.blocks(start=first):
        yield block[:left]
        if left is not None and (left := left - len(block)) <= 0:
            return


def write(
    path: FilePath, samples: ArrayLike, rate: int, *, overwrite: bool = False, encoding: str | None = None
) -> None:
    """Write (frames,) or (frames, channels) samples in the format that the suffix names.

    The sample format follows the array's type as far as the format allows, unless `encoding` is one of
    u8, s16le, s24le, s32le, f32le, f64le, mulaw and alaw.
    """
    channels = by_channel(np.asarray(samples))
    stored = pcm.named(encoding) if encoding else _BY_TYPE[channels.dtype.str[1:]]
    sound = Sound(rate, len(channels), stored, channels.shape[1])

    def blocks() -> Iterator[Array]:
        for at in range(0, channels.shape[1], BLOCK_FRAMES):
            check_values(block := to_float(channels[:, at : at + BLOCK_FRAMES]), at)
            yield block.T

    write_blocks(path, blocks(), sound, overwrite=overwrite)


def write_blocks(
    path: FilePath, blocks: Iterable[Array], like: Sound | Reader, *, overwrite: bool = False
) -> None:
    """Write float (frames, channels) blocks. Given a reader, keep all else that its file holds."""
    sound, source = (like.sound, like) if isinstance(like, Reader) else (like, None)
    suffix = Path(path).suffix.lower()
    with staged(path, overwrite=overwrite) as partial, blaming(path, "write"):
        if suffix in MUXERS:
            from unhiss.audio.ffmpeg import muxing

            muxing.write(partial, suffix, blocks, sound, source)
        elif suffix in WRITABLE_SUFFIXES:
            with reopen(partial) as file:
                if suffix in WAV_SUFFIXES:
                    wav.write(file, blocks, sound, source, pipe=False)
                else:
                    aiff.write(file, blocks, sound, source)
        else:
            raise InputError(f"its suffix must name a format to write: {' '.join(sorted(WRITABLE_SUFFIXES))}")
