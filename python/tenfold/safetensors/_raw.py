"""Tensors as bare bytes, without a framework."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any

from .. import _core
from .._archive import open
from .._dtypes import dtype_name
from .._errors import ArgumentError
from .._tensor import Tensor
from ._open import CODES, FileName, write

_DTYPES = {code: dtype for dtype, code in CODES.items()}


class TensorSpec:
    """Row-major bytes at an address. They must stay there until they have been serialized."""

    def __init__(self, *, dtype: str, shape: Sequence[int], data_ptr: int, data_len: int) -> None:
        self.shape = list(shape)
        if dtype == "float4_e2m1fn_x2" and self.shape:  # Each of these elements is two values.
            dtype = "float4_e2m1fn"
            self.shape[-1] *= 2
        if dtype_name(dtype) not in CODES:
            raise ArgumentError(f"safetensors has no dtype {dtype!r}")
        self.dtype = CODES[dtype_name(dtype)]
        self.data_ptr = data_ptr
        self.data_len = data_len


def _tensor_of(spec: TensorSpec) -> Tensor:
    memory = (ctypes.c_ubyte * spec.data_len).from_address(spec.data_ptr) if spec.data_len else b""
    return Tensor(_core.from_bytes(memory, _DTYPES[spec.dtype], spec.shape))


def serialize(
    tensor_dict: Mapping[str, TensorSpec], metadata: dict[str, str] | None = None
) -> bytes:
    """The bytes of a safetensors file."""
    return bytes(
        write({name: _tensor_of(spec) for name, spec in tensor_dict.items()}, None, metadata)
    )


def serialize_file(
    tensor_dict: Mapping[str, TensorSpec],
    filename: FileName,
    metadata: dict[str, str] | None = None,
) -> None:
    """Writes a safetensors file, whole or not at all."""
    write({name: _tensor_of(spec) for name, spec in tensor_dict.items()}, filename, metadata)


def deserialize(bytes: bytes) -> list[tuple[str, dict[str, Any]]]:
    """Each tensor's name, with its "dtype" as a code, its "shape" and its "data"."""
    found = []
    for name, tensor in open(bytes).items():
        if tensor.layout != "dense" or tensor.dtype not in CODES:
            raise ArgumentError(f"safetensors cannot hold the tensor {name!r}")
        flat = Tensor(tensor._handle.reshape([tensor.size])).view("uint8")
        data = bytearray(flat.numpy().data)
        found.append(
            (name, {"dtype": CODES[tensor.dtype], "shape": list(tensor.shape), "data": data})
        )
    return found
