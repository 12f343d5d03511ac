"""Every named method and part. A family is imported only when it is asked for."""

import dataclasses
import difflib
import functools
import importlib
from collections.abc import Iterable, Mapping
from typing import Any

from unhiss.errors import InputError
from unhiss.method import Method
from unhiss.settings import Settings, dashed_name, fields_of, summary_of

DEFAULT, LIVE_DEFAULT, DEFAULT_WITH_NOISE_SAMPLE = "neural-offline", "neural", "statistical"

_METHODS = {
    "neural": "neural:Neural",
    "neural-offline": "neural:NeuralOffline",
    "statistical": "spectral.statistical:Statistical",
    "spectral-subtraction": "spectral.named:SpectralSubtraction",
    "wiener": "spectral.named:Wiener",
    "ml": "spectral.named:MaximumLikelihood",
    "mmse-stsa": "spectral.named:MmseStsa",
    "lsa": "spectral.named:Lsa",
    "om-lsa": "spectral.named:OmLsa",
    "beta-order": "spectral.named:BetaOrder",
    "weighted-euclidean": "spectral.named:WeightedEuclidean",
    "generalized-gamma": "spectral.named:GeneralizedGamma",
    "laplacian": "spectral.named:Laplacian",
    "map": "spectral.named:Map",
    "joint-map": "spectral.named:JointMap",
    "generalized-map": "spectral.named:GeneralizedMap",
    "masking": "spectral.masking:Masking",
    "tsnr": "spectral.two_step:Tsnr",
    "hrnr": "spectral.two_step:Hrnr",
    "modified-kalman": "spectral.modified_kalman:ModifiedKalman",
    "gmm": "models.gmm:Gmm",
    "hmm": "models.hmm:Hmm",
    "codebook": "models.codebook:Codebook",
    "nmf": "models.nmf:Nmf",
    "subspace": "waveform.subspace:Subspace",
    "iterative-wiener": "waveform.iterative_wiener:IterativeWiener",
    "kalman": "waveform.kalman:Kalman",
    "h-infinity": "waveform.kalman:HInfinity",
    "comb": "waveform.comb:Comb",
    "harmonic": "waveform.harmonic:Harmonic",
    "hum": "waveform.hum:Hum",
    "declip": "waveform.declip:Declip",
    "dct": "waveform.dct:Dct",
    "wavelet": "waveform.wavelet:Wavelet",
    "late-reverb": "reverb.late_reverb:LateReverb",
    "wpe": "reverb.wpe:Wpe",
    "envelope": "reverb.envelope:Envelope",
}

# For each setting that holds a part: the modules whose `__all__` offers such parts.
PART_MODULES = {
    "noise": ["spectral.noise"],
    "snr": ["spectral.snr", "neural"],
    "presence": ["spectral.presence"],
    "gain": ["spectral.gains"],
    "rule": ["spectral.gains"],
}


@dataclasses.dataclass(frozen=True)
class MethodInfo:
    """A line of the catalogue."""

    name: str

    @property
    def settings(self) -> type[Method]:
        """The method's class: call it with settings, and pass the result as ``method=``."""
        module, name = _METHODS[self.name].split(":")
        return getattr(importlib.import_module(f"unhiss.{module}"), name)

    @property
    def summary(self) -> str:
        return summary_of(self.settings)

    @property
    def citation(self) -> str:
        return self.settings.citation

    @property
    def causal(self) -> bool:
        """Whether `Stream` takes it."""
        return self.settings.causal


def methods() -> dict[str, MethodInfo]:
    """Every named method, with its `summary`, `citation`, `settings` and whether it is `causal`.

    >>> methods()["lsa"].causal
    True
    """
    return {name: MethodInfo(name) for name in _METHODS}


def find_method(name: str) -> MethodInfo:
    if name not in _METHODS:
        raise _unknown(f"there is no method {name!r}", name, _METHODS)
    return MethodInfo(name)


def name_of(method: Method) -> str:
    """A method's name in the catalogue, or else its class's."""
    kind = type(method)
    place = f"{kind.__module__.removeprefix('unhiss.')}."
    for name, target in _METHODS.items():
        module, class_name = target.split(":")
        if class_name == kind.__name__ and place.startswith(f"{module}."):
            return name
    return kind.__name__


def parts(owner: type[Settings], key: str) -> Mapping[str, type[Settings]]:
    """The parts that can fill `owner`'s setting `key`, by name. Empty for a setting that holds no part."""
    bases: tuple[Any, ...] = tuple(
        kind for kind in fields_of(owner)[key].kinds if isinstance(kind, type) and issubclass(kind, Settings)
    )
    return _offered(key, bases) if bases else {}


@functools.cache
def _offered(key: str, bases: tuple[type[Settings], ...]) -> dict[str, type[Settings]]:
    found = {}
    for module_name in PART_MODULES.get(key, []):
        module = importlib.import_module(f"unhiss.{module_name}")
        for part in (getattr(module, name) for name in module.__all__):
            if isinstance(part, type) and issubclass(part, bases) and part not in bases:
                found[dashed_name(part)] = found[part.short_name or dashed_name(part)] = part
    return found


def configure[AnySettings: Settings](settings: AnySettings, changes: Mapping[str, Any]) -> AnySettings:
    """A copy with `changes`. Values may be text or a part's name; ``"snr.memory"`` reaches into a part."""
    fields = fields_of(type(settings))
    label = name_of(settings) if isinstance(settings, Method) else dashed_name(type(settings))
    values: dict[str, Any] = {}
    inner: dict[str, dict[str, Any]] = {}
    for path, value in changes.items():
        key, dot, rest = path.partition(".")
        key = key.replace("-", "_")
        if key not in fields:
            raise _unknown(f"{label} has no setting {key!r}", key, fields)
        if dot:
            inner.setdefault(key, {})[rest] = value
        else:
            values[key] = _from_text(type(settings), key, value) if isinstance(value, str) else value
    for key, part_changes in inner.items():
        part = values.get(key, getattr(settings, key))
        if not isinstance(part, Settings):
            raise InputError(f"{key} of {label} is {part!r}, which has no settings")
        values[key] = configure(part, part_changes)
    return dataclasses.replace(settings, **values) if values else settings


def _from_text(owner: type[Settings], key: str, text: str) -> Any:
    field = fields_of(owner)[key]
    value = field.parse(text)
    if field.accepts(value) or not (offered := parts(owner, key)):
        return value
    name = text.strip().lower().replace("_", "-")
    if name not in offered:
        raise _unknown(f"there is no {key} part {text!r}", name, offered)
    return offered[name]()


def _unknown(problem: str, name: str, known: Iterable[str]) -> InputError:
    close = difflib.get_close_matches(name.lower(), list(known), n=1)
    advice = f"did you mean {close[0]}?" if close else f"there are: {', '.join(known) or 'none'}"
    return InputError(f"{problem}; {advice}")
