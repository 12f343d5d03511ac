"""The tags of MP4 and M4A. FFmpeg writes those with a box of their own, and drops the freely named ones."""

import struct
from typing import BinaryIO

from unhiss.audio.ffmpeg.layouts.mp4 import Box, places

# The muxer leaves room in a tag that recordings don't have, and puts this many bytes around its text.
_ROOM_KEY, _ROOM_BOX, _ROOM_HEADER = "network", b"tvnn", 24
_KNOWN = {
    *("title", "artist", "album_artist", "composer", "album", "date", "comment", "genre", "copyright"),
    *("grouping", "lyrics", "description", "synopsis", "show", "episode_id", "keywords", "track", "disc"),
    *("compilation", "media_type", "creation_time", "location"),
}
_UTF_8 = struct.pack(">II", 1, 0)


def pack_unknown(text: dict[str, str]) -> bytes:
    return b"".join(
        Box(
            b"----",
            children=[
                Box(b"mean", bytes(4) + b"com.apple.iTunes"),
                Box(b"name", bytes(4) + key.encode()),
                Box(b"data", _UTF_8 + value.encode()),
            ],
        ).pack()
        for key, value in text.items()
        if value and key.lower() not in _KNOWN
    )


def room_for(tags: bytes) -> dict[str, str]:
    """A tag for the muxer that takes up exactly as much as `tags`."""
    return {_ROOM_KEY: "-" * (len(tags) - _ROOM_HEADER)} if tags else {}


def fill_room(file: BinaryIO, tags: bytes) -> None:
    start, end = 0, None
    for name in (b"moov", b"udta", b"meta", b"ilst", _ROOM_BOX):
        place = next(each for each in places(file, start, end) if each.name == name)
        start, end = place.content + 4 * (name == b"meta"), place.end
    file.seek(place.start)
    file.write(tags)
