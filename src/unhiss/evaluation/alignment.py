"""Whether a recording lines up with its reference, sample for sample."""

from typing import Literal, NamedTuple

import numpy as np
import scipy.fft

from unhiss.base.samples import Array
from unhiss.errors import InputError
from unhiss.evaluation.metrics.pair import float_channels, peak

ShiftPolicy = Literal["refuse", "undo", "ignore"]

_SEARCH_S = 20
_WHITENING = 0.8  # without it, the phase of a high-pass filter would pass for a shift
_LEAST_LIKENESS = 0.1  # squared correlation; below it, as for a vocoder, the best lag is chance
_PIECE_S, _MOST_PIECES = 0.5, 80
_CLEAR_LIKENESS = 0.4  # in a short piece, where chance and echoes reach further
_SPARE_S = 0.1  # tools that work in frames drop or pad this much at the end


class LinedUp(NamedTuple):
    """Two (frames, channels) arrays of one shape, and what was done to make them so."""

    clean: Array
    enhanced: Array
    notes: list[str]


def find_shift(clean: Array, enhanced: Array, rate: int, least_likeness: float = _LEAST_LIKENESS) -> int:
    """How many samples `enhanced` is late, for one channel. 0 unless that fits the waveform better."""
    start = max(int(np.argmax(np.abs(clean) > peak(clean) / 10)) - 2 * rate, 0)
    clean, enhanced = (each[start : start + _SEARCH_S * rate] for each in (clean, enhanced))
    if not (clean.any() and enhanced.any()):
        return 0
    clean, enhanced = (
        each / np.sqrt(np.square(each, dtype=float).sum()).item() for each in (clean, enhanced)
    )
    size = scipy.fft.next_fast_len(len(clean) + len(enhanced), real=True)
    cross = scipy.fft.rfft(enhanced, size) * scipy.fft.rfft(clean, size).conj()
    strength = np.abs(cross)
    whitened = cross / (strength + 1e-4 * strength.mean()) ** _WHITENING
    lag = int(np.abs(scipy.fft.irfft(whitened, size)).argmax())
    if not lag:
        return 0
    likeness = scipy.fft.irfft(cross, size) ** 2
    if likeness[lag] <= max(likeness[0], least_likeness):
        return 0
    return lag if lag < len(enhanced) else lag - size


def line_up(
    clean: Array, clean_rate: int, enhanced: Array, rate: int, shifts: ShiftPolicy = "refuse"
) -> LinedUp:
    """Check a (frames, channels) recording against its reference, and trim a small difference in length."""
    if rate != clean_rate:
        raise InputError(f"its rate is {rate} Hz, and the reference's is {clean_rate} Hz")
    if enhanced.shape[1] != clean.shape[1]:
        raise InputError(f"its channel count is {enhanced.shape[1]}, and the reference's is {clean.shape[1]}")
    if not (len(clean) and len(enhanced)):
        raise InputError(f"{'it' if len(clean) else 'the reference'} has no samples")
    references, signals = float_channels(clean, "the reference"), float_channels(enhanced, "the recording")
    loudest = np.einsum("ij,ij->i", references, references).argmax()
    shift = 0 if shifts == "ignore" else find_shift(references[loudest], signals[loudest], rate)
    notes = []
    if shift:
        amount = _in_words(shift, rate)
        if shifts == "refuse":
            raise InputError(f"it is shifted in time, {amount}: pass --shifts undo to line it up")
        notes.append(f"it was {amount}, and that shift was undone")
    gap = abs(len(enhanced) - len(clean))
    if gap > _SPARE_S * rate + abs(shift):
        raise InputError(
            f"its length is {len(enhanced) / rate:.2f} s, and the reference's is {len(clean) / rate:.2f} s"
        )
    if gap and not shift:
        notes.append(f"its length and the reference's differ by {gap} samples, so the longer one was trimmed")
    early, late = max(-shift, 0), max(shift, 0)
    length = min(len(clean) - early, len(enhanced) - late)
    in_clean, in_enhanced = slice(early, early + length), slice(late, late + length)
    if shifts != "ignore":
        _refuse_slips(references[:, in_clean], signals[:, in_enhanced], rate)
    return LinedUp(clean[in_clean], enhanced[in_enhanced], notes)


def _refuse_slips(references: Array, signals: Array, rate: int) -> None:
    """Look for a shift that only a part has, as after dropped samples or with two clocks, or one channel."""
    size, length = round(_PIECE_S * rate), references.shape[1]
    starts = np.linspace(0, max(length - size, 0), min(-(-length // size), _MOST_PIECES)).astype(int)
    for start in starts:
        for channel, both in enumerate(zip(references, signals, strict=True)):
            clean, enhanced = (each[start : start + size] for each in both)
            if _likeness(clean, enhanced) < _CLEAR_LIKENESS / 2 and (
                slip := find_shift(clean, enhanced, rate, _CLEAR_LIKENESS)
            ):
                part = f"channel {channel + 1}" if len(signals) > 1 else "it"
                raise InputError(
                    f"it is shifted in part: near {(start + len(clean) / 2) / rate:.1f} s, {part} is "
                    f"{_in_words(slip, rate)}; pass --shifts ignore to score it as it is"
                )


def _likeness(clean: Array, enhanced: Array) -> float:
    both = np.array([clean, enhanced], float)
    (own, shared), (_, other) = both @ both.T
    return shared**2 / (own * other + 1e-300)


def _in_words(shift: int, rate: int) -> str:
    samples = "1 sample" if abs(shift) == 1 else f"{abs(shift)} samples"
    return f"{samples} ({1000 * abs(shift) / rate:.2f} ms) {'late' if shift > 0 else 'early'}"
