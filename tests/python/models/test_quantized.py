"""Quantized checkpoints give the values that their libraries give."""

import json
import os
from functools import partial
from pathlib import Path

import bitsandbytes.functional
import gguf
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch
import transformers
from helpers import assert_same, cli, cli_json, flip_bit, peak_mib, ramp, write_gguf

import packers
import tenfold
from tiny_models import config_of, files_in, llama, load_whole, logits

SHAPE = (160, 224)
PACKERS = {
    **{f"GPTQ {bits}": partial(packers.gptq, bits=bits) for bits in (2, 3, 4, 8)},
    "GPTQ ragged": partial(packers.gptq, group=128),
    "GPTQ act-order": partial(packers.gptq, act_order=True, version="gptq_v2"),
    "GPTQ in bytes": partial(packers.gptq, word="i1"),
    "AWQ": packers.awq,
    "FP8": packers.fp8,
    "FP8 experts": lambda shape: packers.fp8((3, *shape)),
    **{f"MLX {bits}": partial(packers.mlx, bits=bits) for bits in (2, 3, 5, 6, 8)},
    "MLX by layer": partial(packers.mlx, own_settings=True),
    "ModelOpt": packers.modelopt,
    "ComfyUI NVFP4": packers.comfy_nvfp4,
    "ComfyUI old": packers.comfy_old,
    "MXFP4": packers.gpt_oss,
}


def save(config, tensors, folder="m", **options):
    tenfold.save(tensors | {"norm.weight": ramp(3)}, folder + "/", **options)
    model = {"model_type": "llama", "quantization_config": config, "dtype": "float16"}
    if config is not None:
        Path(folder, "config.json").write_text(json.dumps(model))


@pytest.mark.parametrize("scheme", PACKERS)
def test_values_slices_and_the_schemes_name(scheme):
    config, stored, dense = PACKERS[scheme](SHAPE)
    save(config, stored, max_shard_size=1)  # Each tensor is in a shard of its own.
    assert_same(tenfold.load("m", dequantize=True), dense | {"norm.weight": ramp(3)})
    ((name, values),) = dense.items()
    half = tenfold.load("m", dtype="bf16", include=name, dequantize=True)
    assert_same(half, {name: values.astype(ml_dtypes.bfloat16)})
    for index in ("1, 3:77", "-1, 9", "1:2, ::50"):
        expression = f"{name}[{index}]"
        assert tenfold.show("m", expression, dequantize=True) == tenfold.show(dense, expression)
    assert cli_json("ls", "m")["quantization"] == scheme.split()[0]
    assert f"quantized by {scheme.split()[0]}:" in cli("ls", "m").stdout


@pytest.mark.parametrize("scheme", PACKERS)
def test_without_dequantize_codes_and_scales_are_copied_exactly(scheme):
    config, stored, _ = PACKERS[scheme](SHAPE)
    save(config, stored)
    cli("convert", "m", "out/", "--dtype", "bf16")
    assert_same(tenfold.load("out", exclude="norm.weight"), stored)
    if config:
        assert config_of("out") == config_of("m") | {"dtype": "bfloat16"}


@pytest.mark.heavy
@pytest.mark.parametrize("scheme", ["GPTQ act-order", "AWQ", "FP8", "MXFP4"])
def test_a_large_weight_is_the_same_on_any_threads_and_in_bounded_memory(scheme):
    config, stored, dense = PACKERS[scheme]((4128, 4384))
    save(config, stored)
    for threads in ("1", "3"):
        arguments = ["m", "out", "--dequantize", "--force", "--threads", threads]
        assert peak_mib("convert", *arguments) < 100
        assert_same(tenfold.load("out", exclude="norm.weight"), dense)


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("kind", ["nf4", "fp4"])
@pytest.mark.parametrize("shape", [(300, 64), (7, 33)])
def test_bitsandbytes_4_bit(shape, kind, nested):
    weight = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    packed, state = bitsandbytes.functional.quantize_4bit(
        weight, quant_type=kind, compress_statistics=nested
    )
    stored = {f"w.weight.{name}": each for name, each in state.as_dict(packed=True).items()}
    safetensors.torch.save_file({"w.weight": packed, **stored}, "m.safetensors")
    got = tenfold.load("m.safetensors", "torch", dequantize=True)
    assert list(got) == ["w.weight"]
    assert torch.equal(got["w.weight"], bitsandbytes.functional.dequantize_4bit(packed, state))


def test_bitsandbytes_int8_also_as_a_pickled_parameter():
    codes, scales, _ = bitsandbytes.functional.int8_vectorwise_quant(torch.randn(9, 70).half())
    parameter = torch.nn.Parameter(codes, requires_grad=False)
    parameter.SCB = scales
    want = bitsandbytes.functional.int8_vectorwise_dequant(codes, scales)
    for stored in ({"w.weight": codes, "w.SCB": scales}, {"w.weight": parameter}):
        torch.save(stored, "m.pt")
        assert torch.equal(tenfold.load("m.pt", "torch", dequantize=True)["w.weight"], want)


