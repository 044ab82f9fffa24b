"""torch.distributed.checkpoint, and the ranks' own files, as real ranks write them."""

import json
import os
import pickle
import resource
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
import torch.distributed.checkpoint as dcp
from helpers import assert_same, assert_same_torch, cli, cli_json, flip_bit, peak_mib, ramp
from torch.distributed.checkpoint.filesystem import _StorageInfo
from torch.distributed.checkpoint.format_utils import dcp_to_torch_save
from torch.distributed.checkpoint.metadata import (
    ChunkStorageMetadata,
    Metadata,
    MetadataIndex,
    TensorProperties,
    TensorStorageMetadata,
)

import tenfold
import training

pytestmark = pytest.mark.filterwarnings("ignore:torch.distributed is disabled")
WHOLE = {f"model.{name}": tensor for name, tensor in training.whole_tensors().items()}
KINDS = ["usual", "threads", "zstd", "uncoordinated", "slices", "ranks"]


@pytest.fixture
def copy_of(saved_by_ranks):
    return lambda kind: Path(shutil.copytree(saved_by_ranks / kind, "step"))


def refusal(folder="step"):
    message = cli("convert", folder, "out.safetensors", status=2).stderr
    assert not os.path.exists("out.safetensors")
    return message


@pytest.mark.parametrize("kind", KINDS)
def test_every_sharding_gives_the_whole_tensors(saved_by_ranks, kind):
    archive = tenfold.open(saved_by_ranks / kind)
    assert archive.format == "dcp"
    assert_same_torch(tenfold.load(archive, "torch"), WHOLE)
    assert_same(
        archive["model.cube"][1:, 2:4, ::2].numpy(), WHOLE["model.cube"][1:, 2:4, ::2].numpy()
    )
    report = tenfold.verify(saved_by_ranks / kind)
    assert (report.ok, report.checked) == (True, 0 if kind == "slices" else len(WHOLE))
    if kind != "slices":
        tree = tenfold.load(archive, "torch", tree=True)
        assert sorted(tree.pop("model")) == sorted(training.PLACEMENTS)
        assert tree == training.VALUES


def test_a_conversion_is_torchs_own(saved_by_ranks):
    dcp_to_torch_save(saved_by_ranks / "usual", "theirs.pt")
    cli("convert", saved_by_ranks / "usual", "ours.pt")
    ours, theirs = torch.load("ours.pt"), torch.load("theirs.pt")
    assert_same_torch(ours.pop("model"), theirs.pop("model"))
    assert ours == theirs


@pytest.mark.parametrize("other", ["random_state.npy", "data.pkl"])
def test_a_zipped_checkpoint_may_have_other_files(saved_by_ranks, other):
    folder = shutil.copytree(saved_by_ranks / "usual", "step")
    with open(f"{folder}/{other}", "wb") as file:
        (np.save if other.endswith(".npy") else lambda to, array: array.dump(to))(file, np.ones(3))
    assert tenfold.open(shutil.make_archive("step", "zip", ".", folder)).format == "dcp"


def test_it_opens_by_its_metadata_and_zipped(saved_by_ranks):
    zipped = shutil.make_archive("step", "zip", saved_by_ranks, "usual")
    for source in (saved_by_ranks / "usual/.metadata", zipped):
        assert_same_torch(tenfold.load(source, "torch"), WHOLE)


def test_values_may_hold_tensors_and_lists_may_mix():
    state = {
        "mixed": [torch.ones(2), 3, [None]],
        "pair": (torch.zeros(1), "x"),
        "empty": torch.ones(0, 3),
    }
    dcp.save(state, checkpoint_id="step", no_dist=True)
    assert sorted(tenfold.open("step")) == ["empty", "mixed.0", "pair.0"]
    tree = tenfold.load("step", "torch", tree=True)
    assert (tree["mixed"][1:], tree["pair"][1], tree["empty"].shape) == ([3, [None]], "x", (0, 3))
    assert tree["pair"][0].tolist() == [0]


@pytest.mark.parametrize(
    ("kind", "lost", "words"),
    [
        ("usual", "__3_0.distcp", '"__3_0.distcp" is missing'),
        ("usual", ".metadata", "the save did not finish"),
        ("uncoordinated", "__1.metadata", "rank 1 is missing"),
        ("uncoordinated", "__3.metadata", "rank 3 is missing"),
        ("slices", "shard-00002-model-00001-of-00001.safetensors", "rank 1 is missing"),
        ("ranks", "model_world_size_4_rank_0.pt", "rank 0 is missing"),
        ("ranks", "model_world_size_4_rank_3.pt", "rank 3 is missing"),
    ],
)
def test_a_lost_file_is_named(copy_of, kind, lost, words):
    (copy_of(kind) / lost).unlink()
    assert words in refusal()
    assert words in cli("verify", "step", status=1).stdout


def test_the_mesh_shows_a_lost_last_rank(saved_by_ranks):
    os.mkdir("step")
    for rank in range(3):
        shutil.copy(saved_by_ranks / f"ranks/optim_world_size_4_rank_{rank}.pt", f"step/{rank}.pt")
    assert "rank 3 is missing" in refusal()


