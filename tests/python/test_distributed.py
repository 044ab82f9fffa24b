"""torch.distributed.checkpoint's storage, and its folders as the rest of Tenfold sees them."""

import argparse
import collections
import json
import os
import random
import shutil
from pathlib import Path

import gguf
import numpy as np
import pytest
import ranks
import safetensors.torch
import torch
import torch.distributed.checkpoint as dcp
from helpers import (
    TORCH_TYPES,
    assert_same,
    assert_same_torch,
    cli,
    cli_json,
    entry,
    flip_bit,
    peak_mib,
    python,
    raw_safetensors,
    write_gguf,
)

import tenfold
from tenfold.distributed import Reader, Writer

pytestmark = pytest.mark.filterwarnings("ignore:torch.distributed is disabled")

INDEX = "distributed.index.json"


def save(state, folder="ckpt", **options):
    dcp.save(state, storage_writer=Writer(folder), **options)


def load(state, src="ckpt", planner=None, **options):
    dcp.load(state, storage_reader=Reader(src, **options), planner=planner)
    return state


def fails(words):
    return pytest.raises(dcp.CheckpointException, match=words)


def rank_files(folder="ckpt"):
    return sorted(Path(folder, "distributed.pieces").glob("rank*"))


def model_of(folder):
    return tenfold.load(folder, "torch", tree=True)["model"]


@pytest.fixture(scope="module")
def from_four_ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks") / "ckpt"
    ranks.launch(4, ranks.save_weights, folder, 1)
    return folder


@pytest.fixture
def ckpt(from_four_ranks):
    return Path(shutil.copytree(from_four_ranks, "ckpt"))


def test_torch_is_imported_only_for_this_module():
    code = "import sys, tenfold; print('torch' in sys.modules, tenfold.distributed.Reader.__name__)"
    assert python(code) == "False Reader\n"
    assert not hasattr(tenfold, "distribute")


def test_four_ranks_save_and_two_load_bit_for_bit(ckpt):
    assert len(rank_files()) == 4
    ranks.launch(2, ranks.check_weights, ckpt, 1)


def test_ranks_load_a_plain_training_checkpoint():
    torch.save({"model": ranks.weights(3), "seed": 3}, "plain.pt")
    ranks.launch(4, ranks.check_weights, "plain.pt", 3)


def test_each_rank_reads_about_its_share():
    whole = ranks.matrices(1)
    ranks.launch(4, ranks.save_matrices, "ckpt")
    torch.save(whole, "m.pt")
    safetensors.torch.save_file(whole, "m.safetensors")
    write_gguf("m.gguf", {name: tensor.numpy() for name, tensor in whole.items()})
    tenfold.save(whole, "m.zt")
    share = sum(tensor.nbytes for tensor in whole.values()) / 2
    sources = ("ckpt", "m.pt", "m.safetensors", "m.gguf", "m.zt")
    for counts in ranks.launch(2, ranks.load_matrices, *sources):
        assert all(share <= count < 1.05 * share for count in counts), counts


def test_training_resumes_at_another_world_size_after_an_async_save():
    saved = ranks.launch(3, ranks.train_and_save, "ckpt")[0]
    assert ranks.launch(2, ranks.resume, "ckpt") == [saved, saved]


def test_killing_a_rank_leaves_the_earlier_checkpoint(ckpt):
    for victim in (2, 0):
        assert ranks.launch(4, ranks.save_and_die, ckpt, victim, may_fail=True) == [None] * 4
        assert_same_torch(model_of(ckpt), ranks.weights(1))
    assert len(rank_files()) == 4 + 3 + 4
    ranks.launch(2, ranks.check_weights, ckpt, 1)

    (ckpt / "distributed.pieces/.tenfold-0123456789abcdef.partial").touch()
    others = [ckpt / "distributed.pieces/rank0-mine.safetensors", ckpt / "model.safetensors"]
    for path in others:
        safetensors.torch.save_file({"w": torch.zeros(2)}, path)
    save({"w": torch.ones(2)})
    assert len(os.listdir(ckpt / "distributed.pieces")) == 2
    assert all(path.exists() for path in others)
    assert load({"w": torch.empty(2)})["w"].tolist() == [1, 1]


def test_a_first_save_that_is_killed_does_not_open():
    ranks.launch(2, ranks.save_and_die, "ckpt", 1, may_fail=True)
    assert len(rank_files()) == 1
    with pytest.raises(FileNotFoundError):
        tenfold.open("ckpt")


