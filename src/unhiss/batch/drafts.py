"""Hidden folders in which outputs wait for their names, and the removal of those that a killed run left."""

import contextlib
import os
import re
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock

from unhiss.base.staging import PARTIAL_PREFIX

_NAME = re.compile(f"({re.escape(PARTIAL_PREFIX)}run[0-9a-f]{{12}})(\\.lock)?")


class Drafts(contextlib.ExitStack):
    """One run's folders. While it lives, it holds a lock of the same name beside them or above them."""

    def __init__(self, root: Path | None) -> None:
        super().__init__()
        self._root, self._name = root, f"{PARTIAL_PREFIX}run{secrets.token_hex(6)}"
        self._made: set[Path] = set()
        self._locked: set[Path] = set()

    def beside(self, folder: Path) -> Path:
        drafts = folder / self._name
        if folder not in self._made:
            if (home := self._root or folder) not in self._locked:
                self._lock(home / f"{self._name}.lock")
                self._locked.add(home)
            drafts.mkdir(parents=True, exist_ok=True)  # two names may lead to one folder
            # Removing it also removes whatever a dead worker has left.
            self.callback(shutil.rmtree, drafts, ignore_errors=True)
            self._made.add(folder)
        return drafts

    def _lock(self, path: Path) -> None:
        self.callback(path.unlink, missing_ok=True)
        with contextlib.suppress(NotImplementedError):  # a file system without locks
            self.enter_context(FileLock(path, blocking=False))


def sweep(folders: Iterable[Path]) -> None:
    for folder in folders:
        with contextlib.suppress(OSError):
            for name in {found[1] for found in map(_NAME.fullmatch, os.listdir(folder)) if found}:  # noqa: PTH208
                locks = [place / f"{name}.lock" for place in (folder, *folder.resolve().parents)]
                if not any(map(_is_held, locks)):
                    shutil.rmtree(folder / name, ignore_errors=True)
                    locks[0].unlink(missing_ok=True)


def _is_held(lock: Path) -> bool:
    """Where that cannot be found out, it counts as held."""
    if not lock.exists():
        return False
    try:
        with FileLock(lock, blocking=False):
            return False
    except OSError, NotImplementedError:  # filelock's Timeout is an OSError
        return True
