"""A save harms nothing but its target."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import COMMAND, assert_same, cli, ramp

import tenfold

OLD = {"a": ramp(400), "b": ramp(400) + 1}
NEW = {"a": -ramp(400), "b": -ramp(400) - 1}
SPLIT = {
    ".zt": {"max_shard_size": 1600},
    ".onnx": {"external_data": True},
    ".safetensors.index.json": {"max_shard_size": 1600},
}


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("keep", [os.rename, shutil.copy, os.link])
@pytest.mark.parametrize("extension", SPLIT)
def test_a_model_that_was_kept_under_another_name(extension, keep):
    tenfold.save(OLD, f"last{extension}", **SPLIT[extension])
    keep(f"last{extension}", f"best{extension}")
    before = contents()
    with pytest.raises(FileExistsError, match=f'data of "best{extension}"'):
        tenfold.save(NEW, f"last{extension}", force=True, **SPLIT[extension])
    assert contents() == before
    assert_same(tenfold.load(f"best{extension}"), OLD)


@pytest.mark.parametrize("extension", SPLIT)
def test_a_link_to_the_target_and_other_models_are_not_in_the_way(extension):
    for name in ("last", "other"):
        tenfold.save(OLD, name + extension, **SPLIT[extension])
    os.symlink(f"last{extension}", f"latest{extension}")
    Path(f"damaged{extension}").write_text("{")
    tenfold.save(NEW, f"last{extension}", **SPLIT[extension])
    assert_same(tenfold.load(f"latest{extension}"), NEW)
    assert_same(tenfold.load(f"other{extension}"), OLD)


@pytest.mark.parametrize("append", [False, True])
def test_an_overlays_base(append):
    tenfold.save(OLD, "base.zt")
    tenfold.save(OLD | {"c": ramp(2)}, "tuned.zt", base="base.zt")
    with pytest.raises(FileExistsError, match='data of "tuned.zt"'):
        tenfold.save({"d": ramp(3)}, "base.zt", append=append)
    tenfold.save(OLD | {"c": ramp(5)}, "tuned.zt", base="base.zt")
    assert_same(tenfold.load("tuned.zt"), OLD | {"c": ramp(5)})


def test_one_shard_can_be_rewritten_by_its_own_name():
    tenfold.save(OLD, "m/", max_shard_size=1600)
    tenfold.save({"a": NEW["a"]}, "m/model-00001-of-00002.safetensors")
    assert_same(tenfold.load("m"), {"a": NEW["a"], "b": OLD["b"]})


def test_each_of_several_appends_at_once_stays_or_fails():
    tenfold.save({"first": ramp(1)}, "m.zt")
    names = [f"t{n}" for n in range(6)]
    for n, name in enumerate(names):
        np.save(name, np.full(2_000_000, n, "f4"))
    commands = ([COMMAND, "convert", "-q", f"{name}.npy", "m.zt", "--append"] for name in names)
    writers = [subprocess.Popen(command, stderr=subprocess.PIPE, text=True) for command in commands]
    errors = [writer.communicate()[1] for writer in writers]
    stayed = {name for name, error in zip(names, errors, strict=True) if not error}
    assert stayed
    assert set(tenfold.open("m.zt")) == {"first", *stayed}
    assert all("nothing was appended" in error for error in errors if error)


def test_a_read_only_target_needs_force():
    tenfold.save(OLD, "m.zt")
    os.chmod("m.zt", 0o444)
    for attempt in (
        lambda: tenfold.save(NEW, "m.zt"),
        lambda: tenfold.save({"c": ramp(1)}, "m.zt", append=True),
        lambda: tenfold.Writer("m.zt"),
    ):
        with pytest.raises(FileExistsError, match="read-only; pass force=True"):
            attempt()
    np.save("c.npy", ramp(1))
    assert "pass --force" in cli("convert", "c.npy", "m.zt", "--append", status=2).stderr
    assert_same(tenfold.load("m.zt"), OLD)
    tenfold.save(NEW, "m.zt", force=True)
    assert_same(tenfold.load("m.zt"), NEW)
    cli("convert", "c.npy", "m.zt", "--force")
    assert os.stat("m.zt").st_mode & 0o777 == 0o444


@pytest.mark.parametrize(("before", "after"), [(0, 0), (0, 1600), (1600, 0)])
def test_new_files_keep_the_old_models_owner_and_mode(before, after):
    tenfold.save(OLD, "m/", max_shard_size=before)
    # Only root can give a file away.
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    for path in Path("m").iterdir():
        path.chmod(0o640)
        os.chown(path, *owner)
    tenfold.save(NEW, "m/", max_shard_size=after)
    found = {(s.st_mode & 0o777, s.st_uid, s.st_gid) for s in map(Path.stat, Path("m").iterdir())}
    assert found == {(0o640, *owner)}


@pytest.mark.parametrize("extension", SPLIT)
def test_files_that_could_not_name_each_other_are_refused(extension):
    with pytest.raises(tenfold.Error, match="needs a name in UTF-8"):
        tenfold.save(OLD, os.fsdecode(b"caf\xe9") + extension, **SPLIT[extension])
    assert os.listdir() == []
