"""Saving and converting."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import IO, Any, Literal, TypeAlias, Unpack

from . import _core, _metadata
from ._archive import Archive, Source, open_whole
from ._errors import ArgumentTypeError, LossError, warn
from ._file_objects import write_all
from ._ingest import to_handle
from ._notebook import Plan
from ._options import ConvertOptions, format_for, native_edits, native_options
from ._tree import Flattener, is_array, without_objects

Target: TypeAlias = str | os.PathLike[str] | IO[bytes] | None


def save(
    tensors: Any,
    path: Target,
    metadata: Mapping[str, Any] | None = None,
    **options: Unpack[ConvertOptions],
) -> Any:
    """Writes tensors to a file, which appears whole or not at all.

    An existing file is replaced, unless `force=False`; arrays that are mapped from it stay valid.
    One that is read-only is replaced only with `force=True`.

    Args:
        tensors: A mapping from names to Tensors or to arrays of NumPy, torch or JAX; or one array.
            Their logical values are written, whatever their strides and byte order. It may also be
            a whole checkpoint of dicts, lists and scalars, which `load(tree=True)` gives back.
        path: A path or an s3 URL; its extension picks the format. It may be a binary file object,
            or None to get bytes back; without an extension or `format`, those are safetensors.
        metadata: For the file. It is added to an Archive's own, and None removes a key. NumPy's
            scalars and arrays keep their width, and so do the values of an Archive's `metadata`.
        **options: As for `convert`.

    Returns:
        The bytes if `path` is None, the plan if `dry_run` is set, and otherwise None.
    """
    format = format_for(path, options)
    narrows = format.has_typed_metadata
    if isinstance(tensors, Archive):
        native = tensors._edited()
        if metadata is not None:
            native = native.copy()
            _metadata.update(native, metadata, narrows)
    else:
        native = _core.Archive()
        arrays, tree = _take_apart(tensors, format, options)
        native.add_all(arrays, to_handle)
        if metadata is not None:
            native.update_metadata(dict(metadata), getattr(metadata, "_typed", None), narrows)
        if tree is not None:
            native.set_tree(tree)
    if not options.get("config_from"):
        options.setdefault("tensors_only", True)
    return _write([native], path, options, force=True)


def _take_apart(
    root: Any, format: _core.FormatInfo, options: ConvertOptions
) -> tuple[Iterable[tuple[str, Any]], Any]:
    """The arrays by name, and the tree unless the root is a flat mapping of them."""

    def is_tensor(value: Any) -> bool:
        if is_array(value):
            return True
        if not format.holds_tree and not format.holds_metadata:  # It has no place for a tree.
            return value is not None and not isinstance(value, Mapping)
        is_ragged = isinstance(value, list) and bool(value) and all(map(is_array, value))
        return is_ragged and format.holds_nested and not format.holds_tree

    import numpy as np

    if is_tensor(root):
        return [("array", root)], None
    if isinstance(root, Mapping) and set(map(type, root)) <= {str}:
        values = root.values()
        if set(map(type, values)) <= {np.ndarray} or all(map(is_tensor, values)):
            return root.items(), None
    flat = Flattener(root)
    if flat.classes and not flat.arrays and not isinstance(root, Mapping):
        raise ArgumentTypeError(f"a {type(root).__name__} is not an array, and holds none")
    if flat.classes:
        loss = f"only plain data is kept of these Python objects: {', '.join(sorted(flat.classes))}"
        if options.get("strict"):
            raise LossError(f"{loss}; without strict=True this is a warning")
        if not options.get("quiet"):
            warn(loss)
    # A format with its own tree would name the objects again, and has no use for their classes.
    tree = without_objects(flat.tree) if flat.classes and format.holds_tree else flat.tree
    return flat.arrays, tree


def convert(src: Source | Sequence[Source], dst: Target, **options: Unpack[ConvertOptions]) -> Any:
    """Rewrites a file in another format or dtype, streaming it in bounded memory.

    A tensor that the format cannot hold is a LossError. Anything else that has no place in it,
    such as metadata, is a TenfoldWarning. From the path of a model folder, `dst` is a folder that
    the model's library loads, unless its extension names a format.

    Args:
        src: As for `tenfold.open`, or a list of sources to merge. A name in two is an error.
        dst: As `path` for `save`.
        format: A format id, if not the one that the extension names.
        dtype: Casts real floating tensors, and no others.
        cast: "round" (the default), "exact" or "saturate"; see `Tensor.astype`.
        select: Takes one branch of a checkpoint, such as "model", as the whole.
        lora: LoRA adapters to merge: paths, or pairs of a path and a strength.
        include, exclude: Shell patterns of the names to keep and to leave out.
        rename: "REGEX=TEXT", a dict from patterns to their replacements, a function from each name
            to its new one, or a list of such.
        meta: Metadata to set, as a dict in which None removes a key, or as "KEY=VALUE" strings.
        meta_file: Metadata to set to the text of files, as a dict or as "KEY=FILE" strings.
        tensor_type: A dict from shell patterns to a dtype, a block type or "keep". The first match
            outranks `quantize` and `dtype`.
        config_from: A model folder whose config and tokenizer make a model of the tensors.
        tensors_only: Takes only the tensors from a model.
        checksum: Stores a digest of each tensor, for `verify`.
        dequantize, densify: Writes quantized and sparse tensors as dense ones.
        quantize: Quantizes matrices to blocks such as "q8_0" or "q4_k"; a model to a GGUF by a
            recipe such as "q4_k_m"; or a model folder to "fp8_dynamic" or "fp8_block".
        imatrix: An importance matrix from llama-imatrix, for such a recipe.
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
    return _write(_native_sources(src, options), dst, options, force=False)


