"""Arrays going in."""

import io
import os

import jax.numpy as jnp
import numpy as np
import pytest
import safetensors.numpy
import torch
from helpers import assert_same, ramp

import tenfold

CUBE = ramp(3, 4, 5)
COMPLEX = torch.tensor([1 + 2j, 3 - 4j])
VALUES = {
    "fortran": (np.asfortranarray(CUBE), CUBE),
    "backwards": (CUBE[::-1, :, ::-2], CUBE[::-1, :, ::-2].copy()),
    "broadcast": (np.broadcast_to(CUBE[0, 0], (2, 5)), np.tile(CUBE[0, 0], (2, 1))),
    "big-endian": (CUBE.astype(">c8").T, CUBE.astype("c8").T.copy()),
    "field": (np.array([(1, 2.5)] * 2, "u1,f8")["f1"], np.array([2.5, 2.5])),
    "numpy scalar": (np.float16(2), np.array(2, "f2")),
    "conj": (COMPLEX.conj(), np.array([1 - 2j, 3 + 4j], "c8")),
    "neg": (COMPLEX.conj().imag, np.array([-2, 4], "f4")),
    "grad": (torch.nn.Parameter(torch.from_numpy(CUBE)).permute(2, 0, 1), CUBE.transpose(2, 0, 1)),
    "expanded": (torch.ones(1).bfloat16().expand(3), ramp(1, dtype="bfloat16").repeat(3)),
    "torch empty": (torch.ones(0, 2), ramp(0, 2)),
    "jax": (jnp.asarray(CUBE, jnp.bfloat16), ramp(3, 4, 5, dtype="bfloat16")),
}


@pytest.mark.parametrize("name", VALUES)
def test_logical_values_are_written(name):
    given, want = VALUES[name]
    tenfold.save({"w": given}, "saved.safetensors")
    with tenfold.Writer("written.safetensors") as writer:
        writer.add("w", given)
    for path in ("saved.safetensors", "written.safetensors"):
        assert_same(safetensors.numpy.load_file(path)["w"], want)


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (np.array([object()]), "object is not an array"),
        (np.ma.masked_array([1, 2], [0, 1]), "mask"),
        (torch.ones(2, device="meta"), "no data"),
        (np.array(["\ud800"], object), "Unicode"),
    ],
)
def test_what_cannot_be_written_names_the_tensor(value, words):
    with pytest.raises(tenfold.Error, match=words) as caught:
        tenfold.save({"ok": CUBE, "bad": value}, "m.zt")
    assert (caught.value.tensor, os.listdir()) == ("bad", [])


def test_saving_over_the_file_that_the_arrays_are_mapped_from():
    tenfold.save({"a": ramp(50_000), "b": ramp(3)}, "m.safetensors")
    loaded = tenfold.load("m.safetensors")
    loaded["b"] += 1
    tenfold.save({"new": CUBE, **loaded}, "m.safetensors")
    assert_same(loaded, {"a": ramp(50_000), "b": ramp(3) + 1})
    assert_same(safetensors.numpy.load_file("m.safetensors"), {"new": CUBE, **loaded})


def test_saving_to_bytes_and_file_objects():
    assert tenfold.save({"w": CUBE}, None) == safetensors.numpy.save({"w": CUBE})
    file = io.BytesIO()
    tenfold.save(CUBE, file, format="npy")
    assert_same(np.load(io.BytesIO(file.getvalue())), CUBE)


def test_an_archive_keeps_its_metadata_unless_a_key_is_removed():
    tenfold.save({"w": CUBE, "b": CUBE[0]}, "m.zt", {"n": np.int8(1)})
    archive = tenfold.open("m.zt")
    tenfold.save(archive, "kept.zt", exclude="b")
    tenfold.save(archive, "replaced.zt", {"m": 2, "n": None, "absent": None})
    assert (list(tenfold.open("kept.zt")), tenfold.open("kept.zt").metadata) == (["w"], {"n": 1})
    assert (tenfold.open("replaced.zt").metadata, archive.metadata) == ({"m": 2}, {"n": 1})


