import os
import pty
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from helpers import (
    COMMAND,
    assert_same,
    cli,
    cli_json,
    entry,
    peak_mib,
    ramp,
    raw_safetensors,
)

import tenfold


@pytest.fixture
def model():
    tensors = {"a.weight": ramp(20, 30), "a.bias": ramp(3), "ids": ramp(2, dtype="int64")}
    safetensors.numpy.save_file(tensors, "m.safetensors", {"format": "pt"})
    return tensors


def huge(size):
    return raw_safetensors("huge.safetensors", {"w": entry("F32", [size // 4], 0, size)}, hole=size)


def test_ls_prints_aligned_tables_and_totals(model):
    assert cli("ls", "m.safetensors").stdout == (
        "METADATA  VALUE\n"
        "format    pt\n"
        "\n"
        "NAME      DTYPE    SHAPE       SIZE\n"
        "ids       int64    [2]         16 B\n"
        "a.bias    float32  [3]         12 B\n"
        "a.weight  float32  [20, 30]  2.4 kB\n"
        "\n"
        "safetensors: 3 tensors, 605 elements, 2.4 kB\n"
    )


def test_ls_json_with_patterns_on_either_side_of_the_command(model):
    assert cli_json("--exclude", "*bias", "ls", "--include", "a.*", "m.safetensors") == {
        "format": "safetensors",
        "metadata": {"format": "pt"},
        "aliases": {},
        "tensors": [
            {
                "name": "a.weight",
                "dtype": "float32",
                "shape": [20, 30],
                "layout": "dense",
                "nbytes": 2400,
            }
        ],
    }


def test_text_from_a_file_cannot_steer_the_terminal():
    name = "a\x1b[2J\x9b\u202e\nb"
    safetensors.numpy.save_file({name: np.float32([1e9])}, "m.safetensors", {name: name})
    outputs = [
        cli("ls", "m.safetensors").stdout,
        cli("ls", "m.safetensors", "--json").stdout,
        cli("convert", "m.safetensors", "o.npz", "--dry-run").stdout,
        cli("convert", "m.safetensors", "o.npz", "--dtype", "f16", status=2).stderr,
    ]
    assert all("[2J" in text and text.replace("\n", "").isprintable() for text in outputs)
    assert cli_json("ls", "m.safetensors")["tensors"][0]["name"] == name


def test_convert_casts_only_floats_and_warns_once(model):
    done = cli("convert", "m.safetensors", "o.npz", "--dtype", "FP16")
    assert done.stderr == 'tenfold: warning: npz cannot hold metadata: "format"\n'
    cast = {name: a.astype("f2") if name != "ids" else a for name, a in model.items()}
    assert_same(dict(np.load("o.npz")), cast)


def test_quiet_prints_nothing_and_strict_refuses(model):
    done = cli("convert", "m.safetensors", "o.npz", "--quiet", "--sync", "--compress")
    assert (done.stdout, done.stderr) == ("", "")
    assert "metadata" in cli("convert", "m.safetensors", "p.npz", "--strict", status=2).stderr
    assert not os.path.exists("p.npz")


def test_convert_replaces_only_with_force(model):
    Path("o.zt").write_text("precious")
    assert "--force" in cli("convert", "m.safetensors", "o.zt", status=2).stderr
    assert Path("o.zt").read_text() == "precious"
    cli("convert", "m.safetensors", "o.zt", "--force")
    cli("convert", "o.zt", "o.zt", "--force", "--dtype", "bf16")
    assert cli_json("verify", "o.zt") == {"ok": True, "checked": 3, "unchecked": 0, "problems": []}


def test_a_dry_run_tells_the_size_and_writes_nothing(model):
    plan = cli_json("convert", "m.safetensors", "o.zt", "--dry-run")
    assert os.listdir() == ["m.safetensors"]
    cli("convert", "m.safetensors", "o.zt")
    assert plan["files"][0]["size"] == os.path.getsize("o.zt")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "Examples:"),
        ("frobnicate", "--help"),
        ("ls", "SRC is required"),
        ("ls absent", "absent: cannot open it"),
        ("verify absent", "absent: cannot open it"),
        ("ls m.safetensors --include bias", "no tensor's name matches"),
        ("convert m.safetensors o.what", "--format"),
        ("convert m.safetensors o.zt --dtype f7", "unknown dtype"),
        ("convert m.safetensors o.zt --dtype string", "cannot cast"),
        ("convert m.safetensors o.zt --dtype e4m3", "--cast saturate"),
        ("convert m.safetensors o.zt --dtype bf16 --cast exact", "element 256 (257)"),
        ("convert m.safetensors o.zt --align 5000", "power of two"),
        ("convert m.safetensors o.safetensors --compress", "no compression"),
        ("convert m.safetensors o.npy", "--include"),
        ("convert m.safetensors nowhere/o.zt", "nowhere/o.zt"),
    ],
)
def test_a_failure_exits_with_2_and_says_what_to_do(model, arguments, words):
    done = cli(*arguments.split(), status=2)
    assert words in done.stderr
    assert (done.stdout, os.listdir()) == ("", ["m.safetensors"])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (bytes(5000), "only zeros"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html><title>404</title>", "HTML page"),
        (b"<?xml version='1.0'?><Error><Code>AccessDenied</Code></Error>", "error message"),
        (b'{"error": "Repository not found"}', "Repository not found"),
        (b"Entry not found", '"Entry not found"'),
        (b"\x1f\x8b\x08\0", "gzip"),
        (b"\x40\0\0\0\0\0\0\0{", "incomplete download"),
    ],
)
def test_a_file_that_is_not_a_model_is_called_what_it_is(content, words):
    Path("model.safetensors").write_bytes(content)
    assert words in cli("ls", "model.safetensors", status=2).stderr
    report = cli_json("verify", "model.safetensors", status=1)
    assert not report["ok"]
    assert words in report["problems"][0]["message"]


