"""What training minimises. Every term judges the resynthesised sound, not the masked spectrum."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from unhiss.base.samples import Array
from unhiss.framing import make_grid
from unhiss.neural.features import BINS, HOP, LINES, RATE, SPREAD
from unhiss.neural.model import FLOORS_DB, FORMAT_VERSION
from unhiss.training.neural.batches import Example
from unhiss.training.neural.scenes import VOICE_BAND

_FLOOR = 10 ** (-FLOORS_DB[FORMAT_VERSION] / 20)
_SIBILANT_BIN = 112  # 3.5 kHz


def _bands(edges: Array) -> Tensor:
    """(BINS, bands): the share of each bin that lies between neighbouring `edges`, given in bins."""
    below = np.clip(edges - (np.arange(BINS)[:, None] - 0.5), 0, 1)
    return torch.tensor(np.diff(below), dtype=torch.float32)


def _power(spectra: Tensor) -> Tensor:
    return spectra[..., 0] ** 2 + spectra[..., 1] ** 2


class Loss(nn.Module):
    """A spectral error that anchors level and timbre, an audible disturbance, and an envelope correlation.

    Spectra are (clips, frames, BINS), at the scale of a `Scene`.
    """

    spread: Tensor
    window: Tensor
    barks: Tensor
    threshold: Tensor
    width: Tensor
    exponent: Tensor
    thirds: Tensor

    def __init__(self) -> None:
        super().__init__()
        steps = np.arange(49)
        edges = 0.5 + steps + 1.38 * (np.expm1(steps / 9.5) - steps / 9.5)  # a third to half a Bark apart
        hertz = (edges[1:] + edges[:-1]) / 2 * RATE / (2 * HOP)
        octaves = np.log2([30, 60, 125, 250, 500, 1000, 2500, 4000, 8000])
        threshold_db = np.interp(np.log2(hertz), octaves, [77, 60, 31, 12, 0, -6, -3, -3, -4])
        width = np.linspace(0.32, 0.58, 48)
        # A voice of unit power is heard at about 79 dB SPL, without the rumble below 100 Hz.
        level = 2.6e7 * np.linspace(95, 55, 48) / (1 + (100 / hertz) ** 4)
        constants = {
            "spread": torch.from_numpy(SPREAD),
            "window": torch.tensor(make_grid(RATE).analysis),
            "barks": _bands(edges) * torch.tensor(level),
            "threshold": torch.tensor(10 ** (threshold_db / 10)),
            "width": torch.tensor(width),
            "exponent": torch.tensor(0.23 * np.clip(6 / (width.cumsum() + 2), 1, 2) ** 0.15),
            "thirds": _bands(150 * 2 ** ((np.arange(16) - 0.5) / 3) * 2 * HOP / RATE),
        }
        for name, value in constants.items():
            self.register_buffer(name, value.float(), persistent=False)

    def apply_gains(self, gains: Tensor, noisy: Tensor) -> Tensor:
        per_bin = _FLOOR + (1 - _FLOOR) * gains @ self.spread
        return torch.view_as_complex(torch.view_as_real(noisy) * per_bin[..., None])

    def resynthesise(self, spectra: Tensor) -> Tensor:
        frames = torch.fft.irfft(spectra) * self.window
        return (frames[:, 1:, :HOP] + frames[:, :-1, HOP:]).flatten(1)

    def reanalyse(self, spectra: Tensor) -> Tensor:
        """Hann frames that straddle the ones that were masked, as pairs of real and imaginary parts."""
        halves = F.pad(self.resynthesise(spectra), (HOP // 2, HOP // 2)).unflatten(1, (-1, HOP))
        frames = torch.cat([halves[:, :-1], halves[:, 1:]], -1)
        return torch.view_as_real(torch.fft.rfft(frames * self.window**2))

    def forward(self, logits: Tensor, example: Example) -> Tensor:
        """The mean loss of the network's answer, (clips, frames, OUTPUTS)."""
        estimate = self.reanalyse(self.apply_gains(logits[..., :LINES].sigmoid(), example.noisy))
        voice, noise = self.reanalyse(example.clean), self.reanalyse(example.noisy - example.clean)
        heads = self.top(logits[..., LINES:-1].sigmoid(), example) + 0.5 * self.gate(logits[..., -1], example)
        return self.sound(estimate, voice, noise, example.opening).mean() + heads

    def sound(self, estimate: Tensor, voice: Tensor, noise: Tensor, opening: Tensor) -> Tensor:
        power, voice_power = _power(estimate), _power(voice)
        # A few frames of quiet speech say little about a clip that is mostly a pause.
        speaking = (voice_power.sum(-1) > 1e-2).float().mean(1)
        weight = 0.4 + 0.6 * (4 * speaking).clamp(max=1)
        return weight * (
            1.7 * self.spectral(estimate, voice + _FLOOR * noise)
            + 3 * (1.5 + self.disturbance(power @ self.barks, voice_power @ self.barks)).log()
            + 7 * self.decorrelation(power @ self.thirds, voice_power @ self.thirds)
            + 0.7 * self.lisp(estimate, voice, noise)
            + 3 * self.dropout(estimate, voice, opening)
        )

    def top(self, gains: Tensor, example: Example) -> Tensor:
        """The error of the compressed power of the top lines. A lost sibilant counts double."""
        ours = (_FLOOR + (1 - _FLOOR) * gains) ** 0.4 * (example.noisy_top + 1e-12) ** 0.2
        theirs = (
            torch.minimum(example.clean_top, example.noisy_top) + _FLOOR**2 * example.noisy_top + 1e-12
        ) ** 0.2
        error = (ours - theirs) ** 2 * (1 + (ours < theirs)) * example.is_known
        count = example.is_known.sum((1, 2))
        return 0.5 * torch.log1p(error.sum((1, 2)) / count.clamp(min=1) / 3e-4).mean()

    def gate(self, logits: Tensor, example: Example) -> Tensor:
        """A frame is speech within 25 dB of the voice's mean, or in a gap of under 100 ms."""
        power = _power(torch.view_as_real(example.clean[..., VOICE_BAND.start // 2 :])).sum(-1)[:, None]
        is_speech = -F.max_pool1d(-F.max_pool1d((power > 3e-3).float(), 7, 1, 3), 7, 1, 3)[:, 0]
        is_sure = (is_speech > 0) | (power[:, 0] < 3e-4)
        weight = is_sure * (1 + 3 * example.opening * is_speech)
        return (F.binary_cross_entropy_with_logits(logits, is_speech, reduction="none") * weight).mean()

    def dropout(self, estimate: Tensor, voice: Tensor, opening: Tensor) -> Tensor:
        """How far loud frames fall under 70% of their amplitude: a lost word is worse than any noise.

        Where a recording opens, the noise is not known yet, so a first word is given the benefit of doubt.
        """
        opening = opening[:, : voice.shape[1]]
        own = _power(voice).sum(-1)
        kept, is_loud = (estimate * voice).sum((2, 3)) / (own + 1e-9), own > 0.1
        lost = F.relu(0.7 + 0.3 * opening - kept) ** 2 * (1 + 15 * opening)
        return (lost * is_loud).sum(1) / (is_loud.sum(1) + 10)

    def lisp(self, estimate: Tensor, voice: Tensor, noise: Tensor) -> Tensor:
        """The amplitude that audible sibilants lose. The disturbance alone would trade it for less hiss."""
        high = slice(_SIBILANT_BIN, None)
        own = _power(voice[:, :, high]).sum(-1)
        is_sibilant = (own > 0.5 * _power(voice).sum(-1) + 1e-3) & (
            own > 2 * _power(noise[:, :, high]).sum(-1)
        )
        kept = (estimate[:, :, high] * voice[:, :, high]).sum((2, 3)) / (own + 1e-9)
        return (F.relu(0.9 - kept) * is_sibilant).sum(1) / (is_sibilant.sum(1) + 3)

    def spectral(self, estimate: Tensor, target: Tensor) -> Tensor:
        """The error of compressed spectra, with and without phase (Braun & Tashev 2021), and a little SNR."""
        ours, theirs = _power(estimate) + 1e-12, _power(target) + 1e-12
        dot = estimate[..., 0] * target[..., 0] + estimate[..., 1] * target[..., 1]
        a, b = (0.15 * ours.log()).exp(), (0.15 * theirs.log()).exp()
        compressed = (a - b) ** 2 + 0.6 * a * b * (1 - dot * (ours * theirs).rsqrt())
        error = ours + theirs - 2 * dot
        return 0.5 * (compressed.mean((1, 2)) + 5e-4).log() + 0.2 * (error.mean((1, 2)) + 2e-5).log()

    def loudness(self, power: Tensor) -> Tensor:
        """Zwicker's law."""
        above = 0.5 + 0.5 * (power / self.threshold).clamp(min=1)
        return 0.187 * (2 * self.threshold) ** self.exponent * ((self.exponent * above.log()).exp() - 1)

    def disturbance(self, ours: Tensor, theirs: Tensor) -> Tensor:
        """Audible difference of Bark spectra, after the model of PESQ (Rix et al. 2001); 0 if there is none.

        Added sound counts for more than missing sound, and a short fault for more than its length. As in
        Martín-Doñas et al. (2018), the steps are made differentiable. The constants are approximate, and less
        colouring is forgiven than in PESQ, so that dulling the voice does not pay.
        """
        active = theirs.sum(-1, keepdim=True) > 1e7
        colouring = ((ours * active).mean(1, keepdim=True) + 1e3) / (
            (theirs * active).mean(1, keepdim=True) + 1e3
        )
        theirs = theirs * colouring.clamp(0.5, 2)
        audible = (theirs * (theirs > self.threshold)).sum(-1, keepdim=True)
        level = (audible + 5e3) / ((ours * (ours > self.threshold)).sum(-1, keepdim=True) + 5e3)
        level = 0.8 * level + 0.2 * torch.cat([level[:, :1], level[:, :-1]], 1)
        ours = ours * level.clamp(3e-4, 5)
        a, b = self.loudness(ours), self.loudness(theirs)
        difference = F.relu((a - b).abs() - 0.25 * torch.minimum(a, b)) * self.width
        added = (1.2 * ((ours + 50) / (theirs + 50)).log()).exp().clamp(max=12)
        added = added * (added - 2.5).clamp(0, 1)
        symmetric = (difference.square().sum(-1) * self.width.sum() + 1e-4).sqrt()
        frames = torch.stack([symmetric, (difference * added).sum(-1)], 1)
        frames = frames * ((audible.mT + 1e5) / 1e7) ** -0.04
        frames = torch.minimum(frames, 40.5 + 0.1 * frames)
        syllables = (F.avg_pool1d(frames**6, 20, 10, padding=10) + 1e-6) ** (1 / 3)
        overall = syllables.mean(-1).sqrt()
        return 0.1 * overall[:, 0] + 0.0309 * overall[:, 1]

    def decorrelation(self, ours: Tensor, theirs: Tensor) -> Tensor:
        """One less the correlation of third-octave envelopes over 384 ms, after STOI (Taal et al. 2011)."""
        speaking = (theirs.sum(-1, keepdim=True) > 1e-3).float().unfold(1, 24, 6)
        a, b = ((power + 1e-10).sqrt().unfold(1, 24, 6) * speaking for power in (ours, theirs))

        def length(x: Tensor) -> Tensor:
            return (x.square().sum(-1, keepdim=True) + 1e-10).sqrt()

        a = torch.minimum(a * length(b) / length(a), 6.6 * b)
        count = speaking.sum(-1, keepdim=True)
        a, b = ((x - x.sum(-1, keepdim=True) / count.clamp(min=1)) * speaking for x in (a, b))
        correlation = ((a * b).sum(-1, keepdim=True) / (length(a) * length(b))).mean(2, keepdim=True)
        weight = count * (count > 8)
        return ((1 - correlation) * weight).sum((1, 2, 3)) / (weight.sum((1, 2, 3)) + 24)