@pytest.mark.heavy
def test_a_quantized_model_becomes_a_dense_one_that_transformers_runs():
    llama(dtype=torch.bfloat16).save_pretrained("base")
    settings = transformers.BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4")
    quantized = transformers.LlamaForCausalLM.from_pretrained("base", quantization_config=settings)
    quantized.save_pretrained("m")
    cli("convert", "m", "out", "--dequantize", "--dtype", "bf16")
    assert config_of("out") == config_of("base")
    ours = load_whole(transformers.LlamaForCausalLM, "out")
    assert torch.equal(logits(ours), logits(quantized.dequantize(torch.bfloat16)))

    costs = cli_json("diff", "base", "m", "--dequantize", status=1)
    assert (costs["only_a"], costs["only_b"], len(costs["different"])) == ([], [], 14)
    assert all(
        row["reason"] == "values" and 0.05 < row["rel_error"] < 0.15 for row in costs["different"]
    )
    rows = cli_json("stats", "m", "--dequantize", "--include", "*0.mlp.up_proj.weight")["tensors"]
    assert rows[0]["std"] == pytest.approx(0.02, rel=0.1)


def test_a_true_zero_point_of_0_in_version_1_is_read_as_gptqmodel_reads_it():
    config, stored, _ = packers.gptq(SHAPE, version="gptq_v2")
    stored["layer.qzeros"] &= np.int32(0x7F0F0FF0)
    save(config, stored, "second")
    stored["layer.qzeros"] -= np.int32(0x11111111)
    save(config | {"checkpoint_format": "gptq"}, stored, "first")
    assert cli("diff", "first", "second", "--dequantize").stderr.count("stored as all ones") == 1


def test_an_old_folder_has_its_settings_in_another_file_which_then_goes():
    config, stored, dense = packers.gptq(SHAPE)
    save(None, stored)
    Path("m/config.json").write_text('{"model_type": "llama"}')
    assert "no config.json beside them names" in cli("stats", "m", "--dequantize", status=2).stderr
    del config["quant_method"]
    Path("m/quantize_config.json").write_text(json.dumps(config))
    cli("convert", "m", "out", "--dequantize")
    assert files_in("out") == ["config.json", "model.safetensors"]
    assert_same(tenfold.load("out", include="layer.weight"), dense)


@pytest.mark.parametrize(
    ("scheme", "change", "words"),
    [
        ("AWQ", {"quant_method": "hqq"}, 'method "hqq"'),
        ("AWQ", {"version": "gemv"}, 'AWQ variant "gemv"'),
        ("AWQ", {"quant_method": "gptq"}, "do not fit each other"),
        ("GPTQ 4", {"quant_method": "awq"}, "does not fit"),
        ("GPTQ 4", {"checkpoint_format": "marlin"}, 'GPTQ variant "marlin"'),
        ("GPTQ 4", {"bits": 5}, 'GPTQ variant "5 bits"'),
        (
            "GPTQ 4",
            {"bits": "4"},
            'config.json: tensor "layer.weight": its "bits" is not an integer',
        ),
        ("FP8", {"weight_block_size": [128, 128]}, "in blocks of 128 by 128"),
        ("MLX 3", {"mode": "other"}, 'MLX variant "other"'),
        ("ModelOpt", {"quant_algo": "W4A8_AWQ"}, 'ModelOpt variant "W4A8_AWQ"'),
        ("ModelOpt", {"quant_method": "compressed-tensors", "format": "marlin-24"}, '"marlin-24"'),
    ],
)
def test_an_unknown_variant_or_a_wrong_config_is_refused_by_name(scheme, change, words):
    config, stored, _ = PACKERS[scheme](SHAPE)
    save(config | change, stored)
    assert words in cli("convert", "m", "out", "--dequantize", status=2).stderr
    assert os.listdir() == ["m"]


@pytest.mark.parametrize(
    "scheme", ["GPTQ 4", "AWQ", "FP8", "MLX 3", "ModelOpt", "ComfyUI NVFP4", "MXFP4"]
)
def test_a_missing_or_misshapen_tensor_is_an_error_that_names_the_file_and_the_weight(scheme):
    config, stored, dense = PACKERS[scheme](SHAPE)
    for name, tensor in stored.items():
        if name.endswith(("input_scale", "comfy_quant")):
            continue
        others = {key: value for key, value in stored.items() if key != name}
        # A weight's last block of scales may be cut short, so it must lose more than a row.
        damaged = [others | {name: np.atleast_1d(tensor)[: 1 if name == "layer.weight" else -1]}]
        for tensors in damaged if name.endswith("g_idx") else [others, *damaged]:
            save(config, tensors)
            errors = cli("convert", "m", "out/", "--dequantize", status=2).stderr
            assert f'm/model.safetensors: tensor "{next(iter(dense))}"' in errors, name
            assert not any(Path("out").glob("*"))


def test_a_group_index_out_of_range_and_a_damaged_scale_are_errors():
    config, stored, _ = packers.gptq(SHAPE)
    save(config, stored, checksum=True)
    flip_bit("m/model.safetensors", tenfold.open("m")["layer.scales"].location.offset)
    assert "checksum" in cli("convert", "m", "out", "--dequantize", status=2).stderr
    stored["layer.g_idx"][5] = 7
    save(config, stored)
    assert "the group 7, but there are 7" in cli("stats", "m", "--dequantize", status=2).stderr


def test_a_comfyui_gguf_gets_its_true_shapes():
    kind = gguf.GGMLQuantizationType.Q8_0
    blocks = gguf.quantize(ramp(3, 256), kind)
    key = "comfy.gguf.orig_shape.conv"
    write_gguf("m.gguf", {"conv": (blocks, kind)}, lambda w: w.add_array(key, (16, 3, 4, 4)))
    cli("convert", "m.gguf", "m.safetensors", "--dequantize")
    want = {"conv": gguf.dequantize(blocks, kind).reshape(16, 3, 4, 4)}
    assert_same(safetensors.numpy.load_file("m.safetensors"), want)
    assert_same(tenfold.load("m.gguf", dequantize=True), want)
    assert key not in tenfold.open("m.safetensors").metadata
