"""Voices that denoisers tend to eat. They are made with filters in time, unlike those that training makes.

Each function returns the clean signal, the stretch that must keep its level, and any noise of its own.
"""

import numpy as np
from scipy.signal import butter, fftconvolve, lfilter, sosfilt

from tests.signals import RATE, speech, white

AH = ((730, 90), (1090, 110), (2440, 170), (3400, 250))
EE = ((270, 60), (2290, 100), (3010, 150), (3700, 250))


def unit(samples):
    return samples / np.std(samples)


def pause(seconds):
    return np.zeros(round(seconds * RATE))


def stretch(start_s, stop_s):
    return slice(round(start_s * RATE), round(stop_s * RATE))


def band_pass(samples, low, high):
    return sosfilt(butter(6, [low, high], "band", fs=RATE, output="sos"), samples)


def resonate(source, formants):
    for hertz, width in formants:
        radius = np.exp(-np.pi * width / RATE)
        source = lfilter([1], [1, -2 * radius * np.cos(2 * np.pi * hertz / RATE), radius**2], source)
    return unit(source)


def vowel(seconds, pitch, vibrato=0.0, formants=AH):
    time = np.arange(round(seconds * RATE)) / RATE
    phase = 2 * np.pi * np.cumsum(pitch * (1 + vibrato * np.sin(2 * np.pi * 5.5 * time))) / RATE
    source = sum(np.cos(k * phase) / k for k in range(1, int(7000 / pitch)))
    return resonate(source, formants) * np.clip(np.minimum(time, time[::-1]) / 0.03, 0, 1)


def first_word():
    return unit(speech(3)), stretch(0, 0.25), 0


def leading_s():
    hiss = unit(band_pass(white(RATE // 6, seed=3), 4200, 7800)) * np.hanning(RATE // 6) ** 0.5
    return np.concatenate([pause(1.5), 0.5 * hiss, unit(speech(2))]), stretch(1.5, 1.66), 0


def quiet_after_loud():
    return np.concatenate([10 * unit(speech(3, voice="man")), unit(speech(2))]), stretch(3, 4), 0


def whisper():
    """Speech whose excitation is replaced by noise, in 20 ms frames of linear prediction."""
    voiced = lfilter([1, -0.95], [1], speech(3))
    out, window, lags = np.zeros(len(voiced)), np.hanning(640), np.arange(14)
    for at in range(0, len(voiced) - 640, 320):
        frame = voiced[at : at + 640] * window
        r = np.correlate(frame, frame, "full")[639 : 639 + 15] + np.r_[1e-9, np.zeros(14)]
        a = np.linalg.solve(r[np.abs(lags - lags[:, None])], r[1:])
        out[at : at + 640] += unit(lfilter([1], [1, *-a], white(640, seed=at))) * window * np.sqrt(r[0])
    return np.concatenate([pause(0.5), unit(out)]), stretch(0.5, 3.5), 0


def laughter():
    bursts = []
    for index in range(8):
        breath = resonate(white(2400, seed=index), AH)
        bursts += [(vowel(0.15, 320 - 14 * index) + 0.4 * breath) * np.hanning(2400), pause(0.06)]
    return np.concatenate([pause(1), unit(np.concatenate(bursts)), pause(0.5)]), stretch(1, 2.7), 0


def _laugh(pitch, breathiness):
    bursts = []
    for index in range(8):
        breath = resonate(white(2080, seed=index), AH)
        bursts += [
            (vowel(0.13, pitch * (1 - 0.025 * index), 0.03) + breathiness * breath) * np.hanning(2080),
            pause(0.07),
        ]
    return np.concatenate([unit(speech(1)), unit(np.concatenate(bursts)), pause(0.5)]), stretch(1, 2.6), 0


def high_laugh():
    return _laugh(600, 0.2)


def shriek():
    return _laugh(950, 0.1)


def breathy_laugh():
    return _laugh(350, 2)


def opening_whisper():
    return whisper()[0][RATE // 2 :], stretch(0, 0.4), 0


def held_vowel():
    return np.concatenate([pause(1), vowel(3, 120), pause(0.5)]), stretch(3, 4), 0


def held_vowel_from_the_start():
    return vowel(3, 200, formants=EE), stretch(0, 3), 0


def sung_vowel():
    return np.concatenate([pause(1), vowel(3, 392, vibrato=0.03), pause(0.5)]), stretch(3, 4), 0


def knock_on_vowel():
    clean = np.concatenate([pause(1), vowel(1, 150, vibrato=0.01), pause(0.5)])
    knock = np.zeros(len(clean))
    burst = resonate(white(1600, seed=5), ((200, 150), (900, 900))) * np.exp(-np.arange(1600) / 250)
    knock[stretch(1.5, 1.6)] = 8 * burst
    return clean, stretch(1.48, 1.7), knock


def reverberant_room():
    tail = white(RATE, seed=7) * 10 ** (-3 * np.arange(RATE) / (0.7 * RATE))
    response = np.concatenate([[1], pause(0.005), 1.4 * tail / np.linalg.norm(tail)])
    dry = speech(3, voice="man", lead_s=0.5)
    wet = fftconvolve(dry, response)[: len(dry)]
    return dry / wet.std(), stretch(0.5, 3), (wet - dry) / wet.std()


def radio():
    return unit(np.tanh(band_pass(unit(speech(3, voice="man", lead_s=0.5)), 300, 3000))), stretch(0.5, 3), 0


CASES = [
    first_word,
    leading_s,
    quiet_after_loud,
    whisper,
    laughter,
    high_laugh,
    shriek,
    breathy_laugh,
    opening_whisper,
    held_vowel,
    held_vowel_from_the_start,
    sung_vowel,
    knock_on_vowel,
    radio,
]


def kept_db(clean, out):
    """The level at which `clean` is present in `out`; leftover noise does not count towards it."""
    return 20 * np.log10(max(clean @ out / (clean @ clean), 1e-9))
