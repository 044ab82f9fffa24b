"""`blend`. The oracles are the formulas in float64, which mergekit's methods are too."""

import os

import diffusers
import numpy as np
import pytest
import torch
import transformers
from helpers import cli, cli_json, dtype_of, peak_mib
from safetensors.numpy import load_file, save_file

import tenfold
from tiny_models import config_of, files_in, llama, load_whole

SHAPES = {"matrix": (300, 1001), "vector": (13,), "scalar": (), "empty": (0, 3)}


def sources(count, dtype="float32"):
    random = np.random.default_rng(0)
    models = [
        {
            name: np.asarray(random.standard_normal(shape)).astype(dtype_of(dtype))
            for name, shape in SHAPES.items()
        }
        for _ in range(count)
    ]
    for i, model in enumerate(models):
        save_file(model, f"{i}.safetensors")
    return [f"{i}.safetensors" for i in range(count)], models


def slerp(a, b, t):
    cosine = (a * b).sum() / np.linalg.norm(a) / np.linalg.norm(b) if a.size else 1
    if abs(cosine) > 0.9995:
        return (1 - t) * a + t * b
    angle = np.arccos(cosine)
    return (np.sin((1 - t) * angle) * a + np.sin(t * angle) * b) / np.sin(angle)


CASES = {
    "mean": (3, [], lambda a, b, c: (a + b + c) / 3),
    "weights": (3, ["--weights", "1,-2,5"], lambda a, b, c: (a - 2 * b + 5 * c) / 4),
    "slerp": (2, ["--method", "slerp"], lambda a, b: slerp(a, b, 0.5)),
    "slerp by weights": (
        2,
        ["--method", "slerp", "--weights", "0.7,0.3"],
        lambda a, b: slerp(a, b, 0.3),
    ),
    "add": (
        2,
        ["--method", "add", "--base-model", "2.safetensors"],
        lambda a, b, base: a + b - base,
    ),
    "add by weights": (
        1,
        ["--method", "add", "--weights=-0.5", "--base-model", "1.safetensors"],
        lambda a, base: base - 0.5 * (a - base),
    ),
}


@pytest.mark.parametrize(
    ("dtype", "tolerance"),
    [("float32", 2e-6), ("bfloat16", 2e-6), ("float16", 2e-6), ("float64", 1e-7)],
)
@pytest.mark.parametrize("case", CASES)
def test_each_method_is_its_formula_rounded_once(case, dtype, tolerance):
    count, flags, formula = CASES[case]
    paths, models = sources(count + ("add" in flags), dtype)
    cli("blend", *paths[:count], "wide.safetensors", *flags, "--dtype", "f64", "--threads", 1)
    cli("blend", *paths[:count], "own.safetensors", *flags, "--threads", 3)
    wide, own = load_file("wide.safetensors"), load_file("own.safetensors")
    for name in SHAPES:
        want = formula(*(model[name].astype("f8") for model in models))
        np.testing.assert_allclose(wide[name], want, rtol=0, atol=tolerance)
        assert own[name].dtype == dtype_of(dtype)
        np.testing.assert_array_equal(own[name], wide[name].astype(dtype_of(dtype)))


def test_slerp_of_nearly_parallel_tensors_is_linear():
    a = np.linspace(1, 2, 100, dtype="f4")
    b = 3 * a + np.float32(1e-3)
    tenfold.blend(
        [tenfold.save({"w": x}, None) for x in (a, b)], "out.npz", method="slerp", weights=[3, 1]
    )
    np.testing.assert_allclose(np.load("out.npz")["w"], 0.75 * a + 0.25 * b, atol=1e-6)


@pytest.mark.parametrize("method", ["linear", "slerp", "add"])
def test_a_mask_that_all_sources_share_stays_exactly(method):
    mask = np.array([0.1, -np.inf, 1e-3, 3.3e38] * 5, "f4")
    save_file({"mask": mask}, "a.safetensors")
    base = "a.safetensors" if method == "add" else None
    tenfold.blend(
        ["a.safetensors"] * 2, "out.npz", method=method, weights=[0.3, 0.9], base_model=base
    )
    np.testing.assert_array_equal(np.load("out.npz")["mask"], mask)


def test_other_tensors_come_from_the_first_with_a_warning_if_they_differ():
    for i in range(2):
        np.savez(f"{i}.npz", w=np.float32([i]), step=np.int64(1000 * i + 5), ids=np.arange(3))
    warning = cli("blend", "0.npz", "1.npz", "out.npz").stderr
    assert '"step"' in warning
    assert "ids" not in warning
    assert {k: v.tolist() for k, v in np.load("out.npz").items()} == {
        "w": [0.5],
        "step": 5,
        "ids": [0, 1, 2],
    }
    cli("blend", "0.npz", "1.npz", "strict.npz", "--strict", status=2)


