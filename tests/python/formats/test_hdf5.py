"""Reading HDF5's groups, types and attributes. h5py writes each file, and says what it holds."""

import io
import shutil
import subprocess
import warnings
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from h5py import h5d, h5f, h5p, h5s, h5t
from helpers import NUMPY_TYPES, assert_same, cli, cli_json, flip_bit, peak_mib, ramp

import tenfold

every_version = pytest.mark.parametrize("libver", ["earliest", "v108", "v110", "latest"])
RECORD = np.dtype([("x", ">f4"), ("tag", "S3"), ("box", "i2", (2,)), ("flag", "?")])


def create(file, name, datatype, values, shape=None):
    """A dataset of a type that NumPy lacks, from its stored bytes."""
    space = h5s.create_simple(shape or values.shape)
    h5d.create(file.id, name.encode(), datatype, space).write(h5s.ALL, h5s.ALL, values, datatype)


def small_float(size, exponent, mantissa):
    datatype = h5t.IEEE_F32LE.copy()
    datatype.set_fields(exponent + mantissa, mantissa, exponent, 0, mantissa)
    datatype.set_precision(8 * size)
    datatype.set_size(size)
    datatype.set_ebias(2 ** (exponent - 1) - 1)
    return datatype


def open_with_warnings(path):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return tenfold.open(path), [str(each.message) for each in caught]


def assert_unsupported(tensor, words):
    with pytest.raises(tenfold.Error, match=words) as raised:
        tensor.numpy()
    assert raised.value.kind == "unsupported"


@every_version
@pytest.mark.parametrize("order", "<>")
def test_numbers_of_every_type_and_shape(libver, order):
    want = {name: ramp(2, 3, dtype=name) for name in NUMPY_TYPES}
    want |= {
        "scalar": ramp(),
        "empty": ramp(2, 0),
        "complex64": ramp(3, dtype="complex64") * (1 - 2j),
    }
    with h5py.File("m.h5", "w", libver=libver) as file:
        for name, values in want.items():
            file[name] = values.astype(values.dtype.newbyteorder(order))
    assert_same(tenfold.load("m.h5"), want)


@every_version
def test_types_that_numpy_lacks(libver):
    narrow = h5t.STD_I16BE.copy()
    narrow.set_precision(10)
    narrow.set_offset(3)
    want = {
        "bfloat16": ramp(5, dtype="bfloat16"),
        "e4m3": ramp(5, dtype="float8_e4m3fn"),
        "e5m2": ramp(5, dtype="float8_e5m2"),
        "keras": ramp(5, dtype="bfloat16"),
        "enum": np.array([7, 300], "int16"),
        "bits": ramp(3, dtype="uint8"),
        "narrow": np.array([-512, -1, 511], "int16"),
        "boxes": ramp(4, 2, 3),
        "committed": ramp(3, dtype="int16"),
        "null": ramp(0),
    }
    with h5py.File("m.h5", "w", libver=libver) as file:
        create(file, "bfloat16", small_float(2, 8, 7), want["bfloat16"].view("u2"))
        create(file, "e4m3", small_float(1, 4, 3), want["e4m3"].view("u1"))
        create(file, "e5m2", small_float(1, 5, 2), want["e5m2"].view("u1"))
        file.create_dataset("keras", data=want["keras"]).attrs["dtype"] = "bfloat16"
        file["enum"] = want["enum"].astype(h5py.enum_dtype({"a": 7, "b": 300}, ">i2"))
        create(file, "bits", h5t.STD_B8LE, want["bits"])
        file.create_dataset("narrow", (3,), h5py.Datatype(narrow))[:] = want["narrow"]
        file.create_dataset("boxes", (4,), np.dtype((">f4", (2, 3))), chunks=(3,))[:] = want[
            "boxes"
        ]
        file["type"] = np.dtype("int16")
        file.create_dataset("committed", data=want["committed"], dtype=file["type"])
        file["committed"].attrs.create("also", 5, dtype=file["type"])
        file["null"] = h5py.Empty("float32")
    assert_same(tenfold.load("m.h5"), want)
    assert tenfold.open("m.h5")["keras"].attributes == {}
    assert tenfold.open("m.h5")["committed"].attributes == {"also": 5}


