import re
import sys

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.audio.tools import ffmpeg, make_wav, probe, rewrite, run, shift, sound
from unhiss import InputError, audio

LOSSY = ["mp3", "m4a", "ogg", "opus", "webm", "mp4"]


@pytest.mark.parametrize("suffix", [*LOSSY, "flac", "mka"])
@settings(max_examples=6)
@given(
    frames=st.integers(1500, 20000), rate=st.sampled_from([8000, 16000, 48000]), channels=st.integers(1, 2)
)
def test_length_and_rate_are_exact_and_nothing_shifts(tmp_path, suffix, frames, rate, channels):
    samples = sound(frames, channels)
    audio.write(path := tmp_path / f"a.{suffix}", samples, rate, overwrite=True)
    back, back_rate = audio.read(path)
    assert (back.shape, back_rate) == (samples.shape, rate)
    assert shift(samples[:, -1], back[:, -1]) == 0


@pytest.mark.parametrize("suffix", ["mp3", "m4a", "ogg", "opus", "flac", "wav", "aiff"])
@pytest.mark.parametrize("frames", [100])
def test_the_shortest_recordings(tmp_path, suffix, frames):
    audio.write(path := tmp_path / f"a.{suffix}", sound(frames), 48000)
    assert len(audio.read(path)[0]) == frames


def test_no_audio_at_all(tmp_path):
    for suffix in ("wav", "aiff", "flac"):
        audio.write(path := tmp_path / f"a.{suffix}", sound(0, 2), 48000)
        assert audio.read(path)[0].shape == (0, 2)
    for suffix in ("mp3", "w64", "au"):
        with pytest.raises(InputError, match="cannot be empty"):
            audio.write(tmp_path / f"a.{suffix}", sound(0), 48000)


@pytest.mark.parametrize(
    ("suffix", "how"),
    [
        ("mp3", "-b:a 320k"),
        ("mp3", "-b:a 32k -ar 16000"),
        ("mp3", "-q:a 5 -write_xing 0"),
        ("m4a", "-b:a 80k"),
        ("m4a", "-c:a alac -sample_fmt s32p"),
        ("m4a", "-movflags frag_keyframe+empty_moov"),
        ("aac", ""),
        ("ogg", "-q:a 6"),
        ("ogg", "-c:a libopus -b:a 80k"),
        ("oga", "-c:a flac"),
        ("opus", "-b:a 64k -ar 24000"),
        ("flac", "-sample_fmt s32"),
    ],
)
def test_ffmpeg_finds_the_same_codec_bit_rate_length_and_timing(tmp_path, suffix, how):
    source = ffmpeg("-i", make_wav(tmp_path / "a.wav", 132377, channels=2), how, tmp_path / f"a.{suffix}")
    target = rewrite(source, f"b.{suffix}")
    before, after = (probe(each)["streams"][0] for each in (source, target))
    for key in ("codec_name", "sample_rate", "channels", "sample_fmt", "bits_per_raw_sample"):
        assert after.get(key) == before.get(key)
    assert target.stat().st_size == pytest.approx(source.stat().st_size, rel=0.1)
    first, second = (np.frombuffer(ffmpeg("-i", each, "-ac 1 -f f32le -"), "f4") for each in (source, target))
    assert len(first) == len(second) and shift(first, second) == 0


