"""Which files of a model folder come along, what its config says, and how the folder appears."""

import json
import os
import signal
import subprocess
from pathlib import Path

import gguf
import numpy as np
import pytest
import safetensors.numpy
from helpers import COMMAND, assert_same, cli, cli_json, flip_bit, ramp, write_gguf

import tenfold
from tiny_models import config_of, files_in

TENSORS = {"embed.weight": ramp(8, 32), "norm.weight": ramp(32), "ids": ramp(3, dtype="int64")}
CONFIG = {
    "torch_dtype": "float32",
    "model_type": "llama",
    "eps": 1e-05,
    "text_config": {"dtype": "float32", "limit": [0.0, float("inf")]},
    "head": {"dtype": "float32", "longest": 10**30, "name": "é NaN"},
}


def write(folder, files):
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())


def snapshot(folder):
    return {name: Path(folder, name).read_bytes() for name in files_in(folder)}


@pytest.fixture(autouse=True)
def _model():
    write("m", {"config.json": CONFIG, "model.safetensors": safetensors.numpy.save(TENSORS)})


COMPANIONS = [".gitattributes", "LICENSE", "README.md", "additional_chat_templates/tools.jinja"]
COMPANIONS += ["code/layers.py", "generation_config.json", "speaker.npy", "tokenizer.model"]
COMPANIONS += ["voices/a.pt"]
OTHERS = ["checkpoint-5/config.json", "checkpoint-5/model.safetensors", "copy.safetensors"]
OTHERS += ["export/config.json", "export/model.onnx", "flax_model.msgpack", "model-q4.gguf"]
OTHERS += ["model.fp16.safetensors", "optimizer.pt", "original/params.json"]
OTHERS += ["pytorch_model-00001-of-00002.bin", "pytorch_model.bin.index.json", "rng_state_0.pth"]
OTHERS += ["tf_model.h5", "trainer_state.json", "training_args.bin"]


def test_companions_come_along_and_the_plan_lists_what_does_not():
    write("m", {name: name.encode() for name in [*COMPANIONS, *OTHERS, ".git/HEAD"]})
    write("m", {"copy.safetensors": safetensors.numpy.save(TENSORS)})
    before = snapshot("m")
    plan = cli_json("convert", "m", "out", "--dry-run")
    assert (plan["copied"], plan["left_out"]) == (sorted([*COMPANIONS, "config.json"]), OTHERS)
    assert "training_args.bin" in cli("convert", "m", "out", "--dry-run").stdout
    assert os.listdir() == ["m"]
    cli("convert", "m", "out")
    written = snapshot("out")
    assert_same(safetensors.numpy.load(written.pop("model.safetensors")), TENSORS)
    assert written == {name: before[name] for name in plan["copied"]}
    assert snapshot("m") == before


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: ("\n " + text.replace("  ", "\t").replace(": ", " :") + "\n\n").encode(),
    ],
)
def test_the_config_gets_the_new_dtype_and_keeps_all_else(save):
    write("m", {"config.json": save(json.dumps(CONFIG, indent=2, ensure_ascii=False))})
    cli("convert", "m", "out", "--dtype", "bf16")
    nested = CONFIG["text_config"] | {"dtype": "bfloat16"}
    want = CONFIG | {"torch_dtype": "bfloat16", "text_config": nested}
    assert Path("out/config.json").read_text() == json.dumps(want, indent=2) + "\n"
    cli("convert", "m", "same")
    assert config_of("same") == CONFIG


