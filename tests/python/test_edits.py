"""Merging, renaming, metadata and checksums on the way through `convert`."""

import io
import json
from pathlib import Path

import gguf
import huggingface_hub
import numpy as np
import pytest
import safetensors.numpy
import torch
from gguf import GGUFValueType as Kind
from helpers import assert_same, cli, cli_json, flip_bit, ramp, write_gguf

import tenfold

KEY = "tenfold.checksums/1"


def metadata_of(path):
    return safetensors.safe_open(path, "np").metadata()


def test_sources_merge_and_a_name_in_two_is_an_error():
    safetensors.numpy.save_file({"a": ramp(1), "x": ramp(2)}, "a.safetensors", {"k": "1"})
    safetensors.numpy.save_file({"b": ramp(3), "x": ramp(4)}, "b.safetensors", {"k": "2", "j": "3"})
    np.save("c.npy", ramp(5))
    sources = ["a.safetensors", "b.safetensors", "c.npy"]
    assert (
        '"x": source 2 has this name' in cli("convert", *sources, "m.safetensors", status=2).stderr
    )
    cli("convert", *sources, "m.safetensors", "--exclude", "x", "--strict", status=2)
    assert (
        'other values for "k"' in cli("convert", *sources, "m.safetensors", "--exclude", "x").stderr
    )
    assert_same(
        safetensors.numpy.load_file("m.safetensors"), {"a": ramp(1), "b": ramp(3), "c": ramp(5)}
    )
    assert metadata_of("m.safetensors") == {"k": "1", "j": "3"}
    assert list(tenfold.open(tenfold.convert(sources, None, include="c", quiet=True))) == ["c"]


@pytest.mark.parametrize(
    ("rename", "names"),
    [
        (r"^module\.=", ["layers.0.w", "layers.1.b"]),
        (r"layers\.(\d+)=blk_\1", ["module.blk_0.w", "module.blk_1.b"]),
        ({r"(?P<n>\d)(?=\.w)": r"\g<n>$1"}, ["module.layers.00.w", "module.layers.1.b"]),
        ([r"\.=/", ("^module/layers/", "é")], ["é0/w", "é1/b"]),
    ],
)
def test_renames_are_regular_expressions_applied_in_turn(rename, names):
    data = tenfold.save(
        {"module.layers.0.w": ramp(1), "module.layers.1.b": ramp(2)}, None, rename=rename
    )
    assert list(tenfold.open(data)) == names


def test_a_bad_rename_says_why():
    np.savez("m.npz", a1=ramp(1), a2=ramp(1))
    for rule, words in [
        (r"\d=", 'both "a1" and "a2" the name "a"'),
        ("(=x", "not a regular"),
        ("a", "REGEX=TEXT"),
        (r"a=\3", "cannot rename"),
    ]:
        assert words in cli("convert", "m.npz", "out.npz", "--rename", rule, status=2).stderr
    assert "matches no name" in cli("convert", "m.npz", "out.npz", "--rename", "z=y").stderr


@pytest.mark.parametrize(
    ("options", "want"),
    [
        ({"rename": r"_orig_mod\.="}, {"model": {"a.w": 1, "b": 2}, "ema": [3], "epoch": 7}),
        (
            {"rename": "^model=net"},
            {"net": {"_orig_mod.a.w": 1, "_orig_mod.b": 2}, "ema": [3], "epoch": 7},
        ),
        ({"rename": r"^model\._orig_mod\.=", "include": "model.*"}, {"a.w": 1, "b": 2}),
    ],
)
def test_a_checkpoints_keys_follow_a_rename(options, want):
    one, two, three = torch.arange(1, 4)
    torch.save(
        {"model": {"_orig_mod.a.w": one, "_orig_mod.b": two}, "ema": [three], "epoch": 7}, "m.pt"
    )
    data = tenfold.convert("m.pt", None, format="torch", quiet=True, **options)
    assert list(torch.load(io.BytesIO(data)).items()) == list(want.items())


def test_a_rename_never_loses_a_value_silently():
    one, two = torch.arange(1, 3)
    torch.save({"model": {"a": one}, "ema": {"b": two}, "epoch": 7}, "m.pt")
    cli("convert", "m.pt", "out.pt", "--rename", "^ema=model", "--strict")
    assert torch.load("out.pt") == {"model": {"a": 1, "b": 2}, "epoch": 7}
    assert (
        "another value"
        in cli("convert", "m.pt", "x.pt", "--rename", "model.a=epoch", status=2).stderr
    )
    assert (
        "not tensors"
        in cli("convert", "m.pt", "x.pt", "--rename", r"\.=_", "--strict", status=2).stderr
    )


def test_a_rename_reaches_a_state_dicts_other_entries_and_versions():
    state = torch.nn.DataParallel(torch.nn.Sequential(torch.nn.BatchNorm1d(1))).state_dict()
    state["module.0._extra_state"] = "kept"
    torch.save({"model": state, "module.lr": 1}, "m.pt")
    cli("convert", "m.pt", "out.pt", "--rename", r"module\.=")
    back = torch.load("out.pt")
    assert list(back["model"]) == [name.removeprefix("module.") for name in state]
    assert (back["model"]._metadata["0"], back["module.lr"]) == ({"version": 2}, 1)


