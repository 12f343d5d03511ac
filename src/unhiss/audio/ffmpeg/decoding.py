"""Reads compressed audio and the sound of videos, through PyAV."""

import io
import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from unhiss.audio import pcm
from unhiss.audio.ffmpeg.containers import (
    family,
    is_cover,
    mark_samples,
    marked_samples,
    only,
    open_container,
    reporting,
    speaker_mask,
)
from unhiss.audio.ffmpeg.layouts import CHECK_WHOLE, ogg
from unhiss.audio.ffmpeg.timeline import Timeline
from unhiss.audio.native.chunks import has_marker
from unhiss.audio.reader import BLOCK_FRAMES, Reader, Sound, cut_off
from unhiss.audio.resampling import resample
from unhiss.base.samples import Array, to_float
from unhiss.errors import InputError

NOT_AUDIO = "is not audio or video in a known format, or is damaged"
_OPUS_RATES = (8000, 12000, 16000, 24000, 48000)
_TAG_STARTS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICS")
# In a container, the packets at either end that may fail: a cut can part MP3 frames from their data.
_MOST_SCRAPS = 8
# Formats with no container: any number of stray bytes may follow the audio, or come before it.
_BARE = ("mp3", "aac", "flac", "ac3", "eac3", "wav", "aiff", "mpegts", "mpeg")
_LONGEST_GAP_S = 3600
# Recordings in these formats are joined end to end, and their clocks with them.
_JOINABLE = ("mpegts", "mpeg")
_LENGTH_SLACK_S, _FLAC_SLACK_S = 0.25, 0.001
_HOLE = bytes(4096)  # more zeros than any format pads with


