"""tenfold.safetensors beside the package that it stands in for."""

import importlib.util
import inspect
import operator
import re
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch
from helpers import NUMPY_TYPES, assert_same, assert_same_torch, ramp

import tenfold.safetensors as ours

ARRAYS = {name: ramp(4, 6, dtype=name) for name in NUMPY_TYPES if name != "complex128"}


def signature(function):
    return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]


@pytest.mark.parametrize("module", ["numpy", "torch"])
def test_signatures_are_the_same(module):
    for name in getattr(ours, module).__all__:
        pair = (getattr(getattr(package, module), name) for package in (ours, safetensors))
        assert signature(next(pair)) == signature(next(pair)), name


def test_the_bytes_are_the_same_both_ways():
    data = safetensors.numpy.save(ARRAYS, {"k": "é"})
    assert ours.numpy.save(ARRAYS, {"k": "é"}) == data
    assert ours.torch.save(safetensors.torch.load(data), {"k": "é"}) == data
    assert_same(ours.numpy.load(data), ARRAYS)
    assert_same_torch(ours.torch.load(data), safetensors.torch.load(data))


@pytest.mark.parametrize("backend", ["mmap", "pread"])
@pytest.mark.parametrize("framework", ["np", "pt"])
def test_safe_open_answers_the_same(framework, backend):
    ours.numpy.save_file(ARRAYS, "m.bin")
    theirs = safetensors.safe_open("m.bin", framework)
    with ours.safe_open("m.bin", framework, backend=backend) as file:
        assert (file.keys(), file.offset_keys()) == (theirs.keys(), theirs.offset_keys())
        assert file.metadata() is theirs.metadata() is None
        for name in ARRAYS:
            assert type(file.get_tensor(name)) is type(theirs.get_tensor(name))
            assert_same(file.get_tensor(name), theirs.get_tensor(name))
            got, want = file.get_slice(name), theirs.get_slice(name)
            assert (got.get_shape(), got.get_dtype()) == (want.get_shape(), want.get_dtype())
            for key in (np.s_[:], np.s_[1:3], np.s_[:, 2:4], np.s_[1]):
                assert_same(got[key], want[key])
                assert np.asarray(got[key]).flags.c_contiguous
        with pytest.raises(ours.SafetensorError):
            file.get_tensor("absent")


def test_other_formats_open_too():
    np.savez("m.npz", w=np.asfortranarray(ramp(2, 3)))
    np.save("w.npy", np.asfortranarray(ramp(2, 3)))
    for path in ("m.npz", "w.npy"):
        assert ours.torch.load_file(path)["w"].view(-1).tolist() == [1, 2, 3, 4, 5, 6]


def test_numpy_arrays_survive_their_file_being_written_over():
    ours.numpy.save_file({"w": ramp(100_000)}, "m")
    loaded = ours.numpy.load_file("m")
    with open("m", "wb") as file:
        file.write(ours.numpy.save(loaded))
    assert_same(safetensors.numpy.load_file("m"), {"w": ramp(100_000)})


def tied_model():
    model = torch.nn.Sequential(torch.nn.Embedding(5, 3), torch.nn.Linear(3, 5))
    model[1].weight = model[0].weight
    return model


@pytest.mark.parametrize(("saver", "loader"), [(ours, safetensors), (safetensors, ours)])
def test_models_with_tied_weights_cross_over(saver, loader):
    saved, loaded = tied_model(), tied_model()
    saver.torch.save_model(saved, "m.safetensors")
    assert loader.torch.load_model(loaded, "m.safetensors") == (set(), [])
    assert_same_torch(loaded.state_dict(), saved.state_dict())
    assert safetensors.safe_open("m.safetensors", "pt").metadata() == {"1.weight": "0.weight"}


def test_load_model_names_what_does_not_fit():
    ours.torch.save_file({"1.weight": torch.ones(5, 3), "extra": torch.ones(1)}, "m.safetensors")
    assert ours.torch.load_model(tied_model(), "m.safetensors", False) == ({"1.bias"}, ["extra"])
    with pytest.raises(RuntimeError, match="1.bias.*extra"):
        ours.torch.load_model(tied_model(), "m.safetensors")


def own_names(module):
    """Without what it merely imports."""
    return {
        name
        for name, thing in vars(module).items()
        if not name.startswith("_")
        and not inspect.ismodule(thing)
        and getattr(thing, "__module__", "").startswith(
            (module.__name__, "safetensors._", "safetensors_rust", "builtins")
        )
    }


@pytest.mark.heavy
def test_it_has_the_packages_public_names():
    assert ours.__version__.split(".")[:2] == safetensors.__version__.split(".")[:2]
    assert {"serialize", "safe_open", "SafetensorError"} <= own_names(safetensors)
    assert own_names(safetensors) <= set(ours.__all__)
    for name in ("numpy", "torch", "flax"):
        theirs = importlib.import_module(f"safetensors.{name}")
        defined = {each for each in own_names(theirs) if not hasattr(safetensors, each)}
        assert defined == set(getattr(ours, name).__all__)


@pytest.mark.heavy
@pytest.mark.parametrize("library", ["transformers", "peft", "diffusers", "accelerate"])
def test_it_has_what_libraries_import(library):
    folder = Path(importlib.util.find_spec(library).origin).parent
    text = "\n".join(path.read_text() for path in folder.rglob("*.py"))
    used = set(re.findall(r"\bsafetensors\.(__\w+|safe_open|torch\.\w+)", text))
    for module, names in re.findall(r"^ *from safetensors\.?(\w*) import (.*)", text, re.M):
        used |= {f"{module}.{name.split()[0]}".lstrip(".") for name in names.split(",")}
    assert used
    for name in used:
        assert operator.attrgetter(name)(ours)


def test_bare_bytes_and_storages_are_as_in_the_package():
    arrays = {"w": ramp(2, 3), "n": ramp(4, dtype="int16"), "none": ramp(0)}
    written = []
    for package in (ours, safetensors):
        specs = {
            name: package.TensorSpec(
                dtype=a.dtype.name, shape=a.shape, data_ptr=a.ctypes.data, data_len=a.nbytes
            )
            for name, a in arrays.items()
        }
        package.serialize_file(specs, "m", {"k": "v"})
        written += [bytes(package.serialize(specs, {"k": "v"})), Path("m").read_bytes()]
    assert len(set(written)) == 1
    assert dict(ours.deserialize(written[0])) == dict(safetensors.deserialize(written[0]))
    view = torch.ones(8)[2:5]
    for name in ("storage_ptr", "storage_size"):
        assert getattr(ours.torch, name)(view) == getattr(safetensors.torch, name)(view)
