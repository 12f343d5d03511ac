"""What the benchmarks share: timing, test audio and tables."""

import math
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import soundfile
import soxr

from benchmarks.common.old_python import OldPeer

COMMAND = str(Path(sys.executable).with_name("unhiss"))
VOICE = Path(__file__).parents[2] / "tests" / "data" / "woman.flac"


def cpu_seconds(*runs, rounds=5):
    """The least CPU time of each function. They take turns, so that a busy spell hits all alike."""
    best = [math.inf] * len(runs)
    for _ in range(rounds):
        for i, run in enumerate(runs):
            began = OldPeer.clock()
            run()
            best[i] = min(best[i], OldPeer.clock() - began)
    return best


def run_command(*words):
    """Wall seconds, and peak memory in MiB. GNU time starts it, since a child inherits its parent's peak."""
    began = time.perf_counter()
    result = subprocess.run(
        ["time", "-f", "%M", *map(str, words)], capture_output=True, text=True, check=True
    )
    return time.perf_counter() - began, int(result.stderr.split()[-1]) / 1024


def noisy_speech(seconds, rate):
    """The tests' voice, looped, with noise up to half the rate."""
    samples, own_rate = soundfile.read(VOICE, dtype="float32")
    looped = np.resize(soxr.resample(samples, own_rate, rate), round(seconds * rate))
    return looped + np.random.default_rng(0).normal(0, 0.02, len(looped)).astype(np.float32)


def table(title, header, rows):
    """Print a Markdown table, a row as soon as it is measured."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
