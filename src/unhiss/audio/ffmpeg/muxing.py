"""Writes compressed audio and video: new audio, and all else copied from the source."""

import heapq
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import cache, cached_property
from io import BytesIO
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Stream

from unhiss.audio import pcm
from unhiss.audio.ffmpeg import encoding, tags, tracks
from unhiss.audio.ffmpeg.containers import is_cover, open_container, reporting
from unhiss.audio.ffmpeg.decoding import Decoder
from unhiss.audio.ffmpeg.layouts import TAG_KEEPERS, itunes, mp4, ogg, plain
from unhiss.audio.ffmpeg.layouts.stored import StoredTags
from unhiss.audio.ffmpeg.targets import TARGETS
from unhiss.audio.reader import Delivery, Reader
from unhiss.base.failures import blaming
from unhiss.base.samples import Array
from unhiss.base.staging import scratch
from unhiss.errors import InputError

_ISO_PCM = ("ipcm", "fpcm")
_SPARE_ROOM = 64


def write(
    path: Path, suffix: str, blocks: Iterable[Array], delivery: Delivery, source: Reader | None
) -> None:
    with reporting(f"cannot write this recording as {suffix}: try .mkv or .wav"), ExitStack() as stack:
        writer = _Writer(suffix, delivery, source, stack)
        if (
            isinstance(source, Decoder)
            and writer.same_format
            and source.family == "mov"
            and not delivery.is_cut
        ):
            with blaming(source.name):
                movie = mp4.Movie(stack.enter_context(source.path.open("rb")))
            if movie.is_plain:
                return writer.write_into_copy(path, blocks, source, movie)
        writer.write(path, blocks)


def codec_for(suffix: str, delivery: Delivery, source: Reader | None) -> str:
    """The source's own codec if it can stay, or else the format's usual one."""
    target, own = TARGETS[suffix], source.codec if isinstance(source, Decoder) else ""
    may_stay = _is_same_format(suffix, source) or target.keeps_from_any_format or own == "alac"
    fits = (
        own in _listed_codecs(_muxer_for(suffix, source))
        if target.keeps is None
        else own.startswith(target.keeps)
    )
    is_wanted = not (delivery.has_fixed_bits and own.startswith("pcm"))
    if may_stay and fits and is_wanted and encoding.can_encode(own):
        return own
    if target.codec != "pcm" and (is_wanted or not may_stay):
        return target.codec
    stored = delivery.sound.encoding or pcm.INT16
    if stored.kind in ("mu-law", "a-law"):
        return f"pcm_{stored.kind.replace('-', '')}"
    order = "be" if target.muxer == "au" else "le"
    return f"pcm_{'f' if stored.kind == 'float' else 's'}{8 * max(stored.width, 2)}{order}"


def _is_same_format(suffix: str, source: Reader | None) -> bool:
    return isinstance(source, Decoder) and (source.family, source.path.suffix.lower()) == (
        TARGETS[suffix].family,
        suffix,
    )


def _muxer_for(suffix: str, source: Reader | None) -> str:
    if not (isinstance(source, Decoder) and _is_same_format(suffix, source)):
        return TARGETS[suffix].muxer
    if (
        source.family == "mov"
        and source.codec.startswith("pcm")
        and source.track.cctx.codec_tag not in _ISO_PCM
    ):
        return "mov"
    # Browsers record H.264 under the suffix of WebM.
    return "matroska" if suffix == ".webm" and not _is_webm(source.container) else TARGETS[suffix].muxer


@cache
def _listed_codecs(muxer: str) -> set[str]:
    with av.open(BytesIO(), "w", muxer) as output:
        return output.supported_codecs


