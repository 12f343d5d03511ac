"""Enhances many files, and only those that are missing."""

import contextlib
import functools
import os
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from pathlib import Path
from stat import S_ISREG
from typing import Any, Literal

from unhiss.api.file_options import FileOptions
from unhiss.api.files import Progress
from unhiss.audio.formats import FilePath
from unhiss.base.failures import ALREADY_EXISTS, HOW_TO_REPLACE, FileError, blaming
from unhiss.base.finding import Identity, identity
from unhiss.base.protection import Inputs
from unhiss.base.staging import PARTIAL_PREFIX, publish
from unhiss.base.threads import check_jobs, usable_cores
from unhiss.base.times import Stretch
from unhiss.batch.drafts import Drafts, sweep
from unhiss.batch.mapping import map_outputs
from unhiss.batch.pool import Failed, run_each
from unhiss.batch.recipe import Recipe, rehearse, stamp, stamps_are_proof
from unhiss.batch.record import Receipt, Record, open_record
from unhiss.batch.summary import FailedFiles, Outcome, Summary
from unhiss.batch.work import Task, work
from unhiss.engine.options import MethodChoice, Music, NoiseChoice, Options, Preset, Voices
from unhiss.engine.plan import is_noise_file
from unhiss.errors import InputError, shown

# Short clips travel to a worker together, up to this much.
_TASK_BYTES, _TASK_FILES = 4 << 20, 48


def enhance_files(
    sources: FilePath | Iterable[FilePath],
    output: FilePath | None = None,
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
    jobs: int | None = None,
    executor: Executor | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **settings: Any,
) -> Summary:
    """Enhance folders and files into a folder. Called again, it does only what is missing.

    Parameters
    ----------
    sources : path, or several
        One folder is mirrored into `output`. Of several inputs, each goes there under its own name.
    output : path
        Without it, the folder calls gives calls.clean, and files get outputs beside them and no record.
    method, **settings
        These, and every option from `max_attenuation_db` to `bitrate`, are as for `enhance_file`.
        A noise array needs its rate: pass ``unhiss.noise.Sample.of(samples, rate)``.
    jobs : int
        Worker processes: by default one for each core, and for 1 none. With `executor`, the number of its
        workers: twice as many tasks are kept in flight, by default 256.
    executor : concurrent.futures.Executor
        Runs the files in place of the processes. Its workers must see them at the same paths.
    overwrite : bool
        Replace outputs that are not up to date, or that another version of unhiss made. Without it the
        first count as failed and the second as done, and both stay as they are.
    progress : callable
        Called with the bytes of input done, and the total.

    Returns
    -------
    Summary
        With the lists `done`, `skipped` and `failed`. If any file failed, a `FailedFiles` warning is given.

    Raises
    ------
    InputError
        If the options are wrong, two inputs would share an output, or the record cannot be written.
    """
    options, file_options = Options.among(locals()), FileOptions.among(locals())
    summary = enhance_many(sources, output, options, file_options, overwrite, jobs, executor, progress)
    if summary.failed:
        warnings.warn(
            f"{len(summary.failed)} failed; the first: {summary.failed[0].error}", FailedFiles, stacklevel=2
        )
    return summary


def enhance_many(
    sources: FilePath | Iterable[FilePath],
    output: FilePath | None,
    options: Options,
    file_options: FileOptions,
    overwrite: bool,
    jobs: int | None,
    executor: Executor | None,
    progress: Progress | None,
) -> Summary:
    check_jobs(jobs)
    recipe = Recipe.of(options, file_options)
    mapping = map_outputs(
        [sources] if isinstance(sources, str | os.PathLike) else sources, output, file_options
    )
    noise_files: list[Any] = [options.noise] if is_noise_file(options.noise) else []
    inputs = Inputs([*mapping.targets, *noise_files, *recipe.models])
    with open_record(mapping.folder) as record, Drafts(mapping.folder) as drafts:
        sweep({target.parent for target in mapping.targets.values()} | {*filter(None, [mapping.folder])})
        run = _Run(recipe, record, drafts, inputs, overwrite, is_remote=executor is not None)
        run.summary.passed_over = mapping.passed_over
        run.summary.failed += [
            Outcome(path, None, error=str(why)) for path, why in mapping.unreadable.items()
        ]
        run.sort_out(mapping.targets)
        run.execute(jobs, executor, progress)
    return run.summary


