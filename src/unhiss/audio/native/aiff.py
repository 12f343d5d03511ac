"""AIFF and AIFF-C, with every chunk kept."""

import dataclasses
import math
import os
import struct
from collections.abc import Iterable
from typing import BinaryIO

from unhiss.audio import pcm
from unhiss.audio.native.chunks import Chunks, pack, read_exactly
from unhiss.audio.native.wav import Compressed
from unhiss.audio.reader import Delivery, PcmReader, Reader, Sound
from unhiss.base.samples import Array
from unhiss.errors import InputError

_BIG_INTEGERS, _LITTLE_INTEGERS = (b"none", b"twos", b"in24", b"in32"), b"sowt"
_OTHERS = {
    b"fl32": pcm.Encoding("float", 4, 32, ">"),
    b"fl64": pcm.Encoding("float", 8, 64, ">"),
    b"ulaw": pcm.MU_LAW,
    b"alaw": pcm.A_LAW,
    b"raw ": pcm.UINT8,
}
_VERSION = (b"FVER", struct.pack(">I", 0xA2805140))
_BIAS = 16383  # of the 80-bit float that holds the rate
_SOX_PLACEHOLDER = range(0x7F000000 - 2**16, 0x7F000000 + 2**16)


class AiffReader(PcmReader):
    def __init__(self, file: BinaryIO, signature: bytes) -> None:
        """`file` stands just after the 12 bytes of `signature`."""
        self.form = signature[8:]
        self.chunks = Chunks(">")
        size = self.chunks.read_up_to(file, b"SSND")
        start, (offset, _) = file.tell(), struct.unpack(">II", read_exactly(file, 8))
        end = file.seek(0, os.SEEK_END)
        unfilled = size < 8 or (start + size > end and size in _SOX_PLACEHOLDER)
        # A recorder that was killed leaves a length that is too short, and samples where chunks would be.
        unfilled = unfilled or not self.chunks.lead_to(end, file, start + size)
        if not unfilled:
            file.seek(start + size)
            self.chunks.read_rest(file, size, end)
        sound = _parse_format(self.chunks.find(b"COMM") or b"", self.form)
        first = file.seek(start + 8 + offset)
        if (unfilled or not sound.frames) and sound.encoding:
            frames = max((end if unfilled else min(start + size, end)) - first, 0) // (
                sound.channels * sound.encoding.width
            )
            sound = dataclasses.replace(sound, frames=frames)
        super().__init__(file, sound)


def _parse_format(body: bytes, form: bytes) -> Sound:
    if len(body) < 18:
        raise InputError("is cut off or damaged: its header does not give the sample format")
    channels, frames, bits, exponent, mantissa = struct.unpack_from(">HIHHQ", body)
    sound = Sound(round(math.ldexp(mantissa, min(exponent - _BIAS - 63, 0))), channels, frames=frames)
    code = body[18:22].lower() if form == b"AIFC" and len(body) >= 22 else b"none"
    if code in _OTHERS:
        return dataclasses.replace(sound, encoding=_OTHERS[code])
    if code not in (*_BIG_INTEGERS, _LITTLE_INTEGERS):
        raise Compressed
    if not 8 <= bits <= 32:
        raise InputError(f"its header claims samples of {bits} bits, which are not supported")
    encoding = pcm.Encoding("int", -(-bits // 8), bits, "<" if code == _LITTLE_INTEGERS else ">")
    return dataclasses.replace(sound, encoding=encoding)


def write(file: BinaryIO, blocks: Iterable[Array], delivery: Delivery, source: Reader | None) -> None:
    sound = delivery.sound
    if (
        isinstance(source, AiffReader)
        and sound.encoding == source.sound.encoding
        and delivery.keeps_positions_of(source)
    ):
        assert sound.encoding
        encoding, form, kept = sound.encoding, source.form, source.chunks.without({b"COMM", b"PEAK"})
        description = (source.chunks.find(b"COMM") or b"")[6:]
    else:
        encoding, code = _choose(sound.encoding or pcm.INT16)
        form, kept = (
            b"AIFC" if code else b"AIFF",
            Chunks(">", [_VERSION] if code else [], _converted_tags(source, delivery)),
        )
        if isinstance(source, AiffReader) and delivery.keeps_positions_of(source):
            kept.after = (own := source.chunks.without({b"COMM", b"PEAK", b"FVER"})).before + own.after
        power = sound.rate.bit_length() - 1
        description = struct.pack(">HHQ", encoding.bits, _BIAS + power, sound.rate << 63 - power)
        description += code + bytes(2) if code else b""
    frame_bytes, after = sound.channels * encoding.width, pack(kept.after, ">")

    def header(frames: int) -> bytes:
        size = frames * frame_bytes
        middle = pack(
            [*kept.before, (b"COMM", struct.pack(">HI", sound.channels, frames) + description)], ">"
        )
        whole = 4 + len(middle) + 16 + size + size % 2 + len(after)
        return (
            struct.pack(">4sI4s", b"FORM", whole, form) + middle + struct.pack(">4sIQ", b"SSND", size + 8, 0)
        )

    room = (2**32 - file.write(header(0)) - len(after)) // frame_bytes
    frames = 0
    for block in blocks:
        frames += len(block)
        if max(frames, sound.frames or 0) > room:
            raise InputError("an AIFF file cannot hold more than 4 GiB: write .wav or .flac")
        file.write(encoding.encode(block).data)
    file.write(bytes(frames * frame_bytes % 2) + after)
    file.seek(0)
    file.write(header(frames))


def _choose(wanted: pcm.Encoding) -> tuple[pcm.Encoding, bytes]:
    """AIFF's form of an encoding, and its AIFF-C code if it needs one."""
    if wanted.kind in ("int", "uint"):
        return pcm.Encoding("int", wanted.width, wanted.bits, ">"), b""
    matching = (
        code for code, each in _OTHERS.items() if (each.kind, each.width) == (wanted.kind, wanted.width)
    )
    return _OTHERS[code := next(matching)], code


def _converted_tags(source: Reader | None, delivery: Delivery) -> list[tuple[bytes, bytes]]:
    if source is None or source.path is None:
        return []
    from unhiss.audio.ffmpeg import tags

    return tags.as_aiff_chunks(tags.read(source, delivery))
