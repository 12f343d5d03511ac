import os
import resource
import signal
import tracemalloc

import numpy as np
import pytest
import soundfile

import unhiss
from tests.signals import RATE, level_db, snr_db, speech, white, with_noise
from unhiss import InputError, audio
from unhiss.api.file_options import FileOptions
from unhiss.api.files import enhance_file


@pytest.fixture
def noisy():
    return with_noise(speech(lead_s=1.0)).astype(np.float32)


@pytest.fixture
def talk(tmp_path, noisy):
    audio.write(tmp_path / "talk.wav", noisy, RATE)
    return tmp_path / "talk.wav"


def samples(path):
    return audio.read(path)[0][:, 0]


def test_a_file_gets_the_samples_of_an_array(talk, noisy):
    seen = []
    result = unhiss.enhance_file(str(talk), progress=lambda *each: seen.append(each))
    seconds = len(noisy) / RATE
    assert (result.target, result.rate, result.channels, result.seconds) == (
        talk.with_name("talk.clean.wav"),
        RATE,
        1,
        seconds,
    )
    np.testing.assert_allclose(samples(result.target), unhiss.enhance(noisy, RATE), atol=1e-4)
    assert seen == sorted(seen) and len(seen) > 1 and seen[-1] == (seconds, seconds)


@pytest.mark.parametrize("suffix", ["flac", "mp3", "m4a", "ogg", "opus", "aiff"])
def test_each_format_is_cleaned_in_place_in_time(talk, noisy, suffix):
    audio.write(source := talk.with_suffix(f".{suffix}"), noisy, RATE)
    clean = speech(lead_s=1.0)
    assert (
        snr_db(clean, samples(enhance_file(source, method="statistical").target)) > snr_db(clean, noisy) + 4
    )


def test_kept_and_removed_add_up_to_the_input(talk, noisy):
    kept, removed = (enhance_file(talk, method="statistical", residual=each).target for each in (False, True))
    assert removed.name == "talk.residual.wav" and level_db(samples(removed)) > level_db(noisy) - 10
    np.testing.assert_allclose(samples(kept) + samples(removed), noisy, atol=1e-6)


def test_a_noise_sample_as_a_stretch_a_file_or_an_array(talk, noisy):
    audio.write(noise := talk.with_name("noise.wav"), noisy[1600:14400], RATE)
    expected = unhiss.enhance(noisy, RATE, noise=noisy[1600:14400])
    assert not np.allclose(expected, unhiss.enhance(noisy, RATE, "statistical"), atol=1e-4)
    ways = [
        {"noise_from": "0.1:0.9"},
        {"noise_from": (0.1, 0.9)},
        {"noise": noise},
        {"noise": noisy[1600:14400]},
    ]
    for way in ways:
        np.testing.assert_allclose(
            samples(enhance_file(talk, overwrite=True, **way).target), expected, atol=1e-4
        )


def test_a_noise_file_at_another_rate(talk, noisy):
    # The same power per Hz over three times the bandwidth.
    audio.write(noise := talk.with_name("noise.flac"), white(48000, np.std(noisy[:14400]) * 3**0.5), 48000)
    clean = speech(lead_s=1.0)
    assert snr_db(clean, samples(enhance_file(talk, noise=noise).target)) > snr_db(clean, noisy) + 4


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"noise_from": "2:1"}, "START:STOP"),
        ({"noise_from": "1"}, "START:STOP"),
        ({"noise_from": (3, 60)}, "talk.wav: .*past the end"),
        ({"noise_from": (0, 1), "noise": "x.wav"}, "not both"),
        ({"noise": "missing.wav"}, "missing.wav: cannot read: no such file"),
        ({"raw": "16k"}, "RATE"),
        ({"target": "out.txt"}, "out.txt: its suffix must name a format"),
        ({"target": "nowhere/out.wav"}, "out.wav: .*folder does not exist"),
        ({"source": "."}, "is a directory"),
    ],
)
def test_bad_requests_leave_nothing(talk, monkeypatch, options, words):
    monkeypatch.chdir(talk.parent)
    with pytest.raises(InputError, match=words):
        enhance_file(**{"source": talk, "method": "statistical"} | options)
    assert list(talk.parent.iterdir()) == [talk]


def test_nothing_is_replaced_unasked_and_an_input_never(talk):
    before = talk.read_bytes()
    (other := talk.with_name("other.wav")).write_bytes(before)
    with pytest.raises(InputError, match=r"other\.wav: already exists"):
        enhance_file(talk, other, "statistical")
    (symbolic := talk.with_name("symbolic.wav")).symlink_to(talk)
    os.link(talk, hard := talk.with_name("hard.wav"))
    for target in (talk, symbolic, hard, other):
        with pytest.raises(InputError, match="an input is never overwritten"):
            enhance_file(talk, target, noise=other, overwrite=True)
    assert talk.read_bytes() == other.read_bytes() == before


def test_nan_is_named_with_its_file_and_place(talk, noisy):
    noisy[40000] = np.nan
    soundfile.write(talk, noisy, RATE, "FLOAT")
    with pytest.raises(InputError, match=r"^\S*talk\.wav: sample 40000 is nan"):
        enhance_file(talk, talk.with_name("out.mp3"), "statistical")
    assert list(talk.parent.iterdir()) == [talk]


@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3", "m4a", "ogg", "opus"])
def test_ctrl_c_and_a_write_that_fails_leave_nothing(talk, noisy, suffix):
    audio.write(source := talk.with_name(f"a.{suffix}"), noisy, RATE)
    with pytest.raises(KeyboardInterrupt):
        enhance_file(source, None, "statistical", progress=lambda *_: signal.default_int_handler(2, None))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    # Stands in for a full disk, early and then in the very last bytes.
    size = (done := enhance_file(source, method="statistical").target).stat().st_size
    done.unlink()
    for most in (size // 2, size - 1):
        resource.setrlimit(resource.RLIMIT_FSIZE, (most, limits[1]))
        try:
            with pytest.raises(InputError, match=rf"a\.clean\.{suffix}: cannot write"):
                enhance_file(source, method="statistical")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert sorted(talk.parent.iterdir()) == [source, talk]


def test_64_channels_are_each_cleaned_alone(tmp_path, noisy):
    many = np.stack([np.roll(noisy[:12000], 100 * each) for each in range(64)], axis=1)
    audio.write(tmp_path / "array.wav", many, RATE)
    cleaned = audio.read(enhance_file(tmp_path / "array.wav", method="statistical").target)[0]
    np.testing.assert_allclose(cleaned[:, 63], unhiss.enhance(many[:, 63], RATE, "statistical"), atol=1e-4)


def test_memory_does_not_grow_with_length(tmp_path):
    peaks = []
    for seconds in (1, 8, 80):
        audio.write(source := tmp_path / f"{seconds}.flac", white(seconds * RATE, 0.1), RATE)
        tracemalloc.start()
        enhance_file(source, method="statistical", residual=True)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


@pytest.mark.parametrize(
    ("source", "target"),
    [("a.b/talk.2.MP3", "a.b/talk.2.clean.MP3"), ("memo.amr", "memo.clean.wav"), ("-", "-")],
)
def test_default_names(source, target):
    assert str(FileOptions().default_target(source)) == target
