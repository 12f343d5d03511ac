"""Sounds that a corpus of read speech and ambient noise lacks. All are float32, at any level."""

import functools

import numpy as np
import scipy.signal
from numpy.random import Generator

from unhiss.base.samples import Array
from unhiss.framing import Framer, make_grid

SEGMENT = 160
"""Frames between the ends of one gradient: 2.56 s. A scene is a whole number of segments."""


def unit(sound: Array) -> Array:
    """Scale samples or spectra to a mean power of 1."""
    return sound * np.float32(1 / np.sqrt(np.vdot(sound, sound).real / sound.size + 1e-12))


def convolve(samples: Array, response: Array) -> Array:
    return scipy.signal.oaconvolve(samples, response)[: len(samples)]


class Canvas:
    """The rate, length and chance of one scene, and the raw sounds that need nothing else."""

    def __init__(self, rng: Generator, rate: int, segments: int) -> None:
        self.rng, self.rate, self.grid = rng, rate, make_grid(rate)
        self.frames = segments * SEGMENT
        self.length = self.frames * self.grid.hop
        self.seconds = self.length / rate
        self.hertz = self.grid.frequencies.astype(np.float32)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def gain(self, low_db: float, high_db: float) -> np.float32:
        return np.float32(10 ** (self.rng.uniform(low_db, high_db) / 20))

    def time(self, length: int) -> Array:
        return np.arange(length, dtype=np.float32) / np.float32(self.rate)

    def spectra(self, samples: Array) -> Array:
        return Framer(self.grid).analyse(np.ascontiguousarray(samples, np.float32))

    def samples(self, spectra: Array) -> Array:
        padded = np.pad(spectra.astype(np.complex64, copy=False), ((0, 1), (0, 0)))
        return Framer(self.grid).synthesise(padded)[self.grid.hop :]

    def white(self, length: int | None = None) -> Array:
        return self.rng.standard_normal(self.length if length is None else length, np.float32)

    def hiss(self) -> Array:
        """The spectra of white noise, with a mean power of 1: an excerpt of a store, which is quicker."""
        store = _hiss(self.rate)
        return store.take(np.arange(self.frames) + self.rng.integers(len(store)), 0, mode="wrap")

    def wander(self, length: int, knots: int) -> Array:
        """A line through `knots` standard normal values."""
        return np.interp(np.linspace(0, knots - 1, length), np.arange(knots), self.rng.standard_normal(knots))

    def colour(self, depth_db: float, tilt: float = 0.0) -> Array:
        """A random smooth gain per bin; a `tilt` of 1 falls by 6 dB an octave."""
        place = np.log1p(self.hertz / 100) / np.log1p(80)
        decibels = np.interp(place, np.linspace(0, 1.25, 11), depth_db * self.rng.standard_normal(11))
        return (10 ** (decibels / 20) * (1 + self.hertz / 60) ** -tilt).astype(np.float32)

    def edge(self, hertz: Array) -> Array:
        """The edge of a filter: 1 for positive `hertz`, falling steeply for negative."""
        return (1 / (1 + np.exp(np.clip(-hertz / 45, -30, 30)))).astype(np.float32)

    def pulses(self, pitch: Array) -> Array:
        """Equal harmonics of `pitch` (Hz per sample) up to half the rate: the Dirichlet kernel."""
        half = np.pi * (np.cumsum(pitch / self.rate) % 1) + 1e-6
        terms = 2 * int(self.rate / 2 / pitch.max()) + 1
        return ((np.sin(terms * half) / np.sin(half) - 1) / np.sqrt(terms)).astype(np.float32)


@functools.cache
def _hiss(rate: int) -> Array:
    canvas = Canvas(np.random.default_rng(0), rate, 24)
    return unit(canvas.spectra(canvas.white()))


def formants(canvas: Canvas) -> Array:
    """The gain per bin of a random vowel, with the slope of the glottis."""
    rng, hertz = canvas.rng, canvas.hertz
    gain = (1 + hertz / 150) ** -rng.uniform(0.2, 1.1)
    for low, high in ((280, 850), (850, 2300), (2300, 3100), (3200, 3900), (4200, 5200)):
        centre, width = rng.uniform(low, high), rng.uniform(60, 130) + low / 25
        gain = gain * centre**2 / np.hypot(centre**2 - hertz**2, width * hertz)
    gain = gain * (1 + (hertz / 2500) ** 2) ** rng.uniform(0, 1.5)
    return (gain + gain.max() * 10 ** rng.uniform(-3.5, -2)).astype(np.float32)


