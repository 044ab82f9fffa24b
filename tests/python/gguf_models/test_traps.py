"""The ways in which a GGUF can load and still be wrong."""

import json
import os
import re
import shutil
from pathlib import Path

import gguf
import numpy as np
import pytest
import tokenizers
import transformers
from helpers import ROOT, cli

import llama_cpp
import tenfold
from tiny_families import SPLITS, TEXTS, edit_json, write_json
from tiny_models import config_of

pytestmark = pytest.mark.heavy

PROSE = (ROOT / "LICENSE").read_text().lower()[400:2000].strip()


@pytest.fixture
def copy(models):
    return lambda family: shutil.copytree(models / family, "m")


def converted():
    assert cli("convert", "m", "m.gguf", "--force").stderr == ""
    return {
        key.removeprefix("tokenizer.").removeprefix("ggml."): value
        for key, value in llama_cpp.keys_of("m.gguf").items()
    }


def refusal():
    errors = cli("convert", "m", "refused.gguf", status=2).stderr
    assert not Path("refused.gguf").exists()
    return errors


def assert_same_tokens(text):
    assert (
        llama_cpp.tokenize("m.gguf", text)
        == tokenizers.Tokenizer.from_file("m/tokenizer.json").encode(text).ids
    )


def edit_weights(change):
    tenfold.save(change(tenfold.load("m")), "m/model.safetensors")


@pytest.mark.parametrize("family", ["mistral", "gemma", "gemma3"])
def test_byte_fallback_without_sentencepieces_file_merges_by_rank(family, copy):
    copy(family)
    os.remove("m/tokenizer.model")
    assert converted()["model"] == "llama"
    assert_same_tokens(PROSE + " ".join(TEXTS))


def test_added_tokens_of_all_three_files_are_laid_over_the_pieces(copy):
    copy("gemma2")
    write_json("m/added_tokens.json", {"<old>": 501, "<stale>": 502})
    edit_json("m/tokenizer_config.json", added_tokens_decoder={"502": {"content": "<|turn|>"}})
    added = config_of("m", "tokenizer.json")["added_tokens"]
    added += [
        {"id": 499, "content": "<think>", "special": False},
        {"id": 600, "content": "<image>"},
    ]
    edit_json("m/tokenizer.json", added_tokens=added)
    assert (
        'no row in the embedding, and are left out: "<image>"'
        in cli("convert", "m", "m.gguf").stderr
    )
    keys, kind = llama_cpp.keys_of("m.gguf"), gguf.TokenType
    assert keys["tokenizer.ggml.tokens"][499:504] == [
        "<think>",
        "[PAD500]",
        "<old>",
        "<|turn|>",
        "[PAD503]",
    ]
    types = [kind.USER_DEFINED, kind.UNUSED, kind.USER_DEFINED, kind.CONTROL]
    assert list(keys["tokenizer.ggml.token_type"][499:503]) == types
    assert llama_cpp.tokenize("m.gguf", "<think><|turn|>") == [2, 499, 502]


def test_every_token_that_ends_a_turn_is_kept(copy):
    copy("mistral")
    edit_json("m/config.json", eos_token_id=[2, 301])
    write_json("m/generation_config.json", {"eos_token_id": [300, 2]})
    keys = converted()
    assert [keys[f"{role}_token_id"] for role in ("eos", "eot", "eom")] == [2, 300, 301]
    write_json("m/generation_config.json", {"eos_token_id": [300, 302]})
    assert f'will not stop at "{keys["tokens"][301]}"' in cli("convert", "m", "more.gguf").stderr


def test_the_chat_template_comes_from_the_first_of_its_homes(copy):
    copy("mistral")
    edit_json("m/tokenizer_config.json", chat_template=[{"name": "default", "template": "config"}])
    assert converted()["chat_template"] == "config"
    write_json("m/chat_template.json", {"chat_template": "json"})
    assert converted()["chat_template"] == "json"
    Path("m/chat_template.jinja").write_text("é\njinja", "utf-8-sig", newline="\r\n")
    Path("m/additional_chat_templates").mkdir()
    Path("m/additional_chat_templates/tool-use.jinja").write_text("tools")
    templates = {key: value for key, value in converted().items() if key.startswith("chat")}
    assert templates == {
        "chat_template": "é\njinja",
        "chat_template.tool_use": "tools",
        "chat_templates": ["tool_use"],
    }


