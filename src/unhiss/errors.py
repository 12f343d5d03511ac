"""The one exception that bad input raises, and what its messages share."""

import importlib
from types import ModuleType


class InputError(ValueError):
    """The audio, a file or a setting cannot be used. The message says why, in one line."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        hint = f'install the "{extra}" extra (in a checkout: pip install ".[{extra}]")'
        raise InputError(f"this needs the package {error.name}: {hint}") from error


def shown(name: object) -> str:
    """A name on one line, with nothing that a terminal would act on."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in str(name))
