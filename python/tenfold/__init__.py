"""Opens, checks, converts and writes tensor files.

weights = tenfold.load("model.safetensors", framework="torch")
tenfold.save(weights, "model.zt", dtype="bfloat16")
"""

import importlib
from typing import TYPE_CHECKING

from . import safetensors
from ._archive import Archive, open
from ._core import __version__
from ._errors import CastError, Error, InvalidFileError, LossError, TenfoldWarning
from ._load import load
from ._reports import Diff, Difference, Histogram, Stats, TensorStats, diff, show, stats
from ._save import blend, convert, save
from ._stream import stream
from ._tensor import Location, Tensor
from ._verify import Problem, Verification, hash, verify
from ._writer import Writer

__all__ = [
    "Archive",
    "CastError",
    "Diff",
    "Difference",
    "Error",
    "Histogram",
    "InvalidFileError",
    "Location",
    "LossError",
    "Problem",
    "Stats",
    "TenfoldWarning",
    "Tensor",
    "TensorStats",
    "Verification",
    "Writer",
    "__version__",
    "blend",
    "convert",
    "diff",
    "hash",
    "load",
    "open",
    "safetensors",
    "save",
    "show",
    "stats",
    "stream",
    "verify",
]

# It imports torch, so it is imported on first use.
if TYPE_CHECKING:
    from . import distributed as distributed
else:

    def __getattr__(name: str) -> object:
        if name == "distributed":
            return importlib.import_module(".distributed", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
