"""MP3: an ID3v2 tag before the audio, and APE and ID3v1 tags after it."""

import os
import struct
from typing import BinaryIO

from unhiss.audio.ffmpeg.layouts.stored import StoredTags
from unhiss.audio.native.chunks import read_exactly

_HEADER, _HAS_FOOTER = 10, 0x10
_SHIFTS = (21, 14, 7, 0)  # sizes have seven bits to the byte
_EMPTY = b"ID3\3" + bytes(6)


def skip_id3(file: BinaryIO) -> int:
    """The size of the ID3v2 tag at the start, without its footer. 0 if there is none."""
    file.seek(0)
    header = file.read(_HEADER)
    if not header.startswith(b"ID3"):
        return 0
    return _HEADER + sum((byte & 127) << shift for byte, shift in zip(header[6:], _SHIFTS, strict=False))


def get_tags(file: BinaryIO) -> StoredTags | None:
    """None if a second ID3v2 tag follows the first: then they are read by FFmpeg, and written as one."""
    size = skip_id3(file)
    file.seek(0)
    first = read_exactly(file, size)
    return None if size and file.read(3) == b"ID3" else StoredTags(first or _EMPTY, _last_tags(file))


def _last_tags(file: BinaryIO) -> bytes:
    end = file.seek(0, os.SEEK_END)
    file.seek(max(end - 160, 0))
    last = file.read().rjust(160, b"\0")
    size = 128 if last[32:].startswith(b"TAG") else 0
    name, _, ape_size, _, flags = struct.unpack_from("<8sIIII", last, 128 - size)
    if name == b"APETAGEX" and ape_size + 32 + size < end:
        size += ape_size + 32 * (flags >> 31)  # the top bit says that it has a header too
    file.seek(end - size)
    return read_exactly(file, size)


def put_tags(file: BinaryIO, tags: bytes) -> None:
    size = skip_id3(file) - _HEADER
    header = tags[:5] + bytes([tags[5] & ~_HAS_FOOTER, *(size >> shift & 127 for shift in _SHIFTS)])
    file.seek(0)
    file.write(header + tags[_HEADER:].ljust(size, b"\0"))
