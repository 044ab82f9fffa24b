"""The logins and caches that AWS's and Hugging Face's own tools leave on a machine."""

import re
from pathlib import Path

import boto3
import pytest
import safetensors.numpy
from helpers import assert_same, cli, ramp

import tenfold

TENSORS = {"w": ramp(5)}


@pytest.fixture(autouse=True)
def _one_model(server):
    safetensors.numpy.save_file(TENSORS, "m.safetensors")
    server.fault = lambda request: request.send_file("/m.safetensors")


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def last_request(server):
    """The path, the key, the region and the session token."""
    _, path, headers, _ = server.requests[-1]
    key, region = re.search(r"Credential=(\w+)/\d+/([\w-]+)/", headers["Authorization"]).groups()
    return path, key, region, headers["x-amz-security-token"]


@pytest.mark.parametrize(
    "variables",
    [
        {},
        {"AWS_PROFILE": "work"},
        {"AWS_PROFILE": "inline"},
        {"AWS_PROFILE": "work", "AWS_DEFAULT_REGION": "ap-south-1"},
        {"AWS_PROFILE": "work", "AWS_ACCESS_KEY_ID": "given", "AWS_SECRET_ACCESS_KEY": "s"},
    ],
)
def test_a_profile_is_read_as_boto3_reads_it(variables, server, monkeypatch):
    write(
        "credentials",
        "[default]\r\naws_access_key_id=plain\r\naws_secret_access_key=s\r\n# a comment\r\n"
        "[work]\nAWS_ACCESS_KEY_ID : work\naws_secret_access_key = a=b\naws_session_token = t\n",
    )
    write(
        "config",
        f"[default]\nregion = us-east-1\nendpoint_url = {server.url}/default\n"
        "[profile work]\nregion = eu-west-1\nservices = mine\ns3 =\n  addressing_style = path\n"
        f"[services mine]\ns3 =\n  endpoint_url = {server.url}/mine\n"
        f"[profile inline]\n  region = eu-north-1\n  endpoint_url = {server.url}\n"
        "  aws_access_key_id = inline\n  aws_secret_access_key = s\n",
    )
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    client = boto3.Session().client("s3")
    assert client.meta.endpoint_url.startswith(server.url)
    client.get_object(Bucket="models", Key="m.safetensors")["Body"].read()
    want = last_request(server)
    server.requests.clear()
    assert_same(tenfold.load("s3://models/m.safetensors"), TENSORS)
    assert last_request(server) == want


@pytest.mark.parametrize(
    ("profile", "words"),
    [("absent", 'no AWS profile "absent"'), ("sso", "aws configure export-credentials")],
)
def test_a_profile_that_cannot_be_used_is_an_error(profile, words, server, monkeypatch):
    write("config", "[profile sso]\nsso_session = s\nsso_account_id = 1\n")
    monkeypatch.setenv("AWS_PROFILE", profile)
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    assert words in cli("ls", "s3://models/m.safetensors", status=2).stderr
    assert server.requests == []


@pytest.mark.parametrize(
    ("variables", "sent"),
    [
        ({}, "Bearer stored"),
        ({"HF_TOKEN": "given"}, "Bearer given"),
        ({"HF_TOKEN_PATH": "elsewhere"}, "Bearer other"),
        ({"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"}, None),
    ],
)
def test_the_token_of_a_login_is_sent(variables, sent, server, monkeypatch):
    write("hf/token", "stored\n")
    write("elsewhere", "other")
    for name, value in {"HF_ENDPOINT": server.url, **variables}.items():
        monkeypatch.setenv(name, value)
    tenfold.open("hf://models/org/repo/m.safetensors")
    _, path, headers, _ = server.requests[0]
    assert (path, headers["Authorization"]) == ("/org/repo/resolve/main/m.safetensors", sent)


def test_offline_the_cache_is_read_and_no_server(server, monkeypatch):
    commit = "ab" * 20
    write("hf/hub/models--org--repo/refs/main", commit)
    snapshot = Path("hf/hub/models--org--repo/snapshots", commit)
    snapshot.mkdir(parents=True)
    (snapshot / "model.safetensors").symlink_to(Path("m.safetensors").absolute())
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    for url in ("hf://org/repo", f"hf://org/repo@{commit}/model.safetensors"):
        assert_same(tenfold.load(url), TENSORS)
    with pytest.raises(FileNotFoundError, match="HF_HUB_OFFLINE is set"):
        tenfold.open("hf://org/repo@v2")
    assert server.requests == []
