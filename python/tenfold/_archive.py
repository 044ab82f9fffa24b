"""Opening files."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any, Self, TypeAlias

from . import _core, _metadata, _notebook
from ._errors import ArgumentError, MissingTensorError, error_of
from ._file_objects import reader_of
from ._ingest import to_handle
from ._tensor import Tensor

Source: TypeAlias = "str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | Archive"
Patterns: TypeAlias = str | Iterable[str] | None

_LIMITS = ("max_rank", "max_nesting", "max_tensors", "max_header_bytes")


class Archive(Mapping[str, Tensor]):
    """The tensors of a file by name, in the file's order. `tenfold.open` makes one.

    One that was opened from a path pickles as that path, so it can go to worker processes.
    Unpickling it is an error if its files have changed meanwhile.
    """

    def __init__(
        self, native: _core.Archive, path: str | None, selections: Any = (), guards: Any = None
    ) -> None:
        self._open: _core.Archive | None = native
        self._format = native.format
        self._version = native.version
        self._path = path
        self._guards = guards
        self._metadata: _metadata.Metadata | None = None
        # Each is what to include, what to exclude and a branch. None stands for dequantizing.
        self._selections: tuple[tuple[list[str] | None, list[str], str] | None, ...] = selections

    @property
    def format(self) -> str:
        """The format's id, such as "safetensors"."""
        return self._format

    @property
    def metadata(self) -> dict[str, Any]:
        """The file's metadata. A change to it shows in what this archive is saved as."""
        native = self._native
        if self._metadata is None:
            self._metadata = _metadata.Metadata(native)
        return self._metadata

    @property
    def aliases(self) -> dict[str, str]:
        """Further names that can be looked up, such as a carton's inputs, and what each means."""
        return self._native.aliases

    def replace(self, tensors: Mapping[str, Any]) -> Archive:
        """A new archive with these tensors replaced or added. It keeps the rest, and any graph."""
        native = self._edited().copy()
        for name, value in tensors.items():
            (native.replace if native.contains(name) else native.add)(name, to_handle(value, name))
        return Archive(native, None)

    def close(self) -> None:
        """Lets go of the file. Tensors and arrays that were taken from it stay valid."""
        self._open = None

    @property
    def _name(self) -> str | None:
        return None if self._path is None else _core.display_name(self._path)

    @property
    def _native(self) -> _core.Archive:
        if self._open is None:
            raise ArgumentError("the archive is closed")
        return self._open

    def _changes(self) -> dict[str, Any]:
        return {} if self._metadata is None else self._metadata.changes(self._native)

    def _edited(self) -> _core.Archive:
        """The native archive with the changes that were made to `metadata`."""
        if not (changes := self._changes()):
            return self._native
        native = self._native.copy()
        typed = [format.id for format in _core.all_formats() if format.has_typed_metadata]
        _metadata.update(native, changes, self._format in typed)
        return native

    def __getitem__(self, name: str) -> Tensor:
        if name not in self:
            where = "" if self._path is None else f"{self._name}: "
            error = MissingTensorError(f"{where}there is no tensor {name!r}{self._advice(name)}")
            error.file, error.tensor = self._name, name
            raise error
        return Tensor(self._native.at(name))

    def _advice(self, name: object) -> str:
        """The library's guess at the name that was meant."""
        try:
            self._native.at(str(name))
        except MissingTensorError as error:
            return str(error).rpartition("there is no such tensor")[2]
        return ""

    def get(self, key: str, default: Any = None) -> Any:
        """The tensor, or `default` if there is no such name."""
        return self[key] if key in self else default  # noqa: SIM401

    def _ipython_key_completions_(self) -> list[str]:
        return list(self)

    def _repr_html_(self) -> str:
        return _notebook.archive(repr(self), self._open)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._native.contains(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._native.names())

    def __len__(self) -> int:
        return len(self._native)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __copy__(self) -> Archive:
        return open_whole(self)

    def __deepcopy__(self, memo: Any) -> Archive:
        return open_whole(self)

    def __setstate__(self, changes: dict[str, Any]) -> None:
        for key, value in changes.items():
            if value is None:
                self.metadata.pop(key, None)
            else:
                self.metadata[key] = value

    def __reduce__(self) -> tuple[Callable[..., Archive], tuple[Any, ...], dict[str, Any]]:
        if self._path is None:
            raise TypeError("only an archive that was opened from a path can be pickled")
        return _reopen, (self._path, self._selections, self._guards, self._version), self._changes()

    def __repr__(self) -> str:
        where = "" if self._path is None else f" {self._name!r}"
        state = "closed" if self._open is None else f"{len(self)} tensor{'s' * (len(self) != 1)}"
        return f"<tenfold.Archive{where}: {self._format}, {state}>"


