"""The keywords that `save`, `convert` and `Writer` share with the command line's flags."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, TypeAlias, TypedDict

from . import _core
from ._archive import Patterns, as_patterns, selection
from ._dtypes import dtype_name
from ._errors import ArgumentError, ArgumentTypeError
from ._tensor import Casting

Renames: TypeAlias = (
    str
    | Mapping[str, str]
    | Callable[[str], str]
    | Iterable[str | tuple[str, str] | Callable[[str], str]]
    | None
)
Adapter: TypeAlias = str | os.PathLike[str] | tuple[str | os.PathLike[str], float]

_FLAGS = ("dequantize", "densify", "append", "checksum", "strict", "quiet")
_FORMATS = {format.id: format for format in _core.all_formats()}
_USUAL_FORMAT = _core.all_formats()[0]


class WriteOptions(TypedDict, total=False):
    format: str | None
    dtype: Any
    cast: Casting
    dequantize: bool
    quantize: str | None
    densify: bool
    external_data: bool
    inline_data: bool
    base: str | os.PathLike[str] | None
    append: bool
    align: int | str | None
    compress: bool | str | None
    checksum: bool
    max_shard_size: int | str | None
    strict: bool
    sync: bool
    durable: bool
    force: bool
    threads: int | None
    quiet: bool


class ConvertOptions(WriteOptions, total=False):
    select: str | None
    lora: Adapter | Iterable[Adapter] | Mapping[str, float] | None
    include: Patterns
    exclude: Patterns
    rename: Renames
    meta: str | Iterable[str] | Mapping[str, Any] | None
    meta_file: str | Iterable[str] | Mapping[str, str | os.PathLike[str]] | None
    tensor_type: str | Iterable[str] | Mapping[str, Any] | None
    config_from: str | os.PathLike[str] | None
    imatrix: str | os.PathLike[str] | None
    tensors_only: bool
    dry_run: bool


def as_renames(rename: Renames) -> list[Any]:
    """Each is "REGEX=TEXT", a pair of a pattern and its replacement, or a function."""
    rules = [rename] if isinstance(rename, str) or callable(rename) else rename or ()
    found: list[Any] = list(rules.items() if isinstance(rules, Mapping) else rules)
    for rule in found:
        is_pair = isinstance(rule, Sequence) and len(rule) == 2
        if not isinstance(rule, str) and not is_pair and not callable(rule):
            raise ArgumentTypeError(
                f"a rename is 'REGEX=TEXT', a pair of them or a function, not {rule!r}"
            )
    return found


def format_for(target: Any, options: WriteOptions) -> _core.FormatInfo:
    """The format that a path or a file object will get. An unknown id is refused when writing."""
    name = target if isinstance(target, str | os.PathLike) else getattr(target, "name", None)
    named = _core.format_of(name) if isinstance(name, str | os.PathLike) else ""
    return _FORMATS.get((options.get("format") or named).lower(), _USUAL_FORMAT)


def native_edits(options: ConvertOptions) -> dict[str, Any]:
    """The options that only a conversion has."""

    include, exclude = selection(options.get("include"), options.get("exclude"))
    return {
        "select": options.get("select") or "",
        "lora": _adapters(options.get("lora")),
        "include": include,
        "exclude": exclude,
        "rename": as_renames(options.get("rename")),
        "meta": _metadata_edits(options.get("meta")),
        "meta_file": _assignments(options.get("meta_file"), os.fsdecode),
        "tensor_type": _assignments(options.get("tensor_type"), dtype_name),
        "config_from": options.get("config_from") or "",
        "imatrix": options.get("imatrix") or "",
        "tensors_only": bool(options.get("tensors_only")),
        "dry_run": bool(options.get("dry_run")),
    }


def _adapters(given: Any) -> list[Any]:
    """Each is "ADAPTER[:STRENGTH]", or a pair of a path and its strength."""

    def is_pair(value: Any) -> bool:
        is_two = isinstance(value, tuple | list) and len(value) == 2
        return is_two and isinstance(value[0], str | os.PathLike) and isinstance(value[1], Real)

    if isinstance(given, str | os.PathLike) or is_pair(given):
        given = [given]
    adapters: list[Any] = []
    for each in given.items() if isinstance(given, Mapping) else given or ():
        if isinstance(each, str):
            adapters.append(each)
        elif isinstance(each, os.PathLike):
            adapters.append((each, 1.0))
        elif is_pair(each):
            adapters.append((each[0], float(each[1])))
        else:
            raise ArgumentTypeError(f"an adapter is a path, or a path and a strength, not {each!r}")
    return adapters


def _assignments(given: Any, as_text: Callable[[Any], str]) -> list[str]:
    """A dict's items as "KEY=VALUE" strings. Such strings stay as they are."""
    if isinstance(given, Mapping):
        return [f"{key}={as_text(value)}" for key, value in given.items()]
    return as_patterns(given)


def _metadata_edits(meta: Any) -> list[Any]:
    if isinstance(meta, Mapping):
        return [_metadata_edit(str(key), value) for key, value in meta.items()]
    edits = as_patterns(meta)
    if not all(isinstance(edit, str) for edit in edits):
        raise ArgumentError(f"meta is a dict, or 'KEY=VALUE' strings, not {meta!r}")
    return edits


def _metadata_edit(key: str, value: Any) -> tuple[str, str | None, str | None]:
    """The key, the value as text, and its dtype if it has one."""
    if value is None or isinstance(value, str):
        return key, value, "string"
    if hasattr(value, "dtype"):
        return key, json.dumps(value.tolist()), dtype_name(value.dtype)
    return key, json.dumps(value), None


def native_options(options: WriteOptions, known: type, *, force: bool) -> dict[str, Any]:
    """Fills in the defaults. `known` is the TypedDict whose keys are allowed."""
    if unknown := sorted(options.keys() - known.__annotations__.keys()):
        choices = ", ".join(known.__annotations__)
        raise ArgumentTypeError(f"unknown option {unknown[0]!r}; the options are {choices}")
    if options.get("external_data") and options.get("inline_data"):
        raise ArgumentError("external_data and inline_data exclude each other")
    dtype, compress = options.get("dtype"), options.get("compress")
    external = True if options.get("external_data") else None
    return {
        "format": options.get("format") or "",
        "dtype": None if dtype is None else dtype_name(dtype),
        "cast": options.get("cast", "round"),
        "quantize": options.get("quantize") or "",
        "align": str(options.get("align") or 0),
        "compress": "default" if compress is True else compress or "",
        "max_shard_size": str(options.get("max_shard_size") or 0),
        "external_data": False if options.get("inline_data") else external,
        "base": options.get("base") or "",
        **{flag: bool(options.get(flag)) for flag in _FLAGS},
        "durable": bool(options.get("durable") or options.get("sync")),
        "force": bool(options.get("force", force)),
        "replace_read_only": bool(options.get("force")),
        "threads": options.get("threads") or 0,
    }
