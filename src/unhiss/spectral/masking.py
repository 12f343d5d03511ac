"""Leaving the noise that speech hides from the ear."""

import dataclasses
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from unhiss.base.samples import Array
from unhiss.errors import InputError
from unhiss.framing import SPEECH_BAND_HZ, Grid
from unhiss.gain_method import Estimate, Estimator
from unhiss.settings import setting
from unhiss.spectral.chain import Chain, Spectral
from unhiss.spectral.gains import GeneralizedGamma, Wiener
from unhiss.spectral.gains.elementary import subtract
from unhiss.spectral.gains.rule import GainFunction, GainRule, Stage
from unhiss.spectral.gains.table import look_up
from unhiss.spectral.gains.uncertainty import like_gain
from unhiss.spectral.power import TINY
from unhiss.spectral.snr import DecisionDirected, SnrEstimator

# The critical bands. The last one runs to the top of the spectrum.
_BAND_STARTS_HZ = (
    *(0, 100, 200, 300, 400, 510, 630, 770, 920, 1080, 1270, 1480, 1720),
    *(2000, 2320, 2700, 3150, 3700, 4400, 5300, 6400, 7700, 9500, 12000, 15500),
)
_PURE_TONE_FLATNESS_DB = -60
_LEAST_SPEECH = 1e-3  # of the noise, in the rough spectrum
_LEAST_AUDIBLE = 1e-3  # of the noise
_UNUSED_PARTS = {
    "perceptual-wiener": ["gain", "presence"],
    "amehraye": ["gain", "presence"],
    "hu-loizou": ["gain", "presence", "snr"],
    "virag": ["gain", "presence", "snr"],
}


def spreading_db(bands_above: ArrayLike) -> Array:
    """How much of a masker reaches a critical band this far above it (Schroeder, Atal & Hall 1979)."""
    distance = np.add(bands_above, 0.474)
    return 15.81 + 7.5 * distance - 17.5 * np.sqrt(1 + distance**2)


class Threshold:
    """Johnston's (1988) masking threshold, for spectra with bins at the rising `frequencies`.

    It has no floor at the threshold of hearing, which would need the playback level.

    >>> flat = np.ones((1, 257))
    >>> round(float(10 * np.log10(Threshold(np.arange(257) * 31.25)(flat)[0, 100])))
    -6
    """

    def __init__(self, frequencies: Array) -> None:
        band_of_bin = np.searchsorted(_BAND_STARTS_HZ, frequencies, "right")
        self._bands, self._starts, self._widths = np.unique(
            band_of_bin, return_index=True, return_counts=True
        )
        spread = 10 ** (spreading_db(self._bands - self._bands[:, None]) / 10)
        # Spreading must not raise a flat spectrum, and the result is a power per bin.
        self._spread = spread / (spread.sum(0) * self._widths)
        # Most speech has little above 8 kHz, which would make every frame look like a tone.
        self._speech_bins = np.searchsorted(frequencies, SPEECH_BAND_HZ, "right")

    def __call__(self, power: Array) -> Array:
        """The most noise power per bin that positive (frames, bins) powers of speech mask."""
        spread = np.add.reduceat(power, self._starts, axis=1) @ self._spread
        tonality = self.tonality(power)[:, None]
        offset_db = tonality * (14.5 + self._bands) + (1 - tonality) * 5.5
        return np.repeat((spread * 10 ** (-offset_db / 10)).astype(power.dtype), self._widths, axis=1)

    def tonality(self, power: Array) -> Array:
        """For each frame, from 0 for a flat spectrum to 1 for a tone."""
        low = power[:, : self._speech_bins]
        flatness_db = 10 * (np.log10(low).mean(1) - np.log10(low.mean(1)))
        return (flatness_db / _PURE_TONE_FLATNESS_DB).clip(0, 1)


