"""tenfold.stream, beside each format's own library."""

import io
import os
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from helpers import assert_same, assert_same_torch, flip_bit, python, ramp

import tenfold


def threads():
    return len(os.listdir("/proc/self/task"))


@pytest.mark.parametrize("copy", [True, False])
def test_arrays_come_in_the_files_order_and_stay_valid(copy):
    want = {"z": ramp(3), "a": ramp(1500, 1000), "empty": ramp(0), "m": ramp(50_000, dtype="i8")}
    np.savez("m.npz", **want)
    tenfold.convert("m.npz", "m.safetensors")
    for name in ("m.npz", "m.safetensors"):
        pairs = list(tenfold.stream(name, copy=copy, threads=16))
        assert [name for name, _ in pairs] == list(want)
        assert_same(dict(pairs), want)
        assert all(array.flags.writeable for _, array in pairs)


def test_it_takes_the_arguments_of_load():
    weights = {"w": torch.rand(4, 3).T, "n": torch.arange(3), "skip": torch.ones(1)}
    torch.save({"model": weights, "epoch": 3}, "m.pt")
    got = dict(tenfold.stream("m.pt", "torch", torch.bfloat16, select="model", exclude="skip"))
    assert_same_torch(got, {"w": weights["w"].bfloat16(), "n": weights["n"]})


def test_quantized_weights_can_come_dense():
    tenfold.save({"w": ramp(2, 32) - 1}, "m.gguf", quantize="q8_0")
    ((_, array),) = tenfold.stream("m.gguf", dequantize=True)
    np.testing.assert_allclose(array, ramp(2, 32) - 1, atol=0.3)


def test_tensors_that_are_not_dense_numbers_keep_their_place():
    eye = torch.eye(3)
    torch.save({"a": eye, "sparse": eye.to_sparse(), "b": eye + 1}, "m.pt")
    got = dict(tenfold.stream("m.pt", "torch"))
    assert list(got) == ["a", "sparse", "b"]
    assert torch.equal(got["sparse"].to_dense() + 1, got["b"])


@pytest.mark.parametrize("copy", [True, False])
def test_an_edit_does_not_reach_a_tied_tensor_that_comes_later(copy):
    shared = torch.ones(100_000)
    torch.save({"embed": shared, "head": shared}, "m.pt")
    for _, array in tenfold.stream("m.pt", copy=copy):
        assert (array == 1).all()
        array += 1


def test_a_wrong_argument_is_an_error_before_the_loop():
    with pytest.raises(FileNotFoundError):
        tenfold.stream("absent.safetensors")


def test_damage_is_an_error_when_its_turn_comes():
    np.savez("m.npz", a=ramp(9), b=np.full(64, 7, "u1"), c=ramp(9))
    flip_bit("m.npz", Path("m.npz").read_bytes().index(bytes([7] * 64)))
    pairs = tenfold.stream("m.npz")
    assert next(pairs)[0] == "a"
    with pytest.raises(tenfold.InvalidFileError, match='tensor "b".*damaged'):
        next(pairs)


def test_leaving_the_loop_stops_the_reads():
    class Counting(io.FileIO):
        reached = 0

        def seek(self, offset, whence=0):
            self.reached = max(self.reached, offset)
            return super().seek(offset, whence)

    tenfold.save({f"w{i:02}": np.broadcast_to(np.uint8(i), 8 << 20) for i in range(25)}, "m.npz")
    tenfold.convert("m.npz", "m.safetensors")
    before = threads()
    with Counting("m.safetensors") as file:
        for _ in tenfold.stream(file):
            break
        assert threads() <= before
        assert 0 < file.reached < 110 << 20


def test_a_process_may_exit_or_fork_in_the_middle():
    safetensors.numpy.save_file({f"w{i}": ramp(1 << 20) for i in range(9)}, "m.safetensors")
    code = """if True:
        import os, tenfold, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        pairs = tenfold.stream(open("m.safetensors", "rb"))
        next(pairs)
        if os.fork() == 0:
            try:
                next(pairs)
            except tenfold.Error as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()
        print(next(pairs)[0])
    """
    assert python(code).endswith("made before a fork; make a new one here\nw1\n")


@pytest.mark.heavy
@pytest.mark.parametrize(("count", "copy"), [(16, True), (100, True), (100, False)])
def test_1600_mib_stream_in_under_400(count, copy):
    size = (1600 << 20) // count
    tenfold.save(
        {f"w{i}": np.broadcast_to(np.uint8(1), size) for i in range(count)}, "m.safetensors"
    )
    code = f"""if True:
        import re, tenfold
        pairs = tenfold.stream("m.safetensors", copy={copy})
        total = sum(int(array[::4096].sum()) for _, array in pairs)
        print(total, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
    """
    pages, peak = map(int, python(code).split())
    os.remove("m.safetensors")
    assert pages * 4096 == 1600 << 20
    assert peak < 400 << 10


def test_a_kept_view_stays_valid_among_dropped_arrays():
    tensors = {f"w{i:02}": np.full(1 << 20, i, "f4") for i in range(60)}
    safetensors.numpy.save_file(tensors, "m.safetensors")
    kept = {}
    for i, (name, array) in enumerate(tenfold.stream("m.safetensors", threads=16)):
        assert array[0] == array[-1] == i
        if i % 7 == 0:
            kept[name] = array[1:]
    assert_same(kept, {name: tensors[name][1:] for name in kept})
