"""Checking files."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import NamedTuple

from . import _core
from ._archive import Patterns, Source, as_patterns, open
from ._errors import InvalidFileError


class Problem(NamedTuple):
    """One fault. `tensor` is None if it is the whole file's."""

    tensor: str | None
    message: str


@dataclass(frozen=True)
class Verification:
    """What `verify` found. It is true if there are no problems.

    Attributes:
        checked: How many tensors have a checksum.
        unchecked: How many have none, so that damage to their values could go unseen.
    """

    ok: bool
    checked: int
    unchecked: int
    problems: list[Problem]

    def __bool__(self) -> bool:
        return self.ok


def verify(
    src: Source,
    *,
    select: str | None = None,
    include: Patterns = None,
    exclude: Patterns = None,
    threads: int = 0,
) -> Verification:
    """Reads every tensor, checking the file's structure and its stored checksums.

    Damage is reported, not raised. The arguments are as for `tenfold.load`.
    """
    if isinstance(src, str | os.PathLike):
        found = _core.verify_path(
            src, as_patterns(include), as_patterns(exclude), select or "", threads
        )
    else:
        try:
            found = open(src, select=select, include=include, exclude=exclude)._native.verify(
                threads
            )
        except InvalidFileError as error:
            found = 0, 0, [(error.tensor, str(error))]
    checked, unchecked, problems = found
    return Verification(not problems, checked, unchecked, [Problem(*each) for each in problems])


def hash(
    src: Source,
    algorithm: str = "xxh3",
    *,
    select: str | None = None,
    include: Patterns = None,
    exclude: Patterns = None,
    threads: int = 0,
) -> str:
    """A digest of the names and values, the same whatever the format, order or compression.

    It is zTensor's content digest. `algorithm` is "xxh3" or "sha256".
    """
    return open(src, select=select, include=include, exclude=exclude)._native.hash(
        algorithm, threads
    )
