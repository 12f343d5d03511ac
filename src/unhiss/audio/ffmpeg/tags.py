"""Carries tags, cover art and chapters from one kind of file to another."""

import base64
import io
import struct
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import OutputContainer
from av.stream import Disposition

from unhiss.audio.ffmpeg.containers import family, is_cover, open_container, reporting
from unhiss.audio.native.chunks import Chunk, Chunks, pack
from unhiss.audio.reader import Delivery, Reader

# These describe the old container or encoder.
_STALE = {"major_brand", "minor_version", "compatible_brands", "encoder", "duration", "itunsmpb"}
REWRITTEN = {"creation_time", "date", "track", "disc", "language", "timecode", "handler_name", "vendor_id"}
"""Tags whose text changes from one format to another, or that a muxer adds by itself."""
_IMAGE_TYPES = {"mjpeg": "jpeg", "png": "png", "bmp": "bmp", "gif": "gif", "webp": "webp", "tiff": "tiff"}
_FRONT_COVER = 3
_LARGEST_FLAC_COVER = 2**24 - 2**12
_WAV_INFO = {
    "title": b"INAM",
    "artist": b"IART",
    "album": b"IPRD",
    "comment": b"ICMT",
    "copyright": b"ICOP",
    "date": b"ICRD",
    "genre": b"IGNR",
    "language": b"ILNG",
    "track": b"IPRT",
    "encoded_by": b"ITCH",
}
_AIFF_TEXT = {"title": b"NAME", "artist": b"AUTH", "copyright": b"(c) ", "comment": b"ANNO"}


@dataclass(frozen=True)
class Cover:
    image: bytes
    codec: str
    width: int
    height: int
    text: dict[str, str]

    @property
    def media_type(self) -> str:
        return f"image/{_IMAGE_TYPES[self.codec]}"


@dataclass
class Tags:
    text: dict[str, str] = field(default_factory=dict)
    covers: list[Cover] = field(default_factory=list)
    chapters: list[Any] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.text or self.covers or self.chapters)


def read(source: Reader | None, delivery: Delivery) -> Tags:
    """The source's tags, with their times moved to where they are in the output."""
    if source is None or source.path is None or not source.may_have_tags:
        return Tags()
    with reporting("the tags of its source are damaged"):
        tags = read_file(source.path, source.track_number)
    if (first := tags.text.get("time_reference", "")).isdecimal():
        tags.text["time_reference"] = str(
            round((int(first) / source.rate + delivery.start_s) * delivery.sound.rate)
        )
    if delivery.is_cut:
        tags.chapters = [cut for chapter in tags.chapters if (cut := _within(chapter, delivery))]
    return tags


def _within(chapter: Any, delivery: Delivery) -> Any:
    start, end = (float(chapter[edge] * chapter["time_base"]) for edge in ("start", "end"))
    start, end = max(start, delivery.start_s), min(end, delivery.stop_s or end)
    times = {"start": round(1000 * (start - delivery.start_s)), "end": round(1000 * (end - delivery.start_s))}
    return {**chapter, **times, "time_base": Fraction(1, 1000)} if start < end else None


def read_file(path: Path, track_number: int = 1) -> Tags:
    with open_container(path) as container:
        text, kind = dict(container.metadata), family(container.format.name)
        if container.streams.audio[track_number - 1 :] and kind in ("ogg", "matroska"):
            own = container.streams.audio[track_number - 1].metadata
            # A video's audio track has a name of its own, which is no title for the whole.
            is_alone = all(map(is_cover, container.streams.video)) and len(container.streams.audio) == 1
            text = {**text, **own} if kind == "ogg" else {**own, **text} if is_alone else text
        tags = Tags({key: value for key, value in _repaired(text).items() if key.lower() not in _STALE})
        for chapter in container.chapters():
            tags.chapters.append({**chapter, "metadata": _repaired(chapter.get("metadata", {}))})
        for stream in filter(is_cover, container.streams.video):
            picture = stream.cctx
            if picture and picture.name in _IMAGE_TYPES and picture.width:
                image, text = bytes(next(container.demux(stream))), _repaired(stream.metadata)
                tags.covers.append(Cover(image, picture.name, picture.width, picture.height, text))
        return tags


def _repaired(text: dict[str, str]) -> dict[str, str]:
    """Text that is not UTF-8 nearly always comes from Windows."""

    def repair(words: str) -> str:
        stored = words.encode(errors="surrogateescape")
        return words if stored.decode(errors="replace") == words else stored.decode("cp1252", "replace")

    return {repair(key): repair(value) for key, value in text.items()}


