import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import unhiss
from tests.audio.tools import ffmpeg
from tests.signals import RATE, snr_db, speech, tune, white, with_noise
from unhiss.audio import pcm


def clip(clean, share=0.02):
    level = np.quantile(np.abs(clean), 1 - share)
    return (clean / level).astype(np.float32), np.clip(clean / level, -1, 1).astype(np.float32)


@pytest.mark.parametrize("rate", [16000, 48000])
def test_the_error_falls_by_8_db_and_by_as_much_as_with_adeclip(tmp_path, rate):
    gains = []
    for voice in "woman", "man":
        clean, clipped = clip(with_noise(speech(3, rate, voice), 50))
        soundfile.write(tmp_path / "a.wav", clipped, rate, "FLOAT")
        ours = snr_db(clean, unhiss.enhance(clipped, rate, "declip"))
        assert ours >= snr_db(
            clean, np.frombuffer(ffmpeg("-i", tmp_path / "a.wav", "-af adeclip -f f32le -"), "f4")
        )
        gains.append(ours - snr_db(clean, clipped))
    assert np.mean(gains) > 8


def test_clipping_at_any_level_and_on_one_side_is_found_through_dither():
    clean, _ = clip(speech(3))
    stored = np.round(0.3 * 32768 * np.minimum(clean, 0.9) + white(len(clean), 0.4)).astype(np.int16)
    out = unhiss.enhance(stored, RATE, "declip")
    assert snr_db(0.3 * 32768 * clean, out) > snr_db(0.3 * 32768 * clean, stored) + 8


@given(
    st.sampled_from(["speech", "tune", "tone", "square", "noise"]),
    st.sampled_from([8000, 48000]),
    st.sampled_from(["f32le", "s16le", "u8", "mulaw"]),
    st.floats(0.001, 0.9),
)
def test_unclipped_audio_comes_back_as_it_was(kind, rate, encoding, peak):
    tone = np.sin(2 * np.pi * 50 * np.arange(rate) / rate)
    sound = {
        "speech": speech(1, rate),
        "tune": tune(1, rate),
        "tone": tone,
        "square": np.sign(tone),
        "noise": white(rate),
    }[kind]
    stored = pcm.named(encoding).decode(
        pcm.named(encoding).encode(peak * sound / np.abs(sound).max()).tobytes()
    )
    np.testing.assert_array_equal(unhiss.enhance(stored, rate, "declip"), stored)


def test_a_gentle_strength_does_not_undo_the_repair():
    _, clipped = clip(speech(2))
    gentle = unhiss.enhance(clipped, RATE, ["declip", "statistical"], max_attenuation_db=0.01)
    assert snr_db(unhiss.enhance(clipped, RATE, "declip"), gentle) > 50


def test_a_clipped_chord_is_rebuilt_almost_exactly():
    time = np.arange(RATE) / RATE
    clean, clipped = clip(
        sum(np.sin(2 * np.pi * hertz * time) for hertz in (220, 277.2, 329.6)) * np.hanning(RATE), 0.05
    )
    assert snr_db(clean, unhiss.enhance(clipped, RATE, "declip")) > snr_db(clean, clipped) + 25


def test_real_speech_gains_8_db(shared_audio):
    paths = sorted((shared_audio / "eval/vbdemand/clean").iterdir())[::6]
    pairs = [clip(soundfile.read(path)[0]) for path in paths]
    assert np.mean([snr_db(x, unhiss.enhance(y, RATE, "declip")) - snr_db(x, y) for x, y in pairs]) > 8
