"""Programmes for the surveying network: talk, noise and music in turn and together, with the truth."""

import numpy as np
import scipy.ndimage
from numpy.random import Generator

from unhiss.base.samples import Array
from unhiss.neural.features import FULL_RATE, RATE
from unhiss.survey import features
from unhiss.training.neural.drawing import Noises
from unhiss.training.neural.material import Material, Source
from unhiss.training.neural.scenes import Scenes, channel, per_sample
from unhiss.training.neural.synthesis import Canvas, convolve, unit

_SEGMENTS = 4
_SCALES = (0, 2, 4, 5, 7, 9, 11, 12, 14), (0, 2, 3, 5, 7, 8, 10, 12, 14), (0, 2, 4, 7, 9, 12, 14)
_DRY_S = 0.1


class Programmes(Scenes):
    def __init__(self, material: Material, music: list[Source]) -> None:
        super().__init__(material)
        self._music = Noises(music)
        # Bells, animals and engines are what passes for music, so they are met more often.
        self._tonal = Noises(sorted(material.noise, key=_tonality)[-1 - len(material.noise) // 5 :])

    def example(self, rng: Generator) -> tuple[Array, Array]:
        """Features, and rows of truth: the power, then each of the listener's `OUTPUTS`. NaN is unknown."""
        canvas, kind = Canvas(rng, FULL_RATE if rng.random() < 0.12 else RATE, _SEGMENTS), rng.random()
        room = self.rooms.response(canvas) if canvas.chance(0.45) else None
        talking, playing = self._running_order(canvas, kind)
        voice = np.zeros((canvas.frames, len(canvas.hertz)), np.complex64)
        if talking.any():
            talker = self.talkers.pick(rng)
            voice = self.voice(canvas, talker, self.talkers.clip(rng, talker), room).wet * talking[:, None]
        noise = self.noise(canvas, room)[0]
        if canvas.chance(0.05 if talking.any() else 0.2):
            noise = noise * canvas.gain(-40, 0) + unit(canvas.spectra(self._alarm(canvas)))
        elif not playing.any() and canvas.chance(0.12 if talking.any() else 0.4):
            tonal = canvas.spectra(self._tonal.sound(canvas)) * canvas.colour(3)
            noise = noise * canvas.gain(-50, -5) + unit(tonal)
        lowest_db = 32 if playing.any() and canvas.chance(0.75) else 10 if playing.any() else -7
        noise = noise * canvas.gain(-(90 if canvas.chance(0.1) or lowest_db == 32 else 38), -lowest_db)
        music = np.zeros_like(voice)
        if playing.any():
            music = unit(canvas.spectra(self._piece(canvas)) * canvas.colour(2)) * playing[:, None]
        elif talking.any() and canvas.chance(0.08):  # music across a café is noise
            far = convolve(self._piece(canvas), self.rooms.response(canvas, (4, 12)))
            noise = noise + unit(canvas.spectra(far) * canvas.colour(4, 0.4)) * (
                noise.std() * canvas.gain(-10, 3)
            )
        line = channel(canvas) if canvas.chance(0.2) else 1
        parts = [canvas.samples(each * line) for each in (voice, music, noise)]
        power = features.narrow(features.power_spectra(np.sum(parts, axis=0), canvas.rate))
        spoken, played, rest = (
            features.narrow(features.power_spectra(each, canvas.rate)).sum(1) for each in parts
        )

        is_speech = spoken > 3e-3 * spoken.sum() / max(talking[::4].sum(), 1)
        is_speech = scipy.ndimage.binary_closing(np.pad(is_speech, 2), np.ones(3))[2:-2]
        is_on = playing[::4] > 0.01
        is_clear = scipy.ndimage.uniform_filter1d(played, 31) > scipy.ndimage.uniform_filter1d(rest, 31)
        is_music = np.where(is_on & ~is_clear, np.nan, is_on)
        # A pause in the talk is no foreground, unless it is long.
        is_turn = scipy.ndimage.binary_closing(np.pad(is_speech, 24), np.ones(24))[24:-24]
        decay = np.log(max(reverberation_s(room, canvas.rate), _DRY_S) if room is not None else _DRY_S)
        share = (spoken + 1e-20) / (spoken + played + rest + 1e-14)
        truth = [
            power.sum(1),
            is_speech,
            is_music * ~is_turn,
            is_music,
            share,
            np.where(is_turn, decay, np.nan),
        ]
        return features.describe(power), np.array(truth, np.float32)

    def _running_order(self, canvas: Canvas, kind: float) -> tuple[Array, Array]:
        """The gain of the talker and of the music in each frame."""
        on, rng = np.ones(canvas.frames, np.float32), canvas.rng
        if kind < 0.8:
            bed = on * canvas.gain(-28, -4) * canvas.chance(0.8)
            return (
                (on, 0 * on)
                if kind < 0.36
                else (0 * on, 0 * on)
                if kind < 0.52
                else (0 * on, on)
                if kind < 0.72
                else (on, bed)
            )
        is_talk = (np.arange(canvas.frames) > rng.uniform(0.25, 0.75) * canvas.frames).astype(np.float32)
        fade = scipy.ndimage.uniform_filter1d(1 - is_talk, rng.choice([1, 3, 30, 90]))
        playing = np.maximum(fade**2 * canvas.gain(-8, 10), canvas.gain(-26, -10) * canvas.chance(0.25))
        is_talk[: int(is_talk.argmax() + rng.uniform(0, 80) * canvas.chance(0.5))] = 0
        step = rng.choice([1, -1])
        return is_talk[::step], playing[::step]

    def _piece(self, canvas: Canvas) -> Array:
        music, kind = self._music.sound(canvas), canvas.rng.random()
        if kind > 0.4:
            return music
        voice = self._singing(canvas)
        if canvas.chance(0.6):
            voice = unit(convolve(voice, self.rooms.response(canvas, (-14, 2))))
        return voice + music * (canvas.gain(-9, 5) if kind > 0.05 else 0)

    def _singing(self, canvas: Canvas) -> Array:
        """A talker's words, drawn out and set to a tune."""
        rng, frames = canvas.rng, canvas.frames
        words = np.abs(canvas.spectra(self.talkers.anyone(canvas))) ** 2
        smooth = np.sqrt(np.abs(scipy.ndimage.uniform_filter1d(words, rng.integers(7, 13))))
        low, high = smooth[:, 3:64].mean(1), smooth[:, 110:250].mean(1)
        # Vowels are held, and the rest goes at its own pace.
        pace = np.where(low > low.mean(), rng.uniform(1.2, 5), rng.uniform(0.7, 1.3)).cumsum()
        place = np.minimum(pace.searchsorted(np.arange(frames)), frames - 1)
        envelope = scipy.ndimage.uniform_filter1d(smooth[place], 4, 0)
        envelope *= (envelope[:, 3:110].mean(1, keepdims=True) + 0.1 * low.mean() + 1e-9) ** -rng.uniform(
            0, 0.6
        )
        is_voiced = (low > 1.5 * high)[place][:, None]
        starts = np.cumsum(rng.choice([1, 1, 1, 2, 2, 4], frames) * rng.uniform(11, 24))
        scale = np.array(_SCALES[rng.integers(len(_SCALES))])
        tune = scale[
            np.abs((np.cumsum(rng.integers(-2, 3, frames + 1)) + 4) % (2 * len(scale) - 2) - len(scale) + 1)
        ]
        semitones = (tune + rng.normal(0, rng.uniform(0, 0.2), len(tune)))[
            starts.searchsorted(np.arange(frames))
        ]
        semitones = scipy.ndimage.uniform_filter1d(semitones, rng.integers(2, 9)) + rng.integers(-26, -3)
        vibrato = np.sin(np.arange(frames) * rng.uniform(0.45, 0.68)) * np.abs(canvas.wander(frames, 16))
        semitones += rng.uniform(0, 0.5) * vibrato + rng.uniform(0.03, 0.25) * canvas.wander(frames, 70)
        source = unit(canvas.spectra(canvas.pulses(440 * 2 ** (per_sample(canvas, semitones) / 12))))
        return unit(
            canvas.samples(envelope * (source * is_voiced + canvas.hiss() * np.where(is_voiced, 0.08, 0.8)))
        )

    def _alarm(self, canvas: Canvas) -> Array:
        """A siren, a bell, or an engine that changes speed."""
        rng, time, kind = canvas.rng, np.arange(canvas.length) / canvas.rate, canvas.rng.random()
        if kind < 0.4:
            return _bells(canvas)
        if kind < 0.6:
            speed = 25 * 2 ** (rng.uniform(0, 2.5) + rng.uniform(0, 0.3) * canvas.wander(canvas.length, 6))
            samples = canvas.pulses(speed) + canvas.gain(-30, -5) * canvas.white()
            return canvas.samples(canvas.spectra(samples) * canvas.colour(5, rng.uniform(0.3, 1.5)))
        beat = time * 2 ** rng.uniform(-2.3, 2.5)
        sweep = [np.sin(2 * np.pi * beat), beat % 1, beat % 1 > 0.5][rng.integers(3)]
        samples = canvas.pulses(350 * 2 ** (rng.uniform(0, 2.3) + rng.uniform(0.1, 0.7) * sweep))
        samples = samples * (beat / rng.choice([1, 2, 4]) % 1 < rng.choice([0.5, 0.75, 1, 1]))
        samples = canvas.samples(canvas.spectra(samples) * canvas.colour(6, rng.uniform(0.5, 2.5)))
        return convolve(samples, self.rooms.response(canvas)) if canvas.chance(0.5) else samples


def _tonality(source: Source) -> float:
    """How far the tones of its first seconds stand out of their surroundings."""
    samples = np.concatenate([clip.play(RATE, seconds=8) for clip in source.clips[:8]])
    power = features.power_spectra(np.resize(samples, 8 * RATE), RATE)[:, 8:256] + 1e-12
    return float((power * np.log(power / scipy.ndimage.median_filter(power, (1, 15)))).sum() / power.sum())


def _bells(canvas: Canvas) -> Array:
    """One bell, or a peal of them, each with the minor third that marks a bell."""
    rng, time, out = canvas.rng, canvas.time(4 * canvas.rate), np.zeros(canvas.length, np.float32)
    lowest, pace_s = 150 * 2 ** rng.uniform(0, 3), 0.15 * 2 ** rng.uniform(0, 4)
    for semitones in rng.choice(_SCALES[0], rng.choice([1, 1, 2, 3, 5]), replace=False):
        partials = np.array([0.5, 1, 1.19, 1.5, 2, 2.52, 2.66, 3.01, 4.1, 5.4]) * rng.normal(1, 0.012, 10)
        hertz = np.minimum(partials * lowest * 2 ** (semitones / 12), 0.49 * canvas.rate).astype(np.float32)
        decays = (rng.uniform(0.5, 2, 10) * np.sqrt(partials) * 1.5).astype(np.float32)
        ring = rng.random(10, np.float32) @ (
            np.sin(2 * np.pi * hertz[:, None] * time) * np.exp(-decays[:, None] * time)
        )
        for start in (
            np.arange(rng.random(), canvas.seconds, pace_s * rng.uniform(1, 2.5)) * canvas.rate
        ).astype(int):
            out[start : start + len(ring)] += rng.uniform(0.5, 1) * ring[: len(out) - start]
    return out


def reverberation_s(response: Array, rate: int) -> float:
    """T60, from the slope of Schroeder's curve over 20 dB after the direct sound."""
    tail = np.cumsum(np.square(response[: rate // 200 : -1], dtype=float))[::-1] + 1e-30
    if tail[0] < 0.02 * (response @ response):  # too faint to be heard as a room
        return 0.0
    first, last = np.searchsorted(-10 * np.log10(tail / tail[0]), [3, 23])
    return 3 * (last - first) / rate
