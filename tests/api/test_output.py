"""The form and the level of what is written."""

import os
import subprocess
import sys
import threading

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

import unhiss
from tests.audio.tools import CHAPTERS, ffmpeg, probe
from tests.signals import RATE, at_level, level_db, snr_db, speech, tune, white, with_noise
from unhiss import InputError, audio
from unhiss.cli import cli

NOISY = with_noise(at_level(speech(3, lead_s=1), 0.05), 10)


@pytest.fixture(autouse=True)
def _talk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("talk.wav", np.stack([NOISY, 0.5 * NOISY], 1), RATE)


def run(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


def at_full_scale(samples):
    return int((np.abs(samples.astype(int)) >= 32767).sum())


def test_clipped_speech_gains_no_samples_at_full_scale_in_a_file_or_a_pipe():
    soundfile.write("hot.wav", with_noise(at_level(speech(3), 0.6), 20).clip(-0.89, 0.89), RATE)
    assert (
        at_full_scale(unhiss.enhance(soundfile.read("hot.wav", dtype="int16")[0], RATE, "statistical")) > 10
    )
    result = unhiss.enhance_file("hot.wav", "out.wav", "statistical")
    assert at_full_scale(soundfile.read("out.wav", dtype="int16")[0]) == 0 and "Limited" in result.notes[0]
    words = [
        sys.executable,
        "-m",
        "unhiss",
        "enhance",
        "hot.wav",
        "-m",
        "statistical",
        "-o",
        "-",
        "--raw",
        "16000",
    ]
    assert (
        at_full_scale(np.frombuffer(subprocess.run(words, capture_output=True, check=True).stdout, "<i2"))
        == 0
    )


def test_a_hot_float_file_is_turned_down_whole():
    hot = NOISY * (3 / np.abs(NOISY).max())
    soundfile.write("hot.wav", hot, RATE, "FLOAT")
    result = unhiss.enhance_file("hot.wav", "out.flac", max_attenuation_db=0)
    assert snr_db(hot * 0.998 / 3, soundfile.read("out.flac")[0]) > 80 and "down by 9.6 dB" in result.notes[0]
    unhiss.enhance_file("hot.wav", "out.wav", max_attenuation_db=0)
    np.testing.assert_array_equal(soundfile.read("out.wav", dtype="float32")[0], hot)


@pytest.mark.parametrize("source", ["talk.wav", "."], ids=["file", "folder"])
def test_format_rate_channels_bits_and_part(source):
    options = "--format flac --rate 48000 --mono --bits 24 --from 0:01 --to 2.5 --max-attenuation 0"
    run("enhance", source, "-o", "out/", *options.split())
    info = soundfile.info("out/talk.flac")
    assert (info.samplerate, info.channels, info.subtype, info.frames) == (48000, 1, "PCM_24", 72000)
    assert snr_db(0.75 * NOISY[RATE : 5 * RATE // 2], soundfile.read("out/talk.flac")[0][::3]) > 20


def test_the_bit_rate():
    run("enhance", "talk.wav", "--format", "mp3", "--bitrate", "48")
    assert probe("talk.clean.mp3")["streams"][0]["bit_rate"] == "48000"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"format": "xyz"}, "no format 'xyz'"),
        ({"target": "b.wav", "format": "mp3"}, "not of the format"),
        ({"bitrate": 64}, "lossless"),
        ({"format": "mp3", "bits": 24}, "lossy"),
        ({"format": "flac", "bits": 32}, "cannot hold samples of 32"),
        ({"format": "mp3", "bitrate": 100}, "these kbit/s"),
        ({"format": "opus", "rate": 44100}, "no rate of 44100"),
        ({"start": 2, "stop": 1}, "after --from"),
        ({"start": "1:00"}, "ends before"),
        ({"track": 2}, "no track 2"),
        ({"residual": True, "loudness": -16}, "--residual"),
    ],
)
def test_what_cannot_be_delivered_is_refused_and_nothing_is_left(options, cause):
    with pytest.raises(InputError, match=cause):
        unhiss.enhance_file("talk.wav", method="statistical", **options)
    assert os.listdir() == ["talk.wav"]  # noqa: PTH208


