"""Writes compressed audio and video: new audio, and all else copied from the source."""

import heapq
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Stream

from unhiss.audio import pcm
from unhiss.audio.ffmpeg import encoding, tags
from unhiss.audio.ffmpeg.containers import family, is_cover, open_container, reporting
from unhiss.audio.ffmpeg.decoding import Decoder
from unhiss.audio.ffmpeg.layouts import TAG_KEEPERS, itunes, mp4, plain
from unhiss.audio.ffmpeg.layouts.stored import StoredTags
from unhiss.audio.reader import Reader, Sound
from unhiss.audio.suffixes import MUXERS, VIDEO_SUFFIXES
from unhiss.base.failures import blaming
from unhiss.base.samples import Array
from unhiss.base.staging import scratch
from unhiss.errors import InputError

_WITH_TRACKS = ("mov", "matroska")
_BRANDS = {".m4a": "M4A ", ".m4b": "M4B "}
_ISO_PCM = ("ipcm", "fpcm")
_SPARE_ROOM = 64


def write(path: Path, suffix: str, blocks: Iterable[Array], sound: Sound, source: Reader | None) -> None:
    with reporting(f"cannot write this recording as {suffix}: try .mkv or .wav"), ExitStack() as stack:
        writer = _Writer(suffix, sound, source, stack)
        if isinstance(source, Decoder) and writer.same_format and source.family == "mov":
            with blaming(source.name):
                movie = mp4.Movie(stack.enter_context(source.path.open("rb")))
            if movie.is_plain:
                return writer.write_into_copy(path, blocks, source, movie)
        writer.write(path, blocks)


