"""Runs a model over a stream of spectra."""

import functools
import os
from typing import Any

import numpy as np

from unhiss.base.runtime import open_session
from unhiss.base.samples import Array
from unhiss.neural.features import BANDS, BINS, LINES, OUTPUTS, SHORT_TERM, Features
from unhiss.neural.model import Model

# Each of a two-way model's three backward passes starts at least this many frames after the frame it judges.
AHEAD = 12
LOOKAHEAD = 3 * AHEAD
STRIDE = 128


@functools.lru_cache(maxsize=8)
def _session(model: Model, process_id: int) -> Any:
    """Shared by the streams of a process. `process_id` keys the cache, so a forked child makes its own."""
    return open_session(model.graph)


class _Graph:
    """A model and the state that it carries from one call to the next."""

    def __init__(self, model: Model) -> None:
        self._session = _session(model, os.getpid())
        self._is_first_format = model.version == 1
        self.width = LINES if self._is_first_format else OUTPUTS
        self._outputs = [each.name for each in self._session.get_outputs()]
        self._carried = [name.removesuffix(".next") for name in self._outputs[1:]]
        self._inputs = {
            each.name: np.zeros([size if isinstance(size, int) else 0 for size in each.shape], np.float32)
            for each in self._session.get_inputs()
        }

    def __call__(self, features: Array, **inputs: Array) -> Array:
        if self._is_first_format:
            features = np.ascontiguousarray(features[:, :BANDS, :SHORT_TERM])
        self._inputs.update(inputs, features=features)
        gains, *state = self._session.run(self._outputs, self._inputs)
        self._inputs.update(zip(self._carried, state, strict=True))
        return gains


@functools.lru_cache(maxsize=8)
def runs(model: Model) -> bool:
    """Whether the graph loads, and answers as one of its kind does."""
    spectra = np.zeros((STRIDE, BINS), np.complex64)
    spectra[0] = 1
    try:
        gains = (TwoWay if model.two_way else Causal)(model)(spectra)
    except ImportError:
        raise
    except Exception:  # onnxruntime's errors have no common base
        return False
    return gains.shape == (STRIDE, LINES if model.version == 1 else OUTPUTS) and bool(
        np.isfinite(gains).all()
    )


def _with_silence(gains: Array, heard: Array) -> Array:
    if len(gains) == len(heard):
        return gains
    spread = np.zeros((len(heard), gains.shape[1]), np.float32)
    spread[heard] = gains
    return spread


class Causal:
    """Spectra in, the network's output for the same frames out: (frames, OUTPUTS), in 0..1.

    The network never hears digital silence, so it carries on after a mute where it left off. A model of
    format 1 gives only the first LINES outputs.
    """

    lookahead, stride = 0, 1

    def __init__(self, model: Model) -> None:
        self._features, self._graph = Features(), _Graph(model)

    def __call__(self, spectra: Array) -> Array:
        features, heard = self._features(spectra)
        if not len(features):
            return np.zeros((len(heard), self._graph.width), np.float32)
        return _with_silence(self._graph(features), heard)


class TwoWay:
    """As `Causal`, but `lookahead` frames late, for blocks of whole strides and a last one of any size.

    The forward passes are exact. The backward ones start anew in each stride, from frames that the graph
    holds back until the next.
    """

    lookahead, stride = LOOKAHEAD, STRIDE

    def __init__(self, model: Model) -> None:
        self._features, self._graph = Features(), _Graph(model)
        self._heard = np.zeros(LOOKAHEAD, np.bool_)  # of the frames that are not due yet
        self._ready = np.zeros((0, self._graph.width), np.float32)
        self._is_holding = False

    def __call__(self, spectra: Array) -> Array:
        return np.concatenate(
            [self._step(spectra[at : at + STRIDE]) for at in range(0, len(spectra), STRIDE)]
        )

    def _step(self, spectra: Array) -> Array:
        features, heard = self._features(spectra)
        if len(features) or self._is_holding:
            # Only frames that are not due may be held back. Before silence or the end, none are.
            self._is_holding = bool(heard[-LOOKAHEAD - 1 :].all())
            gains = self._graph(features, ahead=np.array([AHEAD * self._is_holding], np.int64))
            self._ready = np.concatenate([self._ready, gains])
        due, self._heard = np.split(np.concatenate([self._heard, heard]), [len(heard)])
        gains, self._ready = np.split(self._ready, [np.count_nonzero(due)])
        return _with_silence(gains, due)
