"""The picture of gain curves in docs/reference/chain.md.

python -m benchmarks.papers.gain_curves docs/images/gain-curves.png
"""

import sys

import numpy as np

from benchmarks.common.drawing import Figure
from unhiss import gains
from unhiss.settings import dashed_name

GROUPS = {
    "Elementary": [
        gains.SpectralSubtraction(),
        gains.Berouti(),
        gains.MaximumLikelihood(),
        gains.SoftMaximumLikelihood(suppression=5),
        gains.Wiener(),
    ],
    "Gaussian speech": [
        gains.SpectralPower(),
        gains.SpectralAmplitude(),
        gains.LogSpectralAmplitude(),
        gains.JointMap(),
        gains.WeightedEuclidean(),
    ],
    "Super-Gaussian speech": [
        gains.GeneralizedGamma(),
        gains.GammaAmplitude(),
        gains.Laplacian(),
        gains.Gamma(),
        gains.LotterJointMap(),
    ],
    "Presence uncertainty": [
        gains.WithPresence(),
        gains.OptimallyModifiedLsa(),
        gains.GeneralizedMap(),
        gains.SimultaneousDetection(),
    ],
}


def main():
    gamma_db = np.linspace(-10, 25, 701)
    figure = Figure(figsize=(12, 6), layout="constrained")
    for row, xi_db in zip(figure.subplots(2, len(GROUPS), sharex=True, sharey=True), (5, -10), strict=True):
        for axes, rules in zip(row, GROUPS.values(), strict=True):
            for rule in rules:
                gain = np.clip(rule(10 ** (xi_db / 10), 10 ** (gamma_db / 10)), 1e-3, 1)
                axes.plot(gamma_db, 20 * np.log10(gain), label=rule.short_name or dashed_name(type(rule)))
            axes.set(ylim=(-35, 1), xlim=gamma_db[[0, -1]])
            axes.grid(alpha=0.3)
        row[0].set_ylabel(f"Gain (dB) at ξ = {xi_db} dB")
    for top, bottom, title in zip(figure.axes[:4], figure.axes[4:], GROUPS, strict=True):
        top.set_title(title, fontsize=11)
        top.legend(loc="lower right")
        bottom.set_xlabel("A posteriori SNR γ (dB)")
    figure.savefig(sys.argv[1], dpi=90)


if __name__ == "__main__":
    main()
