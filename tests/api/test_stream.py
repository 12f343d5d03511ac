"""Switching and speech probability. What a stream promises for every method is in test_promises.py."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unhiss
from tests.signals import RATE, speech, white, with_noise
from unhiss.engine.blending import FADE_S

NOISY = with_noise(speech(1.0))


def run(stream, audio, size=320):
    return np.concatenate([stream.process(audio[at : at + size]) for at in range(0, len(audio), size)])


@given(st.lists(st.tuples(st.integers(0, 900), st.booleans()), max_size=14))
def test_switches_fade_between_input_and_output_of_the_same_moment(blocks):
    stream, out, at = unhiss.Stream(RATE, method="statistical"), [], 400
    out.append(stream.process(NOISY[:at]))
    share = [0.0] * at
    for length, enabled in blocks:
        stream.enabled = enabled
        out.append(stream.process(NOISY[at : at + length]))
        at += length
        for _ in range(length):
            share.append(min(max(share[-1] + (-1 if enabled else 1) / (FADE_S * RATE), 0), 1))
    got = np.concatenate([*out, stream.flush()])[stream.latency :]
    wet = unhiss.enhance(NOISY[:at], RATE, "statistical")
    np.testing.assert_allclose(got, wet + np.array(share) * (NOISY[:at] - wet), atol=1e-4)


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.float64])
def test_a_stream_that_is_off_gives_its_input_exactly_also_after_a_flush(dtype):
    audio = (
        np.random.default_rng(0).uniform(-1, 1, (2000, 2)) * (2**30 if dtype is np.int32 else 2**14)
    ).astype(dtype)
    stream = unhiss.Stream(RATE, 2, "statistical")
    stream.enabled = False
    for _ in range(2):
        out = np.concatenate([run(stream, audio), stream.flush()])
        assert np.array_equal(out[stream.latency :], audio)
        assert stream.enabled is False


def test_a_refused_block_leaves_a_fade_where_it_was():
    streams = [unhiss.Stream(RATE, method="statistical") for _ in range(2)]
    for stream in streams:
        stream.process(NOISY[:1000])
        stream.enabled = False
    with pytest.raises(unhiss.InputError):
        streams[0].process(np.full(100, np.nan))
    assert np.array_equal(*(stream.process(NOISY[1000:3000]) for stream in streams))


def test_warming_up_leaves_no_trace():
    warm, cold = (unhiss.Stream(RATE, method="statistical") for _ in range(2))
    warm.warm_up()
    assert warm.speech_probability == 0
    assert np.array_equal(run(warm, NOISY), run(cold, NOISY))


@pytest.mark.parametrize(
    ("rate", "options"),
    [
        (16000, {"method": "neural"}),
        (8000, {"method": "neural"}),
        (48000, {"method": "neural", "max_attenuation_db": 3}),
        (16000, {"method": "statistical"}),
        (48000, {"method": "statistical", "latency_ms": 8}),
        (16000, {"method": "statistical", "max_attenuation_db": 0}),
        (16000, {"method": unhiss.Spectral(gain=lambda xi, gamma: np.ones_like(xi))}),
    ],
)
def test_speech_probability_tells_speech_from_noise(rate, options):
    clean, size = speech(3, rate, lead_s=1.5), rate // 50
    stream, verdicts = unhiss.Stream(rate, **options), []
    for block in with_noise(clean, 10).reshape(-1, size):
        stream.process(block)
        verdicts.append(stream.speech_probability)
    # The newest frame is centred 16 to 32 ms back, which is in the block before.
    verdicts, levels = np.array(verdicts[1:]), clean.reshape(-1, size).std(1)[:-1]
    assert np.all((verdicts >= 0) & (verdicts <= 1))
    assert np.mean(verdicts[25:74] < 0.5) > 0.9
    assert np.mean(verdicts[levels > 0.3 * levels.max()] > 0.5) > 0.9


@pytest.mark.parametrize("method", ["statistical", unhiss.Spectral()])
def test_speech_probability_does_not_depend_on_earlier_reads_or_a_reused_buffer(method):
    audio = with_noise(speech(1.2, lead_s=1.0), 10)
    often, once, buffer = (
        unhiss.Stream(RATE, method=method),
        unhiss.Stream(RATE, method=method),
        np.empty(320, "f4"),
    )
    for block in audio.reshape(-1, 320):
        often.process(block)
        latest = often.speech_probability
        buffer[:] = block
        once.process(buffer)
    assert once.speech_probability == pytest.approx(latest, abs=1e-3)
    assert latest > 0.5
    once.process(np.zeros(2000, np.float32))
    assert once.speech_probability < 0.01


def test_speech_on_either_channel_counts():
    audio = white((RATE + 3200, 2), 0.003)
    audio[:, 1] += speech(1.2, lead_s=1.0)
    stream = unhiss.Stream(RATE, 2, "statistical")
    stream.process(audio)
    assert stream.speech_probability > 0.5


def test_unread_input_does_not_pile_up():
    stream, second = unhiss.Stream(RATE, method=unhiss.Spectral()), white(RATE)
    stream.process(second)
    tracemalloc.start()
    for _ in range(40):
        stream.process(second)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 15 * second.nbytes
