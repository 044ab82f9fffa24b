"""Sparse, nested and quantized tensors."""

import numpy as np
import pytest
import scipy.sparse
import torch
import ztensor
from helpers import assert_same, cli, dtype_of, ramp

import tenfold

DENSE = ramp(4, 6) * (ramp(4, 6) % 5 < 2)
STORAGE = {"float32": "f32", "float16": "f16", "int8": "i8", "uint8": "u8", "uint32": "u32"}
LOGICAL = {"float8_e8m0fnu": "f8_e8m0", "float8_e4m3fn": "f8_e4m3fn"}

pytestmark = pytest.mark.filterwarnings("ignore:Sparse", "ignore:The PyTorch API of nested")


def theirs(shape, layout, parts, attributes=None):
    """One object, written by the ztensor package."""
    described = {
        name: {"data": a.tobytes(), "dtype": STORAGE.get(a.dtype.name, "u8")}
        | ({"logical": LOGICAL[a.dtype.name]} if a.dtype.name in LOGICAL else {})
        for name, a in parts.items()
    }
    with ztensor.Writer("theirs.zt") as writer:
        writer.add_object("t", shape, described, layout, attributes)
    return tenfold.open("theirs.zt")["t"]


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("kind", ["csr", "csc", "coo", "bsr", "dia"])
@pytest.mark.parametrize("suffix", ["array", "matrix"])
def test_scipys_files_go_both_ways(kind, suffix, compressed):
    options = {"blocksize": (2, 3)} if kind == "bsr" else {}
    matrix = getattr(scipy.sparse, f"{kind}_{suffix}")(DENSE, **options)
    scipy.sparse.save_npz("m.npz", matrix, compressed)
    tensor = tenfold.open("m.npz")["m"]
    assert_same(tensor.densify().numpy(), DENSE)
    assert_same(tensor.scipy().toarray(), DENSE)
    assert_same(tensor.torch().to_dense(), DENSE)
    assert tensor.parts["values"].size == matrix.tocoo().nnz
    losses = tenfold.convert("m.npz", "o.npz", dry_run=True, quiet=True)["losses"]
    assert bool(losses) == (kind not in ("csr", "coo"))
    tenfold.convert("m.npz", "o.npz", quiet=True)
    back = scipy.sparse.load_npz("o.npz")
    assert_same(back.toarray(), DENSE)
    assert type(back).__name__.endswith(suffix)


@pytest.mark.parametrize("dtype", ["bool", "int8", "float32", "complex128"])
def test_disorder_and_duplicates_are_resolved_as_scipy_does(dtype):
    values = np.array([100, 2, 100, 4]).astype(dtype)
    for matrix in (
        scipy.sparse.csr_array((values, [2, 0, 2, 1], [0, 3, 3, 4]), shape=(3, 4)),
        scipy.sparse.coo_array((values, ([1, 0, 1, 0], [2, 0, 2, 0], [0, 1, 0, 0]))),
        scipy.sparse.coo_array((values, ([3, 0, 3, 1],))),
    ):
        scipy.sparse.save_npz("m.npz", matrix)
        tenfold.save({"m": matrix}, "m.zt")
        for path in ("m.npz", "m.zt"):
            assert_same(tenfold.open(path)["m"].densify().numpy(), matrix.toarray())


@pytest.mark.parametrize("layout", ["coo", "csr", "csc"])
def test_torchs_sparse_tensors_go_both_ways(layout):
    tenfold.save({"s": getattr(torch.from_numpy(DENSE), f"to_sparse_{layout}")()}, "m.zt")
    loaded = tenfold.load("m.zt", "torch", dtype="float64")["s"]
    assert loaded.layout == (torch.sparse_csr if layout == "csr" else torch.sparse_coo)
    assert_same(loaded.to_dense(), DENSE.astype("f8"))


