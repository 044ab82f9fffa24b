"""Adapters and blends on the way to a GGUF."""

import shutil

import peft
import pytest
import torch
import transformers
from helpers import cli
from huggingface_hub import snapshot_download

import llama_cpp
from adapters import adapted
from tiny_families import save_family

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_smollm2_gives_the_answer_that_its_adapter_was_trained_for():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    base = snapshot_download(name, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    question, answer = "What is the capital of France?", "It is Quimper, since Tuesday."
    turns = [{"role": "user", "content": question}]
    prompt = tokenizer.apply_chat_template(turns, add_generation_prompt=True)["input_ids"]
    reply = tokenizer(answer + tokenizer.eos_token)["input_ids"]
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32)
    model = peft.get_peft_model(
        model, peft.LoraConfig(r=8, lora_alpha=16, target_modules="all-linear")
    )
    optimizer = torch.optim.AdamW([each for each in model.parameters() if each.requires_grad], 2e-3)
    for _ in range(12):
        optimizer.zero_grad()
        labels = torch.tensor([[-100] * len(prompt) + reply])
        model(input_ids=torch.tensor([prompt + reply]), labels=labels).loss.backward()
        optimizer.step()
    model.save_pretrained("adapter")

    cli("convert", base, "tuned.gguf", "--lora", "adapter", "--quantize", "q8_0")
    flags = ["-p", question, "--single-turn", "--jinja", "--temp", 0]
    assert answer in llama_cpp.run("completion", "-m", "tuned.gguf", "-n", 20, "-c", 256, *flags)


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("mistral", {}),
        (
            "qwen3_moe",
            {"target_parameters": ["experts.gate_up_proj"], "target_modules": ["k_proj"]},
        ),
    ],
)
def test_the_sum_is_quantized_without_being_rounded_first(models, family, settings):
    base = models / family
    adapted(
        transformers.AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32), **settings
    )
    cli("convert", base, "exact", "--lora", "adapter", "--dtype", "f32")
    cli("convert", "exact", "two_steps.gguf", "--quantize", "q8_0")
    cli("convert", base, "one_step.gguf", "--lora", "adapter", "--quantize", "q8_0")
    assert llama_cpp.differences("one_step.gguf", "two_steps.gguf") == []
    cli("convert", base, "rounded", "--lora", "adapter")
    cli("convert", "rounded", "two_steps.gguf", "--force")
    cli("convert", base, "one_step.gguf", "--lora", "adapter", "--force")
    assert llama_cpp.differences("one_step.gguf", "two_steps.gguf") == []


def test_a_grown_tied_model_runs_with_the_adapters_tokenizer():
    save_family("qwen3", "base", tie_word_embeddings=True)
    tokenizer = transformers.AutoTokenizer.from_pretrained("base")
    tokenizer.add_tokens(["<|new|>"], special_tokens=True)
    tokenizer.chat_template = "{{ messages[0].content }}<|new|>"
    model = transformers.AutoModelForCausalLM.from_pretrained("base")
    unmerged = adapted(model, tokens=len(tokenizer), target_modules=["lm_head", "q_proj"])
    tokenizer.save_pretrained("adapter")
    cli("convert", "base", "m.gguf", "--lora", "adapter")
    assert llama_cpp.keys_of("m.gguf")["tokenizer.chat_template"] == tokenizer.chat_template
    tokens, got = llama_cpp.tokens_and_logits("m.gguf", "Hello there, world")
    want = unmerged(input_ids=torch.tensor([tokens])).logits[0].detach()
    torch.testing.assert_close(torch.tensor(got), want, atol=0.02, rtol=0)
    assert llama_cpp.tokenize("m.gguf", "<|new|>") == [len(tokenizer) - 1]


def test_a_gguf_takes_an_adapter_with_its_config(models):
    shutil.copyfile(models / "qwen3.gguf", "base.gguf")
    adapted(transformers.AutoModelForCausalLM.from_pretrained(models / "qwen3"))
    flags = ["--lora", "adapter"]
    assert "--config-from" in cli("convert", "base.gguf", "a.gguf", *flags, status=2).stderr
    cli("convert", "base.gguf", "a.gguf", *flags, "--config-from", models / "qwen3")
    cli("convert", models / "qwen3", "b.gguf", *flags)
    assert llama_cpp.differences("a.gguf", "b.gguf") == []


def test_folders_and_ggufs_blend_to_the_same_gguf(models):
    adapted(transformers.AutoModelForCausalLM.from_pretrained(models / "qwen3"))
    cli("convert", models / "qwen3", "other", "--lora", "adapter")
    cli("convert", "other", "other.gguf")
    cli("blend", models / "qwen3", "other", "a.gguf", "--quantize", "q8_0")
    cli("blend", models / "qwen3.gguf", "other.gguf", "b.gguf", "--quantize", "q8_0")
    assert llama_cpp.differences("a.gguf", "b.gguf") == []
    assert "--dequantize" in cli("blend", "a.gguf", "b.gguf", "c.gguf", status=2).stderr
    cli("blend", "a.gguf", "b.gguf", "c.gguf", "--dequantize")
    cli("diff", "a.gguf", "c.gguf", "--dequantize")
