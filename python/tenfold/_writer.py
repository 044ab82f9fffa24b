"""Saving one tensor at a time."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping, Sequence
from typing import Any, Self, Unpack

from . import _core
from ._dtypes import dtype_name
from ._ingest import to_handle
from ._options import WriteOptions, format_for, native_options


class Writer:
    """Saves tensors one at a time, so that they need not be in memory together.

        with tenfold.Writer("model.safetensors") as writer:
            for name, array in make_weights():
                writer.add(name, array)

    The file is the one that `save` would write, but without ties. It appears when the block ends,
    or at `commit`; after an exception, or without either, nothing is written. Until then the values
    wait in a nameless file beside the target, which needs room for both.

    Attributes:
        metadata: For the file; it may be changed until the commit.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        metadata: Mapping[str, Any] | None = None,
        **options: Unpack[WriteOptions],
    ) -> None:
        self.metadata = dict(metadata or {})
        self._narrows = format_for(path, options).has_typed_metadata
        self._typed = getattr(metadata, "_typed", None)
        self._native = _core.Writer(path, native_options(options, WriteOptions, force=True))
        self._lock = threading.Lock()
        self._process = os.getpid()
        self._finished = False

    def _turn(self) -> threading.Lock:
        # In a forked child, the thread that held the lock may be gone.
        return self._lock if os.getpid() == self._process else threading.Lock()

    def add(self, name: str, array: Any) -> None:
        """Takes the values now: the array may be changed or freed as soon as this returns."""
        with self._turn():
            self._native.add(name, to_handle(array, name))

    def declare(self, name: str, dtype: Any, shape: Sequence[int]) -> None:
        """Starts a tensor whose elements follow through `append`."""
        with self._turn():
            self._native.declare(name, dtype_name(dtype), shape)

    def append(self, chunk: Any) -> None:
        """Adds the next elements of the declared tensor, from an array of its dtype."""
        with self._turn():
            self._native.append(to_handle(chunk, None))

    def commit(self) -> None:
        """Writes the file."""
        with self._turn():
            holder = _core.Archive()
            holder.update_metadata(self.metadata, self._typed, self._narrows)
            self._native.commit(holder)
            self._finished = True

    def abort(self) -> None:
        """Drops everything that was added."""
        with self._turn():
            self._native.abort()
            self._finished = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: object, *details: object) -> None:
        try:
            if exception_type is None and not self._finished and os.getpid() == self._process:
                self.commit()
        finally:
            self.abort()
