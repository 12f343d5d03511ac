"""PESQ and STOI, from their usual packages, and the composite measures built on PESQ."""

import math
import warnings
from collections.abc import Callable, Iterator

import numpy as np
import scipy.fft
import soxr

from unhiss.base.samples import Array
from unhiss.errors import InputError, import_extra
from unhiss.evaluation.metrics.pair import Pair, metric, peak, trimmed_mean
from unhiss.evaluation.metrics.prediction import log_likelihood_ratios
from unhiss.evaluation.metrics.ratios import segsnr
from unhiss.evaluation.metrics.spectra import wss

NARROW_BAND, WIDE_BAND = 8_000, 16_000

# The ITU code overruns its arrays at 50 utterances. One takes 0.39 s with its pause, so 19 s always fit.
_PESQ_SAFE_S, _PESQ_LONGEST_S = 19, 60
_PESQ_MOST_UTTERANCES = 42  # by our count, which errs on the high side of its voice detector's
_PESQ_STEP_S, _PESQ_PAUSE_STEPS, _PESQ_BURST_STEPS = 0.004, 50, 35
_STOI_LONGEST_S = 180  # pystoi holds about 2 MB for each second


def _at_pesq_rate(pair: Pair) -> Pair:
    if pair.rate in (NARROW_BAND, WIDE_BAND):
        return pair
    return pair.get(_resampled)


def _resampled(pair: Pair) -> Pair:
    rate = WIDE_BAND if pair.rate > WIDE_BAND else NARROW_BAND
    return Pair(
        soxr.resample(pair.clean, pair.rate, rate), soxr.resample(pair.enhanced, pair.rate, rate), rate
    )


@metric("PESQ")
def pesq(pair: Pair) -> float:
    """PESQ as MOS-LQO: wide-band (ITU-T P.862.2) from 16 kHz up, narrow-band (P.862.1) below.

    Other rates than 8 and 16 kHz are resampled. What is too long for the ITU code is cut at pauses, and the
    pieces' scores are averaged. Needs the ``score`` extra.
    """
    package = import_extra("pesq", "score")
    pair.need_sound()

    def score(piece: Pair) -> float | None:
        mode = "wb" if piece.rate == WIDE_BAND else "nb"
        value = package.pesq(piece.rate, piece.clean, piece.enhanced, mode, package.PesqError.RETURN_VALUES)
        if value == package.PesqError.NO_UTTERANCES_DETECTED:
            return None
        if value == package.PesqError.BUFFER_TOO_SHORT:
            raise InputError("too short: it needs 0.25 s")
        if math.isnan(value):
            raise InputError("the enhanced signal is silent where the reference has speech")
        if value < 0:
            raise InputError(f"the pesq package failed with code {value}")
        return value

    return _mean_over_pieces(_at_pesq_rate(pair), score, _fits_pesq, "PESQ finds no speech in the reference")


@metric("STOI", digits=3)
def stoi(pair: Pair) -> float:
    """Short-time objective intelligibility (Taal et al. 2011), from 0 to 1. Needs the ``score`` extra."""
    return _intelligibility(pair, extended=False)


@metric("ESTOI", digits=3)
def estoi(pair: Pair) -> float:
    """Extended STOI (Jensen & Taal 2016), which also suits noise that moves. Needs the ``score`` extra."""
    return _intelligibility(pair, extended=True)


def _intelligibility(pair: Pair, extended: bool) -> float:
    package = import_extra("pystoi", "score")
    pair.need_sound()

    def score(piece: Pair) -> float | None:
        if len(piece.clean) < 0.1 * piece.rate:  # pystoi fails on less than a frame
            return None
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Not enough STFT frames")
            value = package.stoi(piece.clean, piece.enhanced, piece.rate, extended)
        return None if value == 1e-5 else value  # its stand-in for "too short"

    def fits(clean: Array, rate: int) -> bool:
        return len(clean) <= _STOI_LONGEST_S * rate

    return _mean_over_pieces(pair, score, fits, "too short: it needs 0.4 s of speech")


