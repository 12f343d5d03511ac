"""The recordings in a folder."""

import os
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from unhiss.base.failures import blaming
from unhiss.errors import InputError

Identity = tuple[int, int]


def identity(status: os.stat_result) -> Identity:
    """What two names of one file or folder have in common."""
    return status.st_dev, status.st_ino


def find_audio(
    folder: str | os.PathLike[str],
    suffixes: Collection[str],
    *,
    exclude: Collection[Identity] = (),
    unreadable: Callable[[Path, InputError], None] | None = None,
    passed_over: Callable[[str], object] = lambda suffix: None,
) -> list[Path]:
    """The audio and video files in and under `folder`, by extension, in the order of their names.

    Hidden files and folders are passed over, and so are the folders in `exclude`. Links are followed,
    but not in a circle. A folder that cannot be listed is given to `unreadable`, or else is an `InputError`.
    `passed_over` is told the suffix of each other file.
    """

    def walk(here: Path, barred: frozenset[Identity]) -> Iterator[Path]:
        try:
            with blaming(here):
                if (this := identity(here.stat())) in barred:
                    return
                entries = sorted(os.scandir(here), key=lambda entry: entry.name)
        except InputError as error:
            if unreadable is None:
                raise
            return unreadable(here, error)
        for entry in entries:
            if entry.name.startswith("."):
                continue
            # A link that leads nowhere is listed, so that it is reported and not silently missed.
            if entry.is_symlink():
                is_folder = os.path.isdir(entry)  # noqa: PTH112
                is_file = os.path.isfile(entry) or not os.path.exists(entry)  # noqa: PTH110, PTH113
            else:
                is_folder, is_file = entry.is_dir(), entry.is_file()
            if is_folder:
                yield from walk(here / entry.name, barred | {this})
            elif is_file:
                suffix = os.path.splitext(entry.name)[1].lower()  # noqa: PTH122
                if suffix in suffixes and not (suffix == ".ts" and _is_text(here / entry.name)):
                    yield here / entry.name
                else:
                    passed_over(suffix)

    return list(walk(Path(folder), frozenset(exclude)))


def _is_text(path: Path) -> bool:
    """TypeScript shares its suffix with MPEG's transport stream, whose headers hold zeros."""
    try:
        with path.open("rb") as file:
            return b"\0" not in file.read(1024)
    except OSError:
        return False
