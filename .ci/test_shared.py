"""Checks against the conformance corpus, the ordinary files and the faults in ../shared."""

import csv
import os
import subprocess
import sys

import numpy as np
import pytest
import safetensors.torch
from helpers import BUILD, COMMAND, ROOT, assert_same_torch, assert_survives_external_data

import tenfold

SHARED = ROOT.parent / "shared"
with open(SHARED / "corpus/zt/expected.tsv") as table:
    ROWS = list(csv.DictReader(table, delimiter="\t"))


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["file"])
def test_the_ztensor_corpus(row):
    path = SHARED / "corpus/zt" / row["file"]
    opened, verified = (subprocess.call([COMMAND, command, path]) for command in ("ls", "verify"))
    assert opened == {"yes": 0, "no": 2}[row["opens"]]
    assert verified in {"yes": [0], "no": [1], "either": [0, 1]}[row["verifies"]]


@pytest.mark.parametrize("arguments", [[], ["--reported"]], ids=["usual", "reported"])
def test_ordinary_files(arguments):
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    command = [sys.executable, "-B", SHARED / "ordinary/check.py", *arguments]
    assert subprocess.call(command, env=environment) == 0


@pytest.mark.parametrize("run", ["deepspeed-zero2", "deepspeed-zero3"])
def test_the_deepspeed_runs(run):
    folder = SHARED / "corpus/checkpoints"
    want = safetensors.torch.load_file(folder / f"{run}.expected.safetensors")
    assert_same_torch(tenfold.load(folder / run, "torch"), want)


def test_quantized_checkpoints():
    environment = os.environ | {"PYTHONPATH": str(BUILD / "python")}
    command = [sys.executable, "-B", SHARED / "ordinary/quantized.py"]
    assert subprocess.call(command, env=environment) == 0


@pytest.mark.parametrize("model", ["mnist.onnx", "mnist-external/mnist.onnx"])
def test_the_mnist_models(model, tmp_path):
    image = np.random.default_rng(0).random((1, 1, 28, 28), "f4")
    assert_survives_external_data(SHARED / "corpus/onnx" / model, [image], tmp_path)


def test_the_faults(tmp_path):
    environment = os.environ | {
        "PYTHONPATH": str(BUILD / "python"),
        "PATH": f"{BUILD}{os.pathsep}{os.environ['PATH']}",
    }
    faults = SHARED / "faults"
    command = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", faults]
    # Timed cases are no tests.
    command += ["--ignore", faults / "test_growth.py"]
    command += ["-o", "tmp_path_retention_policy=failed"]
    assert subprocess.call(command, env=environment, cwd=tmp_path) == 0
