"""Everyday questions at the command line, each with one command."""

import argparse
import json
import os
import pickletools
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from helpers import cli, cli_json, flip_bit, ramp, write_gguf

import tenfold


def first_words(done):
    """The first column of the table that starts with NAME."""
    table = done.stdout[done.stdout.index("NAME ") :].partition("\n\n")[0]
    return [line.split()[0] for line in table.splitlines()[1:]]


@pytest.fixture
def _pair():
    a = {"small": ramp(2), "large": ramp(100), "loud": ramp(3) * 1000, "middle": ramp(10)}
    b = a | {"small": ramp(2) * 2, "large": ramp(100) + 1, "middle": ramp(10) * np.nan}
    safetensors.numpy.save_file(a, "a")
    safetensors.numpy.save_file(b, "b")


@pytest.mark.usefixtures("_pair")
@pytest.mark.parametrize(
    ("words", "status", "names"),
    [
        ("ls a --top 2", 0, "large middle"),
        ("ls a --sort size", 0, "large middle loud small"),
        ("ls a --sort name --top 3", 0, "large loud middle"),
        ("stats a --sort max --top 2", 0, "loud large"),
        ("stats b --sort std", 0, "middle loud large small"),
        ("diff a b --sort rel_error", 1, "middle small large"),
        ("diff a b --sort elements --top 1", 1, "large"),
    ],
)
def test_tables_are_sorted_and_cut_with_nan_as_the_largest(words, status, names):
    assert first_words(cli(*words.split(), status=status)) == names.split()
    report = cli_json(*words.split(), status=status)
    assert [row["name"] for row in report.get("tensors") or report["different"]] == names.split()


@pytest.mark.usefixtures("_pair")
def test_a_wrong_column_or_count_is_an_error():
    assert "rel_error" in cli("diff", "a", "b", "--sort", "worst", status=2).stderr
    assert "1 or more" in cli("ls", "a", "--top", "0", status=2).stderr


@pytest.mark.usefixtures("_pair")
def test_stats_names_what_blew_up_and_check_fails():
    assert cli("stats", "b", "--top", 1).stdout.endswith("4 tensors, 1 with NaN or Inf: middle\n")
    cli("stats", "b", "--check", status=1)
    cli("stats", "b", "--check", "--sort", "name", "--top", 1, "--json", status=1)
    cli("stats", "a", "--check")


def test_many_shards_take_one_line():
    safetensors.numpy.save_file({f"w{i}": ramp(250) for i in range(12)}, "m")
    shards, index = cli("convert", "m", "out/", "--max-shard-size", "1kB").stdout.splitlines()
    assert "model-00001-of-00012.safetensors and 11 more shards: safetensors, 12 tensors" in shards
    assert "index.json" in index


@pytest.mark.parametrize("name", ["m.pt", "m.safetensors"])
def test_ls_marks_ties_and_not_equal_tensors(name):
    shared = torch.ones(4)
    tenfold.save({"embed": shared, "head": shared, "twin": shared.clone()}, name)
    assert [t.get("tied_to") for t in cli_json("ls", name)["tensors"]] == [None, "embed", None]
    assert re.search(r"^head .* embed$", cli("ls", name).stdout, re.M)
    assert re.findall(r"(\w+) \(tied\)", cli("ls", name, "--tree").stdout) == ["head"]


def test_the_tree_fits_the_terminal():
    safetensors.numpy.save_file({"a_long_name_" * 9 + ".w": ramp(2, 2)}, "m", {"note": "x" * 99})
    shown = cli("ls", "m", "--tree", env=os.environ | {"COLUMNS": "70"}).stdout
    assert 60 < max(map(len, shown.splitlines())) <= 70
    assert "[2, 2]" in shown


def test_diff_gives_totals_by_module():
    a = {f"layers.{i}.{part}.weight": ramp(4) for i in range(3) for part in ("attn", "mlp")}
    changed = {f"layers.{i}.mlp.weight": ramp(4) + i + 1 for i in range(2)}
    safetensors.numpy.save_file(a, "a")
    safetensors.numpy.save_file(a | changed, "b")
    totals = cli("diff", "a", "b", status=1).stdout.partition("MODULE")[2]
    assert totals.splitlines()[1].split()[:6] == ["layers.*.mlp", "2", "of", "3", "8", "2"]
    assert "attn" not in totals


def test_diff_says_when_models_are_equal_but_for_a_cast():
    wide = {"w": torch.randn(99, generator=torch.Generator().manual_seed(0)), "n": torch.arange(3)}
    narrow = wide | {"w": wide["w"].bfloat16()}
    torch.save(wide, "a.pt")
    torch.save(narrow, "b.pt")
    assert (
        "equal but for a cast: float32 -> bfloat16" in cli("diff", "a.pt", "b.pt", status=1).stdout
    )
    assert tenfold.diff("b.pt", "a.pt").only_cast
    narrow["w"].view(torch.int16)[5] += 1
    assert not tenfold.diff(wide, narrow).only_cast
    assert not tenfold.diff(wide, {"w": wide["w"].bfloat16()}).only_cast


def test_show_prints_a_metadata_key_whole():
    template = "{% for message in messages %}\n\t{{ message }}\n{% endfor %}" * 20

    def prepare(writer):
        writer.add_chat_template(template)
        writer.add_token_list([f"t{i}" for i in range(500)])
        writer.add_name("\x1b[2J\n")

    write_gguf("m.gguf", {"w": ramp(2)}, prepare)
    assert cli("show", "m.gguf", "tokenizer.chat_template").stdout == template + "\n"
    assert len(json.loads(cli("show", "m.gguf", "tokenizer.ggml.tokens").stdout)) == 500
    assert cli("show", "m.gguf", "general.name").stdout == "\\x1b[2J\n"


