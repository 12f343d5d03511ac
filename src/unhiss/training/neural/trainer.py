"""One step of training after another, and the state that lets it go on later."""

import copy
import os
import time

import numpy as np
import torch
from torch import Tensor

from unhiss.base.samples import Array
from unhiss.training.neural.batches import Batches
from unhiss.training.neural.losses import Loss
from unhiss.training.neural.muon import Muon
from unhiss.training.neural.network import Network
from unhiss.training.neural.scenes import Scenes

_WARM_UP_STEPS = 60
_AVERAGE_STEPS = 400
# A processor learns most from many small steps, where a GPU takes a large one in the same time.
CPU_CLIPS, GPU_CLIPS = 8, 64


class Trainer:
    """A network, its optimisers, and the running average of its weights, which is the result."""

    def __init__(self, network: Network, scenes: Scenes, seed: int) -> None:
        self.network = network
        self.average = copy.deepcopy(network).requires_grad_(False)
        self.best = copy.deepcopy(self.average)
        self.steps, self.seconds, self.best_loss = 0, 0.0, np.inf
        self._scenes, self._seed = scenes, seed
        self._batches = self._new_batches()
        device = network.position.device
        self._loss = Loss().to(device)
        # Twice as fast on a processor with bfloat16 arithmetic, and slower on any other.
        self._use_bfloat16 = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        named = dict(network.named_parameters())
        matrices = [
            name for name, p in named.items() if p.ndim == 2 and min(p.shape) > 8 and name != "position"
        ]
        self._optimisers = [
            Muon([named.pop(name) for name in matrices], weight_decay=0.02),
            torch.optim.AdamW(named.values(), betas=(0.9, 0.98), weight_decay=0.02),
        ]

    def _new_batches(self) -> Batches:
        is_on_cpu = self.network.position.device.type == "cpu"
        clips, workers = (CPU_CLIPS, 0) if is_on_cpu else (GPU_CLIPS, min((os.cpu_count() or 1) - 1, 15))
        return Batches(self._scenes, self.network.rest(), [self._seed, self.steps], clips, workers)

    def step(self, learning_rate: float) -> None:
        began = time.monotonic()
        features, state, example = self._batches.draw()
        with torch.autocast("cpu", torch.bfloat16, enabled=self._use_bfloat16):
            logits, state = self.network(features, state)
        self._batches.carry(state)
        self.network.zero_grad()
        self._loss(logits.transpose(0, 1), example).backward()
        self.steps += 1
        if torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0).isfinite():
            for optimiser in self._optimisers:
                optimiser.param_groups[0]["lr"] = learning_rate * min(1, self.steps / _WARM_UP_STEPS)
                optimiser.step()
        pace = min(1, max(1 / _AVERAGE_STEPS, 5 / self.steps))
        for mean, weights in zip(self.average.parameters(), self.network.parameters(), strict=True):
            mean.lerp_(weights.detach(), pace)
        self.seconds += time.monotonic() - began

    def keep_if_best(self, loss: float) -> None:
        """Given the validation loss of `average`, copy it to `best` unless an earlier one was lower."""
        if loss < self.best_loss:
            self.best_loss = loss
            self.best.load_state_dict(self.average.state_dict())

    def _weights(self) -> dict[str, Tensor]:
        networks = {"network": self.network, "average": self.average, "best": self.best}
        return {
            f"{role}/{name}": p for role, each in networks.items() for name, p in each.state_dict().items()
        }

    def state(self) -> dict[str, Array]:
        tensors = self._weights()
        for number, optimiser in enumerate(self._optimisers):
            for index, slots in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser/{number}/{index}/{slot}": value for slot, value in slots.items()}
        arrays = {name: tensor.numpy(force=True) for name, tensor in tensors.items()}
        return arrays | {"progress": np.array([self.steps, self.seconds, self.best_loss])}

    def restore(self, state: dict[str, Array]) -> None:
        for name, weights in self._weights().items():
            weights.copy_(torch.from_numpy(state[name]))
        for number, optimiser in enumerate(self._optimisers):
            saved = optimiser.state_dict()
            for name in (name for name in state if name.startswith(f"optimiser/{number}/")):
                index, slot = name.split("/")[2:]
                saved["state"].setdefault(int(index), {})[slot] = torch.tensor(state[name])
            optimiser.load_state_dict(saved)
        steps, self.seconds, self.best_loss = state["progress"].tolist()
        self.steps = int(steps)
        self._batches = self._new_batches()
