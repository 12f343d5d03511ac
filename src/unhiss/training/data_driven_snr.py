"""Trains the tables of `unhiss.snr.DataDriven`, and prints them as JSON.

python -m unhiss.training.data_driven_snr SPEECH NOISE > src/unhiss/spectral/fitted/data_driven_snr.json
"""

from typing import NamedTuple

import click
import numpy as np
from scipy.ndimage import gaussian_filter

from unhiss.base.samples import Array
from unhiss.evaluation.mixing import NOISE_COLOURS, mix
from unhiss.framing import Framer, make_grid
from unhiss.gain_method import Estimate
from unhiss.spectral import fitted
from unhiss.spectral.noise import SpeechPresence
from unhiss.spectral.power import measure, snr
from unhiss.spectral.snr.data_driven import LAYERS, NODES, DataDriven, TableReader, make_table, node_of
from unhiss.training.corpus import RATE, Recording, load_folder
from unhiss.training.excerpts import draw_excerpts

_EXCERPT_S, _SETTLING_S = 4.0, 0.5
_SNRS_DB = (-5, 20)
_PRESENT_DB = -10  # a bin holds speech if its true SNR is above this
_FEW = 20  # a node with about this many bins leans halfway on its neighbours


class Example(NamedTuple):
    """(frames, bins) arrays for one mixture."""

    noise: Array
    gamma: Array
    true_db: Array


def make_examples(
    speech: list[Recording], noise: list[Recording], count: int, seed: int = 0
) -> list[Example]:
    """Speech in recorded noise, or every fourth time in coloured noise, as the default tracker sees it."""
    grid, random = make_grid(RATE), np.random.default_rng(seed)
    backgrounds = draw_excerpts(noise, count, _EXCERPT_S, seed)
    examples = []
    for i, voice in enumerate(draw_excerpts(speech, count, _EXCERPT_S, seed)):
        background = backgrounds[i % len(backgrounds)] if i % 4 else str(random.choice(list(NOISE_COLOURS)))
        mixture = mix(voice, background, RATE, random.uniform(*_SNRS_DB), seed=seed + i)
        power, heard = measure(Framer(grid).analyse(mixture.noisy))
        level = SpeechPresence().start(grid)(power, heard)
        true = snr(measure(Framer(grid).analyse(mixture.clean))[0], level)
        examples.append(
            Example(level, snr(power, level), 10 * np.log10(np.maximum(true, DataDriven().floor)))
        )
    return examples


def train(examples: list[Example], rounds: int) -> dict[str, Array]:
    """The arguments of `make_table`.

    One input is the estimator's own last output, so each round runs the tables of the round before.
    """
    grid = make_grid(RATE)
    kept = slice(grid.frames(_SETTLING_S), None), slice(1, -1)
    table = make_table(np.zeros((NODES, NODES)), np.zeros((NODES, NODES)), np.zeros((LAYERS, NODES)))
    for _ in range(rounds):
        snrs, presence = _Means(2, NODES, NODES), _Means(LAYERS, NODES)
        for noise, gamma, true_db in examples:
            reader = TableReader(table, grid, DataDriven().floor)
            reader(Estimate(noise=noise, gamma=gamma))
            last, excess, layer, true_db = (
                each[kept].ravel() for each in (reader.last, reader.excess, reader.layer, true_db)
            )
            is_present, last_node = true_db > _PRESENT_DB, node_of(last)
            snrs.add((is_present, last_node, node_of(excess)), true_db - 10 * np.log10(last + excess))
            presence.add((np.rint(layer).astype(int), last_node), is_present)
        absent, present = snrs.means().round(1)
        tables = {"absent_db": absent, "present_db": present, "presence": presence.means().round(2)}
        table = make_table(**tables)
    return tables


class _Means:
    """The mean value at each node of a table."""

    def __init__(self, *shape: int) -> None:
        self._sums, self._counts = np.zeros(shape), np.zeros(shape)

    def add(self, nodes: tuple[Array, ...], values: Array) -> None:
        shape, size = self._sums.shape, self._sums.size
        flat = np.ravel_multi_index(nodes, shape, mode="clip")
        self._sums += np.bincount(flat, values, size).reshape(shape)
        self._counts += np.bincount(flat, minlength=size).reshape(shape)

    def means(self) -> Array:
        """A node that was seldom reached leans on ever wider surroundings."""
        means = np.zeros_like(self._sums)
        for width in (8, 4, 2, 1, 0):
            sums, counts = (
                gaussian_filter(each, width, axes=(-2, -1)) for each in (self._sums, self._counts)
            )
            means = (sums + _FEW * means) / (counts + _FEW)
        return means


@click.command(help=__doc__)
@click.argument("speech", type=click.Path(exists=True, file_okay=False))
@click.argument("noise", type=click.Path(exists=True, file_okay=False))
@click.option("--mixtures", default=300, type=click.IntRange(1, 5000), show_default=True, help="Of 4 s each.")
@click.option("--rounds", default=5, type=click.IntRange(1), show_default=True)
def main(speech: str, noise: str, mixtures: int, rounds: int) -> None:
    tables = train(make_examples(load_folder(speech), load_folder(noise), mixtures), rounds)
    click.echo(fitted.as_text(**{name: table.tolist() for name, table in tables.items()}))


if __name__ == "__main__":
    main()
