import os
import pickle
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unhiss
from tests.signals import RATE, speech, with_noise
from unhiss.neural import Learned, Neural, NeuralOffline
from unhiss.neural.model import MAX_BYTES, Model, read_model, shipped

GOOD = shipped(two_way=False).read_bytes()
NOISY = with_noise(speech(0.5))


@pytest.mark.parametrize("two_way", [False, True])
def test_shipped_models_are_small_and_of_their_kind(two_way):
    assert shipped(two_way).stat().st_size < 2_000_000
    assert read_model(shipped(two_way)).two_way == two_way


def test_a_copy_gives_the_same_sound_and_checksum(tmp_path):
    (path := tmp_path / "mine.onnx").write_bytes(GOOD)
    mine = pickle.loads(pickle.dumps(Neural(model=path)))
    assert mine.checksum == Neural().checksum != NeuralOffline().checksum
    expected = unhiss.enhance(NOISY, RATE, method="neural")
    np.testing.assert_array_equal(unhiss.enhance(NOISY, RATE, method=mine), expected)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not a model"),
        (GOOD[:-1], "cut off"),
        (GOOD[1:], "damaged"),
        (pickle.dumps({"weights": [1.0]}), "not a model"),
        (GOOD.replace(b"format=2 ", b"format=7 "), "has format 7"),
        (bytes(MAX_BYTES + 1), "larger than"),
        (Model(b"no graph", two_way=False).to_bytes(), "cannot run"),
        (Model(read_model(shipped(two_way=True)).graph, two_way=False).to_bytes(), "cannot run"),
        (shipped(two_way=True).read_bytes(), "neural-offline"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_is_refused_by_name(tmp_path, data, cause):
    (path := tmp_path / "mine.onnx").write_bytes(data)
    with pytest.raises(unhiss.InputError, match=f"^{re.escape(str(path))}: .*{cause}"):
        unhiss.enhance(NOISY, RATE, method="neural", model=str(path))


def test_what_is_no_file_is_refused_without_waiting(tmp_path):
    with pytest.raises(unhiss.InputError, match=r"absent.*No such file"):
        Learned(model=tmp_path / "absent")
    os.mkfifo(tmp_path / "pipe")
    for path in tmp_path, tmp_path / "pipe":
        with pytest.raises(unhiss.InputError, match="not a file"):
            Neural(model=path)


@given(st.integers(0, len(GOOD) - 1) | st.integers(len(GOOD) - 120, len(GOOD) - 1), st.integers(0, 7))
def test_any_flipped_bit_is_found(tmp_path_factory, at, bit):
    path = tmp_path_factory.mktemp("flip") / "mine.onnx"
    path.write_bytes(GOOD[:at] + bytes([GOOD[at] ^ 1 << bit]) + GOOD[at + 1 :])
    with pytest.raises(unhiss.InputError, match=r"mine\.onnx"):
        read_model(path)


def test_a_replaced_file_is_read_again(tmp_path):
    (path := tmp_path / "mine.onnx").write_bytes(GOOD)
    assert not read_model(path).two_way
    path.write_bytes(shipped(two_way=True).read_bytes())
    assert read_model(path).two_way