class _Run:
    """The caller's side of a batch. It alone writes the record and gives outputs their names."""

    def __init__(
        self, recipe: Recipe, record: Record, drafts: Drafts, inputs: Inputs, overwrite: bool, is_remote: bool
    ) -> None:
        self.summary = Summary(record.path)
        self._tasks: dict[Task, tuple[Path, Path]] = {}
        self._recipe, self._record, self._drafts, self._overwrite = recipe, record, drafts, overwrite
        self._locate = (lambda path: str(path.absolute())) if is_remote else str
        self._inputs = inputs
        self._outputs: set[Identity] = set()

    def sort_out(self, targets: dict[Path, Path]) -> None:
        """Settle what can be told without reading any audio, and make a task of each other file."""
        for source, target in targets.items():
            with self._attempt(source, target):
                with blaming(source):
                    status = source.stat()
                self._consider(source, status, target)

    def _consider(self, source: Path, status: os.stat_result, target: Path) -> None:
        earlier = None
        if found := self._occupant(target):
            earlier = self._record.receipt(target)
            if (problem := self._outdated(earlier)) and not self._overwrite:
                raise InputError(f"{problem}: {HOW_TO_REPLACE}")
            if problem or not earlier or (self._overwrite and earlier.build != self._recipe.build):
                earlier = None
            elif (
                stamps_are_proof()
                and earlier.input_stamp + earlier.output_stamp == stamp(status) + stamp(found)[:2]
            ):
                return self._skip(source, target, earlier)
        draft = self._drafts.beside(target.parent) / f"{PARTIAL_PREFIX}{len(self._tasks)}{target.suffix}"
        task = Task(self._locate(source), self._locate(target), self._locate(draft), status.st_size, earlier)
        self._tasks[task] = source, target

    def _skip(self, source: Path, target: Path, receipt: Receipt) -> None:
        self._outputs.add(identity(target.stat()))
        self.summary.skipped.append(Outcome.of(source, target, receipt))
        self.summary.by_another_version += receipt.build != self._recipe.build

    def _occupant(self, target: Path) -> os.stat_result | None:
        """The file with the target's name, if any. One that even --overwrite must spare is an error."""
        if not os.path.lexists(target):
            return None
        status = target.stat()
        self._inputs.refuse(target)
        if not S_ISREG(status.st_mode):
            raise InputError("is not an ordinary file")
        return status

    def _outdated(self, earlier: Receipt | None) -> str | None:
        if earlier is None:
            return "already exists"
        recipe = self._recipe
        is_same = (
            earlier.settings == recipe.settings if earlier.settings else earlier.method == recipe.plan.name
        )
        return None if is_same else "was made with other settings or another model"

    def execute(self, jobs: int | None, executor: Executor | None, progress: Progress | None) -> None:
        done, total = 0, sum(task.size for task in self._tasks)
        report = progress or (lambda done, total: None)
        within, cores = None, 1
        if executor is None and len(self._tasks) == 1:
            cores = jobs or usable_cores()
            within = lambda seconds, whole: report(total * seconds / whole if whole else 0, total)  # noqa: E731
        elif executor is None and self._tasks and jobs != 1:
            rehearse(self._recipe.plan, 0.3)  # so that kernels compile once, and not in each worker
        function = functools.partial(work, self._recipe, self._overwrite, cores, within)
        results = run_each(function, list(self._tasks), jobs=jobs, executor=executor, share=_share)
        with contextlib.closing(results):
            for task, result in results:
                with self._attempt(*self._tasks[task]):
                    self._accept(task, result)
                report(done := done + task.size, total)

    def _accept(self, task: Task, result: tuple[Receipt, bool] | Failed) -> None:
        source, target = self._tasks[task]
        if isinstance(result, Failed):
            is_named = result.reason.startswith((shown(task.source), shown(task.target)))
            raise FileError(result.reason if is_named else f"{shown(source)}: {result.reason}")
        receipt, has_draft = result
        if not has_draft:
            if receipt != task.earlier:
                self._record.add(source, target, receipt)
            return self._skip(source, target, receipt)
        if found := self._occupant(target):
            # Two names can be one file: through a linked folder, or on a disk that ignores case.
            if identity(found) in self._outputs and found.st_nlink == 1:
                raise InputError("is also the output of another input: rename one of them")
            if not self._overwrite:
                raise InputError(ALREADY_EXISTS)
        draft = Path(task.draft)
        self._outputs.add(identity(draft.stat()))
        self._record.add(source, target, receipt)
        publish(draft, target, self._overwrite)
        draft.unlink(missing_ok=True)
        self.summary.done.append(Outcome.of(source, target, receipt))

    @contextlib.contextmanager
    def _attempt(self, source: Path, target: Path) -> Iterator[None]:
        """A failure within is this file's alone, unless the record cannot take it either."""
        try:
            with blaming(target, "write"):
                yield
        except InputError as error:
            self._record.add(source, target, str(error))
            self.summary.failed.append(Outcome(source, target, error=str(error)))


def _share(task: Task) -> float:
    return max(task.size / _TASK_BYTES, 1 / _TASK_FILES)
