"""The weights of format 1, frozen with the sound that they gave when it was released."""

from pathlib import Path

import numpy as np
import pytest

import unhiss
from tests.signals import snr_db, speech, white
from unhiss.neural.features import BINS
from unhiss.neural.first_format import extend

FROZEN = Path(__file__).parent / "format-1"


@pytest.mark.parametrize("rate", [16000, 48000])
@pytest.mark.parametrize("method", ["neural", "neural-offline"])
def test_they_sound_as_they_did(method, rate):
    voice = speech(0.6, rate, lead_s=0.2)
    out = unhiss.enhance(voice + white(len(voice), 0.02), rate, method, model=FROZEN / f"{method}.onnx")
    then = np.load(FROZEN / "sound.npz")[f"{method} {rate}"]
    assert snr_db(then, out) > 70 and snr_db(then[: rate // 8], out[: rate // 8]) > 50


def test_the_rule_for_the_top_band_matches_its_plain_twin():
    rng = np.random.default_rng(0)
    lines, top = rng.random((5, 128), np.float32) ** 2, rng.random((5, 57 + 512), np.float32)
    extend(lines, 0.1, top, gain := np.empty((5, BINS + 512), np.float32))
    ours, theirs = (np.sqrt(np.mean(part**2, 1, keepdims=True)) for part in (lines[:, -10:], top[:, :57]))
    trust = lines.reshape(5, -1, 8).mean(2).max(1, keepdims=True) * np.minimum(1 - theirs + ours, 1)
    raised = np.minimum(top * (1 + top), 1)[:, 57:]
    above = np.maximum(np.minimum(0.1 + 0.9 * ours, raised), np.minimum(2 * trust**2, 1) * raised**2)
    np.testing.assert_allclose(gain[:, BINS:], above, atol=1e-6)
