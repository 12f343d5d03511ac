import csv
import io
import json
import shlex

import numpy as np
import pytest
import soundfile
import soxr
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import unhiss
from tests.neural.voices import band_pass
from tests.signals import RATE, at_level, band, speech, tune, white, with_noise
from tests.waveform.test_hum import hum
from unhiss.cli import cli

VOICE = at_level(np.r_[np.zeros(RATE), speech(4), np.zeros(RATE), speech(4, voice="man")], 0.05)
KEYS = [
    *("seconds", "rate", "channels", "speech_share", "snr_db", "loudness_lufs", "true_peak_db"),
    *("clipped_share", "bandwidth_hz", "hum_hz", "t60_s", "music"),
]


def run(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("snr_db", [-5, 5, 15, 30])
def test_the_snr_in_noise_that_moves(snr_db):
    noise = band(white(len(VOICE)), RATE, 100, 5000) * (1.2 + np.sin(np.arange(len(VOICE)) / 5000))
    facts = unhiss.inspect(VOICE + at_level(noise, 0.05 * 10 ** (-snr_db / 20)), RATE)
    assert facts.snr_db == pytest.approx(snr_db, abs=3)
    assert 0.5 < facts.speech_share < 0.85
    assert (facts.hum_hz, facts.clipped_share, facts.music) == (None, 0, [])


@pytest.mark.parametrize("edge_hz", [3400, 8000, 16000, 24000])
def test_the_bandwidth(edge_hz):
    wide = with_noise(soxr.resample(VOICE, RATE, 48000), 25)
    saved = np.round(band(wide, 48000, 0, edge_hz) * 32768).astype(np.int16)
    assert unhiss.inspect(saved, 48000).bandwidth_hz == pytest.approx(edge_hz, rel=0.1)


@pytest.mark.parametrize(("hertz", "harmonics"), [(50, range(1, 9)), (60, range(2, 20, 2)), (50, [1])])
def test_hum_is_found_under_speech(hertz, harmonics):
    buzz = at_level(hum(10, hertz, harmonics, swing_hz=0.03), 0.003)
    assert unhiss.inspect(with_noise(VOICE, 30) + buzz, RATE).hum_hz == pytest.approx(hertz, abs=0.5)


def test_clipping_is_counted():
    level = np.quantile(np.abs(VOICE), 0.98)
    assert unhiss.inspect(VOICE.clip(-level, level), RATE).clipped_share == pytest.approx(0.02, rel=0.15)


def test_a_room_is_heard():
    tail = white(RATE, seed=7) * 10 ** (-3 * np.arange(RATE) / (0.8 * RATE))
    wet = np.convolve(VOICE, np.r_[1, np.zeros(80), 1.2 * tail / np.linalg.norm(tail)])[: len(VOICE)]
    assert unhiss.inspect(VOICE, RATE).t60_s < 0.3 and 0.55 < unhiss.inspect(wet, RATE).t60_s < 1.1


@given(st.integers(0, 40000), st.sampled_from([0, 1e-9, 1, 1e9]), st.sampled_from([8000, 11025, 96000]))
def test_noise_or_silence_of_any_length_gives_finite_facts_and_no_speech(length, level, rate):
    facts = unhiss.inspect(white((length, 2), level), rate)
    assert json.loads(json.dumps(dict(facts), allow_nan=False))["snr_db"] is None


@pytest.mark.parametrize(
    ("samples", "rate", "finding", "words"),
    [
        (with_noise(VOICE, 16), RATE, "clear noise", []),
        (
            (VOICE + hum(10, 50, swing_hz=0.02) / 4).clip(-0.1, 0.1),
            RATE,
            "hum at 50",
            ["declip+hum+neural-offline"],
        ),
        (
            soxr.resample(
                soxr.resample(band_pass(with_noise(VOICE, 20), 300, 3400), RATE, 8000), 8000, 48000
            ),
            48000,
            "telephone band",
            ["16000"],
        ),
        (white(3 * RATE, 0.01), RATE, "No speech", ["statistical"]),
    ],
)
def test_the_report_ends_with_a_command_that_runs(tmp_path, samples, rate, finding, words):
    soundfile.write(path := tmp_path / "it's $x.wav", samples, rate)
    text = run("inspect", path).stdout
    command = shlex.split(text.splitlines()[-1].removeprefix("Run: "))
    assert finding in text and command[:3] == ["unhiss", "enhance", str(path)] and command[4:] == words
    assert run(*command[1:]).exit_code == 0


def test_a_folder_as_json_csv_and_a_table(tmp_path):
    for name, samples in ("=talk.wav", with_noise(VOICE, 20)), ("日本.flac", tune(5)):
        soundfile.write(tmp_path / name, samples, RATE)
    (tmp_path / "broken.wav").write_bytes(b"RIFF")
    result = run("inspect", tmp_path, "--json")
    talk, music = json.loads(result.stdout)["files"]
    assert result.exit_code == 1 and "broken.wav" in result.stderr
    assert list(talk) == ["name", *KEYS, "notes"] and music["music"] == [[0, 5]] and music["snr_db"] is None
    legacy = CliRunner(charset="cp1252").invoke(cli, ["inspect", str(tmp_path), "--csv"])
    rows = list(csv.DictReader(io.StringIO(legacy.stdout_bytes.decode())))
    assert [row["name"] for row in rows] == ["'=talk.wav", "broken.wav", "日本.flac"]
    assert "mean" in run("inspect", tmp_path).stdout
