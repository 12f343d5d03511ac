"""Esch & Vary's curves of speech SNR against noise attenuation, for docs/papers/modified-kalman.md.

python -m benchmarks.papers.modified_kalman [PICTURE.png]
"""

import dataclasses
import sys

import numpy as np

import unhiss
from benchmarks.common import sets
from benchmarks.common.drawing import Figure
from benchmarks.common.measure import table
from unhiss import gains, metrics
from unhiss.noise import MinimumStatistics
from unhiss.spectral.modified_kalman import ModifiedKalman

RATE = 8000
INPUT_SNRS_DB = range(-10, 36, 5)
MEMORIES = 0.6, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999


class Plain(unhiss.Spectral):
    """A rule with no prediction, on the Kalman filter's frames and like it with no floor under the gain."""

    max_attenuation_db: float = 100.0

    def grid(self, rate):
        return ModifiedKalman().grid(rate)


def kalman(**settings):
    return ModifiedKalman(noise=MinimumStatistics(), memory=0.98, **settings)


METHODS = {
    "Wiener": kalman(estimator="wiener", speech_order=0, noise_order=0),
    "Laplacian MMSE": Plain(noise=MinimumStatistics(), gain=gains.Laplacian()),
    "fitted prior, no prediction": kalman(speech_order=0, noise_order=0),
    "literal, Kalman gain": kalman(form="literal", estimator="wiener"),
    "literal, SNR-dependent": kalman(form="literal"),
    "repaired, Kalman gain": kalman(estimator="wiener"),
    "repaired, SNR-independent": kalman(estimator="snr-independent"),
    "repaired, SNR-dependent": kalman(),
}


def recordings():
    """Six NOIZEUS sentences, one by each talker, in a row; and five noises."""
    speech = np.concatenate([pair.clean for pair in sets.pairs("noizeus-paper", "babble_0", every=5)])
    noises = ["white", "pink"]
    for name in ("babble", "car", "street"):
        found = (pair.noisy - pair.clean for pair in sets.pairs("noizeus") if pair.name.startswith(name))
        noises.append(np.concatenate([each / each.std() for each in found]))
    return speech, noises


def trade_off(method, mixtures):
    """The mean speech SNR and noise attenuation."""
    points = []
    for _, speech, noise, _ in mixtures:
        kept, left = metrics.filter_components(speech, noise, RATE, method)
        points.append((metrics.speech_snr(speech, kept, RATE), metrics.noise_attenuation(noise, left, RATE)))
    return np.mean(points, axis=0)


def pesq(method, mixtures):
    return np.mean(
        [metrics.pesq(clean, unhiss.enhance(noisy, RATE, method), RATE) for noisy, clean, *_ in mixtures]
    )


def advantage(point, curve):
    """How much more attenuation a point has than a curve at the same speech SNR."""
    speech_snr, attenuation = curve[np.argsort(curve[:, 0])].T
    gap = point[1] - np.interp(point[0], speech_snr, attenuation, left=np.nan, right=np.nan)
    return "off the curve" if np.isnan(gap) else f"{gap:+.1f}"


def draw(curves, retuned, path):
    figure = Figure(figsize=(11, 4.4), dpi=90, layout="constrained")
    left, right = figure.subplots(1, 2)
    for name, curve in curves.items():
        style = {"literal": ":", "repaired": "-"}.get(name.partition(",")[0], "--")
        colour = left.plot(*curve.T, style, marker=".", label=name)[0].get_color()
        if name in retuned:
            right.plot(*retuned[name].T, style, marker=".", color=colour)
        for axes in (left, right):
            axes.plot(*curve[INPUT_SNRS_DB.index(5)], "o", color=colour)
    titles = "Input SNR from -10 to 35 dB", f"Input SNR 5 dB, memory from {MEMORIES[-1]} to {MEMORIES[0]}"
    for axes, title in zip((left, right), titles, strict=True):
        axes.set(xlabel="Speech SNR, dB", ylabel="Noise attenuation, dB", title=title)
        axes.grid(alpha=0.3)
    left.legend(fontsize=9)
    figure.savefig(path)


def main(picture=None):
    speech, noises = recordings()
    mixtures = {db: [metrics.mix(speech, noise, RATE, db) for noise in noises] for db in INPUT_SNRS_DB}
    curves = {
        name: np.array([trade_off(method, each) for each in mixtures.values()])
        for name, method in METHODS.items()
    }
    table(
        "Speech SNR / noise attenuation in dB, by input SNR",
        ["Method", *map(str, INPUT_SNRS_DB)],
        ([name, *(f"{x:.1f} / {y:.1f}" for x, y in curve)] for name, curve in curves.items()),
    )
    retuned = {
        name: np.array(
            [trade_off(dataclasses.replace(method, memory=each), mixtures[5]) for each in MEMORIES]
        )
        for name, method in METHODS.items()
        if name == "Wiener" or name.endswith(("Kalman gain", "SNR-dependent"))
    }

    def row(name):
        point = curves[name][INPUT_SNRS_DB.index(5)]
        gaps = advantage(point, curves["Wiener"]), advantage(point, retuned["Wiener"])
        return name, f"{point[0]:.1f}", f"{point[1]:.1f}", *gaps, f"{pesq(METHODS[name], mixtures[5]):.2f}"

    before = np.mean([metrics.pesq(clean, noisy, RATE) for noisy, clean, *_ in mixtures[5]])
    table(
        f"At an input SNR of 5 dB, where PESQ is {before:.2f} before",
        ["Method", "Speech SNR", "Attenuation", "Over Wiener's curve", "Over retuned Wiener", "PESQ"],
        map(row, METHODS),
    )
    if picture:
        draw(curves, retuned, picture)


if __name__ == "__main__":
    main(*sys.argv[1:])