def test_show_prints_a_checkpoints_plain_value():
    groups = [{"lr": 0.001, "betas": (0.9, 0.999)}]
    torch.save({"w": torch.ones(2), "epoch": 7, "optimizer": {"param_groups": groups}}, "m.pt")
    assert cli("show", "m.pt", "epoch").stdout == "7\n"
    assert tenfold.show("m.pt", "optimizer.param_groups.0.lr") == "0.001"
    shown = json.loads(cli("show", "m.pt", "optimizer.param_groups").stdout)
    assert shown == [{"lr": 0.001, "betas": [0.9, 0.999]}]


def test_ls_names_what_unpickling_would_import():
    torch.save({"w": torch.ones(2), "args": argparse.Namespace(), "hook": os.getcwd}, "m.pt")
    steps = pickletools.genops(zipfile.ZipFile("m.pt").read("m/data.pkl"))
    imports = {argument.replace(" ", ".") for step, argument, _ in steps if step.name == "GLOBAL"}
    assert "posix.getcwd" in imports
    assert set(cli_json("ls", "m.pt")["imports"]) == imports
    assert "posix.getcwd" in cli("ls", "m.pt", "--include", "w").stdout


def test_ls_verify_and_hash_take_several_files_and_go_on_past_a_bad_one():
    for name in ("a.npz", "b.zt", "damaged.npz"):
        tenfold.save({"w": ramp(64)}, name)
    flip_bit("damaged.npz", 300)
    assert re.findall(r"^(\S+):$", cli("ls", "a.npz", "b.zt").stdout, re.M) == ["a.npz", "b.zt"]
    verdicts = cli_json("verify", "damaged.npz", "a.npz", status=1)
    assert [(v["path"], v["ok"]) for v in verdicts] == [("damaged.npz", False), ("a.npz", True)]
    done = cli("hash", "a.npz", "absent", "b.zt", status=2)
    assert done.stdout.split() == [tenfold.hash("a.npz"), "a.npz", tenfold.hash("a.npz"), "b.zt"]
    assert "absent" in done.stderr


def test_every_command_selects_then_filters_then_renames():
    torch.save({"model": {"old.w": torch.ones(2), "other": torch.ones(3)}}, "a.pt")
    flags = ["--select", "model", "--include", "old.*", "--rename", "^old=new"]
    cli("convert", "a.pt", "out.npz", *flags)
    assert list(np.load("out.npz")) == ["new.w"]
    torch.save({"model": {"new.w": torch.ones(2), "other": torch.zeros(3)}}, "b.pt")
    assert cli_json("diff", "a.pt", "b.pt", *flags)["same"] == 1
    options = {"select": "model", "include": "old.*", "rename": "^old=new"}
    assert list(tenfold.load("a.pt", **options)) == ["new.w"]
    assert list(dict(tenfold.stream("a.pt", **options))) == ["new.w"]


@pytest.mark.usefixtures("_pair")
@pytest.mark.parametrize("words", ["ls a", "stats a", "hash a", "diff a a", "convert a out.zt"])
def test_an_exclude_that_matches_nothing_warns_once(words):
    assert cli(*words.split(), "--exclude", "lour").stderr.count('"lour"') == 1
    Path("out.zt").unlink(missing_ok=True)
    assert cli(*words.split(), "--exclude", "loud").stderr == ""


def test_an_excluded_branch_leaves_no_empty_dicts():
    state = {"state": {0: {"m": torch.ones(2)}, 1: {"m": torch.ones(2)}}}
    torch.save({"model": {"w": torch.ones(2)}, "optimizer": state, "hooks": {}}, "m.pt")
    cli("convert", "m.pt", "out.pt", "--exclude", "optimizer.*")
    assert list(torch.load("out.pt")) == ["model", "hooks"]


COMMANDS = ["ls", "show", "stats", "verify", "diff", "hash", "convert", "blend"]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_is_grouped_and_ends_with_examples(command):
    text = cli(command, "--help").stdout
    titles = re.findall(r"^([A-Z][\w ]+):$", text, re.M)
    assert titles[-2:] == ["General", "Examples"]
    assert "Choosing tensors" in titles
    assert not re.search(r"\{default}|Excludes:|Needs:|TEXT \.\.\.|REQUIRED", text)
    assert max(map(len, text.splitlines())) <= 80
    for flag in re.findall(r" (--[\w-]+)", text.partition("Examples:")[2]):
        assert flag in text.partition("Examples:")[0]


def test_help_names_the_allowed_values():
    words = set(re.findall(r"\w+", cli("convert", "--help").stdout))
    assert {"planes", "saturate", "q4_k_m", "fp8_block", "bf16", "zarr"} <= words


def test_a_runs_folder_names_its_checkpoints():
    for step in (500, 1000):
        Path(f"run/checkpoint-{step}").mkdir(parents=True)
        safetensors.numpy.save_file({"w": ramp(2)}, f"run/checkpoint-{step}/model.safetensors")
    error = cli("ls", "run", status=2).stderr
    assert "checkpoint-500" in error
    assert "checkpoint-1000" in error


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("convert m out", "out/"),
        ("show m head.wieght", 'did you mean "head.weight"'),
        ("convert m o.zt --dtype bflaot16", 'did you mean "bfloat16"'),
        ("convert m o.zt --dtype fp8", '"fp8"; the dtypes are'),
        ("convert m o.zt --compress planes", "--compress=planes"),
        ("inspect m", 'no command "inspect"'),
        ("convert m o.gguf --quantize q8_o", 'did you mean "q8_0"'),
    ],
)
def test_errors_point_the_way(words, advice):
    safetensors.numpy.save_file({"head.weight": ramp(32, 32)}, "m")
    assert advice in cli(*words.split(), status=2).stderr
