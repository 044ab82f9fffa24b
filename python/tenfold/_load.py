"""Loading a whole file into arrays."""

from __future__ import annotations

import importlib
import json
import sys
from collections.abc import Callable
from typing import Any, Literal, overload

from . import _core, _cuda, _export
from ._archive import Patterns, Source, open
from ._dtypes import dtype_name, numpy_dtype
from ._errors import ArgumentError, Error, InvalidFileError, about_tensor
from ._options import Renames, as_renames
from ._tensor import Casting
from ._tree import TREE_KEY, numpy_leaves, rebuild

FRAMEWORKS = {
    "numpy": "numpy",
    "np": "numpy",
    "torch": "torch",
    "pytorch": "torch",
    "pt": "torch",
    "jax": "jax",
    "flax": "jax",
}


def converter(framework: str, device: Any) -> Callable[[Any], Any] | None:
    """What turns a NumPy array into the framework's; None for NumPy itself."""
    name = FRAMEWORKS.get(framework)
    if name == "torch":
        return lambda array: _export.to_torch(array, device)
    if name == "jax":
        return lambda array: _export.to_jax(array, device)
    if name is None:
        raise ArgumentError(f"unknown framework {framework!r}; choose numpy, torch or jax")
    if device not in (None, "cpu"):
        raise ArgumentError(f"NumPy arrays cannot go on the device {device!r}")
    return None


def find_gpu(framework: str, device: Any) -> Any:
    """The CUDA device that Tenfold itself copies to; None if it is left to the framework."""
    return _cuda.find_device(device) if FRAMEWORKS[framework] == "torch" else None


def chosen(
    src: Source,
    select: str | None,
    dequantize: bool,
    include: Patterns,
    exclude: Patterns,
    rename: Renames,
) -> _core.Archive:
    """The tensors that these arguments of `load` ask for."""
    kept = open(src, select=select, dequantize=dequantize, include=include, exclude=exclude)
    return kept._native if rename is None else kept._native.renamed(as_renames(rename))


@overload
def load(
    src: Source,
    framework: str = ...,
    dtype: Any = ...,
    device: Any = ...,
    copy: bool = ...,
    tree: Literal[False] = ...,
    include: Patterns = ...,
    *,
    exclude: Patterns = ...,
    cast: Casting = ...,
    threads: int = ...,
    dequantize: bool = ...,
    select: str | None = ...,
    rename: Renames = ...,
) -> dict[str, Any]: ...
@overload
def load(
    src: Source,
    framework: str = ...,
    dtype: Any = ...,
    device: Any = ...,
    copy: bool = ...,
    tree: bool = ...,
    include: Patterns = ...,
    *,
    exclude: Patterns = ...,
    cast: Casting = ...,
    threads: int = ...,
    dequantize: bool = ...,
    select: str | None = ...,
    rename: Renames = ...,
) -> Any: ...
def load(
    src: Source,
    framework: str = "numpy",
    dtype: Any = None,
    device: Any = None,
    copy: bool = True,
    tree: bool = False,
    include: Patterns = None,
    *,
    exclude: Patterns = None,
    cast: Casting = "round",
    threads: int = 0,
    dequantize: bool = False,
    select: str | None = None,
    rename: Renames = None,
) -> Any:
    """Loads tensors as a dict of arrays.

    The arrays are writable and row-major, in memory of their own. They are read in parallel, and
    stored checksums are checked. Tied tensors share their memory. A sparse tensor loads as a SciPy
    or torch sparse one, and a nested tensor as a list.

    Args:
        src: As for `tenfold.open`.
        framework: "numpy", "torch" or "jax".
        dtype: Casts real floating tensors, and no others.
        device: Where torch or JAX puts them. torch's tensors go to a CUDA device through a few
            pinned buffers, on the current stream, and are there when this returns.
        copy: False maps the file where it can, copy-on-write, and checks no checksum. An edit
            reaches neither the file nor another load, but a program that rewrites the file changes
            the arrays.
        tree: Gives a checkpoint back with its dicts, lists and scalars, not flat.
        select: One branch of a checkpoint, such as "model", to take as the whole.
        include: Shell patterns of the names to load.
        exclude: Shell patterns of names to leave out.
        rename: As for `convert`. It comes after the patterns.
        cast: What `dtype` may do to a value; see `Tensor.astype`.
        threads: At most this many; 0 for every usable CPU.
        dequantize: Gives every quantized weight's values, as `dtype` or float32, in place of its
            codes and scales. The patterns then match the weights' own names.
    """
    convert = converter(framework, device)
    native = chosen(src, select, dequantize, include, exclude, rename)
    gpu = find_gpu(framework, device)
    sharing = _core.Sharing.OWNED if copy else _core.Sharing.PRIVATE
    cast_to = None if dtype is None else dtype_name(dtype)
    nodes = json.loads(native.tree()) if tree else None
    of_numpy = numpy_leaves(nodes)
    if gpu is None:
        loaded, others = native.load(sharing, cast_to, cast, threads, numpy_dtype)
    else:
        convert = None
        loaded, others = _cuda.load(
            native, gpu, of_numpy, dtype=cast_to, cast=cast, threads=threads
        )
    # By the identity of the NumPy array, which is kept so that no other takes that identity.
    converted: dict[int, tuple[Any, Any]] = {}
    for name in loaded if convert else others:
        array = loaded[name]
        try:
            if array is None:
                handle = native.at(name)
                if cast_to is not None:
                    handle = handle.cast_floats(cast_to, cast)
                kind = "numpy" if name in of_numpy else FRAMEWORKS[framework]
                loaded[name] = load_other(handle, sharing, kind, device)
            elif convert and name not in of_numpy:
                if id(array) not in converted:
                    converted[id(array)] = array, convert(array)
                loaded[name] = converted[id(array)][1]
        except Error as error:
            raise about_tensor(error, name) from None
    return _as_tree(nodes, loaded, FRAMEWORKS[framework]) if tree else loaded


def _as_tree(nodes: Any, loaded: dict[str, Any], framework: str) -> Any:
    torch = importlib.import_module("torch") if framework == "torch" else None
    parameters: dict[int, Any] = {}

    def array_of(kind: str, name: str) -> Any:
        data = loaded[name]
        if kind in ("tensor", "array") or not torch:
            return data
        learns = kind == "parameter" and (data.is_floating_point() or data.is_complex())
        return parameters.setdefault(id(data), sys.modules["torch"].nn.Parameter(data, learns))

    try:
        return rebuild(nodes, array_of, torch)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InvalidFileError(f"the metadata {TREE_KEY} is damaged: {error}") from None


def load_other(handle: _core.Tensor, sharing: _core.Sharing, framework: str, device: Any) -> Any:
    """What is not a dense array of numbers."""
    if framework == "torch":
        return _export.handle_to_torch(handle, sharing, device)
    if handle.layout == _export.NESTED:
        return [load_other(child, sharing, framework, device) for child in handle.children]
    if framework == "jax":
        return _export.to_jax(_export.to_numpy(handle, sharing), device)
    if handle.layout not in (_export.CSR, _export.COO):
        return _export.to_numpy(handle, sharing)
    matrix = _export.to_scipy(handle)
    return matrix.copy() if sharing == _core.Sharing.OWNED else matrix