def test_shards_that_do_not_make_a_whole_are_not_published():
    for message in ranks.launch(2, ranks.save_alone, "ckpt"):
        assert "pieces have 8 elements" in message
    assert not Path("ckpt", INDEX).exists()
    with pytest.raises(tenfold.Error, match="use_collectives"):
        dcp.save({"w": torch.ones(1)}, storage_writer=Writer("ckpt"), use_collectives=False)


def test_files_that_the_coordinator_cannot_find_are_not_published(ckpt):
    class Elsewhere(Writer):
        def finish(self, metadata, results):
            for path in set(rank_files()) - set(earlier):
                path.unlink()
            super().finish(metadata, results)

    earlier = rank_files()
    with fails("must share the folder"):
        dcp.save({"w": torch.ones(1)}, storage_writer=Elsewhere(ckpt))
    assert_same_torch(model_of(ckpt), ranks.weights(1))


def test_cached_plans_never_write_over_the_files_in_use():
    planner, writer = dcp.DefaultSavePlanner(enable_plan_caching=True), Writer("unused")
    seen = []
    for step in range(3):
        state = {"w": torch.full((2,), step)}
        dcp.save(state, checkpoint_id="ckpt", storage_writer=writer, planner=planner)
        seen += rank_files()
        assert tenfold.load("ckpt")["w"].tolist() == [step, step]
    assert len(seen) == len(set(seen)) == 3


def test_the_folder_opens_as_whole_tensors(ckpt):
    want = ranks.weights(1)
    assert list(model_of(ckpt)) == list(want)
    assert_same_torch(model_of(ckpt), want)
    with tenfold.open(ckpt) as archive:
        assert_same(
            archive["model.grid"][7:1:-2, 1, 2:].numpy(), want["grid"].numpy()[7:1:-2, 1, 2:]
        )
        assert archive["model.plain"].location.path.suffix == ".safetensors"
        assert archive["model.rows"][16:32].location is not None

    cli("convert", ckpt, "whole.pt")
    converted = torch.load("whole.pt", weights_only=True)
    assert converted["seed"] == 1
    assert_same_torch(converted["model"], want)
    assert cli_json("diff", ckpt, "whole.pt")["equal"]
    assert cli_json("hash", ckpt) == cli_json("hash", "whole.pt")
    assert cli_json("verify", ckpt)["checked"] == sum(t.numel() > 0 for t in want.values())


def test_a_rank_writes_an_ordinary_safetensors_file(ckpt):
    stored = safetensors.torch.load_file(rank_files()[1])
    assert torch.equal(stored["model.rows[16:32,0:48]"], ranks.weights(1)["rows"][16:32])


def test_damage_is_found_by_verify_and_by_a_load(ckpt, monkeypatch):
    path = rank_files()[1]
    flip_bit(path, tenfold.open(path)["model.rows[16:32,0:48]"].location.offset + 5)
    assert [p["tensor"] for p in cli_json("verify", ckpt, status=1)["problems"]] == ["model.rows"]
    for batch_bytes in (1 << 20, 1000):
        monkeypatch.setattr("tenfold._dcp_reader._BATCH_BYTES", batch_bytes)
        with fails("damaged"):
            load({"model": {"rows": torch.empty(64, 48)}})


def test_only_the_files_that_are_read_are_needed(ckpt):
    rank_files()[3].unlink()
    with tenfold.open(ckpt) as archive:
        assert_same(archive["model.rows"][5:40].numpy(), ranks.weights(1)["rows"][5:40].numpy())
        with pytest.raises(FileNotFoundError, match="rank3"):
            archive["model.rows"].numpy()
    assert "rank3" in cli_json("verify", ckpt, status=1)["problems"][0]["message"]


@pytest.mark.heavy
def test_a_huge_tensor_in_pieces_streams():
    rows, columns = 1 << 14, 1 << 12
    for i in range(2):
        name, size = f"w[0:{rows},{i * columns}:{(i + 1) * columns}]", 4 * rows * columns
        raw_safetensors(f"{i}", {name: entry("F32", [rows, columns], 0, size)}, hole=size)
    pieces = [[i, [0, i * columns], [rows, columns]] for i in range(2)]
    tensors = {"w": {"dtype": "float32", "shape": [rows, 2 * columns], "pieces": pieces}}
    index = {"version": "tenfold.distributed/1", "metadata": {}, "files": ["0", "1"]}
    Path(INDEX).write_text(json.dumps(index | {"tensors": tensors}))
    assert peak_mib("hash", INDEX) < 64


