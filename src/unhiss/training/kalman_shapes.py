"""Fits the priors of `modified-kalman`'s prediction error, and prints their shapes as JSON.

python -m unhiss.training.kalman_shapes SPEECH > src/unhiss/spectral/fitted/kalman_shapes.json
"""

import click
import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma

from unhiss.base.samples import Array
from unhiss.evaluation.mixing import mix
from unhiss.framing import Framer
from unhiss.spectral import fitted
from unhiss.spectral.modified_kalman import SNR_CLASSES_DB, ModifiedKalman, Trajectories
from unhiss.spectral.power import measure
from unhiss.training.corpus import RATE, load_folder
from unhiss.training.excerpts import draw_excerpts

_EXCERPT_S = 4.0
_BAND_HZ = (100, 7000)  # outside it, many recordings are empty


def unevenness(power: Array) -> float:
    """-mean(ln x), where x is (frames, bins) `power` with each bin scaled to a mean of one."""
    return float(-np.log(power / power.mean(0)).mean(dtype=float))


def gamma_shape(unevenness: float) -> float:
    """The maximum likelihood shape of a gamma distribution: 1 for the power of a complex Gaussian."""
    return brentq(lambda shape: np.log(shape) - digamma(shape) - unevenness, 1e-3, 1e3)


def prediction_error(speech: Array, snr_db: float, seed: int) -> Array:
    """The power of the speech less its prediction in white noise. Pauses count too."""
    method = ModifiedKalman(estimator="wiener")
    grid, mixture = method.grid(RATE), mix(speech, "white", RATE, snr_db, seed=seed)
    noisy, clean = (Framer(grid).analyse(each) for each in (mixture.noisy, mixture.clean))
    error = measure(clean - Trajectories(method, grid)(noisy[None], predicted=True)[0])[0]
    return error[:, slice(*np.searchsorted(grid.frequencies, _BAND_HZ))]


def fit(excerpts: list[Array]) -> tuple[list[float], float]:
    """A shape for each class of input SNR, and one for them all."""
    by_snr = [
        float(
            np.mean([unevenness(prediction_error(each, snr_db, seed)) for seed, each in enumerate(excerpts)])
        )
        for snr_db in SNR_CLASSES_DB
    ]
    return [round(gamma_shape(each), 3) for each in by_snr], round(gamma_shape(float(np.mean(by_snr))), 3)


@click.command(help=__doc__)
@click.argument("speech", type=click.Path(exists=True, file_okay=False))
@click.option("--excerpts", default=100, type=click.IntRange(1, 5000), show_default=True, help="Of 4 s each.")
def main(speech: str, excerpts: int) -> None:
    by_snr, overall = fit(draw_excerpts(load_folder(speech), excerpts, _EXCERPT_S))
    click.echo(fitted.as_text(snr_db=list(SNR_CLASSES_DB), by_snr=by_snr, overall=overall))


if __name__ == "__main__":
    main()
