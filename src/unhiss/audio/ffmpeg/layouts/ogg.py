"""Ogg (RFC 3533): checksummed pages. The second packet, from the second page on, holds the tags."""

import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from unhiss.audio.ffmpeg.layouts.stored import StoredTags
from unhiss.audio.native.chunks import MOST_TAG_BYTES, check_nothing_follows
from unhiss.errors import InputError

_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_LAST_PAGE = 4
# What precedes and follows the comments, for Vorbis and for Opus.
_WRAPPERS = {b"\3vorbis": b"\1", b"OpusTags": b""}


class _Page(NamedTuple):
    start: int
    header: bytes  # with the table of segment sizes
    body: bytes

    def checksum(self) -> bytes:
        """Ogg's CRC is zlib's with the bits in the opposite order, and without its inversions."""
        covered = self.header[:22] + bytes(4) + self.header[26:] + self.body
        crc = zlib.crc32(covered.translate(_MIRRORED), 0xFFFFFFFF) ^ 0xFFFFFFFF
        return crc.to_bytes(4).translate(_MIRRORED)


def _pages(file: BinaryIO) -> Iterator[_Page]:
    start = file.seek(0)
    while (header := file.read(27)).startswith(b"OggS"):
        header += file.read(header[-1])
        body = file.read(sum(header[27:]))
        if len(header) < 27 or len(header) + len(body) < 27 + header[26] + sum(header[27:]):
            raise InputError("is cut off: its last page is not whole")
        yield _Page(start, header, body)
        start += len(header) + len(body)


def check_whole(file: BinaryIO) -> None:
    end = 0
    for page in _pages(file):
        if page.checksum() != page.header[22:26]:
            raise InputError(f"is damaged at byte {page.start}")
        end = page.start + len(page.header) + len(page.body)
    if end:
        check_nothing_follows(file, end, b"OggS")


def short_length(file: BinaryIO) -> int | None:
    """The frames in a stream whose audio is all on one page. FFmpeg miscounts those of Vorbis."""
    for page in _pages(file):
        if (frames := int.from_bytes(page.header[6:14], "little", signed=True)) > 0:
            return frames if page.header[5] & _LAST_PAGE and not file.read(4).startswith(b"OggS") else None
    return None


def nominal_bit_rate(headers: bytes) -> int:
    """The bit rate that a Vorbis encoder aimed at, or 0."""
    return max(int.from_bytes(headers.partition(b"\1vorbis")[2][13:17], "little", signed=True), 0)


def _tag_pages(file: BinaryIO) -> Iterator[tuple[_Page, int]]:
    """The pages that hold the tags, and how many bytes of each."""
    for page in _pages(file):
        if page.start > MOST_TAG_BYTES:
            raise InputError(f"has more than {MOST_TAG_BYTES >> 20} MiB of tags")
        if page.start:
            last = next((i for i, size in enumerate(page.header[27:]) if size < 255), None)
            yield page, len(page.body) if last is None else sum(page.header[27 : 28 + last])
            if last is not None:
                return


def _split(pages: list[tuple[_Page, int]]) -> tuple[bytes, bytes, bytes]:
    """The packet's signature, its encoder's name, and the rest."""
    packet = b"".join(page.body[:size] for page, size in pages)
    signature = next((each for each in _WRAPPERS if packet.startswith(each)), b"")
    at = len(signature) + 4
    end = at + int.from_bytes(packet[len(signature) : at], "little")
    return signature, packet[at:end], packet[end:]


def get_tags(file: BinaryIO) -> StoredTags | None:
    signature, _, rest = _split(list(_tag_pages(file)))
    count, end = int.from_bytes(rest[:4], "little"), 4
    while count and end < len(rest):
        count, end = count - 1, end + 4 + int.from_bytes(rest[end : end + 4], "little")
    return StoredTags(rest[:end]) if signature and not count and end <= len(rest) else None


def put_tags(file: BinaryIO, tags: bytes) -> None:
    pages = list(_tag_pages(file))
    signature, encoder, rest = _split(pages)
    tags += _WRAPPERS[signature]
    # The encoder's name takes up the slack, so that no page changes its size.
    encoder = encoder.ljust(len(encoder) + len(rest) - len(tags))
    packet, at = signature + struct.pack("<I", len(encoder)) + encoder + tags, 0
    for page, size in pages:
        page = page._replace(body=packet[at : at + size] + page.body[size:])
        file.seek(page.start)
        file.write(page.header[:22] + page.checksum() + page.header[26:] + page.body)
        at += size
