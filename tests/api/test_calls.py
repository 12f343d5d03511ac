"""What a voice agent needs of a stream."""

import numpy as np
import pytest
import scipy.signal
import soxr
from hypothesis import given
from hypothesis import strategies as st

import unhiss
from tests.neural.test_methods import clatter
from tests.neural.voices import kept_db
from tests.signals import RATE, at_level, level_db, speech, white, with_noise
from unhiss.audio import pcm

ROWS, COLUMNS = (697, 770, 852, 941), (1209, 1336, 1477, 1633)


def live(audio, rate=RATE, **options):
    """The output in step with the input, and the gate after each 10 ms, in step with that output."""
    stream, out, gate = unhiss.Stream(rate, **options), [], []
    for block in audio.astype(np.float32).reshape(-1, rate // 100):
        out.append(stream.process(block))
        gate.append(stream.is_speaking)
    return np.concatenate([*out, stream.flush()])[stream.latency :], np.array(gate[3:])


@given(
    st.sampled_from(["mulaw", "alaw", "s16le", "s24le", "f32le"]), st.lists(st.integers(0, 999), max_size=6)
)
def test_bytes_in_any_pieces_give_the_bytes_of_the_array(name, cuts):
    encoding, stream = pcm.named(name), unhiss.Stream(8000, 2, "statistical", encoding=name)
    data = encoding.encode(with_noise(np.stack([speech(0.3, 8000)] * 2, 1))).tobytes()
    edges = [0, *np.cumsum(cuts, dtype=int), len(data) + 6000]
    out = b"".join(stream.process(data[start:stop]) for start, stop in zip(edges, edges[1:])) + stream.flush()  # noqa: B905, RUF007
    expected = unhiss.enhance(encoding.decode(data).reshape(-1, 2), 8000, "statistical")
    np.testing.assert_allclose(
        encoding.decode(out).reshape(-1, 2)[stream.latency :], expected, rtol=0.04, atol=1e-3
    )


def test_bytes_and_arrays_are_not_mistaken_for_each_other():
    with pytest.raises(unhiss.InputError, match="encoding="):
        unhiss.Stream(8000).process(bytes(160))
    with pytest.raises(unhiss.InputError, match="takes bytes"):
        unhiss.Stream(8000, encoding="mulaw").process(np.zeros(160, np.uint8))


@pytest.mark.parametrize("method", ["neural", "statistical", "dct"])
@pytest.mark.parametrize("first_db", [None, 0, 6])
def test_the_strength_changes_mid_call_at_once_and_with_no_click(method, first_db):
    stream, rumble = unhiss.Stream(RATE, method=method, max_attenuation_db=first_db), white(6 * RATE, 0.01)
    outs = [stream.process(rumble[: 3 * RATE])]
    for second, strength_db in enumerate([10, 3, 0], 3):
        stream.max_attenuation_db = strength_db
        outs.append(stream.process(rumble[second * RATE :][:RATE]))
        assert level_db(rumble) - level_db(outs[-1][RATE // 8 :]) == pytest.approx(strength_db, abs=1.2)
    assert np.abs(np.concatenate(outs)).max() < 1.1 * np.abs(rumble).max()


def test_a_wrong_attribute_or_value_is_an_error():
    stream = unhiss.Stream(RATE)
    for name in "max_attenuation", "rate", "is_speaking":
        with pytest.raises(AttributeError):
            setattr(stream, name, 12)
    for name in "max_attenuation_db", "hold_ms":
        with pytest.raises(unhiss.InputError, match=name):
            setattr(stream, name, -1)


@pytest.mark.parametrize(("rate", "method"), [(8000, None), (48000, None), (16000, "statistical")])
def test_the_gate_opens_for_speech_at_once_and_holds_as_long_as_told(rate, method):
    clean = at_level(np.pad(speech(1.5, rate), 2 * rate), 0.05)
    noisy = clean + white(len(clean), 0.005) + at_level(clatter(5.5, rate), 0.01)
    brief, long = (live(noisy, rate, method=method, hold_ms=hold_ms)[1] for hold_ms in (200, 900))
    assert brief[:190].mean() < 0.03 and brief[206:340].mean() > 0.97 and brief[400:].mean() < 0.03
    assert long[340:425].all() and not long[470:].any()


def digits(rate, tone_s, twist_db=0.0, detuning=1.0):
    time, parts = np.arange(round(tone_s * rate)) / rate, [np.zeros(rate)]
    for row in ROWS:
        for column in COLUMNS:
            low, high = (np.sin(2 * np.pi * detuning * hertz * time) for hertz in (row, column))
            parts += [0.1 * (low + high * 10 ** (twist_db / 20)), np.zeros(round(0.0613 * rate))]
    return parts


@pytest.mark.parametrize("method", ["neural", "neural-offline"])
@pytest.mark.parametrize(
    ("rate", "tone_s", "twist_db", "detuning"),
    [(8000, 0.04, 0, 1), (8000, 0.1, -7, 1.014), (16000, 0.04, 4, 0.986), (44100, 0.5, 0, 1)],
)
def test_key_tones_pass_and_still_decode(method, rate, tone_s, twist_db, detuning):
    parts = digits(rate, tone_s, twist_db, detuning)
    noisy = np.concatenate(parts) + white(sum(map(len, parts)), 0.003)
    outs = np.split(unhiss.enhance(noisy, rate, method, music="remove"), np.cumsum(list(map(len, parts))))
    for number, (tone, out) in enumerate(zip(parts[1::2], outs[1::2], strict=False)):
        spectrum = np.abs(np.fft.rfft(out, rate))
        heard = [
            np.argmax([spectrum[round(hertz * detuning)] for hertz in group]) for group in (ROWS, COLUMNS)
        ]
        assert kept_db(tone, out) > -2 and tuple(heard) == divmod(number, 4)


@pytest.mark.parametrize("pitches", [[1000], [697], [853, 960], [440, 480], [1000, 1400], [2900]])
def test_beeps_and_alarms_are_still_removed(pitches):
    time = np.arange(4 * RATE) / RATE
    beeps = 0.05 * sum(np.sin(2 * np.pi * hertz * time) for hertz in pitches) * (time % 0.5 > 0.3)
    assert level_db(live(beeps + white(len(time), 0.002))[0]) < level_db(beeps) - 15


def far_talker(seconds):
    tail = white(RATE // 2, seed=7) * 10 ** (-3 * np.arange(RATE // 2) / (0.5 * RATE))
    room = np.r_[1, np.zeros(60), 1.5 * tail / np.linalg.norm(tail)]
    return scipy.signal.fftconvolve(speech(seconds, voice="man"), room)[: round(seconds * RATE)]


@pytest.mark.parametrize("rate", [8000, 16000])
def test_nearest_removes_a_far_talker_also_after_a_long_silence_and_the_gate_follows_the_caller(rate):
    caller = np.r_[turn := at_level(speech(4), 0.1), np.zeros(34 * RATE), turn]
    far = at_level(far_talker(42), 0.1 * 10 ** (-15 / 20))
    caller, mixed = (
        soxr.resample(each, RATE, rate) for each in (caller, caller + far + white(len(far), 0.001))
    )
    out, gate = live(mixed, rate, voices="nearest")
    for start_s, stop_s in (4.5, 10), (34, 38):
        pause = slice(round(start_s * rate), stop_s * rate)
        assert level_db(mixed[pause]) - level_db(out[pause]) > 15
    for spoken in slice(4 * rate), slice(38 * rate, None):
        assert kept_db(caller[spoken], out[spoken]) > -1.5
    assert gate[450:3790].mean() < 0.03 and gate[3810:].mean() > 0.85
    assert level_db(live(mixed, rate)[0][pause]) > level_db(mixed[pause]) - 10


@pytest.mark.parametrize(
    "caller",
    [
        at_level(speech(6), 0.002),
        at_level(far_talker(6), 0.1),
        np.r_[at_level(speech(3), 0.1), at_level(speech(3), 0.032)],
    ],
    ids=["quiet", "speakerphone", "drops their voice"],
)
def test_nearest_keeps_a_caller_who_is_alone(caller):
    noisy = caller + white(len(caller), 0.02 * caller[-RATE:].std())
    nearest, everyone = (
        unhiss.enhance(noisy, RATE, "neural", voices=voices)[3 * RATE :] for voices in ("nearest", "all")
    )
    assert level_db(nearest) > level_db(everyone) - 1.5
