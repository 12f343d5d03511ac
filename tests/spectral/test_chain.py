"""How the parts of a chain work together."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import unhiss
from tests.signals import snr_db, speech, with_noise
from tests.spectral.spectra import GRID, assert_close_db, decision_directed, spectra_of, wiener
from unhiss import gains, presence
from unhiss.engine import catalogue
from unhiss.framing import make_grid
from unhiss.spectral.gains.table import look_up, tabulate

CLEAN = speech(1.5, 8000, lead_s=0.4)
NOISY = with_noise(CLEAN, 5)


def run(**parts):
    return unhiss.Spectral(**parts).estimator(GRID)(spectra_of(NOISY))


def assert_fed_back(estimate, amplitude_gain):
    """The decision-directed SNR comes from `amplitude_gain`."""
    last = np.minimum(amplitude_gain**2 * estimate.gamma, estimate.gamma + 4)[:-1]
    assert_close_db(estimate.xi[1:], decision_directed(last, estimate.gamma[1:]), 0.15, 0.999)


def assert_gain(actual, expected, share=1.0):
    assert_close_db(np.clip(actual, 0.01, 1) ** 2, np.clip(expected, 0.01, 1) ** 2, 0.1, share)


def frame_snr(estimate):
    return estimate.power[:, 1:-1].sum(1) / estimate.noise[:, 1:-1].sum(1)


def test_berouti_follows_the_frames_snr():
    estimate = unhiss.Spectral(gain=gains.Berouti()).estimator(GRID)(spectra_of(with_noise(CLEAN, 20)))
    factor = np.clip(4 - 0.15 * 10 * np.log10(frame_snr(estimate)), 1, 4.75)[:, None]
    assert factor.min() == 1 and factor.max() > 3.9
    assert_gain(estimate.gain, np.sqrt(np.maximum(1 - factor / estimate.gamma, 0.01 / estimate.gamma)), 0.995)


def test_the_adaptive_order_follows_the_frames_snr():
    estimate = run(gain=gains.AdaptiveOrder())
    orders = np.clip(0.25 * 10 * np.log10(np.maximum(frame_snr(estimate) - 1, 1e-9)) + 1.75, 0.001, 4)
    assert orders.min() < 0.5 and orders.max() > 3.5
    rows = zip(orders.tolist(), estimate.xi, estimate.gamma, strict=True)
    gain = np.array([gains.BetaOrder(order=order)(xi, gamma) for order, xi, gamma in rows])
    assert_gain(estimate.gain, gain)
    assert_fed_back(estimate, gain)


@pytest.mark.parametrize("rate", [8000, 32000])
def test_the_auditory_rule_follows_frequency(rate):
    grid, rule = make_grid(rate), gains.Auditory()
    xi, gamma = np.float32(10 ** np.random.default_rng(0).uniform(-2.5, 2.5, (2, 60, grid.bins)))
    estimate = unhiss.gain_method.Estimate(gamma=gamma)
    rule.steer(grid)(estimate)
    found = look_up(tabulate(*rule.layers(grid)), xi, gamma, estimate.extra)
    for k in range(0, grid.bins, 1 if rate == 8000 else 3):
        assert_gain(found[:, k], rule.at(grid.frequencies[k], min(rate / 2, 8000))(xi[:, k], gamma[:, k]))


def test_real_and_imaginary_parts_get_their_own_gains():
    estimate = run(gain=gains.Laplacian())
    parts = estimate.spectrum.view(np.float32)
    gain = gains.Laplacian()(estimate.xi.repeat(2, 1), 2 * parts**2 / estimate.noise.repeat(2, 1))
    assert_gain(estimate.gain, gain)
    assert_fed_back(estimate, np.abs((gain * parts).view(complex) / estimate.spectrum))


@pytest.mark.parametrize(
    "rule",
    [
        gains.GeneralizedMap(),
        gains.SimultaneousDetection(),
        gains.OptimallyModifiedLsa(),
        gains.WithPresence(rule=gains.Bayesian()),
    ],
    ids=repr,
)
def test_the_gain_under_presence_is_fed_back_and_the_whole_rule_applied(rule):
    estimate = run(gain=rule)
    assert_fed_back(estimate, rule.given_speech(estimate.xi, estimate.gamma))
    uncapped = rule.given_speech(estimate.xi, estimate.gamma) < 1
    assert_gain(estimate.gain[uncapped], rule(estimate.xi, estimate.gamma)[uncapped], 0.999)


@pytest.mark.parametrize(
    ("rule", "combine"),
    [
        (gains.SpectralAmplitude(), lambda p, gain: p * gain),
        (gains.BetaOrder(), lambda p, gain: p**2 * gain),
        (gains.LogSpectralAmplitude(), lambda p, gain: gain**p * 10 ** (-25 / 20 * (1 - p))),
        (gains.BetaOrder(order=-1), lambda p, gain: 1 / (p / gain + (1 - p) * 10 ** (25 / 20))),
        (gains.Laplacian(), lambda p, gain: p.repeat(2, 1) * gain),
        (wiener, lambda p, gain: p * gain),
    ],
)
def test_presence_combines_by_the_rules_order(rule, combine):
    estimate = run(gain=rule, presence=presence.Cohen())
    assert_gain(estimate.gain, combine(estimate.presence, run(gain=rule).gain))


def test_a_presence_model_replaces_a_rules_own_prior():
    own = run(gain=gains.GeneralizedMap(absence=0.7))
    np.testing.assert_array_equal(
        run(gain=gains.GeneralizedMap(), presence=presence.Fixed(absence=0.7)).gain, own.gain
    )
    expected = expit(wiener(own.xi) * own.gamma - np.log1p(own.xi) + np.log(3 / 7))
    np.testing.assert_allclose(own.presence, expected, atol=2e-3)


def names(key, leave_out=()):
    offered = {part: name for name, part in catalogue.parts(unhiss.Spectral, key).items()}
    return [name for name in offered.values() if name not in leave_out]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("gain", names("gain", ["phase-aware"]))
@settings(max_examples=4)
@given(
    noise=st.sampled_from(names("noise", ["sample"])),
    snr=st.sampled_from(names("snr", ["learned"])),
    model=st.sampled_from(["none", *names("presence")]),
)
def test_any_parts_combine_by_name_or_are_refused_with_a_reason(gain, noise, snr, model):
    audio = np.stack(
        [np.concatenate([NOISY, 0 * NOISY[:3000], NOISY[:1000]]), np.zeros(len(NOISY) + 4000)], 1
    )
    try:
        out = unhiss.enhance(audio, 8000, "lsa", gain=gain, noise=noise, snr=snr, presence=model)
    except unhiss.InputError as error:
        if model == "none":
            assert gain in ("subtraction", "berouti", "ml") and "snr has no effect" in str(error)
        else:
            assert gain == "ml-soft" and "twice" in str(error)
    else:
        assert snr_db(CLEAN, out[: len(CLEAN), 0]) > 5 and np.isfinite(out).all()


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"method": "spectral-subtraction", "snr": "cepstral"}, "ignores the a priori SNR"),
        ({"method": "ml", "snr.memory": 0.9}, "ignores the a priori SNR"),
        ({"method": "ml", "presence": "cohen"}, "twice"),
        ({"method": "om-lsa", "gain.absence": 0.3}, "beside a presence model"),
        ({"method": "lsa", "gain": "phase-aware"}, "clean phase"),
        ({"method": "beta-order", "gain.order": "9"}, "order of BetaOrder"),
    ],
)
def test_senseless_chains_are_refused(options, reason):
    with pytest.raises(unhiss.InputError, match=reason):
        unhiss.enhance(NOISY, 8000, **options)


def test_rules_nest_by_name():
    changes = {"gain": "with-presence", "gain.rule": "gengamma", "gain.rule.shape": "0.5"}
    expected = gains.WithPresence(rule=gains.GeneralizedGamma(shape=0.5))
    assert catalogue.configure(unhiss.Spectral(), changes).gain == expected


@pytest.mark.parametrize("model", names("presence"))
def test_a_stream_with_presence_gives_the_same_samples_at_low_delay(model):
    options = {"method": "laplacian", "presence": model, "latency_ms": 8}
    stream = unhiss.Stream(8000, **options)
    out = np.concatenate([*map(stream.process, np.split(NOISY, 120)), stream.flush()])[stream.latency :]
    np.testing.assert_allclose(out, unhiss.enhance(NOISY, 8000, **options), atol=1e-4 * np.abs(NOISY).max())
