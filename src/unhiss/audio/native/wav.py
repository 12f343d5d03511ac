"""WAV, with its extensible, broadcast and RF64 forms, in files and pipes.

Libraries drop the chunks that they don't know, and misread the lengths that recorders and pipes leave.
"""

import dataclasses
import os
import struct
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from unhiss.audio import pcm
from unhiss.audio.native.chunks import MOST_TAG_BYTES, Chunks, is_name, pack
from unhiss.audio.reader import Delivery, PcmReader, Reader, Sound, cut_off
from unhiss.base.samples import Array
from unhiss.errors import InputError

SIGNATURES = (b"RIFF", b"RF64", b"BW64", b"RIFX")
_INTEGER, _FLOAT, _A_LAW, _MU_LAW, _EXTENSIBLE = 1, 3, 6, 7, 0xFFFE
_FORMAT_TAGS = {"int": _INTEGER, "uint": _INTEGER, "float": _FLOAT, "a-law": _A_LAW, "mu-law": _MU_LAW}
_GUID_END = bytes.fromhex("000000001000800000aa00389b71")
_TAG_STARTS = (b"ID3", b"id3 ", b"LIST", b"TAG", b"APETAGEX")
_ESTIMATE_SLACK_S = 0.15
_UNKNOWN = 0xFFFFFFFF
_LARGEST_RIFF = _UNKNOWN - 1
# Written anew, or true only of the old samples: peaks, checksums and waveform pictures.
_NOT_KEPT = {b"fmt ", b"fact", b"ds64", b"JUNK", b"PEAK", b"levl", b"MD5 ", b"ovwf", b"DGDA", b"ResU"}


class Compressed(InputError):
    """A WAV or AIFF file that holds something other than PCM, such as ADPCM."""

    def __init__(self, frames: int | None = None) -> None:
        super().__init__("holds compressed audio, which can be read from a file but not from a pipe")
        self.frames = frames


