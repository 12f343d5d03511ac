"""Noisy speech made on the fly from clean speech and noise."""

from dataclasses import dataclass

import numpy as np
import scipy.fft
import scipy.ndimage
from numpy.random import Generator

from unhiss.base.samples import Array
from unhiss.framing import Framer, make_grid
from unhiss.neural.features import BINS, HOP, RATE
from unhiss.spectral.statistical import Statistical
from unhiss.training import synthesis
from unhiss.training.corpus import Recording
from unhiss.training.synthesis import HERTZ

SEGMENT = 160
"""Frames between the ends of one gradient: 2.56 s. A scene is a whole number of segments."""

# Playback speeds in 32nds, chosen so that their FFTs are fast. They move pitch and formants.
_SPEECH_SPEEDS = (27, 28, 30, 32, 32, 32, 33, 35, 36)
_NOISE_SPEEDS = (21, 24, 28, 32, 32, 36, 40, 45)
_GRID = make_grid(RATE)
_VOICE_BAND = (HERTZ > 300) & (HERTZ < 3400)


@dataclass(frozen=True)
class Scene:
    """Spectra, (frames, BINS), scaled so that the voice has a mean power of 1 per frame in 300-3400 Hz."""

    noisy: Array
    clean: Array


def _spectra(samples: Array) -> Array:
    return Framer(_GRID).analyse(samples)


def _unit(sound: Array) -> Array:
    """Scale samples or spectra to a mean power of 1."""
    return sound * np.float32(1 / np.sqrt(np.vdot(sound, sound).real / sound.size + 1e-12))


def _slope(hertz: Array) -> Array:
    """The edge of a filter: 1 for positive `hertz`, falling steeply for negative."""
    return (1 / (1 + np.exp(np.clip(-hertz / 45, -30, 30)))).astype(np.float32)


