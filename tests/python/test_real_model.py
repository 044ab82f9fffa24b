import shutil
import subprocess
import sys
from pathlib import Path

import safetensors.torch
import torch
import transformers
import ztensor
from helpers import BUILD, ROOT, assert_same_torch, cli, cli_json, flip_bit

import tenfold


def test_whisper_through_zt_equals_torchs_cast_and_a_flipped_bit_is_named(whisper):
    cli("convert", whisper, "m.zt", "--dtype", "bf16")
    cli("convert", "m.zt", "m.safetensors")
    original = safetensors.torch.load_file(f"{whisper}/model.safetensors")
    cast = {name: tensor.bfloat16() for name, tensor in original.items()}
    assert_same_torch(safetensors.torch.load_file("m.safetensors"), cast)
    assert cli_json("verify", "m.zt")["checked"] == ztensor.verify("m.zt").checked == len(cast)

    name = "model.decoder.layers.2.fc1.weight"
    flip_bit("m.zt", ztensor.open("m.zt")[name].location.offset + 12345)
    assert [p["tensor"] for p in cli_json("verify", "m.zt", status=1)["problems"]] == [name]
    assert name in cli("verify", "m.zt", status=1).stdout


def test_a_model_filled_by_load_gives_the_same_outputs(whisper):
    usual = transformers.WhisperForConditionalGeneration.from_pretrained(whisper)
    filled = transformers.WhisperForConditionalGeneration(usual.config).eval()
    result = filled.load_state_dict(tenfold.load(whisper, framework="torch"), strict=False)
    assert (result.missing_keys, result.unexpected_keys) == (["proj_out.weight"], [])  # It is tied.
    inputs = {
        "input_features": torch.randn(1, 80, 3000, generator=torch.Generator().manual_seed(0)),
        "decoder_input_ids": torch.tensor([[50258, 50259]]),
    }
    with torch.no_grad():
        assert torch.equal(filled(**inputs).logits, usual(**inputs).logits)


def test_a_model_that_was_resharded_and_cast_loads_with_from_pretrained(whisper):
    cli("convert", whisper, "half/", "--dtype", "bf16", "--max-shard-size", "20MB", "--checksum")
    shutil.copy(f"{whisper}/config.json", "half")
    load = transformers.WhisperForConditionalGeneration.from_pretrained
    assert len(list(Path("half").glob("*.safetensors"))) > 2
    want = load(whisper).bfloat16().state_dict()
    assert_same_torch(load("half", dtype=torch.bfloat16).state_dict(), want)


def test_the_command_python_and_cpp_convert_it_to_the_same_bytes(whisper):
    cli("convert", whisper, "command.zt", "--dtype", "bf16")
    subprocess.run([sys.executable, ROOT / "examples/convert.py", whisper, "python.zt"], check=True)
    subprocess.run([BUILD / "examples/convert", whisper, "cpp.zt"], check=True)
    written = [Path(f"{name}.zt").read_bytes() for name in ("command", "python", "cpp")]
    assert written[0] == written[1] == written[2]
