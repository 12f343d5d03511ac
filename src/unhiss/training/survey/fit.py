"""Fits the surveying network: python -m unhiss.training.survey.fit SPEECH NOISE ROOMS MUSIC OUTPUT.onnx"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from unhiss.survey.features import FEATURES
from unhiss.survey.listener import OUTPUTS
from unhiss.training.neural import material
from unhiss.training.neural.material import Material, Source
from unhiss.training.survey.scenes import Programmes

_WIDTH, _DILATIONS = 80, (1, 1, 2, 4, 8, 16, 32)
_CLIPS, _PEAK_RATE = 32, 0.004
_SHARE = OUTPUTS.index("speech_share")


class Network(nn.Module):
    """(clips, FEATURES, frames) to (clips, OUTPUTS, frames), by convolutions that reach ever further."""

    def __init__(self) -> None:
        super().__init__()
        self.embed, self.out = nn.Conv1d(FEATURES, _WIDTH, 1), nn.Conv1d(_WIDTH, len(OUTPUTS), 1)
        self.layers = nn.ModuleList(
            nn.Conv1d(_WIDTH, _WIDTH, 3, padding=each, dilation=each) for each in _DILATIONS
        )

    def forward(self, features: Tensor) -> Tensor:
        x = self.embed(features)
        for layer in self.layers:
            x = x + F.dropout1d(layer(F.relu(x)), 0.05, self.training)
        return self.out(F.relu(x))


def loss(answer: Tensor, truth: Tensor) -> Tensor:
    power, wanted, is_known = truth[:, 0], truth[:, 1:].nan_to_num(), ~truth[:, 1:].isnan()
    errors = F.binary_cross_entropy_with_logits(answer[:, :_SHARE], wanted[:, :_SHARE], reduction="none")
    ratio, share = answer[:, _SHARE], wanted[:, _SHARE]
    per_frame = F.smooth_l1_loss(ratio, share.logit(1e-5).clamp(-6, 11))
    weight = power / (power.sum(1, keepdim=True) + 1e-30)

    def snr(speech: Tensor, noise: Tensor) -> Tensor:
        return ((weight * speech).sum(1) + 0.01).log() - ((weight * noise).sum(1) + 1e-4).log()

    overall = F.smooth_l1_loss(snr(ratio.sigmoid(), (-ratio).sigmoid()), snr(share, 1 - share), beta=0.3)
    decay = (
        F.smooth_l1_loss(answer[:, -1], wanted[:, -1], reduction="none", beta=0.2) * is_known[:, -1]
    ).mean()
    return (
        (errors * is_known[:, :_SHARE]).mean((0, 2)) @ torch.tensor([1.0, 3, 1])
        + 0.2 * per_frame
        + 0.5 * overall
        + 0.5 * decay
    )


def examples(sources: Material, music: list[Source], count: int, seed: int = 0) -> tuple[Tensor, Tensor]:
    programmes, rng = Programmes(sources, music), np.random.default_rng(seed)
    seen, truth = zip(*(programmes.example(rng) for _ in range(count)), strict=True)
    return torch.from_numpy(np.stack(seen, dtype=np.float16)).mT, torch.from_numpy(np.stack(truth))


def fit(seen: Tensor, truth: Tensor, steps: int, report: Callable[[int, Network], None]) -> Network:
    torch.manual_seed(0)
    network = Network()
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.15, betas=(0.9, 0.98))
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, _PEAK_RATE, steps, pct_start=0.05, cycle_momentum=False
    )
    for step in range(steps):
        # Short excerpts too, and noise on the features, since the examples are few.
        clips, length = torch.randint(len(seen), (_CLIPS,)), seen.shape[2] // (3 if step % 4 == 0 else 1)
        start = int(torch.randint(seen.shape[2] - length + 1, ()))
        features = seen[clips, :, start : start + length].float() + 0.06 * torch.randn(_CLIPS, FEATURES, 1)
        optimiser.zero_grad()
        loss(network(features), truth[clips, :, start : start + length]).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimiser.step()
        schedule.step()
        if (step + 1) % max(steps // 5, 1) == 0:
            report(step + 1, network.eval())
            network.train()
    return network.eval()


def export(network: Network, path: Path) -> None:
    names: dict[str, Any] = {"input_names": ["features"], "output_names": ["answer"]}
    free = {2: "frames"}
    example = (torch.zeros(1, FEATURES, 9),)
    torch.onnx.export(
        network, example, path, dynamo=False, dynamic_axes={"features": free, "answer": free}, **names
    )


def main(speech: str, noise: str, rooms: str, music: str, output: str) -> None:
    cuts = material.trimmed, material.separated, material.from_the_direct_sound
    sources = Material(
        *(material.load([each], cut) for each, cut in zip((speech, noise, rooms), cuts, strict=True))
    )
    training, held_out = zip(
        sources.split(), material.hold_out(material.load([music], material.trimmed)), strict=True
    )
    seen, truth = examples(*held_out, count=400)

    def report(step: int, network: Network) -> None:
        print(f"{step} steps: validation loss {loss(network(seen.float()), truth).item():.3f}")

    export(fit(*examples(*training, count=8000), steps=8000, report=report), Path(output))


if __name__ == "__main__":
    main(*sys.argv[1:])
