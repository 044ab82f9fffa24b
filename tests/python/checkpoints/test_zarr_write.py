"""zarr-python and TensorStore read what is written."""

import os
from pathlib import Path

import numpy as np
import pytest
import tensorstore
import zarr
from helpers import NUMPY_TYPES, assert_same, cli, cli_json, flip_bit, ramp

import tenfold
from tiny_models import files_in, llama

ARRAYS = {f"types/{name}": ramp(3, 2, dtype=name) for name in NUMPY_TYPES}
ARRAYS |= {"scalar": np.array(2.5), "empty": ramp(3, 0), "layer.0.weight": ramp(1001, 700)}
ARRAYS |= {"long": ramp(700_001), "a/b/wide": ramp(2, 300_001)}


def read(path="out.zarr", **options):
    members = zarr.open_group(path, mode="r", **options).members(max_depth=None)
    return {name: each[...] for name, each in members if isinstance(each, zarr.Array)}


@pytest.mark.parametrize("compress", [False, True])
def test_zarr_python_reads_it(compress):
    tenfold.save(ARRAYS, "out.zarr", compress=compress, metadata={"step": 3, "a/b": [0.5]})
    assert_same(read(use_consolidated=True), ARRAYS)
    assert_same(read(use_consolidated=False), ARRAYS)
    assert dict(zarr.open_group("out.zarr").attrs) == {"step": 3, "a/b": [0.5]}
    assert zarr.open_array("out.zarr/layer.0.weight").chunks == (334, 700)
    assert list(tenfold.open("out.zarr")) == list(ARRAYS)
    assert_same(tenfold.load("out.zarr"), ARRAYS)


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "int4"])
def test_tensorstore_reads_the_types_that_numpy_lacks(dtype):
    data = np.resize(-ramp(7, dtype=dtype), (1500, 1000))
    tenfold.save({"w": data}, "out.zarr")
    spec = {"driver": "zarr3", "kvstore": {"driver": "file", "path": "out.zarr/w"}}
    assert_same(tensorstore.open(spec).result().read().result().astype("f4"), data.astype("f4"))


def test_attributes_and_axis_names_survive():
    root = zarr.create_group("in.zarr")
    root.create_group("g", attributes={"k": 1})
    root.create_array("g/w", data=ramp(2, 3), dimension_names=["y", "x"], attributes={"unit": "m"})
    cli("convert", "in.zarr", "out.zarr", "--strict")
    out = zarr.open_group("out.zarr")
    assert (dict(out["g"].attrs), dict(out["g/w"].attrs)) == ({"k": 1}, {"unit": "m"})
    assert out["g/w"].metadata.dimension_names == ("y", "x")


@pytest.mark.parametrize("target", [["out.zarr"], ["out.zarr/"], ["out/", "--format", "zarr"]])
def test_a_model_folder_gives_its_tensors(target):
    llama().save_pretrained("base")
    plan = cli_json("convert", "base", *target, "--dry-run")
    assert os.listdir() == ["base"]
    cli("convert", "base", *target)
    assert_same(read(target[0]), tenfold.load("base"))
    assert [each["size"] for each in plan["files"]] == [
        sum(Path(target[0], name).stat().st_size for name in files_in(target[0]))
    ]


def test_an_old_store_is_replaced_whole_and_only_by_force():
    zarr.create_group("out.zarr", zarr_format=2).create_array("old", data=ramp(4), chunks=(1,))
    assert "--force" in cli("convert", "out.zarr", "out.zarr", status=2).stderr
    cli("convert", "out.zarr", "out.zarr", "--force", "--rename", "old=new")
    assert files_in(".") == [
        f"out.zarr/{name}" for name in ("new/c.0", "new/zarr.json", "zarr.json")
    ]
    assert_same(read(), {"new": ramp(4)})


def test_another_folder_is_never_replaced():
    np.save("w.npy", ramp(2))
    os.mkdir("out.zarr")
    Path("out.zarr/notes.txt").touch()
    assert "of another format" in cli("convert", "w.npy", "out.zarr", "--force", status=2).stderr
    os.remove("out.zarr/notes.txt")
    cli("convert", "w.npy", "out.zarr")
    assert_same(read(), {"w": ramp(2)})


def test_a_failure_leaves_the_old_store():
    tenfold.save({"w": ramp(2)}, "out.zarr")
    with pytest.raises(tenfold.CastError):
        tenfold.save({"a": ramp(2), "b": np.array([1e30])}, "out.zarr", dtype="float16")
    assert os.listdir() == ["out.zarr"]
    assert_same(read(), {"w": ramp(2)})


def test_damage_shows():
    tenfold.save(ARRAYS, "out.zarr")
    flip_bit("out.zarr/long/c.0", 2_000_000)
    assert [problem.tensor for problem in tenfold.verify("out.zarr").problems] == ["long"]


@pytest.mark.parametrize(
    "names",
    [["../w"], ["/w"], ["a//b"], [""], ["zarr.json"], ["x" * 300], ["a", "a/b"]],
    ids=range(7),
)
def test_names_that_are_no_paths_are_refused(names):
    with pytest.raises(tenfold.LossError, match="rename"):
        tenfold.save({name: ramp(1) for name in names}, "out.zarr")
    assert os.listdir() == []
