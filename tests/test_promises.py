"""What holds for every method. A method joins by being in the catalogue."""

import dataclasses
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import unhiss
from tests.signals import RATE, band, level_db, snr_db, speech, white, with_noise
from unhiss.engine.driver import Driver
from unhiss.engine.options import Options
from unhiss.engine.plan import make_plan

NOT_FOR_WHITE_NOISE = {"declip", "hum", "wpe", "envelope", "late-reverb"}
LEAST_GAIN_DB = {"ml": 1.5, "comb": 1.5}


@pytest.fixture(params=list(unhiss.methods()), scope="module")
def name(request):
    return request.param


@pytest.fixture(scope="module")
def info(name):
    return unhiss.methods()[name]


NOISY = with_noise(speech(1.0, lead_s=0.25), 10)


def assert_close(actual, expected, share_of_peak=1e-4):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=share_of_peak * np.abs(expected).max())


def test_is_described(info):
    assert len(info.summary) > 15 and len(info.citation) > 10


@pytest.mark.parametrize(
    ("dtype", "scale", "zero"), [("f8", 1, 0), ("i2", 2**15, 0), ("i4", 2**31, 0), ("u1", 2**7, 128)]
)
def test_type_is_kept_and_the_input_untouched(name, dtype, scale, zero):
    coarse = np.rint(NOISY[:8000] * 128) / 128
    audio = (coarse.astype(float) * scale + zero).astype(dtype)
    audio.flags.writeable = False
    out = unhiss.enhance(audio, RATE, name)
    assert out.dtype == audio.dtype and out.shape == audio.shape
    expected = unhiss.enhance(coarse, RATE, name)
    assert expected.dtype == np.float32
    np.testing.assert_allclose(
        (out.astype(float) - zero) / scale, expected, atol=1e-5 + (dtype != "f8") * 0.5 / scale
    )


@pytest.mark.parametrize("rate", [8000, 11025, 44100, 192000])
def test_any_rate_without_a_shift(name, rate):
    clean = speech(0.8, rate, lead_s=0.25)
    out = unhiss.enhance(with_noise(clean, 25), rate, name)
    assert out.shape == clean.shape
    match = np.fft.irfft(np.fft.rfft(out) * np.fft.rfft(clean).conj(), len(out))
    assert np.argmax(match) == 0
    assert abs(level_db(out) - level_db(clean)) < 4


def test_the_band_above_8_khz_is_kept(name):
    rate = 48000
    voice = speech(1.2, rate, lead_s=0.4)
    air = band(white(len(voice)), rate, 9000, 16000) * np.convolve(np.abs(voice), np.ones(480) / 480, "same")
    out = unhiss.enhance(with_noise(voice + air, 35), rate, name)
    assert abs(level_db(band(out, rate, 9000, 16000)) - level_db(air)) < 3


@pytest.mark.parametrize("length", [0, 1, 2, 255, 513])
def test_any_length(name, length):
    out = unhiss.enhance(NOISY[6000 : 6000 + length], RATE, name)
    assert out.shape == (length,) and np.isfinite(out).all()


@pytest.mark.parametrize("scale", [1e-4, 32768])
def test_any_level(name, scale):
    audio = np.concatenate([np.zeros(1000, np.float32), NOISY])
    assert_close(
        unhiss.enhance(audio * np.float32(scale), RATE, name) / scale, unhiss.enhance(audio, RATE, name), 2e-3
    )


def test_silence_gives_silence(name):
    assert not unhiss.enhance(np.zeros((4000, 2), np.float32), RATE, name).any()


def test_silence_after_sound_is_silent_again(name):
    audio = np.concatenate([NOISY, np.zeros(5 * RATE, np.float32)])
    assert np.abs(unhiss.enhance(audio, RATE, name)[-RATE:]).max() < 1e-6 * np.abs(NOISY).max()


def test_odd_signals_stay_finite_and_no_louder(name):
    t = np.arange(4000)
    parts = [
        t * 0 + 0.5,
        t == 2000,
        np.sin(t * np.pi / 8),
        np.sign(np.sin(t / 20)),
        (-1.0) ** t,
        white(4000, 1e-20),
    ]
    out = unhiss.enhance(np.concatenate(parts, dtype=np.float32), RATE, name)
    assert np.abs(out).max() < 3


@settings(max_examples=4)
@given(levels_db=st.lists(st.sampled_from([0, -60, -180]), min_size=12, max_size=12), click=st.booleans())
@example(levels_db=[-180] * 12, click=True)
def test_huge_jumps_in_level_stay_finite(name, levels_db, click):
    audio = white(12 * 256, 0.2) * np.repeat(10 ** (np.float32(levels_db) / 20), 256)
    audio[0] += click
    assert np.abs(unhiss.enhance(audio, RATE, name)).max() <= 3 * np.abs(audio).max()


def test_nan_is_refused_by_position(name):
    audio = NOISY.copy()
    audio[1234] = np.nan
    with pytest.raises(unhiss.InputError, match="1234"):
        unhiss.enhance(audio, RATE, name)


def test_strength_zero_returns_the_input(name):
    np.testing.assert_array_equal(unhiss.enhance(NOISY, RATE, name, max_attenuation_db=0), NOISY)


