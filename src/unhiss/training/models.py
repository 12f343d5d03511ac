"""Fitting the models of `gmm`, `hmm`, `codebook` and `nmf` to recordings."""

import dataclasses
import warnings
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from unhiss.base import linear_prediction
from unhiss.base.failures import blaming
from unhiss.base.samples import Array
from unhiss.base.staging import staged
from unhiss.errors import InputError, import_extra
from unhiss.framing import Framer, make_grid
from unhiss.models.file import (
    KINDS,
    MOST_NOISE_STATES,
    MOST_SPEECH_STATES,
    Model,
    Source,
    read_model,
    write_model,
)
from unhiss.settings import Settings, setting
from unhiss.spectral.power import measure
from unhiss.training.corpus import RATE, load_folder
from unhiss.training.mixtures import improve

Progress = Callable[[float, float], None]

_SIZES = {"gmm": (64, 8), "hmm": (64, 8), "codebook": (256, 8), "nmf": (60, 15)}  # speech, noise
_EXCERPT_S = 1.0
_QUIETEST = {"speech": 3e-3, "noise": 1e-6}  # of a recording's mean power; speech below it is a pause
_RANGE = 1e-7  # of a frame's mean power: the floor of a band that the recording lacks
_MISSING = 1e-4  # of a frame's mean power, on average: wide-band speech has a hundred times that at 7 kHz
_FRAMES_PER_STATE = 2
_CHAIN_FRAMES = 100
_ROUNDS = 20
_MOST_HOURS = 6  # read from a folder, to draw from
# More rounds break the atoms into narrow pieces, which fit noise and other voices too.
_NMF_ROUNDS = 5
_ORDER = linear_prediction.usual_order(RATE)


class Fitting(Settings):
    """How a model is fitted."""

    states: int | None = setting(None, "speech states, envelopes or atoms", 1, MOST_SPEECH_STATES)
    noise_states: int | None = setting(None, "the same for the noise", 1, MOST_NOISE_STATES)
    minutes: float = setting(20.0, "at most this much is drawn from each folder", 0.01, 120)
    seed: int = setting(0, "of the draw and of the start", 0, 2**32 - 1)


def train(
    kind: str,
    target: str | Path,
    *,
    speech: str | Path | None = None,
    noise: str | Path | None = None,
    overwrite: bool = False,
    progress: Progress = lambda done, total: None,
    **settings: Any,
) -> Model:
    """Fit a model to folders of clean speech and of noise, and write it to `target`.

    Without `speech`, the shipped speech model is kept. `settings` are those of `Fitting`.
    """
    if kind not in KINDS:
        raise InputError(f"there is no kind of model {kind!r}; there are: {', '.join(KINDS)}")
    if speech is None and noise is None:
        raise InputError("there is nothing to train on: give --speech, --noise or both")
    recipe = Fitting(**settings)
    for folder, size, role in ((speech, recipe.states, "speech"), (noise, recipe.noise_states, "noise")):
        if folder is None and size:
            raise InputError(f"a number of {role} states needs --{role}")
    import_extra("sklearn", "fit")
    folders = {
        role: Path(folder) for role, folder in (("speech", speech), ("noise", noise)) if folder is not None
    }
    # Staged first, so that a target that cannot be written is refused before the work.
    with staged(target, overwrite=overwrite) as partial:
        if Path(target).exists() and not zipfile.is_zipfile(target):
            _refuse_input(Path(target), folders.values())
        sources = {}
        for done, (role, folder) in enumerate(folders.items()):
            progress(2 * done, 2 * len(folders))
            recordings = [recording.samples for recording in load_folder(folder, _MOST_HOURS)]
            progress(2 * done + 1, 2 * len(folders))
            with blaming(folder):
                sources[role] = fit(kind, role, recordings, recipe)
        model = Model(kind, sources.get("speech") or read_model(None, kind).speech, sources.get("noise"))
        with partial.open("wb") as file:
            write_model(model, file)
    return model


def _refuse_input(target: Path, folders: Iterable[Path]) -> None:
    if any(target.resolve().is_relative_to(folder.resolve()) for folder in folders):
        raise InputError(f"{target}: is in a folder to train on, and is not a model: it is never replaced")


def fit(kind: str, role: str, recordings: list[Array], recipe: Fitting) -> Source:
    """The model of one `role`, "speech" or "noise", from mono float32 recordings at 16 kHz."""
    size = recipe.states or _SIZES[kind][0] if role == "speech" else recipe.noise_states or _SIZES[kind][1]
    power = _draw_frames(recordings, _QUIETEST[role], recipe)
    if len(power) < _FRAMES_PER_STATE * size:
        found, needed = (frames * make_grid(RATE).hop_s for frames in (len(power), _FRAMES_PER_STATE * size))
        raise InputError(f"only {found:.1f} s of {role} was found, and {size} states need {needed:.1f} s")
    if role == "speech":
        power = _widened(power)
    with warnings.catch_warnings():
        # Stopping early is meant, and a steady sound may have fewer distinct frames than there are states.
        warnings.simplefilter("ignore", import_extra("sklearn.exceptions", "fit").ConvergenceWarning)
        fitter = {"gmm": _fit_gmm, "hmm": _fit_hmm, "codebook": _fit_codebook, "nmf": _fit_nmf}[kind]
        return fitter(power, size, recipe.seed)