class _Source:
    """Random excerpts; a recording is drawn by the square root of its length, so long ones don't dominate."""

    def __init__(self, recordings: list[Recording], speeds: tuple[int, ...]) -> None:
        self._recordings, self._speeds = recordings, speeds
        self._odds = np.sqrt([len(each.samples) for each in recordings]).cumsum()

    def plain(self, rng: Generator, length: int) -> Array:
        samples = self._recordings[self._odds.searchsorted(rng.uniform(0, self._odds[-1]))].samples
        if len(samples) <= length:
            return np.resize(np.roll(samples, rng.integers(len(samples))), length)
        start = rng.integers(len(samples) - length)
        return samples[start : start + length]

    def varied(self, rng: Generator, length: int) -> Array:
        samples = self.plain(rng, length * int(rng.choice(self._speeds)) // 32)
        return _unit(samples if len(samples) == length else scipy.fft.irfft(scipy.fft.rfft(samples), length))


class Scenes:
    """Draws a talker, a noise, an SNR and a channel."""

    def __init__(self, speech: list[Recording], noise: list[Recording]) -> None:
        self._speech, self._noise = _Source(speech, _SPEECH_SPEEDS), _Source(noise, _NOISE_SPEEDS)

    def draw(self, rng: Generator, segments: int) -> Scene:
        length = segments * SEGMENT * HOP
        kind = rng.random()
        # At 120 dB the recording needs nothing, and is its own target.
        snr_db = 120.0 if kind < 0.12 else rng.uniform(22, 45) if kind < 0.2 else rng.uniform(-3, 22)
        clean, needs_room = self._voice(rng, length)
        if needs_room:
            snr_db = max(snr_db, rng.uniform(8, 20))
        noise = self._sound(rng, length) * np.float32(10 ** (-snr_db / 20))
        if kind < 0.04:
            clean += self._room_tone(rng, length)
        elif kind > 0.12 and rng.random() < 0.4:  # or rumble would be the mark of a recording to leave alone
            noise += self._room_tone(rng, length) * np.float32(10 ** rng.uniform(0, 0.7))
        if rng.random() < 0.25:
            channel = self._channel(rng)
            clean *= channel
            if rng.random() < 0.85:  # else the noise comes after the line, as from a radio in a room
                noise *= channel
            if rng.random() < 0.3:  # saved at a higher rate, with its rounding noise
                noise += _unit(_spectra(synthesis.white(rng, length))) * np.float32(
                    10 ** rng.uniform(-4, -2.5)
                )
        voice = clean[:, _VOICE_BAND]
        scale = np.float32(1 / np.sqrt(np.vdot(voice, voice).real / len(clean) + 1))
        fade = np.full((len(clean), 1), scale)
        if rng.random() < 0.15:  # a recording that fades in, or begins at the very end of a frame
            frames = rng.integers(1, 4)
            fade[:frames, 0] *= np.geomspace(10 ** rng.uniform(-3, 0), 1, frames, endpoint=False)
        return Scene((clean + noise) * fade, clean * fade)

    def _voice(self, rng: Generator, length: int) -> tuple[Array, bool]:
        """The spectra of a talker, and whether heavy noise would make the voice unrecognisable."""
        kind = rng.random()
        sung, whispered = kind < 0.04, kind > 0.97
        samples = synthesis.voicing(rng, length) if sung else self._speech.varied(rng, length)
        if rng.random() < 0.1:
            samples = synthesis.reverberate(rng, samples)
        spectra = _spectra(samples)
        if sung:
            spectra *= synthesis.formants(rng)
        else:
            if rng.random() < 0.6:  # as if from a studio: the recording's own hiss is no target
                spectra *= np.clip(Statistical().estimator(_GRID)(spectra).gain, 0.15, 1)
            turns = self._turns(rng, spectra)
            spectra *= turns[:, None]
            if rng.random() < 0.5:
                spectra += self._breaths(rng, spectra, turns)
            if rng.random() < 0.1:
                spectra += self._sibilants(rng, spectra)
        if whispered:
            envelope = np.sqrt(np.abs(scipy.ndimage.uniform_filter1d(np.abs(spectra) ** 2, 11)))
            thinning = (HERTZ / (HERTZ + rng.uniform(1, 1500))) ** 2
            spectra = _spectra(synthesis.white(rng, length)) * envelope * thinning
        return _unit(spectra * synthesis.colour(rng, 3, rng.uniform(-0.15, 0.2))), sung or whispered

    def _sibilants(self, rng: Generator, spectra: Array) -> Array:
        """An "s" before some words. Lossy codecs and low rates blunt those of a corpus."""
        level = np.abs(spectra[:, 4:128:4]).mean(axis=1)
        loud = level > 0.3 * level.mean()
        envelope = np.zeros(len(spectra) * HOP, np.float32)
        for onset in np.flatnonzero(loud[1:] & ~loud[:-1]):
            size = int(RATE * rng.uniform(0.08, 0.24))
            if (end := (onset + 1) * HOP) > size and rng.random() < 0.4:
                envelope[end - size : end] = np.hanning(size) ** rng.uniform(0.3, 1)
        shape = synthesis.colour(rng, 2) / (
            1 + (rng.uniform(3000, 6000) / (HERTZ + 100)) ** rng.uniform(4, 12)
        )
        strength = np.linalg.norm(spectra) / np.sqrt(len(spectra) * HOP) * 10 ** rng.uniform(-0.9, 0)
        hiss = _spectra(synthesis.white(rng, len(envelope)) * envelope)
        return hiss * (shape * np.float32(strength / np.linalg.norm(shape)))

    def _breaths(self, rng: Generator, spectra: Array, turns: Array) -> Array:
        """A breath at the end of each pause. It belongs to the talker, and corpora are trimmed of it."""
        envelope = np.zeros(len(spectra), np.float32)
        for onset in np.flatnonzero((turns[1:] > 1e-3) & (turns[:-1] <= 1e-3)):
            size = rng.integers(8, 30)
            if (end := onset - rng.integers(1, 12)) > size:
                envelope[end - size : end] = np.hanning(size) ** rng.uniform(0.2, 1)
        shape = synthesis.formants(rng) ** rng.uniform(0.3, 0.7) * HERTZ / (HERTZ + rng.uniform(200, 1500))
        air = _unit(_spectra(synthesis.white(rng, len(spectra) * HOP)) * shape)
        strength = np.linalg.norm(spectra) / np.sqrt(spectra.size) * 10 ** rng.uniform(-1.9, -0.9)
        return air * (envelope * np.float32(strength))[:, None]

    def _room_tone(self, rng: Generator, length: int) -> Array:
        """What even a studio recording holds: hiss 46 to 60 dB under the voice, and a faint rumble."""
        hiss = _unit(synthesis.colour(rng, 2, rng.uniform(0.2, 0.8))) * 10 ** rng.uniform(-3, -2.3)
        rumble = _unit(1 / (1 + (HERTZ / rng.uniform(25, 70)) ** 2.5)) * 10 ** rng.uniform(-1.8, -0.8)
        return _unit(_spectra(synthesis.white(rng, length))) * (hiss + rumble).astype(np.float32)

    def _turns(self, rng: Generator, spectra: Array) -> Array:
        """A gain per frame that adds pauses and changes of level, with their edges between words."""
        level = scipy.ndimage.uniform_filter1d(np.abs(spectra[:, 4:128:4]).sum(axis=1), 3)
        frames = len(level)

        def gap(near: float) -> int:
            start = int(np.clip(near - 12, 0, frames - 1))
            return start + int(level[start : start + 24].argmin())

        second = RATE / HOP
        gain = np.ones(frames, np.float32)
        if rng.random() < 0.6:
            gain[: gap(rng.uniform(0, 1) * second)] = 0
        for _ in range(rng.poisson(frames / second / 9)):
            start = rng.uniform(second, frames)
            gain[gap(start) : gap(start + rng.uniform(0.3, 1.8) * second)] = 0
        if rng.random() < 0.15:
            gain[gap(rng.uniform(0.3, 0.7) * frames) :] *= 10 ** (rng.uniform(-18, 10) / 20)
        return scipy.ndimage.uniform_filter1d(gain, 3)

    def _sound(self, rng: Generator, length: int) -> Array:
        kind = rng.random()
        if kind < 0.12:
            samples, tilt = synthesis.white(rng, length), rng.uniform(-0.2, 1.3)
        else:
            samples, tilt = self._noise.varied(rng, length), rng.uniform(-0.3, 1.2) * (rng.random() < 0.5)
            if kind < 0.28:
                crowd = np.sum([self._speech.plain(rng, length) for _ in range(rng.integers(4, 13))], axis=0)
                samples = samples * rng.random() + _unit(crowd)
                samples, tilt = synthesis.reverberate(rng, samples) if kind < 0.2 else samples, tilt / 3
            elif kind < 0.38:
                knocks = synthesis.impacts(rng, length)
                knocks = synthesis.reverberate(rng, knocks) if kind < 0.33 else knocks
                samples = samples * 10 ** rng.uniform(-2, 0) + _unit(knocks)
            elif kind < 0.62:
                samples = samples + rng.uniform(0.2, 1) * _unit(self._noise.plain(rng, length))
        if rng.random() < 0.05:
            samples = _unit(samples) + 10 ** rng.uniform(-1, 0.5) * _unit(synthesis.hum(rng, length))
        spectra = _unit(_spectra(samples) * synthesis.colour(rng, 4, tilt))
        if rng.random() < 0.35:
            hiss = _spectra(synthesis.white(rng, length)) * synthesis.colour(rng, 4, rng.uniform(-0.2, 1.6))
            spectra += 10 ** rng.uniform(-1.5, 0) * _unit(hiss)
        if rng.random() < 0.3:
            swell = 10 ** (3 / 20 * synthesis.wander(rng, len(spectra), 2 + len(spectra) // 30))
            spectra *= swell.astype(np.float32)[:, None]
        return _unit(spectra)

    def _channel(self, rng: Generator) -> Array:
        """The gain per bin of a telephone, a radio or a lossy codec."""
        if rng.random() < 0.25:
            return _slope(rng.uniform(4500, 7900) - HERTZ)
        gain = _slope(rng.uniform(3000, 4300) - HERTZ)
        if rng.random() < 0.7:
            gain *= _slope(HERTZ - rng.uniform(150, 350)) * synthesis.colour(rng, 1, rng.uniform(-0.6, 0))
            gain /= np.sqrt(np.mean(gain[8:32] ** 2))
        if rng.random() < 0.7:
            gain[BINS // 2 + 1 :] = 0  # audio at 8 kHz has no bins there
        return gain
