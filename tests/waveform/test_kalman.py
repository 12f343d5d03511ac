import numpy as np
import pytest
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st

import unhiss
from tests.signals import RATE, snr_db, speech, with_noise
from unhiss.base import linear_prediction as lp
from unhiss.waveform.state_space import AllPole, refit, smooth

POLES, SIZE = [1.3, -0.8, 0.1], 60
FRAME = np.random.default_rng(0).normal(0, 2, SIZE)


def model(coefficients, variance):
    return AllPole(np.array([coefficients], float), np.array([variance], float))


def synthesis(coefficients, size=SIZE):
    """The matrix that makes an all-pole signal from what drives it."""
    column = np.r_[1, -np.array(coefficients), np.zeros(size)][:size]
    return np.linalg.inv(scipy.linalg.toeplitz(column, np.zeros(size)))


def riccati(frame, speech_poles, driving, noise_poles, noise, lag, robustness):
    """The textbook recursion, with the whole covariance matrix."""
    kept, n, m = len(speech_poles) + 1, max(len(speech_poles), lag) + 1, max(len(noise_poles), 1)
    transition = scipy.linalg.block_diag(np.eye(n, k=-1), np.eye(m, k=-1))
    transition[0, : len(speech_poles)], transition[n, n : n + len(noise_poles)] = speech_poles, noise_poles
    process, observe = np.zeros((2, n + m))
    process[[0, n]], observe[[0, n]] = (driving, noise if len(noise_poles) else 0), 1
    white = 0 if len(noise_poles) else noise
    state, covariance, moments, out = np.zeros(n + m), np.zeros((n + m, n + m)), 0, []
    for sample in frame:
        state, covariance = transition @ state, transition @ covariance @ transition.T + np.diag(process)
        cross = covariance @ observe
        state = state + cross * (sample - observe @ state) / (observe @ cross + white)
        covariance = covariance - np.outer(cross, cross) / (observe @ cross + white / (1 - robustness))
        moments += (np.outer(state, state) + covariance)[:kept, :kept]
        out.append(state[lag])
    return np.r_[out, state[:lag][::-1]][lag:], moments


@settings(max_examples=25)
@given(
    seed=st.integers(0, 999),
    order=st.integers(1, 10),
    noise_order=st.integers(0, 4),
    lag=st.integers(0, 15),
    noise=st.floats(0.01, 10),
    robustness=st.sampled_from([0, 0.3, 0.9]),
)
def test_the_fast_recursion_is_the_riccati_recursion(seed, order, noise_order, lag, noise, robustness):
    spectra = np.exp(np.random.default_rng(seed).normal(size=(2, 33)).cumsum(1) / 2)
    speech_poles, noise_poles = lp.fit(spectra[0], order)[0], lp.fit(spectra[1], noise_order)[0]
    frame = np.tile(FRAME, 3)
    out, moments = smooth(
        frame[None], model(speech_poles, 1), model(noise_poles, noise), lag, robustness, True
    )
    expected, expected_moments = riccati(frame, speech_poles, 1, noise_poles, noise, lag, robustness)
    np.testing.assert_allclose(out[0], expected, atol=1e-3)
    np.testing.assert_allclose(moments[0], expected_moments, atol=1e-3 * expected_moments.max())


@pytest.mark.parametrize("noise_poles", [[], [-0.6, -0.2]])
def test_the_full_smoother_equals_the_e_step_of_ar_em(noise_poles):
    speech_covariance = 0.7 * synthesis(POLES) @ synthesis(POLES).T
    noise_precision = np.linalg.inv(1.5 * synthesis(noise_poles) @ synthesis(noise_poles).T)
    expected = np.linalg.solve(np.linalg.inv(speech_covariance) + noise_precision, noise_precision @ FRAME)
    out, _ = smooth(FRAME[None], model(POLES, 0.7), model(noise_poles, 1.5), SIZE)
    np.testing.assert_allclose(out[0], expected, atol=1e-4)


def test_em_finds_the_model_of_a_noisy_signal():
    rng = np.random.default_rng(1)
    clean = np.convolve(rng.normal(size=8000), synthesis([1.3, -0.8])[:, 0])[:8000]
    noisy, found = (clean + rng.normal(size=8000))[None], model([0, 0], 5)
    for _ in range(40):
        found = refit(smooth(noisy, found, model([], 1), 0, learn=True)[1], 8000)
    np.testing.assert_allclose(found.coefficients[0], [1.3, -0.8], atol=0.03)
    assert found.variance[0] == pytest.approx(1, abs=0.1)


def test_h_infinity_keeps_its_bound_and_beats_kalman_in_the_worst_case():
    def worst_error(robustness):
        """The largest ratio of the error's energy to that of the two disturbances, each of variance 1."""
        many = [AllPole(np.tile(poles, (SIZE, 1)), np.ones(SIZE)) for poles in (POLES, [])]
        response = smooth(np.eye(SIZE), *many, 0, robustness)[0].T
        return np.linalg.norm(np.hstack([(response - np.eye(SIZE)) @ synthesis(POLES), response]), 2) ** 2

    assert worst_error(0.3) < 1 / 0.3
    assert worst_error(0.95) < 1 / 0.95 < worst_error(0)


def test_h_infinity_with_no_robustness_is_kalman():
    noisy = with_noise(speech(0.5), 5)
    kalman = unhiss.enhance(noisy, RATE, "kalman", noise_order=0)
    minimax = [unhiss.enhance(noisy, RATE, "h-infinity", noise_order=0, robustness=r) for r in (0, 0.3)]
    np.testing.assert_allclose(minimax[0], kalman, atol=1e-6)
    assert snr_db(kalman, minimax[1]) < 60


def test_smoothing_and_the_noise_model_each_help_in_coloured_noise():
    clean = speech(2, lead_s=0.3)
    noisy = clean + np.convolve(with_noise(clean, 5) - clean, np.hanning(30) / 3, "same")
    full, filtered, plain = (
        snr_db(clean, unhiss.enhance(noisy, RATE, "kalman", **options))
        for options in ({}, {"lag_s": 0}, {"noise_order": 0})
    )
    assert full > max(filtered, plain) + 0.5
