"""Chooses the codec and bit rate of an output, and turns blocks into packets."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import av
import numpy as np
from av.container import OutputContainer

from unhiss.audio import pcm
from unhiss.audio.ffmpeg.containers import mark_samples, only, open_container
from unhiss.audio.ffmpeg.decoding import Decoder
from unhiss.audio.ffmpeg.layouts.ogg import nominal_bit_rate
from unhiss.audio.reader import Delivery, Sound
from unhiss.audio.resampling import resample
from unhiss.base.samples import Array
from unhiss.errors import InputError

# Codec: FFmpeg's encoder, and the most channels.
_LOSSY = {
    "aac": ("aac", 8),
    "mp3": ("libmp3lame", 2),
    "opus": ("libopus", 64),
    "vorbis": ("vorbis", 64),
    "ac3": ("ac3", 6),
    "eac3": ("eac3", 6),
    "mp2": ("mp2", 2),
}
_ENCODERS = _LOSSY | {"flac": ("flac", 8), "alac": ("alac", 8)}
# For channels with no places. None is a subwoofer's, which lossy codecs cut off at 120 Hz.
_PLAIN_LAYOUTS = dict(enumerate(["mono", "stereo", "3.0", "4.0", "5.0", "hexagonal", "7.0", "octagonal"], 1))
_SURROUND_LAYOUTS = {3: "3.0", 4: "quad", 5: "5.0", 6: "5.1", 7: "6.1", 8: "7.1"}
_FRONT_AND_SUBWOOFER = 0b1111
_PCM = re.compile(r"pcm_(u8|s8|(s16|s24|s32|f32|f64)[lb]e|mulaw|alaw)")
_MP3_KBITS = (
    (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
    (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
)
_MOST_OPUS_BIT_RATE = 256_000
# Room for a decoder's overshoot. Far above full scale, the AAC encoder can loop for ever.
_LOUDEST = 2.0


@dataclass(frozen=True)
class Choice:
    """How the output's audio is coded."""

    codec: str
    rate: int
    bit_rate: int = 0
    bits: int = 0  # for FLAC and ALAC
    is_constant: bool = True  # for MP3


def can_encode(codec: str) -> bool:
    return codec in _ENCODERS or bool(_PCM.fullmatch(codec))


def stored_as(codec: str, sound: Sound) -> pcm.Encoding | None:
    if codec in _LOSSY:
        return None
    wanted = sound.encoding or pcm.INT16
    if codec.startswith("pcm"):
        return (
            wanted
            if wanted.width > 1 or codec in ("pcm_u8", "pcm_s8", "pcm_mulaw", "pcm_alaw")
            else pcm.INT16
        )
    return (
        wanted if wanted.kind == "int" and wanted.bits >= 16 else pcm.INT24 if wanted.bits > 16 else pcm.INT16
    )


