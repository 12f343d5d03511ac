import numpy as np
import pytest
import soundfile

import unhiss
from tests.neural.voices import kept_db
from tests.signals import RATE, at_level, level_db, speech, tune, white
from unhiss.survey import listener

TALK = at_level(np.r_[speech(4), speech(4, voice="man")], 0.08)


def part(start_s, stop_s):
    return slice(round(start_s * RATE), round(stop_s * RATE))


def test_an_intro_and_a_jingle_pass_untouched_and_are_named(tmp_path):
    episode = np.r_[tune(6), TALK, tune(4, seed=1), TALK]
    episode += white(len(episode), 0.002)
    soundfile.write(tmp_path / "a.wav", episode, RATE, "FLOAT")
    result = unhiss.enhance_file(tmp_path / "a.wav")
    out = soundfile.read(result.target, dtype="float32")[0]
    np.testing.assert_allclose(result.music, [(0, 6), (14, 18)], atol=0.5)
    for kept in part(0, 5.5), part(14.5, 17.5):
        np.testing.assert_array_equal(out[kept], episode[kept])
    np.testing.assert_array_equal(
        out[part(7, 13)], unhiss.enhance(episode, RATE, music="remove")[part(7, 13)]
    )
    assert "0:00 to 0:06, 0:14 to 0:18" in result.notes[0] and "--music remove" in result.notes[0]


@pytest.mark.parametrize("rate", [8000, 44100])
def test_a_recording_that_is_all_music_comes_back_unless_told_otherwise(rate):
    music = tune(5, rate)
    np.testing.assert_array_equal(unhiss.enhance(music, rate), music)
    np.testing.assert_array_equal(unhiss.enhance(music, rate, "statistical", music="auto"), music)
    assert level_db(unhiss.enhance(music, rate, music="remove")) < level_db(music) - 6


def test_a_bed_is_named_when_it_is_removed_and_steady_when_it_is_kept(tmp_path):
    voice = np.r_[TALK, np.zeros(RATE), TALK, np.zeros(3 * RATE)]
    bed, hiss = np.r_[0.25 * tune(17), np.zeros(3 * RATE)], white(len(voice), 0.002)
    soundfile.write(tmp_path / "a.wav", voice + bed + hiss, RATE, "FLOAT")
    assert "--music keep" in unhiss.enhance_file(tmp_path / "a.wav").notes[-1]
    out = unhiss.enhance(voice + bed + hiss, RATE, music="keep")
    assert max(abs(kept_db(bed[part(at, at + 1)], (out - voice)[part(at, at + 1)])) for at in range(16)) < 2
    assert level_db(out[-RATE:]) < level_db(hiss) - 20


def test_faint_music_in_a_long_pause_is_behind_the_talker():
    voice = np.r_[TALK, np.zeros(5 * RATE), TALK]
    assert unhiss.inspect(voice + 0.05 * tune(21), RATE).music == []


def test_a_long_recording_is_heard_as_in_one_piece(monkeypatch):
    audio = np.r_[TALK, tune(10), TALK, TALK][None]

    def heard(size):
        ear = listener.Listener(RATE)
        for block in np.array_split(audio, size, 1):
            ear.hear(block)
        return ear.finish()

    whole = heard(1)
    monkeypatch.setattr(listener, "_STRIDE", 150)
    pieces = heard(300)
    np.testing.assert_array_equal(pieces.power, whole.power)
    np.testing.assert_allclose(pieces.foreground, whole.foreground, atol=0.05)


def test_real_noisy_speech_is_not_taken_for_music(shared_audio):
    paths = [*(shared_audio / "eval/real").iterdir(), *(shared_audio / "eval/dns/noisy").iterdir()]
    facts = [unhiss.inspect_file(path) for path in paths if path.suffix == ".flac"]
    taken_s = sum(stop - start for each in facts for start, stop in each.music)
    assert len(facts) > 40 and taken_s <= 0.005 * sum(each.seconds for each in facts)