def _draw_frames(recordings: list[Array], quietest: float, recipe: Fitting) -> Array:
    """The power spectra of random excerpts, relative to their recording's level, without pauses."""
    grid, length = make_grid(RATE), round(_EXCERPT_S * RATE)
    starts = [(i, at) for i, samples in enumerate(recordings) for at in range(0, len(samples), length)]
    drawn = np.random.default_rng(recipe.seed).permutation(len(starts))[: max(1, round(60 * recipe.minutes))]
    levels = [float(samples @ samples) / max(len(samples), 1) * grid.window_energy for samples in recordings]
    kept: list[Array] = [np.empty((0, grid.bins), np.float32)]
    for i, at in (starts[n] for n in np.sort(drawn)):
        excerpt = recordings[i][at : at + length + grid.hop]
        if len(excerpt) >= grid.size and levels[i]:
            whole_hops = np.ascontiguousarray(excerpt[: len(excerpt) // grid.hop * grid.hop], np.float32)
            power = measure(Framer(grid).analyse(whole_hops))[0][1:] / np.float32(levels[i])
            mean = power.mean(1, keepdims=True)
            kept.append((power + _RANGE * mean)[mean[:, 0] > quietest])
    return np.concatenate(kept)


def _widened(power: Array) -> Array:
    """Continue narrow-band frames by their nearest shipped spectra, or the model would cut off the top."""
    held = np.flatnonzero((power / power.mean(1, keepdims=True)).mean(0) > _MISSING)[-1] + 1
    if held > 0.9 * power.shape[1]:
        return power
    edge = max(round(0.85 * held), 2)  # below the slope of the filter
    known, typical = np.log(power[:, :edge]), np.log(read_model(None, "gmm").speech.spectra)
    shapes = typical - typical[:, :edge].mean(1, keepdims=True)
    nearest = (2 * known @ shapes[:, :edge].T - (shapes[:, :edge] ** 2).sum(1)).argmax(1)
    power[:, edge:] = np.exp(shapes[nearest, edge:] + known.mean(1, keepdims=True))
    # Sibilants leave too little in the narrow band to be found there.
    sibilants = np.exp(typical[np.exp(typical[:, edge:]).sum(1).argsort()[-5:]])
    added = np.resize(sibilants, (len(power) // 12, power.shape[1])) * np.median(power.sum(1))
    return np.concatenate([power, added], dtype=power.dtype)


def _cluster(features: Array, size: int, seed: int) -> tuple[Array, Array]:
    """The k-means centres, and the share of the frames that each has."""
    k_means = import_extra("sklearn.cluster", "fit").KMeans(
        size, n_init=1, max_iter=_ROUNDS, random_state=seed
    )
    counts = np.bincount(k_means.fit_predict(features), minlength=size) + 1
    return k_means.cluster_centers_, counts / counts.sum()


def _fit_codebook(power: Array, size: int, seed: int) -> Source:
    coefficients, _ = linear_prediction.fit(power, _ORDER)
    centres, prior = _cluster(linear_prediction.to_line_spectrum(coefficients), size, seed)
    return Source(
        linear_prediction.envelope(linear_prediction.from_line_spectrum(centres), 1, power.shape[1]), prior
    )


def _first_states(power: Array, size: int, seed: int) -> Source:
    shapes = np.log(power[:: max(1, len(power) // (200 * size))])
    centres, prior = _cluster(shapes - shapes.mean(1, keepdims=True), size, seed)
    return Source(np.exp(centres), prior)


def _fit_gmm(power: Array, size: int, seed: int) -> Source:
    rounds = improve(_first_states(power, size, seed), power[:, None])
    return [next(rounds) for _ in range(_ROUNDS)][-1][0]


def _fit_hmm(power: Array, size: int, seed: int) -> Source:
    start = dataclasses.replace(_first_states(power, size, seed), transitions=np.full((size, size), 1 / size))
    length = min(_CHAIN_FRAMES, len(power))
    chains = power[: len(power) // length * length].reshape(-1, length, power.shape[1])
    rounds = improve(start, chains, _ORDER)
    return [next(rounds) for _ in range(_ROUNDS)][-1][0]


def _fit_nmf(power: Array, size: int, seed: int) -> Source:
    magnitude = np.sqrt(power)
    atoms, _ = _cluster(magnitude / np.linalg.norm(magnitude, axis=1, keepdims=True), size, seed)
    atoms = np.maximum(atoms, 1e-6)
    activations = np.repeat(magnitude.sum(1, keepdims=True) / atoms.sum(), size, 1)
    factorisation = import_extra("sklearn.decomposition", "fit").NMF(
        size, init="custom", solver="mu", beta_loss="kullback-leibler", max_iter=_NMF_ROUNDS, tol=0
    )
    factorisation.fit(magnitude, W=activations, H=atoms)
    return Source(factorisation.components_ + 1e-9, np.full(size, 1 / size))
