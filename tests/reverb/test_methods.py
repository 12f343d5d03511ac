import itertools

import numpy as np
import pytest
import scipy.signal
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

import unhiss
from tests.signals import RATE, level_db, snr_db, speech, white, with_noise
from unhiss import metrics
from unhiss.framing import Framer, make_grid
from unhiss.reverb import LateReverb, dereverberate
from unhiss.reverb.decay import DecayTime
from unhiss.reverb.wpe import Predictor
from unhiss.spectral.power import measure


def in_room(samples, t60_s):
    """A direct sound, and an exponential tail with as much energy."""
    tail = white(round(t60_s * RATE)) * np.logspace(0, -3, round(t60_s * RATE))
    response = np.r_[1, np.zeros(40), tail / np.linalg.norm(tail)]
    return np.float32(scipy.signal.fftconvolve(samples, response)[: len(samples)])


def complex_noise(seed, frames, bins):
    return np.random.default_rng(seed).normal(size=(frames, bins, 2)).view(complex)[..., 0]


def plain_wpe(observed, taps, delay, iterations, floor):
    """One bin."""
    past = np.array([np.pad(observed, (delay + tap, 0))[: len(observed)] for tap in range(taps)])
    left = observed
    for _ in range(iterations):
        weighted = past / np.maximum(np.abs(left) ** 2, floor * np.max(np.abs(left) ** 2))
        left = observed - np.linalg.solve(weighted @ past.conj().T, weighted @ observed.conj()).conj() @ past
    return left


@given(
    seed=st.integers(0, 1000), taps=st.integers(1, 13), delay=st.integers(1, 15), iterations=st.integers(1, 3)
)
def test_wpe_equals_the_plain_formulas(seed, taps, delay, iterations):
    spectra = complex_noise(seed, 150, 18)
    expected = np.transpose([plain_wpe(column, taps, delay, iterations, 1e-4) for column in spectra.T])
    found = dereverberate(spectra, taps=taps, delay=delay, iterations=iterations, floor_db=-40)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_wpe_agrees_with_nara_wpe():
    nara = pytest.importorskip("nara_wpe.wpe")
    spectra = (
        Framer(make_grid(RATE, hops_per_frame=4)).analyse(in_room(speech(4), 0.5))[:, 5::12].astype(complex)
    )
    expected = nara.wpe_v8(spectra.T[:, None], taps=31, delay=3, iterations=3)[:, 0].T
    assert np.linalg.norm(dereverberate(spectra) - expected) < 1e-6 * np.linalg.norm(expected)


def test_wpe_undoes_a_known_echo():
    source = complex_noise(0, 2000, 2) * np.exp(np.random.default_rng(1).normal(size=(2000, 2)))
    echoed = scipy.signal.lfilter([1], [1, 0, 0, -0.5j, 0.3], source, 0)
    assert np.linalg.norm(
        dereverberate(echoed, taps=4, iterations=10, floor_db=-50) - source
    ) < 0.02 * np.linalg.norm(source)


@settings(max_examples=10)
@given(cut=st.integers(30, 170))
def test_wpe_carries_its_frames_and_statistics_across_blocks(cut):
    spectra, counted = complex_noise(0, 200, 3), np.ones(200, bool)
    predictor = Predictor(3, taps=5, delay=2, iterations=1, floor=1e-10, memory=1)
    predictor(spectra[:cut], counted[:cut], 5)
    expected = dereverberate(spectra, taps=5, delay=2, iterations=1)[cut:]
    np.testing.assert_allclose(predictor(spectra[cut:], counted[cut:], 5), expected, atol=1e-7)


def test_wpe_is_not_thrown_by_a_mute_or_a_short_clip():
    dry = speech(8)
    wet = in_room(dry, 0.6)
    muted = wet.copy()
    muted[3 * RATE : 4 * RATE] = 0
    out, whole = (unhiss.enhance(each, RATE, "wpe") for each in (muted, wet))
    assert not out[round(3.1 * RATE) : round(3.9 * RATE)].any()
    after = slice(5 * RATE, None)
    assert snr_db(dry[after], out[after]) > snr_db(dry[after], whole[after]) - 0.3
    assert snr_db(dry[:8000], unhiss.enhance(dry[:8000], RATE, "wpe")) > 15


@pytest.mark.parametrize("options", [{"taps": 0}, {"delay": 0}, {"iterations": 1.5}, {"floor_db": np.nan}])
def test_wpe_refuses_bad_settings_by_name(options):
    with pytest.raises(unhiss.InputError, match=next(iter(options))):
        dereverberate(complex_noise(0, 10, 2), **options)


