"""Rows that make a quantized GGUF of a Llama folder, beside llama.cpp's converter and quantizer."""

import shutil
import sys
from pathlib import Path

import torch
import transformers
from harness import Row, command, limit
from helpers import COMMAND, peak_mib

import llama_cpp
from tiny_families import SMOL

QUANTIZE = llama_cpp.HOME / "bin/llama-quantize"


def llama_folder(layers: int) -> Path:
    """It has 50 M weights in its embedding, and 15.2 M in each layer."""
    folder = Path(f"llama-{layers}")
    if not folder.exists():
        folder.mkdir()
        config = transformers.LlamaConfig(
            vocab_size=SMOL(folder),
            hidden_size=1024,
            intermediate_size=4096,
            num_hidden_layers=layers,
            num_attention_heads=16,
            num_key_value_heads=4,
            tie_word_embeddings=True,
        )
        transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(
            folder
        )
    return folder


def making_gguf(recipe: str, name: str) -> Row:
    source, dense, out, between = (
        llama_folder(13),
        Path("dense.gguf"),
        Path("out.gguf"),
        Path("between.gguf"),
    )
    command(COMMAND, "convert", source, dense, "--force")()
    convert = command(sys.executable, llama_cpp.CONVERTER, source, "--outfile", between)
    quantize = command(QUANTIZE, between, out, recipe)
    memory = [
        f"{peak_mib('convert', folder, out, '--quantize', recipe, '--force'):.0f}"
        for folder in (source, llama_folder(62))
    ]
    shutil.rmtree(llama_folder(62))
    return Row(
        f"{name}, in {memory[0]} MiB ({memory[1]} MiB for 1 B)",
        command(COMMAND, "convert", source, out, "--quantize", recipe),
        {
            "llama.cpp's two steps": (lambda: (convert(), quantize()), 10),
            "llama-quantize": (command(QUANTIZE, dense, out, recipe), 6),
        },
        limit("copy", dense, out, 3),
        [out, between],
    )