class WavReader(PcmReader):
    _claimed: int | None = None  # the frames that a pipe's header gives

    def __init__(self, file: BinaryIO, signature: bytes) -> None:
        """`file` stands just after the 12 bytes of `signature`."""
        self.signature = signature[:4]
        self.chunks = Chunks(">" if self.signature == b"RIFX" else "<")
        size: int | None = self.chunks.read_up_to(file, b"data")
        (riff_size,) = struct.unpack_from(f"{self.chunks.order}I", signature, 4)
        if size == _UNKNOWN and len(sizes := self.chunks.find(b"ds64") or b"") >= 16:
            riff_size, size = struct.unpack_from("<QQ", sizes)
        assert size is not None
        sound = _parse_format(self.chunks)
        assert sound.encoding
        frame_bytes = sound.channels * sound.encoding.width
        if file.seekable():
            start = file.tell()
            found = self._measure(file, size, riff_size + 8)
            if found < size and not _is_placeholder(size):
                raise cut_off(found / frame_bytes / sound.rate, size / frame_bytes / sound.rate)
            size = found
            file.seek(start)
        else:
            self._claimed, size = None if _is_placeholder(size) else size // frame_bytes, None
        self.may_have_tags = any(name not in _NOT_KEPT for name, _ in self.chunks.before + self.chunks.after)
        super().__init__(
            file, dataclasses.replace(sound, frames=None if size is None else size // frame_bytes)
        )

    def _blocks(self, frames: int) -> Iterator[Array]:
        if self._claimed is None:
            yield from super()._blocks(frames)
            return
        # On a pipe the length can be an estimate, as when SoX decodes MP3.
        yield from self._read(frames, self._claimed)
        if self._position < self._claimed - _ESTIMATE_SLACK_S * self.rate:
            raise cut_off(self._position / self.rate, self._claimed / self.rate)
        rest = self._file.read(9)
        header = rest[self._claimed * self._frame_bytes % 2 :]
        is_chunk = is_name(header[:4]) and int.from_bytes(header[4:8], "little") <= MOST_TAG_BYTES
        if is_chunk or header.startswith(_TAG_STARTS):
            while self._file.read(2**16):  # or the program before this one would find its pipe broken
                pass
        elif len(rest) > 1:
            yield from self._read(frames, None, rest)

    def _measure(self, file: BinaryIO, size: int, riff_end: int) -> int:
        """The bytes of audio that are really there. A recorder that lost power leaves more than it says."""
        start, end = file.tell(), file.seek(0, os.SEEK_END)
        if start + size + 1 >= end:
            return min(size, end - start)
        # Audio can start like a chunk, so one that the header doesn't count must lead to the file's end.
        header_counts_more = start + size + 8 <= riff_end and not _is_placeholder(size)
        if header_counts_more or self.chunks.lead_to(end, file, start + size):
            file.seek(start + size)
            if self.chunks.read_rest(file, size, end):
                return size
        if _is_placeholder(size):
            return end - start
        file.seek(start + size)
        rest = file.read(4096)
        is_tag = rest.lstrip(b"\0").startswith(_TAG_STARTS)
        is_padding = len(rest) < 4096 and not any(rest)
        header_knew = start + size + 1 < riff_end < start + size + 2**16 and end < riff_end + 2**12
        return size if is_tag or is_padding or header_knew else end - start


def _is_placeholder(size: int) -> bool:
    """Programs that cannot go back write 0, or about 2 or 4 GiB."""
    return size == 0 or size >= 2**62 or any(0 <= edge - size <= 2**16 for edge in (2**31, 2**32))


def _parse_format(chunks: Chunks) -> Sound:
    body, order = chunks.find(b"fmt ") or b"", chunks.order
    if len(body) < 16:
        raise InputError("is damaged: its header does not give the sample format")
    tag, channels, rate, _, frame_bytes, bits = struct.unpack_from(f"{order}HHIIHH", body)
    valid_bits, speakers = bits, 0
    if tag == _EXTENSIBLE and len(body) >= 40:
        valid_bits, speakers, tag = struct.unpack_from(f"{order}HIH", body, 18)
    sound = Sound(rate, channels, speakers=speakers)
    if tag not in _FORMAT_TAGS.values():
        fact = chunks.find(b"fact") or b""
        raise Compressed(struct.unpack_from(f"{order}I", fact)[0] if len(fact) >= 4 else None)
    # The frame size tells 24 bits in 4 bytes from 24 in 3, where it is not plainly wrong.
    width = max(-(-bits // 8), frame_bytes // channels if frame_bytes <= 4 * channels else 0)
    if tag == _INTEGER and 1 < width <= 4:
        kept_bits = valid_bits if 8 < valid_bits <= 8 * width else 8 * width
        encoding = pcm.Encoding("int", width, kept_bits, ">" if order == ">" else "<")
    elif tag == _FLOAT and width in (4, 8):
        encoding = pcm.Encoding("float", width, 8 * width, ">" if order == ">" else "<")
    elif tag != _FLOAT and width == 1:
        encoding = {_INTEGER: pcm.UINT8, _A_LAW: pcm.A_LAW, _MU_LAW: pcm.MU_LAW}[tag]
    else:
        raise InputError(f"its header claims samples of {bits} bits, which are not supported")
    return dataclasses.replace(sound, encoding=encoding)


def write(
    file: BinaryIO, blocks: Iterable[Array], delivery: Delivery, source: Reader | None, *, pipe: bool
) -> None:
    """Write a WAV, which becomes RF64 past 4 GiB. A pipe is flushed block by block, and never rewound."""
    sound = delivery.sound
    encoding = dataclasses.replace(sound.encoding or pcm.INT16, order="<")
    encoding = pcm.UINT8 if (encoding.kind, encoding.width) == ("int", 1) else encoding
    header = _Header(dataclasses.replace(sound, encoding=encoding), delivery, source, pipe)
    file.write(header.pack(sound.frames))
    frames = 0
    for block in blocks:
        file.write(encoding.encode(block).data)
        frames += len(block)
        if pipe:
            file.flush()
    if not pipe or sound.frames is not None:
        file.write(bytes(frames * header.frame_bytes % 2) + header.after)
    if not pipe:
        file.seek(0)
        file.write(header.pack(frames))


class _Header:
    """Packs to the same size for every length, so that it can be filled in last."""

    def __init__(self, sound: Sound, delivery: Delivery, source: Reader | None, pipe: bool) -> None:
        assert sound.encoding
        self.frame_bytes = sound.channels * sound.encoding.width
        self._signature = b"RIFF"
        self._format = _make_format(sound)
        if (
            isinstance(source, WavReader)
            and source.signature != b"RIFX"
            and delivery.keeps_positions_of(source)
        ):
            self._signature, kept = source.signature, source.chunks.without(_NOT_KEPT)
            self._format = (sound == source.sound and source.chunks.find(b"fmt ")) or self._format
        else:
            kept = _converted_tags(source, delivery)
        if pipe:  # whoever reads it may take all that follows the audio for audio
            kept = Chunks("<", kept.before + kept.after)
        self._before, self.after = pack(kept.before, "<"), pack(kept.after, "<")
        self._has_fact = sound.encoding.kind not in ("int", "uint")
        # A pipe of unknown length can never be filled in; a file of unknown length may need RF64.
        if sound.frames is None:
            self._has_room = not pipe
        else:
            tag_bytes = len(self._format) + len(self._before) + len(self.after)
            too_long = sound.frames * self.frame_bytes + tag_bytes + 100 > _LARGEST_RIFF
            self._has_room = too_long or self._signature != b"RIFF"

    def pack(self, frames: int | None) -> bytes:
        count = _UNKNOWN if frames is None else min(frames, _UNKNOWN)
        fact = [(b"fact", struct.pack("<I", count))] if self._has_fact else []
        middle = pack([(b"fmt ", self._format), *fact], "<") + self._before
        signature, room = b"RIFF", pack([(b"JUNK", bytes(28))] if self._has_room else [], "<")
        size = riff_size = _UNKNOWN
        if frames is not None:
            size = frames * self.frame_bytes
            riff_size = 4 + len(room) + len(middle) + 8 + size + size % 2 + len(self.after)
            if riff_size > _LARGEST_RIFF or self._signature != b"RIFF":
                signature = b"BW64" if self._signature == b"BW64" else b"RF64"
                room = pack([(b"ds64", struct.pack("<QQQI", riff_size, size, frames, 0))], "<")
                size = riff_size = _UNKNOWN
        start = struct.pack("<4sI4s", signature, riff_size, b"WAVE")
        return start + room + middle + struct.pack("<4sI", b"data", size)


def _make_format(sound: Sound) -> bytes:
    encoding = sound.encoding
    assert encoding
    tag, frame_bytes, bits = _FORMAT_TAGS[encoding.kind], sound.channels * encoding.width, 8 * encoding.width
    common = struct.pack("<HIIHH", sound.channels, sound.rate, sound.rate * frame_bytes, frame_bytes, bits)
    if sound.channels > 2 or encoding.bits != bits:
        extension = struct.pack("<HHIH", 22, encoding.bits, sound.speakers, tag) + _GUID_END
        return struct.pack("<H", _EXTENSIBLE) + common + extension
    return struct.pack("<H", tag) + common + bytes(0 if tag == _INTEGER else 2)


def _converted_tags(source: Reader | None, delivery: Delivery) -> Chunks:
    if source is None or source.path is None or not source.may_have_tags:
        return Chunks("<")
    from unhiss.audio.ffmpeg import tags

    return tags.as_wav_chunks(tags.read(source, delivery), delivery.sound.rate)
