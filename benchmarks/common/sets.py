"""The evaluation recordings. They are not part of the repository: UNHISS_AUDIO names their folder."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

AUDIO = Path(os.environ.get("UNHISS_AUDIO", Path(__file__).parents[3] / "shared" / "audio"))
THREE_SETS = ("vbdemand", "dns", "noizeus")


class Pair(NamedTuple):
    name: str
    clean: np.ndarray
    noisy: np.ndarray
    rate: int


def folder(name):
    """A folder under eval/, such as "rir" or "noizeus-paper/clean"."""
    if not (AUDIO / "eval" / name).is_dir():
        raise SystemExit(
            f"{AUDIO / 'eval' / name} is missing. docs/reference/benchmarks.md says where the sets are, "
            "and tools/lay_out_test_sets.py lays them out. Then set UNHISS_AUDIO to that folder."
        )
    return AUDIO / "eval" / name


def pairs(name, noisy="noisy", every=1):
    """A set's clean and noisy recordings, as float32."""
    for path in sorted(folder(f"{name}/{noisy}").iterdir())[::every]:
        samples, rate = soundfile.read(path, dtype="float32")
        yield Pair(
            path.stem, soundfile.read(folder(f"{name}/clean") / path.name, dtype="float32")[0], samples, rate
        )
