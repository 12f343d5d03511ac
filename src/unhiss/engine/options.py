"""The options that every interface takes, as the caller gave them."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from numpy.typing import ArrayLike

from unhiss.method import Method
from unhiss.spectral.noise import NoiseTracker

MethodChoice = str | Method | Sequence[str | Method] | None
NoiseChoice = ArrayLike | NoiseTracker | str | os.PathLike[str] | None
Music = Literal["auto", "keep", "remove"]
Voices = Literal["all", "nearest"]
Preset = Literal["podcast"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """`unhiss.enhance` describes them. `plan.make_plan` checks them, and works out what they come to."""

    method: MethodChoice = None
    max_attenuation_db: float | None = None
    noise: NoiseChoice = None
    latency_ms: float | None = None
    independent_channels: bool = False
    voices: Voices = "all"
    music: Music | None = None
    level: bool | None = None
    loudness: float | None = None
    preset: Preset | None = None
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Options:
        """From the arguments of a function that has a parameter for each field."""
        return cls(**{name: arguments[name] for name in NAMES})

    @classmethod
    def of(cls, method: MethodChoice = None, /, **keywords: Any) -> Options:
        """From keywords as `unhiss.enhance` takes them: any that is no option is a setting of the method."""
        given = {name: keywords.pop(name) for name in NAMES if name in keywords and name != "settings"}
        return cls(**{"method": method, **given}, settings=keywords)


NAMES = tuple(field.name for field in dataclasses.fields(Options))
