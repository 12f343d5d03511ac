"""When each part of a track plays, so that new audio can take exactly its place."""

import bisect
from array import array
from collections.abc import Iterable, Iterator
from fractions import Fraction

import av

_ROUNDING_S = 1e-7
# Timestamps in milliseconds wobble by this much, which a finer clock need not copy.
_WOBBLE_S = 0.0011
# A smaller jump is a recorder's jitter, and silence there would break up words.
_SHORTEST_GAP_S = 0.1


class Timeline:
    """The offset from the audio decoded so far to the track's timestamp, wherever it changes.

    Audio can start late, and phones and screen recorders leave gaps in it.
    """

    def __init__(self, tick_s: float) -> None:
        self._positions, self._offsets = array("d"), array("d")
        self._wobbles = tick_s >= 0.001
        self._last_offset = 0.0

    @property
    def start_s(self) -> float:
        return self._offsets[0] if self._offsets else 0.0

    @property
    def offset_s(self) -> float:
        """The latest."""
        return self._last_offset

    def gap_before(self, position_s: float, time_s: float) -> float:
        """The seconds of silence that put this audio at its time."""
        gap = time_s - position_s - max(self._last_offset, self.start_s)
        return gap if self._offsets and gap >= _SHORTEST_GAP_S else 0

    def note(self, position_s: float, time_s: float) -> None:
        self._last_offset = offset = time_s - position_s
        if not self._offsets or abs(offset - self._offsets[-1]) > _ROUNDING_S:
            self._positions.append(position_s)
            self._offsets.append(offset)

    def stamp(
        self, packets: Iterable[av.Packet], rate: int, *, coarse: bool, origin_s: float = 0
    ) -> Iterator[av.Packet]:
        """Move packets whose timestamps count samples. `coarse`: the output counts in milliseconds."""
        slack = _WOBBLE_S if self._wobbles and not coarse else 0
        offset, earliest = None, None
        for packet in packets:
            position = packet.pts or 0
            found = bisect.bisect(self._positions, (position + 0.5) / rate)
            wanted = self._offsets[max(found - 1, 0)] if self._offsets else 0.0
            offset = wanted if offset is None or abs(wanted - offset) > slack else offset
            stamp = position + round((offset - origin_s) * rate)
            packet.pts = packet.dts = stamp if earliest is None else max(stamp, earliest)
            packet.time_base, earliest = Fraction(1, rate), packet.pts + 1
            yield packet
