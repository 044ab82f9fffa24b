import io
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import NUMPY_TYPES, assert_same, dtype_of, flip_bit, ramp

import tenfold

RECORD = np.dtype([(("title", "x"), ">f4"), ("größe", "u1", (2, 3)), ("in", [("t", "M8[s]")])])
PADDED = np.dtype([("a", "u1"), ("猫", "f8")], align=True)
SAMPLES = {
    **{name: ramp(2, 3, dtype=name) for name in NUMPY_TYPES},
    "scalar": np.array(2.5),
    "empty": ramp(0, 3),
    "text": np.array([["naïve", ""], ["猫", "a\0b"]], "U9"),
    "bytes": np.array([b"\xff", b"ok"]),
    "times": np.array(["2020-01-01", "NaT"], "M8[25ms]"),
    "long": np.frombuffer(bytes(range(32)), np.longdouble),
    "record": np.frombuffer(bytes(range(2 * RECORD.itemsize)), RECORD),
    "padded": np.zeros(2, PADDED),
    "wide": np.zeros(1, [(f"column_{i}", "f4") for i in range(4000)]),
}

pytestmark = pytest.mark.filterwarnings("ignore:Stored array in format")


def with_header(text, data=b""):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(text)) + text.encode() + data


def np_load(path):
    return np.load(path, max_header_size=10**6)


@pytest.mark.parametrize("name", SAMPLES)
def test_each_kind_of_array_reads_and_rewrites(name):
    np.save("a.npy", SAMPLES[name])
    assert_same(tenfold.load("a.npy"), {"a": SAMPLES[name]})
    tenfold.convert("a.npy", "b.npy")
    assert np_load("b.npy").dtype == SAMPLES[name].dtype
    if name != "record":  # NumPy gives its name a Latin-1 header, and we a UTF-8 one.
        assert Path("b.npy").read_bytes() == Path("a.npy").read_bytes()


def test_members_with_many_headers_that_repeat():
    kinds = [
        (size, dtype, order) for size in range(1, 20) for dtype in ("<f4", ">f4") for order in "CF"
    ]
    arrays = {
        f"a{i}": np.asarray(ramp(2, size) + i, dtype, order)
        for i, (size, dtype, order) in enumerate(kind for kind in kinds * 2 for _ in range(2))
    }
    np.savez("m.npz", **arrays)
    assert_same(tenfold.load("m.npz"), {name: array.astype("f4") for name, array in arrays.items()})


@pytest.mark.parametrize("compress", [False, True])
def test_npz_goes_both_ways_and_through_zt(compress):
    (np.savez_compressed if compress else np.savez)("theirs.npz", **SAMPLES)
    assert_same(tenfold.load("theirs.npz"), SAMPLES)
    tenfold.convert("theirs.npz", "between.zt")
    tenfold.convert("between.zt", "converted.npz", compress=compress)
    tenfold.save(SAMPLES, "saved.npz", compress=compress)
    for path in ("converted.npz", "saved.npz"):
        assert_same(dict(np_load(path)), SAMPLES)
        assert zipfile.ZipFile(path).testzip() is None


@pytest.mark.parametrize("dtype", ["i2", "f4", "c8", "c16", "U4"])
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_big_endian_fortran_order_in_each_version(dtype, version):
    array = ramp(3, 4, 5, dtype=dtype)
    with open("a.npy", "wb") as file:
        np.lib.format.write_array(file, array.astype(">" + dtype, order="F"), version)
    assert_same(tenfold.load("a.npy")["a"], array)


def test_fortran_order_is_mapped_with_its_strides():
    np.save("a.npy", np.asfortranarray(ramp(3, 4)))
    assert tenfold.load("a.npy", copy=False)["a"].strides == (4, 12)
    assert tenfold.load("a.npy", copy=True)["a"].strides == (16, 4)


@pytest.mark.parametrize(
    "text",
    [
        "{'descr': '<f4', 'fortran_order': False, 'shape': (2L, 1L), }\n",
        '{"shape":(2,1),"descr":"float32","fortran_order":True}',
        "{u'descr': u'f', 'fortran_order': False,\n 'shape': (2, 1,)}  ",
    ],
)
def test_headers_of_other_writers(text):
    assert_same(tenfold.load(with_header(text, ramp(2).tobytes())), {"array": ramp(2, 1)})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{'descr': print(), 'fortran_order': False, 'shape': ()}", "not a literal"),
        ("{'descr': '<f4', 'shape': ()}", "exactly"),
        ("{'descr': '<f4', 'fortran_order': 0, 'shape': ()}", "True or False"),
        ("{'descr': '<f4', 'fortran_order': False, 'shape': (-1,)}", "whole numbers"),
        ("{'descr': '<f4', 'fortran_order': False, 'shape': (1000000000000,)}", "4.0 TB early"),
        ("{'descr': " + "[" * 5000, "nested"),
    ],
)
def test_bad_headers_say_why(text, words):
    with pytest.raises(tenfold.Error, match=words):
        tenfold.open(with_header(text))


def test_a_pickled_array_is_never_run_but_can_be_copied():
    np.savez("a.npz", objects=np.array([{"k": 1}]), w=ramp(2))
    archive = tenfold.open("a.npz")
    assert_same(archive["w"].numpy(), ramp(2))
    with pytest.raises(tenfold.Error, match="objects.*pickle"):
        archive["objects"].numpy()
    tenfold.convert("a.npz", "b.npz")
    assert np.load("b.npz", allow_pickle=True)["objects"].tolist() == [{"k": 1}]


