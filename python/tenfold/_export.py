"""Tensors as the arrays of NumPy, torch and JAX. Each framework is imported on first use."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING, Any

from . import _core, _cuda
from ._dtypes import numpy_dtype
from ._errors import UnsupportedError, about_tensor

if TYPE_CHECKING:
    import numpy as np


CSR, COO, NESTED = "zt.sparse_csr/1", "zt.sparse_coo/1", "tenfold.nested/1"
AFFINE = "tenfold.affine/1"


def to_numpy(handle: _core.Tensor, sharing: _core.Sharing) -> Any:
    if handle.layout == NESTED:
        return [to_numpy(child, sharing) for child in handle.children]
    if handle.layout == "dense" and handle.dtype == "string":
        import numpy as np

        return np.array(handle.strings(), dtype=object).reshape(handle.shape)
    if handle.opaque_type is not None:
        dtype = _record_dtype(handle, *handle.opaque_type)
        return handle.numpy(sharing, lambda _: dtype)
    return handle.numpy(sharing, numpy_dtype)


def _record_dtype(handle: _core.Tensor, origin: str, name: str, item_size: int) -> np.dtype[Any]:
    """The dtype of an opaque tensor that NumPy can describe, such as a record or a datetime."""
    from numpy.lib.format import descr_to_dtype

    _, marker, descr = name.rpartition(" as NumPy's ")
    try:
        dtype = descr_to_dtype(ast.literal_eval(descr)) if origin == "npy" or marker else None
    except (TypeError, ValueError, SyntaxError):
        dtype = None
    if dtype is not None and not dtype.hasobject and dtype.itemsize == item_size:
        return dtype
    pickled = dtype is not None and dtype.hasobject
    why = "is a pickle, which is never run" if pickled else "cannot be interpreted"
    message = f"its {origin!r} type {name[:120]!r} {why}; .parts['data'] has the stored bytes"
    raise about_tensor(UnsupportedError(message), handle.name)


def to_scipy(handle: _core.Tensor) -> Any:
    import scipy.sparse

    if handle.layout not in (CSR, COO):
        raise about_tensor(UnsupportedError("it is not sparse; call numpy()"), handle.name)
    values, *indices = _sparse_arrays(handle)
    if values.dtype.type.__module__ != "numpy" or values.dtype.name == "float16":
        raise about_tensor(_lacks("SciPy", values), handle.name)
    if handle.layout == CSR:
        return scipy.sparse.csr_array((values, *indices), shape=handle.shape)
    return scipy.sparse.coo_array((values, tuple(indices[0])), shape=handle.shape)


def _sparse_arrays(handle: _core.Tensor) -> list[Any]:
    """The values and the checked indices, which both frameworks want signed."""
    values, *indices = handle.csr() if handle.layout == CSR else handle.coo()
    if max(*handle.shape, values.shape[0]) >= 2**31:
        indices = [part.astype("uint64", "exact") for part in indices]
    signed = (part.reinterpret(part.dtype.removeprefix("u")) for part in indices)
    return [to_numpy(part, _core.Sharing.PRIVATE) for part in (values, *signed)]


def handle_to_torch(handle: _core.Tensor, sharing: _core.Sharing, device: Any) -> Any:
    """A tensor of any layout that torch has; a list of them for a nested one."""
    import torch

    gpu = _cuda.find_device(device)
    if handle.layout == NESTED:
        return [handle_to_torch(child, sharing, device) for child in handle.children]
    if gpu is not None and handle.layout == "dense" and handle.dtype not in ("string", "opaque"):
        return _cuda.read(handle, gpu)
    if handle.layout not in (CSR, COO):
        return to_torch(to_numpy(handle, sharing), device)
    copy = sharing == _core.Sharing.OWNED
    values, *indices = (to_torch(a.copy() if copy else a, device) for a in _sparse_arrays(handle))
    if handle.layout == COO:
        return torch.sparse_coo_tensor(indices[0], values, handle.shape, check_invariants=False)
    return torch.sparse_csr_tensor(*indices[::-1], values, handle.shape, check_invariants=False)


def to_torch(array: np.ndarray[Any, Any], device: Any) -> Any:
    """Shares the memory of a writable array, unless it goes to another device."""
    import torch

    dtype = array.dtype
    if dtype.type.__module__ == "numpy" and dtype.kind in "biufc" and dtype.char not in "gG":
        tensor = torch.from_numpy(array)
    elif dtype.name == "bfloat16" or dtype.name.startswith("float8_"):
        bits = torch.from_numpy(array.view(f"i{dtype.itemsize}"))
        tensor = bits.view(getattr(torch, dtype.name))
    elif dtype.name == "float4_e2m1fn" and array.ndim > 0 and array.shape[-1] % 2 == 0:
        # torch's elements are pairs, so its last axis is half as long.
        codes = array.view("u1")
        pairs = codes[..., ::2] | codes[..., 1::2] << 4
        tensor = torch.from_numpy(pairs).view(torch.float4_e2m1fn_x2)
    else:
        raise _lacks("torch", array)
    return tensor if device is None else tensor.to(device)


def to_jax(array: np.ndarray[Any, Any], device: Any) -> Any:
    """On the CPU, JAX shares memory that is aligned to 64 bytes, and copies the rest."""
    import jax

    try:
        held = jax.dtypes.canonicalize_dtype(array.dtype)
        if held == array.dtype:
            if isinstance(device, str):
                platform, _, number = device.partition(":")
                device = jax.devices(platform)[int(number or 0)]
            return jax.device_put(array, device, may_alias=True)
    except TypeError:
        raise _lacks("JAX", array) from None
    raise UnsupportedError(
        f"JAX would narrow {array.dtype} to {held}; turn on jax_enable_x64, or cast it with astype"
    )


def _lacks(framework: str, array: np.ndarray[Any, Any]) -> UnsupportedError:
    kind = "strings" if array.dtype.hasobject else str(array.dtype)[:80]
    return UnsupportedError(
        f"{framework} has no tensor of {kind} with shape {array.shape}; "
        "use NumPy, cast it with astype, or leave it out with exclude"
    )
