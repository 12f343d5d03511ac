import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unhiss
from tests.signals import RATE, level_db, speech, white, with_noise
from tests.spectral.spectra import GRID, OTHER_GRIDS, assert_close_db, decibels, is_normal, power_of
from unhiss.engine.catalogue import configure
from unhiss.noise import IMCRA, MCRA, LeadingFrames, MinimumStatistics, SpeechPresence, VadGated

# The bias in white noise in dB, and the seconds to come within 3 dB after a rise of 10 dB.
EXPECTED = {
    SpeechPresence: (-1.15, 0.54),
    MinimumStatistics: (-0.14, 1.7),
    MCRA: (-0.2, 1.9),
    IMCRA: (-0.18, 2.0),
    VadGated: (0, 3.0),
}
ALL = [*EXPECTED, LeadingFrames]
SPEECH = power_of(with_noise(speech(3, 8000, lead_s=0.3)))


def level_over_time(tracker, samples, grid=GRID):
    return decibels(tracker.start(grid)(power_of(samples, grid))[:, 1:-1].mean(1) / grid.window_energy)


@pytest.mark.parametrize("tracker", EXPECTED)
@pytest.mark.parametrize("grid", [GRID, *OTHER_GRIDS.values()], ids=["8 kHz", *OTHER_GRIDS])
def test_bias_and_tracking_time(tracker, grid):
    samples = white(round(7.6 * grid.rate))
    samples[4 * grid.rate :] *= 10**0.5
    level, rise = level_over_time(tracker(), samples, grid), grid.frames(4)
    bias_db, seconds = EXPECTED[tracker]
    assert level[rise // 2 : rise - 2].mean() == pytest.approx(bias_db, abs=0.5)
    assert np.argmax(level[rise:] > 7) * grid.hop_s == pytest.approx(seconds, abs=0.5)


@pytest.mark.parametrize("tracker", EXPECTED)
def test_speech_is_not_taken_for_noise(tracker):
    voice = speech(8, 8000, lead_s=0.3)
    noise = white(len(voice), voice.std() / 10)
    estimate = tracker().start(GRID)(power_of(voice + noise))
    assert abs(np.median(decibels(estimate / GRID.window_energy)) - level_db(noise)) < 2


@pytest.mark.parametrize("tracker", EXPECTED)
def test_a_first_word_is_kept(tracker):
    clean = speech(1.2)
    out = unhiss.enhance(with_noise(clean, 20), RATE, unhiss.Spectral(noise=tracker()))
    assert abs(level_db(out[:4800]) - level_db(clean[:4800])) < 3


def test_leading_frames_are_the_mean_of_the_whole_frames_in_the_lead_in():
    noise = LeadingFrames().start(GRID)(SPEECH)
    np.testing.assert_allclose(noise[14:], np.broadcast_to(SPEECH[2:15].mean(0), noise[14:].shape), rtol=1e-5)


def test_leading_frames_begin_after_digital_silence():
    audio = np.concatenate([np.zeros(RATE + 255, np.float32), white(RATE)])
    assert level_db(unhiss.enhance(audio, RATE, unhiss.Spectral(noise=LeadingFrames()))[-8000:]) < -15


@pytest.mark.parametrize("tracker", ALL)
@given(cuts=st.sets(st.integers(1, len(SPEECH) - 1), max_size=6), octaves=st.integers(-70, 95))
def test_neither_blocks_nor_the_level_matter(tracker, cuts, octaves):
    track, scale = tracker().start(GRID), np.float32(2.0**octaves)
    noise = np.concatenate([track(block * scale) for block in np.split(SPEECH, sorted(cuts))])
    assert_close_db(noise / scale, tracker().start(GRID)(SPEECH), 0.01, share=0.999)


@pytest.mark.parametrize("tracker", ALL)
def test_extremes_leave_no_overflow_or_denormal(tracker):
    steady = np.ones(10 * 8000, np.float32)
    samples = np.concatenate(
        [white(8000, 1e-11), white(8000, 1e11), 1e12 * steady, 1e-11 * steady, white(8000 * 7)]
    )
    noise = tracker().start(GRID)(power_of(samples))
    assert is_normal(noise) and (noise > 0).all()
    if tracker in (MinimumStatistics, MCRA, IMCRA):  # the others take longer to forget 220 dB
        assert abs(decibels(np.median(noise[-1]) / GRID.window_energy)) < 3


@pytest.mark.parametrize(
    ("name", "tracker"),
    [
        ("leading", LeadingFrames),
        ("vad", VadGated),
        ("ms", MinimumStatistics),
        ("minimum-statistics", MinimumStatistics),
        ("mcra", MCRA),
        ("imcra", IMCRA),
    ],
)
def test_names_for_the_command_line(name, tracker):
    assert configure(unhiss.Spectral(), {"noise": name}).noise == tracker()


def test_a_shorter_window_follows_sooner():
    samples = np.concatenate([white(16000), white(16000, 10**0.5, 1)])
    for tracker in (MinimumStatistics, MCRA, IMCRA):
        assert level_over_time(tracker(window_s=0.3), samples)[GRID.frames(3)] > 7
        assert level_over_time(tracker(), samples)[GRID.frames(2.9)] < 7
