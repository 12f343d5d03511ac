import csv
import io
import json
import sys

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from tests.signals import RATE, speech, with_noise
from unhiss import InputError, metrics
from unhiss.cli.score import command

KEYS = "pesq stoi estoi si_sdr snr segsnr fwsegsnr wss llr itakura_saito lsd csig cbak covl"
CLEAN = speech(1.2) / 2
NOISY = with_noise(CLEAN, 10)


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(name, samples, rate=RATE):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(tmp_path / name, samples, rate, "PCM_24")

    return save


def score(*arguments):
    return CliRunner().invoke(
        command, ["out", "--clean", "ref", "--jobs", "1", *arguments], catch_exceptions=False
    )


def test_two_files_give_every_key(save):
    save("a.wav", NOISY)
    save("b.flac", CLEAN)
    result = CliRunner().invoke(command, ["a.wav", "--clean", "b.flac", "--json"])
    document = json.loads(result.stdout)
    assert (result.exit_code, result.stderr) == (0, "")
    assert " ".join(document["mean"]) == KEYS
    assert document["files"] == [{"name": "a.wav", **document["mean"], "notes": []}]
    exact = metrics.evaluate(soundfile.read("b.flac")[0], soundfile.read("a.wav")[0], RATE)
    assert document["mean"] == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_no_bad_file_slips_into_a_mean(save, tmp_path, jobs):
    bad = {
        "rate": (NOISY, 8000, "8000 Hz"),
        "shift": (np.roll(NOISY, 160), RATE, "160 samples (10.00 ms) late"),
        "cut": (NOISY[:8000], RATE, "length is 0.50 s"),
        "stereo": (np.stack([NOISY, NOISY], 1), RATE, "channel count is 2"),
        "silent": (NOISY, RATE, "reference is silent"),
        "alone": (NOISY, RATE, "no partner"),
        "broken": (NOISY, RATE, "is empty"),
    }
    for name, (samples, rate, _) in bad.items():
        save(f"out/{name}.wav", samples, rate)
        save(f"ref/{name}.flac", CLEAN * (name != "silent"))
    (tmp_path / "ref/alone.flac").rename("ref/forgotten.flac")
    (tmp_path / "out/broken.wav").write_bytes(b"")
    for name, length in ("deep/good", None), ("short", 2000):
        save(f"out/{name}.wav", NOISY[:length])
        save(f"ref/{name}.flac", CLEAN[:length])

    result = score("--json", "--jobs", jobs, "--metrics", "pesq,stoi,snr")
    document = json.loads(result.stdout)
    good, short = document["files"]
    reasons = {each["name"]: each["reason"] for each in document["left_out"]}
    assert result.exit_code == 1
    assert (good["name"], short["pesq"], short["stoi"]) == ("deep/good.wav", None, None)
    assert document["count"] == {"pesq": 1, "stoi": 1, "snr": 2}
    assert document["mean"] == {
        "pesq": good["pesq"],
        "stoi": good["stoi"],
        "snr": (good["snr"] + short["snr"]) / 2,
    }
    assert all(reason in reasons[f"{name}.wav"] for name, (*_, reason) in bad.items())
    assert all(name in result.stderr for name in [*bad, "forgotten.flac", "short.wav"])


def test_a_shift_can_be_undone_or_ignored(save):
    save("out/a.wav", np.pad(NOISY, (480, 0)))
    save("ref/a.wav", CLEAN)
    undone, ignored = (
        json.loads(score("--json", "--metrics", "snr", "--shifts", policy).stdout)["mean"]["snr"]
        for policy in ("undo", "ignore")
    )
    assert undone == pytest.approx(10, abs=0.1)
    assert ignored < 0


def test_names_stay_text_in_csv_and_on_the_terminal(save):
    for name in "=1+1", '-a,"b"', "\x1b[31m\n[red]":
        save(f"out/{name}.wav", NOISY)
        save(f"ref/{name}.wav", CLEAN)
    rows = list(csv.DictReader(io.StringIO(score("--csv", "--metrics", "snr").stdout)))
    assert {row["name"] for row in rows} == {"'=1+1.wav", '\'-a,"b".wav', r"\x1b[31m\n[red].wav"}
    assert float(rows[0]["snr"]) == pytest.approx(10, abs=0.1)
    table = score("--metrics", "snr").stdout.splitlines()
    assert table[1].endswith(r"  \x1b[31m\n[red].wav")
    assert table[-1] == f"{float(rows[0]['snr']):.2f}  mean of 3"


def test_results_inside_the_reference_folder_are_not_references(save):
    save("ref/a.wav", CLEAN)
    save("ref/out/a.wav", NOISY)
    assert CliRunner().invoke(command, ["ref/out", "--clean", "ref", "--metrics", "snr"]).exit_code == 0


def test_without_the_extra_the_other_metrics_are_given(save, monkeypatch):
    monkeypatch.setitem(sys.modules, "pesq", None)
    monkeypatch.setitem(sys.modules, "pystoi", None)
    save("out/a.wav", NOISY)
    save("ref/a.wav", CLEAN)
    result = score("--json")
    missing = [name for name, value in json.loads(result.stdout)["mean"].items() if value is None]
    assert (result.exit_code, missing) == (0, ["pesq", "stoi", "estoi", "csig", "cbak", "covl"])
    assert result.stderr.count("\n") == result.stderr.count(".[score]") == 1
    with pytest.raises(InputError, match=r"\.\[score\]"):
        score("--metrics", "pesq")


def test_wrong_arguments_are_named(save, tmp_path):
    save("out/a.wav", NOISY)
    (tmp_path / "ref").mkdir()
    with pytest.raises(InputError, match="ref: holds no audio"):
        score()
    with pytest.raises(InputError, match="no metric 'mos'"):
        score("--metrics", "mos")
    with pytest.raises(InputError, match="two files or two folders"):
        score("--clean", "out/a.wav")


def test_without_a_reference_it_gives_dnsmos(tmp_path):
    for name, snr_db in ("clean", 60), ("noisy", 5):
        soundfile.write(tmp_path / f"{name}.wav", with_noise(speech(5), snr_db), RATE)
    clean, noisy = json.loads(CliRunner().invoke(command, [str(tmp_path), "--json"]).stdout)["files"]
    assert list(clean) == ["name", "dnsmos_sig", "dnsmos_bak", "dnsmos_ovrl", "dnsmos_p808", "notes"]
    assert clean["dnsmos_bak"] > noisy["dnsmos_bak"] + 1


@pytest.mark.parametrize("seconds", [3, 12.5])
def test_dnsmos_is_the_authors(seconds):
    audio = with_noise(speech(seconds), 15)
    theirs, ours = (
        pytest.importorskip("speechmos.dnsmos").run(audio, RATE),
        metrics.dnsmos(audio, RATE),
    )
    for name in "sig", "bak", "ovrl", "p808":
        assert ours[f"dnsmos_{name}"] == pytest.approx(theirs[f"{name}_mos"], abs=0.01)
