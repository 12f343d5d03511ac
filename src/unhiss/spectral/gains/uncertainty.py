"""Rules that allow for speech being absent.

On arrays they use their own `absence`. In a chain a presence model can take its place, and the SNR estimator
feeds back the gain under presence.
"""

from collections.abc import Sequence

import numpy as np

from unhiss.base.samples import Array
from unhiss.errors import InputError
from unhiss.framing import Grid
from unhiss.gain_method import Estimate
from unhiss.settings import dashed_name, setting
from unhiss.spectral.gains.bayesian import LogSpectralAmplitude, SpectralAmplitude
from unhiss.spectral.gains.likelihood import ABSENCE, evidence, posterior
from unhiss.spectral.gains.modes import JointMap
from unhiss.spectral.gains.rule import GainFunction, GainRule, Stage, linear_gain
from unhiss.spectral.gains.users import as_rule

_FLOOR = "the gain where speech is absent"
_FALSE_ALARM = "the cost of an error where speech is absent; a higher one removes more noise, and weak speech"
_LOGARITHMIC_FLOOR_DB = -25.0
_NEVER = 1e-30  # a probability that a cost of 0 still outweighs


class Uncertain(GainRule):
    """Base of the rules that combine a gain under presence with the probability of presence."""

    weighs_presence = True

    absence: float = setting(0.2, f"{ABSENCE}, if there is no presence model", 0, 1)

    steps_per_octave = 16, 16

    @property
    def given_speech(self) -> GainRule:
        raise NotImplementedError

    def weigh(self, estimate: Estimate) -> Array:
        """The gain, from the one under presence and from `presence`, `xi` and `gamma`, in their type."""
        raise NotImplementedError

    def gain(self, xi: Array, gamma: Array) -> Array:
        return self._from(self.given_speech.gain(xi, gamma), xi, gamma)

    def sample(self, xi: Array, gamma: Array) -> Array:
        return self._from(self.given_speech.sample(xi, gamma), xi[:, None], gamma)

    def _from(self, gain: Array, xi: Array, gamma: Array) -> Array:
        presence = posterior(evidence(xi, gamma, self.prior_shape), self.absence)
        return self.weigh(Estimate(xi=xi, gamma=gamma, presence=presence, gain=gain))

    @property
    def prior_shape(self) -> float:
        return self.given_speech.prior_shape

    @property
    def gains_per_bin(self) -> int:
        return self.given_speech.gains_per_bin

    def layers(self, grid: Grid) -> Sequence[GainRule]:
        return self.given_speech.layers(grid)

    def steer(self, grid: Grid) -> Stage | None:
        return self.given_speech.steer(grid)

    def finish(self, grid: Grid) -> Stage | None:
        return self.given_speech.finish(grid)


class WithPresence(Uncertain):
    """Any rule under presence uncertainty: ``gain**order = P G**order + (1 - P) floor**order``.

    A chain with a presence model wraps a plain rule in this.
    """

    citation = SpectralAmplitude.citation

    rule: GainRule | GainFunction = setting(SpectralAmplitude(), "the rule under presence")
    order: float | None = setting(
        None, "1 mixes gains and 0 their logarithms; none takes the rule's order", -4, 4
    )
    floor_db: float | None = setting(
        None, f"{_FLOOR}; none is silence, or -25 for an order below 0.1", -80, 0
    )

    def check(self) -> None:
        if self.given_speech.weighs_presence:
            raise InputError(
                f"the gain rule {dashed_name(type(self.rule))} already weighs presence in its own way, "
                "so a presence model would count it twice: set presence=none, or choose another gain"
            )

    @property
    def given_speech(self) -> GainRule:
        return as_rule(self.rule)

    def weigh(self, estimate: Estimate) -> Array:
        order = self.given_speech.cost_order if self.order is None else self.order
        gain, presence = estimate.gain, like_gain(estimate.presence, estimate.gain)
        # Silence has no logarithm and no negative power, and near order 0 it would outweigh any speech.
        if self.floor_db is None and order >= 0.1:
            return gain * (
                presence if order == 1 else np.maximum(presence, _NEVER ** min(order, 1)) ** (1 / order)
            )
        floor = linear_gain(_LOGARITHMIC_FLOOR_DB if self.floor_db is None else self.floor_db)
        relative = np.maximum(gain, 1e-9 if order < 0 else _NEVER)
        relative *= 1 / floor
        np.log(relative, out=relative)
        if order:
            relative = np.log1p(np.maximum(presence * np.expm1(order * relative), -1 + 1e-7)) / order
        else:
            relative *= presence
        return np.multiply(np.exp(relative, out=relative), floor, out=relative)


