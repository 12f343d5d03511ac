"""`unhiss train neural`."""

import ctypes
import platform
from pathlib import Path
from typing import Any

import click

from unhiss.cli.common import overwrite_option, progress_bar, say
from unhiss.errors import import_extra

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def _keep_freed_memory() -> None:
    """glibc hands each large tensor back to the system, and faulting it in again takes a third of a step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


@click.command("neural")
@click.option(
    "--speech",
    type=_FOLDER,
    required=True,
    multiple=True,
    help="Clean speech: a file or a folder for each talker.",
)
@click.option("--noise", type=_FOLDER, required=True, multiple=True, help="Noise with no foreground speech.")
@click.option("--rooms", type=_FOLDER, multiple=True, help="Impulse responses.  [default: made-up rooms]")
@click.option("--expressive", type=_FOLDER, multiple=True, help="Laughter, whispers and song, to be kept.")
@click.option(
    "--voices",
    type=click.Choice(["all", "nearest"]),
    default="all",
    show_default=True,
    help="Whether the network keeps every talker, or removes far ones.",
)
@click.option(
    "--output", "-o", type=click.Path(path_type=Path), required=True, help="The model file to write."
)
@click.option("--from", "start", metavar="MODEL", help="Fine-tune a model file, or neural or neural-offline.")
@click.option(
    "--offline", is_flag=True, help="Train the network of neural-offline. --from implies its own kind."
)
@click.option(
    "--minutes",
    type=click.FloatRange(0, 1e5, min_open=True),
    default=60.0,
    show_default=True,
    help="Training time, over all resumptions.",
)
@click.option(
    "--learning-rate",
    type=click.FloatRange(0, 1, min_open=True),
    help="The peak.  [default: 0.005, or 0.002 with --from]",
)
@click.option("--device", metavar="NAME", help="A torch device.  [default: cuda if there is one, else cpu]")
@click.option(
    "--seed", type=click.IntRange(0, 2**32), default=0, help="Of the first weights and the mixtures."
)
@overwrite_option
def command(speech: tuple[Path], noise: tuple[Path], output: Path, **options: Any) -> None:
    """Fit or fine-tune the network. If it is interrupted, the same command resumes it."""
    for package in "torch", "onnx", "pesq", "pystoi":
        import_extra(package, "train")
    from unhiss.neural.model import read_model
    from unhiss.training.neural.run import train

    _keep_freed_memory()
    with progress_bar("Training") as progress:
        score = train(speech, noise, output, report=say, progress=progress, **options)
    method = "neural-offline" if read_model(output).two_way else "neural"
    say(f"Wrote {output}: validation {score}. Use it with --method {method} --set model={output}")
