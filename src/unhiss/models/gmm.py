"""Speech as a Gaussian mixture."""

import numpy as np

from unhiss.base.samples import Array
from unhiss.framing import Grid
from unhiss.models.file import Model
from unhiss.models.states import MixtureMethod, States, posterior
from unhiss.models.trained import Explain


class Gmm(MixtureMethod):
    """A Wiener filter for each state of a Gaussian mixture of speech, weighted by the state's probability.

    The covariances are diagonal in the DFT, where the paper has full ones in time. Other voices fit the
    model as well as the wanted one, and stay. Sound that isn't speech is filtered as if it were.
    """

    kind = "gmm"
    citation = (
        "Kundu, Chatterjee, Murthy & Sreenivas (2008), GMM based Bayesian approach to speech enhancement"
    )

    def explainer(self, model: Model, band: Grid) -> Explain:
        states = States(model, band, self)
        log_prior = np.log(states.prior, dtype=np.float32)

        def explain(power: Array, tracked: Array) -> Array:
            scores = states.score(power, tracked)
            return states.mean_gain(
                posterior(scores.log_likelihood + log_prior), scores, power, tracked, self.gain
            )

        return explain
