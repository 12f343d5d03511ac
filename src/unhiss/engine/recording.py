"""The way of a whole recording, from an array or a file: a first look, then the methods, then the finish."""

import dataclasses
import math
from collections.abc import Callable, Iterable, Iterator
from typing import IO

import numpy as np

from unhiss.base.samples import Array, check_values
from unhiss.base.times import Stretch, listed
from unhiss.engine import catalogue
from unhiss.engine.blending import Queue, blend
from unhiss.engine.driver import Driver
from unhiss.engine.plan import Plan
from unhiss.finishing.loudness import Meter
from unhiss.finishing.master import Master
from unhiss.method import Each
from unhiss.spectral.noise import Sample
from unhiss.survey import estimates, music
from unhiss.survey.faults import ClippingFinder, HumFinder
from unhiss.survey.listener import Heard, Listener

Blocks = Iterable[Array]
_CROSSFADE_S = 0.15
_LEAST_CLIPPED_SHARE = 1e-5
# What is left this far under the input is no programme, and must not be brought up to one's loudness.
_NOTHING_KEPT_LU = 30
_BED_STRENGTH_DB, _LEAST_PAUSE_S = 9.0, 0.5


class Recording:
    """Blocks are float (channels, frames). `notes` gathers what the user should be told.

    `again` gives the blocks once more, where they can be read twice. With `listens`, `heard` is always set.
    """

    def __init__(
        self,
        plan: Plan,
        rate: int,
        channels: int,
        again: Callable[[], Blocks] | None,
        *,
        seconds: float | None = None,
        listens: bool = False,
        start_s: float = 0,
    ) -> None:
        self.plan, self._rate, self._channels, self._start_s = plan, rate, channels, start_s
        self.notes: list[str] = []
        self.heard: Heard | None = None
        self.music: list[Stretch] = []
        self.input_lufs: float | None = None
        self._beds: list[Stretch] = []
        self._listens, self._is_twin = listens, False
        self._pause_sample: Sample | None = None
        if again:
            self._look(again, may_hold_music=seconds is None or seconds >= music.SHORTEST_S)

    def _look(self, again: Callable[[], Blocks], may_hold_music: bool) -> None:
        plan, rate, channels = self.plan, self._rate, self._channels
        finds_music = plan.music != "remove" and may_hold_music and plan.max_attenuation_db != 0
        listener = Listener(rate) if finds_music or plan.level else None
        meter = Meter(rate, channels) if plan.loudness is not None else None
        hum, clipping = (HumFinder(rate), ClippingFinder(rate, channels)) if plan.preset else (None, None)
        ears = [each for each in (listener, meter, hum, clipping) if each]
        # Two channels that are the same, as in most podcasts, are enhanced once.
        self._is_twin, position = channels == 2 and plan.for_channel(0, 2) == plan.for_channel(1, 2), 0
        self._is_twin &= all(method.treats_channels_alike for method in plan.methods)
        for block in again() if ears or self._is_twin else ():
            self._is_twin = self._is_twin and np.array_equal(block[0], block[1])
            if not (ears or self._is_twin):
                break
            check_values(block, position)
            position += block.shape[1]
            for ear in ears:
                ear.hear(block)
        self.input_lufs = meter.lufs if meter else None
        if hum and clipping:
            self._add_repairs(hum.hertz, clipping.share)
        self.heard = listener.finish() if listener else None
        if self.heard and finds_music:
            self._settle_music(self.heard, again)

    def _add_repairs(self, hum_hz: float | None, clipped_share: float) -> None:
        names = self.plan.name.split(" + ")
        found = {}
        if clipped_share >= _LEAST_CLIPPED_SHARE:
            found["declip"] = f"Rebuilt clipped peaks: {100 * clipped_share:.2g}% of the samples."
        if hum_hz:
            found["hum"] = f"Removed mains hum at {hum_hz:.0f} Hz."
        self.notes += found.values()
        added = [catalogue.find_method(name).settings() for name in found if name not in names]
        self.plan = dataclasses.replace(self.plan, methods=(*added, *self.plan.methods))

    def _settle_music(self, heard: Heard, again: Callable[[], Blocks]) -> None:
        self.music, beds = music.foreground(heard), music.beds(heard)
        if self.music:
            self.notes.append(f"Kept the music at {self._listed(self.music)}. --music remove takes it out.")
        if beds and self.plan.music == "keep":
            self._beds, self._pause_sample = beds, _pause_sample(heard, beds, again(), self._rate)
            self.notes.append(f"Kept the music under the speech at {self._listed(beds)}.")
        elif beds and any(method.keeps_only_speech for method in self.plan.methods):
            self.notes.append(
                f"Removed what seems to be music under the speech at {self._listed(beds)}. "
                "--music keep keeps it."
            )

    def _listed(self, stretches: list[Stretch]) -> str:
        return listed([(start + self._start_s, stop + self._start_s) for start, stop in stretches])

    def enhance(self, blocks: Iterable[tuple[Array, bool]], each: Each = map) -> Iterator[Array]:
        """Run the methods on blocks, each marked with whether it is the last."""
        channels = 1 if self._is_twin else self._channels
        untouched = self.music if self._pause_sample else self.music + self._beds
        driver = Driver(self.plan, self._rate, channels, each=each, dry_share=self._share_of(untouched))
        push = self._under_beds(driver, channels) if self._pause_sample else driver.push
        listener = Listener(self._rate) if self._listens and not self.heard else None
        for block, is_last in blocks:
            out = push(block[:channels], is_last)
            if listener:
                listener.hear(block[:channels])
            yield np.repeat(out, 2, 0) if self._is_twin else out
        self.heard = listener.finish() if listener else self.heard

    def _under_beds(self, driver: Driver, channels: int) -> Callable[[Array, bool], Array]:
        """Under a bed, only the fixed spectrum of the pauses' noise is removed, gently, so nothing pumps."""
        steady = catalogue.find_method("statistical").settings(noise=self._pause_sample)  # type: ignore[call-arg]
        strength_db = min(self.plan.max_attenuation_db or math.inf, _BED_STRENGTH_DB)
        repairs = [method for method in self.plan.methods if method.repairs]
        plan = Plan(methods=(*repairs, steady), max_attenuation_db=strength_db)
        gentle = Driver(plan, self._rate, channels, dry_share=self._share_of(self.music))
        share_of, (wets, gentles) = (
            self._share_of(self._beds),
            (Queue(np.zeros((channels, 0), np.float32)) for _ in "ab"),
        )
        assert share_of
        done = 0

        def push(block: Array, is_last: bool) -> Array:
            nonlocal done
            wet, soft = driver.push(block, is_last), gentle.push(block, is_last)
            ready = min(len(wets) + wet.shape[1], len(gentles) + soft.shape[1])
            share, done = share_of(done, ready), done + ready
            return blend(wets(wet, ready), gentles(soft, ready), 0.0 if share is None else share)

        return push

    def _share_of(self, stretches: list[Stretch]) -> Callable[[int, int], Array | None] | None:
        """1 within the stretches, and fading to 0 just outside them."""
        edges, fade = np.reshape(stretches, (-1, 2)) * self._rate, _CROSSFADE_S * self._rate

        def share(first: int, count: int) -> Array | None:
            near = edges[(edges[:, 1] + fade > first) & (edges[:, 0] - fade < first + count)]
            if not len(near):
                return None
            places = np.arange(first, first + count)
            inside = np.minimum(places - near[:, :1], near[:, 1:] - places).max(0)
            return np.clip(1 + inside / fade, 0, 1).astype(np.float32)

        return share if stretches else None

    def master(
        self, blocks: Blocks, rate: int, channels: int, spool: IO[bytes]
    ) -> tuple[Master, float | None]:
        """Level the enhanced `blocks` and set their loudness. Also returns the loudness reached."""
        master = Master(blocks, rate, channels, spool)
        if self.plan.level and self.heard and estimates.has_speech(self.heard):
            frames = (np.arange(len(master.powers)) + 0.5) * master.step / rate / self.heard.frame_s
            frames = np.minimum(frames.astype(int), len(self.heard.power) - 1)
            is_music = music.covered(self.music + self._beds, self.heard)
            apart_db = master.even_out(self.heard.is_speech[frames], is_music[frames])
            self.notes.append(f"Evened out the speech, whose passages were up to {apart_db:.0f} dB apart.")
        if self.plan.loudness is None:
            return master, None
        is_empty = (
            self.input_lufs is not None and (master.lufs or -math.inf) < self.input_lufs - _NOTHING_KEPT_LU
        )
        reached = None if is_empty else master.reach(self.plan.loudness)
        if reached is None:
            self.notes.append("Left the loudness as it is: there is too little speech or music to measure.")
        return master, reached


def _pause_sample(heard: Heard, beds: list[Stretch], blocks: Blocks, rate: int) -> Sample | None:
    """The noise where there is neither speech nor music, if there is enough of it."""
    is_pause = (np.convolve(heard.speech + heard.music, np.ones(7), "same") < 1) & ~music.covered(beds, heard)
    is_pause &= heard.power > 0
    if is_pause.sum() * heard.frame_s < _LEAST_PAUSE_S:
        return None
    is_pause &= heard.power < 2 * np.median(heard.power[is_pause])

    def pauses() -> Iterator[Array]:
        at = 0
        for block in blocks:
            frames = np.minimum(
                (at + np.arange(block.shape[1])) // round(heard.frame_s * rate), len(is_pause) - 1
            )
            at += block.shape[1]
            yield block[:, is_pause[frames]]

    return Sample.of_blocks(pauses(), rate)
