"""`unhiss compare`: a page on which to hear and see several methods side by side."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from unhiss.cli.common import (
    announce_compiling,
    overwrite_option,
    progress_bar,
    refuse_inputs,
    say,
    set_option,
    shifts_option,
)
from unhiss.errors import InputError

if TYPE_CHECKING:
    from unhiss.evaluation.alignment import ShiftPolicy

_FILE = click.Path(dir_okay=False, path_type=Path)
_NOT_SETTINGS = (
    "audio",
    "rate",
    "method",
    "live",
    "channel_axis",
    "max_attenuation_db",
    "independent_channels",
)


def seconds(text: str) -> float:
    """Read 90, 1:30 or 0:01:30."""
    try:
        return sum(float(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a time, such as 90 or 1:30") from None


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
@set_option
@click.option(
    "--from", "start_s", type=seconds, default="0", metavar="TIME", help="Start, such as 90 or 1:30."
)
@click.option("--to", "stop_s", type=seconds, metavar="TIME", help="End; by default 30 s after the start.")
@shifts_option
@overwrite_option
def command(
    source: Path,
    output: Path | None,
    clean: Path | None,
    methods: tuple[str, ...],
    strengths: tuple[float, ...],
    settings: dict[str, str],
    start_s: float,
    stop_s: float | None,
    shifts: "ShiftPolicy",
    overwrite: bool,
) -> None:
    """Write one web page on which to hear methods side by side.

    With no options, it shows the default at full and at gentle strength, neural and statistical.
    """
    from unhiss.base.staging import staged
    from unhiss.engine.plan import make_plan
    from unhiss.evaluation.report.comparison import USUAL_RECIPES, Recipe, compare
    from unhiss.evaluation.report.page import render

    output = output or source.with_suffix(".html")
    refuse_inputs([output], [source, *filter(None, [clean])])
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output}: the page's name must end in .html")
    if reserved := [key for key in settings if key in _NOT_SETTINGS]:
        raise click.UsageError(f"{reserved[0]} is not a setting of a method: see `unhiss compare --help`")
    options: dict[str, Any] = settings
    chosen = [
        Recipe(tuple(name.strip() for name in method.split("+")), strength, settings)
        for method in dict.fromkeys(methods or [make_plan(**options).name])
        for strength in dict.fromkeys(strengths or [None])
    ]
    recipes = chosen if methods or strengths or settings else USUAL_RECIPES
    announce_compiling()
    with staged(output, overwrite=overwrite) as partial, progress_bar("Comparing") as update:
        comparison = compare(
            source, recipes, clean=clean, start_s=start_s, stop_s=stop_s, shifts=shifts, progress=update
        )
        partial.write_text(render(comparison), "utf-8", "backslashreplace")
    if comparison.is_excerpt and stop_s is None:
        say(f"The page holds {comparison.span} of {source}; --from and --to choose another part.")
    say(f"Open {output} in a browser.")