def edit_index(ckpt, path, value):
    index = place = json.loads((ckpt / INDEX).read_text())
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] = value
    (ckpt / INDEX).write_text(json.dumps(index))


ROWS = ("tensors", "model.rows")


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        (("files", 0), "../other.safetensors", "inside its own folder"),
        (("files", 0), "/other.safetensors", "inside its own folder"),
        (("files",), [], "the index lists 0"),
        (("tensors",), [], "the index is damaged"),
        (ROWS, {}, "no key"),
        ((*ROWS, "dtype"), "string", "cannot be in pieces"),
        ((*ROWS, "dtype"), "float33", "float33"),
        ((*ROWS, "shape"), [2**62, 2**62], "too many elements"),
        ((*ROWS, "shape"), [64, -48], "zero or more"),
        ((*ROWS, "shape"), [65, 48], "pieces have 3072 elements"),
        ((*ROWS, "pieces"), [], "pieces have 0 elements"),
        ((*ROWS, "pieces", 1), [1, [16, 0]], "a start and a shape"),
        ((*ROWS, "pieces", 1, 1), [15, 0], "overlap"),
        ((*ROWS, "pieces", 1, 1), [2**64 - 1, 0], "not inside"),
        ((*ROWS, "pieces", 1, 1), [16], "not inside"),
        ((*ROWS, "pieces", 1, 2), [2**31, 2**31], "64 bits"),
        # These show when the piece is read.
        ((*ROWS, "pieces", 1, 0), 2, "does not hold it"),
        ((*ROWS, "dtype"), "int32", "the index needs dense int32"),
        (("files", 0), INDEX, "formats that may open"),
    ],
)
def test_a_bad_index_is_a_clear_error(ckpt, path, value, words):
    edit_index(ckpt, path, value)
    with pytest.raises(tenfold.Error, match=words):
        tenfold.load(ckpt)


def test_a_later_version_asks_for_an_upgrade(ckpt):
    edit_index(ckpt, ("version",), "tenfold.distributed/2")
    assert "upgrade" in cli("verify", ckpt, status=2).stderr
    with fails("upgrade"):
        load({"seed": 0})


VALUES = {
    "step": 2**70,
    "best": float("-inf"),
    "zero": -0.0,
    "flag": True,
    "none": None,
    "text": "é\ud800",
    "blob": b"\0\xff",
    "betas": (0.9, 0.999),
    "odd": ({}, [], (), {1: {2}}, 1j, torch.bfloat16, torch.Size([2])),
    "names": ["a", ["b"]],
    "groups": [{"lr": 1.0}, {}, {"lr": 2}],
    "rng": random.Random(1).getstate(),
}


def test_values_come_back_exactly():
    save(VALUES)
    blank = dict.fromkeys(VALUES) | {"groups": [{"lr": None}, {}, {"lr": None}]}
    cli("convert", "ckpt", "values.pt")
    for got in (
        load(blank),
        load(dict.fromkeys(VALUES)),
        load(dict.fromkeys(VALUES), "values.pt"),
        tenfold.load("ckpt", "torch", tree=True),
    ):
        assert repr(got) == repr(VALUES)


def test_arrays_inside_values_come_back():
    generator = np.random.RandomState(1)
    save({"rng": generator.get_state(), "pair": (torch.arange(3), np.int64(4))})
    state = load({"rng": None, "pair": None})
    assert repr(state["pair"]) == repr((torch.arange(3), 4))
    restored = np.random.RandomState()
    restored.set_state(state["rng"])
    assert restored.rand() == generator.rand()


def test_a_planner_need_not_flatten():
    state = {"w": torch.ones(2), "extra": {1: {}, "t": torch.arange(2)}}
    options = {"flatten_state_dict": False, "flatten_sharded_tensors": False}
    save(state, planner=dcp.DefaultSavePlanner(**options))
    planner = dcp.DefaultLoadPlanner(**options)
    assert repr(load({"w": torch.zeros(2), "extra": {}}, planner=planner)) == repr(state)


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (argparse.Namespace(lr=1), "'bad' without a pickle.*argparse.Namespace"),
        ((collections.deque(),), "collections.deque"),
        (lambda: 0, "'bad' without a pickle"),
        (torch.eye(2).to_sparse(), "'bad'.*dense numbers"),
        (np.array(["a"]), "dense numbers, not string"),
    ],
)
def test_what_cannot_be_stored_is_an_error(ckpt, value, words):
    with fails(words):
        save({"w": torch.ones(1), "bad": value})
    assert_same_torch(model_of(ckpt), ranks.weights(1))


