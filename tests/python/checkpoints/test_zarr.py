"""Reading what zarr-python and TensorStore write."""

import json
import os
import shutil
from pathlib import Path

import numcodecs
import numpy as np
import pytest
import tensorstore
import zarr
from helpers import NUMPY_TYPES, assert_same, cli, flip_bit, ramp
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from zarr import codecs

import tenfold

pytestmark = pytest.mark.filterwarnings(
    "ignore::zarr.errors.ZarrUserWarning", "ignore::zarr.errors.ZarrFutureWarning"
)
DATA = ramp(13, 7, 5)
SHARDED = codecs.ShardingCodec(chunk_shape=(2, 2, 2))
WAYS = {
    "v3": {},
    "v3 raw": {"compressors": None},
    "v3 raw, one chunk": {"compressors": None, "chunks": DATA.shape},
    "v3 gzip": {"compressors": codecs.GzipCodec()},
    "v3 blosc": {"compressors": codecs.BloscCodec(cname="lz4", shuffle="bitshuffle")},
    "v3 crc32c": {"compressors": [codecs.ZstdCodec(checksum=True), codecs.Crc32cCodec()]},
    "v3 crc32c first": {"compressors": [codecs.Crc32cCodec(), codecs.ZstdCodec()]},
    "v3 big-endian": {"serializer": codecs.BytesCodec(endian="big")},
    "v3 transposed": {"filters": [codecs.TransposeCodec(order=(2, 0, 1))]},
    "v3 transposed twice": {
        "filters": [codecs.TransposeCodec(order=order) for order in [(2, 0, 1), (0, 2, 1)]]
    },
    "v3 old keys": {"chunk_key_encoding": {"name": "v2", "separator": "."}},
    "v3 shards": {"shards": (8, 4, 4)},
    "v3 raw shards": {"shards": (8, 8, 4), "compressors": None},
    "v3 index first": {"shards": {"shape": (8, 4, 4), "index_location": "start"}},
    "v3 shards of shards": {"shards": (8, 4, 4), "serializer": SHARDED, "compressors": None},
    "v3 transposed shards": {
        "filters": [codecs.TransposeCodec(order=(1, 0, 2))],
        "serializer": SHARDED,
        "compressors": codecs.Crc32cCodec(),
    },
    "v2": {"zarr_format": 2},
    "v2 Fortran": {"zarr_format": 2, "order": "F"},
    "v2 raw Fortran, big-endian": {
        "zarr_format": 2,
        "order": "F",
        "dtype": ">f4",
        "compressors": None,
    },
    "v2 nested keys": {"zarr_format": 2, "chunk_key_encoding": {"name": "v2", "separator": "/"}},
    "v2 shuffle": {"zarr_format": 2, "filters": [numcodecs.Shuffle(4)]},
} | {
    f"v2 {codec.codec_id}": {"zarr_format": 2, "compressors": codec}
    for codec in (numcodecs.Blosc(), numcodecs.Zlib(), numcodecs.GZip(), numcodecs.LZ4())
}


def write(path="w.zarr", data=DATA, **options):
    options = {"chunks": (4, 4, 2)[: data.ndim], "dtype": data.dtype, "overwrite": True} | options
    array = zarr.create_array(path, shape=data.shape, **options)
    array[...] = data
    return array


@pytest.mark.parametrize("way", WAYS)
def test_an_array_with_ragged_and_missing_chunks(way):
    data = DATA.copy()
    data[8:, :4] = data[:4, 4:, :2] = -1
    write(data=data, fill_value=-1, **WAYS[way])
    archive = tenfold.open("w.zarr")
    assert archive.format == "zarr"
    assert_same(tenfold.load(archive), {"w": data})
    for index in (np.s_[5], np.s_[3:9, 2:6, 1:], np.s_[::-3, 4, ::2], np.s_[..., 3]):
        assert_same(archive["w"][index].numpy(), data[index])
    assert tenfold.verify(archive).ok


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_any_box_of_any_grid(data):
    shape = data.draw(st.lists(st.integers(1, 7), min_size=1, max_size=3))
    chunks = [data.draw(st.integers(2, 8)) for _ in shape]
    values = ramp(*shape, dtype="int16")
    write(data=values, chunks=chunks, compressors=data.draw(st.sampled_from([None, "auto"])))
    tensor = tenfold.open("w.zarr")["w"]
    for _ in range(2):
        index = tuple(data.draw(st.slices(length)) for length in values.shape)
        tensor, values = tensor[index], values[index]
        assert_same(tensor.numpy(), values)