@pytest.mark.parametrize(
    ("method", "options"),
    [("wpe", {}), ("late-reverb", {}), ("late-reverb", {"t60_s": 0.8}), ("envelope", {})],
)
def test_speech_in_a_room_gets_more_intelligible(method, options):
    pytest.importorskip("pystoi")
    dry = speech(5, voice="man")
    wet = in_room(dry, 0.8)
    assert (
        metrics.stoi(dry, unhiss.enhance(wet, RATE, method, **options), RATE)
        > metrics.stoi(dry, wet, RATE) + 0.01
    )


@pytest.mark.parametrize(("method", "least_db"), [("wpe", 0.25), ("late-reverb", 0.3)])
def test_real_speech_in_measured_rooms_improves(method, least_db, shared_audio):
    sentences = sorted((shared_audio / "eval/vbdemand/clean").iterdir())[::4][:28]
    gains = []
    for sentence, room in zip(sentences, itertools.cycle(sorted((shared_audio / "eval/rir").iterdir()))):
        dry, response = soundfile.read(sentence)[0], soxr.resample(*soundfile.read(room), RATE)
        wet = scipy.signal.fftconvolve(dry, response[np.abs(response).argmax() :])[: len(dry)]
        out = unhiss.enhance(wet, RATE, method)
        gains.append(metrics.fwsegsnr(dry, out, RATE) - metrics.fwsegsnr(dry, wet, RATE))
    assert np.mean(gains) > least_db and np.mean(np.array(gains) > 0) >= 0.75


def test_wpe_and_a_denoiser_run_in_turn():
    dry = speech(5, lead_s=0.3)
    noisy = with_noise(in_room(dry, 0.6), 20)
    both = unhiss.enhance(noisy, RATE, ["wpe", "statistical"])
    np.testing.assert_allclose(
        both, unhiss.enhance(unhiss.enhance(noisy, RATE, "wpe"), RATE, "statistical"), atol=1e-4
    )
    assert metrics.si_sdr(dry, both, RATE) > metrics.si_sdr(
        dry, unhiss.enhance(noisy, RATE, "statistical"), RATE
    )


def test_without_reverberation_time_it_is_plain_denoising():
    noisy, method = with_noise(speech(1), 10), LateReverb(t60_s=0)
    plain = unhiss.Spectral(noise=method.noise, snr=method.snr, gain=method.gain, max_attenuation_db=12)
    np.testing.assert_array_equal(unhiss.enhance(noisy, RATE, method), unhiss.enhance(noisy, RATE, plain))


def test_a_tail_goes_and_the_sound_before_it_stays():
    burst = np.pad(white(RATE // 20, seed=1), (8000, RATE))
    wet = in_room(burst, 0.6) + white(len(burst), 1e-5)
    wet, out = wet[8000:], unhiss.enhance(wet, RATE, "late-reverb", t60_s=0.6)[8000:]
    assert level_db(wet[:800]) - level_db(out[:800]) < 1
    assert level_db(wet[2400:6400]) - level_db(out[2400:6400]) > 3


@pytest.mark.parametrize("voice", ["woman", "man"])
@pytest.mark.parametrize("t60_s", [0, 0.3, 0.6, 1.0])
def test_the_reverberation_time_is_estimated(t60_s, voice):
    grid, dry = make_grid(RATE), speech(8, voice=voice)
    power, _ = measure(Framer(grid).analyse(with_noise(in_room(dry, t60_s) if t60_s else dry, 50)))
    noise = np.full_like(power, 1e-5 * dry.var() * grid.window_energy)
    assert DecayTime(grid)(power, noise)[-1] == pytest.approx(t60_s, rel=0.2, abs=0.1)


def test_the_envelope_filter_takes_its_depth_off_a_steady_tone():
    tone = np.float32(np.sin(2 * np.pi * np.arange(2 * RATE) * 1000 / RATE))
    for depth in (0, 0.25, 0.5):
        out = unhiss.enhance(tone, RATE, "envelope", depth=depth)
        assert level_db(out[-8000:-1000]) - level_db(tone) == pytest.approx(
            30 * np.log10(1 - depth), abs=0.05
        )


def test_a_silent_side_does_not_weaken_the_envelope_filter():
    wet = in_room(speech(1), 0.6)
    both = unhiss.enhance(np.c_[wet, 0 * wet], RATE, "envelope")
    np.testing.assert_allclose(both[:, 0], unhiss.enhance(wet, RATE, "envelope"), atol=1e-6)
