"""What flax.serialization writes."""

import json
import os
from pathlib import Path

import msgpack
import numpy as np
import pytest
from flax import serialization, traverse_util
from helpers import NUMPY_TYPES, SMALL_FLOATS, assert_same, cli, ramp

import tenfold

PARAMS = {
    "dense": {"kernel": ramp(300, 70), "bias": ramp(70)},
    "empty": ramp(0, 2),
    "gain": np.float16(2),
}
FLAT = traverse_util.flatten_dict(PARAMS, sep=".")


def write(tree, name="state.msgpack"):
    Path(name).write_bytes(serialization.msgpack_serialize(tree))
    return name


@pytest.mark.parametrize("name", ["state.msgpack", "checkpoint_100"])
def test_arrays_are_named_by_their_paths(name):
    archive = tenfold.open(write(PARAMS, name))
    assert archive.format == "flax"
    assert_same(tenfold.load(archive), FLAT)
    assert archive["dense.kernel"].location.size == FLAT["dense.kernel"].nbytes


def test_every_dtype():
    arrays = {
        name: ramp(2, 3, dtype=name) for name in [*NUMPY_TYPES, *SMALL_FLOATS, "int4", "uint4"]
    }
    assert_same(tenfold.load(write(arrays)), arrays)


def test_other_values_are_in_the_tree():
    numbers = [sign * 2**bits for sign in (1, -1) for bits in (0, 6, 7, 8, 16, 32, 62)]
    values = {
        "numbers": numbers,
        "lr": 0.1,
        "z": 1j,
        "on": True,
        "none": None,
        "raw": b"\xff" * 300,
    }
    values |= {
        "text": ["", "\u00e9" * 40, "x" * 70000],
        "many": {str(i): i for i in range(20)},
        "by_number": {3: {}},
    }
    tree = tenfold.load(write({"w": ramp(2)} | values), tree=True)
    assert_same(tree.pop("w"), ramp(2))
    assert tree == values


def test_a_large_array_is_joined_from_its_chunks(monkeypatch):
    monkeypatch.setattr(serialization, "MAX_CHUNK_SIZE", 5000)
    assert b"__msgpack_chunked_array__" in Path(write(PARAMS)).read_bytes()
    assert_same(tenfold.load("state.msgpack"), FLAT)


def test_a_model_folder_opens_whole_or_sharded():
    """As transformers 4 saved them. Its index joins a path with slashes."""
    for folder in ("whole", "sharded"):
        os.mkdir(folder)
        Path(folder, "config.json").write_text('{"model_type": "bert"}')
    write(PARAMS, "whole/flax_model.msgpack")
    places = {}
    for i, (key, value) in enumerate(traverse_util.flatten_dict(PARAMS).items()):
        name = places["/".join(key)] = f"flax_model-{i + 1:05}-of-00004.msgpack"
        write(traverse_util.unflatten_dict({key: value}), f"sharded/{name}")
    Path("sharded/flax_model.msgpack.index.json").write_text(json.dumps({"weight_map": places}))
    for folder in ("whole", "sharded"):
        assert_same(tenfold.load(folder), FLAT)
        assert_same(tenfold.load(folder, tree=True)["dense"], PARAMS["dense"])
        assert "--tensors-only" in cli("convert", folder, "out/", status=2).stderr


def extension(*fields):
    return msgpack.packb({"w": msgpack.ExtType(1, msgpack.packb(fields))})


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (serialization.msgpack_serialize(PARAMS)[:5000], "truncated"),
        (serialization.msgpack_serialize(PARAMS) + b"\0", "follow the end"),
        (msgpack.packb({"a": 1}), "no arrays"),
        (msgpack.packb({"w": msgpack.ExtType(9, b"")}), "extension 9"),
        (extension([3], "float32", bytes(8)), "needs 12"),
        (extension([1], "str32", bytes(4)), '"str32" is not supported'),
        (b"\x81\xa1k" * 300, "nested deeper"),
    ],
    ids=range(7),
)
def test_bad_files_are_refused(data, words):
    Path("bad.msgpack").write_bytes(data)
    assert words in cli("ls", "bad.msgpack", status=2).stderr
