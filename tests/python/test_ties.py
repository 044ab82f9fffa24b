"""Tensors are tied only where the source tied them, whatever is done on the way."""

import json
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.numpy
import torch
import ztensor.numpy
from helpers import assert_same, cli, ramp

import tenfold

FORMATS = ["zt", "safetensors", "gguf", "pt", "h5", "onnx", "carton"]
TIED = [["embed", "head"]]


def groups(tensors):
    """The names that share memory, as sorted lists."""
    by_address = {}
    for name, tensor in sorted(tensors.items()):
        by_address.setdefault(tensor.data_ptr(), []).append(name)
    return [names for names in by_address.values() if len(names) > 1]


def ties_in(path):
    """As torch finds them after a conversion. Tenfold's own loads must agree."""
    tenfold.convert(path, "seen.pt", force=True, quiet=True, meta={"tenfold.tree/1": None})
    found = groups(torch.load("seen.pt"))
    assert groups(tenfold.load(path, "torch")) == found
    assert groups(tenfold.load(path, "torch", copy=False)) == found
    return found


def model():
    w = torch.linspace(-1, 1, 64).reshape(2, 32)
    return {"embed": w, "ema": w.clone(), "m": torch.zeros(8), "v": torch.zeros(8), "head": w}


@pytest.fixture(params=FORMATS)
def source(request):
    torch.save(model(), "original.pt")
    cli("convert", "original.pt", f"m.{request.param}")
    return f"m.{request.param}"


def test_a_conversion_neither_makes_nor_loses_ties(source):
    assert ties_in(source) == TIED
    assert "tenfold.ties/1" not in tenfold.open(source).metadata


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("more", [{}, {"step": 3}], ids=["flat", "tree"])
def test_saving_from_memory(format, more):
    tenfold.save(model() | more, f"m.{format}")
    assert ties_in(f"m.{format}") == TIED


@pytest.mark.parametrize("target", ["o.zt", "o.safetensors"])
@pytest.mark.parametrize(
    ("flags", "want"),
    [
        (["--rename", "^=x."], [["x.embed", "x.head"]]),
        (["--exclude", "embed", "--rename", "ema=embed"], []),
        (["--exclude", "ema"], TIED),
        (["--dtype", "bf16", "--checksum"], TIED),
        (["--max-shard-size", "200"], TIED),
        (["--meta", "note=new", "--meta", "tenfold.checksums/1="], TIED),
        (["--meta", "tenfold.ties/1="], []),
    ],
)
def test_edits(source, target, flags, want):
    cli("convert", source, target, *flags)
    index = Path(f"{target}.index.json")
    assert ties_in(index if index.exists() else target) == want


def test_merging_keeps_each_sources_own(source):
    cli("convert", source, "other.safetensors", "--rename", "^=x.")
    cli("convert", source, "other.safetensors", "both.zt")
    assert ties_in("both.zt") == [*TIED, ["x.embed", "x.head"]]


def test_new_metadata_in_python(source):
    tenfold.save(tenfold.open(source), "o.zt", metadata={"note": "new"}, quiet=True)
    assert ties_in("o.zt") == TIED


def test_a_replaced_tensor_leaves_its_tie(source):
    edited = tenfold.open(source).replace({"head": model()["head"]})
    assert groups(tenfold.load(edited, "torch")) == []


def test_torch_shards_record_ties_in_their_index():
    tenfold.save(model(), "set/", format="torch", max_shard_size=200)
    index = json.loads(Path("set/pytorch_model.bin.index.json").read_text())
    assert index["weight_map"]["embed"] != index["weight_map"]["head"]
    assert ties_in("set") == TIED


def test_appending_keeps_old_and_new_ties():
    tenfold.save(model(), "m.zt")
    tenfold.save({f"x.{name}": t for name, t in model().items()}, "m.zt", append=True)
    assert ties_in("m.zt") == [*TIED, ["x.embed", "x.head"]]


