"""Matroska and WebM (RFC 9559): a header element, then a segment of clusters of blocks."""

import os
from typing import BinaryIO

from unhiss.audio.native.chunks import check_nothing_follows, check_size
from unhiss.errors import InputError

_SEGMENT, _CLUSTER = bytes.fromhex("18538067"), bytes.fromhex("1f43b675")
# The header, and all else that a segment or a cluster can hold.
_OTHERS = {
    bytes.fromhex(name)
    for names in (
        "1a45dfa3",
        "114d9b74 1549a966 1654ae6b 1c53bb6b 1941a469 1043a770 1254c367 ec bf",
        "e7 5854 a7 ab a3 a0 af",
    )
    for name in names.split()
}
_LONGEST_HEADER = 12


def check_whole(file: BinaryIO) -> None:
    """Walk from block to block. At a hole, FFmpeg would skip to the next cluster without a word."""
    at, promised, end = 0, 0, file.seek(0, os.SEEK_END)
    while at < end:
        file.seek(at)
        header = file.read(_LONGEST_HEADER).ljust(_LONGEST_HEADER + 1, b"\0")
        name = header[: 9 - header[0].bit_length()]
        length = 9 - header[len(name)].bit_length()
        if length > 8 or not (name in _OTHERS or name in (_SEGMENT, _CLUSTER)):
            break
        unknown = 2 ** (7 * length) - 1  # as browsers and live recorders leave it
        content = at + len(name) + length
        size = int.from_bytes(header[len(name) : content - at]) & unknown
        if name == _SEGMENT and size != unknown:
            check_size(file, promised := content + size)
        if name in _OTHERS and content + size > end:
            break
        at = content + size if name in _OTHERS else content
    if at < promised:
        raise InputError(f"is damaged at byte {at}")
    check_nothing_follows(file, at + 1, _CLUSTER)
