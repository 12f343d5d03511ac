"""The network as two methods, and as a part of the chain."""

from pathlib import Path
from typing import ClassVar

import numpy as np

from unhiss.base.compiled import kernel
from unhiss.base.samples import Array
from unhiss.errors import InputError
from unhiss.framing import Grid, make_grid
from unhiss.gain_method import Estimate, Estimator, GainMethod
from unhiss.neural.features import BELOW, BINS, FLOOR, FLOOR_DB, LINES, SHARE
from unhiss.neural.inference import Causal, TwoWay, runs
from unhiss.neural.model import Model, read_model, shipped
from unhiss.settings import setting
from unhiss.spectral.snr import DecisionDirected
from unhiss.spectral.snr.estimator import SnrEstimator, Stage
from unhiss.spectral.top_band import TopBand

_MODEL = "a file from `unhiss train neural`, in place of the shipped weights"
_GUIDE_LINES, _GUIDE_BIN = 10, 200  # both mean 6.3 to 8 kHz
_GROUP_LINES = 8
_NO_TOP = np.zeros((0, 0), np.float32)


def _load(path: str | Path | None, two_way: bool) -> Model:
    model = read_model(shipped(two_way) if path is None else path)
    if model.two_way != two_way:
        kind, method = ("looks ahead", "neural-offline") if model.two_way else ("is causal", "neural")
        raise InputError(f"{path}: this model {kind}, so it belongs to the method {method}")
    if path is not None and not runs(model):
        raise InputError(f"{path}: the file is whole, but onnxruntime cannot run the model in it")
    return model


class Neural(GainMethod):
    """A small causal network that sets the gain: the default for live audio."""

    citation = "unhiss's own network: see its model card"

    max_attenuation_db: float = FLOOR_DB
    model: Path | str | None = setting(None, _MODEL)

    def check(self) -> None:
        _load(self.model, two_way=not self.causal)

    @property
    def checksum(self) -> str:
        """Identifies the weights."""
        return _load(self.model, two_way=not self.causal).checksum

    def estimator(self, grid: Grid) -> Estimator:
        return _Gains(_load(self.model, two_way=not self.causal), grid, min(FLOOR, float(self.floor)))


class NeuralOffline(Neural):
    """A small network that looks both ways: the default for recordings."""

    causal: ClassVar[bool] = False


class _Gains(Estimator):
    def __init__(self, model: Model, grid: Grid, floor: float) -> None:
        self._network = TwoWay(model) if model.two_way else Causal(model)
        self.lookahead, self.stride = self._network.lookahead, self._network.stride
        self._top = TopBand(grid, lookahead=self.lookahead) if grid.bins > BINS else None
        if self._top:
            self._top.edge = _GUIDE_BIN
        self._floor = floor

    def __call__(self, spectrum: Array) -> Estimate:
        gain = np.empty(spectrum.shape, np.float32)
        top = np.ascontiguousarray(self._top(spectrum)) if self._top else _NO_TOP
        _spread(self._network(spectrum), BELOW, SHARE, self._floor, top, gain)
        return Estimate(gain=gain)


class Learned(SnrEstimator):
    """The causal network's verdict as an a priori SNR, for any gain rule and presence model.

    The network's gain is read as a Wiener gain. Where it implies more noise than the tracker has found, as
    in a clatter, the noise estimate rises to match.
    """

    citation = Neural.citation
    revises_gamma = True

    model: Path | str | None = setting(None, _MODEL)

    def check(self) -> None:
        _load(self.model, two_way=False)

    @property
    def checksum(self) -> str:
        """Identifies the weights."""
        return _load(self.model, two_way=False).checksum

    def start(self, grid: Grid, table: Array) -> Stage:
        trained = make_grid(grid.rate)
        if (grid.hop, grid.fft_size) != (trained.hop, trained.fft_size):
            raise InputError(
                "the learned SNR needs 32 ms frames every 16 ms: leave latency_ms out, or choose another snr"
            )
        network = Causal(_load(self.model, two_way=False))
        statistical = DecisionDirected(memory=0.95).start(grid, table) if grid.bins > BINS else None

        def stage(estimate: Estimate) -> None:
            top = _NO_TOP
            if statistical:
                statistical(estimate)
                top = 1 - 1 / (1 + estimate.xi[:, _GUIDE_BIN:])
            gain = np.empty_like(estimate.power)
            _spread(network(estimate.spectrum), BELOW, SHARE, 0.0, top, gain)
            noise_share = np.maximum(1 - gain, np.float32(1e-4))
            estimate.xi = np.maximum(gain / noise_share, self.floor)
            estimate.noise = np.maximum(estimate.noise, noise_share * estimate.power)
            estimate.gamma = np.minimum(estimate.gamma, 1 / noise_share)
            estimate.gain = None

        return stage


@kernel
def _spread(lines: Array, below: Array, share: Array, floor: float, top: Array, gain: Array) -> None:
    """Interpolate the network's output to the bins, from `floor` to 1, and extend it above 8 kHz.

    `top` is a statistical gain from 6.3 kHz up, which removes steady noise and takes all else for speech.
    The network's gain just below 8 kHz caps it, so that clatter goes from the whole spectrum at once. What
    stands well out of the noise escapes the cap while someone speaks, unless the network is overruling the
    statistical gain where both apply.
    """
    f = np.float32
    low, span = f(floor), f(1 - floor)
    for t in range(len(gain)):
        row, out = lines[t], gain[t]
        for k in range(min(len(out), BINS)):
            lower = row[below[k]]
            out[k] = low + span * (lower + share[k] * (row[below[k] + 1] - lower))
        if len(out) <= BINS:
            continue
        guide, statistical, above = top[t, : BINS - _GUIDE_BIN], top[t, BINS - _GUIDE_BIN :], out[BINS:]
        ours, theirs, speaking = f(0), f(0), f(0)
        for k in range(LINES - _GUIDE_LINES, LINES):
            ours += row[k] * row[k] * f(1 / _GUIDE_LINES)
        for k in range(len(guide)):
            theirs += guide[k] * guide[k] * f(1 / (BINS - _GUIDE_BIN))
        for first in range(0, LINES, _GROUP_LINES):
            group = f(0)
            for k in range(_GROUP_LINES):
                group += row[first + k] * f(1 / _GROUP_LINES)
            speaking = max(speaking, group)
        cap = low + span * np.sqrt(ours)
        agreement = min(f(1) - np.sqrt(theirs) + np.sqrt(ours), f(1))
        trust = min(f(2) * (speaking * agreement) ** 2, f(1))
        for k in range(len(above)):
            # High gains are raised, or a sibilant would lose to the caution of both.
            raised = min(statistical[k] * (f(1) + statistical[k]), f(1))
            above[k] = max(min(cap, raised), trust * raised * raised)
