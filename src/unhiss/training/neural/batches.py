"""Batches of segments, with the state of features and network carried through each scene."""

import multiprocessing
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from unhiss.base.samples import Array
from unhiss.neural.features import BINS, FULL_BINS, FULL_RATE, TOP_EDGES, TOP_LINES, Features
from unhiss.training.neural.scenes import Scene, Scenes

# Many more lanes than clips, so that neighbouring steps hear different scenes.
_LANES_PER_CLIP = 8
_SEGMENTS = (1, 1, 1, 2, 2, 2, 2, 3, 3, 4, 6, 10)
_OPENING_FRAMES = 25
_CALL_SEGMENTS = (2, 2, 3, 3, 4, 4, 6, 8, 16)


class Example(NamedTuple):
    """What the loss needs of a scene, or with a first axis of clips, of a batch."""

    noisy: Any  # (frames, BINS)
    clean: Any
    noisy_top: Any  # (frames, TOP_LINES) of power
    clean_top: Any
    is_known: Any  # (frames, TOP_LINES): 1 within the recording's bandwidth
    opening: Any  # (frames,): 1 at the very start of a recording, and soon 0

    @classmethod
    def of(cls, scene: Scene, opens: bool = False) -> Example:
        tops = [np.zeros((len(scene.noisy), TOP_LINES), np.float32)] * 3
        if scene.noisy.shape[1] > BINS:
            powers = (np.abs(each[:, BINS:]) ** 2 for each in (scene.noisy, scene.clean))
            tops[:2] = (np.add.reduceat(power, TOP_EDGES[:-1].astype(int) - BINS, axis=1) for power in powers)
            tops[2] = tops[2] + (TOP_EDGES[1:] - 1 <= scene.bandwidth_hz / (FULL_RATE / 2) * FULL_BINS)
        opening = opens * np.exp(-np.arange(len(scene.noisy), dtype=np.float32) / _OPENING_FRAMES)
        return cls(scene.noisy[:, :BINS], scene.clean[:, :BINS], tops[0], tops[1], tops[2], opening)


def every_frame(features: Features, spectra: Array) -> Array:
    """Features with no frame left out, even where the recordings hold digital silence."""
    audible = spectra.copy()
    audible[:, 1] += 1e-9
    return features(audible)[0]


@dataclass
class _Lane:
    """One imaginary recording. `stay` is the chance that it goes on, unreset, into another scene."""

    stay: float
    features: Features = field(default_factory=Features)
    segments: list[Scene] = field(default_factory=list)
    level: float = 1.0


class _Lanes(IterableDataset[Any]):
    """Yields which lanes were drawn, which of them start anew, their features, and their `Example`."""

    def __init__(self, scenes: Scenes, clips: int, seed: list[int]) -> None:
        self._scenes, self._clips, self._seed = scenes, clips, seed

    def __iter__(self) -> Iterator[Any]:
        worker = info.id if (info := get_worker_info()) else 0
        rng, count = np.random.default_rng([*self._seed, worker]), _LANES_PER_CLIP * self._clips
        # A few lanes run for many minutes, so that the state is also trained where long recordings take it.
        lanes = [_Lane(0.99 if index % 12 == 0 else 0.1) for index in range(count)]
        while True:
            drawn = rng.choice(count, self._clips, replace=False)
            fresh, features, examples = zip(
                *(self._advance(lanes[index], rng) for index in drawn), strict=True
            )
            batch = Example(*map(np.stack, zip(*examples, strict=True)))
            yield drawn + worker * count, np.array(fresh), np.stack(features, 1), batch

    def _advance(self, lane: _Lane, rng: Generator) -> tuple[bool, Array, Example]:
        is_fresh, is_call = False, self._scenes.nearest
        if not lane.segments:
            # The nearest talker of one scene would be far in the next.
            if is_fresh := is_call or rng.random() > lane.stay:
                lane.features = Features()
            count = int(rng.choice(_CALL_SEGMENTS if is_call else _SEGMENTS))
            scene = self._scenes.draw(rng, count)
            parts = zip(np.split(scene.noisy, count), np.split(scene.clean, count), strict=True)
            lane.segments = [Scene(*pair, scene.bandwidth_hz) for pair in parts]
            lane.level = float(10 ** rng.laplace(0, 0.45))
        segment = lane.segments.pop(0)
        return is_fresh, every_frame(lane.features, segment.noisy * lane.level), Example.of(segment, is_fresh)


class Batches:
    """Call `draw`, run the network, and hand its final state to `carry`.

    With `workers`, that many processes make the scenes, each for lanes of its own.
    """

    def __init__(self, scenes: Scenes, rest: list[Tensor], seed: list[int], clips: int, workers: int) -> None:
        # Forked workers share the recordings, where others would each need a copy.
        context = "fork" if workers and "fork" in multiprocessing.get_all_start_methods() else None
        lanes = _Lanes(scenes, clips, seed)
        self._batches = iter(DataLoader(lanes, None, num_workers=workers, multiprocessing_context=context))
        count = max(workers, 1) * _LANES_PER_CLIP * clips
        self._states = [part.new_zeros(count, *part.shape[1:]) for part in rest]

    def draw(self) -> tuple[Tensor, list[Tensor], Example]:
        """Features and state as the network takes them, and what the loss needs."""
        drawn, fresh, features, example = next(self._batches)
        device = self._states[0].device
        self._drawn, goes_on = drawn.to(device), ~fresh.to(device)[:, None, None]
        state = [(table[self._drawn] * goes_on).flatten(0, 1)[None] for table in self._states]
        return features.to(device), state, Example(*(part.to(device) for part in example))

    def carry(self, state: list[Tensor]) -> None:
        for table, part in zip(self._states, state, strict=True):
            table[self._drawn] = torch.nan_to_num(part.detach().float()).view(-1, *table.shape[1:])
