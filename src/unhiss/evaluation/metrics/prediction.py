"""Metrics of the linear-prediction envelope."""

from typing import NamedTuple

import numpy as np

from unhiss.base.samples import Array
from unhiss.evaluation.metrics.pair import EPS, Pair, metric, trimmed_mean


class _Residuals(NamedTuple):
    """Per frame, the energy that a prediction filter leaves."""

    clean: Array  # of the reference, by its own filter
    enhanced: Array  # of the enhanced signal, by its own filter
    crossed: Array  # of the reference, by the enhanced signal's filter


def _residuals(pair: Pair) -> _Residuals:
    pair.need_sound()
    order = 10 if pair.rate < 10_000 else 16
    lags = np.concatenate([_autocorrelation(frames, order) for frames in pair.frames(np.float64)], 1)
    filters = _whitening_filters(lags)
    # a'Ca for a Toeplitz C is the dot product of its lags with the two-sided autocorrelation of a.
    spread = _autocorrelation(filters, order)
    spread[..., 1:] *= 2
    clean, crossed = np.vecdot(lags[0], spread)
    return _Residuals(clean, np.vecdot(lags[1], spread[1]), crossed)


def _autocorrelation(rows: Array, order: int) -> Array:
    size = rows.shape[-1]
    return np.stack([np.vecdot(rows[..., : size - lag], rows[..., lag:]) for lag in range(order + 1)], -1)


def _whitening_filters(lags: Array) -> Array:
    """Levinson-Durbin on all frames at once: (1, -a1, -a2, ...).

    `linear_prediction.levinson` adds a little noise for stability, which would change the published values.
    """
    filters = np.zeros_like(lags)
    filters[..., 0] = 1
    error = lags[..., 0].copy()
    for m in range(1, lags.shape[-1]):
        excess = np.vecdot(filters[..., :m], lags[..., m:0:-1])
        reflection = np.divide(-excess, error, out=np.zeros_like(error), where=error != 0)
        filters[..., : m + 1] += reflection[..., None] * filters[..., m::-1]
        error *= 1 - reflection**2
    return filters


def log_likelihood_ratios(pair: Pair) -> Array:
    """Per frame, and not capped."""
    residuals = pair.get(_residuals)
    # Rounding can take the residual of digital silence to zero or below. The Python ports then use 1000.
    usable = np.sign(residuals.clean) * np.sign(residuals.crossed) > 0
    otherwise = np.where(residuals.crossed == residuals.clean, 1.0, 1000.0)
    return np.log(np.divide(residuals.crossed, residuals.clean, out=otherwise, where=usable))


@metric("LLR", better=-1)
def llr(pair: Pair) -> float:
    """Log-likelihood ratio (Hu & Loizou 2008): frames capped at 2, without the worst 5 %."""
    return trimmed_mean(np.minimum(log_likelihood_ratios(pair), 2))


@metric("IS", better=-1)
def itakura_saito(pair: Pair) -> float:
    """Itakura-Saito distance (Hu & Loizou 2008): frames capped at 100, without the worst 5 %."""
    residuals = pair.get(_residuals)
    clean, enhanced = np.maximum(residuals.clean, EPS), np.maximum(residuals.enhanced, EPS)
    return trimmed_mean(np.minimum(residuals.crossed / enhanced + np.log(enhanced / clean) - 1, 100))
