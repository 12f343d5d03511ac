"""Holds a whole enhanced recording in a file, so that its level can be set from all of it."""

from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np

from unhiss.base.samples import Array
from unhiss.finishing import level
from unhiss.finishing.loudness import Meter, integrated
from unhiss.finishing.peaks import Limiter, decibels, highest

TRUE_PEAK_DB = -1.0
_MARGIN_DB = 0.1  # meters differ by about this much
_TOLERANCE_LU, _MOST_TRIES, _MOST_MAKE_UP_DB = 0.08, 5, 12.0
_STEPS_PER_BLOCK = 8


class Master:
    """`spool` takes the float32 samples. Blocks are (channels, frames)."""

    def __init__(self, blocks: Iterable[Array], rate: int, channels: int, spool: IO[bytes]) -> None:
        self._rate, self._channels, self._spool = rate, channels, spool
        meter, self.peak, self.frames = Meter(rate, channels), 0.0, 0
        for block in blocks:
            meter.hear(block)
            self.peak, self.frames = max(self.peak, highest(block)), self.frames + block.shape[1]
            spool.write(np.ascontiguousarray(block.T, np.float32).data)
        self.powers, self.step = meter.powers, meter.step
        self._curve_db = np.zeros(len(self.powers))
        self.gain_db = 0.0
        self.ceiling_db: float | None = None  # of the true peak

    @property
    def lufs(self) -> float | None:
        """Before the limiter."""
        # Gated after the gain, since a quiet recording may lie under the absolute gate.
        return integrated(self.powers * 10 ** ((self._curve_db + self.gain_db) / 10))

    def loudest_s(self, seconds: float) -> float:
        """Where the loudest stretch of this length starts."""
        totals, steps = (
            np.cumsum(self.powers * 10 ** (self._curve_db / 10)),
            round(seconds * self._rate / self.step),
        )
        return int((totals[steps:] - totals[:-steps]).argmax()) * self.step / self._rate

    def even_out(self, is_speech: Array, is_music: Array) -> float:
        """Level the speech, given masks of the meter's steps. Returns the range of the gains in dB."""
        self._curve_db = level.gains_db(self.powers, is_speech, is_music)
        self.peak = max(map(highest, self.blocks()), default=0.0)
        return float(np.ptp(self._curve_db[is_speech])) if is_speech.any() else 0.0

    def reach(self, target_lufs: float, ceiling_db: float = TRUE_PEAK_DB) -> float | None:
        """Find the one gain that gives this loudness after the limiter. Returns the loudness reached."""
        self.ceiling_db = ceiling_db - _MARGIN_DB
        self.gain_db = -decibels(self.peak) if self.peak else 0.0
        for _ in range(2):
            if (found := self.lufs) is None:
                self.gain_db = 0.0
                return None
            self.gain_db += target_lufs - found
        if decibels(self.peak) + self.gain_db < self.ceiling_db - 1:
            return target_lufs
        plain_db, slope, before = self.gain_db, 0.85, None
        for tries_left in reversed(range(_MOST_TRIES)):
            meter = Meter(self._rate, self._channels)
            for block in self.blocks():
                meter.hear(block)
            found = meter.lufs or target_lufs
            if abs(found - target_lufs) < _TOLERANCE_LU or not tries_left:
                break
            if before and self.gain_db != before[0]:
                slope = min(max((found - before[1]) / (self.gain_db - before[0]), 0.15), 1)
            before = self.gain_db, found
            self.gain_db = min(self.gain_db + (target_lufs - found) / slope, plain_db + _MOST_MAKE_UP_DB)
            if abs(found - target_lufs) < 0.4:  # so near that the step cannot miss
                return target_lufs
        return found

    def blocks(self, start_s: float = 0, seconds: float | None = None) -> Iterator[Array]:
        """The finished recording, or a part."""
        first = round(start_s * self._rate)
        scaled = self._scaled(
            first, self.frames if seconds is None else min(first + round(seconds * self._rate), self.frames)
        )
        if self.ceiling_db is None:
            return scaled
        return Limiter(self._rate, 10 ** (self.ceiling_db / 20), true_peak=True)(scaled)

    def _scaled(self, first: int, last: int) -> Iterator[Array]:
        size, gains = _STEPS_PER_BLOCK * self.step, 10 ** ((self._curve_db + self.gain_db) / 20)
        self._spool.seek(4 * self._channels * first)
        for at in range(first, last, size):
            data = self._spool.read(4 * self._channels * min(size, last - at))
            block = np.frombuffer(data, np.float32).reshape(-1, self._channels).T
            step = max(at // self.step - 1, 0)
            near = gains[step : step + _STEPS_PER_BLOCK + 3]
            gain: Any
            if len(near) and np.ptp(near):
                places = (np.arange(at, at + block.shape[1]) / self.step - 0.5) - step
                gain = np.interp(places, np.arange(len(near)), near).astype(np.float32)
            else:
                gain = np.float32(near[0] if len(near) else 10 ** (self.gain_db / 20))
            yield np.multiply(block, gain, order="C")