def voicing(canvas: Canvas, laughing: bool) -> Array:
    """The source of held notes or of laughter, with pauses; `formants` makes a vowel of it."""
    rng, rate, length = canvas.rng, canvas.rate, canvas.length
    out = np.zeros(length, np.float32)
    base = 100 * 2 ** rng.triangular(0, 3, 3.6) if laughing else 85 * 2 ** rng.uniform(0, 2.6)
    start = int(rng.uniform(0, rate) * canvas.chance(0.4))
    while start < length - rate // 10:
        is_steady = not laughing and canvas.chance(0.6)
        size = min(
            int(rate * rng.uniform(*(0.8, 2.5) if laughing else (1.5, 4) if is_steady else (0.8, 6))),
            length - start,
        )
        time = np.arange(size) / rate
        octaves = np.full(size, rng.normal(0, 0.2))
        if not is_steady:
            octaves += (
                rng.uniform(0, 0.05) * canvas.chance(0.6) * np.sin(2 * np.pi * rng.uniform(4, 7) * time)
            )
            octaves += rng.uniform(0.004, 0.02) * canvas.wander(size, 4)
            octaves += rng.uniform(0, 0.02 if laughing else 0.004) * canvas.wander(
                size, 2 + 50 * size // rate
            )
        loudness = np.clip(np.minimum(time, time[::-1]) / rng.uniform(0.01, 0.1), 0, 1)
        breath = canvas.gain(-60, -24)
        if laughing:
            beats = time * rng.uniform(3.5, 7) + 0.1 * canvas.wander(size, 5)
            beat = np.minimum(beats % 1 / rng.uniform(0.4, 0.85), 1)
            loudness *= np.sin(np.pi * beat ** rng.uniform(0.4, 1)) ** rng.uniform(1, 2)
            loudness *= 10 ** (0.15 * canvas.wander(size, 5) - rng.uniform(0, 0.3) * time)
            octaves += rng.uniform(0, 0.3) - rng.uniform(0, 0.3) * (beat * rng.random() + time / 2)
            octaves += rng.uniform(0, 0.2) * np.sin(np.pi * beat)
            breath = canvas.gain(-24, 10)
        out[start : start + size] = loudness * unit(
            canvas.pulses(base * 2**octaves) + breath * canvas.white(size)
        )
        start += size + int(rate * rng.uniform(0.1, 1))
    return out


