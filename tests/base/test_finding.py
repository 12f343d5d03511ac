import os

import pytest

from unhiss import InputError
from unhiss.audio import SUFFIXES
from unhiss.base.finding import find_audio


def found(folder, **options):
    return [path.relative_to(folder).as_posix() for path in find_audio(folder, SUFFIXES, **options)]


def test_only_recordings_are_found_and_in_order(tmp_path):
    wanted = ["A.WAV", "b.wav/inner.flac", "c.d.mp3", "d/e/film.mkv"]
    for name in [*wanted, "notes.txt", "wav", "._A.WAV", ".git/x.wav", ".unhiss-partial-1-x.wav"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    os.mkfifo(tmp_path / "would-hang.wav")
    assert found(tmp_path) == wanted


def test_links_are_followed_but_not_in_a_circle(tmp_path):
    for name in ("calls", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "elsewhere/a.wav").touch()
    (tmp_path / "calls/linked").symlink_to("../elsewhere")
    (tmp_path / "elsewhere/back").symlink_to("../calls")
    (tmp_path / "calls/broken.wav").symlink_to("gone.wav")
    assert found(tmp_path / "calls") == ["broken.wav", "linked/a.wav"]


def test_a_folder_that_cannot_be_listed_is_named(tmp_path):
    with pytest.raises(InputError, match="gone: cannot read"):
        find_audio(tmp_path / "gone", SUFFIXES)
    problems = {}
    assert found(tmp_path / "gone", unreadable=problems.__setitem__) == []
    assert list(problems) == [tmp_path / "gone"]
