"""Noisy speech made on the fly: a voice, a room, a noise, a microphone and a line."""

import io
from dataclasses import dataclass

import numpy as np
import scipy.ndimage
import soundfile
from numpy.random import Generator

from unhiss.base.samples import Array
from unhiss.neural.features import BINS, FULL_RATE, HOP, RATE
from unhiss.training.neural import synthesis
from unhiss.training.neural.drawing import Noises, Rooms, Talkers
from unhiss.training.neural.material import WIDE_HZ, Clip, Material
from unhiss.training.neural.synthesis import Canvas, convolve, unit

VOICE_BAND = slice(10, 109)  # 300 to 3400 Hz
_SECOND = RATE / HOP
_UNUSUAL = 0.2  # the share of whispers, laughter and song
# The target keeps a room's first 10 ms, and then dies away as in a booth.
_EARLY_S, _DRY_DECAY_S = 0.01, 0.15


@dataclass(frozen=True)
class Scene:
    """Spectra at 16 or 48 kHz, scaled so that the voice has a mean power of 1 per frame in `VOICE_BAND`.

    Above `bandwidth_hz` the recording of the voice was cut off, so the right answer is unknown.
    """

    noisy: Array
    clean: Array
    bandwidth_hz: float


@dataclass
class Voice:
    wet: Array
    dry: Array
    bandwidth_hz: float
    is_frail: bool = False  # heavy noise would make it unrecognisable


