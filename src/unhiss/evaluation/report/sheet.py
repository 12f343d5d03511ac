"""The scores of many files, as a table, CSV or JSON."""

import csv
import dataclasses
import io
import json
import statistics
from collections import defaultdict

from unhiss.errors import InputError, shown
from unhiss.evaluation.alignment import ShiftPolicy, line_up
from unhiss.evaluation.loading import load
from unhiss.evaluation.metrics.scores import METRICS, Scores, evaluate
from unhiss.evaluation.pairing import Match


@dataclasses.dataclass(frozen=True)
class Scored:
    """One file's values, and what the user should know about them."""

    values: dict[str, float]
    notes: list[str]


def score_match(match: Match, names: list[str], shifts: ShiftPolicy) -> Scored:
    """Read and score one file. Raises `InputError` if no metric can use it."""
    (enhanced, sound), (clean, clean_sound) = load(match.enhanced), load(match.clean)
    clean, enhanced, notes = line_up(clean, clean_sound.rate, enhanced, sound.rate, shifts)
    scores = evaluate(clean, enhanced, sound.rate, names)
    if not scores:
        raise InputError("; ".join(skip_notes(scores)))
    return Scored(dict(scores), notes + skip_notes(scores))


def skip_notes(scores: Scores) -> list[str]:
    """One line for each reason why metrics were skipped."""
    by_reason = defaultdict(list)
    for name, reason in scores.skipped.items():
        by_reason[reason].append(name)
    return [f"no {', '.join(names)}: {reason}" for reason, names in by_reason.items()]


class Sheet:
    """`scored` and `left_out` are by file name. A mean covers only the files that have a value."""

    def __init__(self, names: list[str], scored: dict[str, Scored], left_out: dict[str, str]) -> None:
        self.names, self.scored, self.left_out = (
            names,
            dict(sorted(scored.items())),
            dict(sorted(left_out.items())),
        )
        columns = {
            name: [each.values[name] for each in scored.values() if name in each.values] for name in names
        }
        self.count = {name: len(values) for name, values in columns.items()}
        self.mean = {name: statistics.fmean(values) for name, values in columns.items() if values}

    def json(self) -> str:
        document = {
            "mean": self._row(self.mean),
            "count": self.count,
            "files": [
                {"name": name, **self._row(each.values), "notes": each.notes}
                for name, each in self.scored.items()
            ],
            "left_out": [{"name": name, "reason": reason} for name, reason in self.left_out.items()],
        }
        return json.dumps(document, indent=2, allow_nan=False)

    def csv(self) -> str:
        """One row per file. There is no row of means, which would slip into a mean of the column."""
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(["name", *self.names, "notes"])
        unscored = {name: Scored({}, [f"left out: {reason}"]) for name, reason in self.left_out.items()}
        for name, each in sorted((self.scored | unscored).items()):
            values = ("" if value is None else f"{value:.4f}" for value in self._row(each.values).values())
            writer.writerow([_as_text(name), *values, _as_text("; ".join(each.notes))])
        return text.getvalue().removesuffix("\n")

    def table(self) -> str:
        """The name comes last, so that no name, however long or wide, can push the columns apart."""
        rows = [([METRICS[name].label for name in self.names], "")]
        rows += [(self._cells(each.values), shown(name)) for name, each in self.scored.items()]
        if len(self.scored) > 1:
            rows.append((self._cells(self.mean), f"mean of {len(self.scored)}"))
            if any(0 < count < len(self.scored) for count in self.count.values()):
                rows[-1] = rows[-1][0], "mean"
                rows.append(([str(count) for count in self.count.values()], "files in the mean"))
        widths = [max(map(len, column)) for column in zip(*(cells for cells, _ in rows), strict=True)]
        lines = ["  ".join([*map(str.rjust, cells, widths), label]).rstrip() for cells, label in rows]
        if len(self.scored) > 1:
            lines.insert(1 + len(self.scored), "  ".join("-" * width for width in widths))
        return "\n".join(lines)

    def _row(self, values: dict[str, float]) -> dict[str, float | None]:
        return {name: values.get(name) for name in self.names}

    def _cells(self, values: dict[str, float]) -> list[str]:
        return [f"{values[name]:.{METRICS[name].digits}f}" if name in values else "-" for name in self.names]


def _as_text(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    cell = shown(cell)
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
