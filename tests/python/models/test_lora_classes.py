"""Adapters for models that are not named or tied as Llama is."""

import json
from pathlib import Path

import pytest
import torch
import transformers
from helpers import cli

from adapters import adapted
from tiny_models import TOKENS, llama, load_whole

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SIZES = {"vocab_size": 96, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
WIDE = SIZES | {"intermediate_size": 48}
PAIRED = {"vocab_size": 96, "d_model": 32, "pad_token_id": 0}
PAIRED |= {
    f"{side}_{key}": size
    for side in ("encoder", "decoder")
    for key, size in {"layers": 1, "attention_heads": 2, "ffn_dim": 48}.items()
}
TEXT = {"input_ids": TOKENS}
BOTH = TEXT | {"decoder_input_ids": TOKENS}
IMAGE = {"pixel_values": torch.linspace(0, 1, 192).reshape(1, 3, 8, 8)}


def make(name, settings):
    kind = getattr(transformers, name)
    return kind(kind.config_class(**settings)).eval()


def assert_gives_the_same(kind, unmerged, inputs):
    cli("convert", "base", "out", "--lora", "adapter")
    with torch.no_grad():
        torch.testing.assert_close(
            load_whole(kind, "out")(**inputs)[0], unmerged(**inputs)[0], atol=5e-5, rtol=0
        )


@pytest.mark.parametrize(
    ("name", "sizes", "settings", "inputs"),
    [
        ("GPT2DoubleHeadsModel", SIZES, {"target_modules": ["wte"]}, TEXT),
        ("OpenAIGPTLMHeadModel", SIZES, {"target_modules": ["tokens_embed", "c_attn"]}, TEXT),
        ("BioGptForCausalLM", WIDE, {"target_modules": ["embed_tokens"]}, TEXT),
        ("GPTNeoXForCausalLM", WIDE, {"tokens": 101}, TEXT),
        (
            "BartForConditionalGeneration",
            PAIRED,
            {"target_modules": ["q_proj"], "tokens": 101},
            BOTH,
        ),
        ("BertForMaskedLM", WIDE, {"target_modules": ["query"], "bias": "all"}, TEXT),
        ("ViTForImageClassification", WIDE | {"image_size": 8, "patch_size": 4}, {}, IMAGE),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_merged_model_gives_the_unmerged_ones_output(name, sizes, settings, inputs):
    base = make(name, sizes)
    base.save_pretrained("base")
    assert_gives_the_same(type(base), adapted(base, **settings), inputs)


def test_only_conv1d_layers_are_transposed():
    parts = transformers.BertConfig(**WIDE), transformers.GPT2Config(**SIZES)
    base = transformers.EncoderDecoderModel(
        transformers.EncoderDecoderConfig.from_encoder_decoder_configs(*parts)
    ).eval()
    base.save_pretrained("base")
    assert_gives_the_same(type(base), adapted(base, target_modules=["query", "c_attn"]), BOTH)


def test_a_base_that_was_saved_without_its_tied_head():
    base = llama(tie_word_embeddings=True)
    base.model.save_pretrained("base")
    assert_gives_the_same(type(base), adapted(base, target_modules=["embed_tokens"]), TEXT)


def test_berts_head_is_not_untied():
    base = make("BertLMHeadModel", WIDE | {"is_decoder": True})
    base.save_pretrained("base")
    adapted(base, target_modules=["word_embeddings"])
    assert "can be untied" in cli("convert", "base", "out", "--lora", "adapter", status=2).stderr


def test_a_classifiers_adapter_needs_a_classifier():
    llama().save_pretrained("base")
    adapted(make("LlamaForSequenceClassification", llama().config.to_dict()), task_type="SEQ_CLS")
    assert (
        "load it as a classifier"
        in cli("convert", "base", "out", "--lora", "adapter", status=2).stderr
    )


def test_a_frozen_copy_that_overwrites_another_models_head_is_warned_of():
    base = llama()
    base.save_pretrained("base")
    adapted(base, target_modules=["lm_head"])
    assert cli("convert", "base", "same", "--lora", "adapter").stderr == ""
    base.lm_head.weight.data += 1
    base.save_pretrained("base")
    assert (
        "lm_head.base_layer.weight" in cli("convert", "base", "other", "--lora", "adapter").stderr
    )


def test_a_template_in_the_bases_tokenizer_config_stays():
    llama().save_pretrained("base")
    adapted(llama())
    Path("base/tokenizer_config.json").write_text(json.dumps({"chat_template": "{{ messages }}"}))
    Path("adapter/tokenizer_config.json").write_text("{}")
    cli("convert", "base", "out", "--lora", "adapter")
    assert Path("out/chat_template.jinja").read_text() == "{{ messages }}"


@pytest.mark.parametrize("order", [1, -1])
def test_a_tied_model_blends_with_an_untied_one(order):
    models = {"tied": llama(tie_word_embeddings=True), "untied": llama()}
    for name, model in models.items():
        model.save_pretrained(name)
    cli("blend", *list(models)[::order], "out")
    mean = sum(model.lm_head.weight for model in models.values()) / 2
    torch.testing.assert_close(
        load_whole(transformers.LlamaForCausalLM, "out").lm_head.weight, mean
    )


def test_adapters_blend_only_if_their_scales_agree():
    for folder, alpha in {"a": 8, "bb": 8, "ccc": 64}.items():
        adapted(llama(), folder, lora_alpha=alpha)
    assert "one by one" in cli("blend", "a", "bb", "mean").stderr
    assert "another scale" in cli("blend", "a", "ccc", "out", status=2).stderr
