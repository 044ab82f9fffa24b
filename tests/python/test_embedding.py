"""Tenfold inside another project: static, with only safetensors and GGUF."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from helpers import ROOT, cli, ramp, run

PARENT = """
cmake_minimum_required(VERSION 3.25)
project(parent C CXX)
enable_testing()

set(BUILD_SHARED_LIBS OFF)
set(TENFOLD_FORMATS gguf)
set(TENFOLD_REMOTE OFF)
set(TENFOLD_INSTALL ON)
include(FetchContent)
FetchContent_Declare(tenfold SOURCE_DIR {root})
FetchContent_MakeAvailable(tenfold)

# Tenfold's own build has targets of these names.
add_executable(sum {root}/examples/sum.c)
add_executable(convert {root}/examples/convert.cpp)
target_link_libraries(sum PRIVATE tenfold::tenfold)
target_link_libraries(convert PRIVATE tenfold::tenfold)
add_test(NAME only_the_parents COMMAND sum)
"""
USER = """
cmake_minimum_required(VERSION 3.25)
project(user C)
find_package(tenfold 0.2 REQUIRED)
add_executable(sum {root}/examples/sum.c)
target_link_libraries(sum PRIVATE tenfold::tenfold)
"""


def build(folder, lists, *flags):
    (folder / "CMakeLists.txt").write_text(lists.format(root=ROOT))
    run("cmake", "-S", folder, "-B", folder / "out", "-G", "Ninja", *flags)
    run("cmake", "--build", folder / "out", "--parallel", "2")
    return folder / "out"


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    return build(tmp_path_factory.mktemp("parent"), PARENT, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")


@pytest.fixture(autouse=True)
def _model(_in_own_folder):
    safetensors.numpy.save_file({"w": ramp(4)}, "m.safetensors")


def test_the_parent_keeps_its_tests_options_and_flags(parent):
    tests = json.loads(run("ctest", "--test-dir", parent, "--show-only=json-v1"))["tests"]
    assert [test["name"] for test in tests] == ["only_the_parents"]
    cache = (parent / "CMakeCache.txt").read_text()
    assert "CMAKE_BUILD_TYPE:STRING=\n" in cache
    assert not re.search("BUILD_TESTING|gtest|nanobind|cli11", cache)
    commands = json.loads((parent / "compile_commands.json").read_text())
    own = [entry["command"] for entry in commands if "/examples/" in entry["file"]]
    assert len(own) == 2
    assert not re.search(" -[wWfD]", "".join(own))


def test_a_minimal_build_needs_few_libraries_and_says_what_it_lacks(parent):
    needed = set(re.findall(r"NEEDED +lib([a-z0-9]+)", run("objdump", "-p", parent / "sum")))
    system = {"c", "m", "dl", "pthread", "stdc", "gcc"}
    assert needed - system <= {"fmt", "pcre2", "simdjson", "utf8proc"}
    cli("convert", "m.safetensors", "m.gguf")
    assert run(parent / "sum", "m.gguf", "w") == run(parent / "sum", "m.safetensors", "w") == "10\n"
    np.savez("m.npz", w=ramp(4))
    for source, cause in [
        ("m.npz", "this build reads .safetensors, gguf"),
        ("hf://a/b", "this build"),
    ]:
        done = subprocess.run([parent / "sum", source, "w"], capture_output=True, text=True)
        assert done.returncode == 1
        assert re.search(cause, done.stderr), done.stderr


def test_a_static_build_is_found_by_cmake_and_pkg_config(parent):
    run("cmake", "--install", parent, "--prefix", "prefix")
    assert [path.suffix for path in Path("prefix").rglob("libtenfold*")] == [".a"]
    Path("user").mkdir()
    out = build(Path("user"), USER, f"-DCMAKE_PREFIX_PATH={Path('prefix').absolute()}")
    flags = run("pkg-config", "--cflags", "--libs", *Path("prefix").rglob("tenfold.pc")).split()
    run("cc", ROOT / "examples/sum.c", *flags, "-o", "program")
    assert (
        run(out / "sum", "m.safetensors", "w") == run("./program", "m.safetensors", "w") == "10\n"
    )
