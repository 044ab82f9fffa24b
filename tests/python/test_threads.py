"""Many threads change no byte, and memory only up to a bound."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from helpers import assert_same, peak_mib

import tenfold


@pytest.fixture
def weights():
    random = np.random.default_rng(0)
    rows = [1100, 1, 600, 1030, 7, 900, 1024, 0, 500]
    tensors = {f"w{i}": random.standard_normal((n, 1024), "f4") for i, n in enumerate(rows)}
    safetensors.numpy.save_file(tensors, "in.safetensors")
    return tensors


def files_in(folder):
    return {p.relative_to(folder): p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("m.safetensors", {"checksum": True}),
        ("m.safetensors", {"max_shard_size": "5MB", "checksum": True, "sync": True}),
        ("m.gguf", {"max_shard_size": "5MB"}),
        ("m.pt", {"max_shard_size": "5MB"}),
        ("m.npz", {}),
        ("m.h5", {}),
        ("m.onnx", {"external_data": True}),
        ("m.zt", {"max_shard_size": "5MB"}),
        ("m.zt", {"compress": "planes"}),
        ("m.zarr", {}),
    ],
)
def test_the_bytes_do_not_depend_on_the_threads(weights, name, options):
    written = []
    for threads in (1, 16):
        Path("out").mkdir()
        tenfold.convert("in.safetensors", f"out/{name}", threads=threads, **options)
        written.append(files_in("out"))
        assert_same(tenfold.load("out/m.zarr" if "zarr" in name else "out", threads=16), weights)
        shutil.rmtree("out")
    assert written[0] == written[1]


def test_quantizing_does_not_depend_on_the_threads(weights):
    files = [
        tenfold.save(weights, None, format="gguf", quantize="q8_0", threads=threads)
        for threads in (1, 16)
    ]
    assert files[0] == files[1]


@pytest.mark.heavy
@pytest.mark.parametrize(("threads", "most"), [(16, 96), (200, 320)])
def test_memory_has_a_bound_on_many_threads(threads, most):
    tenfold.save({f"w{i}": np.broadcast_to(np.float32(i), 1 << 25) for i in range(8)}, "in.npz")
    command = ["convert", "in.npz", "out/", "--max-shard-size", "300MB", "--threads", str(threads)]
    assert peak_mib(*command) < most