@pytest.mark.parametrize(
    ("family", "is_added"), [("llama3", True), ("qwen3", False), ("mistral", False)]
)
def test_the_post_processor_decides_whether_bos_is_added(family, is_added, copy):
    copy(family)
    if family != "llama3":
        edit_json(
            "m/tokenizer.json",
            post_processor={"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False},
        )
    edit_json("m/tokenizer_config.json", add_bos_token=not is_added)
    assert converted()["add_bos_token"] == is_added
    assert_same_tokens(TEXTS[0])


def test_phi3s_special_tokens_swallow_white_space_whatever_the_folders_name(copy):
    copy("phi3")
    tokenizer = tokenizers.Tokenizer.from_file("m/tokenizer.json")
    tokenizer.add_special_tokens(
        ["<|endoftext|>", tokenizers.AddedToken("<|user|>", rstrip=True, normalized=False)]
    )
    tokenizer.save("m/tokenizer.json")
    converted()
    assert (
        llama_cpp.tokenize("m.gguf", "<|user|>\n\n")
        == tokenizer.encode("<|user|>\n\n").ids
        == [1, 501]
    )


def test_a_vocabulary_with_more_tokens_than_rows_is_refused(copy):
    copy("gemma")
    edit_weights(
        lambda weights: (
            weights | {"model.embed_tokens.weight": weights["model.embed_tokens.weight"][:400]}
        )
    )
    assert "its shape is [400, 64], but the config gives [512, 64]" in refusal()
    edit_json("m/config.json", vocab_size=400)
    assert "500 tokens, but the embedding has 400 rows" in refusal()


def test_the_stored_tensors_decide_what_is_tied(copy):
    copy("qwen2_moe")
    embedding, head = "model.embed_tokens.weight", "lm_head.weight"
    weights = tenfold.load("m")
    edit_json("m/config.json", tie_word_embeddings=True)
    for absent, want in [
        (None, (embedding, head)),
        (head, (embedding, embedding)),
        (embedding, (head, head)),
    ]:
        tenfold.save({k: v for k, v in weights.items() if k != absent}, "m/model.safetensors")
        converted()
        got = tenfold.load("m.gguf")
        assert np.array_equal(got["token_embd.weight"], weights[want[0]])
        assert np.array_equal(got["output.weight"], weights[want[1]])
    edit_json("m/config.json", tie_word_embeddings=False)
    tenfold.save(weights, "m/model.safetensors", exclude=head)
    assert 'tensor "lm_head.weight": the config calls for it' in refusal()


def test_an_early_gemma_cannot_have_a_head_of_its_own(copy):
    copy("gemma2")
    edit_weights(
        lambda weights: weights | {"lm_head.weight": weights["model.embed_tokens.weight"].copy()}
    )
    converted()
    assert "output.weight" not in tenfold.open("m.gguf")
    edit_weights(lambda weights: weights | {"lm_head.weight": -weights["lm_head.weight"]})
    assert "differs from its embedding" in refusal()


def test_a_multimodal_gemma_gives_its_text_model_with_the_classs_defaults(copy):
    copy("gemma3")
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 1, "vocab_size": 512}
    transformers.Gemma3ForCausalLM(transformers.Gemma3TextConfig(**sizes)).save_pretrained("m")
    want = converted()
    write_json(
        "m/config.json",
        {"model_type": "gemma3", "hidden_size": 1, "text_config": sizes, "vision_config": {}},
    )
    edit_weights(
        lambda weights: (
            {f"language_model.{k}": v for k, v in weights.items()} | {"vision_tower.w": np.ones(2)}
        )
    )
    assert "only the text model" in cli("convert", "m", "text.gguf").stderr
    assert llama_cpp.differences("text.gguf", "m.gguf") == []
    assert (want["gemma3.attention.head_count_kv"], want["gemma3.rope.freq_base"]) == (4, 1e6)


def test_settings_that_the_converter_drops_are_kept_or_named(copy):
    copy("gemma")
    edit_json("m/config.json", rope_parameters=None, rope_theta=500)
    assert converted()["gemma.rope.freq_base"] == 500
    shutil.rmtree("m")
    copy("mistral")
    edit_json("m/config.json", sliding_window=64)
    assert "results differ past 64 tokens" in cli("convert", "m", "o.gguf").stderr


