"""Opening files with FFmpeg's libraries, safely."""

import functools
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import av
from av.container import InputContainer
from av.stream import Discard, Disposition, Stream

from unhiss.errors import InputError

# Playlists, scripts and the like would have FFmpeg open other files, or the network.
_BARRED = {
    *("hls", "dash", "concat", "imf", "webm_dash_manifest", "vobsub", "mlv", "dvdvideo", "image2", "tty"),
    *("sdp", "rtp", "rtsp", "sap", "avisynth", "vapoursynth", "lavfi", "sbg", "ffmetadata"),
}
_FAMILIES = {"mp4": "mov", "3gp": "mov", "webm": "matroska", "opus": "ogg", "adts": "aac"}
# WAV's channel mask, from its lowest bit, in FFmpeg's names.
_SPEAKERS = "FL FR FC LFE BL BR FLC FRC BC SL SR TC TFL TFC TFR TBL TBC TBR".split()  # noqa: SIM905


@functools.cache
def _demuxers() -> str:
    formats = (av.ContainerFormat(name) for name in av.formats_available - _BARRED if "," not in name)
    return ",".join(
        ["mov", "matroska", *(each.name for each in formats if each.is_input and not each.no_file)]
    )


def open_container(path: Path | BinaryIO) -> InputContainer:
    file = path.absolute() if isinstance(path, Path) else path
    return av.open(file, "r", options={"format_whitelist": _demuxers(), "protocol_whitelist": "file"})


@contextmanager
def reporting(failure: str) -> Iterator[None]:
    """Say `failure` for FFmpeg's own errors. Those of the system, such as a full disk, pass."""
    try:
        yield
    except av.FFmpegError as error:
        if isinstance(error, OSError):
            raise
        raise InputError(failure) from error


def family(name: str) -> str:
    """One name for a demuxer and the muxers that write what it reads."""
    first = name.partition(",")[0]
    return _FAMILIES.get(first, first)


def only(container: InputContainer, index: int) -> av.AudioStream:
    """An audio track, with the others left unread."""
    for stream in container.streams:
        stream.discard = Discard.default if stream.index == index else Discard.all
    return next(track for track in container.streams.audio if track.index == index)


def is_cover(stream: Stream) -> bool:
    return bool(stream.disposition & Disposition.attached_pic)


def marked_samples(packet: av.Packet) -> tuple[int, int]:
    """How many samples at the start and at the end of a packet are the encoder's delay and padding."""
    if not packet.has_sidedata("skip_samples"):
        return 0, 0
    return struct.unpack_from("<II", packet.get_sidedata("skip_samples"))


def mark_samples(packet: av.Packet, model: av.Packet, delay: int, padding: int) -> None:
    """Say how much of a packet is not audio. PyAV can only copy such a mark, so `model` must have one."""
    marks = model.get_sidedata("skip_samples")
    marks.update(struct.pack("<IIH", delay, padding, 0))
    packet.set_sidedata(marks)


def speaker_mask(layout: av.AudioLayout) -> int:
    names = {channel.name for channel in layout.channels}
    known = len(names) == layout.nb_channels and names <= set(_SPEAKERS)
    return sum(1 << _SPEAKERS.index(name) for name in names) if known else 0
