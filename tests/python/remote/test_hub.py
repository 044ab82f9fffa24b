"""Commits and the cache, against a stand-in for the Hub. huggingface_hub itself fills the cache."""

import hashlib
import json
import re
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
from helpers import assert_same, cli, ramp

import tenfold

FIRST, SECOND = "a" * 40, "b" * 40
OLD = {"a": ramp(30_000), "b": ramp(40_000)}
NEW = {"a": OLD["a"], "b": -OLD["b"]}
SHARDS = [f"model-0000{i}-of-00002.safetensors" for i in (1, 2)]


class Hub:
    """One repository, org/repo, whose commits are folders. Weights come from another origin."""

    def __init__(self, storage):
        self.storage, self.main = storage, FIRST

    def __call__(self, request):
        found = re.match(r"/(api/models/)?org/repo/\w+/(\w+)/?([^?]*)", request.path)
        if not found:
            return request.answer(401)
        commit = self.main if found[2] == "main" else found[2]
        if found[1]:
            files = [{"type": "file", "path": path.name} for path in Path(commit).iterdir()]
            return request.answer(200, body=json.dumps(files).encode())
        path, headers = Path(commit, found[3]), {"X-Repo-Commit": commit}
        if not path.is_file():
            return request.answer(404, headers | {"X-Error-Code": "EntryNotFound"})
        data = path.read_bytes()
        tag = f'"{hashlib.sha256(data).hexdigest()}"'
        if path.suffix == ".json":
            return request.answer(200, headers | {"ETag": tag, "Accept-Ranges": "bytes"}, data)
        headers |= {"X-Linked-Etag": tag, "X-Linked-Size": len(data)}
        return request.answer(302, headers | {"Location": f"{self.storage.url}/{path}"})


@pytest.fixture
def hub(server, other, monkeypatch):
    tenfold.save(OLD, FIRST + "/", max_shard_size="200KB")
    tenfold.save(NEW, SECOND + "/", max_shard_size="200KB")
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    server.fault = Hub(other)
    return server.fault


def download(server, *names):
    for name in names:
        huggingface_hub.hf_hub_download("org/repo", name, cache_dir="hf/hub", endpoint=server.url)


def downloaded(storage):
    return {Path(path).name for command, path, *_ in storage.requests if command == "GET"}


def test_one_load_reads_one_commit(hub, server):
    def commit_after_the_first_file(request):
        if any("/resolve/" in path for _, path, *_ in server.requests[: request.number]):
            hub.main = SECOND
        return hub(request)

    server.fault = commit_after_the_first_file
    assert_same(tenfold.load("hf://org/repo"), OLD)
    assert_same(tenfold.load("hf://org/repo"), NEW)


def test_files_in_the_cache_are_mapped_and_the_others_downloaded(hub, server, other):
    download(server, SHARDS[0])
    other.moved()
    assert_same(tenfold.load("hf://org/repo"), OLD)
    assert downloaded(other) == {SHARDS[1]}
    cached = tenfold.open(f"hf://org/repo/{SHARDS[0]}")["a"]
    assert np.shares_memory(cached.numpy(copy=False), cached.numpy(copy=False))


def test_of_an_older_commit_only_the_files_that_are_unchanged_are_used(hub, server, other):
    download(server, "model.safetensors.index.json", *SHARDS)
    other.moved()
    hub.main = SECOND
    assert_same(tenfold.load("hf://org/repo"), NEW)
    assert downloaded(other) == {SHARDS[1]}


def test_a_cached_file_of_a_given_commit_needs_no_request(hub, server):
    download(server, SHARDS[0])
    server.moved()
    assert_same(tenfold.load(f"hf://org/repo@{FIRST}/{SHARDS[0]}"), {"a": OLD["a"]})
    assert server.requests == []


@pytest.mark.parametrize("status", [401, 503])
def test_the_cache_is_read_with_a_warning_if_the_hub_does_not_answer(status, hub, server):
    download(server, "model.safetensors.index.json", *SHARDS)
    server.fault = lambda request: request.answer(status)
    assert "the copy in the Hub's cache is read" in cli("convert", "hf://org/repo", "m.npz").stderr
    assert_same(dict(np.load("m.npz")), OLD)


def test_a_mirror_that_denies_folders_is_not_taken_for_a_hub_that_is_down(hub, server):
    download(server, SHARDS[0])
    server.fault = lambda r: r.answer(403) if r.path.endswith("/resolve/main/") else hub(r)
    assert_same(tenfold.load("hf://org/repo"), OLD)


def test_a_refusal_names_the_repository_and_the_way_to_log_in(hub):
    errors = cli("ls", "hf://org/private", status=2).stderr
    assert errors.startswith("tenfold: hf://org/private/: access is denied (HTTP 401)")
    assert "hf auth login" in errors


@pytest.mark.parametrize("kind", ["buckets", "kernels"])
def test_what_is_no_repository_of_files_is_refused_by_name(kind, hub, server):
    assert f"the Hub's {kind} are not read" in cli("ls", f"hf://{kind}/org/repo", status=2).stderr
    assert server.requests == []
