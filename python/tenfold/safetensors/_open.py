"""`safe_open`, and what the two framework modules share."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any, Self, TypeAlias

from .. import _core, _export
from .._archive import open
from .._errors import ArgumentError
from .._ingest import to_handle
from .._load import converter, find_gpu, load
from .._save import save
from .._tensor import Tensor
from ._ahead import Predictor

FileName: TypeAlias = str | os.PathLike[str]

# What that package calls each dtype, in the order that it writes them.
CODES = {
    "uint64": "U64",
    "int64": "I64",
    "float64": "F64",
    "complex64": "C64",
    "float32": "F32",
    "uint32": "U32",
    "int32": "I32",
    "bfloat16": "BF16",
    "float16": "F16",
    "uint16": "U16",
    "int16": "I16",
    "float8_e5m2fnuz": "F8_E5M2FNUZ",
    "float8_e4m3fnuz": "F8_E4M3FNUZ",
    "float8_e8m0fnu": "F8_E8M0",
    "float8_e4m3fn": "F8_E4M3",
    "float8_e5m2": "F8_E5M2",
    "int8": "I8",
    "uint8": "U8",
    "float6_e3m2fn": "F6_E3M2",
    "float6_e2m3fn": "F6_E2M3",
    "float4_e2m1fn": "F4",
    "bool": "BOOL",
}
_RANKS = {dtype: rank for rank, dtype in enumerate(CODES)}


class safe_open:
    """Opens a file to take tensors from it one at a time.

    Args:
        filename: A file of any format, an index.json or a model folder.
        framework: "pt", "np" or "flax", or their longer names.
        device: Where the tensors go.
        backend: "mmap" maps tensors, copy-on-write; "pread" copies them. NumPy's are copied.
    """

    def __init__(
        self, filename: FileName, framework: str, device: Any = "cpu", *, backend: str = "mmap"
    ) -> None:
        if backend not in ("mmap", "pread"):
            raise ArgumentError(f"unknown backend {backend!r}; choose mmap or pread")
        self._convert = converter(framework, device) or (lambda array: array)
        self._framework, self._device = framework, device
        self._gpu = find_gpu(framework, device)
        # That package's NumPy arrays never depend on the file, so programs may write over it.
        self._copy = backend == "pread" or framework in ("np", "numpy")
        self._archive = open(filename)
        self._ahead = None if self._gpu is None else Predictor(self._archive, self._gpu)

    def keys(self) -> list[str]:
        """The names, sorted."""
        return sorted(self._archive)

    def offset_keys(self) -> list[str]:
        """The names, in the order that the tensors are stored."""
        return sorted(self._archive, key=lambda name: self._archive[name].location or ())

    def metadata(self) -> dict[str, str] | None:
        """None if there is none. A value that is not text is given as JSON."""
        return {
            key: value if isinstance(value, str) else json.dumps(value, default=bytes.hex)
            for key, value in self._archive.metadata.items()
        } or None

    def get_tensor(self, name: str) -> Any:
        """One tensor. Edits to it stay private."""
        tensor = self._archive[name]
        early = self._ahead.take(name) if self._ahead else None
        return self._array(tensor, self._copy) if early is None else early

    def get_tensors(self) -> dict[str, Any]:
        """All the tensors."""
        tensors = load(self._archive, self._framework, device=self._device, copy=self._copy)
        for name, tensor in tensors.items():
            if str(getattr(tensor, "layout", "")) == "torch.strided":
                tensors[name] = tensor.contiguous()
        return tensors

    def get_slice(self, name: str) -> _Slice:
        """A handle that reads only what is indexed."""
        return _Slice(self, name)

    def _array(self, tensor: Tensor, copy: bool) -> Any:
        if self._gpu is not None:
            return tensor.torch(self._gpu)
        # That package's arrays are always contiguous.
        is_strided = tensor._handle.location is None
        sharing = _core.Sharing.OWNED if copy or is_strided else _core.Sharing.PRIVATE
        return self._convert(_export.to_numpy(tensor._handle, sharing))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._ahead:
            self._ahead.close()
        self._ahead = None
        self._archive.close()


class _Slice:
    def __init__(self, file: safe_open, name: str) -> None:
        self._file, self._name, self._tensor = file, name, file._archive[name]

    def get_shape(self) -> list[int]:
        return list(self._tensor.shape)

    def get_dtype(self) -> str:
        return CODES.get(self._tensor.dtype, self._tensor.dtype.upper())

    def __getitem__(self, key: Any) -> Any:
        is_every_row = isinstance(key, slice) and key == slice(None) and self._tensor.shape
        if self._file._ahead and (key is ... or is_every_row):
            return self._file.get_tensor(self._name)
        indices = key if isinstance(key, tuple) else (key,)
        if any(isinstance(index, list) or getattr(index, "ndim", 0) for index in indices):
            return self._file._array(self._tensor, False)[key]
        return self._file._array(self._tensor[key], self._file._copy)


def write(tensors: Mapping[str, Any], path: FileName | None, metadata: Any) -> Any:
    """Saves in that package's order and records no ties, so that the bytes are the same too."""
    wrapped = {name: Tensor(to_handle(value, name)) for name, value in tensors.items()}
    order = sorted(wrapped, key=lambda name: (_RANKS.get(wrapped[name].dtype, 0), str(name)))
    ordered = {name: wrapped[name] for name in order}
    return save(ordered, path, metadata, format="safetensors", meta={"tenfold.ties/1": None})
