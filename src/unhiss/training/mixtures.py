"""EM for Gaussian mixtures and hidden Markov models of power spectra.

A state is a spectral shape whose level is free in every frame, as it is when the model is used.
No library has this emission. A mixture is the case of chains that are one frame long.
"""

from collections.abc import Iterator

import numpy as np

from unhiss.base import linear_prediction
from unhiss.base.samples import Array
from unhiss.models.file import Source

_UNSEEN = 0.01  # the count that every state and transition starts with


def improve(start: Source, chains: Array, order: int | None = None) -> Iterator[tuple[Source, float]]:
    """Yield ever better models of (chains, frames, bins) power, with the log-likelihood before each.

    A source with transitions gets Baum-Welch. With an `order`, the states are all-pole spectra.
    """
    source = start
    power = chains.reshape(-1, chains.shape[-1])
    counts = np.r_[0.5, np.ones(power.shape[1] - 2), 0.5].astype(power.dtype)  # the real bins count half
    while True:
        spectra = source.spectra.astype(power.dtype)
        level = power @ (counts / counts.sum() / spectra).T
        log_likelihood = -counts.sum() * (np.log(level, dtype=float) + 1) - np.log(spectra) @ counts
        best = log_likelihood.max(1, keepdims=True)
        likelihood = np.exp(np.maximum(log_likelihood - best, -100)).reshape(*chains.shape[:2], -1)
        weights, moves, log_total = forward_backward(likelihood, source.prior, source.transitions)
        shares = np.maximum(weights.reshape(level.shape), 1e-20)
        spectra = (shares / level).astype(power.dtype).T @ power / shares.sum(0)[:, None]
        if order:
            spectra = linear_prediction.envelope(*linear_prediction.fit(spectra, order), power.shape[1])
        transitions = None if source.transitions is None else _probabilities(moves)
        source = Source(spectra, _probabilities(shares.sum(0)), transitions)
        yield source, (log_total + best.sum()) / len(power)


def forward_backward(
    likelihood: Array, prior: Array, transitions: Array | None
) -> tuple[Array, Array, float]:
    """For (chains, frames, states): each state's posterior, the expected moves, and the log-likelihood."""
    states = len(prior)
    moving = np.tile(prior, (states, 1)) if transitions is None else transitions
    forward, totals = np.empty_like(likelihood), np.empty((*likelihood.shape[:2], 1))
    for t in range(likelihood.shape[1]):
        joint = (forward[:, t - 1] @ moving if t else prior) * likelihood[:, t]
        totals[:, t] = joint.sum(1, keepdims=True)
        forward[:, t] = joint / totals[:, t]
    backward, moves = np.ones_like(likelihood), np.zeros((states, states))
    for t in range(likelihood.shape[1] - 1, 0, -1):
        ahead = backward[:, t] * likelihood[:, t] / totals[:, t]
        moves += forward[:, t - 1].T @ ahead
        backward[:, t - 1] = ahead @ moving.T
    return forward * backward, moves * moving, float(np.log(totals).sum())


def _probabilities(counts: Array) -> Array:
    return (counts + _UNSEEN) / (counts + _UNSEEN).sum(-1, keepdims=True)
