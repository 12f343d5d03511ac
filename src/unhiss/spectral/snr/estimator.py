"""What an estimator of the a priori SNR is."""

from collections.abc import Callable

import numpy as np

from unhiss.base.samples import Array
from unhiss.framing import Grid
from unhiss.gain_method import Estimate
from unhiss.settings import Settings, setting

Stage = Callable[[Estimate], None]


class SnrEstimator(Settings):
    """Base of the estimators of the a priori SNR."""

    floor_db: float = setting(
        -25.0, "the lowest a priori SNR; a higher one leaves more noise, but less of it musical", -50, 0
    )

    @property
    def floor(self) -> np.float32:
        return np.float32(10 ** (self.floor_db / 10))

    def lookahead(self, grid: Grid) -> int:
        """A stage that looks ahead delays every field of the estimate by this many frames."""
        return 0

    def start(self, grid: Grid, table: Array) -> Stage:
        """A stage that sets `xi` from `spectrum`, `power`, `noise` and `gamma`.

        One that feeds the rule's output back reads it from `table`, and sets `gain` as well.
        """
        raise NotImplementedError
