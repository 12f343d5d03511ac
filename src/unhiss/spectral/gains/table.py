"""Gain rules as tables, so that every rule costs the same in a compiled recursion.

The nodes follow float32's own grid, linear inside each octave, so a float's bits are its place in them.
"""

import functools

import numpy as np
from numpy.lib.stride_tricks import as_strided

from unhiss.base.compiled import kernel, step
from unhiss.base.samples import Array
from unhiss.errors import InputError
from unhiss.spectral.gains.rule import GainFunction, GainRule
from unhiss.spectral.gains.users import Fingerprint, is_built_in

f32 = np.float32
Reader = tuple[Array, tuple[np.int32, ...], Array, Array, Array]

# The lowest octave, and how many follow: xi from -51 to +57 dB, gamma from -102 to +102 dB.
_XI_LOWEST, _XI_OCTAVES = -17, 36
_GAMMA_LOWEST, _GAMMA_OCTAVES = -34, 68
# Gains are capped after interpolation, since capping the nodes would round off the corner. An amplitude
# estimator's gain grows as one over the root of gamma, and a recursion may need all of it.
_HEADROOM = 2**18


def tabulate(*rules: GainFunction) -> Array:
    """The rules at every pair of nodes: float32 (layers, xi, gamma), shared and not to be written to.

    Each rule, or plain function, is one layer along the third axis.
    """
    return _tabulate(tuple(rule if is_built_in(rule) else Fingerprint(rule) for rule in rules))


@functools.lru_cache(maxsize=16)
def _tabulate(keys: tuple[GainRule | Fingerprint, ...]) -> Array:
    for key in keys:
        if isinstance(key, Fingerprint):
            key.check_pointwise()
    rules = [key.rule if isinstance(key, Fingerprint) else key for key in keys]
    xi_steps, gamma_steps = np.max([rule.steps_per_octave for rule in rules], axis=0)
    xi = _nodes(_XI_LOWEST, _XI_OCTAVES, xi_steps)
    gamma = _nodes(_GAMMA_LOWEST, _GAMMA_OCTAVES, gamma_steps)
    table = np.empty((len(rules), len(xi), len(gamma)), f32)
    for rule, layer in zip(rules, table, strict=True):
        with np.errstate(all="ignore"):
            np.clip(rule.sample(xi, gamma), 0, _HEADROOM, out=layer, casting="unsafe")
        if np.isnan(layer.max()):
            rows, columns = np.nonzero(np.isnan(layer))
            at = np.argmin(np.hypot(np.log(xi[rows]), np.log(gamma[columns])))
            raise InputError(
                f"the gain rule gives NaN at xi={xi[rows[at]]:.3g}, gamma={gamma[columns[at]]:.3g}; "
                "it must hold for xi from -51 to 57 dB and gamma from -102 to 102 dB"
            )
    return table


def _nodes(lowest: int, octaves: int, steps: int) -> Array:
    """With no steps, an axis has only its two ends."""
    if steps not in [0, *(1 << power for power in range(11))]:
        raise InputError(f"steps_per_octave must be 0 or powers of two up to 1024, not {steps}")
    octave, within = (
        np.divmod(np.arange(octaves * steps + 1), steps) if steps else (np.array([0, octaves]), 0)
    )
    return 2.0 ** (lowest + octave) * (1 + within / max(steps, 1))


def look_up(table: Array, xi: Array, gamma: Array, extra: Array | None = None) -> Array:
    """The gain for float32 (frames, bins) SNRs, at the fractional layers `extra` if the table has several."""
    gain = np.empty_like(xi)
    _look_up(table, xi, gamma, gamma if extra is None else extra, gain)
    return gain


