"""Small parts from the literature, each against what its paper derives."""

import numpy as np
import pytest
from scipy.special import i0e, i1e

import unhiss
from tests.signals import RATE, level_db, snr_db, speech, white, with_noise
from unhiss.spectral.modified_kalman import ComplexMmse
from unhiss.waveform.dct import dual_gains
from unhiss.waveform.iterative_wiener import noise_em_step

CLEAN = speech(4, lead_s=1)


@pytest.mark.parametrize(("shape", "xi", "gamma"), [(1, 2, 3), (0.6, 0.1, 8), (0.8, 30, 200)])
def test_the_complex_estimator_is_the_posterior_mean(shape, xi, gamma):
    size, seen = np.geomspace(1e-9, 60, 400_000), np.sqrt(gamma)
    weight = size ** (2 * shape) * np.exp(-shape * size**2 / xi - (size - seen) ** 2)
    mean = (weight * size * i1e(2 * size * seen)).sum() / (weight * i0e(2 * size * seen)).sum()
    assert ComplexMmse(shape=shape)(np.array(xi), np.array(gamma)) == pytest.approx(mean / seen, rel=1e-3)


@pytest.mark.parametrize("xi", [0.3, 1, 10])
def test_each_dual_gain_is_the_least_squares_gain_for_its_sign(xi):
    voice, noise = white(400_000, xi**0.5), white(400_000, seed=1)
    for gain, cases in zip(dual_gains(xi), (voice * noise > 0, voice * noise < 0), strict=True):
        noisy = (voice + noise)[cases]
        assert gain == pytest.approx(voice[cases] @ noisy / (noisy @ noisy), abs=0.01)


def test_a_step_on_the_noise_never_lowers_the_likelihood_and_finds_its_variance():
    voice = 4 * np.exp(-np.arange(257) / 20)[None]
    power = (voice + 1) * np.random.default_rng(0).exponential(size=(50, 257))
    noise, costs = np.full_like(power, 5), []
    for _ in range(30):
        noise = noise_em_step(voice, power, noise)
        costs.append(np.trapezoid(np.log(voice + noise) + power / (voice + noise)))
    assert (np.diff(costs, axis=0) < 1e-9).all() and noise.mean() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("dct", {"dual_gain": True}),
        ("iterative-wiener", {"form": "em", "learns_noise": True}),
        ("lsa", {"presence": "cepstral"}),
    ],
)
def test_they_reduce_white_noise(method, options):
    assert snr_db(CLEAN, unhiss.enhance(with_noise(CLEAN, 5), RATE, method, **options)) > 9


def test_cepstral_presence_is_low_in_noise_and_high_in_speech():
    found = unhiss.analyze(with_noise(CLEAN, 10), RATE, "lsa", presence="cepstral")
    voice = unhiss.analyze(CLEAN, RATE, "lsa").power
    assert found.presence[20:55].mean() < 0.12 and found.presence[voice > 10 * found.noise].mean() > 0.9


@pytest.mark.parametrize("louder_db", [6, 12, 30])
def test_statistical_is_back_within_2_s_when_the_noise_is_louder_after_a_mute(louder_db):
    after = white(3 * RATE, 0.002 * 10 ** (louder_db / 20), 1)
    out = unhiss.enhance(
        np.concatenate([white(3 * RATE, 0.002), np.zeros(10 * RATE), after]), RATE, "statistical"
    )
    settled = unhiss.enhance(after, RATE, "statistical")[-RATE:]
    assert level_db(out[-RATE : -RATE // 2]) < level_db(settled) + 0.5 < level_db(after) - 14
