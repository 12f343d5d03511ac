"""Generalized MAP against its baselines as the cost ratio moves, for docs/papers/generalized-map.md.

python -m benchmarks.papers.generalized_map [PICTURE.png]
"""

import functools
import sys

import numpy as np

import unhiss
from benchmarks.common.drawing import Figure
from benchmarks.common.measure import table
from benchmarks.papers.noizeus import NOISES, difference, pairs
from unhiss import gains, metrics
from unhiss.evaluation.metrics.perceptual import raw_pesq

SNRS_DB = (0, 10)
RATIOS = (0.25, 1, 2, 5, 20, 100)
COLUMNS = ("Speech SNR (dB)", "Noise attenuation (dB)", "segSNR (dB)", "Raw PESQ")


def generalized(ratio):
    return gains.GeneralizedMap(false_alarm_cost=ratio)


def baseline(ratio):
    """With the same floor, so that only the rule differs."""
    return gains.SimultaneousDetection(false_alarm_cost=ratio, floor_db=gains.GeneralizedMap().floor_db)


@functools.cache
def scores(rule):
    """(column, condition, sentence)."""
    method = unhiss.Spectral(gain=rule)
    rows = [[score(method, pair) for pair in pairs(noise, snr_db)] for noise in NOISES for snr_db in SNRS_DB]
    return np.moveaxis(rows, -1, 0)


def score(method, pair):
    _, clean, noisy, rate = pair
    speech, noise = metrics.filter_components(clean, noisy - clean, rate, method)
    return (
        metrics.speech_snr(clean, speech, rate),
        metrics.noise_attenuation(noisy - clean, noise, rate),
        metrics.segsnr(clean, speech + noise, rate),
        raw_pesq(metrics.pesq(clean, speech + noise, rate)),
    )


def means(rule):
    return scores(rule).mean((1, 2))


def draw(path):
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    trade_off, quality = figure.subplots(1, 2)
    for label, make in [
        ("generalized MAP", generalized),
        ("simultaneous detection and estimation", baseline),
    ]:
        speech, noise, _, pesq = np.transpose([means(make(ratio)) for ratio in RATIOS])
        trade_off.plot(noise, speech, "o-", label=label)
        quality.semilogx(RATIOS, pesq, "o-")
    for ratio in RATIOS:
        speech, noise, *_ = means(generalized(ratio))
        trade_off.annotate(f"{ratio:g}", (noise, speech), (3, 3), textcoords="offset points", fontsize=8)
    trade_off.margins(0.08)
    speech, noise, _, pesq = means(gains.JointMap())
    trade_off.plot(noise, speech, "ks", label="joint MAP (ratio 0)")
    quality.axhline(pesq, color="k", linestyle=":")
    trade_off.set(xlabel=COLUMNS[1], ylabel=COLUMNS[0])
    quality.set(xlabel="Cost ratio", ylabel=COLUMNS[3])
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=100)


def main():
    rules = [("joint MAP", 0, gains.JointMap())]
    rules += [("generalized MAP", ratio, generalized(ratio)) for ratio in RATIOS]
    rules += [("simultaneous detection", ratio, baseline(ratio)) for ratio in RATIOS]
    table(
        "Means over white, babble and car noise at 0 and 10 dB",
        ["Rule", "Cost ratio", *COLUMNS],
        ([label, ratio, *(f"{mean:.2f}" for mean in means(rule))] for label, ratio, rule in rules),
    )
    table(
        "Generalized MAP less each baseline",
        [
            "Cost ratio",
            "Δ segSNR, joint MAP",
            "Δ PESQ, joint MAP",
            "Δ segSNR, detection",
            "Δ PESQ, detection",
        ],
        (
            [ratio]
            + [
                difference(scores(generalized(ratio))[column], scores(other)[column])
                for other in (gains.JointMap(), baseline(ratio))
                for column in (2, 3)
            ]
            for ratio in RATIOS
        ),
    )
    if sys.argv[1:]:
        draw(sys.argv[1])


if __name__ == "__main__":
    main()
