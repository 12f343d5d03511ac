"""Sounds that a corpus of read speech and ambient noise lacks. All are float32 at 16 kHz, at any level."""

import numpy as np
import scipy.fft
from numpy.random import Generator

from unhiss.base.samples import Array
from unhiss.neural.features import BINS, RATE

HERTZ = np.linspace(0, RATE / 2, BINS, dtype=np.float32)


def white(rng: Generator, length: int) -> Array:
    return rng.standard_normal(length, np.float32)


def wander(rng: Generator, length: int, knots: int) -> Array:
    """A line through `knots` standard normal values."""
    return np.interp(np.linspace(0, knots - 1, length), np.arange(knots), rng.standard_normal(knots))


def colour(rng: Generator, depth_db: float, tilt: float = 0.0) -> Array:
    """A random smooth gain per bin; a `tilt` of 1 falls by 6 dB an octave."""
    place = np.log1p(HERTZ / 100) / np.log1p(HERTZ[-1] / 100)
    decibels = np.interp(place, np.linspace(0, 1, 9), depth_db * rng.standard_normal(9))
    return (10 ** (decibels / 20) * (1 + HERTZ / 60) ** -tilt).astype(np.float32)


def formants(rng: Generator) -> Array:
    """The gain per bin of a random vowel, with the slope of the glottis."""
    gain = (1 + HERTZ / 150) ** -rng.uniform(0.2, 1.1)
    for low, high in ((280, 850), (850, 2300), (2300, 3100), (3200, 3900), (4200, 5200)):
        centre, width = rng.uniform(low, high), rng.uniform(60, 130) + low / 25
        gain = gain * centre**2 / np.hypot(centre**2 - HERTZ**2, width * HERTZ)
    gain = gain * (1 + (HERTZ / 2500) ** 2) ** rng.uniform(0, 1.5)
    return (gain + gain.max() * 10 ** rng.uniform(-3.5, -2)).astype(np.float32)


def _pulses(pitch: Array) -> Array:
    """Equal harmonics of `pitch` (Hz per sample) up to half the rate: the Dirichlet kernel."""
    half = np.pi * (np.cumsum(pitch / RATE) % 1) + 1e-6
    terms = 2 * int(RATE / 2 / pitch.max()) + 1
    return ((np.sin(terms * half) / np.sin(half) - 1) / np.sqrt(terms)).astype(np.float32)


def voicing(rng: Generator, length: int) -> Array:
    """The source of held notes or of laughter, with pauses; `formants` makes a vowel of it."""
    out = np.zeros(length, np.float32)
    laughing, base = rng.random() < 0.3, 85 * 2 ** rng.uniform(0, 2.2)
    start = int(rng.uniform(0, RATE) * (rng.random() < 0.7))
    while start < length - RATE // 10:
        size = min(int(RATE * rng.uniform(1, 2.5 if laughing else 6)), length - start)
        time = np.arange(size) / RATE
        vibrato = rng.uniform(0, 0.05) * (rng.random() < 0.6) * np.sin(2 * np.pi * rng.uniform(4, 7) * time)
        drift = rng.uniform(0, 0.02) * wander(rng, size, 4) + rng.uniform(0, 0.004) * wander(
            rng, size, size // 300
        )
        octaves = rng.normal(0, 0.2) + vibrato + drift * (rng.random() < 0.8)
        loudness = np.clip(np.minimum(time, time[::-1]) / rng.uniform(0.01, 0.1), 0, 1)
        breath = 10 ** rng.uniform(-3, -1.2)
        if laughing:
            beat = (time * rng.uniform(3.5, 6.5)) % 1 / rng.uniform(0.4, 0.8)
            loudness *= np.sin(np.pi * np.minimum(beat, 1) ** rng.uniform(0.4, 1))
            octaves += rng.uniform(0, 0.6) - rng.uniform(0, 0.3) * (np.minimum(beat, 1) + time / 2)
            breath = rng.uniform(0, 0.7)
        out[start : start + size] = loudness * (_pulses(base * 2**octaves) + breath * white(rng, size))
        start += size + int(RATE * rng.uniform(0.1, 1))
    return out


def reverberate(rng: Generator, samples: Array) -> Array:
    """Put `samples` in a room: the direct sound, then exponentially decaying noise."""
    seconds = 0.15 * 2 ** rng.uniform(0, 2.7)
    time = np.arange(int(seconds * RATE), dtype=np.float32) / RATE
    response = white(rng, len(time)) * 10 ** (-3 * time / seconds) * (time > rng.uniform(0.001, 0.01))
    response *= 10 ** (rng.uniform(-14, 8) / 20) / np.linalg.norm(response)
    response[0] = 1
    size = scipy.fft.next_fast_len(len(samples) + len(response), real=True)
    return scipy.fft.irfft(scipy.fft.rfft(samples, size) * scipy.fft.rfft(response, size), size)[
        : len(samples)
    ]


def impacts(rng: Generator, length: int) -> Array:
    """Knocks, clicks or clatter: a few objects, each a burst and some ringing modes, struck at random."""
    out = np.zeros(length, np.float32)
    time = np.arange(RATE // 3, dtype=np.float32) / RATE
    for _ in range(rng.integers(1, 4)):
        ring = 0.004 * 2 ** rng.uniform(0, 4.3)
        modes = (80 * 2 ** rng.uniform(0, 5) * 2 ** rng.uniform(0, 2.2, (5, 1))).astype(np.float32)
        sound = (
            rng.random(5, np.float32)
            @ np.sin(2 * np.pi * np.minimum(modes, 7800) * time)
            * np.exp(-time / ring)
        )
        sound += (
            10 ** rng.uniform(-1, 0.7)
            * white(rng, len(time))
            * np.exp(-time / 0.001 / 2 ** rng.uniform(0, 5))
        )
        for start in rng.integers(0, length, 1 + rng.poisson(length / RATE * 2 ** rng.uniform(-2, 2))):
            out[start : start + len(sound)] += 10 ** rng.normal(0, 0.25) * sound[: length - start]
    return out


def hum(rng: Generator, length: int) -> Array:
    """Mains buzz, or the whine of a machine."""
    time = np.arange(length) / RATE
    if rng.random() < 0.4:
        cycles = 60 * 2 ** rng.uniform(0, 7, (3, 1)) * time % 1
        return np.sin(2 * np.pi * cycles.astype(np.float32)).sum(axis=0)
    cycle = (rng.choice([50, 60, 100, 120]) * rng.uniform(0.98, 1.02) * time % 1).astype(np.float32)
    return np.diff(np.tanh(rng.uniform(1, 30) * np.sin(2 * np.pi * cycle) + 0.5), prepend=np.float32(0.46))