def test_checkpoints_merge_with_their_scalars():
    torch.save({"epoch": 1, "model": {"a": torch.tensor(1)}}, "a.pt")
    torch.save({"epoch": 2, "model": {"b": torch.tensor(2)}, "step": 9}, "b.pt")
    assert 'other values for "epoch"' in cli("convert", "a.pt", "b.pt", "out.pt").stderr
    assert torch.load("out.pt") == {"epoch": 1, "model": {"a": 1, "b": 2}, "step": 9}


def test_metadata_is_set_and_removed_as_text():
    safetensors.numpy.save_file({"w": ramp(1)}, "m.safetensors", {"old": "1", "keep": "2"})
    edits = ["old=", "step=100", "url=a=b", "empty:string="]
    cli(
        "convert",
        "m.safetensors",
        "m.safetensors",
        "--force",
        "--strict",
        *(f"--meta={e}" for e in edits),
    )
    assert metadata_of("m.safetensors") == {"keep": "2", "step": "100", "url": "a=b", "empty": ""}


def test_gguf_metadata_is_typed():
    def prepare(writer):
        writer.add_uint16("small", 1)
        writer.add_name("old")

    write_gguf("m.gguf", {}, prepare)
    edits = {
        "small=9": ([Kind.UINT16], 9),
        "general.name=123": ([Kind.STRING], "123"),
        "count=4096": ([Kind.UINT32], 4096),
        "offset=-1": ([Kind.INT32], -1),
        "eps=1e-5": ([Kind.FLOAT32], np.float32(1e-5)),
        "llama.rope.freq_base=10000": ([Kind.FLOAT32], 10000),
        "general.version=1.10": ([Kind.STRING], "1.10"),
        "flag=true": ([Kind.BOOL], True),
        "text=1.2.3": ([Kind.STRING], "1.2.3"),
        'tags=["a","b"]': ([Kind.ARRAY, Kind.STRING], ["a", "b"]),
        "wide:uint64=[1]": ([Kind.ARRAY, Kind.UINT64], [1]),
    }
    cli("convert", "m.gguf", "out.gguf", *(f"--meta={edit}" for edit in edits))
    found = list(gguf.GGUFReader("out.gguf").fields.values())[4:]
    assert [(field.types, field.contents()) for field in found] == list(edits.values())
    assert (
        "takes uint16"
        in cli("convert", "m.gguf", "x.gguf", "--meta", "small=70000", status=2).stderr
    )
    data = tenfold.convert("m.gguf", None, format="gguf", meta={"small": None, "n": 3, "s": "3"})
    assert list(tenfold.open(data).metadata.items())[1:] == [
        ("general.name", "old"),
        ("n", 3),
        ("s", "3"),
    ]


@pytest.mark.parametrize(
    "name", ["m.safetensors", "m.gguf", "m.h5", "m.onnx", "m.pt", "m.npz", "m.zt"]
)
def test_a_checksum_finds_a_flipped_bit(name):
    np.savez("in.npz", a=ramp(100), b=-ramp(100))
    planned = cli_json("convert", "in.npz", name, "--checksum", "--dry-run")["files"][0]["size"]
    cli("convert", "in.npz", name, "--checksum")
    assert planned == Path(name).stat().st_size
    assert "2 tensors with a checksum, 0 without" in cli("verify", name).stdout
    flip_bit(name, tenfold.open(name)["b"].location.offset + 9)
    assert [problem["tensor"] for problem in cli_json("verify", name, status=1)["problems"]] == [
        "b"
    ]
    assert "damaged" in cli("convert", name, "out.npz", status=2).stderr


def test_digests_are_xxh3_and_other_readers_pass_them_by():
    tenfold.save({"none": ramp(0), "w": ramp(3)}, "m.safetensors", checksum=True)
    # The digest of no bytes, from xxHash's documentation.
    assert json.loads(metadata_of("m.safetensors")[KEY])["none"] == "xxh3:2d06800538d394c2"
    assert_same(safetensors.numpy.load_file("m.safetensors")["w"], ramp(3))
    assert tenfold.open("m.safetensors").metadata == {}


def test_no_stale_digest_is_carried_over():
    tenfold.save({"a": ramp(2, 32), "b": ramp(3)}, "m.safetensors", checksum=True)
    stale = metadata_of("m.safetensors")
    for i, options in enumerate(
        [{"dtype": "f16"}, {"rename": "a=c"}, {"exclude": "a"}, {"max_shard_size": 1}]
    ):
        tenfold.convert("m.safetensors", f"{i}/", **options)
        assert tenfold.verify(f"{i}") == tenfold.Verification(
            True, len(tenfold.open(f"{i}")), 0, []
        )
    tenfold.convert("m.safetensors", "q.gguf", quantize="q8_0", quiet=True)
    assert tenfold.verify("q.gguf") == tenfold.Verification(True, 2, 0, [])

    edited = {"a": ramp(2, 32), "b": -ramp(3)}
    tenfold.save(edited, "ours.safetensors", metadata=stale)
    assert tenfold.verify("ours.safetensors") == tenfold.Verification(True, 0, 2, [])
    safetensors.numpy.save_file(edited, "theirs.safetensors", stale)
    assert not tenfold.verify("theirs.safetensors")
    cli("convert", "theirs.safetensors", "mended.safetensors", "--meta", f"{KEY}=")
    assert tenfold.verify("mended.safetensors")


