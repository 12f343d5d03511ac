"""What the benchmarks share: timing, test audio and tables."""

import importlib.resources
import math
import time

import numpy as np
import soundfile
import soxr


def cpu_seconds(*runs, rounds=5):
    """The least CPU time of each function. They take turns, so that a busy spell hits all alike."""
    best = [math.inf] * len(runs)
    for _ in range(rounds):
        for i, run in enumerate(runs):
            began = time.process_time()
            run()
            best[i] = min(best[i], time.process_time() - began)
    return best


def noisy_speech(seconds, rate):
    """The demo's sample, looped, with faint noise up to half the rate."""
    samples, own_rate = soundfile.read(
        importlib.resources.files("unhiss") / "demo/noisy.flac", dtype="float32"
    )
    looped = np.resize(soxr.resample(samples, own_rate, rate), round(seconds * rate))
    return looped + np.random.default_rng(0).normal(0, 1e-3, len(looped)).astype(np.float32)


def table(title, header, rows):
    """Print a Markdown table, a row as soon as it is measured."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
