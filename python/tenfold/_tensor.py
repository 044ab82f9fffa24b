"""The lazy tensor."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, NoReturn

from . import _core, _export, _notebook
from ._dtypes import dtype_name
from ._errors import ArgumentError, ArgumentTypeError, BadIndexError, Error, about_tensor

if TYPE_CHECKING:
    import numpy as np

Casting = Literal["exact", "round", "saturate"]


class Location(NamedTuple):
    """Where a tensor's bytes stand in a file, exactly as they read."""

    path: Path
    offset: int
    size: int


class Tensor(_core.BufferOfNumpy):
    """An immutable handle to a tensor. It outlives the archive that it came from.

    Slices, casts and views are lazy: nothing is read until `numpy()`, `torch()`, DLPack or the
    buffer protocol asks for values, or the tensor is saved.
    """

    __slots__ = ("_handle",)

    def __init__(self, handle: _core.Tensor) -> None:
        self._handle = handle

    @property
    def dtype(self) -> str:
        """The element type's name, such as "bfloat16"."""
        return self._handle.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        """The axis lengths."""
        return self._handle.shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The bytes of all parts, before any compression."""
        return self._handle.nbytes

    @property
    def layout(self) -> str:
        """Either "dense" or an id such as "zt.sparse_csr/1"."""
        return self._handle.layout

    @property
    def T(self) -> Tensor:
        """The lazy transpose, with the axes in reverse order."""
        return Tensor(self._handle.transpose())

    @property
    def parts(self) -> dict[str, Tensor]:
        """The runs of elements that it is made of, each flat. Any layout can be read this way."""
        return {name: Tensor(part) for name, part in self._handle.parts.items()}

    @property
    def children(self) -> list[Tensor]:
        """The tensors of a nested one; empty for any other."""
        return [Tensor(child) for child in self._handle.children]

    @property
    def attributes(self) -> dict[str, Any]:
        """The tensor's own metadata."""
        return self._handle.attributes

    @property
    def location(self) -> Location | None:
        """None unless it is dense and a file holds its bytes as they read."""
        found = self._handle.location
        return None if found is None else Location(Path(found[0]), found[1], found[2])

    def numpy(self, *, copy: bool = False) -> Any:
        """The values, with ml_dtypes types where NumPy has none, and strings as objects.

        The array is a read-only view of the file where the stored bytes can serve as they are,
        and otherwise a copy. `copy=True` always gives writable memory of its own.
        A nested tensor gives a list of arrays.
        """
        return _export.to_numpy(self._handle, _core.Sharing.OWNED if copy else _core.Sharing.SHARED)

    def torch(self, device: Any = None) -> Any:
        """The values as a dense or sparse torch tensor. It is mapped, and edits stay private.

        To a CUDA device they go through a few pinned buffers, on the current stream.
        """
        try:
            return _export.handle_to_torch(self._handle, _core.Sharing.PRIVATE, device)
        except Error as error:
            raise about_tensor(error, self._handle.name) from None

    def scipy(self) -> Any:
        """A sparse tensor as a `csr_array` or `coo_array`, once its indices are found valid."""
        return _export.to_scipy(self._handle)

    def densify(self) -> Tensor:
        """The lazy dense values of a sparse tensor."""
        return Tensor(self._handle.densify())

    def dequantize(self, dtype: Any = "float32") -> Tensor:
        """The lazy dense values of a quantized tensor."""
        return Tensor(self._handle.dequantize(dtype_name(dtype)))

    def quantize(self, type: str) -> Tensor:
        """Lazy ggml blocks of "q8_0", "q4_0", "q4_1", "q5_0", "q5_1" or "q2_k" to "q6_k".

        They are as ggml makes them.
        """
        return Tensor(self._handle.quantize(type))

    def astype(self, dtype: Any, casting: Casting = "exact") -> Tensor:
        """A lazy cast. Reading it raises CastError at the first value that is not allowed.

        "exact" allows no change; "round" rounds to nearest, ties to even, but allows no overflow;
        "saturate" also clamps to the nearest finite value.
        """
        return Tensor(self._handle.astype(dtype_name(dtype), casting))

    def view(self, dtype: Any) -> Tensor:
        """The same bits as another type. If its width differs, so does the last axis."""
        return Tensor(self._handle.reinterpret(dtype_name(dtype)))

    def is_tied_to(self, other: Tensor) -> bool:
        """Whether both are the same elements of the same storage."""
        return self._handle.is_tied_to(other._handle)

    def prefetch(self) -> None:
        """Starts loading the tensor's pages from the disk."""
        self._handle.prefetch()

    def evict(self) -> None:
        """Drops the tensor's pages from memory. Arrays from `load` keep their edits."""
        self._handle.evict()

    def __getitem__(self, key: Any) -> Tensor:
        """A lazy slice, as in NumPy: integers, slices, `...`, None, and a list of rows first."""
        first, *rest = (key or (...,)) if isinstance(key, tuple) else (key,)
        try:
            if isinstance(first, list | range) or getattr(first, "ndim", 0) == 1:
                return Tensor(self._handle.take(_rows(first, self.shape)))[(slice(None), *rest)]
            indices = _expand((first, *rest), self.ndim)
            handle = self._handle.slice([_plain(index) for index in indices if index is not None])
        except ArgumentError as error:
            failure = BadIndexError(*error.args)
            vars(failure).update(vars(error))
            raise failure from None
        if any(index is None for index in indices):
            lengths = iter(handle.shape)
            kept = (index for index in indices if index is None or isinstance(index, slice))
            handle = handle.reshape([1 if index is None else next(lengths) for index in kept])
        return Tensor(handle)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a scalar has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return iter(self.children) if self.children else map(self.__getitem__, range(len(self)))

    def __bool__(self) -> bool:
        return bool(self._only_value("true or false"))

    def __int__(self) -> int:
        return int(self._only_value("an int"))

    def __float__(self) -> float:
        return float(self._only_value("a float"))

    def __complex__(self) -> complex:
        return complex(self._only_value("a complex number"))

    def _only_value(self, wanted: str) -> Any:
        if self.size != 1:
            raise ArgumentTypeError(f"a tensor of {self.size} elements is not {wanted}")
        return self.__array__().reshape(())[()]

    def __eq__(self, other: object) -> Any:
        return self.__array__() == other

    def __ne__(self, other: object) -> Any:
        return self.__array__() != other

    def __hash__(self) -> int:
        # By identity, as torch's tensors are.
        return id(self)

    def __contains__(self, value: object) -> bool:
        return value in self.__array__()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        if self.layout == _export.NESTED:
            raise ArgumentError("a nested tensor is not one array; numpy() gives a list")
        array: np.ndarray[Any, Any] = self.numpy(copy=bool(copy))
        array = array if dtype is None else array.astype(dtype, copy=False)
        if copy is False and array.flags.writeable:  # Only a copy is writable.
            raise ArgumentError("the tensor's values cannot be given without a copy")
        return array

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            raise BufferError("the tensor is on the CPU")
        if copy is False and self.location is None:
            raise BufferError("no file holds the tensor's bytes as they read, so it takes a copy")
        return self._handle.dlpack(_core.Sharing.OWNED if copy else _core.Sharing.PRIVATE)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (1, 0)

    def __copy__(self) -> Tensor:
        return self

    def __deepcopy__(self, memo: Any) -> Tensor:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Tensor cannot be pickled; pickle its Archive, or its numpy() values")

    def __repr__(self) -> str:
        name = "" if self._handle.name is None else f"{self._handle.name[:200]!r} "
        layout = "" if self.layout == "dense" else f" {self.layout!r}"
        return f"<tenfold.Tensor {name}{self.dtype}{list(self.shape)}{layout}>"

    def _repr_html_(self) -> str:
        return _notebook.tensor(repr(self), self._handle)


