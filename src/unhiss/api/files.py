"""Enhances one file or pipe, block by block."""

import itertools
import math
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from stat import S_ISREG
from typing import Any

import numpy as np

from unhiss.audio import WRITABLE_SUFFIXES, Reader, Sound, open_audio, pipes
from unhiss.audio.formats import FilePath, span
from unhiss.base.failures import FileError, blaming
from unhiss.base.samples import Array
from unhiss.engine.driver import Driver
from unhiss.engine.plan import MethodChoice, Plan, make_plan
from unhiss.errors import IS_AN_INPUT, InputError, shown
from unhiss.spectral.noise import Sample

Progress = Callable[[float, float | None], object]
Stretch = str | tuple[float, float]

# A pipe can be read only once, so all up to the end of its noise sample waits in memory.
_MOST_HELD_SAMPLES = 2**25


@dataclass(frozen=True)
class Result:
    """What `enhance_file` did. `seconds` is the length of the audio; a path of "-" is a pipe."""

    source: Path
    target: Path
    method: str
    rate: int
    channels: int
    seconds: float


def enhance_file(
    source: FilePath,
    target: FilePath | None = None,
    method: MethodChoice | Plan = None,
    *,
    noise: Any = None,
    noise_from: Stretch | None = None,
    residual: bool = False,
    overwrite: bool = False,
    raw: int | str | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Result:
    """Enhance an audio or video file in constant memory, and keep everything else about it.

    Parameters
    ----------
    source, target
        Paths, or "-" for standard input and output. The target's suffix picks its format.
        Without a target, talk.wav gives talk.clean.wav.
    method, **options
        As for `unhiss.enhance`. With "-", the default method is `Stream`'s.
        A `Plan` made once stands for both, and for `noise`.
    noise
        A recording of the noise alone: a file at any rate, an array at the source's rate, or a tracker.
    noise_from
        The stretch of the source that holds only noise, in seconds: (0, 1.5) or "0:1.5".
    residual
        Write what was removed, in place of what was kept.
    overwrite
        Replace the target if it exists. An input is never replaced.
    raw
        The pipe or file is headerless PCM: a rate, or "RATE:CHANNELS:FORMAT" if not mono s16le.
    progress
        Called after each block with the seconds done, and the total or None.

    Raises
    ------
    InputError
        With the file's name and the cause. No partial output is left.
    """
    raw_sound = None if raw is None else pipes.parse_raw(raw)
    if target is None:
        target = default_target(source, residual=residual, raw=raw is not None)
    _protect(target, source, noise)
    noise, stretch = resolve_noise(noise, noise_from)
    with pipes.open_source(source, raw_sound) as reader:
        blocks = reader.blocks()
        if stretch and pipes.is_pipe(source):
            noise, blocks = _sample_ahead(reader, blocks, *stretch)
        elif stretch:
            noise = _sample_of_file(source, raw_sound, *stretch)
        live = pipes.is_standard(source) or pipes.is_standard(target)
        if not isinstance(method, Plan):
            plan = make_plan(method, live=live, rate=reader.rate, noise=noise, **options)
        elif noise is None and not options:
            plan = method
        else:
            raise InputError("a plan already holds its noise sample and options: give no others with it")
        run = _Run(Driver(plan, reader.rate, reader.channels), reader, residual, progress)
        marked = _mark_last(blocks, reader.channels, may_wait=not pipes.is_pipe(source))
        pipes.write_target(target, run.enhance(marked), reader, raw_sound, overwrite=overwrite)
    return Result(
        Path(source), Path(target), plan.name, reader.rate, reader.channels, run.frames / reader.rate
    )


def default_target(source: FilePath, *, residual: bool = False, raw: bool = False) -> Path:
    """talk.clean.mp3 or talk.residual.mp3 for talk.mp3; .wav if the format is only read; - for a pipe."""
    if pipes.is_pipe(source):
        return Path("-")
    path = Path(source)
    kept = path.suffix.lower() in WRITABLE_SUFFIXES or (raw and path.suffix.lower() in pipes.RAW_SUFFIXES)
    return path.parent / f"{path.stem}.{'residual' if residual else 'clean'}{path.suffix if kept else '.wav'}"


def noise_sample(path: FilePath) -> Sample:
    """The tracker for a file that holds only noise. Make it once to use it on many files."""
    with open_audio(path) as reader:
        return _measure(reader, reader.blocks())


def resolve_noise(noise: Any, noise_from: Stretch | None) -> tuple[Any, tuple[float, float] | None]:
    """Check the two ways to give a noise sample. A file becomes its tracker."""
    if noise_from is None:
        return noise_sample(noise) if isinstance(noise, str | os.PathLike) else noise, None
    if noise is not None:
        raise InputError("give one noise sample: --noise or --noise-from, not both")
    return None, _parse_stretch(noise_from)


def _parse_stretch(stretch: Stretch) -> tuple[float, float]:
    """Check a (start, stop) pair of seconds, or read one from "START:STOP"."""
    try:
        start, stop = map(float, stretch.split(":") if isinstance(stretch, str) else stretch)
    except (TypeError, ValueError):
        start = stop = math.nan
    if not 0 <= start < stop < math.inf:
        raise InputError(f"--noise-from takes START:STOP in seconds, such as 0:1.5, not {stretch!r}")
    return start, stop


class _Run:
    """The way of one recording's blocks through a driver."""

    def __init__(self, driver: Driver, reader: Reader, residual: bool, progress: Progress | None) -> None:
        self._driver, self._reader, self._residual, self._progress = driver, reader, residual, progress
        self._unmatched = np.zeros((0, reader.channels), np.float32)
        self.frames = 0

    def enhance(self, blocks: Iterable[tuple[Array, bool]]) -> Iterator[Array]:
        for block, is_last in blocks:
            if self._residual:
                self._unmatched = np.concatenate([self._unmatched, block])
            with blaming(self._reader.name):
                kept = self._driver.push(block.T, is_last)
            yield self._output(kept)
            self.frames += len(block)
            if self._progress:
                done, total = self.frames / self._reader.rate, self._reader.seconds
                self._progress(done, total and max(total, done))

    def _output(self, kept: Array) -> Array:
        if not self._residual:
            return kept.T
        given, self._unmatched = np.split(self._unmatched, [kept.shape[1]])
        return given - kept.T


def _mark_last(blocks: Iterator[Array], channels: int, may_wait: bool) -> Iterator[tuple[Array, bool]]:
    """Reading a block ahead saves the driver a pass, which shows on short clips. A pipe must not wait."""
    held: Array = np.zeros((0, channels), np.float32)
    if may_wait:
        held = next(blocks, held)
        for block in blocks:
            yield held, False
            held = block
    else:
        yield from ((block, False) for block in blocks)
    yield held, True


def _protect(target: FilePath, source: FilePath, noise: Any) -> None:
    """Refuse a target that is an input, by whatever name, link or redirection."""
    written = _identity(target, sys.stdout)
    inputs = [source, noise] if isinstance(noise, str | os.PathLike) else [source]
    if written and written in [_identity(each, sys.stdin) for each in inputs]:
        raise FileError(f"{shown(target)}: {IS_AN_INPUT}")


def _identity(path: FilePath, standard: Any) -> tuple[int, int] | None:
    try:
        status = os.stat(standard.fileno() if pipes.is_standard(path) else path)  # noqa: PTH116
    except (OSError, AttributeError):
        return None
    return (status.st_dev, status.st_ino) if S_ISREG(status.st_mode) else None


def _sample_of_file(source: FilePath, raw: Sound | None, start: float, stop: float) -> Sample:
    with pipes.open_source(source, raw) as reader:
        return _measure(reader, _whole_stretch(span(reader, start, stop), reader.rate, start, stop))


def _sample_ahead(
    reader: Reader, blocks: Iterator[Array], start: float, stop: float
) -> tuple[Sample, Iterator[Array]]:
    """The noise sample from a pipe's first seconds, and its blocks as if none had been read."""
    most_s = _MOST_HELD_SAMPLES // (reader.rate * reader.channels)
    if stop > most_s:
        raise InputError(
            f"on this pipe, --noise-from must end within the first {most_s} s: or use --noise FILE"
        )
    held, count = [np.zeros((0, reader.channels), np.float32)], 0
    for block in blocks:
        held.append(block)
        if (count := count + len(block)) >= stop * reader.rate:
            break
    stretch = np.concatenate(held)[round(start * reader.rate) : round(stop * reader.rate)]
    sample = _measure(reader, _whole_stretch([stretch], reader.rate, start, stop))
    return sample, itertools.chain(held, blocks)


def _whole_stretch(blocks: Iterable[Array], rate: int, start: float, stop: float) -> Iterator[Array]:
    count = 0
    for block in blocks:
        count += len(block)
        yield block
    # Lengths are shown rounded, so allow for a stop that was read off a display.
    if not count or count / rate < stop - start - 0.1:
        raise InputError(f"--noise-from {start:g}:{stop:g} runs past the end of the audio")


def _measure(reader: Reader, blocks: Iterable[Array]) -> Sample:
    with blaming(reader.name):
        return Sample.of_blocks((block.T for block in blocks), reader.rate)
