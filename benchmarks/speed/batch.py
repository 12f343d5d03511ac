"""Folders: the overhead over a plain loop, and what a second worker brings.

python -m benchmarks.speed.batch [--clips 10000] [--method NAME] [--rounds 2]

It needs two idle cores. The command's times include its start-up.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

import unhiss
import unhiss.audio
from benchmarks.common.measure import noisy_speech, table

RATE, CLIP_S, CLIPS_PER_FOLDER = 16000, 3, 500
LOOP, ONE, AGAIN = "Read, enhance and write in a loop", "`--jobs 1`", "Again, with nothing to do"
OWN_FILES = unhiss.audio.read, partial(unhiss.audio.write, encoding="s16le")
SOUNDFILE = partial(soundfile.read, dtype="float32"), soundfile.write


def make_clips(folder, count):
    audio = noisy_speech(60, RATE)
    for number, start in enumerate(np.random.default_rng(0).integers(len(audio) - CLIP_S * RATE, size=count)):
        path = folder / str(number // CLIPS_PER_FOLDER) / f"{number}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, audio[start : start + CLIP_S * RATE], RATE)


def plain_loop(clips, out, method, read, write):
    for path in clips.rglob("*.wav"):
        audio, rate = read(path)
        if not (target := out / path.relative_to(clips)).parent.exists():
            target.parent.mkdir(parents=True)
        write(target, unhiss.enhance(audio, rate, method), rate)


def clocks():
    """Wall-clock time, and the CPU time of this process and the children that have ended."""
    return np.array([time.perf_counter(), sum(os.times()[:4])])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, default=10_000)
    parser.add_argument("--method", default="statistical")
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        clips, out = Path(folder, "clips"), Path(folder, "out")
        make_clips(clips, args.clips)
        unhiss.enhance(noisy_speech(1, RATE), RATE, args.method)

        def command(jobs):
            words = ["enhance", clips, "-o", out, "--method", args.method, "--jobs", str(jobs)]
            subprocess.run([sys.executable, "-m", "unhiss", *words], check=True, capture_output=True)

        runs = {
            LOOP: lambda: plain_loop(clips, out, args.method, *OWN_FILES),
            "The loop with soundfile": lambda: plain_loop(clips, out, args.method, *SOUNDFILE),
            ONE: lambda: command(1),
            "`--jobs 2`": lambda: command(2),
            AGAIN: lambda: command(2),
        }
        best = dict.fromkeys(runs, np.inf)
        for turn in range(args.rounds):  # the runs take turns, so that a busy spell hits all alike
            for number, (name, run) in enumerate(runs.items()):
                if name != AGAIN:
                    # Deleting the last outputs now would leave the file system busy.
                    out = Path(folder, f"out-{turn}-{number}")
                    os.sync()
                began = clocks()
                run()
                best[name] = np.minimum(best[name], clocks() - began)
    rows = (
        (name, f"{wall:.1f}", f"{best[ONE][0] / wall:.2f}", f"{cpu:.1f}", f"{cpu / best[LOOP][1]:.2f}")
        for name, (wall, cpu) in best.items()
    )
    header = ["", "Seconds", "Speed against one worker", "CPU seconds", "CPU against the loop"]
    table(f"{args.clips} clips of {CLIP_S} s, {args.method}", header, rows)


if __name__ == "__main__":
    main()
