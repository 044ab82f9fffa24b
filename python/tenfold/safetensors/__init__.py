"""The interface of the safetensors package, over every format that Tenfold reads.

from tenfold.safetensors import safe_open
from tenfold.safetensors.torch import load_file, save_file
"""

from .._errors import Error as SafetensorError
from . import flax, numpy, torch
from ._open import safe_open
from ._raw import TensorSpec, deserialize, serialize, serialize_file

#: The release of that package whose interface this is. Libraries look at it to know what to call.
__version__ = "0.8.0"

__all__ = [
    "SafetensorError",
    "TensorSpec",
    "__version__",
    "deserialize",
    "flax",
    "numpy",
    "safe_open",
    "serialize",
    "serialize_file",
    "torch",
]