def test_what_numpy_saves_for_ml_dtypes_can_be_recovered():
    np.savez("a.npz", h=ramp(3, dtype="bfloat16"), e=ramp(3, dtype="float8_e5m2"))
    archive = tenfold.open("a.npz")
    assert archive["h"].dtype == "opaque"
    assert_same(archive["h"].view("bfloat16").numpy(), ramp(3, dtype="bfloat16"))
    assert archive["e"].view("uint8").numpy().view(dtype_of("float8_e5m2")).tolist() == [1, 2, 3]


def test_a_type_that_numpy_cannot_name_is_refused():
    with pytest.raises(tenfold.LossError, match='bfloat16, as in "a", "b"; pass dtype="float32"'):
        tenfold.save(dict.fromkeys("ab", ramp(3, dtype="bfloat16")), "a.npz")


def test_a_trailing_nul_that_numpy_would_drop_is_refused():
    with pytest.raises(tenfold.LossError, match="NUL"):
        tenfold.save({"s": np.array([b"a\0"], object)}, "a.npz")


def test_our_members_are_aligned():
    tenfold.save({"x" * n: ramp(n, dtype="u1") for n in range(1, 70)}, "a.npz")
    assert {t.location.offset % 64 for t in tenfold.open("a.npz").values()} == {0}


def test_large_members_deflate_the_same_on_any_thread_count():
    tensors = {"w": ramp(900_001, dtype="int32") % 1000}
    one, three = (
        tenfold.save(tensors, None, format="npz", compress=True, threads=n) for n in (1, 3)
    )
    assert one == three
    assert len(one) < tensors["w"].nbytes / 10
    assert_same(dict(np.load(io.BytesIO(one))), tensors)


@pytest.mark.heavy
def test_more_members_than_a_plain_zip_counts():
    tensors = {str(i): np.int32(i) for i in range(66_000)}
    np.savez("theirs.npz", **tensors)
    tenfold.convert("theirs.npz", "ours.npz")
    ours = np.load("ours.npz")
    assert (len(ours), ours["65999"]) == (66_000, 65_999)


def test_zip64_sizes_and_offsets_are_read(monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    np.savez("a.npz", a=ramp(5), b=ramp(7))
    assert_same(tenfold.load("a.npz"), {"a": ramp(5), "b": ramp(7)})


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_the_crc_is_checked_by_verify_and_by_copying_reads(save):
    save("a.npz", good=ramp(3), bad=np.random.default_rng(0).integers(0, 256, 10**5, "u1"))
    flip_bit("a.npz", 50_000)
    assert [problem.tensor for problem in tenfold.verify("a.npz").problems] == ["bad"]
    with pytest.raises(tenfold.InvalidFileError, match='a.npz: tensor "bad"'):
        tenfold.load("a.npz", copy=True)


def test_what_is_left_out_is_named():
    np.savez("a.npz", w=ramp(2))
    with zipfile.ZipFile("a.npz", "a") as file:
        file.writestr("notes.txt", "hello there")
        file.writestr("__MACOSX/._w.npy", "fork")
    with pytest.warns(tenfold.TenfoldWarning, match='left out: "notes.txt"$'):
        assert list(tenfold.open("a.npz")) == ["w"]
    with open("two.npy", "wb") as file:
        np.save(file, ramp(2))
        np.save(file, ramp(3))
    with pytest.warns(tenfold.TenfoldWarning, match="several arrays"):
        assert_same(tenfold.load("two.npy")["two"], ramp(2))
    with pytest.raises(tenfold.LossError, match="several arrays"):
        tenfold.convert("two.npy", "o.zt", strict=True)


@pytest.mark.parametrize("name", ["m.npy", "m.npz"])
def test_no_alignment_makes_a_header_that_numpy_refuses(name):
    tenfold.save({"m": ramp(3)}, name, align=8192)
    assert_same(np.load(name) if name.endswith("y") else np.load(name)["m"], ramp(3))
    with pytest.raises(tenfold.Error, match="8192 at most"):
        tenfold.save({"m": ramp(3)}, name, align=16384)


def test_fortran_order_with_an_unknown_type_is_not_copied_as_it_stands():
    header = "{'descr': '<l', 'fortran_order': True, 'shape': (2, 3)}"
    with pytest.raises(tenfold.Error, match="Fortran order"):
        tenfold.open(with_header(header, bytes(48)))


def test_names_that_numpy_would_confuse_are_refused():
    with pytest.raises(tenfold.LossError, match="with .npy too"):
        tenfold.save({"a": ramp(1), "a.npy": ramp(2)}, "m.npz")


def test_joined_zips_are_refused():
    np.savez("a.npz", w=ramp(3))
    np.savez("b.npz", w=-ramp(3))
    with pytest.raises(tenfold.InvalidFileError, match="joined together"):
        tenfold.open(Path("a.npz").read_bytes() + Path("b.npz").read_bytes())


def test_rows_and_columns_of_a_sparse_matrix_must_be_as_many():
    np.savez("m.npz", row=[0, 1, 2], col=[1], data=[1, 2], format=b"coo", shape=[3, 3])
    with pytest.raises(tenfold.InvalidFileError, match="coordinates"):
        tenfold.open("m.npz")
