"""One file's row in a sheet of scores."""

from collections import defaultdict
from pathlib import Path

from unhiss.errors import InputError
from unhiss.evaluation.alignment import ShiftPolicy, line_up
from unhiss.evaluation.loading import load
from unhiss.evaluation.metrics.opinion import dnsmos
from unhiss.evaluation.metrics.scores import Scores, evaluate
from unhiss.evaluation.pairing import Match
from unhiss.evaluation.report.sheet import Row


def score_match(match: Match, names: list[str], shifts: ShiftPolicy) -> Row:
    """Raises `InputError` if no metric can use the file."""
    (enhanced, sound), (clean, clean_sound) = load(match.enhanced), load(match.clean)
    clean, enhanced, notes = line_up(clean, clean_sound.rate, enhanced, sound.rate, shifts)
    scores = evaluate(clean, enhanced, sound.rate, names)
    if not scores:
        raise InputError("; ".join(skip_notes(scores)))
    return Row(dict(scores), notes + skip_notes(scores))


def score_alone(path: Path) -> Row:
    samples, sound = load(path)
    return Row(dnsmos(samples, sound.rate))


def skip_notes(scores: Scores) -> list[str]:
    """One line for each reason why metrics were skipped."""
    by_reason = defaultdict(list)
    for name, reason in scores.skipped.items():
        by_reason[reason].append(name)
    return [f"no {', '.join(names)}: {reason}" for reason, names in by_reason.items()]
