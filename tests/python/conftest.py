import os
import signal

import hypothesis
import pytest
from helpers import BUILD, run

hypothesis.settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
hypothesis.settings.load_profile("seeded")

# A shell starts background jobs with Ctrl-C ignored, which children would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Child processes import the same build.
os.environ["PYTHONPATH"] = os.pathsep.join([str(BUILD / "python"), os.path.dirname(__file__)])


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def whisper():
    """The folder of a published model."""
    from huggingface_hub import snapshot_download

    return snapshot_download("openai/whisper-tiny", allow_patterns=["*.json", "model.safetensors"])


@pytest.fixture(scope="session")
def smol():
    """The folder of a published language model."""
    from huggingface_hub import snapshot_download

    patterns = ["*.json", "*.txt", "model.safetensors"]
    return snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=patterns)


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An installation that has been moved, so that no path in it can be absolute."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")