class _Writer:
    def __init__(self, suffix: str, delivery: Delivery, source: Reader | None, stack: ExitStack) -> None:
        self._suffix, self._target, self._delivery, self._stack = suffix, TARGETS[suffix], delivery, stack
        self._source, self._decoder = source, source if isinstance(source, Decoder) else None
        self._muxer, self.same_format = _muxer_for(suffix, source), _is_same_format(suffix, source)
        self._choice = encoding.choose(codec_for(suffix, delivery, source), delivery, self._decoder)

    @cached_property
    def _tags(self) -> tags.Tags:
        return tags.read(self._source, self._delivery)

    def write(self, path: Path, blocks: Iterable[Array]) -> None:
        """Write a new file, with whatever of the source its format can hold."""
        decoder, target, options = self._decoder, self._target, dict(self._target.options)
        if target.family == "aac" and self._tags:
            options["write_id3v2"] = "1"
        elif target.family == "mov":
            # The length and start are stored in this unit, which would otherwise be a millisecond.
            options["movie_timescale"] = str(self._delivery.sound.rate)
        takes_tracks = decoder and (self.same_format or target.is_video)
        if decoder and takes_tracks and decoder.has_picture and self._delivery.is_cut:
            raise InputError("--from and --to cannot cut a picture: name an audio format, such as .wav")
        if decoder and takes_tracks and decoder.has_picture and not target.holds_tracks:
            raise InputError(f"{self._suffix} would lose the source's picture: write .mkv")
        self._open(path, options)
        if (
            decoder
            and takes_tracks
            and not self._delivery.is_cut
            and (target.holds_tracks or decoder.track_count > 1)
        ):
            packets = self._add_all_tracks(decoder, blocks)
        else:
            packets = self._add_audio(blocks)[1]
        if stored := self._stored_tags():
            self._finish_with_stored(path, stored, packets)
        else:
            self._finish_with_converted(path, packets)
        if self._muxer == "w64":
            with path.open("r+b") as file:
                plain.uncount_w64_padding(file, self._bytes)

    def _finish_with_converted(self, path: Path, packets: Iterable[av.Packet]) -> None:
        pictures = tags.add(self._output, self._tags)
        others = itunes.pack_unknown(self._tags.text) if self._muxer == "mp4" else b""
        self._output.metadata.update(itunes.room_for(others))
        self._finish(pictures, packets)
        if others:
            with path.open("r+b") as file:
                itunes.fill_room(file, others)

    def _finish_with_stored(self, path: Path, stored: StoredTags, packets: Iterable[av.Packet]) -> None:
        self._output.metadata["comment"] = "-" * (len(stored.inside) + _SPARE_ROOM)
        self._finish([], packets)
        with path.open("r+b") as file:
            TAG_KEEPERS[self._target.family][1](file, stored.inside)
            file.seek(0, 2)
            file.write(stored.at_end)

    def write_into_copy(
        self, path: Path, blocks: Iterable[Array], decoder: Decoder, movie: mp4.Movie
    ) -> None:
        """Write the audio alone, then the source with that in place of its own."""
        is_quicktime = decoder.container.metadata.get("major_brand", "qt").startswith("qt")
        has_quicktime_pcm = (
            self._choice.codec.startswith("pcm") and decoder.track.cctx.codec_tag not in _ISO_PCM
        )
        self._muxer = "mov" if is_quicktime or has_quicktime_pcm else "mp4"
        audio_path = self._stack.enter_context(scratch(path.parent))
        with blaming(decoder.name):
            time_scale = movie.time_scale or 1
        self._open(audio_path, {"movie_timescale": str(time_scale)})
        # The muxer would round a late start down, by up to 1.7 ms in an iPhone's time scale.
        late_s = max(decoder.timeline.start_s, 0)
        packets = self._add_audio(blocks)[1]
        self._finish([], decoder.timeline.stamp(packets, self._choice.rate, coarse=False, origin_s=late_s))
        with audio_path.open("rb") as file, path.open("wb") as output:
            donor = mp4.Movie(file)
            mp4.end_early(donor, self._last_duration)
            mp4.start_late(donor, round(late_s * time_scale))
            mp4.transplant(movie, decoder.track.id, donor, output)

    def _open(self, path: Path, options: dict[str, str]) -> None:
        self._folder = path.parent
        self._output = av.open(path.absolute(), "w", self._muxer, container_options=options)
        self._stack.callback(self._abandon)

    def _finish(self, pictures: list[av.Packet], packets: Iterable[av.Packet]) -> None:
        self._output.start_encoding()
        self._output.mux(pictures)
        self._bytes = 0
        for packet in packets:
            self._bytes += packet.size
            self._last_duration = packet.duration or 0
            self._output.mux_one(packet)
        self._output.close()

    def _abandon(self) -> None:
        with suppress(av.FFmpegError):  # the first failure is the one to report
            self._output.close()

    def _add_audio(self, blocks: Iterable[Array]) -> tuple[Stream, Iterator[av.Packet]]:
        codec, decoder, sound = self._choice.codec, self._decoder, self._delivery.sound
        if not self._target.may_be_empty:
            blocks = _not_empty(blocks, self._suffix)
        if codec == "vorbis":
            from unhiss.audio.ffmpeg import vorbis

            path = self._stack.enter_context(scratch(self._folder))
            frames = vorbis.encode(path, blocks, self._choice.bit_rate, sound)
            encoded = self._stack.enter_context(open_container(path))
            stream = self._output.add_stream_from_template(encoded.streams[0], opaque=True)
            stream.metadata.clear()
            return stream, vorbis.retime(tracks.packets(encoded, {0: stream}), frames)
        # A source that does not mark its encoder's lead-in starts with it, and must not gain a second.
        unmarked = decoder is not None and decoder.codec == codec != "opus" and not decoder.hides_delay
        drop_delay = not self._target.marks_delay or (unmarked and self._target.holds_tracks)
        encoder = encoding.Encoder(self._output, self._choice, sound, drop_delay=drop_delay)
        return encoder.stream, encoder.packets(blocks)

    def _add_all_tracks(self, decoder: Decoder, blocks: Iterable[Array]) -> Iterator[av.Packet]:
        """Every track in its old place, and the new audio at the old audio's times."""
        original = self._stack.enter_context(open_container(decoder.path))
        copies: dict[int, Stream] = {}
        for track in original.streams:
            if track.index == decoder.track.index:
                stream, audio = self._add_audio(blocks)
            elif is_cover(track) or track.type == "data":
                # Covers, chapters and timecode go with the tags. Sensor data has no place in another format.
                continue
            elif copy := tracks.add_copy(self._output, track, self._suffix):
                stream = copies[track.index] = copy
            else:
                continue
            stream.metadata.update(track.metadata)
            stream.disposition = track.disposition
        if self._target.holds_tracks and (copies or decoder.family in ("mov", "matroska")):
            audio = decoder.timeline.stamp(audio, self._choice.rate, coarse=self._target.family == "matroska")
        others = tracks.packets(original, copies, can_hide=self._target.family == "mov")
        return heapq.merge(audio, others, key=tracks.time_of) if copies else audio

    def _stored_tags(self) -> StoredTags | None:
        """Tags as bytes: the source's own if the output holds them in the same way."""
        decoder, family = self._decoder, self._target.family
        if family not in TAG_KEEPERS or len(self._output.streams) > 1 or (family == "aac" and not self._tags):
            return None  # a bare stream of AAC should stay bare
        if decoder and decoder.family == family and not self._delivery.is_cut:
            with blaming(decoder.name), decoder.path.open("rb") as file:
                if stored := TAG_KEEPERS[family][0](file):
                    return stored
        # These two muxers write only text, and only one value for each name.
        if family == "ogg" and self._tags.covers and self._choice.codec != "flac":
            return ogg.pack_tags(tags.as_comments(self._tags))
        return StoredTags(tags.as_id3(self._tags)) if family == "aac" else None


def _is_webm(container: InputContainer) -> bool:
    codecs = {track.codec_context.codec.canonical_name for track in container.streams if track.codec_context}
    return codecs <= {"vp8", "vp9", "av1", "opus", "vorbis", "webvtt"}


def _not_empty(blocks: Iterable[Array], suffix: str) -> Iterator[Array]:
    frames = 0
    for block in blocks:
        frames += len(block)
        yield block
    if not frames:
        raise InputError(f"there is no audio to write, and {suffix} cannot be empty")
