"""`unhiss live`: from a microphone to an output device."""

import contextlib
import math
import os
import select
import sys
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import click

from unhiss.cli import common
from unhiss.cli.common import announce_compiling, say
from unhiss.errors import shown

if TYPE_CHECKING:
    from unhiss.api.stream import Stream
    from unhiss.audio.devices import Loop

_REFRESH_S = 0.1
_METER_DB, _METER_CELLS = 60, 12


@click.command("live")
@click.option("--list", "only_list", is_flag=True, help="Show the devices.")
@click.option("--input", "-i", "source", metavar="DEVICE", help="The microphone: a number or part of a name.")
@click.option("--output", "-o", "sink", metavar="DEVICE", help="Where to play the result.")
@common.method_option
@common.set_option
@common.strength_option
@common.voices_option
@common.latency_option
@click.option("--rate", type=int, metavar="HZ", help="The default is the microphone's own.")
@click.option("--channels", type=int, default=1, metavar="N", help="The default is 1.")
@click.option(
    "--buffer-ms",
    type=click.FloatRange(1, 1000),
    default=40,
    metavar="MS",
    help="Each device's buffer; the default is 40. Raise it if there are dropouts.",
)
@click.option(
    "--seconds", type=click.FloatRange(0), default=math.inf, metavar="S", help="Stop after so long."
)
def command(
    only_list: bool,
    source: str | None,
    sink: str | None,
    methods: tuple[str, ...],
    settings: dict[str, str],
    max_attenuation_db: float | None,
    voices: str,
    latency_ms: float | None,
    rate: int | None,
    channels: int,
    buffer_ms: float,
    seconds: float,
) -> None:
    """Clean a microphone as you speak. Wear headphones: a loudspeaker feeds back.

    Press B or the space bar to hear the microphone untouched, and Q to stop.
    """
    from unhiss.audio import devices

    if only_list:
        click.echo("\n".join(map(shown, devices.describe_devices())) or "There are no audio devices.")
        return
    from unhiss.api.stream import Stream
    from unhiss.engine.options import Options
    from unhiss.engine.plan import make_plan

    microphone, output = devices.find_device(source, "input"), devices.find_device(sink, "output")
    rate = round(microphone["default_samplerate"]) if rate is None else rate
    options = Options(method=methods or None, voices=voices, latency_ms=latency_ms, settings=settings)  # type: ignore[arg-type]
    chosen = make_plan(options, live=True, one_pass=True).methods
    announce_compiling()
    stream = Stream(rate, channels, chosen, max_attenuation_db=max_attenuation_db)
    stream.warm_up()
    loop = devices.Loop(stream.process, rate, buffer_ms / 1000)
    # Ctrl-C is the usual way to stop.
    with contextlib.suppress(KeyboardInterrupt), loop.running(microphone["index"], output["index"], channels):
        say(
            f"{microphone['name']} -> {output['name']} at {rate} Hz. "
            f"Delay: {1000 * stream.latency / rate:.0f} ms, "
            f"and about {1000 * loop.latency_s:.0f} ms in the devices."
        )
        _watch(loop, stream, seconds)
    say(f"Stopped after {loop.frames / rate:.1f} s. Dropouts: {loop.dropouts}")


def _watch(loop: Loop, stream: Stream, seconds: float) -> None:
    with _keyboard() as next_key, _status_line() as show:
        while loop.frames < seconds * stream.rate and (key := next_key().lower()) != "q":
            if key in ("b", " "):
                stream.enabled = not stream.enabled
            levels = loop.take_levels()
            show(
                f"in {meter(levels.heard)}  out {meter(levels.played)}  "
                f"{'on    ' if stream.enabled else 'BYPASS'}  dropouts {loop.dropouts}"
            )


def meter(peak: float) -> str:
    """A bar and a figure, in dB below full scale."""
    level_db = 20 * math.log10(min(max(peak, 1.2e-5), 1))
    cells = round(_METER_CELLS * max(1 + level_db / _METER_DB, 0))
    return f"[{'#' * cells:<{_METER_CELLS}}]{level_db:4.0f} dB"


@contextlib.contextmanager
def _status_line() -> Iterator[Callable[[str], None]]:
    """Plain writes, because the audio thread waits for the interpreter while anything is drawn."""
    if not sys.stderr.isatty():
        yield lambda line: None
        return
    say("B or space: bypass. Q: stop.")

    def show(line: str) -> None:
        width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
        click.echo(f"\r{line[: width - 1]}", err=True, nl=False)

    try:
        yield show
    finally:
        click.echo(err=True)


@contextlib.contextmanager
def _keyboard() -> Iterator[Callable[[], str]]:
    """Yields a function that waits briefly for a key. `click.getchar` cannot stop waiting."""
    if sys.platform == "win32":
        import msvcrt

        yield lambda: time.sleep(_REFRESH_S) or (msvcrt.getwch() if msvcrt.kbhit() else "")
    elif _is_in_foreground():
        import termios
        import tty

        before = termios.tcgetattr(0)
        try:
            tty.setcbreak(0)
            yield (
                lambda: (
                    (os.read(0, 1).decode("latin-1") or "q")
                    if select.select([0], [], [], _REFRESH_S)[0]
                    else ""
                )
            )
        finally:
            with contextlib.suppress(termios.error):  # the terminal has been closed
                termios.tcsetattr(0, termios.TCSAFLUSH, before)
    else:
        yield lambda: time.sleep(_REFRESH_S) or ""  # type: ignore[func-returns-value]


def _is_in_foreground() -> bool:
    """The shell stops a background job that touches its terminal."""
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return os.isatty(0)
