"""Changes the rate of a run of blocks, for codecs that have only some rates."""

from collections.abc import Iterable, Iterator

import numpy as np

from unhiss.base.samples import Array


def resample(blocks: Iterable[Array], rate: int, new_rate: int) -> Iterator[Array]:
    """Resample (frames, channels) blocks with no shift. At the same rate, they pass untouched."""
    if rate == new_rate:
        yield from blocks
        return
    import soxr

    stream = None
    for block in blocks:
        stream = stream or soxr.ResampleStream(rate, new_rate, block.shape[1])
        yield stream.resample_chunk(np.ascontiguousarray(block, np.float32))
    if stream:
        yield stream.resample_chunk(np.zeros((0, block.shape[1]), np.float32), last=True)
