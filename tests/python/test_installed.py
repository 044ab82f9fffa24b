"""The installed library, the examples, and the code in the documentation."""

import ast
import os
import re
import shutil
import subprocess
import sys

import pytest
import safetensors.numpy
from helpers import BUILD, ROOT, assert_same, cli_json, ramp

import tenfold


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved, so that no path in it can be absolute."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def compile_with_pkg_config(prefix, compiler, source):
    (pc,) = prefix.rglob("tenfold.pc")
    flags = run("pkg-config", "--cflags", "--libs", pc).split()
    run(*compiler.split(), source, *flags, f"-Wl,-rpath,{pc.parents[1]}", "-o", "program")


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
    without = os.environ | {"PKG_CONFIG_LIBDIR": os.getcwd(), "PKG_CONFIG_PATH": ""}
    command = ["cmake", "-S", ROOT, "-B", "out", "-G", "Ninja"]
    done = subprocess.run(command, env=without, capture_output=True, text=True)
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


@pytest.mark.parametrize(
    "page", ["README.md", "docs/guide.md", "docs/recipes.md", "docs/reference.md"]
)
def test_the_code_in_the_documentation_runs(page, prefix, monkeypatch):
    """Blocks run in order, in one folder. Those marked `sh`, `py` or `c++` need another machine."""
    tensors = {"embed.weight": ramp(8, 4), "head.weight": -ramp(8, 4), "head.bias": ramp(8)}
    safetensors.numpy.save_file(tensors, "model.safetensors")
    blocks = re.findall(
        r"^```(console|python|cpp)\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S
    )
    assert blocks
    monkeypatch.setenv("PATH", f"{prefix}/bin", prepend=":")
    names = {}
    for language, code in blocks:
        if language == "python":
            exec(code, names)
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code, re.M):
            # A digest of trained weights differs between machines.
            printed, shown = (
                re.sub(r"xxh3:\w+", "", text)
                for text in (subprocess.getoutput(command) + "\n", shown)
            )
            assert printed.strip() == shown.strip()
    body = "\n".join(code for language, code in blocks if language == "cpp")
    if not body:
        return
    with open("snippet.cpp", "w") as file:
        file.write(f"#include <tenfold/tenfold.h>\nint main() {{\n{body}}}\n")
    compile_with_pkg_config(prefix, "c++ -std=c++20", "snippet.cpp")
    run("./program")


def test_the_manuals_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]:
        for path, anchor in re.findall(r"]\(([\w./]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                assert anchor in [re.sub(r"[^\w ]", "", t).replace(" ", "-") for t in titles], page
