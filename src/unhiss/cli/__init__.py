"""The `unhiss` command. Nothing heavy is imported until a command runs."""

import atexit
import gc
import importlib
import os
import shlex
import signal
import sys
from typing import Any

import click

import unhiss
from unhiss.errors import InputError

_INTERRUPTED = 128 + signal.SIGINT


class LazyGroup(click.Group):
    """Imports a command's module only when the command is named."""

    def __init__(self, *args: Any, places: dict[str, str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._places = places

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._places)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._places:
            if "enhance" in self._places and os.path.exists(cmd_name):  # noqa: PTH110
                raise click.UsageError(f"to clean it, run: unhiss enhance {shlex.quote(cmd_name)}")
            return None
        module, name = self._places[cmd_name].split(":")
        return getattr(importlib.import_module(module), name)


@click.group(
    cls=LazyGroup,
    places={
        **{
            name: f"unhiss.cli.{name}:command"
            for name in ("demo", "enhance", "inspect", "methods", "score", "compare", "mix", "live")
        },
        "train": "unhiss.cli:train",
    },
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(unhiss.__version__, prog_name="unhiss", message="%(prog)s %(version)s")
def cli() -> None:
    """Take the noise out of single-microphone speech. Start with `unhiss demo`."""


@click.group(
    cls=LazyGroup,
    places={
        "neural": "unhiss.cli.train_neural:command",
        **{kind: f"unhiss.cli.train_models:{kind}" for kind in ("gmm", "hmm", "codebook", "nmf")},
    },
)
def train() -> None:
    """Fit a model to your own speech and noise."""


def main() -> None:
    """Run a command. Every failure that a user can cause ends in one line on standard error."""
    # Work is parallel by file; BLAS threads would only compete with the workers.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing numba and SciPy makes objects that all live to the end. Searching them for garbage, on the way
    # and again at exit, would take a quarter of the time for a short file.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    # Unwinding removes partial output, which the default action of SIGTERM would skip.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        sys.exit(cli(standalone_mode=False, prog_name="unhiss"))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except click.Abort:
        _fail("interrupted", _INTERRUPTED)
    except InputError as error:
        _fail(str(error), 1)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)


def _fail(message: str, status: int) -> None:
    from unhiss.cli.common import say

    say(f"unhiss: {message}")
    sys.exit(status)
