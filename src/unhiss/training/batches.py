"""Batches of segments, with the state of features and network carried through each scene."""

from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from unhiss.base.samples import Array
from unhiss.neural.features import Features
from unhiss.training.scenes import Scenes

CLIPS = 12
# Many more lanes than clips, so that neighbouring steps hear different scenes.
_LANES = 8 * CLIPS


def every_frame(features: Features, spectra: Array) -> Array:
    """Features with no frame left out, even where the recordings hold digital silence."""
    audible = spectra.copy()
    audible[:, 1] += 1e-9
    return features(audible)[0]


@dataclass
class _Lane:
    """One imaginary recording. `stay` is the chance that it goes on, unreset, into another scene."""

    stay: float
    state: list[Tensor]
    features: Features = field(default_factory=Features)
    segments: list[tuple[Array, Array]] = field(default_factory=list)
    level: float = 1.0


class Batches:
    """Call `draw`, run the network, and hand its final state to `carry`."""

    def __init__(self, scenes: Scenes, rest: list[Tensor], rng: Generator) -> None:
        self._scenes, self._rest, self._rng = scenes, rest, rng
        # A few lanes run for many minutes, so that the state is also trained where long recordings take it.
        self._lanes = [_Lane(0.99 if index % 12 == 0 else 0.12, rest) for index in range(_LANES)]
        self._drawn: list[_Lane] = []

    def _refill(self, lane: _Lane) -> None:
        if self._rng.random() > lane.stay:
            lane.state, lane.features = self._rest, Features()
        count = int(self._rng.integers(1, 4))
        scene = self._scenes.draw(self._rng, count)
        lane.segments = list(zip(np.split(scene.noisy, count), np.split(scene.clean, count), strict=True))
        lane.level = float(10 ** self._rng.laplace(0, 0.45))

    def draw(self) -> tuple[Tensor, list[Tensor], Tensor, Tensor]:
        """Features and state as the network takes them; noisy and clean spectra, (CLIPS, SEGMENT, BINS)."""
        self._drawn = [self._lanes[index] for index in self._rng.choice(_LANES, CLIPS, replace=False)]
        clips = []
        for lane in self._drawn:
            if not lane.segments:
                self._refill(lane)
            mixture, voice = lane.segments.pop(0)
            clips.append((every_frame(lane.features, mixture * lane.level), mixture, voice))
        features, noisy, clean = (
            torch.from_numpy(np.stack(parts, axis)).to(self._rest[0].device)
            for parts, axis in zip(zip(*clips, strict=True), (1, 0, 0), strict=True)
        )
        state = [torch.cat(parts, 1) for parts in zip(*(lane.state for lane in self._drawn), strict=True)]
        return features, state, noisy, clean

    def carry(self, state: list[Tensor]) -> None:
        split = [part.detach().float().chunk(CLIPS, 1) for part in state]
        for index, lane in enumerate(self._drawn):
            lane.state = [parts[index] for parts in split]
