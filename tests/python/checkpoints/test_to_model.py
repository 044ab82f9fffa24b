"""From a training checkpoint to a model that loads: --select and --config-from."""

import contextlib
import os
import re
import shutil

import pytest
import ranks
import safetensors.torch
import torch
import torch.distributed.checkpoint as dcp
import transformers
from helpers import assert_same_torch, cli

import training
from tiny_models import files_in, llama, load_whole, logits

CausalLM = transformers.AutoModelForCausalLM
SIZES = {
    "vocab_size": 96,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}
pytestmark = pytest.mark.filterwarnings("ignore:torch.distributed is disabled")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The folder of a run under FSDP, and the model that it ended with."""
    folder = tmp_path_factory.mktemp("fsdp")
    model = llama(tie_word_embeddings=True)
    model.save_pretrained(folder / "base")
    with contextlib.chdir(folder):
        weights = ranks.launch(2, training.train_llama)[0]
    model.load_state_dict({name: torch.from_numpy(each) for name, each in weights.items()})
    return folder, model


def converted(state, *flags):
    torch.save(state, "trained.pt")
    assert (
        cli("convert", "trained.pt", "out", "--config-from", "base", "--quiet", *flags).stderr == ""
    )
    return "out"


def refusal(state):
    torch.save(state, "trained.pt")
    message = cli("convert", "trained.pt", "out", "--config-from", "base", status=2).stderr
    assert not os.path.exists("out")
    return message


def test_an_fsdp_checkpoint_becomes_a_model(trained):
    run, model = trained
    flags = ["--config-from", run / "base", "--dtype", "bf16"]
    assert "--select model" in cli("convert", run / "run/step-1", "out/", *flags, status=2).stderr
    cli("convert", run / "run/step-1", "out/", "--select", "model", *flags)
    want = {name: each.bfloat16() for name, each in model.state_dict().items()}
    assert_same_torch(load_whole(CausalLM, "out").state_dict(), want)
    assert "lm_head.weight" not in safetensors.torch.load_file("out/model.safetensors")


def test_a_checkpoint_with_a_config_beside_it_is_a_model(trained):
    run, model = trained
    shutil.copytree(run / "slices", "step")
    shutil.copy(run / "base/config.json", "step")
    cli("convert", "step", "out/")
    assert files_in("out") == ["config.json", "model.safetensors"]
    assert torch.equal(logits(load_whole(CausalLM, "out")), logits(model))


def test_the_config_shows_that_the_last_rank_was_lost(trained):
    run, _ = trained
    shutil.copytree(run / "slices", "step")
    os.remove("step/shard-00002-model-00001-of-00001.safetensors")
    assert (
        "but the model's is"
        in cli("convert", "step", "out/", "--config-from", run / "base", status=2).stderr
    )
    shutil.copy(run / "base/config.json", "step")
    assert "the last rank's file is missing" in cli("verify", "step", status=1).stdout


def test_wrappers_leave_the_names():
    model = llama()
    model.config.save_pretrained("base")
    inner = r"\1_fsdp_wrapped_module._checkpoint_wrapped_module._orig_mod."
    state = {
        "module._orig_mod." + re.sub(r"(layers\.\d\.)", inner, k): v
        for k, v in model.state_dict().items()
    }
    assert "lm_head.weight" in refusal(state | {"lm_head.weight": model.lm_head.weight + 1})
    assert torch.equal(logits(load_whole(CausalLM, converted(state))), logits(model))


def known_family():
    return llama()


def other_family():
    return transformers.OlmoForCausalLM(transformers.OlmoConfig(**SIZES, eos_token_id=2)).eval()


@pytest.mark.parametrize("make", [known_family, other_family])
def test_names_and_shapes_that_do_not_fit_are_named(make):
    model = make()
    model.save_pretrained("base")
    state, name = model.state_dict(), "model.layers.1.mlp.up_proj.weight"
    rest = {key: value for key, value in state.items() if key != name}
    assert f'they lack "{name}"' in refusal(rest)
    assert 'no place for "value_head.weight"' in refusal(
        state | {"value_head.weight": torch.ones(2)}
    )
    assert re.search(f"{name}.*its shape is", refusal(rest | {name: state[name][:5]}))
    assert "--select state_dict" in refusal({"state_dict": state})
    assert torch.equal(logits(load_whole(CausalLM, converted(state))), logits(model))


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("MixtralForCausalLM", SIZES | {"num_key_value_heads": 2}),
        (
            "OlmoeForCausalLM",
            SIZES | {"num_experts": 4, "num_experts_per_tok": 2, "eos_token_id": 2},
        ),
        ("GPT2LMHeadModel", SIZES),
        ("LlamaForSequenceClassification", SIZES),
        ("BertForMaskedLM", SIZES),
        ("T5ForConditionalGeneration", SIZES | {"d_ff": 48, "d_kv": 8}),
    ],
)
def test_a_state_dict_fits_its_own_model(kind, settings):
    kind = getattr(transformers, kind)
    kind(kind.config_class(**settings)).save_pretrained("base")
    state = kind(kind.config_class(**settings)).state_dict()
    assert_same_torch(load_whole(kind, converted(state)).state_dict(), state)


def test_with_nothing_to_check_against_there_is_a_warning():
    model = other_family()
    model.config.save_pretrained("base")
    assert "--select" in refusal(
        {"model": model.state_dict(), "optimizer": {"exp_avg": torch.ones(1)}}
    )
    torch.save(model.state_dict(), "trained.pt")
    assert "are not checked" in cli("convert", "trained.pt", "out", "--config-from", "base").stderr


def as_torchtitan(model, inside, head):
    """Its Llama rotates neighbouring rows together, as complex numbers."""
    names = {
        "model.": "",
        "embed_tokens": "tok_embeddings",
        "lm_head": head,
        "self_attn": "attention",
        "o_proj": "wo",
    }
    names |= {f"{letter}_proj": f"{inside}w{letter}" for letter in "qkv"}
    names |= {
        "mlp.gate_proj": "feed_forward.w1",
        "mlp.down_proj": "feed_forward.w2",
        "mlp.up_proj": "feed_forward.w3",
    }
    names |= {"input_layernorm": "attention_norm", "post_attention_layernorm": "ffn_norm"}
    state = {}
    for name, weight in model.state_dict().items():
        if model.config.model_type == "llama" and ("q_proj" in name or "k_proj" in name):
            halves = weight.unflatten(0, (-1, 2, model.config.head_dim // 2))
            weight = torch.stack([halves[:, 0], halves[:, 1]], dim=2).flatten(0, 2)
        for old, new in names.items():
            name = name.replace(old, new)
        state[name] = weight
    return state


@pytest.mark.parametrize("kind", ["LlamaForCausalLM", "Qwen3ForCausalLM"])
@pytest.mark.parametrize(("inside", "head"), [("", "output"), ("qkv_linear.", "lm_head")])
def test_torchtitans_models_are_recognised(kind, inside, head):
    kind = getattr(transformers, kind)
    model = kind(kind.config_class(**SIZES, num_key_value_heads=2, head_dim=16)).eval()
    model.config.save_pretrained("base")
    rest = {
        "optimizer": {"state": {"exp_avg": torch.ones(2)}},
        "train_state": {"step": 9},
        "freqs_cis": torch.ones(2),
    }
    dcp.save(as_torchtitan(model, inside, head) | rest, checkpoint_id="step", no_dist=True)
    assert (
        "optimizer.state.exp_avg" in cli("convert", "step", "out", "--config-from", "base").stderr
    )
    assert_same_torch(load_whole(CausalLM, "out").state_dict(), model.state_dict())


def test_torchtitans_names_are_refused_for_another_family():
    other_family().config.save_pretrained("base")
    assert 'not for "olmo"' in refusal(as_torchtitan(llama(), "", "output"))


VISION = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "image_size": 8,
    "patch_size": 4,
}


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("GPTNeoXForCausalLM", SIZES),
        ("ViTForImageClassification", VISION),
        (
            "LlavaForConditionalGeneration",
            {
                "text_config": SIZES | {"model_type": "llama"},
                "vision_config": VISION | {"model_type": "clip_vision_model"},
            },
        ),
    ],
)
def test_names_that_transformers_changes_as_it_saves_fit(kind, settings):
    test_a_state_dict_fits_its_own_model(kind, settings)


def test_experts_are_counted_whether_they_are_fused_or_not():
    config = transformers.OlmoeConfig(**SIZES, num_experts=4, num_experts_per_tok=2, eos_token_id=2)
    model = transformers.OlmoeForCausalLM(config)
    model.save_pretrained("base")
    state, name = model.state_dict(), "model.layers.1.mlp.experts.down_proj"
    assert "model.layers.1.mlp.experts.*" in refusal(state | {name: state[name][:2]})
    assert "they lack" in refusal(
        {key: each for key, each in state.items() if ".1.mlp.experts" not in key}
    )


def test_a_classifier_needs_its_pooler():
    model = transformers.BertForSequenceClassification(transformers.BertConfig(**SIZES))
    model.save_pretrained("base")
    assert "pooler" in refusal(
        {key: each for key, each in model.state_dict().items() if "pooler" not in key}
    )


def test_a_trainers_checkpoint_is_a_model():
    model = llama()
    model.config.save_pretrained("step")
    dcp.save({"model": model.state_dict()}, checkpoint_id="step/pytorch_model_fsdp_0", no_dist=True)
    torch.save({"cpu": torch.get_rng_state()}, "step/rng_state.pth")
    cli("convert", "step", "out", "--select", "model")
    assert files_in("out") == ["config.json", "model.safetensors"]
    assert torch.equal(logits(load_whole(CausalLM, "out")), logits(model))
