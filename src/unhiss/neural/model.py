"""The model file: an ONNX graph behind which stands a seal of its format version, kind and checksum.

The seal is an ordinary ONNX metadata entry, written last, so any ONNX tool opens the file, while unhiss can
check it whole before a parser sees it.
"""

import functools
import hashlib
import re
import stat
from dataclasses import dataclass
from pathlib import Path

from unhiss.errors import InputError

FORMAT_VERSION = 2
FLOORS_DB = {1: 40.0, 2: 60.0}
"""By format: the attenuation that an output of 0 stands for."""
MAX_BYTES = 16 << 20
WEIGHTS = Path(__file__).parent / "weights"

_SEAL = re.compile(
    rb"r.\n\x06unhiss\x12.format=(\d{1,4}) kind=(causal|two-way) sha256=[0-9a-f]{64}\Z", re.DOTALL
)


@dataclass(frozen=True)
class Model:
    graph: bytes
    two_way: bool
    version: int = FORMAT_VERSION

    @functools.cached_property
    def checksum(self) -> str:
        return hashlib.sha256(self.graph).hexdigest()

    def to_bytes(self) -> bytes:
        kind = "two-way" if self.two_way else "causal"
        value = f"format={self.version} kind={kind} sha256={self.checksum}".encode()
        entry = b"\n\x06unhiss\x12%c%b" % (len(value), value)
        return self.graph + b"r%c%b" % (len(entry), entry)  # "r" opens ModelProto's field 14, metadata_props


def shipped(two_way: bool, nearest: bool = False) -> Path:
    return WEIGHTS / (
        "neural-nearest.onnx" if nearest else "neural-offline.onnx" if two_way else "neural.onnx"
    )


def read_model(path: str | Path) -> Model:
    """Read and check a model file; anything else raises an `InputError` that names it."""
    try:
        status = Path(path).stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path}: not a neural model: it is not a file")
        return _read(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    except OSError as error:
        raise InputError(f"{path}: cannot read the model: {error.strerror}") from None


@functools.lru_cache(maxsize=8)
def _read(path: str | Path, edition: tuple[int, ...]) -> Model:
    """`edition` only keys the cache, so that a file that has changed is read again."""
    with Path(path).open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"{path}: not a neural model: it is larger than {MAX_BYTES >> 20} MiB")
    seal = _SEAL.search(data, max(0, len(data) - 128))
    if seal is None:
        raise InputError(f"{path}: not a model made by `unhiss train neural`, or it is cut off")
    if int(seal[1]) not in FLOORS_DB:
        raise InputError(
            f"{path}: the model has format {int(seal[1])}; this unhiss reads up to format {FORMAT_VERSION}"
        )
    model = Model(data[: seal.start()], two_way=seal[2] == b"two-way", version=int(seal[1]))
    if model.to_bytes() != data:
        raise InputError(f"{path}: the model is damaged: its checksum does not match")
    return model
