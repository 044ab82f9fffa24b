"""The arrays of any framework as tensors, sharing their memory where they can."""

from __future__ import annotations

import functools
import sys
from typing import TYPE_CHECKING, Any

from . import _core
from ._errors import ArgumentTypeError, Error, UnsupportedError, about_tensor
from ._tensor import Tensor

if TYPE_CHECKING:
    import numpy as np


def to_handle(value: Any, name: str | None) -> _core.Tensor:
    """`name` is for errors."""
    if isinstance(value, Tensor):
        return value._handle
    try:
        torch = sys.modules.get("torch")
        if torch is not None and isinstance(value, torch.Tensor):
            return _from_torch(torch, value)
        return _from_numpy(_as_array(value))
    except Error as error:
        raise about_tensor(error, name) from None


def _as_array(value: Any) -> np.ndarray[Any, Any]:
    import numpy as np

    if type(value) is np.ndarray:
        return value
    masked = sys.modules.get("numpy.ma")
    if masked is not None and masked.is_masked(value):
        raise UnsupportedError("its mask would be lost; save array.filled() and array.mask")
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        return np.from_dlpack(value)
    try:
        return np.asarray(value)
    except (TypeError, ValueError) as error:
        raise ArgumentTypeError(f"it is not an array: {error}") from None


@functools.lru_cache(maxsize=256)
def _numeric_type(dtype: np.dtype[Any]) -> tuple[str, bool] | None:
    """The name and whether it is big-endian; None for what is not a plain number."""
    if dtype.type.__module__ != "numpy" or (dtype.kind in "biufc" and dtype.char not in "gG"):
        return dtype.name, dtype.byteorder == ">"
    return None


def _from_numpy(array: np.ndarray[Any, Any]) -> _core.Tensor:
    if array.dtype.kind in "OUST":
        return _from_strings(array)
    if numeric := _numeric_type(array.dtype):
        return _core.Tensor.from_array(array, *numeric)
    if array.dtype.hasobject:
        raise UnsupportedError("its records hold Python objects, which only a pickle could save")
    import numpy as np

    descr = repr(np.lib.format.dtype_to_descr(array.dtype))
    data = np.ascontiguousarray(array)
    return _core.Tensor.from_opaque(data, array.shape, "npy", descr, array.itemsize)


def _from_strings(array: np.ndarray[Any, Any]) -> _core.Tensor:
    values = array.ravel().tolist()
    for value in values:
        if not isinstance(value, str | bytes):
            raise ArgumentTypeError(
                f"a {type(value).__name__} is not an array, a number or a string"
            )
    binary = array.dtype.kind == "S" or (bool(values) and all(isinstance(v, bytes) for v in values))
    try:
        encoded = [value.encode() if isinstance(value, str) else value for value in values]
    except UnicodeEncodeError as error:
        raise UnsupportedError(f"a string is not valid Unicode: {error}") from None
    return _core.Tensor.from_strings(encoded, array.shape, binary)


def _from_torch(torch: Any, tensor: Any) -> _core.Tensor:
    if tensor.is_meta:
        raise UnsupportedError("a tensor on the meta device has no data")
    if tensor.is_quantized:
        raise UnsupportedError("it is quantized; call .dequantize() first")
    if tensor.layout != torch.strided or tensor.is_nested:
        raise UnsupportedError("it is sparse or nested; make it dense first")
    name = str(tensor.dtype).removeprefix("torch.")
    values = tensor.detach().cpu().resolve_conj().resolve_neg()
    # NumPy lacks some of torch's types, but any of them can go as integers of its width.
    if name != "complex128":
        values = values.view(getattr(torch, f"int{8 * tensor.element_size()}"))
    try:
        array = values.numpy()
    except RuntimeError as error:
        raise UnsupportedError(f"torch cannot give its values: {error}") from None
    if name == "float4_e2m1fn_x2":
        pairs = array.reshape(array.shape or 1)
        return _core.Tensor.from_array(pairs, "uint8", False).reinterpret("float4_e2m1fn")
    return _core.Tensor.from_array(array, name, False)
