"""Each library's own way from a quantized model folder to a dense one in bfloat16.

python dequantize_peers.py SCHEME SOURCE TARGET
"""

import importlib
import importlib.util
import shutil
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace

import torch
from safetensors.torch import load_file, save_file


def import_alone(name: str) -> ModuleType:
    """Imports a module without running its packages, which load GPU kernels and model classes."""
    parts = name.split(".")
    for count in range(1, len(parts)):
        spec = importlib.util.find_spec(".".join(parts[:count]))
        assert spec is not None
        sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    return importlib.import_module(name)


def save(tensors: dict[str, torch.Tensor], source: Path, target: Path) -> None:
    target.mkdir()
    save_file(tensors, target / "model.safetensors", {"format": "pt"})
    shutil.copy(source / "config.json", target)


def gptq(source: Path, target: Path) -> None:
    # That module starts a pool of devices, and the dequantizer needs only this flag of it.
    sys.modules["gptqmodel.utils.torch"] = SimpleNamespace(HAS_NPU=False)
    import_alone("gptqmodel.quantization.dtype")
    import_alone("gptqmodel.utils.model_dequant").dequantize_model(source, target)


def awq(source: Path, target: Path) -> None:
    dequantize = import_alone("awq.utils.packing_utils").dequantize_gemm
    stored, dense = load_file(source / "model.safetensors"), {}
    for layer in (name.removesuffix("qweight") for name in stored if name.endswith("qweight")):
        parts = (stored[layer + part] for part in ("qweight", "qzeros", "scales"))
        dense[layer + "weight"] = dequantize(*parts, 4, 128).T.bfloat16().contiguous()
    save(dense, source, target)


def nf4(source: Path, target: Path) -> None:
    from bitsandbytes.functional import QuantState, dequantize_4bit

    stored, dense = load_file(source / "model.safetensors"), {}
    for name in (name for name in stored if name.endswith(".weight")):
        parts = {key: value for key, value in stored.items() if key.startswith(name + ".")}
        dense[name] = dequantize_4bit(stored[name], QuantState.from_dict(parts, "cpu"))
    save(dense, source, target)


def fp8(source: Path, target: Path) -> None:
    from compressed_tensors.entrypoints.convert import FP8BlockDequantizer, convert_checkpoint

    convert_checkpoint(source, target, FP8BlockDequantizer.from_pretrained(source))


if __name__ == "__main__":
    job = {"GPTQ": gptq, "AWQ": awq, "NF4": nf4, "FP8": fp8}[sys.argv[1]]
    job(Path(sys.argv[2]), Path(sys.argv[3]))
