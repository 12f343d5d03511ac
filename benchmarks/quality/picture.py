"""Draws the README's picture, the demo sample before and after: ``python -m benchmarks.quality.picture``."""

import importlib.resources
import io
from pathlib import Path

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from PIL import Image

import unhiss
from unhiss import audio
from unhiss.evaluation.report import spectrogram

TARGET = Path(__file__).parents[2] / "docs" / "images" / "before-after.png"
RANGE_DB = 65
BACKGROUND, TEXT, SOFT, ACCENT = "#0d0d14", "#ececf3", "#9c9cb2", "#fdb863"


def draw(noisy: np.ndarray, rate: int) -> Figure:
    figure = Figure(figsize=(11, 2.9), dpi=110, facecolor=BACKGROUND, layout="constrained")
    colours = LinearSegmentedColormap.from_list("unhiss", spectrogram.COLOURS)
    levels = [spectrogram.levels_db(each, rate) for each in (noisy, unhiss.enhance(noisy, rate))]
    top_db, marks_khz = levels[0].max(), (1, 2, 4, 8, 16)
    titles = ("Before: an intro, then a voice in a noisy room", TEXT), ("After: unhiss enhance", ACCENT)
    for axes, level, (title, colour) in zip(figure.subplots(1, 2, sharey=True), levels, titles, strict=True):
        extent = 0, len(noisy) / rate, 0, 1
        axes.imshow(level, colours, aspect="auto", extent=extent, vmin=top_db - RANGE_DB, vmax=top_db)
        axes.set_title(title, loc="left", color=colour, fontsize=12, fontweight="bold")
        heights = [spectrogram.height_of(1000 * khz, rate) for khz in marks_khz]
        axes.set_yticks(heights, [f"{khz} kHz" for khz in marks_khz])
        axes.xaxis.set_major_formatter("{x:g} s")
        axes.tick_params(colors=SOFT, labelsize=9, length=0)
        axes.spines[:].set_color("#2b2b3a")
    return figure


def palette() -> Image.Image:
    """Few colours keep the file small: steps of the scale, and of the lettering's edges."""
    ramps = (spectrogram.COLOURS, 24), ((BACKGROUND, TEXT), 8), ((BACKGROUND, ACCENT), 6)
    steps = [
        LinearSegmentedColormap.from_list("", ends, count)(range(count), bytes=True) for ends, count in ramps
    ]
    image = Image.new("P", (1, 1))
    image.putpalette(np.concatenate(steps)[:, :3].tobytes())
    return image


def main() -> None:
    with importlib.resources.as_file(importlib.resources.files("unhiss") / "demo" / "noisy.opus") as sample:
        figure = draw(*audio.read(sample))
    figure.savefig(full_colour := io.BytesIO(), format="png")
    small = Image.open(full_colour).convert("RGB").quantize(palette=palette(), dither=Image.Dither.NONE)
    small.save(TARGET, optimize=True)
    print(f"{TARGET}: {TARGET.stat().st_size // 1000} kB")


if __name__ == "__main__":
    main()
