"""Real recordings, rated by judges that training doesn't imitate.

    python -m benchmarks.quality.real [TOOL]...

Distill-MOS needs torch, einops, and: pip install --no-deps distillmos xls-r-sqa
"""

import contextlib
import io
import sys
import types

import numpy as np
import soundfile
import soxr
import torch

from benchmarks.common import sets
from benchmarks.common.measure import table
from benchmarks.common.peers import label, tool
from benchmarks.common.rooms import RATE, in_room, rooms
from unhiss import metrics

TOOLS = ("unprocessed", "rnnoise", "deepfilternet3", "neural", "neural-offline")


def distill_mos():
    """Stahl & Gamper (2025). Its package imports torchaudio only to read files."""
    sys.modules.setdefault("torchaudio", types.ModuleType("torchaudio"))
    import distillmos

    with contextlib.redirect_stdout(io.StringIO()):
        model = distillmos.ConvTransformerSQAModel().eval().requires_grad_(False)
    return lambda samples, rate: float(model(torch.tensor(soxr.resample(samples, rate, RATE))[None]))


def main(names):
    judge, responses = distill_mos(), list(rooms())
    recordings = [soundfile.read(path, dtype="float32") for path in sorted(sets.folder("real").iterdir())]
    sentences = [pair.clean for pair in sets.pairs("vbdemand", every=4)][:28]

    def row(name):
        run, scores = tool(name), []
        for samples, rate in recordings:
            ratings = metrics.dnsmos(out := run(samples, rate), rate)
            scores.append([ratings["dnsmos_ovrl"], ratings["dnsmos_p808"], judge(out, rate)])
        wets = (in_room(dry, responses[n % len(responses)]) for n, dry in enumerate(sentences))
        drier = [run(wet * (dry.std() / wet.std()), RATE) for wet, dry in zip(wets, sentences, strict=True)]
        in_rooms = np.mean([metrics.pesq(dry, out, RATE) for dry, out in zip(sentences, drier, strict=True)])
        return label(name), *(f"{each:.2f}" for each in (*np.mean(scores, 0), in_rooms))

    table(
        "Real recordings",
        ("", "DNSMOS overall", "DNSMOS P.808", "Distill-MOS", "Rooms, PESQ"),
        map(row, names),
    )


if __name__ == "__main__":
    main(sys.argv[1:] or TOOLS)
