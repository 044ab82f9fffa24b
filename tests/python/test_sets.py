"""Model folders, and shards under an index."""

import json
import os
from pathlib import Path

import h5py
import pytest
import safetensors.numpy
from helpers import assert_same, cli, ramp

import tenfold

TENSORS = {f"layer.{i}": ramp(100) + i for i in range(5)}


def write_set(weight_map, encoding="utf-8"):
    safetensors.numpy.save_file({"w": ramp(4)}, "a.safetensors", {"format": "pt"})
    safetensors.numpy.save_file({"w": -ramp(4), "b": ramp(2)}, "b.safetensors", {"format": "pt"})
    index = {"metadata": {"total_size": 24}, "weight_map": weight_map}
    Path("model.safetensors.index.json").write_text(json.dumps(index), encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_the_index_decides_between_copies(encoding):
    write_set({"w": "a.safetensors", "b": "b.safetensors"}, encoding)
    assert_same(tenfold.load("."), {"w": ramp(4), "b": ramp(2)})
    assert tenfold.open("model.safetensors.index.json").metadata == {"format": "pt"}


def test_a_tensor_that_the_index_forgets_is_not_lost():
    write_set({"w": "b.safetensors"})
    assert list(tenfold.open(".")) == ["w", "b"]


@pytest.mark.parametrize(
    ("weight_map", "words"),
    [
        ({"x": "a.safetensors"}, 'no shard holds: "x"'),
        ({"w": "gone.safetensors"}, "gone.safetensors: cannot open it"),
        ({"w": "../a.safetensors"}, "inside its own folder"),
        ({"w": "model.safetensors.index.json"}, "not a tensor file"),
        ({"w": 1}, "file name"),
    ],
)
def test_a_broken_set_says_what_is_wrong(weight_map, words):
    write_set(weight_map)
    with pytest.raises(tenfold.Error, match=words):
        tenfold.open(".")
    assert not tenfold.verify(".")


def test_a_folder_opens_only_when_it_is_clear_what_is_meant():
    with pytest.raises(FileNotFoundError, match="no tensor file"):
        tenfold.open(".")
    tenfold.save(TENSORS, "model-00001-of-00002.safetensors")
    with pytest.raises(FileNotFoundError, match="not their .index.json"):
        tenfold.open(".")
    os.rename("model-00001-of-00002.safetensors", "weights.safetensors")
    assert len(tenfold.open(".")) == 5
    tenfold.save({}, "other.npz")
    with pytest.raises(tenfold.Error, match='one of "other.npz", "weights.safetensors"'):
        tenfold.open(".")
    tenfold.save({"w": ramp(1)}, "model.safetensors")
    assert list(tenfold.open(".")) == ["w"]


def test_shards_have_hugging_faces_names_and_index():
    tenfold.save(TENSORS, "out/", max_shard_size=800)
    index = json.loads(Path("out/model.safetensors.index.json").read_text())
    assert index["metadata"] == {"total_size": 2000}
    assert index["weight_map"]["layer.4"] == "model-00003-of-00003.safetensors"
    for name, shard in index["weight_map"].items():
        assert_same(safetensors.numpy.load_file(f"out/{shard}")[name], TENSORS[name])


def test_resharding_in_place_leaves_only_the_new_files():
    tenfold.save(TENSORS, "out/")
    Path("out/config.json").write_text("{}")
    cli("convert", "out", "out", "--max-shard-size", "1kB", status=2)
    for size, files in [("1kB", 4), ("900", 4), ("400", 6), ("1GB", 1)]:
        cli("convert", "out", "out", "--max-shard-size", size, "--force")
        assert len(os.listdir("out")) == files + 1
        assert_same(tenfold.load("out"), TENSORS)


def test_resharding_a_zt_leaves_only_the_new_files():
    for size, files in [(800, 4), (400, 6), ("1GB", 1)]:
        tenfold.save(TENSORS, "m.zt", max_shard_size=size)
        assert len(os.listdir()) == files


def test_keras_sharded_weights_open_as_the_union_of_their_files():
    for name in "ab":
        with h5py.File(f"{name}.weights.h5", "w") as file:
            file[f"layers/dense/vars/{name}"] = ramp(2)
    index = {"weight_map": {"/layers/dense/vars": ["a.weights.h5", "b.weights.h5"]}}
    Path("m.weights.json").write_text(json.dumps(index))
    assert list(tenfold.open("m.weights.json")) == [f"layers/dense/vars/{name}" for name in "ab"]


def test_names_that_start_with_a_slash_are_not_taken_for_kerass_groups():
    tensors = {"/z": ramp(8), "w": ramp(8), "/a": ramp(8)}
    tenfold.save(tensors, "set/", max_shard_size=32)
    assert list(tenfold.open("set")) == list(tensors)


def test_saving_to_a_folder_that_will_open_as_another_model_warns():
    tenfold.save({"old": ramp(1)}, "folder/")
    with pytest.warns(tenfold.TenfoldWarning, match="still opens as model.safetensors"):
        tenfold.save({"new": ramp(1)}, "folder/", format="zt")


def test_a_page_replaces_only_a_page():
    tenfold.save({"a": ramp(8), "b": ramp(8)}, "set/", max_shard_size=32)
    cli("stats", "set", "--html", "set/model.safetensors.index.json", status=2)
    for _ in range(2):
        cli("stats", "set", "--html", "page.html")


def test_a_stale_index_is_named_with_the_shards_beside_it():
    safetensors.numpy.save_file({"a": ramp(1)}, "model-00001-of-00001.safetensors")
    with open("model.safetensors.index.json", "w") as index:
        json.dump({"weight_map": {"a": "model-00001-of-00005.safetensors"}}, index)
    with pytest.raises(FileNotFoundError, match=r"index\.json\" may be stale.*of-00001"):
        tenfold.open(".")


def write_shards(pattern, index=None, tensors=TENSORS):
    where = {name: pattern.format(i, len(tensors)) for i, name in enumerate(tensors, 1)}
    for name, file in where.items():
        tenfold.save({name: tensors[name]}, file)
    if index:
        Path(index).write_text(json.dumps({"weight_map": where}))


@pytest.mark.parametrize(
    ("pattern", "index"),
    [
        ("model.fp16-{:05}-of-{:05}.safetensors", "model.safetensors.index.fp16.json"),
        ("pytorch_model.bf16-{:05}-of-{:05}.bin", "pytorch_model.bin.index.bf16.json"),
        (
            "diffusion_pytorch_model-{:05}-of-{:05}.fp16.safetensors",
            "diffusion_pytorch_model.safetensors.fp16.index.json",
        ),
        ("model_{:05}.weights.h5", "model.weights.json"),
        ("model-{:05}-of-{:05}.safetensors", None),
        ("weights-{:05}-of-{:05}.pt", None),
    ],
)
def test_a_folder_of_shards_opens_by_any_index_or_by_none(pattern, index):
    write_shards(pattern, index)
    assert_same(tenfold.load("."), TENSORS)


def test_a_variant_opens_only_if_it_is_the_only_one():
    write_shards("model.fp16-{:05}-of-{:05}.safetensors", "model.safetensors.index.fp16.json")
    tenfold.save({"w": ramp(1)}, "pytorch_model.fp16.bin")
    tenfold.save({}, "training_args.bin")
    assert_same(tenfold.load("."), TENSORS)
    tenfold.save({"w": ramp(1)}, "model.bf16.safetensors")
    with pytest.raises(
        tenfold.Error, match='"model.bf16.safetensors", "model.safetensors.index.fp16'
    ):
        tenfold.open(".")
    write_shards("model-{:05}-of-{:05}.safetensors", tensors={"x": ramp(1), "y": ramp(1)})
    assert list(tenfold.open(".")) == ["x", "y"]


def test_shards_without_an_index_must_be_one_whole_set():
    write_shards("model-{:05}-of-{:05}.safetensors")
    tenfold.save({"layer.0": ramp(1)}, "model-00002-of-00005.safetensors")
    assert '"layer.0"' in cli("ls", ".", status=2).stderr
    os.rename("model-00002-of-00005.safetensors", "model-00001-of-00001.safetensors")
    assert "several tensor files" in cli("ls", ".", status=2).stderr
    os.remove("model-00001-of-00001.safetensors")
    assert 'nor "model-00002-of-00005.safetensors"' in cli("ls", ".", status=2).stderr


def test_a_name_that_no_shard_holds_is_a_warning_and_fails_verify():
    write_set({"w": "a.safetensors", "b": "a.safetensors", "lm_head": "b.safetensors"})
    with pytest.warns(tenfold.TenfoldWarning, match='no shard holds: "lm_head"'):
        assert_same(tenfold.load("."), {"w": ramp(4), "b": ramp(2)})
    assert "lm_head" in cli("verify", ".", status=1).stdout
    cli("convert", ".", "out.npz", "--strict", status=2)


def test_verify_names_the_weight_files_that_it_passes_over():
    tenfold.save(TENSORS, "m/", max_shard_size=800)
    assert cli("verify", "m").stderr == ""
    tenfold.save(TENSORS, "m/2_Dense/", format="torch")
    assert 'not checked: "2_Dense/pytorch_model.bin"\n' in cli("verify", "m").stderr
