"""Turns what the system reports about a file into one line that names the file."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

from unhiss.errors import InputError, shown

HOW_TO_REPLACE = "pass --overwrite (in Python, overwrite=True) to replace it"
ALREADY_EXISTS = f"already exists: {HOW_TO_REPLACE}"
_CAUSES = {errno.ENOSPC: "the disk is full", errno.EDQUOT: "the disk quota is used up"}


class FileError(InputError):
    """An `InputError` whose message already starts with a file's name."""


@contextmanager
def blaming(name: object, doing: str = "read", instead_of: object = None) -> Iterator[None]:
    """Put the file's name before any failure that has none yet, and `instead_of` a draft's.

    A closed pipe is no failure.
    """
    try:
        yield
    except BrokenPipeError:
        raise
    except FileError as error:
        if instead_of is None:
            raise
        raise FileError(str(error).replace(shown(instead_of), shown(name))) from error
    except InputError as error:
        raise FileError(f"{shown(name)}: {error}") from error
    except OSError as error:
        cause = _CAUSES.get(error.errno or 0) or (os.strerror(error.errno) if error.errno else str(error))
        raise FileError(f"{shown(name)}: cannot {doing}: {cause[:1].lower()}{cause[1:]}") from error
