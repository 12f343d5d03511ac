"""Separation of talkers whose voices are known."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unhiss.api.arrays import enhance
from unhiss.base.samples import Array
from unhiss.errors import InputError
from unhiss.framing import Grid
from unhiss.gain_method import Estimate, Estimator, GainMethod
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
    talkers = [_Talker(models=tuple(models), index=index) for index in range(len(models))]
    return [
        enhance(audio, rate, talker, channel_axis=channel_axis, independent_channels=True, **settings)
        for talker in talkers
    ]


class _Talker(GainMethod):
    models: tuple[str | Path, ...]
    index: int
    max_attenuation_db: float = 300.0
    iterations: int = setting(15, "updates of the activations in each frame", 1, 1000)
    memory_s: float = setting(0.0, "time constant of the activations' running mean", 0, 10)
    continuity: float = setting(0.02, "the weight of the prior on the activations; 0 is none", 0, 100)

    def estimator(self, grid: Grid) -> Estimator:
        return _Share(self, grid)


class _Share(Estimator):
    """One talker's share of the magnitude in each bin. Shares of the power cost more where they are wrong."""

    def __init__(self, talker: _Talker, grid: Grid) -> None:
        band = grid.speech_band()
        voices = [
            (read_model(path, "nmf").speech.spectra_on(band) ** _COMPRESSION, talker.continuity)
            for path in talker.models
        ]
        no_noise = np.empty((0, band.bins), np.float32), 0.0
        self._factorise = Factoriser(voices, no_noise, grid.memory(talker.memory_s), talker.iterations)
        self._index, self._edge = talker.index, band.bins

    def __call__(self, spectrum: Array) -> Estimate:
        power, _ = measure(spectrum)
        compressed = power[:, : self._edge] ** (_COMPRESSION / 2)
        voices = np.array(self._factorise(compressed, compressed)[:-1], float) ** (1 / _COMPRESSION)
        gain = np.empty_like(power)
        gain[:, : self._edge] = voices[self._index] / voices.sum(0)
        # Above the models' band, a frame goes to whoever holds the octave below.
        octave = voices[..., self._edge // 2 :].sum(2, keepdims=True)
        gain[:, self._edge :] = octave[self._index] / octave.sum(0)
        return Estimate(spectrum, power, gain=gain)