def blend(
    sources: Sequence[Source],
    dst: str | os.PathLike[str],
    *,
    method: Literal["linear", "slerp", "add"] = "linear",
    weights: Iterable[float] | None = None,
    base_model: Source | None = None,
    **options: Unpack[ConvertOptions],
) -> Any:
    """Blends models whose names and shapes agree, streaming them in bounded memory.

    The first source gives the config, the tokenizer, the dtypes, and tensors that are not floats.

    Args:
        sources: Each as for `tenfold.open`.
        dst: A path or an s3 URL, as for `convert`.
        method: "linear" is the weighted mean. "slerp" turns each tensor of the first of two sources
            toward the second. "add" is `base_model + sum(weight * (source - base_model))`.
        weights: One for each source; by default all are 1.
        base_model: For "add": the model that the sources were tuned from.
        **options: As for `convert`.
    """
    if not isinstance(dst, str | os.PathLike):
        raise ArgumentTypeError(f"cannot blend into a {type(dst).__name__}; give a path")
    settings = native_options(options, ConvertOptions, force=False) | native_edits(options)
    plan = _core.blend(
        _native_sources(sources, options),
        dst,
        method,
        [] if weights is None else [float(weight) for weight in weights],
        [] if base_model is None else _native_sources(base_model, options),
        settings,
    )
    return None if plan is None else Plan(json.loads(plan))


def _native_sources(src: Source | Sequence[Source], options: ConvertOptions) -> list[Any]:
    """Each is a path or a native archive."""
    quiet, strict = bool(options.get("quiet")), bool(options.get("strict"))
    sources: Any = src if isinstance(src, list | tuple) else [src]
    return [
        each if isinstance(each, str | os.PathLike) else open_whole(each, quiet, strict)._edited()
        for each in sources
    ]


def _write(sources: list[Any], target: Target, options: ConvertOptions, *, force: bool) -> Any:
    """Each source is a path or a native archive. `force` is its default."""
    settings = native_options(options, ConvertOptions, force=force) | native_edits(options)
    if isinstance(target, str | os.PathLike):
        plan = _core.convert(sources, target, settings)
        return None if plan is None else Plan(json.loads(plan))
    if target is not None and not hasattr(target, "write"):
        raise ArgumentTypeError(f"cannot save to a {type(target).__name__}; give a path")
    settings["format"] = settings["format"] or format_for(target, options).id
    data = _core.convert_to_bytes(sources, settings)
    if target is None:
        return data
    write_all(target, data)
    return None