@pytest.mark.parametrize(("suffix", "rate", "kept"), [("opus", 44100, 48000), ("mp3", 96000, 48000)])
def test_a_rate_that_the_codec_lacks_becomes_the_next(tmp_path, suffix, rate, kept):
    samples, new_rate = audio.read(rewrite(make_wav(tmp_path / "a.wav", rate // 2, rate), f"b.{suffix}"))
    assert (len(samples), new_rate) == (kept // 2, kept)


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
def test_flac_keeps_every_bit(tmp_path, subtype):
    source = make_wav(tmp_path / "a.flac", subtype=subtype, channels=3)
    target = rewrite(source, "b.flac")
    assert soundfile.info(target).subtype == subtype
    np.testing.assert_array_equal(soundfile.read(target)[0], soundfile.read(source)[0])
    assert run("sox", target, "-t", "raw", "-") == run("sox", source, "-t", "raw", "-")


def test_too_many_channels_for_the_codec(tmp_path):
    with pytest.raises(InputError, match=r"a\.mp3: MP3 holds at most 2 channels"):
        audio.write(tmp_path / "a.mp3", sound(100, 3), 48000)
    assert not list(tmp_path.iterdir())


def test_joined_mp3s_are_read_to_the_end(tmp_path):
    audio.write(tmp_path / "a.mp3", sound(44100, 2), 44100)
    audio.write(tmp_path / "b.mp3", sound(48000, 1), 48000)
    (path := tmp_path / "both.mp3").write_bytes(b"".join((tmp_path / f"{n}.mp3").read_bytes() for n in "ab"))
    samples, rate = audio.read(path)
    assert samples.shape[1] == 2 and rate == 44100 and 2 <= len(samples) / rate < 2.15


@pytest.mark.parametrize("suffix", ["mp3", "m4a", "webm", "mp4", "flac", "aiff", "caf", "w64", "au"])
def test_a_file_that_is_cut_off_is_refused(tmp_path, suffix):
    audio.write(path := tmp_path / f"a.{suffix}", sound(48000), 16000)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=rf"a\.{suffix}: is cut off"):
        rewrite(path, "b.wav")
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("suffix", ["flac", "ogg", "m4a", "mka", "webm"])
def test_a_hole_in_the_middle_is_refused(tmp_path, suffix):
    audio.write(path := tmp_path / f"a.{suffix}", sound(48000), 16000)
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 2000] = bytes(2000)
    path.write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        audio.read(path)


WITHOUT_LENGTH = {
    "webm": "-f webm -cluster_time_limit 500",
    "mp4": "-f mp4 -movflags empty_moov -frag_duration 500000",
}


@pytest.mark.parametrize(("suffix", "header"), [("webm", b"\x1f\x43\xb6\x75"), ("mp4", b"moof")])
def test_a_hole_in_a_recording_with_no_length_is_refused(tmp_path, suffix, header):
    data = ffmpeg("-i", make_wav(tmp_path / "a.wav", 144000, 48000), f"{WITHOUT_LENGTH[suffix]} -")
    at = data.index(header, len(data) // 3) - 4
    (path := tmp_path / f"a.{suffix}").write_bytes(data[:at] + bytes(200) + data[at + 200 :])
    with pytest.raises(InputError, match="is damaged at byte"):
        audio.read(path)


def test_a_recorder_that_crashed_is_read_to_where_it_stopped(tmp_path):
    data = ffmpeg("-i", make_wav(tmp_path / "a.wav", 144000, 48000), f"{WITHOUT_LENGTH['webm']} -")
    (path := tmp_path / "a.webm").write_bytes(data[:-50])
    assert 144000 - 960 <= len(audio.read(path)[0]) <= 144000


@pytest.mark.parametrize(
    ("suffix", "how"), [("mka", ""), ("webm", ""), ("m4a", "-movflags frag_keyframe+empty_moov")]
)
def test_a_download_that_ends_in_zeros_is_refused(tmp_path, suffix, how):
    path = ffmpeg("-i", make_wav(tmp_path / "a.wav", 96000, 48000), how, tmp_path / f"a.{suffix}")
    data = path.read_bytes()
    path.write_bytes(data[: len(data) * 2 // 3].ljust(len(data), b"\0"))
    with pytest.raises(InputError, match="is damaged"):
        audio.read(path)


@pytest.mark.parametrize("suffix", ["flac", "mp3", "aac", "ac3", "amr"])
def test_text_is_not_audio_under_any_suffix(tmp_path, suffix):
    (path := tmp_path / f"a.{suffix}").write_text("<html>Not found</html>\n")
    with pytest.raises(InputError, match="is not audio"):
        audio.read(path)


@pytest.mark.parametrize("how", ["a.webm", "a.mka -c:a flac", "a.m4a"])
def test_a_pause_that_the_recorder_left_out_is_silence(tmp_path, how):
    name, _, codec = how.partition(" ")
    plain = make_wav(tmp_path / "a.wav", 72000, 48000)
    source = ffmpeg("-i", plain, f"-af asetpts=PTS+gt(T\\,0.7)*2/TB {codec}", tmp_path / name)
    given, samples = audio.read(plain)[0][:, 0], soundfile.read(rewrite(source, "b.wav"))[0]
    assert abs(len(samples) - 168000) <= 48 and not samples[48000:120000].any()
    assert abs(shift(given[-20000:], samples[148000:])) <= 48


def test_jitter_in_timestamps_puts_no_silence_into_words(tmp_path):
    plain = make_wav(tmp_path / "a.wav", 72000, 48000)
    source = ffmpeg("-i", plain, "-af asetpts=PTS+mod(N/2048\\,2)*0.03/TB -c:a pcm_s16le", tmp_path / "a.mka")
    np.testing.assert_array_equal(audio.read(source)[0], audio.read(plain)[0])


def test_an_mp3_with_a_variable_bit_rate_keeps_one(tmp_path):
    source = ffmpeg("-i", make_wav(tmp_path / "a.wav", channels=2), "-q:a 5", tmp_path / "a.mp3")
    sizes = {each["size"] for each in probe(rewrite(source, "b.mp3"), "-show_packets")["packets"]}
    assert len(sizes) > 2  # a constant rate has two, a byte apart


def test_vorbis_in_webm_keeps_its_nominal_bit_rate(tmp_path):
    plain = make_wav(tmp_path / "a.wav", channels=2)
    source = ffmpeg("-i", plain, "-c:a libvorbis -q:a 5", tmp_path / "a.webm")
    unpacked = ffmpeg("-i", rewrite(source, "b.webm"), "-c copy", tmp_path / "b.ogg")
    assert probe(unpacked)["streams"][0]["bit_rate"] == "160000"


def test_a_playlist_does_not_open_other_files(tmp_path):
    make_wav(tmp_path / "private.wav")
    (path := tmp_path / "a.mp3").write_text("ffconcat version 1.0\nfile private.wav\n")
    with pytest.raises(InputError, match="is not audio"):
        audio.read(path)


@pytest.mark.parametrize("name", ["file:a.flac", "50%d.flac", "-x y.FLAC", "\udce9t\udce9.flac"])
def test_any_name_is_only_a_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    audio.write(name, sound(500), 8000)
    assert len(audio.read(name)[0]) == 500 and [each.name for each in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("suffix", ["wav", "aiff", "flac", "mp3", "m4a", "opus", "mka"])
@given(
    changes=st.lists(st.tuples(st.integers(0, 700), st.sampled_from([0, 1, 0x7F, 0x80, 0xFF])), max_size=8)
)
def test_damage_gives_audio_or_one_line(tmp_path, suffix, changes):
    if not (good := tmp_path / f"good.{suffix}").exists():
        audio.write(good, sound(3000), 16000)
    data = bytearray(good.read_bytes())
    for at, value in changes:
        data[at] = value
    (path := tmp_path / f"bad.{suffix}").write_bytes(data)
    try:
        rewrite(path, f"out.{suffix}").unlink()
    except InputError as error:
        assert re.fullmatch(r".*(bad|out)\.\w+: .+", str(error))
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("suffix", "channels"),
    [("flac", 8), ("m4a", 4), ("m4a", 6), ("m4a", 8), ("opus", 6), ("opus", 16), ("ogg", 16), ("caf", 64)],
)
def test_every_microphone_of_an_array_stays_whole_and_in_order(tmp_path, suffix, channels):
    audio.write(path := tmp_path / f"a.{suffix}", samples := sound(6000, channels), 16000)
    assert np.std(audio.read(rewrite(path, f"b.{suffix}"))[0] - samples, axis=0).max() < 0.06


@pytest.mark.parametrize("suffix", ["opus", "m4a"])
def test_speech_in_a_mostly_silent_track_keeps_its_bits(tmp_path, suffix):
    samples = np.pad(sound(8000), ((160000, 0), (0, 0)))
    audio.write(source := tmp_path / f"a.{suffix}", samples, 16000)
    assert np.std((audio.read(rewrite(source, f"b.{suffix}"))[0] - samples)[160000:]) < 0.04


def test_a_loud_start_after_silence_does_not_hang_the_aac_encoder(tmp_path):
    script = """
import sys, numpy as np, unhiss.audio
burst = np.pad(np.random.default_rng(0).standard_normal(6000), (160000, 3000))
for level, rate in [(0.2, 8000), (0.2, 16000), (3e4, 8000)]:
    unhiss.audio.write(sys.argv[1], level * burst, rate, overwrite=True)
"""
    run(sys.executable, "-c", script, tmp_path / "a.m4a")  # in a process that can be timed out
    assert len(audio.read(tmp_path / "a.m4a")[0]) == 169000
