"""Writes an enhanced recording at the right level: as loud as was asked, and never clipped."""

import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from unhiss.api.file_options import FileOptions
from unhiss.audio import Reader, open_audio, pipes
from unhiss.audio.formats import FilePath, not_kept, stored_as
from unhiss.base.failures import blaming
from unhiss.base.samples import Array
from unhiss.base.staging import PARTIAL_PREFIX, scratch, staged
from unhiss.engine.recording import Recording
from unhiss.finishing.loudness import Meter
from unhiss.finishing.master import TRUE_PEAK_DB, Master
from unhiss.finishing.peaks import Limiter, PeakMeter, decibels

_IN_MEMORY_BYTES = 2**24
_LOSSY_CEILING = 0.89  # a decoder overshoots
_BRIEF_DB = 1.0  # a larger overshoot is no job for the limiter, where the whole can be turned down
_SAMPLED_S, _MOST_ENCODINGS, _TOLERANCE_LU = 30, 4, 0.2


class Finish(ExitStack):
    """Entering claims the target, which appears on leaving. Blocks are (channels, frames)."""

    def __init__(self, target: FilePath, source: Reader, options: FileOptions, overwrite: bool) -> None:
        super().__init__()
        self._target, self._source, self._raw, self._overwrite = target, source, options.raw, overwrite
        self._delivery = options.delivery(source.sound)
        self.sound = self._delivery.sound
        self.notes: list[str] = []

    def __enter__(self) -> Finish:
        is_pipe = pipes.is_pipe(self._target)
        self._suffix = ".wav" if is_pipe else Path(self._target).suffix.lower()
        with blaming(self._target, "write"):
            is_raw = self._raw and (is_pipe or pipes.is_headerless(self._target))
            self._encoding = (
                self._raw.encoding
                if self._raw and is_raw
                else stored_as(self._suffix, self._delivery, self._source)
            )
        self._partial = (
            None if is_pipe else self.enter_context(staged(self._target, overwrite=self._overwrite))
        )
        return self

    def write(self, recording: Recording, blocks: Iterable[Array]) -> None:
        self._write(recording, blocks)
        if self._partial and not (self._raw and pipes.is_headerless(self._target)):
            with blaming(self._target, "write"):
                if lost := not_kept(self._source, self._delivery, self._partial, self._suffix):
                    self.notes.append(
                        f"Not kept, since {self._suffix} has no place for it: {'; '.join(lost)}."
                    )

    def _write(self, recording: Recording, blocks: Iterable[Array]) -> None:
        plan, own = recording.plan, self._source.sound
        can_clip = not self._encoding or self._encoding.kind != "float"
        may_be_hot = any(method.repairs for method in plan.methods) or (
            own.encoding and own.encoding.kind == "float"
        )
        if not (plan.level or plan.loudness is not None or (can_clip and may_be_hot and self._partial)):
            is_copy = (
                plan.max_attenuation_db == 0
                and own.encoding == self._encoding
                and own.rate == self.sound.rate
            )
            return self._put(blocks) if is_copy or not can_clip else self._put_limited(blocks)

        folder = str(self._partial.parent) if self._partial else None
        spool = self.enter_context(
            tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, prefix=PARTIAL_PREFIX, dir=folder)  # noqa: SIM115
        )
        with blaming(self._target, "write"):
            master, reached = recording.master(blocks, self.sound.rate, self.sound.channels, spool)
        if plan.loudness is not None and reached is not None:
            if self._encoding:
                self._put(master.blocks())
            else:
                reached = self._put_lossy(master, plan.loudness)
            before = "" if recording.input_lufs is None else f"{recording.input_lufs:.1f} LUFS before, "
            self.notes.append(
                f"Loudness: {before}{reached:.1f} LUFS now, with true peaks under {TRUE_PEAK_DB:g} dB."
            )
        elif can_clip:
            if (over_db := decibels(master.peak / self._ceiling)) > _BRIEF_DB:
                master.gain_db = -over_db
                self.notes.append(f"Turned the whole down by {over_db:.1f} dB, so that its peaks don't clip.")
            self._put_limited(master.blocks())
        else:
            self._put(master.blocks())

    @property
    def _ceiling(self) -> float:
        return min(self._encoding.highest_unclipped, 0.998) if self._encoding else _LOSSY_CEILING

    def _put_limited(self, blocks: Iterable[Array]) -> None:
        limiter = Limiter(self.sound.rate, self._ceiling, true_peak=False, may_wait=bool(self._partial))
        self._put(limiter(blocks))
        if limiter.deepest_db >= 0.05:
            self.notes.append(
                f"Limited brief peaks by up to {limiter.deepest_db:.1f} dB, so that they don't clip."
            )

    def _put(self, blocks: Iterable[Array], path: Path | None = None) -> None:
        frames = (block.T for block in blocks)
        pipes.write_target(
            self._target, path or self._partial, frames, self._delivery, self._source, self._raw
        )

    def _put_lossy(self, master: Master, target_lufs: float) -> float:
        """A codec moves loudness and peaks, so its output is measured, and made again if it misses.

        A loud excerpt shows beforehand what the codec does, which mostly saves a second encoding.
        """
        assert self._partial
        aim_lufs, ceiling_db = target_lufs, TRUE_PEAK_DB - 0.5
        if master.frames > 4 * _SAMPLED_S * self.sound.rate and not self._source.has_picture:
            start_s = master.loudest_s(_SAMPLED_S)
            meter = Meter(self.sound.rate, self.sound.channels)
            for block in master.blocks(start_s, _SAMPLED_S):
                meter.hear(block)
            with scratch(self._partial.parent) as trial:
                self._put(master.blocks(start_s, _SAMPLED_S), trial)
                lufs, peak_db = self._measure(trial)
            aim_lufs += (meter.lufs or lufs) - lufs
            # The whole has more peaks than the excerpt, and so a higher one.
            ceiling_db -= 1.5 * max(peak_db + (aim_lufs - target_lufs) - TRUE_PEAK_DB, 0)
        for _ in range(_MOST_ENCODINGS):
            expected = master.reach(aim_lufs, ceiling_db) or aim_lufs
            self._put(master.blocks())
            lufs, peak_db = self._measure(self._partial)
            miss_lu = target_lufs - lufs
            is_as_loud_as_can_be = abs(miss_lu) < _TOLERANCE_LU or expected < aim_lufs - _TOLERANCE_LU
            if peak_db < TRUE_PEAK_DB - 0.05 and is_as_loud_as_can_be:
                break
            aim_lufs, ceiling_db = aim_lufs + miss_lu, ceiling_db - 1.3 * max(peak_db - TRUE_PEAK_DB + 0.3, 0)
        return lufs

    def _measure(self, path: Path) -> tuple[float, float]:
        """The loudness and the true peak of the track that was just written."""
        with blaming(self._target, instead_of=path), open_audio(path) as first:
            track = self._source.track_number if first.track_count > 1 else None
        with blaming(self._target, instead_of=path), open_audio(path, track) as reader:
            meter, peaks = Meter(reader.rate, reader.channels), PeakMeter(reader.channels)
            for block in reader.blocks():
                meter.hear(block.T)
                peaks.hear(block.T)
        return meter.lufs or -np.inf, decibels(peaks.finish())