def test_native_complex_numbers():
    want = ramp(3, dtype="complex128") * (1 + 2j)
    with h5py.File("m.h5", "w", libver="latest") as file:
        create(file, "single", h5t.COMPLEX_IEEE_F32LE, want.astype("<c8"))
        create(file, "double", h5t.COMPLEX_IEEE_F64BE, want.astype(">c16"))
    assert_same(tenfold.load("m.h5"), {"single": want.astype("complex64"), "double": want})


@every_version
def test_strings_are_text_or_bytes_by_their_encoding(libver):
    words = ["", "naïve", "x" * 70_000, *map(str, range(3000))]
    spaces = h5t.C_S1.copy()
    spaces.set_size(4)
    spaces.set_strpad(h5t.STR_SPACEPAD)
    with h5py.File("m.h5", "w", libver=libver) as file:
        file.create_dataset("text", data=words, dtype=h5py.string_dtype(), compression="gzip")
        file.create_dataset("bytes", data=[b"a\xff"], dtype=h5py.string_dtype("ascii"))
        file["fixed"] = np.array([[b"ab", b"a\0cd"]])
        file["fixed text"] = np.array(["é".encode()], h5py.string_dtype(length=5))
        file["scalar"] = "one"
        file.create_dataset("unwritten", (2,), h5py.string_dtype())
        create(file, "spaces", spaces, np.array([b"a b "]))
    got = {name: values.tolist() for name, values in tenfold.load("m.h5").items()}
    assert got == {
        "text": words,
        "bytes": [b"a\xff"],
        "fixed": [[b"ab", b"a\0cd"]],
        "fixed text": ["é"],
        "scalar": "one",
        "unwritten": ["", ""],
        "spaces": [b"a b"],
    }


@every_version
@pytest.mark.parametrize("through", [[], ["between.zt"]])
def test_self_contained_types_are_copied(libver, through):
    want = {
        "records": np.array([(1.5, b"ab", [1, 2], True)] * 3, RECORD),
        "long": ramp(3, dtype="longdouble"),
        "void": np.array([b"abc"], "V3"),
    }
    with h5py.File("m.h5", "w", libver=libver) as file:
        file.update(want)
    assert "{x: float32, tag: st" in cli("ls", "m.h5").stdout
    for source, target in zip(["m.h5", *through], [*through, "copy.h5"], strict=True):
        cli("convert", source, target, "--strict")
    with h5py.File("copy.h5") as file:
        assert_same({name: file[name][()] for name in file}, want)
    subprocess.run(["h5dump", "copy.h5"], check=True, capture_output=True)


@every_version
def test_what_points_elsewhere_is_listed_and_fails_alone(libver):
    with h5py.File("m.h5", "w", libver=libver) as file:
        file["w"] = ramp(3)
        file.create_dataset("references", data=[file["w"].ref], dtype=h5py.ref_dtype)
        file.create_dataset("named", (1,), np.dtype([("name", h5py.string_dtype())]))
        file.create_dataset("external", data=ramp(3), external=[("raw", 0, 12)])
        layout = h5py.VirtualLayout((3,), "float32")
        layout[:] = h5py.VirtualSource(file["w"])
        file.create_virtual_dataset("virtual", layout)
    archive = tenfold.open("m.h5")
    assert_same(archive["w"].numpy(), ramp(3))
    assert_unsupported(archive["external"], "external files")
    assert_unsupported(archive["virtual"], "virtual dataset")
    for name in ("references", "named"):
        refusal = cli("convert", "m.h5", "copy.zt", "--include", name, status=2)
        assert "neither read nor copied" in refusal.stderr
        assert "cannot hold" in cli("convert", "m.h5", "c.h5", "--include", name, status=2).stderr


