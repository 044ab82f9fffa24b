"""A file that changes after it was opened gives the values that were opened, or an error."""

import copy
import os
import pickle
import shutil

import numpy as np
import pytest
import safetensors.numpy
import torch
from helpers import assert_same, flip_bit, ramp

import tenfold

READERS = {
    "copy": lambda f: f["m"].numpy(copy=True),
    "view": lambda f: f["m"].numpy(),
    "slice": lambda f: f["m"][::2].numpy(copy=True),
    "torch": lambda f: f["m"].torch(),
    "load": tenfold.load,
    "map": lambda f: tenfold.load(f, copy=False),
    "convert": lambda f: tenfold.convert(f, "out.safetensors"),
    "stats": tenfold.stats,
    "hash": tenfold.hash,
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("count", [4, 1 << 20])
@pytest.mark.parametrize("dtype", ["f4", "f8", "f2"], ids=["same size", "larger", "smaller"])
def test_a_file_that_is_rewritten_in_place(reader, count, dtype):
    np.save("m.npy", np.ones(count, "f4"))
    archive = tenfold.open("m.npy")
    np.save("m.npy", np.full(count, 7, dtype))
    with pytest.raises(OSError, match="m.npy.* after it was opened"):
        READERS[reader](archive)
    assert os.listdir() == ["m.npy"]


def test_columns_that_were_read_ahead_are_not_given_after_a_rewrite():
    np.save("m.npy", np.ones((100, 100), "f4"))
    matrix = tenfold.open("m.npy")["m"]
    for column in range(3):
        matrix[:, column].numpy(copy=True)
    np.save("m.npy", np.full((100, 100), 7, "f4"))
    with pytest.raises(OSError, match="m.npy.* after it was opened"):
        matrix[:, 3].numpy(copy=True)


def test_renaming_linking_and_chmod_are_no_rewrite():
    np.save("m.npy", ramp(4))
    archive = tenfold.open("m.npy")
    os.link("m.npy", "other.npy")
    os.rename("m.npy", "kept.npy")
    os.chmod("kept.npy", 0o400)
    assert_same(archive["m"].numpy(copy=True), ramp(4))


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_of_an_archive_keeps_the_open_file(duplicate):
    tenfold.save({"w": ramp(2)}, "m.safetensors")
    archive = tenfold.open("m.safetensors")
    tenfold.save({"w": -ramp(2)}, "m.safetensors")
    second = duplicate(archive)
    archive.close()
    assert_same(tenfold.load(second), {"w": ramp(2)})


@pytest.mark.parametrize(
    "changed", ["model.safetensors.index.json", "model-00002-of-00002.safetensors"]
)
def test_an_unpickled_archive_is_the_same_model_or_an_error(changed):
    tensors = {"a": ramp(4), "b": ramp(4)}
    tenfold.save(tensors, "m/", max_shard_size=16)
    pickled = pickle.dumps(tenfold.open("m"))
    assert_same(tenfold.load(pickle.loads(pickled)), tensors)
    if changed.endswith("json"):
        tenfold.save({"a": -ramp(4), "b": -ramp(4)}, "m/", max_shard_size=16)
    else:
        safetensors.numpy.save_file({"b": -ramp(4)}, f"m/{changed}")
    with pytest.raises(OSError, match="has changed since"):
        pickle.loads(pickled)


def test_a_writer_takes_a_files_values_when_they_are_added():
    with tenfold.Writer("all.safetensors") as writer:
        for name in "123":
            np.save("part.npy", np.full(1000, int(name), "f4"))
            writer.add(name, tenfold.open("part.npy")["part"])
    assert [v[0] for v in safetensors.numpy.load_file("all.safetensors").values()] == [1, 2, 3]


def test_a_link_to_an_index_never_opens_another_models_shards():
    new = {"a": ramp(4), "b": ramp(4)}
    tenfold.save({"a": -ramp(4), "b": -ramp(4)}, "old/", max_shard_size=16)
    tenfold.save(new, "new/", max_shard_size=16)
    os.symlink("new/model.safetensors.index.json", "latest.index.json")
    assert_same(tenfold.load("latest.index.json"), new)
    os.symlink("../new/model.safetensors.index.json", "old/latest.index.json")
    with pytest.raises(OSError, match="both folders have a different"):
        tenfold.open("old/latest.index.json")
    shutil.copytree(os.path.abspath("new"), "links", copy_function=os.symlink)
    assert_same(tenfold.load("links"), new)


def test_loaded_weights_outlive_their_file():
    torch.save({"w": torch.ones(100_000)}, "last.pt")
    best = tenfold.load("last.pt", "torch")
    torch.save({"w": torch.zeros(100_000)}, "last.pt")
    torch.save(best, "last.pt")
    assert torch.load("last.pt")["w"].sum() == 100_000


def test_a_load_checks_checksums_unless_it_maps():
    tenfold.save({"w": ramp(4)}, "m.zt")
    flip_bit("m.zt", tenfold.open("m.zt")["w"].location.offset)
    with pytest.raises(tenfold.InvalidFileError, match="damaged"):
        tenfold.load("m.zt")
    assert tenfold.load("m.zt", copy=False)["w"][1] == 2
