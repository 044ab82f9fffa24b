"""`--lora` with PEFT's adapters. The oracles are the unmerged model, and `merge_and_unload`."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import peft
import pytest
import safetensors.numpy
import torch
import transformers
from helpers import cli, cli_json, peak_mib
from safetensors.torch import load_file, save_file

import packers
import tenfold
from adapters import adapted, assert_close, rewrite
from tiny_families import edit_json
from tiny_models import config_of, files_in, llama, load_whole, logits

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
Q = "base_model.model.model.layers.0.self_attn.q_proj"


def tiny(model_type, **settings):
    torch.manual_seed(0)
    sizes = {"vocab_size": 96, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    if model_type != "gpt2":
        sizes |= {"intermediate_size": 48, "num_key_value_heads": 2, "head_dim": 16}
    config = transformers.AutoConfig.for_model(model_type, **sizes | settings)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def tied():
    return llama(tie_word_embeddings=True)


def mixtral(**settings):
    return tiny("mixtral", num_local_experts=3, **settings)


def qwen3_moe():
    return tiny("qwen3_moe", num_experts=3, num_experts_per_tok=2, moe_intermediate_size=16)


def gpt_oss():
    return tiny("gpt_oss", num_local_experts=3, num_experts_per_tok=2, intermediate_size=32)


def assert_merges(base, unmerged, equals_peft=True):
    cli("convert", "base", "out", "--lora", "adapter")
    ours = load_whole(type(base), "out")
    want = logits(unmerged)
    torch.testing.assert_close(logits(ours), want, atol=2e-5, rtol=0)
    assert (want[..., :96] - logits(base)).abs().max() > 1e-3
    if equals_peft:
        assert_close(ours.state_dict(), unmerged.merge_and_unload().state_dict())
    return ours


BOTH = ["mlp.experts.gate_up_proj", "mlp.experts.down_proj"]
CASES = {
    "plain": (llama, {}),
    "rslora": (llama, {"use_rslora": True}),
    "patterns": (
        llama,
        {
            "rank_pattern": {"q_proj": 2, r"^model\.layers\.1\.mlp\..*": 7},
            "alpha_pattern": {"layers.0.self_attn.v_proj": 1.5, "v_proj": 20},
        },
    ),
    "dora": (llama, {"use_dora": True}),
    "bias": (lambda: llama(attention_bias=True, mlp_bias=True), {"lora_bias": True}),
    "trained biases": (lambda: llama(attention_bias=True), {"bias": "all"}),
    "embedding": (llama, {"target_modules": ["embed_tokens", "lm_head"]}),
    "embedding dora": (llama, {"target_modules": ["embed_tokens"], "use_dora": True}),
    "saved modules": (llama, {"modules_to_save": ["lm_head", "input_layernorm"]}),
    "grown": (llama, {"tokens": 101, "target_modules": ["embed_tokens", "lm_head", "q_proj"]}),
    "grown and tied": (tied, {"tokens": 101}),
    "gpt2": (lambda: tiny("gpt2"), {}),
    "gpt2 square": (lambda: tiny("gpt2"), {"target_modules": ["attn.c_proj"]}),
    "gpt2 dora": (lambda: tiny("gpt2"), {"use_dora": True}),
    "experts": (mixtral, {"target_modules": ["q_proj"], "target_parameters": BOTH}),
    "experts' gate": (mixtral, {"target_modules": [], "target_parameters": BOTH[:1]}),
    "experts' down": (qwen3_moe, {"target_modules": [], "target_parameters": BOTH[1:]}),
    "experts by module": (mixtral, {"target_modules": ["w1", "w2", "w3", "gate"]}),
    "square experts": (
        qwen3_moe,
        {
            "target_modules": [],
            "target_parameters": BOTH,
            "rank_pattern": {"gate_up_proj": 2},
            "alpha_pattern": {"experts.down_proj": 3},
        },
    ),
    "gpt-oss": (gpt_oss, {"target_modules": [], "target_parameters": BOTH}),
}


@pytest.mark.parametrize("case", CASES)
def test_a_merged_model_is_pefts(case):
    make, settings = CASES[case]
    base = make()
    base.save_pretrained("base")
    ours = assert_merges(base, adapted(base, **settings))
    assert ours.config.tie_word_embeddings == base.config.tie_word_embeddings


@pytest.mark.parametrize(
    "settings",
    [
        {"target_modules": ["embed_tokens"]},
        {"target_modules": ["lm_head"]},
        {"target_modules": ["embed_tokens", "lm_head"]},
        {"target_modules": ["embed_tokens"], "ensure_weight_tying": True},
        {"target_modules": ["embed_tokens"], "tokens": 101},
        {"modules_to_save": ["lm_head"]},
        {"modules_to_save": ["embed_tokens"]},
        {"modules_to_save": ["embed_tokens", "lm_head"], "tokens": 101},
    ],
    ids=str,
)
def test_a_tied_head_is_untied_when_the_sides_come_to_differ(settings):
    base = tied()
    base.save_pretrained("base")
    # merge_and_unload adds one side's delta to both.
    assert_merges(base, adapted(base, **settings), equals_peft=False)
    assert config_of("out")["tie_word_embeddings"] is False


def test_a_tied_head_that_is_trained_as_one_stays_tied():
    base = tied()
    base.save_pretrained("base")
    assert_merges(base, adapted(base, modules_to_save=["embed_tokens"], ensure_weight_tying=True))
    assert "lm_head.weight" not in load_file("out/model.safetensors")


def test_gpt2s_layers_are_transposed_though_its_head_leaves_the_flag_false():
    base = tiny("gpt2")
    base.transformer.save_pretrained("base")  # As on the Hub, the names have no prefix.
    edit_json("base/config.json", architectures=["GPT2LMHeadModel"])
    unmerged = adapted(base, target_modules=["attn.c_proj", "lm_head"])
    assert not config_of("adapter", "adapter_config.json")["fan_in_fan_out"]
    assert_merges(base, unmerged, equals_peft=False)


def test_an_encoder_decoder_is_not_untied():
    config = transformers.T5Config(vocab_size=96, d_model=16, d_ff=16, num_layers=1, num_heads=2)
    base = transformers.T5ForConditionalGeneration(config)
    base.save_pretrained("base")
    adapted(base, target_modules=["lm_head"])
    assert "can be untied" in refusal()


@pytest.mark.parametrize("use_dora", [False, True])
def test_convolutions(use_dora):
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 12], depths=[1, 1])
    base = transformers.ResNetModel(config).eval()
    base.save_pretrained("base")
    unmerged = adapted(base, target_modules=["convolution"], use_dora=use_dora)
    cli("convert", "base", "out", "--lora", "adapter")
    ours = load_whole(type(base), "out")
    image = torch.randn(1, 3, 32, 32)
    torch.testing.assert_close(ours(image)[0], unmerged(image)[0], atol=1e-4, rtol=1e-4)
    assert_close(ours.state_dict(), unmerged.merge_and_unload().state_dict())


def test_stacked_experts_in_the_base():
    base = mixtral()
    base.save_pretrained("base", save_original_format=False)
    assert "model.layers.0.mlp.experts.down_proj" in load_file("base/model.safetensors")
    assert_merges(base, adapted(base, target_modules=[], target_parameters=BOTH))


@pytest.mark.parametrize("make", [mixtral, qwen3_moe], ids=["oblong", "square"])
def test_experts_from_before_peft_0_19_are_transposed(make):
    base = make()
    base.save_pretrained("base")
    unmerged = adapted(base, target_modules=[], target_parameters=BOTH)

    def as_before(tensors):
        for name in [name for name in tensors if "lora_A" in name]:
            other = name.replace("lora_A", "lora_B")
            a, b = tensors[name].unflatten(0, (3, 4)), tensors[other].unflatten(1, (4, 3))
            tensors[name] = b.permute(2, 1, 0).flatten(0, 1)
            tensors[other] = a.permute(2, 1, 0).flatten(1, 2)
        return tensors

    rewrite("adapter", as_before)
    edit_json("adapter/adapter_config.json", peft_version="0.18.1")
    assert_merges(base, unmerged)


@pytest.fixture
def pair():
    """A base and an adapter on disk, and the unmerged model."""
    base = llama()
    base.save_pretrained("base")
    return adapted(base)


def merged(*flags, source="base"):
    cli("convert", source, "merged.safetensors", "--force", *flags)
    return load_file("merged.safetensors")


def refusal(*flags, adapter="adapter"):
    message = cli("convert", "base", "out", "--lora", adapter, *flags, status=2).stderr
    assert not os.path.exists("out")
    return message


def test_several_adapters_each_with_a_strength(pair):
    second = adapted(llama(), "second:one", target_modules=["q_proj"], r=3)
    base = llama().state_dict()
    a, b = (model.merge_and_unload().state_dict() for model in (pair, second))
    want = {k: v + 0.5 * (a[k] - v) - 2 * (b[k] - v) for k, v in base.items()}
    assert_close(merged("--lora", "adapter:0.5", "--lora", "second:one:-2"), want)
    assert_close(merged("--lora", "second:one"), b)
    tenfold.convert("base", "out", lora=["adapter:.5", (Path("second:one"), -2)])
    assert_close(load_file("out/model.safetensors"), want)


@pytest.mark.parametrize(
    "stored", ["language_model.model.", "model.language_model.", "", "module.model."]
)
@pytest.mark.parametrize("given", ["model.language_model.", "model."])
def test_prefixes_may_differ_and_the_adapters_name_goes(pair, stored, given):
    def respelled(name):
        return name.replace("model.layers", f"{given}layers").replace(".weight", ".default.weight")

    rewrite("adapter", lambda tensors: {respelled(k): v for k, v in tensors.items()})
    save_file(
        {k.replace("model.", stored): v for k, v in llama().state_dict().items()}, "w.safetensors"
    )
    want = {k.replace("model.", stored): v for k, v in pair.merge_and_unload().state_dict().items()}
    assert_close(merged("--lora", "adapter", source="w.safetensors"), want)


def test_a_name_that_could_be_two_weights_is_refused(pair):
    weights = llama().state_dict()
    save_file(
        {
            start + k: v.clone()
            for k, v in weights.items()
            for start in ("model.", "language_model.")
        },
        "base/model.safetensors",
    )
    assert "could be any of" in refusal()


def test_an_adapter_as_a_file_a_pickle_or_with_a_config_as_people_save_it(pair):
    want = merged("--lora", "adapter")
    pair.save_pretrained("pickled", safe_serialization=False)
    text = Path("adapter/adapter_config.json").read_text()
    Path("adapter/adapter_config.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    for adapter in ("adapter", "adapter/adapter_model.safetensors", "pickled"):
        assert_close(merged("--lora", adapter), want, 0)


def test_the_sum_is_rounded_once():
    llama(dtype=torch.bfloat16).save_pretrained("base")
    want = adapted(llama(dtype=torch.bfloat16).float()).merge_and_unload().state_dict()
    exact = merged("--lora", "adapter", "--dtype", "f32")
    assert_close(exact, want)
    for flags, dtype in ([], torch.bfloat16), (["--dtype", "f16"], torch.float16):
        assert_close(
            merged("--lora", "adapter", *flags), {k: v.to(dtype) for k, v in exact.items()}, 0
        )


@pytest.mark.parametrize("shape", [(1, 1), (7, 45), (8200, 24), (33, 70000)])
def test_any_shape_on_any_number_of_threads(shape):
    random = np.random.default_rng(0)
    w, b, a = (random.standard_normal(s, "f4") for s in (shape, (shape[0], 3), (3, shape[1])))
    safetensors.numpy.save_file({"x.weight": w}, "w.safetensors")
    safetensors.numpy.save_file({"x.lora_A.weight": a, "x.lora_B.weight": b}, "l.safetensors")
    # The steps of the kernel, none of them fused.
    want = w + sum(b[:, k, None] * a[k] for k in range(3)) * np.float32(0.5)
    for threads in (1, 3):
        got = merged("--lora", "l.safetensors:0.5", "--threads", threads, source="w.safetensors")
        np.testing.assert_array_equal(got["x.weight"], want)


def test_a_quantized_base_needs_dequantize():
    config, tensors, dense = packers.gptq((32, 64))
    os.mkdir("base")
    safetensors.numpy.save_file(tensors, "base/model.safetensors")
    Path("base/config.json").write_text(json.dumps({"quantization_config": config}))
    a, b = torch.randn(2, 64), torch.randn(32, 2)
    save_file({"layer.lora_A.weight": a, "layer.lora_B.weight": b}, "l.safetensors")
    assert "--dequantize" in refusal(adapter="l.safetensors")
    cli("convert", "base", "out", "--lora", "l.safetensors", "--dequantize")
    assert_close(
        load_file("out/model.safetensors"),
        {"layer.weight": torch.tensor(dense["layer.weight"]) + b @ a},
        1e-5,
    )
    assert "quantization_config" not in config_of("out")


def test_the_adapters_tokenizer_and_template_replace_the_bases(pair):
    for name in (
        "tokenizer.json",
        "tokenizer.model",
        "added_tokens.json",
        "chat_template.jinja",
        "LICENSE",
    ):
        Path("base", name).write_text("{}")
    Path("adapter/tokenizer.json").write_text('{"new": 1}')
    cli("convert", "base", "first", "--lora", "adapter")
    others = [
        "LICENSE",
        "config.json",
        "generation_config.json",
        "model.safetensors",
        "tokenizer.json",
    ]
    assert files_in("first") == sorted([*others, "chat_template.jinja"])
    assert config_of("first", "tokenizer.json") == {"new": 1}

    # The base's own file would outrank this template, also where an earlier run left it.
    Path("adapter/tokenizer_config.json").write_text('{"chat_template": "new"}')
    plan = cli_json("convert", "base", "first", "--lora", "adapter", "--force")
    assert files_in("first") == sorted([*others, "tokenizer_config.json"])
    assert "chat_template.jinja" in plan["left_out"]


def test_an_adapter_in_the_bases_folder_is_not_applied_twice(pair):
    shutil.copytree("adapter", "base", dirs_exist_ok=True)
    cli("convert", "base", "out", "--lora", "base")
    assert not [name for name in files_in("out") if name.startswith("adapter")]
    torch.testing.assert_close(
        logits(load_whole(transformers.LlamaForCausalLM, "out")), logits(pair)
    )


def test_patterns_and_renames_apply_to_the_merged_model(pair):
    got = merged("--lora", "adapter", "--include", "*.0.*.q_proj.*", "--rename", ".+=q")
    assert_close(got, {"q": pair.merge_and_unload().model.layers[0].self_attn.q_proj.weight})


def test_a_dry_run_writes_nothing(pair):
    assert cli_json("convert", "base", "out", "--lora", "adapter", "--dry-run")["files"]
    assert not os.path.exists("out")


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (lambda: llama(width=32), "another model"),
        (lambda: llama(num_hidden_layers=1), "14 of the adapter's 28 tensors match nothing"),
        (lambda: tiny("gpt2"), "28 of the adapter's 28 tensors match nothing"),
    ],
)
def test_the_wrong_base_is_refused(pair, other, words):
    other().save_pretrained("base")
    assert words in refusal()


@pytest.mark.parametrize("targets", [["q_proj"], "all-linear", ".*q_proj"])
def test_a_base_with_more_layers_is_warned_of(targets):
    adapted(llama(), target_modules=targets)
    llama(num_hidden_layers=3).save_pretrained("base")
    assert "model.layers.2" in cli("convert", "base", "out", "--lora", "adapter").stderr


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"r": 8}, "rank is 4"),
        ({"r": "four"}, '"r" is not a number'),
        ({"lora_alpha": None}, "lora_alpha"),
        ({"rank_pattern": {"(": 4}}, "adapter_config.json"),
        ({"use_dora": True}, "use_dora"),
        ({"peft_type": "ADALORA"}, "ADALORA"),
        ({"init_lora_weights": "pissa_niter_4"}, "pissa"),
        ({"trainable_token_indices": [1]}, "trainable_token_indices"),
        ({"layer_replication": [[0, 1]]}, "layer_replication"),
        ({"alora_invocation_tokens": [1]}, "alora_invocation_tokens"),
        ({"use_qalora": True}, "use_qalora"),
        ({"use_bdlora": {"nblocks": 2}}, "use_bdlora"),
        ({"arrow_config": {"top_k": 3}}, "arrow_config"),
        ({"use_next_years_idea": True}, "use_next_years_idea"),
    ],
)
def test_a_wrong_or_unsupported_config_is_refused(pair, change, words):
    edit_json("adapter/adapter_config.json", **change)
    assert words in refusal()


def test_a_damaged_or_missing_config_is_refused(pair):
    Path("adapter/adapter_config.json").write_text('{"r": 4, "lora_al')
    assert "adapter_config.json" in refusal()
    os.remove("adapter/adapter_config.json")
    assert "no adapter_config.json" in refusal()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({f"{Q}.lora_B.weight": None}, "no B"),
        ({f"{Q}.lora_B.weight": torch.ones(64, 3)}, "rank is 4"),
        ({f"{Q}.lora_B.bias": torch.ones(64)}, "has none to add it to"),
        ({f"{Q}.lora_A.weight": torch.ones(0)}, "ZeRO-3"),
        ({f"{Q}.lora_A.other.weight": torch.ones(4, 64)}, "more than one adapter"),
        ({f"{Q}.hada_w1_a": torch.ones(4, 64)}, "LoHa"),
        ({"base_model.model.score.weight": torch.ones(2, 64)}, "score.weight"),
        ({"base_model.model.lm_head.weight": torch.ones(99, 64)}, "save_embedding_layers"),
    ],
)
def test_wrong_tensors_are_refused(pair, change, words):
    rewrite("adapter", lambda old: {k: v for k, v in (old | change).items() if v is not None})
    assert words in refusal()


def test_other_kinds_of_adapter_are_refused_by_name(pair):
    peft.get_peft_model(llama(), peft.IA3Config()).save_pretrained("ia3")
    assert "IA3" in refusal(adapter="ia3")
    assert "no LoRA adapter" in refusal(adapter="base")
    assert "finite" in refusal(adapter="adapter:nan")


@pytest.mark.heavy
def test_memory_does_not_grow_with_the_model():
    layers = range(24)
    weight, a, b = (np.ones(shape, "f2") for shape in ((2048, 2048), (256, 2048), (2048, 256)))
    tenfold.save({f"l{i}.weight": weight for i in layers}, "w.safetensors")
    tenfold.save(
        {f"l{i}.lora_{k}.weight": v for i in layers for k, v in (("A", a), ("B", b))},
        "l.safetensors",
    )
    assert peak_mib("convert", "w.safetensors", "out.safetensors", "--lora", "l.safetensors") < 64