def test_a_mistyped_option_is_not_ignored():
    with pytest.raises(TypeError, match="unknown option 'dtpye'"):
        tenfold.save({"w": CUBE}, "m.zt", dtpye="bf16")


def test_a_dry_run_returns_the_plan():
    plan = tenfold.save({"w": CUBE}, "m.zt", dry_run=True, dtype="bf16")
    assert plan["files"][0]["tensors"] == [
        {"name": "w", "dtype": "bfloat16", "shape": [3, 4, 5], "nbytes": 120, "offset": 65536}
    ]
    assert os.listdir() == []


def test_warnings_point_at_the_caller():
    with pytest.warns(tenfold.TenfoldWarning) as caught:
        tenfold.save({"w": CUBE}, "m.npz", {"k": "v"})
    assert caught[0].filename == __file__


def test_a_writer_takes_chunks_from_a_reused_array():
    row = np.zeros(4, "f4")
    with tenfold.Writer("m.safetensors", dtype="float16") as writer:
        writer.declare("w", np.float32, (3, 4))
        for values in ramp(3, 4):
            row[:] = values
            writer.append(row)
        writer.metadata["rows"] = "3"
    assert_same(safetensors.numpy.load_file("m.safetensors"), {"w": ramp(3, 4, dtype="f2")})
    assert tenfold.open("m.safetensors").metadata == {"rows": "3"}


def test_a_writer_leaves_nothing_after_an_exception():
    with pytest.raises(tenfold.Error, match="twice"), tenfold.Writer("m.zt") as writer:  # noqa: PT012
        writer.add("w", CUBE)
        writer.add("w", CUBE)
    assert os.listdir() == []


def test_a_writer_stays_with_its_folder():
    os.mkdir("elsewhere")
    with tenfold.Writer("m.zt") as writer:
        writer.add("w", CUBE)
        os.chdir("elsewhere")
    assert (os.listdir(), list(tenfold.open("../m.zt"))) == ([], ["w"])


def test_python_values_become_arrays_unchanged_where_there_is_no_tree():
    tenfold.save({"b": b"a", "mixed": [1, 2.5]}, "m.npz")
    assert_same(dict(np.load("m.npz")), {"b": np.array(b"a"), "mixed": np.array([1, 2.5])})
    for value in ([2**63 + 1, -1], [1, "a"], b"a\0"):
        with pytest.raises(tenfold.Error, match="['\"]v['\"]"):
            tenfold.save({"v": value}, "m.npz")


def test_a_file_objects_name_picks_the_format():
    with open("m.npz", "wb") as file:
        tenfold.save({"w": CUBE}, file)
    assert_same(np.load("m.npz")["w"], CUBE)


def test_likely_mistakes_get_a_warning():
    with pytest.warns(tenfold.TenfoldWarning, match="does not quantize"):
        tenfold.save({"w": CUBE}, "m.zt", dtype="int8")
    tenfold.save({"a": CUBE, "b": CUBE}, "m.safetensors", max_shard_size=1)
    with pytest.warns(tenfold.TenfoldWarning, match="hold another model"):
        tenfold.save({"a": CUBE}, "m.safetensors")


@pytest.mark.parametrize("size", [4096, 4096.0, np.int64(4096), "4096"])
def test_a_size_is_any_kind_of_number(size):
    tensors = {name: np.ones(1024, "f4") for name in "abc"}
    tenfold.save(tensors, "m.safetensors", max_shard_size=size)
    assert len([name for name in os.listdir() if name.endswith(".safetensors")]) == 3


def test_meta_of_the_wrong_kind_is_refused():
    with pytest.raises(ValueError, match="meta is a dict"):
        tenfold.save({"w": np.ones(2)}, None, meta=[("a", "b")])
