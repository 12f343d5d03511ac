"""The figures of docs/reference/trained-models.md: the worth of a noise model, and talkers separated.

Run ``python -m benchmarks.quality.trained_models``. It takes under a minute.
"""

import tempfile
from pathlib import Path

import numpy as np
import soxr

import unhiss
from benchmarks.common import sets
from benchmarks.common.measure import table
from unhiss import metrics
from unhiss.audio import read
from unhiss.models.file import KINDS, Model, read_model, write_model
from unhiss.training.corpus import RATE
from unhiss.training.models import Fitting, fit

NOISES = ("moodist-typewriter", "noisekun-birds-tree", "moodist-restaurant", "esc10-baby-cry")


def load(path):
    samples, rate = read(path)
    return soxr.resample(samples[:, 0], rate, RATE)[: 120 * RATE]


def saved(model, path):
    with path.open("wb") as file:
        write_model(model, file)
    return path


def noise_models(scratch):
    """Two thirds of each noise are trained on, and the rest is mixed with speech at 5 dB."""
    sentences = [pair.clean for pair in sets.pairs("vbdemand", every=15)]
    rows = {}
    for name in NOISES:
        noise = load(sets.AUDIO / "train/noise" / f"{name}.opus")
        known, unknown = np.split(noise, [2 * len(noise) // 3])
        mixtures = [metrics.mix(clean, unknown, RATE, 5, seed=n) for n, clean in enumerate(sentences)]
        methods = {"`lsa`": ("lsa", {}), "`nmf`, shipped": ("nmf", {})}
        for kind in KINDS:
            model = Model(kind, read_model(None, kind).speech, fit(kind, "noise", [known], Fitting()))
            methods[f"`{kind}`, trained"] = kind, {"model": saved(model, scratch / kind)}
        for label, (method, options) in methods.items():
            scores = []
            for noisy, clean, *_ in mixtures:
                out = unhiss.enhance(noisy, RATE, method, **options)
                gain = metrics.snr(clean, out, RATE) - metrics.snr(clean, noisy, RATE)
                scores.append([gain, metrics.pesq(clean, out, RATE)])
            rows.setdefault(label, []).append("{:.1f} / {:.2f}".format(*np.mean(scores, 0)))
    header = ["", *(name.partition("-")[2] for name in NOISES)]
    table("SNR gain in dB / PESQ", header, ([label, *cells] for label, cells in rows.items()))


def separation(scratch):
    """Pairs of readers at equal levels; the first 5 s of each are mixed, and the rest is trained on."""
    files = sorted((sets.AUDIO / "train/speech").glob("librispeech-*"), key=lambda path: -path.stat().st_size)
    voices, models = [], []
    for path in files[:16]:
        tested, known = np.split(load(path), [5 * RATE])
        voices.append(tested / tested.std())
        models.append(saved(Model("nmf", fit("nmf", "speech", [known], Fitting())), scratch / path.stem))
    scores = []
    for pair in (slice(n, n + 2) for n in range(0, len(voices), 2)):
        found = unhiss.separate(sum(voices[pair]), RATE, models[pair])
        scores.append(
            np.mean([metrics.si_sdr(*both, RATE) for both in zip(voices[pair], found, strict=True)])
        )
    print("\nSI-SDR of each separated pair, dB:", ", ".join(f"{score:.1f}" for score in sorted(scores)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        noise_models(Path(folder))
        separation(Path(folder))
