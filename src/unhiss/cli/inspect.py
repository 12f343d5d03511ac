"""`unhiss inspect`: what recordings hold, and what is wrong with them."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from unhiss.cli.common import announce_compiling, print_result
from unhiss.cli.sheets import files_by_name, form_of, print_sheet, sheet_options

if TYPE_CHECKING:
    from unhiss.evaluation.report.sheet import Row

_COLUMNS = {
    "seconds": ("Seconds", 1),
    "rate": ("Rate", 0),
    "channels": ("Channels", 0),
    "speech_share": ("Speech", 2),
    "snr_db": ("SNR", 0),
    "loudness_lufs": ("LUFS", 1),
    "true_peak_db": ("Peak", 1),
    "clipped_share": ("Clipped", 5),
    "bandwidth_hz": ("Bandwidth", 0),
    "hum_hz": ("Hum", 0),
    "t60_s": ("T60", 1),
    "music": ("Music, s", 0),
}
_FILES_PER_TASK = 16


@click.command("inspect")
@click.argument(
    "paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)
@sheet_options
def command(paths: tuple[Path, ...], as_csv: bool, as_json: bool, jobs: int | None) -> None:
    """Find speech, noise, music, hum and clipping, with no clean reference.

    One file gets a report in words, and the command that it calls for. Folders and several files get a table.
    """
    form = form_of(as_csv, as_json)
    from unhiss.evaluation.inspection.advice import report
    from unhiss.evaluation.inspection.facts import inspect, inspect_file
    from unhiss.evaluation.report.sheet import Column

    announce_compiling()
    if form == "table" and len(paths) == 1 and not paths[0].is_dir():
        return print_result(report(paths[0], inspect_file(paths[0])))
    inspect([0.0, 1.0] * 8000, 8000)  # so that kernels load once, and not in each worker
    columns = {name: Column(*column) for name, column in _COLUMNS.items()}
    verb = "Inspecting", "inspected"
    print_sheet(
        _row, files_by_name(paths), columns, form, jobs, verb=verb, left_out={}, share=1 / _FILES_PER_TASK
    )


def _row(path: Path) -> Row:
    from unhiss.evaluation.inspection.facts import inspect_file
    from unhiss.evaluation.report.sheet import Row

    return Row(vars(inspect_file(path)))
