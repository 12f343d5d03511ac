import numpy as np
import pytest
import soundfile

import unhiss
from tests.signals import RATE, band, snr_db, speech, white
from unhiss.training.corpus import load_folder
from unhiss.training.neural import material
from unhiss.training.neural.material import Clip, Source, hold_out


def test_any_rate_and_layout_becomes_mono_at_16_khz(tmp_path):
    (tmp_path / "deep").mkdir()
    voice = speech(1, 44100)
    soundfile.write(tmp_path / "deep" / "right.flac", np.stack([0 * voice, voice], 1), 44100)
    soundfile.write(tmp_path / "silent.wav", np.zeros(100), 8000)
    (tmp_path / "notes.txt").write_text("not audio")
    (recording,) = load_folder(tmp_path)
    assert recording.name == "deep/right"
    assert snr_db(speech(1) / np.sqrt(np.mean(speech(1) ** 2)), recording.samples) > 25


def test_a_bad_recording_is_named(tmp_path):
    soundfile.write(tmp_path / "broken.wav", np.array([0.1, np.nan]), RATE, subtype="FLOAT")
    with pytest.raises(unhiss.InputError, match=r"broken\.wav"):
        load_folder(tmp_path)


def test_reading_stops_at_the_limit(tmp_path):
    for index in range(5):
        soundfile.write(tmp_path / f"{index}.wav", white(RATE, 0.1), RATE)
    assert sum(len(each.samples) for each in load_folder(tmp_path, most_hours=2.5 / 3600)) == 2.5 * RATE


@pytest.mark.parametrize("files", [1, 3, 40])
def test_validation_shares_no_sample_with_training(files):
    sources = [
        Source(str(index), [Clip(np.arange(100) + 100 * index, RATE, 1, 8000)]) for index in range(files)
    ]
    training, held_out = (
        np.concatenate([each.clips[0].samples for each in part]) for part in hold_out(sources)
    )
    assert sorted([*training, *held_out]) == list(range(100 * files))
    assert 0.04 < len(held_out) / (100 * files) <= 0.1


def test_a_folder_is_a_talker_and_each_recording_keeps_its_own_bandwidth(tmp_path):
    (tmp_path / "ann").mkdir()
    for name, edge_hz in ("ann/1", 24000), ("ann/2", 12000), ("bob", 4000):
        soundfile.write(tmp_path / f"{name}.wav", band(white(48000, 0.1), 48000, 0, edge_hz), 48000)
    ann, bob = material.load([tmp_path], material.trimmed)
    assert sorted(clip.bandwidth_hz for clip in ann.clips) == pytest.approx([12000, 24000], rel=0.05)
    assert (bob.clips[0].rate, bob.seconds) == (RATE, 1)
