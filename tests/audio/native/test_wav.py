import struct

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from tests.audio.tools import chunk, ffmpeg, make_wav, pcm_format, probe, rewrite, riff, run, sound
from unhiss import InputError, audio
from unhiss.audio.native import wav

SUBTYPES = ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW"]
SAMPLES = (sound(5001) * 2**15).astype("<i2")


@pytest.mark.parametrize("subtype", SUBTYPES)
@pytest.mark.parametrize(
    ("form", "suffix"), [("WAV", "wav"), ("WAVEX", "wav"), ("RF64", "wav"), ("AIFF", "aiff")]
)
def test_form_and_samples_are_kept_exactly(tmp_path, form, suffix, subtype):
    source = make_wav(tmp_path / f"a.{suffix}", 1002, channels=3, subtype=subtype, format=form)
    target = rewrite(source, f"b.{suffix}")
    before, after = soundfile.info(source), soundfile.info(target)
    assert (after.format, after.subtype, after.samplerate) == (before.format, subtype, 44100)
    np.testing.assert_array_equal(soundfile.read(target)[0], soundfile.read(source)[0])


@pytest.mark.parametrize("subtype", SUBTYPES)
@pytest.mark.parametrize("suffix", ["aiff", "caf", "au", "w64"])
def test_other_uncompressed_formats_and_back_lose_nothing(tmp_path, suffix, subtype):
    source = make_wav(tmp_path / "a.wav", 1000, channels=2, subtype=subtype)
    target = rewrite(rewrite(source, f"b.{suffix}"), "c.wav")
    np.testing.assert_array_equal(soundfile.read(target)[0], soundfile.read(source)[0])
    assert subtype == "PCM_U8" or soundfile.info(target).subtype == subtype


def test_a_field_recording_is_the_same_file_again(tmp_path):
    bext = chunk(b"bext", struct.pack("<338xQ256x", 1_728_000_000) + b"A=PCM")
    after = chunk(b"cue ", bytes(4)) + chunk(b"LIST", b"INFO" + chunk(b"INAM", b"caf\xe9\0"))
    data = riff(pcm_format(), bext, chunk(b"iXML", b"<BWFXML/>"), chunk(b"data", SAMPLES.tobytes()), after)
    (source := tmp_path / "a.wav").write_bytes(data)
    assert rewrite(source, "b.wav").read_bytes() == data
    tags = probe(rewrite(rewrite(source, "c.flac"), "d.wav"))["format"]["tags"]
    assert (tags["time_reference"], tags["title"]) == ("1728000000", "café")


@pytest.mark.parametrize("name", ["b.wav", "b.flac", "b.m4a", "b.ogg", "b.opus"])
def test_channels_keep_their_places(tmp_path, name):
    soundfile.write(
        tmp_path / "tones.wav", 0.2 * np.sin(np.outer(np.arange(9600), np.arange(1, 7) / 500)), 48000
    )
    layout = "5.1(side)" if name in ("b.wav", "b.flac") else "5.1"
    source = ffmpeg("-i", tmp_path / "tones.wav", f"-af channelmap=0|1|2|3|4|5:{layout}", tmp_path / "a.wav")
    target = rewrite(source, name)
    assert probe(target)["streams"][0]["channel_layout"] == layout
    assert np.std(audio.read(target)[0] - audio.read(source)[0], axis=0).max() < 0.05


@pytest.mark.parametrize("claimed", [0, 2000, 0x7FFF0000, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF])
def test_a_length_that_was_never_filled_in(tmp_path, claimed):
    header = struct.pack("<4sI4s", b"RIFF", min(claimed + 36, 2**32 - 1), b"WAVE") + pcm_format()
    (path := tmp_path / "a.wav").write_bytes(
        header + struct.pack("<4sI", b"data", claimed) + SAMPLES.tobytes()
    )
    np.testing.assert_array_equal(soundfile.read(rewrite(path, "b.wav"), dtype="int16")[0], SAMPLES[:, 0])


@pytest.mark.parametrize("kind", ["wav", "wav -rf64 always", "aiff", "flac", "au", "caf"])
def test_files_saved_from_a_pipe_are_read_whole(tmp_path, kind):
    (path := tmp_path / "piped").write_bytes(ffmpeg("-i", make_wav(tmp_path / "a.wav"), f"-f {kind} -"))
    np.testing.assert_array_equal(audio.read(path)[0], audio.read(tmp_path / "a.wav")[0])


@pytest.mark.parametrize("kind", ["wav", "aiff"])
def test_files_piped_from_sox_are_read_whole(tmp_path, kind):
    (path := tmp_path / "piped").write_bytes(
        run("sox", *f"-V0 -r 8000 -n -b 24 -t {kind} - synth 1 sine 99".split())
    )
    assert len(audio.read(path)[0]) == 8000


