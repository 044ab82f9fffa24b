"""The functions of `safetensors.numpy`."""

from __future__ import annotations

from typing import Any

from .. import _load
from ._open import FileName, safe_open, write

__all__ = ["load", "load_file", "save", "save_file"]


def load(data: bytes) -> dict[str, Any]:
    """Loads arrays from the bytes of a file of any format."""
    return _load.load(data, copy=True)


def load_file(filename: FileName, *, backend: str = "mmap") -> dict[str, Any]:
    """Loads arrays from a file of any format. They are writable, and edits stay private."""
    with safe_open(filename, "numpy", backend=backend) as file:
        return file.get_tensors()


def save(tensor_dict: dict[str, Any], metadata: dict[str, str] | None = None) -> bytes:
    """The bytes of a safetensors file."""
    return bytes(write(tensor_dict, None, metadata))


def save_file(
    tensor_dict: dict[str, Any], filename: FileName, metadata: dict[str, str] | None = None
) -> None:
    """Writes a safetensors file, whole or not at all."""
    write(tensor_dict, filename, metadata)
