import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unhiss
from tests.signals import RATE, level_db, snr_db, speech, white, with_noise
from tests.spectral.spectra import decibels, decision_directed, is_normal, spectra_of, wiener
from unhiss import gains
from unhiss.noise import MinimumStatistics
from unhiss.spectral import fitted
from unhiss.spectral.modified_kalman import ComplexMmse, ModifiedKalman, Trajectories, overlap_predictor
from unhiss.spectral.power import TINY, measure

GRID = ModifiedKalman().grid(8000)
CLEAN = speech(0.8, 8000, lead_s=0.3)
NOISY = with_noise(CLEAN, 10)
SPECTRA = spectra_of(NOISY, GRID)
both_forms = pytest.mark.parametrize("form", ["repaired", "literal"])


def run(method, spectra=SPECTRA, **options):
    return Trajectories(method, GRID)(spectra[None], **options)[0]


def predict(past, order):
    """From the Yule-Walker equations of the last six values. `past` is (frames, bins), newest last."""
    recent = np.array(past[-6:])
    lags = np.array([(recent[lag:] * recent[: 6 - lag].conj()).sum(0) for lag in range(order + 1)]).T
    lags[:, 0] = lags[:, 0] * (1 + 1e-6) + 1e-30
    offset = np.arange(order)[:, None] - np.arange(order)
    matrix = np.where(offset >= 0, lags[:, np.abs(offset)], lags[:, np.abs(offset)].conj())
    return (np.linalg.solve(matrix, lags[:, 1:, None])[..., 0].T * recent[::-1][:order]).sum(0)


def twin(method):
    is_literal, track = method.form == "literal", method.noise.start(GRID)
    weights, left = (None, 1) if is_literal else overlap_predictor(GRID, 2)
    voices, noises = [np.zeros(GRID.bins)] * 6, [np.zeros(GRID.bins)] * 6
    level, last, energies, errors = TINY, None, np.full(2, 1e-300), []
    for noisy in SPECTRA:
        voice = predict(voices, 3)
        error = noisy - voice - (predict(noises, 2) if is_literal else (weights * noises[:-3:-1]).sum(0))
        observed = np.abs(error if is_literal else noisy) ** 2
        level = level if is_literal else track(measure(noisy[None])[0])[0]
        prior = 1 if last is None else np.minimum(last, 1e10)
        xi = decision_directed(prior, np.minimum(observed / level, 1e10), method.memory) / left
        if method.estimator == "wiener":
            gain = wiener(xi)
        else:
            shapes = fitted.load("kalman_shapes")
            shape = np.interp(decibels(energies[0] / energies[1]), shapes["snr_db"], shapes["by_snr"])
            gain = np.minimum(ComplexMmse(shape=shape)(xi, np.abs(error) ** 2 / level / left), 1)
        voices.append(voice + gain * error)
        noises.append(noisy - voices[-1])
        last = np.abs(gain * error if is_literal else voices[-1]) ** 2 / level
        energies = np.exp(-0.005) * energies + np.sum(np.abs([voices[-1], noises[-1]]) ** 2, axis=1)
        errors.append(observed)
        if is_literal and len(errors) % 4 == 0:
            level = track(np.maximum(errors[-4:], TINY).astype(np.float32))[-1]
    return np.array(voices[6:])


def difference_db(actual, expected):
    return level_db(np.abs(actual - expected)) - level_db(np.abs(expected))


@pytest.mark.parametrize(
    ("form", "estimator"), [("repaired", "wiener"), ("literal", "wiener"), ("repaired", "snr-dependent")]
)
def test_the_kernel_matches_its_twin(form, estimator):
    method = ModifiedKalman(form=form, estimator=estimator)
    assert difference_db(run(method), twin(method)) < -45


