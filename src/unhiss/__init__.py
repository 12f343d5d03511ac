"""Takes the noise out of single-microphone speech: see `enhance`, `enhance_file` and `Stream`."""

import importlib
from typing import TYPE_CHECKING, Any

from unhiss.errors import InputError

if TYPE_CHECKING:
    from unhiss import audio, gains, metrics, neural, noise, presence, reverb, snr
    from unhiss.api.arrays import enhance
    from unhiss.api.files import enhance_file
    from unhiss.api.separation import separate
    from unhiss.api.stream import Stream
    from unhiss.batch import FailedFiles, enhance_files
    from unhiss.engine.catalogue import methods
    from unhiss.evaluation.analysis import analyze
    from unhiss.evaluation.inspection.facts import inspect, inspect_file
    from unhiss.spectral.chain import Spectral

__version__ = "0.2.0"
__all__ = [
    "FailedFiles",
    "InputError",
    "Spectral",
    "Stream",
    "analyze",
    "audio",
    "enhance",
    "enhance_file",
    "enhance_files",
    "gains",
    "inspect",
    "inspect_file",
    "methods",
    "metrics",
    "neural",
    "noise",
    "presence",
    "reverb",
    "separate",
    "snr",
]

# Names load on first use, so that `unhiss --help` imports neither NumPy nor numba.
_HOMES = {
    "FailedFiles": "batch",
    "Spectral": "spectral.chain",
    "Stream": "api.stream",
    "analyze": "evaluation.analysis",
    "enhance": "api.arrays",
    "enhance_file": "api.files",
    "enhance_files": "batch",
    "inspect": "evaluation.inspection.facts",
    "inspect_file": "evaluation.inspection.facts",
    "methods": "engine.catalogue",
    "separate": "api.separation",
}


def __getattr__(name: str) -> Any:
    if name not in __all__ and name != "batch":
        raise AttributeError(f"module 'unhiss' has no attribute {name!r}")
    module = importlib.import_module(f"unhiss.{_HOMES.get(name, name)}")
    globals()[name] = getattr(module, name) if name in _HOMES else module
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
