import numpy as np
import pytest

import unhiss
from tests.signals import RATE, at_level, level_db, snr_db, speech, white
from unhiss.waveform.hum.whittaker import likeliest, smooth


def hum(seconds, hertz, harmonics=range(1, 11), rate=RATE, level=0.03, swing_hz=0.2, period_s=8):
    """Its fundamental swings, and so does its level, by a tenth."""
    t = np.arange(round(seconds * rate)) / rate
    phase = 2 * np.pi * np.cumsum(hertz + swing_hz * np.sin(2 * np.pi * t / period_s)) / rate
    wave = sum(np.sin(k * phase + k * k) / k for k in harmonics)
    return (level * wave * (1 + 0.1 * np.sin(t / 2))).astype(np.float32)


@pytest.mark.parametrize(
    ("hertz", "harmonics", "rate", "voice"),
    [
        (50, range(1, 11), 16000, "man"),
        (60, range(1, 40, 2), 44100, "woman"),
        (50.6, range(2, 30, 2), 8000, "woman"),
        (59.5, [1], 11025, "man"),
    ],
)
def test_drifting_hum_falls_by_30_db_and_the_speech_stays(hertz, harmonics, rate, voice):
    clean, noise = speech(6, rate, voice), hum(6, hertz, harmonics, rate, 0.06)
    out = unhiss.enhance(clean + noise, rate, "hum")
    # Whatever differs from the speech counts as hum, from the first sample to the last.
    assert level_db(noise) - level_db(out - clean) > 30
    assert abs(20 * np.log10(out @ clean / (clean @ clean))) < 0.1


@pytest.mark.parametrize(("swing_hz", "period_s", "swell"), [(0.5, 4, 0), (0.05, 20, 0.3)])
def test_weak_hum_falls_by_30_db_though_it_moves_fast(swing_hz, period_s, swell):
    clean, noise = speech(6, voice="man"), hum(6, 50, range(1, 21), swing_hz=swing_hz, period_s=period_s)
    noise *= 1 + swell * np.sin(1.3 * np.arange(len(noise)) / RATE)
    noise *= 10 ** ((level_db(clean) - level_db(noise) - 20) / 20)
    assert level_db(noise) - level_db(unhiss.enhance(clean + noise, RATE, "hum") - clean) > 30


@pytest.mark.parametrize(
    "after", [np.zeros(3 * RATE), hum(4, 50)[1077:], hum(3, 60)], ids=["stops", "jumps", "other mains"]
)
def test_hum_is_removed_on_both_sides_of_an_edit(after):
    edit, near = round(2.7 * RATE), round(0.06 * RATE)
    noise = np.r_[hum(2.7, 50), after]
    hiss = white(len(noise), 0.001)
    left = unhiss.enhance(hiss + noise, RATE, "hum") - hiss
    for side in left[: edit - near], left[edit + near :]:
        assert level_db(side) < level_db(noise[:edit]) - 30


def test_hum_that_starts_under_speech_is_removed_from_there():
    clean, noise = speech(8), hum(8, 50, range(1, 21), level=0.06, swing_hz=0.1)
    noise[: round(4.7 * RATE)] = 0
    left = unhiss.enhance(clean + noise, RATE, "hum") - clean
    assert not left[: round(4.6 * RATE)].any()
    assert level_db(left[5 * RATE : 6 * RATE]) < level_db(noise[5 * RATE :]) - 30


def test_a_dimmers_buzz_is_followed_up_the_spectrum():
    buzz = sum(k * hum(2, 50, [k], 32000, 0.001, swing_hz=0.05) for k in range(1, 250, 2))
    hiss = white(len(buzz), 0.0003)
    assert level_db(buzz) - level_db(unhiss.enhance(hiss + buzz, 32000, "hum") - hiss) > 30


@pytest.mark.parametrize("hertz", [300, 392, 1000])
def test_a_held_note_on_a_harmonic_stays(hertz):
    note = sum(0.1 * np.sin(2 * np.pi * k * hertz * np.arange(2 * RATE) / RATE) / k for k in range(1, 5))
    audio = note + white(len(note), 0.003)
    assert snr_db(audio, unhiss.enhance(audio, RATE, "hum")) > 100


def test_a_syllable_near_a_harmonic_stays():
    syllable = speech(1, voice="man")[6400:12800]
    assert np.array_equal(unhiss.enhance(syllable, RATE, "hum"), syllable)


def test_hum_is_found_under_hiss_and_the_hiss_stays():
    rest, noise = speech(5) + white(5 * RATE, 0.003), hum(5, 60)
    assert level_db(noise) - level_db(unhiss.enhance(rest + noise, RATE, "hum") - rest) > 30


@pytest.mark.parametrize("audio", [speech(3), speech(0.6, voice="man"), white(3 * RATE)])
def test_sound_without_hum_stays(audio):
    assert snr_db(audio, unhiss.enhance(audio, RATE, "hum")) > 35


def test_a_mute_stays_silent():
    audio = hum(4, 50)
    audio[20000:30000] = 0
    out = unhiss.enhance(audio, RATE, "hum")
    assert not out[20000:30000].any()
    assert level_db(audio) - level_db(out) > 30


def test_hum_is_not_added_before_it_is_switched_on():
    hiss, noise = white(6 * RATE, 0.001), hum(6, 50)
    noise[: 3 * RATE] = 0
    left = unhiss.enhance(hiss + noise, RATE, "hum") - hiss
    assert level_db(left[: round(2.9 * RATE)]) < level_db(hiss) - 10
    assert level_db(left[round(3.1 * RATE) :]) < level_db(noise[3 * RATE :]) - 30


def test_other_fundamentals_and_bands_can_be_set():
    low, high = hum(3, 75, [1, 2, 3]), hum(3, 75, [10])
    assert snr_db(high, unhiss.enhance(low + high, RATE, "hum", mains_hz=75, highest_hz=500)) > 15


def test_the_smoother_solves_its_least_squares_problem():
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=(2, 20, 2)) @ [1, 1j], rng.uniform(size=(2, 20)).round(1)
    differences = np.diff(np.eye(20), axis=0)
    for row, stiffness in enumerate([0.5, 30]):
        system = np.diag(weights[row]) + stiffness * differences.T @ differences
        expected = np.linalg.solve(system, weights[row] * values[row])
        np.testing.assert_allclose(smooth(values, weights, np.array([0.5, 30]))[row], expected)


@pytest.mark.parametrize("stiffness", [1e2, 1e6])
def test_the_likeliest_stiffness_is_the_one_that_made_the_values(stiffness):
    path = white(400, stiffness**-0.5).astype(float).cumsum().cumsum()
    values, precisions = path + white(400, seed=1), np.ones(400)
    differences = np.diff(np.eye(400), 2, axis=0)
    expected = np.linalg.solve(np.eye(400) + stiffness * differences.T @ differences, values)
    found = likeliest(values, precisions, np.array([1, 1e2, 1e4, 1e6, 1e8]), 2)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_lone_drifting_tone_at_a_voices_pitch_is_never_let_go():
    tone = hum(18, 50, [2], rate=8000, swing_hz=0.3)
    voice = at_level(speech(24, 8000, voice="man"), 0.05)[: len(tone)] + white(len(tone), 0.002, 4)
    left = unhiss.enhance(voice + tone, 8000, "hum") - voice
    assert max(map(level_db, left.reshape(-1, 8000))) < level_db(tone) - 15