def choose(codec: str, delivery: Delivery, source: Decoder | None) -> Choice:
    """The rate and bit rate that were asked for, or else the nearest to the source's that `codec` has."""
    sound = delivery.sound
    encoder, most_channels = _ENCODERS.get(codec, (codec, sound.channels))
    if sound.channels > most_channels:
        raise InputError(
            f"{codec.upper()} holds at most {most_channels} channels, not {sound.channels}: write .wav"
        )
    rates = av.Codec(encoder, "w").audio_rates or [sound.rate]
    rate = min((each for each in rates if each >= sound.rate), default=max(rates))
    if delivery.has_fixed_rate and rate != sound.rate:
        raise InputError(
            f"{codec.upper()} has no rate of {sound.rate} Hz: use {', '.join(map(str, sorted(rates)))}"
        )
    if delivery.bit_rate:
        _check_bit_rate(codec, delivery.bit_rate, rate, sound.channels)
        return Choice(codec, rate, delivery.bit_rate)
    if codec not in _LOSSY:
        wanted = sound.encoding.bits if sound.encoding else 16
        # Few programs read 32-bit FLAC, so only a source that is one gets it.
        most = 32 if source and source.codec == codec == "flac" else 24
        return Choice(codec, rate, bits=min(max(-(-wanted // 8) * 8, 16), most))
    ample = min(96_000, 4 * rate) * sound.channels
    if source is None or sound.encoding:
        return Choice(codec, rate, ample)
    bit_rate, is_constant = _measure_bit_rate(source)
    if sound.channels < source.channels:
        return Choice(codec, rate, min(bit_rate, max(bit_rate // source.channels, ample)))
    bit_rate = min(bit_rate, _MOST_OPUS_BIT_RATE * sound.channels) if codec == "opus" else bit_rate
    # Another codec, or plain AAC in place of HE-AAC, would not sound the same on very few bits.
    if codec != source.codec or (source.track.cctx.profile or "").startswith(("HE", "xHE")):
        return Choice(codec, rate, min(max(bit_rate, ample // 2), 2 * ample))
    return Choice(codec, rate, bit_rate or ample, is_constant=is_constant)


def _check_bit_rate(codec: str, bit_rate: int, rate: int, channels: int) -> None:
    """An encoder would take the nearest that it has, without a word."""
    if codec == "mp3":
        known = _MP3_KBITS[rate < 32000][: 8 if rate < 16000 else None]
        if bit_rate / 1000 not in known:
            raise InputError(f"at {rate} Hz, MP3 has these kbit/s: {', '.join(map(str, known))}")
    elif bit_rate > (most := channels * (_MOST_OPUS_BIT_RATE if codec == "opus" else 6 * rate)):
        raise InputError(f"{codec.upper()} holds at most {most // 1000} kbit/s of this recording")


def _measure_bit_rate(source: Decoder) -> tuple[int, bool]:
    """Bits per second while there is sound, and whether that is constant.

    A header gives the average or nothing, and the average of a mostly silent track would ruin its speech.
    """
    stated = source.track.cctx.bit_rate or 0
    if source.codec == "vorbis":  # FFmpeg reads the codec's header only in Ogg
        stated = nominal_bit_rate(source.track.cctx.extradata or b"")
    if stated and source.codec not in ("aac", "mp3", "opus"):
        return stated, True
    counts: Counter[tuple[int, int]] = Counter()
    with open_container(source.path) as container:
        packets = container.demux(only(container, source.track.index))
        counts.update((each.size, each.duration) for each in packets if each.size and each.duration)
    if not counts:
        return stated, True
    sizes, ticks, number = np.array([(*form, count) for form, count in counts.items()], float).T
    typical = np.average(sizes, weights=sizes * number)
    if stated and number[abs(sizes - sizes[number.argmax()]) > 1].sum() <= 4:
        return stated, True
    number *= sizes > typical / 4
    return round(8 * (sizes @ number) / (ticks @ number) / float(source.track.time_base)), False


class Encoder:
    """One audio track. Its packets' timestamps count samples, from 0 at the first that was given."""

    def __init__(self, output: OutputContainer, choice: Choice, sound: Sound, *, drop_delay: bool) -> None:
        """`drop_delay` leaves out the encoder's lead-in, where no header can tell a player to skip it."""
        self._sound, self._codec, self._rate, self._position = sound, choice.codec, choice.rate, 0
        stream = output.add_stream(_ENCODERS.get(choice.codec, [choice.codec])[0], choice.rate)
        assert isinstance(stream, av.AudioStream)
        self.stream, context = stream, stream.cctx
        context.thread_count = 1
        context.time_base = stream.time_base = Fraction(1, choice.rate)
        self._encoding = _set_format(context, choice)
        context.layout = _layout(choice.codec, sound)
        context.bit_rate = choice.bit_rate
        context.options = _options(choice, sound)
        context.open()
        self._delay = context.initial_padding if drop_delay else 0
        context.initial_padding -= self._delay

    def packets(self, blocks: Iterable[Array]) -> Iterator[av.Packet]:
        size = self.stream.cctx.frame_size
        # Silence rounds a lead-in that is dropped up to whole packets.
        lead = -self._delay % size if self._delay else 0
        blocks = itertools.chain([self._silence(lead)], resample(blocks, self._sound.rate, self._rate))
        packets = self._encode_mp3(blocks) if self._codec == "mp3" else self._encode(blocks)
        if not self._delay:
            yield from packets
            return
        for number, packet in enumerate(itertools.islice(packets, (self._delay + lead) // size, None)):
            packet.pts = packet.dts = number * size
            yield packet

    def _encode(self, blocks: Iterable[Array]) -> Iterator[av.Packet]:
        for block in filter(len, blocks):
            yield from self._feed(block)
        yield from self.stream.encode(None)

    def _encode_mp3(self, blocks: Iterable[Array]) -> Iterator[av.Packet]:
        """Works around two faults in PyAV's build.

        Flushing LAME overflows a buffer above 128 kbit/s, so silence pushes the end out instead.
        And the muxer takes the delay from the first packet alone, which below 32 kHz has only part of it.
        """
        size, length = self.stream.cctx.frame_size, math.inf

        def frames() -> Iterator[Array]:
            nonlocal length
            yield from filter(len, blocks)
            length = self._position
            yield from itertools.repeat(self._silence(4 * size))

        packets = itertools.chain.from_iterable(map(self._feed, frames()))
        first = next(packets)
        delay = -(first.pts or 0)
        model = av.Packet(1)
        mark_samples(model, first, 0, 0)
        for packet in itertools.chain([first], packets):
            padding = int(max((packet.pts or 0) + size - length, -1))
            if packet.has_sidedata("skip_samples") or padding > 0:
                mark_samples(packet, model, delay if packet is first else 0, max(padding, 0))
            packet.duration = size - max(padding, 0)
            yield packet
            if padding >= 0:
                return

    def _feed(self, block: Array) -> list[av.Packet]:
        context = self.stream.cctx
        assert context.format
        if self._codec in _LOSSY:
            block = block.clip(-_LOUDEST, _LOUDEST)
        stored = self._encoding.encode(block).reshape(1, -1)
        frame = av.AudioFrame.from_ndarray(stored, context.format.packed, context.layout)
        frame.rate, frame.pts, frame.time_base = self._rate, self._position, context.time_base
        self._position += len(block)
        return self.stream.encode(frame)

    def _silence(self, frames: int) -> Array:
        return np.zeros((frames, self._sound.channels), np.float32)


def _set_format(context: av.AudioCodecContext, choice: Choice) -> pcm.Encoding:
    """Set the encoder's sample format, and return the encoding to feed it, rounded here and not cut there."""
    formats = {each.packed.name: each for each in context.codec.audio_formats or []}
    if choice.codec in ("flac", "alac"):
        name, bits = "s16" if choice.bits == 16 else "s32", choice.bits
        context.bits_per_raw_sample = bits
    else:
        name, bits = "flt" if "flt" in formats else next(iter(formats)), 24 if "s24" in choice.codec else 32
    context.format = formats[name]
    return pcm.Encoding("int", 4, bits) if name == "s32" else pcm.BY_FFMPEG_FORMAT[name]


def _is_surround(sound: Sound) -> bool:
    """Whether the channels have places, and from six on a subwoofer's where Opus expects it."""
    has_subwoofer = sound.speakers & _FRONT_AND_SUBWOOFER == _FRONT_AND_SUBWOOFER
    return sound.speakers.bit_count() == sound.channels <= 8 and (sound.channels < 6 or has_subwoofer)


def _layout(codec: str, sound: Sound) -> str:
    if sound.channels <= 2:
        return _PLAIN_LAYOUTS[sound.channels]
    if codec == "opus":
        return _SURROUND_LAYOUTS[sound.channels] if _is_surround(sound) else f"{sound.channels}C"
    if sound.speakers.bit_count() == sound.channels:
        return hex(sound.speakers)
    return _PLAIN_LAYOUTS[sound.channels] if codec in _LOSSY else f"{sound.channels}C"


def _options(choice: Choice, sound: Sound) -> dict[str, Any]:
    if choice.codec == "opus":
        # Left free, its bit rate overshoots, and again in each generation.
        return {
            "vbr": "constrained",
            "mapping_family": -1 if sound.channels <= 2 or _is_surround(sound) else 255,
        }
    if choice.codec == "mp3":
        return {"abr": int(not choice.is_constant)}
    if choice.codec == "aac":
        return {"aac_coder": "fast"}  # the other two can loop for ever on a loud start after silence
    return {"strict": "experimental"} if (choice.codec, choice.bits) == ("flac", 32) else {}
