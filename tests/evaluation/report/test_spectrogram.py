import io

import numpy as np
import pytest
from PIL import Image

from unhiss.evaluation.report import spectrogram


@pytest.mark.parametrize(("rate", "hertz"), [(8000, 1000), (44100, 8000)])
def test_a_tone_lies_where_the_axis_says(rate, hertz):
    tone = np.sin(2 * np.pi * hertz * np.arange(rate) / rate, dtype=np.float32)
    levels = spectrogram.levels_db(np.stack([tone, -tone], 1), rate)
    height = 1 - (levels[:, 600].argmax() + 0.5) / len(levels)
    assert height == pytest.approx(spectrogram.height_of(hertz, rate), abs=0.01)


def test_no_click_falls_between_the_columns_of_a_long_excerpt():
    clicks = np.zeros((100 * 8000, 1), np.float32)
    clicks[500::7919] = 1
    loud = spectrogram.levels_db(clicks, 8000)[100] > -15
    assert np.count_nonzero(np.diff(loud, prepend=False) & loud) == clicks.sum()


def test_the_picture_spans_the_scale():
    image = Image.open(io.BytesIO(spectrogram.png(np.array([[-200.0, -70], [10, 50]]), top_db=10)))
    colours = [f"#{bytes(pixel).hex()}" for pixel in np.asarray(image.convert("RGB")).reshape(-1, 3)]
    assert colours == [spectrogram.COLOURS[0]] * 2 + [spectrogram.COLOURS[-1]] * 2
