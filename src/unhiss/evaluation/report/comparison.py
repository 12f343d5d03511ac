"""Runs several methods on an excerpt of one recording, and measures each."""

import dataclasses
import math
import os
import shlex
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from unhiss import audio
from unhiss.api.arrays import run_plan
from unhiss.api.file_options import FileOptions
from unhiss.base.failures import blaming
from unhiss.base.samples import Array
from unhiss.base.times import clock
from unhiss.engine import catalogue, noise_samples
from unhiss.engine.options import Options
from unhiss.engine.plan import Plan
from unhiss.errors import InputError
from unhiss.evaluation.alignment import ShiftPolicy, line_up
from unhiss.evaluation.metrics.components import segment_energies
from unhiss.evaluation.metrics.opinion import dnsmos
from unhiss.evaluation.metrics.pair import decibels
from unhiss.evaluation.metrics.scores import Scores, evaluate
from unhiss.settings import summary_of
from unhiss.survey.features import narrow, power_spectra
from unhiss.survey.listener import Heard, Listener

USUAL_EXCERPT_S, LONGEST_EXCERPT_S, SHORTEST_EXCERPT_S = 30, 120, 0.1
_MARGIN_S = 4  # processed on each side and dropped, so that methods have settled as in a whole file
_QUIET_SHARE = 0.15


@dataclasses.dataclass(frozen=True)
class Setup:
    """One row: the options of one `unhiss enhance` command. `others` are by their names in Python."""

    method: str | None = None
    max_attenuation_db: float | None = None
    settings: Mapping[str, str] = dataclasses.field(default_factory=dict)
    others: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def plan(self, source: Path) -> Plan:
        others = dict(self.others)
        stretch = (given := others.pop("noise_from", None)) and noise_samples.parse_stretch(given)
        options = Options(
            method=self.method, max_attenuation_db=self.max_attenuation_db, settings=self.settings, **others
        )
        plan = FileOptions(noise_from=stretch).plan(options)
        return (
            plan.with_sample(noise_samples.sample_from(lambda: audio.open_audio(source), stretch))
            if stretch
            else plan
        )

    def command(self, source: Path) -> str:
        words = [word for key, value in self.settings.items() for word in ("--set", f"{key}={value}")]
        for name, value in self.others.items():
            flag = f"--{'no-' * (value is False)}{name.replace('_', '-')}"
            words += [flag] if isinstance(value, bool) else [flag, str(value)]
        # Other options leave a short mark, so that no two commands write the same file.
        marks = [
            self.method or "clean",
            *[f"{zlib.crc32(os.fsencode(' '.join(words))) % 0x10000:04x}"] * bool(words),
        ]
        if self.max_attenuation_db is not None:
            words += ["--max-attenuation", f"{self.max_attenuation_db:g}"]
            marks.append(f"{self.max_attenuation_db:g}dB")
        target = Path(f"{source.stem}.{'.'.join(marks)}{FileOptions().suffix_for(source)}")
        method = ["--method", self.method] if self.method else []
        return shlex.join(
            ["unhiss", "enhance", as_argument(source), *method, *words, "-o", as_argument(target)]
        )


USUAL_SETUPS = (
    Setup(catalogue.DEFAULT),
    Setup(catalogue.DEFAULT, 12),
    Setup(catalogue.LIVE_DEFAULT),
    Setup(catalogue.DEFAULT_WITH_NOISE_SAMPLE),
)


@dataclasses.dataclass(frozen=True, eq=False)
class Row:
    setup: Setup
    plan: Plan
    samples: Array
    speed: float  # seconds of audio for each second of processor time
    pause_drop_db: float | None  # how far the input's quietest stretches fell; None if it is silent
    speech_change_db: float | None  # how the level of the speech changed; None if there is none
    scores: Scores

    @property
    def name(self) -> str:
        return self.plan.name

    @property
    def summary(self) -> str:
        return " ".join(summary_of(type(method)) for method in self.plan.methods)

    @property
    def changes_level(self) -> bool:
        return self.plan.level or self.plan.loudness is not None


@dataclasses.dataclass(frozen=True, eq=False)
class Comparison:
    source: Path
    reference: Path | None
    rate: int
    start_s: float
    whole_s: float | None
    is_excerpt: bool
    noisy: Array  # (frames, channels), like every signal here
    clean: Array | None
    scores: Scores  # of the input
    rows: list[Row]
    notes: list[str]

    @property
    def seconds(self) -> float:
        return len(self.noisy) / self.rate

    @property
    def span(self) -> str:
        return f"{clock(self.start_s)} to {clock(self.start_s + self.seconds)}"


