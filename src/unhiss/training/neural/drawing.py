"""Random excerpts of talkers, noises and rooms."""

import numpy as np
from numpy.random import Generator

from unhiss.base.samples import Array
from unhiss.training.neural import synthesis
from unhiss.training.neural.material import Clip, Source
from unhiss.training.neural.synthesis import Canvas, unit

# Playback speeds, which move pitch and formants.
_SPEECH_SPEEDS = (0.84, 0.88, 0.92, 0.96, 1, 1, 1, 1, 1.04, 1.08, 1.12, 1.2)
_NOISE_SPEEDS = (0.6, 0.7, 0.8, 0.9, 1, 1, 1, 1.1, 1.25, 1.4, 1.6)
_EVENT_S = 2.0


class _Urn:
    """Draws a source by a power of its length, so that long ones don't dominate, and its clips by length."""

    def __init__(self, sources: list[Source], power: float) -> None:
        self._sources = sources
        self._odds = np.cumsum([each.seconds**power for each in sources])
        self._lengths = [np.cumsum([clip.seconds for clip in each.clips]) for each in sources]

    def __bool__(self) -> bool:
        return bool(self._sources)

    def pick(self, rng: Generator) -> int:
        return int(self._odds.searchsorted(rng.uniform(0, self._odds[-1])))

    def clip(self, rng: Generator, source: int) -> Clip:
        lengths = self._lengths[source]
        return self._sources[source].clips[lengths.searchsorted(rng.uniform(0, lengths[-1]))]


class Talkers(_Urn):
    def __init__(self, sources: list[Source]) -> None:
        super().__init__(sources, power=0.75)

    def talk(self, canvas: Canvas, talker: int, first: Clip | None = None) -> tuple[Array, float]:
        """One talker's clips in a row, and the bandwidth in Hz that all of them have."""
        rng, speed = canvas.rng, float(canvas.rng.choice(_SPEECH_SPEEDS))
        out, at, bandwidth = np.zeros(canvas.length, np.float32), 0, canvas.rate / 2
        while at < len(out):
            clip = first if first and not at else self.clip(rng, talker)
            left_s = (len(out) - at) / canvas.rate
            start_s = (
                rng.uniform(0, max(0, clip.seconds - left_s * speed)) if not at or clip.seconds > 30 else 0
            )
            part = clip.play(canvas.rate, speed, start_s, left_s)[: len(out) - at]
            rise = min(len(part), canvas.rate // 200)
            part[:rise] *= np.linspace(0, 1, rise, dtype=np.float32)
            out[at : at + len(part)] = part
            at += len(part) + int(canvas.rate * rng.uniform(0.01, 0.4))
            bandwidth = min(bandwidth, clip.bandwidth_hz * speed)
        return out, bandwidth

    def anyone(self, canvas: Canvas) -> Array:
        return self.talk(canvas, self.pick(canvas.rng))[0]


class Noises(_Urn):
    def __init__(self, sources: list[Source]) -> None:
        super().__init__(sources, power=0.5)

    def sound(self, canvas: Canvas) -> Array:
        """A long noise, or a source's short sounds struck at random over a faint one."""
        rng, speed = canvas.rng, float(canvas.rng.choice(_NOISE_SPEEDS))
        source = self.pick(rng)
        clip = self.clip(rng, source)
        if clip.seconds > _EVENT_S:
            start_s = rng.uniform(0, max(0, clip.seconds - canvas.seconds * speed))
            part = clip.play(canvas.rate, speed, start_s, canvas.seconds)
            return unit(
                np.resize(np.roll(part, rng.integers(len(part)) * (len(part) < canvas.length)), canvas.length)
            )
        clips = [clip, *(self.clip(rng, source) for _ in range(rng.integers(0, 5)))]
        sounds = [each.play(canvas.rate, speed, 0, _EVENT_S) for each in clips]
        out = np.zeros(canvas.length, np.float32)
        for start in rng.integers(0, len(out), 2 + rng.poisson(canvas.seconds * 2 ** rng.uniform(-1.5, 2.7))):
            sound = sounds[rng.integers(len(sounds))][: len(out) - start]
            out[start : start + len(sound)] += sound * np.float32(10 ** rng.normal(0, 0.25))
        return unit(out)


class Rooms(_Urn):
    def __init__(self, sources: list[Source]) -> None:
        super().__init__(sources, power=0)

    def response(self, canvas: Canvas, tail_db: tuple[float, float] = (-16, 2)) -> Array:
        """A measured room, resized and with the microphone moved, or else a made-up one."""
        if not self or canvas.chance(0.3):
            return synthesis.room(canvas)
        clip = self.clip(canvas.rng, self.pick(canvas.rng))
        response = clip.play(canvas.rate, float(canvas.rng.choice([0.8, 0.9, 1, 1, 1.1, 1.25])), 0, 1.2)
        response[canvas.rate // 300 :] *= canvas.gain(*tail_db)
        return response / (np.linalg.norm(response) + 1e-9)
