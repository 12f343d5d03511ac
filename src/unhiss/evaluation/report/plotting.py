"""Figures. They are built without pyplot, which would keep each one alive."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from unhiss.base.samples import Array
from unhiss.base.staging import staged
from unhiss.errors import InputError, import_extra
from unhiss.evaluation.report.spectrogram import RANGE_DB, shrink

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_COLUMNS = 2000


def draw_analysis(method: str, arrays: Mapping[str, Array], derived: Collection[str]) -> Figure:
    """`arrays` are the fields of an `Analysis`."""
    figure = import_extra("matplotlib.figure", "plot").Figure(figsize=(12, 7.5), layout="constrained")
    figure.suptitle(method, fontweight="bold", parse_math=False)
    top_db = 10 * np.log10(arrays["power"].max() + 1e-20)
    levels = top_db - RANGE_DB, top_db
    panels = (  # field, title, dB for a factor of ten (0 for a linear scale), range, colours
        ("power", "Input power", 10, levels, "magma"),
        ("noise", "Noise estimate", 10, levels, "magma"),
        ("gamma", "A posteriori SNR γ", 10, (-20, 40), "viridis"),
        ("xi", "A priori SNR ξ", 10, (-20, 40), "viridis"),
        ("presence", "Probability of speech", 0, (0, 1), "cividis"),
        ("gain", "Gain", 20, (min(20 * np.log10(arrays["gain"].min() + 1e-3), -1), 0), "cividis"),
    )
    extent = 0, arrays["times"][-1], 0, arrays["frequencies"][-1] / 1000
    grid = figure.subplots(3, 2, sharex=True, sharey=True)
    for axes, (field, title, per_decade, (low, high), colours) in zip(grid.flat, panels, strict=True):
        values = shrink(arrays[field], _MOST_COLUMNS).T
        if per_decade:
            values = per_decade * np.log10(values + 1e-30)
        image = axes.imshow(
            values, colours, origin="lower", aspect="auto", extent=extent, vmin=low, vmax=high
        )
        axes.set_title(title + (" (derived)" if field in derived else ""), loc="left", fontsize=10)
        figure.colorbar(image, ax=axes, label="dB" if per_decade else "", pad=0.01)
    figure.supxlabel("Time (s)", fontsize=10)
    figure.supylabel("Frequency (kHz)", fontsize=10)
    return figure


def save(figure: Figure, path: str | os.PathLike[str], *, overwrite: bool) -> None:
    kinds = figure.canvas.get_supported_filetypes()
    if Path(path).suffix[1:].lower() not in kinds:
        raise InputError(f"{path}: its suffix must name a picture format: {' '.join(kinds)}")
    with staged(path, overwrite=overwrite) as partial:
        figure.savefig(partial)
