"""MP4, M4A and QuickTime (ISO 14496-12): nested boxes, of which `moov` is the index to `mdat`.

`transplant` changes one track and leaves every other byte as it was. A muxer cannot: it spoils the
sensor tracks of phones and cameras, their edit lists, and the tags that it does not know.
"""

import itertools
import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

import numpy as np

from unhiss.audio.native.chunks import check_nothing_follows, check_size, is_name, read_exactly
from unhiss.base.samples import Array
from unhiss.errors import InputError

_PARENTS = (b"moov", b"trak", b"edts", b"mdia", b"minf", b"stbl")
_MOST_INDEX_BYTES = 2**28
_MOST_TOP_BOXES = 10**6
_DEEPEST = len(_PARENTS)
_LARGEST_SHORT_OFFSET = 2**32 - 1
_PIECE = 2**20


class Place(NamedTuple):
    name: bytes
    start: int
    content: int
    end: int


@dataclass
class Box:
    name: bytes
    body: bytes = b""
    children: list[Box] = field(default_factory=list)

    def all(self, *names: bytes) -> list[Box]:
        return [child for child in self.children if child.name in names]

    def at(self, path: bytes) -> Box:
        """The box at a path such as mdia/minf, in which stco|co64 means either."""
        first, _, rest = path.partition(b"/")
        if not (found := self.all(*first.split(b"|"))):
            raise InputError(f"is damaged: its index has no {first.decode()}")
        return found[0].at(rest) if rest else found[0]

    def pack(self) -> bytes:
        body = self.body + b"".join(child.pack() for child in self.children)
        return struct.pack(">I4s", 8 + len(body), self.name) + body


def places(file: BinaryIO, at: int = 0, end: int | None = None) -> Iterator[Place]:
    end = file.seek(0, os.SEEK_END) if end is None else end
    for _ in range(_MOST_TOP_BOXES):
        file.seek(min(at, end))
        size, name, long_size = struct.unpack(">I4sQ", file.read(16).ljust(16, b"\0"))
        header, size = (16, long_size) if size == 1 else (8, size or end - at)
        if at + header > end or size < header:
            return
        yield Place(name, at, at + header, at + size)
        at += size


def check_whole(file: BinaryIO) -> None:
    end, has_fragments = 0, False
    for place in itertools.takewhile(lambda place: is_name(place.name), places(file)):
        if place.name in (b"mdat", b"moov", b"moof"):
            check_size(file, place.end)
        end, has_fragments = place.end, has_fragments or place.name == b"moof"
    if has_fragments:  # no index says that there are more
        check_nothing_follows(file, end, b"mfhd")


def _read(file: BinaryIO, place: Place, depth: int = 0) -> Box:
    if place.name in _PARENTS and depth < _DEEPEST:
        inside = (each for each in places(file, place.content, place.end) if each.end <= place.end)
        return Box(place.name, children=[_read(file, each, depth + 1) for each in inside])
    file.seek(place.content)
    return Box(place.name, read_exactly(file, place.end - place.content, _MOST_INDEX_BYTES))


def _table(box: Box, code: str, count_at: int = 4) -> Array:
    count = int.from_bytes(box.body[count_at : count_at + 4])
    if len(box.body) < count_at + 4 + count * int(code[-1]):
        raise InputError("is damaged: its index is cut off")
    return np.frombuffer(box.body, code, count, count_at + 4).astype(np.int64)


def _field_after_dates(header: Box) -> int:
    """The time scale in `mvhd`, or the track's number in `tkhd`."""
    at = 20 if header.body[:1] == b"\1" else 12
    return int.from_bytes(header.body[at : at + 4])


class Movie:
    """A file's top boxes and its index."""

    def __init__(self, file: BinaryIO) -> None:
        self.file, self.size = file, file.seek(0, os.SEEK_END)
        self.top = [place for place in places(file) if place.end <= self.size]
        self.index_place = next((place for place in self.top if place.name == b"moov"), None)
        self.index = _read(file, self.index_place) if self.index_place else Box(b"moov")
        self.tracks = self.index.all(b"trak")

    @property
    def is_plain(self) -> bool:
        """False if the audio is in fragments, each with an index of its own."""
        return bool(self.tracks) and not self.index.all(b"mvex")

    @property
    def time_scale(self) -> int:
        return _field_after_dates(self.index.at(b"mvhd"))

    def track(self, number: int) -> Box:
        for track in self.tracks:
            if _field_after_dates(track.at(b"tkhd")) == number:
                return track
        raise InputError("is damaged: its audio track is not in its index")


def _offset_box(track: Box) -> Box:
    return track.at(b"mdia/minf/stbl/stco|co64")


def _offsets(track: Box) -> Array:
    box = _offset_box(track)
    return _table(box, ">u4" if box.name == b"stco" else ">u8")


def _set_offsets(track: Box, offsets: Array, long: bool) -> None:
    box = _offset_box(track)
    box.name = b"co64" if long else b"stco"
    box.body = struct.pack(">II", 0, len(offsets)) + offsets.astype(">u8" if long else ">u4").tobytes()


