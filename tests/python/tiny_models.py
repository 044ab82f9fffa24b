"""Tiny random models, and loading a folder as its library does."""

import json
from pathlib import Path

import torch
import transformers

TOKENS = torch.tensor([[3, 17, 4, 9, 21]])


def llama(width=64, dtype=torch.float32, **settings):
    torch.manual_seed(0)
    sizes = {"vocab_size": 96, "hidden_size": width, "intermediate_size": 2 * width}
    sizes |= {"num_hidden_layers": 2, "num_attention_heads": 2, "num_key_value_heads": 2}
    return (
        transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes | settings)).to(dtype).eval()
    )


def load_whole(kind, folder, **options):
    """Loads it with no missing, unexpected or mismatched key."""
    model, report = kind.from_pretrained(folder, output_loading_info=True, **options)
    assert {name: keys for name, keys in report.items() if keys} == {}
    return model.eval()


def logits(model, **inputs):
    with torch.no_grad():
        return model(input_ids=TOKENS, **inputs).logits


def config_of(folder, name="config.json"):
    return json.loads(Path(folder, name).read_text())


def files_in(folder):
    return sorted(str(p.relative_to(folder)) for p in Path(folder).rglob("*") if p.is_file())
