"""Speed of the waveform methods, and what `hum` removes: python -m benchmarks.speed.waveform"""

import functools

import numpy as np
from pyroomacoustics.denoise import apply_iterative_wiener, apply_subspace

import unhiss
from benchmarks.common import sets
from benchmarks.common.measure import cpu_seconds, noisy_speech, table
from tests.signals import level_db

RATE = 16000
# Ours, theirs, and the seconds of audio that both get. Theirs runs as it comes, and again with our sizes.
PAIRS = [
    ("subspace", apply_subspace, {}, 1),
    ("subspace", apply_subspace, {"frame_len": 64}, 2),
    ("iterative-wiener", apply_iterative_wiener, {}, 20),
    ("iterative-wiener", apply_iterative_wiener, {"lpc_order": 16, "iterations": 3}, 20),
]


def against_pyroomacoustics():
    for name, theirs, options, seconds in PAIRS:
        audio = noisy_speech(seconds, RATE)
        runs = (
            functools.partial(unhiss.enhance, audio, RATE, name),
            functools.partial(theirs, audio, **options),
        )
        ours_s, theirs_s = cpu_seconds(*runs, rounds=2)
        settings = ", ".join(f"{key}={value}" for key, value in options.items()) or "defaults"
        yield (
            f"`{name}`",
            settings,
            f"{seconds / ours_s:.0f}",
            f"{seconds / theirs_s:.1f}",
            f"{theirs_s / ours_s:.0f}",
        )


def hum_removed():
    sentences = np.concatenate([pair.clean for pair in sets.pairs("vbdemand", every=4)])
    passages, t = sentences[: 60 * RATE].reshape(6, -1), np.arange(10 * RATE) / RATE
    for mains_hz, swing_hz, period_s in [(50, 0.05, 20), (60, 0.2, 8), (50, 0.5, 4)]:
        phase = 2 * np.pi * np.cumsum(mains_hz + swing_hz * np.sin(2 * np.pi * t / period_s)) / RATE
        wave = sum(np.sin(k * phase + k * k) / k for k in range(1, 21))
        cells, changes = [], []
        for below_db in (0, 10, 20, 30):
            removed = []
            for clean in passages:
                hum = wave * 10 ** ((level_db(clean) - level_db(wave) - below_db) / 20)
                out = unhiss.enhance(clean + hum, RATE, "hum")
                removed.append(level_db(hum) - level_db(out - clean))
                changes.append(abs(20 * np.log10(out @ clean / (clean @ clean))))
            cells.append(f"{np.mean(removed):.0f} ({min(removed):.0f})")
        yield f"{mains_hz} ± {swing_hz} Hz, every {period_s} s", *cells, f"{max(changes):.2f}"


if __name__ == "__main__":
    header = ["Method", "Their settings", "unhiss", "pyroomacoustics", "Ratio"]
    table("Seconds of audio per CPU second, 16 kHz", header, against_pyroomacoustics())
    header = [
        "Fundamental",
        "Hum as loud as the speech",
        "10 dB below",
        "20 dB below",
        "30 dB below",
        "Speech",
    ]
    table("Hum removed, mean (least), and the most that the speech changes, dB", header, hum_removed())
