"""tenfold.planes/1 beside a decoder that follows its description in the manual."""

import io
import struct
from pathlib import Path

import numpy as np
import pytest
import xxhash
import zstandard
import ztensor
from helpers import assert_same, cli, dtype_of, flip_bit, ramp

import tenfold

FIRST_BLOB = 4096


def decode_frame(frame, length):
    assert frame[-8:] == struct.pack("<Q", xxhash.xxh3_64_intdigest(frame[:-8]))
    stream = io.BytesIO(frame[:-8])
    size, rotation = stream.read(2)
    blocks = []
    for first in range(0, length // size, 131_072):
        count, planes = min(131_072, length // size - first), []
        for _ in range(size):
            plane = stream.read(*struct.unpack("<I", stream.read(4)))
            planes.append(
                np.frombuffer(plane if len(plane) == count else zstandard.decompress(plane), "u1")
            )
        words = np.stack(planes, axis=1).view(f"<u{size}")
        blocks.append(words >> 1 | words << 8 * size - 1 if rotation else words)
    assert stream.read() == b""
    return np.concatenate(blocks).tobytes()


def decode(file):
    """The first blob of a .zt file."""
    table = file.index(struct.pack("<I", 0x184D2A5E), FIRST_BLOB)
    (table_size,) = struct.unpack_from("<I", file, table + 4)
    stream = io.BytesIO(file[FIRST_BLOB:table])
    entries = struct.iter_unpack("<II", file[table + 8 : table + table_size - 1])
    return b"".join(decode_frame(stream.read(stored), length) for stored, length in entries)


@pytest.mark.parametrize("size", [1, 131_073, 1_200_001])
@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32", "float8_e4m3fn"])
def test_the_encoding_is_as_described_and_loses_nothing(dtype, size):
    weights = np.random.default_rng(0).normal(size=size).astype(dtype_of(dtype))
    noise = weights.view("u1")[-100_000:]
    noise[:] = np.random.default_rng(1).integers(0, 256, noise.size)
    file = tenfold.save({"w": weights}, None, format="zt", compress="planes", threads=1)
    assert decode(file) == weights.tobytes()
    assert_same(tenfold.load(file)["w"], weights)
    assert_same(tenfold.open(file)["w"][size // 3 :: 1001].numpy(), weights[size // 3 :: 1001])
    assert tenfold.save({"w": weights}, None, format="zt", compress="planes", threads=4) == file


def test_published_weights_in_bfloat16_shrink_by_nearly_a_third(whisper):
    cli("convert", whisper, "m.zt", "--dtype", "bf16", "--compress=planes")
    plain = sum(tensor.nbytes for tensor in tenfold.open("m.zt").values())
    assert plain / Path("m.zt").stat().st_size > 1.45


def test_other_readers_open_the_file_and_decode_the_tensors_that_are_not_floats():
    tenfold.save(
        {"ids": ramp(50, dtype="int32"), "none": ramp(0), "w": ramp(50)}, "m.zt", compress="planes"
    )
    assert bytes(ztensor.open("m.zt")["ids"].tobytes()) == ramp(50, dtype="int32").tobytes()
    assert tenfold.verify("m.zt").checked == 3


def test_a_slice_needs_only_its_frames_and_a_damaged_frame_is_found():
    weights = np.random.default_rng(0).normal(size=1 << 20).astype("f4")
    tenfold.save({"w": weights}, "m.zt", compress="planes")
    flip_bit("m.zt", FIRST_BLOB + 1000)
    tensor = tenfold.open("m.zt")["w"]
    assert_same(tensor[1 << 18 :].numpy(), weights[1 << 18 :])
    with pytest.raises(tenfold.InvalidFileError, match="does not match its checksum"):
        tensor[:1].numpy()


@pytest.mark.parametrize("method", ["planes", "zstd"])
def test_padding_does_not_undo_the_compression_of_small_tensors(method):
    tensors = {f"norm.{i}": np.full(576, i, "f4") for i in range(60)}
    tenfold.save(tensors, "m.zt", compress=method)
    assert Path("m.zt").stat().st_size < 64 * 4096 + 20_000
