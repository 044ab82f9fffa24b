"""The folder of a distributed checkpoint, which docs/reference/stored.md describes."""

from __future__ import annotations

import contextlib
import errno
import json
import os
import re
import secrets
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from . import _archive, _core
from ._errors import ArgumentError, Error, error_of

INDEX = "distributed.index.json"
_VERSION = "tenfold.distributed/1"

# With the ranks' files out of the way, a folder without an index does not open as one of them.
_PIECES = "distributed.pieces"
# What ranks write there, an index on its way, and a file that `save` had not finished.
_OURS = re.compile(
    r"rank\d+-[0-9a-f]{16}\.safetensors|index-[0-9a-f]{16}\.partial|\.tenfold-[0-9a-f]{16}\.partial"
)


class Piece(NamedTuple):
    """A box of a tensor, and the file that holds it."""

    tensor: str
    dtype: str
    whole_shape: Sequence[int]
    file: str
    start: Sequence[int]
    shape: Sequence[int]

    @property
    def name(self) -> str:
        """Its name in that file."""
        return name_of_box(self.tensor, self.start, self.shape)


def name_of_box(tensor: str, start: Sequence[int], shape: Sequence[int]) -> str:
    ranges = (f"{low}:{low + length}" for low, length in zip(start, shape, strict=True))
    return f"{tensor}[{','.join(ranges)}]"


def new_file(rank: int) -> str:
    """A path in the folder that no other save uses, and so no index names yet."""
    return f"{_PIECES}/rank{rank}-{secrets.token_hex(8)}.safetensors"


def prepare(folder: Path) -> None:
    with _reporting("create it"):
        (folder / _PIECES).mkdir(parents=True, exist_ok=True)


def own_files(folder: Path) -> list[Path]:
    """What earlier saves wrote, whether they finished or not, besides the index."""
    with _reporting("list it"):
        return [path for path in (folder / _PIECES).iterdir() if _OURS.fullmatch(path.name)]


def publish(folder: Path, pieces: list[Piece], tree: Any) -> None:
    """Makes these the folder's checkpoint in one step, if they are a whole one."""
    files = sorted({piece.file for piece in pieces if 0 not in piece.shape})
    text = _encode_index(files, pieces, tree)
    try:
        _archive.open(text)._native.tree()
    except Error as error:
        raise ArgumentError(
            f"the ranks' state would not open ({error}); did every rank take part?"
        ) from None
    if missing := [name for name in files if not (folder / name).exists()]:
        raise error_of(
            "file_not_found",
            f"{folder}: the coordinator cannot find {missing[0]!r}; all ranks must share the "
            "folder, and only one save may write to it at a time",
            file=str(folder / missing[0]),
        )
    partial = folder / _PIECES / f"index-{secrets.token_hex(8)}.partial"
    with _reporting("write the index"):
        partial.write_bytes(text)
        _sync(partial)
        _sync(folder)
        partial.replace(folder / INDEX)
        _sync(folder)
        with contextlib.suppress(PermissionError):
            _sync(folder.parent)


def _encode_index(files: list[str], pieces: list[Piece], tree: Any) -> bytes:
    numbers = {name: number for number, name in enumerate(files)}
    tensors: dict[str, Any] = {}
    for name, dtype, whole_shape, file, start, shape in pieces:
        entry = tensors.setdefault(name, {"dtype": dtype, "shape": whole_shape, "pieces": []})
        if (entry["dtype"], entry["shape"]) != (dtype, whole_shape):
            raise ArgumentError(
                f"{name!r} is {entry['dtype']}{list(entry['shape'])} on one rank and "
                f"{dtype}{list(whole_shape)} on another; give them different names"
            )
        if 0 not in shape:
            entry["pieces"].append((numbers[file], start, shape))
    holder = _core.Archive()
    if tree is not None:
        holder.set_tree(tree)
    index = {"version": _VERSION, "metadata": holder.metadata, "files": files, "tensors": tensors}
    return json.dumps(index, separators=(",", ":")).encode() + b"\n"


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        # Some file systems have nothing to sync in a folder, and say so.
        if error.errno != errno.EINVAL:
            raise
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def _reporting(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        message = f"{where}cannot {action}: {error.strerror}"
        raise error_of("io", message, file=error.filename) from None
