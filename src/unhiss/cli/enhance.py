"""`unhiss enhance`: files, folders and pipes."""

import contextlib
import os
import time
import warnings
from pathlib import Path
from typing import Any

import click

from unhiss.cli import common
from unhiss.cli.choosing import choose_methods, latency_option
from unhiss.cli.common import announce_compiling, progress_bar, say

_MOST_FAILURES_SHOWN = 50


@click.command("enhance")
@click.argument("inputs", metavar="IN...", nargs=-1, required=True, type=click.Path(readable=False))
@click.option(
    "--output",
    "-o",
    metavar="OUT",
    type=click.Path(readable=False),
    help="A file, whose extension picks the format, or a folder.",
)
@common.method_option
@common.set_option
@common.strength_option
@click.option("--noise", metavar="FILE", help="A recording of the noise alone.")
@click.option("--noise-from", metavar="START:STOP", help="The seconds of the input that hold only noise.")
@click.option("--residual", is_flag=True, help="Write what was removed, in place of what was kept.")
@click.option("--independent-channels", is_flag=True, help="For stereo with a talker on each side.")
@latency_option
@click.option(
    "--raw", metavar="RATE", help="Headerless PCM: mono s16le, or RATE:CHANNELS:FORMAT as in 48000:2:f32le."
)
@click.option(
    "--jobs", "-j", type=click.IntRange(1), metavar="N", help="Files at a time. The default is one per core."
)
@click.option("--scheduler", metavar="ADDRESS", help="Run the files on this Dask cluster.")
@common.overwrite_option
def command(
    inputs: tuple[str, ...],
    output: str | None,
    methods: tuple[str, ...],
    settings: dict[str, str],
    latency_ms: float | None,
    jobs: int | None,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Take the noise out of audio and video files, folders or a pipe.

    Without -o, talk.wav becomes talk.clean.wav, and the folder calls becomes calls.clean.
    Run on a folder again, it does only what is missing. - is standard input or output.
    """
    has_sample = options["noise"] is not None or options["noise_from"] is not None
    live = "-" in (*inputs, output)
    options["method"] = choose_methods(methods, settings, latency_ms, live=live, has_noise_sample=has_sample)
    announce_compiling()
    into_folder = output and output != "-" and (output.endswith(("/", os.sep)) or Path(output).is_dir())
    if len(inputs) > 1 or into_folder or (inputs[0] != "-" and Path(inputs[0]).is_dir()):
        _enhance_many(inputs, output, jobs, scheduler, options)
    elif scheduler:
        raise click.UsageError("--scheduler takes a folder or several files")
    else:
        _enhance_one(inputs[0], output, options)


def _enhance_one(source: str, target: str | None, options: dict[str, Any]) -> None:
    from unhiss.api.files import enhance_file

    with progress_bar("standard input" if source == "-" else Path(source).name) as update:
        result = enhance_file(source, target, progress=update, **options)
    if target is None and result.target != Path("-"):
        say(f"Wrote {result.target}")


def _enhance_many(
    sources: tuple[str, ...],
    folder: str | None,
    jobs: int | None,
    scheduler: str | None,
    options: dict[str, Any],
) -> None:
    from unhiss.batch.cluster import connect
    from unhiss.batch.run import FailedFiles, enhance_files

    start = time.monotonic()
    with contextlib.ExitStack() as stack:
        executor = stack.enter_context(connect(scheduler, say)) if scheduler else None
        stack.enter_context(warnings.catch_warnings(action="ignore", category=FailedFiles))
        update = stack.enter_context(progress_bar("Enhancing"))
        summary = enhance_files(sources, folder, jobs=jobs, executor=executor, progress=update, **options)
    shown = summary.failed[: _MOST_FAILURES_SHOWN if summary.record else None]
    for outcome in shown:
        say(f"unhiss: {outcome.error}")
    if unshown := len(summary.failed) - len(shown):
        say(f"unhiss: and {unshown} more, which the record names")
    where = f" Record: {summary.record}" if summary.record else ""
    say(f"{summary} in {time.monotonic() - start:.1f} s.{where}")
    if summary.failed:
        raise SystemExit(1)
