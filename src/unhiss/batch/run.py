"""Enhances many files, and only those that are missing."""

import contextlib
import dataclasses
import functools
import os
import re
import secrets
import shutil
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from pathlib import Path
from stat import S_ISREG
from typing import Any

from unhiss.api.files import Progress
from unhiss.audio.formats import FilePath
from unhiss.base.failures import ALREADY_EXISTS, HOW_TO_REPLACE, FileError, blaming
from unhiss.base.finding import Identity, identity
from unhiss.base.staging import PARTIAL_PREFIX, publish
from unhiss.batch.mapping import map_outputs
from unhiss.batch.pool import Failed, check_jobs, run_each
from unhiss.batch.recipe import Recipe, rehearse, stamp
from unhiss.batch.record import Receipt, Record, open_record
from unhiss.batch.work import Task, work
from unhiss.engine.plan import MethodChoice
from unhiss.errors import IS_AN_INPUT, InputError, shown

# Short clips travel to a worker together, up to this much.
_TASK_BYTES, _TASK_FILES = 4 << 20, 48
_DRAFTS_NAME = re.compile(re.escape(PARTIAL_PREFIX) + "run[0-9a-f]{12}")


class FailedFiles(UserWarning):
    """`enhance_files` went on past files that it could not do."""


@dataclasses.dataclass(frozen=True)
class Outcome:
    """What became of one input. `seconds` is the length of its audio; `error` is one line, with the name."""

    source: Path
    target: Path | None
    seconds: float = 0
    error: str | None = None


@dataclasses.dataclass
class Summary:
    """Every input is in one of the lists. `skipped` are those that an earlier run had done."""

    record: Path | None
    done: list[Outcome] = dataclasses.field(default_factory=list, repr=False)
    skipped: list[Outcome] = dataclasses.field(default_factory=list, repr=False)
    failed: list[Outcome] = dataclasses.field(default_factory=list)

    def __str__(self) -> str:
        minutes = sum(outcome.seconds for outcome in self.done) / 60
        return (
            f"{len(self.done)} enhanced ({minutes:.1f} min of audio), "
            f"{len(self.skipped)} already done, {len(self.failed)} failed"
        )


