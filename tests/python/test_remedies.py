"""Each front end names an option as its own users type it."""

from pathlib import Path

import numpy as np
import pytest
from helpers import cli, flip_bit, ramp

import tenfold


@pytest.fixture(autouse=True)
def _source():
    tenfold.save({"w": ramp(2, 32) * 1e4}, "m.safetensors", metadata={"k": "v"}, checksum=True)


@pytest.mark.parametrize(
    ("target", "options", "flag", "keyword"),
    [
        ("o.zt", {"dtype": "f16"}, "pass --cast saturate to", 'pass cast="saturate" to'),
        ("m.safetensors", {}, "pass --force to", "pass force=True to"),
        ("o.npz", {"strict": True}, "without --strict this", "without strict=True this"),
        ("o.pt", {"quantize": "q8_0"}, "--dequantize or --exclude", "dequantize=True or exclude="),
        ("o.xyz", {}, "pass --format with", "pass format=... with"),
    ],
)
def test_errors(target, options, flag, keyword):
    flags = [f"--{key}" if value is True else f"--{key}={value}" for key, value in options.items()]
    assert flag in cli("convert", "m.safetensors", target, *flags, status=2).stderr
    with pytest.raises(tenfold.Error) as raised:
        tenfold.convert("m.safetensors", target, **options)
    assert keyword in str(raised.value)
    assert "--" not in str(raised.value)


def test_astype_and_load_each_name_their_own_keyword():
    with pytest.raises(tenfold.CastError, match='pass casting="saturate"'):
        tenfold.open("m.safetensors")["w"].astype("float16", "round").numpy()
    with pytest.raises(tenfold.CastError, match='pass cast="saturate"'):
        tenfold.load("m.safetensors", dtype="float16")


def test_loading_quantized_weights_names_the_keyword():
    tenfold.save({"w": np.ones((2, 32), "f4")}, "q.gguf", quantize="q8_0")
    for load in (tenfold.load, lambda path: list(tenfold.stream(path))):
        with pytest.raises(tenfold.Error, match="load it with dequantize=True"):
            load("q.gguf")


@pytest.mark.parametrize(
    ("source", "is_hinted"),
    [("Qwen/Qwen2.5-0.5B", True), ("runs/last", False), ("org/m.pt", False), ("model", False)],
)
def test_a_missing_path_that_may_be_on_the_hub(source, is_hinted):
    Path("runs").mkdir()
    message = cli("ls", source, status=2).stderr
    assert "No such file" in message
    assert ("put hf:// before" in message) == is_hinted


def test_warnings():
    cli("convert", "m.safetensors", "q.zt", "--quantize", "q8_0")
    again = cli("convert", "q.zt", "a.zt", "--quantize", "q4_0", status=2)
    assert "(pass --dequantize too)" in again.stderr
    mixed = tenfold.open("q.zt").replace({"dense": np.ones((1, 32), "f4")})
    with pytest.warns(tenfold.TenfoldWarning, match=r"\(pass dequantize=True too\)"):
        tenfold.convert(mixed, "b.zt", quantize="q4_0")


def test_the_problems_of_verify():
    flip_bit("m.safetensors", tenfold.open("m.safetensors")["w"].location.offset)
    assert "--meta tenfold.checksums/1=" in cli("verify", "m.safetensors", status=1).stdout
    assert 'meta="tenfold.checksums/1="' in tenfold.verify("m.safetensors").problems[0].message


def test_a_name_that_looks_like_a_flag_stays_as_it_is():
    with pytest.raises(tenfold.CastError, match='tensor "--cast round"'):
        tenfold.save({"--cast round": np.float32([1e9])}, "o.zt", dtype="float16")
