"""`unhiss enhance`: files, folders and pipes."""

import contextlib
import os
import shlex
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from unhiss.cli import common
from unhiss.cli.common import announce_compiling, as_time, progress_bar, say
from unhiss.errors import InputError

if TYPE_CHECKING:
    from unhiss.batch import Summary

_MOST_FAILURES_SHOWN, _MOST_NAMED = 50, 10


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
@common.recording_options
@click.option("--residual", is_flag=True, help="Write what was removed, in place of what was kept.")
@click.option(
    "--track", metavar="N|all", help="Which audio track, from 1.  [default: the one that players choose]"
)
@click.option("--from", "start", type=as_time, metavar="TIME", help="Keep only what follows 90, or 1:30.")
@click.option("--to", "stop", type=as_time, metavar="TIME", help="Keep only what comes before.")
@click.option(
    "--format", metavar="SUFFIX", help="Write this format, such as mp3, in place of each input's own."
)
@click.option("--rate", type=int, metavar="HZ", help="The output's sample rate.")
@click.option("--mono", is_flag=True, help="Mix the channels into one.")
@click.option("--bits", type=int, metavar="N", help="8, 16, 24, or 32 for float, in a lossless format.")
@click.option("--bitrate", type=float, metavar="KBPS", help="For a lossy format.")
@click.option(
    "--raw", metavar="RATE", help="Headerless PCM: mono s16le, or RATE:CHANNELS:FORMAT as in 48000:2:f32le."
)
@click.option("--jobs", "-j", type=click.IntRange(1), metavar="N", help="Cores to use.  [default: all]")
@click.option("--scheduler", metavar="ADDRESS", help="Run the files on this Dask cluster.")
@common.overwrite_option
def command(
    inputs: tuple[str, ...],
    output: str | None,
    methods: tuple[str, ...],
    jobs: int | None,
    scheduler: str | None,
    overwrite: bool,
    **given: Any,
) -> None:
    """Take the noise out of audio and video files, folders or a pipe.

    Without -o, talk.wav becomes talk.clean.wav, and the folder calls becomes calls.clean.
    Run on a folder again, it does only what is missing. - is standard input or output.
    """
    from unhiss.api.file_options import FileOptions
    from unhiss.engine.options import Options

    chosen = Options.among(given | {"method": methods or None}), FileOptions.among(given)
    _check_all_exist(inputs, output)
    announce_compiling()
    is_folder = inputs[0] != "-" and Path(inputs[0]).is_dir()
    into_folder = output and output != "-" and (output.endswith(("/", os.sep)) or Path(output).is_dir())
    if into_folder and len(inputs) == 1 and not is_folder and _lies_in(inputs[0], output):
        output = into_folder = None  # its own name is taken there, by itself
    if len(inputs) > 1 or into_folder or is_folder:
        is_beside = output and all(_lies_in(each, output) and not Path(each).is_dir() for each in inputs)
        _enhance_many(inputs, None if is_beside else output, chosen, overwrite, jobs, scheduler)
    elif scheduler:
        raise click.UsageError("--scheduler takes a folder or several files")
    else:
        _enhance_one(inputs[0], output, chosen, overwrite, jobs)


def _lies_in(path: str, folder: str | None) -> bool:
    return folder is not None and path != "-" and Path(path).parent.resolve() == Path(folder).resolve()


def _check_all_exist(inputs: tuple[str, ...], output: str | None) -> None:
    missing = [each for each in inputs if each != "-" and not os.path.lexists(each)]
    if missing and len(inputs) > 1:
        meant = f"; to write to it, run: {shlex.join(['unhiss', 'enhance', *inputs[:-1], '-o', inputs[-1]])}"
        is_output = missing == [inputs[-1]] and output is None and len(inputs) <= _MOST_NAMED
        raise InputError(f"{missing[0]}: no such file or directory{meant * is_output}")


def _enhance_one(source: str, target: str | None, chosen: Any, overwrite: bool, jobs: int | None) -> None:
    from unhiss.api.files import enhance_one

    with progress_bar("standard input" if source == "-" else Path(source).name) as update:
        result = enhance_one(source, target, chosen[0], chosen[1], overwrite, jobs, update)
    for note in result.notes:
        say(note)
    if target is None and result.target != Path("-"):
        say(f"Wrote {result.target}")


def _enhance_many(
    sources: tuple[str, ...],
    folder: str | None,
    chosen: Any,
    overwrite: bool,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    from unhiss.batch.cluster import connect
    from unhiss.batch.run import enhance_many

    start = time.monotonic()
    with contextlib.ExitStack() as stack:
        executor = stack.enter_context(connect(scheduler, say)) if scheduler else None
        update = stack.enter_context(progress_bar("Enhancing"))
        summary = enhance_many(sources, folder, chosen[0], chosen[1], overwrite, jobs, executor, update)
    _tell(summary)
    where = f" Record: {summary.record}" if summary.record else ""
    say(f"{summary} in {time.monotonic() - start:.1f} s.{where}")
    if summary.failed:
        raise SystemExit(1)


def _tell(summary: Summary) -> None:
    """Where there is a record, it has whatever is too much for a screen."""
    notes = [f"{outcome.source}: {note}" for outcome in summary.done for note in outcome.notes]
    errors = [f"unhiss: {outcome.error}" for outcome in summary.failed]
    for lines, start in (notes, ""), (errors, "unhiss: "):
        for line in (shown := lines[: _MOST_FAILURES_SHOWN if summary.record else None]):
            say(line)
        if unshown := len(lines) - len(shown):
            say(f"{start}and {unshown} more, which the record names")
    if silent := [str(outcome.source) for outcome in summary.without_speech]:
        more = f" and {len(silent) - _MOST_NAMED} more" * (len(silent) > _MOST_NAMED)
        say(f"No speech was found in {len(silent)} file(s): {', '.join(silent[:_MOST_NAMED])}{more}")
    if others := summary.passed_over:
        kinds = ", ".join(
            f"{count} {suffix or 'with no extension'}" for suffix, count in others.most_common(_MOST_NAMED)
        )
        say(f"Passed over {others.total()} file(s) of other kinds: {kinds}")
    if summary.by_another_version:
        say(f"Another version of unhiss made {summary.by_another_version} of them. --overwrite redoes those.")