@pytest.mark.parametrize("text", [b'{"model_type": "llama",', b"", b"[]", "{}".encode("utf-16")])
def test_a_damaged_config_is_named_and_nothing_is_written(text):
    write("m", {"config.json": text})
    assert cli("convert", "m", "out", status=2).stderr.startswith(
        "tenfold: m/config.json: it is not"
    )
    assert os.listdir() == ["m"]
    cli("convert", "m", "out/", "--tensors-only")
    assert files_in("out") == ["model.safetensors"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["out.safetensor"], "write .safetensors for a file"),
        (["out.ggfu"], "write .gguf for a file"),
        (["out.tar"], "does not write"),
        (["out/", "--format", "zt"], "pass --tensors-only"),
        (["out", "--dtype", "int8"], "cast to int8"),
        (["out", "--quantize", "q8_0"], "fp8_dynamic or fp8_block"),
        (["out.safetensors", "--quantize", "fp8_block"], "needs a model folder"),
        (["out.safetensors", "--config-from", "m"], "--config-from needs a folder"),
        (["out", "--config-from", "m", "--tensors-only"], "exclude each other"),
        (["out", "--tensor-type", "nothing=f16"], 'matches "nothing"'),
        (["out", "--tensor-type", "*=f17"], "f17"),
    ],
)
def test_what_would_not_load_or_cannot_apply_is_refused(arguments, words):
    assert words in cli("convert", "m", *arguments, status=2).stderr
    assert os.listdir() == ["m"]


def test_a_file_target_gets_just_the_tensors():
    cli("convert", "m", "out.npz")
    assert_same(dict(np.load("out.npz")), TENSORS)


def test_weights_under_another_programs_names_are_refused():
    cli("convert", "m/model.safetensors", "m/tf_model.h5")
    os.remove("m/model.safetensors")
    assert "the weights are in hdf5" in cli("convert", "m", "out", status=2).stderr


def test_a_folder_is_split_at_5_gb():
    weights = {name: np.broadcast_to(np.float32(0), (30_000, 30_000)) for name in "ab"}
    os.remove("m/model.safetensors")
    plan = tenfold.save(weights, "out", config_from="m", dry_run=True, quiet=True)
    assert [len(file["tensors"]) for file in plan["files"]] == [1, 1, 0]


@pytest.fixture
def pipeline():
    write("p", {"model_index.json": {"first": ["d", "A"], "second": ["d", "B"]}})
    for name, scale in (("first", 1), ("second", 1e6)):
        weights = safetensors.numpy.save({"w.weight": ramp(4) * scale})
        write(f"p/{name}", {"config.json": {}, "diffusion_pytorch_model.safetensors": weights})


@pytest.mark.usefixtures("pipeline")
def test_a_failure_in_a_later_component_leaves_no_folder_or_the_old_one():
    assert "out of range" in cli("convert", "p", "out", "--dtype", "f16", status=2).stderr
    assert sorted(os.listdir()) == ["m", "p"]
    cli("convert", "p", "out")
    before = snapshot("out")
    assert "pass --force" in cli("convert", "p", "out", status=2).stderr
    cli("convert", "p", "out", "--dtype", "f16", "--force", status=2)
    assert snapshot("out") == before


@pytest.mark.heavy
@pytest.mark.usefixtures("pipeline")
def test_a_killed_conversion_shows_no_folder_and_the_next_clears_up():
    kill = ["strace", "-f", "-o", "/dev/null", "-e", "inject=rename,renameat,renameat2:signal=KILL"]
    killed = subprocess.run([*kill, COMMAND, "convert", "p", "out"], check=False)
    assert killed.returncode == -signal.SIGKILL
    assert [name.startswith(".tenfold-") for name in sorted(os.listdir())] == [True, False, False]
    cli("convert", "p", "out")
    assert sorted(os.listdir()) == ["m", "out", "p"]


def test_replacing_a_model_leaves_other_files_and_no_stale_ones():
    cli("convert", "m", "out", "--max-shard-size", "1kB")
    write("out", {"notes.txt": b"mine", "hf_quant_config.json": {}})
    cli("convert", "m", "out", "--force")
    assert files_in("out") == ["config.json", "model.safetensors", "notes.txt"]