def test_the_hash_is_the_same_in_every_format_order_and_sharding():
    tensors = {"b": ramp(3, 40), "a": ramp(7, dtype="int32")}
    tenfold.save(dict(reversed(tensors.items())), "first.safetensors")
    targets = {f"m.{e}": {} for e in ("pt", "gguf", "h5", "onnx", "carton")}
    targets |= {
        "m.zt": {"compress": True},
        "m.npz": {"compress": True},
        "set/": {"max_shard_size": 9},
    }
    for target, options in targets.items():
        tenfold.save(tensors, target, **options)
    assert (
        len({cli("hash", path).stdout.split()[0] for path in ["first.safetensors", *targets]}) == 1
    )


def test_a_merge_never_replaces_the_data_of_a_later_source():
    tenfold.save({"w": ramp(1000)}, "x.onnx", external_data=True)
    Path("x.onnx").rename("old.onnx")
    np.save("f.npy", ramp(1))
    command = ["convert", "f.npy", "old.onnx", "x.onnx", "--force", "--external-data"]
    assert "would break" in cli(*command, status=2).stderr


def test_hugging_face_loads_a_file_whose_only_metadata_is_checksums():
    tenfold.save({"w": ramp(2)}, "m.safetensors", checksum=True)
    assert list(huggingface_hub.load_state_dict_from_file("m.safetensors")) == ["w"]
    assert tenfold.open("m.safetensors").metadata == {}
    tenfold.save({"w": ramp(2)}, "m.safetensors", {"format": "pt"}, checksum=True)
    assert tenfold.open("m.safetensors").metadata == {"format": "pt"}


def test_a_merge_keeps_checksums_whichever_source_had_them():
    tenfold.save({"a": ramp(2)}, "plain.safetensors")
    tenfold.save({"b": ramp(2)}, "summed.safetensors", checksum=True)
    cli("convert", "plain.safetensors", "summed.safetensors", "both.safetensors")
    assert tenfold.verify("both.safetensors").checked == 2


def test_appending_keeps_a_checkpoints_nesting():
    tenfold.save({"model": {"w": ramp(2)}, "epoch": 3, "step": 1}, "m.zt")
    tenfold.save({"ema": {"w": ramp(3)}, "step": 2}, "m.zt", append=True, strict=True)
    tree = tenfold.load("m.zt", tree=True)
    assert (tree.pop("epoch"), tree.pop("step")) == (3, 2)
    assert_same(tree, {"model": {"w": ramp(2)}, "ema": {"w": ramp(3)}})


def test_python_takes_an_equals_sign_in_new_names_and_metadata_keys():
    edits = {"rename": {"^w$": "lr=0.1"}, "meta": {"a=b": "c=d", "k:int8": ""}}
    archive = tenfold.open(tenfold.save({"w": ramp(1)}, None, **edits))
    assert (list(archive), archive.metadata) == (["lr=0.1"], edits["meta"])


def test_a_pattern_that_is_a_name_means_that_tensor():
    tenfold.save({"w[0]": np.ones(1), "w0": np.ones(1)}, "m.safetensors")
    assert list(tenfold.load("m.safetensors", exclude="w[0]")) == ["w0"]
    assert list(tenfold.load("m.safetensors", include="w[0]")) == ["w[0]"]
    assert list(tenfold.load("m.safetensors", include="w[01]")) == ["w0"]


@pytest.mark.parametrize("command", ["verify", "hash", "diff one.npz", "convert one.npz"])
def test_a_selection_of_nothing_is_an_error(command):
    for path in ("one.npz", "two.npz"):
        np.savez(path, w=np.ones(1))
    force = ["--force"] if command.startswith("convert") else []
    done = cli(*command.split(), "two.npz", "--exclude", "*", *force, status=2)
    assert "leave out every tensor" in done.stderr


def test_metadata_cannot_be_set_where_it_has_no_place():
    np.savez("one.npz", w=np.ones(1))
    assert "no place" in cli("convert", "one.npz", "o.npz", "--meta", "k=v", status=2).stderr


def test_a_writer_refuses_a_block_of_columns():
    values = np.arange(24, dtype="f4").reshape(4, 6)
    with tenfold.Writer("m.npz") as writer:
        writer.declare("w", "float32", (4, 6))
        with pytest.raises(ValueError, match="not whole rows"):
            writer.append(values[:, :3])
        for chunk in (values[:2], values[2], values[3:, :3], values[3, 3:]):
            writer.append(chunk)
    assert np.array_equal(np.load("m.npz")["w"], values)
