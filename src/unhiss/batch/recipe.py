"""Everything but the audio that decides an output, reduced to digests that a later run can compare."""

import contextlib
import dataclasses
import functools
import hashlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import unhiss
from unhiss.api.arrays import run_plan
from unhiss.api.file_options import FileOptions
from unhiss.audio.formats import FilePath
from unhiss.base.failures import blaming
from unhiss.base.samples import Array
from unhiss.engine.options import Options
from unhiss.engine.plan import Plan
from unhiss.errors import InputError
from unhiss.settings import Settings, fields_of
from unhiss.spectral.gains.table import tabulate

_DIGITS = 32


@dataclasses.dataclass(frozen=True)
class Recipe:
    """What to do to each file."""

    plan: Plan
    file_options: FileOptions
    build: str  # the digest of unhiss itself, with its shipped weights
    settings: str  # the digest of the plan, the user's models and the file options
    models: dict[Path, str]  # the user's model files, and the digest of each

    @classmethod
    def of(cls, options: Options, file_options: FileOptions) -> Recipe:
        models: dict[Path, str] = {}
        plan = _pin_models(file_options.plan(options), models)
        words = _describe((plan, file_options), plan, models)
        return cls(plan, file_options, build_digest(), _digest(" ".join(words).encode()), models)

    def check_here(self) -> None:
        """Refuse to work where the code or the models are not those that the digests stand for."""
        if build_digest() != self.build:
            raise InputError(
                f"the worker has another build of unhiss ({unhiss.__version__}): install the same"
            )
        for path, digest in self.models.items():
            with blaming(path):
                if _model_digest(path, stamp(path.stat())) != digest:
                    raise InputError("the model has changed since this run began")


def stamp(status: os.stat_result) -> tuple[int, int, int]:
    """Changes whenever a file does: unlike the time of writing, the last one cannot be set back.

    Windows gives the time of creation there, so a stamp proves nothing unless `stamps_are_proof`.
    """
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def stamps_are_proof() -> bool:
    return sys.platform != "win32"


def file_digest(path: FilePath) -> str:
    digest = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        while data := file.read(1 << 16):
            digest.update(data)
    return digest.hexdigest()[:_DIGITS]


@functools.cache
def build_digest() -> str:
    """By content, because a checkout's code and weights change under one version number."""
    package = Path(unhiss.__file__).parent
    names = sorted(path.relative_to(package).as_posix() for path in package.rglob("*.*") if path.is_file())
    kept = (name for name in names if "__pycache__" not in name and "/." not in f"/{name}")
    return _digest(" ".join(f"{name} {file_digest(package / name)}" for name in kept).encode())


def rehearse(plan: Plan, seconds: float) -> Array:
    """What the plan makes of swelling tones in noise. Running it also loads the kernels."""
    rate = 48000
    time = np.arange(round(seconds * rate)) / rate
    tones = np.sign(np.sin(2 * np.pi * 150 * time)) * np.maximum(-np.sin(2 * np.pi * time), 0) ** 4
    probe = (0.3 * tones + np.random.default_rng(0).normal(0, 0.01, len(time))).astype(np.float32)
    with contextlib.suppress(InputError):  # settings that suit only other rates
        return run_plan(plan, probe, rate)
    return probe


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:_DIGITS]


@functools.lru_cache(maxsize=16)
def _model_digest(path: Path, stamp: tuple[int, int, int]) -> str:
    return file_digest(path)


def _pin_models(value: Any, models: dict[Path, str], may_be_path: bool = False) -> Any:
    """A copy whose files are absolute paths, for workers in other folders. `models` gets their digests."""
    if isinstance(value, Settings):
        before = {name: getattr(value, name) for name in fields_of(type(value))}
        after = {
            name: _pin_models(before[name], models, "Path" in repr(field.kinds))
            for name, field in fields_of(type(value)).items()
        }
        is_same = all(after[name] is before[name] for name in after)
        return value if is_same else dataclasses.replace(value, **after)
    if isinstance(value, tuple):
        pinned = tuple(_pin_models(each, models, may_be_path) for each in value)
        return value if all(new is old for new, old in zip(pinned, value, strict=True)) else pinned
    if may_be_path and isinstance(value, str | os.PathLike) and (path := Path(value).absolute()).is_file():
        with blaming(value):
            models[path] = _model_digest(path, stamp(path.stat()))
        return path
    return value


def _describe(value: Any, plan: Plan, models: dict[Path, str]) -> Iterator[str]:
    """Words that are the same in every process and every version, and differ if the user's choice does."""
    is_ours = type(value).__module__.startswith("unhiss.")
    if dataclasses.is_dataclass(value):
        # The user's code is known by what it does: its name and text may stay while a variable changes.
        yield type(value).__qualname__ + ("" if is_ours else _digest(rehearse(plan, 3).tobytes()))
        for field in dataclasses.fields(value):
            words = list(_describe(getattr(value, field.name), plan, models))
            # Defaults are left out, since an upgrade may change or add some.
            if not is_ours or words != list(_describe(field.default, plan, models)):
                yield from (f"{field.name}=(", *words, ")")
    elif callable(value) and not is_ours:
        yield _digest(tabulate(value).tobytes())
    elif isinstance(value, tuple | list):
        yield f"({len(value)}"
        for each in value:
            yield from _describe(each, plan, models)
    elif isinstance(value, np.ndarray):
        yield f"{value.shape}{_digest(value.tobytes())}"
    elif isinstance(value, Path) and value in models:
        yield models[value]
    else:
        yield repr(float(value) if isinstance(value, int | float | np.number) else value)
