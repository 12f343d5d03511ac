"""Guards the published quality on a part of the public sets. Each floor is just under what is measured."""

import numpy as np
import pytest
import soundfile

import unhiss
from unhiss import metrics


@pytest.mark.parametrize(
    ("method", "least_pesq", "least_stoi"),
    [(None, 2.71, 0.881), ("neural", 2.51, 0.867), ("statistical", 2.21, 0.852)],
)
def test_paired_recordings(shared_audio, method, least_pesq, least_stoi):
    scores = []
    for name, every in ("vbdemand", 12), ("dns", 8), ("noizeus", 14):
        for path in sorted((shared_audio / "eval" / name / "noisy").iterdir())[::every]:
            (noisy, rate), (clean, _) = map(soundfile.read, (path, path.parents[1] / "clean" / path.name))
            out = unhiss.enhance(noisy, rate, method)
            scores.append((metrics.pesq(clean, out, rate), metrics.stoi(clean, out, rate)))
    pesq, stoi = np.mean(scores, 0)
    assert pesq > least_pesq and stoi > least_stoi, (pesq, stoi)


def test_real_recordings(shared_audio):
    recordings = map(soundfile.read, sorted((shared_audio / "eval/real").iterdir())[::4])
    ratings = [metrics.dnsmos(unhiss.enhance(audio, rate), rate)["dnsmos_ovrl"] for audio, rate in recordings]
    assert np.mean(ratings) > 3.27
