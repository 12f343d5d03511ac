"""The chain: noise, then a priori SNR, then presence, then gain."""

import dataclasses

import numpy as np

from unhiss.base.samples import Array
from unhiss.errors import InputError
from unhiss.framing import Grid
from unhiss.gain_method import Estimate, Estimator, LowDelayMethod
from unhiss.settings import dashed_name, setting
from unhiss.spectral.gains import GainRule, LogSpectralAmplitude, WithPresence
from unhiss.spectral.gains.rule import GainFunction, Stage
from unhiss.spectral.gains.table import look_up, tabulate
from unhiss.spectral.gains.uncertainty import Uncertain
from unhiss.spectral.gains.users import as_rule
from unhiss.spectral.noise import NoiseTracker, SpeechPresence
from unhiss.spectral.power import measure, snr
from unhiss.spectral.presence import Fixed, PresenceModel
from unhiss.spectral.snr import DecisionDirected, SnrEstimator


class Spectral(LowDelayMethod):
    """A chain of any noise tracker, SNR estimator, presence model and gain rule.

    Examples
    --------
    >>> mine = Spectral(snr=DecisionDirected(memory=0.95), gain=lambda xi, gamma: xi / (xi + 2))
    """

    noise: NoiseTracker = setting(SpeechPresence(), "the noise tracker")
    snr: SnrEstimator = setting(DecisionDirected(), "the estimator of the a priori SNR")
    presence: PresenceModel | None = setting(None, "the model of speech presence")
    gain: GainRule | GainFunction = setting(
        LogSpectralAmplitude(), "the gain rule: a function of xi and gamma"
    )

    def check(self) -> None:
        rule = self.applied_rule()
        if self.presence and isinstance(rule, Uncertain) and rule.absence != type(rule).absence:
            raise InputError(
                "gain.absence has no effect beside a presence model, which supplies it: "
                "leave it out, or set presence=none"
            )
        ignores_xi = isinstance(self.gain, GainRule) and not self.presence and not rule.steps_per_octave[0]
        if ignores_xi and self.snr != type(self).snr and not getattr(self.snr, "revises_gamma", False):
            raise InputError(
                f"the gain rule {dashed_name(type(rule))} ignores the a priori SNR, so snr has no effect: "
                "leave it out, add a presence model, or choose a gain such as wiener"
            )

    def applied_rule(self) -> GainRule:
        """The gain as the chain applies it: with a presence model, under presence uncertainty."""
        if self.presence and not isinstance(self.gain, Uncertain):
            return WithPresence(rule=self.gain)
        return as_rule(self.gain)

    def estimator(self, grid: Grid) -> Estimator:
        return Chain(self, grid)


class Chain(Estimator):
    """One channel's state in a `Spectral` method."""

    def __init__(self, settings: Spectral, grid: Grid) -> None:
        rule = settings.applied_rule()
        self.lookahead = settings.snr.lookahead(grid)
        self.table = tabulate(*rule.layers(grid))
        self._track = settings.noise.start(grid)
        self._steer = rule.steer(grid)
        self._estimate_snr = settings.snr.start(grid, self.table)
        # What follows the gain that the SNR estimator feeds back.
        self.last_stages = [finish] if (finish := rule.finish(grid)) else []
        self._gains_per_frame = grid.bins * rule.gains_per_bin
        if isinstance(rule, Uncertain):
            model = settings.presence or Fixed(absence=rule.absence)
            self.last_stages += [model.start(grid, rule.prior_shape), _weigh(rule)]

    def __call__(self, spectrum: Array) -> Estimate:
        power, heard = measure(spectrum)
        noise = self._track(power, heard)
        if heard is None or self.lookahead:
            return self._run(spectrum, power, noise)
        # Digital silence never reaches the stages, so they carry on after a mute where they left off.
        if not heard.any():
            return Estimate(spectrum, power, gain=np.zeros((len(power), self._gains_per_frame), np.float32))
        return _spread(self._run(spectrum[heard], power[heard], noise[heard]), heard)

    def _run(self, spectrum: Array, power: Array, noise: Array) -> Estimate:
        estimate = Estimate(spectrum, power, noise, snr(power, noise))
        if self._steer:
            self._steer(estimate)
        self._estimate_snr(estimate)
        if estimate.gain is None:
            estimate.gain = look_up(self.table, estimate.xi, estimate.gamma, estimate.extra)
        for stage in self.last_stages:
            stage(estimate)
        return estimate


def _weigh(rule: Uncertain) -> Stage:
    def stage(estimate: Estimate) -> None:
        estimate.gain = rule.weigh(estimate)

    return stage


def _spread(estimate: Estimate, heard: Array) -> Estimate:
    """Put the frames with sound back in their places, with zeros between."""
    for field in dataclasses.fields(estimate):
        if (rows := getattr(estimate, field.name)) is not None:
            spread = np.zeros((len(heard), *rows.shape[1:]), rows.dtype)
            spread[heard] = rows
            setattr(estimate, field.name, spread)
    return estimate
