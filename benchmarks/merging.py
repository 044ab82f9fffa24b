"""Rows that merge an adapter into a Llama folder of 1 GiB in bfloat16, and blend three such."""

import sys
from pathlib import Path

import torch
import transformers
from harness import Row, Seconds, command, limit
from helpers import COMMAND, peak_mib

from adapters import adapted
from to_gguf import llama_folder

WITH_PEFT = """
import sys, peft, transformers
base, adapter, out = sys.argv[1:]
model = transformers.AutoModelForCausalLM.from_pretrained(base, dtype="bfloat16")
peft.PeftModel.from_pretrained(model, adapter).merge_and_unload().save_pretrained(out)
"""
WITH_TORCH = """
import os, sys, safetensors.torch
*sources, out = sys.argv[1:]
models = [safetensors.torch.load_file(f"{source}/model.safetensors") for source in sources]
mean = {
    name: (sum(model[name].float() for model in models) / len(models)).to(first.dtype)
    for name, first in models[0].items()
}
os.mkdir(out)
safetensors.torch.save_file(mean, f"{out}/model.safetensors")
"""


def merging_adapter(name: str) -> Row:
    base, out = llama_folder(32), Path("out")
    adapted(transformers.AutoModelForCausalLM.from_pretrained(base, dtype=torch.bfloat16), r=16)
    arguments = ["convert", base, out, "--lora", "adapter"]
    return Row(
        f"{name}, in {peak_mib(*arguments, '--force'):.0f} MiB",
        command(COMMAND, *arguments),
        {"peft": (command(sys.executable, "-c", WITH_PEFT, base, "adapter", out), 10)},
        limit("copy", base / "model.safetensors", out, 1),
        [out],
    )


def blending(name: str) -> Row:
    first, out = llama_folder(32), Path("out")
    sources = [first, Path("second"), Path("third")]
    for i, source in enumerate(sources[1:]):
        adapted(
            transformers.AutoModelForCausalLM.from_pretrained(first, dtype=torch.bfloat16), r=1 + i
        )
        command(COMMAND, "convert", first, source, "--lora", "adapter")()
    files = [source / "model.safetensors" for source in sources]
    steps = [*(limit("scan", file) for file in files), limit("write", out, files[0].stat().st_size)]
    return Row(
        f"{name}, in {peak_mib('blend', *sources, out, '--force'):.0f} MiB",
        command(COMMAND, "blend", *sources, out),
        {
            "torch": (command(sys.executable, "-c", WITH_TORCH, *sources, out), None),
            "bare reads, then a write": (lambda: Seconds(sum(step() for step in steps)), 0.77),
        },
        limit("join", out, *files),
        [out],
    )
