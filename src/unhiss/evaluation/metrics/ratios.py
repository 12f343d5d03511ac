"""Metrics of the waveform's error."""

import numpy as np

from unhiss.base.samples import Array
from unhiss.evaluation.metrics.pair import EPS, Pair, decibels, metric

SEGMENT_RANGE_DB = (-10, 35)


def _dot(left: Array, right: Array) -> float:
    return float(np.einsum("i,i", left, right, dtype=np.float64))


@metric("SNR", "dB")
def snr(pair: Pair) -> float:
    """Signal-to-noise ratio over the whole signal, in dB. Identical signals give 150."""
    error = pair.enhanced - pair.clean
    return decibels(_dot(pair.clean, pair.clean), _dot(error, error))


@metric("SI-SDR", "dB")
def si_sdr(pair: Pair) -> float:
    """Scale-invariant signal-to-distortion ratio in dB (Le Roux et al. 2019). Means are not removed."""
    pair.need_sound()
    target = pair.clean * (_dot(pair.clean, pair.enhanced) / _dot(pair.clean, pair.clean))
    error = pair.enhanced - target
    return decibels(_dot(target, target), _dot(error, error))


@metric("segSNR", "dB")
def segsnr(pair: Pair) -> float:
    """Segmental SNR in dB (Hu & Loizou 2008): the mean over 30 ms frames, each held within -10 and 35."""
    ratios = []
    for clean, enhanced in pair.frames():
        error = clean - enhanced
        ratios.append(np.vecdot(clean, clean) / (np.vecdot(error, error) + EPS))
    return np.clip(10 * np.log10(np.concatenate(ratios, dtype=float) + EPS), *SEGMENT_RANGE_DB).mean()
