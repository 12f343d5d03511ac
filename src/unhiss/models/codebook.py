"""Speech and noise as entries in codebooks of all-pole envelopes."""

from typing import Literal

import numpy as np

from unhiss.base.samples import Array
from unhiss.framing import Grid
from unhiss.models.file import Model
from unhiss.models.states import StateMethod, States, posterior
from unhiss.models.trained import Explain
from unhiss.settings import setting
from unhiss.spectral.power import TINY


class Codebook(StateMethod):
    """A Wiener filter from the all-pole envelopes, of speech and of noise, that best explain each frame.

    The envelopes are smooth, so noise stays between the harmonics. Frames are judged alone, so the rest
    flutters, and more so with ``estimate="ml"``. Other voices stay.
    """

    kind = "codebook"
    citation = "Srinivasan, Samuelsson & Kleijn (2006, 2007), Codebook-based Bayesian speech enhancement"

    estimate: Literal["bayesian", "ml"] = setting(
        "bayesian", "average over all pairs of envelopes, or take the likeliest"
    )

    def explainer(self, model: Model, band: Grid) -> Explain:
        states = States(model, band, self)
        log_prior = np.log(states.prior, dtype=np.float32)

        def explain(power: Array, tracked: Array) -> Array:
            scores = states.score(power, tracked)
            fit = scores.log_likelihood
            if self.estimate == "ml":
                weights = posterior(np.where(fit < fit.max((1, 2), keepdims=True), -np.inf, fit))
            else:
                weights = posterior(fit + log_prior)
            speech = states.mean_speech(weights, scores)
            return speech / (speech + states.mean_noise(weights, scores, tracked) + TINY)

        return explain
