"""Carries a source's other tracks into a new container without decoding them."""

from collections.abc import Iterator

import av
from av.container import InputContainer, OutputContainer
from av.stream import Stream

from unhiss.errors import InputError

# A few hidden frames are how a codec starts. More are what someone cut off.
_MOST_HIDDEN_S = 0.2


def add_copy(output: OutputContainer, track: Stream, suffix: str) -> Stream | None:
    """None for subtitles that FFmpeg can neither name nor copy."""
    is_matroska = output.format.name == "matroska"
    if track.type == "subtitle" and not track.codec_context:
        return None
    if track.name == "mov_text" and is_matroska:
        return output.add_mux_stream("subrip")
    try:
        copy = output.add_stream_from_template(track, opaque=True)
    except ValueError as error:
        what = f"track {track.index} of the source ({track.type}, {track.name})"
        raise InputError(f"{suffix} cannot hold {what}: keep the source's suffix") from error
    # The container's shape of a pixel, as on DVDs, is not among the codec's parameters.
    if isinstance(track, av.VideoStream) and isinstance(copy, av.VideoStream) and copy.cctx:
        copy.cctx.sample_aspect_ratio = track.sample_aspect_ratio or 0
    return copy


def packets(
    container: InputContainer, copies: dict[int, Stream], can_hide: bool = True
) -> Iterator[av.Packet]:
    """The packets of the tracks in `copies`, for their streams there. Only MP4 and MOV `can_hide` a start."""
    for packet in container.demux([container.streams[index] for index in copies]):
        # The demuxer ends each track with an empty packet that has no time.
        if not packet.size and packet.pts is None:
            continue
        track = container.streams[packet.stream_index]
        if not can_hide and packet.is_discard and time_of(packet) < -_MOST_HIDDEN_S and track.type == "video":
            raise InputError(
                f"the source hides its first {-time_of(packet):.1f} s, which were cut off, "
                "and this format would show them again: write .mp4 or .mov"
            )
        copy = copies[packet.stream_index]
        if track.name == "mov_text" and not can_hide:
            packet = _as_plain_text(packet)
        if packet.size or can_hide:
            packet.stream = copy
            yield packet


def _as_plain_text(packet: av.Packet) -> av.Packet:
    """MP4's subtitles are a length, the text, and its styles."""
    stored = bytes(packet)
    text = av.Packet(stored[2 : 2 + int.from_bytes(stored[:2])])
    text.pts, text.dts, text.duration, text.time_base = (
        packet.pts,
        packet.dts,
        packet.duration,
        packet.time_base,
    )
    text.is_keyframe = True
    return text


def time_of(packet: av.Packet) -> float:
    ticks = packet.pts if packet.dts is None else packet.dts
    return (ticks or 0) * float(packet.time_base)
