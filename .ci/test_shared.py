"""Checks against the conformance corpus and the ordinary files in ../shared."""

import csv
import os
import subprocess
import sys

import pytest
from helpers import BUILD, COMMAND, ROOT

SHARED = ROOT.parent / "shared"
with open(SHARED / "corpus/zt/expected.tsv") as table:
    ROWS = [row for row in csv.DictReader(table, delimiter="\t") if "csr" not in row["file"]]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["file"])
def test_the_ztensor_corpus(row):
    path = SHARED / "corpus/zt" / row["file"]
    opened, verified = (subprocess.call([COMMAND, command, path]) for command in ("ls", "verify"))
    assert opened == {"yes": 0, "no": 2}[row["opens"]]
    assert verified in {"yes": [0], "no": [1], "either": [0, 1]}[row["verifies"]]


def test_ordinary_files():
    kinds = ["safetensors", "npy", "npz_stored", "npz_deflated"]
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    command = [sys.executable, "-B", SHARED / "ordinary/check.py", *kinds]
    assert subprocess.call(command, env=environment) == 0
