"""Recipes beside llama-quantize, and with the other options."""

import os
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
import transformers
from helpers import ROOT, cli

import llama_cpp
import tenfold
from tiny_families import FAMILIES, TEXTS, save_family
from tiny_models import load_whole

pytestmark = pytest.mark.heavy

RECIPES = ["q8_0", "q4_0", "q4_1", "q5_0", "q5_1", "q2_k", "q3_k_s", "q3_k_m", "q3_k_l", "q4_k_s"]
RECIPES += ["q4_k_m", "q5_k_s", "q5_k_m", "q6_k"]


def assert_as_llama_quantize(source, dense, recipe, *flags):
    cli("convert", source, "ours.gguf", "--quantize", recipe, "--force", *flags)
    llama_cpp.run("quantize", *flags, dense, "theirs.gguf", recipe)
    assert llama_cpp.differences("ours.gguf", "theirs.gguf") == []


@pytest.mark.parametrize("recipe", RECIPES)
def test_every_recipe(recipe, models):
    assert_as_llama_quantize(models / "llama2", models / "llama2.gguf", recipe)


@pytest.mark.parametrize("recipe", ["Q2_K", "q3_k_l", "q4_k", "q5_k_s"])
def test_eight_experts(recipe, models):
    assert_as_llama_quantize(models / "mixtral", models / "mixtral.gguf", recipe)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_familys_gguf(family, models):
    assert_as_llama_quantize(*[models / f"{family}.gguf"] * 2, "q4_k_m")


def test_eighty_layers_and_rows_that_fill_no_blocks():
    save_family("mistral", "m", num_hidden_layers=80, intermediate_size=40)
    cli("convert", "m", "m.gguf")
    for recipe in ("q3_k_s", "q4_k_m"):
        assert_as_llama_quantize("m", "m.gguf", recipe)


@pytest.fixture(scope="module")
def imatrices(models):
    Path(models, "text.txt").write_text((ROOT / "LICENSE").read_text()[:1000])
    for family, name in (("llama2", "llama2.imatrix.gguf"), ("mixtral", "mixtral.dat")):
        flags = [
            "-m",
            models / f"{family}.gguf",
            "-f",
            models / "text.txt",
            "-c",
            64,
            "--chunks",
            2,
            "--no-ppl",
        ]
        llama_cpp.run(
            "imatrix", *flags, "-o", models / name, "--output-format", name.split(".")[-1]
        )
    return {"llama2": models / "llama2.imatrix.gguf", "mixtral": models / "mixtral.dat"}


@pytest.mark.parametrize(
    ("family", "recipe"),
    [("llama2", "q4_0"), ("llama2", "q5_0"), ("llama2", "q3_k_m"), ("mixtral", "q2_k")],
)
def test_an_importance_matrix(family, recipe, models, imatrices):
    assert_as_llama_quantize(
        models / family, models / f"{family}.gguf", recipe, "--imatrix", imatrices[family]
    )


def test_an_importance_matrix_that_cannot_apply_is_refused(models, imatrices):
    Path("cut.dat").write_bytes(imatrices["mixtral"].read_bytes()[:999])
    name = b"blk.0.attn_q.weight"
    Path("nan.dat").write_bytes(
        struct.pack(f"<2i{len(name)}s2i64f", 1, len(name), name, 1, 64, *[np.nan] * 64)
    )
    for target, flags, words in [
        ("o.gguf", ["--quantize", "q4_0", "--imatrix", imatrices["llama2"]], "for another model"),
        ("o.gguf", ["--quantize", "q4_0", "--imatrix", "cut.dat"], "cut.dat: it is no importance"),
        ("o.gguf", ["--quantize", "q4_0", "--imatrix", "nan.dat"], "has the value nan"),
        ("o.gguf", ["--quantize", "q4_0", "--imatrix", models / "gemma.gguf"], "is no importance"),
        ("o.gguf", ["--imatrix", "nan.dat"], "none of the tensors"),
        ("out/", ["--imatrix", "nan.dat"], "--imatrix is for quantizing a model to GGUF"),
    ]:
        assert words in cli("convert", models / "mistral", target, *flags, status=2).stderr
    assert sorted(os.listdir()) == ["cut.dat", "nan.dat"]