def test_names_and_shapes_that_disagree_are_listed():
    np.savez("a.npz", same=np.ones(2), shaped=np.ones((2, 3)), only_a=np.ones(1))
    np.savez("b.npz", same=np.ones(2), shaped=np.ones((3, 2)), only_b=np.ones(1))
    message = cli("blend", "a.npz", "b.npz", "out.npz", status=2).stderr
    assert all(word in message for word in ("shaped", "[3, 2]", "only_a", "only_b", "b.npz"))
    assert not os.path.exists("out.npz")
    cli("blend", "a.npz", "b.npz", "out.npz", "--exclude", "shaped", "--rename", "only_.=only")
    assert sorted(np.load("out.npz")) == ["only", "same"]


@pytest.mark.parametrize(
    ("count", "flags", "words"),
    [
        (1, [], "two sources"),
        (3, ["--method", "slerp"], "two sources"),
        (2, ["--method", "ties"], "linear, slerp or add"),
        (2, ["--method", "add"], "--base-model"),
        (2, ["--base-model", "0.safetensors"], "--method add"),
        (2, ["--weights", "1,2,3"], "3 for 2"),
        (2, ["--weights", "1,-1"], "sum to zero"),
        (2, ["--weights", "1,nan"], "finite"),
    ],
)
def test_wrong_arguments_are_refused(count, flags, words):
    assert words in cli("blend", *sources(count)[0], "out.npz", *flags, status=2).stderr
    assert not os.path.exists("out.npz")


def steps(count, **settings):
    models = [llama(**settings) for _ in range(count)]
    for i, model in enumerate(models):
        torch.manual_seed(i)
        for weight in model.parameters():
            weight.data += torch.randn(weight.shape) * 0.01
        model.save_pretrained(f"step-{i}")
    return models


def assert_is_mean(result, models):
    for name, got in result.state_dict().items():
        want = sum(model.state_dict()[name] for model in models) / len(models)
        torch.testing.assert_close(got, want, atol=1e-6, rtol=0)


def test_any_formats_and_shards_make_a_folder_and_ties_stay():
    models = steps(3, tie_word_embeddings=True)
    models[1].save_pretrained("sharded", max_shard_size="100KB")
    torch.save(models[2].state_dict(), "last.pt")
    assert cli_json("blend", "step-0", "sharded", "last.pt", "out", "--dry-run")["copied"]
    assert not os.path.exists("out")
    cli("blend", "step-0", "sharded", "last.pt", "out")
    assert files_in("out") == files_in("step-0")
    assert "lm_head.weight" not in load_file("out/model.safetensors")
    assert_is_mean(load_whole(transformers.LlamaForCausalLM, "out"), models)

    cli("blend", "last.pt", "step-0", "out.pt", "--method", "slerp")
    state = torch.load("out.pt")
    assert state["lm_head.weight"].data_ptr() == state["model.embed_tokens.weight"].data_ptr()


def test_a_head_that_is_tied_in_only_the_first_source_is_untied():
    models = [*steps(1, tie_word_embeddings=True), llama()]
    os.remove("step-0/model.safetensors")
    torch.save(models[0].state_dict(), "step-0/pytorch_model.bin")
    models[1].save_pretrained("untied")
    cli("blend", "step-0", "untied", "out")
    assert config_of("out")["tie_word_embeddings"] is False
    assert_is_mean(load_whole(transformers.LlamaForCausalLM, "out"), models)


def test_a_forgotten_target_does_not_cost_the_last_source():
    steps(3)
    before = tenfold.hash("step-2")
    assert "--force" in cli("blend", "step-0", "step-1", "step-2", status=2).stderr
    assert tenfold.hash("step-2") == before


def test_pipelines_blend_component_by_component():
    unets = []
    for i in range(2):
        torch.manual_seed(i)
        blocks = {"down_block_types": ["DownBlock2D"], "up_block_types": ["UpBlock2D"]}
        unets.append(diffusers.UNet2DModel(block_out_channels=[8], norm_num_groups=4, **blocks))
        diffusers.DDPMPipeline(unets[i], diffusers.DDPMScheduler()).save_pretrained(str(i))
    cli("blend", "0", "1", "out")
    assert_is_mean(diffusers.DDPMPipeline.from_pretrained("out").unet, unets)


@pytest.mark.heavy
@pytest.mark.parametrize("method", ["linear", "slerp"])
def test_memory_does_not_grow_with_a_tensor(method):
    for i in range(2):
        tenfold.save({"w": np.tile(np.float16([1, i]), 32 << 20)}, f"{i}.safetensors")
    assert (
        peak_mib("blend", "0.safetensors", "1.safetensors", "out.safetensors", "--method", method)
        < 64
    )
