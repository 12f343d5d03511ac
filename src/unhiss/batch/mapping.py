"""Which output each input gets."""

import dataclasses
from collections.abc import Iterable, Iterator
from pathlib import Path

from unhiss.api.files import default_target
from unhiss.audio import SUFFIXES, WRITABLE_SUFFIXES
from unhiss.audio.formats import FilePath
from unhiss.audio.pipes import RAW_SUFFIXES, is_pipe
from unhiss.base.failures import blaming
from unhiss.base.finding import find_audio, identity
from unhiss.errors import IS_AN_INPUT, InputError


@dataclasses.dataclass
class Mapping:
    """Every input with its output. `folder` is None when outputs go beside their inputs."""

    folder: Path | None
    targets: dict[Path, Path] = dataclasses.field(default_factory=dict)
    unreadable: dict[Path, InputError] = dataclasses.field(default_factory=dict)


def map_outputs(
    sources: Iterable[FilePath], output: FilePath | None, *, residual: bool, raw: bool
) -> Mapping:
    """Raises `InputError`, with nothing written, unless each input has an output of its own."""
    paths = list(dict.fromkeys(map(Path, sources)))
    if not paths:
        raise InputError("the list of inputs is empty")
    for path in (*paths, *([] if output is None else [output])):
        if is_pipe(path):
            raise InputError(f"{path}: a pipe goes with one input and one output, not with a folder")
    if not any(path.exists() for path in paths):
        with blaming(paths[0]):
            paths[0].stat()
    folders = {path for path in paths if path.is_dir()}
    if output is None and folders:
        if len(paths) > 1:
            raise InputError("a folder among several inputs needs an output folder: give -o")
        output = _named(paths[0]).with_name(f"{_named(paths[0]).name}.{'residual' if residual else 'clean'}")
    if output is None:
        mapping = Mapping(None, {path: default_target(path, residual=residual, raw=raw) for path in paths})
    else:
        mapping = Mapping(Path(output))
        _check_folder(Path(output), folders)
        mapping.targets = dict(_mirror(paths, folders, Path(output), raw, mapping.unreadable))
    if not mapping.targets and not mapping.unreadable:
        raise InputError(f"{paths[0]}: holds no audio or video files")
    _check_distinct(mapping.targets)
    return mapping


def _named(folder: Path) -> Path:
    """The folder under a name that isn't "." or ".."."""
    return folder.resolve() if folder.name in ("", "..") else folder


def _check_folder(output: Path, folders: set[Path]) -> None:
    if output.is_dir():
        if any(output.samefile(folder) for folder in folders):
            raise InputError(f"{output}: {IS_AN_INPUT}")
    elif output.exists() or output.suffix.lower() in SUFFIXES:
        raise InputError(f"{output}: names a file, but these inputs need a folder as their output")


def _mirror(
    paths: list[Path], folders: set[Path], output: Path, raw: bool, unreadable: dict[Path, InputError]
) -> Iterator[tuple[Path, Path]]:
    headerless = set(RAW_SUFFIXES if raw else ())
    exclude = [identity(output.stat())] if output.is_dir() else []
    targets: dict[Path, Path] = {}
    for path in paths:
        if path not in folders:
            targets[path] = output / path.name
            continue
        place, depth = (output if len(paths) == 1 else output / _named(path).name), len(path.parts)
        found = find_audio(
            path, suffixes=SUFFIXES | headerless, exclude=exclude, unreadable=unreadable.__setitem__
        )
        targets.update((source, place.joinpath(*source.parts[depth:])) for source in found)
    taken, writable = set(targets.values()), WRITABLE_SUFFIXES | headerless
    for source, target in targets.items():
        if target.suffix.lower() in writable:
            yield source, target
        else:
            plain = target.with_suffix(".wav")
            yield source, (wav := target.with_name(f"{target.name}.wav") if plain in taken else plain)
            taken.add(wav)


def _check_distinct(targets: dict[Path, Path]) -> None:
    owners: dict[Path, Path] = {}
    for source, target in targets.items():
        if (owner := owners.setdefault(target, source)) is not source:
            raise InputError(
                f"{owner} and {source} would both become {target}: give the folder above, or rename one"
            )
