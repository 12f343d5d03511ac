import re
import subprocess

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import unhiss
from tests.audio.tools import ffmpeg
from tests.signals import RATE, at_level, level_db, speech, tune, white, with_noise
from tests.waveform.test_hum import hum
from unhiss.cli import cli
from unhiss.finishing.loudness import Meter
from unhiss.finishing.peaks import Limiter, PeakMeter, decibels


def ebur128(path):
    """FFmpeg's integrated loudness and true peak."""
    ffmpeg("-version")
    words = [
        "ffmpeg",
        "-nostdin",
        "-i",
        str(path),
        "-af",
        "ebur128=peak=true:framelog=verbose",
        "-f",
        "null",
        "-",
    ]
    text = subprocess.run(words, capture_output=True, text=True, check=True).stderr
    return [float(re.findall(pattern, text)[-1]) for pattern in (r"I: +(\S+) LUFS", r"Peak: +(\S+) dBFS")]


def true_peak_db(block):
    meter = PeakMeter(len(block))
    for piece in np.array_split(block, 7, 1):
        meter.hear(piece)
    return decibels(meter.finish())


@pytest.mark.parametrize("rate", [44100, 48000])
@pytest.mark.parametrize(
    ("parts", "lufs"),
    [
        ([(-23, 20)], -23),
        ([(-33, 20)], -33),
        ([(-36, 10), (-23, 60), (-36, 10)], -23),
        ([(-72, 10), (-36, 10), (-23, 60), (-36, 10), (-72, 10)], -23),
        ([(-26, 20), (-20, 20.1), (-26, 20)], -23),
    ],
)
def test_the_loudness_signals_of_ebu_tech_3341(parts, lufs, rate):
    level = np.concatenate([np.full(round(seconds * rate), 10 ** (dbfs / 20)) for dbfs, seconds in parts])
    meter, tone = Meter(rate, 2), level * np.sin(2 * np.pi * 1000 * np.arange(len(level)) / rate)
    for piece in np.array_split(tone, 37):
        meter.hear(np.stack([piece, piece]))
    assert meter.lufs == pytest.approx(lufs, abs=0.1)


@pytest.mark.parametrize(
    ("divisor", "degrees", "size"), [(4, 0, 0.5), (4, 45, 0.5), (6, 60, 0.5), (8, 67.5, 0.5), (4, 45, 1.41)]
)
def test_the_true_peak_signals_of_ebu_tech_3341(divisor, degrees, size):
    tone = (
        size * np.sin(2 * np.pi * np.arange(9600) / divisor + np.radians(degrees)) * np.hanning(9600) ** 0.5
    )
    assert true_peak_db(tone[None]) == pytest.approx(decibels(size), abs=0.1)


@given(st.lists(st.integers(0, 4000), max_size=6), st.floats(0.05, 2), st.booleans())
def test_the_limiter_holds_its_ceiling_for_any_blocks(sizes, ceiling, true_peak):
    audio = np.stack([at_level(speech(1), 0.2), at_level(speech(1, voice="man"), 0.1)])
    blocks = np.split(audio, np.cumsum(sizes, dtype=int), 1)
    out = np.concatenate(list(Limiter(RATE, ceiling, true_peak=true_peak)(blocks)), 1)
    assert out.shape == audio.shape
    assert (true_peak_db(out) if true_peak else decibels(np.abs(out).max())) < decibels(ceiling) + 0.05
    if true_peak_db(audio) < decibels(ceiling):
        np.testing.assert_array_equal(out, audio)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("b.wav", {}),
        ("b.flac", {"rate": 16000}),
        ("b.mp3", {"bitrate": 64}),
        ("b.m4a", {}),
        ("b.opus", {"mono": True}),
    ],
)
@pytest.mark.parametrize("lufs", [-23, -14])
def test_a_file_has_the_loudness_and_the_peak_by_ffmpegs_meter(tmp_path, name, options, lufs):
    voice = with_noise(at_level(speech(8, 44100), 0.003), 20)
    soundfile.write(tmp_path / "a.wav", np.stack([voice, 0.5 * voice], 1), 44100, "PCM_24")
    result = unhiss.enhance_file(tmp_path / "a.wav", tmp_path / name, "statistical", loudness=lufs, **options)
    loudness, peak_db = ebur128(result.target)
    assert loudness == pytest.approx(lufs, abs=0.3) and peak_db <= -1
    assert unhiss.inspect_file(result.target).loudness_lufs == pytest.approx(loudness, abs=0.1)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.wav", name]


@pytest.mark.parametrize("audio", [np.zeros(RATE), white(3 * RATE, 0.01), white(100, 0.01)])
def test_what_is_left_of_noise_is_not_brought_up(audio):
    assert np.abs(unhiss.enhance(audio, RATE, loudness=-16)).max() <= np.abs(audio).max()


@pytest.mark.parametrize("turn_s", [2.5, 6])
def test_talkers_are_brought_together_and_pauses_are_not_lifted(turn_s):
    turns = [
        at_level(speech(turn_s, voice=voice), rms) for voice, rms in [("woman", 0.1), ("man", 0.025)] * 2
    ]
    audio = np.concatenate([np.pad(turn, (RATE // 2, RATE // 2)) for turn in turns])
    audio += white(len(audio), 0.001)
    plain, even = (
        unhiss.enhance(audio, RATE, max_attenuation_db=6, level=level).reshape(4, -1)
        for level in (False, True)
    )
    assert np.ptp([unhiss.inspect(turn, RATE).loudness_lufs for turn in even]) < 2
    assert (
        max(
            level_db(new[: RATE // 5]) - level_db(old[: RATE // 5])
            for old, new in zip(plain, even, strict=True)
        )
        < 0.1
    )


def test_the_podcast_preset_finds_repairs_and_reports(tmp_path):
    loud, quiet = at_level(speech(6), 0.2), at_level(speech(6, voice="man"), 0.04)
    episode = np.r_[tune(5), np.zeros(RATE), loud, np.zeros(RATE), quiet]
    episode = (episode + white(len(episode), 0.002) + hum(19, 60, swing_hz=0.02) / 4).clip(-0.55, 0.55)
    soundfile.write(source := tmp_path / "episode.wav", episode, RATE)
    said = (
        CliRunner().invoke(cli, ["enhance", str(source), "--preset", "podcast", "--loudness", "-19"]).stderr
    )
    for words in "clipped peaks", "hum at 60 Hz", "music at 0:00 to 0:0", "Evened out", "-19.0 LUFS now":
        assert words in said
    out = soundfile.read(tmp_path / "episode.clean.wav")[0]
    loudness, peak_db = ebur128(tmp_path / "episode.clean.wav")
    assert loudness == pytest.approx(-19, abs=0.3) and peak_db <= -1
    assert abs(level_db(out[6 * RATE : 12 * RATE]) - level_db(out[13 * RATE :])) < 2
    assert (
        np.ptp([level_db(out[at:][:RATE]) - level_db(episode[at:][:RATE]) for at in range(0, 4 * RATE, RATE)])
        < 0.5
    )
