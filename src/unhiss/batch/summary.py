"""What became of the files of a run."""

import dataclasses
from collections import Counter
from pathlib import Path

from unhiss.batch.record import Receipt
from unhiss.survey.estimates import SURE_S


class FailedFiles(UserWarning):
    """`enhance_files` went on past files that it could not do."""


@dataclasses.dataclass(frozen=True)
class Outcome:
    """What became of one input. `error` is one line, with the name. The rest is as in `Result`."""

    source: Path
    target: Path | None
    seconds: float = 0
    error: str | None = None
    speech_share: float | None = None
    snr_db: float | None = None
    removed_db: float | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, source: Path, target: Path, receipt: Receipt) -> Outcome:
        measured = receipt.speech_share, receipt.snr_db, receipt.removed_db
        return cls(source, target, receipt.seconds, None, *measured, receipt.notes)


@dataclasses.dataclass
class Summary:
    """Every input is in one of the lists. `skipped` are those that an earlier run had done."""

    record: Path | None
    done: list[Outcome] = dataclasses.field(default_factory=list, repr=False)
    skipped: list[Outcome] = dataclasses.field(default_factory=list, repr=False)
    failed: list[Outcome] = dataclasses.field(default_factory=list)
    by_another_version: int = 0  # of the skipped
    passed_over: Counter[str] = dataclasses.field(
        default_factory=Counter
    )  # files that are no audio, by suffix

    @property
    def without_speech(self) -> list[Outcome]:
        return [
            outcome
            for outcome in self.done + self.skipped
            if outcome.speech_share == 0 and outcome.seconds >= SURE_S
        ]

    def __str__(self) -> str:
        minutes = sum(outcome.seconds for outcome in self.done) / 60
        older = f" ({self.by_another_version} by another version)" if self.by_another_version else ""
        return (
            f"{len(self.done)} enhanced ({minutes:.1f} min of audio), "
            f"{len(self.skipped)} already done{older}, {len(self.failed)} failed"
        )
