"""Measures of speech quality. Each is ``metric(clean, enhanced, rate)``; `evaluate` gives many at once.

Signals are aligned arrays of one shape, (frames,) or (frames, channels). A metric raises `unhiss.InputError`
for a signal that is too short or silent for it.

>>> clean = np.sin(np.arange(16000) / 5)
>>> round(snr(clean, 0.9 * clean, 16000))
20
"""

from unhiss.evaluation.metrics.components import kurtosis_ratio, noise_attenuation, speech_snr
from unhiss.evaluation.metrics.opinion import dnsmos
from unhiss.evaluation.metrics.perceptual import cbak, covl, csig, estoi, pesq, stoi
from unhiss.evaluation.metrics.prediction import itakura_saito, llr
from unhiss.evaluation.metrics.ratios import segsnr, si_sdr, snr
from unhiss.evaluation.metrics.scores import METRICS, Scores, evaluate
from unhiss.evaluation.metrics.spectra import fwsegsnr, lsd, wss
from unhiss.evaluation.mixing import Mixture, mix
from unhiss.evaluation.shadow import TradeOff, filter_components, trade_off

__all__ = [
    "METRICS",
    "Mixture",
    "Scores",
    "TradeOff",
    "cbak",
    "covl",
    "csig",
    "dnsmos",
    "estoi",
    "evaluate",
    "filter_components",
    "fwsegsnr",
    "itakura_saito",
    "kurtosis_ratio",
    "llr",
    "lsd",
    "mix",
    "noise_attenuation",
    "pesq",
    "segsnr",
    "si_sdr",
    "snr",
    "speech_snr",
    "stoi",
    "trade_off",
    "wss",
]
