"""An input is never overwritten, by whatever name, link or redirection, and whatever --overwrite says."""

import os
import sys
from collections.abc import Iterable
from stat import S_ISDIR, S_ISREG
from typing import Any

from unhiss.base.failures import FileError
from unhiss.base.finding import Identity, identity
from unhiss.errors import shown

FilePath = str | os.PathLike[str]


class Inputs:
    """Files and folders to protect. "-" is standard input, or as a target, standard output."""

    def __init__(self, paths: Iterable[FilePath]) -> None:
        self._identities = {_identify(path, sys.stdin) for path in paths} - {None}

    def refuse(self, target: FilePath) -> None:
        if _identify(target, sys.stdout) in self._identities:
            raise FileError(
                f"{shown(target)}: is an input, and an input is never overwritten: choose another output"
            )


def refuse_inputs(targets: Iterable[FilePath], sources: Iterable[FilePath]) -> None:
    inputs = Inputs(sources)
    for target in targets:
        inputs.refuse(target)


def _identify(path: FilePath, standard: Any) -> Identity | None:
    try:
        status = os.stat(standard.fileno() if os.fspath(path) == "-" else path)  # noqa: PTH116
    except OSError, AttributeError:
        return None
    return identity(status) if S_ISREG(status.st_mode) or S_ISDIR(status.st_mode) else None