class Decoder(Reader):
    """One audio track of a container, without its encoder's delay and padding."""

    path: Path

    def __init__(
        self, path: Path, container: InputContainer, frames: int | None = None, track: int | None = None
    ) -> None:
        """`frames` is the length, for a codec that is stored in whole blocks."""
        self.path, self.container, self.family = path, container, family(container.format.name)
        self.track = only(container, _choose_track(container, track).index)
        self.track_count = len(container.streams.audio)
        self.track_number = [each.index for each in container.streams.audio].index(self.track.index) + 1
        self.has_picture = not all(map(is_cover, container.streams.video))
        with path.open("rb") as file:
            CHECK_WHOLE.get(self.family, lambda file: None)(file)
            self._links = ogg.links(file) if self.family == "ogg" else []
            self.ends_abruptly = bool(self._links) and ogg.has_unfinished_page(file, self._links[-1][1])
        context = self.track.cctx
        context.thread_count = 1
        self.codec = context.codec.canonical_name
        if self.codec == "flac":
            context.options = {"err_detect": "crccheck+explode"}
        elif (self.family, self.codec) == ("ogg", "vorbis"):
            with path.open("rb") as file:
                frames = ogg.short_length(file)
        if context.format and context.format.packed.name not in pcm.BY_FFMPEG_FORMAT:
            raise InputError(f"its sample format, {context.format.name}, is not supported")
        self._tick_s = float(self.track.time_base)
        self.timeline = Timeline(self._tick_s)
        self.hides_delay = False
        self._decoded_s, self._length = 0.0, frames or math.inf
        # Headers can be wrong about the rate and channels, as for HE-AAC. The first frame is not.
        decoded = self._decode_links() if len(self._links) > 1 else self._decode()
        self._frames = itertools.chain(list(itertools.islice(decoded, 1)), decoded)
        if not context.sample_rate:  # FFmpeg went by the suffix, and found nothing
            raise InputError(NOT_AUDIO)
        self._rate, self._layout = context.sample_rate, context.layout
        self.sound = Sound(
            _recorded_rate(context), context.channels, _encoding(context), speakers=speaker_mask(self._layout)
        )

    @property
    def seconds(self) -> float | None:
        if len(self._links) > 1:
            return None
        if self.track.duration:
            return self.track.duration * self._tick_s
        return self.container.duration / av.time_base if self.container.duration else None

    def _blocks(self, frames: int) -> Iterator[Array]:
        with reporting("is damaged"):
            yield from resample(self._gather(frames), self._rate, self.rate)

    def _gather(self, size: int) -> Iterator[Array]:
        exact = self.sound.encoding.exact_type if self.sound.encoding else np.float32
        waiting = av.AudioFifo()
        for frame in itertools.chain(self._alike(), [None]):
            if frame is not None:
                waiting.write(frame)
            while waiting.samples >= (1 if frame is None else size):
                position, joined = waiting.samples_read, waiting.read(size, partial=True)
                assert joined
                stored = joined.to_ndarray()
                block = stored.T if joined.format.is_planar else stored.reshape(-1, self.channels)
                kept = int(max(min(len(block), self._length - position), 0))
                yield to_float(block[:kept]).astype(exact, copy=False)

    def _alike(self) -> Iterator[av.AudioFrame]:
        """Every frame in the first one's form. Files that were joined can change it on the way."""
        runs = itertools.groupby(self._frames, lambda each: (each.format.name, each.layout.name, each.rate))
        first = None
        for form, run in runs:
            if form == (first := first or form):
                yield from run
                continue
            converter = av.AudioResampler(*first, threads=1)
            for frame in itertools.chain(run, [None]):
                for converted in converter.resample(frame):
                    converted.pts, converted.time_base = None, self.track.time_base
                    yield converted

    def _decode_links(self) -> Iterator[av.AudioFrame]:
        """Each recording in a chain has its own headers, which FFmpeg reads only for the first."""
        with self.path.open("rb") as file:
            for start, end in self._links:
                with open_container(_Part(file, start, end)) as link:  # type: ignore[arg-type]
                    self.hides_delay = True
                    for frame in link.decode(
                        only(link, _choose_track(link, min(self.track_number, len(link.streams.audio))).index)
                    ):
                        frame.pts, frame.time_base = None, self.track.time_base
                        yield frame

    def _decode(self) -> Iterator[av.AudioFrame]:
        scraps, in_tag, place = 0, False, 0
        end = self._end_of_track()
        for packet in self.container.demux(self.track):
            skipped = 0 if self._decoded_s else marked_samples(packet)[0]
            self.hides_delay = self.hides_delay or skipped > 0
            if self.family == "ogg" and self._length < math.inf and packet.has_sidedata("skip_samples"):
                mark_samples(packet, packet, skipped, 0)  # the end is known better than the demuxer knows it
            try:
                frames = packet.decode()
            except av.FFmpegError:
                # Scraps at either end, and tags between joined MP3s, are ordinary.
                in_tag = in_tag or bytes(packet).startswith(_TAG_STARTS)
                scraps = 0 if in_tag else scraps + 1
                if scraps > _MOST_SCRAPS and self.family not in _BARE:
                    raise self._damaged() from None
                continue
            for frame in frames:
                if scraps and self._decoded_s:
                    raise self._damaged()
                frame.rate = self.track.cctx.sample_rate  # an MP3 frame comes with that of the frame before
                # A frame's own timestamp is rounded once more after a skip.
                if (ticks := packet.pts if skipped else frame.pts) is not None:
                    time_s = ticks * self._tick_s
                    yield from self._fill_gap(frame, time_s, place, packet.pos or place)
                    self.timeline.note(self._decoded_s - skipped / frame.rate, time_s)
                if end and frame.pts is not None:
                    is_last = frame.pts + (packet.duration or 0) == end
                    end_s = self._decoded_s + (end - frame.pts) * self._tick_s
                    self._length = round(end_s * frame.rate) if is_last else math.inf
                self._decoded_s += frame.samples / frame.rate
                scraps, in_tag, frame.pts, place = 0, False, None, packet.pos or place
                yield frame
        if scraps > 1 and self._decoded_s and self.family not in _BARE:
            raise self._damaged()
        self._check_length()

    def _fill_gap(self, after: av.AudioFrame, time_s: float, start: int, end: int) -> Iterator[av.AudioFrame]:
        """Silence for the time that a recorder left out, as it does for a muted caller.

        If the bytes from `start` to `end` show that the time was lost, not left out, that is damage.
        """
        gap_s = self.timeline.gap_before(self._decoded_s, time_s)
        is_too_long = gap_s > min(self.seconds or math.inf, _LONGEST_GAP_S)
        if not gap_s or (is_too_long and self.family in _JOINABLE):
            return
        if is_too_long:
            raise InputError(f"is damaged at {self._decoded_s:.2f} s: its time jumps by {gap_s:.0f} s")
        if self.family == "flac" or (self.family not in ("mov", "matroska") and self._has_hole(start, end)):
            raise self._damaged()
        frames = round(gap_s * after.rate)
        for done in range(0, frames, BLOCK_FRAMES):
            zeros = np.zeros((1, min(frames - done, BLOCK_FRAMES) * after.layout.nb_channels), np.float32)
            silence = av.AudioFrame.from_ndarray(zeros, "flt", after.layout)
            silence.rate, silence.time_base = after.rate, after.time_base
            yield silence
        self._decoded_s += frames / after.rate

    def _has_hole(self, start: int, end: int) -> bool:
        with self.path.open("rb") as file:
            # The packet after a hole may begin before it. Uncompressed silence is zeros too.
            return has_marker(file, start, end + (0 if self.codec.startswith("pcm") else 2**14), _HOLE)

    def _damaged(self) -> InputError:
        return InputError(f"is damaged at {self._decoded_s:.2f} s")

    def _end_of_track(self) -> int | None:
        """Where an MP4 track ends. FFmpeg drops the padding after it only if there is an edit list."""
        return (self.track.start_time or 0) + (self.track.duration or 0) if self.family == "mov" else None

    def _check_length(self) -> None:
        """Where a header states a length, the track must reach it, or else some other track."""
        promised = self.seconds if self.container.duration_estimation_method == "stream" else None
        slack_s = _FLAC_SLACK_S if self.family == "flac" else _LENGTH_SLACK_S
        reached_s = self._decoded_s + max(self.timeline.offset_s, 0)
        if promised and reached_s < promised - slack_s and not self._others_reach(promised - slack_s):
            raise cut_off(self._decoded_s, promised)
        if not self._decoded_s and (self.seconds or 0) > 0.2:
            raise InputError("is damaged: none of its audio can be decoded")

    def _others_reach(self, time_s: float) -> bool:
        """Most formats give one length for all tracks, and the sound may end before the picture."""
        if self.family in ("mov", "avi") or len(self.container.streams) == 1:
            return False
        with open_container(self.path) as container:
            timed = (
                each
                for each in container.demux()
                if each.pts is not None and each.stream_index != self.track.index
            )
            # The last picture may be shown for a while.
            return any((each.pts + (each.duration or 0)) * each.time_base > time_s - 1 for each in timed)  # type: ignore[operator]


