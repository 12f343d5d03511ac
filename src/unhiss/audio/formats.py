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
from unhiss.audio.reader import BLOCK_FRAMES, Delivery, Reader, Sound
from unhiss.audio.suffixes import AIFF_SUFFIXES, MUXED_SUFFIXES, WAV_SUFFIXES, WRITABLE_SUFFIXES
from unhiss.base.failures import blaming
from unhiss.base.samples import Array, by_channel, check_values, to_float
from unhiss.base.staging import reopen, staged
from unhiss.errors import InputError

FilePath = str | os.PathLike[str]

_BY_TYPE = {"u1": pcm.UINT8, "i2": pcm.INT16, "i4": pcm.INT32, "f4": pcm.FLOAT32, "f8": pcm.FLOAT64}


@contextmanager
def open_audio(path: FilePath, track: int | None = None) -> Iterator[Reader]:
    """Open an audio or video file for reading in blocks.

    The reader has `rate`, `channels`, `seconds` (None if unknown) and `blocks(frames)`, which yields
    float (frames, channels) arrays. Every failure is an `InputError` that names the file.
    `track` counts the audio tracks from 1; the default is the one that players choose.
    """
    with ExitStack() as stack:
        with blaming(path):
            reader = choose_reader(stack.enter_context(Path(path).open("rb")), Path(path), stack, track)
        reader.name = str(path)
        yield reader


def choose_reader(file: BinaryIO, path: Path | None, stack: ExitStack, track: int | None = None) -> Reader:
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
    if reader and (track or 1) > 1:
        raise InputError(f"has one audio track, so there is no track {track}")
    if reader:
        reader.path = path
        return reader
    if not path:
        raise InputError("is not WAV: a pipe takes WAV (ffmpeg -f wav), or raw PCM with --raw RATE")
    from unhiss.audio.ffmpeg import containers, decoding

    with containers.reporting(decoding.NOT_AUDIO):
        return decoding.Decoder(path, stack.enter_context(containers.open_container(path)), frames, track)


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
    with staged(path, overwrite=overwrite) as partial, blaming(path, "write"):
        write_into(partial, Path(path).suffix.lower(), blocks, Delivery(sound), source)


def write_into(
    path: Path, suffix: str, blocks: Iterable[Array], delivery: Delivery, source: Reader | None
) -> None:
    """Fill an empty file in the format of `suffix`."""
    if _is_muxed(suffix):
        from unhiss.audio.ffmpeg import muxing

        return muxing.write(path, suffix, blocks, delivery, source)
    with reopen(path) as file:
        if suffix in WAV_SUFFIXES:
            wav.write(file, blocks, delivery, source, pipe=False)
        else:
            aiff.write(file, blocks, delivery, source)


def stored_as(suffix: str, delivery: Delivery, source: Reader) -> pcm.Encoding | None:
    """The samples that a file would hold, or None if it is lossy. Refuses a choice that it cannot honour."""
    encoding: pcm.Encoding | None = delivery.sound.encoding or pcm.INT16
    if _is_muxed(suffix):
        from unhiss.audio.ffmpeg import encoding as codecs
        from unhiss.audio.ffmpeg import muxing

        encoding = codecs.stored_as(muxing.codec_for(suffix, delivery, source), delivery.sound)
    if encoding and delivery.bit_rate:
        raise InputError("is lossless, so it takes no --bitrate: that is for MP3, M4A, Ogg and Opus")
    if delivery.has_fixed_bits and not encoding:
        raise InputError("is lossy, so it takes no --bits: use --bitrate")
    if delivery.has_fixed_bits and encoding and encoding.bits != (wanted := delivery.sound.encoding).bits:  # type: ignore[union-attr]
        raise InputError(f"cannot hold samples of {wanted.bits} bits: write .wav")  # type: ignore[union-attr]
    return encoding


def not_kept(source: Reader, delivery: Delivery, written: Path, suffix: str) -> list[str]:
    """What the source holds beside its audio, and the file just `written` doesn't."""
    if source.path is None or not source.may_have_tags:
        return []
    lost = []
    if isinstance(source, wav.WavReader | aiff.AiffReader):
        own_suffixes = WAV_SUFFIXES if isinstance(source, wav.WavReader) else AIFF_SUFFIXES
        if suffix in own_suffixes and delivery.keeps_positions_of(source):
            return []
        lost = [f"the chunk {name}" for name in source.chunks.untranslated()]
    from unhiss.audio.ffmpeg import losses

    return losses.not_kept(source, delivery, written) + lost


def _is_muxed(suffix: str) -> bool:
    if suffix not in WRITABLE_SUFFIXES:
        raise InputError(f"its suffix must name a format to write: {' '.join(sorted(WRITABLE_SUFFIXES))}")
    return suffix in MUXED_SUFFIXES
