import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile

import unhiss
from tests.signals import RATE, speech, with_noise


@pytest.mark.parametrize("method", ["statistical", "neural"])
def test_eight_threads_with_a_stream_each_do_not_hear_each_other(method):
    def run(seed):
        stream = unhiss.Stream(48000, method=method)
        blocks = with_noise(speech(1, 48000), seed, seed).reshape(-1, 480)
        return np.concatenate([stream.process(block) for block in blocks])

    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(run, range(8)))
    np.testing.assert_array_equal(together, list(map(run, range(8))))


def test_processes_that_compile_at_once_leave_a_cache_that_works(tmp_path):
    audio = with_noise(speech(1))
    soundfile.write(tmp_path / "in.wav", audio, RATE, "FLOAT")

    def start(name):
        return subprocess.Popen(
            [sys.executable, "-m", "unhiss", "enhance", "in.wav", "-o", f"{name}.wav"],
            cwd=tmp_path,
            env={**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")},
            stderr=subprocess.PIPE,
            text=True,
        )

    rivals = [start(name) for name in "abc"]
    assert "Compiling" in "".join(each.communicate(timeout=200)[1] for each in rivals)
    assert "Compiling" not in start("d").communicate(timeout=200)[1]
    for name in "abcd":
        out = soundfile.read(tmp_path / f"{name}.wav")[0]
        np.testing.assert_allclose(out, unhiss.enhance(audio, RATE), atol=1e-5)