def open(
    src: Source,
    *,
    select: str | None = None,
    include: Patterns = None,
    exclude: Patterns = None,
    formats: str | Iterable[str] | None = None,
    limits: Mapping[str, int] | None = None,
    dequantize: bool = False,
) -> Archive:
    """Opens tensors without reading them. The format is told from the content.

    Args:
        src: The path or URL (http, https, s3 or hf) of a file, an index.json or a model folder; a
            whole file's bytes, which are shared and must not change; or a seekable binary file
            object, which is read from its start and must stay open.
        select: Takes one branch of a checkpoint, such as "model", as the whole. Its name is dropped
            from the tensors' names before the patterns apply.
        include: Shell patterns. Only tensors whose whole names match one are kept.
        exclude: Shell patterns of names to leave out.
        formats: The ids of the only formats that may open.
        limits: Other values for "max_rank", "max_nesting", "max_tensors" or "max_header_bytes".
        dequantize: Gives each quantized weight as one lazy float32 tensor. Otherwise a checkpoint's
            codes and scales are listed as they are stored.
    """
    guards: dict[str, Any] = dict(limits or {})
    for name, value in guards.items():
        if name not in _LIMITS or type(value) is not int or not 0 <= value < 2**64:
            raise ArgumentError(
                f"limits takes whole numbers for {', '.join(_LIMITS)}; not {name}={value!r}"
            )
    if formats is not None:
        guards["formats"] = as_patterns(formats)
        if not guards["formats"]:
            raise ArgumentError("formats names none, so nothing could open")
    whole = open_whole(src, guards=guards)
    if dequantize:
        return narrowed(dequantized(narrowed(whole, None, None, select)), include, exclude)
    return narrowed(whole, include, exclude, select)


def open_whole(
    src: Source, quiet: bool = False, strict: bool = False, guards: Any = None
) -> Archive:
    options = {**(guards or {}), "quiet": quiet, "strict": strict}
    if isinstance(src, Archive):
        copy = Archive(src._native, src._path, src._selections, src._guards)
        copy.__setstate__(src._changes())
        return copy
    if isinstance(src, str | os.PathLike):
        path = src if isinstance(src, str) and "://" in src else os.fsdecode(Path(src).absolute())
        return Archive(_core.Archive.open_path(src, options), path, (), guards)
    try:
        view = memoryview(src)  # type: ignore[arg-type]
    except TypeError:
        return Archive(_core.Archive.open_callback(*reader_of(src), options), None)
    return Archive(_core.Archive.open_buffer(view, options), None)


def dequantized(archive: Archive) -> Archive:
    """Its quantized weights as dense float32 ones."""
    # Edits of the metadata are now a part of it, so its path alone would not bring it back.
    path = None if archive._changes() else archive._path
    steps = (*archive._selections, None)
    return Archive(archive._edited().dequantized(), path, steps, archive._guards)


def as_patterns(patterns: Patterns) -> list[str]:
    return [patterns] if isinstance(patterns, str) else list(patterns or ())


def selection(include: Patterns, exclude: Patterns) -> tuple[list[str], list[str]]:
    wanted = as_patterns(include)
    if include is not None and not wanted:
        return [], ["*"]  # Asking for none is not asking for all.
    return wanted, as_patterns(exclude)


def narrowed(
    archive: Archive, include: Patterns, exclude: Patterns, branch: str | None = None
) -> Archive:
    """An empty list for `include` asks for no tensors. Patterns that leave none are an error."""
    wanted = None if include is None else as_patterns(include)
    patterns = wanted, as_patterns(exclude), branch or ""
    if patterns == (None, [], ""):
        return archive
    native = _selected(archive._native, *patterns)
    chosen = Archive(native, archive._path, (*archive._selections, patterns), archive._guards)
    chosen.__setstate__(archive._changes())
    return chosen


def _selected(
    native: _core.Archive,
    include: list[str] | None,
    exclude: list[str],
    branch: str = "",
    quiet: bool = False,
) -> _core.Archive:
    return (
        native.emptied() if include == [] else native.reopen(include or [], exclude, branch, quiet)
    )


def _reopen(path: str, selections: Any, guards: Any, version: str) -> Archive:
    native = open_whole(path, quiet=True, guards=guards)._native
    if native.version != version:
        name = _core.display_name(path)
        message = f"{name}: it has changed since this archive was opened; open it again"
        raise error_of("io", message, file=name)
    for patterns in selections:
        if patterns is None:
            native = native.dequantized()
        else:
            include, exclude, branch = patterns
            native = _selected(native, include, exclude, branch, quiet=True)
    return Archive(native, path, selections, guards)
