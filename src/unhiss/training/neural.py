"""`unhiss train neural`: from two folders to a model file, in a run that can be stopped and resumed."""

import hashlib
import os
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from unhiss.audio import SUFFIXES
from unhiss.base.staging import staged
from unhiss.errors import InputError
from unhiss.neural.model import FORMAT_VERSION, MAX_BYTES, Model, read_model, shipped
from unhiss.training.corpus import Recording, hold_out, load_folder, seconds_of
from unhiss.training.export import export, recover
from unhiss.training.network import Network
from unhiss.training.scenes import Scenes
from unhiss.training.trainer import Trainer
from unhiss.training.validation import Score, Validation

_LEAST_S = 2.0
_VALIDATIONS = 4
_CHECKPOINT_S = 30.0
_DECAY_SHARE = 0.7


def checkpoint_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.checkpoint.npz")


def train(
    speech: Path,
    noise: Path,
    output: Path,
    *,
    start: str | Path | None = None,
    offline: bool = False,
    minutes: float = 60.0,
    learning_rate: float | None = None,
    device: str | None = None,
    seed: int = 0,
    overwrite: bool = False,
    report: Callable[[str], None] = lambda line: None,
    progress: Callable[[float, float], None] = lambda done, total: None,
) -> Score:
    """Train for `minutes` in all, write the weights that validate best to `output`, and return their score.

    `start` is a model file, or the name of a shipped one. A checkpoint beside `output` is resumed.
    """
    if not (minutes > 0 and (learning_rate is None or learning_rate > 0)):
        raise InputError("the minutes and the learning rate must be numbers above 0")
    first = _starting_model(start, offline)
    place = _device(device)
    _check_output(output, overwrite, start)
    corpora = [_load(folder, label, report) for folder, label in ((speech, "speech"), (noise, "noise"))]
    training, held_out = zip(*map(hold_out, corpora), strict=True)

    torch.manual_seed(seed)
    network = recover(first) if first else Network(two_way=offline)
    trainer, validate = Trainer(network.to(place), Scenes(*training), seed), Validation(*held_out)
    checkpoint, run = checkpoint_path(output), _fingerprint(corpora, first, network.two_way)

    def take_stock() -> None:
        score = validate(trainer.average)
        trainer.keep_if_best(score.loss)
        report(f"{trainer.seconds / 60:.1f} min, {trainer.steps} steps: validation {score}")

    if checkpoint.exists():
        _resume(trainer, checkpoint, run)
        report(f"Resuming from {checkpoint}, after {trainer.seconds / 60:.1f} min.")
    else:
        take_stock()
    total_s, peak = 60 * minutes, learning_rate or (0.002 if first else 0.005)
    while (before := trainer.seconds) < total_s:
        trainer.step(peak * min(1, (1 - before / total_s) / _DECAY_SHARE))
        progress(trainer.seconds, total_s)
        if trainer.seconds >= total_s or _crosses(before, trainer.seconds, total_s / _VALIDATIONS):
            take_stock()
        if trainer.seconds >= total_s or _crosses(before, trainer.seconds, _CHECKPOINT_S):
            with staged(checkpoint, overwrite=True) as partial:
                np.savez(partial, run=run, **trainer.state())  # type: ignore[arg-type]

    with staged(output, overwrite=overwrite) as partial:
        partial.write_bytes(export(trainer.best).to_bytes())
    checkpoint.unlink()
    return validate(trainer.best)


def _crosses(before: float, after: float, period: float) -> bool:
    return before // period != after // period


def _starting_model(start: str | Path | None, offline: bool) -> Model | None:
    if start is None:
        return None
    is_shipped = start in ("neural", "neural-offline")
    model = read_model(shipped(two_way=start == "neural-offline") if is_shipped else start)
    if offline and not model.two_way:
        raise InputError(f"{start}: this model is causal; leave --offline out, or start from neural-offline")
    return model


def _device(name: str | None) -> torch.device:
    try:
        return torch.zeros(1, device=name or ("cuda" if torch.cuda.is_available() else "cpu")).device
    except (RuntimeError, AssertionError) as error:  # torch asserts that it was built for the device
        raise InputError(f"cannot train on {name}: {str(error).splitlines()[0]}") from None


def _check_output(output: Path, overwrite: bool, start: str | Path | None) -> None:
    """Find out now, not after the training, that the result cannot be written."""
    if output.suffix.lower() in SUFFIXES:
        raise InputError(f"{output}: is the name of an audio file; a model's ends in .onnx")
    if start and output.exists() and Path(start).exists() and output.samefile(start):
        raise InputError(f"{output}: is the model that training starts from; choose another output")

    class Writable(Exception):
        pass

    try:
        with staged(output, overwrite=overwrite):
            raise Writable
    except Writable:
        pass


def _load(folder: Path, label: str, report: Callable[[str], None]) -> list[Recording]:
    recordings = load_folder(folder)
    if (seconds := seconds_of(recordings)) < _LEAST_S:
        raise InputError(
            f"{folder}: holds {seconds:.1f} s of {label}; training needs at least {_LEAST_S:g} s"
        )
    report(f"Read {seconds / 60:.1f} min of {label} from {len(recordings)} file(s).")
    return recordings


def _fingerprint(corpora: list[list[Recording]], first: Model | None, two_way: bool) -> str:
    digest = hashlib.sha256(f"{FORMAT_VERSION} {two_way} {first and first.checksum}".encode())
    for recordings in corpora:
        digest.update(
            b"\0".join(b"%b %d" % (os.fsencode(each.name), len(each.samples)) for each in recordings)
        )
    return digest.hexdigest()


def _resume(trainer: Trainer, checkpoint: Path, run: str) -> None:
    advice = "delete it to start anew, or choose another output"
    try:
        with zipfile.ZipFile(checkpoint) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise ValueError
        with np.load(checkpoint, allow_pickle=False) as arrays:
            is_ours = str(arrays["run"]) == run
            if is_ours:
                trainer.restore(dict(arrays))
    except (zipfile.BadZipFile, ValueError, KeyError, EOFError, RuntimeError):
        raise InputError(f"{checkpoint}: the checkpoint is damaged; {advice}") from None
    if not is_ours:
        raise InputError(f"{checkpoint}: is from a run with other audio or another starting model; {advice}")
