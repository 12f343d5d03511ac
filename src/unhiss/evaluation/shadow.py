"""Shadow filtering: the gain that a method finds for a mixture, applied to its speech and its noise alone."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from unhiss.base.limits import check_format
from unhiss.base.samples import Array
from unhiss.errors import InputError
from unhiss.evaluation.metrics.components import kurtosis_ratio, noise_attenuation, speech_snr
from unhiss.evaluation.metrics.pair import float_channels

if TYPE_CHECKING:
    from unhiss.engine.options import MethodChoice


class TradeOff(NamedTuple):
    """The first two are in dB, and higher is better. The third is best at 1."""

    speech_snr: float
    noise_attenuation: float
    kurtosis_ratio: float


def filter_components(
    speech: ArrayLike, noise: ArrayLike, rate: int, method: "MethodChoice" = None, **options: Any
) -> tuple[Array, Array]:
    """The filtered speech and the filtered noise, which add up to ``enhance(speech + noise, ...)``.

    Both inputs are (frames,). The options are those of `unhiss.enhance`, and the method must be one that
    applies a gain to each bin, or ``modified-kalman``.
    """
    # These bring numba, which the other metrics do without.
    from unhiss.engine.blending import Strength, blend
    from unhiss.engine.options import Options
    from unhiss.engine.plan import make_plan
    from unhiss.evaluation.tracing import trace_gain
    from unhiss.spectral.modified_kalman import ModifiedKalman

    parts = [float_channels(speech, "the speech"), float_channels(noise, "the noise")]
    if parts[0].shape != parts[1].shape or len(parts[0]) != 1:
        raise InputError(
            f"speech and noise must be mono and equally long, not {np.shape(speech)} and {np.shape(noise)}"
        )
    check_format(rate, 1)
    plan = make_plan(Options.of(method, **options), one_pass=True, rate=rate)
    voice, background = (part[0] for part in parts)
    if trace := trace_gain(plan, int(rate)):
        kept, left = trace.filter(voice + background, [voice, background])
        return kept, left
    chosen, *more = plan.methods
    if more or not isinstance(chosen, ModifiedKalman):
        raise InputError(f"{plan.name} does not work by one gain per bin; statistical and neural do")
    kept, left = chosen.filter_components(voice, background, int(rate))
    if plan.max_attenuation_db is None:
        return kept, left
    strength = Strength(int(rate), 1, 10 ** (-plan.max_attenuation_db / 20))
    share = strength((kept + left)[None], (voice + background)[None])[0]
    return blend(kept, voice, share), blend(left, background, share)


def trade_off(
    speech: ArrayLike, noise: ArrayLike, rate: int, method: "MethodChoice" = None, **options: Any
) -> TradeOff:
    """Speech SNR against noise attenuation, and musical noise, for a method run on ``speech + noise``."""
    filtered_speech, filtered_noise = filter_components(speech, noise, rate, method, **options)
    voice, background = float_channels(speech, "the speech")[0], float_channels(noise, "the noise")[0]
    return TradeOff(
        speech_snr(voice, filtered_speech, rate),
        noise_attenuation(background, filtered_noise, rate),
        kurtosis_ratio(voice + background, filtered_speech + filtered_noise, rate, clean=voice),
    )