@pytest.mark.parametrize("version", [2, 3])
def test_a_group_of_every_dtype(version):
    arrays = {f"types/{name}": ramp(3, 2, dtype=name) for name in NUMPY_TYPES}
    arrays |= {
        "scalar": np.array(2.5),
        "empty": ramp(0, 3),
        "a/b/text": np.array(["\u00e9", "abc"]),
        "bytes": np.array([b"x", b""]),
    }
    root = zarr.create_group(
        "g.zarr", zarr_format=version, attributes={"loss": float("inf"), "seed": 2**63 + 1}
    )
    for name, array in arrays.items():
        root.create_array(name, data=array)
    root["scalar"].attrs["unit"] = "m"
    root["a"].attrs["depth"] = [1]
    for source in (
        "g.zarr",
        f"g.zarr/{'zarr.json' if version == 3 else '.zgroup'}",
        shutil.make_archive("g", "zip", "g.zarr"),
    ):
        archive = tenfold.open(source)
        assert_same(tenfold.load(archive), arrays)
        assert archive.metadata == {"loss": float("inf"), "seed": 2**63 + 1, "a/depth": [1]}
        assert archive["scalar"].attributes == {"unit": "m"}


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(
    ("dtype", "fill"),
    [
        ("f2", np.nan),
        ("f8", -np.inf),
        ("f4", 0.1),
        ("i8", -(2**63)),
        ("u8", 2**64 - 1),
        ("?", True),
        ("c8", 1 - 2j),
        ("U3", "\u00e9"),
        ("S3", b"ab"),
    ],
)
def test_an_array_that_was_never_written_is_its_fill_value(version, dtype, fill):
    array = zarr.create_array(
        "w.zarr", shape=(3, 2), chunks=(2, 1), dtype=dtype, fill_value=fill, zarr_format=version
    )
    assert_same(tenfold.load("w.zarr")["w"], array[...])


@pytest.mark.parametrize("driver", ["zarr", "zarr3"])
@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e5m2", "int4"])
def test_tensorstores_own_types(driver, dtype):
    data = ramp(2, 3, dtype=dtype)
    spec = {"driver": driver, "kvstore": {"driver": "file", "path": "w.zarr"}}
    tensorstore.open(
        spec, create=True, dtype=data.dtype, shape=(3, 3), fill_value=data[0, 0]
    ).result()[:2] = data
    assert_same(tenfold.load("w.zarr")["w"], tensorstore.open(spec).result().read().result())


def test_the_listing_outranks_stale_consolidated_metadata():
    root = zarr.create_group("g.zarr")
    root.create_array("old", data=ramp(2))
    zarr.consolidate_metadata("g.zarr")
    write("g.zarr/new", ramp(3))
    assert_same(tenfold.load("g.zarr"), {"old": ramp(2), "new": ramp(3)})
    shutil.rmtree("g.zarr/old")
    assert '"old/"' in cli("verify", "g.zarr", status=1).stdout


def test_a_slice_reads_only_its_chunks():
    write(data=ramp(8, 8), chunks=(4, 2))
    for place in ("0/0", "0/3", "1/1"):
        Path(f"w.zarr/c/{place}").write_bytes(b"damaged")
    assert_same(tenfold.open("w.zarr")["w"][1:4, 2:6].numpy(), ramp(8, 8)[1:4, 2:6])


@pytest.mark.parametrize(
    ("way", "offset", "words"),
    [
        ("v3 crc32c", 20, "crc32c"),
        ("v3 shards", -9, "crc32c"),
        ("v3 gzip", -6, "damaged"),
        ("v2 zlib", -1, "damaged"),
    ],
)
def test_checksums_are_checked(way, offset, words):
    write(**WAYS[way])
    flip_bit("w.zarr/0.0.0" if "v2" in way else "w.zarr/c/0/0/0", offset)
    assert words in cli("verify", "w.zarr", status=1).stdout


@pytest.mark.parametrize("way", ["v3", "v3 raw", "v3 blosc", "v3 gzip", "v3 shards"])
@pytest.mark.parametrize("size", [0, 10])
def test_a_chunk_that_is_cut_short_is_an_error(way, size):
    write(**WAYS[way])
    os.truncate("w.zarr/c/0/0/0", size)
    assert "w.zarr/c/0/0/0" in cli("convert", "w.zarr", "out.npy", status=2).stderr


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"codecs": [{"name": "bytes"}, {"name": "squeeze"}]}, '"squeeze" is not supported'),
        ({"chunk_grid": {"name": "rectilinear"}}, '"rectilinear" is not supported'),
        ({"data_type": "string"}, '"string" is not supported'),
        ({"storage_transformers": [{"name": "packer"}]}, '"packer" is not supported'),
        ({"novelty": {}}, '"novelty" is not supported'),
        ({"zarr_format": 4}, '"4" is not supported'),
        ({"shape": [4]}, "do not suit its shape"),
        ({"fill_value": "red"}, "fill_value"),
        (
            {"codecs": [{"name": "transpose", "configuration": {"order": [0, 0, 1]}}, "bytes"]},
            "axes once",
        ),
    ],
)
def test_an_unknown_variant_is_refused_by_name(change, words):
    write()
    path = Path("w.zarr/zarr.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    assert words in cli("ls", "w.zarr", status=2).stderr


def test_an_array_that_cannot_be_read_leaves_the_others():
    root = zarr.create_group("g.zarr", zarr_format=2)
    root.create_array("odd", data=ramp(3), compressors=numcodecs.BZ2())
    root.create_array("w", data=ramp(3))
    assert "bz2" in cli("convert", "g.zarr", "out.npz", status=2).stderr
    assert_same(tenfold.load("g.zarr", exclude="odd"), {"w": ramp(3)})


@pytest.mark.heavy
@pytest.mark.parametrize("chunks", [(3000, 3000), (1100, 300)], ids=["streams", "a long band"])
def test_large_chunks(chunks):
    data = np.resize(ramp(1001), (3500, 5000))
    write(data=data, chunks=chunks, compressors=codecs.ZstdCodec(checksum=True))
    cli("convert", "w.zarr", "out.npy")
    assert_same(np.load("out.npy"), data)
    assert_same(tenfold.load("w.zarr")["w"], data)
    flip_bit("w.zarr/c/1/1", -1)
    assert "damaged" in cli("verify", "w.zarr", status=1).stdout
