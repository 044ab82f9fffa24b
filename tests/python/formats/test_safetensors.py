import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch
from helpers import NUMPY_TYPES, assert_same, assert_same_torch, entry, ramp, raw_safetensors

import tenfold

TORCH_TYPES = [
    *(name for name in NUMPY_TYPES if name != "complex128"),
    *["bfloat16", "float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"],
    "float8_e8m0fnu",
]
BYTE = entry("U8", [1], 0, 1)


def one_of_each():
    tensors = {name: torch.tensor([[1.0, 2, 4]]).to(getattr(torch, name)) for name in TORCH_TYPES}
    pairs = torch.tensor([[0x21, 0xF7]], dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    return tensors | {"f4": pairs, "scalar": torch.tensor(3), 'ü/"猫"\n': torch.ones(2)}


def test_we_read_theirs():
    safetensors.torch.save_file(one_of_each(), "m.safetensors", {"k": "é"})
    assert_same_torch(tenfold.load("m.safetensors", "torch"), one_of_each())
    assert tenfold.open("m.safetensors").metadata == {"k": "é"}
    assert tenfold.open("m.safetensors")["f4"].numpy().tolist() == [[0.5, 1, 6, -6]]


def test_they_read_ours():
    tenfold.save(one_of_each(), "m.safetensors", {"k": "é"})
    assert_same_torch(safetensors.torch.load_file("m.safetensors"), one_of_each())
    assert safetensors.safe_open("m.safetensors", "pt").metadata() == {"k": "é"}


def test_we_keep_the_order_and_still_align_every_tensor():
    tensors = {"z": ramp(3, dtype="int8"), "y": ramp(1, dtype="f8"), "x": ramp(1, dtype="f2")}
    tenfold.save(tensors, "m.safetensors")
    archive = tenfold.open("m.safetensors")
    assert list(archive) == list(tensors)
    assert all(archive[k].location.offset % tensors[k].itemsize == 0 for k in tensors)


def test_float6_is_packed_low_bits_first():
    raw_safetensors("m", {"w": entry("F6_E2M3", [4], 0, 3)}, bytes([0x08, 0x84, 0xFD]))
    assert tenfold.load("m")["w"].tolist() == [1, 2, 4, -7.5]


def test_an_unpadded_header_with_extras_is_read():
    header = {"__metadata__": None, "w": entry("F32", [2], 0, 8) | {"note": [1]}}
    raw_safetensors("m", b" " + json.dumps(header).encode(), ramp(2).tobytes())
    assert tenfold.open("m")["w"].location.offset % 4
    loaded = tenfold.load("m")
    assert_same(loaded, safetensors.numpy.load_file("m"))
    assert loaded["w"].flags.aligned


@pytest.mark.parametrize("length", [0x280, 0x4B50, 0x7B])
def test_a_header_length_that_spells_another_start_is_still_safetensors(length):
    raw_safetensors("m", json.dumps({"w": BYTE}).encode().ljust(length), b"\7")
    assert tenfold.load("m")["w"].tolist() == [7]


def test_an_unknown_dtype_is_listed_and_copied_and_fails_alone():
    raw_safetensors("m", {"known": BYTE, "new": entry("F3", [8], 1, 4)}, b"\7abc")
    tenfold.convert("m", "m.zt")
    tenfold.convert("m.zt", "m.safetensors")
    archive = tenfold.open("m.safetensors")
    assert b'"dtype":"F3"' in Path("m.safetensors").read_bytes()
    assert archive["known"].numpy().tolist() == [7]
    assert archive["new"].parts["data"].numpy().tobytes() == b"abc"
    with pytest.raises(tenfold.Error, match="new.*F3"):
        archive["new"].numpy()


@pytest.mark.parametrize(
    ("header", "size", "words"),
    [
        ({"a": BYTE, "b": BYTE}, 1, "overlap"),
        ({"a": entry("U8", [1], 1, 2)}, 2, "gaps"),
        ({"a": BYTE}, 3, "2 bytes follow"),
        ({"a": entry("U8", [5], 0, 5)}, 1, "ends 4 B early"),
        ({"a": entry("F32", [2], 0, 4)}, 4, "needs 8 bytes"),
        ({"a": entry("F4", [3], 0, 2)}, 2, "whole bytes"),
        ({"a": entry("U8", [-1], 0, 1)}, 1, "whole numbers"),
        ({"a": entry("U8", [2**62, 8], 0, 0)}, 0, "too many"),
        ({"a": entry("U8", [1], 1, 0)}, 1, "in that order"),
        ({"a": {"dtype": "U8"}}, 0, "needs a dtype, a shape"),
        ({"__metadata__": ["k"]}, 0, "strings"),
        (b"{}\0\0", 0, "JSON"),
    ],
)
def test_what_the_library_rejects_we_reject_with_the_reason(header, size, words):
    raw_safetensors("m", header, bytes(size))
    with pytest.raises(safetensors.SafetensorError):
        safetensors.numpy.load_file("m")
    with pytest.raises(tenfold.InvalidFileError, match=words):
        tenfold.open("m")


def test_keys_may_be_written_with_escapes():
    header = rb'{"a":{"\u0064type":"U8","sh\u0061pe":[2],"data\u005foffsets":[0,2],"shapes":0}}'
    raw_safetensors("m", header, b"12")
    assert_same(tenfold.load("m"), safetensors.numpy.load_file("m"))


def test_a_name_that_comes_twice_is_ambiguous():
    first, second = json.dumps(BYTE), json.dumps(entry("U8", [1], 1, 2))
    raw_safetensors("m", f'{{"a":{first},"a":{second}}}'.encode(), b"12")
    with pytest.raises(tenfold.InvalidFileError, match='"a": the name comes twice'):
        tenfold.open("m")


def test_typed_metadata_becomes_json_with_a_warning():
    with pytest.warns(tenfold.TenfoldWarning, match='JSON text: "step"'):
        tenfold.save({"w": np.ones(1)}, "m.safetensors", {"step": [1, None], "note": "hi"})
    metadata = safetensors.safe_open("m.safetensors", "np").metadata()
    assert metadata == {"step": "[1,null]", "note": "hi"}


def test_metadata_that_is_not_text_is_kept_as_it_was_written():
    metadata = b'{"step": 100 , "lr": 1e-4, "ema": true, "size": [1, 2], "note": null}'
    raw_safetensors("m.safetensors", b'{"__metadata__": ' + metadata + b"}")
    want = {"step": "100", "lr": "1e-4", "ema": "true", "size": "[1, 2]", "note": "null"}
    assert tenfold.open("m.safetensors").metadata == want
