"""compressed-tensors' own library is the reference, for reading its schemes and for writing FP8."""

import os

import pytest
import safetensors.torch
import torch
import transformers
from compressed_tensors.compressors import ModelCompressor
from compressed_tensors.quantization import QuantizationConfig, apply_quantization_config
from compressed_tensors.quantization.utils import calculate_qparams
from helpers import assert_same_torch, cli

import tenfold
from tiny_models import config_of, llama, load_whole, logits

pytestmark = pytest.mark.heavy


def compress(model, settings, folder):
    """Quantizes to each block's range, as a tool without calibration does."""
    apply_quantization_config(model, QuantizationConfig(config_groups=settings, ignore=["lm_head"]))
    for layer in model.modules():
        if not hasattr(layer, "weight_scale"):
            continue
        scheme, (rows, columns) = layer.quantization_scheme.weights, layer.weight.shape
        down, across = scheme.block_structure or (1, scheme.group_size or columns)
        padded = torch.nn.functional.pad(layer.weight.data, (0, 0, 0, -rows % down))
        tiles = padded.reshape(-1, down, columns // across, across)
        scale, zero = calculate_qparams(tiles.amin((1, 3)), tiles.amax((1, 3)), scheme)
        layer.weight_scale.data.copy_(scale)
        if hasattr(layer, "weight_zero_point"):
            layer.weight_zero_point.data.copy_(zero)
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    model.save_pretrained(folder)
    compressor.update_config(folder)
    return compressor


def weights(targets="Linear", **arguments):
    return {"targets": [targets], "weights": arguments}


@pytest.mark.parametrize(
    "groups",
    [
        [weights(num_bits=4, group_size=32)],
        [weights(num_bits=3, group_size=32, symmetric=False)],
        [weights(num_bits=8, strategy="channel")],
        [weights(num_bits=8, type="float", strategy="block", block_structure=[48, 32])],
        [
            weights("re:.*mlp.*proj", num_bits=4, group_size=32),
            weights("re:.*attn.*proj", num_bits=8, group_size=16),
        ],
    ],
)
def test_its_schemes_are_read(groups):
    model = llama()
    compressor = compress(model, {f"group_{i}": each for i, each in enumerate(groups)}, "m")
    compressor.decompress_model(model)
    want = {name: w for name, w in model.state_dict().items() if name.endswith(".weight")}
    got = tenfold.load("m", "torch", dequantize=True)
    assert sorted(got) == sorted(want)
    assert all(torch.equal(got[name], want[name]) for name in want)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
@pytest.mark.parametrize("scheme", ["fp8_dynamic", "fp8_block"])
def test_fp8_has_its_codes_and_scales_and_runs(scheme, dtype):
    model = llama(256, dtype, tie_word_embeddings=True)
    model.model.layers[0].mlp.up_proj.weight.data[:128] = 0
    model.model.layers[1].mlp.up_proj.weight.data[:128] *= 1e-4
    model.save_pretrained("m")
    dense = logits(model)
    assert cli("convert", "m", "out", "--quantize", scheme).stderr == ""
    compress(model, {scheme.upper(): ["Linear"]}, "theirs")
    assert_same_torch(
        *(safetensors.torch.load_file(f"{f}/model.safetensors") for f in ("out", "theirs"))
    )
    ours, theirs = (load_whole(transformers.LlamaForCausalLM, f) for f in ("out", "theirs"))
    assert torch.equal(logits(ours), logits(theirs))
    assert torch.cosine_similarity(logits(ours).flatten(), dense.flatten(), 0) > 0.98


def test_layers_that_a_server_fuses_are_quantized_together_or_not_at_all():
    llama(128, num_key_value_heads=1).save_pretrained("m")  # k_proj has 64 rows.
    kept = "*1.mlp.up_proj.weight=keep"
    done = cli("convert", "m", "out", "--quantize", "fp8_block", "--tensor-type", kept)
    assert "not quantized" in done.stderr
    dense = [f"{n}.self_attn.{x}_proj" for n in "01" for x in "qkv"]
    dense += ["1.mlp.gate_proj", "1.mlp.up_proj"]
    ignored = {"lm_head", "model.embed_tokens", *(f"model.layers.{name}" for name in dense)}
    assert set(config_of("out")["quantization_config"]["ignore"]) == ignored
    assert logits(load_whole(transformers.LlamaForCausalLM, "out")).isfinite().all()


def test_routers_stay_dense():
    sizes = {"vocab_size": 96, "hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    sizes |= {"num_key_value_heads": 2, "moe_intermediate_size": 32, "num_experts": 2}
    config = transformers.Qwen3MoeConfig(**sizes, num_experts_per_tok=1)
    transformers.Qwen3MoeForCausalLM(config).save_pretrained("m")
    cli("convert", "m", "out", "--quantize", "fp8_dynamic")
    archive = tenfold.open("out")
    assert archive["model.layers.0.mlp.gate.weight"].dtype == "float32"
    assert archive["model.layers.0.mlp.experts.1.up_proj.weight"].dtype == "float8_e4m3fn"
    assert "model.layers.0.mlp.gate" in config_of("out")["quantization_config"]["ignore"]


def test_what_cannot_be_quantized_is_refused():
    model = llama(32)
    model.save_pretrained("m")
    errors = cli("convert", "m", "out", "--quantize", "fp8_block", status=2).stderr
    assert "do not fill blocks of 128" in errors
    cli("convert", "m", "fp8", "--quantize", "fp8_dynamic")
    errors = cli("convert", "fp8", "out", "--quantize", "fp8_dynamic", status=2).stderr
    assert "pass --dequantize too" in errors
    cli("convert", "fp8", "again", "--quantize", "fp8_dynamic", "--dequantize")
    assert config_of("again") == config_of("fp8")
    model.model.layers[1].mlp.up_proj.weight.data[1, 2] = torch.nan
    model.save_pretrained("m")
    errors = cli("convert", "m", "out", "--quantize", "fp8_dynamic", status=2).stderr
    assert "layers.1.mlp.up_proj.weight" in errors
    assert "element 34 (nan)" in errors
    assert sorted(os.listdir()) == ["again", "fp8", "m"]
