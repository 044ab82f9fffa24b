"""Each family beside llama.cpp's converter, running in llama.cpp, and on its way back."""

import shutil

import numpy as np
import pytest
import safetensors.torch
import tokenizers
import torch
import transformers
from helpers import cli
from huggingface_hub import snapshot_download

import llama_cpp
from tiny_families import FAMILIES, TEXTS
from tiny_models import load_whole

pytestmark = pytest.mark.heavy

#: The converter gives every Gemma the id that ends a turn in the published one. Here it is a byte.
WRONG_IN_THE_CONVERTER = {"gemma": ["tokenizer.ggml.eot_token_id"]}


def assert_runs_as_in_transformers(folder, path):
    tokens, got = llama_cpp.tokens_and_logits(path, TEXTS[0])
    model = transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager"
    )
    with torch.no_grad():
        want = model(torch.tensor([tokens])).logits[0].numpy()
    assert np.linalg.norm(got - want) < 2e-3 * np.linalg.norm(want)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_file_is_the_converters(family, models):
    assert cli("convert", models / family, "m.gguf").stderr == ""
    assert llama_cpp.differences("m.gguf", models / f"{family}.gguf") == WRONG_IN_THE_CONVERTER.get(
        family, []
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_llama_cpp_gives_transformers_logits_and_tokens(family, models):
    cli("convert", models / family, "m.gguf", "--dtype", "f32")
    assert_runs_as_in_transformers(models / family, "m.gguf")
    tokenizer = tokenizers.Tokenizer.from_file(str(models / family / "tokenizer.json"))
    special = "".join(
        token.content for token in list(tokenizer.get_added_tokens_decoder().values())[:3]
    )
    text = " ".join(TEXTS) + special
    assert llama_cpp.tokenize("m.gguf", text) == tokenizer.encode(text).ids


@pytest.mark.parametrize("family", FAMILIES)
def test_the_converters_file_comes_back_to_the_same_folder(family, models):
    cli("convert", models / f"{family}.gguf", "out", "--config-from", models / family)
    got, want = (
        safetensors.torch.load_file(f"{f}/model.safetensors") for f in ("out", models / family)
    )
    assert sorted(got) == sorted(want)
    for name in want:
        assert got[name].dtype == want[name].dtype, name
        assert torch.equal(got[name], want[name]), name
    load_whole(transformers.AutoModelForCausalLM, "out")


def test_the_published_smollm2_answers_a_question():
    cli("convert", "hf://HuggingFaceTB/SmolLM2-135M-Instruct", "m.gguf", "--quantize", "q4_k_m")
    question = ["-p", "What is the capital of France?", "--single-turn", "--jinja", "--temp", 0]
    answer = llama_cpp.run("completion", "-m", "m.gguf", "-n", 40, "-c", 256, *question)
    assert "Paris" in answer
    assert "[end of text]" in answer

    patterns = ["*.json", "*.txt", "model.safetensors"]
    shutil.copytree(
        snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=patterns), "smol"
    )
    llama_cpp.convert(["smol"])
    llama_cpp.run("quantize", "smol.gguf", "theirs.gguf", "q4_k_m")
    assert llama_cpp.differences("m.gguf", "theirs.gguf") == []


def test_the_published_distilgpt2_runs_though_it_stores_its_masks():
    folder = snapshot_download(
        "distilbert/distilgpt2", allow_patterns=["*.json", "*.txt", "model.safetensors"]
    )
    cli("convert", folder, "m.gguf")
    assert_runs_as_in_transformers(folder, "m.gguf")
