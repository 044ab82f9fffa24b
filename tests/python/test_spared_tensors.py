"""A cast of a whole model leaves alone the tensors that it would break."""

import pickle

import gguf
import numpy as np
import pytest
import safetensors.torch
import torch
from helpers import cli, write_gguf

import tenfold

FP8 = torch.float8_e4m3fn
SCHEMES = {
    "fp8": {"weight": FP8, "weight_scale_inv": torch.float32},
    "gptq": {"qweight": torch.int32, "scales": torch.float16},
    "mlx": {"weight": torch.int32, "scales": torch.float16, "biases": torch.float16},
    "nf4": {
        "weight": torch.uint8,
        "weight.absmax": torch.float32,
        "weight.quant_map": torch.float32,
    },
    "nvfp4": {"weight_packed": torch.uint8, "weight_scale": FP8, "input_scale": torch.float32},
}


def dtypes(tensors):
    return {name: tensor.dtype for name, tensor in tensors.items()}


@pytest.fixture(params=SCHEMES)
def parts(request):
    return {f"up.{name}": torch.ones(2, 32).to(to) for name, to in SCHEMES[request.param].items()}


def test_quantized_weights_and_their_scales_are_not_cast(parts):
    others = {"norm.weight": torch.ones(2), "norm.scale": torch.ones(2), "up.bias": torch.ones(2)}
    want = dtypes(parts) | dict.fromkeys(others, torch.bfloat16)
    safetensors.torch.save_file(parts | others, "m.safetensors")
    assert "not cast" in cli("convert", "m.safetensors", "o.safetensors", "--dtype", "bf16").stderr
    assert dtypes(safetensors.torch.load_file("o.safetensors")) == want
    with pytest.warns(tenfold.TenfoldWarning, match="not cast"):
        assert dtypes(tenfold.load("m.safetensors", "torch", dtype="bf16")) == want
    with tenfold.Writer("w.safetensors", dtype="bf16", quiet=True) as writer:
        for name, tensor in (parts | others).items():
            writer.add(name, tensor)
    assert dtypes(safetensors.torch.load_file("w.safetensors")) == want


def test_dequantizing_does_not_ignore_separate_scales(parts):
    with pytest.raises(tenfold.Error, match="up.(q?weight|biases|input_scale)"):
        tenfold.save(parts, "o.safetensors", dequantize=True)


def test_float8_without_a_scale_is_cast():
    tenfold.save({"weight": torch.ones(2).to(FP8)}, "o.safetensors", dtype="bf16")
    assert safetensors.torch.load_file("o.safetensors")["weight"].dtype == torch.bfloat16


def test_an_optimizer_keeps_its_step_count():
    torch.save({"state": {0: {"step": torch.tensor(1001.0), "exp_avg": torch.ones(4)}}}, "m.pt")
    tenfold.convert("m.pt", "o.pt", dtype="bf16")
    for loaded in (torch.load("o.pt"), tenfold.load("m.pt", "torch", dtype="bf16", tree=True)):
        assert loaded["state"][0]["step"].item() == 1001
        assert loaded["state"][0]["exp_avg"].dtype == torch.bfloat16


@pytest.mark.parametrize("flags", [["--dtype", "bf16"], ["--quantize", "q8_0"]])
def test_what_llama_cpp_needs_as_float32_stays_so(flags):
    names = ["attn_q.weight", "ffn_up_exps.bias", "ffn_gate_inp.weight", "ssm_a"]
    tensors = {f"blk.0.{name}": np.ones((4, 64), "f4") for name in names}
    write_gguf("m.gguf", tensors | {"output_norm.weight": np.ones(64, "f4")})
    cli("convert", "m.gguf", "o.gguf", *flags)
    changed = [t.name for t in gguf.GGUFReader("o.gguf").tensors if t.tensor_type.name != "F32"]
    assert changed == ["blk.0.attn_q.weight"]


def test_quantizing_nothing_is_an_error():
    with pytest.raises(ValueError, match="no tensor can be quantized"):
        tenfold.save({"bias": np.ones(64, "f4")}, "o.zt", quantize="q8_0")


@pytest.mark.parametrize(
    "edit", [{"include": "*.weight"}, {"exclude": "*scale*"}, {"rename": "weight_scale_inv=s"}]
)
def test_codes_are_not_cast_after_their_scales_are_left_out_or_renamed(edit):
    tensors = {"up.weight": torch.ones(2).to(FP8), "up.weight_scale_inv": torch.ones(1)}
    safetensors.torch.save_file(tensors | {"norm.weight": torch.ones(2)}, "m.safetensors")
    with pytest.warns(tenfold.TenfoldWarning, match="not cast"):
        loaded = tenfold.load("m.safetensors", "torch", "bf16", **edit)
    with pytest.warns(tenfold.TenfoldWarning, match="not cast"):
        tenfold.convert("m.safetensors", "out.pt", dtype="bf16", **edit)
    for got in (loaded, torch.load("out.pt")):
        assert (got["up.weight"].dtype, got["norm.weight"].dtype) == (FP8, torch.bfloat16)


def test_open_gives_a_quantized_checkpoints_values_lazily():
    tensors = {"up.weight": torch.ones(2, 2).to(FP8), "up.weight_scale": torch.full((2, 1), 3.0)}
    safetensors.torch.save_file(tensors, "m.safetensors")
    archive = tenfold.open("m.safetensors", dequantize=True, include="*.weight")
    for each in (archive, pickle.loads(pickle.dumps(archive))):
        assert each["up.weight"][1].numpy().tolist() == [3, 3]
