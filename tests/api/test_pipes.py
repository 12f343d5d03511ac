import io
import os
import select
import struct
import subprocess
import sys

import numpy as np
import pytest
import soundfile

import unhiss
from tests.audio.tools import chunk, ffmpeg, pcm_format, riff
from tests.signals import RATE, speech, with_noise
from unhiss import InputError, audio
from unhiss.api.files import enhance_file

OPEN_HEADER = struct.pack("<4sI4s", b"RIFF", 2**32 - 1, b"WAVE") + pcm_format() + b"data\xff\xff\xff\xff"


class Trickle(io.RawIOBase):
    """A pipe that hands over its bytes in odd amounts."""

    def __init__(self, data=b""):
        self.data = io.BytesIO(data)

    def readable(self):
        return True

    writable = readable

    def readinto(self, buffer):
        return self.data.readinto(memoryview(buffer)[:1001])

    def write(self, data):
        return self.data.write(data)


@pytest.fixture
def noisy():
    return (with_noise(speech(lead_s=1.0)) * 2**15).astype("<i2")


@pytest.fixture
def pipe(monkeypatch):
    def through(data, source="-", target=None, **options):
        output = Trickle()
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(Trickle(data))))
            patch.setattr(sys, "stdout", io.TextIOWrapper(io.BufferedWriter(output)))
            enhance_file(source, target, **options)
            return output.data.getvalue()

    return through


def test_a_pipe_gets_the_causal_default(pipe, noisy):
    stream = unhiss.Stream(RATE)
    expected = np.concatenate([stream.process(noisy), stream.flush()])[stream.latency :]
    written = pipe(OPEN_HEADER + noisy.tobytes())
    assert written.startswith(OPEN_HEADER)
    np.testing.assert_allclose(np.frombuffer(written[44:], "<i2"), expected, atol=3)


def test_ffmpeg_at_both_ends(pipe, tmp_path, noisy):
    audio.write(source := tmp_path / "a.wav", np.stack([noisy, -noisy, noisy // 2], axis=1), RATE)
    written = pipe(
        ffmpeg("-i", source, "-c:a pcm_s24le -f wav -"), method="statistical", max_attenuation_db=0
    )
    (saved := tmp_path / "saved").write_bytes(written)
    assert ffmpeg("-i", saved, "-f s16le -") == ffmpeg("-i", source, "-f s16le -")


def test_a_whole_file_through_a_pipe_keeps_its_length_and_ends_with_audio(pipe, tmp_path, noisy):
    data = riff(pcm_format(), chunk(b"data", noisy.tobytes()), chunk(b"LIST", b"INFO"))
    (source := tmp_path / "a.wav").write_bytes(data)
    for written in (pipe(data, max_attenuation_db=0), pipe(b"", source, "-", max_attenuation_db=0)):
        assert soundfile.info(io.BytesIO(written)).frames == len(noisy) and written.endswith(noisy.tobytes())


@pytest.mark.parametrize("error", [-20000, -1, 1, 1105])
def test_a_length_that_is_only_an_estimate(pipe, noisy, error):
    header = OPEN_HEADER[:-4] + struct.pack("<I", 2 * (len(noisy) + error))
    assert pipe(header + noisy.tobytes(), max_attenuation_db=0) == OPEN_HEADER + noisy.tobytes()


def test_raw_pcm(pipe, tmp_path, noisy):
    expected = unhiss.enhance(noisy, RATE, "statistical")
    np.testing.assert_allclose(
        np.frombuffer(pipe(noisy.tobytes(), raw=RATE, method="statistical"), "<i2"), expected, atol=3
    )
    floats = np.stack([noisy, noisy], axis=1).astype("<f4").tobytes()
    assert pipe(floats, raw="48000:2:f32le", max_attenuation_db=0) == floats
    (source := tmp_path / "call.raw").write_bytes(noisy.tobytes())
    assert enhance_file(source, raw=RATE, max_attenuation_db=0).target.read_bytes() == noisy.tobytes()
    pipe(noisy.tobytes(), "-", tmp_path / "a.wav", raw=RATE, max_attenuation_db=0)
    np.testing.assert_array_equal(soundfile.read(tmp_path / "a.wav", dtype="int16")[0], noisy)


def test_a_noise_sample_from_the_start_of_a_pipe(pipe, noisy):
    written = pipe(noisy.tobytes(), raw=RATE, noise_from=(0.1, 0.9))
    np.testing.assert_allclose(
        np.frombuffer(written, "<i2"), unhiss.enhance(noisy, RATE, noise=noisy[1600:14400]), atol=3
    )


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "is empty"),
        (b"fLaC" + bytes(99), "is not WAV"),
        (riff(pcm_format(), chunk(b"data", bytes(90000)))[:500], "is cut off"),
    ],
    ids=["empty", "flac", "cut"],
)
def test_bad_input_on_a_pipe(pipe, tmp_path, data, words):
    with pytest.raises(InputError, match=f"^standard input: {words}"):
        pipe(data, "-", tmp_path / "a.wav", method="statistical")
    assert not list(tmp_path.iterdir())


def test_a_named_pipe_is_written_to_and_not_replaced(tmp_path, noisy):
    audio.write(source := tmp_path / "a.wav", noisy[:1000], RATE)
    os.mkfifo(target := tmp_path / "pipe")
    with os.fdopen(os.open(target, os.O_RDONLY | os.O_NONBLOCK), "rb") as end:
        enhance_file(source, target, max_attenuation_db=0, overwrite=True)
        assert end.read() == source.read_bytes() and target.is_fifo()


def test_redirection_to_a_file_fills_in_the_header_but_never_hits_the_input(tmp_path, monkeypatch, noisy):
    (source := tmp_path / "a.wav").write_bytes(OPEN_HEADER + noisy.tobytes())
    with source.open() as given, (tmp_path / "b.wav").open("w") as output, monkeypatch.context() as patch:
        patch.setattr(sys, "stdin", given)
        patch.setattr(sys, "stdout", output)
        enhance_file("-", max_attenuation_db=0)
        with pytest.raises(InputError, match="never overwritten"):
            enhance_file("-", source, overwrite=True)
    assert (tmp_path / "b.wav").read_bytes() == riff(pcm_format(), chunk(b"data", noisy.tobytes()))


def test_output_follows_input_at_once_and_a_closed_pipe_ends_quietly(noisy):
    command = [
        sys.executable,
        "-c",
        "import unhiss; unhiss.enhance_file('-', raw=16000, method='statistical')",
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, bufsize=0, **pipes) as process:
        process.stdin.write(noisy[:1600].tobytes())
        assert select.select([process.stdout], [], [], 120)[0]
        assert len(process.stdout.read(3200)) >= 2 * (1600 - 0.032 * RATE)
        process.stdout.close()
        process.stdin.write(noisy[:1600].tobytes())
        assert (process.wait(60), process.stderr.read()) == (0, b"")
