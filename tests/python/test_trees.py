"""Whole checkpoints: their nesting and scalars, through other formats and back."""

import argparse
import collections
import dataclasses
import enum
import json
import math
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from helpers import cli, ramp

import tenfold

KEY = "tenfold.tree/1"


def assert_same_tree(got, want):
    assert type(got) is type(want)
    if isinstance(want, dict):
        assert_same_tree(list(got.items()), list(want.items()))
        assert getattr(got, "__dict__", None) == getattr(want, "__dict__", None)
    elif isinstance(want, list | tuple):
        for pair in zip(got, want, strict=True):
            assert_same_tree(*pair)
    elif isinstance(want, torch.Tensor):
        assert (got.dtype, got.requires_grad) == (want.dtype, want.requires_grad)
        assert torch.equal(got, want)
    else:
        assert repr(got) == repr(want)


def checkpoint():
    w = torch.rand(3, 2)
    return {
        "model": torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2)).state_dict(),
        "tied": [w, (w, w.clone())],
        "parameters": [torch.nn.Parameter(torch.rand(1), learns) for learns in (True, False)],
        "keys": {0: torch.ones(1), "0 ": 1, (1, 2): None, 2.5: [], None: {}, True: ()},
        "numbers": [
            0,
            -1,
            2**31,
            -(2**63),
            2**64,
            -(2**100),
            1.0,
            -0.0,
            1e-320,
            math.inf,
            math.nan,
            1j,
        ],
        "text": ["", "é\0\n", "\ud800", b"", b"\0\xff", "x" * 40_000],
        "torch": [torch.bfloat16, torch.device("cuda:1"), torch.Size([2, 3]), {4}],
        "milestones": collections.Counter({30: 1, 60: 2}),
    }


@pytest.mark.parametrize("middle", ["m.safetensors", "m.zt", "m.gguf", "m.pth"])
def test_a_checkpoint_comes_back_whole(middle):
    saved = checkpoint()
    torch.save(saved, "m.pt", pickle_protocol=4)
    cli("convert", "m.pt", middle, "--strict")
    cli("convert", middle, "back.pt", "--strict")
    tenfold.save(saved, "direct." + middle)
    for back in (
        torch.load("back.pt", weights_only=True, mmap=True),
        *(tenfold.load(path, "torch", tree=True) for path in ("m.pt", middle, "direct." + middle)),
    ):
        assert_same_tree(back, saved)
        first, (second, copy) = back["tied"]
        assert first.data_ptr() == second.data_ptr() != copy.data_ptr()


@pytest.mark.parametrize("middle", ["m.safetensors", "m.zt"])
def test_training_resumes_with_the_same_bits(middle):
    def start(state=None):
        torch.manual_seed(0)
        model = torch.nn.Sequential(
            torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4), torch.nn.Dropout()
        )
        optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
        parts = [model, optimizer, torch.optim.lr_scheduler.MultiStepLR(optimizer, [4])]
        if state:
            torch.set_rng_state(state["random"])
            for part, its_state in zip(parts, state["parts"], strict=True):
                part.load_state_dict(its_state)
        return parts

    def train(model, optimizer, scheduler):
        for _ in range(3):
            optimizer.zero_grad()
            model(torch.randn(8, 4)).square().sum().backward()
            optimizer.step()
            scheduler.step()
        return [part.state_dict() for part in (model, optimizer, scheduler)]

    parts = start()
    torch.save({"parts": train(*parts), "random": torch.get_rng_state()}, "m.pt")
    want = train(*parts)
    cli("convert", "m.pt", middle)
    cli("convert", middle, "back.pt")
    assert_same_tree(train(*start(torch.load("back.pt"))), want)
    assert_same_tree(train(*start(tenfold.load(middle, "torch", tree=True))), want)


def test_only_a_nested_checkpoint_gets_the_key():
    state = torch.nn.BatchNorm1d(2).state_dict(keep_vars=True)
    for saved, keys in [(state, []), ({"model": state}, [KEY])]:
        torch.save(saved, "m.pt")
        cli("convert", "m.pt", "m.safetensors", "--force", "--strict")
        assert list(safetensors.safe_open("m.safetensors", "np").metadata() or {}) == keys
        cli("convert", "m.pt", "again.pt", "--force")
        assert_same_tree(torch.load("again.pt"), saved)


def test_objects_become_plain_data_and_are_named():
    saved = {"args": argparse.Namespace(lr=0.5), "seed": ramp(2), "w": torch.ones(1)}
    torch.save(saved, "m.pt")
    assert "argparse.Namespace" in cli("convert", "m.pt", "m.zt").stderr
    assert '"argparse.Namespace", "numpy.ndarray"' in cli("convert", "m.zt", "back.pt").stderr
    assert torch.load("back.pt", weights_only=True)["args"] == {"lr": 0.5}
    with pytest.warns(tenfold.TenfoldWarning, match="argparse.Namespace"):
        tenfold.save(saved, "direct.zt")
    for path in ("m.zt", "direct.zt"):
        with pytest.warns(tenfold.TenfoldWarning, match="cannot restore.*argparse.Namespace"):
            assert_same_tree(tenfold.load(path, "torch", tree=True), saved | {"args": {"lr": 0.5}})
    assert "nesting" in cli("convert", "m.zt", "m.npz", "--strict", status=2).stderr


