"""The functions of `safetensors.flax`."""

from __future__ import annotations

from typing import Any

from .. import _load
from ._open import FileName, safe_open
from .torch import save, save_file  # They take the arrays of any framework.

__all__ = ["load", "load_file", "save", "save_file"]


def load(data: bytes) -> dict[str, Any]:
    """Loads JAX arrays from the bytes of a file of any format."""
    return _load.load(data, "jax")


def load_file(filename: FileName, *, backend: str = "mmap") -> dict[str, Any]:
    """Loads JAX arrays from a file of any format."""
    with safe_open(filename, "flax", backend=backend) as file:
        return file.get_tensors()
