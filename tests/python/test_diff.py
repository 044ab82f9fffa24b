"""`diff` beside NumPy."""

import numpy as np
import pytest
import scipy.sparse
import torch
from helpers import cli, cli_json, dtype_of, flip_bit, peak_mib, ramp

import tenfold


def only(a, b, **options):
    (difference,) = tenfold.diff({"w": a}, {"w": b}, **options).different
    return difference


def are_equal(a, b, **options):
    return tenfold.diff({"w": a}, {"w": b}, **options).equal


def test_names_shapes_dtypes_and_values_across_formats():
    w = ramp(2, 3)
    np.savez("a.npz", same=w, gone=w, shape=w, dtype=w, values=w)
    tenfold.save(
        {"values": w * [1, 1, 2], "dtype": w.astype("f2"), "shape": w.T, "new": w, "same": w},
        "b.pt",
    )
    found = cli_json("diff", "a.npz", "b.pt", status=1)
    assert (found["equal"], found["only_a"], found["only_b"]) == (False, ["gone"], ["new"])
    assert [
        [row[k] for k in ("name", "reason", "count", "max_abs", "first_index")]
        for row in found["different"]
    ] == [
        ["shape", "shape", None, None, None],
        ["dtype", "dtype", 0, 0, None],
        ["values", "dtype", 2, 6, 2],
    ]
    assert "float32 -> float16" in cli("diff", "a.npz", "b.pt", status=1).stdout
    assert cli("diff", "a.npz", "b.pt", "--include", "same").stdout == "equal: 1 tensor\n"
    cli("diff", "a.npz", "b.pt", "--include", "dtype", "--atol", 0)
    assert cli_json("diff", "a.npz", "b.pt", "--include", "new", status=1)["only_b"] == ["new"]
    cli("diff", "a.npz", "missing.pt", status=2)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64", "complex64"])
def test_the_figures_are_numpys(dtype):
    random = np.random.default_rng(0)
    b = (random.normal(size=3_000_000) * (1 + 2j if "complex" in dtype else 1)).astype(
        dtype_of(dtype)
    )
    a = b.copy()
    a[2_000_000::7] *= dtype_of(dtype).type(1.25)
    x, y = a.astype("c16"), b.astype("c16")
    found = only(a, b)
    assert (found.reason, found.count, found.first_index) == ("values", (x != y).sum(), 2_000_000)
    assert found.max_abs == pytest.approx(np.abs(x - y).max(), rel=1e-15)
    assert found.rel_error == pytest.approx(np.linalg.norm(x - y) / np.linalg.norm(y), rel=1e-9)
    assert found.cosine == pytest.approx(
        np.vdot(x, y).real / np.linalg.norm(x) / np.linalg.norm(y), rel=1e-9
    )
    assert only(a, b, atol=0.1, rtol=0.125).count == (~np.isclose(x, y, atol=0.1, rtol=0.125)).sum()


def test_the_cosine_holds_between_norms_that_are_far_apart():
    assert only(np.array([1e-20, 2e-20], "f4"), np.array([1, 2], "f4")).cosine == pytest.approx(1)


def test_values_not_bits_are_compared():
    other_nan = np.array([0xFFC00001], "u4").view("f4")[0]
    assert are_equal(
        np.array([np.nan, np.inf, 0.0], "f4"), np.array([other_nan, np.inf, -0.0], "f4")
    )
    for a, b in [(np.nan, 1.0), (1.0, np.inf), (np.inf, -np.inf)]:
        assert only(np.array([0, a]), np.array([0, b]), rtol=1).max_abs == np.inf
    assert only(np.array([2**62 + 1]), np.array([2**62])).max_abs == 1
    assert only(np.array([2**53 + 1]), np.array([2.0**53]), atol=0).count == 1
    assert only(np.array([2**64 - 1], "u8"), np.array([-1]), atol=0).max_abs == 2.0**64


