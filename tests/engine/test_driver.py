import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unhiss
from tests.signals import RATE, band, level_db, snr_db, speech, white, with_noise
from unhiss.base.samples import from_float
from unhiss.engine.driver import Driver
from unhiss.engine.options import Options
from unhiss.engine.plan import make_plan
from unhiss.framing import Delay
from unhiss.method import Method


class Late(Method):
    """Scales and delays, and insists on whole hops."""

    hop: int = 7
    delay: int = 11
    factor: float = 1.0

    def start(self, rate):
        wait, method = Delay(self.delay), self

        class State:
            hop, delay = method.hop, method.delay

            def process(self, block):
                assert len(block) and len(block) % self.hop == 0
                assert block.dtype == np.float32 and block.flags.c_contiguous
                return method.factor * wait(block)

        return State()


LATE = st.builds(Late, hop=st.integers(1, 50), delay=st.integers(0, 120))


@given(
    st.lists(LATE, min_size=1, max_size=3),
    st.lists(st.integers(0, 200), min_size=1, max_size=8),
    st.integers(1, 3),
)
def test_any_blocks_come_back_whole_and_in_time(methods, sizes, channels):
    audio = white((channels, sum(sizes)))
    driver = Driver(make_plan(Options.of(methods, max_attenuation_db=6)), RATE, channels)
    outs, pushed = [], 0
    for block in np.split(audio, np.cumsum(sizes[:-1]), axis=1):
        outs.append(driver.push(block))
        pushed += block.shape[1]
        assert sum(out.shape[1] for out in outs) >= pushed - driver.latency
    np.testing.assert_array_equal(np.concatenate([*outs, driver.finish()], axis=1), audio)


def test_a_huge_block_is_cut_up():
    audio = white((1, 100_000))
    driver = Driver(make_plan(Options.of(Late())), RATE, 1)
    np.testing.assert_array_equal(np.concatenate([driver.push(audio), driver.finish()], axis=1), audio)


def test_strength_mixes_the_input_back_in():
    audio = white(1000)
    np.testing.assert_allclose(
        unhiss.enhance(audio, RATE, Late(factor=0), max_attenuation_db=20), audio / 10, atol=1e-6
    )


def test_strength_floors_a_gain():
    audio, mute = white(4000), unhiss.Spectral(gain=lambda xi, gamma: 0 * xi)
    np.testing.assert_allclose(
        unhiss.enhance(audio, RATE, mute, max_attenuation_db=40), audio / 100, atol=1e-6
    )


def test_methods_run_in_turn():
    audio = with_noise(speech(1))
    in_turn = unhiss.enhance(unhiss.enhance(audio, RATE, "wiener"), RATE, "statistical")
    np.testing.assert_allclose(unhiss.enhance(audio, RATE, ["wiener", "statistical"]), in_turn, atol=1e-5)


@pytest.mark.parametrize("dtype", ["f8", "i4", ">i2"])
def test_strength_zero_is_exact_in_every_type(dtype):
    audio = from_float(np.random.default_rng(0).uniform(-1, 1, (999, 2)), dtype)
    np.testing.assert_array_equal(
        unhiss.enhance(audio, RATE, "statistical", max_attenuation_db=0), audio, strict=True
    )


@pytest.mark.parametrize(
    ("dtype", "low", "high"), [("i2", -(2**15), 2**15 - 1), ("i4", -(2**31), 2**31 - 1), ("u1", 0, 255)]
)
def test_integers_saturate(dtype, low, high):
    assert unhiss.enhance(np.array([low, high], dtype), RATE, Late(factor=3)).tolist() == [low, high]


@pytest.mark.parametrize(
    ("audio", "rate", "options", "cause"),
    [
        (np.zeros((2, 48000)), RATE, {}, "channel_axis=0"),
        (np.zeros((48000, 2)), RATE, {"channel_axis": 0}, "channel_axis=1"),
        (np.zeros((4, 2, 2)), RATE, {}, "shape"),
        (np.zeros(9, np.int64), RATE, {}, "int64"),
        (np.zeros(9, complex), RATE, {}, "complex"),
        ("talk.wav", RATE, {}, "enhance_file"),
        (np.zeros(9), 7999, {}, "7999"),
        (np.zeros(9), 16000.5, {}, "whole number"),
        (np.zeros(9), None, {}, "rate"),
        (np.array([[0, 0], [0, np.inf]]), RATE, {}, "sample 1 of channel 1"),
        (np.array([0, 1e200]), RATE, {}, "sample 1"),
        (np.zeros(9), RATE, {"max_attenuation_db": -3}, "max_attenuation_db"),
        (np.zeros(9), RATE, {"max_attenuation_db": float("nan")}, "max_attenuation_db"),
        (np.zeros(9), RATE, {"method": "weiner"}, "did you mean wiener"),
        (np.zeros(9), RATE, {"method": []}, "empty"),
        (np.zeros(9), RATE, {"strength": 3}, "no setting 'strength'"),
        (np.zeros(9), RATE, {"method": "neural", "noise": white(RATE)}, "cannot use a noise sample"),
        (np.zeros(9), RATE, {"method": "neural", "latency_ms": 8}, "latency_ms"),
        (np.zeros(9), RATE, {"latency_ms": 4}, "from 8 to 32"),
        (np.zeros(9), RATE, {"noise": np.zeros(RATE)}, "digital silence"),
        (np.zeros(9), RATE, {"noise": white(100)}, "at least"),
        (np.zeros(9), RATE, {"noise": np.full(RATE, np.nan)}, "noise sample"),
    ],
)
def test_bad_input_names_its_cause(audio, rate, options, cause):
    with pytest.raises(unhiss.InputError, match=cause):
        unhiss.enhance(audio, rate, **options)


