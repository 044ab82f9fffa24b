"""Checkpoints that were gzipped, cut into parts, or put in a zip or a tar."""

import gzip
import os
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path

import h5py
import pytest
import safetensors.numpy
import torch
from helpers import assert_same, cli, flip_bit, peak_mib, ramp, write_gguf

import tenfold

TENSORS = {"a": ramp(300, 40), "b": -ramp(7)}
KINDS = ["safetensors", "pt", "gguf", "h5", "npz", "onnx", "zt"]


def save(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    tenfold.save(TENSORS, path)
    return Path(path)


def pack(kind, folder="run"):
    if kind == "stored zip":
        with zipfile.ZipFile(f"{folder}.zip", "w") as archive:
            for path in Path(folder).rglob("*"):
                archive.write(path)
        return f"{folder}.zip"
    return shutil.make_archive(folder, kind, ".", folder)


@pytest.mark.parametrize("kind", KINDS)
def test_a_gzipped_file_opens_whatever_its_name(kind):
    path = save(f"m.{kind}")
    data = path.read_bytes()
    for name in (f"{path}.gz", path):
        Path(name).write_bytes(gzip.compress(data[:999]) + gzip.compress(data[999:]) + bytes(9))
        assert_same(tenfold.load(name), TENSORS)


def test_a_damaged_gzip_is_refused():
    data = gzip.compress(save("m.safetensors").read_bytes(), 0)
    Path("cut.gz").write_bytes(data[:-100])
    assert "cut short" in cli("ls", "cut.gz", status=2).stderr
    Path("changed.gz").write_bytes(data)
    flip_bit("changed.gz", 5000)
    assert "damaged" in cli("ls", "changed.gz", status=2).stderr


@pytest.mark.heavy
def test_a_large_file_is_unpacked_in_bounded_memory_and_within_a_limit():
    tenfold.save({"w": torch.zeros(40 << 20)}, "run/")
    for packed in (pack("gztar"), pack("zip")):
        assert peak_mib("verify", packed) < 100
        errors = cli("ls", packed, "--limit", "max_header_bytes=1000000", status=2).stderr
        assert "unpacks to more than the limit" in errors


@pytest.mark.parametrize("package", ["tar", "gztar", "zip", "stored zip"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_one_checkpoint_in_a_package_opens(kind, package):
    save(f"run/deep/{'long ' * 30}/é.{kind}")
    Path("run/config.yaml").write_text("a: 1")
    torch.save({"lr": 0.1}, "run/training_args.bin")
    assert_same(tenfold.load(pack(package)), TENSORS)


@pytest.mark.parametrize("form", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_tar_of_a_cache_with_links_opens_in_place(form):
    blob = save(f"run/{'d' * 80}/{'blob' * 10}.safetensors").rename(f"run/{'d' * 80}/blob")
    os.link(blob, "run/same")
    os.symlink("same", "run/model.safetensors")
    with tarfile.open("m.nemo", "w", format=form) as archive:
        archive.add("run", ".")
    assert_same(tenfold.load("m.nemo"), TENSORS)
    assert tenfold.open("m.nemo")["a"].numpy(copy=False).shape == (300, 40)


@pytest.mark.parametrize("package", ["tar", "zip"])
def test_a_packed_folder_opens_as_the_folder_does(package):
    tenfold.save(TENSORS, "run/sharded/", max_shard_size=100)
    assert_same(tenfold.load(pack(package)), TENSORS)
    os.remove("run/sharded/model.safetensors.index.json")
    Path("run/README").touch()
    assert_same(tenfold.load(pack(package)), TENSORS)
    save("run/sharded/weights.pt").rename("weights")
    shutil.rmtree("run/sharded")
    os.rename("weights", "run/weights")
    assert_same(tenfold.load(pack(package)), TENSORS)


@pytest.mark.parametrize("package", ["tar", "gztar", "zip"])
def test_several_checkpoints_are_listed(package):
    Path("run").mkdir()
    with h5py.File("run/a.h5", "w") as file:
        file["w"] = ramp(2)
    save("run/rank1/b.ckpt")
    Path("run/c.pt").write_bytes(b"damaged")
    errors = cli("verify", pack(package), status=2).stderr
    assert (
        'several checkpoints; unpack it, and name one of "a.h5", "c.pt", "rank1/b.ckpt"' in errors
    )


def test_a_package_with_no_checkpoint_or_cut_short_says_so():
    Path("run").mkdir()
    Path("run/notes.txt").write_text("words")
    for package in ("tar", "zip"):
        assert "holds no tensors" in cli("ls", pack(package), status=2).stderr
    save("run/m.safetensors")
    os.truncate(pack("tar"), 9000)
    assert "incomplete download" in cli("ls", "run.tar", status=2).stderr


def test_a_zips_checksum_guards_its_member():
    save("run/m.safetensors")
    flip_bit(pack("stored zip"), 9000)
    assert not tenfold.verify("run.zip")
    assert "crc32" in cli("convert", "run.zip", "out.npz", status=2).stderr


def test_naming_the_formats_allows_no_package():
    save("run/m.safetensors")
    errors = cli("ls", pack("tar"), "--formats", "safetensors", status=2).stderr
    assert "formats that may open" in errors


def cut(path, names):
    data = Path(path).read_bytes()
    step = len(data) // len(names) + 1
    for i, name in enumerate(names):
        Path(f"{path}{name}").write_bytes(data[i * step :][:step])
    os.remove(path)


@pytest.mark.parametrize("kind", ["gguf", "pt", "safetensors", "h5"])
@pytest.mark.parametrize(
    "names",
    [
        [f".part{n}of11" for n in range(1, 12)],
        [f".part{n:02}of11" for n in range(1, 12)],
        ["-split-a", "-split-b", "-split-c"],
        [".001", ".002"],
        [f".part{n}" for n in range(11)],
    ],
)
def test_parts_open_by_the_first(names, kind):
    cut(save(f"m.{kind}"), names)
    assert_same(tenfold.load(f"m.{kind}{names[0]}"), TENSORS)


def test_the_parts_that_split_makes_of_a_gzipped_tar_open():
    save("run/m.pt")
    subprocess.run(["split", "-n", "30", pack("gztar"), "run.tar.gz.part-"], check=True)
    assert_same(tenfold.load("run.tar.gz.part-aa"), TENSORS)


def test_counted_parts_open_by_any_or_by_their_folder_and_a_missing_one_is_named():
    cut(write_gguf("m.gguf", TENSORS), [".part1of3", ".part2of3", ".part3of3"])
    for path in ("m.gguf.part2of3", "."):
        assert_same(tenfold.load(path), TENSORS)
    os.remove("m.gguf.part3of3")
    assert "m.gguf.part3of3" in cli("ls", "m.gguf.part1of3", status=2).stderr


def test_numbered_checkpoints_are_not_taken_for_parts():
    torch.save({"w": torch.zeros(999)}, "m.pt.1")
    torch.save({"w": torch.ones(999)}, "m.pt.2")
    assert not tenfold.load("m.pt.1")["w"].any()
    os.truncate("m.pt.1", 2000)
    cli("ls", "m.pt.1", status=2)
    safetensors.numpy.save_file(TENSORS, "m.pt.1")
    assert_same(tenfold.load("m.pt.1"), TENSORS)