@step
def open_table(table: Array, bins: int) -> Reader:
    """What `read_row` needs. Making it costs about as much as reading a frame."""
    layers, rows, columns = np.int32(table.shape[0]), np.int32(table.shape[1]), np.int32(table.shape[2])
    # Word i holds the nodes i and i + 1, which halves the loads.
    words = as_strided(table[0, 0, :2].view(np.uint64), (table.size - 1,), (4,))
    sizes = layers, rows, columns, _shift(_XI_OCTAVES, rows), _shift(_GAMMA_OCTAVES, columns)
    return words, sizes, np.empty(bins, np.uint32), np.empty((3, bins), f32), np.empty((4, bins), np.uint64)


@step
def read_row(reader: Reader, xi: Array, gamma: Array, extra: Array, gain: Array, most: float = 1.0) -> None:
    """Interpolate one frame's gains, capped at `most`.

    `extra` is each bin's fractional layer. A table of one layer ignores it: pass `gamma` again.
    """
    words, (layers, rows, columns, xi_shift, gamma_shift), corners, along, found = reader
    up, deeper = np.uint64(columns), np.uint64(rows * columns)
    for k in range(len(gain)):
        i, along[0, k] = _cell(xi[k], _XI_LOWEST, _XI_OCTAVES, xi_shift)
        j, along[1, k] = _cell(gamma[k], _GAMMA_LOWEST, _GAMMA_OCTAVES, gamma_shift)
        corners[k] = i * columns + j
    # The loops that gather don't vectorise, so all arithmetic is kept out of them.
    if layers == 1:
        for k in range(len(gain)):
            at = np.uint64(corners[k])
            found[0, k], found[1, k] = words[at], words[at + up]
        for k in range(len(gain)):
            gain[k] = min(_between(found[0, k], found[1, k], along[0, k], along[1, k]), f32(most))
        return
    for k in range(len(gain)):
        place = min(max(extra[k], f32(0)), f32(layers - 1))
        layer = np.int32(min(place, f32(layers - 2)))
        corners[k] += np.uint32(layer * rows * columns)
        along[2, k] = place - f32(layer)
    for k in range(len(gain)):
        at = np.uint64(corners[k])
        found[0, k], found[1, k] = words[at], words[at + up]
        found[2, k], found[3, k] = words[at + deeper], words[at + deeper + up]
    for k in range(len(gain)):
        near = _between(found[0, k], found[1, k], along[0, k], along[1, k])
        far = _between(found[2, k], found[3, k], along[0, k], along[1, k])
        gain[k] = min(near + along[2, k] * (far - near), f32(most))


@step
def _shift(octaves: int, nodes: np.int32) -> np.int32:
    """How many of a float's low bits lie within one cell."""
    shift = 23 if nodes > 2 else 30
    while nodes > 2 and (octaves << (23 - shift)) < nodes - 1:
        shift -= 1
    return np.int32(shift)


@step
def _cell(snr: f32, lowest: int, octaves: int, shift: np.int32) -> tuple[np.int32, f32]:
    first, last = np.int32((127 + lowest) << 23), np.int32((127 + lowest + octaves << 23) - 1)
    offset = np.int32(min(max(f32(snr).view(np.int32), first), last) - first)
    within = np.int32(offset & np.int32((1 << shift) - 1))
    return np.int32(offset >> shift), f32(within) * f32(1 / (1 << shift))


@step
def _between(below: np.uint64, above: np.uint64, along_xi: f32, along_gamma: f32) -> f32:
    low, high = _within(below, along_gamma), _within(above, along_gamma)
    return low + along_xi * (high - low)


@step
def _within(word: np.uint64, share: f32) -> f32:
    left, right = np.uint32(word).view(f32), np.uint32(word >> np.uint64(32)).view(f32)  # little-endian
    return left + share * (right - left)


@kernel
def _look_up(table: Array, xi: Array, gamma: Array, extra: Array, gain: Array) -> None:
    reader = open_table(table, gain.shape[1])
    for t in range(len(gain)):
        read_row(reader, xi[t], gamma[t], extra[t], gain[t])