@pytest.mark.parametrize("command", ["", "ls", "convert", "verify"])
def test_help_has_examples(command):
    assert f"Examples:\n  tenfold {command}" in cli(*command.split(), "--help").stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_terminal_shows_progress_and_an_interrupt_leaves_no_file(number):
    huge(1 << 40)
    terminal, child_side = pty.openpty()
    command = [COMMAND, "convert", "huge.safetensors", "o.npz", "--compress"]
    with subprocess.Popen(command, stderr=child_side) as process:
        shown = os.read(terminal, 1000)
        process.send_signal(number)
    assert b"of 1.1 TB" in shown
    assert process.returncode == -number
    assert os.listdir() == ["huge.safetensors"]


def test_a_write_that_fails_leaves_the_old_file(model):
    Path("o.zt").write_text("precious")
    command = ["prlimit", "--fsize=70000", COMMAND, "convert", "m.safetensors", "o.zt", "--force"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert "o.zt: cannot write it" in done.stderr
    assert Path("o.zt").read_text() == "precious"


@pytest.mark.heavy
def test_memory_does_not_grow_with_a_tensor():
    assert peak_mib("convert", huge(2 << 30), "o.zt", "--dtype", "bf16") < 128
    assert peak_mib("verify", "o.zt") < 128
    os.remove("o.zt")


@pytest.mark.heavy
def test_memory_does_not_grow_with_a_transposition():
    np.lib.format.open_memmap("f.npy", "w+", ">f4", (8192, 16384), fortran_order=True)
    # Four chunks of 16 MiB are computed at once, each from as much again. The file has 512 MiB.
    assert peak_mib("convert", "f.npy", "o.safetensors", "--dtype", "f16", "--threads", "16") < 160
    os.remove("o.safetensors")


def test_a_full_standard_error_does_not_stop_a_conversion():
    tenfold.save({"a": np.ones(2)}, "m.safetensors", metadata={"k": "v"})
    with open("/dev/full", "w") as full:
        assert subprocess.call([COMMAND, "convert", "m.safetensors", "o.npz"], stderr=full) == 0
    assert np.load("o.npz")["a"].tolist() == [1, 1]


def test_a_closed_pipe_ends_the_command_quietly():
    tenfold.save({f"tensor{n}": np.ones(1) for n in range(20_000)}, "m.safetensors")
    line = f"trap '' PIPE; '{COMMAND}' ls m.safetensors | head -1"
    assert subprocess.run(["bash", "-c", line], capture_output=True, check=True).stderr == b""
