"""Checks against the conformance corpus, the ordinary files and the faults in ../shared."""

import csv
import os
import subprocess
import sys

import numpy as np
import pytest
from helpers import BUILD, COMMAND, ROOT, assert_survives_external_data

SHARED = ROOT.parent / "shared"
with open(SHARED / "corpus/zt/expected.tsv") as table:
    ROWS = list(csv.DictReader(table, delimiter="\t"))


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["file"])
def test_the_ztensor_corpus(row):
    path = SHARED / "corpus/zt" / row["file"]
    opened, verified = (subprocess.call([COMMAND, command, path]) for command in ("ls", "verify"))
    assert opened == {"yes": 0, "no": 2}[row["opens"]]
    assert verified in {"yes": [0], "no": [1], "either": [0, 1]}[row["verifies"]]


def test_ordinary_files():
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    command = [sys.executable, "-B", SHARED / "ordinary/check.py"]
    assert subprocess.call(command, env=environment) == 0


@pytest.mark.parametrize("model", ["mnist.onnx", "mnist-external/mnist.onnx"])
def test_the_mnist_models(model, tmp_path):
    image = np.random.default_rng(0).random((1, 1, 28, 28), "f4")
    assert_survives_external_data(SHARED / "corpus/onnx" / model, [image], tmp_path)


# The faults that are not fixed yet. The timed cases of test_growth.py are no tests.
OPEN_FAULTS = [
    "test_dequantize_applies_fp8_block_scales",
    "test_verify_names_the_weight_files_that_it_passed_over",
    "test_verify_notices_a_changed_name_type_or_shape",
    "test_strict_hdf5_to_hdf5_keeps_what_pandas_needs_or_fails",
]


def test_the_faults(tmp_path):
    environment = os.environ | {
        "PYTHONPATH": str(BUILD / "python"),
        "PATH": f"{BUILD}{os.pathsep}{os.environ['PATH']}",
    }
    faults = SHARED / "faults"
    command = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", faults]
    command += ["--ignore", faults / "test_growth.py", "-k", f"not ({' or '.join(OPEN_FAULTS)})"]
    assert subprocess.call(command, env=environment, cwd=tmp_path) == 0
