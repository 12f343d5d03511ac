"""The byte layout of each compressed format, for the two jobs that FFmpeg leaves undone.

It passes over a hole or a missing end, so `check_whole` looks first. And it keeps only the tags that it
knows, so a muxer is made to leave room, and `put_tags` fills that with the source's own bytes.
"""

from collections.abc import Callable
from typing import BinaryIO

from unhiss.audio.ffmpeg.layouts import flac, matroska, mp3, mp4, ogg, plain
from unhiss.audio.ffmpeg.layouts.stored import StoredTags

# By the first name of FFmpeg's demuxer. The decoder also checks every format's timestamps and length.
CHECK_WHOLE: dict[str, Callable[[BinaryIO], None]] = {
    "asf": plain.check_asf,
    "avi": plain.check_avi,
    "au": plain.check_au,
    "caf": plain.check_caf,
    "w64": plain.check_w64,
    "matroska": matroska.check_whole,
    "mov": mp4.check_whole,
}
TAG_KEEPERS: dict[str, tuple[Callable[[BinaryIO], StoredTags | None], Callable[[BinaryIO, bytes], None]]] = {
    "aac": (mp3.get_tags, mp3.put_tags),
    "flac": (flac.get_tags, flac.put_tags),
    "mp3": (mp3.get_tags, mp3.put_tags),
    "ogg": (ogg.get_tags, ogg.put_tags),
}
