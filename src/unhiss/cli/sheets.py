"""What `score` and `inspect` share: many files in, one sheet out."""

import contextlib
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from unhiss.cli.common import print_result, progress_bar, say
from unhiss.errors import InputError, shown

if TYPE_CHECKING:
    from unhiss.evaluation.report.sheet import Column, Row


def sheet_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        click.option(
            "--jobs",
            "-j",
            type=click.IntRange(1),
            metavar="N",
            help="Processes.  [default: one for each core]",
        ),
        click.option("--json", "as_json", is_flag=True, help="Print JSON."),
        click.option("--csv", "as_csv", is_flag=True, help="Print CSV."),
    ):
        command = option(command)
    return command


def form_of(as_csv: bool, as_json: bool) -> str:
    if as_csv and as_json:
        raise click.UsageError("choose one of --csv and --json")
    return "json" if as_json else "csv" if as_csv else "table"


def files_by_name(paths: tuple[Path, ...]) -> dict[str, Path]:
    """A lone folder's files are named from there, and a lone file by its last part."""
    from unhiss.audio import SUFFIXES
    from unhiss.base.finding import find_audio

    named: dict[str, Path] = {}
    for path in paths:
        found = find_audio(path, SUFFIXES) if path.is_dir() else [path]
        if not found:
            raise InputError(f"{path}: holds no audio files")
        root = path if path.is_dir() else path.parent
        named |= {(each.relative_to(root) if len(paths) == 1 else each).as_posix(): each for each in found}
    return named


def print_sheet(
    work: Callable[[Any], Row],
    items: Mapping[str, Any],
    columns: Mapping[str, Column],
    form: str,
    jobs: int | None,
    *,
    verb: tuple[str, str],
    left_out: dict[str, str],
    share: float = 1,
) -> None:
    """Run `work` on each item, of which a task takes `share`. Exits with 1 if any file is left out."""
    from unhiss.batch.pool import Failed, run_each
    from unhiss.evaluation.report.sheet import Sheet

    names, rows = {item: name for name, item in items.items()}, {}
    results = run_each(work, list(names), jobs=jobs, share=lambda item: share)
    with progress_bar(verb[0]) as update, contextlib.closing(results):
        for done, (item, result) in enumerate(results, 1):
            if isinstance(result, Failed):
                left_out[names[item]] = result.reason.removeprefix(
                    f"{shown(getattr(item, 'enhanced', item))}: "
                )
            else:
                rows[names[item]] = result
            update(done, len(names))
    sheet = Sheet(columns, rows, left_out)
    if form != "table" or rows:
        print_result(getattr(sheet, form)())
    # One line for each kind of problem, with the files that have it.
    files = defaultdict(list)
    for name, row in sheet.rows.items():
        for note in row.notes:
            files[note].append(name)
    for name, reason in sheet.left_out.items():
        files[f"not {verb[1]}: {reason}"].append(name)
    for problem, owners in files.items():
        say(f"unhiss: {', '.join(owners)}: {problem}")
    if left_out:
        sys.exit(1)
