"""`unhiss score`: quality metrics of files or folders, with or without clean references."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING

import click

from unhiss.cli.common import say, shifts_option
from unhiss.cli.sheets import files_by_name, form_of, print_sheet, sheet_options
from unhiss.errors import InputError, import_extra

if TYPE_CHECKING:
    from unhiss.evaluation.alignment import ShiftPolicy
    from unhiss.evaluation.pairing import Match

_EXISTING = click.Path(exists=True, path_type=Path)
_PACKAGES = {"pesq": ("pesq", "csig", "cbak", "covl"), "pystoi": ("stoi", "estoi")}
_VERB = "Scoring", "scored"


@click.command("score")
@click.argument("enhanced", type=_EXISTING)
@click.option("--clean", type=_EXISTING, help="The reference: a file or a folder.")
@click.option(
    "--metrics", metavar="NAME,...", help="Only these, such as pesq,stoi. The names are the JSON keys."
)
@shifts_option
@sheet_options
def command(
    enhanced: Path,
    clean: Path | None,
    metrics: str | None,
    shifts: ShiftPolicy,
    as_csv: bool,
    as_json: bool,
    jobs: int | None,
) -> None:
    """Measure quality against a clean reference, or without --clean, predict listeners' ratings (DNSMOS).

    ENHANCED is a file or a folder. Folders are paired by relative name, whatever the extension. A file that
    cannot be scored is named and left out of the means, and the exit status is then 1.
    """
    form = form_of(as_csv, as_json)
    from unhiss.evaluation.metrics import opinion
    from unhiss.evaluation.metrics.scores import METRICS, select
    from unhiss.evaluation.report.sheet import Column
    from unhiss.evaluation.scoring import score_alone, score_match

    asked = None if metrics is None else metrics.lower().replace("-", "_").replace(",", " ").split()
    if asked == []:
        raise click.UsageError("--metrics needs at least one name")
    if clean is None:
        for name in set(asked or []) - opinion.LABELS.keys():
            raise click.UsageError(
                f"without --clean there is no {name}; there are: {', '.join(opinion.LABELS)}"
            )
        opinion.load_networks()
        columns = {name: Column(opinion.LABELS[name]) for name in asked or opinion.LABELS}
        return print_sheet(
            score_alone, files_by_name((enhanced,)), columns, form, jobs, verb=_VERB, left_out={}
        )
    names = select(asked)
    matches, left_out = _find_matches(enhanced, clean)
    work = functools.partial(score_match, names=_installed(names, asked=metrics is not None), shifts=shifts)
    columns = {name: Column(METRICS[name].label, METRICS[name].digits) for name in names}
    print_sheet(
        work, {match.name: match for match in matches}, columns, form, jobs, verb=_VERB, left_out=left_out
    )


def _find_matches(enhanced: Path, clean: Path) -> tuple[list[Match], dict[str, str]]:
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
