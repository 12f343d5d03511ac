"""Ogg (RFC 3533): checksummed pages. The second packet, from the second page on, holds the tags."""

import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from unhiss.audio.ffmpeg.layouts.stored import StoredTags
from unhiss.audio.native.chunks import MOST_TAG_BYTES
from unhiss.errors import InputError

_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_FIRST_PAGE, _LAST_PAGE = 2, 4
_JOINED = 8
# What precedes and follows the comments, for Vorbis and for Opus.
_WRAPPERS = {b"\3vorbis": b"\1", b"OpusTags": b""}


class _Page(NamedTuple):
    start: int
    header: bytes  # with the table of segment sizes
    body: bytes

    @property
    def end(self) -> int:
        return self.start + len(self.header) + len(self.body)

    @property
    def position(self) -> int:
        """In frames, at its end."""
        return int.from_bytes(self.header[6:14], "little", signed=True)

    @property
    def number(self) -> int:
        return int.from_bytes(self.header[18:22], "little")

    def checksum(self) -> bytes:
        """Ogg's CRC is zlib's with the bits in the opposite order, and without its inversions."""
        covered = self.header[:22] + bytes(4) + self.header[26:] + self.body
        crc = zlib.crc32(covered.translate(_MIRRORED), 0xFFFFFFFF) ^ 0xFFFFFFFF
        return crc.to_bytes(4).translate(_MIRRORED)


def _pages(file: BinaryIO) -> Iterator[_Page]:
    """The whole pages. As RFC 3533 has it, anything between them is passed over."""
    start = 0
    while (start := _find_page(file, start)) >= 0:
        header = file.read(27)
        header += file.read(header[-1])
        page = _Page(start, header, file.read(sum(header[27:])))
        if is_whole := len(header) >= 27 and page.checksum() == header[22:26]:
            yield page
        start = page.end if is_whole else start + 1


def _find_page(file: BinaryIO, at: int) -> int:
    size = 4
    while file.seek(at) >= 0 and len(piece := file.read(size)) >= 4:
        if (found := piece.find(b"OggS")) >= 0:
            return file.seek(at + found)
        at, size = at + len(piece) - 3, 2**16
    return -1


def links(file: BinaryIO) -> list[tuple[int, int]]:
    """The bytes of each recording in a chain. Pages are numbered, so one that is damaged or missing shows."""
    starts, end, was_first = [0], 0, True
    latest: dict[bytes, _Page] = {}
    for page in _pages(file):
        is_first, before = bool(page.header[5] & _FIRST_PAGE), latest.get(page.header[14:18])
        if is_first and not was_first:
            starts.append(page.start)
        # A listener who joins a broadcast gets its headers, and then whatever page is due.
        has_joined = (
            before
            and before.position <= 0
            and before.end == page.start
            and page.number > before.number + _JOINED
        )
        if not is_first and not (before and (page.number == before.number + 1 or has_joined)):
            raise InputError(f"is damaged at byte {before.end if before else end}")
        latest[page.header[14:18]], end, was_first = page, page.end, is_first
    if not all(page.header[5] & _LAST_PAGE for page in latest.values()) and not _is_unfinished(file, end):
        raise InputError(f"is damaged at byte {end}")
    return list(zip(starts, [*starts[1:], end], strict=True))


def has_unfinished_page(file: BinaryIO, at: int) -> bool:
    return file.seek(0, 2) > at and _is_unfinished(file, at)


def _is_unfinished(file: BinaryIO, at: int) -> bool:
    """Whether the file ends at `at` or within the page that starts there, as a stopped recorder leaves it."""
    file.seek(at)
    header = file.read(27)
    header += file.read(header[-1] if len(header) == 27 else 0)
    return b"OggS".startswith(header[:4]) and len(file.read(sum(header[27:]) + 1)) < max(sum(header[27:]), 1)


def short_length(file: BinaryIO) -> int | None:
    """The frames in a stream whose audio is all on one page. FFmpeg miscounts those of Vorbis."""
    for page in _pages(file):
        if page.position > 0:
            return (
                page.position
                if page.header[5] & _LAST_PAGE and not file.read(4).startswith(b"OggS")
                else None
            )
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


def pack_tags(comments: list[tuple[str, str]]) -> StoredTags:
    entries = [f"{name}={value}".encode() for name, value in comments]
    return StoredTags(
        struct.pack("<I", len(entries)) + b"".join(struct.pack("<I", len(each)) + each for each in entries)
    )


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