@every_version
@pytest.mark.parametrize("track_order", [False, True])
@pytest.mark.parametrize(("count", "length"), [(5, 1), (40, 5000), (4000, 200)])
def test_groups_list_in_the_order_that_h5py_gives(libver, track_order, count, length):
    with h5py.File("m.h5", "w", libver=libver) as file:
        group = file.create_group("g", track_order=track_order)
        for i in np.random.default_rng(0).permutation(count):
            group[f"{i}é".ljust(length, "x")] = i
        del group["0é".ljust(length, "x")]
        names = []
        order = h5py.h5.INDEX_CRT_ORDER if track_order else h5py.h5.INDEX_NAME
        group.id.links.iterate(names.append, idx_type=order)
    got = tenfold.load("m.h5")
    assert list(got) == [f"g/{name.decode()}" for name in names]
    assert all(name.startswith(f"g/{value}é") for name, value in got.items())


@every_version
def test_links_are_tied_or_left_out_with_a_warning(libver):
    with h5py.File("m.h5", "w", libver=libver) as file:
        file["g/w"] = ramp(3)
        file["hard"] = file["g/w"]
        file["g/near"] = h5py.SoftLink("./w")
        file["soft"] = h5py.SoftLink("/g/near")
        file["h"] = h5py.SoftLink("g")
        file["bad/up"] = file["/"]
        file["bad/nowhere"] = h5py.SoftLink("/g/w/x")
        file["bad/self"] = h5py.SoftLink("self")
        file["bad/outside"] = h5py.ExternalLink("other.h5", "/w")
    archive, said = open_with_warnings("m.h5")
    assert list(archive) == ["g/near", "g/w", "h/near", "h/w", "hard", "soft"]
    assert len({tensor.location for tensor in archive.values()}) == 1
    assert [line.rsplit(": ", 1)[1] for line in said] == [
        '"bad/outside"',
        '"bad/nowhere", "bad/self"',
        '"bad/up"',
    ]


def test_groups_with_exponentially_many_paths_are_cut_short():
    with h5py.File("m.h5", "w") as file:
        group = file
        for _ in range(60):
            group["b"] = group.create_group("a")
            group = group["a"]
        group["w"] = file["z"] = ramp(1)
    archive, said = open_with_warnings("m.h5")
    assert "a/" * 60 + "w" in archive
    assert "z" in archive
    assert len(archive) < 100_000
    assert len(said) == 1
    assert "very many paths" in said[0]


def test_groups_nested_past_the_limit_are_refused():
    with h5py.File("m.h5", "w") as file:
        file["g/" * 300 + "w"] = 1
    assert "more deeply than 256" in cli("ls", "m.h5", status=2).stderr


@every_version
@pytest.mark.parametrize("track_order", [False, True])
@pytest.mark.parametrize("extra", [0, 700])
def test_attributes_are_metadata(libver, track_order, extra):
    values = {"text": "é", "number": -3, "box": [[0.5, 1.0]], "flag": True, "words": ["a", "bc"]}
    values |= {f"n{i}": i for i in range(extra)}
    if libver != "earliest" and extra:
        values["huge"] = list(range(20_000))
    with h5py.File("m.h5", "w", libver=libver, track_order=track_order) as file:
        file.create_dataset("g/w", data=1, track_order=track_order).attrs.update(values)
        file.attrs.update(values)
        order = list(file.attrs)
        file["g"].attrs.update(
            half=np.float16(1.5),
            big=np.array([1, 2], ">u2"),
            fixed=np.array([b"ab", b"c"]),
            blob=np.void(b"\0\1"),
            none=h5py.Empty("f4"),
            record=np.zeros(1, RECORD),
            wave=1j,
        )
    archive, said = open_with_warnings("m.h5")
    assert list(archive["g/w"].attributes.items()) == [(key, values[key]) for key in order]
    assert archive.metadata == values | {
        "g/half": 1.5,
        "g/big": [1, 2],
        "g/fixed": ["ab", "c"],
        "g/blob": b"\0\1",
        "g/none": None,
    }
    assert len(said) == 1
    assert said[0].endswith('"g/record", "g/wave"')


