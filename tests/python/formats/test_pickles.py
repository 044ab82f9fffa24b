"""Tensors in pickles that torch.save's defaults did not write, and torch's other layouts."""

import collections
import io
import json
import pickle
import struct
import tarfile
import zipfile
from pathlib import Path

import dill
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from helpers import assert_same, assert_same_torch, cli, flip_bit, ramp, torch_values

import tenfold

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:torch", "ignore::FutureWarning")

Pair = collections.namedtuple("Pair", "first second")
VALUES = {
    "numbers": [True, False, 0, -1, 255, -(2**63), 2**63, -(2**70), 10**40, 1.5e-300, -np.inf],
    "text": "a\\u0041 'é\n\0\U0001f600",
    "bytes": bytes(range(256)),
    "set": {1, 2},
    "none": None,
}


class Batch(dict):
    pass


def flat(path):
    return {name: tensor.numpy() for name, tensor in tenfold.open(path).items()}


def checkpoint():
    weights = torch.from_numpy(ramp(3, 40))
    saved = {
        "model": collections.OrderedDict(w=torch.nn.Parameter(weights), t=weights.T[1:]),
        "batch": Batch(x=torch.ones(2, dtype=torch.bfloat16)),
        "pair": Pair(np.asfortranarray(ramp(20, 30)), torch.ones(2, dtype=torch.uint16)),
        "layer": torch.nn.Linear(2, 1, bias=False),
    }
    return saved, {
        "model.w": ramp(3, 40),
        "model.t": ramp(3, 40).T[1:],
        "batch.x": torch_values(saved["batch"]["x"]),
        "pair.0": ramp(20, 30),
        "pair.1": np.ones(2, "u2"),
        "layer.weight": torch_values(saved["layer"].weight),
    }


@pytest.mark.parametrize("module", [pickle, dill])
@pytest.mark.parametrize("layout", ["zip", "legacy", "plain"])
@pytest.mark.parametrize("protocol", range(6))
def test_every_protocol_gives_the_same_tensors_and_values(protocol, layout, module):
    def save(value):
        if layout == "plain":
            return Path("m.any").write_bytes(module.dumps(value, protocol))
        return torch.save(value, "m.any", module, protocol, layout == "zip")

    saved, want = checkpoint()
    save(saved)
    assert_same(flat("m.any"), want)
    save({"w": torch.ones(1), **VALUES})
    loaded = tenfold.load("m.any", "torch", tree=True)
    assert repr(loaded) == repr({"w": torch.ones(1), **VALUES})


def test_python_2s_strings_and_instances_are_read():
    array = (
        b"cnumpy.core.multiarray\n_reconstruct\n(cnumpy\nndarray\n(I0\ntS'b'\ntR(I1\n(L6L\nt"
        b"cnumpy\ndtype\n(S'u1'\nI0\nI1\ntR(I3\nS'|'\nNNNI-1\nI-1\nI0\ntbI00\n"
        rb"S'\x00\n\\\'\xffa'" + b"\ntb"
    )
    Path("m.pkl").write_bytes(b'(iargparse\nNamespace\n(dS"it\'s"\n' + array + b"sb.")
    want = vars(pickle.loads(Path("m.pkl").read_bytes(), encoding="latin1"))
    assert_same(flat("m.pkl"), want)


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_jax_arrays_are_read(protocol):
    saved = {"kernel": jnp.asarray(ramp(2, 3)), "bias": jnp.ones(3, jnp.bfloat16)}
    Path("params").write_bytes(pickle.dumps({"params": saved}, protocol))
    assert_same(flat("params"), {f"params.{name}": value for name, value in saved.items()})


def test_a_plain_pickle_keeps_its_ties_and_runs_nothing():
    class Command:
        def __reduce__(self):
            return Path.touch, (Path("ran"),)

    w = torch.ones(3)
    Path("m.pkl").write_bytes(pickle.dumps({"a": w, "b": w, "hook": Command()}))
    archive = tenfold.open("m.pkl")
    assert archive["a"].is_tied_to(archive["b"])
    assert not Path("ran").exists()


