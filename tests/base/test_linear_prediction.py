import numpy as np
import pytest
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st

from unhiss.base import linear_prediction as lp


def random_power(seed, shape=(2, 3, 65)):
    return np.exp(np.random.default_rng(seed).normal(size=shape).cumsum(-1) / 2)


def test_autocorrelation_is_the_inverse_dft():
    power = random_power(0)
    np.testing.assert_allclose(lp.autocorrelation(power, 12), np.fft.irfft(power)[..., :13], atol=1e-10)


@settings(max_examples=20, deadline=None)
@given(st.integers(0, 1000), st.integers(1, 20))
def test_levinson_solves_the_normal_equations(seed, order):
    lags = lp.autocorrelation(random_power(seed, 65), order)
    coefficients, variance = lp.levinson(lags)
    expected = np.linalg.solve(scipy.linalg.toeplitz(lags[:-1]), lags[1:])
    np.testing.assert_allclose(coefficients, expected, atol=1e-3)
    assert variance == pytest.approx(lags[0] - expected @ lags[1:], rel=1e-3)


def test_a_model_is_recovered_from_its_own_spectrum():
    coefficients, variance = lp.fit(lp.envelope(np.array([1.2, -0.6]), 3.0, 257), 4)
    np.testing.assert_allclose(coefficients, [1.2, -0.6, 0, 0], atol=1e-6)
    assert variance == pytest.approx(3)


def test_silence_and_a_pure_tone_give_stable_models():
    coefficients, variance = lp.fit(np.stack([np.zeros(129), np.eye(129)[20]]), 10)
    assert not coefficients[0].any()
    assert variance[0] == 0 < variance[1]
    assert np.abs(np.roots(np.r_[1, -coefficients[1]])).max() < 1


def test_a_flat_model_has_evenly_spaced_lines():
    np.testing.assert_allclose(lp.to_line_spectrum(np.zeros(4)), np.arange(1, 5) * np.pi / 5)


@settings(max_examples=20, deadline=None)
@given(st.integers(0, 1000), st.integers(1, 20))
def test_line_spectra_convert_back(seed, order):
    coefficients, _ = lp.fit(random_power(seed), order)
    np.testing.assert_allclose(
        lp.from_line_spectrum(lp.to_line_spectrum(coefficients)), coefficients, atol=1e-6
    )
