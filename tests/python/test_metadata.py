"""Metadata that is set, changed and removed from Python."""

import copy
import datetime
import pickle

import gguf
import numpy as np
import pytest
from helpers import write_gguf

import tenfold


@pytest.fixture
def model():
    write_gguf("m.gguf", {"w": np.ones(32, "f4")}, lambda writer: writer.add_block_count(7))
    return tenfold.open("m.gguf")


def fields(path):
    found = gguf.GGUFReader(path).fields.items()
    return {k: (v.contents(), v.types[0].name) for k, v in found if not k.startswith("GGUF.")}


def test_setting_one_key_keeps_the_others(model):
    tenfold.save(model, "o.gguf", metadata={"general.name": "mine"})
    assert fields("o.gguf") == fields("m.gguf") | {"general.name": ("mine", "STRING")}
    assert "general.name" not in model.metadata


def test_none_removes_a_key(model):
    (key,) = (key for key in model.metadata if key.endswith("block_count"))
    tenfold.save(model, "o.gguf", metadata={key: None})
    assert set(fields("m.gguf")) - set(fields("o.gguf")) == {key}


@pytest.mark.parametrize(
    "onward",
    [
        lambda archive: archive,
        copy.deepcopy,
        lambda archive: pickle.loads(pickle.dumps(archive)),
        lambda archive: archive.replace({"w": np.zeros(32, "f4")}),
        lambda archive: tenfold.open(archive, include="w"),
    ],
)
@pytest.mark.parametrize("write", [tenfold.save, tenfold.convert])
def test_an_edit_in_place_is_saved(model, onward, write):
    (key,) = (key for key in model.metadata if key.endswith("block_count"))
    del model.metadata[key]
    model.metadata["steps"] = 3
    write(onward(model), "o.gguf")
    assert key not in fields("o.gguf")
    assert fields("o.gguf")["steps"] == (3, "UINT32")


def test_the_values_of_meta_keep_their_types():
    meta = {"step": 3, "lr": 0.1, "done": True, "lr=0.1": "7", "sizes": [1, 2]}
    tenfold.save({"w": np.ones(1)}, "m.zt", meta=meta)
    assert tenfold.open("m.zt").metadata == meta


@pytest.mark.parametrize("value", [iter([np.ones(1)]), datetime.date(2026, 1, 1)])
def test_a_value_without_fields_is_refused(value):
    with pytest.raises(TypeError, match=r"'a\.value' is a"):
        tenfold.save({"w": np.ones(1), "a": {"value": value}}, "m.zt")
