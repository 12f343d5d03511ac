import numpy as np
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st

import unhiss
from tests.signals import RATE, band, speech, with_noise
from unhiss.base import linear_prediction as lp
from unhiss.framing import Framer, make_grid
from unhiss.noise import Sample
from unhiss.waveform.iterative_wiener import IterativeWiener, em_step

GRID = make_grid(RATE)
SPECTRA = Framer(GRID).analyse(with_noise(speech(1.024), 5))
CIRCLE = np.r_[1, np.full(GRID.bins - 2, 2), 1]  # how often each bin stands in the whole DFT


def test_it_is_lim_and_oppenheims_iteration():
    power = np.abs(SPECTRA[10]).astype(float) ** 2
    noise, gain = power.mean() / 5, 1
    for _ in range(3):
        lags = np.fft.irfft(gain**2 * power)[:17]
        whitener = np.r_[1, -scipy.linalg.solve_toeplitz(lags[:-1], lags[1:])]
        model = np.abs(np.fft.rfft(whitener, GRID.size)) ** -2
        model *= (power.mean() - noise) / model.mean()
        gain = model / (model + noise)
    known = Sample(rate=RATE, densities=((noise / RATE / GRID.window_energy,) * 2,))
    found = IterativeWiener(noise=known).estimator(GRID)(SPECTRA[10:11]).gain[0]
    np.testing.assert_allclose(found, gain, atol=1e-3)


@settings(max_examples=10)
@given(order=st.integers(1, 16), tilt=st.floats(-2, 2), level=st.floats(0.02, 1))
def test_em_never_lowers_the_likelihood(order, tilt, level):
    power = np.abs(SPECTRA).astype(float) ** 2
    noise = level * power.mean() * np.exp(np.linspace(tilt, -tilt, GRID.bins))
    model, likelihoods = lp.envelope(*lp.fit(power, order), GRID.bins), []
    for _ in range(8):
        likelihoods.append(-(np.log(model + noise) + power / (model + noise)) @ CIRCLE)
        model = em_step(model, power, noise, order)
    assert np.diff(likelihoods, axis=0).min() > -1e-4  # of about 1000; the fit is lightly loaded
    assert (likelihoods[-1] > likelihoods[0]).all()


def test_the_constrained_form_changes_less_from_frame_to_frame():
    def flutter(form):
        gain = IterativeWiener(form=form).estimator(GRID)(SPECTRA).gain
        return np.abs(np.diff(np.log(gain), axis=0)).mean()

    assert flutter("constrained") < 0.9 * flutter("lim-oppenheim")


def test_a_noise_sample_serves_both_bands():
    noise = np.random.default_rng(0).normal(0, 0.1, 48000)
    out = unhiss.enhance(noise[:24000], 48000, "iterative-wiener", noise=noise[24000:])
    for edges in [(0, 7900), (8100, 24000)]:
        assert band(out, 48000, *edges).std() < band(noise, 48000, *edges).std() / 4
