"""Training checkpoints on a plain web server, which lists nothing."""

import shutil
from pathlib import Path

import numpy as np
import orbax.checkpoint as ocp
import pytest
import torch
import torch.distributed.checkpoint as dcp
import zarr
from helpers import ROOT, assert_same, ramp

import tenfold

pytestmark = pytest.mark.filterwarnings(
    "ignore:torch.distributed is disabled", "ignore::zarr.errors.ZarrUserWarning"
)
LARGE = np.random.default_rng(0).random((4000, 4000), "f4")


@pytest.mark.parametrize(
    "path",
    [
        "deepspeed/zero3/",
        "deepspeed/zero2/global_step1",
        "tensorflow/run/",
        "tensorflow/run/ckpt-1",
        "tensorflow/sliced/model.ckpt",
        "tensorflow/saved_model",
    ],
)
def test_the_samples(server, path):
    shutil.copytree(ROOT / "tests/python/checkpoints/samples", "samples")
    assert_same(tenfold.load(f"{server.url}/samples/{path}"), tenfold.load(f"samples/{path}"))


def test_dcp_reads_only_what_is_asked_for(server):
    dcp.save(
        {"large": torch.from_numpy(LARGE), "w": torch.ones(2), "step": 1},
        checkpoint_id="step",
        no_dist=True,
    )
    archive = tenfold.open(f"{server.url}/step/")
    assert_same(archive["large"][7].numpy(), LARGE[7])
    assert server.moved()[0] < LARGE.nbytes / 4


@pytest.mark.parametrize("ocdbt", [True, False])
def test_orbax(server, ocdbt):
    ocp.Checkpointer(ocp.PyTreeCheckpointHandler(use_ocdbt=ocdbt)).save(
        Path("step").absolute(), {"a": {"w": ramp(900, 3)}}
    )
    assert_same(tenfold.load(f"{server.url}/step"), {"a.w": ramp(900, 3)})


@pytest.mark.parametrize("version", [2, 3])
def test_a_zarr_group_needs_consolidated_metadata(server, version):
    array = zarr.create_group("g.zarr", zarr_format=version).create_array(
        "a/w", shape=(4, 4), chunks=(2, 2), dtype="f4", fill_value=7, attributes={"k": 1}
    )
    array[0] = 1
    with pytest.raises(tenfold.Error, match="consolidated"):
        tenfold.open(f"{server.url}/g.zarr")
    assert_same(tenfold.load(f"{server.url}/g.zarr/a/w/"), {"w": array[...]})
    zarr.consolidate_metadata("g.zarr")
    assert_same(tenfold.load(f"{server.url}/g.zarr"), {"a/w": array[...]})
    assert tenfold.open(f"{server.url}/g.zarr")["a/w"].attributes == {"k": 1}


def test_a_slice_of_a_shard_fetches_little_of_it(server):
    tenfold.save({"w": LARGE}, "g.zarr")
    assert_same(tenfold.open(f"{server.url}/g.zarr")["w"][2000].numpy(), LARGE[2000])
    assert server.moved()[0] < LARGE.nbytes / 4
