"""Formats whose header gives a size in bytes."""

import os
import struct
from typing import BinaryIO

from unhiss.audio.native.chunks import check_size

_W64_HEADER = 24
_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_INDEX_BYTES = 512  # counted by some writers, and then left out


def check_asf(file: BinaryIO) -> None:
    """The size is in the object of file properties, and counts unless that says it is a broadcast."""
    properties = _at(file, 0, 2**16).partition(_ASF_PROPERTIES)[2]
    if len(properties) > 72 and not properties[72] & 1:
        check_size(file, int.from_bytes(properties[24:32], "little") - _INDEX_BYTES)


def check_avi(file: BinaryIO) -> None:
    if (size := int.from_bytes(_at(file, 4, 4), "little")) < 0xFFFFFFFF:
        check_size(file, size)


def check_caf(file: BinaryIO) -> None:
    end = 8
    while len(header := _at(file, end, 12)) == 12 and (size := int.from_bytes(header[4:], signed=True)) > 0:
        check_size(file, end := end + 12 + size)


def check_w64(file: BinaryIO) -> None:
    if (size := int.from_bytes(_at(file, 16, 8), "little")) < 2**62:
        check_size(file, size - 8)  # some count the padding at the end, and don't write it


def uncount_w64_padding(file: BinaryIO, audio_bytes: int) -> None:
    """FFmpeg pads the last chunk to 8 bytes, and counts that as audio."""
    file.seek(-(audio_bytes + -audio_bytes % 8 + 8), os.SEEK_END)
    file.write(struct.pack("<Q", _W64_HEADER + audio_bytes))


def check_au(file: BinaryIO) -> None:
    start, size = struct.unpack(">II", _at(file, 4, 8))
    if size != 0xFFFFFFFF:
        check_size(file, start + size)


def _at(file: BinaryIO, start: int, size: int) -> bytes:
    file.seek(start)
    return file.read(size)
