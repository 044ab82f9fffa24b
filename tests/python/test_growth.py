"""Work that once grew faster than its input. It is counted in bytes, never timed."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import safetensors
import scipy.sparse
import torch
from helpers import COMMAND, assert_same, cli_json, peak_mib, ramp
from servers import Server

import tenfold


def reads_of(*arguments):
    """The size of each read that the command makes."""
    command = ["strace", "-f", "-qq", "-e", "pread64", "-s0", "-o", "log", COMMAND, *arguments]
    subprocess.run(command, check=True, capture_output=True)
    ends = (line.rpartition("= ")[2] for line in Path("log").read_text().splitlines())
    return [int(end) for end in ends if end.isdigit()]


def bytes_read(*arguments):
    return sum(reads_of(*arguments))


@pytest.mark.heavy
def test_a_long_sparse_row_is_read_a_few_times():
    dense = np.zeros((3, 4_000_000), "f4")
    dense[0, ::7], dense[2, 5::3] = ramp(571_429), 2
    tenfold.save({"a": scipy.sparse.csr_array(dense)}, "m.zt")
    assert bytes_read("convert", "m.zt", "m.npy", "--densify") < 5 * os.path.getsize("m.zt")
    assert_same(np.load("m.npy"), dense)


@pytest.mark.heavy
def test_the_columns_of_one_storage_are_read_a_few_times():
    base = torch.from_numpy(ramp(2000, 200))
    torch.save({f"c{n}": base[:, n] for n in range(200)}, "m.pt")
    assert bytes_read("convert", "m.pt", "m.npz") < 6 * os.path.getsize("m.pt")
    assert_same(dict(np.load("m.npz")), {f"c{n}": base[:, n] for n in range(200)})


@pytest.mark.heavy
@pytest.mark.parametrize("columns", [range(3000, 3200), range(7999, 7799, -1)])
def test_the_columns_of_a_large_storage_are_read_in_bands(columns):
    base = torch.rand(2500, 8000)
    views = {f"c{n}": base[:, n] for n in columns}
    torch.save(views, "m.pt")
    # One by one, they would take a read for each of 500,000 elements.
    assert len(reads_of("convert", "m.pt", "m.npz")) < 20_000
    assert_same(dict(np.load("m.npz")), views)


@pytest.mark.heavy
@pytest.mark.parametrize("shape", [(3000, 3000), (1000, 3000)])
def test_a_transposed_tensor_is_downloaded_once(shape, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    values = ramp(*shape).T
    torch.save({"w": torch.from_numpy(values)}, "m.pt")
    with Server(".") as server:
        tenfold.convert(server.url + "/m.pt", "m.npy")
        assert server.sent < 1.1 * values.nbytes
    assert_same(np.load("m.npy"), values)


@pytest.mark.heavy
def test_sparse_tensors_with_the_same_places_are_compared_in_little_memory():
    rows = 300_000
    places = (np.tile(np.arange(0, 100, 10), rows), np.arange(0, 10 * rows + 1, 10))
    values = np.ones(10 * rows, "f4")
    tenfold.save({"a": scipy.sparse.csr_array((values, *places), (rows, 100))}, "a.zt")
    values[[54, 99]] = 3
    tenfold.save({"a": scipy.sparse.csr_array((values, *places), (rows, 100))}, "b.zt")
    assert peak_mib("diff", "a.zt", "a.zt") < 64
    (found,) = cli_json("diff", "a.zt", "b.zt", status=1)["different"]
    assert (found["count"], found["first_index"]) == (2, 540)


def test_a_tree_is_stored_in_one_shard():
    tree = {f"layer{n}": {"w": ramp(256) + n, "lr": 0.1} for n in range(3)}
    tenfold.save(tree, "m/", max_shard_size="1kB")
    keys = [safetensors.safe_open(p, "np").metadata() for p in sorted(Path("m").glob("*-of-*"))]
    assert ["tenfold.tree/1" in (each or {}) for each in keys] == [True, False, False]
    assert repr(tenfold.load("m", tree=True)) == repr(tree)


def test_many_metadata_keys_keep_their_order_through_edits():
    metadata = {f"key{n}": str(n) for n in range(200, 0, -1)}
    tenfold.save({"w": ramp(1)}, "m.onnx", metadata=metadata)
    edits = {f"key{n}": None for n in range(20, 190)} | {"key5": "new", "last": "1"}
    tenfold.convert("m.onnx", "m.safetensors", meta=edits)
    want = {key: value for key, value in (metadata | edits).items() if value is not None}
    assert json.dumps(dict(tenfold.open("m.safetensors").metadata)) == json.dumps(want)
