"""The network as two methods, and as a part of the chain."""

from pathlib import Path
from typing import ClassVar, Literal

import numpy as np

from unhiss.base.compiled import kernel
from unhiss.base.samples import Array
from unhiss.errors import InputError
from unhiss.framing import Grid, make_grid
from unhiss.gain_method import Estimate, Estimator, GainMethod
from unhiss.neural.features import BELOW, BINS, FULL_BELOW, FULL_SHARE, SHARE
from unhiss.neural.first_format import GUIDE_BIN, extend
from unhiss.neural.inference import Causal, TwoWay, runs
from unhiss.neural.key_tones import KeyTones
from unhiss.neural.model import FLOORS_DB, Model, read_model, shipped
from unhiss.settings import setting
from unhiss.spectral.snr.estimator import SnrEstimator, Stage
from unhiss.spectral.top_band import TopBand

_MODEL = "a file from `unhiss train neural`, in place of the shipped weights"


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

    keeps_only_speech: ClassVar[bool] = True

    max_attenuation_db: float | None = setting(  # type: ignore[assignment]
        None, "the most that any bin is turned down; none is what the weights were trained for, 60 dB", 0
    )
    model: Path | str | None = setting(None, _MODEL)
    voices: Literal["all", "nearest"] = setting("all", "nearest removes far talkers, with causal weights")

    def check(self) -> None:
        self._weights()

    @property
    def tells_speech(self) -> bool:
        return self._weights().version > 1

    def _weights(self) -> Model:
        if self.voices == "nearest" and self.model is None:
            return read_model(shipped(two_way=False, nearest=True))
        return _load(self.model, two_way=not self.causal)

    @property
    def checksum(self) -> str:
        """Identifies the weights."""
        return self._weights().checksum

    @property
    def floor(self) -> np.float32:
        return _own_floor(self._weights()) if self.max_attenuation_db is None else super().floor

    def estimator(self, grid: Grid) -> Estimator:
        model = self._weights()
        return _Gains(model, grid, float(min(_own_floor(model), self.floor)))


def _own_floor(model: Model) -> np.float32:
    return np.float32(10 ** (-FLOORS_DB[model.version] / 20))


class NeuralOffline(Neural):
    """A small network that looks both ways: the default for recordings."""

    causal: ClassVar[bool] = False


class _Gains(Estimator):
    def __init__(self, model: Model, grid: Grid, floor: float) -> None:
        self._network = TwoWay(model) if model.two_way else Causal(model)
        self.lookahead, self.stride = self._network.lookahead, self._network.stride
        self._is_first_format, self._floor = model.version == 1, floor
        self._top, self._key_tones = None, KeyTones(grid, self.lookahead)
        if self._is_first_format and grid.bins > BINS:
            self._top = TopBand(grid, lookahead=self.lookahead)
            self._top.edge = GUIDE_BIN

    def __call__(self, spectrum: Array) -> Estimate:
        outputs, gain = self._network(spectrum), np.empty(spectrum.shape, np.float32)
        if not self._is_first_format:
            _spread(outputs, FULL_BELOW, FULL_SHARE, self._floor, gain)
            self._key_tones(spectrum, gain)
            return Estimate(gain=gain, speech=outputs[:, -1])
        _spread(outputs, BELOW, SHARE, self._floor, gain)
        if self._top:
            extend(outputs, self._floor, np.ascontiguousarray(self._top(spectrum)), gain)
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
        network = _Gains(_load(self.model, two_way=False), grid, floor=0.0)

        def stage(estimate: Estimate) -> None:
            verdict = network(estimate.spectrum)
            gain, estimate.speech = verdict.gain, verdict.speech
            noise_share = np.maximum(1 - gain, np.float32(1e-4))
            estimate.xi = np.maximum(gain / noise_share, self.floor)
            estimate.noise = np.maximum(estimate.noise, noise_share * estimate.power)
            estimate.gamma = np.minimum(estimate.gamma, 1 / noise_share)
            estimate.gain = None

        return stage


@kernel
def _spread(lines: Array, below: Array, share: Array, floor: float, gain: Array) -> None:
    """Interpolate the network's output to the bins, from `floor` to 1. The last line goes on for ever."""
    low, span = np.float32(floor), np.float32(1 - floor)
    for t in range(len(gain)):
        row, out = lines[t], gain[t]
        for k in range(min(len(out), len(below))):
            lower = row[below[k]]
            out[k] = low + span * (lower + share[k] * (row[below[k] + 1] - lower))
        for k in range(len(below), len(out)):
            out[k] = out[len(below) - 1]