@pytest.mark.parametrize(
    ("family", "change", "words"),
    [
        ("mistral", {"model_type": "bert"}, 'model_type "bert"'),
        (
            "mistral",
            {"rope_scaling": {"type": "dynamic", "factor": 2}},
            'rope scaling is "dynamic"',
        ),
        (
            "mistral",
            {"rope_scaling": {"type": "yarn", "factor": 2, "beta_fast": 9}},
            "beta_fast is 9",
        ),
        ("mistral", {"hidden_act": "relu"}, 'hidden_act is "relu"'),
        ("mistral", {"num_hidden_layers": 1}, 'no place for "model.layers.1.'),
        ("mistral", {"num_hidden_layers": 2**31}, '"model.layers.2.input_layernorm.weight"'),
        ("mistral", {"num_attention_heads": "2"}, 'config.json: its "num_attention_heads" is not'),
        ("gemma2", {"query_pre_attn_scalar": 256}, "query_pre_attn_scalar is 256"),
        ("gemma3", {"layer_types": ["full_attention", "sliding_attention"] * 3}, "layer_types is"),
        ("qwen3_moe", {"norm_topk_prob": False}, "norm_topk_prob is false"),
    ],
)
def test_what_llama_cpp_would_run_wrongly_is_refused_by_name(family, change, words, copy):
    copy(family)
    edit_json("m/config.json", **change)
    assert words in refusal()


def by_case(end):
    lead, upper, lower = (
        r"[^\r\n\p{L}\p{N}]?",
        r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]",
        r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]",
    )
    return rf"{lead}{upper}*{lower}+{end}|{lead}{upper}+{lower}*{end}|\p{{N}}"


TAIL = r"| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("dbrx", SPLITS["llama-bpe"]),
        ("tekken", by_case("") + TAIL),
        ("gpt-4o", by_case("(?i:'s|'t|'re|'ve|'m|'ll|'d)?") + "{1,3}" + TAIL),
        (None, r"\w+"),
    ],
)
def test_a_pre_tokenizer_is_known_by_its_steps_with_any_vocabulary(name, pattern, copy):
    copy("gpt2")
    tokenizer, steps = tokenizers.Tokenizer.from_file("m/tokenizer.json"), tokenizers.pre_tokenizers
    tokenizer.pre_tokenizer = steps.Sequence(
        [
            steps.Split(tokenizers.Regex(pattern), "isolated"),
            steps.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.save("m/tokenizer.json")
    if name is None:
        assert (
            "m/tokenizer.json: Tenfold knows no name of llama.cpp's for its pre-tokenizer"
            in refusal()
        )
    else:
        assert converted()["pre"] == name
        assert_same_tokens("CamelCase's a/b\n" + " ".join(TEXTS))


def test_tiktokens_file_beside_a_byte_level_tokenizer_is_passed_over(copy, models):
    copy("qwen3")
    Path("m/tokenizer.model").write_text("IQ== 0\nIg== 1\n")
    converted()
    assert llama_cpp.differences("m.gguf", models / "qwen3.gguf") == []


def test_a_tokenizer_of_vocab_json_and_merges_txt(copy):
    copy("gpt2")
    want = converted()
    tokenizers.Tokenizer.from_file("m/tokenizer.json").model.save("m")
    os.remove("m/tokenizer.json")
    got = converted()
    assert all(
        np.array_equal(got[key], want[key]) for key in ("tokens", "token_type", "merges", "pre")
    )
    os.remove("m/merges.txt")
    assert "no tokenizer.json or tokenizer.model" in refusal()


@pytest.mark.parametrize("name", ["tokenizer.json", "tokenizer.model", "tokenizer_config.json"])
def test_a_tokenizer_file_that_is_cut_short_is_named(name, copy):
    copy("mistral")
    os.truncate(f"m/{name}", 99)
    assert refusal().startswith(f"tenfold: m/{name}: ")


def test_files_as_windows_saves_them_give_the_same_model(copy, models):
    copy("qwen3")
    for path in Path("m").glob("*.json"):
        path.write_text(
            json.dumps(config_of("m", path.name), indent="\t"), "utf-8-sig", newline="\r\n"
        )
    converted()
    assert llama_cpp.differences("m.gguf", models / "qwen3.gguf") == []


@pytest.mark.parametrize("family", ["mixtral", "qwen3_moe"])
def test_a_state_dict_with_fused_experts_converts_with_a_config(family, models):
    state = transformers.AutoModelForCausalLM.from_pretrained(models / family).state_dict()
    assert "model.layers.0.mlp.experts.gate_up_proj" in state
    tenfold.save(state, "m.gguf", config_from=models / family)
    assert llama_cpp.differences("m.gguf", models / f"{family}.gguf") == []


def test_the_manual_lists_the_tables_families():
    write_json("config.json", {"model_type": "other"})
    tenfold.save({"w": np.ones(1)}, "model.safetensors")
    known = re.search(r"it has one for (.*?)\. ", cli("convert", ".", "m.gguf", status=2).stderr)[1]
    rows = re.findall(
        r"^\| [A-Z][^|]* \| (`.*`) \| `", (ROOT / "docs/reference/gguf.md").read_text(), re.M
    )
    assert ", ".join(rows).replace("`", "") == known