@pytest.mark.parametrize(
    "tail", [b"TAG" + b"x" * 125, b"ID3\3" + bytes(90), bytes(466), b"LIST\xff\0\0\0INFO"]
)
def test_what_follows_the_audio_is_not_taken_for_it(tmp_path, tail):
    (path := tmp_path / "a.wav").write_bytes(riff(pcm_format(), chunk(b"data", SAMPLES.tobytes())) + tail)
    assert len(audio.read(path)[0]) == len(SAMPLES)


@pytest.mark.parametrize("claimed", [0, 2000])
def test_audio_that_looks_like_a_chunk_is_still_audio(tmp_path, claimed):
    data = bytes(claimed) + b"Ab3x\x10\0\0\0" + SAMPLES.tobytes()
    (path := tmp_path / "a.wav").write_bytes(
        riff(pcm_format(), chunk(b"data", data[:claimed])) + data[claimed:]
    )
    np.testing.assert_array_equal(audio.read(path)[0][:, 0] * 2**15, np.frombuffer(data, "<i2"))


def test_a_chunk_that_the_header_does_not_count_is_kept(tmp_path):
    note = chunk(b"note", b"x" * 5000)
    (path := tmp_path / "a.wav").write_bytes(riff(pcm_format(), chunk(b"data", SAMPLES.tobytes())) + note)
    assert len(audio.read(path)[0]) == len(SAMPLES) and rewrite(path, "b.wav").read_bytes().endswith(note)


def test_an_odd_chunk_without_its_padding(tmp_path):
    (path := tmp_path / "a.wav").write_bytes(
        riff(pcm_format(), b"note\3\0\0\0abc", chunk(b"data", bytes(20)))
    )
    assert len(audio.read(path)[0]) == 10


@pytest.mark.parametrize("subtype", ["IMA_ADPCM", "MS_ADPCM", "GSM610"])
def test_a_dictaphones_compressed_wav(tmp_path, subtype):
    source = make_wav(tmp_path / "a.wav", 8080, 8000, subtype=subtype)
    samples = soundfile.read(rewrite(source, "b.wav"))[0]
    assert 8080 <= len(samples) <= soundfile.info(source).frames
    np.testing.assert_allclose(samples[:8080], soundfile.read(source)[0][:8080], atol=0.02)


@pytest.mark.parametrize("known", [None, 5001])
def test_a_wav_too_long_for_riff_becomes_rf64(tmp_path, monkeypatch, known):
    monkeypatch.setattr(wav, "_LARGEST_RIFF", 5000)
    audio.write_blocks(path := tmp_path / "a.wav", [SAMPLES / 2**15], audio.Sound(16000, 1, frames=known))
    assert soundfile.info(path).format == "RF64"
    np.testing.assert_array_equal(soundfile.read(path, dtype="int16")[0], SAMPLES[:, 0])


def test_a_wav_whose_length_wrapped_at_4_gib(tmp_path):
    with (path := tmp_path / "sparse.wav").open("wb") as file:
        file.write(riff(pcm_format(), chunk(b"data", bytes(10002))))
        file.seek(44 + 2**32)
        file.write(SAMPLES.tobytes())
    np.testing.assert_array_equal(audio.read(path, 2**31 / 16000)[0] * 2**15, SAMPLES)
    path.unlink()


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "is empty"),
        (b"Dear all, the recording follows.\n" * 9, "is not audio"),
        (riff(pcm_format(), chunk(b"data", bytes(32000)))[:16044], "cut off.*0.500 s of the 1.000 s"),
        (riff(pcm_format())[:30], "cut off"),
        (riff(pcm_format(rate=2**31), chunk(b"data", bytes(8))), "2147483648 Hz"),
        (riff(pcm_format(rate=0), chunk(b"data", bytes(8))), "0 Hz"),
        (riff(pcm_format(channels=65535), chunk(b"data", bytes(8))), "65535 channels"),
        (riff(pcm_format(channels=0), chunk(b"data", bytes(8))), "0 channels"),
        (riff(pcm_format(bits=0), chunk(b"data", bytes(8))), "0 bits"),
        (riff(pcm_format(), b"bext\xff\xff\xff\x7f"), "limit of 64 MiB"),
        (riff(pcm_format(), bytes(10**5)), "10000 chunks"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_named_with_the_cause(tmp_path, data, words):
    (path := tmp_path / "bad\n.wav").write_bytes(data)
    with pytest.raises(InputError, match=rf"bad\\n\.wav: .*{words}"):
        audio.read(path)


@pytest.mark.parametrize("suffix", ["wav", "flac"])
@given(first=st.integers(0, 50000), count=st.integers(0, 50000))
def test_a_span_is_a_slice_of_the_whole(tmp_path, suffix, first, count):
    path = tmp_path / f"a.{suffix}"
    whole, rate = audio.read(path if path.exists() else make_wav(path))
    np.testing.assert_array_equal(
        audio.read(path, first / rate, (first + count) / rate)[0], whole[first:][:count]
    )
