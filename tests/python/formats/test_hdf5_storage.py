"""Reading HDF5's data layouts, chunk indexes and filters. h5py says what each file holds."""

import ctypes
import io
import struct
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import pytest
from h5py import h5d, h5f, h5p, h5s, h5t, h5z
from helpers import assert_same, cli, cli_json, flip_bit, peak_mib, ramp

import tenfold

every_version = pytest.mark.parametrize("libver", ["earliest", "v108", "v110", "latest"])


def assert_reads_as_h5py(path):
    with h5py.File(path) as file:
        want = {name: file[name][()] for name in file}
    little = {name: each.astype(each.dtype.newbyteorder("=")) for name, each in want.items()}
    assert_same(tenfold.load(path), little)


def create(file, name, values, datatype=None, maximum=None, **settings):
    """A dataset with properties that only h5py's low-level interface sets."""
    properties = h5p.create(h5p.DATASET_CREATE)
    for setting, argument in settings.items():
        getattr(properties, f"set_{setting}")(argument)
    space = h5s.create_simple(values.shape, maximum)
    datatype = datatype or h5t.py_create(values.dtype)
    h5d.create(file.id, name.encode(), datatype, space, properties).write(h5s.ALL, h5s.ALL, values)


def noise(*shape):
    return np.random.default_rng(0).normal(0, 30, shape)


class CountingFile(io.FileIO):
    count = 0

    def read(self, size=-1):
        data = super().read(size)
        self.count += len(data)
        return data

    def readinto(self, buffer):
        size = super().readinto(buffer)
        self.count += size
        return size


@every_version
def test_layouts_and_fill_values(libver):
    with h5py.File("m.h5", "w", libver=libver) as file:
        file["contiguous"] = ramp(3, 4)
        create(file, "compact", ramp(3, 4), layout=h5d.COMPACT)
        create(
            file,
            "implicit",
            ramp(7, 5),
            None,
            (9, 12),
            chunk=(2, 3),
            alloc_time=h5d.ALLOC_TIME_EARLY,
        )
        file.create_dataset("zeros", (5,), "int16")
        file.create_dataset("filled", (1001,), ">f8", fillvalue=2.5)
        file.create_dataset("no chunks", (5, 5), "int32", chunks=(2, 2), fillvalue=-7)
        offset = file["contiguous"].id.get_offset()
    assert_reads_as_h5py("m.h5")
    assert tenfold.open("m.h5")["contiguous"].location.offset == offset


INDEXES = {
    "single": ((5, 6), (5, 6), None),
    "fixed array": ((33, 17, 3), (8, 5, 2), None),
    "fixed array with room": ((9, 9), (2, 2), (20, 30)),
    "paged fixed array": ((70, 100), (1, 2), None),
    "extensible array": ((900, 5), (2, 2), (None, 9)),
    "extensible along a later axis": ((3, 4, 50), (2, 3, 4), (5, 4, None)),
    "two unlimited axes": ((120, 130), (1, 2), (None, None)),
    "chunks past the shape": ((3, 2), (10, 10), (None, 10)),
}


@every_version
@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("index", INDEXES)
def test_chunk_indexes(libver, compression, index):
    shape, chunks, maximum = INDEXES[index]
    options = {"chunks": chunks, "maxshape": maximum, "compression": compression, "fillvalue": -1}
    with h5py.File("m.h5", "w", libver=libver) as file:
        file.create_dataset("full", data=ramp(*shape), **options)
        file.create_dataset("holes", shape, "float32", **options)[-2:, 1] = 5
        resized = file.create_dataset("resized", data=ramp(*shape), **options)
        resized.resize([length - 1 for length in shape])
        resized.resize(shape[0], axis=0)
    assert_reads_as_h5py("m.h5")
    for key in np.s_[1:, ::3], np.s_[::-2, -1], np.s_[2]:
        assert_same(tenfold.open("m.h5")["full"][key].numpy(), ramp(*shape)[key])


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_the_pages_of_a_long_extensible_array(compression):
    with h5py.File("m.h5", "w", libver="latest") as file:
        long = file.create_dataset(
            "w", (600_000,), "int32", chunks=(1,), maxshape=(None,), compression=compression
        )
        want = np.zeros(600_000, "int32")
        for at in range(3, 600_000, 4999):
            long[at] = want[at] = at
    assert_same(tenfold.load("m.h5"), {"w": want})


def set_property(properties, name, value):
    """One that h5py has no method for."""
    function = getattr(ctypes.CDLL(h5p.__file__), f"H5Pset_{name}")
    assert function(ctypes.c_int64(properties.id), value) == 0


