"""Scores a network on fixed mixtures of recordings that it is not trained on."""

import contextlib
import math
from dataclasses import dataclass

import numpy as np
import torch

from unhiss import metrics
from unhiss.errors import InputError
from unhiss.neural.features import LINES, RATE, Features
from unhiss.training.neural.batches import Example, every_frame
from unhiss.training.neural.losses import Loss
from unhiss.training.neural.material import Material
from unhiss.training.neural.network import Network
from unhiss.training.neural.scenes import Scenes

_MOST_SCENES = 160


@dataclass(frozen=True)
class Score:
    """Means over the scenes. Scenes in which PESQ or STOI finds no speech count only for the loss."""

    loss: float
    pesq: float
    stoi: float

    def __str__(self) -> str:
        return f"loss {self.loss:.3f}, PESQ {self.pesq:.2f}, STOI {self.stoi:.3f}"


class Validation:
    def __init__(self, material: Material, nearest: bool = False) -> None:
        scenes, rng = Scenes(material, nearest), np.random.default_rng(0)
        count = int(np.clip(sum(talker.seconds for talker in material.speech) / 4, 2, _MOST_SCENES))
        self._scenes = [scenes.draw(rng, segments=2 + 2 * nearest) for _ in range(count)]
        self._loss = Loss()

    @torch.no_grad()
    def __call__(self, network: Network) -> Score:
        losses, heard = [], []
        for scene in self._scenes:
            features = torch.from_numpy(every_frame(Features(), scene.noisy)).to(network.position.device)
            logits = network(features[:, None], network.rest())[0].transpose(0, 1).cpu()
            example = Example(*(torch.from_numpy(part)[None] for part in Example.of(scene)))
            losses.append(self._loss(logits, example).item())
            enhanced = self._loss.apply_gains(logits[..., :LINES].sigmoid(), example.noisy)
            voice, result = (self._loss.resynthesise(each)[0].numpy() for each in (example.clean, enhanced))
            with contextlib.suppress(InputError):
                heard.append((metrics.pesq(voice, result, RATE), metrics.stoi(voice, result, RATE)))
        pesq, stoi = np.mean(heard, axis=0) if heard else (math.nan, math.nan)
        return Score(float(np.mean(losses)), float(pesq), float(stoi))
