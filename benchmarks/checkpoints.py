"""Rows that read 1 GiB from torch.distributed.checkpoint and from Zarr."""

import sys
from pathlib import Path

import numpy as np
import ranks
import tensorstore
import zarr
from harness import Row, command, limit
from helpers import COMMAND, peak_mib

import tenfold
import training

SIDE = 16384
ZARR_LAYOUTS = {
    "zstd": {"chunks": (1024, 1024)},
    "zstd shards": {"chunks": (256, 256), "shards": (4096, 4096)},
    "Blosc, version 2": {"chunks": (1024, 1024), "zarr_format": 2, "compressors": {"id": "blosc"}},
    "no compression": {"chunks": (1024, 1024), "compressors": None},
}


def consolidating(axis: int, name: str) -> Row:
    step, out = Path("step"), Path("out.pt")
    ranks.launch(4, training.save_matrices, step, axis)
    module = "torch.distributed.checkpoint.format_utils"
    return Row(
        f"{name}, in {peak_mib('convert', step, out, '--force'):.0f} MiB",
        command(COMMAND, "convert", step, out),
        {"dcp_to_torch": (command(sys.executable, "-m", module, "dcp_to_torch", step, out), 5)},
        limit("copy", out.rename("whole.pt"), out, 1),
        [out],
    )


def reading_zarr(layout: str, name: str) -> Row:
    """The values are float32 that were bfloat16, so that they compress as weights do."""
    values = np.random.default_rng(0).standard_normal((SIDE, SIDE), "f4")
    values.view("u4")[...] &= 0xFFFF0000
    np.save("w.npy", values)
    array = zarr.create_array("w.zarr", data=values, overwrite=True, **ZARR_LAYOUTS[layout])
    driver = "zarr" if array.metadata.zarr_format == 2 else "zarr3"
    spec = {"driver": driver, "kvstore": {"driver": "file", "path": "w.zarr"}}
    peers = {
        "zarr-python": (lambda: zarr.open_array("w.zarr")[...], 1),
        "TensorStore": (lambda: tensorstore.open(spec).result().read().result(), 1),
    }
    return Row(name, lambda: tenfold.load("w.zarr"), peers, limit("read", "w.npy"))
