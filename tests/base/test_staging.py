import errno
import os

import pytest

from unhiss import InputError
from unhiss.base.staging import staged


def test_output_appears_only_when_whole(tmp_path):
    target = tmp_path / ("é" * 120 + ".npz")
    with staged(target) as partial:
        partial.write_text("new")
        assert (
            partial.name.startswith(".unhiss-partial-") and partial.suffix == ".npz" and not target.exists()
        )
    assert list(tmp_path.iterdir()) == [target] and target.read_text() == "new"


@pytest.mark.parametrize(
    ("failure", "raised", "words"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt, None),
        (OSError(errno.ENOSPC, ""), InputError, "a.wav.*disk is full"),
    ],
)
def test_a_failure_leaves_the_old_file_alone(tmp_path, failure, raised, words):
    (target := tmp_path / "a.wav").write_text("old")
    with pytest.raises(raised, match=words), staged(target, overwrite=True) as partial:
        partial.write_text("half")
        raise failure
    assert list(tmp_path.iterdir()) == [target] and target.read_text() == "old"


def test_a_file_that_appears_meanwhile_is_not_replaced(tmp_path):
    with pytest.raises(InputError, match="already exists"), staged(tmp_path / "a"):
        (tmp_path / "a").write_text("theirs")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["theirs"]


def test_permissions_follow_the_umask_or_the_replaced_file(tmp_path):
    before = os.umask(0o027)
    try:
        with staged(target := tmp_path / "a"):
            pass
    finally:
        os.umask(before)
    assert target.stat().st_mode & 0o777 == 0o640
    target.chmod(0o600)
    (link := tmp_path / "link").symlink_to(target)
    with staged(link, overwrite=True) as partial:
        partial.write_text("new")
    assert link.is_symlink() and target.read_text() == "new" and target.stat().st_mode & 0o777 == 0o600


def test_only_ordinary_files_in_real_folders_are_written(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, words in [
        ("pipe", "not an ordinary file"),
        (".", "is a folder"),
        ("no/a", "folder does not exist"),
    ]:
        with pytest.raises(InputError, match=words), staged(tmp_path / name, overwrite=True):
            pass