def test_named_types_outrank_the_recipe_and_split_files_run(models):
    types = {"*attn_q.weight": "q5_k", "output.weight": "keep"}
    tenfold.convert(
        models / "llama2",
        "m.gguf",
        quantize="q4_k_m",
        tensor_type=types,
        max_shard_size="2MB",
        meta={"general.name": "N"},
    )
    first, *others = sorted(os.listdir())
    archive = tenfold.open(first)
    assert (len(others), archive.metadata["general.name"]) == (2, "N")
    assert (archive["blk.3.attn_q.weight"].layout, archive["output.weight"].dtype) == (
        "gguf.q5_k/1",
        "bfloat16",
    )
    tenfold.convert(models / "llama2", "whole.gguf", quantize="q4_k_m", tensor_type=types)
    split, whole = (
        llama_cpp.tokens_and_logits(path, TEXTS[0])[1] for path in (first, "whole.gguf")
    )
    assert np.array_equal(split, whole)


def test_what_is_quantized_needs_dequantize(models):
    base = models / "mixtral"
    cli("convert", base, "q8.gguf", "--quantize", "q8_0")
    cli("convert", base, "fp8", "--quantize", "fp8_dynamic")
    for arguments in (
        ["q8.gguf", "o.gguf", "--quantize", "q4_0"],
        ["fp8", "o.gguf"],
        ["q8.gguf", "out", "--config-from", base],
    ):
        assert "--dequantize" in cli("convert", *arguments, status=2).stderr
    cli("convert", "q8.gguf", "o.gguf", "--quantize", "q4_0", "--dequantize")
    llama_cpp.run("quantize", "--allow-requantize", "q8.gguf", "theirs.gguf", "q4_0")
    assert llama_cpp.differences("o.gguf", "theirs.gguf") == []

    cli("convert", "fp8", "dense", "--dequantize")
    cli("convert", "dense", "a.gguf", "--quantize", "q6_k")
    cli("convert", "fp8", "b.gguf", "--quantize", "q6_k", "--dequantize")
    assert llama_cpp.differences("a.gguf", "b.gguf") == []
    cli("convert", "q8.gguf", "out", "--config-from", base, "--dequantize", "--dtype", "bf16")
    load_whole(transformers.AutoModelForCausalLM, "out")


def test_nan_in_a_weight_is_named(models):
    shutil.copytree(models / "llama2", "m")
    weights = tenfold.load("m")
    weights["model.layers.9.mlp.up_proj.weight"][2, 3] = np.nan
    tenfold.save(weights, "m/model.safetensors")
    errors = cli("convert", "m", "m.gguf", "--quantize", "q4_k_m", status=2).stderr
    assert 'tensor "blk.9.ffn_up.weight": element 515 (nan)' in errors
    assert os.listdir() == ["m"]


def test_save_and_tensors_only_give_every_matrix_the_one_type(models):
    source = models / "llama2.gguf"
    tenfold.save(tenfold.open(source), "a.gguf", quantize="q4_0", quiet=True)
    cli("convert", source, "b.gguf", "--quantize", "q4_0", "--tensors-only")
    assert {tenfold.open(f"{n}.gguf")["output.weight"].layout for n in "ab"} == {"gguf.q4_0/1"}
    assert "--config-from" in cli("convert", source, "out/", status=2).stderr
    cli("convert", source, "out/", "--tensors-only")
    cli("convert", models / "llama2", "c.gguf", "--tensors-only")
    assert "lm_head.weight" in tenfold.open("c.gguf")


def test_a_mistyped_recipe_suggests_the_nearest():
    save_family("llama2", Path("model"))
    error = cli("convert", "model", "m.gguf", "--quantize", "q4_km", status=2).stderr
    assert 'did you mean "q4_k_m"' in error
