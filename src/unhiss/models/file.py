"""The model file: plain arrays in a NumPy ``.npz`` archive, with a format version."""

import dataclasses
import functools
import io
import math
import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import BinaryIO

import numpy as np

from unhiss.base.samples import Array
from unhiss.errors import InputError
from unhiss.framing import Grid

FORMAT_VERSION = 1
KINDS = ("gmm", "hmm", "codebook", "nmf")
BINS, BIN_HZ = 257, 31.25
MOST_SPEECH_STATES, MOST_NOISE_STATES = 1024, 64
_MOST_BYTES = 16 << 20  # of the file, and of each array once unpacked
_LEAST = 1e-9  # of a spectrum's mean, and of a probability: nothing is ruled out for good
_UNREADABLE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OverflowError, RuntimeError),
    *(ValueError, TypeError, SyntaxError, tokenize.TokenError),  # from an array's header
)


@dataclasses.dataclass(frozen=True, eq=False)
class Source:
    """What is known of speech, or of noise."""

    spectra: Array  # (states, BINS), at any scale: powers, or for NMF magnitudes
    prior: Array  # (states,)
    transitions: Array | None = None  # (from, to), in an HMM

    def spectra_on(self, grid: Grid) -> Array:
        """The spectra at the grid's frequencies, each with a mean of 1: float32 (states, bins)."""
        place = np.minimum(grid.frequencies / BIN_HZ, BINS - 1)
        below = np.minimum(place.astype(int), BINS - 2)
        share = (place - below).astype(np.float32)
        spectra = self.spectra[:, below] * (1 - share) + self.spectra[:, below + 1] * share
        return np.ascontiguousarray(spectra / spectra.mean(1, keepdims=True), np.float32)


@dataclasses.dataclass(frozen=True, eq=False)
class Model:
    kind: str
    speech: Source
    noise: Source | None = None


def write_model(model: Model, file: BinaryIO) -> None:
    arrays: dict[str, Array] = {"format": np.array(FORMAT_VERSION), "kind": np.array(model.kind)}
    for role, source in (("speech", model.speech), ("noise", model.noise)):
        for name, values in dataclasses.asdict(source).items() if source else ():
            if values is not None:
                arrays[f"{role}_{name}"] = np.ascontiguousarray(values, np.float32)
    np.savez(file, **arrays)  # type: ignore[arg-type]


def read_model(path: str | Path | None, kind: str) -> Model:
    """The model in a file, or with None the shipped one. Any other file is refused by name."""
    path = Path(__file__).with_name("shipped") / f"{kind}.npz" if path is None else path
    try:
        with Path(path).open("rb") as file:
            data = file.read(min(Path(path).stat().st_size, _MOST_BYTES) + 1)
        model = _parse(data)
        if model.kind != kind:
            raise InputError(f"this is a model for {model.kind}, not for {kind}")
    except OSError as error:
        raise InputError(f"{path}: cannot read the model: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except _UNREADABLE:
        raise InputError(f"{path}: not a model from `unhiss train {kind}`, or it is damaged") from None
    return model


@functools.lru_cache(maxsize=8)
def _parse(data: bytes) -> Model:
    if len(data) > _MOST_BYTES:
        raise InputError(f"not a model: it is larger than {_MOST_BYTES >> 20} MiB")
    archive = zipfile.ZipFile(io.BytesIO(data))
    version = int(_read_array(archive, "format", "iu").item())
    if version != FORMAT_VERSION:
        raise InputError(f"the model has format {version}; this unhiss reads format {FORMAT_VERSION}")
    kind = _read_array(archive, "kind", "U").item()
    if kind not in KINDS:
        raise ValueError("unknown kind")
    has_noise = any(name.startswith("noise") for name in archive.namelist())
    # The names of members have no checksum: damage to one must not pass for a model without noise.
    if len(archive.namelist()) != 2 + (1 + has_noise) * (3 if kind == "hmm" else 2):
        raise ValueError("too many or too few arrays")
    speech = _read_source(archive, "speech", kind, MOST_SPEECH_STATES)
    return Model(kind, speech, _read_source(archive, "noise", kind, MOST_NOISE_STATES) if has_noise else None)


def _read_source(archive: zipfile.ZipFile, role: str, kind: str, most: int) -> Source:
    states = _read_array(archive, f"{role}_prior", "f").size
    if not 1 <= states <= most:
        raise InputError(f"the model has {states} {role} states; there must be 1 to {most}")

    def rows(name: str, *shape: int) -> Array:
        values = _read_array(archive, f"{role}_{name}", "f")
        if values.shape != shape:
            raise InputError(f"the model is damaged: {role}_{name} has the shape {values.shape}, not {shape}")
        if not (np.isfinite(values).all() and values.min() >= 0 and values.any(-1).all()):
            raise InputError(f"the model is damaged: {role}_{name} is negative, all zero or not finite")
        values = np.maximum(values / values.max(-1, keepdims=True), _LEAST, dtype=float)
        return values / values.sum(-1, keepdims=True)

    transitions = rows("transitions", states, states) if kind == "hmm" else None
    return Source(rows("spectra", states, BINS).astype(np.float32), rows("prior", states), transitions)


def _read_array(archive: zipfile.ZipFile, name: str, dtype_kinds: str) -> Array:
    """Unlike `np.load`, this allocates for the bytes that are there, not for what a header claims."""
    if f"{name}.npy" not in archive.namelist():
        raise ValueError("an array is missing")
    member = archive.getinfo(f"{name}.npy")
    if member.file_size > _MOST_BYTES or member.compress_type not in (
        zipfile.ZIP_STORED,
        zipfile.ZIP_DEFLATED,
    ):
        raise ValueError("not as NumPy writes a model")
    with archive.open(member) as packed:
        file = io.BytesIO(packed.read(member.file_size + 1))
    np.lib.format.read_magic(file)
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
    if dtype.kind not in dtype_kinds:
        raise ValueError("the wrong type")
    return np.frombuffer(file.read(), dtype, math.prod(shape)).reshape(shape, order="F" if by_column else "C")