def _mean_over_pieces(
    pair: Pair, score: Callable[[Pair], float | None], fits: Callable[[Array, int], bool], if_none: str
) -> float:
    pieces = list(_pieces(pair, fits))
    peaks = [peak(piece.clean) for piece in pieces]
    # Both metrics set their own level, and would take a piece of room tone, 40 dB down, for speech.
    heard = [piece for piece, top in zip(pieces, peaks, strict=True) if top > max(peaks) / 100]
    scored = [(value, len(piece.clean)) for piece in heard if (value := score(piece)) is not None]
    if not scored:
        raise InputError(if_none)
    values, lengths = zip(*scored, strict=True)
    return float(np.average(values, weights=lengths))


def _pieces(pair: Pair, fits: Callable[[Array, int], bool]) -> Iterator[Pair]:
    """The pair, halved at the quietest tenth of a second near the middle until every piece fits."""
    if fits(pair.clean, pair.rate):
        yield pair
        return
    step = pair.rate // 10
    start = len(pair.clean) // 2 - 25 * step
    tenths = pair.clean[start : start + 50 * step].reshape(-1, step)
    cut = start + int(np.vecdot(tenths, tenths).argmin()) * step + step // 2
    for half in slice(cut), slice(cut, None):
        yield from _pieces(Pair(pair.clean[half], pair.enhanced[half], pair.rate), fits)


def _fits_pesq(clean: Array, rate: int) -> bool:
    seconds = len(clean) / rate
    return seconds <= _PESQ_SAFE_S or (
        seconds <= _PESQ_LONGEST_S and _most_utterances(clean, rate) <= _PESQ_MOST_UTTERANCES
    )


def _most_utterances(clean: Array, rate: int) -> int:
    """The most bursts between pauses that any threshold finds in the telephone band."""
    size, step = scipy.fft.next_fast_len(len(clean), real=True), round(_PESQ_STEP_S * rate)
    spectrum = scipy.fft.rfft(clean, size)
    spectrum[: 300 * size // rate] = spectrum[3400 * size // rate :] = 0
    steps = scipy.fft.irfft(spectrum, size)[: len(clean) // step * step].reshape(-1, step)
    power = np.vecdot(steps, steps)
    most = 0
    for threshold in power.max() * np.logspace(0, -4.5, 31):
        loud = power > threshold
        held = np.flatnonzero(loud[:-2] & loud[1:-1] & loud[2:])  # like PESQ, pass over clicks
        bursts = np.split(held, 1 + np.flatnonzero(np.diff(held) > _PESQ_PAUSE_STEPS))
        most = max(most, sum(len(each) and int(each[-1] - each[0] >= _PESQ_BURST_STEPS) for each in bursts))
    return most


def raw_pesq(mos_lqo: float) -> float:
    """The narrow-band score before P.862.1's mapping, which older papers report."""
    return (4.6607 - math.log(4 / (mos_lqo - 0.999) - 1)) / 1.4945


def _composite(
    pair: Pair, base: float, *, by_pesq: float, by_wss: float, by_llr: float = 0, by_segsnr: float = 0
) -> float:
    quality = pair.get(pesq.compute)
    pair = _at_pesq_rate(pair)
    if pair.rate == NARROW_BAND:  # the regression was fitted to raw PESQ
        quality = raw_pesq(quality)
    value = base + by_pesq * quality + by_wss * pair.get(wss.compute) + by_segsnr * pair.get(segsnr.compute)
    return min(max(value + by_llr * trimmed_mean(log_likelihood_ratios(pair)), 1), 5)


@metric("CSIG")
def csig(pair: Pair) -> float:
    """Predicted rating of the speech, 1 to 5 (Hu & Loizou 2008). Needs the ``score`` extra."""
    return _composite(pair, 3.093, by_pesq=0.603, by_wss=-0.009, by_llr=-1.029)


@metric("CBAK")
def cbak(pair: Pair) -> float:
    """Predicted rating of the background, 1 to 5 (Hu & Loizou 2008). Needs the ``score`` extra."""
    return _composite(pair, 1.634, by_pesq=0.478, by_wss=-0.007, by_segsnr=0.063)


@metric("COVL")
def covl(pair: Pair) -> float:
    """Predicted overall rating, 1 to 5 (Hu & Loizou 2008). Needs the ``score`` extra."""
    return _composite(pair, 1.594, by_pesq=0.805, by_wss=-0.007, by_llr=-0.512)
