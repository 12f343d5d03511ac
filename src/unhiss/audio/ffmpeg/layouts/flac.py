"""FLAC (RFC 9639): the stream's description, then blocks of tags, pictures and cue sheets."""

from collections.abc import Iterator
from typing import BinaryIO

from unhiss.audio.ffmpeg.layouts.mp3 import skip_id3
from unhiss.audio.ffmpeg.layouts.stored import StoredTags
from unhiss.audio.native.chunks import MOST_TAG_BYTES, read_exactly

_DESCRIPTION, _PADDING, _SEEK_TABLE, _LAST = 0, 1, 3, 0x80
_AFTER_DESCRIPTION = 42


def _blocks(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    start = file.seek(skip_id3(file) + 4)
    kind = 0
    while not kind & _LAST:
        header = read_exactly(file, 4)
        kind = header[0]
        yield (
            kind & ~_LAST,
            read_exactly(file, int.from_bytes(header[1:]), MOST_TAG_BYTES + start - file.tell()),
        )


def _pack(kind: int, body: bytes) -> bytes:
    return bytes([kind]) + len(body).to_bytes(3) + body


def get_tags(file: BinaryIO) -> StoredTags | None:
    if skip_id3(file):  # not FLAC's own kind of tag: it is converted instead
        return None
    blocks = (block for block in _blocks(file) if block[0] not in (_DESCRIPTION, _PADDING, _SEEK_TABLE))
    tags = b"".join(_pack(*block) for block in blocks)
    return StoredTags(tags) if len(tags) < 2**24 - 2**16 else None  # the room is a single block


def put_tags(file: BinaryIO, tags: bytes) -> None:
    room = sum(4 + len(body) for kind, body in _blocks(file) if kind != _DESCRIPTION)
    file.seek(_AFTER_DESCRIPTION)
    file.write(tags + _pack(_PADDING | _LAST, bytes(room - len(tags) - 4)))
