import subprocess
import sys

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

import unhiss
from tests.neural.voices import band_pass, kept_db, unit
from tests.signals import RATE, band, level_db, snr_db, speech, white, with_noise
from unhiss.framing import Framer, make_grid
from unhiss.neural import Learned, inference, methods
from unhiss.neural.features import BINS, FULL_BELOW, FULL_SHARE, HOP, LINES, OUTPUTS, SPREAD
from unhiss.neural.model import read_model, shipped

both = pytest.mark.parametrize("method", ["neural", "neural-offline"])


def clatter(seconds, rate):
    noise = white(round(seconds * rate), seed=4)
    return noise * np.exp(-(np.arange(len(noise)) % round(0.37 * rate)) / (0.01 * rate), dtype=np.float32)


def test_they_are_the_defaults():
    noisy = with_noise(speech(1))
    np.testing.assert_array_equal(unhiss.enhance(noisy, RATE), unhiss.enhance(noisy, RATE, "neural-offline"))
    live = unhiss.Stream(RATE).process(noisy)
    np.testing.assert_array_equal(live, unhiss.Stream(RATE, method="neural").process(noisy))


@both
def test_noise_that_moves_is_removed_where_the_tracker_fails(method):
    clean = unit(speech(3))
    noisy = clean + 0.5 * unit(clatter(3, RATE)) + white(len(clean), 0.01)
    tracked, learned = (snr_db(clean, unhiss.enhance(noisy, RATE, each)) for each in ("statistical", method))
    assert learned > tracked + 6


@both
def test_clean_speech_passes(method):
    clean = speech(3)
    assert snr_db(clean, unhiss.enhance(clean, RATE, method)) > 25