class OptimallyModifiedLsa(WithPresence):
    """The log-spectral amplitude under presence uncertainty: ``G**P floor**(1 - P)``."""

    citation = "Cohen & Berdugo (2001), Speech enhancement for non-stationary noise environments"
    short_name = "om-lsa"

    absence: float = 0.5
    rule: GainRule | GainFunction = LogSpectralAmplitude()
    floor_db: float | None = _LOGARITHMIC_FLOOR_DB


class GeneralizedMap(Uncertain):
    """Joint MAP where speech is present and a floor where it is absent, weighted by probability and cost.

    The last step of the derivation, and the likelihood ratio, are our completion of the paper.
    """

    citation = "Momeni & Abutalebi (2014)"
    short_name = "gmap"

    false_alarm_cost: float = setting(2.0, _FALSE_ALARM, 0, 1e4)
    speech_cost: float = setting(
        1.0, "the cost of an error where speech is present; only the ratio matters", 0, 1e4
    )
    floor_db: float = setting(-20.0, _FLOOR, -80, 0)

    given_speech = JointMap()

    def check(self) -> None:
        if not self.false_alarm_cost and not self.speech_cost:
            raise InputError("false_alarm_cost and speech_cost cannot both be 0: every gain would be as good")

    def weigh(self, estimate: Estimate) -> Array:
        share = self.speech_cost / (self.speech_cost + self.false_alarm_cost)
        floor = linear_gain(self.floor_db)
        if share in (0, 1):
            return floor + share * (estimate.gain - floor)
        present = share * estimate.presence
        return floor + present / (present + (1 - share) * (1 - estimate.presence)) * (estimate.gain - floor)


class SimultaneousDetection(Uncertain):
    """Decides whether speech is present and estimates its amplitude, at the lowest risk for both."""

    citation = (
        "Abramson & Cohen (2007), Simultaneous detection and estimation approach for speech enhancement"
    )
    short_name = "sde"

    false_alarm_cost: float = setting(5.0, _FALSE_ALARM, 0.001, 1e4)
    miss_cost: float = setting(1.1, "the cost of an error where speech is missed", 0.001, 1e4)
    floor_db: float = setting(-15.0, _FLOOR, -80, 0)

    given_speech = SpectralAmplitude()

    def weigh(self, estimate: Estimate) -> Array:
        floor, present, absent = linear_gain(self.floor_db), estimate.presence, 1 - estimate.presence
        wiener, excess = estimate.xi / (1 + estimate.xi), estimate.gain - floor
        variance = wiener * (wiener + 1 / np.maximum(estimate.gamma, _NEVER)) - estimate.gain**2
        # Each decision's best gain is the floor plus this share of the excess.
        speech = present / (present + self.false_alarm_cost * absent)
        noise = present / (present + absent / self.miss_cost)
        extra_risk = (1 - self.miss_cost) * present * variance
        extra_risk += absent * excess**2 * (self.false_alarm_cost * speech - noise)
        return floor + excess * (noise + (extra_risk <= 0) * (speech - noise))  # np.where is far slower


def like_gain(values: Array, gain: Array) -> Array:
    """Per-bin values, repeated if the real and imaginary parts have gains of their own."""
    # Several times quicker than np.repeat.
    return values if values.shape == gain.shape else (values * (1 + 1j)).view(values.dtype)
