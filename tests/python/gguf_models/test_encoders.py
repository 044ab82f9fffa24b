"""The blocks whose scales are searched for, beside ggml's own, on each SIMD target."""

import subprocess

import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from helpers import BUILD, ramp

import llama_cpp
import tenfold

TOOL = BUILD / "tests/on_target"
TARGETS = subprocess.check_output([TOOL], text=True).split()
K_QUANTS = [Type.Q2_K, Type.Q3_K, Type.Q4_K, Type.Q5_K, Type.Q6_K]
SMALL = [Type.Q4_0, Type.Q4_1, Type.Q5_0, Type.Q5_1, Type.Q8_0]


def samples():
    random = np.random.default_rng(0)
    normal = lambda: random.normal(size=(203, 256))  # noqa: E731
    by_group = lambda values: values[:, ::32].repeat(32, 1)  # noqa: E731
    scales = 10.0 ** random.uniform(-30, 3, (203, 256))
    return {
        "heavy tails": random.standard_t(3, (2001, 256)) / 50,
        "any scale": normal() * scales[:, :1],
        "a scale for each group": normal() * by_group(scales),
        "ties": random.integers(-4, 5, (203, 256)) / 2,
        "one sign": np.abs(normal()) * np.sign(normal()[:, :1]),
        "sparse": normal() * (normal() > 1.5) * (by_group(normal()) > 0),
        "constant": np.vstack(
            [by_group(normal()), normal()[:, :1].repeat(256, 1), np.zeros(256), -np.zeros(256)]
        ),
        "nearly constant": by_group(normal())
        * (1 + normal() * 10.0 ** random.uniform(-7, -2, (203, 1))),
        "subnormal": normal() * 1e-40,
    }


def wrong_blocks(values, kind, target, importance=None):
    row = values.astype("f4").reshape(1, -1)
    want = llama_cpp.quantize(row, kind, importance)
    job = ["quantize" if importance is None else "weigh", kind.name.lower()]
    data = row.tobytes() + (b"" if importance is None else importance.tobytes())
    got = np.frombuffer(subprocess.check_output([TOOL, target, *job], input=data), "u1")
    return int((got.reshape(want.shape) != want).any(1).sum())


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("kind", K_QUANTS, ids=lambda kind: kind.name)
def test_k_quants_have_ggmls_bits(kind, target):
    wrong = {name: wrong_blocks(values, kind, target) for name, values in samples().items()}
    assert wrong == dict.fromkeys(wrong, 0)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("kind", K_QUANTS + SMALL[:-1], ids=lambda kind: kind.name)
def test_blocks_with_importance_have_ggmls_bits(kind, target):
    random, wrong = np.random.default_rng(1), {}
    for name, values in samples().items():
        importance = random.lognormal(0, 2, values.size).astype("f4")
        importance[100:400] = 0
        wrong[name] = wrong_blocks(values, kind, target, importance)
    assert wrong == dict.fromkeys(wrong, 0)


@pytest.mark.parametrize("kind", K_QUANTS, ids=lambda kind: kind.name)
@pytest.mark.parametrize("value", [np.nan, -np.inf, -3e8, 1e30])
def test_a_value_that_no_block_holds_is_an_error(kind, value):
    values = ramp(40, 256)
    values[30, 7] = value
    with pytest.raises(tenfold.CastError) as caught:
        tenfold.save({"w": values}, "m.gguf", quantize=kind.name)
    assert (caught.value.tensor, caught.value.index) == ("w", 30 * 256 + 7)
