"""An a priori SNR read from trained tables."""

import functools
import math

import numpy as np

from unhiss.base.compiled import kernel
from unhiss.base.samples import Array
from unhiss.framing import Grid
from unhiss.gain_method import Estimate
from unhiss.spectral import fitted
from unhiss.spectral.formulas import HIGHEST_SNR, logarithm, lsa_power, ratio, smooth_row, toward
from unhiss.spectral.gains.rule import GainRule
from unhiss.spectral.gains.table import open_table, read_row, tabulate
from unhiss.spectral.snr.estimator import SnrEstimator, Stage

f32 = np.float32
# Each input has a node at every power of two from -30 to +30 dB.
LOWEST_OCTAVE, NODES = -10, 21
LOWEST_INPUT = f32(2.0**LOWEST_OCTAVE)
_HEADROOM = f32(1e4)  # what is read from a gain table is at most 1
# The local mean of gamma has a layer every 1.5 dB from -1.5 dB up.
LAYERS, _LAYERS_PER_NEPER = 14, f32(2 / math.log(2))
_LOCAL_S = 0.025


class DataDriven(SnrEstimator):
    """Maps the two terms of the decision-directed SNR through tables trained on speech in noise.

    One table is for speech and one for its absence. The probability of speech mixes them; here it comes
    from a third table, over the last estimate and a local mean of the a posteriori SNR. All three are our
    own. They were trained with feedback of the log-spectral amplitude, so that is fed back whatever the
    gain rule.
    """

    citation = "Suhadi, Last & Fingscheidt (2011), A data-driven approach to a priori SNR estimation"
    short_name = "suhadi"

    def start(self, grid: Grid, table: Array) -> Stage:
        return TableReader(_bundled_table(), grid, self.floor)


class TableReader:
    """One channel's state. `last`, `excess` and `layer` hold the tables' inputs for the latest block."""

    def __init__(self, table: Array, grid: Grid, floor: f32) -> None:
        self._table = table
        self._state = np.stack([np.zeros(grid.bins, f32), np.ones(grid.bins, f32)])
        self._constants = np.array([floor, 1 - grid.memory(_LOCAL_S)], f32)

    def __call__(self, estimate: Estimate) -> None:
        results = np.empty((4, *estimate.gamma.shape), f32)
        _recurse(estimate.noise, estimate.gamma, self._table, self._state, self._constants, results)
        self.last, self.excess, self.layer, estimate.xi = results


def make_table(absent_db: Array, present_db: Array, presence: Array) -> Array:
    """Mix the tables ahead of time, for each layer.

    The first two hold the SNR over ``last + excess``, at the nodes of both. `presence` is
    (`LAYERS`, nodes of ``last``).
    """
    mixed = absent_db + presence[:, :, None] * (present_db - absent_db)
    return tabulate(*(_Layer(decibels=tuple(each.ravel().tolist())) for each in mixed))


def node_of(value: Array) -> Array:
    """The node nearest to an input."""
    return np.clip(np.rint(np.log2(value)).astype(int) - LOWEST_OCTAVE, 0, NODES - 1)


@functools.cache
def _bundled_table() -> Array:
    tables = fitted.load("data_driven_snr")
    return make_table(*(np.array(tables[name]) for name in ("absent_db", "present_db", "presence")))


class _Layer(GainRule):
    """A trained table in the form of a gain rule, so that the same code interpolates it."""

    decibels: tuple[float, ...]

    @property
    def steps_per_octave(self) -> tuple[int, int]:
        return 1, 1

    def gain(self, xi: Array, gamma: Array) -> Array:
        return 10 ** (np.reshape(self.decibels, (NODES, NODES))[node_of(xi), node_of(gamma)] / 10) / _HEADROOM


@kernel
def _recurse(
    noise: Array, gamma: Array, table: Array, state: Array, constants: Array, results: Array
) -> None:
    speech, local = state[0], state[1]
    floor, pace = constants[0], constants[1]
    reader = open_table(table, len(speech))
    for t in range(len(gamma)):
        level, posterior = noise[t], gamma[t]
        last, excess, layer, prior = results[0, t], results[1, t], results[2, t], results[3, t]
        smooth_row(posterior, layer)
        for k in range(len(speech)):
            local[k] = toward(local[k], layer[k], pace)
            layer[k] = _LAYERS_PER_NEPER * logarithm(local[k]) + f32(1)
        for k in range(len(speech)):
            last[k] = max(ratio(speech[k], level[k]), LOWEST_INPUT)
            excess[k] = max(posterior[k] - f32(1), LOWEST_INPUT)
        read_row(reader, last, excess, layer, prior)
        for k in range(len(speech)):
            prior[k] = xi = min(max(prior[k] * _HEADROOM * (last[k] + excess[k]), floor), HIGHEST_SNR)
            speech[k] = lsa_power(xi, posterior[k]) * level[k]
