"""Signal subspace enhancement."""

from typing import Literal

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from unhiss.base.linear_prediction import autocorrelation
from unhiss.base.samples import Array
from unhiss.framing import Framer, Grid
from unhiss.settings import setting
from unhiss.waveform import eigen
from unhiss.waveform.band_method import BandMethod, FrameFilter, rate_of

_LOADING = 1e-6


class Subspace(BandMethod):
    """Keeps the eigenvectors of short vectors in which speech outweighs the noise, each with its own gain.

    All vectors of a 32 ms frame share one decomposition, where the papers make one for each.
    It fails on noise that changes faster than the tracker, and leaves noise between the harmonics,
    which 4 ms cannot resolve.
    """

    citation = (
        "Ephraim & Van Trees (1995), A signal subspace approach for speech enhancement; "
        "Hu & Loizou (2003); Lev-Ari & Ephraim (2003)"
    )

    constraint: Literal["time", "spectral"] = setting("time", "the domain in which the noise left is bounded")
    coloured: bool = setting(True, "use the noise's spectrum; otherwise take it as white")
    vector_s: float = setting(0.004, "the length of a vector; the cost grows with its square", 0.001, 0.016)
    over: float | None = setting(
        None, "the time constraint's noise weight; none: 1 to 5, by the SNR", 0.1, 100
    )
    steepness: float = setting(5.0, "the spectral constraint's noise weight, ν", 0.1, 100)

    def frame_filter(self, band: Grid) -> FrameFilter:
        hop = round(self.vector_s * rate_of(band) / 2)
        hann = np.sin(np.pi * (np.arange(2 * hop, dtype=np.float32) + 0.5) / (2 * hop)) ** 2
        vector_grid = Grid(round(rate_of(band)), hop, np.ones_like(hann), hann, 2 * hop, hop + 1)
        size = 2 * (band.bins - 1)

        def clean(spectrum: Array, power: Array, noise: Array) -> Array:
            noisy_lags, noise_lags = autocorrelation(power, 2 * hop - 1), autocorrelation(noise, 2 * hop - 1)
            noise_lags[:, 1:] *= self.coloured
            # Zeros after each frame keep any vector from reaching into the next.
            frames = np.zeros((len(spectrum), (-(-size // hop) + 1) * hop), np.float32)
            frames[:, :size] = scipy.fft.irfft(spectrum)
            framer = Framer(vector_grid)
            vectors = framer.cut(frames.ravel()).reshape(len(frames), -1, 2 * hop)
            speech = self.estimate(vectors, noisy_lags, noise_lags).astype(np.float32)
            joined = framer.join(speech.reshape(-1, 2 * hop)).reshape(frames.shape)
            return scipy.fft.rfft(joined[:, hop : hop + size])

        return clean

    def estimate(self, vectors: Array, noisy_lags: Array, noise_lags: Array) -> Array:
        """The speech in (frames, vectors, even size) samples, given each frame's autocorrelations."""
        noise = _halves(noise_lags)
        diagonal = np.einsum("fhii->fhi", noise)
        diagonal += _LOADING * noise_lags[:, :1, None]
        snrs, rows = eigen.generalised(_halves(noisy_lags) - noise, noise)  # (Cy - Cn) U = Cn U e
        front, back = np.split(vectors, 2, axis=-1)
        folded = np.stack([front + back[..., ::-1], front - back[..., ::-1]], axis=1) / 2
        kept = (folded @ rows.swapaxes(-1, -2)) * self._gains(np.maximum(snrs, 1e-12))[:, :, None]
        even, odd = np.moveaxis(kept @ rows @ noise, 1, 0)  # Cn U g U' y
        return np.concatenate([even + odd, (even - odd)[..., ::-1]], axis=-1)

    def _gains(self, snrs: Array) -> Array:
        if self.constraint == "spectral":
            return np.exp(-np.minimum(self.steepness / (2 * snrs), 50))
        snr_db = 10 * np.log10(snrs.mean(axis=(1, 2), keepdims=True))
        return snrs / (snrs + (self.over or np.clip(4.2 - snr_db / 6.25, 1, 5)))


def _halves(lags: Array) -> Array:
    """The two matrices of half the size by which a symmetric Toeplitz matrix acts on even and odd vectors.

    Its eigenvectors are all one or the other (Cantoni & Butler 1976), which saves most of the work.
    """
    size = lags.shape[1] // 2
    halves = np.empty((len(lags), 2, size, size))
    windows = sliding_window_view(np.hstack([lags[:, ::-1], lags[:, 1:]]), size, axis=1)
    near, mirrored = windows[:, 2 * size - 1 : size - 1 : -1], windows[:, :size]
    np.add(near, mirrored, halves[:, 0])
    np.subtract(near, mirrored, halves[:, 1])
    return halves