def _regroup(track: Box, most_chunks: int) -> Array:
    """Divide a track's samples among chunks, and return the size of each."""
    table = track.at(b"mdia/minf/stbl")
    fixed_size, count = struct.unpack_from(">II", table.at(b"stsz").body, 4)
    per_chunk = -(-count // most_chunks)
    firsts = np.arange(0, count, per_chunk)
    counts = np.minimum(count - firsts, per_chunk)
    runs = [(1, per_chunk, 1)] + ([(len(counts), counts[-1], 1)] if counts[-1] != per_chunk else [])
    table.at(b"stsc").body = struct.pack(">II", 0, len(runs)) + np.array(runs, ">u4").tobytes()
    return counts * fixed_size if fixed_size else np.add.reduceat(_table(table.at(b"stsz"), ">u4", 8), firsts)


def _take_description(track: Box, new: Box) -> None:
    """The samples and their timing become the new track's. Its name, language and references stay."""
    track.at(b"mdia/minf/stbl").children = new.at(b"mdia/minf/stbl").children
    header = track.at(b"mdia/mdhd")
    header.body = new.at(b"mdia/mdhd").body[:-4] + header.body[-4:]
    others = [child for child in track.children if child.name != b"edts"]
    track.children = [others[0], *new.all(b"edts"), *others[1:]]


def end_early(movie: Movie, last_duration: int) -> None:
    """Shorten the first track's last sample, for players that pass over the end of its edit list."""
    box = movie.tracks[0].at(b"mdia/minf/stbl/stts")
    *runs, (count, duration) = np.frombuffer(box.body, ">u4", offset=8).reshape(-1, 2)
    if 0 < last_duration < duration:
        runs += [(count - 1, duration), (1, last_duration)][int(count == 1) :]
        box.body = struct.pack(">II", 0, len(runs)) + np.array(runs, ">u4").tobytes()


def start_late(movie: Movie, ticks: int) -> None:
    """Put an empty edit before the first track's own."""
    if ticks:
        box = movie.tracks[0].at(b"edts/elst")
        empty = struct.pack(">QqI" if box.body[0] else ">IiI", ticks, -1, 1 << 16)
        box.body = box.body[:4] + struct.pack(">I", int.from_bytes(box.body[4:8]) + 1) + empty + box.body[8:]


def transplant(movie: Movie, number: int, donor: Movie, output: BinaryIO) -> None:
    """Write `movie` with the only track of `donor` in place of its track `number`."""
    track, old_offsets = movie.track(number), [_offsets(each) for each in movie.tracks]
    holes = np.unique(_offsets(track))
    media = [place for place in movie.top if place.name == b"mdat"]
    inside = sum(((each.content <= holes) & (holes < each.end)).sum() for each in media)
    if not 0 < len(holes) <= inside:
        raise InputError("is damaged: its index points outside its data")
    donor.file.seek(_offsets(donor.tracks[0])[0])
    _take_description(track, donor.tracks[0])
    sizes = _regroup(track, len(holes))

    # The file as pieces, each running up to the next. The old audio's are holes, for one new chunk or none.
    edges = [0, movie.size, *(edge for each in media for edge in each[1:])]
    assert movie.index_place
    edges += [movie.index_place.start, movie.index_place.end]
    starts = np.unique(np.concatenate([edges, *old_offsets]).clip(0, movie.size))
    lengths = np.diff(starts, append=movie.size)
    hole_pieces, index_piece = starts.searchsorted(holes), int(starts.searchsorted(movie.index_place.start))
    filled = hole_pieces[np.arange(len(sizes)) * len(holes) // len(sizes)]
    lengths[hole_pieces] = 0
    lengths[filled] = sizes
    long = movie.size + donor.size + 2 * _MOST_INDEX_BYTES > _LARGEST_SHORT_OFFSET
    for each in media:
        lengths[starts.searchsorted(each.start)] = 16 if long else 8

    pieces = [
        filled if each is track else starts.searchsorted(at.clip(0, movie.size))
        for each, at in zip(movie.tracks, old_offsets, strict=True)
    ]
    for _ in ("to learn the size of the index", "to fill it in"):
        moved = np.cumsum(lengths) - lengths
        for box, its_pieces in zip(movie.tracks, pieces, strict=True):
            _set_offsets(box, moved[its_pieces], long)
        # That tag gives the old encoder's delay, and would shift the new audio.
        index = movie.index.pack().replace(b"iTunSMPB", b"old_SMPB")
        lengths[index_piece] = len(index)

    written = {index_piece: index}
    for each in media:
        first, last = starts.searchsorted([each.start, each.end])
        size = moved[last] - moved[first]
        written[first] = (
            struct.pack(">I4sQ", 1, b"mdat", size) if long else struct.pack(">I4s", size, b"mdat")
        )
    movie.file.seek(0)
    for piece in np.union1d(hole_pieces, list(written)).tolist():
        _copy(movie.file, starts[piece] - movie.file.tell(), output)
        movie.file.seek(starts[piece + 1])
        if piece in written:
            output.write(written[piece])
        else:
            _copy(donor.file, lengths[piece], output)
    _copy(movie.file, movie.size - movie.file.tell(), output)


def _copy(source: BinaryIO, size: int, output: BinaryIO) -> None:
    for done in range(0, size, _PIECE):
        output.write(read_exactly(source, min(size - done, _PIECE)))