def test_strength_limits_the_attenuation(name):
    noise = white(RATE, 0.05)
    assert level_db(noise) - level_db(unhiss.enhance(noise, RATE, name, max_attenuation_db=6)) < 6.1


@pytest.mark.parametrize("strength_db", [6, 12])
@pytest.mark.parametrize("before", [[], ["hum"]], ids=["alone", "after an idle hum"])
def test_steady_noise_falls_by_the_strength_or_by_all_that_can_be_removed(name, before, strength_db):
    noise = white(4 * RATE, 0.05)

    def drop_db(strength_db):
        out = unhiss.enhance(noise, RATE, [*before, name], max_attenuation_db=strength_db)
        return level_db(noise[-2 * RATE :]) - level_db(out[-2 * RATE :])

    # These leave peaks of noise above the floor of their gain, as in their papers.
    short_db = 2.5 if name in ("spectral-subtraction", "ml", "iterative-wiener") and not before else 1
    assert -short_db < drop_db(strength_db) - min(strength_db, drop_db(60)) < 1


@settings(max_examples=3)
@given(sizes=st.lists(st.integers(0, 3000), min_size=4, max_size=12), rate=st.sampled_from([16000, 44100]))
def test_a_stream_gives_the_same_samples_or_refuses(name, info, sizes, rate):
    if not info.causal:
        with pytest.raises(unhiss.InputError, match=name):
            unhiss.Stream(rate, method=name)
        return
    audio = with_noise(speech(0.7, rate), 10)
    audio[5000:7000] = 0
    stream = unhiss.Stream(rate, method=name)
    assert stream.latency <= 0.032 * rate
    blocks = np.split(audio, np.cumsum([1, 0, 1, *sizes]))
    outs = [stream.process(block) for block in blocks]
    assert [len(out) for out in outs] == [len(block) for block in blocks]
    assert_close(np.concatenate([*outs, stream.flush()])[stream.latency :], unhiss.enhance(audio, rate, name))


def test_memory_does_not_grow(name):
    driver = Driver(make_plan(Options(method=name)), 8000, 1)
    block = with_noise(speech(1, 8000))[None]

    def held_after(seconds):
        for _ in range(seconds):
            driver.push(block)
        return tracemalloc.get_traced_memory()[0]

    span = 2 + 2 * driver.latency // 8000
    held_after(1)
    tracemalloc.start()
    try:
        early = max(held_after(1) for _ in range(span + 1))
        late = min(held_after(3 if i == 0 else 1) for i in range(span))
    finally:
        tracemalloc.stop()
    assert late - early < block.nbytes


@pytest.mark.parametrize("voice", ["woman", "man"])
@pytest.mark.parametrize("silence", [0, 5000])
def test_the_first_word_is_kept(name, voice, silence):
    clean = speech(1.2, voice=voice)
    out = unhiss.enhance(np.pad(with_noise(clean, 20), (silence, 0)), RATE, name)[silence:]
    word = slice(0, round(0.3 * RATE))
    assert abs(level_db(out[word]) - level_db(clean[word])) < 3


@pytest.mark.parametrize("method", ["statistical", "neural", "neural-offline"])
@pytest.mark.parametrize("before_s", [0, 2])
def test_noise_reduction_is_back_soon_after_a_mute(method, before_s):
    audio = np.concatenate(
        [white(before_s * RATE, 0.02), np.zeros(60 * RATE, np.float32), white(3 * RATE, 0.02, 1)]
    )
    out = unhiss.enhance(audio, RATE, method)
    assert level_db(audio[-RATE:]) - level_db(out[-RATE:]) > 12


def test_stereo_stays_put(name):
    left = NOISY[:10000]
    out = unhiss.enhance(np.stack([left, -0.01 * left], 1), RATE, name)
    assert_close(-100 * out[:, 1], out[:, 0], 2e-3)
    assert_close(out[:, 0], unhiss.enhance(left, RATE, name), 2e-3)


def test_channels_can_be_treated_alone(name):
    pair = np.stack([NOISY[:8000], white(8000, 0.02)])
    out = unhiss.enhance(pair, RATE, name, channel_axis=0, independent_channels=True)
    for side, samples in zip(out, pair, strict=True):
        assert_close(side, unhiss.enhance(samples, RATE, name))


def test_plays_well(name, info):
    method = info.settings()
    with pytest.raises(dataclasses.FrozenInstanceError):
        setattr(method, dataclasses.fields(method)[0].name, None)
    expected = unhiss.enhance(NOISY[:8000], RATE, method)
    copy = pickle.loads(pickle.dumps(method))
    assert copy == method and hash(copy) == hash(method)
    with ThreadPoolExecutor(2) as pool:
        for out in pool.map(lambda _: unhiss.enhance(NOISY[:8000], RATE, copy), range(2)):
            np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("denoiser", sorted(set(unhiss.methods()) - NOT_FOR_WHITE_NOISE))
@pytest.mark.parametrize("voice", ["woman", "man"])
def test_white_noise_is_reduced(denoiser, voice):
    clean = speech(4, voice=voice, lead_s=0.3)
    out = unhiss.enhance(with_noise(clean, 5), RATE, denoiser)
    assert snr_db(clean, out) - 5 >= LEAST_GAIN_DB.get(denoiser, 4)
