import struct

import av
import pytest
import soundfile

from tests.audio.tools import CHAPTERS, ffmpeg, make_wav, probe, rewrite, shift
from unhiss import audio


@pytest.fixture(scope="module")
def podcast(tmp_path_factory):
    folder = tmp_path_factory.mktemp("podcast")
    (folder / "chapters.txt").write_text(CHAPTERS)
    # Noise, so that the picture needs more than one Ogg page.
    cover = ffmpeg("-f lavfi -i nullsrc=s=300x300,geq=random(1)*255:128:128 -frames 1", folder / "cover.png")
    inputs = ["-i", make_wav(folder / "a.wav", 48000, 48000), "-i", cover, "-i", folder / "chapters.txt"]
    return ffmpeg(*inputs, "-map 0 -map 1 -map_metadata 2 -c:v copy", folder / "a.mp3"), cover.read_bytes()


def contents(path):
    shown = probe(path)
    text = shown["format"].get("tags", {})
    if shown["format"]["format_name"] == "ogg":
        text = shown["streams"][0]["tags"]
    text = {key.lower(): value for key, value in text.items()}
    chapters = [(round(float(each["start_time"]), 3), each["tags"]["title"]) for each in shown["chapters"]]
    with av.open(path) as container:
        covers = [bytes(next(container.demux(each))) for each in container.streams.video]
    return text["title"], text["artist"], chapters, covers


@pytest.mark.parametrize("suffix", ["mp3", "m4a", "flac", "ogg", "opus", "mka", "wav", "aiff", "aac"])
def test_tags_cover_and_chapters_go_into_each_format_through_it_and_out(podcast, suffix):
    source, cover = podcast
    converted = rewrite(source, f"into.{suffix}")
    again = rewrite(converted, f"again.{suffix}")
    for path in (converted, again, rewrite(again, f"out-of-{suffix}.mp3")):
        assert contents(path) == ("Über uns", "Someone", [(0, "One"), (0.4, "Zwö")], [cover]), path.name
        assert shift(audio.read(source)[0][:, 0], audio.read(path)[0][:, 0]) == 0


def test_id3_frames_that_ffmpeg_drops_are_kept(tmp_path):
    frames = b"".join(
        name + struct.pack(">IH", len(body), 0) + body
        for name, body in [(b"WOAR", b"a link"), (b"POPM", b"me\0\xc4"), (b"COMM", b"\0eng\0a comment")]
    )
    plain = ffmpeg(
        "-i", make_wav(tmp_path / "a.wav"), "-id3v2_version 0", tmp_path / "plain.mp3"
    ).read_bytes()
    last = b"TAG" + b"Old title".ljust(125, b"\0")
    (source := tmp_path / "a.mp3").write_bytes(
        b"ID3\3" + bytes(5) + bytes([len(frames)]) + frames + plain + last
    )
    written = rewrite(source, "b.mp3").read_bytes()
    assert written[10:].startswith(frames) and written.endswith(last)
    assert len(audio.read(tmp_path / "b.mp3")[0]) == 44177


@pytest.mark.parametrize("suffix", ["flac", "ogg"])
def test_a_tag_with_two_values_stays_two(tmp_path, suffix):
    with soundfile.SoundFile(source := tmp_path / f"a.{suffix}", "w", 16000, 1) as file:
        file.title, file.comment = "First", "Note"
        file.write([0.1] * 4000)
    if suffix == "flac":  # Ogg has checksums; there, FFmpeg would rename the comment
        source.write_bytes(source.read_bytes().replace(b"comment=Note", b"title=Second"))
    written = rewrite(source, f"b.{suffix}").read_bytes().lower()
    assert b"title=first" in written and (b"title=second" if suffix == "flac" else b"comment=note") in written
    assert soundfile.info(tmp_path / f"b.{suffix}").frames == 4000


def test_a_phones_own_keys_and_date_are_kept(tmp_path):
    keys = "-metadata com.apple.quicktime.model=Phone -metadata creation_time=2024-05-06T07:08:09Z"
    source = ffmpeg(
        "-i", make_wav(tmp_path / "a.wav"), keys, "-movflags use_metadata_tags", tmp_path / "a.mov"
    )
    assert probe(rewrite(source, "b.mov"))["format"]["tags"] == probe(source)["format"]["tags"]


def test_two_pictures_are_both_converted(podcast, tmp_path):
    back = ffmpeg("-f lavfi -i testsrc=s=16x16 -frames 1", tmp_path / "back.jpg")
    source = ffmpeg("-i", podcast[0], "-i", back, "-map 0 -map 1 -c copy", tmp_path / "a.mp3")
    assert contents(rewrite(source, "b.flac"))[3] == [podcast[1], back.read_bytes()]


@pytest.mark.parametrize("suffix", ["m4a", "flac", "mp3", "opus", "aiff", "mka"])
def test_timecode_comes_back_from_each_format(tmp_path, suffix):
    how = "-write_bext 1 -metadata time_reference=158760000 -metadata title=Take"
    source = ffmpeg("-i", make_wav(tmp_path / "plain.wav", 4000), how, tmp_path / "a.wav")
    tags = probe(rewrite(rewrite(source, f"b.{suffix}"), "c.wav"))["format"]["tags"]
    assert (tags["time_reference"], tags["title"]) == ("158760000", "Take")


def test_freely_named_tags_go_into_m4a(tmp_path):
    how = "-metadata SPEAKER=Zoë -metadata title=Take -metadata A=b"
    source = ffmpeg("-i", make_wav(tmp_path / "a.wav", 4000), how, tmp_path / "a.flac")
    tags = probe(rewrite(source, "b.m4a"))["format"]["tags"]
    assert tags.items() >= {"SPEAKER": "Zoë", "title": "Take", "A": "b"}.items() and "network" not in tags


@pytest.mark.parametrize("suffix", sorted(audio.WRITABLE_SUFFIXES))
def test_every_format_takes_a_tagged_source_and_keeps_its_length(podcast, tmp_path, suffix):
    source = ffmpeg("-i", podcast[0], "-c:v copy -af atrim=end_sample=4801", tmp_path / "a.flac")
    assert len(audio.read(rewrite(source, f"b{suffix}"))[0]) == (5120 if suffix == ".aac" else 4801)


def test_a_bare_aac_stream_stays_bare(tmp_path):
    source = ffmpeg("-i", make_wav(tmp_path / "a.wav", 4000), tmp_path / "a.aac")
    assert rewrite(source, "b.aac").read_bytes().startswith(b"\xff")
