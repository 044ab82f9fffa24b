"""The functions of `safetensors.torch`."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

from .. import _load
from ._open import FileName, safe_open, write

__all__ = [
    "load",
    "load_file",
    "load_model",
    "save",
    "save_file",
    "save_model",
    "storage_ptr",
    "storage_size",
]


def load(data: bytes) -> dict[str, Any]:
    """Loads tensors from the bytes of a file of any format."""
    return _load.load(data, "torch", copy=True)


def load_file(
    filename: FileName, device: str | int = "cpu", *, backend: str = "mmap"
) -> dict[str, Any]:
    """Loads tensors from a file of any format. Edits to them stay private."""
    with safe_open(filename, "torch", device, backend=backend) as file:
        return file.get_tensors()


def save(tensors: dict[str, Any], metadata: dict[str, str] | None = None) -> bytes:
    """The bytes of a safetensors file."""
    return bytes(write(tensors, None, metadata))


def save_file(
    tensors: dict[str, Any], filename: FileName, metadata: dict[str, str] | None = None
) -> None:
    """Writes a safetensors file, whole or not at all. Tensors may be strided or share memory."""
    write(tensors, filename, metadata)


def save_model(
    model: Any,
    filename: str,
    metadata: dict[str, str] | None = None,
    force_contiguous: bool = True,
) -> None:
    """Saves a module's state with shared weights once; the metadata says which name was kept.

    `force_contiguous` has no effect, since tensors of any strides can be saved.
    """
    state = model.state_dict()
    covered = _covered_by_another(state, state)
    kept = {name: tensor for name, tensor in state.items() if name not in covered}
    write(kept, filename, covered | (metadata or {}))


def load_model(
    model: Any,
    filename: FileName,
    strict: bool = True,
    device: str | int = "cpu",
    *,
    backend: str = "mmap",
) -> tuple[set[str], list[str]]:
    """Fills a module from a file, and returns the missing and the unexpected names.

    A weight that shares memory with one in the file is not missing.
    """
    loaded = load_file(filename, device, backend=backend)
    absent, unexpected = model.load_state_dict(loaded, strict=False)
    missing = set(absent) - _covered_by_another(model.state_dict(), loaded).keys()
    if strict and (missing or unexpected):
        raise RuntimeError(
            f"{filename} does not fit the state_dict of {type(model).__name__}. "
            f"Missing key(s): {sorted(missing)}. Unexpected key(s): {sorted(unexpected)}."
        )
    return missing, list(unexpected)


def storage_ptr(tensor: Any) -> int:
    """The address of the storage that a tensor views."""
    return int(tensor.untyped_storage().data_ptr())


def storage_size(tensor: Any) -> int:
    """The bytes of the storage that a tensor views."""
    return int(tensor.untyped_storage().nbytes())


def _to_ndarray(tensor: Any) -> tuple[Any, Any]:
    """A tensor's bytes as a NumPy array, and what keeps them alive. diffusers calls this."""
    import torch

    held = tensor.detach().cpu().contiguous()
    return held.reshape(-1).view(torch.uint8).numpy(), held


def _covered_by_another(state: dict[str, Any], available: Container[str]) -> dict[str, str]:
    """For each tensor whose storage another, available one spans entirely, that one's name."""
    storages = {
        name: (tensor.device, storage_ptr(tensor))
        for name, tensor in sorted(state.items())
        if tensor.numel() and not tensor.is_meta
    }
    owners: dict[Any, str] = {}
    for name, storage in storages.items():
        if name in available and _spans_storage(state[name]):
            owners.setdefault(storage, name)
    return {name: owners[key] for name, key in storages.items() if owners.get(key, name) != name}


def _spans_storage(tensor: Any) -> bool:
    axes = sorted(range(tensor.ndim), key=tensor.stride, reverse=True)
    is_dense = tensor.permute(axes).is_contiguous()
    return bool(is_dense and tensor.nbytes == storage_size(tensor))
