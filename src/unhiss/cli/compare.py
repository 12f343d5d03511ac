"""`unhiss compare`: a page on which to hear and see several methods side by side."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from unhiss.cli import common
from unhiss.cli.common import announce_compiling, as_time, progress_bar, say
from unhiss.errors import InputError

if TYPE_CHECKING:
    from unhiss.evaluation.alignment import ShiftPolicy

_FILE = click.Path(dir_okay=False, path_type=Path)
_UNSAID = {"voices": "all", "independent_channels": False}


@click.command("compare")
@click.argument("source", metavar="IN", type=_FILE)
@click.option("--output", "-o", type=_FILE, help="The page; by default talk.html for talk.wav.")
@click.option("--clean", type=_FILE, help="A clean reference, for scores.")
@click.option(
    "--method",
    "-m",
    "methods",
    multiple=True,
    metavar="NAME",
    help="A row; repeat it. wpe+neural runs two in turn.",
)
@click.option(
    "--max-attenuation",
    "strengths",
    multiple=True,
    type=click.FloatRange(0),
    metavar="DB",
    help="A strength at which to run every method; repeat it.",
)
@common.set_option
@common.recording_options
@click.option(
    "--from", "start_s", type=as_time, default="0", metavar="TIME", help="Start, such as 90 or 1:30."
)
@click.option("--to", "stop_s", type=as_time, metavar="TIME", help="End; by default 30 s after the start.")
@common.shifts_option
@common.overwrite_option
def command(
    source: Path,
    output: Path | None,
    clean: Path | None,
    methods: tuple[str, ...],
    strengths: tuple[float, ...],
    settings: dict[str, str],
    start_s: float,
    stop_s: float | None,
    shifts: ShiftPolicy,
    overwrite: bool,
    **given: Any,
) -> None:
    """Write one web page on which to hear methods side by side.

    With no options, it shows the default at full and at gentle strength, neural and statistical.
    """
    from unhiss.base.protection import refuse_inputs
    from unhiss.base.staging import staged
    from unhiss.evaluation.report.comparison import USUAL_SETUPS, Setup, compare
    from unhiss.evaluation.report.page import render

    output = output or source.with_suffix(".html")
    refuse_inputs([output], [source, *filter(None, [clean])])
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output}: the page's name must end in .html")
    others = {name: value for name, value in given.items() if value != _UNSAID.get(name)}
    chosen = [
        Setup(method, strength, settings, others)
        for method in dict.fromkeys(methods or [None])
        for strength in dict.fromkeys(strengths or [None])
    ]
    setups = chosen if methods or strengths or settings or others else USUAL_SETUPS
    announce_compiling()
    with staged(output, overwrite=overwrite) as partial, progress_bar("Comparing") as update:
        comparison = compare(
            source, setups, clean=clean, start_s=start_s, stop_s=stop_s, shifts=shifts, progress=update
        )
        partial.write_text(render(comparison), "utf-8", "backslashreplace")
    if comparison.is_excerpt and stop_s is None:
        say(f"The page holds {comparison.span} of {source}; --from and --to choose another part.")
    say(f"Open {output} in a browser.")
