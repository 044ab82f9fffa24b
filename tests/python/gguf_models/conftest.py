import pytest

import llama_cpp
from tiny_families import FAMILIES, save_family


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """A folder with each family's model, and beside each the GGUF of llama.cpp's converter."""
    root = tmp_path_factory.mktemp("families")
    llama_cpp.convert([save_family(name, root / name) for name in FAMILIES])
    return root
