"""Loading a model one tensor at a time, while the next ones are read."""

from __future__ import annotations

import atexit
import weakref
from collections.abc import Callable, Generator
from typing import Any

from . import _core, _cuda
from ._archive import Patterns, Source
from ._dtypes import dtype_name, numpy_dtype
from ._errors import Error, about_tensor
from ._load import FRAMEWORKS, chosen, converter, find_gpu, load_other
from ._options import Renames
from ._tensor import Casting


class _Arrays:
    """The dense tensors of numbers in an archive, as each is read into the host's memory."""

    def __init__(
        self,
        archive: _core.Archive,
        sharing: _core.Sharing,
        options: dict[str, Any],
        convert: Callable[[Any], Any] | None,
    ) -> None:
        self._native = _core.HostStream(archive, sharing, options)
        self._convert = convert

    def next(self) -> Any:
        array = self._native.next(numpy_dtype)
        return self._convert(array) if self._convert else array

    def close(self) -> None:
        self._native.close()


_running: weakref.WeakSet[_Arrays | _cuda.Uploads] = weakref.WeakSet()


@atexit.register
def _stop_all() -> None:
    """Later in the exit, a thread that reads a file object could no longer be waited for."""
    for reader in list(_running):
        reader.close()


def stream(
    src: Source,
    framework: str = "numpy",
    dtype: Any = None,
    device: Any = None,
    copy: bool = True,
    *,
    include: Patterns = None,
    exclude: Patterns = None,
    cast: Casting = "round",
    threads: int = 0,
    dequantize: bool = False,
    select: str | None = None,
    rename: Renames = None,
) -> Generator[tuple[str, Any], None, None]:
    """Gives each tensor's name and array in the file's order, and reads ahead meanwhile.

        for name, weight in tenfold.stream("model/", "torch", device=0):
            parameters[name].copy_(weight)

    The arguments are those of `load`. Up to 96 MiB is read ahead, or 512 MiB on a GPU. An array
    stays valid for as long as it is kept, and tied tensors each get their own. Leaving the loop
    stops the reads. A damaged tensor is an error when its turn comes.
    """
    convert = converter(framework, device)
    native = chosen(src, select, dequantize, include, exclude, rename)
    gpu = find_gpu(framework, device)
    sharing = _core.Sharing.OWNED if copy else _core.Sharing.PRIVATE
    cast_to = None if dtype is None else dtype_name(dtype)
    options = {"dtype": cast_to, "cast": cast, "threads": threads}
    reader = (
        _Arrays(native, sharing, options, convert)
        if gpu is None
        else _cuda.Uploads(native, gpu, options)
    )
    _running.add(reader)
    others = set(_core.names_of_others(native))

    def take(name: str) -> Any:
        try:
            if name not in others:
                return reader.next()
            handle = native.at(name)
            if cast_to is not None:
                handle = handle.cast_floats(cast_to, cast)
            return load_other(handle, sharing, FRAMEWORKS[framework], device)
        except Error as error:
            raise about_tensor(error, name) from None

    def pairs() -> Generator[tuple[str, Any], None, None]:
        try:
            for name in native.names():
                yield name, take(name)
        finally:
            reader.close()

    return pairs()
