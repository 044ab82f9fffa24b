"""Opening, and arrays going out."""

import copy
import gc
import io
import os
import pickle
from pathlib import Path

import jax
import numpy as np
import pytest
import safetensors.numpy
import torch
from helpers import assert_same, entry, python, ramp, raw_safetensors

import tenfold

TENSORS = {"w": ramp(300, 200), "h": ramp(4, dtype="bfloat16"), "ids": ramp(3, dtype="int32")}


@pytest.fixture
def path():
    tenfold.save(TENSORS, "m.zt", {"k": "v"})
    return Path("m.zt")


def is_in_mapping_of(address, path):
    for line in Path("/proc/self/maps").read_text().splitlines():
        low, high = (int(end, 16) for end in line.split()[0].split("-"))
        if low <= address < high:
            return line.endswith(str(path.absolute()))
    return False


def test_an_archive_is_a_mapping_and_its_tensors_outlive_it(path):
    with tenfold.open(path) as archive:
        assert (archive.format, archive.metadata) == ("zt", {"k": "v"})
        assert ("w" in archive, 0 in archive, archive.get("x"), len(archive)) == (
            True,
            False,
            None,
            3,
        )
        assert "zt, 3 tensors" in repr(archive)
        tensor = archive["w"]
    path.unlink()
    assert repr(tensor) == "<tenfold.Tensor 'w' float32[300, 200]>"
    assert (tensor.shape, tensor.nbytes, tensor.layout) == ((300, 200), 240_000, "dense")
    assert_same(tensor.numpy(), TENSORS["w"])
    with pytest.raises(ValueError, match="closed"):
        archive["w"]


@pytest.mark.parametrize("wrap", [bytes, bytearray, memoryview, io.BytesIO])
def test_bytes_and_file_objects_open(path, wrap):
    assert_same(tenfold.load(wrap(path.read_bytes())), TENSORS)


def test_a_file_object_is_read_lazily_from_many_threads():
    safetensors.numpy.save_file({"big": ramp(5 << 20), "other": ramp(2 << 20)}, "m")
    with open("m", "rb") as file:
        archive = tenfold.open(file)

        assert_same(tenfold.load(archive, threads=3), safetensors.numpy.load_file("m"))
    with pytest.raises(ValueError, match="closed file"):
        archive["big"].numpy()


def test_every_way_out_maps_the_file(path):
    tensor = tenfold.open(path)["w"]
    arrays = [
        tensor.numpy(),
        tensor[10:, ::2].numpy(),
        np.asarray(tensor),
        np.asarray(memoryview(tensor)),
        np.from_dlpack(tensor),
        tensor.torch().numpy(),
        torch.from_dlpack(tensor).numpy(),
        np.asarray(jax.numpy.from_dlpack(tensor)),
        *(
            np.asarray(tenfold.load(path, name, copy=False)["w"])
            for name in ("numpy", "torch", "jax")
        ),
    ]
    del tensor
    gc.collect()
    assert [is_in_mapping_of(a.ctypes.data, path) for a in arrays] == [True] * len(arrays)
    assert {a[-1, -1] for a in arrays} == {60_000, 59_999}


@pytest.mark.parametrize("dtype", ["bool", "bfloat16", "float8_e4m3fn", "uint16", "complex64"])
def test_each_framework_gets_its_own_dtype(dtype):
    tenfold.save({"w": ramp(2, dtype=dtype)}, "m.zt")
    tensor = tenfold.open("m.zt")["w"]
    for got in (tensor.torch(), torch.from_dlpack(tensor)):
        assert (got.dtype, got.tolist()) == (getattr(torch, dtype), ramp(2, dtype=dtype).tolist())
    assert_same(tenfold.load("m.zt", "jax")["w"], ramp(2, dtype=dtype))


def test_edits_stay_private(path):
    before, tensor = path.read_bytes(), tenfold.open(path)["w"]
    for array in (tenfold.load(path)["w"], tensor.torch(), torch.from_dlpack(tensor)):
        array[...] = 0
    assert_same(tensor.numpy(), TENSORS["w"])
    assert path.read_bytes() == before
    assert not tensor.numpy().flags.writeable


def test_loading_from_bytes_never_edits_them(path):
    data = path.read_bytes()
    tenfold.load(data)["w"][...] = 0
    assert data == path.read_bytes()


