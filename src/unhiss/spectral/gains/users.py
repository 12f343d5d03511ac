"""A user's own function as a gain rule."""

import functools

import numpy as np

from unhiss.base.samples import Array
from unhiss.errors import InputError
from unhiss.spectral.gains.rule import GainFunction, GainRule

_FINE = 256  # steps per octave: a table with one axis is small, and resolves kinks


class UsersRule(GainRule):
    """Checks all that the function returns, and lets it write to its arguments."""

    function: GainFunction

    def gain(self, xi: Array, gamma: Array) -> Array:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        try:
            with np.errstate(all="ignore"):
                values = np.asarray(self.function(xi.copy(), gamma.copy()))
        except Exception as error:
            reason = f"{type(error).__name__}: {error}".partition("\n")[0]
            raise InputError(
                f"the gain function {name} must take two arrays, xi and gamma: {reason}"
            ) from error
        if values.dtype.kind not in "buif":
            raise InputError(f"the gain function {name} must return real numbers, not {values.dtype}")
        if values.ndim and values.shape != xi.shape:
            raise InputError(
                f"the gain function {name} returned shape {values.shape} for arrays of {xi.shape}"
            )
        return np.full(xi.shape, values, float)

    @property
    def steps_per_octave(self) -> tuple[int, int]:
        xi, gamma = _scattered_snrs()
        gain = self.gain(xi, gamma)
        if np.array_equal(gain, self.gain(xi, gamma[::-1]), equal_nan=True):
            return _FINE, 0
        return (0, _FINE) if np.array_equal(gain, self.gain(xi[::-1], gamma), equal_nan=True) else (8, 8)


def as_rule(gain: GainFunction) -> GainRule:
    return gain if isinstance(gain, GainRule) else UsersRule(function=gain)


def is_built_in(rule: object) -> bool:
    """Whether the rule, and every rule inside it, is ours, so that its settings decide its values."""
    if not type(rule).__module__.startswith("unhiss.") or isinstance(rule, UsersRule):
        return False
    return all(is_built_in(value) for value in vars(rule).values() if callable(value))


class Fingerprint:
    """Stands for a user's rule in a cache. The rule may be unhashable, or read a variable that changes."""

    def __init__(self, function: GainFunction) -> None:
        self.rule = as_rule(function)
        self._function = function.function if isinstance(function, UsersRule) else function
        with np.errstate(all="ignore"):
            self._values = self.rule(*_scattered_snrs())

    def __hash__(self) -> int:
        return id(self._function)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Fingerprint)
            and self._function is other._function
            and np.array_equal(self._values, other._values)
        )

    def check_pointwise(self) -> None:
        """Refuse a rule that a table cannot hold."""
        xi, gamma = _scattered_snrs()
        with np.errstate(all="ignore"):
            alone = self.rule(xi[::-3, 1::2], gamma[::-3, 1::2])
        if not np.allclose(alone, self._values[::-3, 1::2], rtol=1e-4, atol=1e-9, equal_nan=True):
            raise InputError(
                "the gain function's value must depend on that bin's xi and gamma alone, since it is read "
                "from a table: it cannot use other bins, earlier calls or random numbers"
            )


@functools.cache
def _scattered_snrs() -> tuple[Array, Array]:
    """Pairs over a whole table, and densest where speech and noise are."""
    random = np.random.default_rng(0)
    xi_db = np.concatenate([random.uniform(-51, 57, 1024), random.uniform(-30, 30, 2048)])
    gamma_db = np.concatenate([random.uniform(-102, 102, 1024), random.uniform(-20, 35, 2048)])
    return 10 ** (xi_db.reshape(48, 64) / 10), 10 ** (gamma_db.reshape(48, 64) / 10)