def test_a_conversion_in_place_or_into_the_source_takes_only_the_source():
    write("m", {"LICENSE": b"text"})
    for _ in range(2):
        cli("convert", "m", "m/half", "--dtype", "f16", "--force")
        assert files_in("m/half") == ["LICENSE", "config.json", "model.safetensors"]
    cli("convert", "m/half", "m/half", "--dtype", "bf16", "--force")
    assert (
        config_of("m/half")["torch_dtype"]
        == tenfold.open("m/half")["norm.weight"].dtype
        == "bfloat16"
    )


@pytest.mark.usefixtures("pipeline")
def test_links_in_the_source_become_files():
    os.rename("p/first", "elsewhere")
    os.symlink("../elsewhere", "p/first")
    os.symlink("..", "p/second/up")
    cli("convert", "p", "out")
    assert len(files_in("out")) == 5
    assert not any(path.is_symlink() for path in Path("out").rglob("*"))


@pytest.mark.usefixtures("pipeline")
def test_verify_covers_every_weight_file():
    write("p/first", {"openvino_model.bin": b"\1\2\xff"})
    done = cli("verify", "p")
    assert "0 tensors with a checksum, 2 without" in done.stdout
    assert 'not checked: "first/openvino_model.bin"' in done.stderr
    tenfold.save(TENSORS, "p/second/model.fp16.safetensors", checksum=True)
    flip_bit("p/second/model.fp16.safetensors", -1)
    os.truncate("p/first/diffusion_pytorch_model.safetensors", 30)
    os.remove("p/first/openvino_model.bin")
    first, second = (problem.message for problem in tenfold.verify("p").problems)
    assert "first/diffusion_pytorch_model.safetensors" in first
    assert second.startswith("second/model.fp16.safetensors: ")


@pytest.mark.parametrize("weights", [{}, {"a.weight": np.zeros(0, "f4"), "b.weight": ramp(2)}])
def test_weights_that_were_saved_empty_fail_verify_and_are_not_converted(weights):
    write("m", {"model.safetensors": safetensors.numpy.save(weights)})
    assert [problem.tensor for problem in tenfold.verify("m").problems] == [
        "a.weight" if weights else None
    ]
    assert "m/model.safetensors" in cli("convert", "m", "out", status=2).stderr


def test_the_first_matching_type_outranks_quantize_and_dtype():
    tensors = {name: ramp(2, 32) for name in "abcd"} | {"e": ramp(3), "n": ramp(3, dtype="int64")}
    types = {"a": "keep", "[ab]": np.float16, "[ce]": "Q4_0", "n": "int32"}
    tenfold.save(tensors, "m.zt", tensor_type=types, quantize="q8_0", dtype="bf16", quiet=True)
    got = [t.layout if t.layout != "dense" else t.dtype for t in tenfold.open("m.zt").values()]
    assert got == ["float32", "float16", "gguf.q4_0/1", "gguf.q8_0/1", "bfloat16", "int32"]
    errors = cli("convert", "m.zt", "o.zt", "--tensor-type", "d=f16", status=2).stderr
    assert "quantized already" in errors
    cli("convert", "m", "out", "--dtype", "bf16", "--tensor-type", "*norm*=keep")
    assert [t.dtype for t in tenfold.load("out").values()].count("float32") == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_metadata_is_set_to_a_files_text(encoding):
    write_gguf("m.gguf", {"w": ramp(2)})
    Path("chat.jinja").write_text("{{ é }}\n[1]\n", encoding, newline="\r\n")
    cli("convert", "m.gguf", "out.gguf", "--meta-file", "tokenizer.chat_template=chat.jinja")
    field = gguf.GGUFReader("out.gguf").fields["tokenizer.chat_template"]
    assert field.contents() == "{{ é }}\n[1]\n"
    Path("chat.jinja").write_text("é", "utf-16")
    with pytest.raises(tenfold.InvalidFileError, match="chat.jinja: it is not UTF-8"):
        tenfold.convert("m.gguf", "other.gguf", meta_file={"key": Path("chat.jinja")})
