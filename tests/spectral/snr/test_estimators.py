import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unhiss
from tests.signals import RATE, level_db, snr_db, speech, white, with_noise
from tests.spectral.spectra import GRID, OTHER_GRIDS, assert_close_db, decibels, is_normal, spectra_of
from unhiss import Spectral, snr
from unhiss.engine.catalogue import configure
from unhiss.gain_method import Estimate
from unhiss.spectral.gains.table import tabulate

NAMED = {
    "ml": snr.MaximumLikelihood,
    "dd": snr.DecisionDirected,
    "mdd": snr.ModifiedDecisionDirected,
    "tsnr": snr.TwoStep,
    "hrnr": snr.HarmonicRegeneration,
    "causal": snr.CohenCausal,
    "non-causal": snr.CohenNonCausal,
    "suhadi": snr.DataDriven,
}
each_estimator = pytest.mark.parametrize("estimator", NAMED.values())
SPECTRA = spectra_of(
    with_noise(speech(1.5, 8000, lead_s=0.3)) * np.repeat(np.float32([1, 1, 1, 0, 1, 1]), 2000)
)


def in_unit_noise(estimator, spectra):
    """The a priori SNR, where the noise is known to have a power of one."""
    power = np.abs(spectra) ** 2
    estimate = Estimate(spectra, power, np.ones_like(power), power)
    estimator.start(GRID, tabulate(lambda xi, gamma: xi / (1 + xi)))(estimate)
    return estimate.xi


def steps(*gammas):
    """Ten frames at each a posteriori SNR."""
    return np.tile(np.sqrt(np.repeat(gammas, 10))[:, None], GRID.bins).astype(np.complex64)


@pytest.mark.parametrize("name", NAMED)
def test_names_for_the_command_line(name):
    assert configure(Spectral(), {"snr": name}).snr == NAMED[name]()


@pytest.mark.parametrize("name", NAMED)
def test_a_steady_snr_is_found(name):
    xi = in_unit_noise(NAMED[name](), steps(1001, 1001, 1001))[-1, 20]
    if name == "suhadi":  # its tables have learned that some loud bins are bursts of noise
        assert 20 < decibels(xi) < 31
    else:
        assert decibels(xi) == pytest.approx(27 if name == "ml" else 30, abs=0.1)


def test_only_the_plain_decision_directed_snr_lags_at_the_end_of_speech():
    def just_after(estimator):
        return decibels(in_unit_noise(estimator, steps(1000, 1))[10, 20])

    assert just_after(snr.DecisionDirected()) > 29
    assert just_after(snr.ModifiedDecisionDirected()) < 0 and just_after(snr.TwoStep()) < 0


def test_harmonic_regeneration_restores_a_missing_harmonic():
    time = np.arange(4000) / 8000
    voice = 5 * np.cos(2 * np.pi * 250 * time).astype(np.float32)
    spectra, second = spectra_of(voice) + np.complex64(0.01), round(500 / GRID.bin_hz)
    assert decibels(in_unit_noise(snr.TwoStep(), spectra)[-1, second]) < -20
    # Half-wave rectifying a cosine gives a second harmonic of 2 / (3π) its amplitude.
    expected = decibels(np.abs(spectra[-1, second // 2] * 2 / (3 * np.pi)) ** 2)
    assert decibels(in_unit_noise(snr.HarmonicRegeneration(), spectra)[-1, second]) == pytest.approx(
        expected, abs=0.5
    )


def test_looking_ahead_tells_an_onset_from_a_lone_peak():
    onset, peak = steps(1, 10), steps(1, 1)
    peak[10] = onset[10]
    at_onset, at_peak = (
        decibels(in_unit_noise(snr.CohenNonCausal(), each)[13, 20]) for each in (onset, peak)
    )
    assert at_onset > at_peak + 10


def test_a_stream_refuses_to_look_ahead():
    with pytest.raises(unhiss.InputError, match="not causal"):
        unhiss.Stream(RATE, method=Spectral(snr=snr.CohenNonCausal()))


@each_estimator
@pytest.mark.parametrize("latency_ms", [32, 8])
def test_noise_goes_and_speech_stays(estimator, latency_ms):
    clean = speech(3, lead_s=0.6)
    noisy = with_noise(clean, 5)
    out = unhiss.enhance(noisy, RATE, Spectral(snr=estimator(), latency_ms=latency_ms))
    assert snr_db(clean, out) > 8
    assert level_db(noisy[4000:8000]) - level_db(out[4000:8000]) > 6


@each_estimator
@pytest.mark.parametrize("grid", OTHER_GRIDS.values(), ids=OTHER_GRIDS)
def test_any_grid(estimator, grid):
    clean = speech(0.8, grid.rate, lead_s=0.4)
    estimate = Spectral(snr=estimator()).estimator(grid)(spectra_of(with_noise(clean, 15), grid))
    loud = estimate.gamma[grid.frames(0.4) :] > 100
    assert np.median(estimate.xi[grid.frames(0.4) :][loud]) > 30
    assert np.median(estimate.xi[grid.frames(0.25) : grid.frames(0.35)]) < 0.5


@each_estimator
@settings(max_examples=10)
@given(cuts=st.sets(st.integers(1, len(SPECTRA) - 1), max_size=6), octaves=st.integers(-25, 40))
def test_neither_blocks_nor_the_level_matter(estimator, cuts, octaves):
    method = Spectral(snr=estimator())
    state = method.estimator(GRID)
    gain = np.concatenate([state(block * 2.0**octaves).gain for block in np.split(SPECTRA, sorted(cuts))])
    assert_close_db(gain + 1e-3, method.estimator(GRID)(SPECTRA).gain + 1e-3, 0.01)


@each_estimator
def test_extremes_leave_no_overflow_or_denormal(estimator):
    steady = np.ones(3 * 8000, np.float32)
    samples = np.concatenate(
        [white(4000, 1e-11), white(4000, 1e11), 1e12 * steady, 1e-11 * steady, white(4000)]
    )
    xi = Spectral(snr=estimator(floor_db=-50)).estimator(GRID)(spectra_of(samples)).xi
    assert is_normal(xi) and xi.min() >= np.float32(1e-5)


@pytest.mark.parametrize("gain", ["laplacian", "adaptive-order"])
def test_looking_ahead_keeps_step_with_a_steered_rule_and_a_mute(gain):
    clean = speech(1.5, lead_s=0.3)
    clean[12000:16000] = 0
    noisy = with_noise(clean, 5) * (np.arange(len(clean)) // 4000 != 3)
    out = unhiss.enhance(noisy, RATE, configure(Spectral(), {"snr": "non-causal", "gain": gain}))
    assert snr_db(clean, out) > 11 and not out[12600:15400].any()
