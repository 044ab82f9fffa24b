"""ZeRO checkpoints that DeepSpeed wrote on three ranks; see samples/make_deepspeed.py."""

import shutil
import zipfile
from pathlib import Path

import pytest
import safetensors.torch
import torch
from helpers import assert_same_torch, cli, flip_bit

import tenfold

SAMPLES = Path(__file__).parent / "samples/deepspeed"


def copy_of(stage):
    return Path(shutil.copytree(SAMPLES / f"zero{stage}", "run")) / "global_step1"


def expected(stage):
    weights = safetensors.torch.load_file(SAMPLES / f"zero{stage}.safetensors")
    if stage == 1:  # zero_to_fp32 loses this stage's frozen weights.
        state = torch.load(SAMPLES / "zero1/global_step1/mp_rank_00_model_states.pt")
        weights["frozen.weight"] = state["module"]["frozen.weight"]
    return weights


@pytest.mark.parametrize("stage", [1, 2, 3])
@pytest.mark.parametrize("below", ["", "global_step1"])
def test_the_weights_are_those_of_zero_to_fp32(stage, below):
    archive = tenfold.open(SAMPLES / f"zero{stage}" / below)
    assert archive.format == "deepspeed"
    assert_same_torch(tenfold.load(archive, "torch"), expected(stage))
    assert archive["head.weight"].is_tied_to(archive["embed.weight"])
    report = tenfold.verify(archive)
    assert (report.ok, report.unchecked) == (True, 0)


def test_latest_may_end_with_a_line_break():
    (copy_of(2).parent / "latest").write_bytes(b"global_step1\r\n")
    assert_same_torch(tenfold.load("run", "torch"), expected(2))


def test_latest_cannot_lead_out_of_the_folder():
    (copy_of(2).parent / "latest").write_text("../run/global_step1")
    assert "not a path inside" in cli("ls", "run", status=2).stderr


def test_a_finished_model_beside_the_run_comes_first():
    safetensors.torch.save_file({"w": torch.ones(1)}, copy_of(2).parent / "model.safetensors")
    assert list(tenfold.open("run")) == ["w"]
    assert list(tenfold.open(shutil.make_archive("run", "zip", ".", "run"))) == ["w"]


@pytest.mark.parametrize(
    ("stage", "lost"),
    [
        (1, "zero_pp_rank_2_mp_rank_00_optim_states.pt"),
        (2, "bf16_zero_pp_rank_0_mp_rank_00_optim_states.pt"),
        (3, "bf16_zero_pp_rank_1_mp_rank_00_optim_states.pt"),
        (3, "zero_pp_rank_2_mp_rank_00_model_states.pt"),
    ],
)
def test_a_lost_rank_is_named(stage, lost):
    (copy_of(stage) / lost).unlink()
    assert f'"{lost}", is missing' in cli("ls", "run", status=2).stderr


def test_a_rank_from_another_save_is_refused():
    step, name = copy_of(2), "bf16_zero_pp_rank_{}_mp_rank_00_optim_states.pt"
    shutil.copy(step / name.format(0), step / name.format(3))
    assert "left from another save" in cli("ls", "run", status=2).stderr


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("mp_rank_01_model_states.pt", "tensor"),
        ("layer_01-model_00-model_states.pt", "pipeline"),
        ("layer_0_expert_1_mp_rank_00_model_states.pt", "expert"),
    ],
)
def test_other_parallelism_is_refused_by_name(name, kind):
    (copy_of(2) / name).touch()
    assert f"with {kind} parallelism" in cli("ls", "run", status=2).stderr


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda state: state.update(mp_world_size=2), "with tensor parallelism"),
        (lambda state: state.update(param_shapes=None), "did not use ZeRO"),
        (lambda state: state["param_shapes"][0].popitem(), "param_alignment_paddings"),
        (lambda state: state["param_shapes"][1].update(gain=torch.Size([99])), "too few elements"),
        (
            lambda state: state["param_shapes"][0].update({"inner.weight": torch.Size([1])}),
            "whose parameters have",
        ),
    ],
)
def test_a_model_that_does_not_fit_is_refused(edit, words):
    path = copy_of(2) / "mp_rank_00_model_states.pt"
    state = torch.load(path, weights_only=False)
    edit(state)
    torch.save(state, path)
    assert words in cli("ls", "run", status=2).stderr


@pytest.mark.parametrize("stage", [2, 3])
def test_a_damaged_weight_fails_its_checksum(stage):
    path = copy_of(stage) / "bf16_zero_pp_rank_0_mp_rank_00_optim_states.pt"
    flip_bit(path, path.read_bytes().index(expected(stage)["embed.weight"][0].numpy().tobytes()))
    assert "embed.weight" in cli("verify", "run", status=1).stdout
    assert "crc32" in cli("convert", "run", "out.safetensors", status=2).stderr


def test_a_parameter_that_the_optimizer_lacks_is_warned_of():
    path = copy_of(3) / "zero_pp_rank_0_mp_rank_00_model_states.pt"
    state = torch.load(path, weights_only=False)
    state["module"]["idle"] = torch.ones(0)
    torch.save(state, path)
    assert '"idle"' in cli("ls", "run").stderr


def test_the_optimizer_for_bfloat16_gives_no_stage_and_lists_nothing_as_frozen():
    for path in copy_of(2).iterdir():
        with zipfile.ZipFile(path) as old:
            members = {name: old.read(name) for name in old.namelist()}
        with zipfile.ZipFile(path, "w") as new:
            for name, data in members.items():
                new.writestr(
                    name,
                    data.replace(b"zero_stage", b"other_name").replace(
                        b"frozen_param", b"unread_field"
                    ),
                )
    assert_same_torch(tenfold.load("run", "torch"), expected(2))
