"""Checkpoints that TensorFlow wrote; see samples/make_tensorflow.py."""

import os
import shutil
import struct
from pathlib import Path

import google_crc32c
import numpy as np
import pytest
from helpers import assert_same, cli, dtype_of, flip_bit

import tenfold

SAMPLES = Path(__file__).parent / "samples/tensorflow"


def expected(sample):
    tensors = {}
    for key, values in np.load(SAMPLES / f"{sample}.npz").items():
        dtype, name = key.removesuffix("/.ATTRIBUTES/VARIABLE_VALUE").split(" ")
        tensors[name] = values if dtype == "string" else values.astype(dtype_of(dtype))
    return tensors


@pytest.mark.parametrize(
    "path",
    [
        "run",
        "run/ckpt-2",
        "run/ckpt-2.index",
        "saved_model",
        "saved_model/variables",
        "saved_model/variables/variables",
        "sliced",
        "sliced/model.ckpt",
    ],
)
def test_the_values_are_tensorflows(path):
    archive = tenfold.open(SAMPLES / path)
    assert archive.format == "tensorflow"
    assert_same(tenfold.load(archive), expected(path.split("/")[0]))
    assert tenfold.verify(archive).ok


def test_numbers_lie_in_the_data_file_and_have_checksums():
    archive = tenfold.open(SAMPLES / "run/ckpt-1", exclude="*words")
    assert archive["model/kernel"].location.path.name == "ckpt-1.data-00000-of-00001"
    assert (int(archive["model/step"]), tenfold.verify(archive).unchecked) == (7, 0)


def test_the_latest_may_be_named_by_where_it_was_saved():
    shutil.copytree(SAMPLES / "run", "run")
    Path("run/checkpoint").write_text('model_checkpoint_path: "/elsewhere/run/ckpt-1"\n')
    assert int(tenfold.open("run")["model/step"]) == 7


@pytest.mark.parametrize("name", ["model/kernel", "model/words"])
def test_a_damaged_tensor_fails_its_checksum(name):
    shutil.copytree(SAMPLES / "run", "run")
    path = Path("run/ckpt-2.data-00000-of-00001")
    flip_bit(path, path.read_bytes().index(expected("run")[name][-1].tobytes()))
    assert [problem.tensor for problem in tenfold.verify("run").problems] == [name]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (
            lambda: os.remove("s/model.ckpt.data-00001-of-00002"),
            '"model.ckpt.data-00001-of-00002" is missing',
        ),
        (
            lambda: os.truncate("s/model.ckpt.data-00000-of-00002", 9),
            "model.ckpt.data-00000-of-00002",
        ),
        (lambda: flip_bit("s/model.ckpt.index", 20), "crc32c"),
        (lambda: os.truncate("s/model.ckpt.index", 60), "an incomplete copy"),
    ],
)
def test_damage_is_named(damage, words):
    shutil.copytree(SAMPLES / "sliced", "s")
    damage()
    assert words in cli("convert", "s/model.ckpt", "out.npz", status=2).stderr


def varint(number):
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def test_an_index_in_snappy_blocks_opens():
    """TensorFlow 1 compressed the blocks of a merged index. This packs a sample's block so."""
    shutil.copytree(SAMPLES / "sliced", "s")
    old = Path("s/model.ckpt.index").read_bytes()
    data = old[: (old[-48] & 127 | old[-47] << 7) - 5]  # The footer starts with where it ends.

    def block(content, compression):
        crc = google_crc32c.value(content + compression)
        return (
            content
            + compression
            + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)
        )

    packed = varint(len(data)) + bytes([61 << 2]) + struct.pack("<H", len(data) - 1) + data
    handle = varint(0) + varint(len(packed))
    index = bytes([0, 1, len(handle)]) + b"z" + handle + struct.pack("<II", 0, 1)
    footer = (b"\0\0" + varint(len(packed) + 5) + varint(len(index))).ljust(40, b"\0") + old[-8:]
    Path("s/model.ckpt.index").write_bytes(block(packed, b"\1") + block(index, b"\0") + footer)
    assert_same(tenfold.load("s"), expected("sliced"))
