"""Tries every cell of the table in docs/reference/formats.md."""

import re
import warnings
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.sparse
import torch
from helpers import ROOT, assert_same, cli, dtype_of, logical, ramp

import tenfold

TEXT = (
    (ROOT / "docs/reference/formats.md")
    .read_text()
    .split("## What each format holds")[1]
    .split("\n## ")[0]
)
HEAD, _, *ROWS = (
    [cell.strip() for cell in line.split("|")[1:-1]] for line in re.findall(r"^\|.*", TEXT, re.M)
)
FORMATS = [cell.strip("`") for cell in HEAD[1:]]


def saved(tensors, format, **options):
    tenfold.save(tensors, "w.x", format=format, strict=True, **options)
    return tenfold.open("w.x")


def by_way_of_zt(tensors, **options):
    return tenfold.open(tenfold.save(tensors, None, format="zt", **options))


def keeps(value, format, **options):
    before = by_way_of_zt({"w": value}, **options)
    after = saved(before, format)["w"]
    assert (after.dtype, after.layout) == (before["w"].dtype, before["w"].layout)
    assert_same(logical(after), logical(before["w"]))
    return True


def keeps_metadata(metadata, format):
    return metadata.items() <= saved({"w": ramp(1)}, format, metadata=metadata).metadata.items()


def keeps_ties(format):
    w = ramp(3)
    back = saved({"a": w, "b": w}, format)
    return back["a"].is_tied_to(back["b"])


def keeps_attributes(format):
    with h5py.File("m.h5", "w") as file:
        file.create_dataset("w", data=ramp(1)).attrs["unit"] = "m"
    return saved(tenfold.open("m.h5"), format)["w"].attributes == {"unit": "m"}


def keeps_nesting(format):
    tree = tenfold.load(saved({"step": 3, "model": {0: ramp(1)}}, format), tree=True)
    return tree == {"step": 3, "model": {0: ramp(1)}}


def splits(format):
    tenfold.save({"a": ramp(9), "b": -ramp(9)}, "out/", format=format, max_shard_size=40)
    return len({tensor.location.path for tensor in tenfold.open("out").values()}) == 2


def compresses(format):
    tenfold.save({"w": np.zeros(1 << 18, "f4")}, "w.x", format=format, compress=True)
    return sum(path.stat().st_size for path in Path().rglob("*")) < 1 << 18


def has_checksums(format, **options):
    return tenfold.verify(saved({"w": ramp(1)}, format, **options)).checked == 1


def affine():
    with warnings.catch_warnings(action="ignore"):
        return torch.quantize_per_tensor(torch.rand(4), 0.1, 0, torch.qint8)


FEATURES = {
    "strings": lambda format: keeps(np.array(["é", ""]), format),
    "sparse tensors": lambda format: keeps(scipy.sparse.coo_array(ramp(2, 2)), format),
    "nested tensors": lambda format: keeps([ramp(2), -ramp(2)], format),
    "ggml's blocks": lambda format: keeps(ramp(1, 32), format, quantize="q4_0"),
    "torch's quantized tensors": lambda format: keeps(affine(), format),
    "several tensors": lambda format: len(saved({"a": ramp(1), "b": ramp(2)}, format)) == 2,
    "ties, stored once": keeps_ties,
    "metadata of text": lambda format: keeps_metadata({"k": "v"}, format),
    "metadata of numbers and lists": lambda format: keeps_metadata({"k": [1, 2], "x": 0.5}, format),
    "a tensor's attributes": keeps_attributes,
    "a checkpoint's nesting": keeps_nesting,
    "checksums, always": has_checksums,
    "checksums, with `--checksum`": lambda format: has_checksums(format, checksum=True),
    "shards": splits,
    "compression": compresses,
}


def holds(check, *arguments):
    try:
        return check(*arguments)
    except tenfold.Error as error:
        if error.kind not in ("loss", "invalid_argument"):
            raise
        return False


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row[0])
def test_the_row_is_true(row, tmp_path, monkeypatch):
    label, *cells = row
    for format, cell in zip(FORMATS, cells, strict=True):
        (tmp_path / format).mkdir()
        monkeypatch.chdir(tmp_path / format)
        if label in FEATURES:
            found = {holds(FEATURES[label], format)}
        else:
            dtypes = re.findall(r"`(\w+)`", label)
            found = {holds(keeps, np.ones(4, dtype_of(d)), format) for d in dtypes}
        assert found == {cell == "yes"}, format


def test_the_table_has_every_dtype_and_every_format_that_is_written():
    listed = {name for row in ROWS for name in re.findall(r"`(\w+)`", row[0])}
    header = (ROOT / "include/tenfold/dtype.h").read_text().split("enum class DType")[1]
    dtypes = {name.rstrip("_") for name in re.findall(r"^  (\w+),", header.split("};")[0], re.M)}
    assert listed == dtypes - {"string", "opaque"}
    assert FEATURES.keys() <= {row[0] for row in ROWS}
    tenfold.save({}, "m.zt")
    ids = cli("convert", "m.zt", "m.unknown", status=2).stderr.split("one of ")[1]
    assert set(re.findall(r"\w+", ids)) == set(FORMATS)
