"""A long stereo file through the command, in wall time: python -m benchmarks.speed.episode [MINUTES]

It needs two idle cores, ffmpeg and GNU time.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.common import peers
from benchmarks.common.measure import COMMAND, noisy_speech, run_command, table

RATE = 48000


def write(path, minute, minutes):
    with soundfile.SoundFile(path, "w", RATE, minute.shape[1]) as file:
        for _ in range(minutes):
            file.write(minute)
    return path


def peers_way(path):
    """DeepFilterNet3 on each channel, a minute at a time, then both passes of loudnorm."""
    run, began = peers.load("deepfilternet3"), time.perf_counter()
    with soundfile.SoundFile(cleaned := path.with_stem("peer"), "w", RATE, 2) as file:
        for block in soundfile.blocks(path, 60 * RATE, dtype="float32"):
            file.write(np.stack([run(np.ascontiguousarray(side), RATE) for side in block.T], 1))
    for output in ("-f", "null", "-"), ("-ar", str(RATE), path.with_stem("final")):
        subprocess.run(
            ["ffmpeg", "-v", "error", "-i", cleaned, "-af", "loudnorm=I=-16:TP=-1", *output], check=True
        )
    return time.perf_counter() - began


def main(minutes):
    left = noisy_speech(60, RATE)
    with tempfile.TemporaryDirectory() as folder:
        sides = {"stereo": [left, np.roll(left, 5 * RATE)], "twin": [left, left], "mono": [left]}
        stereo, twin, mono = (
            write(Path(folder, f"{name}.wav"), np.stack(each, 1), minutes) for name, each in sides.items()
        )
        commands = {
            "Stereo, `--jobs 1`": ("enhance", stereo, "-j", 1),
            "Stereo": ("enhance", stereo),
            "Two equal channels, `--jobs 1`": ("enhance", twin, "-j", 1),
            "Mono to MP3, `--jobs 1`": ("enhance", mono, "--format", "mp3", "-j", 1),
            "Mono to MP3": ("enhance", mono, "--format", "mp3"),
            "Stereo, `--preset podcast --jobs 1`": ("enhance", stereo, "--preset", "podcast", "-j", 1),
            "Stereo, `--preset podcast`": ("enhance", stereo, "--preset", "podcast"),
        }
        run_command(COMMAND, "enhance", stereo, "--preset", "podcast", "--to", 20)  # compiles

        def rows():
            for name, words in commands.items():
                seconds, mib = run_command(COMMAND, *words, "--overwrite")
                yield name, f"{seconds:.1f} s", f"{mib:.0f} MiB"
            seconds, mib = run_command(COMMAND, "inspect", stereo)
            yield "`unhiss inspect`, stereo", f"{seconds:.1f} s", f"{mib:.0f} MiB"
            yield "DeepFilterNet3, then two passes of `loudnorm`", f"{peers_way(stereo):.1f} s", ""

        table(f"{minutes} minutes at 48 kHz", ("", "Wall time", "Peak memory"), rows())


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10)
