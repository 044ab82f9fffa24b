"""`--lora` with single files for diffusion models. The oracle is diffusers' `fuse_lora`."""

import os

import diffusers
import peft
import pytest
import torch
import transformers
from diffusers.loaders.single_file_utils import convert_ldm_unet_checkpoint
from helpers import cli
from safetensors.torch import load_file, save_file

from adapters import assert_close

pytestmark = pytest.mark.filterwarnings("ignore")
PREFIXES = {"unet": "lora_unet_", "text_encoder": "lora_te_"}


def pipeline(layers=2):
    torch.manual_seed(0)
    unet = diffusers.UNet2DConditionModel(
        block_out_channels=(8, 16),
        layers_per_block=layers,
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
        cross_attention_dim=16,
        attention_head_dim=2,
        norm_num_groups=4,
    )
    text = transformers.CLIPTextConfig(
        vocab_size=50,
        hidden_size=16,
        intermediate_size=24,
        num_hidden_layers=2,
        num_attention_heads=2,
    )
    return diffusers.StableDiffusionPipeline(
        vae=diffusers.AutoencoderKL(block_out_channels=(8,), norm_num_groups=4),
        text_encoder=transformers.CLIPTextModel(text),
        tokenizer=None,
        unet=unet,
        scheduler=diffusers.DDIMScheduler(),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )


def kohya_layer(key, weight, rank=2):
    """Its tensors, and what they add at strength 1."""
    down = torch.randn(rank, *weight.shape[1:]) * 0.1
    up = torch.randn(weight.shape[0], rank, *[1] * (weight.dim() - 2)) * 0.1
    key = key.replace(".", "_")
    tensors = {
        f"{key}.lora_down.weight": down,
        f"{key}.lora_up.weight": up,
        f"{key}.alpha": torch.tensor(3.0),
    }
    return tensors, 3 / rank * (up.flatten(1) @ down.flatten(1)).reshape(weight.shape)


def assert_fuses_as_diffusers(pipe, file, strength):
    cli("convert", "base", "out", "--lora", f"{file}:{strength}")
    before = pipe.unet.state_dict()[
        "mid_block.attentions.0.transformer_blocks.0.attn1.to_q.weight"
    ].clone()
    pipe.load_lora_weights(".", weight_name=file)
    pipe.fuse_lora(lora_scale=strength)
    pipe.unload_lora_weights()
    assert not torch.equal(
        before, pipe.unet.mid_block.attentions[0].transformer_blocks[0].attn1.to_q.weight
    )
    ours = type(pipe).from_pretrained("out", tokenizer=None)
    for name in ("unet", "text_encoder", "vae"):
        assert_close(getattr(ours, name).state_dict(), getattr(pipe, name).state_dict())


def test_kohyas_naming_on_a_pipeline():
    pipe = pipeline()
    pipe.save_pretrained("base")
    tensors = {}
    for component, prefix in PREFIXES.items():
        for name, module in getattr(pipe, component).named_modules():
            is_layer = isinstance(module, torch.nn.Linear | torch.nn.Conv2d)
            if is_layer and any(part in name for part in ("attentions", "resnets", "layers")):
                inner = (
                    "" if component == "unet" or name.startswith("text_model") else "text_model."
                )
                tensors |= kohya_layer(prefix + inner + name, module.weight)[0]
    save_file(tensors, "style.safetensors")
    assert_fuses_as_diffusers(pipe, "style.safetensors", 0.8)


@pytest.mark.parametrize("has_settings", [False, True])
def test_diffusers_naming_on_a_pipeline(has_settings):
    pipeline().save_pretrained("base")
    trained = pipeline()
    targets = {"unet": ["to_q", "to_out.0", "conv1"], "text_encoder": ["q_proj", "fc1"]}
    parts = {}
    for component, modules in targets.items():
        config = peft.LoraConfig(r=2, lora_alpha=5, target_modules=modules, init_lora_weights=False)
        getattr(trained, component).add_adapter(config)
        parts[f"{component}_lora_layers"] = peft.get_peft_model_state_dict(
            getattr(trained, component)
        )
        if has_settings:
            parts[f"{component}_lora_adapter_metadata"] = config.to_dict()
    trained.save_lora_weights(".", weight_name="style.safetensors", **parts)
    assert_fuses_as_diffusers(pipeline(), "style.safetensors", 0.5)


