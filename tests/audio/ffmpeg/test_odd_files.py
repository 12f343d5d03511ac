"""Files as they really come: joined, cut, damaged and with gaps."""

import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile

import unhiss
from tests.audio.tools import chunk, ffmpeg, pcm_format, probe, rewrite, riff, shift, sound
from unhiss import InputError, audio
from unhiss.audio.ffmpeg.layouts import mp4
from unhiss.audio.ffmpeg.targets import TARGETS
from unhiss.audio.suffixes import MUXED_SUFFIXES

RATE = 48000
SOUND = sound(10 * RATE)[:, 0]
PICTURE = "-f lavfi -i testsrc=d=10:s=64x48:r=10"


@pytest.fixture(autouse=True)
def _sound(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("s.wav", SOUND, RATE)


def made(name, options="", picture=False):
    return ffmpeg("-i s.wav", PICTURE * picture, options, Path(name))


def copied(source, target):
    return unhiss.enhance_file(source, target, "statistical", max_attenuation_db=0)


def test_the_list_of_suffixes_is_the_table_of_targets():
    assert set(MUXED_SUFFIXES) == TARGETS.keys()


@pytest.mark.parametrize("second", ["-q:a 0", "-ar 22050 -ac 2", "-c:a libopus"])
def test_a_chain_is_read_in_its_first_links_format(second):
    Path("chain.ogg").write_bytes(made("1.ogg", "-q:a 8").read_bytes() + made("2.ogg", second).read_bytes())
    samples, rate = audio.read("chain.ogg")
    assert rate == RATE and samples.shape[1] == 1 and abs(len(samples) - 20 * RATE) < 200
    assert abs(shift(SOUND[: 9 * RATE], samples[10 * RATE : 19 * RATE, 0])) < 200


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.webm", "libopus"),
        ("a.mkv", "libopus"),
        ("a.flv", "aac -c:v libx264"),
        ("a.mts", "ac3"),
        ("a.wmv", "wmav2"),
    ],
)
@pytest.mark.parametrize("target", ["b.wav", "b.mkv"])
def test_a_gap_keeps_its_time(name, codec, target):
    source = made(name, f"-af aselect='not(between(t,3,5))' -c:a {codec}", picture=True)
    samples = audio.read(rewrite(source, target))[0][:, 0]
    before, after = (
        shift(SOUND[part], samples[part]) for part in (slice(2 * RATE), slice(6 * RATE, 9 * RATE))
    )
    assert abs(after - before) < 0.003 * RATE and np.abs(samples[7 * RATE // 2 : 9 * RATE // 2]).max() < 1e-3


def test_an_empty_edit_in_uncompressed_audio_keeps_its_time():
    source = made("a.mov", "-c:a pcm_s16le")
    with source.open("rb") as file:
        movie = mp4.Movie(file)
    ticks, edits = movie.time_scale, [(3, 0), (2, -1), (7, 3 * RATE)]
    movie.tracks[0].at(b"edts/elst").body = struct.pack(">II", 0, 3) + b"".join(
        struct.pack(">IiI", seconds * ticks, start, 1 << 16) for seconds, start in edits
    )
    source.write_bytes(source.read_bytes()[: movie.index_place.start] + movie.index.pack())
    for target in "b.wav", "b.mov":
        samples = audio.read(rewrite(source, target))[0][:, 0]
        assert abs(shift(SOUND[4 * RATE : 9 * RATE], samples[6 * RATE : 11 * RATE])) < 0.01 * RATE


def test_what_was_cut_off_a_video_never_comes_back():
    ffmpeg("-ss 6 -i", made("b.mp4", picture=True), "-c copy t.mp4")
    with pytest.raises(InputError, match=r"hides its first 6\.\d s"):
        rewrite(Path("t.mp4"), "t.mkv")
    for target in "u.mov", "u.wav":
        assert float(probe(rewrite(Path("t.mp4"), target))["format"]["duration"]) == pytest.approx(
            4, abs=0.15
        )


def zero(data, start, stop):
    return (
        data[: int(start * len(data))]
        + bytes(int(stop * len(data)) - int(start * len(data)))
        + data[int(stop * len(data)) :]
    )


def drop_pages(data):
    pages = data.split(b"OggS")
    return b"OggS".join(pages[:6] + pages[7:])


def without_length(data):
    return zero(data[:21] + bytes([data[21] & 0xF0]) + bytes(4) + data[26:], 0.45, 0.55)


@pytest.mark.parametrize(
    ("name", "options", "harm"),
    [
        *(
            (name, "", lambda data: zero(data, 0.45, 0.55))
            for name in ("a.wma", "a.wmv", "a.avi", "a.mts", "a.ogg")
        ),
        *((name, "", lambda data: data[: len(data) // 2]) for name in ("a.flv", "a.avi", "a.wma")),
        ("a.flac", "", without_length),
        ("a.m4a", "-movflags faststart", lambda data: zero(data, 0.9, 1)),
        ("a.m4a", "-movflags faststart", lambda data: zero(data, 0.99, 1)),
        ("a.ogg", "", drop_pages),
        ("a.opus", "", drop_pages),
    ],
)
def test_damage_is_refused(name, options, harm):
    source = made(
        name, options + " -ar 44100" * name.endswith("flv"), picture=name[2:] in ("wmv", "avi", "mts", "flv")
    )
    assert len(audio.read(source)[0]) > 9.8 * 44100
    source.write_bytes(harm(source.read_bytes()))
    with pytest.raises(InputError, match=r"damaged|cut off"):
        audio.read(source)


def test_a_sphere_file_cut_in_half_is_refused():
    soundfile.write("a.sph", SOUND, RATE, format="NIST")
    Path("a.sph").write_bytes(Path("a.sph").read_bytes()[: 10 * RATE])
    with pytest.raises(InputError, match="cut off"):
        audio.read("a.sph")


@pytest.mark.parametrize("name", ["a.flv", "a.mkv", "a.wmv", "a.avi"])
def test_sound_that_ends_before_the_picture_is_no_damage(name):
    assert 3.8 < len(audio.read(made(name, "-af atrim=0:4 -ar 44100", picture=True))[0]) / 44100 < 4.2


@pytest.mark.parametrize("stated_s", [0, 1])
def test_a_killed_recorders_aiff_is_read_whole(stated_s):
    soundfile.write("a.aiff", SOUND, RATE)
    data = bytearray(Path("a.aiff").read_bytes())
    struct.pack_into(">I", data, data.index(b"COMM") + 10, stated_s * RATE)
    struct.pack_into(">I", data, data.index(b"SSND") + 4, 8 + 2 * stated_s * RATE)
    Path("a.aiff").write_bytes(data)
    assert len(audio.read("a.aiff")[0]) == len(SOUND)


@pytest.mark.parametrize("extra", [2, 8, 44])
def test_a_stale_wav_length_is_not_believed(extra):
    data = bytearray(Path("s.wav").read_bytes())
    struct.pack_into("<I", data, 4, 36 + 2 * RATE + extra)
    struct.pack_into("<I", data, 40, 2 * RATE)
    Path("a.wav").write_bytes(data)
    assert len(audio.read("a.wav")[0]) == len(SOUND)


def test_adobes_chunk_and_those_behind_it_are_kept_or_named():
    tail = chunk(b"_PMX", b"<xmp/>") + chunk(b"iXML", b"<take/>")
    Path("a.wav").write_bytes(riff(pcm_format(), chunk(b"data", bytes(3200)), tail))
    assert not copied("a.wav", "b.wav").notes and Path("b.wav").read_bytes().endswith(tail)
    assert "the chunk _PMX; the chunk iXML" in copied("a.wav", "b.flac").notes[0]


def test_a_second_id3_tag_is_kept():
    first = made("1.mp3", "-metadata title=One").read_bytes()
    size = 10 + sum(byte << 7 * place for place, byte in enumerate(reversed(first[6:10])))
    Path("a.mp3").write_bytes(first[:size] + made("2.mp3", "-metadata artist=Two").read_bytes())
    assert {"title": "One", "artist": "Two"}.items() <= probe(copied("a.mp3", "b.mp3").target)["format"][
        "tags"
    ].items()


def test_two_covers_are_kept_or_named():
    for colour in "red", "blue":
        ffmpeg(f"-f lavfi -i color={colour}:s=16x16 -frames:v 1 {colour}.png")
    made(
        "a.flac",
        "-i red.png -i blue.png -map 0 -map 1 -map 2 -c:v copy -disposition:v attached_pic -metadata title=T",
    )
    for target in "b.ogg", "b.opus", "b.mp3", "b.m4a":
        assert not copied("a.flac", target).notes and len(probe(target)["streams"]) == 3
    assert "2 covers; the tag title" in copied("a.flac", "b.w64").notes[0]


def test_webms_track_tags_are_kept():
    made("a.webm", "-metadata:s:a artist=Someone")
    for target in "b.mp3", "b.webm":
        assert "Someone" in str(probe(copied("a.webm", target).target))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.caf", "-c:a libopus"),
        ("a.mxf", f"{PICTURE.replace('r=10', 'r=25')}"),
        ("a.gsm", "-ar 8000"),
        ("a.g722", "-ar 16000"),
        ("a.latm", "-c:a aac"),
        ("a.ts", ""),
        ("a.vob", ""),
        ("a.asf", ""),
        ("a.qta", "-f mov"),
        ("a.3gpp", "-c:a aac -f 3gp"),
    ],
)
def test_what_ffmpeg_reads_is_enhanced_in_a_folder(name, options):
    Path("in").mkdir()
    made(f"in/{name}", options)
    (outcome,) = unhiss.enhance_files("in", "out", "statistical").done
    assert outcome.seconds == pytest.approx(10, abs=0.15)


@pytest.mark.parametrize(
    "text",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:10\n#EXTINF:10,\ns.wav\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile s.wav\n",
    ],
)
@pytest.mark.parametrize("name", ["list.m3u8", "list.mp3"])
def test_a_playlist_opens_no_other_file(text, name):
    Path(name).write_text(text)
    with pytest.raises(InputError, match="not audio"):
        audio.read(name)


def test_subtitles_do_not_stop_a_video():
    Path("a.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nHello\n")
    made("a.mp4", "-i a.srt -c:s mov_text", picture=True)
    assert (
        b"00:00:01" in (text := ffmpeg("-i", copied("a.mp4", "b.mkv").target, "-f srt -"))
        and b"Hello" in text
    )
    data = made("c.mkv", "-i a.srt -c:s webvtt -write_crc32 0", picture=True).read_bytes()
    Path("c.mkv").write_bytes(data.replace(b"D_WEBVTT/SUBTITLES", b"S_TEXT/WEBVTT\0\0\0\0\0"))
    result = copied("c.mkv", "d.mkv")
    assert len(probe(result.target)["streams"]) == 3 or "1 subtitle track" in result.notes[0]


@pytest.mark.parametrize("name", ["a.ogg", "a.opus"])
def test_ogg_with_bytes_between_pages_or_an_unfinished_last_one(name):
    pages = made(name).read_bytes().split(b"OggS")
    Path(name).write_bytes(b"OggS".join([*pages[:5], pages[5] + b"stray bytes", *pages[6:]]))
    assert not (whole := copied(name, "b.wav")).notes and whole.seconds == pytest.approx(10, abs=0.01)
    Path(name).write_bytes(b"OggS".join(pages[:8])[:-100])
    cut = copied(name, "c.wav")
    assert 3 < cut.seconds < 6 and "cut off" in cut.notes[0]
