import numpy as np
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

from unhiss.waveform.eigen import generalised


@given(st.integers(0, 2**32 - 1), st.integers(1, 40), st.integers(0, 50), st.integers(-20, 20))
def test_it_agrees_with_lapack_at_any_rank_and_level(seed, size, rank, exponent):
    rng = np.random.default_rng(seed)
    voice, hiss = rng.normal(size=(size, rank)), rng.normal(size=(size, 2 * size + 2))
    noise = hiss @ hiss.T * 10.0**exponent
    signal = voice @ voice.T * 10.0**exponent - noise
    values, rows = generalised(signal, noise)
    np.testing.assert_allclose(np.sort(values), scipy.linalg.eigvalsh(signal, noise), atol=1e-6)
    np.testing.assert_allclose(rows @ signal @ rows.T, np.diag(values), atol=1e-6)
    np.testing.assert_allclose(rows @ noise @ rows.T, np.eye(size), atol=1e-9)