def test_a_second_pickle_in_the_file_is_named():
    Path("m.pkl").write_bytes(pickle.dumps({"a": ramp(2)}) + pickle.dumps({"b": ramp(2)}))
    assert "after the pickle are left out" in cli("ls", "m.pkl").stderr


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (pickle.dumps({"step": 1}), "plain pickle with no tensors"),
        (pickle.dumps({"w": ramp(5000)})[:9000], "incomplete download"),
        (b"\x80\x02L" + b"1" * 5000 + b"L\n.", "over 4300 digits"),
        (b"(some words)\n", "this is text"),
    ],
    ids=range(4),
)
def test_what_is_no_pickle_of_tensors_is_refused(content, words):
    Path("m.pkl").write_bytes(content)
    assert words in cli("ls", "m.pkl", status=2).stderr


def test_the_tensors_among_a_tensors_attributes_are_listed_beside_it():
    weight = torch.nn.Parameter(torch.ones(2, dtype=torch.int8), requires_grad=False)
    weight.SCB, weight.state = torch.rand(2), {"absmax": torch.rand(1), "bits": 8}
    plain = torch.rand(3)
    plain.scale = torch.rand(1)
    torch.save({"model": {"weight": weight}, "plain": plain, "step": 1}, "m.pt")
    want = {
        "weight": weight,
        "weight.SCB": weight.SCB,
        "weight.state.absmax": weight.state["absmax"],
    }
    cli("convert", "m.pt", "out.pt")
    saved = torch.load("out.pt")
    assert_same_torch(saved["model"], want)
    assert torch.equal(saved["plain.scale"], plain.scale)


@pytest.mark.parametrize("protocol", [0, 1, 2])
def test_the_tar_layout_reads_as_torch_reads_it(protocol):
    def dumps(*values):
        return b"".join(pickle.dumps(value, protocol) for value in values)

    class Pickler(pickle.Pickler):
        def persistent_id(self, value):
            return str(value.real).removesuffix(".0") if isinstance(value, complex) else None

    def tensor(key, storage, *numbers):
        return dumps((key, storage, torch.FloatTensor)) + struct.pack(f"<{len(numbers)}q", *numbers)

    tree = io.BytesIO()
    Pickler(tree, protocol).dump({"w": complex(3), "rest": [complex(4)], "epoch": 2})
    storage = dumps((1, "cpu", torch.FloatStorage)) + struct.pack("<q", 12) + ramp(12).tobytes()
    members = {
        "sys_info": dumps({"protocol_version": 1000}),
        "pickle": tree.getvalue(),
        "tensors": dumps(2) + tensor(3, 1, 2 | 7 << 32, 2, 3, 1, 2, 0) + tensor(4, 2, 1, 3, 2, 1),
        "storages": dumps(1) + storage + dumps([(2, 1, 4, 8)]),
    }
    with tarfile.open("m.pth", "w", format=tarfile.PAX_FORMAT) as archive:
        for name, data in members.items():
            member = tarfile.TarInfo(name)
            member.size, member.mtime = len(data), 0.5
            archive.addfile(member, io.BytesIO(data))
    want = torch.load("m.pth", weights_only=False)
    assert_same(flat("m.pth"), {"w": want["w"], "rest.0": want["rest"][0]})


@pytest.mark.parametrize("scripted", [False, True])
def test_an_unzipped_checkpoint_opens_by_its_folder_or_its_pickle(scripted):
    layer = torch.nn.BatchNorm1d(2)
    torch.jit.script(layer).save("m.pt") if scripted else torch.save(layer.state_dict(), "m.pt")
    zipfile.ZipFile("m.pt").extractall()
    for path in ("m", "m/data.pkl"):
        assert_same_torch(tenfold.load(path, "torch"), layer.state_dict())
    Path("m/data/0").unlink()
    assert 'storage "0" is not in a folder "data/"' in cli("ls", "m", status=2).stderr


