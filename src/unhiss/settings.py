"""Settings: frozen, picklable dataclasses that check themselves and can be set from text."""

import dataclasses
import functools
import math
import re
from collections.abc import Callable
from numbers import Integral, Real
from pathlib import Path
from typing import (
    Any,
    ClassVar,
    Literal,
    Union,
    cast,
    dataclass_transform,
    get_args,
    get_origin,
    get_type_hints,
)

from unhiss.errors import InputError

_BOOLEANS = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}


def setting[Value](default: Value, meaning: str, low: float = -math.inf, high: float = math.inf) -> Value:
    """Declare a field with its meaning and, for a number, its range (both ends included)."""
    return dataclasses.field(default=default, metadata={"meaning": meaning, "low": low, "high": high})


@dataclasses.dataclass(frozen=True)
class Field:
    """What one setting means and accepts."""

    name: str
    kinds: tuple[Any, ...]  # the members of its annotation
    meaning: str = ""
    low: float = -math.inf
    high: float = math.inf

    @property
    def accepted(self) -> str:
        """The allowed values in words."""
        return " or ".join(self._describe(kind) for kind in self.kinds)

    def accepts(self, value: Any) -> bool:
        if type(value) in self.kinds and type(value) not in (int, float):
            return True
        return any(self._is(kind, value) for kind in self.kinds)

    def parse(self, text: str) -> Any:
        """The value that a command-line text stands for; text that fits no type is left to be refused."""
        word = text.strip().lower()
        if word == "none" and type(None) in self.kinds:
            return None
        if bool in self.kinds and word in _BOOLEANS:
            return _BOOLEANS[word]
        for number in (int, float):
            if number in self.kinds:
                try:
                    return number(word)
                except ValueError:
                    pass
        return text

    def _is(self, kind: Any, value: Any) -> bool:
        if kind in (int, float):
            is_number = isinstance(value, Integral if kind is int else Real) and not isinstance(value, bool)
            return is_number and math.isfinite(value) and self.low <= value <= self.high
        if get_origin(kind) is Literal:
            return isinstance(value, str | int) and value in get_args(kind)
        # A class is callable too, but passing `Wiener` for `Wiener()` is a slip.
        return isinstance(value, get_origin(kind) or kind) and not isinstance(value, type)

    def _describe(self, kind: Any) -> str:
        if kind in (int, float):
            noun = "a whole number" if kind is int else "a number"
            if math.isinf(self.high):
                return noun if math.isinf(self.low) else f"{noun} from {self.low:g} up"
            return f"{noun} from {self.low:g} to {self.high:g}"
        if get_origin(kind) is Literal:
            return " or ".join(map(str, get_args(kind)))
        names = {
            type(None): "none",
            bool: "true or false",
            str: "text",
            Path: "a path",
            Callable: "a function",
        }
        kind = get_origin(kind) or kind
        return names.get(kind) or f"an instance of {kind.__name__}"


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Settings:
    """Base of every method and part. A subclass becomes a frozen, keyword-only dataclass.

    To change a default, declare the field again (``order: int = 3``): meaning and range are inherited.
    """

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]
    citation: ClassVar[str] = ""
    short_name: ClassVar[str] = ""  # a second name for ``--set``, such as "lsa"

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, kw_only=True)(cls)

    def __post_init__(self) -> None:
        for field in fields_of(type(self)).values():
            value = getattr(self, field.name)
            if not field.accepts(value):
                shown = repr(value).partition("\n")[0][:80]
                raise InputError(
                    f"{field.name} of {type(self).__name__} must be {field.accepted}, not {shown}"
                )
        self.check()

    def check(self) -> None:
        """Raise `InputError` for values that are each in range but make no sense together."""


def _read_fields(cls: type[Settings]) -> dict[str, Field]:
    hints = get_type_hints(cls)
    found = {}
    for name in (field.name for field in dataclasses.fields(cls)):
        declared = (vars(base).get("__dataclass_fields__", {}).get(name) for base in cls.__mro__)
        metadata: Any = next((field.metadata for field in declared if field and field.metadata), {})
        is_union = get_origin(hints[name]) is Union
        found[name] = Field(name, get_args(hints[name]) if is_union else (hints[name],), **metadata)
    return found


fields_of = cast(Callable[[type[Settings]], dict[str, Field]], functools.cache(_read_fields))


def summary_of(cls: type[Settings]) -> str:
    return (cls.__doc__ or "").strip().partition("\n")[0]


def dashed_name(cls: type) -> str:
    """``MinimumStatistics`` is ``minimum-statistics`` on the command line."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "-", cls.__name__).lower()
