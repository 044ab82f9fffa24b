"""What `convert` writes from a model folder loads in the library that it is for."""

import os
from pathlib import Path

import diffusers
import huggingface_hub
import peft
import pytest
import safetensors.torch
import sentence_transformers
import torch
import transformers
from helpers import cli

from tiny_models import TOKENS, config_of, files_in, llama, load_whole, logits

pytestmark = pytest.mark.heavy


def published(name):
    patterns = ["*.json", "*.txt", "*.md", "model.safetensors"]
    return huggingface_hub.snapshot_download(name, allow_patterns=patterns)


def test_a_published_model_from_the_cache_is_cast_and_sharded(whisper):
    cli("convert", whisper, "out", "--dtype", "bf16", "--max-shard-size", "50MB")
    kind = transformers.WhisperForConditionalGeneration
    ours, theirs = load_whole(kind, "out"), kind.from_pretrained(whisper, dtype=torch.bfloat16)
    assert ours.dtype == torch.bfloat16
    inputs = {"input_features": torch.ones(1, 80, 3000).bfloat16(), "decoder_input_ids": TOKENS}
    with torch.no_grad():
        assert torch.equal(ours(**inputs).logits, theirs(**inputs).logits)
    assert ours.generation_config.to_dict() == theirs.generation_config.to_dict()
    transformers.AutoProcessor.from_pretrained("out")


def test_a_published_model_converts_straight_from_the_hub(monkeypatch):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    want = sentence_transformers.SentenceTransformer(published(name)).encode("a tensor")
    monkeypatch.setenv("HF_HUB_CACHE", "nowhere")
    cli("convert", f"hf://{name}", "out")
    assert (sentence_transformers.SentenceTransformer("out").encode("a tensor") == want).all()


def test_sentence_transformers_keeps_its_modules():
    model = sentence_transformers.SentenceTransformer(
        published("sentence-transformers/all-MiniLM-L6-v2")
    )
    model.append(sentence_transformers.models.Dense(384, 8))
    model.save("m", create_model_card=False)
    dense = next(Path("m").glob("*_Dense"))
    torch.save(
        safetensors.torch.load_file(dense / "model.safetensors"), dense / "pytorch_model.bin"
    )
    os.remove(dense / "model.safetensors")
    cli("convert", "m", "out", "--max-shard-size", "50MB")
    assert files_in(Path("out", dense.name)) == ["config.json", "model.safetensors"]
    got = sentence_transformers.SentenceTransformer("out").encode("a tensor")
    assert (got == model.eval().encode("a tensor")).all()


SMALL = {"vocab_size": 96, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
TIED = {
    "llama": lambda: llama(tie_word_embeddings=True),
    "untied": llama,
    "gpt2": lambda: transformers.GPT2LMHeadModel(transformers.GPT2Config(**SMALL)),
    "bert": lambda: transformers.BertForMaskedLM(transformers.BertConfig(**SMALL)),
    "roberta": lambda: transformers.RobertaForMaskedLM(transformers.RobertaConfig(**SMALL)),
    "t5": lambda: transformers.T5ForConditionalGeneration(transformers.T5Config(**SMALL)),
    "bart": lambda: transformers.BartForConditionalGeneration(
        transformers.BartConfig(**SMALL, decoder_layers=1, decoder_attention_heads=2)
    ),
}


@pytest.mark.parametrize("family", TIED)
def test_a_bin_folder_gets_the_tensors_that_save_pretrained_stores(family):
    model = TIED[family]().eval()
    model.save_pretrained("m")
    want = safetensors.torch.load_file("m/model.safetensors")
    os.remove("m/model.safetensors")
    torch.save(model.state_dict(), "m/pytorch_model.bin")
    assert cli("convert", "m", "out").stderr == ""
    assert sorted(safetensors.torch.load_file("out/model.safetensors")) == sorted(want)
    inputs = {"decoder_input_ids": TOKENS} if model.config.is_encoder_decoder else {}
    assert torch.equal(logits(load_whole(type(model), "out"), **inputs), logits(model, **inputs))


def test_a_folder_of_torch_shards_loads():
    llama().save_pretrained("m")
    assert cli("convert", "m", "out", "--format", "torch", "--max-shard-size", "200KB").stderr == ""
    assert "pytorch_model.bin.index.json" in os.listdir("out")
    assert torch.equal(logits(load_whole(transformers.LlamaForCausalLM, "out")), logits(llama()))


def test_bare_weights_become_a_model_with_anothers_config():
    llama().save_pretrained("base")
    tuned = llama(dtype=torch.bfloat16)
    torch.nn.init.normal_(tuned.lm_head.weight)
    torch.save({f"module.{name}": w for name, w in tuned.state_dict().items()}, "tuned.pt")
    cli("convert", "tuned.pt", "Tuned-0.5B", "--config-from", "base", "--rename", r"^module\.=")
    assert config_of("Tuned-0.5B") == config_of("base") | {"dtype": "bfloat16"}
    loaded = load_whole(transformers.LlamaForCausalLM, "Tuned-0.5B")
    assert all(torch.equal(w, tuned.state_dict()[name]) for name, w in loaded.state_dict().items())


def test_an_adapter_loads_in_peft():
    settings = peft.LoraConfig(r=2, target_modules=["q_proj"], init_lora_weights=False)
    model = peft.get_peft_model(llama(), settings).eval()
    model.save_pretrained("m", safe_serialization=False)
    cli("convert", "m", "out")
    assert files_in("out") == ["README.md", "adapter_config.json", "adapter_model.safetensors"]
    assert torch.equal(logits(peft.PeftModel.from_pretrained(llama(), "out")), logits(model))
    errors = cli("convert", "m", "split", "--max-shard-size", "600", status=2).stderr
    assert "does not load shards" in errors


@pytest.mark.parametrize("saved", [{"variant": "fp16"}, {"safe_serialization": False}])
def test_a_pipeline_loads_in_diffusers(saved):
    torch.manual_seed(0)
    blocks = {"down_block_types": ["DownBlock2D"], "up_block_types": ["UpBlock2D"]}
    unet = diffusers.UNet2DModel(8, block_out_channels=[32], layers_per_block=1, **blocks)
    pipeline = diffusers.LDMPipeline(diffusers.VQModel(), unet, diffusers.DDIMScheduler())
    pipeline.save_pretrained("m", max_shard_size="300KB", **saved)
    safetensors.torch.save_file(unet.state_dict(), "m/all-in-one.safetensors")
    cli("convert", "m", "out", "--max-shard-size", "500KB")
    assert "all-in-one.safetensors" not in os.listdir("out")
    load_whole(diffusers.UNet2DModel, "out/unet")
    load_whole(diffusers.VQModel, "out/vqvae")

    def image(each):
        seeded = torch.Generator().manual_seed(0)
        return each(generator=seeded, num_inference_steps=2, output_type="np").images

    assert (image(diffusers.DiffusionPipeline.from_pretrained("out")) == image(pipeline)).all()


def test_a_timm_model_stays_one_file():
    source = published("timm/resnet18.a1_in1k")
    cli("convert", source, "out", "--dtype", "f16")
    assert Path("out/config.json").read_bytes() == Path(source, "config.json").read_bytes()
    assert "model.safetensors" in os.listdir("out")
    assert (
        "does not load" in cli("convert", source, "s", "--max-shard-size", "9MB", status=2).stderr
    )