def _rows(index: Any, shape: tuple[int, ...]) -> list[int]:
    """The positions in a list of integers, or those that a mask keeps."""
    import numpy as np

    given = np.asarray(index)
    if given.dtype != bool:
        return [_integer(row) for row in given]
    if given.shape != shape[:1]:
        raise BadIndexError(f"a mask of shape {given.shape} does not fit the shape {shape}")
    return [int(row) for row in np.flatnonzero(given)]


def _expand(key: tuple[Any, ...], ndim: int) -> list[Any]:
    """Replaces `...`, written or implied at the end, with whole slices."""
    dots = [i for i, index in enumerate(key) if index is Ellipsis]
    if len(dots) > 1:
        raise BadIndexError("an index can have only one ellipsis")
    at = dots[0] if dots else len(key)
    used = sum(index is not None and index is not Ellipsis for index in key)
    return [*key[:at], *[slice(None)] * (ndim - used), *key[at + 1 :]]


def _plain(index: Any) -> int | tuple[int | None, int | None, int]:
    if not isinstance(index, slice):
        return _integer(index)
    start, stop = (None if end is None else _integer(end) for end in (index.start, index.stop))
    return start, stop, 1 if index.step is None else _integer(index.step)


def _integer(index: Any) -> int:
    try:
        if not isinstance(index, bool) and not getattr(index, "ndim", 0):
            return max(-(2**63) + 1, min(operator.index(index), 2**63 - 1))
    except TypeError:
        pass
    raise BadIndexError(
        f"a {type(index).__name__} cannot index a lazy tensor; use integers, slices and a first "
        "list of rows, or index the result of .numpy()"
    )
