"""Python's own operations on a Tensor give NumPy's answer, or an error."""

import hashlib

import ml_dtypes
import numpy as np
import pytest
import torch

import tenfold


def stored(array, **options):
    path = "t.npz" if options else "t.safetensors"
    tenfold.save({"t": array}, path, **options)
    return tenfold.open(path)["t"]


@pytest.mark.parametrize("dtype", ["f4", "i8", "u1", "?", ml_dtypes.bfloat16])
@pytest.mark.parametrize("value", [0, 1])
def test_a_scalar_is_its_value(dtype, value):
    tensor = stored(np.array(value).astype(dtype))
    assert (bool(tensor), int(tensor), float(tensor), complex(tensor)) == (value,) * 4


def test_bytes_that_spell_a_number_are_not_read_as_text():
    value = np.frombuffer(b"8.e1", "f4").reshape(())
    assert float(stored(value)) == float(value) != 80


@pytest.mark.parametrize("convert", [bool, int, float])
def test_many_elements_are_not_one_value(convert):
    with pytest.raises(TypeError, match="2 elements"):
        convert(stored(np.ones(2)))


def test_comparisons_go_by_value():
    tensor = stored(np.array([1.0, 2.0]))
    assert (tensor == 1).tolist() == [True, False]
    assert (tensor != tensor[::-1]).tolist() == [True, True]
    assert 2 in tensor
    assert 3 not in tensor
    assert {tensor: "key"}[tensor] == "key"


def test_a_tensor_is_not_bare_bytes():
    values = np.arange(6.0)
    tensor = stored(values)
    with pytest.raises((TypeError, RuntimeError)):
        torch.asarray(tensor)
    assert hashlib.sha256(memoryview(tensor)).digest() == hashlib.sha256(values).digest()


def test_no_copy_is_made_when_none_is_allowed():
    values = np.ones(100_000, "f4")
    assert np.array_equal(np.asarray(stored(values), copy=False), values)
    assert np.array_equal(torch.from_dlpack(stored(values).__dlpack__(copy=False)), values)
    with pytest.raises(BufferError):
        stored(values, compress=True).__dlpack__(copy=False)
    with pytest.raises(ValueError, match="without a copy"):
        stored(values).__array__("f8", copy=False)


@pytest.mark.filterwarnings("ignore")
def test_a_checkpoint_that_does_not_open_says_why():
    import torch.distributed.checkpoint as dcp

    reader = tenfold.distributed.Reader("no-such-folder")
    with pytest.raises(BaseException, match="no-such-folder"):
        dcp.load({"w": torch.ones(1)}, storage_reader=reader, no_dist=True)
