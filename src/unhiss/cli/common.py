"""Options and messages that several commands share."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import click

from unhiss.base.times import seconds
from unhiss.errors import InputError, shown

Progress = Callable[[float, float | None], None]


def say(message: str) -> None:
    """A line for the user. Standard output is kept for results."""
    click.echo(shown(message), file=sys.stderr)


def _parse_settings(
    context: click.Context, parameter: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, str]:
    settings = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals or not key.strip():
            raise click.BadParameter(f"{pair!r} is not KEY=VALUE")
        settings[key.strip()] = value
    return settings


method_option = click.option(
    "--method",
    "-m",
    "methods",
    multiple=True,
    metavar="NAME",
    help="See `unhiss methods`. Repeat it, or write wpe+neural, to run several in turn.",
)
set_option = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    callback=_parse_settings,
    help="A setting of the method; see `unhiss methods NAME`.",
)
strength_option = click.option(
    "--max-attenuation",
    "max_attenuation_db",
    type=click.FloatRange(0),
    metavar="DB",
    help="The most that anything is turned down. Lower is gentler.",
)
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace output that exists.")
shifts_option = click.option(
    "--shifts",
    type=click.Choice(["refuse", "undo", "ignore"]),
    default="refuse",
    show_default=True,
    help="What to do with a recording that is shifted in time against its reference.",
)


latency_option = click.option(
    "--latency-ms", type=float, metavar="MS", help="A delay down to 8, for statistical and its relatives."
)
voices_option = click.option(
    "--voices",
    type=click.Choice(["all", "nearest"]),
    default="all",
    help="nearest also removes talkers in the background.  [default: all]",
)
_RECORDING_OPTIONS = (
    click.option(
        "--preset",
        type=click.Choice(["podcast"]),
        help="Repair what is found, keep music, level, and set -16 LUFS.",
    ),
    click.option(
        "--music",
        type=click.Choice(["auto", "keep", "remove"]),
        help="auto, the networks' default, keeps music that nobody talks over. keep also keeps a bed.",
    ),
    voices_option,
    click.option("--level/--no-level", default=None, help="Bring talkers and passages to one level."),
    click.option(
        "--loudness", type=float, metavar="LUFS", help="Such as -16. True peaks are limited to -1 dB."
    ),
    click.option(
        "--noise", metavar="FILE", help="A recording of the noise alone, or a noise tracker's name."
    ),
    click.option("--noise-from", metavar="START:STOP", help="The seconds of the input that hold only noise."),
    click.option("--independent-channels", is_flag=True, help="Never share gains between two channels."),
    latency_option,
)


def recording_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """What `enhance` and `compare` both take."""
    for option in reversed(_RECORDING_OPTIONS):
        command = option(command)
    return command


def as_time(text: str) -> float:
    try:
        return seconds(text)
    except InputError as error:
        raise click.BadParameter(str(error)) from None


def print_result(text: str) -> None:
    """CSV and JSON are UTF-8, whatever the system's own encoding is."""
    click.echo(text.encode(errors="backslashreplace"))


@contextlib.contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """Yields ``update(done, total)``. The bar shows only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(shown(label), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def announce_compiling() -> None:
    """From now on, explain the pause if a kernel has to be compiled."""
    from numba.core import event

    class Announcer(event.Listener):
        said = False

        def on_start(self, _: Any) -> None:
            if not self.said:
                self.said = True
                say("Compiling this method for your processor. It takes a few seconds, once.")

        def on_end(self, _: Any) -> None:
            pass

    event.register("numba:compile", Announcer())
