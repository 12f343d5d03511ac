"""The network: bands that share one small LSTM, and exchange what they know between its layers."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from unhiss.neural.features import BANDS, FEATURES, HOP, LINES, LINES_PER_BAND, RATE, TOP_BANDS


def _normalise(x: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:])


class Block(nn.Module):
    """Every band remembers its own past, and in a two-way block its future; then the bands talk."""

    def __init__(self, width: int, memory: int, two_way: bool) -> None:
        super().__init__()
        self.past, self.past_out = nn.LSTM(width, memory), nn.Linear(memory, width)
        self.future = nn.LSTM(width, memory) if two_way else None
        self.future_out = nn.Linear(memory, width, bias=False) if two_way else None
        self.own, self.others = nn.Linear(width, width), nn.Linear(width, width)
        self.across = nn.Parameter(
            torch.eye(BANDS).repeat(2, 1, 1) * 0.5 + 0.05 * torch.randn(2, BANDS, BANDS)
        )
        self.band_out = nn.Linear(width, width)

    def forward(self, x: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        normal = _normalise(x).flatten(1, 2)
        past, state = self.past(normal, state)
        update = self.past_out(past)
        if self.future is not None and self.future_out is not None:
            update = update + self.future_out(self.future(normal.flip(0))[0]).flip(0)
        return self.talk(x + update.view_as(x)), state

    def talk(self, x: Tensor) -> Tensor:
        normal = _normalise(x)
        halves = F.relu(self.others(normal)).chunk(2, -1)
        heard = torch.cat([mix @ half for mix, half in zip(self.across, halves, strict=True)], -1)
        return x + self.band_out(heard * self.own(normal))


class Overview(nn.Module):
    """One LSTM for the whole spectrum: it can follow a pitch or a talker, which no single band sees."""

    DIGEST = 8

    def __init__(self, width: int, size: int, with_pitch: bool = False) -> None:
        super().__init__()
        self.digest = nn.Linear(width, self.DIGEST)
        self.past = nn.LSTM(BANDS * self.DIGEST, size)
        self.advice = nn.Linear(size, BANDS * self.DIGEST)
        self.pitch = Pitch(size) if with_pitch else None
        self.out = nn.Linear(self.DIGEST, width, bias=False)
        nn.init.zeros_(self.out.weight)

    def forward(self, x: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        digest = self.digest(_normalise(x)).flatten(2)
        past, state = self.past(digest, state)
        advice = self.advice(past) + (0 if self.pitch is None else self.pitch(digest, past))
        return x + self.out(advice.unflatten(2, (BANDS, self.DIGEST))), state


class Pitch(nn.Module):
    """Picks among pitches, and answers with the harmonics of its choice. Both start as combs."""

    COUNT, LINES = 160, 88

    def __init__(self, size: int) -> None:
        super().__init__()
        self.match = nn.Linear(BANDS * Overview.DIGEST, self.COUNT)
        self.expect = nn.Linear(size, self.COUNT, bias=False)
        self.harmonics = nn.Linear(self.COUNT, BANDS * Overview.DIGEST, bias=False)
        line = np.arange(self.LINES)
        harmonic = (line + 1) * RATE / (2 * HOP) / np.geomspace(75, 600, self.COUNT)[:, None]
        comb = torch.tensor(np.cos(2 * np.pi * harmonic) * (harmonic > 0.25), dtype=torch.float32)
        place = line // LINES_PER_BAND * Overview.DIGEST + line % LINES_PER_BAND
        with torch.no_grad():
            self.match.weight.zero_()[:, place] = comb * torch.tensor(0.5 / np.sqrt(1 + line / 12)).float()
            self.harmonics.weight.zero_()[place] = comb.T
            self.expect.weight.zero_()

    def forward(self, digest: Tensor, past: Tensor) -> Tensor:
        return self.harmonics((self.match(digest) + self.expect(past)).softmax(-1))


class Heads(nn.Module):
    """From the verdict below 8 kHz, the gains of the top lines and the probability of speech, as logits.

    They have no memory of their own: the bands below pass on what they know as votes.
    """

    VOTES, CONTEXT, WIDTH = 2, 48, 32

    def __init__(self, width: int) -> None:
        super().__init__()
        self.votes = nn.Linear(width, self.VOTES, bias=False)
        nn.init.zeros_(self.votes.weight)
        self.from_gains = nn.Linear(LINES, self.CONTEXT)
        self.from_votes = nn.Linear(BANDS * self.VOTES, self.CONTEXT, bias=False)
        self.speech = nn.Linear(self.CONTEXT, 1)
        self.context = nn.Linear(self.CONTEXT, TOP_BANDS * self.WIDTH)
        self.embed = nn.Linear(FEATURES, self.WIDTH, bias=False)
        self.hidden = nn.Linear(self.WIDTH, self.WIDTH)
        self.out = nn.Linear(self.WIDTH, LINES_PER_BAND)

    def forward(self, x: Tensor, gains: Tensor, top: Tensor) -> Tensor:
        context = F.relu(self.from_gains(gains.detach()) + self.from_votes(self.votes(x).flatten(2)))
        top = F.relu(self.embed(top) + self.context(context).unflatten(2, (TOP_BANDS, self.WIDTH)))
        return torch.cat([self.out(F.relu(self.hidden(top))).flatten(2), self.speech(context)], -1)


class Network(nn.Module):
    """Features, (frames, clips, bands, FEATURES), to the logits of the outputs, (frames, clips, OUTPUTS).

    `memory` is the size of the bands' LSTMs, which take most of the time and run best at a multiple of 16.
    """

    def __init__(self, two_way: bool, memory: int = 32) -> None:
        super().__init__()
        self.two_way = two_way
        width = 40 if two_way else 32
        self.embed = nn.Linear(FEATURES, width)
        self.position = nn.Parameter(0.1 * torch.randn(BANDS, width))
        self.layers = nn.ModuleList(Block(width, memory, two_way) for _ in range(3))
        if not two_way:
            self.layers.insert(1, Overview(width, 64))
        self.voice = Overview(width, 64 if two_way else 96, with_pitch=True)
        self.skip = nn.Linear(FEATURES, width, bias=False)
        self.hidden = nn.Linear(width, width)
        self.out = nn.Linear(width, LINES_PER_BAND)
        self.heads = Heads(width)

    def stack(self) -> dict[str, Any]:
        """The blocks and overviews by name, in the order in which they run."""
        layers = [(f"layers.{index}", layer) for index, layer in enumerate(self.layers)]
        return dict([*layers[:-1], ("voice", self.voice), layers[-1]])

    def rest(self) -> list[Tensor]:
        """The state of one clip before its first frame: h and c of each layer's forward LSTM."""
        sizes = [
            (BANDS if isinstance(layer, Block) else 1, layer.past.hidden_size)
            for layer in self.stack().values()
        ]
        return [self.position.new_zeros(1, *size) for size in sizes for _ in "hc"]

    def forward(self, features: Tensor, state: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        low, top = (part.contiguous() for part in features.split([BANDS, TOP_BANDS], 2))
        x = F.relu(self.embed(low))
        x = x + self.position.to(x.dtype)
        after: list[Tensor] = []
        for index, layer in enumerate(self.stack().values()):
            x, carried = layer(x, (state[2 * index], state[2 * index + 1]))
            after += carried
        x = F.relu(self.hidden(_normalise(x)) + self.skip(low))
        logits = self.out(x).flatten(2)
        return torch.cat([logits, self.heads(x, logits.sigmoid(), top)], -1).float(), after
