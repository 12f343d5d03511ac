"""Which output each input gets."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from unhiss.api.file_options import FileOptions
from unhiss.audio import SUFFIXES
from unhiss.audio.formats import FilePath
from unhiss.audio.pipes import is_pipe
from unhiss.base.failures import blaming
from unhiss.base.finding import find_audio, identity
from unhiss.base.protection import refuse_inputs
from unhiss.errors import InputError


@dataclasses.dataclass
class Mapping:
    """Every input with its output. `folder` is None when outputs go beside their inputs."""

    folder: Path | None
    targets: dict[Path, Path] = dataclasses.field(default_factory=dict)
    unreadable: dict[Path, InputError] = dataclasses.field(default_factory=dict)
    passed_over: Counter[str] = dataclasses.field(default_factory=Counter)  # by suffix


def map_outputs(sources: Iterable[FilePath], output: FilePath | None, options: FileOptions) -> Mapping:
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
        output = _named(paths[0]).with_name(f"{_named(paths[0]).name}.{options.mark}")
    if output is None:
        # A pattern such as *.wav also matches what an earlier run wrote beside its inputs.
        targets = {path: options.default_target(path) for path in paths}
        ours = set(targets.values())
        mapping = Mapping(None, {path: target for path, target in targets.items() if path not in ours})
    else:
        mapping = Mapping(Path(output))
        _check_folder(Path(output), folders)
        mapping.targets = dict(_mirror(paths, folders, Path(output), options, mapping))
    if not mapping.targets and not mapping.unreadable:
        raise InputError(f"{paths[0]}: holds no audio or video files")
    _check_distinct(mapping.targets)
    return mapping


def _named(folder: Path) -> Path:
    """The folder under a name that isn't "." or ".."."""
    return folder.resolve() if folder.name in ("", "..") else folder


def _check_folder(output: Path, folders: set[Path]) -> None:
    if output.is_dir():
        refuse_inputs([output], folders)
    elif output.exists() or output.suffix.lower() in SUFFIXES:
        raise InputError(f"{output}: names a file, but these inputs need a folder as their output")


def _mirror(
    paths: list[Path], folders: set[Path], output: Path, options: FileOptions, mapping: Mapping
) -> Iterator[tuple[Path, Path]]:
    exclude = [identity(output.stat())] if output.is_dir() else []
    targets: dict[Path, Path] = {}
    for path in paths:
        if path not in folders:
            targets[path] = output / path.name
            continue
        place, depth = (output if len(paths) == 1 else output / _named(path).name), len(path.parts)
        found = find_audio(
            path,
            SUFFIXES | options.writable,
            exclude=exclude,
            unreadable=mapping.unreadable.__setitem__,
            passed_over=lambda suffix: mapping.passed_over.update([suffix]),
        )
        targets.update((source, place.joinpath(*source.parts[depth:])) for source in found)
    taken = {target for target in targets.values() if options.suffix_for(target) == target.suffix}
    for source, target in targets.items():
        if (suffix := options.suffix_for(target)) != target.suffix:
            plain = target.with_suffix(suffix)
            taken.add(target := target.with_name(f"{target.name}{suffix}") if plain in taken else plain)
        yield source, target


def _check_distinct(targets: dict[Path, Path]) -> None:
    owners: dict[Path, Path] = {}
    for source, target in targets.items():
        if (owner := owners.setdefault(target, source)) is not source:
            raise InputError(
                f"{owner} and {source} would both become {target}: give the folder above, or rename one"
            )
