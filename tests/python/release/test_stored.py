"""Files that releases wrote, in stored/<version>/. They are never changed, and always open.

For a new layout, encoding or key, add a file that has it under the version that brings it.
"""

import collections
import math
import re
import shutil
from pathlib import Path

import gguf
import h5py
import numpy as np
import pytest
import torch
from helpers import ROOT, assert_same, cli, dtype_of, flip_bit, ramp

import tenfold

STORED = Path(__file__).with_name("stored")
FIRST = STORED / "0.1"


@pytest.mark.parametrize("path", sorted(STORED.glob("*/*")), ids=lambda path: path.name)
def test_each_verifies(path):
    assert tenfold.verify(path).problems == []


def test_every_id_in_the_source_is_in_a_stored_file():
    def ids_in(*folders):
        files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
        pattern = rb"tenfold\.[a-z0-9_]+/[1-9]"
        return {found for path in files for found in re.findall(pattern, path.read_bytes())}

    assert ids_in(ROOT / "src", ROOT / "include", ROOT / "python/tenfold") == ids_in(STORED)


def test_types():
    want = {
        "int2": [-2, -1, 0, 1, 1],
        "int4": [-8, 7, -1],
        "uint2": [0, 1, 2, 3, 3],
        "uint4": [15, 0, 9],
        "float6_e2m3fn": [7.5, -0.125, 1],
        "float6_e3m2fn": [28, -0.0625, 1],
    }
    arrays = {name: np.array(values).astype(dtype_of(name)) for name, values in want.items()}
    assert_same(tenfold.load(FIRST / "types.zt"), arrays)


def test_layouts():
    archive = tenfold.open(FIRST / "layouts.zt")
    assert archive["text"].numpy().tolist() == [["", "é\0"], ["猫", "x"]]
    assert archive["bytes"].numpy().tolist() == [b"\xff", b"ok"]
    first, second = archive["nested"].numpy()
    assert_same({"0": first, "1": second}, {"0": ramp(2), "1": ramp(1, 3)})
    assert archive["per_tensor"].dequantize().numpy().tolist() == [0.5, -1.0, 2.0]
    assert archive["per_channel"].dequantize().numpy().tolist() == [[0.5, 1.0], [3.0, 4.0]]
    meta = archive["meta"]
    assert (meta.layout, meta.dtype, meta.shape) == ("tenfold.meta/1", "float16", (3, 4))


def test_opaque_types_go_back_to_their_formats():
    cli("convert", FIRST / "opaque.zt", "m.npz", "--include", "dates")
    assert_same(np.load("m.npz")["dates"], np.array(["2020-01-02"], "M8[D]"))
    cli("convert", FIRST / "opaque.zt", "m.h5", "--include", "record")
    with h5py.File("m.h5") as file:
        assert_same(file["record"][:], np.array([(1.5, 7)], [("x", "f4"), ("n", "i2")]))


def test_planes():
    values = np.arange(1000) % 13 - 6
    types = ["bfloat16", "float16", "float32", "float8_e4m3fn"]
    assert_same(tenfold.load(FIRST / "planes.zt"), {t: values.astype(dtype_of(t)) for t in types})


def test_typed_metadata_and_order():
    cli("convert", FIRST / "typed.zt", "m.gguf")
    reader = gguf.GGUFReader("m.gguf")
    assert [tensor.name for tensor in reader.tensors] == ["z", "a"]
    found = [(key, [t.name for t in f.types], f.contents()) for key, f in reader.fields.items()]
    assert found[3:] == [
        ("width", ["UINT16"], 7),
        ("rate", ["FLOAT32"], 0.5),
        ("list", ["ARRAY", "INT8"], [-1, 2]),
    ]


def test_ties():
    arrays = tenfold.load(FIRST / "ties.zt")
    assert_same(arrays, dict.fromkeys(["w", "tied", "copy"], ramp(3)))
    assert arrays["w"] is arrays["tied"]
    assert not np.shares_memory(arrays["w"], arrays["copy"])


@pytest.mark.parametrize("name", ["checksums.safetensors", "checksums.gguf"])
def test_checksums(name):
    assert_same(tenfold.load(FIRST / name), {"w": ramp(4)})
    shutil.copy(FIRST / name, name)
    flip_bit(name, tenfold.open(name)["w"].location.offset)
    assert [problem.tensor for problem in tenfold.verify(name).problems] == ["w"]


def test_a_tree_with_every_kind_of_node():
    with pytest.warns(tenfold.TenfoldWarning, match="argparse.Namespace"):
        tree = tenfold.load(FIRST / "tree.safetensors", "torch", tree=True)
    w = torch.tensor([1.0, 2.0])
    state = collections.OrderedDict(w=w)
    assert repr(tree) == repr(
        {
            "plain": [None, True, -3, 0.5, "é"],
            "containers": ((1,), {2}, torch.Size([3]), 1j, collections.Counter({30: 2})),
            "spelled": [b"\0\xff", "\ud800", -(2**70), math.inf, torch.int8, torch.device("cpu")],
            7: state,
            "tied": w,
            "parameters": [torch.nn.Parameter(w * 2), torch.nn.Parameter(w * 3, False)],
            "array": ramp(2),
            "object": {"lr": 0.1},
        }
    )
    assert tree["tied"].data_ptr() == tree[7]["w"].data_ptr()
    assert tree[7]._metadata == {"": {"version": 1}}


def test_shards_and_overlays():
    assert_same(tenfold.load(FIRST / "shards"), {"a": ramp(4), "b": -ramp(4)})
    assert_same(tenfold.load(FIRST / "overlay.zt"), {"old": ramp(3), "new": ramp(5)})


def test_a_distributed_checkpoint():
    tree = tenfold.load(FIRST / "distributed", tree=True)
    assert tree.pop("step") == 5
    assert_same(tree, {"model": {"rows": ramp(4, 2), "wide": ramp(2, dtype="complex128")}})


@pytest.mark.parametrize(
    ("old", "new"), [(b'"w":{', b'"v":{'), (b"F32", b"I32"), (b"[3,5]", b"[5,3]")]
)
def test_checksums_cover_names_types_and_shapes(old, new):
    data = (STORED / "0.2/shapes.safetensors").read_bytes()
    assert_same(tenfold.load(data), {"w": ramp(3, 5)})
    Path("m.safetensors").write_bytes(data.replace(old, new))
    cli("verify", "m.safetensors", status=1)
    cli("convert", "m.safetensors", "out.safetensors", "--meta", "tenfold.checksums/1=")
    cli("verify", "out.safetensors")
