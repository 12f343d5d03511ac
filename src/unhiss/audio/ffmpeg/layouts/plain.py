"""CAF, Wave64 and AU: uncompressed formats whose header gives a size in bytes."""

import os
import struct
from typing import BinaryIO

from unhiss.audio.native.chunks import check_size

_W64_HEADER = 24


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