def add(output: OutputContainer, tags: Tags) -> list[av.Packet]:
    """Give a muxer the tags in the way that its format holds them. Returns the packets to write first."""
    kind = family(output.format.name)
    output.metadata.update(tags.text)
    if kind in ("flac", "ogg"):
        output.metadata.update(_chapters_as_text(tags.chapters))
    else:
        output.set_chapters(tags.chapters)
    packets = []
    for number, cover in enumerate(tags.covers):
        if kind == "ogg":
            output.metadata.setdefault("METADATA_BLOCK_PICTURE", _cover_as_text(cover))
        elif output.format.name == "matroska":
            name = cover.text.get("filename", f"cover{number or ''}.{_IMAGE_TYPES[cover.codec]}")
            output.add_attachment(name, cover.media_type, cover.image)
        elif kind == "flac" and len(cover.image) > _LARGEST_FLAC_COVER:
            continue
        elif kind in ("flac", "mp3") or (output.format.name == "mp4" and cover.codec in ("mjpeg", "png")):
            stream = output.add_mux_stream(cover.codec, width=cover.width, height=cover.height)
            stream.disposition = Disposition.attached_pic
            stream.metadata.update({"comment": "Cover (front)"} | cover.text)
            packets.append(packet := av.Packet(cover.image))
            packet.stream, packet.pts, packet.dts, packet.is_keyframe = stream, 0, 0, True
    return packets


def as_comments(tags: Tags) -> list[tuple[str, str]]:
    """Vorbis comments, in which a name may come twice."""
    names = {
        "album_artist": "ALBUMARTIST",
        "track": "TRACKNUMBER",
        "disc": "DISCNUMBER",
        "comment": "DESCRIPTION",
    }
    text = [(names.get(name.lower(), name), value) for name, value in tags.text.items()]
    covers = [("METADATA_BLOCK_PICTURE", _cover_as_text(cover)) for cover in tags.covers]
    return [*text, *_chapters_as_text(tags.chapters).items(), *covers]


def _chapters_as_text(chapters: list[Any]) -> dict[str, str]:
    text = {}
    for number, chapter in enumerate(chapters[:1000]):
        minutes, milliseconds = divmod(round(chapter["start"] * chapter["time_base"] * 1000), 60_000)
        text[f"CHAPTER{number:03}"] = f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
        text[f"CHAPTER{number:03}NAME"] = chapter["metadata"].get("title", "")
    return text


def _cover_as_text(cover: Cover) -> str:
    """FLAC's picture block in base 64, which is how Ogg holds a picture."""
    media_type = cover.media_type.encode()
    sizes = struct.pack(">6I", 0, cover.width, cover.height, 24, 0, len(cover.image))
    return base64.b64encode(
        struct.pack(">II", _FRONT_COVER, len(media_type)) + media_type + sizes + cover.image
    ).decode()


def as_wav_chunks(tags: Tags, rate: int) -> Chunks:
    text = {key.lower(): value for key, value in tags.text.items()}
    chunks = Chunks("<")
    if text.get("time_reference", "").isdecimal():
        fields = (
            text.get(key, "").encode()
            for key in ("comment", "encoded_by", "originator_reference", "date", "creation_time")
        )
        chunks.before.append(
            (b"bext", struct.pack("<256s32s32s10s8sQ256x", *fields, int(text["time_reference"]) % 2**64))
        )
    if info := [(name, text[key].encode() + b"\0") for key, name in _WAV_INFO.items() if key in text]:
        chunks.before.append((b"LIST", b"INFO" + pack(info, "<")))
    if tags.covers or tags.chapters or text.keys() - _WAV_INFO.keys():
        chunks.after.append((b"id3 ", as_id3(tags)))
    return chunks


def as_aiff_chunks(tags: Tags) -> list[Chunk]:
    text = {key.lower(): value for key, value in tags.text.items()}
    plain = [(name, text[key].encode()) for key, name in _AIFF_TEXT.items() if key in text]
    return [*plain, (b"ID3 ", as_id3(tags))] if tags else []


def as_id3(tags: Tags) -> bytes:
    """An MP3 file with no audio is an ID3 tag."""
    with av.open(
        tag := io.BytesIO(), "w", "mp3", container_options={"write_xing": "0", "id3v2_version": "3"}
    ) as output:
        output.add_mux_stream("mp3", 48000)
        pictures = add(output, tags)
        output.start_encoding()
        output.mux(pictures)
    return tag.getvalue()
