"""`unhiss demo`: a first result with no file at hand."""

import importlib.resources
import itertools
from pathlib import Path

import click

from unhiss.cli.common import announce_compiling
from unhiss.errors import shown


@click.command("demo")
@click.option(
    "--output",
    "-o",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Folder for the three files.",
)
def command(folder: Path | None) -> None:
    """Clean a bundled noisy sample, and say what to listen to."""
    import numpy as np

    from unhiss import audio, enhance

    announce_compiling()
    with importlib.resources.as_file(importlib.resources.files("unhiss") / "demo" / "noisy.opus") as sample:
        noisy, rate = audio.read(sample)
    clean = enhance(noisy, rate)
    # A second run keeps the first one's files, which the user may have edited.
    names = (Path("unhiss-demo" if run == 1 else f"unhiss-demo-{run}") for run in itertools.count(1))
    folder = folder or next(name for name in names if not name.exists())
    folder.mkdir(parents=True, exist_ok=True)
    click.echo("Listen to these, in this order:")
    for name, samples, what in (
        ("noisy.wav", noisy, "an intro, then a synthetic voice in a room with a fan, cars and typing"),
        ("clean.wav", clean, "the music should be untouched, the voice whole, and the pauses quiet"),
        ("removed.wav", noisy - clean, "what was taken out; you should hear hardly any words"),
    ):
        audio.write(folder / name, samples, rate, encoding="s16le")
        click.echo(f"  {shown(folder / name):<26} {what}")
    pause = slice(-rate // 2, None)
    drop_db = 20 * np.log10(np.std(noisy[pause]) / np.std(clean[pause]))
    click.echo(f"The noise after the last word fell by {drop_db:.0f} dB. Now try: unhiss enhance YOUR_FILE")
