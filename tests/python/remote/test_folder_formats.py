"""A format that is a folder is one row of the table, and opens from every kind of store."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
import safetensors.numpy
from helpers import BUILD, ROOT, assert_same, ramp

import tenfold

WANT = {"a.npy:a": ramp(2, 3), "deep/b.safetensors:x": -ramp(4), "deep/c.onnx:w": ramp(600)}


@pytest.fixture(autouse=True)
def _bundle():
    """Its ONNX member has a file of its own beside it."""
    Path("model/deep").mkdir(parents=True)
    Path("model/bundle.txt").write_text("a.npy\ndeep/b.safetensors\ndeep/c.onnx\n")
    np.save("model/a.npy", ramp(2, 3))
    safetensors.numpy.save_file({"x": -ramp(4)}, "model/deep/b.safetensors")
    graph = onnx.helper.make_graph([], "g", [], [], [onnx.numpy_helper.from_array(ramp(600), "w")])
    onnx.save(
        onnx.helper.make_model(graph),
        "model/deep/c.onnx",
        save_as_external_data=True,
        location="c.data",
    )


@pytest.fixture(
    params=["folder", "zip", "zip of its files", "http", "http without a slash", "zip on http"]
)
def place(request, server):
    """Gives the source, once the test has made its changes to the folder."""

    def source():
        shutil.make_archive("whole", "zip", ".", "model")
        shutil.make_archive("files", "zip", "model")
        return {
            "folder": "model",
            "zip": "whole.zip",
            "zip of its files": "files.zip",
            "http": f"{server.url}/model/",
            "http without a slash": f"{server.url}/model",
            "zip on http": f"{server.url}/whole.zip",
        }[request.param]

    return source


def run(source):
    command = [BUILD / "tests/bundle", source, "out.safetensors"]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def test_it_opens(place):
    done = run(place())
    assert (done.stdout, done.stderr) == ("bundle", "")
    assert_same(safetensors.numpy.load_file("out.safetensors"), WANT)


def test_a_missing_member_is_named(place):
    Path("model/deep/b.safetensors").unlink()
    assert "deep/b.safetensors" in run(place()).stderr


def test_a_member_cannot_be_outside_the_folder(place):
    np.save("secret.npy", ramp(1))
    Path("model/bundle.txt").write_text("../secret.npy\n")
    assert "not a path inside its own folder" in run(place()).stderr


def test_a_distributed_checkpoint_is_such_a_format(server):
    shutil.copytree(ROOT / "tests/python/release/stored/0.1/distributed", "run")
    shutil.make_archive("run", "zip", ".", "run")
    for source in ("run.zip", f"{server.url}/run", f"{server.url}/run.zip"):
        assert_same(tenfold.load(source)["model.rows"], ramp(4, 2))