def test_a_cast_does_not_tie_what_it_makes_equal():
    w = torch.ones(4)
    tenfold.save({"model": w, "ema": w * 1.0001}, "m.zt", dtype="bf16")
    assert ties_in("m.zt") == []


def test_a_zt_without_a_record_has_no_ties_but_still_maps():
    ztensor.numpy.save_file({"a": ramp(1 << 15), "b": ramp(1 << 15)}, "m.zt")
    archive = tenfold.open("m.zt")
    assert archive["a"].location == archive["b"].location is not None
    assert not archive["a"].is_tied_to(archive["b"])
    arrays = tenfold.load("m.zt", copy=False)
    arrays["a"][0] = -1
    assert arrays["b"][0] == 1


def test_tensors_taken_from_a_zt_one_by_one_keep_just_their_ties():
    tenfold.save(model(), "m.zt", compress=True)
    tenfold.save(dict(tenfold.open("m.zt")), "m.pt")
    assert groups(torch.load("m.pt")) == TIED


def test_quantized_tensors():
    tenfold.save(model(), "m.gguf", quantize="q8_0", quiet=True)
    cli("convert", "m.gguf", "m.zt")
    cli("convert", "m.zt", "m.pt", "--dequantize", "--quiet")
    assert groups(torch.load("m.pt")) == TIED


@pytest.mark.parametrize("record", ['{"b":"a"}', '{"b":"absent"}', '{"b":1}', "["])
def test_a_record_that_is_not_true_changes_no_value(record):
    arrays = {"a": ramp(3), "b": -ramp(3)}
    safetensors.numpy.save_file(arrays, "m.safetensors", {"tenfold.ties/1": record})
    cli("convert", "m.safetensors", "m.zt")
    for path in ("m.safetensors", "m.zt"):
        assert ties_in(path) == []
        assert_same(tenfold.load(path), arrays)


def test_hugging_faces_loaders_find_the_format_key_beside_a_record():
    tenfold.save(model(), "m.safetensors", checksum=True)
    assert safetensors.safe_open("m.safetensors", "np").metadata()["format"] == "pt"
    assert tenfold.open("m.safetensors").metadata == {}


def test_the_stand_in_records_none_as_the_package_does_not():
    w = np.ones(3)
    assert tenfold.safetensors.numpy.save({"a": w, "b": w}) == safetensors.numpy.save(
        {"a": w, "b": w}
    )


def test_shards_that_were_saved_separately_keep_their_ties():
    a, c = np.zeros(4), np.ones(4)
    Path("set").mkdir()
    tenfold.save({"a": a, "b": a}, "set/1.safetensors")
    tenfold.save({"c": c, "d": c}, "set/2.safetensors")
    weight_map = {name: f"{1 + i // 2}.safetensors" for i, name in enumerate("abcd")}
    Path("set/model.safetensors.index.json").write_text(json.dumps({"weight_map": weight_map}))
    tenfold.convert("set", "o.zt", strict=True)
    assert ties_in("o.zt") == [["a", "b"], ["c", "d"]]


def test_merging_the_shards_of_a_set_restores_ties_between_them():
    tenfold.save(model(), "m.safetensors", max_shard_size=256)
    shards = sorted(Path().glob("m-*.safetensors"))
    assert len(shards) > 2
    tenfold.convert(shards, "o.zt")
    assert ties_in("o.zt") == TIED


@pytest.mark.parametrize("target", ["o.safetensors", "o.zt", "o.pt"])
def test_rounding_does_not_make_a_stale_record_true(target):
    arrays = {"a": np.ones(4, "f4"), "b": np.full(4, 1.000001, "f4")}
    safetensors.numpy.save_file(arrays, "m.safetensors", {"tenfold.ties/1": '{"b":"a"}'})
    tenfold.convert("m.safetensors", target, dtype="float16")
    assert ties_in(target) == []