def test_a_refused_block_leaves_a_stream_untouched():
    audio = with_noise(speech(1))
    stream = unhiss.Stream(RATE)
    first = stream.process(audio[:5000])
    with pytest.raises(unhiss.InputError, match="5003"):
        stream.process(np.array([0, 0, 0, np.nan], np.float32))
    out = np.concatenate([first, stream.process(audio[5000:]), stream.flush()])
    np.testing.assert_allclose(out[stream.latency :], unhiss.enhance(audio, RATE, "neural"), atol=1e-4)
    np.testing.assert_array_equal(stream.process(audio[:5000]), first)


@pytest.mark.parametrize("rate", [8000, 44100])
@pytest.mark.parametrize("milliseconds", [8, 20])
def test_low_delay(rate, milliseconds):
    assert (
        milliseconds - 0.5
        < 1000 * unhiss.Stream(rate, latency_ms=milliseconds).latency / rate
        <= milliseconds
    )
    clean = speech(3, rate, lead_s=0.3)
    assert snr_db(clean, unhiss.enhance(with_noise(clean, 5), rate, latency_ms=milliseconds)) > 9


@pytest.mark.parametrize("sample_rate", [8000, 16000, 48000])
def test_a_noise_sample_at_any_rate_keeps_a_held_tone(sample_rate):
    tone = 0.1 * np.sin(2 * np.pi * 440 * np.arange(6 * RATE) / RATE).astype(np.float32)
    # The same power per Hz as the recording's noise.
    sample = unhiss.noise.Sample.of(
        white(sample_rate, 0.01 * np.sqrt(sample_rate / RATE), seed=1), sample_rate
    )
    out = unhiss.enhance(tone + white(len(tone), 0.01), RATE, noise=sample)[-RATE:]
    assert abs(level_db(band(out, RATE, 400, 480)) - level_db(tone)) < 0.5
    for low, high in ((1000, 3500), (4500, 7000)):
        assert level_db(band(out, RATE, low, high)) < level_db(band(white(RATE, 0.01), RATE, low, high)) - 10


def test_each_side_uses_its_own_side_of_a_noise_sample():
    levels = np.float32([[1], [0.01]])
    voice = speech(1)
    audio = (voice + white(RATE, 0.005)) * levels
    sample = white((2, RATE), 0.005, seed=1) * levels
    out = unhiss.enhance(audio, RATE, noise=sample, channel_axis=0, independent_channels=True)
    assert snr_db(voice, 100 * out[1]) > 20


@pytest.mark.parametrize("method", ["statistical", "neural", "neural-offline"])
def test_noise_reduction_is_back_soon_after_a_mute_with_dither(method):
    audio = np.concatenate([white(2 * RATE, 0.02), white(5 * RATE, 2e-5, 1), white(3 * RATE, 0.02, 2)])
    out = unhiss.enhance(audio, RATE, method)
    assert level_db(audio[-RATE:]) - level_db(out[-RATE:]) > 10


def test_a_long_phrase_in_a_silent_room_is_not_relearned_as_noise():
    t = np.arange(2 * RATE) / RATE
    phase = 2 * np.pi * np.cumsum(120 + 2 * np.sin(2 * np.pi * 5 * t)) / RATE
    note = 0.1 * sum(np.sin(k * phase) / k for k in range(1, 40)).astype(np.float32)
    unbroken = sum(np.roll(speech(2, voice="man"), shift) for shift in (0, 2000, 5000))
    for sound in (note, unbroken):
        out = unhiss.enhance(np.concatenate([white(RATE, 1e-5), sound]), RATE, "statistical")
        assert level_db(out[-RATE // 2 :]) > level_db(sound[-RATE // 2 :]) - 2


def test_a_noise_array_has_the_layout_of_the_stream():
    audio, sample = white((2, 4000), 0.01), white((2, RATE), 0.01, seed=1)
    across = unhiss.Stream(RATE, 2, noise=sample, channel_axis=0).process(audio)
    np.testing.assert_array_equal(across.T, unhiss.Stream(RATE, 2, noise=sample.T).process(audio.T))
