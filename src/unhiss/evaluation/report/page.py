"""A `Comparison` as one web page that needs nothing else. The template escapes all text."""

import base64
import io
import math
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np
import soundfile

import unhiss
from unhiss.base.samples import Array
from unhiss.base.times import clock
from unhiss.evaluation.metrics.scores import Scores
from unhiss.evaluation.report import spectrogram
from unhiss.evaluation.report.comparison import Comparison, Row
from unhiss.evaluation.report.meanings import MEANINGS, Meaning
from unhiss.evaluation.scoring import skip_notes

_LEADING = 3
_PLAYBACK_PEAK = 0.8
_WAVEFORM_BARS = 240


class Track(NamedTuple):
    caption: str
    name: str
    picture: str
    sound: str | None  # the page works out what was removed by itself, which halves its size
    removed: bool
    is_first: bool


class Figure(NamedTuple):
    label: str
    value: str
    note: str = ""
    kind: str = ""
    hint: str = ""


class Card(NamedTuple):
    name: str
    title: str
    summary: str
    figures: list[Figure]
    tracks: list[Track]
    badge: str = ""
    command: str = ""


class Cell(NamedTuple):
    text: str
    is_best: bool


class Column(NamedTuple):
    meaning: Meaning
    cells: list[Cell]


def render(comparison: Comparison) -> str:
    """The page's HTML."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    all_scores = [comparison.scores, *(row.scores for row in comparison.rows)]
    keys = [key for key in MEANINGS if any(key in scores for scores in all_scores)]
    peaks = np.array([np.abs(part).max() for part in np.array_split(comparison.noisy, _WAVEFORM_BARS)], float)
    return templates.get_template("page.html").render(
        comparison=comparison,
        cards=_cards(comparison, keys[:_LEADING]),
        columns=[_column(MEANINGS[key], [scores.get(key) for scores in all_scores]) for key in keys],
        leading=_LEADING if comparison.reference else len(keys),
        skipped=list(dict.fromkeys(note for scores in all_scores for note in skip_notes(scores))),
        facts=_facts(comparison),
        other_part=_other_part(comparison),
        folder=Path.cwd(),
        bars=(1 + 19 * peaks / (peaks.max() or 1)).round(1).tolist(),
        frequency_marks=_frequency_marks(comparison.rate),
        time_marks=_time_marks(comparison.start_s, comparison.seconds),
        range_db=spectrogram.RANGE_DB,
        colours=spectrogram.COLOURS,
        version=unhiss.__version__,
    )


class _Tracks:
    """Makes the playable spectrograms, all on one scale of colour and one of volume."""

    def __init__(self, comparison: Comparison) -> None:
        self._rate, noisy, results = (
            comparison.rate,
            comparison.noisy,
            [row.samples for row in comparison.rows],
        )
        signals = [noisy, *results, *(noisy - each for each in results), comparison.clean]
        self._volume = _PLAYBACK_PEAK / (
            max(float(np.abs(each).max()) for each in signals if each is not None) or 1
        )
        # Silence is drawn dark, not as its own peak.
        self._top_db = max(spectrogram.levels_db(noisy * self._volume, self._rate).max(), -40)

    def __call__(
        self, caption: str, name: str, samples: Array, removed: bool = False, is_first: bool = False
    ) -> Track:
        samples = samples * self._volume
        picture = _data_url(
            "image/png", spectrogram.png(spectrogram.levels_db(samples, self._rate), self._top_db)
        )
        return Track(
            caption,
            name,
            picture,
            None if removed else _data_url("audio/flac", self._flac(samples)),
            removed,
            is_first,
        )

    def _flac(self, samples: Array) -> bytes:
        file = io.BytesIO()
        # FLAC holds eight channels, and a browser would play no more.
        soundfile.write(file, samples[:, :8], self._rate, "PCM_16", format="FLAC")
        return file.getvalue()


def _data_url(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def _cards(comparison: Comparison, keys: list[str]) -> list[Card]:
    track = _Tracks(comparison)
    inputs = [track("Input", "Input", comparison.noisy)]
    if comparison.reference and comparison.clean is not None:
        inputs.append(track(f"Reference: {comparison.reference.name}", "Clean reference", comparison.clean))
    cards = [Card("Input", "Input", "The recording as it is.", _headlines(keys, comparison.scores), inputs)]
    for row in comparison.rows:
        setup = row.setup
        badge = "" if setup.max_attenuation_db is None else f"max {setup.max_attenuation_db:g} dB"
        title = ", ".join(filter(None, [row.name, badge]))
        tracks = [track("Result", title, row.samples, is_first=len(cards) == 1)]
        if not row.changes_level:  # or the difference would be the voice
            tracks.append(
                track("Removed", f"Removed by {title}", comparison.noisy - row.samples, removed=True)
            )
        speed = Figure("Speed", f"{float(f'{row.speed:.2g}'):,g}×", "real time")
        figures = [*_headlines(keys, row.scores, comparison.scores), *_levels(row), speed]
        cards.append(
            Card(row.name, title, row.summary, figures, tracks, badge, setup.command(comparison.source))
        )
    return cards


def _headlines(keys: list[str], scores: Scores, before: Scores | None = None) -> list[Figure]:
    figures = []
    for key in filter(scores.__contains__, keys):
        meaning, note, kind = MEANINGS[key], "", ""
        if before and key in before:
            # From the figures as they are shown, so that the sum adds up.
            step = round(scores[key], meaning.digits) - round(before[key], meaning.digits)
            kind = "same" if not step else "better" if step * meaning.better > 0 else "worse"
            note = f"{_number(step, meaning.digits, '+')} from input"
        value = f"{_number(scores[key], meaning.digits)} {meaning.unit}".strip()
        figures.append(Figure(meaning.label, value, note, kind, f"{meaning.name}. {meaning.text}"))
    return figures


def _levels(row: Row) -> list[Figure]:
    levels = ("Noise removed", row.pause_drop_db, 0, ""), ("Voice level", row.speech_change_db, 1, "+")
    return [
        Figure(label, f"{_number(value, digits, sign)} dB", "estimate")
        for label, value, digits, sign in levels
        if value is not None
    ]


def _column(meaning: Meaning, values: list[float | None]) -> Column:
    """Scores that look the same are marked the same."""
    texts = ["–" if value is None else _number(value, meaning.digits) for value in values]
    best = max((value for value in values if value is not None), key=lambda value: value * meaning.better)
    return Column(meaning, [Cell(text, text == _number(best, meaning.digits)) for text in texts])


def _facts(comparison: Comparison) -> list[str]:
    channels, whole = comparison.noisy.shape[1], comparison.whole_s
    length = f"{comparison.seconds:.1f} s"
    if comparison.is_excerpt:
        length = f"excerpt, {comparison.span}" + (f" of {clock(round(whole))}" if whole else "")
    return [
        f"{comparison.rate / 1000:g} kHz",
        {1: "mono", 2: "stereo"}.get(channels, f"{channels} channels"),
        length,
    ]


def _other_part(comparison: Comparison) -> str | None:
    end_s = comparison.start_s + comparison.seconds
    has_more = not comparison.whole_s or end_s < comparison.whole_s - 1
    return f"--from {clock(round(end_s) * has_more)} --overwrite" if comparison.is_excerpt else None


def _frequency_marks(rate: int) -> list[tuple[str, float]]:
    marks = [khz for khz in (1, 2, 4, 8, 16, 32, 64) if khz * 1000 < 0.45 * rate]
    return [
        (f"{khz}{' kHz' * (khz == marks[-1])}", round(100 * spectrogram.height_of(khz * 1000, rate), 1))
        for khz in marks
    ]


def _time_marks(start_s: float, seconds: float) -> list[tuple[str, float]]:
    step = next(each for each in (0.1, 0.2, 0.5, 1, 2, 5, 10, 20) if seconds / each <= 7)
    times = step * np.arange(math.ceil(start_s / step), (start_s + 0.96 * seconds) / step)
    return [(clock(at), round(100 * (at - start_s) / seconds, 2)) for at in times.tolist()]


def _number(value: float, digits: int, sign: str = "") -> str:
    return f"{value:{sign if round(value, digits) else ''}z.{digits}f}".replace("-", "−")
