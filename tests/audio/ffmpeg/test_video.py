import av
import numpy as np
import pytest

from tests.audio.tools import CHAPTERS, ffmpeg, make_wav, probe, rewrite, shift
from unhiss import InputError, audio
from unhiss.audio.ffmpeg.layouts import mp4


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    make_wav(folder / "talk.wav", 48123, 48000)
    (folder / "chapters.txt").write_text(CHAPTERS)
    (folder / "words.srt").write_text("1\n00:00:00,200 --> 00:00:00,700\nHello\n")
    ffmpeg("-f lavfi -i testsrc=s=64x48:r=30000/1001:d=1.6 -pix_fmt yuv420p", folder / "flat.mp4")
    ffmpeg("-i", folder / "flat.mp4", "-c copy -metadata:s:v rotate=90", folder / "picture.mp4")
    ffmpeg("-i", folder / "flat.mp4", "-c:v libvpx", folder / "picture.webm")
    return folder


def picture(parts, suffix):
    return ["-i", parts / ("picture.webm" if suffix == "webm" else "picture.mp4")]


def packets(path):
    """Each track's packets, as (time, bytes)."""
    found = {}
    with av.open(path) as container:
        for packet in container.demux():
            if packet.size:
                time = round(float(packet.pts * packet.time_base), 6)
                found.setdefault(packet.stream_index, []).append((time, bytes(packet)))
    return found


def against_picture(path):
    """The audio, after silence from half a second before the first picture."""
    start = min(packets(path)[0])[0]
    with av.open(path) as container:
        frames = list(container.decode(audio=0))
    silence = np.zeros(round((frames[0].time - start + 0.5) * 48000))
    return np.concatenate([silence, *(frame.to_ndarray()[0] for frame in frames)])


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "webm"])
def test_all_but_the_main_audio_is_untouched(parts, tmp_path, suffix):
    inputs = [word for name in ("talk.wav", "words.srt", "chapters.txt") for word in ("-i", parts / name)]
    how = "-map 0 -map 1 -map 1 -map 2 -map_metadata 3 -c:v copy -disposition:a:0 0 -disposition:a:1 default"
    how += " -metadata:s:a:1 language=deu -metadata:s:a:0 language=eng"
    extra = {
        "mp4": ["-c:s mov_text -movflags faststart"],
        "mov": ["-c:s mov_text -c:a pcm_s24le -timecode 01:02:03;04"],
        "mkv": ["-attach", parts / "words.srt", "-metadata:s:t mimetype=text/plain"],
    }.get(suffix, [])
    source = ffmpeg(*picture(parts, suffix), *inputs, how, *extra, tmp_path / f"a.{suffix}")
    with audio.open_audio(source) as reader:
        audio.write_blocks(target := tmp_path / f"b.{suffix}", (-each for each in reader.blocks()), reader)

    before, after = probe(source), probe(target)
    assert after["chapters"] == before["chapters"] and after["format"]["tags"]["title"] == "Über uns"
    keys = (
        "codec_name",
        "codec_tag_string",
        "sample_rate",
        "disposition",
        "side_data_list",
        "r_frame_rate",
        "start_time",
    )
    for old, new in zip(before["streams"], after["streams"], strict=True):
        assert [new.get(key) for key in keys] == [old.get(key) for key in keys]
        for key in ("language", "timecode", "filename"):
            assert new["tags"].get(key) == old["tags"].get(key)
    old, new = packets(source), packets(target)
    assert [new[index] for index in (0, 1, 3)] == [old[index] for index in (0, 1, 3)]
    assert shift(audio.read(source)[0][:, 0], -audio.read(target)[0][:, 0]) == 0
    if suffix == "mp4":
        assert target.read_bytes().index(b"moov") < target.read_bytes().index(b"mdat")


