"""Separation of talkers whose voices are known."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from unhiss.api.arrays import enhance
from unhiss.base.samples import Array, by_channel
from unhiss.errors import InputError
from unhiss.framing import Grid
from unhiss.gain_method import Estimate, Estimator, GainMethod, GainProcessor
from unhiss.method import Channels, Each
from unhiss.models.file import read_model
from unhiss.models.nmf import Factoriser
from unhiss.settings import setting
from unhiss.spectral.power import measure

# Fitted to plain magnitudes, the loudest harmonics would decide who speaks in every bin.
_COMPRESSION = 0.7


def separate(
    audio: ArrayLike, rate: int, models: Sequence[str | Path], *, channel_axis: int = -1, **settings: Any
) -> list[Array]:
    """Split a recording between talkers, each known by a model from ``unhiss train nmf``.

    It works as far as the voices differ: best for a low one against a high one. Noise is shared out too.

    Parameters
    ----------
    audio, rate, channel_axis
        As for `enhance`. Each channel is separated alone.
    models : list of paths
        Two or more, each trained on one talker.
    **settings
        `iterations`, `memory_s` and `continuity`, as in the method ``nmf``.

    Returns
    -------
    list of arrays
        One per model, with the shape and type of `audio`. They add up to it.
    """
    if isinstance(models, str | os.PathLike) or len(models) < 2:
        raise InputError("models must be a list of two or more files from `unhiss train nmf`, one per talker")
    if not all(isinstance(model, str | os.PathLike) for model in models):
        raise InputError("each of the models must be the path of a file from `unhiss train nmf`")
    audio, method = np.asarray(audio), _Talkers(models=tuple(models))
    # Each talker gets a copy of the channel, and one factorisation sets the gains of all the copies.
    sides = [
        enhance(np.broadcast_to(side, (len(models), len(side))), rate, method, channel_axis=0, **settings)
        for side in by_channel(audio, channel_axis)
    ]
    talkers = np.stack(sides, 2 if channel_axis % 2 else 1)
    return [talker.reshape(audio.shape) for talker in talkers]


class _Talkers(GainMethod):
    treats_channels_alike: ClassVar[bool] = False

    models: tuple[str | Path, ...]
    max_attenuation_db: float = 300.0
    iterations: int = setting(15, "updates of the activations in each frame", 1, 1000)
    memory_s: float = setting(0.0, "time constant of the activations' running mean", 0, 10)
    continuity: float = setting(0.02, "the weight of the prior on the activations; 0 is none", 0, 100)

    def estimator(self, grid: Grid) -> Estimator:
        return _Shares(self, grid)

    def together(self, processors: Sequence[Any], each: Each, may_link: bool) -> Channels:
        return _Copies(processors, each)


class _Copies(Channels):
    processors: Sequence[GainProcessor]

    def process(self, block: Array) -> Array:
        spectrum = self.processors[0].analyse(block[0])
        gains = self.processors[0].estimate.gain
        return np.array(
            [one.apply(spectrum.copy(), gain) for one, gain in zip(self.processors, gains, strict=True)]
        )


class _Shares(Estimator):
    """Each talker's share of each bin's magnitude. Shares of the power cost more where they are wrong."""

    def __init__(self, talkers: _Talkers, grid: Grid) -> None:
        band = grid.speech_band()
        voices = [
            (read_model(path, "nmf").speech.spectra_on(band) ** _COMPRESSION, talkers.continuity)
            for path in talkers.models
        ]
        no_noise = np.empty((0, band.bins), np.float32), 0.0
        self._factorise = Factoriser(voices, no_noise, grid.memory(talkers.memory_s), talkers.iterations)
        self._edge = band.bins

    def __call__(self, spectrum: Array) -> Estimate:
        power, _ = measure(spectrum)
        compressed = power[:, : self._edge] ** (_COMPRESSION / 2)
        voices = np.array(self._factorise(compressed, compressed)[:-1], float) ** (1 / _COMPRESSION)
        gains = np.empty((len(voices), *power.shape), np.float32)
        gains[..., : self._edge] = voices / voices.sum(0)
        # Above the models' band, a frame goes to whoever holds the octave below.
        octave = voices[..., self._edge // 2 :].sum(2, keepdims=True)
        gains[..., self._edge :] = octave / octave.sum(0)
        return Estimate(spectrum, power, gain=gains)
