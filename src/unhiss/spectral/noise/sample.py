"""Noise that the user has recorded alone."""

import dataclasses
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from unhiss.base.limits import check_format
from unhiss.base.samples import Array, by_channel, check_values, to_float
from unhiss.errors import InputError
from unhiss.framing import Framer, Grid, make_grid
from unhiss.settings import setting
from unhiss.spectral.noise.spp import SpeechPresence
from unhiss.spectral.noise.tracker import NoiseTracker, Track
from unhiss.spectral.power import TINY, measure

_SHORTEST_S = 0.1
_BLOCK_FRAMES = 1 << 16
_USABLE_BAND = 0.9  # a converter's filter empties the top of a sample's band


class Sample(NoiseTracker):
    """The fixed spectrum of a stretch of noise alone. It never takes a held tone for noise.

    Make one with `Sample.of`. Above the sample's own bandwidth, the default tracker stands in.
    """

    rate: int = setting(16000, "the sample's rate")
    densities: tuple[tuple[float, ...], ...] = setting(
        (), "power per Hz: for each channel, from 0 Hz to rate / 2"
    )

    def check(self) -> None:
        if not self.densities:
            raise InputError(
                "a noise sample needs audio: use --noise, --noise-from or Sample.of(samples, rate)"
            )

    @classmethod
    def of(cls, samples: ArrayLike, rate: int) -> Sample:
        """Measure (frames,) or (frames, channels) samples of the noise, at any rate."""
        channels = by_channel(np.asarray(samples))
        check_format(rate, len(channels))
        starts = range(0, channels.shape[1], _BLOCK_FRAMES)
        return cls.of_blocks((to_float(channels[:, at : at + _BLOCK_FRAMES]) for at in starts), int(rate))

    @classmethod
    def of_blocks(cls, blocks: Iterable[Array], rate: int) -> Sample:
        """The same for float (channels, frames) blocks, in constant memory."""
        grid = make_grid(rate)
        sums: dict[int, Array] = {}
        counts: dict[int, int] = {}
        position = 0
        for block in blocks:
            try:
                check_values(block, position)
            except InputError as error:
                raise InputError(f"in the noise sample, {error}") from None
            position += block.shape[1]
            whole = block.shape[1] // grid.hop * grid.hop
            for channel, samples in enumerate(block[:, :whole] if whole >= grid.size else []):
                # The first frame is half padding.
                power, heard = measure(Framer(grid).analyse(np.array(samples, np.float32))[1:])
                power = power if heard is None else power[heard]
                sums[channel] = sums.get(channel, 0) + power.sum(0, dtype=float)
                counts[channel] = counts.get(channel, 0) + len(power)
        if position < _SHORTEST_S * rate:
            raise InputError(
                f"the noise sample is {position / rate:.3f} s long, and needs at least {_SHORTEST_S} s"
            )
        if not any(counts.values()):
            raise InputError(
                "the noise sample is digital silence: choose a stretch where the noise can be heard"
            )
        means = (
            sums[channel] / (max(count, 1) * grid.window_energy * rate) for channel, count in counts.items()
        )
        # Under a second of frames leaves each bin several dB off, so its neighbours help.
        weights = (0.25, 0.5, 0.25) if max(counts.values()) < grid.frames(1) else (0, 1, 0)
        smoothed = (np.convolve(np.pad(mean, 1, "reflect"), weights, "valid") for mean in means)
        return cls(rate=rate, densities=tuple(tuple(each.tolist()) for each in smoothed))

    def side(self, channel: int, channels: int) -> Sample:
        """The sample for one of `channels`: its own side if the counts match, otherwise the mean of all."""
        if len(self.densities) != channels:
            return self
        return dataclasses.replace(self, densities=(self.densities[channel],))

    def begin(self, grid: Grid) -> Track:
        density = np.mean(self.densities, axis=0)
        known = np.interp(grid.frequencies, np.linspace(0, self.rate / 2, len(density)), density)
        profile = np.maximum(known * grid.rate * grid.window_energy, TINY).astype(np.float32)
        if grid.rate <= self.rate:
            return lambda power: np.tile(profile, (len(power), 1))
        track, covered = SpeechPresence().begin(grid), grid.frequencies <= _USABLE_BAND * self.rate / 2
        return lambda power: np.where(covered, profile, track(power))