class _Part(io.RawIOBase):
    """Some bytes of a file, as a file."""

    def __init__(self, file: BinaryIO, start: int, end: int) -> None:
        file.seek(start)
        self._file, self._end = file, end

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._file.readinto(memoryview(buffer)[: max(self._end - self._file.tell(), 0)])  # type: ignore[attr-defined]


def _choose_track(container: InputContainer, number: int | None) -> av.AudioStream:
    tracks = container.streams.audio
    if not tracks:
        raise InputError("has no audio track")
    if number and number > len(tracks):
        raise InputError(f"has {len(tracks)} audio track(s), so there is no track {number}")
    if not (usable := [track for track in (tracks[number - 1 : number] if number else tracks) if track.cctx]):
        raise InputError("its audio codec is not supported")
    return max(usable, key=lambda track: bool(track.disposition & Disposition.default))


def _recorded_rate(context: av.AudioCodecContext) -> int:
    """Opus always decodes at 48 kHz, and its header gives the rate that it was made from."""
    if context.codec.canonical_name == "opus":
        made_from = int.from_bytes((context.extradata or b"")[12:16], "little")
        return made_from if made_from in _OPUS_RATES else context.sample_rate
    return context.sample_rate


def _encoding(context: av.AudioCodecContext) -> pcm.Encoding | None:
    name = context.codec.canonical_name
    if name in ("pcm_mulaw", "pcm_alaw"):
        return pcm.NAMED[name.removeprefix("pcm_")]
    if not context.codec.lossless or not context.format:
        return None
    encoding = pcm.BY_FFMPEG_FORMAT[context.format.packed.name]
    if encoding.kind == "int" and 8 <= (bits := context.bits_per_raw_sample) < encoding.bits:
        return pcm.Encoding("int", -(-bits // 8), bits)
    return encoding
