"""Runs the surveying network over a recording, a minute at a time."""

import functools
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from unhiss.base.runtime import open_session
from unhiss.base.samples import Array
from unhiss.survey import features

WEIGHTS = Path(__file__).parent / "listener.onnx"
OUTPUTS = ("speech", "foreground", "music", "speech_share", "decay")
REACH = 64
"""The network's answer for a frame depends on this many frames of features on each side."""

_MARGIN, _STRIDE = REACH + features.REACH // 2, 1024


@dataclass(frozen=True)
class Heard:
    """A value for each frame of `frame_s`. An hour takes 1.4 MB."""

    frame_s: float
    power: Array
    speech: Array  # the probability of speech
    foreground: Array  # of music that nobody talks over
    music: Array  # of any music that was put there on purpose
    speech_share: Array  # of the power
    decay: Array  # the logarithm of the room's reverberation time in seconds
    spectrum: Array  # the mean power in each bin, up to half the rate

    @property
    def is_speech(self) -> Array:
        return (self.speech > 0.5) & (self.foreground < 0.5)


@functools.lru_cache(maxsize=1)
def _session(process_id: int) -> Any:
    return open_session(WEIGHTS.read_bytes())


class Listener:
    """Takes float (channels, frames) blocks of any length. Channels add up by power, so none can cancel."""

    def __init__(self, rate: int) -> None:
        self._rate, self._size = rate, features.frame_size(rate)
        self._rest: Array | None = None
        self._spectrum = np.zeros(self._size // 2 + 1)
        self._waiting: list[Array] = [np.zeros((0, features.BINS + 1), np.float32)]
        self._count = self._context = 0
        self._answers = [np.zeros((1 + len(OUTPUTS), 0), np.float32)]

    def hear(self, block: Array) -> None:
        joined = block if self._rest is None else np.concatenate([self._rest, block], 1)
        self._rest = joined[:, joined.shape[1] // self._size * self._size :]
        power = functools.reduce(np.add, (features.power_spectra(side, self._rate) for side in joined))
        self._spectrum += power.sum(0)
        self._waiting.append(features.narrow(power))
        self._count += len(power)
        while self._count >= self._context + _STRIDE + _MARGIN:
            self._judge(_STRIDE)

    def finish(self) -> Heard:
        if self._count > self._context:
            self._judge(self._count - self._context)
        power, *logits, decay = np.concatenate(self._answers, 1)
        *likely, share = expit(logits)
        spectrum = self._spectrum / max(len(power), 1)
        return Heard(
            self._size / self._rate, power, *(each * (power > 0) for each in likely), share, decay, spectrum
        )  # type: ignore[call-arg]

    def _judge(self, frames: int) -> None:
        power, due = np.concatenate(self._waiting), slice(self._context, self._context + frames)
        seen = features.describe(power[: due.stop + _MARGIN])
        (answer,) = _session(os.getpid()).run(None, {"features": seen.T[None]})
        self._answers.append(np.concatenate([power[due].sum(1)[None], answer[0, :, due]]))
        self._waiting = [power[max(due.stop - _MARGIN, 0) :]]
        self._count, self._context = len(self._waiting[0]), min(due.stop, _MARGIN)