@pytest.mark.parametrize("libver", [h5f.LIBVER_EARLIEST, h5f.LIBVER_LATEST])
@pytest.mark.parametrize("sizes", [(8, 8), (4, 4), (4, 8), (8, 4)])
@pytest.mark.parametrize("user_block", [0, 512, 1 << 16])
def test_superblocks(libver, sizes, user_block):
    creation, access = h5p.create(h5p.FILE_CREATE), h5p.create(h5p.FILE_ACCESS)
    creation.set_sizes(*sizes)
    creation.set_userblock(user_block)
    access.set_libver_bounds(libver, h5f.LIBVER_LATEST)
    want = {f"g/{i}": ramp(i) for i in range(20)} | {"chunks": ramp(50), "s": np.array(["é"], "O")}
    with h5py.File(h5f.create(b"m.h5", fcpl=creation, fapl=access)) as file:
        for name, values in want.items():
            file.create_dataset(name, data=values, compression="gzip" if name == "chunks" else None)
    assert_same(tenfold.load("m.h5"), want)
    with open("m.h5", "r+b") as file:
        file.truncate(file.seek(-1, io.SEEK_END))
    assert "incomplete download" in cli("ls", "m.h5", status=2).stderr


def test_messages_that_objects_share():
    want = {f"w{i}": ramp(4, 5) + i for i in range(3)}
    notes = {f"note {i}": [1.5] * 9 for i in range(12)}
    with h5py.File("plain.h5", "w") as file:
        for name, values in want.items():
            file.create_dataset(name, data=values, compression="gzip").attrs.update(notes)
    subprocess.run(["h5repack", "--latest", "--ssize=8", "plain.h5", "m.h5"], check=True)
    with open("m.h5", "rb") as file:
        assert b"SMTB" in file.read()
    assert_same(tenfold.load("m.h5"), want)
    assert tenfold.open("m.h5")["w2"].attributes == notes


@pytest.mark.parametrize("tag", [b"OHDR", b"FRHP", b"FHDB", b"FHIB", b"BTHD", b"BTLF", b"BTIN"])
def test_damaged_metadata_is_found_by_its_checksum(tag):
    with h5py.File("m.h5", "w", libver="latest") as file:
        file.update({str(i): i for i in range(100)})
    with open("m.h5", "rb") as file:
        flip_bit("m.h5", file.read().index(tag) + 24)
    assert "checksum" in cli_json("verify", "m.h5", status=1)["problems"][0]["message"]


@pytest.mark.parametrize(
    ("method", "rows"),
    [(zipfile.ZIP_STORED, 3), (zipfile.ZIP_DEFLATED, 3), (zipfile.ZIP_DEFLATED, 9000)],
)
def test_keras_archives(method, rows):
    want = {
        "layers/dense/vars/0": np.tile(ramp(1024), (rows, 1)),
        "vars/0": ramp(2, dtype="bfloat16"),
    }
    with h5py.File("weights.h5", "w") as file:
        file.update(want)
        file["vars/0"].attrs["dtype"] = "bfloat16"
    with zipfile.ZipFile("m.keras", "w", method) as archive:
        archive.writestr("metadata.json", '{"keras_version": "3"}')
        archive.writestr("config.json", "{}")
        archive.write("weights.h5", "model.weights.h5")
    assert_same(tenfold.load("m.keras"), want)
    model = tenfold.open("m.keras")
    assert model.metadata == {"metadata.json": '{"keras_version": "3"}', "config.json": "{}"}
    assert (model["vars/0"].location is not None) == (method == zipfile.ZIP_STORED)
    assert cli_json("verify", "m.keras")["checked"] == 2
    assert ".weights.h5" in cli("convert", "m.keras", "copy.keras", status=2).stderr


def test_a_virtual_dataset_that_only_seems_empty_is_an_error():
    with h5py.File("m.h5", "w") as file:
        file["source"] = ramp(4)
        selection = h5s.create_simple((0,), (h5s.UNLIMITED,))
        selection.select_hyperslab((0,), (h5s.UNLIMITED,), (1,), (1,))
        options = h5p.create(h5p.DATASET_CREATE)
        options.set_virtual(selection, b".", b"source", selection)
        space = h5s.create_simple((0,), (h5s.UNLIMITED,))
        h5d.create(file.id, b"v", h5t.NATIVE_FLOAT, space, options)
    assert "virtual dataset" in cli("convert", "m.h5", "m.zt", status=2).stderr


