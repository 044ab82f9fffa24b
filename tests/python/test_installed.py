"""The installed library, and the examples."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.numpy
import safetensors.torch
from helpers import BUILD, ROOT, assert_same, cli, cli_json, compile_with_pkg_config, ramp, run

import tenfold


def test_the_examples_build_as_a_project_of_their_own(prefix):
    shutil.copytree(ROOT / "examples", "project")
    run("cmake", "-S", "project", "-B", "out", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "out")
    assert run("out/embedded") == "7.5\n15.5\n"
    run("out/halve", "out/weights.safetensors", "half.zt")
    assert [t["dtype"] for t in cli_json("ls", "half.zt")["tensors"]] == ["float32", "bfloat16"]
    assert run("out/sum", "half.zt", "weight") == "21\n"


def test_a_c_program_builds_with_pkg_config(prefix):
    compile_with_pkg_config(prefix, "cc -std=c99 -Wall -Werror -pedantic", ROOT / "examples/sum.c")
    safetensors.numpy.save_file({"w": ramp(4, dtype="int8")}, "m")
    assert run("./program", "m", "w") == "10\n"


def test_without_testing_the_build_needs_no_test_library():
    run("cmake", "-S", ROOT, "-B", "out", "-G", "Ninja", "-DBUILD_TESTING=OFF")
    for name in ("out/CMakeCache.txt", "out/build.ninja"):
        with open(name) as file:
            assert not re.search("gtest|gmock|nanobind", file.read())


def test_a_missing_library_stops_the_build_with_its_install_command():
    nowhere = [f"-DCMAKE_FIND_ROOT_PATH={os.getcwd()}", "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY"]
    command = ["cmake", "-S", ROOT, "-B", "out", "-G", "Ninja", *nowhere]
    done = subprocess.run(command, capture_output=True, text=True)
    assert re.search(r"apt-get install[\w\s-]*libhwy-dev", done.stderr)


def test_the_stub_names_exactly_what_the_extension_has():
    def declared(body):
        for node in body:
            if isinstance(node, ast.Assign | ast.AnnAssign):
                yield (node.targets[0] if isinstance(node, ast.Assign) else node.target).id, None
            elif isinstance(node, ast.FunctionDef | ast.ClassDef):
                yield node.name, node.body if isinstance(node, ast.ClassDef) else None

    def compare(body, actual):
        stub = {name: inner for name, inner in declared(body) if not name.startswith("_")}
        assert set(stub) == {name for name in vars(actual) if not name.startswith("_")}
        for name, inner in stub.items():
            if inner is not None:
                compare(inner, getattr(actual, name))

    compare(ast.parse((ROOT / "python/tenfold/_core.pyi").read_text()).body, tenfold._core)


def test_the_python_example():
    for name, scale in [("a", 1), ("b", 3)]:
        safetensors.numpy.save_file({"w": ramp(3) * scale, "n": ramp(1, dtype="i8")}, name)
    run(sys.executable, ROOT / "examples/average.py", "mean.safetensors", "a", "b")
    want = {"w": ramp(3) * 2, "n": ramp(1, dtype="i8")}
    assert_same(safetensors.numpy.load_file("mean.safetensors"), want)


@pytest.mark.parametrize("program", ["engine", "engine_in_c"])
def test_the_engines_read_a_folder_and_a_gguf_alike(program, smol):
    cli("convert", smol, "m.gguf", "--tensor-type", "blk.*.ffn_up.weight=q8_0")
    weights = safetensors.torch.load_file(Path(smol, "model.safetensors"))
    vocabulary = json.loads(Path(smol, "tokenizer.json").read_text())["model"]["vocab"]
    token = next(text for text, number in vocabulary.items() if number == 100)
    first = float(weights["model.embed_tokens.weight"][100, 0])
    for source in (smol, "m.gguf"):
        sizes, _, row = run(BUILD / "examples" / program, source).splitlines()
        assert sizes == "30 layers, 576 wide, 49152 tokens"
        assert row == f"{token} starts with {first:g}"
