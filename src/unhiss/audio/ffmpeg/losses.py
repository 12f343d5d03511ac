"""Reads back what was written, and names whatever of the source is not in it."""

from collections import Counter
from pathlib import Path

from unhiss.audio.ffmpeg import tags
from unhiss.audio.ffmpeg.containers import is_cover, open_container, reporting
from unhiss.audio.reader import Delivery, Reader

_MOST_NAMED = 5
_KINDS = {
    "video": "picture track",
    "audio": "audio track",
    "subtitle": "subtitle track",
    "data": "data track",
}


def not_kept(source: Reader, delivery: Delivery, written: Path) -> list[str]:
    assert source.path
    before = tags.read(source, delivery)
    with reporting("cannot be read back"):
        tracks = _tracks(source.path)
        if not before and tracks.total() == 1:
            return []
        after, tracks = tags.read_file(written), tracks - _tracks(written)
    if before.chapters:
        del tracks["data track"]  # how MP4 holds them
    values = "\n".join(after.text.values())
    names = [
        name
        for name, value in before.text.items()
        if value not in values and name.lower() not in tags.REWRITTEN
    ]
    counts = tracks + Counter(
        cover=len(before.covers) - len(after.covers), chapter=len(before.chapters) - len(after.chapters)
    )
    lost = [f"{count} {kind}{'s' * (count > 1)}" for kind, count in counts.items()]
    more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
    return lost + [f"the tag{'s' * (len(names) > 1)} {', '.join(names[:_MOST_NAMED])}{more}"] * bool(names)


def _tracks(path: Path) -> Counter[str]:
    with open_container(path) as container:
        return Counter(
            _KINDS[each.type] for each in container.streams if each.type in _KINDS and not is_cover(each)
        )