class Scenes:
    """With `nearest`, a far talker is noise once the near one has spoken. Without, every talker is kept."""

    def __init__(self, material: Material, nearest: bool = False) -> None:
        self.talkers, self._expressive = Talkers(material.speech), Talkers(material.expressive)
        self._noises, self.rooms = Noises(material.noise), Rooms(material.rooms)
        self.nearest = nearest
        self._spare: dict[tuple[int, int], tuple[Array, float]] = {}

    def draw(self, rng: Generator, segments: int) -> Scene:
        talker = self.talkers.pick(rng)
        clip = self.talkers.clip(rng, talker)
        is_wide = clip.bandwidth_hz > WIDE_HZ and rng.random() < 0.4 and segments < 6
        canvas = Canvas(rng, FULL_RATE if is_wide else RATE, segments)
        kind = rng.random()
        is_untouched = kind < 0.04  # the recording needs nothing, and is its own target
        room = self.rooms.response(canvas) if not is_untouched and canvas.chance(0.45) else None
        voice = self.voice(canvas, talker, clip, room)
        if canvas.chance(0.6 if self.nearest else 0.05):
            self._add_far_talker(canvas, voice)

        noise, lowest_db = self.noise(canvas, room)
        snr_db = 120.0 if is_untouched else rng.uniform(22, 45) if kind < 0.22 else rng.uniform(lowest_db, 22)
        noise = noise * np.float32(10 ** (-max(snr_db, rng.uniform(6, 16) if voice.is_frail else -99) / 20))
        if not is_untouched and canvas.chance(0.5):
            noise += synthesis.room_tone(canvas)
        if not (is_untouched or voice.is_frail) and canvas.chance(0.25):
            noise += synthesis.breaths(canvas)
        if is_wide and not is_untouched and canvas.chance(0.3):  # recorded noise is seldom loud above 8 kHz
            noise += unit(canvas.spectra(synthesis.tones(canvas, 1.1))) * canvas.gain(-35, -3)
        noisy, clean, bandwidth_hz = self._transmit(canvas, voice, noise, is_untouched)

        heard = clean[:, VOICE_BAND]
        fade = np.full((len(clean), 1), 1 / np.sqrt(np.vdot(heard, heard).real / len(clean) + 1), np.float32)
        if canvas.chance(0.15):  # a recording that fades in, or begins at the very end of a frame
            frames = rng.integers(1, 4)
            fade[:frames, 0] *= np.geomspace(canvas.gain(-60, 0), 1, frames, endpoint=False)
        return Scene(noisy * fade, clean * fade, bandwidth_hz)

    def voice(self, canvas: Canvas, talker: int, clip: Clip, room: Array | None) -> Voice:
        """A voice with a mean power of 1 while its turn lasts."""
        samples, bandwidth_hz = self.talkers.talk(canvas, talker, clip)
        samples, kind = unit(samples), canvas.rng.random()
        if kind < _UNUSUAL:
            unusual = unit(self._unusual(canvas, samples, kind / _UNUSUAL))
            # Half the time it interrupts speech, as a laugh does.
            first, last = (
                np.sort(canvas.rng.integers(0, canvas.frames, 2)) if canvas.chance(0.5) else (0, None)
            )
            share = np.zeros(canvas.frames, np.float32)
            share[first : last and last + 60] = 1
            share = per_sample(canvas, scipy.ndimage.uniform_filter1d(share, 3))
            samples = samples * (1 - share) + unusual * share * canvas.gain(-8, 4)
        elif kind < _UNUSUAL + 0.1:
            samples = samples + _sibilants(canvas, samples)
        if canvas.rate > RATE and canvas.chance(0.25):
            samples = samples + _air(canvas, samples)
        turns = _turns(canvas, samples, self.nearest)
        words = _words(canvas, samples)
        samples = samples * per_sample(canvas, turns)
        wet, dry = _in_room(canvas, samples, room)
        dry = dry * words[:, None]
        shape = canvas.colour(3, canvas.rng.uniform(-0.15, 0.2))
        power = np.mean(np.abs(wet * shape) ** 2) / (np.mean(turns**2) + 1e-3)
        shape *= np.float32(1 / np.sqrt(power + 1e-6))
        return Voice(wet * shape, dry * shape, bandwidth_hz, is_frail=kind < _UNUSUAL)

    def _unusual(self, canvas: Canvas, speech: Array, kind: float) -> Array:
        """A whisper, a laugh or a song: recorded if there are recordings of it, or else made."""
        if kind < 0.15:
            envelope = scipy.ndimage.uniform_filter1d(
                np.abs(canvas.spectra(speech)) ** 2, canvas.rng.integers(7, 16)
            )
            thinning = (canvas.hertz / (canvas.hertz + canvas.rng.uniform(1, 1500))) ** 2
            return canvas.samples(
                canvas.hiss() * np.abs(envelope) ** canvas.rng.uniform(0.38, 0.5) * thinning
            )
        if kind > 0.85 and self._expressive:
            return self._expressive.anyone(canvas)
        source = synthesis.voicing(canvas, laughing=canvas.chance(0.45))
        return canvas.samples(canvas.spectra(source) * synthesis.formants(canvas))

    def _add_far_talker(self, canvas: Canvas, voice: Voice) -> None:
        samples = self.talkers.anyone(canvas)
        if canvas.chance(0.4):
            samples *= per_sample(canvas, _turns(canvas, samples, False))
        room = self.rooms.response(canvas, tail_db=(-3, 8)) if canvas.chance(0.9) else None
        wet, dry = _in_room(canvas, samples, room)
        shape = canvas.colour(4, canvas.rng.uniform(-0.1, 0.4))
        if canvas.chance(0.3):  # a loudspeaker
            shape *= canvas.hertz / (canvas.hertz + canvas.rng.uniform(100, 600))
        level = canvas.gain(-30, -9) if self.nearest else canvas.gain(-16, 0)
        shape *= level / np.float32(np.sqrt(np.mean(np.abs(wet * shape) ** 2) + 1e-6))
        if self.nearest:
            # Until the caller speaks, the far talker is the nearest one.
            has_spoken = np.cumsum(np.mean(np.abs(voice.dry) ** 2, axis=1) > 0.3) > 2
            dry = dry * ~has_spoken[:, None]
        voice.wet, voice.dry = voice.wet + wet * shape, voice.dry + dry * shape

    def noise(self, canvas: Canvas, room: Array | None) -> tuple[Array, float]:
        """Each noise serves twice, the second time in another colour, because making it is slow."""
        shape = canvas.rate, canvas.frames
        if shape in self._spare:
            noise, lowest_db = self._spare.pop(shape)
            return unit(noise * canvas.colour(3)), lowest_db
        return self._spare.setdefault(shape, self._sound(canvas, room))

    def _sound(self, canvas: Canvas, room: Array | None) -> tuple[Array, float]:
        """The spectra of a noise with a mean power of 1, and the lowest SNR in dB at which it is met."""
        rng, kind, lowest_db = canvas.rng, canvas.rng.random(), -5.0
        if kind < 0.08:
            spectra = canvas.hiss() * canvas.colour(4, rng.uniform(-0.2, 1.3))
        else:
            samples, tilt = self._noises.sound(canvas), rng.uniform(-0.3, 1.2) * canvas.chance(0.5)
            if kind < 0.2 and canvas.frames <= 4 * synthesis.SEGMENT:
                crowd = np.sum([self.talkers.anyone(canvas) for _ in range(rng.integers(4, 10))], axis=0)
                samples, tilt, lowest_db = samples * np.float32(rng.random()) + unit(crowd), tilt / 3, 0.0
                room = self.rooms.response(canvas, tail_db=(0, 8)) if canvas.chance(0.6) else None
            elif kind < 0.28:
                samples = samples * canvas.gain(-40, 0) + unit(synthesis.impacts(canvas))
            elif kind < 0.62:
                samples = samples + canvas.gain(-20, 0) * self._noises.sound(canvas)
            if room is not None and canvas.chance(0.6):
                samples = convolve(samples, room)
            if canvas.chance(0.05 if canvas.rate == RATE else 0.35):
                level, octaves = canvas.gain(-20, 14), float(rng.choice([1.2, 4, 7]))
                samples = unit(samples) + level * unit(synthesis.tones(canvas, octaves))
            spectra = canvas.spectra(samples) * canvas.colour(4, tilt)
        spectra = unit(spectra)
        if canvas.chance(0.4):
            spectra += canvas.hiss() * (canvas.gain(-30, 0) * unit(canvas.colour(4, rng.uniform(-0.2, 1.6))))
        if canvas.chance(0.3):
            swell = 10 ** (3 / 20 * canvas.wander(canvas.frames, 2 + canvas.frames // 30))
            spectra *= swell.astype(np.float32)[:, None]
        kind = rng.random()
        if kind < 0.17:
            make = synthesis.buzz if kind < 0.08 else synthesis.wind if kind < 0.135 else synthesis.handling
            spectra = spectra * canvas.gain(-45, 0) + unit(make(canvas))
            lowest_db = 3.0 if kind < 0.08 else -14.0
        return unit(spectra), lowest_db

    def _transmit(
        self, canvas: Canvas, voice: Voice, noise: Array, is_untouched: bool
    ) -> tuple[Array, Array, float]:
        """Mixture and target after a line, a gain control, clipping or a codec, and their bandwidth."""
        rng, wet, dry = canvas.rng, voice.wet, voice.dry
        if canvas.chance(0.45 if self.nearest else 0.22):
            line = channel(canvas)
            wet, dry = wet * line, dry * line
            if canvas.chance(0.85):  # else the noise comes after the line, as from a radio in a room
                noise = noise * line
            if canvas.chance(0.3):  # saved at a higher rate, with its rounding noise
                noise = noise + canvas.hiss() * canvas.gain(-80, -50)
        noisy, kind = wet + noise, rng.random()
        if kind < 0.06:
            level = scipy.ndimage.uniform_filter1d(np.mean(np.abs(noisy) ** 2, axis=1), rng.integers(4, 60))
            control = ((np.abs(level) + canvas.gain(-50, -16)) ** -rng.uniform(0.1, 0.35))[:, None]
            noisy, dry = noisy * control, dry * control
        elif kind < 0.19 and not is_untouched and canvas.length <= 8 * RATE:
            samples = canvas.samples(noisy)
            peak = np.abs(samples).max() + np.float32(1e-9)
            harmed = canvas.spectra(_harm(canvas, samples / peak) * peak)
            # No gain can undo the harm, so the target is the voice's share of the harmed sound.
            noisy, dry = (
                harmed,
                harmed * np.minimum(np.abs(dry) / (np.maximum(np.abs(noisy), np.abs(harmed)) + 1e-9), 1),
            )
        return noisy.astype(np.complex64), dry.astype(np.complex64), voice.bandwidth_hz


def per_sample(canvas: Canvas, per_frame: Array) -> Array:
    ramp = np.arange(canvas.grid.hop, dtype=np.float32) / canvas.grid.hop
    return (per_frame[:, None] + np.diff(per_frame, append=per_frame[-1:])[:, None] * ramp).ravel()


def _frame_levels(canvas: Canvas, samples: Array) -> Array:
    return np.abs(samples).reshape(canvas.frames, -1).mean(axis=1)


def _words(canvas: Canvas, samples: Array) -> Array:
    """A gain per frame that takes out what a recording holds between its words: breaths and room tone."""
    power = np.square(np.diff(samples, prepend=0) + 0.3 * samples).reshape(canvas.frames, -1).mean(axis=1)
    near_db = 10 * np.log10(
        scipy.ndimage.maximum_filter1d(power, 11, origin=1) / (power.mean() + 1e-9) + 1e-9
    )
    return scipy.ndimage.uniform_filter1d(np.clip((near_db + 27) / 7, 0, 1), 3).astype(np.float32)


def _in_room(canvas: Canvas, samples: Array, room: Array | None) -> tuple[Array, Array]:
    """The spectra that the microphone hears, and those of the target."""
    if room is None:
        return (spectra := canvas.spectra(samples)), spectra
    early = room[: int(canvas.rate * (_EARLY_S + _DRY_DECAY_S))]
    early = early * 10 ** (-3 * np.maximum(canvas.time(len(early)) - _EARLY_S, 0) / _DRY_DECAY_S)
    return canvas.spectra(convolve(samples, room)), canvas.spectra(convolve(samples, early))


def _sibilants(canvas: Canvas, samples: Array) -> Array:
    """An "s" before some words. Lossy codecs and low rates blunt those of a corpus."""
    rng, level, hertz = canvas.rng, _frame_levels(canvas, samples), canvas.hertz
    loud = level > 0.3 * level.mean()
    envelope = np.zeros(canvas.frames, np.float32)
    for onset in np.flatnonzero(loud[1:] & ~loud[:-1]) + 2:
        if onset > (size := rng.integers(6, 17)) and canvas.chance(0.4):
            envelope[onset - size : onset] = np.hanning(size) ** rng.uniform(0.3, 1)
    shape = canvas.colour(2) / (1 + (rng.uniform(3000, 6000) / (hertz + 100)) ** rng.uniform(4, 12))
    shape /= 1 + (hertz / rng.uniform(8000, 14000)) ** rng.uniform(3, 8)
    return unit(canvas.samples(canvas.hiss() * shape)) * per_sample(canvas, envelope) * canvas.gain(-18, 0)


def _air(canvas: Canvas, samples: Array) -> Array:
    """The breath of a close, bright microphone above 8 kHz, which rises and falls with the voice."""
    rng, hertz = canvas.rng, canvas.hertz
    shape = canvas.edge(hertz - rng.uniform(7500, 10000)) * canvas.edge(rng.uniform(13000, 22000) - hertz)
    hiss = unit(canvas.samples(canvas.hiss() * shape * canvas.colour(2)))
    return hiss * scipy.ndimage.uniform_filter1d(np.abs(samples), canvas.rate // 100) * canvas.gain(-28, -3)


def _turns(canvas: Canvas, samples: Array, is_caller: bool) -> Array:
    """A gain per frame that adds pauses and changes of level, with their edges between words."""
    rng, frames = canvas.rng, canvas.frames
    level = scipy.ndimage.uniform_filter1d(_frame_levels(canvas, samples), 3)

    def gap(near: float) -> int:
        start = int(np.clip(near - 12, 0, frames - 1))
        return start + int(level[start : start + 24].argmin())

    gain = np.ones(frames, np.float32)
    if canvas.chance(0.6):
        gain[: gap(rng.uniform(0, max(_SECOND, frames / 3 * canvas.chance(0.4))))] = 0
    for _ in range(rng.poisson(frames / _SECOND / 8)):
        start = rng.uniform(_SECOND, frames)
        gain[gap(start) : gap(start + rng.uniform(0.3, 1.8) * _SECOND)] = 0
    if frames > 2 * synthesis.SEGMENT and canvas.chance(0.6 if is_caller else 0.3):
        start = rng.uniform(0.15, 0.5) * frames
        gain[gap(start) : gap(start + rng.uniform(0.2, 0.7) * frames)] = 0
    if canvas.chance(0.3 if is_caller else 0.2):
        gain[gap(rng.uniform(0.3, 0.7) * frames) :] *= (
            canvas.gain(-13, 6) if is_caller else canvas.gain(-22, 12)
        )
    return scipy.ndimage.uniform_filter1d(gain, 3)


def channel(canvas: Canvas) -> Array:
    """The gain per bin of a telephone, a radio, a lossy codec or a lower rate."""
    rng, hertz = canvas.rng, canvas.hertz
    if canvas.rate > RATE:
        return canvas.edge(rng.choice([8000, 11025, 12000, 16000, rng.uniform(9000, 20000)]) - hertz)
    if canvas.chance(0.3):
        return canvas.edge(rng.uniform(4500, 7900) - hertz)
    gain = canvas.edge(rng.uniform(3000, 4300) - hertz)
    if canvas.chance(0.7):
        gain *= canvas.edge(hertz - rng.uniform(150, 350)) * canvas.colour(1, rng.uniform(-0.6, 0))
        gain /= np.sqrt(np.mean(gain[8:32] ** 2))
    if canvas.chance(0.7):
        gain[BINS // 2 + 1 :] = 0  # audio at 8 kHz has no bins there
    return gain


def _harm(canvas: Canvas, samples: Array) -> Array:
    """Clip or code samples that peak at 1."""
    kind = canvas.rng.random()
    if kind < 0.4:
        limit = canvas.gain(-14, -3)
        return np.clip(samples, -limit, limit) if kind < 0.25 else np.tanh(samples / limit) * limit
    level, stored = canvas.gain(-20, -3), io.BytesIO()
    if kind < 0.55:
        soundfile.write(stored, samples * level, canvas.rate, "ULAW", format="WAV")
    else:  # about 10 to 30 kbit/s
        squeeze = canvas.rng.uniform(0.9, 0.985)
        soundfile.write(stored, samples * level, canvas.rate, "OPUS", format="OGG", compression_level=squeeze)
    stored.seek(0)
    return soundfile.read(stored, dtype="float32")[0] / level
