"""What each score on the page is called, what it tells, and over what range."""

from typing import NamedTuple

from unhiss.evaluation.metrics.opinion import LABELS
from unhiss.evaluation.metrics.scores import METRICS


class Meaning(NamedTuple):
    label: str
    name: str
    text: str
    unit: str = ""
    better: int = 1
    digits: int = 2


_RATING = "from 1 (bad) to 5 (excellent)"
_WITH_REFERENCE = {
    "pesq": ("Quality", "How listeners would rate it beside the reference, from 1 (bad) to 4.6 (the same)."),
    "stoi": ("Intelligibility", "How well the words can be made out, from 0 to 1. Above 0.9 is easy."),
    "si_sdr": (
        "Signal to distortion",
        "The reference's power over that of all else, at any volume. 20 dB is clean.",
    ),
    "estoi": (
        "Intelligibility, extended",
        "Like STOI, from 0 to 1, but fairer to noise that comes and goes.",
    ),
    "snr": (
        "Signal to noise",
        "The reference's power over that of the difference. A change of volume counts.",
    ),
    "segsnr": ("Segmental SNR", "The mean SNR of 30 ms frames, each held between −10 and 35 dB."),
    "fwsegsnr": (
        "Weighted segmental SNR",
        "The same in the bands of the ear, weighted by the speech in each.",
    ),
    "wss": ("Spectral slope distance", "How the slopes of the spectra differ. 0 is the same, and 50 is far."),
    "llr": ("Log-likelihood ratio", "How the vowels' shapes differ, from 0 (the same) to 2."),
    "itakura_saito": ("Itakura–Saito distance", "Like LLR, but level counts too. From 0 (the same) to 100."),
    "lsd": ("Log-spectral distance", "The usual difference between the two spectra. 0 dB is the same."),
    "csig": ("Speech rating", f"How natural listeners would find the voice, {_RATING}."),
    "cbak": ("Background rating", f"How little the noise would bother them, {_RATING}."),
    "covl": ("Overall rating", f"How they would rate the whole, {_RATING}."),
}
_ALONE = {
    "dnsmos_ovrl": ("Overall", f"A network's guess at how listeners would rate the whole, {_RATING}."),
    "dnsmos_sig": ("Speech", "Its guess for the voice alone. Clean speech gets about 3.5."),
    "dnsmos_bak": ("Background", "Its guess for the quiet of the background. Silence gets about 4.1."),
    "dnsmos_p808": ("Overall, second opinion", f"Another network's guess for the whole, {_RATING}."),
}

MEANINGS = {
    **{
        key: Meaning(METRICS[key].label, *words, METRICS[key].unit, METRICS[key].better, METRICS[key].digits)
        for key, words in _WITH_REFERENCE.items()
    },
    **{key: Meaning(LABELS[key], *words) for key, words in _ALONE.items()},
}
"""In the order in which they are shown."""