def test_a_file_that_was_not_closed_is_refused_as_h5py_refuses_it():
    with h5py.File("m.h5", "w", libver="latest") as file:
        file["w"] = ramp(2)
        file.flush()
        shutil.copy("m.h5", "open.h5")
    with pytest.raises(OSError, match="already open"):
        h5py.File("open.h5")
    assert "h5clear" in tenfold.verify("open.h5").problems[0].message


@pytest.mark.heavy
def test_strings_in_any_order_of_writing_are_read_in_bounded_memory():
    with h5py.File("m.h5", "w") as file:
        columns = file.create_dataset("columns", (1000, 300), h5py.string_dtype())
        for j in range(300):
            columns[:, j] = np.array([f"{j:060}"] * 1000, object)
    assert tenfold.load("m.h5")["columns"][999].tolist() == [f"{j:060}" for j in range(300)]
    assert tenfold.verify("m.h5").ok
    with h5py.File("m.h5", "w") as file:
        file["long"] = np.array(["x" * 100_000] * 1500, h5py.string_dtype())
    assert peak_mib("verify", "m.h5") < 100


def test_a_groups_attributes_follow_it_through_a_rename_and_a_merge():
    with h5py.File("m.h5", "w") as file:
        file["dense/w"] = ramp(2)
        file["dense"].attrs["kind"] = "dense"
        file.create_group("dropout").attrs["kind"] = "dropout"
    np.save("other.npy", ramp(1))
    cli("convert", "other.npy", "m.h5", "out.h5", "--rename", "^dense/=fc/")
    with h5py.File("out.h5") as file:
        kinds = {name: item.attrs.get("kind") for name, item in file.items()}
    assert kinds == {"other": None, "fc": "dense", "dropout": "dropout"}
    assert "empty groups" in cli("convert", "m.h5", "m.zt", "--strict", status=2).stderr


def test_an_enums_members_are_attributes():
    with h5py.File("m.h5", "w") as file:
        file["e"] = np.array([7], h5py.enum_dtype({"low": -1, "high": 7}, ">i2"))
    found = tenfold.open("m.h5")["e"].attributes
    assert dict(zip(found["enum_names"], found["enum_values"], strict=True)) == {
        "low": -1,
        "high": 7,
    }


def test_a_vast_attribute_is_left_out_alone():
    with h5py.File("m.h5", "w", libver="latest") as file:
        file["w"] = ramp(2)
        file.attrs["blob"] = np.zeros(30_000_000, "u1")
    archive, warned = open_with_warnings("m.h5")
    assert list(archive) == ["w"]
    assert '"blob"' in warned[0]


def test_a_datasets_attributes_are_not_taken_for_those_of_a_layout():
    with h5py.File("m.h5", "w") as file:
        file.create_dataset("s", data=["a"]).attrs["binary"] = "mine"
    tenfold.convert("m.h5", "m.zt")
    assert tenfold.open("m.zt")["s"].attributes == {"binary": "mine"}


@every_version
@pytest.mark.parametrize("dtype", ["int32", "float64", "uint8", "complex64"])
def test_rows_of_varying_length_are_a_nested_tensor(dtype, libver):
    with h5py.File("m.h5", "w", libver=libver) as file:
        rows = file.create_dataset("rows", (300,), h5py.vlen_dtype(dtype), compression="gzip")
        for i in range(1, 299):
            rows[i] = ramp(i * 7 % 200, dtype=dtype)
        rows.attrs["unit"] = "m"
        file.create_dataset("grid", (2, 3), h5py.vlen_dtype(dtype))[1, 0] = ramp(2, dtype=dtype)
        want = {name: list(file[name][()].flat) for name in file}
    cli("convert", "m.h5", "m.zt")
    for archive in map(tenfold.open, ("m.h5", "m.zt")):
        for name, rows in want.items():
            assert_same(dict(enumerate(archive[name].numpy())), dict(enumerate(rows)))
        assert (archive["rows"].attributes, archive["grid"].attributes) == (
            {"unit": "m"},
            {"shape": [2, 3]},
        )