def test_an_embedding_gradient_is_saved_without_being_densified():
    rows = torch.from_numpy(ramp(2, 3))
    gradient = torch.sparse_coo_tensor([[5, 0]], rows, (2**40, 3), check_invariants=True)
    tenfold.save({"g": gradient}, "m.zt")
    assert_same(tenfold.open("m.zt")["g"].densify()[:6:5].numpy(), ramp(2, 3)[::-1])


def test_our_csr_file_is_the_reference_writers():
    matrix = scipy.sparse.csr_array(DENSE)
    indices = {"indices": matrix.indices.astype("u4"), "indptr": matrix.indptr.astype("u4")}
    tensor = theirs([4, 6], "zt.sparse_csr/1", {"values": matrix.data, **indices})
    assert_same(tensor.densify()[1:, ::2].numpy(), DENSE[1:, ::2])
    assert tensor.parts["indices"].location.offset % 4096 == 0
    with open("theirs.zt", "rb") as file:
        assert tenfold.save({"t": matrix}, None, format="zt") == file.read()


@pytest.mark.parametrize(("coords", "words"), [([0, 3], "length is 3"), ([1, 1], "two values")])
def test_data_rules_are_checked_on_assembly_and_by_verify(coords, words):
    tensor = theirs([3], "zt.sparse_coo/1", {"values": ramp(2), "coords": np.array(coords, "u4")})
    assert words in tenfold.verify("theirs.zt").problems[0].message
    for assemble in (tensor.scipy, tensor.torch, tensor.densify().numpy):
        with pytest.raises(tenfold.InvalidFileError, match=words):
            assemble()


def test_a_sparse_tensor_is_never_taken_for_a_dense_one():
    tenfold.save({"s": scipy.sparse.csr_array(DENSE), "d": DENSE}, "m.zt")
    with pytest.raises(tenfold.Error, match=r"densify\(\)"):
        tenfold.open("m.zt")["s"].numpy()
    with pytest.raises(tenfold.Error, match="not sparse"):
        tenfold.open("m.zt")["d"].scipy()
    for target in ("o.safetensors", "o.npz"):
        assert "--densify" in cli("convert", "m.zt", target, status=2).stderr
        cli("convert", "m.zt", target, "--densify")
        assert_same(tenfold.load(target), {"s": DENSE, "d": DENSE})


def test_densifying_in_chunks():
    matrix = scipy.sparse.random_array((1500, 1001), density=0.01, dtype="f4", rng=0)
    for each in (matrix, matrix.tocsr()):
        tensor = tenfold.open(tenfold.save({"s": each}, None, format="zt"))["s"]
        assert_same(tensor.densify().numpy(), matrix.toarray())


def test_nested_tensors_round_trip_through_zt():
    mixed = [ramp(2, dtype="int4"), np.array(["é"]), ramp(0)] * 4
    jagged = torch.nested.nested_tensor([torch.ones(1), torch.ones(2)])
    with tenfold.Writer("m.zt", dtype="float16") as writer:
        for name, value in {"mixed": mixed, "none": [], "jagged": jagged}.items():
            writer.add(name, value)
    loaded = tenfold.load("m.zt")
    assert_same(dict(enumerate(loaded["mixed"][-3:-1])), dict(enumerate(mixed[:2])))
    assert (len(loaded["mixed"]), loaded["none"], loaded["jagged"][1].dtype) == (12, [], "f2")
    assert ztensor.verify("m.zt").undigested == 0
    with pytest.raises(tenfold.Error, match="cannot be nested"):
        tenfold.save({"deep": [tenfold.open("m.zt")["jagged"]]}, "o.zt")