def test_chapters_move_with_a_cut(tmp_path):
    (tmp_path / "chapters.txt").write_text(CHAPTERS, "utf-8")
    ffmpeg("-i talk.wav -i chapters.txt -map_metadata 1 a.mp3")
    unhiss.enhance_file("a.mp3", "b.mp3", "statistical", start=0.5)
    (chapter,) = probe("b.mp3")["chapters"]
    assert (chapter["tags"]["title"], chapter["start"], chapter["end"]) == ("Zwö", 0, 500)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ogg"])
def test_a_second_track_is_named_and_can_be_chosen(suffix):
    picture = "-f lavfi -i testsrc=d=3:s=64x48:r=10 -map 1" * (suffix != "ogg")
    ffmpeg("-i talk.wav", picture, f"-map 0 -map 0 a.{suffix}")

    def cleaned(track):
        result = unhiss.enhance_file(f"a.{suffix}", f"{track}.{suffix}", track=track)
        pauses = []
        for number in 1, 2:
            with audio.open_audio(result.target, number) as reader:
                pauses.append(level_db(next(reader.blocks())[2000:12000]))
        return [each < level_db(NOISY[:RATE]) - 20 for each in pauses], " ".join(result.notes)

    assert cleaned(None) == ([True, False], "Enhanced audio track 1 of 2. --track chooses another, or all.")
    assert cleaned(2) == ([False, True], "") and cleaned("all") == ([True, True], "")
    with pytest.raises(InputError, match=r"all\.wav: cannot hold 2 audio tracks"):
        unhiss.enhance_file(f"a.{suffix}", "all.wav", track="all")


def test_two_cores_give_the_very_same_file():
    long = np.stack([np.r_[tune(4), np.tile(NOISY, 4)], white(16 * RATE, 0.01)], 1)
    soundfile.write("long.flac", long, RATE)
    one, two = (
        unhiss.enhance_file("long.flac", f"{jobs}.wav", jobs=jobs, loudness=-20).target for jobs in (1, 2)
    )
    assert one.read_bytes() == two.read_bytes()


def test_a_named_pipe_gets_the_causal_network(tmp_path):
    os.mkfifo("pipe")
    writer = threading.Thread(
        target=(tmp_path / "pipe").write_bytes, args=[(tmp_path / "talk.wav").read_bytes()]
    )
    writer.start()
    assert unhiss.enhance_file("pipe", "out.wav").method == "neural"
    writer.join()


def test_a_noise_range_with_speech_or_music_is_refused_with_a_better_one():
    episode = np.r_[tune(4), np.zeros(2 * RATE), at_level(speech(4), 0.1)]
    soundfile.write("a.wav", episode + white(len(episode), 0.003), RATE)
    for stretch, kind in ("1:3", "music"), ("0:07-0:09", "speech"):
        with pytest.raises(InputError, match=rf"holds {kind}.*try [45]") as refusal:
            unhiss.enhance_file("a.wav", noise_from=stretch)
    assert unhiss.enhance_file("a.wav", noise_from=str(refusal.value).split()[-1]).method == "statistical"


def test_slips_of_the_command_line():
    with pytest.raises(InputError, match=r"run: unhiss enhance talk\.wav -o out\.wav"):
        run("enhance", "talk.wav", "out.wav")
    assert "unhiss enhance talk.wav" in subprocess.getoutput(f"{sys.executable} -m unhiss talk.wav")
    run("enhance", "talk.wav", "-o", ".", "-m", "hum+statistical")
    soundfile.write("new.wav", NOISY, RATE)
    run("enhance", "new.wav", "talk.clean.wav", "talk.wav", "-m", "statistical")
    assert sorted(os.listdir()) == ["new.clean.wav", "new.wav", "talk.clean.wav", "talk.wav"]  # noqa: PTH208
    subprocess.run(
        f"{sys.executable} -m unhiss enhance talk.wav -m statistical -o /dev/stdout > b.wav",
        shell=True,
        check=True,
    )
    assert soundfile.info("b.wav").frames == len(NOISY)