class Exported(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = torch.nn.Linear(3, 2), torch.nn.Linear(3, 2)
        self.second.weight = self.first.weight
        self.register_buffer("turned", torch.rand(4, 2).bfloat16().T)
        self.register_buffer("cache", torch.ones(2), persistent=False)

    def forward(self, x):
        return self.first(x) + self.second(x) + self.turned.sum() + self.cache


def test_an_exported_program_gives_its_state_dict():
    program = torch.export.export(Exported(), (torch.ones(1, 3),))
    torch.export.save(program, "m.pt2")
    assert_same_torch(tenfold.load("m.pt2", "torch"), torch.export.load("m.pt2").state_dict)
    archive = tenfold.open("m.pt2")
    assert archive["first.weight"].is_tied_to(archive["second.weight"])
    warning = cli("convert", "m.pt2", "m.safetensors").stderr
    assert "program's graph" in warning
    assert '"cache"' in warning
    flip_bit("m.pt2", Path("m.pt2").read_bytes().index(archive["first.bias"].numpy().tobytes()))
    assert not tenfold.verify("m.pt2")


@pytest.mark.parametrize("form", ["one checkpoint", "at the top", "a pickled weight"])
def test_exported_programs_of_earlier_releases_are_read(form):
    def saved(value):
        torch.save(value, file := io.BytesIO())
        return file.getvalue()

    state = {"w": torch.rand(2, 3)}
    config = {"config": {"w": {"path_name": "weight_0", "use_pickle": True}}}
    newer = {"m/archive_format": "pt2", "m/models/model.json": "{}"}
    members = {
        "one checkpoint": newer | {"m/data/weights/model.pt": saved(state)},
        "at the top": {
            "serialized_exported_program.json": "{}",
            "serialized_state_dict.pt": saved(state),
            "serialized_example_inputs.pt": saved([torch.ones(1)]),
        },
        "a pickled weight": newer
        | {
            "m/data/weights/model_weights_config.json": json.dumps(config),
            "m/data/weights/weight_0": saved(state["w"]),
        },
    }
    with zipfile.ZipFile("m.pt2", "w") as archive:
        for name, data in members[form].items():
            archive.writestr(name, data)
    assert_same_torch(tenfold.load("m.pt2", "torch"), state)


def ragged(*arrays):
    objects = np.empty(len(arrays), object)
    objects[:] = arrays
    return objects


@pytest.mark.parametrize(
    ("saved", "want"),
    [
        ({"conv": [ramp(2, 3), ramp(3)], "lr": 0.1}, {"conv.0": ramp(2, 3), "conv.1": ramp(3)}),
        (ragged(ramp(2), ramp(3)), {"0": ramp(2), "1": ramp(3)}),
        (
            np.asfortranarray(ragged(*(ramp(n) for n in range(1, 5))).reshape(2, 2)),
            {"0.0": ramp(1), "0.1": ramp(2), "1.0": ramp(3), "1.1": ramp(4)},
        ),
    ],
)
def test_arrays_among_the_objects_of_an_npy_or_npz_are_listed(saved, want):
    np.save("m.npy", saved)
    assert_same(flat("m.npy"), want)
    for save in (np.savez, np.savez_compressed):
        save("m.npz", plain=ramp(2), inner=saved)
        assert_same(flat("m.npz"), {"plain": ramp(2)} | {f"inner.{k}": v for k, v in want.items()})


def test_the_plain_values_and_the_checksum_of_such_a_member_count():
    np.savez("m.npz", state={"w": ramp(30), "lr": 0.1})
    assert tenfold.load("m.npz", tree=True)["state"]["lr"] == 0.1
    assert tenfold.open("m.npz", formats="npz")["state"].dtype == "opaque"
    flip_bit("m.npz", Path("m.npz").read_bytes().index(ramp(30).tobytes()))
    assert "crc32" in cli("convert", "m.npz", "m.safetensors", status=2).stderr