def test_the_tree_follows_the_tensors_that_are_kept():
    w = ramp(2)
    tenfold.save({"epoch": 3, "model": {"a": w, "b": w}, "ema": [w + 1, w + 2]}, "m.safetensors")
    tree = tenfold.load("m.safetensors", tree=True, exclude=["model.a", "ema.0"])
    assert_same_tree(tree, {"epoch": 3, "model": {"b": w}, "ema": [None, w + 2]})
    edited = tenfold.open("m.safetensors").replace({"model.b": -w, "model.c.d": w, "top": w})
    tree = tenfold.load(edited, tree=True, exclude="ema.*")
    assert_same_tree(tree, {"epoch": 3, "model": {"a": w, "b": -w, "c.d": w}, "top": w})


def test_a_tree_cannot_make_the_pickle_name_a_function():
    tree = ["dict", "w", ["tensor", "w"], "f", ["dtype", "load"]]
    tenfold.save({"w": ramp(1)}, "m.safetensors", metadata={KEY: json.dumps(tree)})
    cli("convert", "m.safetensors", "m.pt")
    assert torch.load("m.pt", weights_only=False)["f"] == "load"
    assert tenfold.load("m.safetensors", "torch", tree=True)["f"] == "load"


@pytest.mark.parametrize(
    "text", ["[", '["tensor"]', '["dict", 1]', '["eval", "1"]', '["bytes", "z"]', "{}"]
)
def test_a_damaged_tree_is_an_error_only_where_it_is_needed(text):
    safetensors.numpy.save_file({"w": ramp(1)}, "m.safetensors", {KEY: text})
    assert tenfold.load("m.safetensors")["w"] == np.ones(1)
    with pytest.raises(tenfold.InvalidFileError, match="is damaged"):
        tenfold.load("m.safetensors", tree=True)


class Colour(enum.Enum):
    RED = "red"
    BLUE = 7

    def __reduce_ex__(self, protocol):
        return Colour, (self.value,)


class ByName(enum.Enum):
    """As Python 3.11 pickles every enum."""

    LEFT = 1

    def __reduce_ex__(self, protocol):
        return getattr, (ByName, self.name)


@dataclasses.dataclass(slots=True)
class Best:
    weights: torch.Tensor


def test_enums_paths_and_slots_give_the_same_plain_data_from_a_pickle_and_from_python():
    w = torch.ones(1)
    saved = {
        Colour.RED: w,
        Colour.BLUE: Colour.RED,
        "at": Path("/a/b"),
        "best": Best(w),
        "q": collections.deque([w]),
    }
    want = {"red": w, 7: "red", "at": "/a/b", "best": {"weights": w}, "q": [w]}
    torch.save(saved, "m.pt")
    assert "Colour" in cli("convert", "m.pt", "converted.pt").stderr
    with pytest.warns(tenfold.TenfoldWarning, match="Colour"):
        tenfold.save(saved, "saved.pt")
    for path in ("converted.pt", "saved.pt"):
        assert_same_tree(torch.load(path, weights_only=True), want)


@pytest.mark.heavy
def test_a_list_that_is_shared_many_times_comes_back_each_time():
    saved = {"orders": [list(range(50_000))] * 20}
    torch.save(saved, "m.pt")
    assert tenfold.load("m.pt", tree=True) == saved


def test_a_tie_outlives_its_first_name():
    w = ramp(3)
    tenfold.save({"step": 1, "a": w, "b": w, "c": w}, "m.safetensors")
    tree = tenfold.load("m.safetensors", tree=True, exclude="a")
    assert tree["b"] is tree["c"]


def test_a_tree_that_would_rename_a_tensor_is_not_pickled():
    tree = ["dict", "ema", ["list", ["tensor", "ema.1"]]]
    safetensors.numpy.save_file({"ema.1": ramp(1)}, "m.safetensors", {KEY: json.dumps(tree)})
    refusal = cli("convert", "m.safetensors", "m.pt", status=2).stderr
    assert '"ema.1" in the place of "ema.0"' in refusal
    cli("convert", "m.safetensors", "m.pt", "--meta", f"{KEY}=")
    assert list(torch.load("m.pt")) == ["ema.1"]
    keys = [1e-7, math.inf, 2**70, ("", 1)]
    tenfold.save(dict.fromkeys(keys, torch.ones(1)), "m.pt")
    assert list(torch.load("m.pt")) == keys


def test_an_enum_that_is_pickled_by_name_stands_as_its_name():
    torch.save({ByName.LEFT: torch.ones(1), "side": ByName.LEFT}, "m.pt")
    assert "ByName" in cli("convert", "m.pt", "back.pt").stderr
    assert_same_tree(torch.load("back.pt"), {"LEFT": torch.ones(1), "side": "LEFT"})


def test_an_archive_keeps_its_tree_under_another_archives_metadata():
    for epoch in (1, 2):
        tenfold.save({"model": {"w": np.ones(4)}, "epoch": epoch}, f"{epoch}.safetensors")
    first, second = tenfold.open("1.safetensors"), tenfold.open("2.safetensors")
    tenfold.save(second, "o.pt", metadata=first.metadata)
    assert torch.load("o.pt")["epoch"] == 2
