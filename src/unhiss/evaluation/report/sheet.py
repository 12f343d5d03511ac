"""The figures of many files, as a table, CSV or JSON."""

import csv
import dataclasses
import io
import json
import statistics
from collections.abc import Mapping
from typing import Any, NamedTuple

from unhiss.errors import shown


class Column(NamedTuple):
    label: str
    digits: int = 2


@dataclasses.dataclass(frozen=True)
class Row:
    """One file's values (numbers, or lists of stretches), and what the user should know about them."""

    values: dict[str, Any]
    notes: list[str] = dataclasses.field(default_factory=list)


class Sheet:
    """`rows` and `left_out` are by file name. A mean covers only the files that have a value."""

    def __init__(self, columns: Mapping[str, Column], rows: dict[str, Row], left_out: dict[str, str]) -> None:
        self.columns, self.rows, self.left_out = (
            columns,
            dict(sorted(rows.items())),
            dict(sorted(left_out.items())),
        )
        numbers = {
            name: [value for row in rows.values() if isinstance(value := row.values.get(name), int | float)]
            for name in columns
        }
        self.count = {name: len(values) for name, values in numbers.items()}
        self.mean = {name: statistics.fmean(values) for name, values in numbers.items() if values}

    def json(self) -> str:
        document = {
            "mean": self._row(self.mean),
            "count": self.count,
            "files": [
                {"name": name, **self._row(row.values), "notes": row.notes} for name, row in self.rows.items()
            ],
            "left_out": [{"name": name, "reason": reason} for name, reason in self.left_out.items()],
        }
        return json.dumps(document, indent=2, allow_nan=False)

    def csv(self) -> str:
        """One row per file. There is no row of means, which would slip into a mean of the column."""
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(["name", *self.columns, "notes"])
        missing = {name: Row({}, [f"left out: {reason}"]) for name, reason in self.left_out.items()}
        for name, row in sorted((self.rows | missing).items()):
            values = (_stored(row.values.get(key), column) for key, column in self.columns.items())
            writer.writerow([_as_text(name), *values, _as_text("; ".join(row.notes))])
        return text.getvalue().removesuffix("\n")

    def table(self) -> str:
        """The name comes last, so that no name, however long or wide, can push the columns apart."""
        rows = [([column.label for column in self.columns.values()], "")]
        rows += [(self._cells(row.values), shown(name)) for name, row in self.rows.items()]
        if len(self.rows) > 1:
            rows.append((self._cells(self.mean), f"mean of {len(self.rows)}"))
            if any(0 < count < len(self.rows) for count in self.count.values()):
                rows[-1] = rows[-1][0], "mean"
                rows.append(([str(count) for count in self.count.values()], "files in the mean"))
        widths = [max(map(len, column)) for column in zip(*(cells for cells, _ in rows), strict=True)]
        lines = [
            "  ".join([*map(str.rjust, cells, widths, strict=True), label]).rstrip() for cells, label in rows
        ]
        if len(self.rows) > 1:
            lines.insert(1 + len(self.rows), "  ".join("-" * width for width in widths))
        return "\n".join(lines)

    def _row(self, values: dict[str, Any]) -> dict[str, Any]:
        return {name: values.get(name) for name in self.columns}

    def _cells(self, values: dict[str, Any]) -> list[str]:
        return [_cell(values.get(name), column.digits) for name, column in self.columns.items()]


def _cell(value: Any, digits: int) -> str:
    """Stretches show as their length in all."""
    value = sum(stop - start for start, stop in value) if isinstance(value, list) else value
    return "-" if value is None else f"{value:.{digits}f}"


def _stored(value: Any, column: Column) -> str:
    if isinstance(value, list):
        return json.dumps(value)
    return (
        ""
        if value is None
        else str(value)
        if isinstance(value, int)
        else f"{value:.{max(column.digits + 1, 4)}f}"
    )


def _as_text(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    cell = shown(cell)
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
