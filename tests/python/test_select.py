"""`--select`: one branch of a checkpoint as the whole."""

import collections
import pickle

import h5py
import numpy as np
import pytest
import torch
from helpers import cli, cli_json

import tenfold


@pytest.fixture(autouse=True)
def _checkpoint(_in_own_folder):
    weight = torch.arange(6.0).reshape(2, 3)
    model = collections.OrderedDict({"model.embed.weight": weight, "head.weight": weight})
    state = {"model": model, "model_ema": {"w": weight + 1}, "step": 7}
    torch.save(state | {"optimizers": [{"lr": 0.5, "state": {0: {"m": torch.ones(2)}}}]}, "c.pt")


def test_the_branch_becomes_the_whole_with_its_ties():
    cli("convert", "c.pt", "out.pt", "--select", "model")
    state = torch.load("out.pt")
    assert list(state) == ["model.embed.weight", "head.weight"]
    assert state["head.weight"].data_ptr() == state["model.embed.weight"].data_ptr()


def test_a_branch_may_lie_in_a_list_or_in_dotted_keys():
    branch = tenfold.load("c.pt", select="optimizers.0", tree=True)
    assert (branch["lr"], branch["state"][0]["m"].tolist()) == (0.5, [1, 1])
    assert list(tenfold.load("c.pt", select="model.model.", tree=True)) == ["embed.weight"]


def test_it_comes_before_patterns_and_renames():
    cli(
        "convert",
        "c.pt",
        "out.npz",
        "--select",
        "model",
        "--include",
        "head.*",
        "--rename",
        "^head=h",
    )
    assert list(np.load("out.npz")) == ["h.weight"]


def test_every_command_takes_it():
    np.savez("ema.npz", w=np.arange(1, 7, dtype="f4").reshape(2, 3))
    torch.save(
        {"model_ema": {"w": torch.tensor(np.load("ema.npz")["w"])}, "x": torch.ones(1)}, "d.pt"
    )
    flags = ["--select", "model_ema"]
    for command in ("ls", "stats"):
        assert [each["name"] for each in cli_json(command, "c.pt", *flags)["tensors"]] == ["w"]
    assert "6." in cli("show", "c.pt", "w", *flags).stdout
    assert cli("hash", "c.pt", *flags).stdout.split()[0] == cli("hash", "ema.npz").stdout.split()[0]
    assert cli_json("verify", "c.pt", *flags)["checked"] == 1
    cli("diff", "c.pt", "d.pt", *flags)
    cli("blend", "c.pt", "d.pt", "mean.npz", *flags)
    assert tenfold.diff("mean.npz", "ema.npz").equal


def test_every_function_takes_it():
    branch = {"select": "model_ema"}
    assert list(pickle.loads(pickle.dumps(tenfold.open("c.pt", **branch)))) == ["w"]
    assert [each.name for each in tenfold.stats("c.pt", **branch).tensors] == ["w"]
    assert "6." in tenfold.show("c.pt", "w", **branch)
    assert tenfold.verify("c.pt", **branch).checked == 1
    assert tenfold.diff("c.pt", "c.pt", **branch).same == 1
    tenfold.convert("c.pt", "out.npz", quiet=True, **branch)
    assert tenfold.hash("c.pt", **branch) == tenfold.hash("out.npz")


def test_a_group_of_hdf5_keeps_its_attributes_and_no_others():
    with h5py.File("g.h5", "w") as file:
        for name in ("a(1)", "b"):
            file[f"{name}/inner/w"] = np.ones(2)
            file[name].attrs["of"] = name
    cli("convert", "g.h5", "out.h5", "--select", "a(1)")
    with h5py.File("out.h5") as file:
        assert (list(file), dict(file.attrs)) == (["inner"], {"of": "a(1)"})


def test_a_wrong_branch_names_the_right_ones():
    assert (
        '"model", "model_ema", "optimizers"'
        in cli("ls", "c.pt", "--select", "mod", status=2).stderr
    )
    assert "--include" in cli("ls", "c.pt", "--select", "model_ema.w", status=2).stderr