def test_without_prediction_it_is_the_decision_directed_wiener_filter():
    gain = unhiss.Spectral(gain=gains.Wiener()).estimator(GRID)(SPECTRA).gain
    method = ModifiedKalman(estimator="wiener", speech_order=0, noise_order=0, memory=0.98)
    assert difference_db(run(method), gain * SPECTRA) < -80


def test_a_steady_tone_is_predicted_with_the_right_phase():
    tone = np.sin(2 * np.pi * 1030 / 8000 * np.arange(4000)).astype(np.float32) * (np.arange(4000) > 2400)
    spectra = spectra_of(tone + white(4000, 1e-3), GRID)
    share = (run(ModifiedKalman(), spectra, predicted=True) / spectra)[-10:, 33]
    # The biased autocorrelation shrinks the prediction.
    assert np.abs(np.angle(share)).max() < 0.01 and (np.abs(np.abs(share) - 0.75) < 0.1).all()


def test_the_overlap_predicts_white_noise_as_well_as_it_says():
    spectra = spectra_of(white(40000), GRID)
    weights, left = overlap_predictor(GRID, 2)
    error = spectra[2:] - weights[0] * spectra[1:-1] - weights[1] * spectra[:-2]
    assert np.mean(np.abs(error) ** 2) / GRID.window_energy == pytest.approx(left, rel=0.03)
    assert left == pytest.approx(0.283, abs=0.005)


@both_forms
@pytest.mark.parametrize("strength", [None, 12])
def test_filtered_speech_and_noise_add_up_to_the_output(form, strength):
    options = {"method": "modified-kalman", "form": form, "max_attenuation_db": strength}
    voice, noise = unhiss.metrics.filter_components(CLEAN, NOISY - CLEAN, 8000, **options)
    np.testing.assert_allclose(voice + noise, unhiss.enhance(NOISY, 8000, **options), atol=1e-4)
    assert snr_db(CLEAN, voice) > 8 and level_db(noise) < level_db(NOISY - CLEAN) - 4


@both_forms
@settings(max_examples=10)
@given(cuts=st.sets(st.integers(1, len(SPECTRA) - 1), max_size=8))
def test_blocks_do_not_matter(form, cuts):
    method = ModifiedKalman(form=form, noise=MinimumStatistics())
    spectra = SPECTRA * (np.arange(len(SPECTRA)) // 10 != 7)[:, None]
    state = Trajectories(method, GRID)
    pieces = [state(block[None])[0] for block in np.split(spectra, sorted(cuts))]
    np.testing.assert_array_equal(np.concatenate(pieces), run(method, spectra))


@both_forms
def test_extremes_leave_no_overflow_or_denormal(form):
    steady = np.ones(8000, np.float32)
    samples = np.concatenate([white(4000, 1e-11), white(4000, 1e11), 1e12 * steady, 1e-11 * steady, steady])
    assert is_normal(run(ModifiedKalman(form=form), spectra_of(samples, GRID)).view(np.float32))


@pytest.mark.parametrize(
    "options",
    [
        {"form": "literal"},
        {"estimator": "snr-independent"},
        {"speech_order": 8, "noise_order": 8, "history_s": 0.1},
    ],
)
def test_other_settings_reduce_noise(options):
    clean = speech(2, lead_s=0.3)
    assert snr_db(clean, unhiss.enhance(with_noise(clean, 5), RATE, "modified-kalman", **options)) > 8


def test_a_noise_sample_works_in_the_repaired_form_only():
    sample = white(8000, (NOISY - CLEAN).std(), seed=3)
    assert snr_db(CLEAN, unhiss.enhance(NOISY, 8000, "modified-kalman", noise=sample)) > 14
    with pytest.raises(unhiss.InputError, match="noise sample"):
        unhiss.enhance(NOISY, 8000, "modified-kalman", noise=sample, form="literal")


def test_an_order_needs_enough_history():
    with pytest.raises(unhiss.InputError, match=r"history_s must be at least 0\.035"):
        ModifiedKalman(speech_order=6)
