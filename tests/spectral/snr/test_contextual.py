import dataclasses

import numpy as np
import pytest
from scipy.ndimage import uniform_filter1d

import unhiss
from tests.signals import RATE, level_db, speech, white, with_noise
from unhiss.framing import Framer, make_grid
from unhiss.gain_method import Estimate
from unhiss.snr import CepstralSmoothing, Contextual


@pytest.mark.parametrize("rate", [8000, 48000])
def test_the_weighting_matches_its_twin(rate):
    grid = make_grid(rate)
    spectrum = Framer(grid).analyse(with_noise(speech(1.6, rate, lead_s=0.5), 10))
    shared = {
        field.name: getattr(Contextual(), field.name) for field in dataclasses.fields(CepstralSmoothing)
    }
    top, after = grid.speech_band().bins, unhiss.Spectral(snr=Contextual()).estimator(grid)(spectrum)
    before = Estimate(noise=after.noise[:, :top].copy(), gamma=after.gamma[:, :top].copy())
    CepstralSmoothing(**shared).start(grid.speech_band(), None)(before)

    wiener = (before.xi / (1 + before.xi)).astype(float)
    activity, frame = 1, []
    for mean in wiener[:, 4:110].mean(1):
        activity = max(min((mean - 0.12) / 0.07, 1), grid.memory(0.045) * activity)
        frame.append(np.interp(activity, [0, 1], [10**-0.5, 1]))
    neighbours = np.repeat(np.array(frame)[:, None], grid.bins, axis=1)
    around = uniform_filter1d(np.pad(wiener, ((0, 0), (15, 0))), 31, mode="nearest")[:, 15:]
    neighbours[:, :top] = np.interp(around, [0, 0.3], [10**-0.35, 1])
    tilt = 10 ** (np.interp(grid.frequencies, [60, 150, 1000, 4000, 8000], [-18, 2, 0, 2, 0]) / 10)
    pools, memory = [np.ones(grid.bins - top)], grid.memory(0.027)
    for row in after.gamma[:, top:]:
        pools.append(
            memory * np.minimum(pools[-1], 10) + (1 - memory) * row.reshape(-1, 16).mean(1).repeat(16)
        )
    smoothed = np.hstack([before.xi, np.maximum(0.4 * (np.array(pools[1:]) - 1.5), 0.1)])
    expected = smoothed * np.array(frame)[:, None] * neighbours * tilt * np.maximum(after.gamma, 1) ** 0.25
    np.testing.assert_allclose(after.xi, np.maximum(expected, 10**-2.5), rtol=2e-3)


def test_pauses_get_quieter():
    noise = white(3 * RATE)
    with_context, without = (
        unhiss.enhance(noise, RATE, "statistical", **{"snr.pause_db": db}) for db in (5, 0)
    )
    assert level_db(with_context[RATE:]) < level_db(without[RATE:]) - 2
