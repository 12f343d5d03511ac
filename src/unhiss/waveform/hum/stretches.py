"""Parts the frames where the hum starts, stops or jumps, as at an edit, and fits each stretch alone."""

import numpy as np

from unhiss.base.samples import Array
from unhiss.framing import Grid
from unhiss.waveform.hum.fit import LOW_HARMONICS, Harmonics, fit, inverse_power, phase_of, read, turns_of
from unhiss.waveform.hum.search import find_frequency

_SHORTEST_S = 0.25
_MOST_LEVELS = 3  # of cuts within cuts
# A harmonic's change counts from this many times its variance, and a cut is tried from this much in all.
_CHANGE, _WORTH_TRYING = 6.0, 12.0
_FEW = 2  # harmonics
_CUT_COST = 100.0  # the evidence that a cut must add


class Stretches:
    """The hum in (bins, frames) spectra. Only the frames marked `usable` count."""

    def __init__(
        self, spectra: Array, usable: Array, grid: Grid, nominals: tuple[float, ...], highest_hz: float
    ) -> None:
        self._spectra, self._usable, self._grid = spectra, usable, grid
        self._nominals, self._highest_hz = nominals, highest_hz
        self._overlap, self._shortest = grid.size // grid.hop, grid.frames(_SHORTEST_S)

    def fit(
        self, start: int, stop: int, due: slice, levels: int = _MOST_LEVELS
    ) -> list[tuple[int, Harmonics]]:
        """The stretches with hum between two frames, each with its first frame. Only `due` is parted."""
        heard = start + np.flatnonzero(self._usable[start:stop])
        if len(heard) < self._shortest:
            return []
        span = slice(max(heard[0] - self._overlap, start), min(heard[-1] + self._overlap + 1, stop))
        usable = self._usable[span].copy()
        usable[: self._overlap // 2] = usable[-self._overlap // 2 :] = False  # they reach across a cut
        given = self._spectra[:, span], usable, self._grid
        hertz = find_frequency(*given, self._nominals)
        whole = [(span.start, found)] if (found := self._best_fit(*given, hertz)) else []
        if not levels or stop <= due.start or start >= due.stop:
            return whole
        if not (cut := self._likeliest_cut(*given, hertz)):
            return whole
        cut += span.start
        parts = self.fit(start, cut, due, levels - 1) + self.fit(cut, stop, due, levels - 1)
        return max(whole, parts, key=lambda each: sum(found.evidence - _CUT_COST for _, found in each))

    def _best_fit(self, spectra: Array, usable: Array, grid: Grid, hertz: Array) -> Harmonics | None:
        """A voice in the places of absent harmonics bends the path, so a lone tone is sought again alone."""
        if not (found := fit(spectra, usable, grid, hertz, self._highest_hz)) or not len(found.values):
            return found
        sizes = np.abs(found.values).mean(1)
        strong = np.rint(found.places.mean(1) * grid.bin_hz / hertz.mean())[sizes > 0.2 * sizes.max()]
        if len(strong) > _FEW or strong.max() > LOW_HARMONICS:
            return found
        nominal = min(self._nominals, key=lambda each: abs(each - hertz.mean()))
        hertz = find_frequency(spectra, usable, grid, (nominal,), strong.astype(int) - 1)
        again = fit(spectra, usable, grid, hertz, self._highest_hz)
        return again if again and again.evidence > found.evidence else found

    def _likeliest_cut(self, spectra: Array, usable: Array, grid: Grid, hertz: Array) -> int:
        """The frame at which the harmonics' means before and after differ most, or 0 if they hardly do."""
        places = np.arange(1, LOW_HARMONICS + 1)[:, None] * hertz / grid.bin_hz
        seen = read(spectra, places) * turns_of(-phase_of(hertz, grid), LOW_HARMONICS)
        weights, reach = inverse_power(seen, usable), self._shortest
        totals = np.cumsum(np.pad([weights, weights * seen], ((0, 0), (0, 0), (reach + 1, reach))), 2)
        weight, total = totals[..., reach:] - totals[..., :-reach]
        variance = 1 / np.maximum(weight.real, 1e-3)
        means = total * variance
        before, after = means[:, :-reach], means[:, reach:]
        change = np.abs(after - before) ** 2 / (variance[:, reach:] + variance[:, :-reach])
        score = np.maximum(change - _CHANGE, 0).sum(0)[:-1]
        if score[rough := int(score.argmax())] < _WORTH_TRYING:
            return 0
        # A few quiet frames outweigh the rest of a mean, so the frames near by each choose their side.
        near = slice(max(rough - reach, 0), rough + reach)
        left, right = (np.abs(seen[:, near] - side[:, [rough]]) + 1e-9 for side in (before, after))
        say = np.abs(after - before)[:, rough] * (change[:, rough] > _CHANGE)
        votes = say @ np.log(right / left) * usable[near]
        return near.start + 1 + int(np.cumsum(votes[:-1]).argmax())
