"""Tags exactly as a file stores them."""

from typing import NamedTuple


class StoredTags(NamedTuple):
    inside: bytes  # goes where the muxer put its own tags
    at_end: bytes = b""
