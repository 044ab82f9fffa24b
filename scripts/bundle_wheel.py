"""Makes a wheel that was built in a conda environment self-contained: bundle_wheel.py WHEEL FOLDER

auditwheel bundles the shared libraries. It also puts a Python script in the place of the command,
which would start ten times as slowly. So the command is put back, with libraries of its own.
"""

import json
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

PLATFORM = "manylinux_2_28_x86_64"
# The conda packages whose code ends up in the wheel.
BUNDLED = """blosc cli11 dlpack flatbuffers fmt isa-l libaec libcurl libhwy liblzf
    libutf8proc lz4-c nlohmann_json openssl pcre2 pugixml simdjson snappy tomlplusplus xxhash
    zlib zstd"""


def run(*words: object) -> None:
    subprocess.run(list(map(str, words)), check=True, stdout=subprocess.DEVNULL)


def only(folder: Path, pattern: str) -> Path:
    (found,) = folder.glob(pattern)
    return found


def restore_command(tree: Path) -> None:
    data = only(tree, "*.data")
    command = data / "scripts/tenfold"
    (tree / "tenfold.scripts/tenfold").replace(command)
    (tree / "tenfold.scripts").rmdir()
    shutil.copytree(tree / "tenfold.libs", data / "data/libexec/tenfold")
    # Once installed; inside the wheel, for auditwheel; and for a conda environment's libcurl.
    places = "$ORIGIN/../libexec/tenfold:$ORIGIN/../data/libexec/tenfold:$ORIGIN/../lib"
    run("patchelf", "--set-rpath", places, command)


def add_notices(tree: Path) -> None:
    notices = only(tree, "*.dist-info") / "licenses"
    records = [json.loads(path.read_text()) for path in Path(sys.prefix).glob("conda-meta/*.json")]
    packages = {record["name"]: Path(record["extracted_package_dir"]) for record in records}
    for name in BUNDLED.split():
        shutil.copytree(packages[name] / "info/licenses", notices / name)
    shutil.copytree(Path(sys.prefix, "share/licenses/libstdc++"), notices / "libstdc++")
    site = Path(sysconfig.get_path("purelib"))
    shutil.copy(only(site, "nanobind-*.dist-info/licenses/LICENSE"), notices / "nanobind.txt")
    shutil.copy(only(site, "numpy-*.dist-info/licenses/LICENSE.txt"), notices / "numpy.txt")


def main(wheel: Path, out: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        run("auditwheel", "repair", "--plat", PLATFORM, "--only-plat", "-w", work, wheel)
        run("wheel", "unpack", "-d", work / "tree", only(work, "*.whl"))
        tree = only(work / "tree", "*")
        restore_command(tree)
        add_notices(tree)
        out.mkdir(exist_ok=True)
        run("wheel", "pack", "-d", out, tree)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
