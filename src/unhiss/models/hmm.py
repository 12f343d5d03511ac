"""Speech, and optionally noise, as hidden Markov models with all-pole states."""

from typing import Literal

import numpy as np

from unhiss.base.samples import Array
from unhiss.framing import Delay, Grid
from unhiss.models.file import Model
from unhiss.models.states import MixtureMethod, Scores, States, posterior
from unhiss.models.trained import Explain
from unhiss.settings import setting
from unhiss.spectral.power import TINY

_SWITCH = 0.1  # the chance, per frame, that the noise state is drawn afresh, the tracked noise included


class Hmm(MixtureMethod):
    """A Wiener filter for each state of a hidden Markov model of speech, with the level adapted per frame.

    All-pole states leave noise between the harmonics, and a wrong state applies a wrong filter. The MAP
    estimate commits to fewer states than the MMSE one, and so flutters more. Other voices stay.
    """

    kind = "hmm"
    citation = "Ephraim (1992), Statistical-model-based speech enhancement systems"

    estimate: Literal["mmse", "map"] = setting("mmse", "the mean of the speech, or its likeliest value")
    map_iterations: int = setting(3, "steps of the MAP iteration, which starts from the mean", 1, 100)
    lookahead_s: float = setting(0.0, "how far the backward pass looks ahead; only 0 is causal", 0, 1)

    def lookahead(self, grid: Grid) -> int:
        return grid.frames(self.lookahead_s) if self.lookahead_s else 0

    def explainer(self, model: Model, band: Grid) -> Explain:
        states, lag = States(model, band, self), self.lookahead(band)
        assert model.speech.transitions is not None
        chain = MarkovChain(states.prior, _noise_transitions(model, states), model.speech.transitions, lag)
        waits = [Delay(lag, 1) for _ in range(5)]

        def explain(power: Array, tracked: Array) -> Array:
            scores = states.score(power, tracked)
            likelihood = posterior(scores.log_likelihood)
            context = chain(likelihood)
            likelihood, power, tracked, *levels = (
                wait(rows)
                for wait, rows in zip(waits, (likelihood, power, tracked, *scores[1:]), strict=True)
            )
            scores = Scores(np.log(likelihood), *levels)
            weights = posterior(scores.log_likelihood + np.log(context))
            gain = states.mean_gain(weights, scores, power, tracked, self.gain)
            if self.estimate == "map":
                noise = states.mean_noise(weights, scores, tracked)
                level = (weights * scores.speech_level).sum(1, dtype=float) / weights.sum(1) + TINY
                prior, counts = context.sum(1), states.bin_weights(power, tracked)
                for _ in range(self.map_iterations):
                    gain = map_step(gain, power, noise, states.speech, level, prior, counts)
            return gain

        return explain


class MarkovChain:
    """Independent chains of noise and speech. Probabilities are (frames, noise states, speech states)."""

    def __init__(self, prior: Array, noise_transitions: Array, speech_transitions: Array, lag: int) -> None:
        self._noise, self._speech, self._lag = noise_transitions, speech_transitions, lag
        self._predicted = prior
        self._wait = Delay(lag, 1)
        self._recent = np.ones((lag, *prior.shape))

    def __call__(self, likelihood: Array) -> Array:
        """For the frames `lag` earlier: each state's probability, up to a factor, given the other frames."""
        predicted = np.empty(likelihood.shape)
        for t, frame in enumerate(likelihood):
            predicted[t] = self._predicted
            joint = self._noise.T @ (self._predicted * frame) @ self._speech
            self._predicted = joint / joint.sum()
        known = np.concatenate([self._recent, likelihood])
        self._recent = known[len(likelihood) :].copy()
        backward = np.ones(likelihood.shape)
        for ahead in range(self._lag, 0, -1):
            backward = self._noise @ (backward * known[ahead : ahead + len(likelihood)]) @ self._speech.T
            backward /= backward.max((1, 2), keepdims=True)
        return self._wait(predicted) * backward


def map_step(
    gain: Array, power: Array, noise: Array, spectra: Array, level: Array, prior: Array, counts: Array
) -> Array:
    """One EM step: weigh the states as if the estimate were clean speech, then G = 1 / Σ (Pr(j) / W_j).

    `level` and `prior` are (frames, states); `counts` weighs each bin's log-likelihood.
    """
    inverse = 1 / spectra.astype(float)
    misfit = (counts * gain**2 * power) @ inverse.T / level
    misfit += counts @ np.log(spectra).T + counts.sum(1, keepdims=True) * np.log(level)
    log_weights = np.log(prior) - misfit
    weights = np.exp(log_weights - log_weights.max(1, keepdims=True))
    weights /= weights.sum(1, keepdims=True)
    return 1 / (1 + noise * ((weights / level) @ inverse))


def _noise_transitions(model: Model, states: States) -> Array:
    within = np.eye(len(states.noise_prior))
    if model.noise:
        within[1:, 1:] = model.noise.transitions
    return (1 - _SWITCH) * within + _SWITCH * states.noise_prior
