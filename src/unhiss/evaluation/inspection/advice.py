"""One recording's facts in plain words, and the command that they call for."""

import shlex
from pathlib import Path

from unhiss.base.times import clock, listed
from unhiss.errors import shown
from unhiss.evaluation.inspection.facts import Facts
from unhiss.evaluation.report.comparison import as_argument
from unhiss.survey.estimates import SURE_S

_NOISES = ((30, "hardly any noise"), (20, "a little noise"), (10, "clear noise"), (-1e9, "heavy noise"))
_ROOMY_S, _TELEPHONE_HZ, _LEAST_CLIPPED = 0.45, 4400, 1e-5


def report(path: Path, facts: Facts) -> str:
    channels = {1: "mono", 2: "stereo"}.get(facts.channels, f"{facts.channels} channels")
    title = f"{shown(path)}: {clock(facts.seconds)}, {facts.rate / 1000:g} kHz, {channels}"
    return "\n".join([title, *(f"  {line}" for line in _findings(facts)), _next_step(path, facts)])


def _music_share(facts: Facts) -> float:
    return sum(stop - start for start, stop in facts.music) / (facts.seconds or 1)


def _is_narrow(facts: Facts) -> bool:
    return facts.bandwidth_hz is not None and facts.bandwidth_hz < _TELEPHONE_HZ and facts.rate > 16000


def _findings(facts: Facts) -> list[str]:
    if facts.true_peak_db is None:
        return ["It is silent."]
    lines = [
        "No speech was found." if facts.seconds >= SURE_S else "It is too short to tell speech from noise."
    ]
    if facts.snr_db is not None:
        noise = next(words for least_db, words in _NOISES if facts.snr_db >= least_db)
        lines = [
            f"Speech fills {facts.speech_share:.0%} of it, with {noise}: "
            f"the SNR is about {facts.snr_db:.0f} dB."
        ]
    if facts.music:
        lines.append(
            ("It is mostly music" if _music_share(facts) > 0.5 else "There is music")
            + f": {listed(facts.music)}."
        )
    if facts.hum_hz:
        lines.append(f"There is mains hum at {facts.hum_hz:.0f} Hz.")
    if facts.clipped_share >= _LEAST_CLIPPED:
        lines.append(f"It is clipped: {100 * facts.clipped_share:.2g}% of the samples.")
    if facts.t60_s and facts.t60_s > _ROOMY_S:
        lines.append(f"The room rings for about {facts.t60_s:.1f} s.")
    if facts.bandwidth_hz and facts.bandwidth_hz < 0.3 * facts.rate:
        kind = "It is telephone band" if _is_narrow(facts) else "Its treble is cut off"
        lines.append(
            f"{kind}: it ends at {facts.bandwidth_hz / 1000:.1f} kHz, "
            f"though saved at {facts.rate / 1000:g} kHz."
        )
    loudness = "" if facts.loudness_lufs is None else f"The loudness is {facts.loudness_lufs:.1f} LUFS. "
    return [*lines, f"{loudness}The true peak is {facts.true_peak_db:.1f} dB."]


def _next_step(path: Path, facts: Facts) -> str:
    if facts.true_peak_db is None:
        return "There is nothing to clean."
    methods = ["declip"] * (facts.clipped_share >= _LEAST_CLIPPED) + ["hum"] * bool(facts.hum_hz)
    if facts.snr_db is None and facts.music and not methods:
        return "There is no speech to clean, and unhiss enhance would leave the music as it is."
    if facts.snr_db is None and facts.seconds >= SURE_S:  # the default keeps only speech
        methods += [] if facts.music else ["statistical"]
    elif methods:
        methods.append("neural-offline")
    words = ["unhiss", "enhance", as_argument(path), *(["--method", "+".join(methods)] if methods else [])]
    return f"Run: {shown(shlex.join(words + ['--rate', '16000'] * _is_narrow(facts)))}"
