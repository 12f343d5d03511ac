"""A `Comparison` as one web page that needs nothing else. All text goes through `_tag`, which escapes it."""

import base64
import html
import importlib.resources
import io
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import soundfile

import unhiss
from unhiss.base.samples import Array
from unhiss.evaluation.metrics.scores import METRICS, Scores
from unhiss.evaluation.report import spectrogram
from unhiss.evaluation.report.comparison import Comparison, Row, clock
from unhiss.evaluation.report.sheet import skip_notes

_HEADLINE_METRICS = ("pesq", "stoi", "si_sdr", "segsnr", "lsd")  # the first three that have a value
_PLAYBACK_PEAK = 0.8
_WAVEFORM_BARS = 240
_VOID_TAGS = {"img", "input", "meta"}
_KEYS = (
    (["Space"], "play or pause"),
    (["↑", "↓"], "other row"),
    (["0", "…", "9"], "row by number"),
    (["R"], "what was removed"),
    (["←", "→"], "back, forward"),
    (["Home"], "to the start"),
)


class _Markup(str):
    """Text that is HTML already."""


def _tag(selector: str, /, *children: Any, **attributes: Any) -> _Markup:
    """``_tag("p.note", text, data_row=1)``. Children may be nested lists, or None."""
    name, *classes = selector.split(".")
    attributes = {"class": " ".join(classes) or None, **attributes}
    written = "".join(
        f' {key.replace("_", "-")}="{html.escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return _Markup(f"<{name}{written}>" + ("" if name in _VOID_TAGS else f"{_join(children)}</{name}>"))


def _join(content: Any) -> str:
    if content is None or isinstance(content, _Markup):
        return content or ""
    return html.escape(content) if isinstance(content, str) else "".join(map(_join, content))


def _asset(name: str) -> _Markup:
    return _Markup((importlib.resources.files("unhiss.evaluation.report") / name).read_text("utf-8"))


def _data_url(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def render(comparison: Comparison) -> str:
    """The page's HTML."""
    panels = _Panels(comparison)
    head = (
        _tag("meta", charset="utf-8"),
        _tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        _tag("title", f"{comparison.source.name} · unhiss"),
        _tag("style", _asset("page.css")),
    )
    cards = [_method_card(comparison, panels, number) for number in range(1, len(comparison.rows) + 1)]
    body = (
        _header(comparison),
        _transport(comparison),
        _tag("main", _input_card(comparison, panels), cards, _table(comparison)),
        _footer(comparison),
        _tag("script", _asset("page.js")),
    )
    data = {"data_start": comparison.start_s, "data_seconds": comparison.seconds}
    return "<!doctype html>\n" + _tag("html", _tag("head", head), _tag("body", body, **data), lang="en")


class _Panels:
    """Makes the playable spectrograms, all on one scale of colour and one of volume."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison, self._rate = comparison, comparison.rate
        noisy, results = comparison.noisy, [row.samples for row in comparison.rows]
        signals = [noisy, *results, *(noisy - each for each in results), comparison.clean]
        peak = max(float(np.abs(each).max()) for each in signals if each is not None)
        self._volume = _PLAYBACK_PEAK / (peak or 1)
        # Silence is drawn dark, not as its own peak.
        self._top_db = max(spectrogram.levels_db(noisy * self._volume, self._rate).max(), -40)

    def __call__(
        self, row: int, caption: str, name: str, samples: Array, *, removed: bool = False
    ) -> _Markup:
        """The page works out what was removed by itself, which halves its size."""
        samples = samples * self._volume
        picture = spectrogram.png(spectrogram.levels_db(samples, self._rate), self._top_db)
        choice = _tag(
            "input",
            type="radio",
            name="track",
            autocomplete="off",
            aria_label=name,
            data_row=row,
            data_removed="" if removed else None,
            checked="" if row == 1 and not removed else None,
        )
        image = _tag(
            "img", src=_data_url("image/png", picture), alt=f"Spectrogram: {name}", draggable="false"
        )
        sound = (
            None
            if removed
            else _tag("audio", src=_data_url("audio/flac", self._flac(samples)), preload="none")
        )
        view = _tag("span.view", image, self._frequency_marks(), _tag("span.playhead"))
        return _tag("label.panel", choice, _tag("span.caption", caption), view, self._time_marks(), sound)

    def _flac(self, samples: Array) -> bytes:
        file = io.BytesIO()
        # FLAC holds eight channels, and a browser would play no more.
        soundfile.write(file, samples[:, :8], self._rate, "PCM_16", format="FLAC")
        return file.getvalue()

    def _frequency_marks(self) -> list[_Markup]:
        marks = [khz for khz in (1, 2, 4, 8, 16, 32, 64) if khz * 1000 < 0.45 * self._rate]
        heights = (100 * spectrogram.height_of(khz * 1000, self._rate) for khz in marks)
        return [
            _tag("span.hertz", f"{khz} kHz" if khz == marks[-1] else str(khz), style=f"bottom:{height:.1f}%")
            for khz, height in zip(marks, heights, strict=True)
        ]

    def _time_marks(self) -> _Markup:
        start, seconds = self._comparison.start_s, self._comparison.seconds
        step = next(each for each in (0.1, 0.2, 0.5, 1, 2, 5, 10, 20) if seconds / each <= 7)
        times = step * np.arange(math.ceil(start / step), (start + 0.96 * seconds) / step)
        marks = [_tag("span", clock(at), style=f"left:{100 * (at - start) / seconds:.2f}%") for at in times]
        return _tag("span.times", marks)


def _header(comparison: Comparison) -> _Markup:
    channels = comparison.noisy.shape[1]
    facts = [
        f"{comparison.rate / 1000:g} kHz",
        {1: "mono", 2: "stereo"}.get(channels, f"{channels} channels"),
        f"excerpt, {comparison.span}" if comparison.is_excerpt else f"{comparison.seconds:.1f} s",
    ]
    title = _tag("p.brand", _tag("b", "unhiss"), " compare"), _tag("h1", comparison.source.name)
    keys = [_tag("li", [_tag("kbd", key) if key != "…" else key for key in keys], use) for keys, use in _KEYS]
    return _tag("header", _tag("div", title, _tag("p.facts", " · ".join(facts))), _tag("ul.keys", keys))


def _transport(comparison: Comparison) -> _Markup:
    bars = np.array([np.abs(part).max() for part in np.array_split(comparison.noisy, _WAVEFORM_BARS)])
    heights = 1 + 19 * bars / (bars.max() or 1)
    path = "".join(f"M{place + 0.5} {-height:.1f}V{height:.1f}" for place, height in enumerate(heights))
    box = {"viewBox": f"0 -20 {_WAVEFORM_BARS} 40", "preserveAspectRatio": "none", "aria_hidden": "true"}
    waves = [_tag(kind, _tag("path", d=path), **box) for kind in ("svg", "svg.played")]
    slider = _tag(
        "input",
        id="position",
        type="range",
        max=comparison.seconds,
        step="any",
        value=0,
        aria_label="Position",
    )
    return _tag(
        "nav",
        _tag("button", id="play", aria_label="Play"),
        _tag("div.now", _tag("b", id="now", role="status"), _tag("span", id="clock")),
        _tag("div.wave", waves, slider),
        _tag("button.plain", "Loop", id="loop", aria_pressed="true"),
        aria_label="Player",
    )


def _input_card(comparison: Comparison, panels: _Panels) -> _Markup:
    about = (
        _heading(0, "Input"),
        _tag("p.summary", "The recording as it is."),
        _figures(_headlines(comparison.scores)),
    )
    if comparison.clean is None:
        beside = _tag(
            "div.guide",
            _tag("h3", "How to judge"),
            _tag("p", "Click a picture to hear it from the same moment. Click again to move there."),
            _tag(
                "p",
                "Then listen to what was removed. Words in it mean that the method takes some of the voice.",
            ),
        )
    else:
        beside = panels(0, "Clean reference", "Clean reference", comparison.clean)
    return _tag(
        "section.card", _tag("div.about", about), panels(0, "Input", "Input", comparison.noisy), beside
    )


def _method_card(comparison: Comparison, panels: _Panels, number: int) -> _Markup:
    row = comparison.rows[number - 1]
    figures = _headlines(row.scores, comparison.scores) or _estimates(row)
    about = (
        _heading(number, row.recipe.name, _strength(row)),
        _tag("p.summary", row.recipe.summary),
        _figures([*figures, ("Speed", _speed(row.speed), _tag("span", "real time"))]),
    )
    return _tag(
        "section.card",
        _tag("div.about", about),
        panels(number, "Result", _title(row), row.samples),
        panels(number, "Removed", f"Removed by {_title(row)}", comparison.noisy - row.samples, removed=True),
        _tag(
            "div.command",
            _tag("code", row.recipe.command(comparison.source)),
            _tag("button.plain.copy", "Copy"),
        ),
    )


Figure = tuple[str, str, _Markup | None]  # label, value, change


def _heading(number: int, name: str, badge: str | None = None) -> _Markup:
    return _tag("h2", _tag("kbd", str(number)), _tag("span", name), _tag("small", badge) if badge else None)


def _figures(figures: Iterable[Figure]) -> _Markup:
    return _tag(
        "dl",
        [
            _tag("div", _tag("dt", label), _tag("dd", _tag("b", value), change))
            for label, value, change in figures
        ],
    )


def _headlines(scores: Scores | None, before: Scores | None = None) -> list[Figure]:
    figures = []
    for name in [name for name in _HEADLINE_METRICS if scores and name in scores][:3]:
        assert scores
        metric, change = METRICS[name], None
        if before and name in before:
            step = round(scores[name] - before[name], metric.digits)
            kind = "same" if not step else "better" if step * metric.better > 0 else "worse"
            change = _tag(f"span.{kind}", _number(step, metric.digits, "+"))
        figures.append(
            (metric.label, f"{_number(scores[name], metric.digits)} {metric.unit}".strip(), change)
        )
    return figures


def _estimates(row: Row) -> list[Figure]:
    if row.pause_drop_db is None or row.speech_change_db is None:
        return []
    return [
        ("Noise removed", f"{_number(row.pause_drop_db, 0)} dB", _tag("span", "estimate")),
        ("Voice level", f"{_number(row.speech_change_db, 1, '+')} dB", None),
    ]


def _table(comparison: Comparison) -> _Markup | None:
    if comparison.scores is None:
        return None
    lines = [
        ("Input", comparison.scores),
        *((_title(row), row.scores or Scores()) for row in comparison.rows),
    ]
    columns = [_column(name, [scores.get(name) for _, scores in lines]) for name in METRICS]
    heads = [
        _tag("th", each.label, _tag("small", f"{each.unit} {'↑' if each.better > 0 else '↓'}"), scope="col")
        for each in METRICS.values()
    ]
    rows = [
        _tag("tr", _tag("th", title, scope="row"), [column[number] for column in columns], data_row=number)
        for number, (title, _) in enumerate(lines)
    ]
    table = _tag("table", _tag("thead", _tag("tr", _tag("td"), heads)), _tag("tbody", rows))
    skipped = dict.fromkeys(note for _, scores in lines for note in skip_notes(scores))
    return _tag(
        "section.scores",
        _tag("h2", "Scores against the reference"),
        _tag("p.summary", "The arrow points the better way, and the best of each column is marked."),
        _tag("div.scroll", table, tabindex=0, role="group", aria_label="Scores"),
        [_tag("p.summary", f"There is {note}.") for note in skipped],
    )


def _column(name: str, values: list[float | None]) -> list[_Markup]:
    metric = METRICS[name]
    best = max(
        (value for value in values if value is not None), key=lambda value: value * metric.better, default=0
    )
    return [
        _tag("td", "–")
        if value is None
        else _tag("td.best" if value == best else "td", _number(value, metric.digits))
        for value in values
    ]


def _footer(comparison: Comparison) -> _Markup:
    ramp = _tag("span.ramp", style=f"background:linear-gradient(90deg,{','.join(spectrogram.COLOURS)})")
    scale = _tag("p.scale", f"−{spectrogram.RANGE_DB} dB", ramp, "0 dB, the input's peak")
    notes = [
        "All pictures share this scale, and all tracks one volume.",
        "Speed is seconds of audio for each second of processor time, on the computer that made this page.",
        "Each command cleans the whole file; with --residual it writes what was removed.",
        *(f"About the input: {note}." for note in comparison.notes),
    ]
    if comparison.clean is None:
        notes.append(
            "With no reference, noise removed is an estimate: how far the input's quietest moments fell. "
            "Voice level is the change in its loudest ones."
        )
    return _tag("footer", scale, _tag("p", " ".join(notes)), _tag("p", f"unhiss {unhiss.__version__}"))


def _strength(row: Row) -> str | None:
    limit = row.recipe.max_attenuation_db
    return None if limit is None else f"max {limit:g} dB"


def _title(row: Row) -> str:
    return ", ".join(filter(None, [row.recipe.name, _strength(row)]))


def _speed(speed: float) -> str:
    return f"{float(f'{speed:.2g}'):,g}×"


def _number(value: float, digits: int, sign: str = "") -> str:
    return f"{value:{sign if round(value, digits) else ''}z.{digits}f}".replace("-", "−")