def test_a_copy_does_not_depend_on_the_file(path):
    loaded = tenfold.load(path, copy=True)
    os.truncate(path, 0)
    assert_same(loaded, TENSORS)


@pytest.mark.parametrize("options", [{}, {"copy": True}, {"dtype": torch.float16}])
def test_tied_tensors_load_tied(options):
    tenfold.save({"embed": TENSORS["w"], "head": TENSORS["w"], "words": np.array(["a"])}, "m.zt")
    loaded = tenfold.load("m.zt", "torch", exclude="words", **options)
    assert loaded["embed"] is loaded["head"]


def test_dtype_changes_only_floats(path):
    loaded = tenfold.load(path, dtype=np.float64, include=["h", "i*"])
    assert_same(loaded, {"h": ramp(4, dtype="f8"), "ids": TENSORS["ids"]})
    assert tenfold.load(path, include=[]) == {}


def test_a_framework_never_retypes_silently():
    tenfold.save({"wide": ramp(2, dtype="int64"), "words": np.array(["a"])}, "m.npz")
    with pytest.raises(tenfold.Error, match="'wide'.*jax_enable_x64"):
        tenfold.load("m.npz", "jax")
    with pytest.raises(tenfold.Error, match="'words'.*torch has no tensor of strings"):
        tenfold.load("m.npz", "torch")


def test_errors_are_also_the_builtin_ones_and_survive_pickling(path):
    archive = tenfold.open(path)
    cases = [
        (lambda: tenfold.open("absent"), FileNotFoundError, "file_not_found", "absent", None),
        (lambda: archive["x"], KeyError, "tensor_not_found", str(path.absolute()), "x"),
        (lambda: archive["w"][300], IndexError, "invalid_argument", None, "w"),
        (lambda: archive["w"].astype("u8").numpy(), tenfold.CastError, "cast", "m.zt", "w"),
        (lambda: tenfold.convert(path, path), FileExistsError, "file_exists", "m.zt", None),
    ]
    for action, builtin, *fields in cases:
        with pytest.raises(builtin) as caught:
            action()
        error = pickle.loads(pickle.dumps(caught.value))
        assert isinstance(error, tenfold.Error)
        assert [error.kind, error.file, error.tensor] == fields
        assert str(error) == caught.value.args[0]


def test_a_cast_error_has_the_index_and_the_reason(path):
    with pytest.raises(tenfold.CastError) as caught:
        tenfold.load(path, dtype="bfloat16", cast="exact")
    assert (caught.value.index, caught.value.reason) == (256, "inexact")


@pytest.mark.parametrize("key", [(0, [0, 1]), True, 1.5, np.array([[0]]), (..., ...), (0, 0, 0)])
def test_other_indices_are_refused(path, key):
    with pytest.raises(IndexError):
        tenfold.open(path)["w"][key]


def test_an_archive_pickles_as_its_path_and_selection(path, monkeypatch):
    pickled = pickle.dumps(tenfold.open(path, exclude="w"))
    monkeypatch.chdir("/")
    assert list(copy.deepcopy(pickle.loads(pickled))) == ["h", "ids"]


class Rows(torch.utils.data.Dataset):
    def __init__(self, archive):
        self.archive = archive

    def __len__(self):
        return 2

    def __getitem__(self, i):
        return self.archive["w"][i].astype("float64").torch()[-1]


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.heavy
def test_dataloader_workers(method):
    tenfold.save({"w": ramp(2, 1 << 20)}, "m.safetensors")
    printed = python(f"""
import torch, tenfold, test_load
archive = tenfold.open("m.safetensors")
archive["w"].numpy(copy=True)
rows = test_load.Rows(archive)
print([x.item() for x in torch.utils.data.DataLoader(rows, num_workers=1,
                                                     multiprocessing_context={method!r})])
""")
    assert printed == f"{[2.0**20, 2.0**21]}\n"


def test_importing_and_listing_need_no_framework(path):
    printed = python("""
import sys, tenfold
tenfold.open("m.zt")["w"].shape
print({"numpy", "ml_dtypes", "torch", "jax", "scipy"} & sys.modules.keys())
""")
    assert printed == "set()\n"


