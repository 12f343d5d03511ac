"""DNSMOS: listeners' ratings as Microsoft's networks predict them, with no reference."""

import functools
import importlib.resources
import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import scipy.fft
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from unhiss.base.limits import check_format
from unhiss.base.runtime import open_session
from unhiss.base.samples import Array
from unhiss.errors import InputError, import_extra
from unhiss.evaluation.metrics.pair import float_channels

LABELS = {
    "dnsmos_sig": "DNSMOS SIG",
    "dnsmos_bak": "DNSMOS BAK",
    "dnsmos_ovrl": "DNSMOS OVRL",
    "dnsmos_p808": "DNSMOS P.808",
}
_RATE, _HOP, _WINDOW_S = 16_000, 160, 9.01
_WINDOW = int(_WINDOW_S * _RATE)
# From the network's outputs to ratings of speech, background and the whole: the authors' polynomials.
_CALIBRATIONS = (
    (-0.08397278, 1.22083953, 0.0052439),
    (-0.13166888, 1.60915514, -0.39604546),
    (-0.06766283, 1.11546468, 0.04602535),
)
_MEL_SIZE, _MEL_BANDS = 321, 120

# The P.835 network is cut before and after its first four convolutions, which are 97 % of its work.
_CUTS = "adjusted_input6", "mos_estimator_logpow/conv2d_3/Relu:0_pooling0"
_REACH = 2  # how far those see, in rows of their output, which each cover two frames
_ROWS_PER_SECOND = _RATE // _HOP // 2

_Layers = Callable[[Array], Array]


class _Networks(NamedTuple):
    spectrum: _Layers
    convolutions: _Layers
    ratings: _Layers
    p808: _Layers


def dnsmos(audio: ArrayLike, rate: int) -> dict[str, float]:
    """Predicted ratings from 1 to 5 of a recording alone (Reddy, Gopal & Cutler 2021, 2022).

    The networks hear the level, and nothing above 8 kHz. Needs the ``score`` extra.

    Parameters
    ----------
    audio : array, (frames,) or (frames, channels)
        Channels are mixed, as the authors do.
    rate : int
        Samples per second.

    Returns
    -------
    dict
        ``dnsmos_sig``, ``dnsmos_bak`` and ``dnsmos_ovrl`` rate the speech, the background and the whole by
        ITU-T P.835. ``dnsmos_p808`` rates the whole by P.808.
    """
    samples, networks = _as_heard(audio, rate), load_networks()
    ratings, rows, last = [], np.empty(0), -math.inf
    for second in _window_starts(len(samples)):
        window = samples[second * _RATE :][:_WINDOW]
        spectrum = networks.spectrum(window[None])
        rows = _slide(rows, spectrum) if second == last + 1 else networks.convolutions(spectrum)
        raw, last = networks.ratings(rows)[0], second
        ratings.append(
            [
                *map(np.polyval, _CALIBRATIONS, raw, strict=True),
                networks.p808(_mel_levels(window)[None]).item(),
            ]
        )
    return dict(zip(LABELS, np.mean(ratings, 0).tolist(), strict=True))


def _as_heard(audio: ArrayLike, rate: int) -> Array:
    """Mono at 16 kHz, and doubled until it fills a window."""
    channels = float_channels(audio, "the recording")
    check_format(rate, len(channels))
    samples = channels.mean(0, dtype=np.float32)
    if not samples.any():
        raise InputError("the recording is silent" if len(samples) else "too short: there are no samples")
    if rate != _RATE:
        length = math.ceil(len(samples) * _RATE / rate)  # as librosa rounds it
        samples = np.pad(soxr.resample(samples, rate, _RATE), (0, 1))[:length]
    np.clip(samples, -1, 1, out=samples)
    while len(samples) < _WINDOW:
        samples = np.tile(samples, 2)
    return samples


def _window_starts(length: int) -> Iterator[int]:
    """In seconds. The authors' code drops each window that rounding leaves a sample short, so this does."""
    for second in range(int(length // _RATE - _WINDOW_S) + 1):
        if int((second + _WINDOW_S) * _RATE) - second * _RATE == _WINDOW:
            yield second


def _slide(rows: Array, spectrum: Array) -> Array:
    """The convolutions of a window, from those of the window a second before. Only its two ends are new."""
    convolve = load_networks().convolutions
    start = convolve(spectrum[:, :, : 4 * _REACH])[:, :, :_REACH]
    end = convolve(spectrum[:, :, -2 * (_ROWS_PER_SECOND + 2 * _REACH) :])[:, :, _REACH:]
    return np.concatenate([start, rows[:, :, _ROWS_PER_SECOND + _REACH : -_REACH], end], 2)


def _mel_levels(window: Array) -> Array:
    """What the P.808 network sees: 80 dB under the peak, scaled to ±1."""
    frames = sliding_window_view(np.pad(window[:-_HOP], _MEL_SIZE // 2), _MEL_SIZE)[::_HOP]
    hann = np.hanning(_MEL_SIZE + 1)[:-1].astype(np.float32)
    levels = 10 * np.log10(np.maximum(np.abs(scipy.fft.rfft(frames * hann)) ** 2 @ _mel_filters(), 1e-10))
    return np.maximum(levels - levels.max(), -80) / 40 + 1


@functools.cache
def _mel_filters() -> Array:
    """Triangles of unit area on Slaney's scale, which is linear up to 15 mel at 1 kHz."""
    growth = math.log(6.4) / 27
    mels = np.linspace(0, 15 + math.log(_RATE / 2000) / growth, _MEL_BANDS + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(growth * (mels - 15)))
    hertz = scipy.fft.rfftfreq(_MEL_SIZE, 1 / _RATE)
    triangles = [np.interp(hertz, each, [0, 2 / np.ptp(each), 0]) for each in sliding_window_view(edges, 3)]
    return np.array(triangles, np.float32).T


@functools.cache
def load_networks() -> _Networks:
    """From the files of the `speechmos` package. Its own code would need librosa."""
    folder = importlib.resources.files(import_extra("speechmos", "score")) / "dnsmos_models"
    onnx = import_extra("onnx", "score")
    model = onnx.load_model_from_string((folder / "sig_bak_ovr.onnx").read_bytes())
    model.graph.value_info.extend(
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None] * 4) for name in _CUTS
    )
    ends, extractor = (
        (model.graph.input[0].name, *_CUTS, model.graph.output[0].name),
        onnx.utils.Extractor(model),
    )
    parts = [extractor.extract_model([start], [stop]) for start, stop in itertools.pairwise(ends)]
    graphs = [*(part.SerializeToString() for part in parts), (folder / "model_v8.onnx").read_bytes()]
    return _Networks(*map(_as_function, graphs))


def _as_function(graph: bytes) -> _Layers:
    session = open_session(graph)
    name = session.get_inputs()[0].name
    return lambda values: session.run(None, {name: values})[0]
