"""Reading from and writing to binary file objects."""

from __future__ import annotations

import errno
import io
import os
import threading
from collections.abc import Callable
from typing import Any, TypeAlias

from ._errors import ArgumentError, ArgumentTypeError, FileAccessError

#: Takes an offset and a count, and gives up to that many bytes. Any thread may call it.
Read: TypeAlias = Callable[[int, int], bytes]


def reader_of(file: Any) -> tuple[Read, int]:
    """A function that reads the file object, and its size."""
    if isinstance(file, io.TextIOBase) or not hasattr(file, "read"):
        raise ArgumentTypeError(
            f"cannot open a {type(file).__name__}; give a path, bytes or a binary file object"
        )
    try:
        file.seek(0, os.SEEK_END)
        size = file.tell()
    except (AttributeError, OSError):
        raise ArgumentError("the file object cannot seek; pass file.read() instead") from None
    is_buffered = type(file) in (io.BufferedReader, io.BufferedRandom)
    is_plain = type(file.raw if is_buffered else file) is io.FileIO
    return (_by_position(file) if is_plain else _by_seeking(file)), size


def _by_position(file: Any) -> Read:
    """Forked processes share a descriptor's position, so it is not used."""

    def version() -> tuple[int, int]:
        status = os.fstat(file.fileno())
        return status.st_size, status.st_mtime_ns

    def read(offset: int, count: int) -> bytes:
        data = os.pread(file.fileno(), count, offset)
        if version() != opened:
            raise FileAccessError("the file object's file changed after it was opened")
        return data

    file.flush()
    opened = version()
    return read


def _by_seeking(file: Any) -> Read:
    opener = os.getpid()
    locks = {opener: threading.Lock()}

    def read(offset: int, count: int) -> bytes:
        # Any other object may have a descriptor or a connection under it.
        if os.getpid() != opener and not isinstance(file, io.BytesIO):
            raise FileAccessError(
                f"this {type(file).__name__} was opened before the process forked, and may share "
                "its position with others; open it in each process, or pass a path"
            )
        with locks.setdefault(os.getpid(), threading.Lock()):
            file.seek(offset)
            return bytes(file.read(count))

    return read


def write_all(file: Any, data: bytes) -> None:
    """An unbuffered file may take only some bytes at a time."""
    rest = memoryview(data)
    while rest:
        written = file.write(rest)
        if written is None and isinstance(file, io.RawIOBase):
            error = FileAccessError("the file object would block, so the file is incomplete")
            error.errno = errno.EAGAIN
            raise error
        # Simple classes often return nothing from `write`.
        rest = rest[len(rest) if written is None else written :]
