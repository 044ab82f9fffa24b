import os

import pytest
from servers import Server


@pytest.fixture(autouse=True)
def _no_settings(monkeypatch, tmp_path):
    """No test sees the machine's credentials, and none can reach a service's real address."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "HF_")) or name.lower().endswith(("_proxy", "_ca_bundle")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    monkeypatch.setenv("HF_ENDPOINT", "not a URL")
    monkeypatch.setenv("AWS_ENDPOINT_URL", "not a URL")


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path) as started:
        yield started


@pytest.fixture
def other(tmp_path):
    """The same files at another origin."""
    with Server(tmp_path) as started:
        yield started
