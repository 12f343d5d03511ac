"""What only files have: which part is read, and in what form the result is written."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from unhiss.audio import WRITABLE_SUFFIXES, Sound, pcm, pipes
from unhiss.audio.formats import FilePath
from unhiss.audio.reader import Delivery
from unhiss.base.limits import HIGHEST_RATE, LOWEST_RATE
from unhiss.base.times import seconds
from unhiss.engine.noise_samples import parse_stretch
from unhiss.engine.options import Options
from unhiss.engine.plan import Plan, make_plan
from unhiss.errors import InputError
from unhiss.settings import Settings, fields_of, setting
from unhiss.spectral.noise import Sample

_ENCODINGS = {8: pcm.UINT8, 16: pcm.INT16, 24: pcm.INT24, 32: pcm.FLOAT32}
# Stands for each file's own noise, so that a method which cannot use one is refused before any is read.
_ANY_SAMPLE = Sample(densities=((1.0, 1.0),))


class FileOptions(Settings):
    """`unhiss.enhance_file` describes them."""

    noise_from: tuple[float, float] | None = None
    residual: bool = False
    raw: Sound | None = None
    track: int | Literal["all"] | None = setting(None, "counted from 1", 1)
    start: float = 0.0
    stop: float | None = None
    format: str | None = None
    rate: int | None = setting(None, "of the output", LOWEST_RATE, HIGHEST_RATE)
    mono: bool = False
    bits: Literal[8, 16, 24, 32] | None = None
    bitrate: float | None = setting(None, "in kbit/s", 6, 1536)

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> FileOptions:
        """From the arguments of a function that has a parameter for each field."""
        readers: dict[str, Any] = {
            "noise_from": parse_stretch,
            "raw": pipes.parse_raw,
            "track": fields_of(cls)["track"].parse
            if isinstance(arguments["track"], str)
            else lambda track: track,
            "start": seconds,
            "stop": seconds,
            "format": lambda suffix: f".{str(suffix).lower().removeprefix('.')}",
        }
        given = {name: arguments[name] for name in fields_of(cls) if arguments[name] is not None}
        return cls(
            **{name: readers[name](value) if name in readers else value for name, value in given.items()}
        )

    def check(self) -> None:
        if self.format and self.format not in self.writable:
            raise InputError(
                f"there is no format {self.format[1:]!r} to write: use {' '.join(sorted(WRITABLE_SUFFIXES))}"
            )
        if self.stop is not None and self.stop <= self.start:
            raise InputError(
                f"--to must come after --from, and {self.stop:g} s doesn't follow {self.start:g} s"
            )

    @property
    def writable(self) -> frozenset[str]:
        return WRITABLE_SUFFIXES | set(pipes.RAW_SUFFIXES if self.raw else ())

    @property
    def mark(self) -> str:
        """What a default output's name gains."""
        return "residual" if self.residual else "clean"

    def suffix_for(self, source: Path) -> str:
        """The source's own, or .wav if that format is only read."""
        return self.format or (source.suffix if source.suffix.lower() in self.writable else ".wav")

    def default_target(self, source: FilePath) -> Path:
        """talk.clean.mp3 or talk.residual.mp3 for talk.mp3, and - for a pipe."""
        path = Path(source)
        return (
            Path("-")
            if pipes.is_pipe(source)
            else path.parent / f"{path.stem}.{self.mark}{self.suffix_for(path)}"
        )

    def plan(
        self, options: Options, *, live: bool = False, one_pass: bool = False, rate: int | None = None
    ) -> Plan:
        if self.noise_from and options.noise is not None:
            raise InputError("give one noise sample: --noise or --noise-from, not both")
        options = dataclasses.replace(options, noise=_ANY_SAMPLE) if self.noise_from else options
        plan = make_plan(options, live=live, one_pass=one_pass, rate=rate)
        if self.residual and (plan.level or plan.loudness is not None):
            raise InputError(
                "--residual is what the methods removed, so it takes no level, loudness or preset"
            )
        return plan

    def delivery(self, source: Sound) -> Delivery:
        rate, is_cut = self.rate or source.rate, bool(self.start or self.stop)
        sound = Sound(
            rate,
            1 if self.mono else source.channels,
            _ENCODINGS[self.bits] if self.bits else source.encoding,
            None if is_cut or rate != source.rate else source.frames,
            0 if self.mono else source.speakers,
        )
        return Delivery(
            sound, round(1000 * (self.bitrate or 0)), bool(self.bits), bool(self.rate), self.start, self.stop
        )
