"""Many metrics of one recording at once."""

from collections.abc import Iterable

from numpy.typing import ArrayLike

from unhiss.errors import InputError
from unhiss.evaluation.metrics.pair import Metric, channel_pairs
from unhiss.evaluation.metrics.perceptual import cbak, covl, csig, estoi, pesq, stoi
from unhiss.evaluation.metrics.prediction import itakura_saito, llr
from unhiss.evaluation.metrics.ratios import segsnr, si_sdr, snr
from unhiss.evaluation.metrics.spectra import fwsegsnr, lsd, wss

METRICS: dict[str, Metric] = {
    each.__name__: each
    for each in (
        pesq,
        stoi,
        estoi,
        si_sdr,
        snr,
        segsnr,
        fwsegsnr,
        wss,
        llr,
        itakura_saito,
        lsd,
        csig,
        cbak,
        covl,
    )
}


class Scores(dict[str, float]):
    """Values by metric. A metric that could not be measured has no value, and its reason is in `skipped`."""

    def __init__(self) -> None:
        super().__init__()
        self.skipped: dict[str, str] = {}


def select(names: Iterable[str] | None) -> list[str]:
    """Check metric names. None means all."""
    chosen = (
        list(METRICS) if names is None else [names] if isinstance(names, str) else list(dict.fromkeys(names))
    )
    for name in chosen:
        if name not in METRICS:
            raise InputError(f"there is no metric {name!r}; there are: {', '.join(METRICS)}")
    return chosen


def evaluate(clean: ArrayLike, enhanced: ArrayLike, rate: int, names: Iterable[str] | None = None) -> Scores:
    """Measure every metric, or those named. Work that they share, PESQ above all, is done once.

    Parameters
    ----------
    clean, enhanced : arrays of one shape, (frames,) or (frames, channels)
        Aligned in time. Channels are scored one by one and averaged.
    rate : int
        Samples per second.
    names : optional
        Keys of `METRICS`.

    Raises
    ------
    InputError
        If no metric could use the signals: their shapes differ, they hold NaN, or the reference is silent.
    """
    chosen, pairs, scores = select(names), channel_pairs(clean, enhanced, rate), Scores()
    for name in chosen:
        try:
            scores[name] = METRICS[name].mean_over(pairs)
        except InputError as error:
            scores.skipped[name] = str(error)
    return scores