def compare(
    source: Path,
    setups: Sequence[Setup] = USUAL_SETUPS,
    *,
    clean: Path | None = None,
    start_s: float = 0,
    stop_s: float | None = None,
    shifts: ShiftPolicy = "refuse",
    progress: Callable[[float, float], None] = lambda done, total: None,
) -> Comparison:
    """Run each setup from `start_s` to `stop_s`: by default for 30 s. Only that part of the file is read."""
    stop_s = start_s + USUAL_EXCERPT_S if stop_s is None else stop_s
    if not (0 <= start_s < math.inf and start_s < stop_s):
        raise InputError(f"the excerpt from {start_s:g} s to {stop_s:g} s must run forwards, from 0 or later")
    plans = [setup.plan(source) for setup in setups]  # a misspelt name stops the work before it starts
    with audio.open_audio(source) as reader:
        whole_s = reader.seconds
    first_s, last_s = max(start_s - _MARGIN_S, 0), min(stop_s, start_s + LONGEST_EXCERPT_S + 1) + _MARGIN_S
    around, rate = audio.read(source, first_s, last_s)
    reference = None
    notes: list[str] = []
    with blaming(source):
        if clean:
            reference, around, notes = line_up(*audio.read(clean, first_s, last_s), around, rate, shifts)
        excerpt = slice(round((start_s - first_s) * rate), round((min(stop_s, last_s) - first_s) * rate))
        noisy = around[excerpt]
        _check_length(len(noisy) / rate, start_s)
        reference = None if reference is None else reference[excerpt]
        listener = Listener(rate)
        listener.hear(noisy.T)
        heard, rows = listener.finish(), list[Row]()
        for setup, plan in zip(setups, plans, strict=True):
            progress(len(rows), len(setups))
            enhanced, speed = _timed(around, rate, plan)
            enhanced = enhanced[excerpt]
            levels = _pause_drop_db(noisy, enhanced, rate), _speech_change_db(heard, enhanced, rate)
            rows.append(Row(setup, plan, enhanced, speed, *levels, _scores(reference, enhanced, rate)))
        scores, is_excerpt = _scores(reference, noisy, rate), len(noisy) < len(around)
    return Comparison(
        source, clean, rate, start_s, whole_s, is_excerpt, noisy, reference, scores, rows, notes
    )


def _scores(reference: Array | None, samples: Array, rate: int) -> Scores:
    if reference is not None:
        return evaluate(reference, samples, rate)
    scores = Scores()
    try:
        scores.update(dnsmos(samples, rate))
    except InputError as error:
        scores.skipped["DNSMOS"] = str(error)
    return scores


def _pause_drop_db(noisy: Array, enhanced: Array, rate: int) -> float | None:
    before, after = (
        np.sum([segment_energies(side, rate) for side in each.T], 0) for each in (noisy, enhanced)
    )
    by_level = np.argsort(before)[np.count_nonzero(before == 0) :]  # digital silence has no noise to remove
    quiet = by_level[: math.ceil(_QUIET_SHARE * len(by_level))]
    # The median, because a few quiet segments hold soft speech, which rightly stays.
    return float(np.median(decibels(before[quiet], after[quiet]))) if len(quiet) else None


def _speech_change_db(heard: Heard, enhanced: Array, rate: int) -> float | None:
    """In the frames where speech is clearest, so that a bang which was removed is not counted as voice."""
    if not heard.is_speech.any():
        return None
    clearest = heard.is_speech & (heard.speech_share >= np.quantile(heard.speech_share[heard.is_speech], 0.6))
    after = sum(narrow(power_spectra(side, rate)).sum(1) for side in enhanced.T)
    return float(np.median(decibels(after, heard.power * heard.speech_share)[clearest]))


def _timed(samples: Array, rate: int, plan: Plan) -> tuple[Array, float]:
    """The quicker of two runs: the first loads and compiles, and a short one would miss some kernels."""
    seconds = math.inf
    for _ in range(2):
        began = time.process_time()
        enhanced = run_plan(plan, samples, rate)
        seconds = min(seconds, time.process_time() - began)
    return enhanced, len(samples) / rate / max(seconds, 1e-4)


def _check_length(seconds: float, start_s: float) -> None:
    if seconds > LONGEST_EXCERPT_S:
        raise InputError(f"a page holds {LONGEST_EXCERPT_S} s at most: bring --from and --to closer together")
    if seconds < SHORTEST_EXCERPT_S:
        raise InputError(f"there is less than {SHORTEST_EXCERPT_S} s to compare from {start_s:g} s on")


def as_argument(path: Path) -> str:
    """A name that starts with a dash must not pass for an option."""
    return f".{os.sep}{path}" if str(path).startswith("-") else str(path)