def original_unet(layers):
    """The names of a single-file checkpoint for the UNet above, each with its name in diffusers."""
    resnet = [
        "in_layers.0",
        "in_layers.2",
        "emb_layers.1",
        "out_layers.0",
        "out_layers.3",
        "skip_connection",
    ]
    modules = ["time_embed.0", "time_embed.2", "input_blocks.0.0", "out.0", "out.2"]
    modules += [f"input_blocks.{layers + 1}.0.op", f"output_blocks.{layers}.1.conv"]
    blocks = [
        "middle_block.0",
        "middle_block.2",
        *(f"output_blocks.{i}.0" for i in range(2 * layers + 2)),
    ]
    blocks += [f"input_blocks.{i}.0" for i in range(1, 2 * layers + 2) if i != layers + 1]
    modules += [f"{block}.{part}" for block in blocks for part in resnet]
    attentions = ["middle_block.1", *(f"input_blocks.{i + 1}.1" for i in range(layers))]
    attentions += [f"output_blocks.{i}.1" for i in range(layers + 1, 2 * layers + 2)]
    modules += [
        f"{block}.{part}"
        for block in attentions
        for part in ("proj_in", "transformer_blocks.0.attn1.to_q")
    ]
    names = [
        f"model.diffusion_model.{module}.{end}" for module in modules for end in ("weight", "bias")
    ]
    unet = pipeline(layers).unet
    pairs = convert_ldm_unet_checkpoint({name: name for name in names}, dict(unet.config))
    weights = unet.state_dict()
    return {
        old: new for new, old in pairs.items() if new in weights and weights[new].dim() > 1
    }, weights


@pytest.mark.parametrize("layers", [1, 2])
@pytest.mark.parametrize("base_is_original", [False, True])
@pytest.mark.parametrize("adapter_is_original", [False, True])
def test_either_naming_of_a_unet_merges_into_either(layers, base_is_original, adapter_is_original):
    names, weights = original_unet(layers)
    assert len(names) > 40
    adapter, base, want = {}, {}, {}
    for old, new in names.items():
        module = (
            old.removeprefix("model.diffusion_model.") if adapter_is_original else new
        ).removesuffix(".weight")
        tensors, delta = kohya_layer("lora_unet_" + module, weights[new])
        adapter |= tensors
        stored = old if base_is_original else new
        base[stored], want[stored] = weights[new], weights[new] + delta
    save_file(adapter, "style.safetensors")
    save_file(base, "base.safetensors")
    cli("convert", "base.safetensors", "out.safetensors", "--lora", "style.safetensors")
    assert_close(load_file("out.safetensors"), want)


def test_sdxls_two_text_encoders_in_one_file():
    first = (
        "conditioner.embedders.0.transformer.text_model.encoder.layers.0.self_attn.k_proj.weight"
    )
    second = "conditioner.embedders.1.model.transformer.resblocks.0."
    base = {
        first: torch.randn(8, 8),
        second + "attn.in_proj_weight": torch.randn(24, 8),
        second + "mlp.c_fc.weight": torch.randn(12, 8),
    }
    save_file(base, "base.safetensors")
    adapter = {}
    for encoder, module, rows in (
        (1, "self_attn.k_proj", base[first]),
        (2, "self_attn.k_proj", base[second + "attn.in_proj_weight"][8:16]),
        (2, "self_attn.v_proj", base[second + "attn.in_proj_weight"][16:]),
        (2, "mlp.fc1", base[second + "mlp.c_fc.weight"]),
    ):
        tensors, delta = kohya_layer(f"lora_te{encoder}_text_model.encoder.layers.0.{module}", rows)
        adapter |= tensors
        rows.add_(delta)
    save_file(adapter, "style.safetensors")
    cli("convert", "base.safetensors", "out.safetensors", "--lora", "style.safetensors")
    assert_close(load_file("out.safetensors"), base)


def test_layers_for_a_component_that_is_not_there_are_an_error():
    pipe = pipeline()
    pipe.unet.save_pretrained("unet")
    tensors = kohya_layer("lora_unet_conv_in", pipe.unet.conv_in.weight)[0]
    tensors |= kohya_layer("lora_te_text_model.encoder.layers.0.mlp.fc1", torch.ones(24, 16))[0]
    save_file(tensors, "style.safetensors")
    message = cli("convert", "unet", "out", "--lora", "style.safetensors", status=2).stderr
    assert "3 of the adapter's 6 tensors" in message
    assert "lora_te_text_model_encoder_layers_0_mlp_fc1" in message
    assert not os.path.exists("out")
