"""The example and the tools, run as their docstrings say."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import soundfile

from tests.signals import RATE, speech, with_noise

ROOT = Path(__file__).parents[1]


def run(script, *words):
    return subprocess.run([sys.executable, ROOT / script, *words], capture_output=True, text=True, check=True)


def test_the_telephone_call_gives_every_byte_and_one_turn(tmp_path):
    soundfile.write(tmp_path / "call.wav", with_noise(np.pad(speech(2), 2 * RATE), 20), RATE)
    events = run("examples/telephone_call.py", tmp_path / "call.wav", tmp_path / "out.ulaw").stdout
    start, stop = (float(line.split()[0]) for line in events.splitlines())
    assert 2 <= start < 2.3 and 4 < stop < 4.8
    assert (tmp_path / "out.ulaw").stat().st_size == 6 * 8000 + 255


def test_a_download_is_laid_out_in_pairs(tmp_path):
    for name in "sp01.wav", "5dB/sp01_car_sn5.wav":
        (path := tmp_path / "download" / name).parent.mkdir(exist_ok=True)
        soundfile.write(path, speech(0.2, 8000), 8000)
    run("tools/lay_out_test_sets.py", tmp_path, "--noizeus", tmp_path / "download")
    assert sorted(path.relative_to(tmp_path / "eval").as_posix() for path in tmp_path.rglob("*.flac")) == [
        "noizeus-paper/car_5/sp01.flac",
        "noizeus-paper/clean/sp01.flac",
        "noizeus/clean/car_5_sp01.flac",
        "noizeus/noisy/car_5_sp01.flac",
    ]
