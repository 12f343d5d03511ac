"""The record in an output folder: a line of JSON for each file, only ever added to.

A line is written before its output takes its name, and holds that output's size and digest. So after a
kill at any moment, every output has its line, and a line without its output claims nothing.
"""

import contextlib
import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import unhiss
from unhiss.base.failures import blaming

FORMAT_VERSION = 2
RECORD_NAME = "unhiss-record.jsonl"


@dataclasses.dataclass(frozen=True)
class Receipt:
    """What an output was made from, and how to know it again."""

    method: str
    seconds: float
    build: str
    settings: str | None  # None from format 1, whose digest only the build that made it can compare
    input_stamp: tuple[int, ...]  # size, and times of writing and change
    input_digest: str
    output_stamp: tuple[int, ...]  # size and time of writing, which a rename keeps
    output_digest: str
    speech_share: float | None = None
    snr_db: float | None = None
    removed_db: float | None = None
    notes: tuple[str, ...] = ()


class Record:
    """Without a folder, it remembers and writes nothing."""

    def __init__(self, path: Path | None = None, file: BinaryIO | None = None) -> None:
        self.path, self._file = path, file
        self._depth = len(path.parts) - 1 if path else 0
        self._receipts: dict[str, Receipt] = {}
        self._errors: dict[str, str | None] = {}
        self._line_is_open = False

    def receipt(self, target: Path) -> Receipt | None:
        return self._receipts.get(self._name(target)) if self._receipts else None

    def add(self, source: Path, target: Path, result: Receipt | str) -> None:
        """Note a receipt, or an error that isn't the file's latest line already."""
        name = self._name(target)
        if not self._file or self._errors.get(name) == result:
            return
        details = (
            {"status": "failed", "error": result}
            if isinstance(result, str)
            else {"status": "done", **vars(result)}
        )
        line = {
            "format": FORMAT_VERSION,
            "input": str(source),
            "output": name,
            **details,
            "version": unhiss.__version__,
        }
        data = b"\n" * self._line_is_open + json.dumps(line).encode() + b"\n"
        self._line_is_open = False
        with blaming(self.path, "write"):
            # One unbuffered write, so that runs which share the folder don't mix their lines.
            while data:
                data = data[self._file.write(data) :]

    def read(self, file: BinaryIO) -> None:
        for line in file:
            self._line_is_open = not line.endswith(b"\n")
            # A line that is torn, mangled or of a later format is as good as none: its output is then kept,
            # like any file that the record doesn't know. Given bytes, `loads` passes over a byte order mark.
            with contextlib.suppress(ValueError, KeyError, TypeError, RecursionError):
                entry = json.loads(line)
                if entry["format"] in (1, FORMAT_VERSION):
                    self._take({**entry, "settings": None} if entry["format"] == 1 else entry)

    def _take(self, entry: dict[str, Any]) -> None:
        self._errors[entry["output"]] = entry.get("error")
        if entry["status"] == "done":
            known = {key: entry[key] for key in Receipt.__annotations__ if key in entry}
            lists: dict[str, Any] = {
                key: tuple(known.get(key, ())) for key in ("input_stamp", "output_stamp", "notes")
            }
            self._receipts[entry["output"]] = Receipt(**known | lists)

    def _name(self, target: Path) -> str:
        return "/".join(target.parts[self._depth :])


@contextlib.contextmanager
def open_record(folder: Path | None) -> Iterator[Record]:
    if folder is None:
        yield Record()
        return
    path = folder / RECORD_NAME
    with contextlib.ExitStack() as stack:
        with blaming(folder, "write"):
            folder.mkdir(parents=True, exist_ok=True)
            record = Record(path, stack.enter_context(path.open("a+b", buffering=0)))
        with blaming(path), path.open("rb") as lines:
            record.read(lines)
        yield record
