from pathlib import Path

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from tests.signals import RATE, band, level_db, snr_db, speech
from unhiss import InputError
from unhiss.cli.mix import command


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("voice.wav", speech(2), RATE, "PCM_24")
    soundfile.write("hum.flac", np.sin(2 * np.pi * 1000 * np.arange(44100) / 44100) / 2, 44100)


def mix(line):
    return CliRunner().invoke(command, line.split(), catch_exceptions=False)


def test_noise_at_another_rate_keeps_its_pitch():
    mix("voice.wav hum.flac --snr 20 -o out.wav")
    noisy, voice = soundfile.read("out.wav")[0], soundfile.read("voice.wav")[0]
    assert soundfile.info("out.wav").subtype == "PCM_24"
    assert snr_db(voice, noisy) == pytest.approx(20, abs=0.5)
    assert level_db(band(noisy - voice, RATE, 990, 1010)) == pytest.approx(level_db(noisy - voice), abs=0.1)


def test_a_loud_mixture_is_turned_down_with_its_reference():
    result = mix("voice.wav white --snr -20 -o out.wav --clean-output ref.flac")
    noisy = soundfile.read("out.wav")[0]
    assert "turned down" in result.stderr
    assert np.abs(noisy).max() == pytest.approx(0.99, abs=1e-4)
    assert snr_db(soundfile.read("ref.flac")[0], noisy) == pytest.approx(-20, abs=0.5)


@pytest.mark.parametrize("line", ["voice.wav white", "hum.flac white"])
def test_a_file_over_the_limit_is_refused(line, monkeypatch):
    monkeypatch.setattr("unhiss.cli.mix._MOST_SAMPLES", 31999)
    with pytest.raises(InputError, match=rf"^{line.split()[0]}: is too long"):
        mix(f"{line} --snr 5 -o out.wav")
    assert len(list(Path().iterdir())) == 2


def test_the_seed_decides_the_file():
    for name, seed in ("a", 1), ("b", 1), ("c", 2):
        mix(f"voice.wav pink --snr 5 --seed {seed} -o {name}.wav")
    assert Path("a.wav").read_bytes() == Path("b.wav").read_bytes() != Path("c.wav").read_bytes()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("voice.wav hum.flac -o ./voice.wav --overwrite", "is an input"),
        ("voice.wav hum.flac -o new.wav --clean-output hum.flac --overwrite", "is an input"),
        ("voice.wav white -o new.wav --clean-output hum.flac", "^hum.flac: already exists"),
        ("voice.wav white -o new.wav --clean-output ./new.wav", "both"),
        ("voice.wav white -o new.wav --clean-output ref.txt", "^ref.txt: its suffix"),
        ("voice.wav gone.wav -o new.wav", "^gone.wav: cannot read"),
    ],
)
def test_a_refusal_changes_no_file(line, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(InputError, match=message):
        mix(f"{line} --snr 5")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