def test_edge_chunks_that_are_not_filtered():
    properties = h5p.create(h5p.DATASET_CREATE)
    properties.set_chunk((4, 3))
    properties.set_deflate()
    set_property(properties, "chunk_opts", 2)
    with h5py.File("m.h5", "w", libver="latest") as file:
        file.create_dataset("w", data=ramp(10, 9), dcpl=properties)
        assert file["w"].id.get_chunk_info_by_coord((8, 0)).size == 4 * 3 * 4
    assert_same(tenfold.load("m.h5"), {"w": ramp(10, 9)})


def test_superblock_1_and_a_deep_tree():
    properties = h5p.create(h5p.FILE_CREATE)
    set_property(properties, "istore_k", 2)
    access = h5p.create(h5p.FILE_ACCESS)
    access.set_libver_bounds(h5f.LIBVER_EARLIEST, h5f.LIBVER_LATEST)
    with h5py.File(h5f.create(b"m.h5", fcpl=properties, fapl=access)) as file:
        file.create_dataset("w", data=ramp(500), chunks=(2,))
    assert Path("m.h5").read_bytes()[8] == 1
    assert_same(tenfold.load("m.h5"), {"w": ramp(500)})


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("chunks", [None, (3,)])
def test_the_layout_messages_of_old_libraries(version, chunks):
    with h5py.File("m.h5", "w") as file:
        file.create_dataset("w", data=ramp(7), chunks=chunks)
    data = bytearray(Path("m.h5").read_bytes())
    at = data.index(struct.pack("<HH", 8, 24)) + 8
    (address,) = struct.unpack_from("<Q", data, at + (3 if chunks else 2))
    layout_class, length = (2, 3) if chunks else (1, 7)
    struct.pack_into("<BBB5xQII", data, at, version, 2, layout_class, address, length, 4)
    Path("m.h5").write_bytes(data)
    with h5py.File("m.h5") as file:
        assert_same(file["w"][()], ramp(7))
    assert_same(tenfold.load("m.h5"), {"w": ramp(7)})


def test_a_file_that_is_still_being_written():
    with h5py.File("m.h5", "w", libver="latest") as file:
        log = file.create_dataset("log", (0, 3), "float32", chunks=(2, 3), maxshape=(None, 3))
        file.swmr_mode = True
        for rows in (5, 400):
            log.resize(rows, axis=0)
            log[:] = ramp(rows, 3)
            log.flush()
            assert_same(tenfold.load("m.h5"), {"log": ramp(rows, 3)})


FILTERS = [
    {"compression": "gzip", "shuffle": True, "fletcher32": True},
    {"compression": "lzf", "shuffle": True},
    {"compression": "lzf"},
    {"compression": "szip"},
    {"compression": "szip", "compression_opts": ("ec", 16)},
    {"shuffle": True},
    {"fletcher32": True},
    {"scaleoffset": 0},
    {"scaleoffset": 2, "fillvalue": 3},
    {"scaleoffset": 8, "compression": "gzip", "shuffle": True},
]


@pytest.mark.parametrize("libver", ["earliest", "latest"])
@pytest.mark.parametrize("options", FILTERS, ids=str)
def test_filters(libver, options):
    values = noise(45, 37)
    values[:22, :14] = 9
    with h5py.File("m.h5", "w", libver=libver) as file:
        for dtype in ("i1", "<u2", ">i4", "<i8", "<f4", ">f4", "<f8"):
            typed = (abs(values) if "u" in dtype else values).astype(dtype)
            file.create_dataset(dtype, data=typed, chunks=(11, 7), **options)
    assert_reads_as_h5py("m.h5")


@pytest.mark.parametrize("base", [h5t.STD_I32LE, h5t.STD_I32BE, h5t.STD_U16LE])
@pytest.mark.parametrize(("precision", "offset"), [(3, 2), (11, 5), (16, 0)])
def test_nbit(base, precision, offset):
    narrow = base.copy()
    narrow.set_precision(precision)
    narrow.set_offset(offset)
    narrow.set_size(base.get_size())
    values = noise(50, 3).astype("int32")
    with h5py.File("m.h5", "w", libver="latest") as file:
        create(file, "w", values, narrow, chunk=(16, 2), filter=h5z.FILTER_NBIT)
    assert_reads_as_h5py("m.h5")


def test_nbit_of_records():
    narrow = h5t.STD_I16LE.copy()
    narrow.set_precision(9)
    record = h5t.create(h5t.COMPOUND, 9)
    record.insert(b"tag", 0, h5t.py_create(np.dtype("S3")))
    record.insert(b"box", 3, h5t.array_create(narrow, (3,)))
    values = np.array([(b"abc", [-200, 0, 255])] * 5, [("tag", "S3"), ("box", "i2", (3,))])
    with h5py.File("m.h5", "w") as file:
        create(file, "w", values, record, chunk=(2,), filter=h5z.FILTER_NBIT)
    cli("convert", "m.h5", "copy.h5")
    with h5py.File("copy.h5") as file:
        assert_same(file["w"][()], values)