def test_ranks_cannot_save_to_a_url():
    with pytest.raises(tenfold.Error, match="URL"):
        Writer("s3://bucket/ckpt")


def test_a_pickle_in_the_file_is_not_run():
    class Payload:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    torch.save({"w": torch.ones(2), "extra": Payload()}, "m.pt")
    with pytest.warns(tenfold.TenfoldWarning, match="mkdir"):
        assert load({"w": torch.empty(2), "extra": None}, "m.pt")["w"].tolist() == [1, 1]
    assert not os.path.exists("ran")


def test_an_optimizer_resumes_from_a_plain_checkpoint():
    def trained(lr):
        model = torch.nn.Linear(3, 2)
        optimizer = torch.optim.Adam(model.parameters(), lr)
        model(torch.randn(3)).sum().backward()
        optimizer.step()
        return {"model": model, "optimizer": optimizer}

    want = {name: each.state_dict() for name, each in trained(0.5).items()}
    torch.save(want, "m.pt")
    got = {name: each.state_dict() for name, each in load(trained(0.25), "m.pt").items()}
    assert got["optimizer"]["param_groups"] == want["optimizer"]["param_groups"]
    assert_same_torch(got["model"], want["model"])
    for i in range(2):
        assert_same_torch(got["optimizer"]["state"][i], want["optimizer"]["state"][i])


def test_every_dtype_keeps_its_bits():
    def tensors(seed):
        torch.manual_seed(seed)
        bits = torch.randint(256, (3, 32), dtype=torch.uint8)
        names = (*TORCH_TYPES, "float4_e2m1fn_x2")
        return {n: (bits & (1 if n == "bool" else 255)).view(getattr(torch, n)) for n in names}

    save(tensors(1))
    assert_same_torch(load(tensors(2)), tensors(1))
    assert_same_torch(tenfold.load("ckpt", "torch"), tensors(1))


def test_another_dtype_changes_no_value_unless_asked():
    values = torch.tensor([1.0, 0.1, 1e10])
    save({"w": values})
    assert torch.equal(load({"w": torch.empty(3, dtype=torch.float64)})["w"], values.double())
    half = {"w": torch.empty(3, dtype=torch.float16)}
    with fails(r'w\[0:3\].*element 1 .*pass cast="round" to the Reader'):
        load(half)
    with fails("element 2"):
        load(half, cast="round")
    assert torch.equal(load(half, cast="saturate")["w"], values.clamp(max=65504).half())


def test_a_tensor_is_not_replaced_by_something_else():
    save({"w": {"inner": torch.ones(2)}})
    with fails("cannot fill a tensor"):
        load({"w": torch.empty(2)})


def test_quantized_and_sparse_tensors_load_as_their_values():
    kind = gguf.GGMLQuantizationType.Q8_0
    blocks = gguf.quantize(np.random.default_rng(1).normal(size=(4, 64)).astype("float32"), kind)
    write_gguf("m.gguf", {"w": (blocks, kind)})
    assert_same(load({"w": torch.empty(4, 64)}, "m.gguf")["w"], gguf.dequantize(blocks, kind))
    torch.save({"w": torch.eye(3).to_sparse()}, "m.pt")
    assert torch.equal(load({"w": torch.empty(3, 3)}, "m.pt")["w"], torch.eye(3))


@pytest.mark.parametrize("most", [16, 100, 5000])
def test_batches_of_any_size_give_the_same_values(monkeypatch, most):
    monkeypatch.setattr("tenfold._dcp_reader._BATCH_BYTES", most)
    monkeypatch.setattr("tenfold._dcp_writer._FILE_BYTES", most)
    save(ranks.weights(1))
    assert len(rank_files()) > 1
    assert_same_torch(load(ranks.weights(2)), ranks.weights(1))


def test_a_planner_may_reuse_one_staging_buffer():
    class Staging(dcp.DefaultLoadPlanner):
        buffer = torch.empty(4)

        def resolve_tensor(self, item):
            return self.buffer

        def commit_tensor(self, item, tensor):
            super().resolve_tensor(item).copy_(tensor)

    save({"a": torch.ones(4), "b": torch.full((4,), 2.0)})
    state = {"a": torch.zeros(4), "b": torch.zeros(4)}
    load(state, planner=Staging())
    assert (state["a"].tolist(), state["b"].tolist()) == ([1] * 4, [2] * 4)