class Masking(Spectral):
    """Generalized gamma MMSE that leaves the noise which the speech masks.

    The paper's last equation was not available: soft, hard, audible-noise and masked-floor are our
    reconstructions of it, and amehraye is one too. The other rules have gains of their own.
    """

    citation = (
        "Boubakir & Berkani (2013); Johnston (1988), Transform coding of audio signals using perceptual "
        "noise criteria"
    )

    snr: SnrEstimator = DecisionDirected(floor_db=-15)
    gain: GainRule | GainFunction = GeneralizedGamma()
    rule: Literal[
        "soft", "hard", "audible-noise", "masked-floor", "perceptual-wiener", "amehraye", "hu-loizou", "virag"
    ] = setting("soft", "how the threshold changes the gain")
    offset_db: float = setting(0.0, "added to the threshold; a lower one leaves less noise", -100, 40)

    def check(self) -> None:
        super().check()
        for part in _UNUSED_PARTS.get(self.rule, []):
            if getattr(self, part) != getattr(type(self), part):
                raise InputError(
                    f"the masking rule {self.rule} has a gain of its own, so {part} has no effect: "
                    "leave it out, or choose a rule such as soft"
                )
        if self.rule == "virag" and self.offset_db:
            raise InputError(
                "the masking rule virag only uses the threshold's shape, so offset_db has no effect"
            )

    def applied_rule(self) -> GainRule:
        return Wiener() if self.rule in _UNUSED_PARTS else super().applied_rule()

    def estimator(self, grid: Grid) -> Estimator:
        chain = Chain(self, grid)
        chain.last_stages = [_Mask(self, grid, chain.table, chain.last_stages)]
        return chain


class _Mask:
    """The chain's last stage. The SNR estimator has fed back the gain without masking."""

    def __init__(self, settings: Masking, grid: Grid, table: Array, inner_stages: list[Stage]) -> None:
        self._rule, self._offset = settings.rule, 10 ** (settings.offset_db / 10)
        self._threshold, self._table, self._inner_stages = Threshold(grid.frequencies), table, inner_stages
        self._speech_bins = grid.speech_band().bins

    def __call__(self, estimate: Estimate) -> None:
        noise = np.maximum(estimate.noise, TINY)
        threshold = self._threshold(np.maximum(estimate.power - noise, _LEAST_SPEECH * noise))
        masked = np.minimum(threshold * self._offset, noise) / noise
        audible = np.maximum(1 - masked, _LEAST_AUDIBLE)
        if self._rule == "audible-noise":
            self._remove_audible(estimate, audible)
            return
        for stage in self._inner_stages:
            stage(estimate)
        gain, masked = estimate.gain, like_gain(masked, estimate.gain)
        match self._rule:
            case "soft":
                estimate.gain = masked + (1 - masked) * gain
            case "hard":
                estimate.gain = np.maximum(gain, masked >= 1)
            case "masked-floor":
                estimate.gain = np.maximum(gain, np.sqrt(masked))
            case "perceptual-wiener":
                estimate.gain = _perceptual_wiener(estimate.xi, masked)
            case "amehraye":
                estimate.gain = gain * _perceptual_wiener(estimate.xi, masked)
            case "hu-loizou":
                estimate.gain = np.sqrt(masked)
            case "virag":
                estimate.gain = _virag(estimate.gamma, threshold, self._speech_bins)

    def _remove_audible(self, estimate: Estimate, audible: Array) -> None:
        heard = dataclasses.replace(estimate, xi=estimate.xi / audible, gamma=estimate.gamma / audible)
        heard.gain = look_up(self._table, heard.xi, heard.gamma, heard.extra)
        for stage in self._inner_stages:
            stage(heard)
        estimate.gain, estimate.presence = heard.gain, heard.presence


def _perceptual_wiener(xi: Array, masked: Array) -> Array:
    """Lin, Holmes & Ambikairajah (2002). It is 1 where all the noise is masked."""
    return xi / np.maximum(xi + (1 - masked), TINY)


def _virag(gamma: Array, threshold: Array, speech_bins: int) -> Array:
    """Virag (1999): subtract most where the frame's threshold is lowest."""
    level = np.log(threshold)
    lowest, highest = level[:, :speech_bins].min(1)[:, None], level[:, :speech_bins].max(1)[:, None]
    exposed = ((highest - level) / np.maximum(highest - lowest, 1e-3)).clip(0, 1)
    return np.minimum(subtract(np.maximum(gamma, 1e-10), 2, 1 + 5 * exposed, 0.02 * exposed), 1)
