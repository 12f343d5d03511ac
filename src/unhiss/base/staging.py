"""Output is written beside its place, and takes its name only when it is whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from unhiss.base.failures import ALREADY_EXISTS, blaming
from unhiss.errors import InputError

PARTIAL_PREFIX = ".unhiss-partial-"


@contextmanager
def staged(path: str | os.PathLike[str], *, overwrite: bool = False) -> Iterator[Path]:
    """Yield an empty file beside `path`, with the same suffix, that becomes `path` if all goes well.

    On any exception it is removed, and an `OSError` becomes an `InputError` that names `path`.
    A new file gets its permissions from the umask; a replaced one keeps its own.
    """
    target = Path(path)
    with blaming(path, "write"):
        replacing = os.path.lexists(target)
        if replacing:
            target = Path(os.path.realpath(target))
            if target.exists() and not target.is_file():
                raise InputError("is a folder, not a file" if target.is_dir() else "is not an ordinary file")
            if not overwrite:
                raise InputError(ALREADY_EXISTS)
        # The end of the name only: the whole may already be as long as a name can be.
        partial = target.with_name(f"{PARTIAL_PREFIX}{secrets.token_hex(6)}-{target.name[-50:]}")
    try:
        with blaming(path, "write"):
            _create(partial)
            if replacing and target.exists():
                shutil.copymode(target, partial)
                partial.chmod(partial.stat().st_mode | 0o600)
        try:
            yield partial
        except OSError:
            with blaming(path, "write"):
                raise
        with blaming(path, "write"):
            publish(partial, target, overwrite)
    finally:
        if os.path.lexists(partial):
            partial.unlink()


def reopen(partial: Path) -> BinaryIO:
    """Open the empty file for writing. If it were truncated, ext4 would write it out on closing."""
    return partial.open("r+b")


@contextmanager
def scratch(folder: Path, suffix: str = "") -> Iterator[Path]:
    """A name for a step on the way to an output in `folder`, which is the one place known to have room."""
    path = folder / f"{PARTIAL_PREFIX}{secrets.token_hex(6)}{suffix}"
    try:
        path.touch(0o600, exist_ok=False)
        yield path
    finally:
        path.unlink(missing_ok=True)


def _create(partial: Path) -> None:
    try:
        partial.touch(exist_ok=False)
    except FileNotFoundError:
        raise InputError("cannot write: its folder does not exist") from None


def publish(partial: Path, target: Path, overwrite: bool) -> None:
    """Give a whole file its final name."""
    if not overwrite:
        try:
            # Unlike a rename, this fails if another process has taken the name meanwhile.
            return os.link(partial, target)
        except OSError:  # also where there are no hard links, as on memory cards
            if os.path.lexists(target):
                raise InputError(ALREADY_EXISTS) from None
    elif target.exists():
        # A power cut must not cost both the old file and the new one.
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        shutil.copymode(target, partial)
    partial.replace(target)