def test_an_unknown_filter_fails_its_tensor_alone():
    with h5py.File("m.h5", "w") as file:
        file["plain"] = ramp(3)
        odd = file.create_dataset("odd", (3,), "f4", compression=32013, allow_unknown_filter=True)
        odd.id.write_direct_chunk((0,), b"anything")
    archive = tenfold.open("m.h5")
    assert_same(archive["plain"].numpy(), ramp(3))
    with pytest.raises(tenfold.Error, match=r'"zfp" \(id 32013\)') as raised:
        archive["odd"].numpy()
    assert raised.value.kind == "unsupported"


@pytest.mark.parametrize("options", [{"fletcher32": True}, {"compression": "gzip"}], ids=str)
def test_a_damaged_chunk_spoils_only_reads_that_need_it(options):
    values = ramp(40, 2000)
    with h5py.File("m.h5", "w") as file:
        chunk = file.create_dataset(
            "w", data=values, chunks=(10, 500), **options
        ).id.get_chunk_info(5)
    assert cli_json("verify", "m.h5")["checked"] == ("fletcher32" in options)
    flip_bit("m.h5", chunk.byte_offset + chunk.size // 2)
    assert "damaged" in cli_json("verify", "m.h5", status=1)["problems"][0]["message"]
    for key in np.s_[:10], np.s_[20:], np.s_[:, 1000:1100]:
        assert_same(tenfold.open("m.h5")["w"][key].numpy(), values[key])


@pytest.mark.parametrize("chunks", [(100, 3000), (700, 500), (3000, 50)])
def test_a_pass_reads_each_chunk_once_and_opening_reads_none(chunks):
    values = noise(3000, 3000).astype("float32")
    with h5py.File("m.h5", "w") as file:
        file.create_dataset("w", data=values, chunks=chunks, shuffle=True)
    size = Path("m.h5").stat().st_size
    for read in (tenfold.Tensor.numpy, lambda tensor: tenfold.save({"w": tensor}, "w.npy")):
        with CountingFile("m.h5") as file:
            tensor = tenfold.open(file)["w"]
            assert file.count < 30_000
            read(tensor)
            assert values.nbytes <= file.count < 1.01 * size
    assert_same(np.load("w.npy"), values)


@pytest.mark.heavy
def test_memory_does_not_grow_with_a_chunked_dataset():
    with h5py.File("m.h5", "w") as file:
        file.create_dataset(
            "w", data=np.ones((8192, 8192), "f4"), chunks=(300, 900), compression="lzf"
        )
    assert peak_mib("convert", "m.h5", "w.npy") < 100


PLUGINS = {
    **{
        f"blosc {codec} {shuffle}": hdf5plugin.Blosc(codec, shuffle=shuffle)
        for codec in ("blosclz", "lz4", "lz4hc", "snappy", "zlib", "zstd")
        for shuffle in range(3)
    },
    "zstd": hdf5plugin.Zstd(),
    "lz4": hdf5plugin.LZ4(),
    "lz4 in blocks": hdf5plugin.LZ4(1000),
    **{
        f"bitshuffle {codec} {block}": hdf5plugin.Bitshuffle(block, codec)
        for codec in ("none", "lz4", "zstd")
        for block in (0, 64)
    },
}


@pytest.mark.parametrize("plugin", PLUGINS)
def test_plugin_filters_are_undone(plugin):
    noise = np.random.default_rng(0).integers(0, 256, 9001, "u1")
    tensors = {"noise": noise, "zeros": np.zeros(5000, "f8"), "few": ramp(5)}
    tensors |= {
        name: ramp(10_007, dtype=name) for name in ("uint8", "int16", "float32", "complex128")
    }
    with h5py.File("m.h5", "w") as file:
        for name, values in tensors.items():
            chunks = (min(len(values), 4099),)
            file.create_dataset(
                name, data=values, chunks=chunks, fletcher32=True, **PLUGINS[plugin]
            )
    assert_same(tenfold.load("m.h5"), tensors)


@pytest.mark.parametrize("plugin", ["blosc lz4 1", "zstd", "lz4", "bitshuffle lz4 0"])
def test_a_plugins_chunk_that_is_cut_short_is_damage(plugin):
    with h5py.File("m.h5", "w") as file:
        dataset = file.create_dataset("w", data=np.ones(999), chunks=(999,), **PLUGINS[plugin])
        dataset.id.write_direct_chunk((0,), dataset.id.read_direct_chunk((0,))[1][:-3])
    assert not tenfold.verify("m.h5")
