"""The exceptions and the warning."""

import errno
import sys
import warnings
from typing import Any


class Error(Exception):
    """What every Tenfold function raises.

    Attributes:
        kind: Such as "invalid_file", "file_not_found", "unsupported", "cast" or "loss".
        file: The file involved, or None.
        tensor: The name of the tensor involved, or None.
        offset: Where in the file the fault is, or None.
    """

    kind: str = "invalid_argument"
    file: str | None = None
    tensor: str | None = None
    offset: int | None = None

    def __str__(self) -> str:
        # KeyError and OSError would dress the message up.
        return Exception.__str__(self)


class InvalidFileError(Error, ValueError):
    """The file is damaged, cut short, against its specification, or of no known format."""

    kind = "invalid_file"


class CastError(Error, ValueError):
    """A cast would change a value.

    Attributes:
        index: The flat, row-major position of the first such element.
        reason: "out_of_range", "non_integral" or "inexact".
    """

    kind = "cast"
    index: int
    reason: str


class LossError(Error, ValueError):
    """The target format cannot hold something."""

    kind = "loss"


class ArgumentError(Error, ValueError):
    """The call is wrong."""


class ArgumentTypeError(Error, TypeError):
    """An argument is of a type that cannot serve."""


class BadIndexError(Error, IndexError):
    """An index does not fit the tensor."""


class UnsupportedError(Error):
    """Valid, but not something that Tenfold or the framework can represent."""

    kind = "unsupported"


class MissingTensorError(Error, KeyError):
    """No tensor has the name."""

    kind = "tensor_not_found"


class FileAccessError(Error, OSError):
    """The system refused a read or a write."""

    kind = "io"


class MissingFileError(FileAccessError, FileNotFoundError):
    """There is no such file."""

    kind = "file_not_found"


class ExistingFileError(FileAccessError, FileExistsError):
    """The target exists, and `force` was not given."""

    kind = "file_exists"


class TenfoldWarning(UserWarning):
    """Something that is not a tensor was left out."""


_CLASSES: dict[str, type[Error]] = {
    cls.kind: cls
    for cls in (
        ArgumentError,
        CastError,
        ExistingFileError,
        FileAccessError,
        InvalidFileError,
        LossError,
        MissingFileError,
        MissingTensorError,
        UnsupportedError,
    )
}
_ERRNO = {"file_not_found": errno.ENOENT, "file_exists": errno.EEXIST}


def error_of(kind: str, message: str, **details: Any) -> Error:
    """The exception for an error of the C++ library."""
    error = _CLASSES.get(kind, Error)(message)
    vars(error).update(details, kind=kind)
    if isinstance(error, OSError):
        error.errno = _ERRNO.get(kind)
    return error


def about_tensor(error: Error, name: str | None) -> Error:
    """The same error, naming the tensor unless it names one already."""
    if name is not None and error.tensor is None:
        error.tensor = name
        error.args = (f"tensor {name!r}: {error}",)
    return error


def warn(message: str) -> None:
    """Warns at the first caller outside this package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "tenfold":
        level, frame = level + 1, frame.f_back
    warnings.warn(message, TenfoldWarning, stacklevel=level)
