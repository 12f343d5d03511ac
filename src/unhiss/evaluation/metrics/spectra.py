"""Metrics of the short-time spectrum."""

import functools
from typing import NamedTuple

import numpy as np
import scipy.fft

from unhiss.base.samples import Array
from unhiss.evaluation.metrics.pair import EPS, Pair, metric, trimmed_mean
from unhiss.evaluation.metrics.ratios import SEGMENT_RANGE_DB

# A band's centre is that of the one before plus its width. WSS branches on the sign of each slope,
# so agreeing with published values takes these very digits, and float64.
_WIDTHS_HZ = (
    *(70, 70, 70, 70, 70, 70, 70, 77.3724, 86.0056, 95.3398, 105.411, 116.256, 127.914, 140.423),
    *(153.823, 168.154, 183.457, 199.776, 217.153, 235.631, 255.255, 276.072, 298.126, 321.465, 346.136),
)
_BANDS = len(_WIDTHS_HZ)
_LSD_RANGE_DB = 50


class _Bands(NamedTuple):
    power: Array  # (clean and enhanced, frames, bands)
    share: Array  # the same for magnitudes, as a share of the frame's sum


@functools.lru_cache(maxsize=16)
def _critical_filters(rate: int, fft_size: int) -> Array:
    """Klatt's Gaussian filters of equal area, (bins, bands). They end near 3.8 kHz at every rate."""
    bins = np.arange(fft_size // 2)
    filters = np.empty((len(bins), _BANDS))
    centre_hz = 50.0
    for band, width_hz in enumerate(_WIDTHS_HZ):
        centre, width = int(centre_hz * fft_size / rate), width_hz * fft_size / rate
        filters[:, band] = 70 / width_hz * np.exp(-11 * ((bins - centre) / width) ** 2)
        centre_hz += width_hz
    filters[filters <= np.exp(-30 / 4.606)] = 0
    return filters[: np.flatnonzero(filters[:, -1])[-1] + 1]


def _bands(pair: Pair) -> _Bands:
    pair.need_sound()
    fft_size = 1 << (2 * pair.frame_size - 1).bit_length()
    filters = _critical_filters(pair.rate, fft_size)
    powers, shares = [], []
    for frames in pair.frames(np.float64, padded_to=fft_size):
        magnitude = np.abs(scipy.fft.rfft(frames))
        covered = magnitude[..., : len(filters)]
        powers.append(covered**2 @ filters)
        shares.append(
            covered @ filters / magnitude[..., :-1].sum(-1, keepdims=True)
        )  # without the Nyquist bin
    return _Bands(np.concatenate(powers, 1), np.concatenate(shares, 1))


@metric("fwSNRseg", "dB")
def fwsegsnr(pair: Pair) -> float:
    """Frequency-weighted segmental SNR in dB (Hu & Loizou 2008), over 25 critical bands."""
    clean, enhanced = pair.get(_bands).share
    band_snr = 10 * np.log10(clean**2 / np.maximum((clean - enhanced) ** 2, EPS))
    return np.clip(np.average(band_snr, 1, clean**0.2), *SEGMENT_RANGE_DB).mean()


@metric("WSS", better=-1, digits=1)
def wss(pair: Pair) -> float:
    """Weighted spectral slope distance (Klatt 1982), without the worst 5 % of frames."""
    level = 10 * np.log10(np.maximum(pair.get(_bands).power, 1e-10))
    slope, own = np.diff(level), level[..., :-1]
    weight = 20 / (20 + level.max(-1, keepdims=True) - own) / (1 + _uphill_peaks(level) - own)
    return trimmed_mean(np.average((slope[0] - slope[1]) ** 2, 1, weight.sum(0)))


def _uphill_peaks(level: Array) -> Array:
    """For each band but the last, the level of the peak that going uphill leads to."""
    rising = np.diff(level) > 0
    band = np.arange(_BANDS - 1, dtype=np.int8)
    next_fall = np.minimum.accumulate(np.where(rising, _BANDS - 1, band)[..., ::-1], -1)[..., ::-1]
    last_rise = np.maximum.accumulate(np.where(rising, band, -1), -1)
    # Upwards, the reference code stops one band short of the peak, and published values include that.
    return np.take_along_axis(level, np.where(rising, next_fall - 1, last_rise + 1), -1)


@metric("LSD", "dB", better=-1)
def lsd(pair: Pair) -> float:
    """Log-spectral distance in dB: 30 ms frames, half overlapping, floored 50 dB under the clean peak."""
    blocks = [np.abs(scipy.fft.rfft(frames)) for frames in pair.frames(every=2)]
    floor = max(block[0].max() for block in blocks) * 10 ** (-_LSD_RANGE_DB / 20)
    distances = []
    for block in blocks:
        difference = np.log(np.divide(*np.maximum(block, floor)))
        distances.append(np.sqrt(np.vecdot(difference, difference) / difference.shape[1]))
    return 20 / np.log(10) * np.concatenate(distances).mean(dtype=np.float64)
