"""Looking at values: statistics, differences and printing."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from . import _core, _notebook
from ._archive import Archive, Patterns, Source, as_patterns, narrowed, open
from ._ingest import to_handle
from ._options import Renames, as_renames
from ._tensor import Tensor
from ._tree import is_array

Tensors: TypeAlias = "Source | Mapping[str, Any] | Tensor"


class Histogram(NamedTuple):
    """Counts of finite values. Bin `i` runs from `low + i * width` up to the next."""

    low: float
    width: float
    counts: list[int]


@dataclass(frozen=True)
class TensorStats:
    """Of a tensor's logical values. A complex number counts as its magnitude.

    Attributes:
        min, max, mean, std: Over the finite values; None if there are none. `std` is NumPy's.
        first_nonfinite: The flat index of the first NaN or infinity.
        skipped: Why there are no figures, as for strings; otherwise None.
    """

    name: str
    dtype: str
    shape: tuple[int, ...]
    layout: str
    nbytes: int
    min: float | None
    max: float | None
    mean: float | None
    std: float | None
    zeros: int
    nan: int
    inf: int
    first_nonfinite: int | None
    histogram: Histogram
    skipped: str | None


@dataclass(frozen=True, repr=False)
class Stats:
    """What `stats` found, in the source's order. `stats[name]` picks one tensor's."""

    tensors: list[TensorStats]

    def __getitem__(self, name: str) -> TensorStats:
        return {each.name: each for each in self.tensors}[name]

    def __repr__(self) -> str:
        faulty = [each.name for each in self.tensors if each.nan or each.inf]
        facts = (
            f"{len(faulty)} with NaN or Inf: {_notebook.some(faulty)}" if faulty else "all finite"
        )
        if len(self.tensors) == 1 and (only := self.tensors[0]).mean is not None:
            figures = {"min": only.min, "max": only.max, "mean": only.mean, "std": only.std}
            facts += "".join(f", {name} {figure:.4g}" for name, figure in figures.items())
        return f"<tenfold.Stats: {_notebook.count(len(self.tensors), 'tensor')}, {facts}>"

    def _repr_html_(self) -> str:
        rows = (
            (
                t.name,
                t.dtype,
                str(list(t.shape)),
                t.min,
                t.max,
                t.mean,
                t.std,
                t.nan or None,
                t.inf or None,
            )
            for t in sorted(self.tensors, key=lambda each: not (each.nan or each.inf))
        )
        columns = ["name", "dtype", "shape", ">min", ">max", ">mean", ">std", ">NaN", ">Inf"]
        return _notebook.table(repr(self), columns, rows)


@dataclass(frozen=True)
class Difference:
    """How two tensors of one name differ. A figure is None where it has no meaning.

    Attributes:
        reason: "shape", "dtype", "layout" or "values".
        count, first_index: How many elements do not agree, and the flat index of the first.
        max_abs: The largest `|a - b|`; infinite where a NaN or an infinity faces another value.
        rel_error, cosine: The norm of `a - b` over that of `b`, and their cosine similarity.
        errors: Of `log2 |a - b|`, where that is finite.
        a, b: Each side's "dtype", "shape", "layout" and "nbytes".
    """

    name: str
    reason: str
    count: int | None
    max_abs: float | None
    first_index: int | None
    rel_error: float | None
    cosine: float | None
    errors: Histogram
    a: dict[str, Any]
    b: dict[str, Any]


@dataclass(frozen=True, repr=False)
class Diff:
    """What `diff` found. `same` counts the tensors that agree.

    `values` has the paths of a checkpoint's plain values that differ, and `metadata` the keys.
    `only_cast` says that one side's floats are just the other's, rounded to another dtype.
    """

    equal: bool
    same: int
    only_a: list[str]
    only_b: list[str]
    different: list[Difference]
    values: list[str] = field(default_factory=list)
    metadata: list[str] = field(default_factory=list)
    only_cast: bool = False

    def __bool__(self) -> bool:
        raise TypeError("a Diff is neither true nor false; ask for .equal")

    def __repr__(self) -> str:
        verdict = (
            "equal" if self.equal else "equal but for a cast" if self.only_cast else "not equal"
        )
        counts = {
            "the same": self.same,
            "different": len(self.different),
            "only in a": len(self.only_a),
            "only in b": len(self.only_b),
        }
        facts = ", ".join(f"{number:,} {words}" for words, number in counts.items() if number)
        return f"<tenfold.Diff: {verdict}; {facts or 'no tensors'}>"

    def _repr_html_(self) -> str:
        def badness(each: Difference) -> float:
            return math.inf if each.rel_error is None else each.rel_error

        rows: list[tuple[Any, ...]] = [
            (each.name, each.reason, each.count, each.max_abs, each.rel_error, each.cosine)
            for each in sorted(self.different, key=badness, reverse=True)
        ]
        for side, names in (("a", self.only_a), ("b", self.only_b)):
            rows += [(name, f"only in {side}", None, None, None, None) for name in names]
        columns = ["name", "differs in", ">elements", ">max_abs", ">rel_error", ">cosine"]
        return _notebook.table(repr(self), columns, rows)


def _archive_of(src: Tensors, dequantize: bool, branch: str | None) -> Archive:
    if isinstance(src, Tensor) or is_array(src):
        name = src._handle.name if isinstance(src, Tensor) else None
        src = {name or "array": src}
    if isinstance(src, Mapping) and not isinstance(src, Archive):
        native = _core.Archive()
        native.add_all(src.items(), to_handle)
        src = Archive(native, None)
    return open(src, select=branch, dequantize=dequantize)


def _histogram(fields: dict[str, Any]) -> Histogram:
    return Histogram(float(fields["low"]), fields["width"], fields["counts"])


def _title(src: Tensors) -> str:
    return _core.display_name(src) if isinstance(src, str | os.PathLike) else type(src).__name__


def stats(
    src: Tensors,
    *,
    include: Patterns = None,
    exclude: Patterns = None,
    html: str | os.PathLike[str] | None = None,
    threads: int = 0,
    dequantize: bool = False,
    select: str | None = None,
) -> Stats:
    """Summarises each tensor, reading it once in bounded memory.

    `src` is as for `tenfold.open`, a dict of arrays, or one array or Tensor. `html` names a page
    to write as well. `dequantize` and `select` are as for `load`.
    """
    archive = narrowed(_archive_of(src, dequantize, select), include, exclude)
    rows = json.loads(_core.stats(archive._native, threads, html, _title(src)))["tensors"]
    for name, row in zip(archive, rows, strict=True):
        row.update(name=name, shape=tuple(row["shape"]), histogram=_histogram(row["histogram"]))
    return Stats([TensorStats(**row) for row in rows])


def diff(
    a: Tensors,
    b: Tensors,
    *,
    atol: float | None = None,
    rtol: float | None = None,
    rename: Renames = None,
    include: Patterns = None,
    exclude: Patterns = None,
    html: str | os.PathLike[str] | None = None,
    threads: int = 0,
    metadata: bool = False,
    dequantize: bool = False,
    select: str | None = None,
) -> Diff:
    """Compares tensors by name and logical value, whatever their formats. NaN equals NaN.

    Args:
        a, b: As for `tenfold.open`, or dicts of arrays. Two of one tensor each compare whatever
            its names.
        atol, rtol: Elements agree if `|a - b| <= atol + rtol * |b|`. With either, tensors of
            different dtypes and quantized ones compare by value.
        rename: As for `convert`, for the names of `a`.
        include, exclude: Shell patterns for the names of `a` before any rename. A tensor of `b`
            goes with its partner, or by its own name if it has none.
        html: A page to write as well.
        threads: At most this many; 0 for every usable CPU.
        metadata: Metadata and a checkpoint's plain values must be equal too.
        dequantize: As for `load`. Tensors then compare by value.
        select: As for `load`, on both sides.
    """
    options = {
        "metadata": bool(metadata),
        "atol": atol or 0.0 if dequantize else atol,
        "rtol": rtol,
        "rename": as_renames(rename),
        "include": as_patterns(include),
        "exclude": as_patterns(exclude),
        "html": html,
        "title": f"A: {_title(a)} · B: {_title(b)}",
        "threads": threads,
    }
    text, only_a, only_b, names = _core.diff(
        _archive_of(a, dequantize, select)._edited(),
        _archive_of(b, dequantize, select)._edited(),
        options,
    )
    found = json.loads(text)
    different = []
    for name, row in zip(names, found["different"], strict=True):
        row.update(name=name, errors=_histogram(row["errors"]))
        for side in (row["a"], row["b"]):
            side["shape"] = tuple(side["shape"])
        for key in ("max_abs", "rel_error", "cosine"):
            row[key] = None if row[key] is None else float(row[key])
        different.append(Difference(**row))
    return Diff(
        found["equal"],
        found["same"],
        only_a,
        only_b,
        different,
        found["values"],
        found["metadata"],
        found["only_cast"],
    )


def show(
    src: Tensors, expression: str = "", *, dequantize: bool = False, select: str | None = None
) -> str:
    """A tensor or a slice, as in "w[0:4, ::2]", as NumPy prints it. Only what is shown is read.

    A metadata key, or the path of a checkpoint's plain value, gives that value whole.
    """
    return _core.show(_archive_of(src, dequantize, select)._native, expression)
