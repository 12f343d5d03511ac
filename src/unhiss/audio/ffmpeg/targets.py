"""What each compressed format can hold, and how its muxer is set up."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from unhiss.audio.ffmpeg.containers import family


@dataclass(frozen=True)
class Target:
    muxer: str
    codec: str  # for a source whose own codec does not fit
    keeps: tuple[str, ...] | None = None  # the source's codecs that stay; None is any that the muxer lists
    keeps_from_any_format: bool = False
    options: Mapping[str, str] = field(default_factory=dict)
    holds_tracks: bool = False  # beside the audio
    is_video: bool = False  # if not, it takes other tracks only from a source with the same suffix
    may_be_empty: bool = False
    marks_delay: bool = True

    @property
    def family(self) -> str:
        return family(self.muxer)


def _movie(muxer: str, is_video: bool = True, **options: str) -> Target:
    return Target(
        muxer, "aac", options={"movflags": "faststart", **options}, holds_tracks=True, is_video=is_video
    )


_PLAIN = ("pcm", "alac")
_OGG = Target("ogg", "vorbis", keeps=("vorbis", "opus", "flac"))
TARGETS = {
    ".flac": Target("flac", "flac", may_be_empty=True),
    ".mp3": Target(
        "mp3", "mp3", options={"id3v2_version": "3"}
    ),  # Windows and many players show no later one
    ".ogg": _OGG,
    ".oga": _OGG,
    ".opus": Target("opus", "opus", keeps=()),
    ".m4a": _movie("mp4", is_video=False, brand="M4A "),
    ".m4b": _movie("mp4", is_video=False, brand="M4B "),
    ".aac": Target("adts", "aac", marks_delay=False),
    ".caf": Target("caf", "pcm", keeps=_PLAIN, may_be_empty=True),
    ".w64": Target("w64", "pcm", keeps=_PLAIN[:1]),
    ".au": Target("au", "pcm"),
    ".mka": Target("matroska", "flac", keeps_from_any_format=True, holds_tracks=True),
    ".mp4": _movie("mp4"),
    ".m4v": _movie("mp4"),
    ".3gp": _movie("3gp"),
    ".mov": _movie("mov"),
    ".mkv": Target("matroska", "flac", keeps_from_any_format=True, holds_tracks=True, is_video=True),
    ".webm": Target("webm", "opus", holds_tracks=True, is_video=True),
}
