"""Dtype names, to and from the frameworks' dtype objects."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from ._errors import ArgumentTypeError

if TYPE_CHECKING:
    import numpy as np


@functools.cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    """NumPy's dtype for one of ours, from ml_dtypes where NumPy has none."""
    import numpy as np

    if hasattr(np, name):
        return np.dtype(name)
    import ml_dtypes

    dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
    return dtype


def dtype_name(dtype: Any) -> str:
    """Takes a name, or a dtype of NumPy, torch or JAX."""
    if isinstance(dtype, str):
        return dtype
    if type(dtype).__module__ == "torch":
        return str(dtype).removeprefix("torch.")
    import numpy as np

    try:
        if dtype is not None:
            return str(np.dtype(dtype).name)
    except TypeError:
        pass
    raise ArgumentTypeError(f"{dtype!r} is not a dtype")
