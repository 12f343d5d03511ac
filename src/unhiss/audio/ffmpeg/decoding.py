"""Reads compressed audio and the sound of videos, through PyAV."""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from unhiss.audio import pcm
from unhiss.audio.ffmpeg.containers import family, mark_samples, marked_samples, only, reporting, speaker_mask
from unhiss.audio.ffmpeg.layouts import CHECK_WHOLE, ogg
from unhiss.audio.ffmpeg.timeline import Timeline
from unhiss.audio.reader import BLOCK_FRAMES, Reader, Sound, cut_off
from unhiss.audio.resampling import resample
from unhiss.base.samples import Array, to_float
from unhiss.errors import InputError

NOT_AUDIO = "is not audio or video in a known format, or is damaged"
_OPUS_RATES = (8000, 12000, 16000, 24000, 48000)
_TAG_STARTS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICS")
# In a container, the packets at either end that may fail: a cut can part MP3 frames from their data.
_MOST_SCRAPS = 8
# In other formats, a jump in time is where recordings were joined.
_WITH_GAPS = ("mov", "matroska", "ogg")
_LONGEST_GAP_S = 3600
# Formats whose header gives the length, and by how many seconds it may be out.
_LENGTH_SLACK_S = {"flac": 0.001, "mp3": 0.15, "wav": 0.15, "aiff": 0.15}


class Decoder(Reader):
    """The default audio track of a container, without its encoder's delay and padding."""

    path: Path

    def __init__(self, path: Path, container: InputContainer, frames: int | None = None) -> None:
        """`frames` is the length, for a codec that is stored in whole blocks."""
        self.path, self.container, self.family = path, container, family(container.format.name)
        if self.family in CHECK_WHOLE:
            with path.open("rb") as file:
                CHECK_WHOLE[self.family](file)
        self.track = only(container, _choose_track(container).index)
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
        decoded = self._decode()
        self._frames = itertools.chain(list(itertools.islice(decoded, 1)), decoded)
        if not context.sample_rate:  # FFmpeg went by the suffix, and found nothing
            raise InputError(NOT_AUDIO)
        self._rate, self._layout = context.sample_rate, context.layout
        self.sound = Sound(
            _recorded_rate(context), context.channels, _encoding(context), speakers=speaker_mask(self._layout)
        )

    @property
    def seconds(self) -> float | None:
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

    def _decode(self) -> Iterator[av.AudioFrame]:
        scraps, in_tag = 0, False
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
                if scraps > _MOST_SCRAPS and self.family in CHECK_WHOLE:
                    raise self._damaged() from None
                continue
            for frame in frames:
                if scraps and self._decoded_s:
                    raise self._damaged()
                frame.rate = self.track.cctx.sample_rate  # an MP3 frame comes with that of the frame before
                # A frame's own timestamp is rounded once more after a skip.
                if (ticks := packet.pts if skipped else frame.pts) is not None:
                    yield from self._fill_gap(frame, ticks * self._tick_s)
                    self.timeline.note(self._decoded_s - skipped / frame.rate, ticks * self._tick_s)
                if end and frame.pts is not None:
                    is_last = frame.pts + (packet.duration or 0) == end
                    end_s = self._decoded_s + (end - frame.pts) * self._tick_s
                    self._length = round(end_s * frame.rate) if is_last else math.inf
                self._decoded_s += frame.samples / frame.rate
                scraps, in_tag, frame.pts = 0, False, None
                yield frame
        self._check_length()

    def _fill_gap(self, after: av.AudioFrame, time_s: float) -> Iterator[av.AudioFrame]:
        """Silence for the time that a recorder left out, as it does for a muted caller."""
        gap_s = self.timeline.gap_before(self._decoded_s, time_s)
        if not gap_s or self.family not in _WITH_GAPS:
            return
        if gap_s > min(self.seconds or math.inf, _LONGEST_GAP_S):
            raise InputError(f"is damaged at {self._decoded_s:.2f} s: its time jumps by {gap_s:.0f} s")
        frames = round(gap_s * after.rate)
        for done in range(0, frames, BLOCK_FRAMES):
            zeros = np.zeros((1, min(frames - done, BLOCK_FRAMES) * after.layout.nb_channels), np.float32)
            silence = av.AudioFrame.from_ndarray(zeros, "flt", after.layout)
            silence.rate, silence.time_base = after.rate, after.time_base
            yield silence
        self._decoded_s += frames / after.rate

    def _damaged(self) -> InputError:
        return InputError(f"is damaged at {self._decoded_s:.2f} s")

    def _end_of_track(self) -> int | None:
        """Where an MP4 track ends. FFmpeg drops the padding after it only if there is an edit list."""
        return (self.track.start_time or 0) + (self.track.duration or 0) if self.family == "mov" else None

    def _check_length(self) -> None:
        promised = self.seconds if self.container.duration_estimation_method == "stream" else None
        if promised and self._decoded_s < promised - _LENGTH_SLACK_S.get(self.family, math.inf):
            raise cut_off(self._decoded_s, promised)
        if not self._decoded_s and (self.seconds or 0) > 0.2:
            raise InputError("is damaged: none of its audio can be decoded")


def _choose_track(container: InputContainer) -> av.AudioStream:
    if not container.streams.audio:
        raise InputError("has no audio track")
    if not (tracks := [track for track in container.streams.audio if track.cctx]):
        raise InputError("its audio codec is not supported")
    return max(tracks, key=lambda track: bool(track.disposition & Disposition.default))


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
