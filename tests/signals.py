"""Signals that the tests share. All are float32 and repeatable."""

import functools
from pathlib import Path

import numpy as np
import soundfile
import soxr

RATE = 16000


@functools.cache
def _voice(name, rate):
    samples, own_rate = soundfile.read(Path(__file__).parent / "data" / f"{name}.flac", dtype="float32")
    # From the moment the first vowel is loud, so that speech starts at sample 0.
    samples = samples[np.argmax(np.abs(samples) > 0.2 * np.abs(samples).max()) :]
    return soxr.resample(samples, own_rate, rate) if rate != own_rate else samples


def speech(seconds=3.0, rate=RATE, voice="woman", lead_s=0.0):
    """Synthesised speech ("woman" or "man", 8 kHz wide, looped): `seconds` in all, `lead_s` of zeros."""
    lead = round(lead_s * rate)
    return np.pad(np.resize(_voice(voice, rate), round(seconds * rate) - lead), (lead, 0))


def white(length, level=1.0, seed=0):
    return (level * np.random.default_rng(seed).standard_normal(length)).astype(np.float32)


def with_noise(clean, snr_db=5.0, seed=0):
    """`clean` plus white noise, at an SNR over the whole signal."""
    return clean + white(clean.shape, float(np.sqrt(np.mean(clean**2))) * 10 ** (-snr_db / 20), seed)


def level_db(samples):
    return 10 * np.log10(np.mean(np.square(samples, dtype=float)) + 1e-300)


def snr_db(clean, other):
    return level_db(clean) - level_db(other - clean)


def band(samples, rate, low_hz, high_hz):
    """Only what lies between two frequencies."""
    hertz = np.fft.rfftfreq(len(samples), 1 / rate)
    kept = np.fft.rfft(samples) * ((hertz >= low_hz) & (hertz <= high_hz))
    return np.fft.irfft(kept, len(samples)).astype(np.float32)


def tune(seconds, rate=RATE, seed=0):
    """Plucked chords and a melody in C major, at an RMS of 0.1."""
    rng, out = np.random.default_rng(seed), np.zeros(round((seconds + 2) * rate))
    time, scale = np.arange(round(1.2 * rate)) / rate, np.array([0, 2, 4, 5, 7, 9, 11])
    for beat, start_s in enumerate(np.arange(0, seconds, 0.3)):
        root = (0, 5, 3, 4)[beat // 4 % 4]
        degrees = [root + 7 + 2 * rng.integers(4), *([root - 7, root, root + 2, root + 4] * (beat % 2 == 0))]
        for degree in degrees:
            hertz = 261.63 * 2 ** (degree // 7 + scale[degree % 7] / 12)
            partials = [k for k in range(1, 9) if k * hertz < rate / 2]
            note = sum(np.sin(2 * np.pi * k * hertz * time) * np.exp(-(2 + k) * time) / k for k in partials)
            out[round(start_s * rate) :][: len(time)] += note * np.minimum(time / 0.005, 1)
    out = out[: round(seconds * rate)]
    return (0.1 * out / out.std()).astype(np.float32)


def at_level(samples, rms):
    return (samples * (rms / np.sqrt(np.mean(np.square(samples))))).astype(np.float32)