def test_every_layout_compares_by_its_values():
    dense = np.array([[0, 1.0], [2, 0]])
    assert are_equal(scipy.sparse.csr_array(dense), dense)
    assert are_equal(scipy.sparse.csr_array(dense), scipy.sparse.coo_array(dense))
    vast = [
        scipy.sparse.coo_array(([1.0, 2], ([0, 5], [0, c])), shape=(10**8,) * 2) for c in (7, 9)
    ]
    assert (only(*vast).count, only(*vast).first_index) == (2, 5 * 10**8 + 7)
    assert only([ramp(2), ramp(3)], [ramp(2), -ramp(3)]).first_index == 2
    assert only([ramp(2)], [ramp(3)]).reason == "shape"
    assert only(np.array(["a", "b"]), np.array(["a", "cc"])).first_index == 1
    assert only(np.zeros(3, "u1,f4"), np.array([(0, 0), (0, 0), (0, 1)], "u1,f4")).first_index == 2

    blocks = tenfold.open(tenfold.save({"w": ramp(2, 32)}, None, format="gguf", quantize="q8_0"))[
        "w"
    ]
    assert are_equal(blocks, blocks)
    assert only(blocks, blocks.dequantize()).reason == "dtype"
    assert are_equal(blocks, ramp(2, 32), atol=0.3)
    assert only(blocks, ramp(2, 32), atol=0.01).reason == "values"


def test_single_tensors_compare_whatever_their_names_and_renaming_is_of_the_first_side():
    np.save("x.npy", ramp(3))
    torch.save({"module.w": torch.tensor(ramp(3))}, "y.pt")
    cli("diff", "x.npy", "y.pt")
    a, b = {"module.w": ramp(3), "module.b": ramp(1)}, {"w": ramp(3), "b": ramp(1)}
    assert tenfold.diff(a, b, rename=r"^module\.=").equal
    assert tenfold.diff(a, b).only_a == list(a)


def test_damage_is_an_error_not_a_difference():
    tenfold.save({"w": ramp(1000)}, "a.zt")
    tenfold.save({"w": ramp(1000)}, "b.npy")
    flip_bit("a.zt", tenfold.open("a.zt")["w"].location.offset)
    for command in (["diff", "a.zt", "b.npy"], ["stats", "a.zt"]):
        assert "damaged" in cli(*command, status=2).stderr


@pytest.mark.heavy
def test_one_changed_element_is_found_in_a_large_tensor_in_little_memory():
    w = torch.ones(1 << 27, dtype=torch.bfloat16)
    torch.save({"w": w}, "a.pt")
    w[100_000_001] = 1.5
    tenfold.save({"w": w}, "b.safetensors")
    (row,) = cli_json("diff", "a.pt", "b.safetensors", status=1)["different"]
    assert (row["count"], row["first_index"], row["max_abs"]) == (1, 100_000_001, 0.5)
    assert peak_mib("diff", "a.pt", "b.safetensors", "--atol", "1") < 64


def test_plain_values_that_differ_are_named_and_count_on_request():
    for path, lr in (("a.zt", 0.1), ("b.zt", 0.5)):
        tree = {"w": np.ones(2), "groups": [{"lr": lr, "loss": float("nan")}], "epoch": 3}
        tenfold.save(tree, path, metadata={"run": path, "same": "yes"})
    assert "plain values differ: groups.0.lr;" in cli("diff", "a.zt", "b.zt").stdout
    assert "keys differ: run\n" in cli("diff", "a.zt", "b.zt", "--metadata", status=1).stdout
    found = tenfold.diff("a.zt", "b.zt", metadata=True)
    assert (found.equal, found.values, found.metadata) == (False, ["groups.0.lr"], ["run"])
    assert tenfold.diff("a.zt", "a.zt", metadata=True).equal


def test_a_nan_is_called_by_its_name():
    np.save("a.npy", np.ones(4, "f4"))
    np.save("b.npy", np.array([1, np.nan, 1, 1], "f4"))
    assert "has 0 NaN in A and 1 in B" in cli("diff", "a.npy", "b.npy", status=1).stdout