def enhance_files(
    sources: FilePath | Iterable[FilePath],
    output: FilePath | None = None,
    method: MethodChoice = None,
    *,
    jobs: int | None = None,
    executor: Executor | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Summary:
    """Enhance folders and files into a folder. Called again, it does only what is missing.

    Parameters
    ----------
    sources : path, or several
        One folder is mirrored into `output`. Of several inputs, each goes there under its own name.
    output : path
        Without it, the folder calls gives calls.clean, and files get outputs beside them and no record.
    method, **options
        As for `enhance_file`. A noise array needs its rate: pass ``unhiss.noise.Sample.of(samples, rate)``.
    jobs : int
        Worker processes: by default one for each core, and for 1 none. With `executor`, the number of its
        workers: twice as many tasks are kept in flight, by default 256.
    executor : concurrent.futures.Executor
        Runs the files in place of the processes. Its workers must see them at the same paths.
    overwrite : bool
        Replace outputs that are not up to date. Without it they count as failed, and stay as they are.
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
    check_jobs(jobs)
    recipe = Recipe.of(method, **options)
    mapping = map_outputs(
        [sources] if isinstance(sources, str | os.PathLike) else sources,
        output,
        residual=recipe.file_options["residual"],
        raw=recipe.file_options["raw"] is not None,
    )
    noise_files = [noise] if isinstance(noise := options.get("noise"), str | os.PathLike) else []
    with open_record(mapping.folder) as (record, is_alone):
        run = _Run(recipe, record, overwrite, is_remote=executor is not None)
        run.summary.failed += [
            Outcome(path, None, error=str(why)) for path, why in mapping.unreadable.items()
        ]
        if is_alone:
            _sweep({target.parent for target in mapping.targets.values()})
        with contextlib.closing(run):
            run.sort_out(mapping.targets, protected=[*map(Path, noise_files), *recipe.models])
            run.execute(jobs, executor, progress)
    if failed := run.summary.failed:
        warnings.warn(f"{len(failed)} failed; the first: {failed[0].error}", FailedFiles, stacklevel=2)
    return run.summary


class _Run:
    """The caller's side of a batch. It alone writes the record and gives outputs their names."""

    def __init__(self, recipe: Recipe, record: Record, overwrite: bool, is_remote: bool) -> None:
        self.summary = Summary(record.path)
        self._drafts: dict[Path, str] = {}
        self._tasks: dict[Task, tuple[Path, Path]] = {}
        self._recipe, self._record, self._overwrite = recipe, record, overwrite
        self._locate = (lambda path: str(path.absolute())) if is_remote else str
        self._inputs: set[Identity] = set()
        self._outputs: set[Identity] = set()

    def sort_out(self, targets: dict[Path, Path], protected: list[Path]) -> None:
        """Settle what can be told without reading any audio, and make a task of each other file."""
        self._inputs = {identity(path.stat()) for path in protected}
        statuses = {}
        for source, target in targets.items():
            with self._attempt(source, target), blaming(source):
                statuses[source] = source.stat()
        self._inputs.update(map(identity, statuses.values()))
        for source, status in statuses.items():
            with self._attempt(source, target := targets[source]):
                self._consider(source, status, target)

    def _consider(self, source: Path, status: os.stat_result, target: Path) -> None:
        earlier = None
        if found := self._occupant(target):
            earlier = self._record.receipt(target)
            if problem := self._outdated(earlier):
                if not self._overwrite:
                    raise InputError(f"{problem}: {HOW_TO_REPLACE}")
                earlier = None
            elif earlier and earlier.input_stamp + earlier.output_stamp == stamp(status) + stamp(found)[:2]:
                self._outputs.add(identity(found))
                return self.summary.skipped.append(Outcome(source, target, earlier.seconds))
        draft = f"{self._drafts_in(target.parent)}{os.sep}{PARTIAL_PREFIX}{len(self._tasks)}{target.suffix}"
        task = Task(self._locate(source), self._locate(target), draft, status.st_size, earlier)
        self._tasks[task] = source, target

    def _drafts_in(self, folder: Path) -> str:
        """A hidden folder beside the outputs. Removing it removes whatever a dead worker has left."""
        if folder not in self._drafts:
            (drafts := folder / f"{PARTIAL_PREFIX}run{secrets.token_hex(6)}").mkdir(parents=True)
            self._drafts[folder] = self._locate(drafts)
        return self._drafts[folder]

    def close(self) -> None:
        for drafts in self._drafts.values():
            shutil.rmtree(drafts, ignore_errors=True)

    def _occupant(self, target: Path) -> os.stat_result | None:
        """The file with the target's name, if any. One that even --overwrite must spare is an error."""
        if not os.path.lexists(target):
            return None
        status = target.stat()
        if identity(status) in self._inputs:
            raise InputError(IS_AN_INPUT)
        if not S_ISREG(status.st_mode):
            raise InputError("is not an ordinary file")
        return status

    def _outdated(self, earlier: Receipt | None) -> str | None:
        if earlier is None:
            return "already exists"
        if earlier.settings != self._recipe.settings:
            return "was made with other settings or another model"
        if earlier.build != self._recipe.build:
            return "was made by another version of unhiss or its weights"
        return None

    def execute(self, jobs: int | None, executor: Executor | None, progress: Progress | None) -> None:
        done, total = 0, sum(task.size for task in self._tasks)
        report = progress or (lambda done, total: None)
        within = None
        if executor is None and len(self._tasks) == 1:
            within = lambda seconds, whole: report(total * seconds / whole if whole else 0, total)  # noqa: E731
        elif executor is None and self._tasks and jobs != 1:
            rehearse(self._recipe.plan, 0.3)  # so that kernels compile once, and not in each worker
        function = functools.partial(work, self._recipe, self._overwrite, within)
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
            self._record.add(source, target, receipt)
            self._outputs.add(identity(target.stat()))
            return self.summary.skipped.append(Outcome(source, target, receipt.seconds))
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
        self.summary.done.append(Outcome(source, target, receipt.seconds))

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


def _sweep(folders: Iterable[Path]) -> None:
    """Remove the drafts of runs that were killed."""
    for folder in folders:
        with contextlib.suppress(OSError):
            for name in filter(_DRAFTS_NAME.fullmatch, os.listdir(folder)):  # noqa: PTH208
                shutil.rmtree(folder / name)
