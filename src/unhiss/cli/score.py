"""`unhiss score`: quality metrics of files or folders against clean references."""

import contextlib
import functools
import sys
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from unhiss.cli.common import progress_bar, say, shifts_option
from unhiss.errors import InputError, import_extra

if TYPE_CHECKING:
    from unhiss.evaluation.alignment import ShiftPolicy
    from unhiss.evaluation.pairing import Match
    from unhiss.evaluation.report.sheet import Sheet

_EXISTING = click.Path(exists=True, path_type=Path)
_PACKAGES = {"pesq": ("pesq", "csig", "cbak", "covl"), "pystoi": ("stoi",)}


@click.command("score")
@click.argument("enhanced", type=_EXISTING)
@click.option("--clean", required=True, type=_EXISTING, help="The reference: a file or a folder.")
@click.option(
    "--metrics", metavar="NAME,...", help="Only these, such as pesq,stoi. The names are the JSON keys."
)
@shifts_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option(
    "--jobs", "-j", type=click.IntRange(1), metavar="N", help="Processes; by default one for each core."
)
def command(
    enhanced: Path,
    clean: Path,
    metrics: str | None,
    shifts: "ShiftPolicy",
    as_csv: bool,
    as_json: bool,
    jobs: int | None,
) -> None:
    """Measure quality against a clean reference.

    ENHANCED is a file or a folder. Folders are paired by relative name, whatever the extension. A file that
    cannot be scored is named and left out of the means, and the exit status is then 1.
    """
    if as_csv and as_json:
        raise click.UsageError("choose one of --csv and --json")
    from unhiss.batch.pool import Failed, run_each
    from unhiss.evaluation.metrics.scores import select
    from unhiss.evaluation.report.sheet import Sheet, score_match

    names = select(None if metrics is None else metrics.lower().replace("-", "_").replace(",", " ").split())
    if not names:
        raise click.UsageError("--metrics needs at least one name")
    matches, left_out = _find_matches(enhanced, clean)
    work = functools.partial(score_match, names=_installed(names, asked=metrics is not None), shifts=shifts)
    scored = {}
    with progress_bar("Scoring") as update, contextlib.closing(run_each(work, matches, jobs=jobs)) as results:
        for done, (match, result) in enumerate(results, 1):
            if isinstance(result, Failed):
                left_out[match.name] = result.reason.removeprefix(f"{match.enhanced}: ")
            else:
                scored[match.name] = result
            update(done, len(matches))
    sheet = Sheet(names, scored, left_out)
    if as_json or as_csv or scored:
        click.echo(sheet.json() if as_json else sheet.csv() if as_csv else sheet.table())
    _tell_problems(sheet)
    if left_out:
        sys.exit(1)


def _find_matches(enhanced: Path, clean: Path) -> tuple[list["Match"], dict[str, str]]:
    from unhiss.audio import SUFFIXES
    from unhiss.base.finding import find_audio, identity
    from unhiss.evaluation.pairing import Match, match_files

    if enhanced.is_dir() != clean.is_dir():
        raise InputError(f"{enhanced} and {clean} must be two files or two folders")
    if not enhanced.is_dir():
        return [Match(enhanced.name, enhanced, clean)], {}
    found = []
    for folder, other in (enhanced, clean), (clean, enhanced):
        # One may lie inside the other, as cleaned/ often does.
        found.append(
            find_audio(folder, SUFFIXES, exclude={identity(other.stat())} - {identity(folder.stat())})
        )
        if not found[-1]:
            raise InputError(f"{folder}: holds no audio files")
    return match_files(enhanced, found[0], clean, found[1])


def _installed(names: list[str], *, asked: bool) -> list[str]:
    """The metrics whose packages are there. Importing them now spares each worker the time."""
    missing: list[str] = []
    for package, users in _PACKAGES.items():
        try:
            if wanted := [name for name in names if name in users]:
                import_extra(package, "score")
        except InputError as error:
            if asked:
                raise
            missing, hint = missing + wanted, str(error).partition(": ")[2]
    if missing:
        say(f"unhiss: for {', '.join(missing)}, {hint}")
    return [name for name in names if name not in missing]


def _tell_problems(sheet: "Sheet") -> None:
    """One line for each kind of problem, with the files that have it."""
    files = defaultdict(list)
    for name, each in sheet.scored.items():
        for note in each.notes:
            files[note].append(name)
    for name, reason in sheet.left_out.items():
        files[f"not scored: {reason}"].append(name)
    for problem, names in files.items():
        say(f"unhiss: {', '.join(names)}: {problem}")