@pytest.mark.parametrize(
    ("suffix", "codec", "new_suffix"),
    [
        ("mp4", "aac", "mp4"),
        ("mov", "aac", "mkv"),
        ("mkv", "aac", "mkv"),
        ("mkv", "ac3", "mkv"),
        ("mkv", "libmp3lame", "mkv"),
        ("mkv", "libvorbis", "mp4"),
        ("webm", "libopus", "webm"),
        ("webm", "libvorbis", "webm"),
        ("ts", "aac", "mp4"),
    ],
)
@pytest.mark.parametrize("late_s", [0, 0.3337])
def test_sync_holds_to_a_millisecond(parts, tmp_path, suffix, codec, new_suffix, late_s):
    inputs = [*picture(parts, suffix), f"-itsoffset {late_s} -i", parts / "talk.wav"]
    source = ffmpeg(*inputs, f"-c:v copy -c:a {codec}", tmp_path / f"a.{suffix}")
    target = rewrite(source, f"b.{new_suffix}")
    assert abs(shift(against_picture(source), against_picture(target))) <= 48
    if suffix == new_suffix:
        assert (
            packets(target)[0] == packets(source)[0] and packets(target)[1][0][0] == packets(source)[1][0][0]
        )
        assert len(audio.read(target)[0]) == len(audio.read(source)[0])


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_sync_holds_after_a_gap_in_the_audio(parts, tmp_path, suffix):
    gap = "-af asetpts=PTS+gt(T\\,0.4)*0.25/TB -c:v copy -c:a aac"
    source = ffmpeg(*picture(parts, suffix), "-i", parts / "talk.wav", gap, tmp_path / f"a.{suffix}")
    old, new = (packets(each)[1] for each in (source, rewrite(source, f"b.{suffix}")))
    assert old[-1][0] > 1.2 and new[0][0] == old[0][0]
    in_time = ("-af aresample=async=1:min_hard_comp=0.001:first_pts=0 -f f32le -ac 1 -",)
    before, after = (np.frombuffer(ffmpeg("-i", source.with_stem(stem), *in_time), "f4") for stem in "ab")
    for part in slice(0, len(before) // 4), slice(-len(before) // 3 % len(before), len(before) - 2000):
        assert abs(shift(before[part], after[part])) <= 48


def test_the_sound_alone_and_what_cannot_be_done(parts, tmp_path):
    source = ffmpeg(*picture(parts, "mp4"), "-i", parts / "talk.wav", "-c:v copy", tmp_path / "a.mp4")
    assert [each["codec_type"] for each in probe(rewrite(source, "b.m4a"))["streams"]] == ["audio"]
    with pytest.raises(InputError, match=r"\.webm cannot hold track 0 of the source \(video, h264\)"):
        rewrite(source, "b.webm")
    with pytest.raises(InputError, match=r"picture\.mp4: has no audio track"):
        audio.read(parts / "picture.mp4")


def test_a_phones_sensor_track_and_trimmed_picture_are_kept(parts, tmp_path):
    inputs = [*picture(parts, "mov"), "-i", parts / "talk.wav", "-i", parts / "words.srt"]
    whole = ffmpeg(*inputs, "-c:v copy -c:s mov_text -tag:s tx3g", tmp_path / "whole.mov")
    source = ffmpeg("-ss 0.15 -i", whole, "-map 0 -c copy", tmp_path / "a.mov")
    source.write_bytes(source.read_bytes().replace(b"tx3g", b"mebx").replace(b"sbtl", b"meta"))
    target = rewrite(source, "b.mov")
    assert [each["codec_tag_string"] for each in probe(target)["streams"]] == ["avc1", "mp4a", "mebx"]
    old, new = packets(source), packets(target)
    assert (new[0], new[2]) == (old[0], old[2]) and old[0][0][0] < 0
    assert shift(against_picture(source), against_picture(target)) == 0
    assert old[1][20][1] not in target.read_bytes()


def test_offsets_past_4_gib(parts, tmp_path, monkeypatch):
    monkeypatch.setattr(mp4, "_LARGEST_SHORT_OFFSET", 0)
    source = ffmpeg(*picture(parts, "mp4"), "-i", parts / "talk.wav", "-c:v copy", tmp_path / "a.mp4")
    target = rewrite(rewrite(source, "b.mp4"), "c.mp4")
    assert b"co64" in target.read_bytes() and packets(target)[0] == packets(source)[0]
    assert shift(against_picture(source), against_picture(target)) == 0


@pytest.mark.parametrize("how", ["-f matroska -c:a libopus", "-f mp4 -movflags frag_keyframe+empty_moov"])
def test_a_browsers_recording_with_no_length(parts, tmp_path, how):
    source = tmp_path / ("a.webm" if "opus" in how else "a.mp4")
    source.write_bytes(ffmpeg(*picture(parts, "mp4"), "-i", parts / "talk.wav", f"-c:v copy {how} -"))
    target = rewrite(source, f"b{source.suffix}")
    assert [data for _, data in packets(target)[0]] == [data for _, data in packets(source)[0]]
    assert abs(shift(against_picture(source), against_picture(target))) <= 48


@pytest.mark.parametrize("codec", ["pcm_s24le", "aac"])
@pytest.mark.parametrize(("rate", "time_scale"), [(44100, 1000), (44100, 600), (22050, 600)])
def test_a_late_start_is_not_rounded_down(parts, tmp_path, codec, rate, time_scale):
    inputs = [*picture(parts, "mov"), "-itsoffset 0.3217 -i", parts / "talk.wav"]
    how = f"-c:v copy -c:a {codec} -ar {rate} -movie_timescale {time_scale}"
    source = ffmpeg(*inputs, how, tmp_path / "a.mov")
    before, after = (probe(each)["streams"][1] for each in (source, rewrite(source, "b.mov")))
    assert after["start_pts"] == before["start_pts"] > 0.25 * rate


def test_a_picture_is_not_dropped_under_the_same_suffix(parts, tmp_path):
    source = ffmpeg(*picture(parts, "mp4"), "-i", parts / "talk.wav", tmp_path / "a.ogg")
    with pytest.raises(InputError, match="would lose the source's picture"):
        rewrite(source, "b.ogg")


@pytest.mark.parametrize(("suffix", "new_suffix"), [("mkv", "mkv"), ("mkv", "mp4"), ("mp4", "mkv")])
def test_a_wide_picture_in_narrow_pixels_keeps_its_shape(parts, tmp_path, suffix, new_suffix):
    inputs = ["-i", parts / "flat.mp4", "-i", parts / "talk.wav"]
    source = ffmpeg(*inputs, "-c:v copy -aspect 16:9", tmp_path / f"a.{suffix}")
    assert probe(rewrite(source, f"b.{new_suffix}"))["streams"][0]["display_aspect_ratio"] == "16:9"
