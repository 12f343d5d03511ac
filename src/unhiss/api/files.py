"""Enhances one file or pipe, block by block."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, Literal

import numpy as np

from unhiss.api.delivering import Finish
from unhiss.api.file_options import FileOptions
from unhiss.audio import Reader, pipes
from unhiss.audio.formats import FilePath, span
from unhiss.audio.resampling import resample
from unhiss.base.failures import blaming
from unhiss.base.protection import refuse_inputs
from unhiss.base.samples import Array
from unhiss.base.staging import scratch, staged
from unhiss.base.threads import ahead, check_jobs, usable_cores
from unhiss.base.times import Stretch, clock
from unhiss.engine import noise_samples
from unhiss.engine.blending import Queue
from unhiss.engine.options import MethodChoice, Music, NoiseChoice, Options, Preset, Voices
from unhiss.engine.plan import Plan, is_noise_file
from unhiss.engine.recording import Recording
from unhiss.errors import InputError
from unhiss.survey import estimates

Progress = Callable[[float, float | None], object]

_WORTH_THREADS_S = 10


@dataclasses.dataclass(frozen=True)
class Result:
    """What `enhance_file` did. A path of "-" is a pipe."""

    source: Path
    target: Path
    method: str
    rate: int
    channels: int
    seconds: float
    notes: tuple[str, ...] = ()  # what was found, changed or not kept, as sentences
    music: tuple[Stretch, ...] = ()  # the seconds of foreground music that passed untouched
    removed_db: float | None = None  # how far the energy of the whole fell, before any change of level
    speech_share: float | None = None  # these two are known if the file was searched for music
    snr_db: float | None = None


def enhance_file(
    source: FilePath,
    target: FilePath | None = None,
    method: MethodChoice = None,
    *,
    max_attenuation_db: float | None = None,
    noise: NoiseChoice = None,
    latency_ms: float | None = None,
    independent_channels: bool = False,
    voices: Voices = "all",
    music: Music | None = None,
    level: bool | None = None,
    loudness: float | None = None,
    preset: Preset | None = None,
    noise_from: str | Stretch | None = None,
    residual: bool = False,
    raw: int | str | None = None,
    track: int | Literal["all"] | None = None,
    start: float | str | None = None,
    stop: float | str | None = None,
    format: str | None = None,
    rate: int | None = None,
    mono: bool = False,
    bits: Literal[8, 16, 24, 32] | None = None,
    bitrate: float | None = None,
    overwrite: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Result:
    """Enhance an audio or video file in constant memory, and keep everything else about it.

    Parameters
    ----------
    source, target
        Paths, or "-" for standard input and output. The target's suffix picks its format.
        Without a target, talk.wav gives talk.clean.wav.
    method, max_attenuation_db, noise, latency_ms, independent_channels, voices, **settings
        As for `enhance`. With a pipe, the default method is `Stream`'s.
    music, level, loudness, preset
        As for `enhance`. They need a source that is a file.
    noise_from
        The stretch of the source that holds only noise, in seconds: (0, 1.5) or "0:1.5".
    residual
        Write what was removed, in place of what was kept.
    raw
        The pipe or file is headerless PCM: a rate, or "RATE:CHANNELS:FORMAT" if not mono s16le.
    track
        Which audio track to enhance, counted from 1, or "all". The default is the one that players choose.
    start, stop
        Keep only this part: seconds, or text such as "1:30".
    format
        The suffix of a default target, such as "mp3".
    rate, mono, bits, bitrate
        The output's rate in Hz, whether its channels are mixed into one, the bits of a lossless sample
        (32 is float), and the kbit/s of a lossy format. The defaults are the source's.
    overwrite
        Replace the target if it exists. An input is never replaced.
    jobs
        How many cores a long file may use: by default all. The samples are the same for any number.
    progress
        Called after each block with the seconds done, and the total or None.

    Raises
    ------
    InputError
        With the file's name and the cause. No partial output is left.
    """
    return enhance_one(
        source, target, Options.among(locals()), FileOptions.among(locals()), overwrite, jobs, progress
    )


def enhance_one(
    source: FilePath,
    target: FilePath | None,
    options: Options,
    file_options: FileOptions,
    overwrite: bool,
    jobs: int | None,
    progress: Progress | None,
) -> Result:
    check_jobs(jobs)
    target = file_options.default_target(source) if target is None else target
    if file_options.format not in (None, ".wav" if pipes.is_pipe(target) else Path(target).suffix.lower()):
        raise InputError(
            f"{target}: is not of the format {file_options.format}: leave out --format or the name"
        )
    refuse_inputs([target], [source, *([options.noise] if is_noise_file(options.noise) else [])])  # type: ignore[list-item]
    one_pass = pipes.is_pipe(source)

    def plan_for(rate: int) -> Plan:
        return file_options.plan(
            options, live=one_pass or pipes.is_pipe(target), one_pass=one_pass, rate=rate
        )

    return Job(plan_for, file_options, jobs or usable_cores(), progress).run(source, target, overwrite)


@dataclasses.dataclass(frozen=True)
class Job:
    """With `listens`, the result always has the speech share and the SNR."""

    plan_for: Callable[[int], Plan]
    options: FileOptions
    cores: int = 1
    progress: Progress | None = None
    listens: bool = False

    def run(self, source: FilePath, target: FilePath, overwrite: bool) -> Result:
        if self.options.track != "all":
            return self._run_track(source, target, overwrite, self.options.track)
        count = 1
        if not pipes.is_pipe(source):
            with pipes.open_source(source, self.options.raw) as reader:
                count = reader.track_count
        if count == 1:
            return self._run_track(source, target, overwrite, None)
        # Each round copies the tracks that it doesn't enhance, so each track is encoded once.
        with staged(target, overwrite=overwrite) as partial, ExitStack() as steps:
            results, before = [], source
            for track in range(1, count + 1):
                after = (
                    partial
                    if track == count
                    else steps.enter_context(scratch(partial.parent, partial.suffix))
                )
                with blaming(target, instead_of=after), blaming(source, instead_of=before):
                    results.append(self._run_track(before, after, True, track))
                with pipes.open_source(before := after, None) as reader:
                    if reader.track_count < count:
                        raise InputError(
                            f"{target}: cannot hold {count} audio tracks: write .mkv, or choose one"
                        )
        notes = [f"Track {number}: {note}" for number, each in enumerate(results, 1) for note in each.notes]
        return dataclasses.replace(results[0], target=Path(target), notes=tuple(notes))

    def _run_track(self, source: FilePath, target: FilePath, overwrite: bool, track: Any) -> Result:
        options = self.options

        opening = functools.partial(pipes.open_source, source, options.raw, track)

        def read() -> Iterator[Array]:
            with opening() as other:
                yield from span(other, options.start, options.stop)

        with opening() as reader, ExitStack() as stack:
            is_piped, plan = pipes.is_pipe(source), self.plan_for(reader.rate)
            blocks = span(reader, options.start, options.stop)
            seconds = reader.seconds and min(reader.seconds, options.stop or np.inf) - options.start
            if stretch := options.noise_from:
                if is_piped:
                    later = stretch[0] - options.start, stretch[1] - options.start
                    sample, blocks = noise_samples.sample_ahead(reader, blocks, later)
                else:
                    sample = noise_samples.sample_from(opening, stretch)
                plan = plan.with_sample(sample)
            is_shared = (
                self.cores > 1
                and not is_piped
                and not pipes.is_pipe(target)
                and (seconds or np.inf) > _WORTH_THREADS_S
            )

            def alongside(items: Iterable[Array]) -> Iterator[Array]:
                return stack.enter_context(closing(ahead(items))) if is_shared else iter(items)  # type: ignore[type-var]

            # The target is claimed first, so that a name that is taken is refused before any work.
            finish = stack.enter_context(Finish(target, reader, options, overwrite))
            with blaming(reader.name):
                again = None if is_piped else lambda: (block.T for block in alongside(read()))
                facts = {"seconds": seconds, "listens": self.listens, "start_s": options.start}
                recording = Recording(plan, reader.rate, reader.channels, again, **facts)  # type: ignore[arg-type]
            each: Any = map
            if is_shared and reader.channels > 1:
                each = stack.enter_context(ThreadPoolExecutor(min(self.cores, reader.channels))).map
            passage = _Passage(reader, options, seconds, self.progress)
            marked = _mark_last(passage.enter(alongside(blocks)), reader.channels, may_wait=not is_piped)
            finish.write(recording, alongside(passage.leave(recording.enhance(marked, each))))
            notes = recording.notes + finish.notes
            if reader.ends_abruptly:
                notes.append(
                    "The source ends in the middle of a page. If it was copied, the copy is cut off."
                )
            if options.track is None and reader.track_count > 1:
                notes.append(
                    f"Enhanced audio track {reader.track_number} of {reader.track_count}. "
                    "--track chooses another, or all."
                )
        heard, sound = recording.heard, finish.sound
        return Result(
            Path(source),
            Path(target),
            recording.plan.name,
            sound.rate,
            sound.channels,
            passage.frames / reader.rate,
            tuple(notes),
            tuple((start + options.start, stop + options.start) for start, stop in recording.music),
            passage.removed_db,
            estimates.speech_share(heard) if heard else None,
            estimates.snr_db(heard) if heard else None,
        )


class _Passage:
    """What happens to a file's blocks on each side of the methods."""

    def __init__(
        self, reader: Reader, options: FileOptions, seconds: float | None, progress: Progress | None
    ) -> None:
        self._reader, self._options, self._seconds, self._progress = reader, options, seconds, progress
        self._given = Queue(np.zeros((reader.channels, 0), np.float32))
        self._energy_in = self._energy_out = 0.0
        self.frames = 0

    @property
    def removed_db(self) -> float | None:
        return float(10 * np.log10(self._energy_in / self._energy_out)) if self._energy_out else None

    def enter(self, blocks: Iterable[Array]) -> Iterator[Array]:
        for block in blocks:
            self._energy_in += _energy(block)
            self.frames += len(block)
            if self._options.residual:
                self._given(block.T, 0)
            yield block.T
        if self._options.start and not self.frames:
            raise InputError(f"ends before --from {clock(self._options.start)}")

    def leave(self, blocks: Iterable[Array]) -> Iterator[Array]:
        """(channels, frames) blocks, in the form that was asked for."""
        shaped = (block.T for block in self._account(blocks))
        return (
            block.T for block in resample(shaped, self._reader.rate, self._options.rate or self._reader.rate)
        )

    def _account(self, blocks: Iterable[Array]) -> Iterator[Array]:
        with blaming(self._reader.name):
            for block in blocks:
                self._energy_out += _energy(block)
                if self._options.residual:
                    block = self._given(block[:, :0], block.shape[1]) - block
                yield block.mean(0, keepdims=True) if self._options.mono else block
                if self._progress:
                    done = self.frames / self._reader.rate
                    self._progress(done, self._seconds and max(self._seconds, done))


def _energy(block: Array) -> float:
    flat = block.ravel("K")
    return float(np.vdot(flat, flat))


def _mark_last(blocks: Iterator[Array], channels: int, may_wait: bool) -> Iterator[tuple[Array, bool]]:
    """Reading a block ahead saves the driver a pass, which shows on short clips. A pipe must not wait."""
    held: Array = np.zeros((channels, 0), np.float32)
    if may_wait:
        held = next(blocks, held)
        for block in blocks:
            yield held, False
            held = block
    else:
        yield from ((block, False) for block in blocks)
    yield held, True