@both
@pytest.mark.parametrize("rate", [44100, 48000])
def test_the_top_band_is_cleaned_in_step_and_sibilants_survive(method, rate):
    clean = unit(speech(2, rate, lead_s=0.3))
    sibilant = unit(band(white(rate // 6, seed=1), rate, 4500, 13000)) * np.hanning(rate // 6) ** 0.3
    clean = np.concatenate([clean[:rate], 0.6 * sibilant, clean[rate:], np.zeros(2 * rate)])
    noise = white(len(clean), 10 ** (-15 / 20))
    noise[-rate:] += clatter(1, rate)
    out = unhiss.enhance(clean + noise, rate, method)
    s = slice(rate, rate + rate // 6)
    assert kept_db(band(clean[s], rate, 8200, 13000), out[s]) > -2
    for stretch in slice(-3 * rate // 2, -rate), slice(-rate, None):  # hiss, then clatter
        below, above = (
            level_db(band(noise[stretch], rate, *edges)) - level_db(band(out[stretch], rate, *edges))
            for edges in ((4000, 8000), (8000, 22000))
        )
        assert above > 15
        assert abs(above - below) < 6


@both
def test_telephone_speech_gains_alike_at_any_rate(method):
    clean = unit(band_pass(speech(3, voice="man", lead_s=0.3), 300, 3400))
    noisy = clean + unit(band_pass(white(len(clean)), 300, 3400)) * 10 ** (-5 / 20)
    gains = []
    for rate in 8000, 16000, 44100:
        saved = np.round(3000 * soxr.resample(noisy, RATE, rate)).astype(np.int16)
        out = unhiss.enhance(saved, rate, method) / 3000
        gains.append(snr_db(soxr.resample(clean, RATE, rate), out) - 5)
    assert min(gains) > 6
    assert np.ptp(gains) < 0.5


def two_way_gains(spectra):
    network = inference.TwoWay(read_model(shipped(two_way=True)))
    padding = -(len(spectra) + network.lookahead) % network.stride + network.lookahead
    return network(np.pad(spectra, ((0, padding), (0, 0))))[network.lookahead :][: len(spectra)]


def test_strides_leave_no_seam(monkeypatch):
    noisy = with_noise(speech(8), 5)
    in_strides = unhiss.enhance(noisy, RATE)
    monkeypatch.setattr(inference, "STRIDE", 640)
    monkeypatch.setattr(inference.TwoWay, "stride", 640)
    at_once = unhiss.enhance(noisy, RATE)
    error = (in_strides - at_once).reshape(-1, 2 * HOP)
    assert 30 < snr_db(at_once, in_strides) < 100
    assert max(map(level_db, error)) < level_db(at_once) - 20


@settings(max_examples=12)
@given(st.lists(st.tuples(st.integers(0, 260), st.sampled_from([1, 3, 35, 36, 37, 140])), max_size=3))
def test_two_way_gains_stay_with_their_frames_around_mutes(mutes):
    spectra = Framer(make_grid(RATE)).analyse(with_noise(speech(270 * HOP / RATE), 10))
    heard = np.ones(len(spectra), bool)
    for start, length in mutes:
        heard[start : start + length] = False
    gains = two_way_gains(spectra * heard[:, None])
    assert not gains[~heard].any()
    assert np.abs(gains[heard] - two_way_gains(spectra[heard])).sum() <= 0.02 * LINES * heard.sum()


def test_spreading_matches_its_plain_twin():
    lines = np.random.default_rng(0).random((5, OUTPUTS), np.float32)
    methods._spread(lines, FULL_BELOW, FULL_SHARE, 0.1, gain := np.empty((5, 1537), np.float32))
    places = np.pad(FULL_BELOW + FULL_SHARE, (0, 768), "edge")
    expected = [np.interp(places, np.arange(OUTPUTS), row) for row in lines]
    np.testing.assert_allclose(gain, 0.1 + 0.9 * np.array(expected), atol=1e-4)
    np.testing.assert_allclose(gain[:, : BINS - 1], 0.1 + 0.9 * lines[:, :LINES] @ SPREAD[:, :-1], atol=1e-6)


@both
def test_a_beep_at_11_khz_goes_while_someone_speaks(method):
    time = np.arange(3 * 48000) / 48000
    beep = 0.3 * np.sin(2 * np.pi * 11000 * time) * (time % 1 > 0.6)
    out = unhiss.enhance(unit(speech(3, 48000)) + beep + white(len(time), 0.01), 48000, method)
    assert kept_db(beep, out) < -15


@both
def test_clatter_over_speech_goes_from_the_top_band_too(method):
    rate = 48000
    clean = unit(speech(3, rate))
    noise = 0.5 * unit(clatter(3, rate)) + white(len(clean), 0.01)
    out = unhiss.enhance(clean + noise, rate, method)
    assert level_db(band(out, rate, 8500, 24000)) < level_db(band(noise, rate, 8500, 24000)) - 10


def test_learned_with_a_wiener_rule_is_the_causal_network():
    noisy = with_noise(speech(2))
    chain = unhiss.Spectral(snr=Learned(floor_db=-50), gain=lambda xi, gamma: xi / (1 + xi))
    outputs = [unhiss.enhance(noisy, RATE, each, max_attenuation_db=60) for each in (chain, "neural")]
    assert snr_db(*outputs) > 35


@pytest.mark.parametrize("rate", [8000, 48000])
@pytest.mark.parametrize("method", ["lsa", "om-lsa", "spectral-subtraction"])
def test_learned_improves_other_rules_and_presence_models(method, rate):
    clean = unit(speech(3, rate))
    noisy = clean + 0.5 * unit(clatter(3, rate)) + white(len(clean), 0.05)
    plain, learned = (unhiss.enhance(noisy, rate, method, **snr) for snr in ({}, {"snr": "learned"}))
    assert snr_db(clean, learned) > snr_db(clean, plain) + 2


def test_learned_refuses_another_hop():
    with pytest.raises(unhiss.InputError, match="latency_ms"):
        unhiss.enhance(speech(0.2), RATE, unhiss.Spectral(snr=Learned(), latency_ms=10))


def test_inference_needs_no_torch_and_turns_telemetry_off():
    script = """if True:
        import os, sys
        os.environ.pop("ORT_DISABLE_TELEMETRY", None)

        class Watch:
            def find_spec(self, name, *rest):
                assert name not in ("torch", "onnx"), name
                assert name != "onnxruntime" or os.environ["ORT_DISABLE_TELEMETRY"] == "1"

        sys.meta_path.insert(0, Watch())
        import unhiss
        unhiss.enhance([0.1, -0.2] * 500, 16000)
        assert "onnxruntime" in sys.modules
    """
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