class _Writer:
    def __init__(self, suffix: str, sound: Sound, source: Reader | None, stack: ExitStack) -> None:
        self._suffix, self._sound, self._source, self._stack = suffix, sound, source, stack
        self._decoder = decoder = source if isinstance(source, Decoder) else None
        self._muxer, self._usual_codec = MUXERS[suffix]
        self._family = family(self._muxer)
        self._same_family = decoder is not None and decoder.family == self._family
        self.same_format = self._same_family and decoder is not None and decoder.path.suffix.lower() == suffix

    @cached_property
    def _tags(self) -> tags.Tags:
        return tags.read(self._source)

    def write(self, path: Path, blocks: Iterable[Array]) -> None:
        """Write a new file, with whatever of the source its format can hold."""
        decoder, options = self._decoder, {}
        if self._family == "mp3":
            options = {"id3v2_version": "3"}  # Windows and many players show no later version
        elif self._family == "aac":
            options = {"write_id3v2": "1"} if self._tags else {}
        elif self._family == "mov":
            # The length and start are stored in this unit, which would otherwise be a millisecond.
            options = {"movie_timescale": str(self._sound.rate), "movflags": "faststart"}
            options |= {"brand": _BRANDS[self._suffix]} if self._suffix in _BRANDS else {}
        elif decoder and self.same_format and not _is_webm(decoder.container):
            self._muxer = self._muxer.replace("webm", "matroska")  # browsers record H.264 under that suffix
        self._open(path, options)
        if decoder and self._family in _WITH_TRACKS and (self.same_format or self._suffix in VIDEO_SUFFIXES):
            packets = self._add_all_tracks(decoder, blocks)
        elif decoder and self.same_format and not all(map(is_cover, decoder.container.streams.video)):
            raise InputError(f"{self._suffix} would lose the source's picture: write .mkv")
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
            TAG_KEEPERS[self._family][1](file, stored.inside)
            file.seek(0, 2)
            file.write(stored.at_end)

    def write_into_copy(
        self, path: Path, blocks: Iterable[Array], decoder: Decoder, movie: mp4.Movie
    ) -> None:
        """Write the audio alone, then the source with that in place of its own."""
        is_quicktime = decoder.container.metadata.get("major_brand", "qt").startswith("qt")
        has_quicktime_pcm = decoder.codec.startswith("pcm") and decoder.track.cctx.codec_tag not in _ISO_PCM
        self._muxer = "mov" if is_quicktime or has_quicktime_pcm else "mp4"
        audio_path = self._stack.enter_context(scratch(path.parent))
        with blaming(decoder.name):
            time_scale = movie.time_scale or 1
        self._open(audio_path, {"movie_timescale": str(time_scale)})
        decoder.timeline.record()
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
        self._choice = encoding.choose(self._codec(), self._sound, self._decoder)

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

    def _codec(self) -> str:
        own = self._decoder.codec if self._decoder else ""
        stays = (self.same_format and self._muxer != "opus") or self._muxer == "matroska" or own == "alac"
        # FFmpeg's list for Ogg names only its default.
        if (
            stays
            and encoding.can_encode(own)
            and (own in self._output.supported_codecs or (self._same_family and self._muxer == "ogg"))
        ):
            return own
        if self._usual_codec != "pcm":
            return self._usual_codec
        stored = self._sound.encoding or pcm.INT16
        if stored.kind in ("mu-law", "a-law"):
            return f"pcm_{stored.kind.replace('-', '')}"
        order = "be" if self._muxer == "au" else "le"
        return f"pcm_{'f' if stored.kind == 'float' else 's'}{8 * max(stored.width, 2)}{order}"

    def _add_audio(self, blocks: Iterable[Array]) -> tuple[Stream, Iterator[av.Packet]]:
        codec, decoder = self._choice.codec, self._decoder
        if self._muxer not in ("flac", "caf"):
            blocks = _not_empty(blocks, self._suffix)
        if codec == "vorbis":
            from unhiss.audio.ffmpeg import vorbis

            path = self._stack.enter_context(scratch(self._folder))
            frames = vorbis.encode(path, blocks, self._choice.bit_rate, self._sound)
            encoded = self._stack.enter_context(open_container(path))
            stream = self._output.add_stream_from_template(encoded.streams[0], opaque=True)
            stream.metadata.clear()
            return stream, vorbis.retime(_copy(encoded, {0: stream}), frames)
        # A source that does not mark its encoder's lead-in starts with it, and must not gain a second.
        unmarked = decoder is not None and decoder.codec == codec != "opus" and not decoder.hides_delay
        drop_delay = self._muxer == "adts" or (unmarked and self._family in _WITH_TRACKS)
        encoder = encoding.Encoder(self._output, self._choice, self._sound, drop_delay=drop_delay)
        return encoder.stream, encoder.packets(blocks)

    def _add_all_tracks(self, decoder: Decoder, blocks: Iterable[Array]) -> Iterator[av.Packet]:
        """Every track in its old place, and the new audio at the old audio's times."""
        decoder.timeline.record()
        original = self._stack.enter_context(open_container(decoder.path))
        copies: dict[int, Stream] = {}
        for track in original.streams:
            if track.index == decoder.track.index:
                stream, audio = self._add_audio(blocks)
            elif is_cover(track) or track.type == "data":
                # Covers, chapters and timecode go with the tags. Sensor data has no place in another format.
                continue
            else:
                stream = copies[track.index] = self._add_copy(track)
            stream.metadata.update(track.metadata)
            stream.disposition = track.disposition
        if copies or decoder.family in _WITH_TRACKS:
            audio = decoder.timeline.stamp(audio, self._choice.rate, coarse=self._family == "matroska")
        return heapq.merge(audio, _copy(original, copies), key=_time) if copies else audio

    def _add_copy(self, track: Stream) -> Stream:
        try:
            copy = self._output.add_stream_from_template(track, opaque=True)
        except ValueError as error:
            what = f"track {track.index} of the source ({track.type}, {track.name})"
            raise InputError(f"{self._suffix} cannot hold {what}: keep the source's suffix") from error
        # The container's shape of a pixel, as on DVDs, is not among the codec's parameters.
        if isinstance(track, av.VideoStream) and isinstance(copy, av.VideoStream) and copy.cctx:
            copy.cctx.sample_aspect_ratio = track.sample_aspect_ratio or 0
        return copy

    def _stored_tags(self) -> StoredTags | None:
        """The source's tags as bytes, if the output holds them in the same way."""
        if self._family == "aac":  # its muxer writes only text, and a bare stream should stay bare
            if not self._tags:
                return None
            if not self._same_family:
                return StoredTags(tags.as_id3(self._tags))
        if not (self._decoder and self._same_family and self._family in TAG_KEEPERS):
            return None
        with blaming(self._decoder.name), self._decoder.path.open("rb") as file:
            return TAG_KEEPERS[self._family][0](file)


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


def _copy(container: InputContainer, copies: dict[int, Stream]) -> Iterator[av.Packet]:
    for packet in container.demux([container.streams[index] for index in copies]):
        # The demuxer ends each track with an empty packet that has no time.
        if packet.size or packet.pts is not None:
            packet.stream = copies[packet.stream_index]
            yield packet


def _time(packet: av.Packet) -> float:
    ticks = packet.pts if packet.dts is None else packet.dts
    return (ticks or 0) * float(packet.time_base)