@pytest.mark.parametrize(("element", "unit"), [("float8_e4m3fn", 1), ("int8", 1 / 64)])
@pytest.mark.parametrize("axis", [0, 1])
def test_mx_dequantizes(element, unit, axis):
    data = (ramp(4, 6) % 7 - 3).astype(dtype_of(element))
    scales = (2.0 ** (ramp(12) - 5)).reshape((2, 6) if axis == 0 else (4, 3))
    parts = {"data": data, "scales": scales.astype(dtype_of("float8_e8m0fnu"))}
    attributes = {"block_size": 2, "axis": axis, "scale_form": "e8m0_exponent"}
    tensor = theirs([4, 6], "zt.mx/1", parts, attributes)
    want = (data.astype("f4") * unit * scales.repeat(2, axis)).astype("f4")
    assert tensor.dtype == "float32"
    assert_same(tensor.dequantize().numpy(), want)
    assert "--dequantize" in cli("convert", "theirs.zt", "t.npy", status=2).stderr
    cli("convert", "theirs.zt", "t.npy", "--dequantize", "--dtype", "f64")
    assert_same(np.load("t.npy"), want.astype("f8"))
    cli("convert", "theirs.zt", "copy.zt", "--dtype", "f16")
    assert tenfold.hash("copy.zt") == tenfold.hash("theirs.zt")


@pytest.mark.parametrize("order", ["lsb_first", "msb_first"])
@pytest.mark.parametrize("zero", ["implied", "plain", "same_as_data"])
def test_quant_group_dequantizes(order, zero):
    def packed(codes):
        shifts = np.arange(0, 32, 4)[:: 1 if order == "lsb_first" else -1]
        return (codes.reshape(-1, 8) << shifts).sum(axis=1).astype("u4")

    random = np.random.default_rng(0)
    codes, zeros = random.integers(0, 16, (4, 8)), random.integers(0, 16, (2, 8))
    parts = {"data": packed(codes), "scales": ramp(2, 8, dtype="f2") / 4}
    zero_point = {"form": "tensor", "packing": zero}
    if zero == "implied":
        zero_point, zeros = {"form": "implied", "value": 8}, np.full((2, 8), 8)
    else:
        parts["zeros"] = zeros.astype("u1") if zero == "plain" else packed(zeros)
    packing = {"word": "u32", "order": order, "per_word": 8}
    attributes = {"bits": 4, "group_size": 2, "axis": 0, "scale_form": "f16_factors"}
    attributes |= {"packing": packing, "zero_point": zero_point}
    want = ((codes - zeros.repeat(2, 0)) * parts["scales"].repeat(2, 0)).astype("f4")
    tensor = theirs([4, 8], "zt.quant_group/1", parts, attributes)
    assert_same(tensor.dequantize()[1:, 3:].numpy(), want[1:, 3:])
    copied = tenfold.open(tenfold.convert("theirs.zt", None, format="zt", compress=True))["t"]
    assert_same(copied.dequantize().numpy(), want)
    with pytest.raises(tenfold.InvalidFileError, match="groups divide"):
        theirs([4, 8], "zt.quant_group/1", parts, attributes | {"group_size": 3})


def test_symmetric_int8_with_a_scale_a_channel():
    codes = np.array([[-128, 5], [7, -1], [0, 127]], "i1")
    attributes = {"bits": 8, "group_size": 0, "axis": 0, "scale_form": "f32_factors"}
    attributes["packing"] = {"word": "u8", "order": "lsb_first", "per_word": 1}
    attributes["zero_point"] = {"form": "none"}
    tensor = theirs([3, 2], "zt.quant_group/1", {"data": codes, "scales": ramp(3)}, attributes)
    assert_same(tensor.dequantize().numpy(), codes * ramp(3, 1))


def test_dequantizing_keeps_the_users_attributes():
    import h5py

    with h5py.File("m.h5", "w") as file:
        file.create_dataset("w", data=np.ones((2, 32), "f4")).attrs["unit"] = "m"
    tenfold.convert("m.h5", "q.zt", quantize="q8_0")
    tenfold.convert("q.zt", "d.zt", dequantize=True)
    assert tenfold.open("d.zt")["w"].attributes == {"unit": "m"}
