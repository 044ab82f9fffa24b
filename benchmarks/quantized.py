"""Rows that turn a quantized model folder into one of 1 GiB in bfloat16."""

import json
import sys
from pathlib import Path
from typing import Any

import bitsandbytes.functional
import safetensors.numpy
import torch
from harness import BUILD, Row, command
from helpers import COMMAND, peak_mib

import packers

LAYERS, SHAPE = 32, (4096, 4096)
LIBRARIES = {
    "GPTQ": "GPTQModel",
    "AWQ": "AutoAWQ",
    "NF4": "bitsandbytes",
    "FP8": "compressed-tensors",
}


def one_layer(scheme: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """The `quantization_config`, and the tensors of a module that is called "layer"."""
    if scheme == "GPTQ":
        return packers.gptq(SHAPE, group=128)[:2]
    if scheme == "AWQ":
        return packers.awq(SHAPE, group=128)[:2]
    if scheme == "FP8":
        config, tensors, _ = packers.fp8(SHAPE, block=(128, 128))
        del tensors["layer.input_scale"]
        return config, tensors
    weight = torch.randn(SHAPE, dtype=torch.bfloat16)
    codes, state = bitsandbytes.functional.quantize_4bit(
        weight, quant_type="nf4", compress_statistics=True
    )
    tensors = {f"layer.weight.{k}": v.numpy() for k, v in state.as_dict(packed=True).items()}
    return {"quant_method": "bitsandbytes"}, tensors | {"layer.weight": codes.numpy()}


def dequantizing_folder(scheme: str, name: str) -> Row:
    source, dense, out = Path("quantized"), Path("dense"), Path("out")
    source.mkdir()
    config, layer = one_layer(scheme)
    tensors = {
        key.replace("layer", f"model.layers.{i}.up_proj"): value
        for i in range(LAYERS)
        for key, value in layer.items()
    }
    safetensors.numpy.save_file(tensors, source / "model.safetensors", {"format": "pt"})
    (source / "config.json").write_text(json.dumps({"quantization_config": config}))

    flags = ["--dequantize", "--dtype", "bf16"]
    memory = peak_mib("convert", source, dense, *flags)
    script = Path(__file__).with_name("dequantize_peers.py")
    peer = ["env", f"PYTHONPATH={BUILD.parent / 'peers'}", sys.executable, script]
    return Row(
        f"{name}, in {memory:.0f} MiB",
        command(COMMAND, "convert", source, out, *flags),
        {LIBRARIES[scheme]: (command(*peer, scheme, source, out), 10)},
        command(COMMAND, "convert", dense, out),
        [out],
    )
