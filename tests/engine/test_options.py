import inspect

import numpy as np
import pytest
import soundfile

import unhiss
from tests.signals import RATE, speech, white, with_noise
from unhiss.api.file_options import FileOptions
from unhiss.cli.enhance import command
from unhiss.engine.options import NAMES, Options
from unhiss.settings import fields_of

NOISY = with_noise(speech(1))


@pytest.mark.parametrize(
    "interface", [unhiss.enhance, unhiss.Stream, unhiss.enhance_file, unhiss.enhance_files]
)
def test_every_option_is_in_every_signature_with_one_default(interface):
    parameters = inspect.signature(interface).parameters
    for name in set(NAMES) - {"settings"}:
        assert parameters[name].default == getattr(Options(), name)


def test_the_command_and_the_folder_take_all_that_a_file_does():
    wanted = {*NAMES, *fields_of(FileOptions)}
    assert wanted <= {each.name for each in command.params} | {"method"}
    assert inspect.signature(unhiss.enhance_files).parameters.keys() >= wanted


@pytest.mark.parametrize("noise", ["imcra", "noise.wav"])
def test_a_trackers_name_or_a_file_means_the_same_everywhere(tmp_path, monkeypatch, noise):
    monkeypatch.chdir(tmp_path)
    soundfile.write("in.wav", NOISY, RATE, "FLOAT")
    soundfile.write("noise.wav", white(RATE, 0.02), RATE)
    expected, stream = unhiss.enhance(NOISY, RATE, noise=noise), unhiss.Stream(RATE, noise=noise)
    assert not np.allclose(expected, unhiss.enhance(NOISY, RATE, "statistical"), atol=1e-3)
    live = np.concatenate([stream.process(NOISY), stream.flush()])[stream.latency :]
    one = unhiss.enhance_file("in.wav", noise=noise).target
    many = unhiss.enhance_files(["in.wav"], "out", noise=noise).done[0].target
    for out in live, soundfile.read(one)[0], soundfile.read(many)[0]:
        np.testing.assert_allclose(out, expected, atol=1e-5)


def test_what_is_no_option_is_refused_alike():
    for call in (
        lambda **given: unhiss.enhance(NOISY, RATE, **given),
        lambda **given: unhiss.Stream(RATE, **given),
    ):
        with pytest.raises(unhiss.InputError, match="no setting 'live'"):
            call(live=True)


@pytest.mark.parametrize(
    "given", [{"music": "auto"}, {"level": True}, {"loudness": -16}, {"preset": "podcast"}]
)
def test_a_stream_refuses_what_needs_the_whole_recording(given):
    with pytest.raises(unhiss.InputError, match="whole recording"):
        unhiss.Stream(RATE, **given)


def test_the_networks_own_latency_keeps_the_network():
    np.testing.assert_array_equal(
        unhiss.Stream(RATE, latency_ms=32).process(NOISY), unhiss.Stream(RATE).process(NOISY)
    )


def test_names_that_the_manual_uses_need_no_import():
    assert unhiss.audio.read and issubclass(unhiss.FailedFiles, Warning)