def test_too_many_rows_of_varying_length_fail_alone():
    with h5py.File("m.h5", "w") as file:
        file["w"] = ramp(2)
        file.create_dataset("rows", (10**9,), h5py.vlen_dtype("int32"), chunks=(10,))
    assert_same(tenfold.load("m.h5", include="w"), {"w": ramp(2)})
    assert "rows of varying length; the limit" in cli("convert", "m.h5", "m.zt", status=2).stderr


def test_links_to_files_in_the_folder_are_followed_and_no_others():
    Path("model/parts").mkdir(parents=True)
    for name in ("outside.h5", "model/a.h5", "model/parts/b.h5"):
        with h5py.File(name, "w") as file:
            file["g/w"] = ramp(len(name))
            file["g"].attrs["note"] = name
            file["g/back"] = h5py.ExternalLink("../m.h5", "own")
    with h5py.File("model/m.h5", "w") as file:
        file["own"] = ramp(1)
        file["a"] = h5py.ExternalLink("a.h5", "/g/w")
        file["moved"] = h5py.ExternalLink("/another/machine/a.h5", "/g/w")
        file["b"] = h5py.ExternalLink("./parts/b.h5", "g")
        want = {name: file[name][()] for name in ("own", "a", "moved", "b/w", "b/back")}
        file["up"] = h5py.ExternalLink("../outside.h5", "/g/w")
        file["absolute"] = h5py.ExternalLink(str(Path("outside.h5").absolute()), "/g/w")
        file["self"] = h5py.ExternalLink("m.h5", "/self")
    archive, said = open_with_warnings("model/m.h5")
    assert_same(tenfold.load(archive), want)
    assert archive.metadata == {"b/note": "model/parts/b.h5"}
    assert [line.rsplit(": ", 1)[1] for line in said] == ['"absolute", "self", "up"']


@pytest.mark.parametrize("half", ["<f4", ">f8"])
def test_matlabs_complex_numbers_are_complex(half):
    pairs = np.array([(1, 2), (3, -4)], [("real", half), ("imag", half)])
    with h5py.File("m.mat", "w", userblock_size=512) as file:
        file["z"] = pairs
    assert_same(tenfold.load("m.mat")["z"], pairs["real"] + 1j * pairs["imag"])


@pytest.mark.parametrize("align", [False, True])
def test_a_table_has_its_numpy_dtype_also_after_a_conversion(align):
    inner = np.dtype([("ok", "?"), ("z", "c8")], align=align)
    fields = [("step", ">i2"), ("é loss", "f8", (2, 3)), ("tag", "S3"), ("inner", inner)]
    table = np.zeros(2, np.dtype(fields, align=align))
    table[1] = (7, ramp(2, 3), b"ab", (True, 1j))
    with h5py.File("m.h5", "w") as file:
        file["log"] = table
    for name in ("m.zt", "m.npz"):
        cli("convert", "m.h5", name)
    for got in (tenfold.load("m.h5"), tenfold.load("m.zt"), np.load("m.npz")):
        assert got["log"].dtype == table.dtype
        assert (got["log"] == table).all()


def test_a_string_padded_with_spaces_that_was_never_written_is_empty():
    fortran = h5py.h5t.FORTRAN_S1.copy()
    fortran.set_size(4)
    with h5py.File("m.h5", "w") as file:
        dataset = h5py.h5d.create(file.id, b"w", fortran, h5py.h5s.create_simple((2,)))
        dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, np.array([b"a b ", b""]), fortran)
        assert_same(file["w"][()], np.array([b"a b", b""]))
    assert tenfold.load("m.h5")["w"].tolist() == [b"a b", b""]


@pytest.mark.parametrize(
    ("dataset", "options", "words"),
    [
        ({"data": np.array([b"a", b"bc"])}, {}, "width of strings"),
        ({"data": ramp(4), "maxshape": (None,)}, {}, "axes that may grow"),
        ({"data": ramp(4)}, {"userblock_size": 512}, "user block"),
    ],
)
def test_what_a_rewrite_changes_is_a_loss(dataset, options, words):
    with h5py.File("m.h5", "w", **options) as file:
        file.create_dataset("w", **dataset)
    assert words in cli("convert", "m.h5", "copy.h5", "--strict", status=2).stderr