def room(canvas: Canvas) -> Array:
    """An impulse response: the direct sound, a few echoes, and noise whose treble decays first."""
    rng = canvas.rng
    seconds = 0.15 * 2 ** rng.uniform(0, 2.8)
    time = canvas.time(int(seconds * canvas.rate))
    bright = canvas.white(len(time))
    dull = unit(scipy.signal.lfilter([1], [1, -np.exp(-rng.uniform(3e3, 2e4) / canvas.rate)], bright))
    response = dull * 10 ** (-3 * time / seconds) + bright * 10 ** (-3 * time / seconds / rng.uniform(0.4, 1))
    response[rng.integers(0, canvas.rate // 25, 6)] += rng.normal(0, 0.08 * np.sqrt(canvas.rate), 6)
    response *= time > rng.uniform(0.002, 0.012)
    response *= canvas.gain(-18, 5) / np.linalg.norm(response)
    response[0] = 1
    return response.astype(np.float32)


def impacts(canvas: Canvas) -> Array:
    """Knocks, clicks or clatter: a few objects, each a burst and some ringing modes, struck at random."""
    rng, out = canvas.rng, np.zeros(canvas.length, np.float32)
    time = canvas.time(canvas.rate // 3)
    for _ in range(rng.integers(1, 4)):
        ring = 0.004 * 2 ** rng.uniform(0, 4.3)
        modes = 80 * 2 ** rng.uniform(0, 5.6) * 2 ** rng.uniform(0, 2.2, (5, 1))
        modes = np.minimum(modes, 0.48 * canvas.rate).astype(np.float32)
        sound = rng.random(5, np.float32) @ np.sin(2 * np.pi * modes * time) * np.exp(-time / ring)
        sound += (
            canvas.gain(-20, 14) * canvas.white(len(time)) * np.exp(-time / 0.001 / 2 ** rng.uniform(0, 5))
        )
        for start in rng.integers(0, len(out), 1 + rng.poisson(canvas.seconds * 2 ** rng.uniform(-2, 2))):
            out[start : start + len(sound)] += 10 ** rng.normal(0, 0.25) * sound[: len(out) - start]
    return out


def tones(canvas: Canvas, octaves: float) -> Array:
    """The whine of a machine, or beeps, within so many octaves of the highest pitch."""
    rng, time = canvas.rng, np.arange(canvas.length) / canvas.rate
    highest = np.log2(min(0.48 * canvas.rate, 17000))
    pitches = 2 ** rng.uniform(highest - octaves, highest, (rng.integers(1, 4), 1))
    out = np.sin(2 * np.pi * (pitches * time % 1).astype(np.float32)).sum(axis=0)
    if canvas.chance(0.6):
        beat = (time / rng.uniform(0.2, 2) + rng.random()) % 1
        out *= np.clip(np.minimum(beat, rng.uniform(0.1, 0.6) - beat) * 300, 0, 1).astype(np.float32)
    return out


def buzz(canvas: Canvas) -> Array:
    """The spectra of mains buzz, a dimmer, a telephone's interference or a motor: it never moves."""
    rng = canvas.rng
    pitch = rng.choice([50, 60, 100, 100, 120, 120, 217, 217, rng.uniform(70, 300)]) * rng.uniform(0.99, 1.01)
    harmonics = np.arange(1, int(canvas.rate / 2 / pitch))
    levels = 10 ** (rng.uniform(0, 0.35) * rng.standard_normal(len(harmonics)))
    levels[1::2] *= canvas.gain(-30, 0) if canvas.chance(0.3) else 1
    phases = np.exp(2j * np.pi * rng.choice([0, 0.25, 1]) * rng.random(len(harmonics)))
    period = np.fft.irfft(np.r_[0, levels * phases], 16384).astype(np.float32)
    place = (np.arange(canvas.length) * (pitch / canvas.rate * len(period))).astype(np.int64)
    return canvas.spectra(period[place % len(period)]) * canvas.colour(3, rng.uniform(-0.1, 1.5))


def wind(canvas: Canvas) -> Array:
    """The spectra of gusts on a microphone: the stronger one is, the higher it reaches."""
    rng, frames = canvas.rng, canvas.frames
    force: Array = rng.uniform(0.3, 1.1) * canvas.wander(
        frames, 2 + int(canvas.seconds * rng.uniform(0.5, 3))
    )
    force = np.exp(force + rng.uniform(0.1, 0.45) * canvas.wander(frames, frames // 3)).astype(np.float32)[
        :, None
    ]
    corner = np.float32(40 * 2 ** rng.uniform(0, 3)) * force ** np.float32(rng.uniform(0, 0.6))
    slope = (1 + (canvas.hertz / corner) ** 2) ** np.float32(-rng.uniform(0.5, 1.3))
    return canvas.hiss() * (force * slope * canvas.colour(2))


def handling(canvas: Canvas) -> Array:
    """The spectra of a microphone that is touched: thumps, and the rustle of cloth or paper."""
    rng, out = canvas.rng, np.zeros((canvas.frames, len(canvas.hertz)), np.float32)
    for start in rng.integers(0, canvas.frames, 1 + rng.poisson(canvas.seconds * rng.uniform(0.3, 2))):
        if canvas.chance(0.5):
            envelope = np.exp(-np.arange(16) / rng.uniform(0.7, 4))
            shape = unit(1 / (1 + (canvas.hertz / rng.uniform(60, 400)) ** rng.uniform(1.5, 3)))
        else:
            size = rng.integers(6, 70)
            envelope = np.hanning(size) * np.exp(rng.uniform(0.3, 1) * rng.standard_normal(size)) / 3
            shape = unit(canvas.colour(5, rng.uniform(-0.2, 1.2)))
        out[start : start + len(envelope)] += np.outer(envelope[: len(out) - start], shape) * canvas.gain(
            -12, 0
        )
    return canvas.hiss() * out


def breaths(canvas: Canvas) -> Array:
    """The spectra of breathing into a microphone, 12 to 35 dB under a voice of unit power."""
    rng, envelope, at = canvas.rng, np.zeros(canvas.frames + 100, np.float32), canvas.rng.integers(0, 40)
    while at < canvas.frames:
        size = rng.integers(25, 100)
        envelope[at : at + size] = np.hanning(size) ** rng.uniform(0.4, 1) * canvas.gain(-8, 0)
        at += size + int(rng.exponential(40))
    shape = unit(canvas.colour(5, rng.uniform(0, 1.1))) * canvas.gain(-35, -12)
    return canvas.hiss() * np.outer(envelope[: canvas.frames], shape).astype(np.float32)


def room_tone(canvas: Canvas) -> Array:
    """What even a quiet recording holds: hiss 40 to 60 dB under a voice of unit power, and a faint rumble."""
    rng = canvas.rng
    hiss = unit(canvas.colour(2, rng.uniform(0.2, 0.8))) * canvas.gain(-60, -40)
    rumble = unit(1 / (1 + (canvas.hertz / rng.uniform(25, 70)) ** 2.5)) * canvas.gain(-36, -8)
    return canvas.hiss() * (hiss + rumble).astype(np.float32)
