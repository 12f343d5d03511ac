"""Runs several methods on an excerpt of one recording, and measures each."""

import dataclasses
import math
import os
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from unhiss import audio
from unhiss.api.arrays import enhance
from unhiss.base.failures import blaming
from unhiss.base.samples import Array
from unhiss.engine import catalogue
from unhiss.engine.plan import make_plan
from unhiss.errors import InputError
from unhiss.evaluation.alignment import ShiftPolicy, line_up
from unhiss.evaluation.metrics.components import segment_energies
from unhiss.evaluation.metrics.pair import decibels
from unhiss.evaluation.metrics.scores import Scores, evaluate

USUAL_EXCERPT_S, LONGEST_EXCERPT_S, SHORTEST_EXCERPT_S = 30, 120, 0.1
_MARGIN_S = 4  # processed on each side and dropped, so that methods have settled as in a whole file
_QUIET_SHARE, _LOUD_SHARE = 0.15, 0.15


@dataclasses.dataclass(frozen=True)
class Recipe:
    """One row: the options of one `unhiss enhance` command."""

    methods: tuple[str, ...]
    max_attenuation_db: float | None = None
    settings: Mapping[str, str] = dataclasses.field(default_factory=dict)

    @property
    def name(self) -> str:
        return " + ".join(self.methods)

    @property
    def summary(self) -> str:
        return " ".join(catalogue.find_method(name).summary for name in self.methods)

    @property
    def options(self) -> dict:
        return {"method": self.methods, "max_attenuation_db": self.max_attenuation_db, **self.settings}

    def command(self, source: Path) -> str:
        words, marks = ["unhiss", "enhance", _as_argument(source)], [*self.methods]
        words += [word for name in self.methods for word in ("--method", name)]
        words += [word for key, value in self.settings.items() for word in ("--set", f"{key}={value}")]
        if self.max_attenuation_db is not None:
            words += ["--max-attenuation", f"{self.max_attenuation_db:g}"]
            marks.append(f"{self.max_attenuation_db:g}dB")
        suffix = source.suffix if source.suffix.lower() in audio.WRITABLE_SUFFIXES else ".wav"
        return shlex.join([*words, "-o", _as_argument(Path(f"{source.stem}.{'.'.join(marks)}{suffix}"))])


USUAL_RECIPES = (
    Recipe((catalogue.DEFAULT,)),
    Recipe((catalogue.DEFAULT,), 12),
    Recipe((catalogue.LIVE_DEFAULT,)),
    Recipe((catalogue.DEFAULT_WITH_NOISE_SAMPLE,)),
)


@dataclasses.dataclass(frozen=True, eq=False)
class Row:
    recipe: Recipe
    samples: Array
    speed: float  # seconds of audio for each second of processor time
    pause_drop_db: float | None  # how far the input's quietest stretches fell; None if it is silent
    speech_change_db: float | None  # how the level of its loudest stretches changed
    scores: Scores | None


@dataclasses.dataclass(frozen=True, eq=False)
class Comparison:
    source: Path
    rate: int
    start_s: float
    is_excerpt: bool
    noisy: Array  # (frames, channels), like every signal here
    clean: Array | None
    scores: Scores | None  # of the input
    rows: list[Row]
    notes: list[str]

    @property
    def seconds(self) -> float:
        return len(self.noisy) / self.rate

    @property
    def span(self) -> str:
        return f"{clock(self.start_s)} to {clock(self.start_s + self.seconds)}"


def clock(seconds: float) -> str:
    """90 as 1:30, and 1.5 as 0:01.5."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}".removesuffix(".0")


def compare(
    source: Path,
    recipes: Sequence[Recipe] = USUAL_RECIPES,
    *,
    clean: Path | None = None,
    start_s: float = 0,
    stop_s: float | None = None,
    shifts: ShiftPolicy = "refuse",
    progress: Callable[[float, float], None] = lambda done, total: None,
) -> Comparison:
    """Run each recipe from `start_s` to `stop_s`: by default for 30 s. Only that part of the file is read."""
    stop_s = start_s + USUAL_EXCERPT_S if stop_s is None else stop_s
    if not (0 <= start_s < math.inf and start_s < stop_s):
        raise InputError(f"the excerpt from {start_s:g} s to {stop_s:g} s must run forwards, from 0 or later")
    for recipe in recipes:
        make_plan(**recipe.options)  # a misspelt name stops the work before it starts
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
        scores = None if reference is None else evaluate(reference, noisy, rate)
        rows: list[Row] = []
        for recipe in recipes:
            progress(len(rows), len(recipes))
            enhanced, speed = _timed(around, rate, recipe)
            enhanced = enhanced[excerpt]
            own_scores = None if reference is None else evaluate(reference, enhanced, rate)
            rows.append(Row(recipe, enhanced, speed, *level_changes(noisy, enhanced, rate), own_scores))
    return Comparison(source, rate, start_s, len(noisy) < len(around), noisy, reference, scores, rows, notes)


def level_changes(noisy: Array, enhanced: Array, rate: int) -> tuple[float | None, float | None]:
    """With no reference: how far the quietest segments fell, and how the loudest changed, in dB."""
    before, after = (
        np.sum([segment_energies(side, rate) for side in each.T], 0) for each in (noisy, enhanced)
    )
    by_level = np.argsort(before)[np.count_nonzero(before == 0) :]  # digital silence has no noise to remove
    if not len(by_level):
        return None, None
    quiet = by_level[: math.ceil(_QUIET_SHARE * len(by_level))]
    loud = by_level[-math.ceil(_LOUD_SHARE * len(by_level)) :]
    # The median, because a few quiet segments hold soft speech, which rightly stays.
    drop_db = np.median(decibels(before[quiet], after[quiet]))
    return float(drop_db), float(decibels(after[loud].sum(), before[loud].sum()))


def _timed(samples: Array, rate: int, recipe: Recipe) -> tuple[Array, float]:
    """The quicker of two runs: the first loads and compiles, and a short one would miss some kernels."""
    seconds = math.inf
    for _ in range(2):
        began = time.process_time()
        enhanced = enhance(samples, rate, **recipe.options)
        seconds = min(seconds, time.process_time() - began)
    return enhanced, len(samples) / rate / max(seconds, 1e-4)


def _check_length(seconds: float, start_s: float) -> None:
    if seconds > LONGEST_EXCERPT_S:
        raise InputError(f"a page holds {LONGEST_EXCERPT_S} s at most: bring --from and --to closer together")
    if seconds < SHORTEST_EXCERPT_S:
        raise InputError(f"there is less than {SHORTEST_EXCERPT_S} s to compare from {start_s:g} s on")


def _as_argument(path: Path) -> str:
    """A name that starts with a dash must not pass for an option."""
    return f".{os.sep}{path}" if str(path).startswith("-") else str(path)
