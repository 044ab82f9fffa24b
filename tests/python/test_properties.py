"""Slicing and casting agree with NumPy."""

import io
import warnings

import numpy as np
import pytest
from helpers import NUMPY_TYPES, assert_same, ramp
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import tenfold

SHAPES = hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5)


def stored(array, how):
    """The array as a Tensor, through NumPy's own writer where it has the type."""
    if how == "zt":
        return tenfold.open(tenfold.save({"a": array}, None, format="zt"))["a"]
    file = io.BytesIO()
    if how == "deflated":
        np.savez_compressed(file, array=array)
    else:
        np.save(file, array.astype(array.dtype.newbyteorder(">")) if how == "big" else array)
    return tenfold.open(file.getvalue() if how == "memory" else file)["array"]


@settings(max_examples=400)
@given(st.data(), SHAPES, st.sampled_from("CF"))
def test_slices_of_slices(data, shape, order):
    dtype = data.draw(st.sampled_from(["uint8", "float16", "int32", "complex128", "U3", "uint4"]))
    hows = ["zt"] if dtype == "uint4" else ["memory", "file", "big", "deflated", "zt"]
    array = ramp(*shape, dtype=dtype).copy(order)
    tensor = stored(array, data.draw(st.sampled_from(hows)))
    for _ in range(2):
        key = data.draw(hnp.basic_indices(array.shape, min_dims=0, allow_newaxis=True))
        array, tensor = np.asarray(array[key], array.dtype), tensor[key]
        assert_same(tensor.numpy(), array)
        assert_same(tensor.numpy(copy=True), array)


def same_value(before, after):
    parts = zip((before.real, before.imag), (after.real, after.imag), strict=True)
    return all(a == b or (a != a and b != b) for a, b in parts)


@settings(max_examples=800)
@given(st.data(), st.sampled_from(NUMPY_TYPES), st.sampled_from(NUMPY_TYPES))
def test_an_exact_cast_passes_exactly_when_numpy_changes_nothing(data, source, to):
    array = data.draw(hnp.arrays(source, st.integers(0, 5)))
    with warnings.catch_warnings(action="ignore"):
        want = array.astype(to)
    kept = list(map(same_value, array.tolist(), want.tolist()))
    cast = stored(array, "memory").astype(to)
    if all(kept):
        np.testing.assert_array_equal(cast.numpy(), want, strict=True)
    else:
        with pytest.raises(tenfold.CastError) as caught:
            cast.numpy()
        assert caught.value.index == kept.index(False)


@settings(max_examples=300)
@given(
    hnp.arrays(st.sampled_from(["f8", "f4", "i8", "u8", "i4"]), st.integers(0, 40)),
    st.sampled_from(["float16", "float32", "float64"]),
)
def test_saturating_to_a_float_rounds_as_numpy_does(array, to):
    with warnings.catch_warnings(action="ignore"):
        want = array.astype(to)
    top = np.finfo(to).max
    want = np.where(np.isfinite(array), want.clip(-top, top), want)
    got = stored(array, "memory").astype(to, "saturate").numpy()
    np.testing.assert_array_equal(got, want, strict=True)


@given(hnp.arrays("f8", 8, elements=st.floats(-4e4, 4e4) | st.sampled_from([0.5, 1.5, -2.5])))
def test_saturating_to_an_integer_is_rint_then_clip(array):
    want = np.rint(array).clip(-(2**15), 2**15 - 1).astype("int16")
    assert_same(stored(array, "memory").astype("int16", "saturate").numpy(), want)