def test_another_thread_runs_meanwhile_and_ctrl_c_interrupts():
    raw_safetensors("huge", {"w": entry("U8", [1 << 42], 0, 1 << 42)}, hole=1 << 42)
    printed = python("""
import os, signal, threading, tenfold
signal.signal(signal.SIGINT, signal.default_int_handler)
for work in (tenfold.verify, lambda path: tenfold.convert(path, "o.npz", compress=True)):
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    try:
        work("huge")
    except KeyboardInterrupt:
        print(os.listdir())
""")
    assert printed == "['huge']\n" * 2


@pytest.mark.parametrize("options", [{}, {"copy": True}])
def test_fills_that_zt_stored_once_load_as_separate_arrays(options):
    state = {
        f"{name}.{i}": np.full(size, 1.0)
        for name, size in [("m", 50_000), ("step", ())]
        for i in "01"
    }
    tenfold.save(state, "m.zt")
    loaded = tenfold.load("m.zt", **options)
    loaded["m.0"] += 1
    loaded["step.0"] += 1
    assert (loaded["m.1"].max(), loaded["step.1"]) == (1, 1)


def test_a_reversed_slice_of_a_deflated_array_inflates_it_once():
    class Counting(io.BytesIO):
        count = 0

        def read(self, size=-1):
            self.count += size
            return super().read(size)

    values, file = np.random.default_rng(0).random((2000, 500)), Counting()
    np.savez_compressed(file, a=values)
    assert_same(tenfold.open(file)["a"][::-1].numpy(), values[::-1])
    assert file.count < 2.2 * values.nbytes  # The second time is for the checksum.


@pytest.mark.parametrize("name", ["m.safetensors", "m.npz", "m.zt"])
def test_a_file_that_is_not_cached_loads_the_same(name):
    random = np.random.default_rng(0)
    sizes = [7, 262_143, 262_144, 4_194_305, 40_000_001, 300_001]
    tensors = {f"t{size}": random.integers(0, 256, size, "u1") for size in sizes}
    tenfold.save(tensors, name, sync=True)
    with open(name, "rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    assert_same(tenfold.load(name, copy=True), tensors)


@pytest.mark.parametrize("name", ["m.safetensors", "m.pt", "m.gguf"])
def test_thousands_of_small_arrays_are_right_aligned_and_apart(name):
    want = {f"w{i}": np.full((1 + i % 23, 1 + i % 40), i, "f4") for i in range(4000)}
    tenfold.save(want, name)
    got = tenfold.load(name)
    assert all(array.ctypes.data % 64 == 0 for array in got.values())
    kept = dict(list(got.items())[::7])
    for array in list(got.values())[1::7]:
        array.fill(-1)
    del got, array
    assert_same(kept, {key: want[key] for key in kept})


@pytest.mark.parametrize(
    "key",
    [
        [1, 2, 5],
        [-1, 0, 0],
        [],
        range(1, 4),
        np.array([3, 1]),
        np.arange(6) % 2 == 0,
        ([4, 2], slice(1, 3)),
    ],
)
def test_a_list_of_rows_and_a_transpose_are_numpys(key):
    array = ramp(6, 4, 3)
    tensor = tenfold.open(tenfold.save({"w": array}, None))["w"]
    assert_same(tensor[key].numpy(), array[key])
    assert_same(tensor[key].T.numpy(), array[key].T)
    with pytest.raises(IndexError):
        tensor[[0, 6]]


def test_stats_take_one_tensor_or_array():
    tensor = tenfold.open(tenfold.save({"w": ramp(5)}, None))["w"]
    assert tenfold.stats(tensor)["w"].mean == 3
    assert [each.max for each in tenfold.stats(ramp(5)).tensors] == [5]


def test_rename_takes_a_function():
    data = tenfold.save({"module.a": ramp(2), "b": ramp(3)}, None)
    assert_same(tenfold.load(data, rename=str.upper), {"MODULE.A": ramp(2), "B": ramp(3)})
    tenfold.convert(data, "m.npz", rename=lambda name: name.removeprefix("module."))
    assert sorted(np.load("m.npz")) == ["a", "b"]
    assert tenfold.diff(data, "m.npz", rename=lambda name: name[-1]).equal
    with pytest.raises(tenfold.Error, match="same"):
        tenfold.load(data, rename=lambda name: "same")
    with pytest.raises(ZeroDivisionError):
        tenfold.load(data, rename=lambda name: 1 / 0)