def test_plain_tensors_that_differ_between_ranks_are_warned_of(saved_by_ranks):
    with pytest.warns(tenfold.TenfoldWarning, match='differ between the ranks.*"own"'):
        got = tenfold.load(saved_by_ranks / "unlike", "torch")
    assert_same_torch(got, {"rows": WHOLE["model.rows"], "own": torch.tensor([0])})


def test_a_partial_sum_is_refused_by_name(saved_by_ranks):
    assert '"Partial" is not supported' in refusal(saved_by_ranks / "partial")


def test_one_ranks_file_has_its_slices_under_other_names(saved_by_ranks):
    archive = tenfold.open(saved_by_ranks / "ranks/optim_world_size_4_rank_2.pt")
    assert_same_torch(
        tenfold.load(archive, "torch"), {"exp_avg._local_tensor": WHOLE["model.rows"][6:]}
    )


@pytest.mark.parametrize(("kind", "pattern"), [("usual", "*.distcp"), ("ranks", "model*.pt")])
def test_a_damaged_slice_fails_its_checksum(copy_of, kind, pattern):
    needle = WHOLE["model.twice"][-1].numpy().tobytes()
    (path,) = (each for each in copy_of(kind).glob(pattern) if needle in each.read_bytes())
    flip_bit(path, path.read_bytes().index(needle))
    assert "model.twice" in [
        each["tensor"] for each in cli_json("verify", "step", status=1)["problems"]
    ]
    assert "crc32" in refusal()


def test_a_file_that_is_cut_short_is_named(copy_of):
    path = copy_of("usual") / "__2_0.distcp"
    os.truncate(path, path.stat().st_size - 100)
    assert "__2_0.distcp" in refusal()


def first_place(metadata):
    return next(place for key, place in metadata.storage_data.items() if key.fqn == "model.rows")


def chunks_of_rows(metadata):
    return metadata.state_dict_metadata["model.rows"].chunks


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda m: chunks_of_rows(m).pop(), "its pieces have"),
        (lambda m: setattr(chunks_of_rows(m)[0], "sizes", torch.Size([7, 7])), "its pieces have"),
        (
            lambda m: setattr(first_place(m), "relative_path", "../step/__0_0.distcp"),
            "not a path inside",
        ),
        (lambda m: setattr(first_place(m), "offset", 1), "not as torch.save writes it"),
        (
            lambda m: setattr(first_place(m), "transform_descriptors", ["stream.rot13/1"]),
            '"stream.rot13/1" is not supported',
        ),
        (
            lambda m: setattr(m.state_dict_metadata["model.rows"].properties, "dtype", torch.int32),
            "is not the int32",
        ),
    ],
)
def test_metadata_that_does_not_fit_is_refused(copy_of, edit, words):
    path = copy_of("usual") / ".metadata"
    metadata = pickle.loads(path.read_bytes())
    edit(metadata)
    path.write_bytes(pickle.dumps(metadata))
    assert words in refusal()


def write_columns(folder, tensor, count):
    """As `count` ranks would save it, with torch's own classes."""
    os.mkdir(folder)
    chunks, places = [], {}
    for rank, part in enumerate(tensor.chunk(count, 1)):
        name, start = f"__{rank}_0.distcp", torch.Size([0, rank * part.shape[1]])
        torch.save(part.clone(), f"{folder}/{name}")
        chunks.append(ChunkStorageMetadata(start, part.shape))
        places[MetadataIndex("w", start)] = _StorageInfo(
            name, 0, os.path.getsize(f"{folder}/{name}")
        )
    described = TensorStorageMetadata(TensorProperties(tensor.dtype), tensor.shape, chunks)
    Path(folder, ".metadata").write_bytes(
        pickle.dumps(Metadata({"w": described}, storage_data=places))
    )


def write_slices(folder, tensor, count):
    os.mkdir(folder)
    for rank, part in enumerate(tensor.chunk(count, 1)):
        places = json.dumps({"w": {"saved_offsets": [0, rank * part.shape[1]]}})
        name = f"{folder}/shard-{rank + 1:05}-model-00001-of-00001.safetensors"
        safetensors.torch.save_file({"w": part.contiguous()}, name, {"DCP_SHARDING_INFO": places})


@pytest.mark.parametrize("write", [write_columns, write_slices])
def test_1024_ranks_convert_with_256_open_files(write):
    tensor = torch.from_numpy(ramp(300, 2048))
    write("step", tensor, 1024)
    cli(
        "convert",
        "step",
        "out.npy",
        "--quiet",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)),
    )
    assert_same(np.load("out.npy"), tensor.numpy())


def test_a_slice_opens_only_the_files_that_it_meets():
    tensor = torch.from_numpy(ramp(6, 8))
    write_columns("step", tensor, 4)
    for rank in (0, 3):
        zipfile.ZipFile(f"step/__{rank}_0.distcp", "w").close()
    assert_same(tenfold.open("step")["w"][1:3, 2:6].numpy(), tensor[1:3, 2:6].numpy())


@pytest.mark.heavy
def test_column_shards_convert_in_bounded_memory():
    write_columns("step", torch.ones(8192, 8192), 4)
    assert peak_mib("convert", "step", "out.safetensors", "--threads", "2") < 64
