"""Many files: finding them, running them on an `Executor`, and resuming."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unhiss.batch.run import enhance_files
    from unhiss.batch.summary import FailedFiles, Outcome, Summary

__all__ = ["FailedFiles", "Outcome", "Summary", "enhance_files"]


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that `pool` can be had without numba."""
    if name not in __all__:
        raise AttributeError(f"module 'unhiss.batch' has no attribute {name!r}")
    return getattr(
        importlib.import_module(f"unhiss.batch.{'run' if name == 'enhance_files' else 'summary'}"), name
    )
