"""The chunks that WAV and AIFF files are made of."""

import os
import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import BinaryIO

from unhiss.errors import InputError

MOST_TAG_BYTES = 2**26
_MOST_CHUNKS = 10_000
_SHORT_TAG_BYTES = 512

# Tags that FFmpeg reads, and what only describes the samples.
_TRANSLATED = {
    *(b"LIST", b"id3 ", b"ID3 ", b"bext", b"cue ", b"NAME", b"AUTH", b"(c) ", b"ANNO"),
    *(
        b"fmt ",
        b"fact",
        b"ds64",
        b"JUNK",
        b"junk",
        b"PAD ",
        b"FLLR",
        b"PEAK",
        b"levl",
        b"MD5 ",
        b"COMM",
        b"FVER",
        b"CHAN",
    ),
}

Chunk = tuple[bytes, bytes]


def read_exactly(file: BinaryIO, size: int, room: int = MOST_TAG_BYTES) -> bytes:
    """Read part of a header, if it fits the `room` that is left for tags."""
    if size > room:
        raise InputError(f"is damaged, or has more than the limit of {MOST_TAG_BYTES >> 20} MiB of tags")
    data = file.read(size)
    if len(data) < size:
        raise InputError("is cut off in its header")
    return data


def check_size(file: BinaryIO, promised: int) -> None:
    if promised > (found := file.seek(0, os.SEEK_END)):
        raise InputError(f"is cut off: it has {found} of the {promised} bytes that its header gives")


def check_nothing_follows(file: BinaryIO, at: int, marker: bytes) -> None:
    """The structure ends at byte `at`. That is a hole if a later `marker` starts more audio."""
    if has_marker(file, at, file.seek(0, os.SEEK_END), marker):
        raise InputError(f"is damaged at byte {at}")


def has_marker(file: BinaryIO, start: int, end: int, marker: bytes) -> bool:
    file.seek(start)
    piece = b""
    while more := file.read(min(max(end - file.tell(), 0), 2**20)):
        if marker in (piece := piece[-len(marker) :] + more):
            return True
    return False


def is_name(name: bytes) -> bool:
    return (
        len(name) == 4
        and (name[:1].isalnum() or name[:1] in b"_(")
        and all(32 <= byte < 127 for byte in name)
    )


@dataclass
class Chunks:
    """All of a file's chunks but the audio, by which side of it they lie on."""

    order: str
    before: list[Chunk] = field(default_factory=list)
    after: list[Chunk] = field(default_factory=list)
    _held: int = 0

    def find(self, name: bytes) -> bytes | None:
        return next((body for found, body in self.before + self.after if found == name), None)

    def untranslated(self) -> list[str]:
        """The names of the chunks that no other format takes over."""
        return sorted(
            {
                name.decode("latin-1").strip()
                for name, _ in self.before + self.after
                if name not in _TRANSLATED
            }
        )

    def without(self, names: set[bytes]) -> Chunks:
        before, after = (
            [each for each in side if each[0] not in names] for side in (self.before, self.after)
        )
        return Chunks(self.order, before, after)

    def read_up_to(self, file: BinaryIO, audio_name: bytes) -> int:
        """Read as far as the audio chunk's content, and return the size that it claims."""
        header = file.read(8)
        while len(header) == 8:
            name, size = struct.unpack(f"{self.order}4sI", header)
            if name == audio_name:
                return size
            header = self._take(file, self.before, name, size)
        raise InputError("is cut off or damaged: it ends before the audio starts")

    def read_rest(self, file: BinaryIO, audio_bytes: int, end: int) -> bool:
        """Read from the end of the audio to the last whole chunk, and say whether there was any."""
        header = _next_header(file, audio_bytes)
        while len(header) == 8:
            name, size = struct.unpack(f"{self.order}4sI", header)
            if not is_name(name) or file.tell() + size > end:
                break
            header = self._take(file, self.after, name, size)
        return bool(self.after)

    def lead_to(self, end: int, file: BinaryIO, at: int) -> bool:
        """Whether there are chunks from `at` to within a short tag of `end`."""
        for _ in range(_MOST_CHUNKS):
            file.seek(at + at % 2)
            name, size = struct.unpack(f"{self.order}4sI", file.read(8).ljust(8, b"\0"))
            if not is_name(name) or file.tell() + size > end:
                break
            at = file.tell() + size
        return end - at <= _SHORT_TAG_BYTES

    def _take(self, file: BinaryIO, side: list[Chunk], name: bytes, size: int) -> bytes:
        side.append((name, read_exactly(file, size, MOST_TAG_BYTES - self._held)))
        self._held += size
        if len(side) > _MOST_CHUNKS:
            raise InputError(f"is damaged: it has over {_MOST_CHUNKS} chunks")
        return _next_header(file, size)


def _next_header(file: BinaryIO, last_size: int) -> bytes:
    # A chunk of odd size is followed by a zero, which some programs leave out.
    header = file.read(8)
    return header[1:] + file.read(1) if last_size % 2 and not is_name(header[:4]) else header


def pack(chunks: Iterable[Chunk], order: str) -> bytes:
    return b"".join(
        struct.pack(f"{order}4sI", name, len(body)) + body + bytes(len(body) % 2) for name, body in chunks
    )
