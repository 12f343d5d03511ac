"""Channel normalisation of features, for recognisers. A fixed filter adds a constant to a log spectrum."""

import math

import numpy as np
from numpy.typing import ArrayLike

from unhiss.base.samples import Array
from unhiss.errors import InputError
from unhiss.spectral.smoothing import RunningMean

_RASTA_SLOPE = 0.1 * np.array([2, 1, 0, -1, -2])


def cepstral_mean_subtraction(
    features: ArrayLike,
    *,
    speech: ArrayLike | None = None,
    memory_s: float | None = None,
    hop_s: float = 0.01,
) -> Array:
    """Take the mean off each coefficient (Atal 1974).

    This removes any channel that is shorter than a frame, and the talker's average spectrum with it.

    Parameters
    ----------
    features : array, (frames, coefficients)
        Cepstra or log spectra.
    speech : bool array, (frames,), optional
        The frames to average over; all by default.
    memory_s : float, optional
        The time constant of a causal, running mean; 2 is usual. By default the mean is over the whole.
    hop_s : float
        The time from frame to frame.

    Returns
    -------
    array
        Of the same shape; float32 if `features` is, else float64.

    Examples
    --------
    >>> cepstral_mean_subtraction([[1.0], [3.0]]).tolist()
    [[-1.0], [1.0]]
    """
    values = _checked(features)
    chosen = np.ones(len(values), bool) if speech is None else np.asarray(speech)
    if chosen.shape != (len(values),) or chosen.dtype != bool:
        raise InputError(
            f"speech must be {len(values)} booleans, one per frame, not {chosen.dtype} {chosen.shape}"
        )
    if not len(values):
        return values.copy()
    if not chosen.any():
        raise InputError("speech marks no frame, so there is no mean to subtract")
    if memory_s is None:
        return (values - values[chosen].mean(0, dtype=float)).astype(values.dtype)
    if not (0 < memory_s < math.inf and 0 < hop_s < math.inf):
        raise InputError(f"memory_s and hop_s must be above 0 and finite, not {memory_s} and {hop_s}")
    # The running mean of a column of ones is the weight so far, which keeps the start from leaning to zero.
    counted = np.column_stack([values[chosen], np.ones(chosen.sum())])
    sums = RunningMean(math.exp(-hop_s / memory_s), np.zeros(counted.shape[1]))(counted)
    means = np.vstack([np.zeros(values.shape[1]), sums[:, :-1] / sums[:, -1:]])
    return (values - means[np.cumsum(chosen)]).astype(values.dtype)


def rasta(features: ArrayLike, *, pole: float = 0.98) -> Array:
    """Band-pass each feature along time (Hermansky & Morgan 1994).

    The filter is 0.1 (2 + z⁻¹ - z⁻³ - 2z⁻⁴) / (1 - pole z⁻¹). It starts as if the first frame had always
    been there, and is two frames late. For additive noise pass ``np.log1p(power / noise_power)``,
    the paper's lin-log form, in place of a plain logarithm.

    Parameters
    ----------
    features : array, (frames, bands)
        Log powers or cepstra, at 100 frames a second.
    pole : float
        From 0 to below 1; a lower one forgets the channel sooner.

    Returns
    -------
    array
        Of the same shape; float32 if `features` is, else float64.

    Examples
    --------
    >>> bool(rasta(np.full((50, 3), 7.0)).any())
    False
    """
    values = _checked(features)
    if not 0 <= pole < 1:
        raise InputError(f"pole must be from 0 to below 1, not {pole}")
    changes = np.pad(np.subtract(values, values[:1], dtype=float), ((4, 0), (0, 0)))
    slope = sum(weight * changes[4 - lag : len(changes) - lag] for lag, weight in enumerate(_RASTA_SLOPE))
    return (RunningMean(pole, np.zeros(values.shape[1]))(np.asarray(slope)) / (1 - pole)).astype(values.dtype)


def _checked(features: ArrayLike) -> Array:
    values = np.asarray(features)
    if values.ndim != 2 or values.dtype.kind not in "fiu":
        raise InputError(
            f"features must be real, with the shape (frames, coefficients), not {values.dtype} {values.shape}"
        )
    if len(bad := np.argwhere(~np.isfinite(values))):
        raise InputError(
            f"frame {bad[0, 0]} of the features is {values[tuple(bad[0])]}: floor powers before the log"
        )
    return values if values.dtype == np.float32 else values.astype(float, copy=False)
