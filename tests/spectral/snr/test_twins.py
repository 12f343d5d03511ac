"""Each compiled estimator of the a priori SNR against its equations in plain NumPy."""

import numpy as np
import pytest
from scipy.interpolate import interpn

from tests.signals import speech, with_noise
from tests.spectral.spectra import (
    GRID,
    assert_close_db,
    decision_directed,
    lsa,
    recursive,
    smoothed,
    spectra_of,
    wiener,
)
from unhiss import Spectral, snr
from unhiss.spectral import fitted

FLOOR = 10**-2.5


def maximum_likelihood(spectra, noise, gamma):
    mean = 0.5
    for now in gamma:
        mean = recursive(mean, now / 2, 0.025)
        yield np.maximum(mean - 1, FLOOR)


def plain(spectra, noise, gamma):
    last = 1
    for now in gamma:
        yield (xi := decision_directed(last, now))
        last = lsa(xi, now) ** 2 * now


def modified(spectra, noise, gamma):
    gain = None
    for now in gamma:
        yield (xi := decision_directed(1 if gain is None else gain**2 * now, now))
        gain = np.minimum(lsa(xi, now), 1)


def two_step(spectra, noise, gamma):
    voice = noise[0]
    for level, now in zip(noise, gamma, strict=True):
        voice = wiener(decision_directed(voice / level, now)) ** 2 * now * level
        yield np.maximum(voice / level, FLOOR)


def harmonic_regeneration(spectra, noise, gamma):
    for spectrum, level, xi in zip(spectra, noise, two_step(spectra, noise, gamma), strict=True):
        gain = wiener(xi)
        wave = np.fft.irfft(gain * spectrum, 2 * GRID.size)
        halves = np.fft.rfft(np.maximum([wave, -wave], 0))[:, : GRID.bins]
        mixed = (
            gain * np.abs(gain * spectrum) ** 2 + (1 - gain) * np.mean(np.abs(halves) ** 2, axis=0)
        ) / level
        yield np.where(GRID.frequencies < 60, xi, np.maximum(mixed, FLOOR))


def updated(xi, gamma):
    return wiener(xi) * (1 + wiener(xi) * gamma)


def causal(spectra, noise, gamma):
    voice = variance = 0
    for level, now in zip(noise, gamma, strict=True):
        xi = np.maximum(updated(np.maximum((0.9 * voice + 0.1 * variance) / level, FLOOR), now), FLOOR)
        voice, variance = updated(xi, now) * level, xi * level
        yield xi


def non_causal(spectra, noise, gamma):
    # Its output begins three frames before the signal.
    power = np.pad(np.abs(spectra) ** 2, [(3, 0), (0, 0)])
    noise, gamma = (
        np.pad(each[:-3], [(3, 0), (0, 0)], constant_values=fill)
        for each, fill in [(noise, 1e-30), (gamma, 1)]
    )
    voice = variance = np.zeros(GRID.bins)
    for t, (level, now) in enumerate(zip(noise, gamma, strict=True)):
        ahead = (smoothed(power[t : t + 4].sum(0)) - power[t] / 2) / 3.5
        predicted = 0.8 * voice + 0.2 * (0.8 * smoothed(variance) + 0.2 * np.maximum(ahead - 2 * level, 0))
        xi = np.maximum(updated(np.clip(predicted / level, FLOOR, 1e10), now), FLOOR)
        voice, variance = lsa(xi, now) ** 2 * now * level, xi * level
        yield xi


def data_driven(spectra, noise, gamma):
    absent, present, presence = (
        np.array(fitted.load("data_driven_snr")[name]) for name in ("absent_db", "present_db", "presence")
    )
    table = 10 ** ((presence[:, :, None] * present + (1 - presence[:, :, None]) * absent) / 10)
    nodes = 2.0 ** np.arange(-10, 11)
    voice, local = 0, 1
    for level, now in zip(noise, gamma, strict=True):
        local = recursive(local, smoothed(now), 0.025)
        last, excess = np.maximum([voice / level, now - 1], nodes[0])
        place = (
            np.clip(2 * np.log2(local) + 1, 0, 13),
            np.minimum(last, nodes[-1]),
            np.minimum(excess, nodes[-1]),
        )
        xi = np.maximum(
            interpn((np.arange(14), nodes, nodes), table, np.transpose(place)) * (last + excess), FLOOR
        )
        voice = lsa(xi, now) ** 2 * now * level
        yield xi


def cepstral(spectra, noise, gamma):
    settings, rate = snr.CepstralSmoothing(), GRID.rate
    quefrency = np.minimum(np.arange(GRID.size), GRID.size - np.arange(GRID.size))
    memory = resting = np.select(
        [quefrency <= 0.000125 * rate, quefrency <= 0.00125 * rate],
        [settings.envelope_memory, settings.formant_memory],
        settings.detail_memory,
    )
    pitches = np.arange(int(rate / settings.highest_pitch_hz), rate // 70 + 1)
    mean = None
    for level, now in zip(noise, gamma, strict=True):
        cepstrum = np.fft.irfft(np.log(level * np.maximum(now - 1, 10 ** (settings.excess_floor_db / 10))))
        heights = np.convolve(cepstrum, np.hamming(5) / np.hamming(5).sum(), "same")[pitches]
        memory = settings.relaxation * memory + (1 - settings.relaxation) * resting
        if heights.max() > settings.voicing_threshold * 16000 / rate and cepstrum[1] > 0:
            memory[np.abs(quefrency - pitches[heights.argmax()]) <= 0.000125 * rate] = settings.pitch_memory
        mean = cepstrum if mean is None else memory * mean + (1 - memory) * cepstrum
        yield np.maximum(
            np.exp(np.fft.rfft(mean).real) * 10 ** (settings.bias_db / 10) / level, settings.floor
        )


TWINS = {
    snr.MaximumLikelihood: maximum_likelihood,
    snr.DecisionDirected: plain,
    snr.ModifiedDecisionDirected: modified,
    snr.TwoStep: two_step,
    snr.HarmonicRegeneration: harmonic_regeneration,
    snr.CohenCausal: causal,
    snr.CohenNonCausal: non_causal,
    snr.DataDriven: data_driven,
    snr.CepstralSmoothing: cepstral,
}


@pytest.mark.parametrize("estimator", TWINS)
def test_the_kernel_matches_its_twin(estimator):
    spectra = spectra_of(with_noise(speech(2, 8000, "man", lead_s=0.3), 15))
    known = Spectral().estimator(GRID)(spectra)
    expected = list(
        TWINS[estimator](spectra.astype(complex), known.noise.astype(float), known.gamma.astype(float))
    )
    # The first two feed back a gain that is read from a table.
    tolerance_db = 0.3 if issubclass(estimator, snr.DecisionDirected) else 0.03
    assert_close_db(Spectral(snr=estimator()).estimator(GRID)(spectra).xi, expected, tolerance_db)
