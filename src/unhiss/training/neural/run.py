"""`unhiss train neural`: from folders of audio to a model file, in a run that can be stopped and resumed."""

import hashlib
import os
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch

from unhiss.audio import SUFFIXES
from unhiss.base.samples import Array
from unhiss.base.staging import staged
from unhiss.errors import InputError
from unhiss.neural.model import FORMAT_VERSION, MAX_BYTES, Model, read_model, shipped
from unhiss.training.neural import material
from unhiss.training.neural.export import export, recover
from unhiss.training.neural.material import Material, Source
from unhiss.training.neural.network import Network
from unhiss.training.neural.scenes import Scenes
from unhiss.training.neural.trainer import Trainer
from unhiss.training.neural.validation import Score, Validation

_LEAST_S = 2.0
_VALIDATIONS = 4
_CHECKPOINT_S = 30.0
_DECAY_SHARE = 0.7


def checkpoint_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.checkpoint.npz")


def train(
    speech: Sequence[Path],
    noise: Sequence[Path],
    output: Path,
    *,
    rooms: Sequence[Path] = (),
    expressive: Sequence[Path] = (),
    voices: str = "all",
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
    everything = Material(
        _load(speech, "speech", material.trimmed, report),
        _load(noise, "noise", material.separated, report),
        _load(rooms, "room responses", material.from_the_direct_sound, report, least_s=0),
        _load(expressive, "laughter, whispers and song", material.trimmed, report, least_s=0),
    )
    training, held_out = everything.split()
    nearest = voices == "nearest"

    torch.manual_seed(seed)
    network = recover(first) if first else Network(two_way=offline)
    trainer = Trainer(network.to(place), Scenes(training, nearest), seed)
    validate = Validation(held_out, nearest)
    checkpoint, run = checkpoint_path(output), _fingerprint(everything, first, network.two_way, voices)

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


def _load(
    folders: Sequence[Path],
    label: str,
    cut: Callable[[Array, int], list[Array]],
    report: Callable[[str], None],
    least_s: float = _LEAST_S,
) -> list[Source]:
    sources = material.load(folders, cut)
    if (seconds := sum(each.seconds for each in sources)) < least_s:
        raise InputError(
            f"{', '.join(map(str, folders))}: holds {seconds:.1f} s of {label}; "
            f"training needs at least {least_s:g} s"
        )
    if sources:
        wide = sum(
            clip.seconds for each in sources for clip in each.clips if clip.bandwidth_hz > material.WIDE_HZ
        )
        report(
            f"Read {seconds / 60:.1f} min of {label} from {len(sources)} source(s), "
            f"{wide / seconds:.0%} of it full band."
        )
    return sources


def _fingerprint(everything: Material, first: Model | None, two_way: bool, voices: str) -> str:
    digest = hashlib.sha256(f"{FORMAT_VERSION} {two_way} {voices} {first and first.checksum}".encode())
    for sources in everything.parts():
        digest.update(b"\0".join(b"%b %f" % (os.fsencode(each.name), each.seconds) for each in sources))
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
    except zipfile.BadZipFile, ValueError, KeyError, EOFError, RuntimeError:
        raise InputError(f"{checkpoint}: the checkpoint is damaged; {advice}") from None
    if not is_ours:
        raise InputError(f"{checkpoint}: is from a run with other audio or another starting model; {advice}")
