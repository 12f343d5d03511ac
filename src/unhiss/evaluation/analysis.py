"""What a method believes about each point in time and frequency."""

import dataclasses
import os
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.ndimage
import scipy.special
from numpy.typing import ArrayLike

from unhiss.base.limits import check_format
from unhiss.base.samples import Array
from unhiss.engine.options import MethodChoice, Options
from unhiss.engine.plan import make_plan
from unhiss.errors import InputError
from unhiss.evaluation.metrics.pair import float_channels
from unhiss.evaluation.tracing import trace_gain, trace_outcome
from unhiss.gain_method import Estimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ESTIMATES = ("noise", "xi", "gamma", "presence")
_NOISE_SMOOTHING_S = 0.1
_LEAST_NOISE_SHARE = np.float32(1e-4)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """The estimates of one method for one channel, each a float32 (frames, bins) array."""

    method: str
    times: Array  # the middle of each frame, in seconds
    frequencies: Array  # of each bin, in Hz
    power: Array  # of the input; white noise has its variance in every bin
    noise: Array  # the estimated noise power, on the same scale
    xi: Array  # the a priori SNR, as a ratio of powers
    gamma: Array  # the a posteriori SNR, likewise
    presence: Array  # the probability of speech
    gain: Array  # as it was applied, between the floor and 1
    derived: tuple[str, ...]  # the estimates that the method doesn't make, worked out from those that it does

    def plot(self, path: str | os.PathLike[str] | None = None, *, overwrite: bool = False) -> "Figure":
        """Draw all six arrays, and save the figure if there is a `path`. Needs the ``plot`` extra."""
        from unhiss.evaluation.report.plotting import draw_analysis, save

        figure = draw_analysis(self.method, vars(self), self.derived)
        if path is not None:
            save(figure, path, overwrite=overwrite)
        return figure

    def __repr__(self) -> str:
        return f"<Analysis by {self.method}: {len(self.times)} frames, {len(self.frequencies)} bins>"


def analyze(audio: ArrayLike, rate: int, method: MethodChoice = None, **options: Any) -> Analysis:
    """Run a method, and return its noise estimate, SNRs, presence probability and gain.

    Parameters
    ----------
    audio : array, (frames,) or (frames, 1)
        One channel. The result takes 24 bytes for each sample.
    rate : int
        Samples per second.
    method, **options
        As for `unhiss.Stream`, but any method will do. For a sequence, or a method that applies no gain
        to each bin, the gain is the output's magnitude over the input's.

    Examples
    --------
    >>> hiss = np.random.default_rng(0).normal(0, 0.1, 48000)
    >>> round(float(analyze(hiss, 16000, "statistical").noise.mean()), 2)
    0.01
    """
    channels = float_channels(audio, "the audio")
    if len(channels) != 1:
        raise InputError(f"analyze takes one channel, and there are {len(channels)}: pass audio[:, 0]")
    if not channels.size:
        raise InputError("the audio has no samples")
    check_format(rate, 1)
    plan = make_plan(Options.of(method, **options), one_pass=True, rate=rate)
    own = trace_gain(plan, int(rate))
    trace = own or trace_outcome(plan, int(rate), channels[0])
    grid = trace.grid
    frames = -(-(channels.shape[1] + grid.delay) // grid.hop)
    found = {name: np.zeros((frames, grid.bins), np.float32) for name in ("power", "gain", *_ESTIMATES)}
    made, at = set(), -trace.lookahead
    for spectrum, estimate in trace.estimates(channels[0]):
        wanted = slice(max(-at, 0), max(frames - at, 0))
        for name, rows in _rows(spectrum, estimate).items():
            made.add(name)
            found[name][max(at, 0) :][: len(rows[wanted])] = rows[wanted]
        at += len(spectrum)
    np.clip(found["gain"], 0, 1, out=found["gain"])
    derived = tuple(name for name in _ESTIMATES if name not in made)
    _derive(found, derived, grid.frames(_NOISE_SMOOTHING_S) | 1)
    np.maximum(found["gain"], trace.floor, out=found["gain"])
    found["power"] /= grid.window_energy
    found["noise"] /= grid.window_energy
    times = ((np.arange(frames) + 1) * grid.hop - len(grid.synthesis) / 2) / grid.rate
    return Analysis(
        plan.name, times, grid.frequencies, derived=derived if own else (*derived, "gain"), **found
    )


def _rows(spectrum: Array, estimate: Estimate) -> dict[str, Array]:
    rows = {
        name: getattr(estimate, name) for name in ("gain", *_ESTIMATES) if getattr(estimate, name) is not None
    }
    # Some methods keep separate values for the real and the imaginary part.
    rows = {name: each.reshape(*spectrum.shape, -1).mean(2) for name, each in rows.items()}
    return {"power": np.abs(spectrum) ** 2, **rows}


def _derive(found: dict[str, Array], missing: tuple[str, ...], smoothing_frames: int) -> None:
    """Fill the gaps by reading the gain as a Wiener gain: the speech's share of the power."""
    noise_share = np.maximum(1 - found["gain"], _LEAST_NOISE_SHARE)
    if "noise" in missing:
        weights = np.full(smoothing_frames, 1 / smoothing_frames)
        found["noise"] = scipy.ndimage.convolve1d(noise_share * found["power"], weights, axis=0)
    if "xi" in missing:
        found["xi"] = found["gain"] / noise_share
    if "gamma" in missing:
        np.divide(found["power"], found["noise"], out=found["gamma"], where=found["noise"] > 0)
    if "presence" in missing:
        # The Gaussian likelihood ratio exp(v) / (1 + xi), with xi as the prior odds of speech.
        share = np.maximum(found["xi"] / (1 + found["xi"]), np.float32(1e-30))
        found["presence"] = scipy.special.expit(np.log(share) + share * found["gamma"])
