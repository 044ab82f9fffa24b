"""LoRA adapters as PEFT saves them."""

import copy

import peft
import torch
from safetensors.torch import load_file, save_file


def adapted(base, folder="adapter", tokens=None, **settings):
    """Saves an adapter whose every trainable value has moved, and returns the unmerged model."""
    torch.manual_seed(len(folder))
    model = copy.deepcopy(base)
    if tokens:
        model.resize_token_embeddings(tokens, mean_resizing=False)
    settings = {"r": 4, "lora_alpha": 6, "target_modules": "all-linear"} | settings
    model = peft.get_peft_model(model, peft.LoraConfig(**settings))
    for weight in model.parameters():
        if weight.requires_grad:
            weight.data += torch.randn(weight.shape) * 0.05
    model.save_pretrained(folder, **{"save_embedding_layers": True} if tokens else {})
    return model.eval()


def rewrite(folder, change):
    """Replaces the adapter's tensors by what `change` makes of them."""
    path = f"{folder}/adapter_model.safetensors"
    tensors = change({name: value.clone() for name, value in load_file(path).items()})
    save_file({name: value.contiguous() for name, value in tensors.items()}, path)


def assert_close(got, want, tolerance=1e-6):
    assert got.keys() == want.keys()
    for name in want:
        torch.testing.assert_close(got[name], want[name], atol=tolerance, rtol=0, msg=name)
