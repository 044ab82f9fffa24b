"""Saving and converting."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import IO, Any, TypeAlias, Unpack

from . import _core
from ._archive import Archive, Source, open_whole, select
from ._errors import ArgumentError, ArgumentTypeError
from ._ingest import to_handle
from ._options import ConvertOptions, native_options

Target: TypeAlias = str | os.PathLike[str] | IO[bytes] | None


def save(
    tensors: Any,
    path: Target,
    metadata: Mapping[str, Any] | None = None,
    **options: Unpack[ConvertOptions],
) -> Any:
    """Writes tensors to a file, which appears whole or not at all.

    An existing file is replaced, unless `force=False`; arrays that are mapped from it stay valid.

    Args:
        tensors: A mapping from names to Tensors or to arrays of NumPy, torch or JAX; or one array.
            Their logical values are written, whatever their strides and byte order.
        path: Where to write; its extension picks the format. It may be a binary file object, or
            None to get bytes back; without an extension or `format`, those are safetensors.
        metadata: For the file. An Archive keeps its own unless this is given.
        **options: As for `convert`.

    Returns:
        The bytes if `path` is None, the plan if `dry_run` is set, and otherwise None.
    """
    if isinstance(tensors, Archive):
        native = tensors._native.select([], [])
    else:
        native = _core.Archive()
        for name, value in (
            tensors if isinstance(tensors, Mapping) else {"array": tensors}
        ).items():
            native.add(name, to_handle(value, name))
    if metadata is not None:
        native.metadata = dict(metadata)
    return _write(Archive(native, None), path, options, force=True)


def convert(src: Source, dst: Target, **options: Unpack[ConvertOptions]) -> Any:
    """Rewrites a file in another format or dtype, streaming it in bounded memory.

    A tensor that the format cannot hold is a LossError. Anything else that has no place in it,
    such as metadata, is a TenfoldWarning.

    Args:
        src: As for `tenfold.open`.
        dst: As `path` for `save`.
        format: A format id, if not the one that the extension names.
        dtype: Casts real floating tensors, and no others.
        cast: "round" (the default), "exact" or "saturate"; see `Tensor.astype`.
        include, exclude: Shell patterns of the names to keep and to leave out.
        dequantize, densify: Writes quantized and sparse tensors as dense ones.
        external_data, inline_data: Where the weights of an ONNX model go.
        base: A .zt file in the same folder, whose tensors are referred to and not stored again.
        append: Adds the tensors to an existing .zt file.
        max_shard_size: Splits the model into shards, as in "5GB".
        compress: True, or a method's name.
        align: Starts tensors at multiples of this many bytes.
        strict: Makes anything that would be left out a LossError.
        durable, sync: Syncs to disk before returning. Replacing a file always does.
        force: Replaces an existing `dst`.
        dry_run: Returns the plan as a dict, and writes nothing.
        threads: At most this many; by default every usable CPU.
        quiet: Gives no warnings.
    """
    archive = open_whole(src, bool(options.get("quiet")), bool(options.get("strict")))
    return _write(archive, dst, options, force=False)


def _write(archive: Archive, target: Target, options: ConvertOptions, *, force: bool) -> Any:
    settings = native_options(options, ConvertOptions, force=force)
    native = select(archive, options.get("include"), options.get("exclude"))._native
    if isinstance(target, str | os.PathLike):
        if options.get("dry_run"):
            return json.loads(_core.plan_save(native, target, settings))
        return _core.save(native, target, settings)
    if options.get("dry_run"):
        raise ArgumentError("a dry run needs a path")
    if target is not None and not hasattr(target, "write"):
        raise ArgumentTypeError(f"cannot save to a {type(target).__name__}; give a path")
    name = getattr(target, "name", None)
    named = _core.format_of(name) if isinstance(name, str) else ""
    settings["format"] = settings["format"] or named or "safetensors"
    data = _core.save_to_bytes(native, settings)
    if target is None:
        return data
    rest = memoryview(data)
    while rest:  # An unbuffered file may take only some.
        written = target.write(rest)
        rest = rest[len(rest) if written is None else written :]
    return None
