"""The interface of the safetensors package, over every format that Tenfold reads.

from tenfold.safetensors import safe_open
from tenfold.safetensors.torch import load_file, save_file
"""

from .._errors import Error as SafetensorError
from . import numpy, torch
from ._open import safe_open

__all__ = ["SafetensorError", "numpy", "safe_open", "torch"]
