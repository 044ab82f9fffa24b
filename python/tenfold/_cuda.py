"""torch's CUDA tensors, filled and read through pinned buffers.

Copies go on torch's current stream. Its allocator may hand out memory that earlier work on that
stream still uses, and a tensor that is saved may still be being computed there.
"""

from __future__ import annotations

import contextlib
import sys
from collections import deque
from collections.abc import Iterable
from typing import Any

from . import _core
from ._errors import ArgumentError, UnsupportedError, about_tensor


def find_device(device: Any) -> Any:
    """The numbered torch.device for a CUDA device that is there; None for any other kind."""
    if device is None or (isinstance(device, str) and device == "cpu"):
        return None
    import torch

    try:
        found = torch.device(device)
    except (RuntimeError, TypeError) as error:
        # A number is a device of whatever accelerator torch has, and it may have none.
        if type(device) is not int or not 0 <= device < 128:
            raise ArgumentError(f"{device!r} is not a device: {error}") from None
        found = torch.device("cuda", device)
    if found.type != "cuda" or torch.version.hip:  # torch calls AMD's GPUs "cuda" too.
        return None
    absent = f"there is no device {str(found)!r}"
    if torch.version.cuda is None:
        raise UnsupportedError(f"{absent}: torch was built without CUDA; install a build with it")
    count = torch.cuda.device_count()
    if not 0 <= (found.index or 0) < count:
        raise UnsupportedError(
            f"{absent}: torch finds {count} CUDA device{'s' * (count != 1)}; "
            "check nvidia-smi and CUDA_VISIBLE_DEVICES"
        )
    try:
        return torch.cuda.current_stream(found).device
    except RuntimeError as error:
        raise UnsupportedError(f"the device {str(found)!r} cannot be used: {error}") from None


def holds(tensor: Any) -> bool:
    """Whether a torch tensor is in the memory of an NVIDIA GPU."""
    return bool(tensor.is_cuda and not sys.modules["torch"].version.hip)


def read(handle: _core.Tensor, device: Any) -> Any:
    """A dense tensor of numbers, on a device that `find_device` gave."""
    tensor = _allocate(handle, device)
    _core.read_to_cuda(handle, tensor.data_ptr(), _stream(device))
    return tensor


def load(
    archive: _core.Archive, device: Any, left_out: Iterable[str], **options: Any
) -> tuple[dict[str, Any], list[str]]:
    """As `Archive.load`: the tensors, with None for those that it leaves, and their names."""
    loaded: dict[str, Any] = dict.fromkeys(archive.names())

    def place(handle: _core.Tensor, tied_to: str | None) -> Any:
        tensor = _allocate(handle, device) if tied_to is None else loaded[tied_to]
        loaded[str(handle.name)] = tensor
        return tensor.data_ptr() if tied_to is None else None

    _core.load_to_cuda(archive, list(left_out), place, _stream(device), options)
    return loaded, [name for name, tensor in loaded.items() if tensor is None]


class Uploads:
    """The dense tensors of numbers in an archive, as each arrives on the device."""

    def __init__(self, archive: _core.Archive, device: Any, options: dict[str, Any]) -> None:
        torch = sys.modules["torch"]
        self._stream = own = torch.cuda.current_stream(device)
        self._placed: deque[Any] = deque()
        placed = self._placed

        def place(handle: _core.Tensor) -> int:
            # The caller may have changed streams since. Memory belongs to the one that fills it.
            is_current = _stream(device) == own.cuda_stream
            with contextlib.nullcontext() if is_current else torch.cuda.stream(own):
                placed.append(_allocate(handle, device))
            return int(placed[-1].data_ptr())

        self._native = _core.DeviceStream(archive, place, own.cuda_stream, options)

    def next(self) -> Any:
        self._native.next()
        tensor = self._placed.popleft()
        current = sys.modules["torch"].cuda.current_stream(tensor.device)
        if current.cuda_stream != self._stream.cuda_stream:
            tensor.record_stream(current)
        return tensor

    def close(self) -> None:
        self._native.close()


def to_handle(tensor: Any, dtype: str) -> _core.Tensor:
    """Shares the memory of a strided tensor, whose elements are taken to be of `dtype`."""
    values = tensor.detach().resolve_conj().resolve_neg()
    width = values.element_size()
    try:
        storage = values.untyped_storage()
        start = values.storage_offset() * width
        address = storage.data_ptr() + start
    except RuntimeError as error:
        raise UnsupportedError(f"torch cannot give its values: {error}") from None
    size = max(0, storage.nbytes() - start) if values.numel() else 0
    strides = [stride * width for stride in values.stride()]
    return _core.from_cuda(
        storage,
        address,
        size if strides else min(size, width),
        dtype,
        values.shape,
        strides,
        _stream(values.device),
    )


def _allocate(handle: _core.Tensor, device: Any) -> Any:
    torch = sys.modules["torch"]
    name, shape = handle.dtype, handle.shape
    if name == "float4_e2m1fn" and shape and shape[-1] % 2 == 0:
        name, shape = "float4_e2m1fn_x2", (*shape[:-1], shape[-1] // 2)
    # torch has names for integers under eight bits, but no tensors of them.
    dtype = None if name.endswith(("int2", "int4")) else getattr(torch, name, None)
    if dtype is None:
        message = (
            f"torch has no tensor of {name} with shape {shape}; "
            "cast it with astype, or leave it out with exclude"
        )
        raise about_tensor(UnsupportedError(message), handle.name)
    return torch.empty(shape, dtype=dtype, device=device)


def _stream(device: Any) -> int:
    return int(sys.modules["torch"].cuda.current_stream(device).cuda_stream)
