"""Boubakir & Berkani's comparison, for docs/papers/masking.md.

python -m benchmarks.papers.masking
"""

import functools

import numpy as np

import unhiss
from benchmarks.common.measure import table
from benchmarks.papers.noizeus import NOISES, difference, pairs
from unhiss import metrics
from unhiss.evaluation.metrics.perceptual import raw_pesq
from unhiss.snr import DecisionDirected
from unhiss.spectral.masking import Masking
from unhiss.spectral.named import GeneralizedGamma

SNRS_DB = (0, 5, 10, 15)
UNMASKED = "generalized gamma alone"
RULES = (
    "perceptual-wiener",
    "soft",
    "hard",
    "audible-noise",
    "masked-floor",
    "amehraye",
    "hu-loizou",
    "virag",
)
METHODS = {
    "noisy": None,
    UNMASKED: GeneralizedGamma(snr=DecisionDirected(floor_db=-15)),
    **{rule: Masking(rule=rule) for rule in RULES},
}


@functools.cache
def scores(method, noise, snr_db):
    """segSNR, WSS and raw PESQ, for each sentence."""
    rows = []
    for _, clean, noisy, rate in pairs(noise, snr_db):
        enhanced = unhiss.enhance(noisy, rate, METHODS[method]) if METHODS[method] else noisy
        found = metrics.evaluate(clean, enhanced, rate, ["segsnr", "wss", "pesq"])
        rows.append([found["segsnr"], found["wss"], raw_pesq(found["pesq"])])
    return np.transpose(rows)


def everywhere(method):
    """(metric, condition, sentence)."""
    return np.stack([scores(method, noise, snr_db) for noise in NOISES for snr_db in SNRS_DB], axis=1)


def cell(by_sentence):
    return "{:.2f} / {:.1f} / {:.2f}".format(*by_sentence.reshape(3, -1).mean(1))


def main():
    table(
        "The paper's comparison: segSNR (dB) / WSS / raw PESQ",
        ["Noise", "Method", *(f"{snr_db} dB" for snr_db in SNRS_DB)],
        (
            [noise, method, *(cell(scores(method, noise, snr_db)) for snr_db in SNRS_DB)]
            for noise in NOISES
            for method in ("noisy", "perceptual-wiener", UNMASKED, "soft")
        ),
    )
    table(
        f"Every rule over all conditions, and its difference from {UNMASKED}",
        ["Rule", "segSNR / WSS / PESQ", "Δ segSNR", "Δ WSS", "Δ PESQ"],
        (
            [
                rule,
                cell(everywhere(rule)),
                *map(difference, everywhere(rule), everywhere(UNMASKED), strict=True),
            ]
            for rule in (UNMASKED, *RULES)
        ),
    )


if __name__ == "__main__":
    main()
