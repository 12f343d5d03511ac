"""Standard input and output, named pipes, and raw PCM."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from unhiss.audio import pcm
from unhiss.audio.formats import FilePath, choose_reader, write_into
from unhiss.audio.native import wav
from unhiss.audio.reader import Delivery, PcmReader, Reader, Sound
from unhiss.audio.suffixes import SUFFIXES
from unhiss.base.failures import blaming
from unhiss.base.samples import Array
from unhiss.base.staging import reopen
from unhiss.errors import InputError

RAW_SUFFIXES = (".raw", ".pcm")


def is_standard(path: FilePath) -> bool:
    return os.fspath(path) in ("-", "/dev/stdin", "/dev/stdout")


def is_headerless(path: FilePath) -> bool:
    """Whether --raw describes this file: its suffix names no other format."""
    return Path(path).suffix.lower() not in SUFFIXES


def is_pipe(path: FilePath) -> bool:
    """Whether this is `-`, a named pipe or a device: something to stream, and never to replace."""
    return is_standard(path) or (os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)))  # noqa: PTH110, PTH112, PTH113


def parse_raw(raw: int | str) -> Sound:
    """The form of raw PCM from RATE[:CHANNELS[:FORMAT]], which is mono s16le unless it says otherwise."""
    given = str(raw).split(":")
    rate, channels, name, *extra = given + ["", "1", "s16le"][len(given) :]
    if extra or not (rate.isdecimal() and channels.isdecimal()):
        raise InputError(
            f"raw PCM is described as RATE[:CHANNELS[:FORMAT]], such as 16000 or 48000:2:f32le, not {raw!r}"
        )
    return Sound(int(rate), int(channels), pcm.named(name))


@contextmanager
def open_source(source: FilePath, raw: Sound | None, track: int | None = None) -> Iterator[Reader]:
    """Like `open_audio`, but `-` is standard input, and `raw` describes what has no audio suffix."""
    path = None if is_standard(source) else Path(source)
    name = "standard input" if path is None else str(source)
    with ExitStack() as stack:
        with blaming(name):
            file = stack.enter_context(path.open("rb")) if path else _standard(sys.stdin)
            if raw and (not path or is_headerless(path)):
                reader: Reader = PcmReader(file, raw)
            elif path and path.suffix.lower() in RAW_SUFFIXES:
                raise InputError("raw PCM has no header: give its rate with --raw RATE")
            else:
                reader = choose_reader(file, path, stack, track)
        reader.name = name
        yield reader


def write_target(
    target: FilePath,
    partial: Path | None,
    blocks: Iterable[Array],
    delivery: Delivery,
    source: Reader,
    raw: Sound | None,
) -> None:
    """Fill the file `partial` that will become `target`. Without one, the target is a pipe.

    A pipe gets WAV, or raw PCM if `raw` is given, and ends the work when it is closed.
    """
    with suppress(BrokenPipeError), blaming("standard output" if is_standard(target) else target, "write"):
        if raw and (not partial or is_headerless(target)):
            with reopen(partial) if partial else _open_pipe(target) as file:
                _write_raw(file, blocks, source, raw)
        elif partial:
            write_into(partial, Path(target).suffix.lower(), blocks, delivery, source)
        else:
            with _open_pipe(target) as file:
                wav.write(file, blocks, delivery, source, pipe=not _can_rewind(file))


def _standard(stream: object) -> BinaryIO:
    file = getattr(stream, "buffer", None)
    if file is None or file.isatty():
        raise InputError("is a terminal or is closed: audio needs a pipe or a file")
    return file


@contextmanager
def _open_pipe(target: FilePath) -> Iterator[BinaryIO]:
    if not is_standard(target):
        with Path(target).open("wb") as file:
            yield file
        return
    output = _standard(sys.stdout)
    try:
        yield output
        output.flush()
    except OSError:
        # Or Python would try again to send what is buffered as it exits, and complain.
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), output.fileno())
        raise


def _can_rewind(file: BinaryIO) -> bool:
    """True for `> out.wav`, whose header can be filled in. With `>>`, every write goes to the end."""
    if sys.platform == "win32" or not file.seekable() or file.tell():
        return False
    import fcntl

    try:
        return not fcntl.fcntl(file, fcntl.F_GETFL) & os.O_APPEND
    except OSError:  # not a real file
        return False


def _write_raw(file: BinaryIO, blocks: Iterable[Array], source: Reader, raw: Sound) -> None:
    assert raw.encoding
    if (source.rate, source.channels) != (raw.rate, raw.channels):
        raise InputError(f"the raw output must match the input: use --raw {source.rate}:{source.channels}")
    for block in blocks:
        file.write(raw.encoding.encode(block).data)
        file.flush()
